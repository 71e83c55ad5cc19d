//! Makes the figures of a few timed frames stand for all that were judged.

use super::assemble::Extent;
use crate::data::Size;
use crate::measure::Sample;

/// A figure of each timed frame, with how many frames that one stands for.
pub struct Weighted<T>(Vec<(f64, T)>);

impl<T> Default for Weighted<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Weighted<T> {
    pub fn push(&mut self, weight: f64, figure: T) {
        self.0.push((weight, figure));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn mean(&self, part: impl Fn(&T) -> f64) -> f64 {
        self.scaled(|figure, factor| part(figure) * factor).iter().sum::<f64>() / self.0.len() as f64
    }

    /// Each figure times a factor, so that the plain mean of these is the weighted one.
    pub fn scaled<U>(&self, scale: impl Fn(&T, f64) -> U) -> Vec<U> {
        let usual = self.0.iter().map(|(weight, _)| weight).sum::<f64>() / self.0.len() as f64;
        self.0.iter().map(|(weight, figure)| scale(figure, weight / usual)).collect()
    }
}

pub fn scale_all(samples: &[Sample], factor: f64) -> Vec<Sample> {
    samples.iter().map(|sample| sample.scaled(factor)).collect()
}

impl Weighted<Vec<Sample>> {
    pub fn samples(&self) -> Vec<Vec<Sample>> {
        self.scaled(|samples, factor| scale_all(samples, factor))
    }
}

impl Weighted<Extent> {
    /// The mean work of a frame, under this `size`. Any bytes at all stay more than none.
    pub fn extent(&self, size: Size) -> Extent {
        let mean =
            |part: fn(&Extent) -> usize| (self.mean(|extent| part(extent) as f64) - 1e-3).ceil() as usize;
        Extent {
            size,
            pixels: mean(|extent| extent.pixels),
            bytes_moved: mean(|extent| extent.bytes_moved),
            bytes_written: mean(|extent| extent.bytes_written),
        }
    }
}
