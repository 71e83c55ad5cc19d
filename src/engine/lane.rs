//! One entrant, ready to run. Whatever goes wrong in it comes back as its own error.

use std::sync::Arc;

use super::Engine;
use crate::data::{Outputs, Task};
use crate::error::{Error, Result, contain, failed};
use crate::gpu::Gpu;
use crate::measure::Timing;
use crate::variant::{Backend, Batch, Entrant, Experiment, REFERENCE, Runner};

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

    pub fn used_wall_clock(&self) -> bool {
        self.runner.as_ref().is_some_and(|runner| runner.used_wall_clock())
    }

    pub fn is_on_software_adapter(&self) -> bool {
        self.gpu.as_ref().is_some_and(|gpu| gpu.summary.software)
    }
}
