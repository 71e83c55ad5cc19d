//! A race: all of a benchmark's variants at one setting, on one frame or on several.
//!
//! Several frames are first scanned for their errors. For each frame that is timed, [`RaceInProgress::run_on`] has
//! the reference solve it, and vets each variant on it: a user's variant is tried for shortcuts. It then adds the *controls*, which are fixed
//! jobs such as a copy of the same bytes, and times them all in rounds. [`RaceInProgress::conclude`] makes a
//! result of each variant's samples, ranks the results, and says what to ship.
//!
//! A [`Participant`] is a variant over the whole race. An [`Entrant`] is a variant or a control during one frame's rounds.
//!
//! A variant can fall short in two ways. One whose outputs are wrong is timed like the others, but is not ranked.
//! One that breaks down, by crashing or by not loading, has no result and is listed as skipped.

use std::collections::BTreeMap;

use super::assemble::{self, Extent, Observations};
use super::check::require_a_sound_reference;
use super::controls::Controls;
use super::entrant::Entrant;
use super::finding::Finding;
use super::judge::{Judge, Perceived, Solved};
use super::load::Load;
use super::loaded::LoadedVariant;
use super::mid_clip::MidClip;
use super::options::Options;
use super::participant::{Participant, Timed, Vetting};
use super::results::{self, Cache, Detail, Measurement, Race, Report, Skipped};
use super::reversal::reversals;
use super::rounds::{Budget, Rounds};
use super::side_by_side::side_by_side;
use super::state::{Engine, Progress};
use super::weights::{Weighted, scale_all};
use super::{ceilings, notes, verdict};
use crate::compare::{Fidelity, Metric};
use crate::data::{Size, Task};
use crate::error::{Error, Result};
use crate::measure::{Sample, Summary, Time, median};
use crate::runtime::phases::Split;
use crate::runtime::{self, Workspace};
use crate::variant::{Experiment, LimitsFrom, Promise};

/// A variant, with what `check` found if it has been through that.
pub type Checked = (LoadedVariant, Option<Finding>);

pub struct RaceInProgress<'a> {
    experiment: &'a Experiment,
    options: &'a Options,
    pub reference: LoadedVariant,
    pub participants: Vec<Participant>,
    /// For each control's name and each timed frame, a sample from each round.
    controls: BTreeMap<String, Weighted<Vec<Sample>>>,
    extents: Weighted<Extent>,
    /// The arithmetic operations of a call, if the experiment states them.
    operations: Weighted<f64>,
    load: Load,
    /// For each frame on which two kinds of core showed, the share of samples on the slower.
    on_slower_cores: Vec<f64>,
    pub wants_previews: bool,
    /// The slower measures that are wanted of a frame that has not been scanned.
    pub metrics: Vec<Metric>,
    /// The race as it will be reported.
    pub race: Race,
}

impl<'a> RaceInProgress<'a> {
    /// Every kernel is loaded anew, so that no race inherits the state of an earlier one.
    pub fn new(
        experiment: &'a Experiment,
        options: &'a Options,
        reference: &LoadedVariant,
        variants: &[Checked],
        race: Race,
    ) -> Self {
        let participants =
            variants.iter().map(|(loaded, finding)| Participant::new(loaded, finding.as_ref()));
        Self {
            experiment,
            options,
            reference: reference.fresh(),
            participants: participants.collect(),
            controls: BTreeMap::new(),
            extents: Weighted::default(),
            operations: Weighted::default(),
            load: Load::default(),
            on_slower_cores: Vec::new(),
            wants_previews: false,
            metrics: Vec::new(),
            race,
        }
    }

    pub fn has_one_that_paused_in_its_check(&self) -> bool {
        let mut findings = self.participants.iter().map(|participant| &participant.finding);
        findings.any(|finding| matches!(finding, Some(Finding::Passed(tried)) if tried.has_paused))
    }

