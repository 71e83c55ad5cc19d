//! The loop as it was first asked about.

use std::io::Read;
use std::sync::Arc;

use super::definition::Pixels;
use crate::cpu::{Cpu, opaque, with_isa};
use crate::data::{Array, Job, Outputs};
use crate::error::Result;

pub fn run(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let (Pixels { image, background, fill, .. }, _) = Pixels::of(job, outputs)?;
    let threshold = job.params().number("threshold");
    let mut masked = Array::of_words(job.input("image")?.shape(), fill);
    let mut cursor: &[u8] = bytemuck::cast_slice(background);
    with_isa!(cpu.isa, {
        let mut next = [0; 4];
        for (out, &pixel) in masked.values_mut::<u32>().iter_mut().zip(image) {
            // The flaw: 1 − p is rounded to f32, and then held against an f64.
            if cursor.read_exact(&mut next).is_ok()
                && f64::from(1.0 - f32::from_ne_bytes(next)) > 1.0 - threshold
            {
                *out = opaque(pixel);
            }
        }
    });
    outputs.arrays.insert("masked".into(), Arc::new(masked));
    Ok(())
}
