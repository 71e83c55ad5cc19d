#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::simd::{STEP, Vectors};
use crate::cpu::Avx2;

impl Vectors for Avx2 {
    #[inline(always)]
    fn keeps_any(self, background: &[f32; STEP], threshold: f32) -> bool {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let mut any = _mm256_setzero_ps();
            let threshold = _mm256_set1_ps(threshold);
            for &eight in background.as_chunks::<8>().0 {
                any = _mm256_or_ps(any, _mm256_cmp_ps::<_CMP_LT_OQ>(bytemuck::cast(eight), threshold));
            }
            _mm256_movemask_ps(any) != 0
        }
    }

    #[inline(always)]
    fn fill(self, out: &mut [u32; STEP], fill: u32, stream: bool) {
        for out in bytemuck::cast_slice_mut(out) {
            self.store_floats(bytemuck::cast([fill; 8]), out, stream);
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
        stream: bool,
    ) -> bool {
        let inputs = image.as_chunks::<8>().0.iter().zip(background.as_chunks::<8>().0);
        // SAFETY: `self` proves AVX2.
        unsafe {
            let mut any = _mm256_setzero_ps();
            let threshold = _mm256_set1_ps(threshold);
            for (out, (&image, &background)) in bytemuck::cast_slice_mut(out).iter_mut().zip(inputs) {
                let keep = _mm256_cmp_ps::<_CMP_LT_OQ>(bytemuck::cast(background), threshold);
                self.store_floats(
                    _mm256_blendv_ps(bytemuck::cast([fill; 8]), bytemuck::cast(image), keep),
                    out,
                    stream,
                );
                any = _mm256_or_ps(any, keep);
            }
            _mm256_movemask_ps(any) != 0
        }
    }
}
