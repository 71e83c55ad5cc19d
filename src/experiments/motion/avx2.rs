//! Sums of absolute differences in AVX2.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::block::{Block, Key};
use super::simd::{Packed, Vectors};
use crate::cpu::{Avx2, set_bits};

/// Added to the key of a lane that lies past the search window. No true key has this bit.
const OUTSIDE: u32 = 1 << 31;
/// A column of eight SADs costs about as much as this many on their own.
const COLUMN_COST: u32 = 3;

impl Vectors for Avx2 {
    #[inline(always)]
    fn sad<const SIDE: usize>(self, own: &Packed, block: &Block, vector: [i32; 2]) -> u32 {
        let previous = block.moved(vector)[..(SIDE - 1) * block.stride + SIDE].as_ptr();
        // SAFETY: `self` proves AVX2, and SIDE bytes from each of SIDE rows were just sliced.
        unsafe { lone_sad::<SIDE>(own, previous, block.stride) }
    }

    #[inline(always)]
    fn best_of<const SIDE: usize>(
        self,
        own: &Packed,
        block: &Block,
        corner: [i32; 2],
        bits: u64,
        mut best: Key,
    ) -> Key {
        let ([x_parts, y_parts], stride) = (Key::parts_from(corner), block.stride);
        let columns = bits.to_le_bytes().into_iter().fold(0, |columns, row| columns | row);
        let is_dense = SIDE == 16 && bits.count_ones() >= COLUMN_COST * columns.count_ones();
        if is_dense && let Some(window) = block.moved(corner).get(..(6 + SIDE) * stride + 7 + SIDE) {
            // SAFETY: `self` proves AVX2, and the slice holds all 64 candidates' rows.
            unsafe {
                let is_empty =
                    _mm256_cvtepi8_epi32(_mm_cmpeq_epi8(_mm_cvtsi64_si128(bits as i64), _mm_setzero_si128()));
                let outside = _mm256_and_si256(is_empty, _mm256_set1_epi32(OUTSIDE as i32));
                let y_parts = _mm256_or_si256(bytemuck::cast(*y_parts), outside);
                let mut least = _mm256_set1_epi32(best.0 as i32);
                for column in set_bits(columns.into()) {
                    let sads = column_of_sads(own, window.as_ptr().add(column), stride);
                    let parts = _mm256_add_epi32(y_parts, _mm256_set1_epi32(x_parts[column] as i32));
                    least = _mm256_min_epu32(
                        least,
                        _mm256_add_epi32(_mm256_slli_epi32::<{ Key::SAD_SHIFT as i32 }>(sads), parts),
                    );
                }
                return Key(bytemuck::cast::<_, [u32; 8]>(least).into_iter().fold(u32::MAX, u32::min));
            }
        }
        let last_row = (bits | 1).ilog2() as usize / 8;
        let window = block.moved(corner)[..(last_row + SIDE - 1) * stride + 7 + SIDE].as_ptr();
        for at in set_bits(bits) {
            // SAFETY: `self` proves AVX2, and the slice holds the last candidate's rows.
            let sad = unsafe { lone_sad::<SIDE>(own, window.add(at / 8 * stride + at % 8), stride) };
            best = best.min(Key((sad << Key::SAD_SHIFT) + x_parts[at % 8] + y_parts[at / 8]));
        }
        best
    }

    /// A 32-byte load of the previous frame holds a row of several candidates, SIDE apart.
    #[inline(always)]
    fn exhaustive<const SIDE: usize>(self, block: &Block) -> Key {
        let [columns, rows] = [0, 1].map(|axis| (block.most[axis] - block.least[axis] + 1) as usize);
        let window = block.moved(block.least)[..(rows + SIDE - 2) * block.stride + columns + 31].as_ptr();
        // SAFETY: `self` proves AVX2. Loads start within the window's columns and rows, and the
        // slice above reaches 32 bytes past the last such start.
        unsafe {
            let mut current = [_mm256_setzero_si256(); SIDE];
            for (row, repeated) in current.iter_mut().enumerate() {
                let pixels = block.current[row * block.stride..][..SIDE].as_ptr().cast();
                *repeated = if SIDE == 16 {
                    _mm256_broadcastsi128_si256(_mm_loadu_si128(pixels))
                } else {
                    _mm256_broadcastq_epi64(_mm_loadl_epi64(pixels))
                };
            }
            let mut best = _mm256_set1_epi32(-1);
            for column in (0..columns).filter(|column| column % 32 < SIDE) {
                let x_part = |lane: usize| match column + lane * 8 / SIDE * SIDE {
                    column if column < columns => i64::from(Key::x_part(block.least[0] + column as i32)),
                    _ => i64::from(OUTSIDE),
                };
                let x_parts = _mm256_setr_epi64x(x_part(0), x_part(1), x_part(2), x_part(3));
                let mut row = 0;
                while row < rows {
                    let (from, dy) = (window.add(row * block.stride + column), block.least[1] + row as i32);
                    let (keys, tried) = match rows - row {
                        11.. => (stack::<SIDE, 11>(&current, from, block.stride, dy), 11),
                        3.. => (stack::<SIDE, 3>(&current, from, block.stride, dy), 3),
                        _ => (stack::<SIDE, 1>(&current, from, block.stride, dy), 1),
                    };
                    best = _mm256_min_epu32(best, _mm256_add_epi32(keys, x_parts));
                    row += tried;
                }
            }
            let [a, _, b, _, c, _, d, _]: [u32; 8] = bytemuck::cast(best);
            Key(a.min(b).min(c).min(d))
        }
    }
}

