//! The exhaustive search, and what each instruction set provides for all the fast searches.

use super::block::{Block, Frames, Key};
use crate::cpu::{Cpu, Portable, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

/// Vectors that one call of [`Vectors::survivors`] judges: a whole row at the default range.
pub const LANES: usize = 48;

/// A block's pixels, row after row, where every candidate's SAD can load them whole.
#[repr(align(64))]
pub struct Packed(pub [u8; 256]);

impl Packed {
    #[inline(always)]
    pub fn of<const SIDE: usize>(block: &Block) -> Self {
        let mut packed = Self([0; 256]);
        for (row, out) in packed.0.chunks_exact_mut(SIDE).take(SIDE).enumerate() {
            out.copy_from_slice(&block.current[row * block.stride..][..SIDE]);
        }
        packed
    }
}

/// `SIDE` is the block's side, 8 or 16.
pub trait Vectors: Copy {
    fn sad<const SIDE: usize>(self, own: &Packed, block: &Block, vector: [i32; 2]) -> u32;

    #[inline(always)]
    fn exhaustive<const SIDE: usize>(self, block: &Block) -> Key {
        let own = Packed::of::<SIDE>(block);
        block.try_all(|vector| self.sad::<SIDE>(&own, block, vector))
    }

    /// Bit `i` is set where the sum of `|own[q] − sums[q][i]|` is at most `limit`.
    #[inline(always)]
    fn survivors(self, own: [u16; 4], sums: [&[u16; LANES]; 4], limit: u16) -> u64 {
        let bound =
            |lane: usize| (0..4).map(|quarter| own[quarter].abs_diff(sums[quarter][lane])).sum::<u16>();
        (0..LANES).fold(0, |bits, lane| bits | (u64::from(bound(lane) <= limit) << lane))
    }
}

impl Vectors for Portable {
    #[inline(always)]
    fn sad<const SIDE: usize>(self, _: &Packed, block: &Block, vector: [i32; 2]) -> u32 {
        block.with_side(SIDE).plain_sad(vector)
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
