//! The live race: one round on each frame of a video, with every variant kept up to date with its files.
//!
//! It takes the same samples as a benchmark, judges outputs by the same promises, and makes its results in the
//! same way. It differs in its pace. The frames must keep moving, so only some rounds are timed when warm-ups
//! and batches are dear, a slow reference has a stand-in, and the figures are over the last rounds only.

mod lanes;
mod previous;
mod sequence;
mod snapshot;
#[cfg(test)]
mod tests;
mod variant;
mod watched;

use std::sync::{Arc, Weak};

pub use lanes::PASS_MARK;
pub use snapshot::{Ran, ReferenceEdit, ReferenceView, Snapshot, VariantState, VersusPrevious};
pub use watched::SavedText;

use self::previous::{EarlierReference, Previous};
use self::sequence::Sequence;
use self::variant::{LiveVariant, Turn};
use self::watched::{Reload, WatchedVariant};
use super::assemble::{self, Extent, Observations};
use super::check::require_a_sound_reference;
use super::history::{History, has_state};
use super::judge::{Rigour, Solved};
use super::loaded::LoadedVariant;
use super::results::{self, Detail, Measurement};
use super::rounds::shuffled;
use super::state::Engine;
use crate::compare::{Accuracy, Limits};
use crate::data::{Frame, Outputs, Task};
use crate::error::Result;
use crate::measure::thresholds::live::*;
use crate::measure::{FasterCores, Sample, Time, kernel_times};
use crate::runtime::worker::SharedArrays;
use crate::runtime::{Batch, Declared};
use crate::variant::{Experiment, LimitsFrom, REFERENCE, labels};

/// What is wanted of one round.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Wishes {
    /// The user's error budget.
    pub accept: Limits,
    /// An index into the experiment's views.
    pub view: usize,
    /// No frame is waiting, so the round is timed whatever that costs.
    pub is_paused: bool,
    /// The reference runs however slow it is, every promise is looked at, and the figures are worked out anew.
    pub is_thorough: bool,
}

pub struct LiveRace {
    pub experiment: Arc<Experiment>,
    variants: Vec<LiveVariant>,
    /// Its file is watched whether it is among the variants or not.
    reference: WatchedVariant,
    earlier_reference: Option<EarlierReference>,
    stand_in: Option<LoadedVariant>,
    figures: Option<Figures>,
    /// Whether anything can be held to the reference, once that has been looked into.
    soundness: Option<Result<()>>,
    /// No round is timed before the engine's clock shows this.
    next_timed_round: Time,
    /// The last round's frame, and whether any frame has been dropped since the last timed round.
    last_frame: Option<usize>,
    is_behind: bool,
    shared: Weak<SharedArrays>,
    /// Only a job with state needs these two.
    sequence: Sequence,
    right_history: History,
}

struct Figures {
    results: Arc<Vec<Measurement>>,
    taken: Time,
    /// For each variant, whether it ran, and if so whether it kept its promise.
    standing: Vec<Option<bool>>,
}

impl LiveRace {
    /// A race with no variants yet.
    pub fn new(engine: &mut Engine, experiment: Arc<Experiment>) -> Self {
        let reference = WatchedVariant::new(engine, &experiment, REFERENCE);
        Self {
            experiment,
            variants: Vec::new(),
            reference,
            earlier_reference: None,
            stand_in: None,
            figures: None,
            soundness: None,
            next_timed_round: Time::ZERO,
            last_frame: None,
            is_behind: false,
            shared: Weak::new(),
            sequence: Sequence::default(),
            right_history: History::default(),
        }
    }

    /// Whether that is its own experiment, with at most some more variants.
    pub fn can_go_on_as(&self, experiment: &Experiment) -> bool {
        let own = &self.experiment;
        Arc::ptr_eq(&own.definition, &experiment.definition) && own.is_trusted == experiment.is_trusted
    }

