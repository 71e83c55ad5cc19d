#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::POINTS;
use super::sets::Point;
use super::simd::{Candidates, NARROW, Vectors, Window};
use crate::cpu::Avx2;

/// AVX2 compares signed lanes only, so both sides of each comparison have their top bit flipped. Each half of a
/// vector keeps to sixteen of the candidates, since packing does not cross between the halves.
impl Vectors for Avx2 {
    #[inline(always)]
    fn gather(self, points: &[Point; POINTS], first: usize, window: Window) -> (Candidates, bool) {
        let twos: &[[Point; 2]] = points.as_chunks().0;
        // SAFETY: `self` proves AVX2, and no pointer is used.
        unsafe {
            let mut all = _mm256_setzero_si256();
            let [mut angles, mut magnitudes] = [[all; 4]; 2];
            for four in 0..4 {
                let a = two_and_two(twos, first / 2 + 2 * four);
                let b = two_and_two(twos, first / 2 + 2 * four + 1);
                angles[four] = _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(a, b));
                magnitudes[four] = _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(a, b));
                all = _mm256_or_si256(all, magnitudes[four]);
            }
            let reach = _mm256_set1_epi16((window.magnitude ^ 0x8000) as i16);
            let angles = _mm256_packus_epi16(
                _mm256_packs_epi32(angles[0], angles[1]),
                _mm256_packs_epi32(angles[2], angles[3]),
            );
            let vectors = [
                _mm256_add_epi16(_mm256_packs_epi32(magnitudes[0], magnitudes[1]), reach),
                _mm256_add_epi16(_mm256_packs_epi32(magnitudes[2], magnitudes[3]), reach),
                _mm256_add_epi8(angles, _mm256_set1_epi8((window.angle ^ 0x80) as i8)),
            ];
            (bytemuck::cast(vectors), _mm256_testz_si256(all, _mm256_set1_epi32(-(NARROW as i32))) == 1)
        }
    }

    #[inline(always)]
    fn misses(self, candidates: &Candidates, probe: &Point, window: Window) -> u32 {
        let [low, high, angles]: [__m256i; 3] = bytemuck::cast(*candidates);
        // SAFETY: `self` proves AVX2, and no pointer is used.
        unsafe {
            let magnitude = _mm256_set1_epi16(probe[1] as i16);
            let span = _mm256_set1_epi16((window.magnitude_span ^ 0x8000) as i16);
            let far = _mm256_packs_epi16(
                _mm256_cmpgt_epi16(_mm256_sub_epi16(low, magnitude), span),
                _mm256_cmpgt_epi16(_mm256_sub_epi16(high, magnitude), span),
            );
            let turn = _mm256_sub_epi8(angles, _mm256_set1_epi8(probe[0] as i8));
            let turned = _mm256_cmpgt_epi8(turn, _mm256_set1_epi8((window.angle_span ^ 0x80) as i8));
            _mm256_movemask_epi8(_mm256_or_si256(far, turned)) as u32
        }
    }
}

/// Two points in the low half, and the two that come sixteen later in the high. Past the end, the last are repeated.
#[inline(always)]
fn two_and_two(twos: &[[Point; 2]], index: usize) -> __m256 {
    let halves: [__m128; 2] =
        [bytemuck::cast(twos[index]), bytemuck::cast(twos[(index + 8).min(twos.len() - 1)])];
    bytemuck::cast(halves)
}
