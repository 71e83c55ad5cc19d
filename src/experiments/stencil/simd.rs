//! The tuned stencil. It only ever adds: a running sum that subtracts would break the bound.

use super::vectors::LANES;
use super::{narrow, wide};
use crate::cpu::{self, Cpu, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let image = job.plane::<f32>("image")?;
    let radius = job.params().count("radius");
    // Only where every row is whole vectors are they all aligned.
    let stream = cpu::should_stream(8 * job.size.pixels()) && image.width.is_multiple_of(LANES);
    cpu.bands(outputs.values_mut("sum")?, image.width, |top, band| {
        match radius {
            #[cfg(target_arch = "x86_64")]
            1 if let Some(simd) = super::avx512::suiting(cpu.isa, image.width) => {
                super::avx512::narrow_band(simd, image, top, band, stream);
            }
            1 if stream => with_isa!(cpu.isa, |simd| narrow::band::<true, LANES>(simd, image, top, band)),
            1 => with_isa!(cpu.isa, |simd| narrow::band::<false, LANES>(simd, image, top, band)),
            2 => with_isa!(cpu.isa, |simd| wide::band::<2, 4>(simd, image, top, band, stream)),
            3 => with_isa!(cpu.isa, |simd| wide::band::<3, 4>(simd, image, top, band, stream)),
            4 => with_isa!(cpu.isa, |simd| wide::band::<4, 8>(simd, image, top, band, stream)),
            5 => with_isa!(cpu.isa, |simd| wide::band::<5, 8>(simd, image, top, band, stream)),
            6 => with_isa!(cpu.isa, |simd| wide::band::<6, 8>(simd, image, top, band, stream)),
            7 => with_isa!(cpu.isa, |simd| wide::band::<7, 8>(simd, image, top, band, stream)),
            _ => with_isa!(cpu.isa, |simd| wide::band::<8, 8>(simd, image, top, band, stream)),
        }
        cpu::finish_streaming();
    });
    Ok(())
}
