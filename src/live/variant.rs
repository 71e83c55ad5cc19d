//! One variant in the live race: its rolling times, its failures, and what has been held against it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::profile;
use super::watched::{Reload, WatchedVariant};
use crate::compare::{Accuracy, Fidelity, Limits};
use crate::data::{Outputs, Task};
use crate::engine::check::{Checklist, Probe, check};
use crate::engine::{Engine, LoadedVariant, Split, Start, small_task_at};
use crate::error::{Error, Result};
use crate::measure::{Pauses, Ratio, Sample, kernel_times};
use crate::runtime::{Batch, Processor, Workspace};
use crate::variant::{Case, Experiment, Promise};

/// Two seconds at thirty frames a second.
const WINDOW: usize = 60;
/// A variant that has broken down this often in a row, or has hung once, waits for a retry.
const MAX_FAILURES: usize = 3;
const HANG: Duration = Duration::from_secs(5);
/// A CPU kernel this quick gets untimed calls first, so that its memory is as warm as a benchmark finds it.
const QUICK_MS: f64 = 3.0;
/// Arrays that fit the cache take several calls to settle there, which a frame can spare this much for.
const WARMING_MS: f64 = 1.5;
const MOST_WARM_UPS: usize = 4;
/// Timing its passes takes a call of its own, which a slower kernel gets only in one round of so many.
const SPLIT_PERIOD: usize = 8;

pub struct LiveVariant {
    pub watched: WatchedVariant,
    pub label: String,
    pub samples: VecDeque<Sample>,
    pub splits: VecDeque<Split>,
    pub versus_previous: Option<Ratio>,
    rounds: usize,
    previous: Option<Previous>,
    failures: Option<(usize, Error)>,
    record: Record,
}

/// The version before the last reload, with pairs of its samples and the new one's.
struct Previous {
    loaded: Box<LoadedVariant>,
    before: Vec<Sample>,
    after: Vec<Sample>,
}

/// What is known of a user's variant, until it or the reference changes.
#[derive(Default)]
struct Record {
    is_checked: bool,
    is_checked_at_these_settings: bool,
    violation: Option<String>,
    /// The largest error that has been found to keep its promise at these settings.
    accepted_error: f64,
}

/// What a frame's outputs are compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scrutiny {
    /// The stand-in reference, which holds nobody to a promise.
    StandIn,
    Reference,
    /// The reference, with time to hold every variant to its promise.
    Thorough,
}

impl LiveVariant {
    pub fn new(engine: &mut Engine, experiment: &Experiment, spec: &str) -> Self {
        Self {
            watched: WatchedVariant::new(engine, experiment, spec),
            label: String::new(),
            samples: VecDeque::new(),
            splits: VecDeque::new(),
            versus_previous: None,
            rounds: 0,
            previous: None,
            failures: None,
            record: Record::default(),
        }
    }

    /// Reads its file again if that has changed, and tells whether it had.
    pub fn reload(&mut self, engine: &mut Engine, experiment: &Experiment) -> bool {
        match self.watched.reload(engine, experiment) {
            Reload::Unchanged => return false,
            Reload::Refused => {}
            Reload::Replaced(old) => {
                let old = old.filter(|_| self.record.violation.is_none());
                self.restart();
                self.forget_verdict();
                self.previous = old.map(|loaded| Previous { loaded, before: Vec::new(), after: Vec::new() });
            }
        }
        true
    }

    /// Forgets what was measured under other settings.
    pub fn restart(&mut self) {
        self.samples.clear();
        self.splits.clear();
        self.rounds = 0;
        self.failures = None;
        self.previous = None;
        self.versus_previous = None;
        self.record.accepted_error = 0.0;
        self.record.is_checked_at_these_settings = false;
    }

    /// An approximate variant is judged anew by another budget.
    pub fn hold_to(&mut self, budget: Limits) {
        if let Ok(loaded) = &mut self.watched.loaded
            && loaded.variant.budget != budget
        {
            loaded.set_budget(budget);
            if loaded.variant.fidelity == Fidelity::Approximate {
                self.forget_verdict();
            }
        }
    }

