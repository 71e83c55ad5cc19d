//! One variant, ready to run. Whatever goes wrong in it comes back as its own error.

use std::collections::HashMap;

use std::sync::Arc;
use std::time::Duration;

use super::clearance::Clearance;
use super::device::{Ramp, Timing};
use super::phases::{Phases, Split, Start};
use super::results::{Detail, Measurement, Pass};
use super::{Engine, machine, small_task};
use crate::compare::Limits;
use crate::data::{Outputs, Size, Task};
use crate::error::{Error, Result, contain};
use crate::measure::{KernelClock, Sample, Summary, median};
use crate::runtime::{
    Batch, Conditions, LoadRequest, LoadedKernel, Processor, Reads, Workspace, still_writing,
};
use crate::variant::{Experiment, REFERENCE, Variant, VariantSpec, labels};

/// One version of a variant with its options. Its kernel is loaded when it first runs.
pub struct LoadedVariant {
    /// As it was asked for.
    pub spec: String,
    /// A short name, which no other variant of its race has.
    pub label: String,
    pub variant: Variant,
    /// Those that its spec adds.
    options: Vec<String>,
    smoke_task: Option<Arc<Task>>,
    clearance: Option<Arc<Clearance>>,
    running: Option<Running>,
    /// How it last ran.
    conditions: Conditions,
    last_call_ms: f64,
    has_declined: bool,
}

struct Running {
    kernel: Box<dyn LoadedKernel>,
    calls: usize,
    timing: Timing,
    /// The round trip of its first call, until a second shows how much of that was set-up.
    first_call_ms: Option<f64>,
}

impl LoadedVariant {
    /// Finds a variant by name, or reads it from a file.
    pub fn resolve(experiment: &Experiment, spec: &str) -> Result<Self> {
        Self::resolve_all(experiment, &[spec.into()]).map(|mut all| all.remove(0))
    }

    /// The variant that says what is right.
    pub fn reference(experiment: &Experiment) -> Result<Self> {
        Self::resolve(experiment, REFERENCE)
    }

    /// A file that is named several times is read once, so that all have the same version of it.
    pub fn resolve_all(experiment: &Experiment, specs: &[String]) -> Result<Vec<Self>> {
        let mut found = HashMap::new();
        let mut smoke_task = None;
        let resolve = |(text, label): (&String, String)| {
            let spec = VariantSpec::parse(text);
            let variant =
                found.entry(spec.base.to_owned()).or_insert_with(|| spec.find(experiment, None)).clone()?;
            let mut loaded = Self { spec: text.clone(), label, ..Self::of(spec.apply(variant, experiment)?) };
            loaded.options = spec.options.iter().map(|&option| option.into()).collect();
            if !loaded.variant.is_built_in {
                loaded.smoke_task =
                    Some(smoke_task.get_or_insert_with(|| small_task(experiment).map(Arc::new)).clone()?);
            }
            loaded.clearance = Clearance::of(experiment, &loaded);
            Ok(loaded)
        };
        specs.iter().zip(labels(specs)).map(resolve).collect()
    }

    /// A variant under its own name.
    pub(super) fn of(variant: Variant) -> Self {
        Self {
            spec: variant.name.clone(),
            label: variant.name.clone(),
            variant,
            options: Vec::new(),
            smoke_task: None,
            clearance: None,
            running: None,
            conditions: Conditions::default(),
            last_call_ms: 0.0,
            has_declined: false,
        }
    }

    /// The same version, with none of the state that its calls have built up.
    pub fn fresh(&self) -> Self {
        self.with_variant(self.variant.clone(), self.clearance.clone())
    }

    /// Other code under its name.
    pub(super) fn with_variant(&self, variant: Variant, clearance: Option<Arc<Clearance>>) -> Self {
        Self {
            spec: self.spec.clone(),
            label: self.label.clone(),
            options: self.options.clone(),
            smoke_task: self.smoke_task.clone(),
            clearance,
            ..Self::of(variant)
        }
    }

    /// The same shader without wgpu's checks, for a caller that has seen it pass with them.
    pub(super) fn without_checks(&self) -> Option<Self> {
        let code = self.variant.code.as_ref().ok()?.with_option("unchecked").ok()?;
        Some(self.with_variant(Variant { code: Ok(code), ..self.variant.clone() }, None))
    }

