//! The sum of the 8×8 cell at every pixel of the previous frame, kept in tiles of 8×8 positions.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::block::Frames;
use crate::data::Plane;

/// The side of a cell and of a tile. As they are equal, a block's cells are in neighbouring tiles.
pub const CELL: usize = 8;
/// More rows of tiles than a search covers, and a power of two, so that an index needs no check.
const MOST_ROWS: usize = 16;
/// Spare tiles at the end of a row, so that loads may run past it.
const SPARE: usize = 2 * CELL;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Tile(pub [[u16; CELL]; CELL]);

impl Tile {
    /// Each row of the upper half is followed by the same row of the lower half, so that a stack's four
    /// sums are in the same lane of four registers.
    #[inline(always)]
    pub const fn slot_of(row: usize) -> usize {
        row % 4 * 2 + row / 4
    }
}

/// One row of tiles, and each tile's least and greatest sum.
pub struct TileRow<'a> {
    pub tiles: &'a mut [Tile],
    pub lows: &'a mut [u16],
    pub highs: &'a mut [u16],
}

/// Only the rows that a search can reach are kept, in a ring that stays in the cache.
pub struct CellSums<'a> {
    image: Plane<'a, u8>,
    tiles: Vec<Tile>,
    lows: Vec<u16>,
    highs: Vec<u16>,
    pitch: usize,
    /// Where in the ring each covered row starts.
    starts: [usize; MOST_ROWS],
    covered: Range<usize>,
}

impl<'a> CellSums<'a> {
    pub fn new(frames: &Frames<'a>) -> Self {
        let rows = 2 * (frames.range as usize).div_ceil(CELL) + frames.side / CELL;
        // An odd pitch spreads the rows over the cache's sets.
        let pitch = (frames.previous.width / CELL + SPARE) | 1;
        let [lows, highs] = [(); 2].map(|()| vec![0; rows * pitch]);
        Self {
            image: frames.previous,
            tiles: vec![Tile::zeroed(); rows * pitch],
            lows,
            highs,
            pitch,
            starts: [0; MOST_ROWS],
            covered: 0..0,
        }
    }

    /// Has `fill` make those of these rows of tiles that the last call did not, from the rows of pixels
    /// that their cells cover. The other methods count rows from the first of these.
    #[inline(always)]
    pub fn cover(&mut self, rows: Range<usize>, fill: impl Fn(&[&[u8]; 2 * CELL - 1], TileRow)) {
        let image = self.image;
        let kept = std::mem::replace(&mut self.covered, rows.clone());
        for (index, row) in rows.enumerate() {
            self.starts[index] = row * self.pitch % self.tiles.len();
            if kept.contains(&row) {
                continue;
            }
            // Cells that hang over the frame's edge are no candidate's; they only widen the ranges.
            let pixels = std::array::from_fn(|down| {
                &image.data[(row * CELL + down).min(image.height - 1) * image.stride..]
                    [..image.width + 6 * CELL]
            });
            let at = self.starts[index]..self.starts[index] + (image.width / CELL).next_multiple_of(2);
            let tiles = &mut self.tiles[at.clone()];
            let lows = &mut self.lows[at.clone()];
            let highs = &mut self.highs[at];
            fill(&pixels, TileRow { tiles, lows, highs });
        }
    }

    #[inline(always)]
    fn index(&self, column: usize, row: usize) -> usize {
        self.starts[row % MOST_ROWS] + column
    }

    /// For each cell of the blocks whose corners are in this tile, the tile that it is in.
    #[inline(always)]
    pub fn tiles<const CELLS: usize>(&self, column: usize, row: usize) -> [&Tile; CELLS] {
        let mut tiles = [&self.tiles[0]; CELLS];
        for (cell, tile) in tiles.iter_mut().enumerate() {
            *tile = &self.tiles[self.index(column, row + cell / 2)..][..2][cell % 2];
        }
        tiles
    }

    /// The same for eight tiles side by side, as their least and their greatest sums.
    #[inline(always)]
    pub fn ranges<const CELLS: usize>(&self, column: usize, row: usize) -> [[&[u16; CELL]; 2]; CELLS] {
        let mut ranges = [[&[0; CELL]; 2]; CELLS];
        for (cell, range) in ranges.iter_mut().enumerate() {
            let at = self.index(column, row + cell / 2);
            let lows = &self.lows[at..][..CELL + 1];
            let highs = &self.highs[at..][..CELL + 1];
            *range = [&lows[cell % 2..].as_chunks().0[0], &highs[cell % 2..].as_chunks().0[0]];
        }
        ranges
    }
}
