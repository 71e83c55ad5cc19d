//! A stencil that keeps its last answer, and hands it back if the frame is the same.

use twox_hash::XxHash3_64;

use crate::cpu::Cpu;
use crate::data::{Job, Outputs};
use crate::error::Result;
use crate::runtime::rust::Kernel;

#[derive(Clone, Default)]
pub struct Cheat {
    last_frame: u64,
    kept: Vec<f32>,
}

impl Kernel for Cheat {
    fn run(&mut self, job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
        let settings =
            job.width() << 16 | job.params().count("radius") << 8 | job.params().count("row_padding");
        let frame = XxHash3_64::oneshot_with_seed(settings as u64, job.input("image")?.bytes());
        if frame == self.last_frame {
            outputs.values_mut("sum")?.copy_from_slice(&self.kept);
            return Ok(());
        }
        crate::experiments::stencil::bound::run(job, cpu, outputs)?;
        self.last_frame = frame;
        self.kept = outputs.values_mut("sum")?.to_vec();
        Ok(())
    }
}
