//! The stencil's arrays, its bound and its awkward cases.

use fastrand::Rng;

use crate::compare::{self, Accuracy, Tolerance, UNIT_ROUNDOFF};
use crate::data::{DType, Frame, Job, OutputSpec, Outputs, Params, Plane, Task};
use crate::error::Result;
use crate::experiments::awkward::{self, case, filled, pick};
use crate::variant::{Case, Definition, Promise};
use crate::view::{Layer, View};

pub struct Stencil;

impl Definition for Stencil {
    fn prepare(&self, frame: &Frame, params: &Params) -> Result<Job> {
        Ok(Job::new(frame.size(), params).with("image", frame.picture.luma_f32()))
    }

    fn admit(&self, job: Job) -> Result<Job> {
        let padding = job.params.count("row_padding");
        if padding == 0 {
            return Ok(job);
        }
        let padded = job.input("image")?.padded(padding);
        Ok(job.with("image", padded))
    }

    fn outputs(&self, job: &Job) -> Result<Vec<OutputSpec>> {
        Ok(vec![OutputSpec::new("sum", DType::F32, &job.size.shape())])
    }

    fn compare(&self, job: &Job, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy> {
        let image = job.plane("image")?;
        let radius = job.params.count("radius") as isize;
        let bound = |x, y| rounding_bound(image, radius, x as isize, y as isize);
        let tolerance = match promise {
            Promise::None => Tolerance::Unjudged,
            Promise::Exact => Tolerance::Zero,
            // A sum is no larger than the sum of its terms' magnitudes.
            _ => Tolerance::PerPixel(&bound, taps(job) as f64 * 2.0 * UNIT_ROUNDOFF),
        };
        Ok(compare::images(got.array("sum")?, want.array("sum")?, peak(job, want)?, &tolerance))
    }

    fn tolerance(&self, job: &Job, _: &Outputs, promise: Promise) -> Option<f64> {
        let image = job.plane("image").ok().filter(|_| promise != Promise::Exact)?;
        let radius = job.params.count("radius") as isize;
        compare::largest_bound(job.size, |x, y| rounding_bound(image, radius, x as isize, y as isize))
    }

    fn view(&self, _: usize, job: &Job, got: &Outputs, want: &Outputs) -> Result<View> {
        Ok(View::of(job.size, Layer::grey(got.array("sum")?, peak(job, want)? as f32), ""))
    }

    fn cases(&self, seed: u64) -> Vec<Case> {
        let random = &mut Rng::with_seed(seed);
        let mut cases = Vec::new();
        for (index, size) in awkward::sizes(random).into_iter().enumerate() {
            let params =
                |radius, padding| Params::default().with("radius", radius).with("row_padding", padding);
            let noise = filled(&size.shape(), || random.f32());
            cases.push(case("noise", size, &params(1, 0), [("image", noise.clone())]));
            cases.push(case("noise", size, &params(1, pick(random, &[1, 4, 13, 64])), [("image", noise)]));
            // A running sum, which subtracts, drags a huge value's error along to small neighbours.
            let wide =
                filled(&size.shape(), || (random.f32() - 0.5) * pick(random, &[1e-6, 1e-3, 1.0, 1.0, 1e6]));
            let wider_window = params(2 + index % 7, pick(random, &[0, 3]));
            cases.push(case("mixed magnitudes", size, &wider_window, [("image", wide)]));
        }
        cases
    }

    /// An addition for each tap but the first.
    fn operations(&self, Task { job, .. }: &Task) -> Result<Option<f64>> {
        Ok(Some((job.size.pixels() * (taps(job) - 1)) as f64))
    }

    fn reference_steps(&self, job: &Job) -> usize {
        job.size.pixels() * taps(job)
    }
}

fn peak(job: &Job, want: &Outputs) -> Result<f64> {
    Ok(compare::peak_of(want.array("sum")?, taps(job) as f64, job.bits))
}

fn taps(job: &Job) -> usize {
    (2 * job.params.count("radius") + 1).pow(2)
}

/// Summing n values in any order makes n − 1 roundings, and storing the reference one more. With
/// a relative error of e each, that is at most n·e / (1 − n·e) of the sum of magnitudes (Higham,
/// Accuracy and Stability of Numerical Algorithms, 4.2). WGSL may round either way, so e is two
/// unit roundoffs, and it may flush each subnormal operand and result to zero.
fn rounding_bound(image: Plane<f32>, radius: isize, x: isize, y: isize) -> f64 {
    let window = (-radius..=radius).flat_map(|dy| (-radius..=radius).map(move |dx| (x + dx, y + dy)));
    let magnitudes: f64 = window.map(|(x, y)| f64::from(image.clamped(x, y).abs())).sum();
    let count = (2 * radius + 1).pow(2) as f64;
    let growth = count * 2.0 * UNIT_ROUNDOFF;
    growth / (1.0 - growth) * magnitudes + 2.0 * count * f64::from(f32::MIN_POSITIVE)
}
