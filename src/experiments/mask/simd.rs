//! The tuned mask. It is bound by memory, so what counts is the bytes that it does not move.

use super::definition::Pixels;
use crate::cpu::{self, Cpu, Portable, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

/// Pixels in a step: enough that a ragged mask nearly always keeps one, so the skip is predictable.
pub const STEP: usize = 64;

pub trait Vectors: Copy {
    /// Does a leading part of `out`, and returns its length.
    fn blend(self, pixels: &Pixels, out: &mut [u32], stream: bool) -> usize;
}

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let (all, masked) = Pixels::of(job, outputs)?;
    let stream = cpu::should_stream(12 * masked.len());
    cpu.bands(masked, STEP, |first, band| {
        let from =
            |start: usize| Pixels { image: &all.image[start..], background: &all.background[start..], ..all };
        let done = with_isa!(cpu.isa, |simd| simd.blend(&from(first * STEP), band, stream));
        Portable.blend(&from(first * STEP + done), &mut band[done..], false);
    });
    Ok(())
}

impl Vectors for Portable {
    fn blend(self, pixels: &Pixels, out: &mut [u32], _: bool) -> usize {
        let Pixels { image, background, threshold, fill } = *pixels;
        for (out, (&pixel, &probability)) in out.iter_mut().zip(image.iter().zip(background)) {
            *out = if probability < threshold { pixel } else { fill };
        }
        out.len()
    }
}
