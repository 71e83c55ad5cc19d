//! The difference between two layers: its colours and its statistics.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::colour::{self, Rgb, Table};
use super::{Layer, Texel};
use crate::compare::Metric;

/// Keeps a relative error finite where the baseline is zero.
const RELATIVE_FLOOR: f32 = 1e-6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DifferenceMode {
    #[default]
    Absolute,
    Signed,
    Relative,
    Threshold,
    Ssim,
    Flip,
}

impl DifferenceMode {
    /// The measure whose map it shows, if it is one that takes in a pixel's surroundings.
    pub fn metric(self) -> Option<Metric> {
        match self {
            Self::Ssim => Some(Metric::Ssim),
            Self::Flip => Some(Metric::Flip),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Difference {
    pub mode: DifferenceMode,
    /// The error at the end of the colour table, or the threshold.
    pub scale: f32,
}

impl Difference {
    pub fn shade(self, value: Texel, baseline: Texel) -> Rgb {
        let error = value.minus(baseline);
        colour::non_finite(error).unwrap_or_else(|| match self.mode {
            DifferenceMode::Absolute | DifferenceMode::Ssim | DifferenceMode::Flip => {
                Table::Error.at(error.abs() / self.scale)
            }
            DifferenceMode::Signed => Table::Signed.at(0.5 + 0.5 * error / self.scale),
            DifferenceMode::Relative => Table::Error.at(relative(error, baseline) / self.scale),
            DifferenceMode::Threshold => Table::Error.at(f32::from(error.abs() > self.scale)),
        })
    }
}

fn relative(error: f32, baseline: Texel) -> f32 {
    error.abs() / baseline.level().abs().max(RELATIVE_FLOOR)
}

/// The errors within a rectangle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RegionStats {
    pub count: usize,
    pub differing: usize,
    pub non_finite: usize,
    pub max_error: f32,
    pub max_relative: f32,
    pub mean_error: f64,
    pub rmse: f64,
    pub worst: Option<[usize; 2]>,
    /// How many errors lie in each octave: entry `i` counts those from 2^(i − 127) up.
    pub octaves: Vec<usize>,
}

impl RegionStats {
    /// Over the texels that touch the pixels `xs` × `ys`.
    pub fn of(layer: &Layer, baseline: &Layer, xs: Range<usize>, ys: Range<usize>) -> Self {
        let mut stats = Self { octaves: vec![0; 256], ..Self::default() };
        if layer.texels.shape() != baseline.texels.shape() {
            return stats;
        }
        let cells = |pixels: Range<usize>, limit| {
            pixels.start / layer.cell..pixels.end.div_ceil(layer.cell).min(limit)
        };
        let columns = cells(xs, layer.columns());
        let rows = cells(ys, layer.rows());
        stats.count = columns.len() * rows.len();
        let each = layer.words_per_texel();
        let [words, baseline_words] = [layer, baseline].map(|layer| layer.texels.values::<u32>());
        for row in rows {
            let start = row * layer.columns() + columns.start;
            let [shown, other] =
                [words, baseline_words].map(|words| &words[start * each..][..columns.len() * each]);
            if shown == other {
                continue;
            }
            let pairs = shown.chunks_exact(each).zip(other.chunks_exact(each)).enumerate();
            for (offset, _) in pairs.filter(|(_, (shown, other))| shown.iter().ne(*other)) {
                let at = [(columns.start + offset) * layer.cell, row * layer.cell];
                stats.add(layer.texel(start + offset), baseline.texel(start + offset), at);
            }
        }
        let finite = (stats.count - stats.non_finite).max(1) as f64;
        stats.mean_error /= finite;
        stats.rmse = (stats.rmse / finite).sqrt();
        stats
    }

    #[inline]
    fn add(&mut self, value: Texel, baseline: Texel, at: [usize; 2]) {
        let error = value.minus(baseline);
        self.differing += 1;
        if !error.is_finite() {
            self.non_finite += 1;
            self.worst = Some(at);
            return;
        }
        if error.abs() > self.max_error {
            self.max_error = error.abs();
            if self.non_finite == 0 {
                self.worst = Some(at);
            }
        }
        self.max_relative = self.max_relative.max(relative(error, baseline));
        self.mean_error += f64::from(error);
        self.rmse += f64::from(error) * f64::from(error);
        self.octaves[(error.abs().to_bits() >> 23) as usize] += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Array;

    #[test]
    fn a_region_counts_only_its_own_pixels() {
        let layer = |values: [f32; 4]| Layer::grey(&Array::collect(&[2, 2], values).into(), 1.0);
        let got = layer([9.0, 2.0, 1.0, -3.0]);
        let want = layer([1.0; 4]);
        let stats = RegionStats::of(&got, &want, 1..2, 0..9);
        assert_eq!((stats.count, stats.max_error, stats.mean_error), (2, 4.0, -1.5));
        assert_eq!((stats.worst, stats.octaves[127], stats.octaves[129]), (Some([1, 1]), 1, 1));
    }
}
