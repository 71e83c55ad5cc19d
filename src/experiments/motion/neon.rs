#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::bounds::{Bounds, Lanes};
use super::simd::{Packed, Vectors};
use super::sums::Tile;
use crate::cpu::Neon;

impl Vectors for Neon {
    #[inline(always)]
    fn sad<const SIDE: usize>(self, own: &Packed, previous: &[u8], stride: usize) -> u32 {
        let length = (SIDE - 1) * stride + SIDE;
        let current = own.0.as_ptr();
        let previous = previous[..length].as_ptr();
        // SAFETY: `self` proves NEON, `previous` was just sliced to SIDE rows of SIDE bytes, and `own` holds as many.
        unsafe {
            // Two sums, so that one accumulation need not wait for the last.
            let mut sums = [vdupq_n_u16(0); 2];
            for slot in 0..SIDE {
                let a = current.add(slot * SIDE);
                let b = previous.add(Packed::row_at::<SIDE>(slot) * stride);
                let sum = &mut sums[slot % 2];
                *sum = if SIDE == 16 {
                    vpadalq_u8(*sum, vabdq_u8(vld1q_u8(a), vld1q_u8(b)))
                } else {
                    vabal_u8(*sum, vld1_u8(a), vld1_u8(b))
                };
            }
            vaddlvq_u16(vaddq_u16(sums[0], sums[1]))
        }
    }
}

impl Bounds for Neon {
    #[inline(always)]
    fn stack_bounds<const CELLS: usize>(
        self,
        own: [u16; CELLS],
        tiles: [&Tile; CELLS],
        [columns, rows]: [&Tile; 2],
    ) -> Lanes {
        // SAFETY: `self` proves NEON, and each load and store is of an array of eight.
        unsafe {
            let mut least = [vdupq_n_u16(u16::MAX); 2];
            for (slot, outside) in rows.0.iter().enumerate() {
                let bounds = own.into_iter().zip(tiles).fold(vdupq_n_u16(0), |bounds, (own, Tile(sums))| {
                    vabaq_u16(bounds, vdupq_n_u16(own), vld1q_u16(sums[slot].as_ptr()))
                });
                least[slot % 2] = vminq_u16(least[slot % 2], vorrq_u16(bounds, vld1q_u16(outside.as_ptr())));
            }
            let mut lanes = Lanes([0; _]);
            for (half, least) in lanes.0.as_chunks_mut::<8>().0.iter_mut().zip(least) {
                vst1q_u16(half.as_mut_ptr(), vorrq_u16(least, vld1q_u16(columns.0[0].as_ptr())));
            }
            lanes
        }
    }

    #[inline(always)]
    fn at_most(self, bounds: &Lanes, limit: u16) -> [u8; 2] {
        // SAFETY: `self` proves NEON, and each load is of eight of the sixteen lanes.
        unsafe {
            let weights = vld1q_u16([1, 2, 4, 8, 16, 32, 64, 128].as_ptr());
            [0, 8].map(|first| {
                let passed = vcleq_u16(vld1q_u16(bounds.0[first..].as_ptr()), vdupq_n_u16(limit));
                vaddvq_u16(vandq_u16(passed, weights)) as u8
            })
        }
    }
}
