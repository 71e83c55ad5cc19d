//! Every vector of a block in AVX2. A 32-byte load of the previous frame holds a row of several
//! candidates, a block's side apart: one for each of as many neighbouring blocks, or all for a lone one.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::avx2::{least_lane, pack_sums};
use super::block::{Block, Frames, Key};
use super::window::Nearby;
use crate::cpu::{Avx2, prefetch};

/// Added to the key of a lane that lies past the search window. No true key has this bit.
const OUTSIDE: u32 = 1 << 31;
const LOAD: usize = 32;
const PREFETCH_AHEAD: usize = 192;

#[inline(always)]
pub fn fill_row<const SIDE: usize>(simd: Avx2, frames: &Frames, row: usize, keys: &mut [u32]) {
    if !keys.contains(&Key::NONE.0) {
        return;
    }
    let mut window = Nearby::EMPTY;
    let mut column = 0;
    while let Some(skipped) = keys[column..].iter().position(|&key| key == Key::NONE.0) {
        column += skipped;
        let is_run =
            keys[column..].get(..LOAD / SIDE).is_some_and(|run| run.iter().all(|&key| key == Key::NONE.0));
        let count = if is_run { LOAD / SIDE } else { 1 };
        let ends = [column, column + count - 1].map(|column| frames.block(column * SIDE, row * SIDE));
        search::<SIDE>(simd, &ends, &mut window, &mut keys[column..][..count]);
        column += count;
    }
}

/// Searches for one block, or for as many as a load holds, from `first` to `last`.
#[inline(always)]
fn search<const SIDE: usize>(_: Avx2, [first, last]: &[Block; 2], window: &mut Nearby, keys: &mut [u32]) {
    let is_lone = keys.len() == 1;
    let rows = first.extent()[1];
    // The last block has the most room on its left, and the first on its right.
    let corner = [last.least[0], first.least[1]];
    let columns = (first.most[0] - last.least[0] + 1) as usize;
    let off_frame = (first.least[0] - corner[0]) as usize;
    window.fill(
        off_frame,
        first.moved(first.least),
        first.stride,
        [columns - off_frame + LOAD - 1, rows + SIDE - 1],
    );
    // These rows are new to the cache, and are more streams than the processor follows by itself.
    for pixels in [first.current, first.moved([0, first.most[1]])] {
        (0..SIDE).for_each(|y| prefetch(pixels.as_ptr().wrapping_add(y * first.stride + PREFETCH_AHEAD)));
    }
    let [x_parts, y_parts] = Key::parts_from(corner);
    let has_one_window = !is_lone && (first.least, first.most) == (last.least, last.most);
    // For the candidate that starts `offset` bytes into the loads from `column`.
    let x_part = |column: usize, offset: usize| {
        let x = (first.x + column + offset) as i32 + corner[0];
        let part = x_parts[..columns].get(if is_lone { column + offset } else { column });
        *part.filter(|_| (0..=last.x as i32 + last.most[0]).contains(&x)).unwrap_or(&OUTSIDE) as i32
    };
    // SAFETY: the token proves AVX2. Each of the block's rows is sliced to a load's width. The window has
    // the rows that `fill` sliced, and a load's width to spare past the greatest range.
    unsafe {
        let mut own = [_mm256_setzero_si256(); SIDE];
        for (y, own) in own.iter_mut().enumerate() {
            let pixels = first.current[y * first.stride..][..LOAD].as_ptr();
            *own = match (is_lone, SIDE) {
                (false, _) => _mm256_loadu_si256(pixels.cast()),
                (true, 16) => _mm256_broadcastsi128_si256(_mm_loadu_si128(pixels.cast())),
                (true, _) => _mm256_broadcastq_epi64(_mm_loadl_epi64(pixels.cast())),
            };
        }
        let mut best = [_mm256_set1_epi32(-1); 2];
        for column in (0..columns).filter(|column| !is_lone || column % LOAD < SIDE) {
            let mut least = [_mm256_set1_epi32(-1); 2];
            let mut row = 0;
            while row < rows {
                let from = window.0.as_ptr().add(row).cast::<u8>().add(column);
                let y_parts = &y_parts[row..];
                row += match rows - row {
                    8.. => try_rows::<SIDE, 8>(&own, from, y_parts, &mut least),
                    4.. => try_rows::<SIDE, 4>(&own, from, y_parts, &mut least),
                    3 => try_rows::<SIDE, 3>(&own, from, y_parts, &mut least),
                    _ => try_rows::<SIDE, 1>(&own, from, y_parts, &mut least),
                };
            }
            for (index, best) in best[..16 / SIDE].iter_mut().enumerate() {
                let parts = if has_one_window {
                    _mm256_set1_epi32(x_parts[column] as i32)
                } else {
                    let [low, high] = [x_part(column, 8 * index), x_part(column, 8 * index + 16)];
                    _mm256_setr_m128i(_mm_set1_epi32(low), _mm_set1_epi32(high))
                };
                *best = _mm256_min_epu32(*best, _mm256_add_epi32(least[index], parts));
            }
        }
        for (index, &best) in best[..16 / SIDE].iter().enumerate() {
            for (half, lanes) in bytemuck::cast::<_, [__m128i; 2]>(best).into_iter().enumerate() {
                let key = &mut keys[if is_lone { 0 } else { (8 * index + 16 * half) / SIDE }];
                *key = least_lane(lanes).min(*key);
            }
        }
    }
}

/// Tries `DEPTH` rows of candidates, which share the loads of the previous frame, and returns
/// `DEPTH`. `least` keeps their keys without the x part: all in its first register at side 16, and
/// those of the second and fourth column in its second at side 8.
///
/// # Safety
/// Needs AVX2, and 32 readable bytes in each of the `SIDE + DEPTH − 1` rows from `previous`, as far apart as a [`Nearby`]'s.
#[inline(always)]
unsafe fn try_rows<const SIDE: usize, const DEPTH: usize>(
    own: &[__m256i; SIDE],
    previous: *const u8,
    y_parts: &[u32],
    least: &mut [__m256i; 2],
) -> usize {
    let y_parts = &y_parts[..DEPTH];
    // SAFETY: the caller vouches for every row that is read.
    unsafe {
        let zero = _mm256_setzero_si256();
        let mut rows = [zero; 16 + 8 - 1];
        let mut fours = [zero; 2];
        for (y, row) in rows[..DEPTH - 1].iter_mut().enumerate() {
            *row = _mm256_loadu_si256(previous.add(y * Nearby::PITCH).cast());
        }
        // Hidden from the compiler, the block stays in memory and leaves the registers to the rows.
        let own = std::hint::black_box(own);
        macro_rules! add_rows {
            ($($row:literal)*) => {$(if let Some(&own) = own.get($row) {
                let rows = &mut rows[$row..$row + DEPTH];
                rows[DEPTH - 1] = _mm256_loadu_si256(previous.add(($row + DEPTH - 1) * Nearby::PITCH).cast());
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
