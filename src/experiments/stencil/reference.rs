use crate::cpu::Cpu;
use crate::data::{Job, Outputs};
use crate::error::Result;

pub fn run(job: &Job, _: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let image = job.plane::<f32>("image")?;
    let radius = job.params().count("radius") as isize;
    for (y, row) in (0..).zip(outputs.values_mut::<f32>("sum")?.chunks_mut(image.width)) {
        for (x, out) in (0..).zip(row) {
            let mut sum = 0.0f64;
            for dy in -radius..radius + 1 {
                for dx in -radius..radius + 1 {
                    sum += f64::from(image.clamped(x + dx, y + dy));
                }
            }
            *out = sum as f32;
        }
    }
    Ok(())
}
