//! One pixel at a time. Without `opaque`, LLVM would turn all three into the same vector loop.

use std::hint::select_unpredictable;

use super::definition::Pixels;
use crate::cpu::{Cpu, opaque, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

pub fn branchy(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    each_pixel(job, cpu, outputs, |keep, pixel, fill| if keep { opaque(pixel) } else { fill })
}

pub fn branchless(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    each_pixel(job, cpu, outputs, |keep, pixel, fill| select_unpredictable(keep, opaque(pixel), fill))
}

pub fn autovec(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    each_pixel(job, cpu, outputs, select_unpredictable)
}

#[inline(always)]
fn each_pixel(
    job: &Job,
    cpu: &Cpu,
    outputs: &mut Outputs,
    choose: impl Fn(bool, u32, u32) -> u32,
) -> Result<()> {
    let (pixels, masked) = Pixels::of(job, outputs)?;
    with_isa!(cpu.isa, {
        let Pixels { image, background, threshold, fill } = pixels;
        for ((out, &pixel), &probability) in masked.iter_mut().zip(image).zip(background) {
            *out = choose(probability < threshold, pixel, fill);
        }
    });
    Ok(())
}
