#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::block::Block;
use super::simd::{LANES, Packed, Vectors};
use crate::cpu::Neon;

impl Vectors for Neon {
    #[inline(always)]
    fn sad<const SIDE: usize>(self, own: &Packed, block: &Block, vector: [i32; 2]) -> u32 {
        let length = (SIDE - 1) * block.stride + SIDE;
        let (current, previous) = (own.0.as_ptr(), block.moved(vector)[..length].as_ptr());
        // SAFETY: `self` proves NEON, and SIDE bytes from each of SIDE rows are within `length`, or `own`.
        unsafe {
            // Two sums, so that one accumulation need not wait for the last.
            let mut sums = [vdupq_n_u16(0); 2];
            for row in 0..SIDE {
                let (a, b, sum) =
                    (current.add(row * SIDE), previous.add(row * block.stride), &mut sums[row % 2]);
                *sum = if SIDE == 16 {
                    vpadalq_u8(*sum, vabdq_u8(vld1q_u8(a), vld1q_u8(b)))
                } else {
                    vabal_u8(*sum, vld1_u8(a), vld1_u8(b))
                };
            }
            vaddlvq_u16(vaddq_u16(sums[0], sums[1]))
        }
    }

    #[inline(always)]
    fn survivors(self, own: [u16; 4], sums: [&[u16; LANES]; 4], limit: u16) -> u64 {
        // SAFETY: `self` proves NEON, and each load is of eight lanes within an array of LANES.
        unsafe {
            let weights = vld1q_u16([1, 2, 4, 8, 16, 32, 64, 128].as_ptr());
            (0..LANES).step_by(8).fold(0, |bits, first| {
                let quarters = own.into_iter().zip(sums);
                let bound = quarters.fold(vdupq_n_u16(0), |bound, (own, sums)| {
                    vabaq_u16(bound, vdupq_n_u16(own), vld1q_u16(sums.as_ptr().add(first)))
                });
                bits | (u64::from(vaddvq_u16(vandq_u16(vcleq_u16(bound, vdupq_n_u16(limit)), weights)))
                    << first)
            })
        }
    }
}