    /// Races these variants from now on. One that was in the race already keeps its last good version, and also
    /// its times unless the race `has_new_settings`.
    pub fn line_up(&mut self, engine: &mut Engine, specs: &[String], has_new_settings: bool) {
        let mut earlier = std::mem::take(&mut self.variants);
        for (spec, label) in specs.iter().zip(labels(specs)) {
            let mut variant = match earlier.iter().position(|variant| variant.watched.spec == *spec) {
                Some(index) => earlier.remove(index),
                None => LiveVariant::new(engine, &self.experiment, spec),
            };
            variant.label = label;
            if has_new_settings {
                variant.restart();
            }
            self.variants.push(variant);
        }
        self.figures = None;
        self.soundness = None;
        self.next_timed_round = Time::ZERO;
        if has_new_settings {
            self.start_afresh();
        }
    }

    /// Whether its outputs depend on earlier frames.
    pub fn has_state(&self) -> bool {
        let watched = self.variants.iter().map(|variant| &variant.watched).chain([&self.reference]);
        has_state(&self.experiment, watched.filter_map(|watched| watched.loaded.as_ref().ok()))
    }

    /// Whether its state comes from every frame since the first, and from no other, once it has run on this one.
    pub fn has_played_all_before(&self, frame: usize) -> bool {
        self.sequence.is_whole_at(frame)
    }

    /// Whether it has no state yet.
    pub fn is_fresh(&self) -> bool {
        self.sequence.is_empty()
    }

    /// Forgets all state, so that the next frame is every variant's first.
    pub fn start_afresh(&mut self) {
        self.sequence = Sequence::default();
        self.right_history = History::default();
        self.earlier_reference.iter_mut().for_each(|earlier| earlier.history = History::default());
        self.variants.iter_mut().for_each(|variant| variant.history = History::default());
    }

    /// Moves every history on, unless this frame is the last round's. All start afresh together, since a variant
    /// with a shorter history than the reference's would seem wrong.
    fn go_on_to(&mut self, frame: usize) {
        let has_a_newcomer =
            self.variants.iter().any(|variant| variant.will_run() && variant.history.current().is_none());
        if has_a_newcomer || self.sequence.starts_again_at(frame) {
            self.start_afresh();
        }
        if self.sequence.move_to(frame) {
            self.right_history.advance();
            self.earlier_reference.iter_mut().for_each(|earlier| earlier.history.advance());
            self.variants.iter_mut().for_each(|variant| variant.history.advance());
        }
    }

    /// Reads again whichever files have changed, and tells whether any had.
    pub fn reload(&mut self, engine: &mut Engine) -> bool {
        let reference = self.reference.reload(engine, &self.experiment);
        let mut has_changed = !matches!(reference, Reload::Unchanged);
        let was_sound = self.soundness.take_if(|_| has_changed).is_none_or(|soundness| soundness.is_ok());
        for variant in &mut self.variants {
            has_changed |= variant.reload(engine, &self.experiment);
        }
        if let Reload::Replaced(Some(old)) = reference {
            for variant in &mut self.variants {
                variant.follow_the_reference(self.experiment.is_the_reference(&variant.watched.spec));
            }
            if was_sound {
                self.earlier_reference = Some(EarlierReference { loaded: *old, history: History::default() });
            }
        }
        if has_changed {
            self.figures = None;
            self.start_afresh();
        }
        has_changed
    }

