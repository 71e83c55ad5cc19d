#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::simd::{GROUP, Vectors, column};
use crate::cpu::{Avx2, Portable};

/// Floats between a load and the prefetch that runs ahead of it.
const AHEAD: usize = 128;

impl Vectors for Avx2 {
    #[inline(always)]
    fn three_by_three(self, rows: [&[f32]; 3], out: &mut [f32], stream: bool) -> usize {
        let done = out.len() / 8 * 8;
        if done == 0 {
            return 0;
        }
        let [above, level, below] = rows.map(|row| row[..done].as_ptr());
        let (out, stream) = (out.as_mut_ptr(), stream && out.as_ptr().addr().is_multiple_of(32));
        // SAFETY: `self` proves AVX2. Every access is of eight floats that end by `done`, which
        // the rows were just sliced to; streamed stores are aligned.
        unsafe {
            macro_rules! columns {
                ($x:expr) => {
                    _mm256_add_ps(
                        _mm256_add_ps(_mm256_loadu_ps(above.add($x)), _mm256_loadu_ps(level.add($x))),
                        _mm256_loadu_ps(below.add($x)),
                    )
                };
            }
            let mut centre = columns!(0);
            let mut behind = _mm256_permute2f128_ps::<0x21>(_mm256_set1_ps(column(rows, 0)), centre);
            let beyond = _mm256_set1_ps(column(rows, done));
            for x in (0..done).step_by(8) {
                let next = if x + 8 < done { columns!(x + 8) } else { beyond };
                let ahead = _mm256_permute2f128_ps::<0x21>(centre, next);
                let left = _mm256_alignr_epi8::<12>(_mm256_castps_si256(centre), _mm256_castps_si256(behind));
                let right = _mm256_alignr_epi8::<4>(_mm256_castps_si256(ahead), _mm256_castps_si256(centre));
                let sum = _mm256_add_ps(
                    _mm256_add_ps(_mm256_castsi256_ps(left), centre),
                    _mm256_castsi256_ps(right),
                );
                if stream {
                    _mm256_stream_ps(out.add(x), sum)
                } else {
                    _mm256_storeu_ps(out.add(x), sum)
                }
                (behind, centre) = (ahead, next);
            }
        }
        done
    }

    #[inline(always)]
    fn add(self, terms: &[&[f32]], out: &mut [f32], stream: bool) -> usize {
        assert!(terms.iter().all(|term| term.len() >= out.len()));
        let stream = stream && out.as_ptr().addr().is_multiple_of(32);
        // SAFETY: `self` proves AVX2, and the terms' lengths and the alignment were just checked.
        unsafe {
            let done = add_from::<8>(0, terms, out, stream);
            add_from::<1>(done, terms, out, stream)
        }
    }

    /// Each row is loaded once for all four sums.
    #[inline(always)]
    fn column_sums(self, rows: &[&[f32]], mut sums: [&mut [f32]; GROUP]) {
        const VECTORS: usize = 4;
        let (length, taps) = (sums[0].len(), rows.len() - (GROUP - 1));
        if length < 8 * VECTORS {
            return Portable.column_sums(rows, sums);
        }
        assert!(rows.iter().all(|row| row.len() >= length) && sums.iter().all(|sum| sum.len() == length));
        let edges =
            [rows[0], rows[1], rows[2], rows[taps], rows[taps + 1], rows[taps + 2]].map(<[f32]>::as_ptr);
        // The last step overlaps the one before it, so that no tail is left.
        for x in (0..length).step_by(8 * VECTORS).map(|x| x.min(length - 8 * VECTORS)) {
            // SAFETY: `self` proves AVX2, and every load and store ends within `length`, as checked.
            // A prefetch may point anywhere.
            unsafe {
                let mut middles = [_mm256_setzero_ps(); VECTORS];
                for row in &rows[GROUP - 1..taps] {
                    for (index, middle) in middles.iter_mut().enumerate() {
                        *middle = _mm256_add_ps(*middle, _mm256_loadu_ps(row.as_ptr().add(x + 8 * index)));
                    }
                }
                for new_row in [rows[taps - 1].as_ptr(), edges[3], edges[4], edges[5]] {
                    _mm_prefetch::<_MM_HINT_T0>(new_row.wrapping_add(x + AHEAD).cast());
                    _mm_prefetch::<_MM_HINT_T0>(new_row.wrapping_add(x + AHEAD + 16).cast());
                }
                for (x, middle) in (x..).step_by(8).zip(middles) {
                    let mut edge = [middle; 6];
                    for (loaded, row) in edge.iter_mut().zip(edges) {
                        *loaded = _mm256_loadu_ps(row.add(x));
                    }
                    let upper = _mm256_add_ps(middle, _mm256_add_ps(edge[1], edge[2]));
                    let lower = _mm256_add_ps(middle, _mm256_add_ps(edge[3], edge[4]));
                    for (sum, (shared, own)) in sums.iter_mut().zip([
                        (upper, edge[0]),
                        (upper, edge[3]),
                        (lower, edge[2]),
                        (lower, edge[5]),
                    ]) {
                        _mm256_storeu_ps(sum.as_mut_ptr().add(x), _mm256_add_ps(shared, own));
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn fence(self) {
        // SAFETY: every x86-64 processor has SSE.
        unsafe { _mm_sfence() }
    }
}

/// Adds `VECTORS` vectors at a time, from `x` for as long as they fit.
///
/// # Safety
/// Needs AVX2, terms at least as long as `out`, and with `stream` an `out[x]` aligned to 32 bytes.
#[inline(always)]
unsafe fn add_from<const VECTORS: usize>(
    mut x: usize,
    terms: &[&[f32]],
    out: &mut [f32],
    stream: bool,
) -> usize {
    while x + 8 * VECTORS <= out.len() {
        // SAFETY: the loop's condition keeps every access inside `out`, and so inside each term.
        unsafe {
            let mut sums = [_mm256_setzero_ps(); VECTORS];
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = _mm256_loadu_ps(terms[0].as_ptr().add(x + 8 * index));
            }
            for term in &terms[1..] {
                for (index, sum) in sums.iter_mut().enumerate() {
                    *sum = _mm256_add_ps(*sum, _mm256_loadu_ps(term.as_ptr().add(x + 8 * index)));
                }
            }
            for (index, sum) in sums.into_iter().enumerate() {
                let target = out.as_mut_ptr().add(x + 8 * index);
                if stream { _mm256_stream_ps(target, sum) } else { _mm256_storeu_ps(target, sum) }
            }
        }
        x += 8 * VECTORS;
    }
    x
}
