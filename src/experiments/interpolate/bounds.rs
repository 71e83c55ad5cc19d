//! How far an interpolated pixel may be from the reference.
//!
//! The bilinear surface changes by at most the local spread of the texels for each pixel moved
//! along an axis. So a pixel's bound is that spread times the error of its two coordinates, plus
//! the error of the arithmetic on the values.

use super::definition::is_deep;
use super::warp::Warp;
use crate::compare::UNIT_ROUNDOFF;
use crate::data::{Array, Job};
use crate::error::Result;
use crate::variant::Promise;

/// WGSL may round either way, which doubles the error of an operation.
const OPERATION: f64 = 2.0 * UNIT_ROUNDOFF;
/// A coordinate is origin + a·dx + b·dy. Its constants are rounded to nearest; the products and
/// the two sums are each one operation on at most the sum of the terms' magnitudes.
const COORDINATE: f64 = UNIT_ROUNDOFF + 3.0 * OPERATION;
/// Each of the two stages of blending forms a weight, multiplies and adds; two more operations
/// scale a normalised texel and store the reference.
const VALUE: f64 = 8.0 * OPERATION;
/// A blend is no larger than its largest texel, so no bound is under this share of the right value.
pub const LEAST_SHARE: f64 = VALUE;

pub struct Bound<'a> {
    image: &'a Array,
    warp: Warp,
    /// What quantising the fraction adds to each coordinate's error, in pixels.
    fraction: f64,
    /// What quantising the result adds, in levels.
    result: f64,
}

impl<'a> Bound<'a> {
    pub fn new(job: &'a Job, promise: Promise) -> Result<Self> {
        // Vulkan asks for four bits of the fraction. Normalising the coordinate is an addition,
        // a division of 2.5 ulp, and the sampler's own multiplication and subtraction.
        let sampler = 1.0 / 16.0 + 5.5 * OPERATION * job.size.width.max(job.size.height) as f64;
        let (fraction, result) = match promise {
            Promise::Approximate("fixed-point") => {
                (1.0 / 512.0, if is_deep(job) { 0.5 } else { 0.5 / 257.0 })
            }
            Promise::Approximate("float-sampler") => (sampler, 0.0),
            // Each stage may be cut to the texture's own precision.
            Promise::Approximate(_) => (sampler, 2.0),
            _ => (0.0, 0.0),
        };
        Ok(Self { image: job.input("image")?, warp: Warp::of(job), fraction, result })
    }

    pub fn at(&self, x: usize, y: usize) -> f64 {
        let Warp { centre, origin, cos, sin, last } = self.warp;
        let dx = x as f64 - centre[0];
        let dy = y as f64 - centre[1];
        let terms = [
            origin[0].abs() + (dx * cos).abs() + (dy * sin).abs(),
            origin[1].abs() + (dx * sin).abs() + (dy * cos).abs(),
        ];
        // The 1 covers a fraction that is itself held to 24 bits.
        let errors = terms.map(|terms| COORDINATE * (terms + 1.0) + self.fraction);
        let position = self.warp.source(x, y);
        let [columns, rows] = [0, 1].map(|axis| {
            let texel = |position: f64| position.clamp(0.0, last[axis]) as usize;
            texel(position[axis] - errors[axis])..texel(position[axis] + errors[axis] + 1.0) + 1
        });
        let mut least = f64::MAX;
        let mut most = 0.0f64;
        for row in rows {
            for column in columns.clone() {
                let texel = self.image.number(row * self.image.stride() + column);
                least = least.min(texel);
                most = most.max(texel);
            }
        }
        (most - least) * (errors[0] + errors[1]) + VALUE * most + self.result
    }
}
