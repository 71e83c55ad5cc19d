//! One variant in the live race: its latest times, its failures, and what has been held against it.

use std::collections::VecDeque;
use std::sync::Weak;

use super::lanes;
use super::previous::Previous;
use super::watched::{Reload, WatchedVariant};
use crate::compare::{Accuracy, Fidelity, Limits};
use crate::data::{Outputs, Task};
use crate::engine::assemble::Extent;
use crate::engine::check::{Checklist, Probe, check};
use crate::engine::history::History;
use crate::engine::judge::{Rigour, Solved, assess};
use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::engine::{ceilings, pausing};
use crate::error::{Error, Result};
use crate::measure::thresholds::batch::QUICK_CALL;
use crate::measure::thresholds::live::*;
use crate::measure::thresholds::pauses::SEARCH_SHARE;
use crate::measure::thresholds::rounds::DEFAULT_BUDGET;
use crate::measure::{Pauses, Sample, Time, kernel_times};
use crate::runtime::phases::{Phases, Split, Start};
use crate::runtime::worker::SharedArrays;
use crate::runtime::{Batch, Workspace};
use crate::variant::{Case, Experiment, SMALL_AND_ODD};

pub struct LiveVariant {
    pub watched: WatchedVariant,
    pub label: String,
    /// From the latest timed rounds.
    pub samples: VecDeque<Sample>,
    pub splits: VecDeque<Split>,
    /// The batch of the last of those.
    pub batch: Batch,
    pub history: History,
    /// The timed rounds at these settings.
    rounds: usize,
    pub previous: Option<Previous>,
    /// It kept its promise until the reference was edited, and has not changed since.
    pub predates_the_reference: bool,
    /// How often in a row it has broken down, and why it last did.
    failures: Option<(usize, Error)>,
    record: Record,
}

/// What is known of a user's variant, until it or the reference changes.
#[derive(Default)]
struct Record {
    is_checked: bool,
    is_checked_at_these_settings: bool,
    violation: Option<String>,
    /// The largest error that has been found to keep its promise at these settings.
    accepted_error: f64,
    /// The time of a copy, if it has one, with the size of job that this was measured for.
    copy: Option<(Extent, Option<Time>)>,
    /// The calls from one of its pauses to the next, or 1 if it has none. Nothing until that has been looked into.
    calls_between_pauses: Option<usize>,
    /// When it had its first timed round.
    first_timed: Option<Time>,
}

/// What all turns of one round share.
pub struct Turn<'a> {
    pub engine: &'a mut Engine,
    pub task: &'a Task,
    /// The memory that workers share, which is kept from one frame to the next.
    pub shared: &'a mut Weak<SharedArrays>,
    /// Without this, each variant makes a single call, for its outputs alone.
    pub is_timed: bool,
    /// How long searches for pauses have taken. Each is done only once, so it does not put the next timed round off.
    pub searched: Time,
}

