//! Makes a kernel pay for a cost that comes only now and then.
//!
//! A user's kernel is first called many times in a row, and its samples are watched in the rounds too. If
//! it pauses again and again, every variant's sample is made long enough to span such pauses, and the
//! rounds begin anew. Should the pauses be the machine's own, no harm is done: the rivals' samples are as
//! long, and hold as many.

use super::batches::hot_batch;
use super::rounds::Timed;
use super::{Engine, Progress};
use crate::measure::{Pauses, Sample, format, kernel_times};
use crate::runtime::{Batch, Workspace};

/// The shares of a race's budget for the calls in a row: as a rule, and while a pause is in doubt.
const USUAL_SHARE: f64 = 0.1;
const LARGEST_SHARE: f64 = 0.35;
const USUAL_MS: f64 = 500.0;
const USUAL_CALLS: usize = 2000;
/// A pause in every second or fifth call could always fall among a sample's untimed ones.
const LEAST_SAMPLES: usize = 12;
/// A sample spans up to this many pauses, if it is then no longer than this and leaves room for so many rounds.
const MOST_PERIODS: f64 = 4.0;
const WANTED_SAMPLE_MS: f64 = 50.0;
const WANTED_ROUNDS: f64 = 20.0;
/// Well inside a worker's deadline.
const LONGEST_SAMPLE_MS: f64 = 5000.0;
/// A lone pause that is this much of all a kernel's time is told to the user.
const TOLD_SHARE: f64 = 0.25;

/// What has been seen of one variant's pauses.
#[derive(Clone, Copy, Default)]
pub struct Pausing {
    /// In the calls in a row and in the rounds, each with the calls in one of those samples.
    in_a_row: Option<(Pauses, usize)>,
    in_rounds: Option<(Pauses, usize)>,
    samples_in_a_row: usize,
    /// Its samples hold them now.
    is_counted: bool,
}

impl Pausing {
    fn seen(&self) -> impl Iterator<Item = (Pauses, usize)> {
        self.in_a_row.into_iter().chain(self.in_rounds)
    }

    fn recurring(&self) -> Option<(Pauses, usize)> {
        self.seen().find(|(pauses, _)| pauses.recur())
    }

    /// Adds the pauses to the times that come from a single call.
    pub fn charge(&self, sample: &mut Sample, batch: Batch, has_transfers: bool) {
        let Some((Pauses { added_ms, usual_ms, .. }, _)) = self.recurring() else { return };
        if batch.cold {
            sample.wall += added_ms;
            sample.device = sample.device.map(|time| time + added_ms);
            sample.total += added_ms;
        } else if has_transfers {
            sample.total += (sample.kernel() - usual_ms).max(0.0);
        }
    }

    pub fn may_be_slower_cores(&self) -> bool {
        self.seen().any(|(pauses, calls)| pauses.may_be_a_slower_core(calls))
    }

    /// Forgets pauses that a machine with two kinds of core accounts for.
    pub fn excuse_slower_cores(&mut self) {
        for seen in [&mut self.in_a_row, &mut self.in_rounds] {
            seen.take_if(|(pauses, calls)| pauses.may_be_a_slower_core(*calls));
        }
    }

    /// Forgets pauses that a busy machine accounts for.
    pub fn excuse_other_programs(&mut self) {
        self.in_a_row.take_if(|(pauses, _)| !pauses.is_regular);
    }

    pub fn remark(&self, label: &str) -> Option<String> {
        let (pauses, _) = self.recurring()?;
        Some(format!(
            "Now and then a call of {label} took up to {} longer than the rest. Its time is the mean over such calls and the others.",
            format::time(pauses.longest_ms)
        ))
    }

    /// Why its time may be too low.
    pub fn doubt(&self) -> Option<String> {
        if self.recurring().is_some() {
            return None;
        }
        let (pauses, calls) = self.seen().find(|(pauses, _)| pauses.longest_share >= TOLD_SHARE)?;
        (pauses.longest_ms > 5.0 * pauses.usual_ms * calls as f64).then(|| {
format!(
                "a call paused for {}, which its time leaves out; allow more seconds to see whether that recurs",
                format::time(pauses.longest_ms)
            )
        })
    }
}

/// A shader has no state from which a pause could come.
fn may_pause(timed: &Timed) -> bool {
    let variant = &timed.variant.variant;
    timed.judge.is_some()
        && timed.violation.is_none()
        && !variant.is_built_in
        && !variant.runtime.uses_the_adapter()
}

