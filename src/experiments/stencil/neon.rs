#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::vectors::{LANES, Vectors};
use crate::cpu::Neon;

impl Vectors for Neon {
    type Vector = [float32x4_t; 2];

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> Self::Vector {
        // SAFETY: `self` proves NEON, and the array is two registers long.
        unsafe { [vld1q_f32(values.as_ptr()), vld1q_f32(values[4..].as_ptr())] }
    }

    #[inline(always)]
    fn store(self, [low, high]: Self::Vector, out: &mut [f32; LANES], _: bool) {
        // SAFETY: `self` proves NEON, and the array is two registers long.
        unsafe { vst1q_f32_x2(out.as_mut_ptr(), float32x4x2_t(low, high)) }
    }

    #[inline(always)]
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves NEON.
        unsafe { [vaddq_f32(a[0], b[0]), vaddq_f32(a[1], b[1])] }
    }

    #[inline(always)]
    fn straddle(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        [a[1], b[0]]
    }

    #[inline(always)]
    fn add_neighbours(self, behind: Self::Vector, centre: Self::Vector, ahead: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves NEON.
        unsafe {
            let left = [vextq_f32::<3>(behind[0], centre[0]), vextq_f32::<3>(centre[0], centre[1])];
            let right = [vextq_f32::<1>(centre[0], centre[1]), vextq_f32::<1>(centre[1], ahead[1])];
            self.add(self.add(left, centre), right)
        }
    }
}
