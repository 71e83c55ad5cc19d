//! The exhaustive search, and what each instruction set provides for all the fast searches.

use super::block::{Block, Frames, Key};
use crate::cpu::{Cpu, Portable, set_bits, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

/// A block's pixels, where every candidate's SAD can load them whole. Each row of the upper half
/// is followed by the same row of the lower half.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Packed(pub [u8; 256]);

impl Packed {
    #[inline(always)]
    pub fn of<const SIDE: usize>(block: &Block) -> Self {
        let mut packed = Self([0; 256]);
        let pixels = &block.current[..(SIDE - 1) * block.stride + SIDE];
        for (place, out) in packed.0.chunks_exact_mut(SIDE).take(SIDE).enumerate() {
            out.copy_from_slice(&pixels[Self::row_at::<SIDE>(place) * block.stride..][..SIDE]);
        }
        packed
    }

    #[inline(always)]
    pub fn row_at<const SIDE: usize>(place: usize) -> usize {
        place / 2 + place % 2 * (SIDE / 2)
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

    /// Tries the vectors that `bits` picks from the eight rows of eight that start at `corner`.
    #[inline(always)]
    fn best_of<const SIDE: usize>(
        self,
        own: &Packed,
        block: &Block,
        corner: [i32; 2],
        bits: u64,
        mut best: Key,
    ) -> Key {
        for at in set_bits(bits) {
            let vector = [corner[0] + at as i32 % 8, corner[1] + at as i32 / 8];
            best = best.min(Key::new(self.sad::<SIDE>(own, block, vector), vector));
        }
        best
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
