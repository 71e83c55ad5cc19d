//! Measures an image's errors as papers on upscaling do: without its rim, and on its luma alone.

use std::sync::Arc;

use super::arrays::Output;
use super::manifest::Judged;
use crate::compare::{self, Accuracy, Tolerance};
use crate::data::{Array, DType, Element};

/// BT.601 in studio range, as in MATLAB's `rgb2ycbcr` and scikit-image's: the share of the full scale that is black,
/// and the weights of red, green and blue.
const BLACK: f64 = 16.0 / 255.0;
const WEIGHTS: [f64; 3] = [65.481 / 255.0, 128.553 / 255.0, 24.966 / 255.0];

impl Output {
    /// The array without its margin.
    pub fn inside(&self, array: &Arc<Array>) -> Arc<Array> {
        if self.margin == 0 {
            return Arc::clone(array);
        }
        array.part(self.margin, [0, 1].map(|axis| array.shape()[axis] - 2 * self.margin)).into()
    }

    /// The values that its errors are measured on. Luma is not rounded.
    pub fn scored(&self, array: &Arc<Array>, peak: f64) -> Arc<Array> {
        let inside = self.inside(array);
        Arc::new(match (self.judged, inside.dtype()) {
            (Judged::All, _) => return inside,
            (_, DType::U8) => luma::<u8>(&inside, peak),
            (_, DType::U16) => luma::<u16>(&inside, peak),
            (_, DType::U32) => luma::<u32>(&inside, peak),
            (_, DType::I32) => luma::<i32>(&inside, peak),
            (_, DType::F16) => luma::<half::f16>(&inside, peak),
            (_, DType::F32) => luma::<f32>(&inside, peak),
        })
    }

    /// `got` with the right values in its margin, so that nothing there is held against it.
    pub fn with_a_right_rim(&self, got: &Arc<Array>, want: &Array) -> Arc<Array> {
        if self.margin == 0 {
            return Arc::clone(got);
        }
        let mut mended = want.clone();
        let pitch = want.bytes().len() / want.rows();
        let rim = self.margin * pitch / want.shape()[1];
        let rows = mended.bytes_mut().chunks_exact_mut(pitch).zip(got.byte_rows());
        for (out, row) in rows.take(want.rows() - self.margin).skip(self.margin) {
            out[rim..pitch - rim].copy_from_slice(&row[rim..pitch - rim]);
        }
        mended.into()
    }

    /// The tolerance holds for every channel, and `differing` counts them all, even where only luma is scored.
    pub fn compare(&self, [got, want]: [&Arc<Array>; 2], peak: f64, tolerance: &Tolerance) -> Accuracy {
        let whole = compare::images(got, want, peak, tolerance);
        if self.margin == 0 && self.judged == Judged::All {
            return whole;
        }
        let [got_scored, want_scored] = [got, want].map(|array| self.scored(array, peak));
        let scored = compare::images(&got_scored, &want_scored, peak, &Tolerance::Unjudged);
        let channels = want.shape().iter().skip(2).product::<usize>();
        Accuracy {
            max_error: scored.max_error,
            rmse: scored.rmse,
            psnr: scored.psnr,
            compared: want_scored.rows() * want_scored.shape()[1] * channels,
            worst: scored.worst.map(|place| place.map(|at| at + self.margin)).or(whole.worst),
            ..whole
        }
    }

    /// Says what its figures leave out, if anything.
    pub fn note(&self) -> Option<String> {
        let luma =
            (self.judged == Judged::Luma).then(|| "on its BT.601 luma (FLIP on its colours)".to_owned());
        let margin = (self.margin > 0).then(|| format!("leaving out a margin of {} pixels", self.margin));
        let ways: Vec<_> = luma.into_iter().chain(margin).collect();
        (!ways.is_empty()).then(|| format!("The errors of `{}` are measured {}.", self.name, ways.join(", ")))
    }
}

fn luma<T: Element>(colours: &Array, peak: f64) -> Array {
    let (width, channels) = (colours.shape()[1], colours.shape()[2]);
    Array::by_rows(&colours.shape()[..2], |y, row: &mut [f32]| {
        let pixels = colours.values::<T>()[y * width * channels..].chunks_exact(channels);
        for (out, pixel) in row.iter_mut().zip(pixels) {
            let weighed = |channel: usize| WEIGHTS[channel] * pixel[channel].into();
            *out = (BLACK * peak + weighed(0) + weighed(1) + weighed(2)) as f32;
        }
    })
}
