//! The exhaustive search, and what each instruction set provides for all the fast searches.

use super::block::{Block, Frames, Key};
use crate::cpu::{Cpu, Portable, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

/// Vectors that one call of [`Vectors::survivors`] judges.
pub const LANES: usize = 32;

/// `SIDE` is the block's side, 8 or 16.
pub trait Vectors: Copy {
    fn sad<const SIDE: usize>(self, block: &Block, vector: [i32; 2]) -> u32;

    #[inline(always)]
    fn exhaustive<const SIDE: usize>(self, block: &Block) -> Key {
        block.try_all(|vector| self.sad::<SIDE>(block, vector))
    }

    /// Bit `i` is set where the sum of `|own[q] − sums[q][i]|` is at most `limit`.
    #[inline(always)]
    fn survivors(self, own: [u16; 4], sums: [&[u16; LANES]; 4], limit: u16) -> u32 {
        let bound =
            |lane: usize| (0..4).map(|quarter| own[quarter].abs_diff(sums[quarter][lane])).sum::<u16>();
        (0..LANES).fold(0, |bits, lane| bits | (u32::from(bound(lane) <= limit) << lane))
    }
}

impl Vectors for Portable {
    #[inline(always)]
    fn sad<const SIDE: usize>(self, block: &Block, vector: [i32; 2]) -> u32 {
        Block::plain_sad(&block.with_side(SIDE), vector)
    }
}

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let frames = Frames::of(job)?;
    frames.search(cpu, outputs, |first_row, keys| {
        with_isa!(cpu.isa, |simd| {
            for (block, key) in frames.band(first_row, keys) {
                *key = if frames.side == 8 {
                    simd.exhaustive::<8>(&block).0
                } else {
                    simd.exhaustive::<16>(&block).0
                };
            }
        });
    })
}
