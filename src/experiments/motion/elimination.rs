//! The steps that rule out a block's vectors. A SAD is at least the sum of the differences between
//! the sums of the two blocks' 8×8 cells, so most are ruled out without touching a pixel.

use std::ops::ControlFlow::{self, Break, Continue};

use super::block::{Block, Key};
use super::bounds::{Bounds, Lanes, STACKS_PER_TILE};
use super::places::{Place, list};
use super::simd::{Packed, TileSearch, Vectors};
use super::sums::{CELL, CellSums, Tile};
use super::window::{Nearby, STACK, Window};

/// How many vectors `best_of` tries in the time that one block's bounds take.
pub const BOUNDS_COST: usize = 75;
/// The most tiles that a window touches each way.
const MOST_TILES: usize = 2 * super::MAX_RANGE as usize / CELL + 1;
const ALL_TILES: usize = MOST_TILES * MOST_TILES;

/// For each tile along one axis, all ones in the lanes that lie outside a window.
#[derive(Clone, Copy)]
pub struct Outside {
    span: [usize; 2],
    tiles: [Tile; MOST_TILES],
}

impl Outside {
    pub const NOTHING: Self = Self { span: [0, usize::MAX], tiles: [Tile([[0; CELL]; CELL]); MOST_TILES] };

    /// Only windows at the frame's edge differ from the one before.
    #[inline(always)]
    pub fn set(&mut self, axis: usize, span: [usize; 2]) {
        if self.span != span {
            self.redraw(axis, span);
        }
    }

    #[cold]
    fn redraw(&mut self, axis: usize, span @ [first, last]: [usize; 2]) {
        self.span = span;
        for (start, Tile(lanes)) in (0..=last).step_by(CELL).zip(&mut self.tiles) {
            let masks =
                std::array::from_fn(|at| if (first..=last).contains(&(start + at)) { 0 } else { u16::MAX });
            for (row, &mask) in masks.iter().enumerate() {
                lanes[Tile::slot_of(row)] = if axis == 0 { masks } else { [mask; CELL] };
            }
        }
    }
}

/// What the steps pass on to each other, kept from block to block so that it need not be cleared.
#[derive(Clone, Copy)]
pub struct Lists {
    own: Packed,
    nearby: Nearby,
    outside_columns: Outside,
    tiles: [Place; ALL_TILES + 8],
    /// For each listed tile, the least bound in each of its stacks.
    bounds: [Lanes; ALL_TILES],
    stacks: [Place; ALL_TILES * STACKS_PER_TILE + 8],
    /// The upper and lower halves of tiles that those stacks lie in.
    halves: [Place; 2 * ALL_TILES + 1],
}

impl Lists {
    pub const EMPTY: Self = Self {
        own: Packed([0; 256]),
        nearby: Nearby::EMPTY,
        outside_columns: Outside::NOTHING,
        tiles: [Place::new(0, 0); _],
        bounds: [Lanes([0; STACKS_PER_TILE]); _],
        stacks: [Place::new(0, 0); _],
        halves: [Place::new(0, 0); _],
    };
}

/// One block's search. `CELLS` is 1 for a side of 8, and 4 for 16.
pub struct Search<'a, const SIDE: usize, const CELLS: usize> {
    window: Window<'a, SIDE>,
    cells: [u16; CELLS],
    best: Key,
    /// How many tiles or stacks the last step left.
    listed: usize,
    halves: usize,
    /// The stack with the least bound, counting the lanes of the listed tiles.
    likeliest: usize,
}

impl<'a, const SIDE: usize, const CELLS: usize> Search<'a, SIDE, CELLS> {
    /// Tries standing still, and `guess`. Breaks off with the answer if the block has not changed, and with
    /// [`Key::NONE`] if its window has too few rows to prune.
    #[inline(always)]
    pub fn start(
        simd: impl Vectors + Bounds,
        block: &Block<'a>,
        guess: [i32; 2],
        lists: &mut Lists,
    ) -> ControlFlow<Key, Self> {
        simd.pack::<SIDE>(block, &mut lists.own);
        let still = simd.key::<SIDE>(&lists.own, block, [0, 0]);
        if still.sad() == 0 {
            return Break(still);
        }
        let Some(window) = Window::of(block) else { return Break(Key::NONE) };
        lists.outside_columns.set(0, window.span(0));
        let best = still.min(simd.key::<SIDE>(&lists.own, block, block.nearest_allowed(guess)));
        Continue(Self {
            window,
            cells: simd.cells::<SIDE, CELLS>(&lists.own),
            best,
            listed: 0,
            halves: 0,
            likeliest: 0,
        })
    }

    /// The greatest SAD that could still win. The zero vector wins every tie.
    #[inline(always)]
    fn limit(&self) -> u16 {
        let sad = self.best.sad();
        (sad - u32::from(self.best == Key::new(sad, [0, 0]))) as u16
    }

