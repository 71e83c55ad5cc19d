//! Every vector of a block in AVX2. A 32-byte load of the previous frame holds a row of several
//! candidates, a block's side apart.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::avx2::{next_row, pack_sums};
use super::block::{Block, Key};
use crate::cpu::Avx2;

/// Added to the key of a lane that lies past the search window. No true key has this bit.
const OUTSIDE: u32 = 1 << 31;

#[inline(always)]
pub fn search<const SIDE: usize>(_: Avx2, block: &Block) -> Key {
    let ([columns, rows], stride) = (block.extent(), block.stride);
    let window = block.moved(block.least)[..(rows + SIDE - 2) * stride + columns + 31].as_ptr();
    let pixels = block.current[..(SIDE - 1) * stride + SIDE].as_ptr();
    let [x_parts, y_parts] = Key::parts_from(block.least);
    let (x_parts, y_parts) = (&x_parts[..columns], &y_parts[..rows]);
    // SAFETY: the token proves AVX2, and `pixels` holds SIDE bytes of each of SIDE rows. Other loads
    // start in the window's columns and rows, and `window` holds 32 bytes from the last such start.
    unsafe {
        let mut own = [_mm256_setzero_si256(); SIDE];
        for (row, repeated) in own.iter_mut().enumerate() {
            let pixels = pixels.add(row * stride).cast();
            *repeated = if SIDE == 16 {
                _mm256_broadcastsi128_si256(_mm_loadu_si128(pixels))
            } else {
                _mm256_broadcastq_epi64(_mm_loadl_epi64(pixels))
            };
        }
        let mut best = _mm256_set1_epi32(-1);
        for column in (0..columns).filter(|column| column % 32 < SIDE) {
            let (mut least, mut row) = ([_mm256_set1_epi32(-1); 2], 0);
            while row < rows {
                let (from, y_parts) = (window.add(row * stride + column), &y_parts[row..]);
                row += match rows - row {
                    8.. => try_rows::<SIDE, 8>(&own, from, stride, y_parts, &mut least),
                    4.. => try_rows::<SIDE, 4>(&own, from, stride, y_parts, &mut least),
                    3 => try_rows::<SIDE, 3>(&own, from, stride, y_parts, &mut least),
                    _ => try_rows::<SIDE, 1>(&own, from, stride, y_parts, &mut least),
                };
            }
            for (index, &least) in least[..16 / SIDE].iter().enumerate() {
                let part =
                    |half: usize| *x_parts.get(column + 8 * index + 16 * half).unwrap_or(&OUTSIDE) as i32;
                let parts = _mm256_setr_m128i(_mm_set1_epi32(part(0)), _mm_set1_epi32(part(1)));
                best = _mm256_min_epu32(best, _mm256_add_epi32(least, parts));
            }
        }
        Key(bytemuck::cast::<_, [u32; 8]>(best).into_iter().fold(u32::MAX, u32::min))
    }
}

/// Tries `DEPTH` rows of candidates, which share the loads of the previous frame, and returns
/// `DEPTH`. `least` keeps their keys without the x part: all in its first register at side 16, and
/// those of the second and fourth column in its second at side 8.
///
/// # Safety
/// Needs AVX2, and 32 readable bytes in each of the `SIDE + DEPTH − 1` rows from `previous`.
#[inline(always)]
unsafe fn try_rows<const SIDE: usize, const DEPTH: usize>(
    own: &[__m256i; SIDE],
    mut previous: *const u8,
    stride: usize,
    y_parts: &[u32],
    least: &mut [__m256i; 2],
) -> usize {
    let y_parts = &y_parts[..DEPTH];
    // SAFETY: the caller vouches for every row that is read.
    unsafe {
        let zero = _mm256_setzero_si256();
        let (mut rows, mut fours) = ([zero; 16 + 8 - 1], [zero; 2]);
        for row in &mut rows[..DEPTH - 1] {
            *row = _mm256_loadu_si256(next_row(&mut previous, stride).cast());
        }
        // Hidden from the compiler, the block stays in memory and leaves the registers to the rows.
        let own = std::hint::black_box(own);
        macro_rules! add_rows {
            ($($row:literal)*) => {$(if let Some(&own) = own.get($row) {
                let rows = &mut rows[$row..$row + DEPTH];
                rows[DEPTH - 1] = _mm256_loadu_si256(next_row(&mut previous, stride).cast());
                if DEPTH == 1 {
                    fours[0] = _mm256_add_epi16(fours[0], _mm256_sad_epu8(rows[0], own));
                } else {
                    for (first, sums) in (0..DEPTH).step_by(4).zip(&mut fours) {
                        let mut sads = four_from(rows, first);
                        for sad in &mut sads {
                            *sad = _mm256_sad_epu8(*sad, own);
                        }
                        *sums = _mm256_add_epi16(*sums, pack_sums(sads));
                    }
                }
            })*};
        }
        // Only when unrolled in full do the rows stay in registers.
        add_rows!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

        if DEPTH == 1 {
            fours[0] = pack_sums([fours[0]; 4]);
        }
        for (first, sums) in (0..DEPTH).step_by(4).zip(fours) {
            keep_least::<SIDE>(
                least,
                sums,
                _mm256_broadcastsi128_si256(bytemuck::cast(four_from(y_parts, first))),
            );
        }
    }
    DEPTH
}

/// The last is repeated where there are fewer.
#[inline(always)]
fn four_from<T: Copy>(items: &[T], first: usize) -> [T; 4] {
    let item = |index: usize| items[(first + index).min(items.len() - 1)];
    [item(0), item(1), item(2), item(3)]
}

#[target_feature(enable = "avx2")]
#[inline]
fn keep_least<const SIDE: usize>(least: &mut [__m256i; 2], packed: __m256i, y_parts: __m256i) {
    let sads = if SIDE == 16 {
        [_mm256_madd_epi16(packed, _mm256_set1_epi16(1)); 2]
    } else {
        [_mm256_and_si256(packed, _mm256_set1_epi32(0xffff)), _mm256_srli_epi32::<16>(packed)]
    };
    for (least, sads) in least.iter_mut().zip(sads).take(16 / SIDE) {
        let keys = _mm256_add_epi32(_mm256_slli_epi32::<{ Key::SAD_SHIFT as i32 }>(sads), y_parts);
        *least = _mm256_min_epu32(*least, keys);
    }
}
