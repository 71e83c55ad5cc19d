//! The tuned interpolation: eight outputs at a time, with coordinates in fixed point.
//!
//! Each block's position is kept to 40 bits of fraction and each lane's to 24, so accuracy does
//! not fall off with the distance from the origin as it does in f32.

use super::warp::{Warp, corners};
use crate::cpu::{self, Cpu, Portable, with_isa};
use crate::data::{Element, Job, Outputs, Plane};
use crate::error::Result;

pub const LANES: usize = 8;
pub const BLOCK_BITS: u32 = 40;
pub const LANE_BITS: u32 = 24;

pub trait Texel: Element + Into<f32> {}
impl Texel for u8 {}
impl Texel for u16 {}

/// How the lanes of any block lie relative to its least u and v.
pub struct Lanes {
    pub u: [i32; LANES],
    pub v: [i32; LANES],
}

/// Blocks in a row, by the least u and v of the first and the step between them.
#[derive(Clone, Copy)]
pub struct Run {
    pub u: i64,
    pub v: i64,
    pub step: [i64; 2],
}

impl Run {
    /// The block's whole texel and its fraction in lane units, for u and for v; then moves on.
    #[inline(always)]
    pub fn advance(&mut self) -> [(i32, i32); 2] {
        let split = |at: i64| {
            ((at >> BLOCK_BITS) as i32, (at >> (BLOCK_BITS - LANE_BITS)) as i32 & ((1 << LANE_BITS) - 1))
        };
        let block = [split(self.u), split(self.v)];
        (self.u, self.v) = (self.u + self.step[0], self.v + self.step[1]);
        block
    }

    #[inline(always)]
    pub fn skip(self, blocks: usize) -> Self {
        Self { u: self.u + self.step[0] * blocks as i64, v: self.v + self.step[1] * blocks as i64, ..self }
    }
}

pub trait Vectors: Copy {
    /// Blocks that lie anywhere, each lane clamped to the image.
    fn anywhere<T: Texel>(
        self,
        image: Plane<T>,
        lanes: &Lanes,
        run: Run,
        out: &mut [[f32; LANES]],
        stream: bool,
    );

    /// Blocks whose texels all lie inside the image, in `ROWS` rows of sixteen bytes.
    fn windowed<T: Texel, const ROWS: usize>(
        self,
        image: Plane<T>,
        lanes: &Lanes,
        run: Run,
        out: &mut [[f32; LANES]],
        stream: bool,
    ) {
        self.anywhere(image, lanes, run, out, stream);
    }

    fn fence(self) {}
}

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let (warp, warped) = (Warp::of(job), outputs.values_mut("warped")?);
    match job.plane::<u8>("image") {
        Ok(image) => bands(cpu, image, &warp, warped),
        Err(_) => bands(cpu, job.plane::<u16>("image")?, &warp, warped),
    }
    Ok(())
}

