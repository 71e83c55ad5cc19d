//! Successive elimination. A SAD is at least the sum of the differences between the sums of the
//! four quarter blocks, so most vectors are ruled out without touching a pixel.

use super::MAX_RANGE;
use super::block::{Block, Frames, Key};
use super::simd::{LANES, Vectors};
use crate::cpu::{Cpu, with_isa};
use crate::data::{Job, Outputs, Plane};
use crate::error::Result;

const MAX_SPAN: usize = 2 * MAX_RANGE as usize + 1;
/// One SAD on its own costs about as much as this many in the exhaustive search.
const LONE_SAD_COST: u32 = 2;

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let frames = Frames::of(job)?;
    frames.search(cpu, outputs, |first_row, keys| match frames.side {
        8 => with_isa!(cpu.isa, |simd| band::<8>(simd, &frames, first_row, keys)),
        _ => with_isa!(cpu.isa, |simd| band::<16>(simd, &frames, first_row, keys)),
    })
}

#[inline(always)]
fn band<const SIDE: usize>(simd: impl Vectors, frames: &Frames, first_row: usize, keys: &mut [u32]) {
    let mut sums = QuarterSums::new(frames, first_row * SIDE);
    let mut above = vec![[0, 0]; frames.columns + 1];
    for (row, keys) in (first_row..).zip(keys.chunks_mut(frames.columns)) {
        let mut left = [0, 0];
        for (column, key) in keys.iter_mut().enumerate() {
            let block = frames.block(column * SIDE, row * SIDE).with_side(SIDE);
            let mut best = Key::new(simd.sad::<SIDE>(&block, [0, 0]), [0, 0]);
            // The zero vector wins every tie, so nothing beats it at a SAD of zero.
            if best.sad() > 0 {
                for guess in [left, above[column], above[column + 1]] {
                    if guess != [0, 0] && guess != best.vector() && block.allows(guess) {
                        best = best.min(Key::new(simd.sad::<SIDE>(&block, guess), guess));
                    }
                }
                sums.extend_to::<SIDE>(frames.previous, block.y + block.most[1] as usize + SIDE / 2);
                best = eliminate::<SIDE>(simd, &block, &sums, best);
            }
            (*key, left, above[column]) = (best.0, best.vector(), best.vector());
        }
    }
}

#[inline(always)]
fn eliminate<const SIDE: usize>(simd: impl Vectors, block: &Block, sums: &QuarterSums, mut best: Key) -> Key {
    let half = SIDE / 2;
    let mut own = [0u16; 4];
    for row in 0..SIDE {
        for (side, pixels) in block.current_row(row).chunks_exact(half).enumerate() {
            own[row / half * 2 + side] += pixels.iter().map(|&pixel| u16::from(pixel)).sum::<u16>();
        }
    }
    let [columns, rows] = [0, 1].map(|axis| (block.most[axis] - block.least[axis] + 1) as usize);
    let (left, top) =
        (block.x - block.least[0].unsigned_abs() as usize, block.y - block.least[1].unsigned_abs() as usize);
    let bound = |x: usize, y: usize| -> u32 {
        let quarters = [(0, 0), (half, 0), (0, half), (half, half)].into_iter().zip(own);
        quarters.map(|((dx, dy), own)| u32::from(own.abs_diff(sums.row(y + dy)[x + dx]))).sum()
    };

    // Survivors are listed first and tried afterwards: listing has no branch to mispredict.
    let mut listed = [(0u32, 0u8, 0u8); 3 * MAX_SPAN];
    let (mut entries, mut survivors, limit) = (0, 0, best.sad() as u16);
    for row in 0..rows {
        let (upper, lower) = (&sums.row(top + row)[left..], &sums.row(top + row + half)[left..]);
        for first in (0..columns).step_by(LANES) {
            let bits = match columns - first {
                1 => u32::from(bound(left + first, top + row) <= limit.into()),
                remaining => {
                    let quarters = [
                        lanes(upper, first),
                        lanes(upper, first + half),
                        lanes(lower, first),
                        lanes(lower, first + half),
                    ];
                    simd.survivors(own, quarters, limit) & (u32::MAX >> LANES.saturating_sub(remaining))
                }
            };
            listed[entries] = (bits, first as u8, row as u8);
            entries += usize::from(bits != 0);
            survivors += bits.count_ones();
        }
    }
    if survivors * LONE_SAD_COST > (columns * rows) as u32 {
        return simd.exhaustive::<SIDE>(block);
    }
    for &(mut bits, first, row) in &listed[..entries] {
        while bits != 0 {
            let vector = [
                block.least[0] + i32::from(first) + bits.trailing_zeros() as i32,
                block.least[1] + i32::from(row),
            ];
            best = best.min(Key::new(simd.sad::<SIDE>(block, vector), vector));
            bits &= bits - 1;
        }
    }
    best
}

#[inline(always)]
fn lanes(row: &[u16], first: usize) -> &[u16; LANES] {
    &row[first..first + LANES].as_chunks().0[0]
}

/// The sum of the quarter block at every pixel of the previous frame. Only the rows that a search
/// can reach are kept, in a ring that stays in the cache.
struct QuarterSums {
    ring: Vec<u16>,
    pitch: usize,
    ring_mask: usize,
    /// Sums down each column, for the rows from `next_row` on.
    columns: Vec<u16>,
    first_row: usize,
    next_row: usize,
}

impl QuarterSums {
    fn new(frames: &Frames, top: usize) -> Self {
        let rows = (2 * frames.range as usize + frames.side).next_power_of_two();
        let pitch = (frames.previous.width + LANES).next_multiple_of(64) + 32;
        let first_row = top.saturating_sub(frames.range as usize);
        Self {
            ring: vec![0; rows * pitch],
            pitch,
            ring_mask: rows - 1,
            columns: vec![0; pitch],
            first_row,
            next_row: first_row,
        }
    }

    #[inline(always)]
    fn row(&self, y: usize) -> &[u16] {
        &self.ring[(y & self.ring_mask) * self.pitch..][..self.pitch]
    }

    #[inline(always)]
    fn extend_to<const SIDE: usize>(&mut self, image: Plane<u8>, last_row: usize) {
        let half = SIDE / 2;
        while self.next_row <= last_row {
            let y = self.next_row;
            if y == self.first_row {
                for row in y..y + half {
                    self.columns
                        .iter_mut()
                        .zip(image.row(row))
                        .for_each(|(sum, &pixel)| *sum += u16::from(pixel));
                }
            } else {
                for ((sum, &enters), &leaves) in
                    self.columns.iter_mut().zip(image.row(y + half - 1)).zip(image.row(y - 1))
                {
                    *sum = *sum + u16::from(enters) - u16::from(leaves);
                }
            }
            let out = &mut self.ring[(y & self.ring_mask) * self.pitch..][..image.width];
            for (out, window) in out.iter_mut().zip(self.columns.windows(half)) {
                *out = window.iter().sum();
            }
            self.next_row += 1;
        }
    }
}
