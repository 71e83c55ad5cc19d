#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::simd::{Candidates, Vectors, Window};
use crate::cpu::Avx2;

impl Vectors for Avx2 {
    #[inline(always)]
    fn compare(self, candidates: &Candidates, window: &Window) -> u64 {
        let magnitudes: &[[__m256i; 4]; 2] = bytemuck::cast_ref(&candidates.magnitudes);
        let angles: &[__m256i; 2] = bytemuck::cast_ref(&candidates.angles);
        let mut bits = 0;
        // SAFETY: `self` proves AVX2, and no pointer is used.
        unsafe {
            // AVX2 compares signed words only; flipping the top bit on both sides makes it unsigned.
            let first = _mm256_set1_epi32((window.first_magnitude ^ (1 << 31)) as i32);
            let span = _mm256_set1_epi32((window.magnitude_span ^ (1 << 31)) as i32);
            let first_angle = _mm256_set1_epi8(window.first_angle as i8);
            let angle_span = _mm256_set1_epi8(window.angle_span as i8);
            for half in 0..2 {
                let mut far = magnitudes[half];
                for far in &mut far {
                    *far = _mm256_cmpgt_epi32(_mm256_sub_epi32(*far, first), span);
                }
                let packed = _mm256_packs_epi16(
                    _mm256_packs_epi32(far[0], far[1]),
                    _mm256_packs_epi32(far[2], far[3]),
                );
                let far = _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
                let turn = _mm256_sub_epi8(angles[half], first_angle);
                let aligned = _mm256_cmpeq_epi8(_mm256_min_epu8(turn, angle_span), turn);
                bits |=
                    u64::from(_mm256_movemask_epi8(_mm256_andnot_si256(far, aligned)) as u32) << (32 * half);
            }
        }
        bits
    }
}
