//! The exhaustive search, and what each instruction set provides for all the fast searches.

use std::convert::Infallible;

use super::block::{Block, Frames, Key};
use super::places::Place;
use super::window::{STACK, Window};
use crate::cpu::{Cpu, Portable, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

/// A block's pixels, where every candidate's SAD can load them whole. Each row of the upper half
/// is followed by the same row of the lower half.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Packed(pub [u8; 256]);

impl Packed {
    #[inline(always)]
    pub fn of<const SIDE: usize>(simd: impl Vectors, block: &Block) -> Self {
        let mut packed = Self([0; 256]);
        simd.pack::<SIDE>(block, &mut packed);
        packed
    }

    #[inline(always)]
    pub fn row_at<const SIDE: usize>(slot: usize) -> usize {
        slot / 2 + slot % 2 * (SIDE / 2)
    }
}

/// A search that tries 8×4 vectors for the price of a few stacks.
pub trait TileSearch {
    /// The best vector of these tiles, whose places are counted from `lead` pixels before the window.
    fn best<const SIDE: usize>(&mut self, block: &Block, lead: [usize; 2], tiles: &[Place]) -> Key;
}

impl TileSearch for Infallible {
    fn best<const SIDE: usize>(&mut self, _: &Block, _: [usize; 2], _: &[Place]) -> Key {
        match *self {}
    }
}

/// `SIDE` is the block's side, 8 or 16.
pub trait Vectors: Copy {
    #[inline(always)]
    fn pack<const SIDE: usize>(self, block: &Block, out: &mut Packed) {
        for (slot, out) in out.0.chunks_exact_mut(SIDE).take(SIDE).enumerate() {
            out.copy_from_slice(&block.current[Packed::row_at::<SIDE>(slot) * block.stride..][..SIDE]);
        }
    }

    /// Against the block whose corner is the start of `previous`.
    fn sad<const SIDE: usize>(self, own: &Packed, previous: &[u8], stride: usize) -> u32;

    #[inline(always)]
    fn key<const SIDE: usize>(self, own: &Packed, block: &Block, vector: [i32; 2]) -> Key {
        Key::new(self.sad::<SIDE>(own, block.moved(vector), block.stride), vector)
    }

    /// Tries every vector for those blocks of a row whose key is [`Key::NONE`].
    #[inline(always)]
    fn exhaustive<const SIDE: usize>(self, frames: &Frames, row: usize, keys: &mut [u32]) {
        for (column, key) in keys.iter_mut().enumerate().filter(|(_, key)| **key == Key::NONE.0) {
            let block = frames.block(column * SIDE, row * SIDE);
            let own = Packed::of::<SIDE>(self, &block);
            *key = block.try_all(|vector| self.sad::<SIDE>(&own, block.moved(vector), block.stride)).0;
        }
    }

    #[inline(always)]
    fn tile_search(self) -> Option<impl TileSearch> {
        None::<Infallible>
    }

    /// How many vectors `best_of` tries in the time that `exhaustive` takes for this many.
    #[inline(always)]
    fn exhaustive_cost(self, _side: usize, vectors: usize) -> usize {
        vectors
    }

    /// The best of `best` and the vectors of these stacks.
    #[inline(always)]
    fn best_of<const SIDE: usize>(
        self,
        own: &Packed,
        window: &Window<SIDE>,
        stacks: &[Place],
        mut best: Key,
    ) -> Key {
        let (pixels, stride) = window.pixels();
        let [x_parts, y_parts] = window.key_parts();
        for &stack in stacks {
            let [x, y] = window.fit(stack);
            let pixels = &pixels[y * stride + x..][..(SIDE + STACK - 2) * stride + SIDE];
            for (down, y_part) in y_parts[y..][..STACK].iter().enumerate() {
                let sad = self.sad::<SIDE>(own, &pixels[down * stride..], stride);
                best = best.min(Key((sad << Key::SAD_SHIFT) + x_parts[x] + y_part));
            }
        }
        best
    }
}

impl Vectors for Portable {
    #[inline(always)]
    fn sad<const SIDE: usize>(self, own: &Packed, previous: &[u8], stride: usize) -> u32 {
        let mut sum = 0;
        for (slot, own) in own.0.as_chunks::<SIDE>().0[..SIDE].iter().enumerate() {
            let row = &previous[Packed::row_at::<SIDE>(slot) * stride..][..SIDE];
            sum += own.iter().zip(row).map(|(a, &b)| u32::from(a.abs_diff(b))).sum::<u32>();
        }
        sum
    }
}

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let frames = Frames::of(job)?;
    frames.search(cpu, outputs, |rows| {
        with_isa!(cpu.isa, |simd| {
            for (row, keys) in rows {
                keys.fill(Key::NONE.0);
                match frames.side {
                    8 => simd.exhaustive::<8>(&frames, row, keys),
                    _ => simd.exhaustive::<16>(&frames, row, keys),
                }
            }
        });
    })
}
