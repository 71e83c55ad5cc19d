//! The order in which blocks take the steps of successive elimination.

use std::ops::ControlFlow::{Break, Continue};

use super::block::{Frames, Key};
use super::bounds::Bounds;
use super::elimination::{Lists, Outside, Search};
use super::simd::Vectors;
use super::sums::{CELL, CellSums};
use crate::cpu::{Cpu, Rows, prefetch, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

/// Blocks that take each step together. A step's loop then has its count long before it starts, and
/// a mispredicted exit overlaps with the last block's arithmetic.
const GROUP: usize = 4;
/// Where the bounds fail whole groups, as on noise, they rest for ever more blocks, up to this many.
const LONGEST_REST: usize = 128;

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let frames = Frames::of(job)?;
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
    let (mut sums, mut below, mut lists) = (CellSums::new(frames), Outside::NOTHING, [Lists::EMPTY; GROUP]);
    let mut above = vec![Key::new(0, [0, 0]).0; frames.columns];
    let (mut group, mut rest, mut resting) = (Vec::with_capacity(GROUP), 0, 0);
    for (row, keys) in rows {
        let block = |column: usize| frames.block(column * SIDE, row * SIDE).with_side(SIDE);
        let [top, bottom] = [block(0).least, block(0).most].map(|vector| block(0).position(vector)[1]);
        below.set(1, [top % CELL, top % CELL + bottom - top]);
        sums.cover(
            top / CELL..(bottom + SIDE) / CELL,
            #[inline(always)]
            |pixels, tiles| simd.sum_cells(pixels, tiles),
        );
        let next_rows = [(frames.current, (row + 1) * SIDE), (frames.previous, bottom + SIDE + CELL - 1)]
            .map(|(plane, y)| plane.data.as_ptr().wrapping_add(y * plane.stride));

        let mut columns = 0..keys.len();
        while !columns.is_empty() {
            group.clear();
            let mut unpruned = 0;
            while group.len() < GROUP
                && let Some(column) = columns.next()
            {
                // The next row of blocks reads too many rows at once for the processor to foresee.
                for line in (0..SIDE * SIDE).step_by(64) {
                    next_rows
                        .iter()
                        .for_each(|rows| prefetch(rows.wrapping_add(column * SIDE * SIDE + line)));
                }
                let started = if resting > 0 {
                    resting -= 1;
                    Break(Key::NONE)
                } else {
                    Search::<SIDE, CELLS>::start(
                        simd,
                        &block(column),
                        Key(above[column]).vector(),
                        &mut lists[group.len()],
                    )
                };
                match started {
                    Continue(search) => group.push((column, search)),
                    Break(key) => keys[column] = key.0,
                }
            }
            for ((_, search), lists) in group.iter_mut().zip(&mut lists) {
                search.list_tiles(simd, &sums, lists);
            }
            for ((_, search), lists) in group.iter_mut().zip(&mut lists) {
                search.bound_stacks(simd, &sums, &below, lists);
            }
            for ((_, search), lists) in group.iter_mut().zip(&mut lists) {
                search.try_likeliest(simd, lists);
            }
            for ((_, search), lists) in group.iter_mut().zip(&mut lists) {
                search.list_stacks(simd, lists);
            }
            for ((column, search), lists) in group.iter().zip(&lists) {
                let best = search.finish(simd, lists);
                unpruned += usize::from(best == Key::NONE);
                keys[*column] = best.0;
            }
            if unpruned == GROUP {
                (resting, rest) = (rest, (2 * rest + 1).min(LONGEST_REST));
            } else if unpruned < group.len() {
                rest = 0;
            }
        }
        for (column, key) in keys.iter_mut().enumerate().filter(|(_, key)| **key == Key::NONE.0) {
            *key = simd.exhaustive::<SIDE>(&block(column)).0;
        }
        above.copy_from_slice(keys);
    }
}
