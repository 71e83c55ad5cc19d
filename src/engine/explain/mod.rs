//! Finds what limits a kernel, by changing one thing at a time and racing the results.

mod content;
mod diagnosis;
mod facts;
mod frames;
mod trials;

use serde::Serialize;

use self::frames::Frames;
use self::trials::Trials;
use super::check::{Checklist, Finding, check, require_a_sound_reference};
use super::clock::SetUpTime;
use super::machine::Machine;
use super::results::{Pass, SCHEMA};
use super::{Engine, LoadedVariant, Progress, Setup, ceilings};
use crate::compare::Fidelity;
use crate::data::{Frame, Task};
use crate::error::Result;
use crate::measure::{Ratio, Summary};
use crate::runtime::Processor;
use crate::variant::Experiment;

/// The second by which each stage ends, so that all is over in twenty, besides what kernels take to set themselves up.
const CHECKED_BY: f64 = 4.0;
const SET_UP_BY: f64 = 10.0;
const RACED_BY: f64 = 15.0;
const MEASURED_BY: f64 = 17.0;
/// How many times as long as the one before it a step of the check may take.
const STEP_GROWTH: f64 = 3.0;

/// What holds a kernel back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Memory,
    Arithmetic,
    Branches,
    Launch,
    Transfer,
    Checks,
    #[default]
    Unclear,
}

/// An answer with all that it rests on, as `explain --json` prints it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Explanation {
    pub schema: u64,
    pub machine: Machine,
    pub experiment: String,
    pub variant: String,
    pub label: String,
    pub hash: String,
    pub device: String,
    pub software_adapter: bool,
    pub width: usize,
    pub height: usize,
    pub limit: Limit,
    /// The same, except that a software adapter has one too.
    pub limit_here: Limit,
    pub sentence: String,
    /// It is wrong, so nothing was timed.
    pub fails: bool,
    pub kernel_ms: Option<Summary>,
    pub passes: Vec<Pass>,
    pub evidence: Vec<Evidence>,
    pub ceilings: Ceilings,
    pub notes: Vec<String>,
}

/// What one change did.
#[derive(Clone, Debug, Serialize)]
pub struct Evidence {
    pub trial: &'static str,
    /// What was changed, in words.
    pub change: String,
    pub outcome: String,
    /// Over the kernel as it is, for the same work.
    pub ratio: Option<Ratio>,
}

/// The most that the variant's device was seen to do, on as many threads.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Ceilings {
    pub memory_bytes_per_second: Option<f64>,
    pub cache_bytes_per_second: Option<f64>,
    pub operations_per_second: Option<f64>,
    pub launch_ms: Option<f64>,
    pub transfer_bytes_per_second: Option<f64>,
}

/// Which variant to explain, and on what.
#[derive(Clone, Copy)]
pub struct Inquiry<'a> {
    pub experiment: &'a Experiment,
    pub setup: &'a Setup,
    pub spec: &'a str,
    /// Stands in for the set-up's frame, which a camera could not give again.
    pub frozen: Option<&'a Frame>,
    /// A user's shader may be tried without wgpu's checks, once it has passed with them.
    pub may_drop_checks: bool,
}

/// Keeps an inquiry's time, and tells how far it has come.
struct Watch<'a> {
    start_ms: f64,
    clock: std::sync::Arc<dyn super::Clock>,
    set_up: SetUpTime,
    progress: Progress<'a>,
}

impl Watch<'_> {
    fn seconds(&self) -> f64 {
        (self.clock.now() - self.set_up.so_far() - self.start_ms) / 1e3
    }

    /// Whether it is not yet `deadline`, and nobody has cancelled.
    fn is_before(&mut self, deadline: f64, doing: &str) -> bool {
        let seconds = self.seconds();
        (self.progress)((seconds / SET_UP_BY).min(1.0) as f32, doing) && seconds < deadline
    }
}

