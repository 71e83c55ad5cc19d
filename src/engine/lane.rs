//! One entrant, ready to run. Whatever goes wrong in it comes back as its own error.

use std::sync::Arc;

use super::Engine;
use super::results::{Detail, Measurement};
use crate::compare::Accuracy;
use crate::data::{Outputs, Size, Task};
use crate::error::{Error, Result, contain, failed};
use crate::gpu::Gpu;
use crate::measure::{Ratio, Summary, Timing};
use crate::variant::{Backend, Batch, Entrant, Experiment, Implementation, REFERENCE, Runner};

pub struct Lane {
    pub entrant: Entrant,
    runner: Option<Box<dyn Runner>>,
    gpu: Option<Arc<Gpu>>,
}

impl Lane {
    pub fn new(entrant: Entrant) -> Self {
        Self { entrant, runner: None, gpu: None }
    }

    pub fn resolve(experiment: &Experiment, spec: &str) -> Result<Self> {
        Entrant::resolve(experiment, spec).map(Self::new)
    }

    pub fn reference(experiment: &Experiment) -> Result<Self> {
        Self::resolve(experiment, REFERENCE)
    }

    /// Runs once, with poisoned outputs and guard zones. A lost device is replaced first.
    pub fn run(
        &mut self,
        engine: &mut Engine,
        experiment: &Experiment,
        task: &Task,
    ) -> Result<(Outputs, Timing)> {
        if self.gpu.take_if(|gpu| gpu.is_lost()).is_some() {
            self.runner = None;
        }
        let ran = contain("it", || {
            if self.entrant.variant.backend() == Backend::Gpu && self.gpu.is_none() {
                self.gpu = Some(engine.gpu()?);
            }
            let runner = self.runner.take().map_or_else(|| engine.runner(experiment, &self.entrant), Ok)?;
            self.runner.insert(runner).run(task)
        });
        // After a breakdown its state cannot be trusted.
        ran.inspect_err(|cause| drop(self.runner.take_if(|_| matches!(cause, Error::Failed(_)))))
    }

    /// As [`Self::run`], with an error that says whose it is.
    pub fn outputs(&mut self, engine: &mut Engine, experiment: &Experiment, task: &Task) -> Result<Outputs> {
        self.run(engine, experiment, task)
            .map(|(outputs, _)| outputs)
            .map_err(|cause| cause.about(&self.entrant.label()))
    }

    /// Times the task that last ran.
    pub fn time(&mut self, task: &Task, outputs: &mut Outputs, batch: Batch) -> Result<Timing> {
        let runner = self.runner.as_mut().ok_or_else(|| failed!("it has not run"))?;
        contain("it", || runner.time(task, outputs, batch))
    }

    /// Its times as a result. `frames` has, for each frame, a sample from each round.
    pub fn measurement(
        &self,
        engine: &Engine,
        experiment: &Experiment,
        size: Size,
        frames: &[Vec<Timing>],
        baseline: Option<&Measurement>,
    ) -> Measurement {
        let (entrant, variant) = (&self.entrant, &self.entrant.variant);
        let on_gpu = variant.backend() == Backend::Gpu;
        let summarise = |part: fn(&Timing) -> f64| Summary::over_frames(frames, part);
        let (kernel_ms, total_ms) = (summarise(|timing| timing.kernel), summarise(|timing| timing.total));
        let detail = Detail {
            label: entrant.label(),
            colour: experiment.colour_of(&entrant.spec),
            backend: variant.backend(),
            fidelity: variant.fidelity,
            hash: entrant.hash.clone(),
            threads: if variant.threaded { engine.threads() } else { 1 },
            instruction_set: matches!(variant.implementation, Implementation::Rust(_))
                .then(|| engine.isa(entrant.portable).name().into()),
            shader_checks: on_gpu.then(|| !engine.shader_options(entrant).unchecked),
            software_adapter: self.gpu.as_ref().is_some_and(|gpu| gpu.summary.software),
            wall_clock: self.runner.as_ref().is_some_and(|runner| runner.used_wall_clock()),
            upload_ms: on_gpu.then(|| summarise(|timing| timing.upload)),
            readback_ms: on_gpu.then(|| summarise(|timing| timing.readback)),
            pixels_per_second: size.pixels() as f64 * 1e3 / kernel_ms.median.max(1e-9),
            ..Detail::default()
        };
        Measurement {
            experiment: experiment.name.clone(),
            variant: entrant.spec.clone(),
            width: size.width,
            height: size.height,
            versus_baseline: baseline
                .and_then(|baseline| Ratio::paired(&baseline.kernel_ms.samples, &kernel_ms.samples)),
            versus_baseline_total: baseline
                .and_then(|baseline| Ratio::paired(&baseline.total_ms.samples, &total_ms.samples)),
            kernel_ms,
            total_ms,
            accuracy: Accuracy::default(),
            detail,
        }
    }
}
