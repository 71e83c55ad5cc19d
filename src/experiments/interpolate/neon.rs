#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::simd::{LANE_BITS, LANES, Lanes, Run, Texel, Vectors};
use crate::cpu::{Neon, Portable};
use crate::data::Plane;

impl Vectors for Neon {
    /// NEON has no gather, so scattered texels are best fetched by plain code.
    #[inline(always)]
    fn anywhere<T: Texel>(
        self,
        image: Plane<T>,
        lanes: &Lanes,
        run: Run,
        out: &mut [[f32; LANES]],
        stream: bool,
    ) {
        Portable.anywhere(image, lanes, run, out, stream);
    }

    #[inline(always)]
    fn windowed<T: Texel, const ROWS: usize>(
        self,
        image: Plane<T>,
        lanes: &Lanes,
        mut run: Run,
        out: &mut [[f32; LANES]],
        _: bool,
    ) {
        let bytes: &[u8] = bytemuck::cast_slice(image.data);
        let size = size_of::<T>();
        for block in out {
            let [(x, u), (y, v)] = run.advance();
            // SAFETY: `self` proves NEON; loads and stores go through slices of the right length.
            unsafe {
                let row = |index: usize| {
                    vld1q_u8(
                        bytes[((y as usize + index.min(ROWS - 1)) * image.stride + x as usize) * size..]
                            [..16]
                            .as_ptr(),
                    )
                };
                let upper = uint8x16x4_t(row(0), row(1), row(2), row(3));
                let lower = uint8x16x4_t(row(1), row(2), row(3), row(4));
                for half in [0, 4] {
                    let local = |start: i32, offsets: &[i32; LANES]| {
                        vreinterpretq_u32_s32(vaddq_s32(
                            vdupq_n_s32(start),
                            vld1q_s32(offsets[half..].as_ptr()),
                        ))
                    };
                    let u = local(u, &lanes.u);
                    let v = local(v, &lanes.v);
                    let first = vmlaq_n_u32(
                        vshlq_n_u32::<4>(vshrq_n_u32::<24>(v)),
                        vshrq_n_u32::<24>(u),
                        size as u32,
                    );
                    // Indices past the table read as zero, which widens each texel to its lane.
                    let (spread, widen) = if size == 2 { (0x0101, 0xffff_0100) } else { (1, 0xffff_ff00) };
                    let left = vmlaq_n_u32(vdupq_n_u32(widen), first, spread);
                    let right = vaddq_u32(left, vdupq_n_u32(spread * size as u32));
                    let texel = |table, index| {
                        vcvtq_f32_u32(vreinterpretq_u32_u8(vqtbl4q_u8(table, vreinterpretq_u8_u32(index))))
                    };
                    let fraction =
                        |local| vcvtq_n_f32_u32::<24>(vandq_u32(local, vdupq_n_u32((1 << LANE_BITS) - 1)));
                    let blend = |from, to, share| vfmaq_f32(from, share, vsubq_f32(to, from));
                    let along = |table| blend(texel(table, left), texel(table, right), fraction(u));
                    vst1q_f32(block[half..].as_mut_ptr(), blend(along(upper), along(lower), fraction(v)));
                }
            }
        }
    }
}
