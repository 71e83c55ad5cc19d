//! The order in which blocks take the steps of successive elimination.

use std::ops::ControlFlow::{Break, Continue};

use super::block::{Frames, Key};
use super::bounds::Bounds;
use super::elimination::{BOUNDS_COST, Lists, Outside, Search};
use super::simd::Vectors;
use super::sums::{CELL, CellSums};
use crate::cpu::{Cpu, Rows, prefetch, with_isa};
use crate::data::{Job, Outputs, Plane};
use crate::error::Result;

/// Blocks that take each step together, so that one's arithmetic fills the other's waits.
const GROUP: usize = 2;
const MOST_SKIPPED: usize = 128;

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let frames = Frames::of(job)?;
    let vectors = (2 * frames.range as usize + 1).pow(2);
    if with_isa!(cpu.isa, |simd| simd.exhaustive_cost(frames.side, vectors)) < BOUNDS_COST {
        return super::simd::run(job, cpu, outputs);
    }
    frames.search(cpu, outputs, |rows| match frames.side {
        8 => with_isa!(cpu.isa, |simd| search_rows::<8, 1>(simd, &frames, rows)),
        _ => with_isa!(cpu.isa, |simd| search_rows::<16, 4>(simd, &frames, rows)),
    })
}

#[inline(always)]
fn search_rows<const SIDE: usize, const CELLS: usize>(
    simd: impl Vectors + Bounds,
    frames: &Frames,
    rows: Rows<u32>,
) {
    let mut sums = CellSums::new(frames);
    let mut outside_rows = Outside::NOTHING;
    let mut lists = [Lists::EMPTY; GROUP];
    let mut group = Vec::with_capacity(GROUP);
    let mut backoff = Backoff::default();
    let mut tiles = simd.tile_search();
    let mut last_row = vec![Key::new(0, [0, 0]).0; frames.columns];
    for (row, keys) in rows {
        let block = |column: usize| frames.block(column * SIDE, row * SIDE);
        let [top, bottom] = [block(0).least, block(0).most].map(|vector| block(0).position(vector)[1]);
        outside_rows.set(1, [top % CELL, top % CELL + bottom - top]);
        sums.cover(
            top / CELL..(bottom + SIDE) / CELL,
            #[inline(always)]
            |pixels, tiles| simd.sum_cells(pixels, tiles),
        );

        keys.fill(Key::NONE.0);
        for column in 0..keys.len() {
            prefetch_share::<SIDE>(frames.current, (row + 1) * SIDE, column);
            prefetch_share::<SIDE>(frames.previous, bottom + SIDE + CELL - 1, column);
            if !backoff.skips() {
                let guess = Key(last_row[column]).vector();
                match Search::<SIDE, CELLS>::start(simd, &block(column), guess, &mut lists[group.len()]) {
                    Continue(search) => group.push((column, search)),
                    Break(Key::NONE) => {}
                    Break(unchanged) => {
                        keys[column] = unchanged.0;
                        backoff.note(false);
                    }
                }
            }
            if group.len() == GROUP || (column + 1 == keys.len() && !group.is_empty()) {
                eliminate(simd, &sums, &outside_rows, &mut group, &mut lists);
                for ((column, search), lists) in group.iter().zip(&mut lists) {
                    keys[*column] = search.finish(simd, &mut tiles, &block(*column), lists).0;
                }
                backoff.note(group.iter().all(|(column, search)| {
                    keys[*column] == Key::NONE.0 || (tiles.is_none() && search.was_in_vain(simd))
                }));
                group.clear();
            }
        }
        simd.exhaustive::<SIDE>(frames, row, keys);
        last_row.copy_from_slice(keys);
    }
}

