//! Whether a new version is no worse than an old one that it has raced.

use super::change::{self, Change};
use super::document::{self, Block};
use crate::compare::{Fidelity, Limits};
use crate::engine::results::{Measurement, Report};
use crate::measure::{MARGIN, MIN_ROUNDS, Ratio, Verdict, format};

/// The same code is never shown to be this much slower than itself, unless it reads something unseen
/// that has changed.
const BEYOND_LUCK: f64 = 0.5;

/// The question that a gate asks.
#[derive(Clone, Copy)]
pub struct Gate {
    /// The share by which the time may grow.
    slower: f64,
    /// Within these, if there are any, accuracy may be given up.
    accept: Limits,
    /// Both versions read the same files, with the same options.
    is_unchanged: bool,
}

impl Gate {
    /// A limit below the verdicts' margin could not be told from noise, and is raised to it.
    pub fn new(slower: f64, accept: Limits) -> Self {
        Self { slower: slower.max(MARGIN), accept, is_unchanged: false }
    }

    /// Code that has not changed is not failed for noise.
    pub fn of_unchanged_code(self, is_unchanged: bool) -> Self {
        Self {
            slower: if is_unchanged { self.slower.max(BEYOND_LUCK) } else { self.slower },
            is_unchanged,
            ..self
        }
    }

    /// The speed-up below which the new version is too slow.
    pub fn least_speed_up(self) -> f64 {
        1.0 / (1.0 + self.slower)
    }

    /// Judges a race of the old version, and then the new one, which was asked for as `new_spec`.
    pub fn judge(self, report: &Report, new_spec: &str) -> Change {
        let [old, new] = &report.results[..] else {
            let skipped = report.races.iter().flat_map(|race| &race.skipped);
            let failing = report.results.iter().find(|result| result.variant == new_spec && result.fails());
            let change = skipped.map(|skipped| {
                if skipped.variant == new_spec {
                    Change::Worse(format!("it broke down: {}", skipped.why))
                } else {
                    Change::NotJudged(format!("the old one broke down: {}", skipped.why))
                }
            });
            let change = change.chain(failing.and_then(Measurement::why_unranked).map(Change::Worse));
            return change.reduce(Change::or_worse).unwrap_or(Change::NotJudged("it was cancelled".into()));
        };
        // With an error budget, the new version may turn approximate.
        let mut allowed = old.clone();
        if !self.accept.is_empty() && old.detail.fidelity != Fidelity::Flawed {
            allowed.detail.fidelity = Fidelity::Approximate;
        }
        let promise = change::in_promise(&allowed, new);
        if promise != Change::NoWorse {
            return promise;
        }
        if let Some(case) = new.detail.declined.iter().find(|case| !old.detail.declined.contains(case)) {
            return Change::Worse(format!("it declines {case}, which the old one takes"));
        }
        let rounds = new.kernel_ms.samples.len();
        let kernel = self.in_time(new.versus_baseline, rounds, "its kernel");
        // Transfers are noisy, and alike for two versions on one device: they count only if shown worse.
        let round_trip = match self.in_time(new.versus_baseline_total, rounds, "its round trip") {
            Change::NotJudged(_) if old.detail.processor == new.detail.processor => Change::NoWorse,
            change => change,
        };
        let accuracy = if self.accept.is_empty() {
            change::in_accuracy(old, new)
        } else {
            self.accept.broken_by(&new.accuracy, 1.0, "the budget").map_or(Change::NoWorse, Change::Worse)
        };
        let pauses = new.detail.doubt.clone().map_or(Change::NoWorse, Change::NotJudged);
        let mut coverages = report.races.iter().filter_map(|race| race.coverage.as_ref());
        if coverages.any(|coverage| coverage.is_cancelled) {
            return accuracy.or_worse(Change::NotJudged("it has not seen all the frames".into()));
        }
        match accuracy.clone().or_worse(kernel).or_worse(round_trip).or_worse(pauses) {
            Change::NotJudged(_) if self.is_unchanged => accuracy,
            change => change,
        }
    }

    fn in_time(self, ratio: Option<Ratio>, rounds: usize, subject: &str) -> Change {
        let words = format!("{subject} is {}", format::relation(ratio, "the old one's"));
        if ratio.is_some_and(|ratio| ratio.busy) {
            return Change::NotJudged(
                "the machine is busy, and only one of the two uses several threads".into(),
            );
        }
        match ratio.filter(|ratio| rounds >= MIN_ROUNDS || ratio.verdict != Verdict::Unclear) {
            Some(ratio) if ratio.high < self.least_speed_up() && self.is_unchanged => Change::Worse(format!(
                "{words}, though its files are the same, so something else that it reads has changed"
            )),
            Some(ratio) if ratio.high < self.least_speed_up() => {
                Change::Worse(format!("{words}, over the limit of {}", self.limit()))
            }
            Some(ratio) if ratio.low >= self.least_speed_up() => Change::NoWorse,
            _ => Change::NotJudged(format!("{words}, and the limit is {}; allow more seconds", self.limit())),
        }
    }

    fn limit(self) -> String {
        format!("{}%", format::plain(self.slower * 100.0))
    }

    /// The verdict in words.
    pub fn sentence(self, new_label: &str, change: &Change) -> String {
        match change {
            Change::NoWorse if self.is_unchanged => format!(
                "PASS: {new_label} is unchanged: it reads the same files as the old one, with the same options."
            ),
            Change::NoWorse => format!(
                "PASS: {new_label} is {}, and at most {} slower.",
                if self.accept.is_empty() { "as accurate as the old one" } else { "within the error budget" },
                self.limit()
            ),
            Change::NotJudged(why) => format!("CANNOT TELL about {new_label}: {why}."),
            Change::Worse(how) => format!("FAIL: {new_label} is worse: {how}."),
        }
    }
}

/// A gate's verdict, and each machine's race that it rests on.
pub fn document<'a>(sentence: &str, reports: &'a [Report]) -> Vec<Block<'a>> {
    let mut blocks = vec![Block::Verdict(sentence.into())];
    if reports.iter().any(|report| !report.races.is_empty() || !report.machines.is_empty()) {
        // The question here is not which to ship.
        let evidence = document::of(reports).into_iter();
        blocks.extend(evidence.filter(|block| !matches!(block, Block::Verdict(_))));
    }
    blocks
}
