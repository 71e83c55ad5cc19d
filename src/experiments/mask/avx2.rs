#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::definition::Pixels;
use super::simd::{STEP, Vectors};
use crate::cpu::Avx2;

impl Vectors for Avx2 {
    #[inline(always)]
    fn blend(self, pixels: &Pixels, out: &mut [u32], stream: bool) -> usize {
        let stream = stream && out.as_ptr().addr().is_multiple_of(32);
        let inputs = pixels.image.as_chunks::<STEP>().0.iter().zip(pixels.background.as_chunks::<STEP>().0);
        // SAFETY: `self` proves AVX2. Each access is of eight elements within a chunk of STEP, and
        // streamed stores are aligned.
        unsafe {
            let (threshold, fill) = (
                _mm256_set1_ps(pixels.threshold),
                _mm256_castsi256_ps(_mm256_set1_epi32(pixels.fill as i32)),
            );
            for (out, (image, background)) in out.as_chunks_mut::<STEP>().0.iter_mut().zip(inputs) {
                let (mut keep, mut any) = ([fill; STEP / 8], _mm256_setzero_ps());
                for (index, keep) in keep.iter_mut().enumerate() {
                    *keep = _mm256_cmp_ps::<_CMP_LT_OQ>(
                        _mm256_loadu_ps(background.as_ptr().add(8 * index)),
                        threshold,
                    );
                    any = _mm256_or_ps(any, *keep);
                }
                let mut blended = [fill; STEP / 8];
                if _mm256_movemask_ps(any) != 0 {
                    for (index, blended) in blended.iter_mut().enumerate() {
                        *blended = _mm256_blendv_ps(
                            fill,
                            _mm256_loadu_ps(image.as_ptr().add(8 * index).cast()),
                            keep[index],
                        );
                    }
                }
                for (index, blended) in blended.into_iter().enumerate() {
                    let target = out.as_mut_ptr().add(8 * index).cast();
                    if stream { _mm256_stream_ps(target, blended) } else { _mm256_storeu_ps(target, blended) }
                }
            }
            _mm_sfence();
        }
        out.len() / STEP * STEP
    }
}
