//! What has been seen of one variant's pauses, and what follows for its times. `pausing.rs` looks for them.

use crate::measure::thresholds::pauses::*;
use crate::measure::{Pauses, Sample, Time};
use crate::runtime::Batch;

#[derive(Clone, Copy, Default)]
pub struct PauseRecord {
    /// Those found by the search before the rounds, in which the kernel is called many times in a row.
    pub in_the_search: Option<Pauses>,
    pub samples_searched: usize,
    pub in_the_rounds: Option<Pauses>,
    /// Its samples have been made long enough to span them.
    pub is_spanned: bool,
    /// Those that are no longer than a slower core would make a call are, so far, taken for the machine's.
    pub excuses_mild_ones: bool,
}

impl PauseRecord {
    fn seen(&self) -> impl Iterator<Item = Pauses> {
        self.in_the_search.into_iter().chain(self.in_the_rounds)
    }

    pub fn recurring(&self) -> Option<Pauses> {
        self.seen()
            .find(|pauses| pauses.recur() && !(self.excuses_mild_ones && pauses.may_be_a_slower_core()))
    }

    /// Adds the pauses' share to the times that come from a single call, which cannot span any: all times of
    /// a cold sample, and a device's round trip.
    pub fn charge(&self, sample: &mut Sample, batch: Batch, has_transfers: bool) {
        let Some(Pauses { added, usual, .. }) = self.recurring() else { return };
        if batch.cold {
            sample.wall += added;
            sample.device = sample.device.map(|time| time + added);
            sample.total += added;
        } else if has_transfers {
            sample.total += (sample.kernel() - usual).max(Time::ZERO);
        }
    }

    pub fn may_be_slower_cores(&self) -> bool {
        self.seen().any(|pauses| pauses.may_be_a_slower_core())
    }

    /// Forgets pauses that a machine with two kinds of core accounts for.
    pub fn excuse_slower_cores(&mut self) {
        self.in_the_search.take_if(|pauses| pauses.may_be_a_slower_core());
        self.in_the_rounds.take_if(|pauses| pauses.may_be_a_slower_core());
    }

    /// Forgets pauses that a busy machine accounts for.
    pub fn excuse_other_programs(&mut self) {
        self.in_the_search.take_if(|pauses| !pauses.is_regular);
    }

    pub fn remark(&self, label: &str) -> Option<String> {
        let longest = self.recurring()?.longest;
        Some(format!(
            "Now and then a call of {label} took up to {longest} longer than the rest. Its time is the mean over such calls and the others."
        ))
    }

    /// Why its time may be too low: there was one long pause, and no time to see whether it comes again.
    pub fn doubt(&self) -> Option<String> {
        let Pauses { longest, usual, calls, .. } =
            self.seen().find(|pauses| pauses.longest_share >= TOLD_SHARE)?;
        if self.recurring().is_some() || longest <= usual * TOLD_FACTOR * calls as f64 {
            return None;
        }
        Some(format!(
            "a call paused for {longest}, which its time leaves out; allow more seconds to see whether that recurs"
        ))
    }
}
