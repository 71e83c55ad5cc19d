//! The tuned interpolation: eight outputs at a time, with coordinates in fixed point.
//!
//! Each block's position is kept to 40 bits of fraction and each lane's to 24, so accuracy does
//! not fall off with the distance from the origin as it does in f32.

use super::warp::{Warp, corners, with_image};
use super::zones::{Axis, Zone};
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
#[derive(Clone, Copy)]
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
        self.u += self.step[0];
        self.v += self.step[1];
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

    /// Blocks whose texels all lie in `ROWS` rows of sixteen bytes that start inside the image.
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
}

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let warp = Warp::of(job);
    let warped = outputs.values_mut("warped")?;
    with_image!(job, |image| bands(cpu, image, &warp, warped))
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
    let columns = extent(lanes.u);
    let rows = extent(lanes.v).max(3);
    let axes = [Axis::new(image.width, columns, step[0]), Axis::new(image.height, rows, step[1])];
    let fits_across = columns * size_of::<T>() <= 16;
    let fits_down = rows <= 5;
    // Only where every row is whole blocks are they all aligned.
    let stream = cpu::should_stream(warped.len() * (4 + size_of::<T>())) && image.width.is_multiple_of(LANES);

    cpu.bands(warped, image.width, |top, band| {
        with_isa!(cpu.isa, |simd| {
            for (y, row) in (top..).zip(band.chunks_exact_mut(image.width)) {
                let [u, v] = warp.source(0, y);
                let mut run =
                    Run { u: fixed(u + least[0], BLOCK_BITS), v: fixed(v + least[1], BLOCK_BITS), step };
                let (mut blocks, tail) = row.as_chunks_mut();
                while !blocks.is_empty() {
                    let (across, wide) = axes[0].zone(run.u);
                    let (down, tall) = axes[1].zone(run.v);
                    let (out, rest) = blocks.split_at_mut(wide.min(tall).min(blocks.len()));
                    // Beyond an edge, every lane samples that edge.
                    let mut lanes = lanes;
                    let mut held = run;
                    if let Zone::Beyond(x) = across {
                        lanes.u = [0; LANES];
                        held.u = (x as i64) << BLOCK_BITS;
                        held.step[0] = 0;
                    }
                    if let Zone::Beyond(y) = down {
                        lanes.v = [0; LANES];
                        held.v = (y as i64) << BLOCK_BITS;
                        held.step[1] = 0;
                    }
                    let fits = across != Zone::Astride && (fits_across || across != Zone::Inside);
                    match (across, down) {
                        (Zone::Beyond(x), Zone::Beyond(y)) => out.fill([image.row(y)[x].into(); LANES]),
                        (_, Zone::Beyond(_)) if fits => {
                            simd.windowed::<T, 1>(image, &lanes, held, out, stream)
                        }
                        (_, Zone::Inside) if fits && fits_down => match rows {
                            3 => simd.windowed::<T, 3>(image, &lanes, held, out, stream),
                            4 => simd.windowed::<T, 4>(image, &lanes, held, out, stream),
                            _ => simd.windowed::<T, 5>(image, &lanes, held, out, stream),
                        },
                        _ => simd.anywhere(image, &lanes, held, out, stream),
                    }
                    run = run.skip(out.len());
                    blocks = rest;
                }
                if !tail.is_empty() {
                    let mut last = [[0.0; LANES]];
                    simd.anywhere(image, &lanes, run, &mut last, false);
                    tail.copy_from_slice(&last[0][..tail.len()]);
                }
            }
        });
        cpu::finish_streaming();
    });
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
                let (x, across) = locate(u, lanes.u[lane], image.width);
                let (y, down) = locate(v, lanes.v[lane], image.height);
                let [[a, b], [c, d]] = corners(image, x, y);
                *out = blend(blend(a.into(), b.into(), across), blend(c.into(), d.into(), across), down);
            }
        }
    }
}