impl LiveVariant {
    pub fn new(engine: &mut Engine, experiment: &Experiment, spec: &str) -> Self {
        Self {
            watched: WatchedVariant::new(engine, experiment, spec),
            label: String::new(),
            samples: VecDeque::new(),
            splits: VecDeque::new(),
            batch: Batch::ONCE,
            history: History::default(),
            rounds: 0,
            previous: None,
            predates_the_reference: false,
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
                if let Some(old) = old {
                    // A version that was wrong, or broke down, leaves the one before it as the rival.
                    if self.record.violation.is_none() && self.failures.is_none() {
                        self.previous = Some(Previous::new(*old));
                    }
                    self.predates_the_reference = false;
                }
                self.restart();
                self.forget_verdict();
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
        self.previous.iter_mut().for_each(Previous::restart);
        self.record.accepted_error = 0.0;
        self.record.is_checked_at_these_settings = false;
    }

    /// It is judged anew, since the reference has been edited.
    pub fn follow_the_reference(&mut self, is_the_reference: bool) {
        self.predates_the_reference |=
            !is_the_reference && self.record.is_checked && self.record.violation.is_none();
        self.forget_verdict();
    }

    fn forget_verdict(&mut self) {
        self.record = Record::default();
    }

    /// An approximate variant is judged anew by another budget.
    pub fn hold_to(&mut self, budget: Limits) {
        if let Ok(loaded) = &mut self.watched.loaded
            && loaded.variant.budget != budget
        {
            loaded.variant.budget = budget;
            if loaded.variant.fidelity == Fidelity::Approximate {
                self.forget_verdict();
            }
        }
    }

    /// Puts a user's variant through the quick part of `check`: once on this frame, and on small frames at each
    /// new setting. A slow reference has a stand-in, so the rounds alone might never hold it to its promise.
    pub fn check_once(
        &mut self,
        engine: &mut Engine,
        experiment: &Experiment,
        reference: &LoadedVariant,
        (task, file): (&Task, Option<&str>),
    ) -> Result<()> {
        let Ok(loaded) = &self.watched.loaded else { return Ok(()) };
        if !loaded.variant.needs_checking()
            || self.record.is_checked_at_these_settings
            || self.record.violation.is_some()
        {
            return Ok(());
        }
        puffin::profile_scope!("check", &self.label);
        let mut list = Checklist { probes: Probe::quick(experiment), lenient: true, ..Checklist::default() };
        for probe in &mut list.probes {
            probe.params = task.job.params.clone();
        }
        if let Ok(small) = experiment.scene_task(SMALL_AND_ODD, &task.job.params) {
            list.cases.push(Case { label: "a small frame".into(), job: small.job });
        }
        if !self.record.is_checked {
            list.own_frame = Some(Case {
                label: file.map_or_else(|| format!("a frame of {}", task.job.size), Into::into),
                job: task.job.clone(),
            });
        }
        self.record.violation =
            check(engine, experiment, reference, &[loaded], list, &mut |_, _| true)?[0].violation();
        self.record.is_checked = true;
        self.record.is_checked_at_these_settings = true;
        Ok(())
    }

    /// Whether it has loaded, and has not been given up.
    pub fn will_run(&self) -> bool {
        self.watched.loaded.is_ok() && !matches!(self.failures, Some((MAX_FAILURES.., _)))
    }

    /// Whether it runs, and has too few samples yet for a verdict.
    pub fn wants_samples(&self) -> bool {
        self.samples.len() < EAGER_ROUNDS && self.watched.loaded.is_ok() && self.failures.is_none()
    }

    /// Whether more rounds on the same frame would settle its figures, or how it stands against its last version.
    pub fn is_unsettled(&self) -> bool {
        let is_racing_its_past =
            self.record.violation.is_none() && self.previous.as_ref().is_some_and(Previous::is_unsettled);
        let can_repeat = self.watched.loaded.as_ref().is_ok_and(|loaded| !loaded.variant.keeps_state());
        can_repeat
            && self.failures.is_none()
            && (self.wants_samples() || self.awaits_its_search() || is_racing_its_past)
    }

    /// Whether pauses could hide among its untimed calls, and have not been looked for.
    fn awaits_its_search(&self) -> bool {
        self.record.calls_between_pauses.is_none()
            && self.batch.warm_ups > 0
            && self.watched.loaded.as_ref().is_ok_and(|loaded| pausing::can_pause(&loaded.variant))
    }

    /// Returns the outputs of its call on the round's task. In a timed round, that adds a sample.
    pub fn run(&mut self, turn: &mut Turn) -> Result<Outputs> {
        self.watched.get()?;
        if let Some((MAX_FAILURES.., cause)) = &self.failures {
            return Err(cause.clone());
        }
        let start = turn.engine.clock.now();
        let outputs = if self.watched.get()?.variant.keeps_state() {
            self.take_its_one_call(turn)
        } else {
            self.take_turn(turn)
        };
        let earlier_failures = self.failures.take().map_or(0, |(count, _)| count);
        if let Err(cause) = &outputs {
            let has_hung = turn.engine.clock.now() - start > HANG;
            self.failures = Some((if has_hung { MAX_FAILURES } else { earlier_failures + 1 }, cause.clone()));
        }
        outputs
    }

    /// A kernel that keeps state is called once on each frame, however often that is raced. That call is its sample.
    fn take_its_one_call(&mut self, turn: &mut Turn) -> Result<Outputs> {
        if let Some(outputs) = self.history.current() {
            return Ok(outputs.clone());
        }
        puffin::profile_scope!("variant", &self.label);
        let loaded = self.watched.get()?;
        // The study makes many calls, so it can only come before the state is started.
        if loaded.is_on_a_device() && self.history.starts_on(turn.task) && loaded.timing().call.is_none() {
            let workspace = &mut Workspace::new(turn.task);
            loaded.call(turn.engine, workspace)?;
            loaded.study(turn.engine, workspace)?;
        }
        let (workspace, sample) = self.history.call(turn.engine, loaded, turn.task, turn.shared)?;
        lanes::record(&self.label, loaded.variant.processor(), sample, &[]);
        self.keep(sample);
        Ok(workspace.outputs)
    }

    fn take_turn(&mut self, turn: &mut Turn) -> Result<Outputs> {
        // The search for pauses takes a moment, so it waits until the first figures are on show.
        let is_search_due = turn.is_timed && {
            let now = turn.engine.clock.now();
            let waited = now - *self.record.first_timed.get_or_insert(now);
            self.awaits_its_search() && (self.rounds > EAGER_ROUNDS || waited > SEARCH_DELAY)
        };
        let loaded = self.watched.get()?;
        let last_call = self.samples.back().map(Sample::kernel);
        if is_search_due && let Some(call) = last_call {
            let start = turn.engine.clock.now();
            let calls = turn.calls_between_pauses(loaded, call)?;
            turn.searched += turn.engine.clock.now() - start;
            self.record.calls_between_pauses = Some(calls);
            if calls > 1 {
                self.samples.clear();
            }
        }
        let least_calls = self.record.calls_between_pauses.unwrap_or(1);
        let (mut workspace, sample, batch) = turn.sample(loaded, &self.label, last_call, least_calls)?;
        let split = self.splits.back().into_iter().flatten().map(Sample::kernel);
        let passes: Vec<_> = loaded.conditions.passes.iter().map(String::as_str).zip(split).collect();
        lanes::record(&self.label, loaded.variant.processor(), sample, &passes);
        if !turn.is_timed {
            return Ok(workspace.outputs);
        }

        if (sample.kernel() < QUICK_CALL || self.rounds.is_multiple_of(SPLIT_PERIOD))
            && let Some(split) = loaded.split(turn.engine, &mut workspace)?
        {
            push_keeping(&mut self.splits, split, WINDOW / SPLIT_PERIOD);
        }
        self.rounds += 1;
        self.batch = batch;
        self.keep(sample);
        if self.record.violation.is_none()
            && let Some(previous) = &mut self.previous
        {
            previous.race(sample, |loaded, last_call| {
                let label = format!("{}, its last version", self.label);
                Ok(turn.sample(loaded, &label, Some(last_call), least_calls)?.1)
            });
        }
        Ok(workspace.outputs)
    }

    fn keep(&mut self, sample: Sample) {
        // Times by two clocks do not mix.
        self.samples.retain(|earlier| earlier.device.is_some() == sample.device.is_some());
        push_keeping(&mut self.samples, sample, WINDOW);
    }

    /// The rounds from one pause to the next, for a kernel too slow to be searched for them. Each of its
    /// samples is a single call, so its pauses show in those.
    pub fn rounds_between_pauses(&self) -> Option<usize> {
        if self.batch != Batch::ONCE || !self.watched.loaded.as_ref().ok()?.variant.needs_checking() {
            return None;
        }
        period_of_pauses(&kernel_times(&Vec::from(self.samples.clone())), 1)
    }

    /// The time of a copy on a user's variant's device, which tells whether the variant's time can be true.
    pub fn copy_time(&mut self, engine: &mut Engine, frame: &Solved) -> Option<Time> {
        let loaded = self.watched.loaded.as_ref().ok()?;
        if !loaded.variant.needs_checking()
            || (loaded.conditions.software_adapter && !loaded.conditions.has_own_device)
        {
            return None;
        }
        let extent = Extent::of(frame);
        self.record.copy.take_if(|(measured, _)| {
            measured.size != extent.size || extent.bytes_moved < measured.bytes_moved / 2
        });
        let &mut (measured, time) = self.record.copy.get_or_insert_with(|| {
            let mut workspace = Workspace::new(&frame.task);
            workspace.outputs = frame.want.clone();
            (extent, ceilings::copy_time(engine, loaded, workspace))
        });
        // A list's length changes from frame to frame.
        Some(time? * extent.bytes_moved as f64 / measured.bytes_moved as f64)
    }

    /// Judges its outputs. Once a user's variant has broken its promise, it stays wrong until its file changes.
    pub fn accuracy(
        &mut self,
        experiment: &Experiment,
        (frame, file): (&Solved, Option<&str>),
        got: &Outputs,
        mut rigour: Rigour,
    ) -> Result<Accuracy> {
        puffin::profile_scope!("errors", &self.label);
        let variant = &self.watched.get()?.variant;
        let record = &mut self.record;
        let is_on_trial = variant.needs_checking() && record.violation.is_none();
        if let Rigour::IfErrorExceeds(_) = rigour {
            rigour =
                if is_on_trial { Rigour::IfErrorExceeds(record.accepted_error) } else { Rigour::MeasureOnly };
        }
        let mut accuracy = assess(experiment, variant, frame, got, rigour)?;
        if is_on_trial {
            let on_its_file = |how| file.map(|file| format!("on {file}, ")).unwrap_or_default() + how;
            record.violation = accuracy.violation.take().as_deref().map(on_its_file);
            if rigour != Rigour::MeasureOnly {
                record.accepted_error = record.accepted_error.max(accuracy.largest());
            }
        }
        if let Some(how) = &record.violation {
            accuracy.violate(|| how.clone());
        }
        Ok(accuracy)
    }
}

impl Turn<'_> {
    /// Calls a kernel on the round's task. In a timed round it gets the batch that a benchmark would give it, going
    /// by its `last_call`, with `least_calls` timed ones or more.
    fn sample(
        &mut self,
        loaded: &mut LoadedVariant,
        label: &str,
        last_call: Option<Time>,
        least_calls: usize,
    ) -> Result<(Workspace, Sample, Batch)> {
        puffin::profile_scope!("variant", label);
        let mut workspace = Workspace::to_overwrite(self.task);
        workspace.join(self.shared);
        let start = if loaded.variant.policy.writes_every_output { Start::AsLeft } else { Start::Poisoned };
        let mut batch = Batch::ONCE;
        if self.is_timed {
            if loaded.is_on_a_device() && (last_call.is_none() || loaded.timing().call.is_none()) {
                loaded.sample(self.engine, &mut workspace, start, batch)?;
                loaded.study(self.engine, &mut workspace)?;
            }
            if let Some(call) = last_call.or(loaded.timing().call) {
                batch = loaded.lengthened(self.engine, Batch::hot(call));
            }
            batch.calls = batch.calls.max(least_calls);
        }
        let sample = {
            puffin::profile_scope_if!(batch != Batch::ONCE, "warm-ups and batch", label);
            loaded.sample(self.engine, &mut workspace, start, batch)?
        };
        if let Some(shared) = workspace.shared_memory() {
            *self.shared = shared;
        }
        Ok((workspace, sample, batch))
    }

