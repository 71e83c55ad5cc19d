#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::simd::{Vectors, column};
use crate::cpu::Avx2;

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
