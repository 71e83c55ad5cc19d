#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::simd::{STEP, Vectors};
use crate::cpu::Neon;

impl Vectors for Neon {
    #[inline(always)]
    fn keeps_any(self, background: &[f32; STEP], threshold: f32) -> bool {
        // SAFETY: `self` proves NEON, and each load is of an array of four.
        unsafe {
            let fours = background.as_chunks::<4>().0.iter();
            let keeps = fours.map(|four| vcltq_f32(vld1q_f32(four.as_ptr()), vdupq_n_f32(threshold)));
            vmaxvq_u32(keeps.fold(vdupq_n_u32(0), |any, keep| vorrq_u32(any, keep))) != 0
        }
    }

    #[inline(always)]
    fn blend(
        self,
        image: &[u32; STEP],
        background: &[f32; STEP],
        threshold: f32,
        fill: u32,
        out: &mut [u32; STEP],
        _: bool,
    ) -> bool {
        let inputs = image.as_chunks::<4>().0.iter().zip(background.as_chunks::<4>().0);
        // SAFETY: `self` proves NEON, and each load and store is of an array of four.
        unsafe {
            let mut any = vdupq_n_u32(0);
            for (out, (image, background)) in out.as_chunks_mut::<4>().0.iter_mut().zip(inputs) {
                let keep = vcltq_f32(vld1q_f32(background.as_ptr()), vdupq_n_f32(threshold));
                vst1q_u32(out.as_mut_ptr(), vbslq_u32(keep, vld1q_u32(image.as_ptr()), vdupq_n_u32(fill)));
                any = vorrq_u32(any, keep);
            }
            vmaxvq_u32(any) != 0
        }
    }
}
