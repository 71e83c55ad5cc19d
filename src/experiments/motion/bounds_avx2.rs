//! The pruned search's bounds in AVX2.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::bounds::{Bounds, Lanes};
use super::simd::Packed;
use super::sums::{CELL, Tile, TileRow};
use crate::cpu::Avx2;

impl Bounds for Avx2 {
    #[inline(always)]
    fn cells<const SIDE: usize, const CELLS: usize>(self, own: &Packed) -> [u16; CELLS] {
        // SAFETY: `self` proves AVX2.
        let lanes: [u64; 4] = unsafe {
            let mut sums = _mm256_setzero_si256();
            for &pixels in bytemuck::cast_slice(&own.0[..SIDE * SIDE]) {
                sums = _mm256_add_epi32(sums, _mm256_sad_epu8(pixels, _mm256_setzero_si256()));
            }
            bytemuck::cast(sums)
        };
        let mut cells = [0; CELLS];
        (0..4).for_each(|lane| cells[lane % CELLS] += lanes[lane] as u16);
        cells
    }

    /// Two tiles at a time, one in each half of a vector.
    #[inline(always)]
    fn sum_cells(self, pixels: &[&[u8]; 2 * CELL - 1], out: TileRow) {
        assert!(pixels.iter().all(|row| row.len() >= (out.tiles.len() + 2) * CELL));
        let extremes = out.lows.as_chunks_mut::<2>().0.iter_mut().zip(out.highs.as_chunks_mut::<2>().0);
        // SAFETY: `self` proves AVX2, and loads end two tiles past the last, as just checked.
        unsafe {
            let mut columns = column_sums(pixels, 0);
            for (index, ([first, second], (lows, highs))) in
                (1..).zip(out.tiles.as_chunks_mut().0.iter_mut().zip(extremes))
            {
                let next = column_sums(pixels, 2 * CELL * index);
                let mut low = _mm256_set1_epi16(-1);
                let mut high = _mm256_setzero_si256();
                for row in 0..CELL {
                    let mut sums = columns[row];
                    let mut ahead = _mm256_permute2x128_si256::<0x21>(columns[row], next[row]);
                    sums = _mm256_add_epi16(sums, _mm256_alignr_epi8::<2>(ahead, sums));
                    ahead = _mm256_add_epi16(ahead, _mm256_bsrli_epi128::<2>(ahead));
                    sums = _mm256_add_epi16(sums, _mm256_alignr_epi8::<4>(ahead, sums));
                    ahead = _mm256_add_epi16(ahead, _mm256_bsrli_epi128::<4>(ahead));
                    sums = _mm256_add_epi16(sums, _mm256_alignr_epi8::<8>(ahead, sums));
                    _mm256_storeu2_m128i(
                        second.0[Tile::slot_of(row)].as_mut_ptr().cast(),
                        first.0[Tile::slot_of(row)].as_mut_ptr().cast(),
                        sums,
                    );
                    low = _mm256_min_epu16(low, sums);
                    high = _mm256_max_epu16(high, sums);
                }
                *lows = least_of_halves(low);
                *highs =
                    least_of_halves(_mm256_xor_si256(high, _mm256_set1_epi16(-1))).map(|inverse| !inverse);
                columns = next;
            }
        }
    }

    #[inline(always)]
    fn near_ranges<const CELLS: usize>(
        self,
        own: [u16; CELLS],
        ranges: [[&[u16; CELL]; 2]; CELLS],
        limit: u16,
    ) -> u8 {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let mut bounds = _mm_setzero_si128();
            for (own, [&lows, &highs]) in own.into_iter().zip(ranges) {
                let own = _mm_set1_epi16(own as i16);
                let distance = _mm_or_si128(
                    _mm_subs_epu16(bytemuck::cast(lows), own),
                    _mm_subs_epu16(own, bytemuck::cast(highs)),
                );
                bounds = _mm_add_epi16(bounds, distance);
            }
            let near = _mm_cmpeq_epi16(_mm_min_epu16(bounds, _mm_set1_epi16(limit as i16)), bounds);
            _mm_movemask_epi8(_mm_packs_epi16(near, near)) as u8
        }
    }

    #[inline(always)]
    fn stack_bounds<const CELLS: usize>(
        self,
        own: [u16; CELLS],
        tiles: [&Tile; CELLS],
        [columns, rows]: [&Tile; 2],
    ) -> Lanes {
        let vectors = bytemuck::cast_ref::<Tile, [__m256i; 4]>;
        // SAFETY: `self` proves AVX2.
        unsafe {
            let mut least = _mm256_set1_epi16(-1);
            for (index, &outside) in vectors(rows).iter().enumerate() {
                let mut bounds = _mm256_setzero_si256();
                for (own, tile) in own.into_iter().zip(tiles) {
                    let difference = _mm256_sub_epi16(_mm256_set1_epi16(own as i16), vectors(tile)[index]);
                    bounds = _mm256_add_epi16(bounds, _mm256_abs_epi16(difference));
                }
                least = _mm256_min_epu16(least, _mm256_or_si256(bounds, outside));
            }
            bytemuck::cast(_mm256_or_si256(least, vectors(columns)[0]))
        }
    }

    #[inline(always)]
    fn at_most(self, bounds: &Lanes, limit: u16) -> [u8; 2] {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let bounds = bytemuck::cast(*bounds);
            let near = _mm256_cmpeq_epi16(_mm256_min_epu16(bounds, _mm256_set1_epi16(limit as i16)), bounds);
            let bits = _mm256_movemask_epi8(_mm256_packs_epi16(near, near));
            [bits as u8, (bits >> 16) as u8]
        }
    }
}

/// For each of a tile's rows, the sums down the cells' columns from `x` to `x + 15`.
///
/// # Safety
/// Needs AVX2, and sixteen bytes from `x` in each row.
#[inline(always)]
unsafe fn column_sums(pixels: &[&[u8]; 2 * CELL - 1], x: usize) -> [__m256i; CELL] {
    // SAFETY: the caller vouches for the rows.
    unsafe {
        let mut rows = [_mm256_setzero_si256(); 2 * CELL - 1];
        for (wide, row) in rows.iter_mut().zip(pixels) {
            *wide = _mm256_cvtepu8_epi16(_mm_loadu_si128(row.as_ptr().add(x).cast()));
        }
        let mut sums = [rows[0]; CELL];
        for &row in &rows[1..CELL] {
            sums[0] = _mm256_add_epi16(sums[0], row);
        }
        for top in 1..CELL {
            sums[top] =
                _mm256_add_epi16(sums[top - 1], _mm256_sub_epi16(rows[top + CELL - 1], rows[top - 1]));
        }
        sums
    }
}

#[target_feature(enable = "avx2")]
#[inline]
fn least_of_halves(values: __m256i) -> [u16; 2] {
    let first = _mm256_castsi256_si128(values);
    let second = _mm256_extracti128_si256::<1>(values);
    [_mm_cvtsi128_si32(_mm_minpos_epu16(first)) as u16, _mm_cvtsi128_si32(_mm_minpos_epu16(second)) as u16]
}
