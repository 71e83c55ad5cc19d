use crate::cpu::Cpu;
use crate::data::{Element, Job, Outputs, Plane};
use crate::error::Result;

pub fn run(job: &Job, _: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let warped = outputs.values_mut("warped")?;
    match job.plane::<u8>("image") {
        Ok(image) => warp(job, image, warped),
        Err(_) => warp(job, job.plane::<u16>("image")?, warped),
    }
    Ok(())
}

fn warp<T: Element>(job: &Job, image: Plane<T>, warped: &mut [f32]) {
    let [zoom, angle, shift_x, shift_y] =
        ["zoom", "angle", "shift_x", "shift_y"].map(|name| job.params().number(name));
    let (sin, cos) = angle.to_radians().sin_cos();
    let right = (image.width - 1) as f64;
    let bottom = (image.height - 1) as f64;
    for (y, row) in (0..).zip(warped.chunks_mut(image.width)) {
        for (x, out) in (0..).zip(row) {
            let dx = f64::from(x) - right / 2.0;
            let dy = f64::from(y) - bottom / 2.0;
            let u = (right / 2.0 + shift_x + (dx * cos - dy * sin) / zoom).clamp(0.0, right);
            let v = (bottom / 2.0 + shift_y + (dx * sin + dy * cos) / zoom).clamp(0.0, bottom);
            let left = u as isize;
            let top = v as isize;
            let across = u - left as f64;
            let down = v - top as f64;
            let texel = |dx, dy| -> f64 { image.clamped(left + dx, top + dy).into() };
            let upper = texel(0, 0) * (1.0 - across) + texel(1, 0) * across;
            let lower = texel(0, 1) * (1.0 - across) + texel(1, 1) * across;
            *out = (upper * (1.0 - down) + lower * down) as f32;
        }
    }
}
