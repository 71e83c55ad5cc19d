//! Runs a request, synchronously. The commands, the window and the tests all come through here.

pub mod bench;
pub mod check;
mod controls;
mod heat;
mod lane;
pub mod machine;
pub mod probe;
mod race;
pub mod results;
mod setup;
pub mod sweep;
pub mod trial;
pub mod tune;
pub mod verdict;
mod workload;

use std::sync::Arc;

pub use controls::{GAUGES as GAUGE_CONTROLS, GPU_COPY as GPU_COPY_CONTROL};
pub use lane::Lane;
pub use setup::{Hardware, Setup};
pub use workload::Workload;

use crate::cpu::{self, Cpu, Isa};
use crate::data::{Job, Outputs, npy};
use crate::error::{Error, Result};
use crate::files;
use crate::gpu::{Gpu, Program, ShaderOptions};
use crate::variant::native::NativeRunner;
use crate::variant::{CpuRunner, Entrant, Experiment, Implementation, Runner, Variant};
use crate::view::{self, View};

/// Told how far a long job has come, between its timed parts. Returns whether to go on.
pub type Progress<'a> = &'a mut dyn FnMut(f32, &str) -> bool;

/// Writes every input and output as `.npy`, and the view as `view.png`.
pub fn save_arrays(folder: &std::path::Path, job: &Job, outputs: &Outputs, view: &View) -> Result<()> {
    files::create_folder(folder)?;
    for (name, array) in job.inputs.iter().chain(&outputs.arrays) {
        files::write(&folder.join(format!("{name}.npy")), &npy::encode(array)?)?;
    }
    files::write(&folder.join("view.png"), &view::render(view).to_png()?)
}

/// The threads and the device that variants run on.
pub struct Engine {
    hardware: Hardware,
    pool: Arc<rayon::ThreadPool>,
    /// Opened when it is first needed, and again if it is lost.
    gpu: Option<Result<Arc<Gpu>>>,
    trials: trial::Trials,
}

impl Engine {
    pub fn new(hardware: &Hardware) -> Result<Self> {
        let pool = Arc::new(cpu::thread_pool(hardware.threads.unwrap_or_else(cpu::available_threads))?);
        let mut engine =
            Self { hardware: hardware.clone(), pool, gpu: None, trials: trial::Trials::default() };
        // An adapter that was asked for by name must exist, even if nothing will use it.
        if hardware.gpu.adapter.is_some() || hardware.gpu.backend.is_some() {
            engine.gpu()?;
        }
        Ok(engine)
    }

    pub fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Runners that exist keep the threads that they have.
    pub fn set_threads(&mut self, threads: usize) -> Result<()> {
        if threads != self.threads() {
            self.pool = Arc::new(cpu::thread_pool(threads)?);
        }
        Ok(())
    }

    pub fn isa(&self, portable: bool) -> Isa {
        if portable || self.hardware.portable { Isa::Portable } else { Isa::detect() }
    }

    pub fn gpu(&mut self) -> Result<Arc<Gpu>> {
        self.gpu.take_if(|gpu| gpu.as_ref().is_ok_and(|gpu| gpu.is_lost()));
        self.gpu.get_or_insert_with(|| Gpu::open(&self.hardware.gpu)).clone()
    }

    /// What keeps a variant from running here at the default parameters, short of compiling it.
    pub fn why_unavailable(&mut self, experiment: &Experiment, variant: &Variant) -> Option<String> {
        let Implementation::Wgsl(shader) = &variant.implementation else { return None };
        let supported =
            shader.clone().and_then(|shader| self.gpu()?.supports(&shader, &trial::small_task(experiment)?));
        supported.err().map(|why| why.to_string())
    }

    fn shader_options(&self, entrant: &Entrant) -> ShaderOptions {
        let is_built_in = entrant.variant.shader().is_some_and(|shader| shader.is_built_in());
        ShaderOptions {
            unchecked: is_built_in && (self.hardware.unchecked || entrant.shader_options.unchecked),
            ..entrant.shader_options.clone()
        }
    }

    fn cpu_runner(
        &self,
        kernel: Box<dyn crate::variant::Kernel>,
        threaded: bool,
        portable: bool,
    ) -> CpuRunner {
        let cpu = Cpu { isa: self.isa(portable), threads: if threaded { self.threads() } else { 1 } };
        CpuRunner { kernel, cpu, pool: Arc::clone(&self.pool) }
    }

    fn runner(&mut self, experiment: &Experiment, entrant: &Entrant) -> Result<Box<dyn Runner>> {
        Ok(match &entrant.variant.implementation {
            Implementation::Rust(make) => {
                Box::new(self.cpu_runner(make(), entrant.variant.threaded, entrant.portable))
            }
            Implementation::Native(library) => Box::new(NativeRunner::new(library.clone(), self.threads())),
            Implementation::Wgsl(shader) => {
                let (shader, gpu) = (shader.as_ref().map_err(Error::clone)?, self.gpu()?);
                if !shader.is_built_in() {
                    self.trials.require(&self.hardware, experiment, entrant)?;
                }
                Box::new(Program::new(gpu, Arc::clone(shader), &self.shader_options(entrant))?)
            }
        })
    }
}
