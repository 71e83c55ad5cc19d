//! One variant, ready to run. Whatever goes wrong in it, a panic or a lost device included, comes back as
//! that variant's error and harms no other.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::machine;
use super::state::Engine;
use crate::data::{Outputs, Task};
use crate::error::{Error, Result, contain};
use crate::measure::{Sample, Time};
use crate::runtime::phases::{Phases, Ramp, Split, Start, Timing};
use crate::runtime::{Batch, Code, Conditions, LoadRequest, LoadedKernel, Processor, Reads, Workspace};
use crate::variant::{Experiment, REFERENCE, Variant, VariantSpec};

/// A trial that must pass before a kernel may be loaded.
pub(super) type Clearance = Arc<dyn Fn(&mut Engine) -> Result<()> + Send + Sync>;

/// One version of a variant with its options. Its kernel is loaded when it first runs.
pub struct LoadedVariant {
    /// As it was asked for.
    pub spec: String,
    /// A short name, which no other variant of its race has.
    pub label: String,
    pub variant: Variant,
    /// Where and how its kernel last ran. Until the first call, these are the defaults: one thread of the processor.
    pub(super) conditions: Conditions,
    /// The round trip of its last sample.
    pub(super) last_call: Time,
    /// Whether its last error was the kernel's refusal of the job.
    pub has_declined: bool,
    pub(super) clearance: Option<Clearance>,
    smoke_task: Option<Arc<Task>>,
    running: Option<Running>,
    /// What was known of its device when its state was last forgotten.
    earlier_timing: Timing,
}

struct Running {
    kernel: Box<dyn LoadedKernel>,
    calls: usize,
    timing: Timing,
    /// The round trip of its first call, until a second shows how much of that was set-up.
    first_call: Option<Time>,
    /// For a kernel that keeps state, the constants of the task for which its memory was zeroed.
    zeroed_for: Option<BTreeMap<String, f64>>,
}

impl LoadedVariant {
    /// A variant under its name in the experiment.
    pub(super) fn of(variant: Variant) -> Self {
        Self {
            spec: variant.name.clone(),
            label: variant.name.clone(),
            variant,
            conditions: Conditions::default(),
            last_call: Time::ZERO,
            has_declined: false,
            clearance: None,
            smoke_task: None,
            running: None,
            earlier_timing: Timing::default(),
        }
    }

    /// Gives a variant the options that `spec` asks for.
    pub(super) fn with_options(experiment: &Experiment, spec: &str, variant: Variant) -> Result<Self> {
        let mut variant = VariantSpec::parse(spec).apply(variant, experiment)?;
        variant.listing.is_stateful |= experiment.leaves_state_to_variants();
        let smoke_task = if variant.policy.is_safe { None } else { Some(Arc::new(experiment.small_task()?)) };
        Ok(Self { spec: spec.into(), label: spec.into(), smoke_task, ..Self::of(variant) })
    }

    /// The variant that says what is right.
    pub fn reference(experiment: &Experiment) -> Result<Self> {
        Self::with_options(experiment, REFERENCE, VariantSpec::parse(REFERENCE).find(experiment, None)?)
    }

    /// The same version, with none of the state that its calls have built up.
    pub fn fresh(&self) -> Self {
        Self {
            spec: self.spec.clone(),
            label: self.label.clone(),
            smoke_task: self.smoke_task.clone(),
            clearance: self.clearance.clone(),
            ..Self::of(self.variant.clone())
        }
    }

    /// Drops its kernel if that has ever been called, so that the next call finds no state.
    pub(super) fn forget(&mut self) {
        if let Some(used) = self.running.take_if(|running| running.calls > 0) {
            self.earlier_timing = used.timing;
        }
    }

    /// Another form of its code, under its name.
    pub(super) fn with_code(&self, code: Arc<dyn Code>) -> Self {
        let mut other = self.fresh();
        other.variant.code = Ok(code);
        other
    }

    pub(super) fn code(&self) -> Option<&dyn Code> {
        self.variant.code.as_deref().ok()
    }

    /// Identifies this version of its code.
    pub fn hash(&self) -> String {
        self.variant.hash()
    }