/// # Safety
/// Needs AVX2, and `SIDE` bytes in each of `SIDE` rows from `previous`.
#[inline(always)]
unsafe fn lone_sad<const SIDE: usize>(own: &Packed, previous: *const u8, stride: usize) -> u32 {
    // SAFETY: the caller vouches for the rows.
    unsafe {
        let mut sum = _mm256_setzero_si256();
        for (index, &own) in bytemuck::cast_slice::<_, __m256i>(&own.0[..SIDE * SIDE]).iter().enumerate() {
            let moved = if SIDE == 16 {
                _mm256_loadu2_m128i(
                    previous.add((index + 8) * stride).cast(),
                    previous.add(index * stride).cast(),
                )
            } else {
                let row =
                    |row: usize| previous.add((2 * index + row) * stride).cast::<i64>().read_unaligned();
                _mm256_setr_epi64x(row(0), row(4), row(1), row(5))
            };
            sum = _mm256_add_epi32(sum, _mm256_sad_epu8(moved, own));
        }
        let sum = _mm_add_epi32(_mm256_castsi256_si128(sum), _mm256_extracti128_si256::<1>(sum));
        _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum))) as u32
    }
}

/// The SADs of eight 16×16 candidates one below the other. They share each load.
///
/// # Safety
/// Needs AVX2, and sixteen bytes in each of 23 rows from `previous`.
#[inline(always)]
unsafe fn column_of_sads(own: &Packed, previous: *const u8, stride: usize) -> __m256i {
    let own: &[__m256i; 8] = bytemuck::cast_ref(own);
    // SAFETY: the caller vouches for the rows.
    unsafe {
        let (mut pairs, mut fours) = ([_mm256_setzero_si256(); 15], [_mm256_setzero_si256(); 2]);
        for (row, pair) in pairs.iter_mut().enumerate() {
            *pair = _mm256_loadu2_m128i(
                previous.add((row + 8) * stride).cast(),
                previous.add(row * stride).cast(),
            );
        }
        for (half, four) in fours.iter_mut().enumerate() {
            let mut sums = [_mm256_setzero_si256(); 4];
            for (row, &own) in own.iter().enumerate() {
                for (down, sum) in sums.iter_mut().enumerate() {
                    *sum = _mm256_add_epi32(*sum, _mm256_sad_epu8(pairs[4 * half + down + row], own));
                }
            }
            let packed = _mm256_packus_epi32(
                _mm256_packus_epi32(sums[0], sums[1]),
                _mm256_packus_epi32(sums[2], sums[3]),
            );
            *four = _mm256_madd_epi16(packed, _mm256_set1_epi16(1));
        }
        _mm256_add_epi32(
            _mm256_permute2x128_si256::<0x21>(fours[0], fours[1]),
            _mm256_blend_epi32::<0xf0>(fours[0], fours[1]),
        )
    }
}

/// The least keys, without their x part, of `DEPTH` candidates one below the other. They share
/// the loads of the previous frame.
///
/// # Safety
/// Needs AVX2, and 32 readable bytes in each of the `SIDE + DEPTH − 1` rows from `previous`.
#[inline(always)]
unsafe fn stack<const SIDE: usize, const DEPTH: usize>(
    current: &[__m256i; SIDE],
    previous: *const u8,
    stride: usize,
    dy: i32,
) -> __m256i {
    // SAFETY: the caller vouches for every row that is read.
    unsafe {
        let mut sums = [_mm256_setzero_si256(); DEPTH];
        // Hidden from the compiler, the block stays in memory and leaves the registers to the sums.
        for (pair, &[first, second]) in std::hint::black_box(current).as_chunks().0.iter().enumerate() {
            let mut upper = _mm256_loadu_si256(previous.add(2 * pair * stride).cast());
            for (index, sum) in sums.iter_mut().enumerate() {
                let lower = _mm256_loadu_si256(previous.add((2 * pair + index + 1) * stride).cast());
                *sum = _mm256_add_epi32(
                    *sum,
                    _mm256_add_epi32(_mm256_sad_epu8(upper, first), _mm256_sad_epu8(lower, second)),
                );
                upper = lower;
            }
        }
        let mut least = _mm256_set1_epi32(-1);
        for (dy, mut sum) in (dy..).zip(sums) {
            if SIDE == 16 {
                sum = _mm256_add_epi32(sum, _mm256_shuffle_epi32::<0b01_00_11_10>(sum));
            }
            let key = _mm256_add_epi32(
                _mm256_slli_epi32::<{ Key::SAD_SHIFT as i32 }>(sum),
                _mm256_set1_epi32(Key::y_part(dy) as i32),
            );
            least = _mm256_min_epu32(least, key);
        }
        least
    }
}