fn bands<T: Texel>(cpu: &Cpu, image: Plane<T>, warp: &Warp, warped: &mut [f32]) {
    let fixed = |value: f64, bits: u32| (value * (1u64 << bits) as f64).round() as i64;
    let least = [warp.cos, warp.sin].map(|step| (step * (LANES - 1) as f64).min(0.0));
    let offsets = |step: f64, least: f64| {
        std::array::from_fn(|lane| fixed(step * lane as f64 - least, LANE_BITS) as i32)
    };
    let lanes = Lanes { u: offsets(warp.cos, least[0]), v: offsets(warp.sin, least[1]) };
    let step = [warp.cos, warp.sin].map(|step| fixed(step * LANES as f64, BLOCK_BITS));
    // The texels that a block can touch along an axis, whatever its own fraction is.
    let extent =
        |offsets: [i32; LANES]| (offsets.into_iter().fold(0, i32::max) as usize).div_ceil(1 << LANE_BITS) + 2;
    let (columns, rows) = (extent(lanes.u), extent(lanes.v).max(3));
    let fits_window = columns * size_of::<T>() <= 16 && rows <= 5;
    let stream = cpu::should_stream(warped.len() * (4 + size_of::<T>()));

    cpu.bands(warped, image.width, |top, band| {
        with_isa!(cpu.isa, |simd| {
            for (y, row) in (top..).zip(band.chunks_exact_mut(image.width)) {
                let [u, v] = warp.source(0, y);
                let run =
                    Run { u: fixed(u + least[0], BLOCK_BITS), v: fixed(v + least[1], BLOCK_BITS), step };
                let stream = stream && row.as_ptr().addr().is_multiple_of(32);
                let (blocks, tail) = row.as_chunks_mut();
                let across = within(run.u, step[0], image.width as i64 - columns as i64);
                let down = within(run.v, step[1], image.height as i64 - rows as i64);
                let end = if fits_window {
                    across.end.min(down.end).clamp(0, blocks.len() as i64) as usize
                } else {
                    0
                };
                let start = across.start.max(down.start).clamp(0, end as i64) as usize;

                simd.anywhere(image, &lanes, run, &mut blocks[..start], stream);
                match rows {
                    3 => {
                        simd.windowed::<T, 3>(image, &lanes, run.skip(start), &mut blocks[start..end], stream)
                    }
                    4 => {
                        simd.windowed::<T, 4>(image, &lanes, run.skip(start), &mut blocks[start..end], stream)
                    }
                    _ => {
                        simd.windowed::<T, 5>(image, &lanes, run.skip(start), &mut blocks[start..end], stream)
                    }
                }
                simd.anywhere(image, &lanes, run.skip(end), &mut blocks[end..], stream);
                if !tail.is_empty() {
                    let mut last = [[0.0; LANES]];
                    simd.anywhere(image, &lanes, run.skip(blocks.len()), &mut last, false);
                    tail.copy_from_slice(&last[0][..tail.len()]);
                }
            }
            simd.fence();
        });
    });
}

/// The blocks `n` for which the whole part of `start + n·step` is from 0 to `most`.
#[inline(always)]
fn within(start: i64, step: i64, most: i64) -> std::ops::Range<i64> {
    let limit = ((most + 1) << BLOCK_BITS) - 1;
    match step {
        0 if (0..=limit).contains(&start) => 0..i64::MAX,
        0 => 0..0,
        1.. => -start.div_euclid(step)..(limit - start).div_euclid(step) + 1,
        _ => -(limit - start).div_euclid(-step)..start.div_euclid(-step) + 1,
    }
}

impl Vectors for Portable {
    fn anywhere<T: Texel>(
        self,
        image: Plane<T>,
        lanes: &Lanes,
        mut run: Run,
        out: &mut [[f32; LANES]],
        _: bool,
    ) {
        let locate = |(whole, fraction): (i32, i32), offset: i32, length: usize| {
            let texel = whole + ((fraction + offset) >> LANE_BITS);
            let fraction = if texel < 0 { 0 } else { (fraction + offset) & ((1 << LANE_BITS) - 1) };
            ((texel.max(0) as usize).min(length - 1), fraction as f32 / (1 << LANE_BITS) as f32)
        };
        let blend = |from: f32, to: f32, share: f32| from + share * (to - from);
        for block in out {
            let [u, v] = run.advance();
            for (lane, out) in block.iter_mut().enumerate() {
                let ((x, across), (y, down)) =
                    (locate(u, lanes.u[lane], image.width), locate(v, lanes.v[lane], image.height));
                let [[a, b], [c, d]] = corners(image, x, y);
                *out = blend(blend(a.into(), b.into(), across), blend(c.into(), d.into(), across), down);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(2048))]
        #[test]
        fn within_holds_exactly_the_blocks_inside(start in -40i64..40, step in -9i64..9, most in -3i64..9, block in 0i64..20) {
            let (start, step) = (start << (BLOCK_BITS - 1), step << (BLOCK_BITS - 2));
            let inside = (0..=most).contains(&((start + block * step) >> BLOCK_BITS));
            prop_assert_eq!(within(start, step, most).contains(&block), inside);
        }
    }
}
