//! The tuned mask. It is bound by memory, so what counts is the bytes that it does not move.

use super::definition::Pixels;
use crate::cpu::{self, Cpu, Portable, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

/// Pixels in a step: enough that a ragged mask nearly always keeps one, so the skip is predictable.
pub const STEP: usize = 64;

/// With `stream`, a method may store past the cache.
pub trait Vectors: Copy {
    #[inline(always)]
    fn keeps_any(self, background: &[f32; STEP], threshold: f32) -> bool {
        background.iter().fold(false, |any, &probability| any | (probability < threshold))
    }

    #[inline(always)]
    fn fill(self, out: &mut [u32; STEP], fill: u32, _stream: bool) {
        out.fill(fill);
    }

    /// Returns whether it kept any pixel.
    #[inline(always)]
    fn blend(
        self,
        image: &[u32; STEP],
        background: &[f32; STEP],
        threshold: f32,
        fill: u32,
        out: &mut [u32; STEP],
        _stream: bool,
    ) -> bool {
        select(&Pixels { image, background, threshold, fill }, out);
        self.keeps_any(background, threshold)
    }
}

impl Vectors for Portable {}

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let (all, masked) = Pixels::of(job, outputs)?;
    let stream = cpu::should_stream(bytes_moved(&all));
    cpu.bands(masked, STEP, |first, band| {
        let from =
            |start: usize| Pixels { image: &all.image[start..], background: &all.background[start..], ..all };
        let (steps, tail) = band.split_at_mut(band.len() / (2 * STEP) * 2 * STEP);
        select(&from(first * STEP + steps.len()), tail);
        match stream {
            true => with_isa!(cpu.isa, |simd| halves::<true>(simd, &from(first * STEP), steps)),
            false => with_isa!(cpu.isa, |simd| halves::<false>(simd, &from(first * STEP), steps)),
        }
        cpu::finish_streaming();
    });
    Ok(())
}

/// The image counts only where it is read, going by a few steps spread over the mask.
fn bytes_moved(pixels: &Pixels) -> usize {
    const LOOKS: usize = 16;
    let steps = pixels.background.as_chunks::<STEP>().0;
    let looks = steps.iter().step_by((steps.len() / LOOKS) | 1).take(LOOKS);
    let read = looks.filter(|step| Portable.keeps_any(step, pixels.threshold)).count();
    pixels.background.len() * (8 * LOOKS + 4 * read) / LOOKS
}

/// Goes through both halves of `out` at once, which keeps more reads from memory in flight.
#[inline(always)]
fn halves<const STREAM: bool>(simd: impl Vectors, pixels: &Pixels, out: &mut [u32]) {
    let &Pixels { threshold, fill, .. } = pixels;
    let out = out.as_chunks_mut().0;
    let image = pixels.image.as_chunks().0;
    let background = pixels.background.as_chunks().0;
    let half = out.len() / 2;
    let mut kept = [false; 2];
    for step in 0..half {
        for (at, kept) in [step, half + step].into_iter().zip(&mut kept) {
            // Where the last step was all filled, this one probably is too, and needs no image.
            if *kept || simd.keeps_any(&background[at], threshold) {
                *kept = simd.blend(&image[at], &background[at], threshold, fill, &mut out[at], STREAM);
            } else {
                simd.fill(&mut out[at], fill, STREAM);
            }
        }
    }
}

#[inline(always)]
fn select(pixels: &Pixels, out: &mut [u32]) {
    for (out, (&pixel, &probability)) in out.iter_mut().zip(pixels.image.iter().zip(pixels.background)) {
        *out = if probability < pixels.threshold { pixel } else { pixels.fill };
    }
}