    /// Adds one frame's rounds.
    pub fn run_on(
        &mut self,
        engine: &mut Engine,
        task: Task,
        timed: &Timed,
        budget: Budget,
        progress: Progress,
    ) -> Result<()> {
        let is_first_frame = self.extents.is_empty();
        // A worker takes a while to start, so that happens while the reference is at work.
        let waiting = self.participants.iter_mut().filter(|participant| {
            is_first_frame && participant.failure.is_none() && participant.loaded.has_a_worker()
        });
        let solve =
            |engine: &mut Engine| Solved::with_twin(&mut self.reference, engine, self.experiment, task);
        let start =
            |engine: &mut Engine, participant: &mut Participant| participant.loaded.load_early(engine);
        let frames = side_by_side(engine, waiting.collect(), start, solve)?;
        if timed.is_new {
            require_a_sound_reference(engine, self.experiment, &mut self.reference, &frames[0].task)?;
        }
        // Variants share the first workspace, so that none is luckier than another in where its arrays lie.
        let mut workspaces = vec![Workspace::new(&frames[0].task)];
        let entrants = self.vet_all(engine, &frames, timed, &mut workspaces)?;
        self.take_rounds(engine, (entrants, workspaces), (&frames[0], timed), budget, progress)
    }

    /// Adds the rounds of variants that keep state inside, and have been played up to here. Each stays on its own
    /// arrays, which may hold that state.
    pub fn run_in_mid_clip(
        &mut self,
        engine: &mut Engine,
        MidClip { frames, last_calls, .. }: MidClip,
        timed: &Timed,
        budget: Budget,
        progress: Progress,
    ) -> Result<()> {
        let mut workspaces = vec![Workspace::new(&frames[0].task)];
        let mut entrants = Vec::new();
        let still_in = self.participants.iter_mut().filter(|participant| participant.failure.is_none());
        for (participant, (workspace, estimate)) in still_in.zip(last_calls) {
            let entrant = participant.enter(Judge::new(self.experiment, &frames), workspaces.len(), estimate);
            entrants.push(Entrant { is_among_state: true, ..entrant });
            workspaces.push(workspace);
        }
        self.take_rounds(engine, (entrants, workspaces), (&frames[0], timed), budget, progress)
    }

    /// There is an entrant for each participant that is still in the race, in their order.
    fn take_rounds(
        &mut self,
        engine: &mut Engine,
        (mut entrants, mut workspaces): (Vec<Entrant>, Vec<Workspace>),
        (frame @ Solved { task, want }, timed): (&Solved, &Timed),
        budget: Budget,
        progress: Progress,
    ) -> Result<()> {
        self.extents.push(timed.weight, Extent::of(frame));
        self.race.params = task.job.params.clone();
        if let Some(operations) = self.experiment.definition.operations(task)? {
            self.operations.push(timed.weight, operations);
        }
        let workspaces = &mut workspaces;
        let variant_count = entrants.len();
        let has_threads = entrants.iter().any(|variant| variant.loaded.is_threaded());
        self.load.threads = self.load.threads.max(if has_threads { engine.threads } else { 1 });
        Controls { engine, workspaces, is_cold: self.race.cache == Cache::Cold }.add_to(&mut entrants, want);

        let ending =
            Rounds { engine, entrants: &mut entrants, workspaces, budget, load: &mut self.load, progress }
                .run();
        self.load.finish(engine);
        self.race.stop = ending.stop;
        self.on_slower_cores.extend(ending.on_slower_cores);
        self.keep_controls(entrants.split_off(variant_count), timed.weight);
        let still_in = self.participants.iter_mut().filter(|participant| participant.failure.is_none());
        for (participant, entrant) in still_in.zip(entrants) {
            participant.take_back(entrant, timed);
            if self.options.peaks && !self.operations.is_empty() && participant.failure.is_none() {
                participant.detail.peak_operations_per_second =
                    ceilings::arithmetic(engine, &participant.loaded);
            }
        }
        Ok(())
    }