    /// The form that `check` runs on its cases, with what a fault of that form alone means.
    pub(super) fn strict_form(&self) -> Option<(Self, &'static str)> {
        let (code, meaning) = self.variant.code.as_ref().ok()?.strict_form()?;
        Some((
            self.with_variant(Variant { code: Ok(code), ..self.variant.clone() }, self.clearance.clone()),
            meaning,
        ))
    }

    /// Lets a user's approximate variant of a built-in experiment be held to the budget.
    pub fn set_budget(&mut self, budget: Limits) {
        self.variant.budget = budget;
    }

    /// Whether its last error was its own refusal of the job.
    pub fn has_declined(&self) -> bool {
        self.has_declined
    }

    /// The round trip of its last sample.
    pub(super) fn last_call_ms(&self) -> f64 {
        self.last_call_ms
    }

    /// Identifies this version of its code.
    pub fn hash(&self) -> String {
        self.variant.hash()
    }

    /// Whether `other` is the same code with the same options, by all the files that both have read so far.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let identity = |loaded: &Self| {
            (loaded.hash(), loaded.options.clone(), loaded.variant.reads().map(Reads::digests))
        };
        self.variant.file.is_some() && other.variant.file.is_some() && identity(self) == identity(other)
    }

    /// How often its kernel has been called since it was loaded.
    pub(super) fn calls(&self) -> usize {
        self.running.as_ref().map_or(0, |running| running.calls)
    }

    /// A shader on a software adapter does too. It must have run.
    pub(super) fn runs_on_the_cpu(&self) -> bool {
        self.variant.processor() == Processor::Cpu || self.conditions.software_adapter
    }

    /// Its device, if that is neither the processor nor the adapter. It must have run.
    pub(super) fn own_device(&self) -> Option<&str> {
        self.conditions.device.as_deref().filter(|_| self.conditions.has_own_device)
    }

    /// Whether its own code makes the transfers to a real device. It must have run.
    pub(super) fn drives_its_own_gpu(&self) -> bool {
        self.conditions.drives_its_device && !self.runs_on_the_cpu()
    }

    /// The name of what it runs on. It must have run.
    pub(super) fn device(&self) -> &str {
        self.conditions.device.as_deref().unwrap_or(machine::cpu_name())
    }

    /// Whether it may use several threads, and has not been seen to leave them idle.
    pub(super) fn is_threaded(&self) -> bool {
        self.variant.declared.threaded && !self.conditions.used_one_thread
    }

    /// Whether it is a shader that has wgpu's safety checks. It must have run.
    pub(super) fn has_shader_checks(&self) -> bool {
        self.conditions.shader_checks == Some(true)
    }

    /// How long to leave the machine alone after it has run.
    pub(super) fn afterglow(&self) -> Duration {
        if self.conditions.used_one_thread { Duration::ZERO } else { self.conditions.afterglow }
    }

    /// Loads it if need be, and readies it for the workspace's task. A lost device is replaced first.
    pub(super) fn prepare(&mut self, engine: &mut Engine, workspace: &mut Workspace) -> Result<()> {
        self.with_kernel(engine, workspace, |_| Ok(()))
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
        let sample =
            self.with_kernel(engine, workspace, |phases| phases.sample(start, batch, has_transfers))?;
        self.last_call_ms = sample.total;
        if let Some(running) = &mut self.running {
            let first_ms = std::mem::replace(&mut running.first_call_ms, is_first.then_some(sample.total));
            first_ms.inspect(|first_ms| engine.set_up.add(first_ms - sample.total));
        }
        Ok(sample)
    }

    /// Finds out how it can be timed, if it is on a device. That must still have the inputs of a sample.
    pub fn study(&mut self, engine: &mut Engine, workspace: &mut Workspace) -> Result<()> {
        if self.is_on_a_device() {
            let mut ramp = self.ramp(engine);
            self.with_kernel(engine, workspace, |phases| phases.study(&mut ramp))?;
            engine.ramps.set(self.device(), ramp);
        }
        Ok(())
    }

    /// What its launches have shown since it was loaded.
    pub fn timing(&self) -> Timing {
        self.running.as_ref().map(|running| running.timing).unwrap_or_default()
    }

    /// It must have run.
    pub(super) fn ramp(&self, engine: &Engine) -> Ramp {
        if self.runs_on_the_cpu() { Ramp::NONE } else { engine.ramps.of(self.device()) }
    }

    /// The untimed calls that bring its device to full speed. It must have been studied.
    fn warm_ups(&self, engine: &Engine) -> usize {
        if self.runs_on_the_cpu() { 0 } else { self.timing().warm_ups(self.ramp(engine)) }
    }

    /// `batch`, with as many more calls as its device needs for a true time. It must have been studied.
    pub fn lengthened(&self, engine: &Engine, mut batch: Batch) -> Batch {
        // Only the host's caches could be emptied, and the device would slow down meanwhile.
        batch.cold &= !(self.drives_its_own_gpu() && self.ramp(engine).is_seen);
        let calls = if batch.cold { batch.calls } else { self.timing().timed_calls(batch.calls) };
        Batch { warm_ups: batch.warm_ups.max(self.warm_ups(engine)), calls, ..batch }
    }

    /// Whether its inputs and outputs must be transferred.
    pub fn is_on_a_device(&self) -> bool {
        self.variant.processor() == Processor::Gpu
    }

    /// Times a batch on the inputs that its device still has from its last sample.
    pub fn sample_resident(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
        batch: Batch,
    ) -> Result<Sample> {
        let sample = self.sample_in_a_row(engine, workspace, batch);
        self.rest();
        sample
    }

    /// The same, where its next sample follows at once. The last must be followed by [`Self::rest`].
    pub(super) fn sample_in_a_row(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
        batch: Batch,
    ) -> Result<Sample> {
        self.with_kernel_awake(engine, workspace, |phases| phases.resident(batch))
    }

    /// A time for each pass of one more call, if it has several. It must have run.
    pub fn split(&mut self, engine: &mut Engine, workspace: &mut Workspace) -> Result<Option<Split>> {
        if self.conditions.passes.len() < 2 {
            return Ok(None);
        }
        let warm_ups = self.warm_ups(engine);
        self.with_kernel(engine, workspace, |phases| phases.pass_by_pass(warm_ups).map(Some))
    }

    /// What its passes are called. It must have run.
    pub fn pass_names(&self) -> &[String] {
        &self.conditions.passes
    }

    /// Each pass's times. `frames` has, for each frame, some splits; a lone pass is the `whole` kernel.
    pub fn passes(&self, whole: &Summary, frames: &[Vec<Split>]) -> Vec<Pass> {
        let pass = |(index, name): (usize, &String)| {
            let own =
                |splits: &Vec<Split>| splits.iter().filter_map(|split| split.get(index).copied()).collect();
            let kernel_ms = match self.pass_names() {
                [_] => whole.clone(),
                _ => Summary::of_kernel(&frames.iter().map(own).collect::<Vec<_>>()),
            };
            (!kernel_ms.samples.is_empty()).then(|| Pass { name: name.clone(), kernel_ms })
        };
        self.pass_names().iter().enumerate().filter_map(pass).collect()
    }

    /// A frame's share of the time with several in flight, if it can overlap them.
    pub(super) fn pipelined(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
    ) -> Result<Option<f64>> {
        self.with_kernel(engine, workspace, |phases| phases.pipelined())
    }

    /// The outputs of one call, with an error that says whose it is.
    pub fn outputs(&mut self, engine: &mut Engine, task: &Task) -> Result<Outputs> {
        let mut workspace = Workspace::new(task);
        let ran = self.sample(engine, &mut workspace, Start::Poisoned, Batch::ONCE);
        ran.map(|_| workspace.outputs).map_err(|cause| cause.about(&self.label))
    }

    /// Fails if the last call's outputs change within `patience`.
    pub(super) fn watch_outputs(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
        patience: Duration,
    ) -> Result<()> {
        self.with_kernel(engine, workspace, |phases| {
            let before = phases.workspace.outputs.digest();

            phases.clock.sleep(patience);
            phases.kernel.fetch_outputs(phases.workspace)?;
            if phases.workspace.outputs.digest() == before { Ok(()) } else { Err(still_writing()) }
        })
    }

    /// How long its outputs take to fetch after a batch and this long a rest.
    pub(super) fn readback_after(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
        batch: Batch,
        rest: Duration,
    ) -> Result<f64> {
        self.with_kernel(engine, workspace, |phases| phases.readback_after(batch, rest))
    }

    pub(super) fn transfer_alone(&mut self, engine: &mut Engine, workspace: &mut Workspace) -> Result<()> {
        self.with_kernel(engine, workspace, |phases| phases.transfer_alone())
    }

    /// Lets its kernel say more about the wrong outputs that it has just given.
    pub(super) fn explain(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
        seen: String,
    ) -> Result<String> {
        self.with_kernel(engine, workspace, |phases| phases.kernel.explain(phases.workspace, seen))
    }

    /// Another version of the same variant, with the same options.
    pub(super) fn with_version(&self, experiment: &Experiment, variant: Variant) -> Result<Self> {
        let variant = VariantSpec::parse(&self.spec).apply(variant, experiment)?;
        let loaded = self.with_variant(variant, None);
        Ok(Self { clearance: Clearance::of(experiment, &loaded), ..loaded })
    }

    /// Keeps its threads off the processor until its next call.
    pub(super) fn rest(&mut self) {
        if let Some(running) = &mut self.running {
            running.kernel.rest();
        }
    }

    fn with_kernel<T>(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
        work: impl FnOnce(&mut Phases) -> Result<T>,
    ) -> Result<T> {
        let done = self.with_kernel_awake(engine, workspace, work);
        self.rest();
        done
    }

    fn with_kernel_awake<T>(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
        work: impl FnOnce(&mut Phases) -> Result<T>,
    ) -> Result<T> {
        self.running.take_if(|running| running.kernel.is_lost());
        let done = contain("it", || {
            let running = self.running.take().map_or_else(|| self.load(engine), Ok)?;
            let Running { kernel, calls, timing, .. } = self.running.insert(running);
            kernel.wake();
            let prepared = kernel.prepare(workspace);
            self.conditions = kernel.conditions();
            prepared?;
            work(&mut Phases { kernel: &mut **kernel, workspace, clock: &*engine.clock, calls, timing })
        });
        // After a breakdown its state cannot be trusted.
        self.running.take_if(|_| matches!(done, Err(Error::Failed(_))));

        self.has_declined = matches!(done, Err(Error::Declined(_)));
        done.map_err(|cause| if let Error::Declined(why) = cause { Error::Failed(why) } else { cause })
    }

    fn load(&self, engine: &mut Engine) -> Result<Running> {
        self.clearance.iter().try_for_each(|clearance| clearance.require(engine))?;
        let threads = if self.variant.declared.threaded { engine.threads() } else { 1 };
        let request = LoadRequest { threads, smoke_task: self.smoke_task.as_deref() };
        let kernel = self.variant.code.clone()?.load(&mut engine.host, &request)?;
        Ok(Running { kernel, calls: 0, timing: Timing::default(), first_call_ms: None })
    }

    /// Its times as a result. `frames` has, for each frame, a sample from each round.
    pub fn measurement(&self, experiment: &Experiment, size: Size, frames: &[Vec<Sample>]) -> Measurement {
        let on_gpu = self.is_on_a_device();
        let kernel_ms = Summary::of_kernel(frames);
        let samples = frames.concat();
        let megahertz: Vec<f64> = samples.iter().filter_map(|sample| sample.megahertz).collect();
        let detail = Detail {
            label: self.label.clone(),
            processor: self.variant.processor(),
            runtime: self.variant.runtime.name().into(),
            device: self.device().into(),
            own_device: self.conditions.has_own_device,
            fidelity: self.variant.fidelity,
            oracle: self.variant.listing.is_oracle,
            hash: self.hash(),
            threads: self.conditions.threads,
            used_one_thread: self.conditions.used_one_thread,
            instruction_set: self.conditions.instruction_set.clone(),
            shader_checks: self.conditions.shader_checks,
            software_adapter: self.conditions.software_adapter,
            wall_clock: on_gpu && KernelClock::of(&samples) == KernelClock::Wall,
            upload_ms: on_gpu.then(|| Summary::over_trips(frames, |sample| sample.upload)),
            readback_ms: on_gpu.then(|| Summary::over_trips(frames, |sample| sample.readback)),
            pipelined_ms: samples
                .iter()
                .any(|sample| sample.pipelined.is_some())
                .then(|| Summary::over_trips(frames, |sample| sample.pipelined.unwrap_or(sample.total))),
            clock_mhz: (!megahertz.is_empty()).then(|| median(&megahertz)),
            pixels_per_second: size.pixels() as f64 * 1e3 / kernel_ms.median.max(1e-9),
            ..Detail::default()
        };
        let trips = Summary::over_trips(frames, |sample| sample.total);
        // A CPU variant's round trip is its kernel. Only the samples differ, so that they pair with a device's.
        let total_ms = if on_gpu { trips } else { Summary { samples: trips.samples, ..kernel_ms.clone() } };
        Measurement {
            experiment: experiment.name.clone(),
            variant: self.spec.clone(),
            width: size.width,
            height: size.height,
            kernel_ms,
            total_ms,
            detail,
            ..Measurement::default()
        }
    }
}
