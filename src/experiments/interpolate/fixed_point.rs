//! A model of NVIDIA's texture unit, inferred from values measured on one.

use super::warp::{Warp, corners, with_image};
use crate::cpu::{Cpu, with_isa};
use crate::data::{Element, Job, Outputs, Plane};
use crate::error::Result;

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let warp = Warp::of(job);
    let warped = outputs.values_mut::<f32>("warped")?;
    with_image!(job, |image| with_isa!(cpu.isa, rows(image, &warp, warped)))
}

#[inline(always)]
fn rows<T: Element + Into<u32>>(image: Plane<T>, warp: &Warp, warped: &mut [f32]) {
    for (y, row) in warped.chunks_exact_mut(image.width).enumerate() {
        for (x, out) in row.iter_mut().enumerate() {
            let [u, v] = warp.source(x, y);
            *out = sample(image, u.clamp(0.0, warp.last[0]), v.clamp(0.0, warp.last[1]));
        }
    }
}

/// The unit's answer at a point inside the image.
#[inline(always)]
pub fn sample<T: Element + Into<u32>>(image: Plane<T>, u: f64, v: f64) -> f32 {
    let widen: u32 = if size_of::<T>() == 1 { 257 } else { 1 };
    // A fraction that rounds up to 256/256 is the next texel with none.
    let u = (256.0 * u + 0.5) as u32;
    let v = (256.0 * v + 0.5) as u32;
    let [[a, b], [c, d]] = corners(image, u as usize / 256, v as usize / 256);
    let blend = |from: u32, to: u32, weight: u32| from * (256 - weight) + to * weight;
    let sum = blend(blend(a.into(), b.into(), u % 256), blend(c.into(), d.into(), u % 256), v % 256);
    ((sum * widen + 0x8000) >> 16) as f32 / widen as f32
}
