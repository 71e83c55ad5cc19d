//! Sums of absolute differences in AVX2.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::block::{Block, Frames, Key};
use super::places::Place;
use super::simd::{Packed, TileSearch, Vectors};
use super::tiles_avx512::Tiles;
use super::window::{STACK, Window};
use super::{exhaustive_avx2, exhaustive_avx512};
use crate::cpu::Avx2;

impl Vectors for Avx2 {
    #[inline(always)]
    fn pack<const SIDE: usize>(self, block: &Block, out: &mut Packed) {
        let pixels = block.current[..(SIDE - 1) * block.stride + SIDE].as_ptr();
        // SAFETY: `self` proves AVX2, and SIDE bytes from each of SIDE rows were just sliced.
        let rows = unsafe { packed_rows::<SIDE, 1>(pixels, block.stride) };
        for (index, out) in bytemuck::cast_slice_mut(&mut out.0[..SIDE * SIDE]).iter_mut().enumerate() {
            *out = rows[index * 16 / SIDE];
        }
    }

    #[inline(always)]
    fn sad<const SIDE: usize>(self, own: &Packed, previous: &[u8], stride: usize) -> u32 {
        let previous = previous[..(SIDE - 1) * stride + SIDE].as_ptr();
        // SAFETY: `self` proves AVX2, and SIDE bytes from each of SIDE rows were just sliced.
        unsafe {
            let rows = packed_rows::<SIDE, 1>(previous, stride);
            let mut sum = _mm256_setzero_si256();
            for (index, &own) in bytemuck::cast_slice(&own.0[..SIDE * SIDE]).iter().enumerate() {
                sum = _mm256_add_epi32(sum, _mm256_sad_epu8(rows[index * 16 / SIDE], own));
            }
            let sum = add_halves(sum);
            _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum))) as u32
        }
    }

    #[inline(always)]
    fn best_of<const SIDE: usize>(
        self,
        own: &Packed,
        window: &Window<SIDE>,
        stacks: &[Place],
        best: Key,
    ) -> Key {
        if stacks.is_empty() {
            return best;
        }
        let (pixels, stride) = window.pixels();
        let [x_parts, y_parts] = window.key_parts();
        // SAFETY: `self` proves AVX2, and the window holds the pixels and the parts of any fitted stack.
        unsafe {
            let mut least = _mm_set1_epi32(best.0 as i32);
            // Each stack is located a turn early, so that its loads need not wait for their address.
            let locate = |index: usize| {
                let [x, y] = window.fit(stacks[index.min(stacks.len() - 1)]);
                (x, y, pixels.as_ptr().add(y * stride + x))
            };
            let mut next = locate(0);
            for index in 0..stacks.len() {
                let (x, y, corner) = std::mem::replace(&mut next, locate(index + 1));
                let rows = packed_rows::<SIDE, STACK>(corner, stride);
                let mut sums = _mm256_setzero_si256();
                for (index, &own) in bytemuck::cast_slice(&own.0[..SIDE * SIDE]).iter().enumerate() {
                    let mut sads = [own; STACK];
                    for (down, sad) in sads.iter_mut().enumerate() {
                        *sad = _mm256_sad_epu8(rows[index * 16 / SIDE + down], own);
                    }
                    sums = _mm256_add_epi16(sums, pack_sums(sads));
                }
                let sads = add_halves(_mm256_madd_epi16(sums, _mm256_set1_epi16(1)));
                let parts = _mm_add_epi32(
                    _mm_loadu_si128(y_parts.as_ptr().add(y).cast()),
                    _mm_set1_epi32(*x_parts.get_unchecked(x) as i32),
                );
                let keys = _mm_add_epi32(_mm_slli_epi32::<{ Key::SAD_SHIFT as i32 }>(sads), parts);
                least = _mm_min_epu32(least, keys);
            }
            Key(least_lane(least))
        }
    }

    #[inline(always)]
    fn exhaustive<const SIDE: usize>(self, frames: &Frames, row: usize, keys: &mut [u32]) {
        match self.wider() {
            Some(avx512) => exhaustive_avx512::fill_row::<SIDE>(avx512, frames, row, keys),
            None => exhaustive_avx2::fill_row::<SIDE>(self, frames, row, keys),
        }
    }

    #[inline(always)]
    fn tile_search(self) -> Option<impl TileSearch> {
        self.wider().map(Tiles::new)
    }

    /// It shares more loads, above all between small blocks, and may have wider vectors.
    #[inline(always)]
    fn exhaustive_cost(self, side: usize, vectors: usize) -> usize {
        match (self.wider(), side) {
            (Some(_), 8) => vectors / 16,
            (Some(_), _) => vectors / 8,
            (None, 8) => vectors / 3,
            (None, _) => vectors * 3 / 5,
        }
    }
}

/// For each row of `DEPTH` blocks one below the other, 32 bytes in [`Packed`]'s order from that row on.
///
/// # Safety
/// Needs AVX2, and `SIDE` bytes in each of the `SIDE + DEPTH − 1` rows from `pixels`.
#[inline(always)]
unsafe fn packed_rows<const SIDE: usize, const DEPTH: usize>(
    mut pixels: *const u8,
    stride: usize,
) -> [__m256i; 16 / 2 + STACK - 1] {
    // SAFETY: the caller vouches for the rows.
    unsafe {
        let mut rows = [_mm256_setzero_si256(); 16 / 2 + STACK - 1];
        let mut above = _mm_setzero_si128();
        for row in 0..SIDE / 2 + DEPTH - 1 {
            let upper = next_row(&mut pixels, stride);
            let lower = upper.add(SIDE / 2 * stride);
            if SIDE == 16 {
                rows[row] = _mm256_loadu2_m128i(lower.cast(), upper.cast());
            } else {
                let pair = _mm_unpacklo_epi64(_mm_loadl_epi64(upper.cast()), _mm_loadl_epi64(lower.cast()));
                rows[row.saturating_sub(1)] = _mm256_setr_m128i(above, pair);
                above = pair;
            }
        }
        rows
    }
}

/// Returns `row` and moves it down. Left to itself, the compiler works out every multiple of the
/// stride beforehand and keeps them on the stack, in loops that are short of loads.
#[inline(always)]
#[expect(clippy::pointers_in_nomem_asm_block, reason = "the assembly is a comment")]
fn next_row(row: &mut *const u8, stride: usize) -> *const u8 {
    let this = *row;
    let mut next = row.wrapping_add(stride);
    // SAFETY: the assembly is a comment, so `next` comes back unchanged.
    unsafe { std::arch::asm!("/* {0} */", inout(reg) next, options(pure, nomem, nostack, preserves_flags)) };
    *row = next;
    this
}

/// Four results of the SAD instruction in one register of sixteen-bit lanes. Packing does the work of
/// three additions, and on other ports than the SADs'.
#[target_feature(enable = "avx2")]
#[inline]
pub fn pack_sums([a, b, c, d]: [__m256i; 4]) -> __m256i {
    _mm256_packus_epi32(_mm256_packus_epi32(a, b), _mm256_packus_epi32(c, d))
}

#[target_feature(enable = "avx2")]
#[inline]
fn add_halves(sums: __m256i) -> __m128i {
    _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256::<1>(sums))
}

#[target_feature(enable = "avx2")]
#[inline]
pub fn least_lane(lanes: __m128i) -> u32 {
    let pairs = _mm_min_epu32(lanes, _mm_shuffle_epi32::<0b01_00_11_10>(lanes));
    _mm_cvtsi128_si32(_mm_min_epu32(pairs, _mm_shuffle_epi32::<1>(pairs))) as u32
}
