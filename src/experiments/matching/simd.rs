//! The tuned matching. Each pair is compared once, into a bit; the bits give the exact length of
//! the list, so it never has to grow or be merged.

use rayon::prelude::*;

use super::POINTS;
use super::sets::{Pair, Point, Sets, list};
use crate::cpu::{Cpu, Portable, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;
use crate::runtime::rust::Kernel;

/// A set's candidates, padded to whole vectors.
#[repr(align(64))]
pub struct Candidates {
    pub magnitudes: [u32; 64],
    pub angles: [u8; 64],
}

/// What one probe accepts, as a start and a width, so that each test is one unsigned comparison.
pub struct Window {
    pub first_angle: u8,
    pub angle_span: u8,
    pub first_magnitude: u32,
    pub magnitude_span: u32,
}

pub trait Vectors: Copy {
    /// A bit for each candidate in the window.
    fn compare(self, candidates: &Candidates, window: &Window) -> u64;
}

impl Vectors for Portable {
    #[inline(always)]
    fn compare(self, candidates: &Candidates, window: &Window) -> u64 {
        gather_bits(std::array::from_fn(|lane| {
            (candidates.angles[lane].wrapping_sub(window.first_angle) <= window.angle_span)
                & (candidates.magnitudes[lane].wrapping_sub(window.first_magnitude) <= window.magnitude_span)
        }))
    }
}

/// The multiplication moves the low bit of each of eight bytes into the top byte.
#[inline(always)]
fn gather_bits(flags: [bool; 64]) -> u64 {
    let bytes = flags.map(u8::from);
    let eights = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56);
    eights.enumerate().fold(0, |bits, (index, eight)| bits | (eight << (8 * index)))
}

#[derive(Clone, Copy)]
struct Found {
    masks: [u64; POINTS],
    count: usize,
}

#[derive(Clone, Default)]
pub struct Masks(Vec<Found>);

impl Kernel for Masks {
    fn run(&mut self, job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
        let sets = Sets::of(job)?;
        self.0.resize(sets.len(), Found { masks: [0; POINTS], count: 0 });
        cpu.bands(&mut self.0, 1, |first, band| {
            with_isa!(cpu.isa, |simd| {
                for (set, found) in (first..).zip(band) {
                    compare_set(simd, &sets, set, found);
                }
            });
        });

        let count = |band: &[Found]| band.iter().map(|found| found.count).sum();
        let mut pairs = list(outputs, count(&self.0), size_of_val(&self.0[..]))?;
        let band_len = sets.len().div_ceil(cpu.threads).max(1);
        let bands = self
            .0
            .chunks(band_len)
            .map(|band| (band, pairs.split_off_mut(..count(band)).unwrap_or_default()));
        let bands = bands.collect::<Vec<_>>().into_par_iter().enumerate();
        bands.for_each(|(index, (band, pairs))| with_isa!(cpu.isa, expand(index * band_len, band, pairs)));
        Ok(())
    }
}

#[inline(always)]
fn compare_set(simd: impl Vectors, sets: &Sets, set: usize, found: &mut Found) {
    let [probes, present] = sets.points(set);
    let mut candidates = Candidates { magnitudes: [0; 64], angles: [0; 64] };
    for (lane, &[angle, magnitude]) in sets.candidates.0[set].iter().enumerate() {
        candidates.angles[lane] = angle as u8;
        candidates.magnitudes[lane] = magnitude;
    }
    let present = (1u64 << present.len()) - 1;
    let mut count = 0;
    for (mask, &probe) in found.masks.iter_mut().zip(probes) {
        *mask = present
            & if sets.rounds == 0 {
                simd.compare(&candidates, &window(sets, probe))
            } else {
                compare_dearly(sets, &candidates, probe)
            };
        count += mask.count_ones() as usize;
    }
    found.masks[probes.len()..].fill(0);
    found.count = count;
}

#[inline(always)]
fn window(sets: &Sets, [angle, magnitude]: Point) -> Window {
    let first_magnitude = magnitude.saturating_sub(sets.magnitude_tolerance);
    Window {
        first_angle: angle.wrapping_sub(sets.angle_tolerance) as u8,
        angle_span: (2 * sets.angle_tolerance).min(255) as u8,
        first_magnitude,
        magnitude_span: magnitude.saturating_add(sets.magnitude_tolerance) - first_magnitude,
    }
}

/// With extra rounds the multiplications are all that counts, and LLVM vectorises them well.
#[inline(always)]
fn compare_dearly(sets: &Sets, candidates: &Candidates, probe: Point) -> u64 {
    let mut turns = candidates.angles.map(|angle| u32::from(angle).wrapping_sub(probe[0]));
    sets.there_and_back(&mut turns);
    gather_bits(std::array::from_fn(|lane| {
        sets.is_within(turns[lane], [probe[1], candidates.magnitudes[lane]])
    }))
}

/// Each sweep takes one bit from every mask that has any left, with no branch on the data.
#[inline(always)]
fn expand(first_set: usize, band: &[Found], pairs: &mut [Pair]) {
    let mut next = 0;
    for (set, found) in (first_set as u32..).zip(band) {
        let mut pending = [(0u64, 0u32); 64];
        let mut count = 0;
        for (probe, &mask) in (0..).zip(&found.masks) {
            pending[count % 64] = (mask, probe);
            count += usize::from(mask != 0);
        }
        while count > 0 {
            let mut kept = 0;
            for (index, pair) in pairs[next..next + count].iter_mut().enumerate() {
                let (mask, probe) = pending[index % 64];
                *pair = [set, probe, mask.trailing_zeros()];
                pending[kept % 64] = (mask & (mask - 1), probe);
                kept += usize::from(mask & (mask - 1) != 0);
            }
            next += count;
            count = kept;
        }
    }
}
