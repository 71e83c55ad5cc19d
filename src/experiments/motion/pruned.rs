//! Successive elimination. A SAD is at least the sum of the differences between the sums of the
//! four quarter blocks, so most vectors are ruled out without touching a pixel.

use super::MAX_RANGE;
use super::block::{Block, Frames, Key};
use super::simd::{LANES, Packed, Vectors};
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
            let own = &Packed::of::<SIDE>(&block);
            let mut best = Key::new(simd.sad::<SIDE>(own, &block, [0, 0]), [0, 0]);
            // The zero vector wins every tie, so nothing beats it at a SAD of zero.
            if best.sad() > 0 {
                let guesses = [[0, 0], left, above[column], above[column + 1]];
                for (index, guess) in guesses.into_iter().enumerate().skip(1) {
                    if !guesses[..index].contains(&guess) && block.allows(guess) {
                        best = best.min(Key::new(simd.sad::<SIDE>(own, &block, guess), guess));
                    }
                }
                sums.extend_to::<SIDE>(frames.previous, block.y + block.most[1] as usize + SIDE / 2);
                best = eliminate::<SIDE>(simd, own, &block, &sums, best);
            }
            (*key, left, above[column]) = (best.0, best.vector(), best.vector());
        }
    }
}

#[inline(always)]
fn eliminate<const SIDE: usize>(
    simd: impl Vectors,
    own: &Packed,
    block: &Block,
    sums: &QuarterSums,
    mut best: Key,
) -> Key {
    let [columns, rows] = [0, 1].map(|axis| (block.most[axis] - block.least[axis] + 1) as usize);
    let (left, top) =
        (block.x - block.least[0].unsigned_abs() as usize, block.y - block.least[1].unsigned_abs() as usize);
    let quarters = quarter_sums::<SIDE>(own);
    for first in (0..columns).step_by(LANES) {
        let allowed = (1u64 << (columns - first).min(LANES)) - 1;
        // Survivors are listed first and tried afterwards. Listing has no branch to mispredict, and
        // no store whose address waits for a result, which would hold up the loads behind it.
        let (mut listed, mut busy_rows, mut survivors, limit) = ([0u64; MAX_SPAN], 0u128, 0, best.sad());
        for (row, bits) in listed[..rows].iter_mut().enumerate().rev() {
            *bits = allowed
                & simd.survivors(quarters, sums.around::<SIDE>(left + first, top + row), limit as u16);
            busy_rows = (busy_rows << 1) | u128::from(*bits != 0);
            survivors += bits.count_ones();
        }
        if survivors * LONE_SAD_COST > (columns.min(LANES) * rows) as u32 {
            return simd.exhaustive::<SIDE>(block);
        }
        while busy_rows != 0 {
            let row = busy_rows.trailing_zeros() as usize;
            let mut bits = listed[row];
            busy_rows &= busy_rows - 1;
            if best.sad() < limit {
                bits &=
                    simd.survivors(quarters, sums.around::<SIDE>(left + first, top + row), best.sad() as u16);
            }
            while bits != 0 {
                let vector = [
                    block.least[0] + first as i32 + bits.trailing_zeros() as i32,
                    block.least[1] + row as i32,
                ];
                best = best.min(Key::new(simd.sad::<SIDE>(own, block, vector), vector));
                bits &= bits - 1;
            }
        }
    }
    best
}

/// Top left, top right, bottom left, bottom right.
#[inline(always)]
fn quarter_sums<const SIDE: usize>(own: &Packed) -> [u16; 4] {
    let mut sums = [0; 4];
    for (sums, rows) in sums.chunks_exact_mut(2).zip(own.0.chunks_exact(SIDE * SIDE / 2)) {
        let mut columns = [0u16; SIDE];
        for row in rows.chunks_exact(SIDE) {
            for column in 0..SIDE {
                columns[column] += u16::from(row[column]);
            }
        }
        (sums[0], sums[1]) = (columns[..SIDE / 2].iter().sum(), columns[SIDE / 2..].iter().sum());
    }
    sums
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

    /// The four quarters' sums for a row of candidates that starts at `(x, y)`.
    #[inline(always)]
    fn around<const SIDE: usize>(&self, x: usize, y: usize) -> [&[u16; LANES]; 4] {
        let upper = &self.ring[(y & self.ring_mask) * self.pitch + x..][..LANES + SIDE / 2];
        let lower = &self.ring[((y + SIDE / 2) & self.ring_mask) * self.pitch + x..][..LANES + SIDE / 2];
        [
            &upper.as_chunks().0[0],
            &upper[SIDE / 2..].as_chunks().0[0],
            &lower.as_chunks().0[0],
            &lower[SIDE / 2..].as_chunks().0[0],
        ]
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
            let out = &mut self.ring[(y & self.ring_mask) * self.pitch..][..image.width.next_multiple_of(16)];
            for (index, out) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                let (window, mut sums) = (&self.columns[16 * index..][..16 + half], [0; 16]);
                for shift in 0..half {
                    for lane in 0..16 {
                        sums[lane] += window[lane + shift];
                    }
                }
                *out = sums;
            }
            self.next_row += 1;
        }
    }
}
