//! Finds what limits a kernel, by changing one thing at a time and racing the results.
//!
//! A user's variant first goes through as much of `check` as there is time for. `trials` then races the kernel against
//! changed forms of itself, whose inputs come from `frames` and `content`. The times and the device's ceilings make up
//! the `facts`, from which `diagnosis` names the limit. `watch` holds each of these stages to its deadline.

mod content;
mod diagnosis;
mod explanation;
mod facts;
mod frames;
mod trials;
mod watch;

pub use explanation::{Ceilings, Explanation, Limit};

use self::frames::Frames;
use self::trials::Trials;
use self::watch::{CHECKED_BY, MEASURED_BY, Watch};
use super::ceilings;
use super::check::{Checklist, check, require_a_sound_reference};
use super::finding::Finding;
use super::loaded::LoadedVariant;
use super::machine::Machine;
use super::results::SCHEMA;
use super::state::{Engine, Progress};
use super::workload::Workload;
use crate::compare::Fidelity;
use crate::error::Result;
use crate::measure::Time;
use crate::runtime::Processor;

/// How many times as long as the one before it a step of the check may take.
const STEP_GROWTH: f64 = 3.0;

/// Which variant to explain, and on what.
#[derive(Clone, Copy)]
pub struct Inquiry<'a> {
    pub workload: &'a Workload<'a>,
    pub spec: &'a str,
    /// A user's shader may be tried without wgpu's checks, once it has passed with them.
    pub may_drop_checks: bool,
}

impl Inquiry<'_> {
    /// Fails if the variant cannot run on the frame.
    pub fn run(self, engine: &mut Engine, progress: Progress) -> Result<Explanation> {
        let watch = &mut Watch::start(engine, progress);
        let loaded = LoadedVariant::resolve(self.workload.experiment, self.spec)?;
        let frames = Frames::open(engine, self.workload, &loaded)?;
        let mut explanation = Explanation {
            schema: SCHEMA,
            experiment: self.workload.experiment.name.clone(),
            variant: self.spec.into(),
            label: loaded.label.clone(),
            width: frames.whole.job.size.width,
            height: frames.whole.job.size.height,
            notes: frames.notes.clone(),
            ..Explanation::default()
        };
        match vet(engine, &loaded, &frames, watch)? {
            Finding::Refused(cause) => return Err(cause.about(&loaded.label)),
            finding @ Finding::Failed { .. } => {
                explanation.fails = true;
                let how = finding.violation().unwrap_or_default();
                explanation.sentence = format!("It fails its check, so its time would mislead: {how}.");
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

    /// Why the variant may not be tried without wgpu's checks, or nothing if it may.
    fn why_checks_stay(self, loaded: &LoadedVariant, finding: &Finding) -> Option<&'static str> {
        if loaded.variant.policy.is_safe {
            return None;
        }
        if !self.may_drop_checks {
            return Some("that needs `--allow-native` or the switch under Why in the window");
        }
        match finding {
            Finding::Passed(_) => None,
            Finding::Cancelled if loaded.variant.fidelity != Fidelity::Flawed => {
                Some("it must pass `check` first, and there was no time for all of that")
            }
            _ => Some("it must pass `check` first"),
        }
    }
}

/// Runs as much of `check` as there is time for. A variant that needs no check counts as one whose check was cancelled.
fn vet(engine: &mut Engine, loaded: &LoadedVariant, frames: &Frames, watch: &mut Watch) -> Result<Finding> {
    if !loaded.variant.needs_checking() {
        return Ok(Finding::Cancelled);
    }
    let experiment = frames.workload.experiment;
    let mut reference = LoadedVariant::reference(experiment)?;
    require_a_sound_reference(engine, experiment, &mut reference, &frames.whole)?;
    let mut list = Checklist { lenient: true, endurance: false, ..Checklist::full(experiment, 0)? };
    // The ordinary picture goes last, so that a slow kernel gets through more of the small cases in its time.
    list.cases.rotate_left(1);
    // A step cannot be cut short, so it begins only if there is room for one well longer than the last.
    let mut last_began = None;
    let progress = &mut |done: f32, doing: &str| {
        let now = watch.elapsed();
        let last_step = last_began.map_or(Time::ZERO, |began| now - began);
        // The first step includes compiling, so it says nothing about the next.
        last_began = if done > 0.0 { Some(now) } else { None };
        watch.is_before(CHECKED_BY - last_step * STEP_GROWTH, doing)
    };
    Ok(check(engine, experiment, &reference, &[loaded], list, progress)?.remove(0))
}

impl Explanation {
    /// Measures the device's ceilings, and fills in the diagnosis with all that it rests on.
    fn conclude(&mut self, engine: &mut Engine, trials: Trials, watch: &mut Watch) {
        let Trials { mut facts, loaded, task, passes, notes, sizes } = trials;
        // A slow kernel is timed on a part of its frame.
        (self.width, self.height) = (task.job.size.width, task.job.size.height);
        self.ceilings.transfer_bytes_per_second = facts.transfer_rate;
        let mut in_time = |measure: &mut dyn FnMut() -> Option<f64>| {
            if watch.is_before(MEASURED_BY, "measuring the ceilings") { measure() } else { None }
        };
        let peaks = &mut self.ceilings;
        peaks.launch_ms = in_time(&mut || ceilings::empty_launch(engine, &loaded).map(Time::ms));
        peaks.operations_per_second = in_time(&mut || ceilings::arithmetic(engine, &loaded));
        let mut bandwidth = |bytes| in_time(&mut || ceilings::bandwidth(engine, &loaded, bytes));
        peaks.memory_bytes_per_second = bandwidth(sizes.uncached);
        // The smallest copy may be mostly its launch, so larger ones are tried too. The best is the cache's rate only
        // if it beats memory.
        let cached =
            [1, 4, 16].into_iter().filter_map(|times| bandwidth(times * sizes.cached)).reduce(f64::max);
        peaks.cache_bytes_per_second = cached.filter(|&cached| Some(cached) > peaks.memory_bytes_per_second);
        facts.empty_launches_ms = peaks.launch_ms.map(|time| time * passes.len().max(1) as f64);
        facts.peak = peaks.operations_per_second;

        let (limit, sentence) = diagnosis::of(&facts);
        let is_emulated = facts.is_software && !loaded.conditions.has_own_device;
        self.limit_here = limit;
        self.limit = if is_emulated { Limit::Unclear } else { limit };
        self.sentence = if is_emulated {
            format!("This adapter is software, so nothing here holds for a GPU. {sentence}")
        } else if facts.is_software {
            format!("This device is a CPU, which says nothing about GPUs. {sentence}")
        } else {
            sentence
        };
        self.evidence = facts.evidence(limit);
        let deciding = diagnosis::deciding_trial(&facts, limit);
        self.evidence.iter_mut().for_each(|evidence| evidence.decides = Some(evidence.trial) == deciding);
        self.notes.extend(notes);
        if limit != Limit::Memory
            && facts.kernel.time() < trials::SLOW
            && (loaded.variant.processor() == Processor::Cpu || !loaded.variant.runtime.uses_the_adapter())
            && watch.is_before(MEASURED_BY, "reading its code")
            && let Ok(translation) = engine.translation(&loaded.variant, &task)
        {
            self.notes.extend(translation.findings);
        }
        self.device = loaded.device().into();
        self.software_adapter = facts.is_software;
        self.kernel_ms = Some(facts.kernel);
        self.passes = passes;
    }
}