    /// The rounds from one pause of a user's kernel to the next, if it has any. The window itself disturbs
    /// a live race, so only those at even intervals are taken for the kernel's.
    pub fn pause_period(&self) -> Option<usize> {
        self.watched.loaded.as_ref().ok().filter(|loaded| is_on_trial(loaded))?;
        let times = kernel_times(&Vec::from(self.samples.clone()));
        let pauses = Pauses::among(&times, 1)
            .filter(|pauses| pauses.recur() && pauses.is_regular && !pauses.may_be_a_slower_core(1))?;
        Some(pauses.period.round() as usize)
    }

    pub fn forget_verdict(&mut self) {
        self.record = Record::default();
    }

    /// Puts a user's variant through the quick part of `check`, once on this frame, and on a small
    /// one at each new setting, since a stand-in for the reference holds it to nothing.
    pub fn check_once(
        &mut self,
        engine: &mut Engine,
        experiment: &Experiment,
        reference: &LoadedVariant,
        task: &Task,
    ) -> Result<()> {
        let is_due = !self.record.is_checked_at_these_settings && self.record.violation.is_none();
        let Some(loaded) = self.watched.loaded.as_ref().ok().filter(|loaded| is_on_trial(loaded) && is_due)
        else {
            return Ok(());
        };
        let small = small_task_at(experiment, &task.job.params).ok();
        let whole = (!self.record.is_checked).then(|| task.job.clone());
        let list = Checklist {
            cases: Vec::from_iter(small.map(|small| Case { label: "a small frame".into(), job: small.job })),
            probes: Probe::quick(experiment)
                .into_iter()
                .map(|probe| Probe { params: task.job.params.clone(), ..probe })
                .collect(),
            own_frame: whole.map(|job| Case { label: format!("a frame of {}", job.size), job }),
            lenient: true,
            ..Checklist::default()
        };
        let findings = check(engine, experiment, reference, &[loaded], list, &mut |_, _| true)?;
        self.record.violation = findings.first().and_then(|finding| finding.violation());
        self.record.is_checked = true;
        self.record.is_checked_at_these_settings = true;
        Ok(())
    }

    /// One that cannot run lacks none.
    pub fn has_fewer_samples_than(&self, wanted: usize) -> bool {
        self.samples.len() < wanted && self.watched.loaded.is_ok() && self.failures.is_none()
    }

    /// Whether its device needs more calls for a true time than every frame could spare.
    pub fn is_slow_to_time(&self, engine: &Engine) -> bool {
        self.watched.loaded.as_ref().is_ok_and(|loaded| loaded.lengthened(engine, Batch::ONCE) != Batch::ONCE)
    }

