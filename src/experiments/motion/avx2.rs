#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::block::{Block, Key};
use super::simd::{LANES, Packed, Vectors};
use crate::cpu::Avx2;

/// Added to the key of a lane that lies past the search window. No true key has this bit.
const OUTSIDE: u32 = 1 << 31;

impl Vectors for Avx2 {
    #[inline(always)]
    fn sad<const SIDE: usize>(self, own: &Packed, block: &Block, vector: [i32; 2]) -> u32 {
        let (previous, stride) =
            (block.moved(vector)[..(SIDE - 1) * block.stride + SIDE].as_ptr(), block.stride);
        // SAFETY: `self` proves AVX2, and SIDE bytes from each of SIDE rows were just sliced.
        unsafe {
            let mut sum = _mm256_setzero_si256();
            for (index, &own) in bytemuck::cast_slice::<_, __m256i>(&own.0[..SIDE * SIDE]).iter().enumerate()
            {
                let rows = previous.add(index * 32 / SIDE * stride);
                let moved = if SIDE == 16 {
                    _mm256_loadu2_m128i(rows.add(stride).cast(), rows.cast())
                } else {
                    let row = |row: usize| rows.add(row * stride).cast::<i64>().read_unaligned();
                    _mm256_setr_epi64x(row(0), row(1), row(2), row(3))
                };
                sum = _mm256_add_epi32(sum, _mm256_sad_epu8(moved, own));
            }
            let sum = _mm_add_epi32(_mm256_castsi256_si128(sum), _mm256_extracti128_si256::<1>(sum));
            _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum))) as u32
        }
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

    #[inline(always)]
    fn survivors(self, own: [u16; 4], sums: [&[u16; LANES]; 4], limit: u16) -> u64 {
        // SAFETY: `self` proves AVX2, and each array is three vectors long.
        unsafe {
            let mut thirds = [_mm256_setzero_si256(); 3];
            for (third, passed) in thirds.iter_mut().enumerate() {
                let mut bound = _mm256_setzero_si256();
                for (own, sums) in own.into_iter().zip(sums) {
                    let difference = _mm256_sub_epi16(
                        _mm256_set1_epi16(own as i16),
                        _mm256_loadu_si256(sums.as_ptr().add(16 * third).cast()),
                    );
                    bound = _mm256_add_epi16(bound, _mm256_abs_epi16(difference));
                }
                *passed = _mm256_cmpeq_epi16(_mm256_min_epu16(bound, _mm256_set1_epi16(limit as i16)), bound);
            }
            let first = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi16(thirds[0], thirds[1]));
            let last =
                _mm_packs_epi16(_mm256_castsi256_si128(thirds[2]), _mm256_extracti128_si256::<1>(thirds[2]));
            u64::from(_mm256_movemask_epi8(first) as u32) | ((_mm_movemask_epi8(last) as u64) << 32)
        }
    }
}

/// The least keys, without their x part, of `DEPTH` candidates one below the other. They share
/// each load of the previous frame.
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
        let (mut sums, mut rows) = ([_mm256_setzero_si256(); DEPTH], [_mm256_setzero_si256(); DEPTH]);
        for (index, row) in rows[1..].iter_mut().enumerate() {
            *row = _mm256_loadu_si256(previous.add(index * stride).cast());
        }
        for (row, &current) in current.iter().enumerate() {
            for index in 0..DEPTH {
                rows[index] = if index + 1 < DEPTH {
                    rows[index + 1]
                } else {
                    _mm256_loadu_si256(previous.add((row + index) * stride).cast())
                };
                sums[index] = _mm256_add_epi32(sums[index], _mm256_sad_epu8(rows[index], current));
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