    /// Whether `other` is the same code, by all the files that both have read so far.
    pub fn has_the_code_of(&self, other: &Self) -> bool {
        let identity = |loaded: &Self| (loaded.hash(), loaded.variant.reads().map(Reads::digests));
        self.variant.file.is_some() && other.variant.file.is_some() && identity(self) == identity(other)
    }

    /// How often its kernel has been called since it was loaded.
    pub(super) fn calls(&self) -> usize {
        self.running.as_ref().map_or(0, |running| running.calls)
    }

    /// What its launches have shown since it was loaded.
    pub(super) fn timing(&self) -> Timing {
        self.running.as_ref().map(|running| running.timing).unwrap_or_default()
    }

    /// Whether its inputs and outputs must be transferred.
    pub(super) fn is_on_a_device(&self) -> bool {
        self.variant.processor() == Processor::Gpu
    }

    /// A shader on a software adapter does too.
    pub(super) fn runs_on_the_cpu(&self) -> bool {
        !self.is_on_a_device() || self.conditions.software_adapter
    }

    /// Whether the user's code makes the transfers to a real device, as a PyTorch variant's does.
    pub(super) fn drives_a_gpu(&self) -> bool {
        self.conditions.drives_its_device && !self.runs_on_the_cpu()
    }

    /// The name of what it runs on.
    pub(super) fn device(&self) -> &str {
        self.conditions.device.as_deref().unwrap_or(machine::cpu_name())
    }

    /// Whether it may use several threads, and has not been seen to leave them idle.
    pub(super) fn is_threaded(&self) -> bool {
        self.variant.declared.threaded && !self.conditions.used_one_thread
    }

    /// Whether it is a shader that has wgpu's safety checks.
    pub(super) fn has_shader_checks(&self) -> bool {
        self.conditions.shader_checks == Some(true)
    }

    pub(super) fn ramp(&self, engine: &Engine) -> Ramp {
        if self.runs_on_the_cpu() {
            return Ramp::NONE;
        }
        engine.ramps.get(self.device()).copied().unwrap_or(Ramp::UNTRIED)
    }

    /// Loads the kernel ahead of its first use. If that fails, the first use fails too and says why.
    pub(super) fn load_early(&mut self, engine: &mut Engine) {
        self.running = contain("it", || self.load(engine)).ok();
    }

    /// Loads the kernel if need be, and has it allocate for the workspace's task. It is not called.
    pub(super) fn prepare(&mut self, engine: &mut Engine, workspace: &mut Workspace) -> Result<()> {
        self.with_phases(engine, workspace, |_| Ok(()))
    }

    /// Times a batch, and leaves the last call's outputs in the workspace.
    pub fn sample(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
        start: Start,
        batch: Batch,
    ) -> Result<Sample> {
        let has_transfers = self.is_on_a_device();
        let is_first = self.calls() == 0;
        // Poison would spoil the state that a kernel keeps in its outputs or its scratch memory.
        let start =
            if start == Start::Poisoned && self.variant.keeps_state() { Start::AsLeft } else { start };
        let sample =
            self.with_phases(engine, workspace, |phases| phases.sample(start, batch, has_transfers))?;
        self.last_call = sample.total;
        if let Some(running) = &mut self.running {
            if let Some(first_call) = running.first_call {
                *engine.set_up_time.lock() += (first_call - sample.total).max(Time::ZERO);
            }
            running.first_call = is_first.then_some(sample.total);
        }
        Ok(sample)
    }

    /// One call, which finds in its outputs whatever the last one left there.
    pub(super) fn call(&mut self, engine: &mut Engine, workspace: &mut Workspace) -> Result<Sample> {
        self.sample(engine, workspace, Start::AsLeft, Batch::ONCE)
    }

    /// The outputs of one call, with an error that says whose it is.
    pub fn outputs(&mut self, engine: &mut Engine, task: &Task) -> Result<Outputs> {
        let mut workspace = Workspace::new(task);
        self.sample(engine, &mut workspace, Start::Poisoned, Batch::ONCE)
            .map_err(|cause| cause.about(&self.label))?;
        Ok(workspace.outputs)
    }

    /// Times a batch on the inputs that its device still has from its last sample.
    pub(super) fn sample_resident(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
        batch: Batch,
    ) -> Result<Sample> {
        self.with_phases(engine, workspace, |phases| phases.resident(batch))
    }

