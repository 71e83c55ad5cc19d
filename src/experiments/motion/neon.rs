#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::block::Block;
use super::bounds::Bounds;
use super::simd::{Packed, Vectors};
use super::sums::Tile;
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
            for place in 0..SIDE {
                let (a, b) =
                    (current.add(place * SIDE), previous.add(Packed::row_at::<SIDE>(place) * block.stride));
                let sum = &mut sums[place % 2];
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
    fn near_sums<const CELLS: usize>(self, own: [u16; CELLS], tiles: [&Tile; CELLS], limit: u16) -> u64 {
        // SAFETY: `self` proves NEON, and each load is of an array of eight.
        unsafe {
            let weights = vld1q_u16([1, 2, 4, 8, 16, 32, 64, 128].as_ptr());
            (0..8).fold(0, |bits, row| {
                let bound = own.into_iter().zip(tiles).fold(vdupq_n_u16(0), |bound, (own, Tile(sums))| {
                    vabaq_u16(bound, vdupq_n_u16(own), vld1q_u16(sums[row].as_ptr()))
                });
                let passed = vandq_u16(vcleq_u16(bound, vdupq_n_u16(limit)), weights);
                bits | (u64::from(vaddvq_u16(passed)) << (8 * row))
            })
        }
    }
}