    /// Returns an entrant for each participant that is still in the race afterwards, in their order.
    fn vet_all<'f>(
        &mut self,
        engine: &mut Engine,
        frames: &'f [Solved],
        timed: &Timed,
        workspaces: &mut Vec<Workspace>,
    ) -> Result<Vec<Entrant<'f>>>
    where
        'a: 'f,
    {
        let drop_out = |participant: &mut Participant, cause: Error| {
            // A variant that the user has named, and that cannot run here at all, is a mistake in the request.
            // The race is lenient if the user has named none, and it has taken all that the experiment has.
            if !self.options.lenient && !matches!(cause, Error::Failed(_)) {
                return Err(cause.about(&participant.loaded.label));
            }
            log::debug!("{} is skipped: {cause}", participant.loaded.label);
            participant.failure = Some(if timed.is_new { cause } else { cause.on(&timed.label) });
            Ok(())
        };
        // Every kernel is prepared before any is called. The first worker makes the shared arrays, and a Rust
        // kernel must run on those from its first call.
        let mut prepared = Vec::new();
        for participant in self.participants.iter_mut().filter(|participant| participant.failure.is_none()) {
            let mut place = 0;
            // One that has failed its check might spoil the others' arrays, so it gets a workspace to itself.
            if participant.finding.as_ref().is_some_and(Finding::is_failure) {
                place = workspaces.len();
                workspaces.push(Workspace::new(&frames[0].task));
            }
            match participant.loaded.prepare(engine, &mut workspaces[place]) {
                Ok(()) => prepared.push((participant, place)),
                Err(cause) => drop_out(participant, cause)?,
            }
        }
        let vetting = &mut Vetting {
            experiment: self.experiment,
            frames,
            timed,
            metrics: &self.metrics,
            wants_previews: self.wants_previews,
            perceived: Perceived::new(),
        };
        let mut entrants = Vec::new();
        for (participant, place) in prepared {
            match participant.vet(engine, vetting, workspaces, place) {
                Ok(entrant) => entrants.push(entrant),
                Err(cause) => drop_out(participant, cause)?,
            }
        }
        Ok(entrants)
    }

    /// The control that copies the job's bytes may have raced twice under one name, on one thread and on all.
    /// The quicker of the two is kept.
    fn keep_controls(&mut self, mut controls: Vec<Entrant>, weight: f64) {
        controls.retain(|control| control.failure.is_none());
        controls.sort_by(|a, b| median(&a.kernel_times()).total_cmp(&median(&b.kernel_times())));
        let mut quickest = BTreeMap::new();
        for control in controls {
            quickest.entry(control.loaded.label).or_insert(control.samples);
        }
        for (name, samples) in quickest {
            self.controls.entry(name).or_default().push(weight, samples);
        }
    }

    /// Adds the race and its results to `report`.
    pub fn conclude(mut self, report: &mut Report) {
        self.race.controls = self
            .controls
            .iter()
            .map(|(name, frames)| (name.clone(), Summary::of_kernel(&frames.samples())))
            .collect();
        let specs: Vec<_> =
            self.participants.iter().map(|participant| participant.loaded.spec.clone()).collect();
        let mut results = Vec::new();
        for mut participant in std::mem::take(&mut self.participants) {
            if let Some(cause) = participant.failure {
                let failed = !matches!(cause, Error::Unavailable(_));
                self.race.skipped.push(Skipped {
                    hash: participant.loaded.hash(),
                    variant: participant.loaded.spec,
                    failed,
                    why: cause.to_string(),
                });
            } else if !self.extents.is_empty() {
                participant.detail.race = report.races.len();
                participant.detail.colour = self.experiment.colour_of(&participant.loaded.spec, specs.iter());
                self.add_notes_on(&participant);
                results.push(self.result_of(participant));
            }
        }
        results::rank(&mut results);

        let mut race = self.race;
        race.reference_hash = self.reference.hash();
        race.rounds = results.first().map_or(0, |baseline| baseline.kernel_ms.samples.len());
        race.round_trips = results.first().map(|baseline| baseline.total_ms.samples.len());
        race.settle(verdict::answer(&results, self.options.accept));
        race.notes.extend(self.experiment.definition.notes());
        if race.coverage.as_ref().is_some_and(|coverage| coverage.played_from.is_some()) {
            race.notes.extend(
                results
                    .iter()
                    .filter(|result| result.detail.fidelity == Fidelity::Approximate)
                    .filter_map(|result| notes::on_drift(&result.detail.label, &result.detail.frames)),
            );
        }
        race.notes.extend(notes::on_the_cores(&self.on_slower_cores));
        if self.load.is_busy() {
            race.notes.push(self.load.remark());
        }
        race.notes.extend(notes::on_the_devices(&results));
        race.notes.extend(notes::on_the_trips(&results));
        let reversed = reversals(&results).into_iter().map(|reversal| reversal.sentence);
        race.notes.extend(reversed.filter(|sentence| !race.answer.sentence.contains(sentence)));
        report.races.push(race);
        report.results.extend(results);
    }

    fn add_notes_on(&mut self, participant: &Participant) {
        let label = &participant.loaded.label;
        let notes = &mut self.race.notes;
        notes.extend(notes::on_the_clock(label, &participant.samples.samples().concat()));
        notes.extend(participant.pause_remark.clone());
        let conversions = participant.loaded.conditions.conversions.join(" and ");
        if !conversions.is_empty() {
            notes.push(format!("The round trip of {label} includes converting {conversions}, on the host."));
        }
        if participant.stayed_hot {
            notes.push(format!("{label} was timed hot, since its device's caches are out of reach."));
        }
        notes.extend(notes::on_the_check(label, participant.finding.as_ref()));
    }

    /// A variant's result, with the figures that come from the race's controls.
    fn result_of(&self, participant: Participant) -> Measurement {
        let Participant { loaded, finding, tally, samples, splits, detail, transfer_name, .. } = participant;
        let controls = &self.race.controls;
        let copy = controls.get(&detail.copy);
        let scale_splits =
            |splits: &Vec<Split>, factor| splits.iter().map(|split| scale_all(split, factor)).collect();
        let [input_hash, output_hash] =
            [0, 1].map(|side| tally.digests.map(|both| format!("{:016x}", both[side])));
        let seen = Observations {
            samples: samples.samples(),
            splits: splits.scaled(scale_splits),
            accuracy: tally.sum_up(&self.experiment.limits(&loaded.variant)),
            copy_time: copy.map(|copy| Time::from_ms(copy.min)),
            detail: Detail { frames: tally.frames, input_hash, output_hash, ..detail },
        };
        let extent = self.extents.extent(Size { width: self.race.width, height: self.race.height });
        // The machine drifts, so a copy is held against the rounds that it was in.
        let with_controls =
            |samples: &Vec<Sample>| samples.iter().filter(|sample| !sample.lacks_controls).copied().collect();
        let beside_the_copy = Summary::of_kernel(&Vec::from_iter(seen.samples.iter().map(with_controls)));
        let mut result = assemble::measurement(self.experiment, &loaded, extent, seen);
        if !loaded.variant.policy.is_proven {
            result.record_check(finding.as_ref());
            self.suggest_a_budget(&loaded, &mut result);
        }
        let share = |control: Option<&Summary>, time: &Summary| {
            Some(control?.median / time.median).filter(|share| share.is_normal())
        };
        let had_every_round = copy.is_some_and(|copy| copy.samples.len() == result.kernel_ms.samples.len());
        let is_unpaired = beside_the_copy.samples.is_empty();
        result.detail.share_of_copy =
            share(copy, if had_every_round || is_unpaired { &result.kernel_ms } else { &beside_the_copy });
        result.detail.share_of_transfer = share(controls.get(transfer_name), &result.total_ms);
        result.detail.unchecked_ms = controls.get(&runtime::spec_without_checks(&loaded.spec)).cloned();
        result.detail.frames_per_second = Some(1e3 / result.per_frame().median.max(1e-9));
        result.detail.busy_machine = self.load.is_busy();
        if !self.operations.is_empty() {
            result.detail.operations = Some(self.operations.mean(|&count| count));
        }
        result
    }

    /// Without an error budget, a user's approximate variant of a built-in experiment is held to that
    /// experiment's bound. If it fails there, the message says that a budget would be used instead.
    fn suggest_a_budget(&self, loaded: &LoadedVariant, result: &mut Measurement) {
        let is_held_to_a_bound = self.experiment.definition.limits_from() == LimitsFrom::Budget
            && matches!(self.experiment.promise(&loaded.variant), Promise::Approximate(_));
        // An output that is a list must be exact, so no budget would excuse it.
        let has_errors = result.fails() && result.accuracy.differing > 0 && result.detail.list.is_none();
        if is_held_to_a_bound
            && has_errors
            && let Some(how) = &mut result.accuracy.violation
        {
            *how += "; an error budget would take the place of that bound";
        }
    }
}
