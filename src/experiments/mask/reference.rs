use crate::cpu::Cpu;
use crate::data::{Job, Outputs};
use crate::error::Result;

pub fn run(job: &Job, _: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let image = job.plane::<u8>("image")?;
    let background = job.plane::<f32>("background")?;
    let threshold = job.params().number("threshold") as f32;
    let fill = job.params().colour("fill");
    for (y, row) in outputs.values_mut::<u8>("masked")?.chunks_mut(image.width).enumerate() {
        for (x, pixel) in row.chunks_exact_mut(4).enumerate() {
            let keep = background.row(y)[x] < threshold;
            pixel.copy_from_slice(if keep { &image.row(y)[4 * x..4 * x + 4] } else { &fill });
        }
    }
    Ok(())
}
