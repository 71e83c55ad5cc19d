//! Radii from 2 up: sums down the columns of a few rows at once, then along each row.

use super::vectors::{LANES, LINE, Vectors};
use super::{MAX_RADIUS, MAX_TAPS};
use crate::cpu;
use crate::data::Plane;

/// Columns at a time, so that the partial sums stay in the first-level cache.
const STRIP: usize = 512;
/// Lines between a load and the prefetch that runs ahead of it.
const AHEAD: usize = 4;
const MAX_GROUP: usize = 8;

/// A strip's column sums, with a line on either side and room for loads to run on.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Columns([f32; STRIP + 3 * LINE]);

/// `GROUP` rows share the middle of their column sums, so it is less than the window's side.
#[inline(always)]
pub fn band<const RADIUS: usize, const GROUP: usize>(
    simd: impl Vectors,
    image: Plane<f32>,
    top: usize,
    band: &mut [f32],
    stream: bool,
) {
    let width = image.width;
    let mut sums = [Columns([0.0; _]); GROUP];
    for (y, group) in (top..).step_by(GROUP).zip(band.chunks_mut(GROUP * width)) {
        let mut rows = [&[][..]; MAX_TAPS + MAX_GROUP - 1];
        for (row, lines) in (y..).zip(&mut rows[..2 * RADIUS + GROUP]) {
            let start = row.saturating_sub(RADIUS).min(image.height - 1) * image.stride;
            *lines = &image.data[start..].as_chunks::<LINE>().0[..width.div_ceil(LINE)];
        }
        for left in (0..width).step_by(STRIP) {
            let length = STRIP.min(width - left);
            // The two lines round the strip's start are the last two of the strip before.
            let first = if left == 0 { 0 } else { left / LINE + 1 };
            if left > 0 {
                sums.iter_mut().for_each(|Columns(sums)| sums.copy_within(STRIP..STRIP + 2 * LINE, 0));
            }
            for line in first..((left + STRIP) / LINE + 1).min(width.div_ceil(LINE)) {
                sum_down::<RADIUS, GROUP, _>(simd, &rows, line, &mut sums, (line + 1) * LINE - left);
            }
            for (Columns(sums), out) in sums.iter_mut().zip(group.chunks_exact_mut(width)) {
                if left == 0 {
                    let edge = sums[LINE];
                    sums[LINE - MAX_RADIUS..LINE].fill(edge);
                }
                if let Some([edge, beyond @ ..]) = sums
                    .get_mut(LINE + width - left - 1..)
                    .and_then(|rest| rest.first_chunk_mut::<{ MAX_RADIUS + 1 }>())
                {
                    beyond.fill(*edge);
                }
                sum_across::<RADIUS, _>(simd, &sums[LINE - RADIUS..], &mut out[left..][..length], stream);
            }
        }
    }
}

/// Each window is the rows that all of them hold, some of the rows above and some of those below.
#[inline(always)]
fn sum_down<const RADIUS: usize, const GROUP: usize, S: Vectors>(
    simd: S,
    rows: &[&[[f32; LINE]]; MAX_TAPS + MAX_GROUP - 1],
    line: usize,
    sums: &mut [Columns; GROUP],
    at: usize,
) {
    let taps = 2 * RADIUS + 1;
    for new in &rows[taps - 1..taps - 1 + GROUP] {
        cpu::prefetch(new.as_ptr().wrapping_add(line + AHEAD));
    }
    for half in 0..2 {
        let load = |row: usize| simd.load(&rows[row][line].as_chunks().0[half]);
        let mut upper = [load(GROUP - 1); GROUP];
        for row in GROUP..taps {
            upper[GROUP - 1] = simd.add(upper[GROUP - 1], load(row));
        }
        for row in (0..GROUP - 1).rev() {
            upper[row] = simd.add(upper[row + 1], load(row));
        }
        let mut lower = load(taps);
        for (row, Columns(sums)) in sums.iter_mut().enumerate() {
            if row > 1 {
                lower = simd.add(lower, load(taps + row - 1));
            }
            let sum = if row == 0 { upper[0] } else { simd.add(upper[row], lower) };
            simd.store(sum, &mut sums[at..][..LINE].as_chunks_mut().0[half], false);
        }
    }
}

/// `out[x]` = the sum of `columns[x..=x + 2·RADIUS]`, from sums of four that stay in registers.
#[inline(always)]
fn sum_across<const RADIUS: usize, S: Vectors>(simd: S, columns: &[f32], out: &mut [f32], stream: bool) {
    let taps = 2 * RADIUS + 1;
    let quads = RADIUS / 2;
    let (vectors, tail) = out.as_chunks_mut::<LANES>();
    // Quads at multiples of eight are added up, and those between are put together from them.
    let lead = quads / 2 * LANES;
    let columns = &columns[..vectors.len() * LANES + 3 * LANES + 3];
    let mut first = run::<4, S>(simd, columns);
    let mut second = run::<4, S>(simd, &columns[LANES..]);
    let mut between = simd.straddle(first, second);
    for (out, window) in vectors.iter_mut().zip(columns.windows(3 * LANES + 3).step_by(LANES)) {
        let newest = run::<4, S>(simd, &window[lead..]);
        let rest = if taps % 4 == 1 {
            run::<1, S>(simd, &window[4 * quads..])
        } else {
            run::<3, S>(simd, &window[4 * quads..])
        };
        let sum = match quads {
            1 => newest,
            2 => simd.add(first, simd.straddle(first, newest)),
            3 => simd.add(simd.add(first, newest), simd.straddle(first, newest)),
            _ => simd.add(simd.add(first, between), simd.add(second, simd.straddle(second, newest))),
        };
        first = if quads == 4 { second } else { newest };
        between = simd.straddle(second, newest);
        second = newest;
        simd.store(simd.add(sum, rest), out, stream);
    }
    for (out, window) in tail.iter_mut().zip(columns[vectors.len() * LANES..].windows(taps)) {
        *out = window.iter().sum();
    }
}

/// In each lane, the sum of `COUNT` values from that lane's place on.
#[inline(always)]
fn run<const COUNT: usize, S: Vectors>(simd: S, values: &[f32]) -> S::Vector {
    let load = |shift: usize| simd.load(&values[shift..][..LANES].as_chunks().0[0]);
    let mut sum = load(0);
    for shift in 1..COUNT {
        sum = simd.add(sum, load(shift));
    }
    sum
}
