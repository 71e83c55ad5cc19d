#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::vectors::{LANES, Vectors};
use crate::cpu::Avx2;

impl Vectors for Avx2 {
    type Vector = __m256;

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> __m256 {
        bytemuck::cast(*values)
    }

    #[inline(always)]
    fn store(self, vector: __m256, out: &mut [f32; LANES], stream: bool) {
        self.store_floats(vector, out, stream);
    }

    #[inline(always)]
    fn add(self, a: __m256, b: __m256) -> __m256 {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_add_ps(a, b) }
    }

    #[inline(always)]
    fn straddle(self, a: __m256, b: __m256) -> __m256 {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_permute2f128_ps::<0x21>(a, b) }
    }

    #[inline(always)]
    fn add_neighbours(self, behind: __m256, centre: __m256, ahead: __m256) -> __m256 {
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe {
            // Multiplying by one is exact, and moves an addition to the idle multipliers.
            let sum = _mm256_fmadd_ps(shift::<12>(behind, centre), ones(), centre);
            _mm256_add_ps(sum, shift::<4>(centre, ahead))
        }
    }
}

/// Ones that the compiler cannot fold away.
#[target_feature(enable = "avx2")]
#[inline]
fn ones() -> __m256 {
    let mut ones = _mm256_set1_ps(1.0);
    // SAFETY: the assembly is a comment.
    unsafe {
        std::arch::asm!("/* {0} */", inout(ymm_reg) ones, options(pure, nomem, nostack, preserves_flags))
    };
    ones
}

/// `vpalignr`. Given the intrinsic and floats, the compiler emits two shuffles instead.
#[target_feature(enable = "avx2")]
#[inline]
fn shift<const BYTES: i32>(low: __m256, high: __m256) -> __m256 {
    let shifted;
    // SAFETY: the instruction is part of AVX2, and touches only these registers.
    unsafe {
        std::arch::asm!(
            "vpalignr {}, {}, {}, {}",
            lateout(ymm_reg) shifted,
            in(ymm_reg) high,
            in(ymm_reg) low,
            const BYTES,
            options(pure, nomem, nostack, preserves_flags)
        );
    }
    shifted
}
