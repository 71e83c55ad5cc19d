//! Radius 1, a cache line at a time.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::narrow;
use super::vectors::{LINE, Vectors};
use crate::cpu::{Avx512, Isa};
use crate::data::Plane;

/// Only where rows are whole lines: otherwise every store would be split between two.
pub fn suiting(isa: Isa, width: usize) -> Option<Avx512> {
    let Isa::Avx2(simd) = isa else { return None };
    simd.wider().filter(|_| width.is_multiple_of(LINE))
}

pub fn narrow_band(simd: Avx512, image: Plane<f32>, top: usize, band: &mut [f32], stream: bool) {
    simd.enable(
        #[inline(always)]
        || match stream {
            true => narrow::band::<true, LINE>(simd, image, top, band),
            false => narrow::band::<false, LINE>(simd, image, top, band),
        },
    );
}

impl Vectors<LINE> for Avx512 {
    type Vector = __m512;

    #[inline(always)]
    fn load(self, values: &[f32; LINE]) -> __m512 {
        // SAFETY: `self` proves AVX-512, and `values` is one vector.
        unsafe { _mm512_loadu_ps(values.as_ptr()) }
    }

    #[inline(always)]
    fn store(self, vector: __m512, out: &mut [f32; LINE], stream: bool) {
        if stream {
            assert!(out.as_ptr().cast::<__m512>().is_aligned());
            // SAFETY: `self` proves AVX-512, and `out` is one aligned vector.
            unsafe { _mm512_stream_ps(out.as_mut_ptr(), vector) }
        } else {
            // SAFETY: `self` proves AVX-512, and `out` is one vector.
            unsafe { _mm512_storeu_ps(out.as_mut_ptr(), vector) }
        }
    }

    #[inline(always)]
    fn add(self, a: __m512, b: __m512) -> __m512 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_add_ps(a, b) }
    }

    #[inline(always)]
    fn straddle(self, a: __m512, b: __m512) -> __m512 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_shuffle_f32x4::<0b01_00_11_10>(a, b) }
    }

    #[inline(always)]
    fn add_neighbours(self, behind: __m512, centre: __m512, ahead: __m512) -> __m512 {
        // SAFETY: `self` proves AVX-512.
        unsafe {
            // Lanes from 16 on are those of `centre`.
            let left = _mm512_setr_epi32(7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30);
            let right = _mm512_setr_epi32(17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 8);
            let left = _mm512_permutex2var_ps(behind, left, centre);
            let right = _mm512_permutex2var_ps(ahead, right, centre);
            _mm512_add_ps(_mm512_add_ps(left, centre), right)
        }
    }
}
