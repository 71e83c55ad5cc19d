#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::definition::Pixels;
use super::simd::{STEP, Vectors};
use crate::cpu::Neon;

impl Vectors for Neon {
    #[inline(always)]
    fn blend(self, pixels: &Pixels, out: &mut [u32], _: bool) -> usize {
        let inputs = pixels.image.as_chunks::<STEP>().0.iter().zip(pixels.background.as_chunks::<STEP>().0);
        for (out, (image, background)) in out.as_chunks_mut::<STEP>().0.iter_mut().zip(inputs) {
            // SAFETY: `self` proves NEON, and each access is of four elements within a chunk of STEP.
            unsafe {
                let keep: [_; STEP / 4] = std::array::from_fn(|index| {
                    vcltq_f32(vld1q_f32(background.as_ptr().add(4 * index)), vdupq_n_f32(pixels.threshold))
                });
                if vmaxvq_u32(keep.into_iter().fold(vdupq_n_u32(0), |any, keep| vorrq_u32(any, keep))) == 0 {
                    out.fill(pixels.fill);
                    continue;
                }
                for (index, keep) in keep.into_iter().enumerate() {
                    let blended =
                        vbslq_u32(keep, vld1q_u32(image.as_ptr().add(4 * index)), vdupq_n_u32(pixels.fill));
                    vst1q_u32(out.as_mut_ptr().add(4 * index), blended);
                }
            }
        }
        out.len() / STEP * STEP
    }
}
