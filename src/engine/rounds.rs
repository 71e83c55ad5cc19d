//! Times kernels against each other, in rounds, until enough is known.
//!
//! A machine's speed drifts, so timing one kernel and then another would compare two moments as much as two
//! kernels. Instead each round takes one sample of every entrant, in a new random order, and ratios are taken
//! between samples of the same round.
//!
//! The *subjects* are the entrants that the race is about: the variants, or the kernel that is being explained. The
//! others are controls, most of which sit out most rounds.
//!
//! Before the rounds, every entrant is warmed up and gets its batch: the number of calls in one sample. If a
//! batch has to change later, because a device's clock fails or a kernel is found to pause, the samples so far
//! are thrown away and the rounds begin again.
//!
//! A GPU's transfers can take far longer than its kernel. So a round with transfers may be followed by a few
//! *resident* rounds, in which devices keep their inputs and only the kernels are timed.

use super::audit::Audit;
use super::entrant::{Entrant, Round, Turns};
use super::load::Load;
use super::state::{Engine, Progress};
use super::{batching, cores, pausing};
use crate::cpu;
use crate::measure::thresholds::cores::{TWO_SPEED_BUDGETS, TWO_SPEED_ROUNDS};
use crate::measure::thresholds::rounds::*;
use crate::measure::{Goal, MIN_ROUNDS, Ratio, Stop, StopRule, Time, format, median};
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
        let mut stop = self.take_rounds(start);
        let elapsed = self.engine.clock.now() - start;
        self.log_the_ending(stop, elapsed);
        if stop == Some(Stop::Precision) && self.budget.goal == Goal::Order {
            if self.audit(self.budget.time, self.budget.time - elapsed) {
                log::debug!("a kernel has paused since, so the race is run again in full");
                self.budget.goal = Goal::Precision;
                self.entrants.iter_mut().for_each(|entrant| entrant.samples.clear());
                stop = self.take_rounds(self.engine.clock.now());
            }
        } else if stop != Some(Stop::Cancelled) {
            self.audit(elapsed, elapsed * AUDIT_SHARE);
        }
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

    fn log_the_ending(&self, stop: Option<Stop>, elapsed: Time) {
        let reason = match (stop, self.budget.goal) {
            (Some(Stop::Precision), Goal::SideOf(_)) => "the verdict is settled",
            (Some(Stop::Precision), Goal::Order) => "the order is settled",
            _ => stop.map_or("all broke down", Stop::words),
        };
        let timed = self.entrants.iter().filter(|entrant| entrant.is_a_subject()).flat_map(|subject| {
            subject.samples.iter().map(|sample| sample.wall * subject.batch.calls as f64)
        });
        let share = format::percent(timed.fold(Time::ZERO, |sum, time| sum + time) / elapsed);
        log::debug!("the rounds are over after {elapsed}, of which timed calls took {share}: {reason}");
    }

    /// Compares the calls that plain rounds of this `length` would have. Returns whether a kernel seemed to pause.
    fn audit(&mut self, length: Time, most: Time) -> bool {
        let end = self.engine.clock.now() + most;
        Audit { engine: self.engine, progress: self.progress, end }.run(
            self.entrants,
            self.workspaces,
            length,
        )
    }

    fn choose_batches(&mut self) {
        let warm_up_time = self.budget.time * WARM_UP_SHARE;
        let end = self.engine.clock.now() + warm_up_time;
        let time_for_each = warm_up_time / self.entrants.len() as f64;
        // A device has been warmed up by its study.
        for entrant in self.entrants.iter_mut().filter(|entrant| !entrant.loaded.is_on_a_device()) {
            entrant.attempt(self.workspaces, |entrant, workspace| {
                entrant.warm_up(self.engine, workspace, time_for_each)
            });
        }
        batching::by_estimates(self.entrants);
        // Quick kernels would use up the most rounds that are kept, and not the time that the user has given.
        let variants = self.entrants.iter().filter(|entrant| entrant.is_a_variant()).count().max(1);
        let least_sample = match self.budget.goal {
            Goal::Precision => self.budget.time / (MAX_ROUNDS * variants) as f64,
            Goal::Order | Goal::SideOf(_) => Time::ZERO,
        };
        batching::by_trial(self.engine, self.entrants, self.workspaces, end, least_sample);
        batching::for_state(self.entrants);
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
        let mut spent_on_controls = Time::ZERO;
        loop {
            self.load.watch(self.engine);
            let round_start = self.engine.clock.now();
            if !self.take_round(round, start) {
                return Some(Stop::Cancelled);
            }
            if !self.entrants.iter().any(|entrant| entrant.is_a_subject() && entrant.failure.is_none()) {
                return None;
            }
            let controls =
                self.entrants.iter().filter(|entrant| entrant.turns == Turns::Few && !round.skips_controls);
            spent_on_controls = controls.fold(spent_on_controls, |sum, control| sum + control.last_turn);
            round.number += 1;
            let elapsed = self.engine.clock.now() - start;
            round.skips_controls = round.number >= MIN_ROUNDS && spent_on_controls > elapsed * CONTROL_SHARE;
            let must_go_on = self.are_too_few(round, elapsed) && elapsed < stretched_time;
            let mut stop =
                if must_go_on { None } else { rule.after(round.number, elapsed, || self.ratios()) };

            // A device whose clock has just failed needs longer batches from now on.
            let mut has_new_batches = self.lengthen_batches_for_devices();
            // The search for pauses goes through all samples, so it is repeated only as their number doubles.
            if stop.is_some() || round.number.is_power_of_two() {
                // A precise median says nothing about a pause that may recur, so the rounds go on to find out.
                if pausing::watch(self.entrants, stop.is_some()) && stop == Some(Stop::Precision) {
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
            let is_a_gate = matches!(self.budget.goal, Goal::SideOf(_));
            resident_rounds_left = if is_a_gate || elapsed >= self.budget.time {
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
        let core = cpu::current_core();
        for index in order {
            // The arrays are written on that core too, and so are in its caches.
            self.workspaces[self.entrants[index].workspace].move_to(core);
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

    /// The speed-ups that the goal is about, as they would be reported now. Those are each variant's over the first
    /// that has not broken down. An order also needs each over the next slower, and the same for the round trips.
    fn ratios(&self) -> Vec<Ratio> {
        let cores = cores::find(self.entrants);
        let is_running = |entrant: &Entrant| entrant.is_a_variant() && entrant.failure.is_none();
        let variants = self.entrants.iter().enumerate().filter(|(_, entrant)| is_running(entrant));
        let kernel_times = variants.clone().map(|(index, entrant)| match &cores {
            Some(cores) => cores.keep(index, &entrant.kernel_times()),
            None => entrant.kernel_times(),
        });
        let wants_an_order = self.budget.goal == Goal::Order;
        let mut ratios = ratios_among(kernel_times.collect(), wants_an_order);
        if wants_an_order && variants.clone().any(|(_, variant)| variant.loaded.is_on_a_device()) {
            let round_trips = variants.map(|(_, variant)| {
                variant
                    .samples
                    .iter()
                    .filter(|sample| !sample.is_resident)
                    .map(|sample| sample.total.ms())
                    .collect()
            });
            ratios.extend(ratios_among(round_trips.collect(), true));
        }
        ratios
    }
}

fn ratios_among(mut times: Vec<Vec<f64>>, wants_neighbours: bool) -> Vec<Ratio> {
    let mut ratios: Vec<_> = times.iter().skip(1).filter_map(|own| Ratio::paired(&times[0], own)).collect();
    if wants_neighbours && times.len() > 2 {
        times.sort_by(|a, b| median(a).total_cmp(&median(b)));
        ratios.extend(times.windows(2).filter_map(|pair| Ratio::paired(&pair[0], &pair[1])));
    }
    ratios
}

/// The order of one round's turns.
pub fn shuffled(count: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    fastrand::shuffle(&mut order);
    order
}