    /// Runs every variant on the `task` that was made from `frame`.
    pub fn round(
        &mut self,
        engine: &mut Engine,
        frame: &Arc<Frame>,
        mut task: Task,
        wishes: Wishes,
    ) -> Result<Snapshot> {
        let experiment = &Arc::clone(&self.experiment);
        task.job.is_live = true;
        let is_sound = self.check_what_is_new(engine, &task, frame.name.as_deref(), wishes.accept)?;
        self.is_behind |= self.last_frame.replace(frame.index).is_some_and(|last| frame.index > last + 1);
        if self.has_state() {
            self.go_on_to(frame.index);
        }
        let (runs, is_timed) = self.take_turns(engine, &task, wishes.is_paused);
        let needs_a_stand_in =
            !wishes.is_thorough && experiment.definition.reference_steps(&task.job) > MOST_REFERENCE_STEPS;
        let name = if needs_a_stand_in { &experiment.stand_in } else { REFERENCE };
        let solved = Solved { want: self.outputs_of(engine, name, &task, &runs)?, task };
        let Solved { task, want } = &solved;
        // A stand-in has errors too, so nobody is held to a promise against it.
        let rigour = if wishes.is_thorough {
            Rigour::Full
        } else if needs_a_stand_in {
            Rigour::MeasureOnly
        } else {
            Rigour::IfErrorExceeds(0.0)
        };

        let edit = self.edit_of_the_reference(engine, &solved, wishes.view);

        puffin::profile_scope!("compare");
        let view_of = |outputs: &Outputs| {
            puffin::profile_scope!("view");
            experiment.definition.view(wishes.view, &task.job, outputs, want)
        };
        let right_view = view_of(want)?;
        let mut states = Vec::new();
        for (variant, run) in self.variants.iter_mut().zip(runs) {
            let ran = run.and_then(|mut outputs| {
                let is_same = outputs.share_with(want);
                let can_be_compared = is_sound && !(needs_a_stand_in && variant.watched.spec == name);
                let accuracy = if can_be_compared {
                    variant.accuracy(experiment, (&solved, frame.name.as_deref()), &outputs, rigour)?
                } else {
                    Accuracy::not_measured()
                };
                let view = if is_same { right_view.clone() } else { view_of(&outputs)? };
                let kernel_ms =
                    if is_timed { variant.samples.back().map(|sample| sample.kernel().ms()) } else { None };
                Ok(Ran { outputs, view, accuracy, kernel_ms })
            });
            states.push(state_of(experiment, variant, ran));
        }
        Ok(Snapshot {
            generation: 0,
            experiment: Arc::clone(experiment),
            frame: Arc::clone(frame),
            results: self.figures(engine, &solved, &states, wishes.is_thorough),
            reference: ReferenceView {
                name: name.into(),
                view: right_view,
                outputs: want.clone(),
                hash: self.reference.get()?.hash(),
                stale: self.reference.stale.clone(),
                edit,
            },
            is_unsettled: self.variants.iter().any(LiveVariant::is_unsettled),
            job: solved.task.job,
            variants: states,
        })
    }

    /// Compares the reference with its version before the last edit, if there is one and it runs.
    fn edit_of_the_reference(
        &mut self,
        engine: &mut Engine,
        Solved { task, want }: &Solved,
        view: usize,
    ) -> Option<ReferenceEdit> {
        let (experiment, has_state) = (&self.experiment, self.has_state());
        let earlier = self.earlier_reference.as_mut()?;
        let compared = earlier.outputs(engine, experiment, task, has_state).and_then(|before| {
            let accuracy =
                experiment.compare(task, want, &before, experiment.promise(&earlier.loaded.variant))?;
            Ok(ReferenceEdit {
                earlier: experiment.definition.view(view, &task.job, &before, want)?,
                outputs: before,
                accuracy,
            })
        });
        compared.inspect_err(|_| self.earlier_reference = None).ok()
    }

    /// Checks each user's variant that is new, or at a new setting. Returns whether the reference is sound.
    fn check_what_is_new(
        &mut self,
        engine: &mut Engine,
        task: &Task,
        file: Option<&str>,
        accept: Limits,
    ) -> Result<bool> {
        let experiment = &self.experiment;
        let reference = self.reference.get().map_err(|cause| cause.about(REFERENCE))?;
        let look_into_it = || require_a_sound_reference(engine, experiment, reference, task);
        if self.soundness.get_or_insert_with(look_into_it).is_err() {
            return Ok(false);
        }
        for variant in &mut self.variants {
            if experiment.definition.limits_from() == LimitsFrom::Budget {
                variant.hold_to(accept);
            }
            variant.check_once(engine, experiment, reference, (task, file))?;
        }
        Ok(true)
    }

