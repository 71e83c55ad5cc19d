//! Times kernels against each other, in rounds, until enough is known.
//!
//! A machine's speed drifts, so timing one kernel and then another would compare two moments as much as two
//! kernels. Instead each round takes one sample of every entrant, in a new random order, and ratios are taken
//! between samples of the same round.
//!
//! The *subjects* are the entrants that the race is about: the variants, or the kernel that is being explained. The
//! others are controls.
//!
//! Before the rounds, every entrant is warmed up and gets its batch: the number of calls in one sample. If a
//! batch has to change later, because a device's clock fails or a kernel is found to pause, the samples so far
//! are thrown away and the rounds begin again.
//!
//! A GPU's transfers can take far longer than its kernel. So a round with transfers may be followed by a few
//! *resident* rounds, in which devices keep their inputs and only the kernels are timed.

use super::entrant::{Entrant, Round};
use super::load::Load;
use super::state::{Engine, Progress};
use super::{cores, pausing};
use crate::measure::thresholds::cores::{TWO_SPEED_BUDGETS, TWO_SPEED_ROUNDS};
use crate::measure::thresholds::rounds::*;
use crate::measure::{Goal, MIN_ROUNDS, Ratio, Stop, StopRule, Time};
use crate::runtime::{Batch, Workspace};

/// When the rounds end.
#[derive(Clone, Copy)]
pub struct Budget {
    /// They stop after this long, if they have not met their goal sooner.
    pub time: Time,
    /// They go on for up to this long while there are too few rounds for any verdict.
    pub stretched_time: Time,
    pub goal: Goal,
}

/// How the rounds went.
pub struct Ending {
    /// Nothing if every subject broke down.
    pub stop: Option<Stop>,
    /// The share of the samples that ran on slower cores, and were left out.
    pub on_slower_cores: Option<f64>,
}

/// All that the rounds work with.
pub struct Rounds<'r, 'a> {
    pub engine: &'r mut Engine,
    /// The variants come first, and the first of those is the baseline.
    pub entrants: &'r mut [Entrant<'a>],
    pub workspaces: &'r mut [Workspace],
    pub budget: Budget,
    pub load: &'r mut Load,
    pub progress: Progress<'r>,
}

impl Rounds<'_, '_> {
    /// Fills in every entrant's samples.
    pub fn run(mut self) -> Ending {
        // The study finds out whether a device's clock can be believed, and whether the device slows down in a rest.
        // It may take a while, and is not paid for from the budget.
        for entrant in self.entrants.iter_mut() {
            entrant.attempt(self.workspaces, |entrant, workspace| entrant.study(self.engine, workspace));
        }
        let start = self.engine.clock.now();
        self.choose_batches();
        let stop = self.take_rounds(start);
        let reason = match (stop, self.budget.goal) {
            (Some(Stop::Precision), Goal::SideOf(_)) => "the verdict is settled",
            _ => stop.map_or("all broke down", Stop::words),
        };
        log::debug!("the rounds are over after {}: {reason}", self.engine.clock.now() - start);
        let on_slower_cores = cores::keep_to_the_faster(self.entrants);
        // A single call cannot span a kernel's pauses, so their mean cost is added to its time. On a busy machine,
        // pauses at uneven intervals are put down to other programs.
        for entrant in self.entrants.iter_mut() {
            if self.load.is_busy() && entrant.batch.cold {
                entrant.pauses.excuse_other_programs();
            }
            for sample in &mut entrant.samples {
                entrant.pauses.charge(sample, entrant.batch, entrant.loaded.is_on_a_device());
            }
        }
        Ending { stop, on_slower_cores }
    }

    fn choose_batches(&mut self) {
        let warm_up_time = self.budget.time * WARM_UP_SHARE / self.entrants.len() as f64;
        for index in 0..self.entrants.len() {
            // A device has been warmed up by its study.
            if !self.entrants[index].loaded.is_on_a_device() {
                self.entrants[index].attempt(self.workspaces, |entrant, workspace| {
                    entrant.warm_up(self.engine, workspace, warm_up_time)
                });
            }
            self.entrants[index].batch = self.entrants[index].choose_a_batch(&self.entrants[..index]);
        }
        self.lengthen_batches_for_devices();
        pausing::search(self.engine, self.entrants, self.workspaces, self.budget.time, self.progress);
        pausing::lengthen_batches(self.entrants, self.budget.time, true);
        self.log_batches();
    }

    /// Returns whether any batch has changed.
    fn lengthen_batches_for_devices(&mut self) -> bool {
        let mut has_changed = false;
        for entrant in self.entrants.iter_mut() {
            let batch = entrant.loaded.lengthened(self.engine, entrant.batch);
            has_changed |= batch != entrant.batch;
            entrant.batch = batch;
        }
        has_changed
    }

    fn log_batches(&self) {
        for Entrant { loaded, estimate, batch: Batch { warm_ups, calls, cold }, .. } in self.entrants.iter() {
            let caches = if *cold { "cold" } else { "hot" };
            let batch = format!("{warm_ups} untimed and {calls} timed, {caches}");
            log::debug!(
                "{}: a call takes about {}, so its batch is {batch}",
                loaded.label,
                estimate.kernel()
            );
        }
    }

