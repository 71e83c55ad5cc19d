//! Runs a request, synchronously. The commands, the window and the tests all come through here.

mod batches;
pub mod bench;
mod ceilings;
pub mod check;
mod clearance;
mod clock;
mod controls;
mod device;
pub mod explain;
mod judge;
mod load;
mod loaded;
pub mod machine;
mod pausing;
mod phases;
pub mod probe;
mod race;
mod repeats;
pub mod results;
pub mod reversal;
pub mod revision;
mod rounds;
#[cfg(test)]
pub(crate) mod scripted;
mod setup;
pub mod sweep;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_of_devices;
pub mod tune;
mod unfinished;
pub mod verdict;
mod workload;

use std::sync::Arc;

pub use clock::Clock;
pub use loaded::LoadedVariant;
pub use phases::{Split, Start};
pub use rounds::shuffled;
pub use setup::Setup;
pub use workload::Workload;

use crate::data::{Params, Size, Task};
use crate::error::{Result, contain};
pub use crate::runtime::Hardware;
use crate::runtime::wgpu::{self, Gpu};
use crate::runtime::{Host, Translation};
use crate::source::scene::{self, Scene};
use crate::variant::{Experiment, Variant};

/// Told how far a long job has come, between its timed parts. Returns whether to go on.
pub type Progress<'a> = &'a mut dyn FnMut(f32, &str) -> bool;

/// The machine that variants run on, and the clock that times them.
pub struct Engine {
    host: Host,
    /// For the threaded variants that are loaded from now on.
    threads: usize,
    clock: Arc<dyn Clock>,
    peaks: ceilings::Peaks,
    ramps: device::Ramps,
    set_up: clock::SetUpTime,
    /// What the live race's workers share, from one frame to the next.
    #[cfg(feature = "window")]
    pub(crate) live_memory: std::sync::Weak<crate::runtime::worker::SharedArrays>,
}

impl Engine {
    /// Opens no device, unless one is asked for by name: that must exist, even if nothing will use it.
    pub fn new(hardware: &Hardware) -> Result<Self> {
        let mut engine = Self {
            host: Host::new(hardware),
            threads: hardware.thread_count()?,
            clock: Arc::new(clock::WallClock),
            peaks: ceilings::Peaks::default(),
            ramps: device::Ramps::default(),
            set_up: clock::SetUpTime::default(),
            #[cfg(feature = "window")]
            live_memory: Default::default(),
        };
        if hardware.gpu.adapter.is_some() || hardware.gpu.backend.is_some() {
            engine.gpu()?;
        }
        Ok(engine)
    }

    /// What it was opened on.
    pub fn hardware(&self) -> &Hardware {
        &self.host.hardware
    }

    /// Milliseconds since some fixed moment.
    pub fn now(&self) -> f64 {
        self.clock.now()
    }

    /// How many threads a threaded variant gets.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The adapter that `--adapter` and `--backend` choose.
    pub fn gpu(&mut self) -> Result<Arc<Gpu>> {
        wgpu::device(&mut self.host)
    }

    /// What keeps a variant from running here at the default parameters, short of compiling it.
    pub fn why_unavailable(&mut self, experiment: &Experiment, variant: &Variant) -> Option<String> {
        if variant.runtime.needs_permission() {
            return None;
        }
        let supported =
            variant.code.clone().and_then(|code| code.is_supported(&mut self.host, &small_task(experiment)?));
        supported.err().map(|why| why.to_string())
    }

    /// What the compiler has made of a variant for this task.
    pub fn translation(&mut self, variant: &Variant, task: &Task) -> Result<Translation> {
        contain("it", || variant.code.clone()?.translation(&mut self.host, task))
    }

    /// The size that a scene is drawn at for these variants, where the user gives none.
    pub fn scene_size<'a>(&mut self, mut variants: impl Iterator<Item = &'a Variant>) -> Size {
        let is_software = variants.any(|variant| variant.runtime.uses_the_adapter())
            && self.gpu().is_ok_and(|gpu| gpu.summary.software);
        if is_software { Size::SMALL } else { Size::FULL_HD }
    }
}

/// A small frame of odd size, at the default parameters.
pub fn small_task(experiment: &Experiment) -> Result<Task> {
    small_task_at(experiment, &Params::default())
}

/// The same frame, at these parameters.
pub fn small_task_at(experiment: &Experiment, params: &Params) -> Result<Task> {
    scene_task(experiment, Size { width: 83, height: 51 }, params)
}

fn scene_task(experiment: &Experiment, size: Size, params: &Params) -> Result<Task> {
    let frame = Scene::new(scene::DEFAULT, experiment.definition.size_from(size))?.frame(1);
    let mut task = experiment.task_for(&frame, params, &[])?;
    // So small a picture is nearly all edges.
    task.job.leeway = f64::INFINITY;
    Ok(task)
}