    /// Returns each variant's outputs, and whether the round was timed.
    fn take_turns(
        &mut self,
        engine: &mut Engine,
        task: &Task,
        is_paused: bool,
    ) -> (Vec<Result<Outputs>>, bool) {
        puffin::profile_scope!("race");
        let start = engine.clock.now();
        let is_timed = is_paused
            || start >= self.next_timed_round
            || self.variants.iter().any(|variant| variant.wants_samples() || variant.is_unsettled());
        let has_state = self.has_state();
        let mut searched = Time::ZERO;
        let mut take_turn = |variant: &mut LiveVariant| {
            let task = &variant.history.fed(&self.experiment, task)?;
            let turn = &mut Turn { engine, task, shared: &mut self.shared, is_timed, searched: Time::ZERO };
            let outputs = variant.run(turn)?;
            searched += turn.searched;
            if has_state {
                variant.history.keep(task, &outputs);
            }
            Ok(outputs)
        };
        let order = shuffled(self.variants.len());
        let mut runs: Vec<_> =
            order.into_iter().map(|index| (index, take_turn(&mut self.variants[index]))).collect();
        runs.sort_by_key(|(index, _)| *index);
        if is_timed && self.variants.iter().any(|variant| variant.batch != Batch::ONCE) {
            let now = engine.clock.now();
            let last_samples = self.variants.iter().filter_map(|variant| variant.samples.back());
            let spent_on_timing =
                last_samples.fold(now - start - searched, |time, sample| time - sample.total);
            let mut period = spent_on_timing / TIMING_SHARE;
            if std::mem::take(&mut self.is_behind) {
                period = period.max((spent_on_timing / TIMING_SHARE_WHEN_BEHIND).min(TIMED_ROUND_PERIOD));
            }
            self.next_timed_round = now - spent_on_timing + period;
        }
        (runs.into_iter().map(|(_, run)| run).collect(), is_timed)
    }

    /// The outputs of the reference or its stand-in, which need not run again if it is in the race.
    fn outputs_of(
        &mut self,
        engine: &mut Engine,
        name: &str,
        task: &Task,
        runs: &[Result<Outputs>],
    ) -> Result<Outputs> {
        let own_hash = self
            .reference
            .get()
            .ok()
            .map(|own| own.hash())
            .filter(|_| name == REFERENCE && !self.has_state());
        let is_the_same = |LiveVariant { watched, .. }: &LiveVariant| {
            let is_a_twin = |loaded: &LoadedVariant| Some(loaded.hash()) == own_hash;
            watched.spec == name
                || (watched.spec == self.experiment.reference_name
                    && watched.loaded.as_ref().is_ok_and(is_a_twin))
        };
        if let Some((_, Ok(outputs))) =
            self.variants.iter().zip(runs).find(|(variant, _)| is_the_same(variant))
        {
            return Ok(outputs.clone());
        }
        puffin::profile_scope!("reference", name);
        if self.has_state() {
            let (history, loaded) = (&mut self.right_history, self.reference.get()?);
            if let Some(outputs) = history.current() {
                return Ok(outputs.clone());
            }
            let called =
                history.call(engine, loaded, &history.fed(&self.experiment, task)?, &mut Weak::new());
            return Ok(called.map_err(|cause| cause.about(REFERENCE))?.0.outputs);
        }
        let loaded = match &mut self.stand_in {
            _ if name == REFERENCE => self.reference.get()?,
            Some(stand_in) => stand_in,
            none => none.insert(LoadedVariant::resolve(&self.experiment, name)?),
        };
        loaded.outputs(engine, task)
    }

