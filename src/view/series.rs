//! A vector as lines that fit a given number of columns.

use super::{Layer, LayerKind};
use crate::data::Array;

impl Layer {
    /// From `[n]` or `[n, channels]`. Each channel is a row.
    pub fn series(array: &Array, peak: f32) -> Self {
        let (length, channels) = (array.rows(), array.row_len());
        let values = (0..channels).flat_map(|channel| {
            (0..length).map(move |index| array.number(index * channels + channel) as f32)
        });
        let texels = Array::collect(&[channels, length], values).into();
        Self { kind: LayerKind::Series, texels, cell: 1, range: [0.0, peak], channels: 1 }
    }

    /// This series less another.
    pub fn less(&self, other: &Self) -> Self {
        let pairs = self.texels.values::<f32>().iter().zip(other.texels.values::<f32>());
        let differences = pairs.map(|(value, other)| value - other);
        Self { texels: Array::collect(self.texels.shape(), differences).into(), ..self.clone() }
    }

    /// The least and the greatest finite value, with zero between them and never both.
    pub fn span(&self) -> [f32; 2] {
        let finite = self.texels.values::<f32>().iter().filter(|value| value.is_finite());
        let [low, high] = finite.fold([0f32; 2], |[low, high], &value| [low.min(value), high.max(value)]);
        [low, if low == high { 1.0 } else { high }]
    }

    /// One row in at most `columns` parts, each as its least and greatest value, so that no spike is lost.
    pub fn envelope(&self, row: usize, columns: usize) -> Vec<[f32; 2]> {
        let values = &self.texels.values::<f32>()[row * self.columns()..][..self.columns()];
        let parts = columns.clamp(1, values.len());
        let part = |index: usize| &values[index * values.len() / parts..(index + 1) * values.len() / parts];
        let extremes = |part: &[f32]| {
            part.iter().fold([f32::NAN; 2], |[low, high], &value| [low.min(value), high.max(value)])
        };
        (0..parts).map(|index| extremes(part(index))).collect()
    }
}