/// Calls each kernel that may pause many times in a row.
pub(super) fn look_for(
    engine: &mut Engine,
    all: &mut [Timed],
    workspaces: &mut [Workspace],
    seconds: f64,
    progress: Progress,
) {
    let each_ms = seconds * 1e3 / all.iter().filter(|timed| may_pause(timed)).count() as f64;
    for timed in all.iter_mut().filter(|timed| may_pause(timed) && timed.samples.is_ok()) {
        let hot = hot_batch(timed.estimate.kernel());
        let batch = Batch { warm_ups: 0, calls: hot.calls.max(timed.batch.calls), cold: false };
        let start = engine.clock.now();
        let mut times = Vec::new();
        let least = if hot.warm_ups > 0 { LEAST_SAMPLES } else { 0 };
        let mut most = USUAL_CALLS / batch.calls;
        let mut until_ms = (USUAL_SHARE * each_ms).min(USUAL_MS);
        loop {
            let next_end = engine.clock.now() - start + timed.estimate.kernel() * batch.calls as f64;
            if times.len() >= least && (times.len() >= most || next_end > until_ms) {
                let found = Pauses::among(&times, batch.calls);
                timed.pausing.in_a_row = found.map(|pauses| (pauses, batch.calls));
                until_ms = (2.0 * next_end).min(LARGEST_SHARE * each_ms);
                most = usize::MAX;
                if !found.is_some_and(|pauses| pauses.are_in_doubt())
                    || next_end > until_ms
                    || !progress(0.0, "")
                {
                    break;
                }
            }
            match timed.variant.sample_in_a_row(engine, &mut workspaces[timed.workspace], batch) {
                Ok(sample) => times.push(sample.kernel()),
                Err(cause) => {
                    timed.samples = Err(cause);
                    break;
                }
            }
        }
        timed.variant.rest();
        timed.pausing.samples_in_a_row = times.len();
    }
}

/// Takes in the rounds so far, and tells whether a pause in them is in doubt.
pub(super) fn watch(all: &mut [Timed]) -> bool {
    let mut is_in_doubt = false;
    for timed in all.iter_mut().filter(|timed| may_pause(timed) && timed.pausing.recurring().is_none()) {
        let times = kernel_times(timed.samples.as_deref().unwrap_or_default());
        let found = Pauses::among(&times, timed.batch.calls)
            .filter(|_| !timed.batch.cold && !timed.pausing.is_counted);
        // Frequent ones would have shown in the calls in a row, so these come from taking turns.
        let Pausing { in_a_row, samples_in_a_row, .. } = timed.pausing;
        let could_have_shown = |pauses: &Pauses| {
            in_a_row.is_none() && pauses.recur() && pauses.period < samples_in_a_row as f64 / 4.0
        };
        let found = found.filter(|pauses| !could_have_shown(pauses));
        is_in_doubt |= found.is_some_and(|pauses| pauses.are_in_doubt());
        // A pause shows only among the timed calls, but the untimed ones bring it nearer too.
        let Batch { warm_ups, calls, .. } = timed.batch;
        let in_samples = |pauses: Pauses| Pauses {
            period: pauses.period * (warm_ups + calls) as f64 / calls as f64,
            ..pauses
        };
        timed.pausing.in_rounds = found.map(|pauses| (in_samples(pauses), calls));
    }
    is_in_doubt
}

/// Lengthens the variants' samples if one has pauses that they do not span yet, and tells whether it did.
pub(super) fn span(all: &mut [Timed], seconds: f64) -> bool {
    let period_ms =
        |(pauses, calls): (Pauses, usize)| pauses.period * calls as f64 * (pauses.usual_ms + pauses.added_ms);
    let uncounted = all.iter().filter(|timed| !timed.pausing.is_counted && !timed.batch.cold);
    let Some(longest) =
        uncounted.filter_map(|timed| timed.pausing.recurring()).map(period_ms).reduce(f64::max)
    else {
        return false;
    };
    let variants = all.iter().filter(|timed| timed.judge.is_some()).count() as f64;
    let periods = (WANTED_SAMPLE_MS.min(seconds * 1e3 / (WANTED_ROUNDS * variants)) / longest)
        .floor()
        .clamp(1.0, MOST_PERIODS);
    let sample_ms = (periods * longest).min(LONGEST_SAMPLE_MS);
    for timed in all
        .iter_mut()
        .filter(|timed| timed.judge.is_some() && !timed.variant.variant.runtime.uses_the_adapter())
    {
        let calls = match timed.pausing.recurring() {
            Some(found @ (pauses, calls)) => {
                let periods = (sample_ms / period_ms(found)).round().max(1.0);
                periods.min(LONGEST_SAMPLE_MS / period_ms(found)) * pauses.period * calls as f64
            }
            None => sample_ms / timed.estimate.kernel(),
        };
        timed.batch.calls = timed.batch.calls.max(calls.round() as usize);
        timed.pausing.is_counted = true;
    }
    true
}