    /// The results over the last rounds. They hold still for a while, unless a variant's standing changes.
    fn figures(
        &mut self,
        engine: &mut Engine,
        frame: &Solved,
        states: &[VariantState],
        are_due: bool,
    ) -> Arc<Vec<Measurement>> {
        let standing: Vec<_> =
            states.iter().map(|state| Some(state.ran.as_ref().ok()?.accuracy.passed)).collect();
        let running: Vec<usize> = (0..states.len()).filter(|&index| standing[index].is_some()).collect();
        // Only the rounds that all have run can be paired.
        let rounds = running.iter().map(|&index| self.variants[index].samples.len()).min().unwrap_or(0);
        if let Some(figures) = &self.figures
            && figures.standing == standing
            && engine.clock.now() - figures.taken < FIGURES_PERIOD
            && !are_due
            && rounds >= EAGER_ROUNDS
        {
            return Arc::clone(&figures.results);
        }
        puffin::profile_scope!("figures");
        let mut results = Vec::new();
        for (&index, samples) in running.iter().zip(self.paired_samples(&running, rounds)) {
            let variant = &mut self.variants[index];
            let copy_time = variant.copy_time(engine, frame);
            let (Ok(loaded), Ok(ran)) = (&variant.watched.loaded, &states[index].ran) else { continue };
            let experiment = &self.experiment;
            let promise = experiment.promise(&loaded.variant);
            let detail = Detail {
                colour: experiment.colour_of(&loaded.spec, states.iter().map(|state| &state.spec)),
                tolerance: experiment.definition.tolerance(&frame.task.job, &frame.want, promise),
                list: ran.outputs.usage,
                stale: variant.watched.stale.is_some(),
                predates_the_reference: variant.predates_the_reference,
                unranked: self.soundness.clone().and_then(Result::err).map(|cause| cause.to_string()),
                ..Detail::default()
            };
            let splits = vec![variant.splits.clone().into()];
            let seen = Observations {
                samples: vec![samples],
                splits,
                accuracy: ran.accuracy.clone(),
                copy_time,
                detail,
            };
            let mut result = assemble::measurement(experiment, loaded, Extent::of(frame), seen);
            result.detail.label.clone_from(&variant.label);
            results.push(result);
        }
        results::rank(&mut results);
        let results = Arc::new(results);
        self.figures = Some(Figures { results: Arc::clone(&results), taken: engine.clock.now(), standing });
        results
    }

    /// For each of the `running` variants, equally many samples from the last `rounds`.
    fn paired_samples(&self, running: &[usize], rounds: usize) -> Vec<Vec<Sample>> {
        let variants = running.iter().map(|&index| &self.variants[index]);
        let latest = |variant: &LiveVariant| {
            variant.samples.iter().skip(variant.samples.len() - rounds).copied().collect()
        };
        let all: Vec<Vec<Sample>> = variants.clone().map(latest).collect();
        // A median would leave a kernel's pauses out, unless each sample spans one.
        let span =
            variants.clone().filter_map(LiveVariant::rounds_between_pauses).max().unwrap_or(1).min(rounds);
        if span > 1 {
            let spanned = |samples: &Vec<Sample>| samples.chunks_exact(span).map(Sample::mean).collect();
            return all.iter().map(spanned).collect();
        }
        let times_on_the_processor = |(variant, samples): (&LiveVariant, &Vec<Sample>)| {
            if variant.watched.loaded.as_ref().is_ok_and(LoadedVariant::is_on_a_device) {
                Vec::new()
            } else {
                kernel_times(samples)
            }
        };
        match FasterCores::among(&variants.zip(&all).map(times_on_the_processor).collect::<Vec<_>>(), &[]) {
            Some(cores) => {
                all.iter().enumerate().map(|(index, samples)| cores.keep(index, samples)).collect()
            }
            None => all,
        }
    }
}

fn state_of(experiment: &Experiment, variant: &LiveVariant, ran: Result<Ran>) -> VariantState {
    let WatchedVariant { spec, loaded, stale, texts, .. } = &variant.watched;
    let declared =
        |loaded: &LoadedVariant| Declared { hash: loaded.hash(), ..loaded.variant.declared.clone() };
    let is_ranked = ran.as_ref().is_ok_and(|ran| ran.accuracy.passed);
    VariantState {
        spec: spec.clone(),
        label: variant.label.clone(),
        declared: loaded.as_ref().map(declared).unwrap_or_default(),
        variant: loaded.as_ref().map(|loaded| loaded.variant.clone()).map_err(Clone::clone),
        texts: Arc::clone(texts),
        stale: stale.clone(),
        versus_previous: variant.previous.as_ref().filter(|_| is_ranked).and_then(Previous::standing),
        is_reference: experiment.is_the_reference(spec),
        ran,
    }
}
