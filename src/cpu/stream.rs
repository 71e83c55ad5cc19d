//! Hints to the caches.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// Asks for the cache line at `address`, which may point anywhere.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault.
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(address.cast())
    };
    let _ = address;
}

/// Makes streamed stores visible to other threads.
#[inline(always)]
pub fn finish_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        _mm_sfence()
    };
}

#[cfg(target_arch = "x86_64")]
impl super::Avx2 {
    /// With `stream`, `out` must be aligned and is stored past the cache; [`finish_streaming`] follows.
    #[inline(always)]
    pub fn store_floats(self, vector: __m256, out: &mut [f32; 8], stream: bool) {
        if stream {
            assert!(out.as_ptr().addr().is_multiple_of(32));
            // SAFETY: `self` proves AVX2, and `out` is one aligned vector.
            unsafe { _mm256_stream_ps(out.as_mut_ptr(), vector) }
        } else {
            *out = bytemuck::cast(vector);
        }
    }
}
