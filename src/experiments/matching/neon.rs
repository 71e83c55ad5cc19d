#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::sets::Point;
use super::simd::{Candidates, Vectors, Window};
use crate::cpu::Neon;

impl Vectors for Neon {
    #[inline(always)]
    fn misses(self, candidates: &Candidates, &[angle, magnitude]: &Point, window: Window) -> u32 {
        // SAFETY: `self` proves NEON, and every load ends within the 32 lanes of its array.
        unsafe {
            let far = |lane: usize| {
                let offset = vsubq_u16(
                    vld1q_u16(candidates.magnitudes.as_ptr().add(lane)),
                    vdupq_n_u16(magnitude as u16),
                );
                vreinterpretq_u8_u16(vcgtq_u16(offset, vdupq_n_u16(window.magnitude_span)))
            };
            let weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
            let [low, high] = [0, 16].map(|lane| {
                let turn = vsubq_u8(vld1q_u8(candidates.angles.as_ptr().add(lane)), vdupq_n_u8(angle as u8));
                let either = vorrq_u8(
                    vuzp1q_u8(far(lane), far(lane + 8)),
                    vcgtq_u8(turn, vdupq_n_u8(window.angle_span)),
                );
                vandq_u8(either, weights)
            });
            let twos = vpaddq_u8(low, high);
            let fours = vpaddq_u8(twos, twos);
            vgetq_lane_u32::<0>(vreinterpretq_u32_u8(vpaddq_u8(fours, fours)))
        }
    }
}
