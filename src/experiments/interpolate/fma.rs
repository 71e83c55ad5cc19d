//! One pixel at a time, in f32.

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
fn rows<T: Element + Into<f32>>(image: Plane<T>, warp: &Warp, warped: &mut [f32]) {
    let cos = warp.cos as f32;
    let sin = warp.sin as f32;
    let [centre, origin] = [warp.centre, warp.origin].map(|pair| pair.map(|part| part as f32));
    for (y, row) in (0..).zip(warped.chunks_exact_mut(image.width)) {
        let dy = y as f32 - centre[1];
        let row_u = dy.mul_add(-sin, origin[0]);
        let row_v = dy.mul_add(cos, origin[1]);
        for (x, out) in (0..).zip(row) {
            let dx = x as f32 - centre[0];
            let u = dx.mul_add(cos, row_u).clamp(0.0, warp.last[0] as f32);
            let v = dx.mul_add(sin, row_v).clamp(0.0, warp.last[1] as f32);
            let [[a, b], [c, d]] = corners(image, u as u32 as usize, v as u32 as usize);
            let blend = |from: f32, to: f32, share: f32| share.mul_add(to - from, from);
            *out =
                blend(blend(a.into(), b.into(), u.fract()), blend(c.into(), d.into(), u.fract()), v.fract());
        }
    }
}
