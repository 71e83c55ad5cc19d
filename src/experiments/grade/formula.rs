//! The grade, pixel by pixel.

use crate::cpu::Cpu;
use crate::data::{Job, Outputs};
use crate::error::Result;

/// Red, green and blue go in from 0 to 1, and come out from 0 to 255.
pub fn grade(colour: [f32; 3], saturation: f32) -> [f32; 3] {
    let light = colour.map(|value| value * value);
    let luma = 0.2126 * light[0] + 0.7152 * light[1] + 0.0722 * light[2];
    let warmth = 0.3 * luma.sqrt() - 0.18;
    let tint = [1.0 + warmth, 1.0, 1.0 - warmth];
    std::array::from_fn(|channel| {
        // Going by the ratio to luma, no channel ever falls below zero.
        let ratio = ((light[channel] + 0.002) / (luma + 0.002)).powf(saturation);
        let toned = luma * ratio * tint[channel];
        255.0 * (1.2 * toned / (1.0 + 0.2 * toned)).min(1.0).sqrt()
    })
}

/// Calls `colour` for each pixel, and keeps its alpha.
pub fn each_pixel(job: &Job, outputs: &mut Outputs, colour: impl Fn([u8; 3]) -> [u8; 3]) -> Result<()> {
    let graded = outputs.values_mut::<u8>("graded")?.as_chunks_mut().0;
    for (out, &[r, g, b, alpha]) in graded.iter_mut().zip(job.input("photo")?.values::<[u8; 4]>()) {
        let [r, g, b] = colour([r, g, b]);
        *out = [r, g, b, alpha];
    }
    Ok(())
}

pub fn run(job: &Job, _: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let saturation = job.params().number("saturation") as f32;
    each_pixel(job, outputs, |colour| {
        grade(colour.map(|level| f32::from(level) / 255.0), saturation).map(|level| (level + 0.5) as u8)
    })
}