    /// Searches as a benchmark does, since a pause can hide among a sample's untimed calls. Returns 1 if there are none.
    fn calls_between_pauses(&mut self, loaded: &mut LoadedVariant, call: Time) -> Result<usize> {
        puffin::profile_scope!("search for pauses");
        let workspace = &mut Workspace::to_overwrite(self.task);
        workspace.join(self.shared);
        let batch = Batch { warm_ups: 0, ..Batch::hot(call) };
        let search = |phases: &mut Phases| {
            pausing::times_in_a_row(
                phases,
                batch,
                call,
                [DEFAULT_BUDGET, DEFAULT_BUDGET * SEARCH_SHARE],
                &mut |_, _| true,
            )
        };
        Ok(period_of_pauses(&loaded.with_phases(self.engine, workspace, search)?, batch.calls).unwrap_or(1))
    }
}

/// In calls, of which each of the `times` has `calls`. The window itself disturbs a live race, so only pauses at even
/// intervals are taken for the kernel's.
fn period_of_pauses(times: &[f64], calls: usize) -> Option<usize> {
    let pauses = Pauses::among(times, calls)?;
    (pauses.recur() && pauses.is_regular && !pauses.may_be_a_slower_core())
        .then(|| (pauses.period * calls as f64).round() as usize)
}

fn push_keeping<T>(latest: &mut VecDeque<T>, value: T, most: usize) {
    latest.push_back(value);
    latest.drain(..latest.len().saturating_sub(most));
}