impl Inquiry<'_> {
    /// Fails if the variant cannot run on the frame.
    pub fn run(self, engine: &mut Engine, progress: Progress) -> Result<Explanation> {
        let watch = &mut Watch {
            start_ms: engine.now() - engine.set_up.so_far(),
            clock: engine.clock.clone(),
            set_up: engine.set_up.clone(),
            progress,
        };
        let loaded = LoadedVariant::resolve(self.experiment, self.spec)?;
        let frames = Frames::open(engine, self, &loaded)?;
        let mut explanation = Explanation {
            schema: SCHEMA,
            experiment: self.experiment.name.clone(),
            variant: self.spec.into(),
            label: loaded.label.clone(),
            width: frames.own.job.size.width,
            height: frames.own.job.size.height,
            notes: frames.notes.clone(),
            ..Explanation::default()
        };
        match self.vet(engine, &loaded, &frames.own, watch)? {
            Finding::Refused(cause) => return Err(cause.about(&loaded.label)),
            finding @ Finding::Failed { .. } => {
                explanation.fails = true;
                explanation.sentence = format!(
                    "It fails its check, so its time would mislead: {}.",
                    finding.violation().unwrap_or_default()
                );
            }
            finding => {
                if let Finding::Unavailable(why) = &finding {
                    explanation.notes.push(format!("It was not checked, and may be wrong: {why}."));
                }
                let why_checks_stay = self.why_checks_stay(&loaded, &finding);
                let trials = Trials::run(engine, &loaded, &frames, why_checks_stay, watch)?;
                explanation.conclude(engine, trials, watch);
            }
        }
        explanation.hash = loaded.hash();
        explanation.machine = Machine::of(engine);
        Ok(explanation)
    }

    /// Nothing if it may be tried without wgpu's checks.
    fn why_checks_stay(self, loaded: &LoadedVariant, finding: &Finding) -> Option<&'static str> {
        match finding {
            _ if loaded.variant.is_built_in => None,
            _ if !self.may_drop_checks => Some("that needs `--allow-native` or the Why tab's switch"),
            Finding::Passed(_) => None,
            Finding::Cancelled if loaded.variant.fidelity != Fidelity::Flawed => {
                Some("it must pass `check` first, and there was no time for all of that")
            }
            _ => Some("it must pass `check` first"),
        }
    }

    /// As much of `check` as there is time for.
    fn vet(
        self,
        engine: &mut Engine,
        loaded: &LoadedVariant,
        own: &Task,
        watch: &mut Watch,
    ) -> Result<Finding> {
        if loaded.variant.is_built_in || loaded.variant.fidelity == Fidelity::Flawed {
            return Ok(Finding::Cancelled);
        }
        let mut reference = LoadedVariant::reference(self.experiment)?;
        require_a_sound_reference(engine, self.experiment, &mut reference, own)?;
        let mut list = Checklist { lenient: true, endurance: false, ..Checklist::full(self.experiment, 0)? };
        // A slow kernel gets through more of them in its time with the small ones first.
        list.cases.rotate_left(1);
        // A step cannot be cut short, so it begins only if there is room for one well longer than the last.
        let mut last_began = None;
        let progress = &mut |done: f32, doing: &str| {
            let now = watch.seconds();
            let last = last_began.map_or(0.0, |began| now - began);
            // The first holds the compiler's time.
            last_began = Some(now).filter(|_| done > 0.0);
            watch.is_before(CHECKED_BY - STEP_GROWTH * last, doing)
        };
        Ok(check(engine, self.experiment, &reference, &[loaded], list, progress)?.remove(0))
    }
}

impl Explanation {
    fn conclude(&mut self, engine: &mut Engine, trials: Trials, watch: &mut Watch) {
        let Trials { mut facts, loaded, task, passes, notes, transfer_rate, sizes } = trials;
        // A slow kernel is timed on a part of its frame.
        (self.width, self.height) = (task.job.size.width, task.job.size.height);
        self.ceilings.transfer_bytes_per_second = transfer_rate;
        let mut in_time = |measure: &mut dyn FnMut() -> Option<f64>| {
            watch.is_before(MEASURED_BY, "measuring the ceilings").then(measure).flatten()
        };
        let own = &mut self.ceilings;
        own.launch_ms = in_time(&mut || ceilings::empty_launch(engine, &loaded));
        own.operations_per_second = in_time(&mut || ceilings::arithmetic(engine, &loaded));
        let mut bandwidth = |bytes| in_time(&mut || ceilings::bandwidth(engine, &loaded, bytes));
        own.memory_bytes_per_second = bandwidth(sizes.uncached);
        // The smallest copy may be mostly its launch. Where none beats memory, no cache has shown.
        let cached =
            [1, 4, 16].into_iter().filter_map(|times| bandwidth(times * sizes.cached)).reduce(f64::max);
        own.cache_bytes_per_second = cached.filter(|&cached| Some(cached) > own.memory_bytes_per_second);
        facts.empty_launches_ms = own.launch_ms.map(|time| time * passes.len().max(1) as f64);
        facts.peak = own.operations_per_second;

        let (limit, sentence) = diagnosis::of(&facts);
        let is_emulated = facts.is_software && loaded.own_device().is_none();
        self.limit_here = limit;
        self.limit = if is_emulated { Limit::Unclear } else { limit };
        self.sentence = match (is_emulated, facts.is_software) {
            (true, _) => {
                format!("This adapter is software, so nothing here holds for a GPU. {sentence}")
            }
            (_, true) => format!("This device is a CPU, which says nothing about GPUs. {sentence}"),
            _ => sentence,
        };
        self.evidence = facts.evidence(limit);
        self.notes.extend(notes);
        if limit != Limit::Memory
            && facts.kernel.median < trials::SLOW_MS
            && (loaded.variant.processor() == Processor::Cpu || !loaded.variant.runtime.uses_the_adapter())
            && watch.is_before(MEASURED_BY, "reading its code")
        {
            let translation = engine.translation(&loaded.variant, &task);
            self.notes.extend(translation.into_iter().flat_map(|translation| translation.findings));
        }
        self.device = loaded.device().into();
        self.software_adapter = facts.is_software;
        self.kernel_ms = Some(facts.kernel);
        self.passes = passes;
    }
}
