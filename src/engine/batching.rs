//! How many untimed and timed calls each entrant makes for one sample.
//!
//! Only the timed calls narrow an interval. The rest of a turn goes on warm-up calls and on *chores*: writing the
//! inputs, poisoning and hashing the outputs, and reaching a worker. So a variant keeps its warm-up calls only if a
//! trial shows that they change its time, and it gets enough timed calls to outweigh whatever is left.
//!
//! The first call of a batch is never quite like the others, so entrants of like speed get the same batch.

use super::entrant::{Entrant, Round};
use super::state::Engine;
use crate::cpu;
use crate::error::Result;
use crate::measure::thresholds::batch::*;
use crate::measure::thresholds::clips::LONE_CALL;
use crate::measure::{Sample, Time};
use crate::runtime::{Batch, Workspace};

/// Gives each entrant the batch that its estimate calls for.
pub fn by_estimates(entrants: &mut [Entrant]) {
    for (index, leader) in leaders(entrants).into_iter().enumerate() {
        entrants[index].batch = usual_batch(&entrants[leader]);
    }
}

/// A kernel with state may do less when nothing has moved, so on the processor each call gets another frame. A short
/// call keeps its batch, since a lone one would mostly time the waking of its worker.
pub fn for_state(entrants: &mut [Entrant]) {
    for (index, leader) in leaders(entrants).into_iter().enumerate() {
        let is_long = entrants[leader].estimate.kernel() >= LONE_CALL;
        let entrant = &mut entrants[index];
        if entrant.is_among_state && is_long && !entrant.loaded.is_on_a_device() {
            entrant.batch = Batch { cold: entrant.batch.cold, ..Batch::ONCE };
        }
    }
}

/// For each entrant, the first of those whose batch it shares.
fn leaders(entrants: &[Entrant]) -> Vec<usize> {
    let mut leaders: Vec<usize> = Vec::new();
    for (index, entrant) in entrants.iter().enumerate() {
        let is_alike = |other: &Entrant| {
            !entrant.is_a_gauge()
                && !other.is_a_gauge()
                && other.is_cold == entrant.is_cold
                && other.loaded.is_on_a_device() == entrant.loaded.is_on_a_device()
                && ALIKE.contains(&(other.estimate.kernel() / entrant.estimate.kernel()))
        };
        leaders.push(entrants[..index].iter().position(is_alike).map_or(index, |earlier| leaders[earlier]));
    }
    leaders
}

/// Its batch by its estimate alone.
pub fn usual_batch(entrant: &Entrant) -> Batch {
    if entrant.is_a_gauge() {
        return Batch { warm_ups: 1, ..Batch::ONCE };
    }
    let call = entrant.estimate.kernel();
    let mut batch = Batch { cold: entrant.is_cold, ..Batch::hot(call) };
    if entrant.is_cold {
        batch.calls = 1;
    } else if !entrant.is_a_variant() && !entrant.loaded.is_on_a_device() && !entrant.loaded.is_threaded() {
        // A threaded control keeps the usual batch, since its threads can take longer to wake than this lasts.
        batch.calls = Batch::calls_to_last(LEAST_BATCH_OF_A_COPY, call);
    }
    if call > entrant.copy_time * BEYOND_MEMORY {
        batch.warm_ups = batch.warm_ups.min(1);
    }
    batch
}

/// The least times that one variant's trial has seen, since noise only ever adds to a time.
#[derive(Clone, Copy)]
struct Trial {
    tries: usize,
    /// Threads that have slept are slow to start now and then, which a best time does not show.
    is_threaded: bool,
    unwarmed: Time,
    warmed: Time,
    chores: Time,
}

impl Trial {
    const UNTRIED: Self = Self {
        tries: 0,
        is_threaded: false,
        unwarmed: Time::FOREVER,
        warmed: Time::FOREVER,
        chores: Time::FOREVER,
    };

