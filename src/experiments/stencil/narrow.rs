//! Radius 1: sums down the columns, then shifts between registers.

use super::vectors::{LINE, Vectors};
use crate::cpu;
use crate::data::Plane;

/// Rows at a time. They share their loads, and keep more reads from memory in flight.
const GROUP: usize = 4;
/// Lines between a load and the prefetch that runs ahead of it.
const AHEAD: usize = 8;

#[inline(always)]
pub fn band<const STREAM: bool, const LANES: usize>(
    simd: impl Vectors<LANES>,
    image: Plane<f32>,
    top: usize,
    band: &mut [f32],
) {
    let (grouped, rest) = band.split_at_mut(band.len() / (GROUP * image.width) * GROUP * image.width);
    for (y, group) in (top..).step_by(GROUP).zip(grouped.chunks_exact_mut(GROUP * image.width)) {
        rows::<GROUP, STREAM, LANES, _>(simd, image, y, group);
    }
    for (y, row) in (top + grouped.len() / image.width..).zip(rest.chunks_exact_mut(image.width)) {
        rows::<1, STREAM, LANES, _>(simd, image, y, row);
    }
}

#[inline(always)]
fn rows<const ROWS: usize, const STREAM: bool, const LANES: usize, S: Vectors<LANES>>(
    simd: S,
    image: Plane<f32>,
    top: usize,
    out: &mut [f32],
) {
    let width = image.width;
    let count = image.width / LANES;
    let mut inputs = [&[][..]; GROUP + 2];
    let mut outs = [(); ROWS].map(|()| &mut [][..]);
    for (y, input) in (top as isize - 1..).zip(&mut inputs[..ROWS + 2]) {
        *input = image.clamped_row(y);
    }
    let column = |row: usize, x: usize| {
        let x = x.min(width - 1);
        inputs[row][x] + inputs[row + 1][x] + inputs[row + 2][x]
    };
    for (row, out) in out.chunks_exact_mut(width).enumerate().take(ROWS) {
        let (vectors, tail) = out.as_chunks_mut::<LANES>();
        for (x, out) in (count * LANES..).zip(tail) {
            *out = column(row, x.saturating_sub(1)) + column(row, x) + column(row, x + 1);
        }
        outs[row] = vectors;
    }
    let Some(last) = count.checked_sub(1) else { return };
    assert!(outs.iter().all(|out| out.len() == count));

    let mut centres = columns::<ROWS, LANES, S>(simd, &inputs, 0);
    let mut behind = centres;
    let mut beyond = centres;
    for row in 0..ROWS {
        behind[row] = simd.straddle(simd.load(&[column(row, 0); LANES]), centres[row]);
        beyond[row] = simd.load(&[column(row, count * LANES); LANES]);
    }
    // A closure would be compiled without the instruction set's features.
    macro_rules! step {
        ($index:expr, $next:expr) => {
            for (row, next) in $next.into_iter().enumerate() {
                let ahead = simd.straddle(centres[row], next);
                simd.store(
                    simd.add_neighbours(behind[row], centres[row], ahead),
                    &mut outs[row][$index],
                    STREAM,
                );
                behind[row] = ahead;
                centres[row] = next;
            }
        };
    }
    for next in 1..count {
        step!(next - 1, columns::<ROWS, LANES, S>(simd, &inputs, next));
    }
    step!(last, beyond);
}

#[inline(always)]
fn columns<const ROWS: usize, const LANES: usize, S: Vectors<LANES>>(
    simd: S,
    inputs: &[&[f32]; GROUP + 2],
    index: usize,
) -> [S::Vector; ROWS] {
    // Narrower vectors would ask for each line twice.
    if LANES == LINE {
        for new in &inputs[2..ROWS + 2] {
            cpu::prefetch(new.as_ptr().wrapping_add((index + AHEAD) * LINE));
        }
    }
    let load = |row: usize| simd.load(&inputs[row].as_chunks().0[index]);
    let mut sums = [load(0); ROWS];
    for (row, sum) in sums.iter_mut().enumerate() {
        // Each two rows have two of their three inputs in common.
        let common = simd.add(load(row | 1), load((row | 1) + 1));
        *sum = simd.add(common, load(row + row % 2 * 2));
    }
    sums
}
