#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::simd::{Vectors, column};
use crate::cpu::Neon;

impl Vectors for Neon {
    #[inline(always)]
    fn three_by_three(self, rows: [&[f32]; 3], out: &mut [f32], _: bool) -> usize {
        let done = out.len() / 4 * 4;
        if done == 0 {
            return 0;
        }
        let [above, level, below] = rows.map(|row| row[..done].as_ptr());
        // SAFETY: `self` proves NEON. Every access is of four floats that end by `done`, which
        // the rows were just sliced to.
        unsafe {
            let columns = |x| {
                vaddq_f32(
                    vaddq_f32(vld1q_f32(above.add(x)), vld1q_f32(level.add(x))),
                    vld1q_f32(below.add(x)),
                )
            };
            let (mut behind, mut centre) = (vdupq_n_f32(column(rows, 0)), columns(0));
            let beyond = vdupq_n_f32(column(rows, done));
            for x in (0..done).step_by(4) {
                let next = if x + 4 < done { columns(x + 4) } else { beyond };
                let sum = vaddq_f32(
                    vaddq_f32(vextq_f32::<3>(behind, centre), centre),
                    vextq_f32::<1>(centre, next),
                );
                vst1q_f32(out.as_mut_ptr().add(x), sum);
                (behind, centre) = (centre, next);
            }
        }
        done
    }

    #[inline(always)]
    fn add(self, terms: &[&[f32]], out: &mut [f32], _: bool) -> usize {
        for (index, out) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
            // SAFETY: `self` proves NEON, and each pointer is to a slice of sixteen floats.
            unsafe {
                let load = |term: &[f32]| vld1q_f32_x4(term[16 * index..][..16].as_ptr());
                let sum = terms[1..].iter().map(|term| load(term)).fold(load(terms[0]), |a, b| {
                    float32x4x4_t(
                        vaddq_f32(a.0, b.0),
                        vaddq_f32(a.1, b.1),
                        vaddq_f32(a.2, b.2),
                        vaddq_f32(a.3, b.3),
                    )
                });
                vst1q_f32_x4(out.as_mut_ptr(), sum);
            }
        }
        out.len() / 16 * 16
    }
}
