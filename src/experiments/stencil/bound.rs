//! Access through a flat slice.

use super::taps::sum_taps;
use crate::cpu::Cpu;
use crate::data::{Job, Outputs};
use crate::error::Result;

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let image = job.plane::<f32>("image")?;
    sum_taps(job, cpu, outputs, |y| &image.data[y * image.stride..][..image.width], |row, x| row[x])
}

/// The flaw: `width` where `stride` belongs.
pub fn assuming_stride(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let image = job.plane::<f32>("image")?;
    sum_taps(job, cpu, outputs, |y| &image.data[y * image.width..][..image.width], |row, x| row[x])
}