    /// Returns the outputs of a call on the task. If the round `is_timed`, that adds a sample.
    pub fn run(&mut self, engine: &mut Engine, task: &Task, is_timed: bool) -> Result<Outputs> {
        let loaded = self.watched.get()?;
        if let Some((MAX_FAILURES.., cause)) = &self.failures {
            return Err(cause.clone());
        }
        let is_quick = self.samples.back().is_some_and(|last| last.kernel() < QUICK_MS);
        let warm_ups = self
            .samples
            .back()
            .map_or(0, |last| (WARMING_MS / last.kernel()) as usize)
            .clamp(1, MOST_WARM_UPS);
        let batch = Batch {
            warm_ups: if is_quick && loaded.variant.processor() == Processor::Cpu { warm_ups } else { 0 },
            ..Batch::ONCE
        };
        let start = Instant::now();
        let wants_split = is_timed && (is_quick || self.rounds.is_multiple_of(SPLIT_PERIOD));
        let turn = Turn { task, batch, label: &self.label, is_timed, is_new: self.rounds == 0 };
        self.rounds += usize::from(is_timed);
        let ran = turn.take(engine, loaded).and_then(|(mut workspace, sample)| {
            let split = if wants_split { loaded.split(engine, &mut workspace)? } else { None };
            split.iter().for_each(|split| profile::record_passes(&self.label, loaded.pass_names(), split));
            Ok((workspace.outputs, sample, split))
        });
        let (outputs, sample, split) = ran.inspect_err(|cause| {
            let earlier = self.failures.take().map_or(0, |(count, _)| count);
            self.failures =
                Some((if start.elapsed() > HANG { MAX_FAILURES } else { earlier + 1 }, cause.clone()));
        })?;
        self.failures = None;
        if !is_timed {
            return Ok(outputs);
        }
        // Times by two clocks do not mix.
        self.samples.retain(|earlier| earlier.device.is_some() == sample.device.is_some());
        if self.samples.len() == WINDOW {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
        self.splits.extend(split);
        self.splits.drain(..self.splits.len().saturating_sub(WINDOW / SPLIT_PERIOD));

        if let Some(mut previous) = self.previous.take()
            && let Ok((_, old)) = (Turn { is_new: false, ..turn }).take(engine, &mut previous.loaded)
        {
            previous.before.push(old);
            previous.after.push(sample);
            if previous.before.len() % 5 == 1 {
                self.versus_previous =
                    Ratio::paired(&kernel_times(&previous.before), &kernel_times(&previous.after));
            }
            self.previous = (previous.before.len() <= WINDOW / 2).then_some(previous);
        }
        Ok(outputs)
    }

    /// Bounds are slow to work out, so a user's variant is held to its own whenever its error grows.
    pub fn accuracy(
        &mut self,
        experiment: &Experiment,
        task: &Task,
        got: &Outputs,
        want: &Outputs,
        scrutiny: Scrutiny,
    ) -> Result<Accuracy> {
        let loaded = self.watched.get()?;
        let promise = experiment.promise(&loaded.variant);
        let record = &mut self.record;
        let mut accuracy = experiment.compare(
            task,
            got,
            want,
            if scrutiny == Scrutiny::Thorough { promise } else { Promise::None },
        )?;
        let has_grown = accuracy.differing > 0
            && (accuracy.largest() > record.accepted_error || promise == Promise::Exact);
        if is_on_trial(loaded) && record.violation.is_none() {
            if scrutiny == Scrutiny::Reference && has_grown {
                accuracy = experiment.compare(task, got, want, promise)?;
                record.accepted_error = accuracy.largest();
            }
            record.violation.clone_from(&accuracy.violation);
        }
        record.violation.iter().for_each(|how| accuracy.violate(|| how.clone()));
        Ok(accuracy)
    }
}

/// Whether it is a user's, and makes a promise.
fn is_on_trial(loaded: &LoadedVariant) -> bool {
    !loaded.variant.is_built_in && loaded.variant.fidelity != Fidelity::Flawed
}

/// What a variant does in one round.
#[derive(Clone, Copy)]
struct Turn<'a> {
    task: &'a Task,
    batch: Batch,
    label: &'a str,
    is_timed: bool,
    /// It is the first at these settings.
    is_new: bool,
}

impl Turn<'_> {
    fn take(self, engine: &mut Engine, loaded: &mut LoadedVariant) -> Result<(Workspace, Sample)> {
        puffin::profile_scope!("variant", self.label);
        let mut workspace = Workspace::to_overwrite(self.task);
        workspace.join(&engine.live_memory);
        let is_known_to_write_all = loaded.variant.is_built_in && loaded.variant.fidelity != Fidelity::Flawed;
        let start = if is_known_to_write_all { Start::AsLeft } else { Start::Poisoned };
        let mut sample = loaded.sample(engine, &mut workspace, start, self.batch)?;
        if let Some(shared) = workspace.shared_memory() {
            engine.live_memory = shared;
        }
        if self.is_timed && loaded.is_on_a_device() {
            if self.is_new || loaded.timing().call().is_none() {
                loaded.study(engine, &mut workspace)?;
                sample = loaded.sample(engine, &mut workspace, start, self.batch)?;
            }
            let batch = loaded.lengthened(engine, self.batch);
            if batch != self.batch {
                let Sample { upload, readback, total, .. } = sample;
                sample = Sample {
                    upload,
                    readback,
                    total,
                    ..loaded.sample_resident(engine, &mut workspace, batch)?
                };
            }
        }
        profile::record(self.label, loaded.variant.processor(), sample);
        Ok((workspace, sample))
    }
}
