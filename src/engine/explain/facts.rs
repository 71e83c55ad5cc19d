//! What the trials measured, as ratios and as evidence for people to read.

use std::collections::BTreeMap;

use super::content::Content;
use super::explanation::{Evidence, Limit};
use crate::data::Size;
use crate::measure::thresholds::explain::SIMILAR_WORK;
use crate::measure::{Ratio, Summary, Verdict, format};

/// The one thing that is different in a trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    None,
    /// A copy of its arrays in the kernel's place.
    Copy,
    Cached,
    Uncached,
    UncachedCopy,
    Cold,
    /// A tiny frame, or a larger one if the user's is tiny already.
    OtherSize,
    Content(Content),
    OneThread,
    Unchecked,
}

impl Change {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Copy => "copy",
            Self::Cached => "cached-frame",
            Self::Uncached => "uncached-frame",
            Self::UncachedCopy => "uncached-copy",
            Self::Cold => "cold",
            Self::OtherSize => "fixed-cost",
            Self::Content(Content::Flat) => "flat",
            Self::Content(Content::Bright) => "flat-bright",
            Self::Content(Content::Noise) => "noise",
            Self::Content(Content::FewValues) => "few-values",
            Self::OneThread => "one-thread",
            Self::Unchecked => "unchecked",
        }
    }
}

/// The times of one trial, with the size of its frame and the work in that.
pub struct Outcome {
    pub time: Summary,
    pub size: Size,
    pub work: f64,
}

/// A round trip, and the part of it that is upload and readback.
#[derive(Clone, Copy)]
pub struct Trip {
    pub transfers_ms: f64,
    pub total_ms: f64,
}

/// All that a diagnosis may draw on.
#[derive(Default)]
pub struct Facts {
    pub kernel: Summary,
    pub outcomes: BTreeMap<Change, Outcome>,
    pub bytes: usize,
    pub operations: Option<f64>,
    pub peak: Option<f64>,
    /// Some array of its job has the type that `peak` is measured in. Narrower ones can go faster.
    pub has_f32: bool,
    pub threads: usize,
    pub is_software: bool,
    pub is_on_a_gpu: bool,
    pub trip: Option<Trip>,
    /// Bytes a second of the bare transfer.
    pub transfer_rate: Option<f64>,
    /// The time of as many empty launches as the kernel has passes.
    pub empty_launches_ms: Option<f64>,
    /// How much slower the whole frame is for the same work, where only a part was studied.
    pub whole_frame: Option<f64>,
}

impl Facts {
    /// The time of `one` over that of `other`, round by round.
    pub fn time(&self, one: Change, other: Change) -> Option<Ratio> {
        Ratio::paired(&self.outcomes.get(&one)?.time.samples, &self.outcomes.get(&other)?.time.samples)
    }

    /// Like [`Self::time`], but each time is first divided by the work in its frame.
    pub fn cost(&self, one: Change, other: Change) -> Option<Ratio> {
        let each = |change| {
            let Outcome { time, work, .. } = self.outcomes.get(&change)?;
            Some(time.samples.iter().map(|time| time / work).collect::<Vec<_>>())
        };
        Ratio::paired(&each(one)?, &each(other)?)
    }

    /// The least, likeliest and greatest share of its time that does not grow with the frame.
    pub fn fixed_share(&self) -> Option<[f64; 3]> {
        let ratio = self.time(Change::OtherSize, Change::None)?;
        let work = self.outcomes[&Change::OtherSize].work / self.outcomes[&Change::None].work;
        // A time is a fixed part plus one that grows with the work, and two frames are enough to solve for both.
        let mut shares =
            [ratio.low, ratio.speedup, ratio.high].map(|time| ((time - work) / (1.0 - work)).clamp(0.0, 1.0));
        shares.sort_by(f64::total_cmp);
        (!SIMILAR_WORK.contains(&work)).then_some(shares)
    }

    pub fn share_of_peak(&self) -> Option<f64> {
        Some(self.operations? * 1e3 / self.kernel.median / self.peak?)
    }

    /// One line for each trial. `limit` is the diagnosis, which can cast doubt on a trial.
    pub fn evidence(&self, limit: Limit) -> Vec<Evidence> {
        let mut all: Vec<_> =
            self.outcomes.keys().filter_map(|&change| self.evidence_of(change, limit)).collect();
        let mut add = |trial, change: &str, outcome| {
            all.push(Evidence { trial, change: change.into(), outcome, ratio: None, decides: false });
        };
        if let Some(share) = self.share_of_peak().map(format::percent) {
            add("operations", "the stated operations", format!("{share} of the f32 ceiling"));
        }
        if let Some(slowdown) = self.whole_frame.map(format::number) {
            let outcome = format!("{slowdown}× the time for the same work, in one call");
            add("whole-frame", "the whole frame", outcome);
        }
        if let Some(Trip { transfers_ms, total_ms }) = self.trip {
            let [share, time] = [format::percent(transfers_ms / total_ms), format::time(total_ms)];
            add("round-trip", "with upload and readback", format!("{time}, {share} of it in transfers"));
        }
        all
    }

    fn evidence_of(&self, trial: Change, limit: Limit) -> Option<Evidence> {
        let size = self.outcomes[&trial].size;
        let change = match trial {
            Change::None => return None,
            Change::Copy => format!("a copy of its {}", format::bytes(self.bytes)),
            Change::Cached => format!("{size}, which fits the cache"),
            Change::Uncached => format!("{size}, which no cache holds"),
            Change::UncachedCopy => "a copy of that frame".into(),
            Change::Cold => "a cold cache".into(),
            Change::OtherSize => format!("a frame of {size}"),
            Change::Content(Content::Flat) => "a flat dark frame".into(),
            Change::Content(Content::Bright) => "a flat bright frame".into(),
            Change::Content(Content::Noise) => "noise".into(),
            Change::Content(Content::FewValues) => "noise of 16 values".into(),
            Change::OneThread => format!("one thread of {}", self.threads),
            Change::Unchecked => "wgpu's checks off".into(),
        };
        let of_a_copy = |share: Ratio| format!("the kernel runs at {} of it", format::percent(share.speedup));
        let (outcome, ratio) = match trial {
            Change::Copy => (of_a_copy(self.time(trial, Change::None)?), self.time(Change::None, trial)),
            Change::UncachedCopy => (of_a_copy(self.time(trial, Change::Uncached)?), None),
            Change::OtherSize => {
                let [_, share, _] = self.fixed_share()?;
                (format!("{} of its time does not grow with the frame", format::percent(share)), None)
            }
            Change::Cached | Change::Uncached => {
                let ratio = self.cost(Change::None, trial)?;
                // A predictor can learn all the branches of a small frame that is repeated.
                let may_be_learnt =
                    (trial, limit, ratio.verdict) == (Change::Cached, Limit::Branches, Verdict::Faster);
                let doubt =
                    if may_be_learnt && !self.is_on_a_gpu { ", perhaps from learnt branches" } else { "" };
                (format!("{} for the same work{doubt}", format::ratio(&ratio)), Some(ratio))
            }
            _ => self.time(Change::None, trial).map(|ratio| (format::ratio(&ratio), Some(ratio)))?,
        };
        Some(Evidence { trial: trial.name(), change, outcome, ratio, decides: false })
    }
}