/// Takes each search to where only the vectors that may win are left.
#[inline(always)]
fn eliminate<const SIDE: usize, const CELLS: usize>(
    simd: impl Vectors + Bounds,
    sums: &CellSums,
    outside_rows: &Outside,
    group: &mut [(usize, Search<SIDE, CELLS>)],
    lists: &mut [Lists; GROUP],
) {
    for ((_, search), lists) in group.iter_mut().zip(&mut *lists) {
        search.list_tiles(simd, sums, lists);
    }
    for ((_, search), lists) in group.iter_mut().zip(&mut *lists) {
        search.bound_stacks(simd, sums, outside_rows, lists);
    }
    for ((_, search), lists) in group.iter_mut().zip(&mut *lists) {
        search.try_likeliest(simd, lists);
    }
    for ((_, search), lists) in group.iter_mut().zip(&mut *lists) {
        search.list_stacks(simd, lists);
    }
}

/// Asks for one block's share of the `SIDE` rows from `y`. They are read side by side, in more streams
/// than the processor follows by itself.
#[inline(always)]
fn prefetch_share<const SIDE: usize>(plane: Plane<u8>, y: usize, column: usize) {
    for line in (0..SIDE * SIDE).step_by(64) {
        prefetch(plane.data.as_ptr().wrapping_add(y * plane.stride + column * SIDE * SIDE + line));
    }
}

/// After each failure in a row, as on noise, twice as many blocks skip the bounds.
#[derive(Default)]
struct Backoff {
    left: usize,
    next: usize,
}

impl Backoff {
    #[inline(always)]
    fn skips(&mut self) -> bool {
        let skips = self.left > 0;
        self.left -= usize::from(skips);
        skips
    }

    #[inline(always)]
    fn note(&mut self, failed: bool) {
        if failed {
            self.left = self.next;
            self.next = (2 * self.next + 1).min(MOST_SKIPPED);
        } else {
            self.next = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::super::simd::Packed;
    use super::*;
    use crate::cpu::{Isa, Portable};
    use crate::data::{Array, Params, Size};

    #[derive(Clone, Copy)]
    struct Counting<'a>(&'a AtomicUsize);

    impl Bounds for Counting<'_> {}

    impl Vectors for Counting<'_> {
        fn sad<const SIDE: usize>(self, own: &Packed, previous: &[u8], stride: usize) -> u32 {
            self.0.fetch_add(1, Relaxed);
            Portable.sad::<SIDE>(own, previous, stride)
        }
    }

    /// The SADs worked out for a block, on hills that move, under `noisy_rows` of noise.
    fn sads_per_block(noisy_rows: usize) -> usize {
        let size = Size { width: 160, height: 640 };
        let mut random = fastrand::Rng::with_seed(1);
        let mut hills = |shift: f32| {
            let height = |x: f32, y: f32| 120.0 + 60.0 * (x / 7.0).sin() + 50.0 * (y / 5.0 + x / 23.0).cos();
            let pixel = |(x, y)| match y < noisy_rows {
                true => random.u8(..),
                false => height(x as f32 + shift, y as f32) as u8 + random.u8(..3),
            };
            Array::collect(&size.shape(), size.positions().map(pixel))
        };
        let params = Params::default().with("block", 16).with("range", 16);
        let job = Job::new(size, &params).with("current", hills(5.0)).with("previous", hills(0.0));
        let frames = Frames::of(&job).unwrap();
        let count = AtomicUsize::new(0);
        let mut keys = vec![0; frames.columns * frames.rows];
        Cpu { isa: Isa::Portable, threads: 1 }.share_rows(&mut keys, frames.columns, |rows| {
            search_rows::<16, 4>(Counting(&count), &frames, rows);
        });
        let searched = frames
            .corners()
            .map(|(x, y)| frames.block(x, y))
            .map(|block| block.try_all(|vector| block.plain_sad(vector)).0);
        assert_eq!(keys, searched.collect::<Vec<_>>());
        count.into_inner() / keys.len()
    }

    #[test]
    fn most_of_the_1089_vectors_are_ruled_out_even_after_a_stretch_of_noise() {
        let [clear, after_noise] = [0, 32].map(sads_per_block);
        assert!(clear < 1089 / 20 && after_noise < 1089 / 5, "{clear} and {after_noise}");
    }
}
