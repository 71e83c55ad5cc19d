use crate::cpu::Cpu;
use crate::data::{Job, Outputs};
use crate::error::Result;

pub fn run(job: &Job, _: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let current = job.plane::<u8>("current")?;
    let previous = job.plane::<u8>("previous")?;
    let block = job.params().count("block");
    let range = job.params().count("range");
    let columns = current.width / block;
    for index in 0..columns * (current.height / block) {
        let x = index % columns * block;
        let y = index / columns * block;
        let mut best = (i32::MAX, 0, 0, 0);
        for top in y.saturating_sub(range)..=(y + range).min(current.height - block) {
            for left in x.saturating_sub(range)..=(x + range).min(current.width - block) {
                let mut sad = 0;
                for row in 0..block {
                    let pairs =
                        current.row(y + row)[x..x + block].iter().zip(&previous.row(top + row)[left..]);
                    sad += pairs.map(|(&a, &b)| (i32::from(a) - i32::from(b)).abs()).sum::<i32>();
                }
                let dx = left as i32 - x as i32;
                let dy = top as i32 - y as i32;
                best = best.min((sad, dx.abs() + dy.abs(), dy, dx));
            }
        }
        let (sad, _, dy, dx) = best;
        outputs.values_mut("vectors")?[2 * index..][..2].copy_from_slice(&[dx, dy]);
        outputs.values_mut("sad")?[index] = sad as u32;
    }
    Ok(())
}
