//! The one interface through which the engine runs any variant.

use std::sync::Arc;
use std::time::Instant;

use super::Kernel;
use crate::cpu::{self, Cpu};
use crate::data::{ListUsage, Outputs, Task};
use crate::error::{Result, failed};
use crate::gpu::Program;
use crate::measure::{Timing, milliseconds};

/// Beyond this, the waits between a round trip's phases are too small a part of it to matter.
const SLOW_ROUND_TRIP_MS: f64 = 20.0;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Batch {
    /// Untimed calls that come first.
    pub warm_ups: usize,
    pub calls: usize,
    /// Evict the caches between the two.
    pub cold: bool,
}

impl Batch {
    pub const ONCE: Self = Self { warm_ups: 0, calls: 1, cold: false };

    /// Milliseconds for one call.
    pub fn time(self, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
        (0..self.warm_ups).try_for_each(|_| call())?;
        if self.cold {
            cpu::evict_caches();
        }
        let start = Instant::now();
        (0..self.calls).try_for_each(|_| call())?;
        // A coarse clock may not have moved at all, and a time of zero has no ratio.
        Ok(milliseconds(start.elapsed()).max(1e-6) / self.calls as f64)
    }
}

pub trait Runner: Send {
    /// Runs once into poisoned outputs, and fails if a guard zone was touched.
    fn run(&mut self, task: &Task) -> Result<(Outputs, Timing)>;

    /// Times a batch of the task that `run` was last given. All entrants share `outputs`, so that
    /// none is luckier than another in where its memory lies.
    fn time(&mut self, task: &Task, outputs: &mut Outputs, batch: Batch) -> Result<Timing>;

    /// Whether a GPU's kernel times came from the wall clock, for want of timestamps.
    fn used_wall_clock(&self) -> bool {
        false
    }
}

pub struct CpuRunner {
    pub kernel: Box<dyn Kernel>,
    pub cpu: Cpu,
    pub pool: Arc<rayon::ThreadPool>,
}

impl Runner for CpuRunner {
    fn run(&mut self, task: &Task) -> Result<(Outputs, Timing)> {
        let mut outputs = task.poisoned_outputs();
        let timing = self.time(task, &mut outputs, Batch::ONCE)?;
        if let Some((name, _)) = outputs.arrays.iter().find(|(_, array)| !array.guards_intact()) {
            return Err(failed!("it wrote outside `{name}`"));
        }
        if let Some(list) = task.outputs.iter().find(|spec| spec.most_rows.is_some()) {
            let list = Arc::clone(outputs.array(&list.name)?);
            let own = ListUsage { reserved_bytes: list.reserved_bytes(), ..ListUsage::default() };
            outputs.usage.get_or_insert(own).used_bytes = list.bytes().len();
        }
        Ok((outputs, timing))
    }

    fn time(&mut self, task: &Task, outputs: &mut Outputs, batch: Batch) -> Result<Timing> {
        let Self { kernel, cpu, pool } = self;
        // The clock runs on a thread of the pool, so the hand-over to it is not timed.
        pool.install(|| batch.time(|| kernel.run(&task.job, cpu, outputs))).map(Timing::resident)
    }
}

impl Runner for Program {
    fn run(&mut self, task: &Task) -> Result<(Outputs, Timing)> {
        self.load(task)?;
        let mut outputs = task.poisoned_outputs();
        self.run_guarded(task, &mut outputs).map(|timing| (outputs, timing))
    }

    fn time(&mut self, task: &Task, outputs: &mut Outputs, batch: Batch) -> Result<Timing> {
        let start = Instant::now();
        let mut timing = self.run_in_phases(task, outputs)?;
        let quick = timing.total < SLOW_ROUND_TRIP_MS;
        if quick || batch.warm_ups > 0 {
            timing.total = self.run_end_to_end(task, outputs)?;
        }
        if batch.warm_ups > 0 {
            // For as long as the transfers left it idle.
            let idle_ms = milliseconds(start.elapsed()) - 2.0 * timing.kernel;
            self.keep_busy(batch.calls, idle_ms)?;
        }
        if batch.cold {
            self.evict_caches()?;
        }
        if quick || batch.warm_ups > 0 || batch.cold {
            timing.kernel = self.run_resident(batch.calls)?;
        }
        Ok(timing)
    }

    fn used_wall_clock(&self) -> bool {
        self.used_wall_clock
    }
}
