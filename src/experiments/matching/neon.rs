#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::simd::{Candidates, Vectors, Window};
use crate::cpu::Neon;

impl Vectors for Neon {
    #[inline(always)]
    fn compare(self, candidates: &Candidates, window: &Window) -> u64 {
        // SAFETY: `self` proves NEON, and every load ends within the 64 lanes of its array.
        unsafe {
            let near = |lane: usize| {
                let offset = vsubq_u32(
                    vld1q_u32(candidates.magnitudes.as_ptr().add(lane)),
                    vdupq_n_u32(window.first_magnitude),
                );
                vreinterpretq_u16_u32(vcleq_u32(offset, vdupq_n_u32(window.magnitude_span)))
            };
            let eight = |lane: usize| vreinterpretq_u8_u16(vuzp1q_u16(near(lane), near(lane + 4)));
            let weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
            let [a, b, c, d] = [0, 16, 32, 48].map(|lane| {
                let turn =
                    vsubq_u8(vld1q_u8(candidates.angles.as_ptr().add(lane)), vdupq_n_u8(window.first_angle));
                let both = vandq_u8(
                    vuzp1q_u8(eight(lane), eight(lane + 8)),
                    vcleq_u8(turn, vdupq_n_u8(window.angle_span)),
                );
                vandq_u8(both, weights)
            });
            let fours = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
            vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
        }
    }
}
