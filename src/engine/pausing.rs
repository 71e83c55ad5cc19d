//! Makes a kernel pay for a cost that comes only now and then, such as collecting garbage.
//!
//! A median would leave such pauses out. So a user's kernel is first called many times in a row, and its samples
//! are watched in the rounds too. If it pauses again and again, every variant's sample is made long enough to
//! span such pauses, and the rounds begin anew. If the pauses are really the machine's, the ratio stays true, but
//! few rounds are left. So mild ones at uneven intervals count only once the rounds show that rivals have none.

use super::entrant::Entrant;
use super::state::{Engine, Progress};
use crate::error::Result;
use crate::measure::thresholds::pauses::*;
use crate::measure::{Pauses, Time};
use crate::runtime::phases::Phases;
use crate::runtime::{Batch, Workspace};
use crate::variant::Variant;

/// A shader has no state from which a pause could come.
pub fn can_pause(variant: &Variant) -> bool {
    !variant.policy.is_proven && !variant.runtime.uses_the_adapter()
}

fn may_pause(entrant: &Entrant) -> bool {
    entrant.is_a_variant() && entrant.violation.is_none() && can_pause(&entrant.loaded.variant)
}

fn shows_the_machines_noise(entrant: &Entrant) -> bool {
    entrant.is_a_variant()
        && entrant.failure.is_none()
        && !entrant.loaded.is_on_a_device()
        && !entrant.batch.cold
}

/// Calls each kernel that may pause many times in a row. They share a part of the race's `budget`.
pub fn search(
    engine: &mut Engine,
    entrants: &mut [Entrant],
    workspaces: &mut [Workspace],
    budget: Time,
    progress: Progress,
) {
    let share = budget / entrants.iter().filter(|entrant| may_pause(entrant)).count() as f64;
    let has_rivals = entrants.iter().filter(|entrant| shows_the_machines_noise(entrant)).count() > 1;
    for entrant in entrants.iter_mut().filter(|entrant| may_pause(entrant) && entrant.failure.is_none()) {
        let call = entrant.estimate.kernel();
        // Short samples show a pause best, but a device may need long ones for a true time.
        let least_calls = if entrant.loaded.is_on_a_device() { entrant.batch.calls } else { 1 };
        let batch = Batch { warm_ups: 0, calls: Batch::hot(call).calls.max(least_calls), cold: false };
        let is_always_timed = entrant.batch.warm_ups == 0 && !entrant.batch.cold;
        let first_try = share * if is_always_timed { SHORT_SEARCH_SHARE } else { SEARCH_SHARE };
        let workspace = &mut workspaces[entrant.workspace];
        match entrant.loaded.with_phases(engine, workspace, |phases| {
            times_in_a_row(phases, batch, call, [share, first_try], progress)
        }) {
            Ok(times) => {
                entrant.pauses.in_the_search = Pauses::among(&times, batch.calls);
                entrant.pauses.samples_searched = times.len();
                // Pauses at even intervals could always fall among the untimed calls, where no round sees them.
                let may_hide = entrant.batch.warm_ups > 0
                    && entrant.pauses.recurring().is_some_and(|pauses| pauses.is_regular);
                entrant.pauses.excuses_mild_ones =
                    has_rivals && shows_the_machines_noise(entrant) && !may_hide;
            }
            Err(cause) => entrant.drop_out(cause),
        }
    }
}

/// Takes samples until the time of the `first_try` or its calls are used up. While a single pause leaves open whether it
/// recurs, the search doubles its length, up to a larger part of the kernel's `budget`.
pub fn times_in_a_row(
    phases: &mut Phases,
    batch: Batch,
    call: Time,
    [budget, first_try]: [Time; 2],
    progress: Progress,
) -> Result<Vec<f64>> {
    let start = phases.clock.now();
    let least_samples = if Batch::hot(call).warm_ups > 0 { LEAST_SEARCH_SAMPLES } else { 0 };
    let mut most_samples = MOST_SEARCH_CALLS / batch.calls;
    let mut length = first_try.min(LONGEST_SEARCH);
    let mut times = Vec::new();
    loop {
        let after_the_next = phases.clock.now() - start + call * batch.calls as f64;
        if times.len() >= least_samples && (times.len() >= most_samples || after_the_next > length) {
            length = (after_the_next * 2.0).min(budget * EXTENDED_SEARCH_SHARE);
            most_samples = usize::MAX;
            let is_in_doubt = Pauses::among(&times, batch.calls).is_some_and(|pauses| pauses.are_in_doubt());
            if !is_in_doubt || after_the_next > length || !progress(0.0, "") {
                return Ok(times);
            }
        }
        times.push(phases.resident(batch)?.kernel().ms());
    }
}

