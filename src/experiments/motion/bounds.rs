//! Lower bounds on a SAD from the sums of cells, in code that any processor runs.

use super::simd::Packed;
use super::sums::{CELL, Tile, TileRow};
use super::window::STACK;
use crate::cpu::Portable;

/// The stacks in a tile.
pub const STACKS_PER_TILE: usize = CELL * CELL / STACK;

/// A number for each of a tile's stacks: the upper eight, then the lower.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub struct Lanes(pub [u16; STACKS_PER_TILE]);

/// A block of side 8 is one cell, and one of side 16 is four: `CELLS` says which.
pub trait Bounds: Copy {
    /// The sums of the block's cells, row after row.
    #[inline(always)]
    fn cells<const SIDE: usize, const CELLS: usize>(self, own: &Packed) -> [u16; CELLS] {
        let mut sums = [0; CELLS];
        for (index, pixels) in own.0[..SIDE * SIDE].chunks_exact(CELL).enumerate() {
            sums[index % CELLS] += pixels.iter().map(|&pixel| u16::from(pixel)).sum::<u16>();
        }
        sums
    }

    /// Fills a row of tiles from the rows of pixels that their cells cover.
    #[inline(always)]
    fn sum_cells(self, pixels: &[&[u8]; 2 * CELL - 1], out: TileRow) {
        for (index, Tile(tile)) in out.tiles.iter_mut().enumerate() {
            let mut columns = [0u16; 2 * CELL];
            for (down, row) in pixels.iter().enumerate() {
                for (sum, &pixel) in columns.iter_mut().zip(&row[index * CELL..][..2 * CELL]) {
                    *sum += u16::from(pixel);
                }
                let Some(top) = down.checked_sub(CELL - 1) else { continue };
                let sums = &mut tile[Tile::slot_of(top)];
                *sums = [0; CELL];
                for window in columns.windows(CELL).take(CELL) {
                    sums.iter_mut().zip(window).for_each(|(sum, column)| *sum += column);
                }
                for (sum, &pixel) in columns.iter_mut().zip(&pixels[top][index * CELL..][..2 * CELL]) {
                    *sum -= u16::from(pixel);
                }
            }
            out.lows[index] = tile.as_flattened().iter().fold(u16::MAX, |low, &sum| low.min(sum));
            out.highs[index] = tile.as_flattened().iter().fold(0, |high, &sum| high.max(sum));
        }
    }

    /// A bit for each lane where `own`'s distances from the ranges add up to at most `limit`.
    #[inline(always)]
    fn near_ranges<const CELLS: usize>(
        self,
        own: [u16; CELLS],
        ranges: [[&[u16; CELL]; 2]; CELLS],
        limit: u16,
    ) -> u8 {
        let mut bounds = [0u16; CELL];
        for (own, [lows, highs]) in own.into_iter().zip(ranges) {
            for lane in 0..CELL {
                bounds[lane] += lows[lane].saturating_sub(own) | own.saturating_sub(highs[lane]);
            }
        }
        (0..CELL).fold(0, |bits, lane| bits | (u8::from(bounds[lane] <= limit) << lane))
    }

    /// The least sum of `own`'s distances from the tiles in each stack. `outside` has all ones in the
    /// columns, and in the rows, that do not count.
    #[inline(always)]
    fn stack_bounds<const CELLS: usize>(
        self,
        own: [u16; CELLS],
        tiles: [&Tile; CELLS],
        outside: [&Tile; 2],
    ) -> Lanes {
        let mut bounds = [0u16; CELL * CELL];
        for (own, Tile(sums)) in own.into_iter().zip(tiles) {
            bounds.iter_mut().zip(sums.as_flattened()).for_each(|(bound, sum)| *bound += sum.abs_diff(own));
        }
        let [columns, rows] = outside.map(|tile| tile.0.as_flattened());
        let mut least = [u16::MAX; STACKS_PER_TILE];
        for first in (0..CELL * CELL).step_by(STACKS_PER_TILE) {
            for (at, least) in (first..).zip(&mut least) {
                *least = (*least).min(bounds[at] | columns[at] | rows[at]);
            }
        }
        Lanes(least)
    }

    /// Keeps each lane's least bound so far, and the label that it came with.
    #[inline(always)]
    fn keep_least(self, [least, labels]: &mut [Lanes; 2], bounds: &Lanes, label: u16) {
        for lane in 0..STACKS_PER_TILE {
            least.0[lane] = least.0[lane].min(bounds.0[lane]);
            labels.0[lane] = if least.0[lane] == bounds.0[lane] { label } else { labels.0[lane] };
        }
    }

    /// A bit for each lane that is at most `limit`.
    #[inline(always)]
    fn at_most(self, bounds: &Lanes, limit: u16) -> [u8; 2] {
        bounds.0.iter().rfold(0, |bits, &bound| (bits << 1) | u16::from(bound <= limit)).to_le_bytes()
    }
}

impl Bounds for Portable {}
