//! Compares as many of a user's kernel's calls as a plain race would have, however the rounds were cut short.
//!
//! A fault that comes now and then, and only on the raced frame, is found by comparing many calls. Each sample
//! compares just one, so a race with long batches or an early end would miss more. The calls that are owed are made
//! afterwards, one straight after another, with none of a round's rivals, warm-ups and rewriting in between.
//! No time of theirs is reported, so kernels that need only one core make them side by side.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::batching::usual_batch;
use super::entrant::{Entrant, Role};
use super::judge::{Call, Judged};
use super::side_by_side::side_by_side;
use super::state::{Engine, Progress};
use crate::error::Result;
use crate::measure::thresholds::rounds::{AUDITED_APART, AUDITED_IN_A_ROW, MAX_ROUNDS};
use crate::measure::{Pauses, Time};
use crate::runtime::Workspace;
use crate::runtime::phases::Start;

/// The rounds that fit into `length` if each has every control, and every entrant has its usual batch.
fn plain_rounds(entrants: &[Entrant], length: Time) -> usize {
    let plain_turn = |entrant: &Entrant| {
        let is_fitted =
            entrant.is_a_variant() && !entrant.loaded.is_on_a_device() && !entrant.pauses.is_spanned;
        if !is_fitted {
            return entrant.last_turn;
        }
        let [usual, fitted] =
            [usual_batch(entrant), entrant.batch].map(|batch| (batch.warm_ups + batch.calls) as f64);
        let call = entrant.estimate.kernel();
        (entrant.last_turn + call * (usual - fitted)).max(call)
    };
    let running = entrants.iter().filter(|entrant| entrant.failure.is_none());
    ((length / running.map(plain_turn).fold(Time::ZERO, |sum, turn| sum + turn)) as usize).min(MAX_ROUNDS)
}

pub struct Audit<'a> {
    pub engine: &'a mut Engine,
    pub progress: Progress<'a>,
    /// It stops when the clock shows this, whatever is still owed.
    pub end: Time,
}

impl Audit<'_> {
    /// Makes up for a plain race of this `length`. Returns whether any kernel seemed to pause on the way.
    pub fn run(mut self, entrants: &mut [Entrant], workspaces: &mut [Workspace], length: Time) -> bool {
        let rounds = plain_rounds(entrants, length);
        let time_left = self.end - self.engine.clock.now();
        let is_audited = |entrant: &&mut Entrant| {
            entrant.failure.is_none() && !entrant.loaded.variant.policy.is_proven && !entrant.is_among_state
        };
        let (mut sharing, alone): (Vec<_>, Vec<_>) =
            entrants.iter_mut().filter(is_audited).partition(|entrant| {
                let loaded = &entrant.loaded;
                let needs_one_core =
                    loaded.has_a_worker() && !loaded.is_threaded() && !loaded.is_on_a_device();
                needs_one_core && time_left.min(entrant.estimate.kernel() * rounds as f64) > AUDITED_APART
            });
        sharing.sort_by(|a, b| a.estimate.kernel().ms().total_cmp(&b.estimate.kernel().ms()));
        let mut has_paused = self.compare_side_by_side(sharing, workspaces, rounds);
        for entrant in alone {
            has_paused |= self.make_up(entrant, workspaces, rounds);
        }
        has_paused
    }

    /// The last of them, which is the slowest, stays on this thread and on its arrays. Each other is set up anew on
    /// arrays of its own, and so is owed all its calls again.
    fn compare_side_by_side(
        &mut self,
        mut entrants: Vec<&mut Entrant>,
        workspaces: &mut [Workspace],
        rounds: usize,
    ) -> bool {
        let Some(slowest) = entrants.pop() else { return false };
        let (goes_on, has_paused, end) = (AtomicBool::new(true), AtomicBool::new(false), self.end);
        let apart = |engine: &mut Engine, entrant: &mut Entrant| {
            let Role::Variant(judge) = &entrant.role else { return };
            let (workspace, wanted) =
                (Workspace::apart(&judge.frames[0].task), judge.calls_compared + rounds);
            let audit = &mut Audit { engine, progress: &mut |_, _| goes_on.load(Relaxed), end };
            match workspace.and_then(|mut own| audit.compare_calls(entrant, &mut own, wanted)) {
                Ok(paused) => _ = has_paused.fetch_or(paused, Relaxed),
                Err(cause) => entrant.drop_out(cause),
            }
        };
        let paused_here = side_by_side(self.engine, entrants, apart, |engine| {
            let paused = Audit { engine, progress: self.progress, end }.make_up(slowest, workspaces, rounds);
            goes_on.store((self.progress)(1.0, ""), Relaxed);
            paused
        });
        paused_here || has_paused.into_inner()
    }

    fn make_up(&mut self, entrant: &mut Entrant, workspaces: &mut [Workspace], rounds: usize) -> bool {
        let mut has_paused = false;
        entrant.attempt(workspaces, |entrant, workspace| {
            has_paused = self.compare_calls(entrant, workspace, rounds)?;
            Ok(())
        });
        has_paused
    }

    /// Goes on until `wanted` calls of the kernel have been compared in all. Returns whether it seemed to pause.
    fn compare_calls(
        &mut self,
        entrant: &mut Entrant,
        workspace: &mut Workspace,
        wanted: usize,
    ) -> Result<bool> {
        let Entrant { role: Role::Variant(judge), loaded, violation, keeps_to_one_frame, .. } = entrant
        else {
            return Ok(false);
        };
        let owed = wanted.saturating_sub(judge.calls_compared);
        let frames = if *keeps_to_one_frame { 1 } else { judge.frames.len() };
        let mut times = Vec::new();
        for index in 0..owed {
            if violation.is_some() || self.engine.clock.now() >= self.end || !(self.progress)(1.0, "") {
                break;
            }
            // A whole sample now and then changes the frame, and shows any stray write since the last.
            let is_whole = index % AUDITED_IN_A_ROW == 0 || index + 1 == owed;
            let start = if is_whole { Start::AsLeft } else { Start::Again };
            let call = Call::single(index / AUDITED_IN_A_ROW % frames, start, "one of many in a row");
            let Judged { sample, violation: found } = judge.sample(self.engine, loaded, workspace, call)?;
            *violation = found.map(|how| call.describe_fault(loaded, &how));
            times.push(sample.kernel().ms());
        }
        log::debug!("{}: {} more calls were compared", loaded.label, times.len());
        Ok(Pauses::among(&times, 1).is_some_and(|pauses| pauses.are_telling()))
    }
}
