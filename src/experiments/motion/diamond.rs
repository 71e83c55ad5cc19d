//! The diamond search: large steps until the centre is best, then one small step.

use super::block::{Block, Frames, Key};
use super::simd::{Packed, Vectors};
use crate::cpu::{Cpu, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

const LARGE: [[i32; 2]; 8] = [[0, -2], [-1, -1], [1, -1], [-2, 0], [2, 0], [-1, 1], [1, 1], [0, 2]];
const SMALL: [[i32; 2]; 4] = [[0, -1], [-1, 0], [1, 0], [0, 1]];

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let frames = Frames::of(job)?;
    frames.search(cpu, outputs, |rows| {
        with_isa!(cpu.isa, |simd| {
            for (block, key) in frames.blocks(rows) {
                *key = if frames.side == 8 {
                    descend::<8>(simd, &block).0
                } else {
                    descend::<16>(simd, &block).0
                };
            }
        });
    })
}

#[inline(always)]
fn descend<const SIDE: usize>(simd: impl Vectors, block: &Block) -> Key {
    let own = &Packed::of::<SIDE>(simd, block);
    let mut best = simd.key::<SIDE>(own, block, [0, 0]);
    loop {
        let next = step::<SIDE>(simd, own, block, best, &LARGE);
        if next == best {
            return step::<SIDE>(simd, own, block, best, &SMALL);
        }
        best = next;
    }
}

#[inline(always)]
fn step<const SIDE: usize>(
    simd: impl Vectors,
    own: &Packed,
    block: &Block,
    mut best: Key,
    pattern: &[[i32; 2]],
) -> Key {
    let [x, y] = best.vector();
    for [dx, dy] in pattern {
        let vector = [x + dx, y + dy];
        if block.allows(vector) {
            best = best.min(simd.key::<SIDE>(own, block, vector));
        }
    }
    best
}
