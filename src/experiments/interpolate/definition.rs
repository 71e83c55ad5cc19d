//! The interpolation's arrays and its awkward cases.

use fastrand::Rng;

use super::bounds::{Bound, LEAST_SHARE};
use super::warp::Warp;
use crate::compare::{self, Accuracy, Tolerance};
use crate::data::{Array, DType, Frame, Job, OutputSpec, Outputs, Params, Task};
use crate::error::Result;
use crate::experiments::awkward::{self, case, filled, pick};
use crate::variant::{Case, Definition, Promise};
use crate::view::{Layer, View};

pub struct Interpolate;

pub fn is_deep(job: &Job) -> bool {
    job.input("image").is_ok_and(|image| image.dtype() == DType::U16)
}

fn peak(job: &Job) -> f64 {
    if is_deep(job) { 65_535.0 } else { 255.0 }
}

/// The full scale of the bits that the right output uses.
fn output_peak(job: &Job, want: &Outputs) -> Result<f64> {
    Ok(compare::peak_of(want.array("warped")?, peak(job), job.bits))
}

impl Definition for Interpolate {
    fn prepare(&self, frame: &Frame, params: &Params) -> Result<Job> {
        let deep =
            params.text("depth") == "16" || (params.text("depth") == "auto" && frame.picture.is_deep());
        let image = if deep { frame.picture.luma_u16() } else { frame.picture.luma_u8() };
        Ok(Job::new(frame.size(), params).with("image", image))
    }

    fn outputs(&self, job: &Job) -> Result<Vec<OutputSpec>> {
        Ok(vec![OutputSpec::new("warped", DType::F32, &job.size.shape())])
    }

    fn constants(&self, job: &Job) -> Vec<(&'static str, f64)> {
        let Warp { origin, cos, sin, .. } = Warp::of(job);
        let bits = if is_deep(job) { 16.0 } else { 8.0 };
        vec![
            ("origin_x", origin[0]),
            ("origin_y", origin[1]),
            ("step_cos", cos),
            ("step_sin", sin),
            ("bits", bits),
            ("peak", peak(job)),
        ]
    }

    fn real_constants(&self) -> &'static [&'static str] {
        &["origin_x", "origin_y", "step_cos", "step_sin", "peak"]
    }

    fn compare(&self, job: &Job, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy> {
        let bound = Bound::new(job, promise)?;
        let at = |x, y| bound.at(x, y);
        let tolerance = match promise {
            Promise::None => Tolerance::Unjudged,
            Promise::Exact => Tolerance::Zero,
            _ => Tolerance::PerPixel(&at, LEAST_SHARE),
        };
        Ok(compare::images(got.array("warped")?, want.array("warped")?, output_peak(job, want)?, &tolerance))
    }

    fn tolerance(&self, job: &Job, _: &Outputs, promise: Promise) -> Option<f64> {
        if promise == Promise::Exact {
            return None;
        }
        let bound = Bound::new(job, promise).ok()?;
        compare::largest_bound(job.size, |x, y| bound.at(x, y))
    }

    fn view(&self, _: usize, job: &Job, got: &Outputs, want: &Outputs) -> Result<View> {
        let peak = output_peak(job, want)?;
        Ok(View::of(job.size, Layer::grey(got.array("warped")?, peak as f32), "levels"))
    }

    fn cases(&self, seed: u64) -> Vec<Case> {
        let random = &mut Rng::with_seed(seed);
        let mut cases = Vec::new();
        for size in awkward::sizes(random) {
            let shape = size.shape();
            let mut drawn = || {
                let params = Params::default()
                    .with("zoom", pick(random, &[0.25, 0.5, 0.9, 1.0, 1.3, 3.0, 40.0, 4096.0]));
                let params =
                    params.with("angle", pick(random, &[0.0, 3.0, -7.5, 45.0, 90.0, 174.0, 180.0, -200.0]));
                let shifts = [0.0, 0.5, -1.0, 0.3, -6.25, 1000.0];
                params.with("shift_x", pick(random, &shifts)).with("shift_y", pick(random, &shifts[..5]))
            };
            for params in [Params::default(), drawn(), drawn()] {
                cases.push(case("u8 noise", size, &params, [("image", filled(&shape, || random.u8(..)))]));
                cases.push(case("u16 noise", size, &params, [("image", filled(&shape, || random.u16(..)))]));
            }
            let ramp = Array::collect(&shape, size.positions().map(|(x, y)| (30_000 + x + y) as u16));
            cases.push(case("u16 ramp", size, &Params::default().with("zoom", 16), [("image", ramp)]));
        }
        cases
    }

    /// Eight for the point, four to split it into texels and fractions, and three for each of three blends.
    fn operations(&self, Task { job, .. }: &Task) -> Result<Option<f64>> {
        Ok(Some(21.0 * job.size.pixels() as f64))
    }

    fn reference_steps(&self, job: &Job) -> usize {
        job.size.pixels() * 10
    }
}