/// Looks for pauses in the rounds so far, which may be `the_last`. Returns whether there is one that may yet recur.
pub fn watch(entrants: &mut [Entrant], the_last: bool) -> bool {
    let lost = |entrant: &Entrant| {
        if shows_the_machines_noise(entrant) { Pauses::share_lost(&entrant.kernel_times()) } else { 0.0 }
    };
    let shares_lost: Vec<f64> = entrants.iter().map(lost).collect();
    let mut is_in_doubt = false;
    for (index, entrant) in entrants.iter_mut().enumerate() {
        if !may_pause(entrant) || entrant.pauses.recurring().is_some() {
            continue;
        }
        let found = pauses_in_the_rounds(entrant);
        let mut rivals = shares_lost.iter().enumerate().filter(|&(other, _)| other != index);
        let is_shared = rivals.any(|(_, &share)| share >= SHARED_WITH_A_RIVAL * shares_lost[index]);
        let are_enough = found.is_some_and(|pauses| the_last || pauses.count >= REGULAR_PAUSES);
        entrant.pauses.excuses_mild_ones &= is_shared || !are_enough;
        entrant.pauses.in_the_rounds = found;
        is_in_doubt |= found.is_some_and(|pauses| pauses.are_in_doubt());
    }
    is_in_doubt
}

fn pauses_in_the_rounds(entrant: &Entrant) -> Option<Pauses> {
    let Batch { warm_ups, calls, cold } = entrant.batch;
    if cold || entrant.pauses.is_spanned {
        return None;
    }
    let mut found = Pauses::among(&entrant.kernel_times(), calls)?;
    // The search would have found pauses this frequent. Since it did not, they come from taking turns.
    let is_frequent = found.recur() && found.period < entrant.pauses.samples_searched as f64 / 4.0;
    if is_frequent && entrant.pauses.in_the_search.is_none() {
        return None;
    }
    // A pause shows only among the timed calls, but the untimed ones bring the next one nearer too.
    found.period = found.period * (warm_ups + calls) as f64 / calls as f64;
    Some(found)
}

/// The time from one pause to the next.
fn interval(pauses: Pauses) -> Time {
    (pauses.usual + pauses.added) * (pauses.period * pauses.calls as f64)
}

/// Lengthens the variants' samples if one has pauses that they do not span yet. Returns whether it did.
///
/// What looks like a pause may be a call on a slower core, and long samples would leave too few rounds to tell. So
/// while the race `may_wait`, such pauses are spanned only if that costs it no rounds.
pub fn lengthen_batches(entrants: &mut [Entrant], budget: Time, may_wait: bool) -> bool {
    let variants = entrants.iter().filter(|entrant| entrant.is_a_variant()).count() as f64;
    let affordable = WANTED_SAMPLE.min(budget / (WANTED_ROUNDS * variants));
    let can_wait =
        |pauses: &Pauses| may_wait && pauses.may_be_a_slower_core() && interval(*pauses) > affordable;
    let unspanned = entrants.iter().filter(|entrant| !entrant.pauses.is_spanned && !entrant.batch.cold);
    let due = unspanned.filter_map(|entrant| entrant.pauses.recurring()).filter(|pauses| !can_wait(pauses));
    let Some(longest) = due.map(interval).reduce(Time::max) else { return false };
    let sample =
        (longest * (affordable / longest).floor().clamp(1.0, MOST_SPANNED_PAUSES)).min(LONGEST_SAMPLE);
    for entrant in entrants {
        if !entrant.is_a_variant() || entrant.loaded.variant.runtime.uses_the_adapter() {
            continue;
        }
        let calls = match entrant.pauses.recurring() {
            // A whole number of intervals, so that every sample holds equally many pauses.
            Some(pauses) => {
                let (label, period) = (&entrant.loaded.label, interval(pauses));
                log::debug!("{label} pauses every {period}, so each sample now lasts about {sample}");
                let calls = pauses.period * pauses.calls as f64;
                let intervals = (sample / period).round().max((entrant.batch.calls as f64 / calls).ceil());
                intervals.min(LONGEST_SAMPLE / period) * calls
            }
            None => sample / entrant.estimate.kernel(),
        };
        entrant.batch.calls = entrant.batch.calls.max(calls.round() as usize);
        entrant.pauses.is_spanned = true;
    }
    true
}
