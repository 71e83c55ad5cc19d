//! Plain loops. `opaque` keeps LLVM from turning the integer ones into SAD instructions.

use super::block::{Block, Frames};
use crate::cpu::{Cpu, opaque, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

pub fn integers(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    search(job, cpu, outputs, |block, vector| {
        block.fold(vector, 0, |sum, a, b| opaque(sum + u32::from(a.abs_diff(b))))
    })
}

pub fn doubles(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    search(job, cpu, outputs, |block, vector| {
        block.fold(vector, 0.0, |sum, a, b| sum + (f64::from(a) - f64::from(b)).abs()) as u32
    })
}

/// The flaw: an unsigned difference is never negative, so taking its magnitude does nothing.
pub fn wrapping(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    search(job, cpu, outputs, |block, vector| {
        block.fold(vector, 0, |sum, a, b| opaque(sum + u32::from(a.wrapping_sub(b))))
    })
}

#[inline(always)]
fn search(
    job: &Job,
    cpu: &Cpu,
    outputs: &mut Outputs,
    sad: impl Fn(&Block, [i32; 2]) -> u32 + Sync,
) -> Result<()> {
    let frames = Frames::of(job)?;
    frames.search(cpu, outputs, |rows| {
        with_isa!(cpu.isa, {
            for (block, key) in frames.blocks(rows) {
                *key = block.try_all(|vector| sad(&block, vector)).0;
            }
        });
    })
}
