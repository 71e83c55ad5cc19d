//! Limits are stated for floats of 0 to 1. A file's floats may be far brighter, and rounding grows with them.

use std::sync::OnceLock;

use crate::data::{Array, DType, Job, Picture};

/// Enough values to tell how bright an array is on the whole.
const SAMPLES: usize = 4096;

/// How one output's peak and tolerance stretch on one job. With inputs up to 1, neither does.
pub struct Brightness<'a> {
    job: &'a Job,
    stated_peak: f64,
    /// What the inputs count as white, if the output is in their unit; otherwise 1.
    unit: f64,
    brightest_input: OnceLock<f64>,
}

fn float_inputs(job: &Job) -> impl Iterator<Item = &[f32]> {
    job.inputs.values().filter(|array| array.dtype() == DType::F32).map(|array| array.values())
}

impl<'a> Brightness<'a> {
    pub fn of(job: &'a Job, want: &Array, stated_peak: f64) -> Self {
        let count = want.rows() * want.stride();
        let sampled = (0..count).step_by((count / SAMPLES) | 1).map(|index| want.number(index).abs());
        let is_bright = 2 * sampled.clone().filter(|&value| value > stated_peak).count() > sampled.count();
        let unit = if is_bright { float_inputs(job).map(Picture::white_of).fold(1.0, f32::max) } else { 1.0 };
        Self { job, stated_peak, unit: unit.into(), brightest_input: OnceLock::new() }
    }

    pub fn peak(&self) -> f64 {
        self.stated_peak * self.unit
    }

    /// Past the peak it grows with the right value, but no further than the inputs pass 1.
    pub fn tolerance(&self, stated: f64, want: f64) -> f64 {
        if want.abs() <= self.peak() {
            return stated * self.unit;
        }
        let brightest = self.brightest_input.get_or_init(|| {
            let magnitudes = float_inputs(self.job).flatten().map(|value| f64::from(value.abs()));
            magnitudes.filter(|magnitude| magnitude.is_finite()).fold(self.unit, f64::max)
        });
        stated * (want.abs() / self.stated_peak).min(*brightest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Params, Size};

    /// The peak, and the tolerance at each value of the output, for a stated 1 of each.
    fn limits(input: [f32; 3], want: [f32; 3]) -> (f64, [f64; 3]) {
        let job = Job::new(Size { width: 3, height: 1 }, &Params::default())
            .with("image", Array::collect(&[1, 3], input));
        let brightness = Brightness::of(&job, &Array::collect(&[1, 3], want), 1.0);
        (brightness.peak(), want.map(|want| brightness.tolerance(1.0, want.into())))
    }

    #[test]
    fn limits_stretch_only_as_far_as_both_the_input_and_the_output_do() {
        assert_eq!(limits([0.2, 0.5, 1.0], [5.0, 12.0, 25.0]), (1.0, [1.0; 3]), "a sum of ordinary pixels");
        assert_eq!(limits([20.0, 99.0, 235.0], [0.0, 99.0, 200.0]), (255.0, [255.0; 3]), "counts");
        assert_eq!(limits([20.0, 99.0, 235.0], [0.1, 0.4, 0.9]), (1.0, [1.0; 3]), "counts, normalised");
        assert_eq!(limits([0.2, 0.5, 900.0], [0.2, 0.5, 300.0]), (1.0, [1.0, 1.0, 300.0]), "a highlight");
    }
}
