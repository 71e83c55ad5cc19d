//! Successive elimination. A SAD is at least the sum of the differences between the sums of the
//! blocks' 8×8 cells, so most vectors are ruled out without touching a pixel: first in tiles of
//! 64, by the range of each tile's sums, and then one by one.

use super::block::{Block, Frames, Key};
use super::bounds::{Bounds, MAX_LIMIT};
use super::simd::{Packed, Vectors};
use super::sums::{CELL, CellSums};
use crate::cpu::{Cpu, set_bits, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

/// Once the bounds have failed this many blocks in a row, as on noise, only one in as many tries them.
const PATIENCE: usize = 16;
/// Repeats a row's eight bits in every row.
const EACH_ROW: u64 = 0x0101_0101_0101_0101;

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let frames = Frames::of(job)?;
    frames.search(cpu, outputs, |first_row, keys| match frames.side {
        8 => with_isa!(cpu.isa, |simd| band::<8, 1>(simd, &frames, first_row, keys)),
        _ => with_isa!(cpu.isa, |simd| band::<16, 4>(simd, &frames, first_row, keys)),
    })
}

#[inline(always)]
fn band<const SIDE: usize, const CELLS: usize>(
    simd: impl Vectors + Bounds,
    frames: &Frames,
    first_row: usize,
    keys: &mut [u32],
) {
    let (mut sums, mut above, mut setbacks) = (CellSums::new(frames), vec![[0, 0]; frames.columns + 1], 0);
    for (row, keys) in (first_row..).zip(keys.chunks_mut(frames.columns)) {
        let mut left = [0, 0];
        for (column, key) in keys.iter_mut().enumerate() {
            let block = frames.block(column * SIDE, row * SIDE).with_side(SIDE);
            let guesses = [left, above[column], above[column + 1]];
            let pruned = if setbacks < PATIENCE || setbacks % PATIENCE == 0 {
                prune::<SIDE, CELLS>(simd, &block, &mut sums, guesses)
            } else {
                None
            };
            setbacks = if pruned.is_some() { 0 } else { setbacks + 1 };
            let best = match pruned {
                Some(best) => best,
                None => simd.exhaustive::<SIDE>(&block),
            };
            (*key, left, above[column]) = (best.0, best.vector(), best.vector());
        }
    }
}

/// The best vector, unless so many survive that the exhaustive search is quicker.
#[inline(always)]
fn prune<const SIDE: usize, const CELLS: usize>(
    simd: impl Vectors + Bounds,
    block: &Block,
    sums: &mut CellSums,
    guesses: [[i32; 2]; 3],
) -> Option<Key> {
    let own = &Packed::of::<SIDE>(block);
    let mut best = Key::new(simd.sad::<SIDE>(own, block, [0, 0]), [0, 0]);
    if best.sad() == 0 {
        return Some(best);
    }
    for (index, guess) in guesses.into_iter().enumerate() {
        if guess != [0, 0] && !guesses[..index].contains(&guess) && block.allows(guess) {
            best = best.min(Key::new(simd.sad::<SIDE>(own, block, guess), guess));
        }
    }
    if best.sad() > MAX_LIMIT {
        return None;
    }

    let ([left, top], [right, bottom]) = (block.position(block.least), block.position(block.most));
    let candidates = ((right - left + 1) * (bottom - top + 1)) as u32;
    sums.cover(
        top / CELL,
        (bottom + SIDE) / CELL - 1,
        #[inline(always)]
        |pixels, row| simd.sum_cells(pixels, row),
    );
    let cells = simd.cells::<SIDE, CELLS>(own);
    // Eight tiles each way are all there are, up to a range of 24.
    for first_row in (top / CELL..bottom / CELL + 1).step_by(8) {
        for first_column in (left / CELL..right / CELL + 1).step_by(8) {
            // The zero vector wins every tie.
            let (limit, mut tiles) = ((best.sad() - u32::from(best.vector() == [0, 0])) as u16, 0);
            for row in (first_row..(bottom / CELL + 1).min(first_row + 8)).rev() {
                tiles =
                    (tiles << 8) | u64::from(simd.near_ranges(cells, sums.ranges(first_column, row), limit));
            }
            tiles &= between(first_column, [0, right / CELL], 1) * EACH_ROW;

            // Survivors are listed first and tried afterwards, since listing needs no branch.
            let (mut listed, mut busy, mut survivors) = ([0; 64], 0, 0);
            for at in set_bits(tiles) {
                let (column, row) = (first_column + at % 8, first_row + at / 8);
                let allowed = (between(column * CELL, [left, right], 1) * EACH_ROW)
                    & between(row * CELL, [top, bottom], 8);
                listed[at] = allowed & simd.near_sums(cells, sums.tiles(column, row), limit);
                busy |= u64::from(listed[at] != 0) << at;
                survivors += listed[at].count_ones();
            }
            // The exhaustive search shares its loads, and gains the more by it the smaller the block.
            if survivors > if SIDE == 16 { candidates * 3 / 4 } else { candidates / 3 } {
                return None;
            }
            for at in set_bits(busy) {
                let (column, row, mut bits) = (first_column + at % 8, first_row + at / 8, listed[at]);
                if best.sad() < u32::from(limit) {
                    bits &= simd.near_sums(cells, sums.tiles(column, row), best.sad() as u16);
                }
                let corner = [(column * CELL) as i32 - block.x as i32, (row * CELL) as i32 - block.y as i32];
                best = simd.best_of::<SIDE>(own, block, corner, bits, best);
            }
        }
    }
    Some(best)
}

/// Of the eight places from `first`, `bits` bits for each that is from `least` to `most`.
#[inline(always)]
fn between(first: usize, [least, most]: [usize; 2], bits: usize) -> u64 {
    (u64::MAX << (bits * least.saturating_sub(first))) & (u64::MAX >> (64 - bits * (most + 1 - first).min(8)))
}
