//! As many f32 multiply-adds as a core can do. Left to the compiler, the chains end up scalar and in memory.
#![allow(unsafe_code)]

use std::hint::black_box;

use super::Isa;

/// Takes `CHAINS` values for each of `sums` through `rounds` multiply-adds, in the widest vectors.
pub fn multiply_add<const CHAINS: usize>(isa: Isa, sums: &mut [f32], rounds: usize) {
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2(simd) => {
            use std::arch::x86_64::*;
            // SAFETY: each token proves its own instructions.
            unsafe {
                match simd.wider() {
                    Some(wider) => wider.enable(
                        #[inline(always)]
                        || {
                            chains::<_, CHAINS>(sums, rounds, _mm512_set1_ps(0.25), |x| {
                                _mm512_fmsub_ps(x, x, _mm512_set1_ps(0.5))
                            })
                        },
                    ),
                    None => simd.enable(
                        #[inline(always)]
                        || {
                            chains::<_, CHAINS>(sums, rounds, _mm256_set1_ps(0.25), |x| {
                                _mm256_fmsub_ps(x, x, _mm256_set1_ps(0.5))
                            })
                        },
                    ),
                }
            }
        }
        #[cfg(target_arch = "aarch64")]
        Isa::Neon(_) => {
            use std::arch::aarch64::*;
            // SAFETY: the token proves NEON.
            unsafe {
                chains::<_, CHAINS>(sums, rounds, vdupq_n_f32(0.25), |x| vfmaq_f32(vdupq_n_f32(-0.5), x, x))
            }
        }
        Isa::Portable => chains::<_, CHAINS>(sums, rounds, [0.25f32; 4], |lanes| lanes.map(|x| x * x - 0.5)),
    }
}

#[inline(always)]
fn chains<V: Copy, const CHAINS: usize>(sums: &mut [f32], rounds: usize, start: V, step: impl Fn(V) -> V) {
    for sums in sums.chunks_mut(size_of::<V>() / size_of::<f32>()) {
        let mut chains: [V; CHAINS] = std::array::from_fn(|_| black_box(start));
        for _ in 0..rounds {
            for chain in &mut chains {
                *chain = step(*chain);
            }
        }
        for chain in chains {
            black_box(chain);
        }
        sums.fill(0.0);
    }
}
