//! Access through a runtime's accessor. `black_box` hides which function a pointer holds, as a
//! separately compiled runtime would; it adds no work to the loop.

use std::hint::black_box;

use super::taps::sum_taps;
use crate::cpu::Cpu;
use crate::data::{Job, Outputs, Plane};
use crate::error::Result;

#[inline]
fn element_f32(image: &Plane<f32>, x: usize, y: usize) -> f32 {
    image.data[y * image.stride + x]
}

pub fn typed(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let image = job.plane("image")?;
    let accessor = black_box(element_f32 as fn(&Plane<f32>, usize, usize) -> f32);
    sum_taps(job, cpu, outputs, |y| y, |y, x| accessor(&image, x, y))
}

pub fn inlined(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let image = job.plane("image")?;
    sum_taps(job, cpu, outputs, |y| y, |y, x| element_f32(&image, x, y))
}

struct Allocation<'a> {
    bytes: &'a [u8],
    row_bytes: usize,
    element_bytes: usize,
}

fn element<'a>(allocation: &Allocation<'a>, x: usize, y: usize) -> &'a [u8] {
    &allocation.bytes[y * allocation.row_bytes + x * allocation.element_bytes..]
}

pub fn untyped(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let image = job.input("image")?;
    let element_bytes = image.dtype().size();
    let allocation =
        Allocation { bytes: image.bytes(), row_bytes: image.stride() * element_bytes, element_bytes };
    let accessor = black_box(element as for<'a> fn(&Allocation<'a>, usize, usize) -> &'a [u8]);
    sum_taps(job, cpu, outputs, |y| y, |y, x| bytemuck::pod_read_unaligned(&accessor(&allocation, x, y)[..4]))
}