    /// The budget counts from `start`.
    fn take_rounds(&mut self, start: Time) -> Option<Stop> {
        let mut rule = StopRule::new(self.budget.time, self.budget.goal);
        let mut stretched_time = self.budget.stretched_time;
        let mut round = Round::default();
        let mut resident_rounds_left = 0;
        loop {
            self.load.watch(self.engine);
            let round_start = self.engine.clock.now();
            if !self.take_round(round, start) {
                return Some(Stop::Cancelled);
            }
            if !self.entrants.iter().any(|entrant| entrant.is_a_subject() && entrant.failure.is_none()) {
                return None;
            }
            round.number += 1;
            let elapsed = self.engine.clock.now() - start;
            let must_go_on = self.are_too_few(round, elapsed) && elapsed < stretched_time;
            let mut stop =
                if must_go_on { None } else { rule.after(round.number, elapsed, || self.ratios()) };

            // A device whose clock has just failed needs longer batches from now on.
            let mut has_new_batches = self.lengthen_batches_for_devices();
            // The search for pauses goes through all samples, so it is repeated only as their number doubles.
            if stop.is_some() || round.number.is_power_of_two() {
                // A precise median says nothing about a pause that may recur, so the rounds go on to find out.
                if pausing::watch(self.entrants) && stop == Some(Stop::Precision) {
                    stop = None;
                }
                let may_wait = stop.is_none() || cores::find(self.entrants).is_some();
                has_new_batches |= pausing::lengthen_batches(self.entrants, self.budget.time, may_wait);
            }
            if has_new_batches {
                log::debug!("the batches have changed, so the rounds begin again");
                self.log_batches();
                for entrant in self.entrants.iter_mut() {
                    entrant.samples.clear();
                }
                rule = StopRule::new(self.budget.time, self.budget.goal);
                stretched_time = self.budget.stretched_time + elapsed;
                round = Round::default();
                continue;
            }
            if stop.is_some() {
                return stop;
            }

            // A gate judges the round trip too, so all of its rounds have transfers. Past the budget, the race goes
            // on only because it has had too few rounds with transfers, so all further rounds have them too.
            resident_rounds_left = if self.budget.goal != Goal::Precision || elapsed >= self.budget.time {
                0
            } else if round.is_resident {
                resident_rounds_left - 1
            } else {
                self.resident_rounds_after(round, self.engine.clock.now() - round_start)
            };
            round.is_resident = resident_rounds_left > 0;
            if !round.is_resident {
                round.trip += 1;
            }
        }
    }

    /// Gives every entrant its turn. If the user cancels, the round's samples are dropped and this returns false.
    fn take_round(&mut self, round: Round, start: Time) -> bool {
        let counts: Vec<usize> = self.entrants.iter().map(|entrant| entrant.samples.len()).collect();
        let mut order = shuffled(self.entrants.len());
        order.retain(|&index| self.entrants[index].takes_part_in(round));
        // The controls go last. The closer in time two rivals run, the more of the noise they share.
        order.sort_by_key(|&index| !self.entrants[index].is_a_variant());
        for index in order {
            self.entrants[index].attempt(self.workspaces, |entrant, workspace| {
                entrant.take_turn(self.engine, workspace, round)
            });
            let done = ((self.engine.clock.now() - start) / self.budget.time).min(1.0);
            let is_cancelled = !(self.progress)(done as f32, "");
            // The first round is always finished, so that there is something to show.
            if is_cancelled && round.number > 0 {
                for (entrant, count) in self.entrants.iter_mut().zip(counts) {
                    entrant.samples.truncate(count);
                }
                return false;
            }
        }
        true
    }

    /// Whether the rounds so far are too few for a verdict, or too few to tell slower cores from a kernel's pauses.
    fn are_too_few(&self, round: Round, elapsed: Time) -> bool {
        let may_stretch = round.number < TWO_SPEED_ROUNDS && elapsed < self.budget.time * TWO_SPEED_BUDGETS;
        // `trip` counts from 0, and has not moved on from the round that is just over.
        round.trip + 1 < MIN_ROUNDS || (may_stretch && cores::are_in_doubt(self.entrants))
    }

    /// As many resident rounds as take half as long as the round with transfers, which took `last_round`.
    fn resident_rounds_after(&self, round: Round, last_round: Time) -> usize {
        if !self.entrants.iter().any(|entrant| entrant.is_a_variant() && entrant.loaded.is_on_a_device()) {
            return 0;
        }
        let resident = Round { is_resident: true, ..round };
        let taking_part = self.entrants.iter().filter(|entrant| entrant.takes_part_in(resident));
        let resident_round = taking_part.fold(Time::ZERO, |sum, entrant| sum + entrant.resident_turn());
        ((last_round / 2.0 / resident_round) as usize).min(MOST_RESIDENT_ROUNDS)
    }

    /// Each variant's speed-up over the first that has not broken down, as it would be reported now.
    fn ratios(&self) -> Vec<Ratio> {
        let cores = cores::find(self.entrants);
        let is_running = |entrant: &Entrant| entrant.is_a_variant() && entrant.failure.is_none();
        let variants = self.entrants.iter().enumerate().filter(|(_, entrant)| is_running(entrant));
        let mut times = variants.map(|(index, entrant)| match &cores {
            Some(cores) => cores.keep(index, &entrant.kernel_times()),
            None => entrant.kernel_times(),
        });
        let baseline = times.next().unwrap_or_default();
        times.filter_map(|times| Ratio::paired(&baseline, &times)).collect()
    }
}

/// The order of one round's turns.
pub fn shuffled(count: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    fastrand::shuffle(&mut order);
    order
}