    /// Finds out how a kernel on a device must be timed. The device must still have the inputs of a sample.
    pub(super) fn study(&mut self, engine: &mut Engine, workspace: &mut Workspace) -> Result<()> {
        if !self.is_on_a_device() {
            return Ok(());
        }
        let mut ramp = self.ramp(engine);
        self.with_phases(engine, workspace, |phases| phases.study(&mut ramp))?;
        engine.ramps.insert(self.device().into(), ramp);
        let timing = self.timing();
        let clock = if timing.believes_the_clock() {
            "its device's clock is believed"
        } else {
            "it goes by the wall clock"
        };
        let speed = if ramp.is_seen { "is slower after a rest" } else { "keeps its speed" };
        log::debug!("{} at {}: {clock}, and {} {speed}", self.label, workspace.task.job.size, self.device());
        Ok(())
    }

    /// The untimed calls that bring its device to full speed, as its study has found.
    fn warm_ups(&self, engine: &Engine) -> usize {
        if self.runs_on_the_cpu() { 0 } else { self.timing().warm_ups(self.ramp(engine)) }
    }

    /// `batch`, with as many more calls as its study has found that its device needs for a true time.
    pub(super) fn lengthened(&self, engine: &Engine, mut batch: Batch) -> Batch {
        // Only the host's caches could be emptied, and the device would slow down meanwhile.
        if self.drives_a_gpu() && self.ramp(engine).is_seen {
            batch.cold = false;
        }
        let calls = if batch.cold { batch.calls } else { self.timing().timed_calls(batch.calls) };
        Batch { warm_ups: batch.warm_ups.max(self.warm_ups(engine)), calls, ..batch }
    }

    /// A time for each pass of one more call, if it has several passes.
    pub(super) fn split(&mut self, engine: &mut Engine, workspace: &mut Workspace) -> Result<Option<Split>> {
        if self.conditions.passes.len() < 2 {
            return Ok(None);
        }
        let warm_ups = self.warm_ups(engine);
        self.with_phases(engine, workspace, |phases| phases.pass_by_pass(warm_ups).map(Some))
    }

    /// Loads the kernel if need be, readies it for the workspace's task, and lends it to `work`. Afterwards its
    /// threads are kept off the processor, so that they slow no other kernel.
    pub(super) fn with_phases<T>(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
        work: impl FnOnce(&mut Phases) -> Result<T>,
    ) -> Result<T> {
        self.running.take_if(|running| running.kernel.is_lost());
        let done = contain("it", || {
            let running = match self.running.take() {
                Some(running) => running,
                None => self.load(engine)?,
            };
            let Running { kernel, calls, timing, zeroed_for, .. } = self.running.insert(running);
            kernel.wake();
            let prepared = kernel.prepare(workspace);
            self.conditions = kernel.conditions();
            prepared?;
            if self.variant.keeps_state() && zeroed_for.as_ref() != Some(&workspace.task.constants) {
                kernel.zero(workspace)?;
                *zeroed_for = Some(workspace.task.constants.clone());
            }
            work(&mut Phases { kernel: &mut **kernel, workspace, clock: &*engine.clock, calls, timing })
        });
        // After a breakdown the kernel's state cannot be trusted.
        if matches!(done, Err(Error::Failed(_))) {
            self.running = None;
        }
        if let Some(running) = &mut self.running {
            running.kernel.rest();
        }
        self.has_declined = matches!(done, Err(Error::Declined(_)));
        match done {
            Err(Error::Declined(why)) => Err(Error::Failed(why)),
            done => done,
        }
    }

    fn load(&self, engine: &mut Engine) -> Result<Running> {
        if let Some(clearance) = &self.clearance {
            clearance(engine)?;
        }
        let threads = if self.variant.declared.threaded { engine.threads } else { 1 };
        let request = LoadRequest { threads, smoke_task: self.smoke_task.as_deref() };
        let kernel = self.variant.code.clone()?.load(&mut engine.host, &request)?;
        Ok(Running { kernel, calls: 0, timing: self.earlier_timing, first_call: None, zeroed_for: None })
    }
}