    /// Takes a sample with no warm-up, and then goes on to one that has had all of its warm-up calls.
    fn add_a_try(
        &mut self,
        engine: &mut Engine,
        entrant: &mut Entrant,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let Batch { warm_ups, calls, .. } = entrant.batch;
        self.is_threaded = entrant.loaded.is_threaded();
        let start = engine.clock.now();
        let unwarmed =
            entrant.sample(engine, workspace, Round::default(), Batch { warm_ups: 0, ..entrant.batch })?;
        self.chores = self.chores.min(engine.clock.now() - start - unwarmed.kernel() * calls as f64);
        let rest = Batch {
            warm_ups: if self.is_threaded { warm_ups } else { warm_ups.saturating_sub(calls) },
            ..entrant.batch
        };
        self.warmed = self.warmed.min(entrant.loaded.sample_resident(engine, workspace, rest)?.kernel());
        self.unwarmed = self.unwarmed.min(unwarmed.kernel());
        self.tries += 1;
        Ok(())
    }

    fn is_decided(&self) -> bool {
        let plainly_needs_one = self.is_threaded || self.unwarmed > self.warmed * PLAINLY_UNWARMED;
        self.needs_no_warm_up() || (self.tries >= LEAST_WARM_UP_TRIES && plainly_needs_one)
    }

    fn needs_no_warm_up(&self) -> bool {
        self.tries >= LEAST_WARM_UP_TRIES
            && !self.is_threaded
            && self.unwarmed <= self.warmed * UNWARMED_SLACK
    }
}

/// Tries the hot variants on the processor until the clock shows `end`, and fits their batches to what that finds.
/// No sample will be shorter than `least_sample`.
pub fn by_trial(
    engine: &mut Engine,
    entrants: &mut [Entrant],
    workspaces: &mut [Workspace],
    end: Time,
    least_sample: Time,
) {
    let applies_to = |entrant: &Entrant| {
        entrant.is_a_variant()
            && !entrant.loaded.is_on_a_device()
            && !entrant.batch.cold
            && entrant.batch.warm_ups > 0
    };
    let tried: Vec<usize> = (0..entrants.len()).filter(|&index| applies_to(&entrants[index])).collect();
    let mut trials = vec![Trial::UNTRIED; entrants.len()];
    for _ in 0..MOST_WARM_UP_TRIES {
        if engine.clock.now() >= end || tried.iter().all(|&index| trials[index].is_decided()) {
            break;
        }
        // They take turns as in a round, so that each finds the caches as a rival leaves them.
        let core = cpu::current_core();
        for &index in &tried {
            workspaces[entrants[index].workspace].move_to(core);
            entrants[index].attempt(workspaces, |entrant, workspace| {
                trials[index].add_a_try(engine, entrant, workspace)
            });
        }
    }
    // A single call just after the chores may take twice as long as these, which are the better estimates.
    for &index in tried.iter().filter(|&&index| trials[index].tries > 0) {
        entrants[index].estimate =
            Sample { wall: trials[index].warmed, total: trials[index].warmed, ..Sample::default() };
    }
    by_estimates(entrants);
    let leaders = leaders(entrants);
    let batches: Vec<Batch> = entrants.iter().map(|entrant| entrant.batch).collect();
    for &index in &tried {
        let leader = leaders[index];
        let alike = tried.iter().filter(|&&other| leaders[other] == leader).map(|&other| trials[other]);
        let Batch { mut warm_ups, calls, cold } = batches[leader];
        if alike.clone().all(|trial| trial.needs_no_warm_up()) {
            warm_ups = 0;
        }
        let call = entrants[leader].estimate.kernel();
        let chores =
            alike.filter(|trial| trial.tries > 0).fold(Time::ZERO, |most, trial| most.max(trial.chores));
        let sample = ((chores + call * warm_ups as f64) * TIMED_OVER_UNTIMED).max(least_sample + call / 2.0);
        let wanted = ((sample.min(LONGEST_BATCH) / call).round() as usize).min(MOST_CALLS_IN_A_FITTED_BATCH);
        entrants[index].batch = Batch { warm_ups, calls: calls.max(wanted), cold };
    }
}