    /// Rules out whole tiles, by the range of their sums.
    #[inline(always)]
    pub fn list_tiles(&mut self, simd: impl Bounds, sums: &CellSums, lists: &mut Lists) {
        let limit = self.limit();
        let mut listed = 0;
        let cells = self.cells;
        let first = self.window.first_tile();
        let [columns, rows] = [0, 1].map(|axis| self.window.span(axis)[1] / CELL + 1);
        for column in (0..columns).step_by(8) {
            let inside = u8::MAX >> (8 - (columns - column).min(8));
            for row in 0..rows {
                let near = simd.near_ranges(cells, sums.ranges(first + column, row), limit);
                listed += list(
                    near & inside,
                    Place::new(column * CELL, row * CELL),
                    CELL,
                    &mut lists.tiles[listed..],
                );
            }
        }
        self.listed = listed;
    }

    /// Works out the bound of every vector in the tiles that are left.
    #[inline(always)]
    pub fn bound_stacks(
        &mut self,
        simd: impl Bounds,
        sums: &CellSums,
        outside_rows: &Outside,
        lists: &mut Lists,
    ) {
        let cells = self.cells;
        let first = self.window.first_tile();
        let mut least = [Lanes([u16::MAX; STACKS_PER_TILE]), Lanes([0; STACKS_PER_TILE])];
        for (index, (tile, bounds)) in lists.tiles[..self.listed].iter().zip(&mut lists.bounds).enumerate() {
            let column = tile.x() / CELL;
            let row = tile.y() / CELL;
            let outside = [&lists.outside_columns.tiles[column], &outside_rows.tiles[row]];
            *bounds = simd.stack_bounds(cells, sums.tiles(first + column, row), outside);
            simd.keep_least(&mut least, bounds, index as u16);
        }
        let [Lanes(bounds), Lanes(tiles)] = least;
        let mut keys = [0; STACKS_PER_TILE];
        for (lane, key) in keys.iter_mut().enumerate() {
            *key = (u32::from(bounds[lane]) << 16)
                | u32::from(tiles[lane] * STACKS_PER_TILE as u16 + lane as u16);
        }
        self.likeliest = usize::from(keys.into_iter().fold(u32::MAX, u32::min) as u16);
    }

    /// The stack with the least bound usually holds the answer, which then rules out far more than a guess.
    /// If no tile is left this is a stale place, which does no harm once fitted into the window.
    #[inline(always)]
    pub fn try_likeliest(&mut self, simd: impl Vectors, lists: &mut Lists) {
        let tile = self.likeliest / STACKS_PER_TILE;
        let lane = self.likeliest % STACKS_PER_TILE;
        let stack = lists.tiles[tile].plus(Place::new(lane % CELL, lane / CELL * STACK));
        self.best = simd.best_of(&lists.own, &self.window, &[stack], self.best);
        lists.bounds[tile].0[lane] = u16::MAX;
    }

    #[inline(always)]
    pub fn list_stacks(&mut self, simd: impl Bounds, lists: &mut Lists) {
        let limit = self.limit();
        let mut listed = 0;
        let mut halves = 0;
        for (&tile, bounds) in lists.tiles[..self.listed].iter().zip(&lists.bounds) {
            let [upper, lower] = simd.at_most(bounds, limit);
            for (left, half) in [(upper, tile), (lower, tile.plus(Place::new(0, STACK)))] {
                listed += list(left, half, 1, &mut lists.stacks[listed..]);
                lists.halves[halves] = half;
                halves += usize::from(left != 0);
            }
        }
        self.listed = listed;
        self.halves = halves;
    }

    /// Whether the bounds and the vectors that they left cost more than the exhaustive search would have.
    #[inline(always)]
    pub fn was_in_vain(&self, simd: impl Vectors) -> bool {
        let [columns, rows] = self.window.key_parts().map(<[u32]>::len);
        BOUNDS_COST + self.listed * STACK > simd.exhaustive_cost(SIDE, columns * rows)
    }

    /// The best vector, or [`Key::NONE`] if so many are left that the exhaustive search is quicker.
    #[inline(always)]
    pub fn finish(
        &self,
        simd: impl Vectors,
        tiles: &mut Option<impl TileSearch>,
        block: &Block,
        lists: &mut Lists,
    ) -> Key {
        let [columns, rows] = self.window.key_parts().map(<[u32]>::len);
        match tiles {
            Some(_) if self.halves * CELL * STACK > columns * rows * 7 / 8 => return Key::NONE,
            // A half costs about as much as this many stacks, and setting out some more.
            Some(tiles) if self.listed > SIDE / 4 * self.halves + 6 => {
                let lead = [0, 1].map(|axis| self.window.span(axis)[0]);
                return self.best.min(tiles.best::<SIDE>(block, lead, &lists.halves[..self.halves]));
            }
            None if self.listed * STACK > simd.exhaustive_cost(SIDE, columns * rows) => return Key::NONE,
            _ => {}
        }
        let window = self.window.spread_out(self.listed, &mut lists.nearby);
        simd.best_of(&lists.own, &window, &lists.stacks[..self.listed], self.best)
    }
}
