//! The result file. `docs/formats.md` describes it; fields are added, and never changed or removed.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::coverage::{Coverage, FrameResult};
use super::finding::Finding;
use super::machine::Machine;
use crate::compare::{Accuracy, Fidelity, Limits};
use crate::data::{FrameName, ListUsage, Params, Size};
use crate::error::{Error, Result, failed};
use crate::files;
use crate::measure::{Ratio, Stop, Summary, Verdict};
use crate::runtime::Processor;
use crate::view::Comparison;

/// The version of the file's layout.
pub const SCHEMA: u64 = 1;
/// Why nothing is ranked where the reference gives no values.
pub const EMPTY_JOB: &str = "the job is empty, so there was nothing to get right";

/// All that a benchmark found, as it is saved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema: u64,
    pub machine: Machine,
    #[serde(default)]
    pub races: Vec<Race>,
    pub results: Vec<Measurement>,
    #[serde(default)]
    pub crossovers: Vec<Crossover>,
    /// Those that were asked for by name. `machine` is then the first that answered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub machines: Vec<Participating>,
}

/// One of the machines of a race.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Participating {
    /// As it was asked for. Its races and results have this as their `machine`.
    pub name: String,
    /// What it is, if it answered.
    pub machine: Option<Machine>,
    /// Why it has no races.
    pub error: Option<String>,
}

/// Whether the caches are evicted before each timed call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    #[default]
    Hot,
    Cold,
}

/// One experiment at one setting: what its results share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Race {
    /// The name of its machine, where those have names.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub machine: String,
    pub experiment: String,
    pub question: String,
    /// Of the largest frame, if they differ.
    pub width: usize,
    pub height: usize,
    pub source: String,
    /// The numbers of the first frame and of the last.
    pub frames: [usize; 2],
    /// Present unless it ran on one frame alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    pub params: Params,
    pub threads: usize,
    pub cache: Cache,
    /// This race's value on each axis of a sweep.
    pub sweep: Vec<(String, String)>,
    pub rounds: usize,
    /// How many of the rounds had transfers.
    pub round_trips: Option<usize>,
    pub stop: Option<Stop>,
    /// Fixed jobs that ran in the same rounds.
    pub controls: BTreeMap<String, Summary>,
    pub inference_ms: Option<f64>,
    pub answer: Answer,
    pub skipped: Vec<Skipped>,
    pub notes: Vec<String>,
    /// The command that repeats it.
    pub command: String,
    /// Where that command must be run, if it has relative paths.
    pub directory: Option<String>,
    /// The version of the reference that errors were taken against.
    pub reference_hash: String,
}

/// The recommendation of one race.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub sentence: String,
    /// The same as `accept.max_error`.
    pub max_error: Option<f64>,
    /// The user's budget.
    pub accept: Limits,
    /// The variant to ship when the data is already where the kernel runs.
    pub resident: Option<String>,
    /// The variant to ship when the data must go to the device and back.
    pub round_trip: Option<String>,
    /// The variant to ship when several frames can be on that trip at once.
    pub pipelined: Option<String>,
    /// The machine was busy or the rounds were too few, so those three only lead.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unsettled: bool,
    /// Where all variants are approximate: those that no other beats in both time and mean PSNR, from the fastest to
    /// the best-looking.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub front: Vec<String>,
    /// Each of the other variants, with the reason not to ship it.
    pub why_not: Vec<(String, String)>,
}

/// Where a variant and the baseline change places.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crossover {
    /// The last race with the old winner, and the first with the new.
    pub races: [usize; 2],
    pub winner: String,
    pub loser: String,
    pub round_trip: bool,
    pub sentence: String,
}

/// A variant that has no result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    pub variant: String,
    /// It broke down, rather than being unavailable here.
    pub failed: bool,
    pub why: String,
    #[serde(default)]
    pub hash: String,
}

/// One variant's times and errors in one race.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub experiment: String,
    /// The variant as the user named it.
    pub variant: String,
    pub width: usize,
    pub height: usize,
    pub kernel_ms: Summary,
    pub total_ms: Summary,
    pub accuracy: Accuracy,
    pub versus_baseline: Option<Ratio>,
    pub versus_baseline_total: Option<Ratio>,
    #[serde(flatten)]
    pub detail: Detail,
}

/// The part of a result that another program's file may leave out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// An index into the report's races.
    pub race: usize,
    /// That of its race.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub machine: String,
    /// Equal where two results had the same inputs on all their frames.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_hash: Option<String>,
    /// Likewise for their outputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_hash: Option<String>,
    pub label: String,
    /// Its place in the experiment's list, which gives it its colour.
    pub colour: usize,
    #[serde(rename = "backend")]
    pub processor: Processor,
    pub runtime: String,
    /// The name of what it ran on.
    pub device: String,
    /// The device is neither the machine's processor nor its adapter.
    pub own_device: bool,
    pub fidelity: Fidelity,
    /// It defines the answer, and is never recommended.
    pub oracle: bool,
    /// It is the very code that errors are measured against.
    pub is_reference: bool,
    pub hash: String,
    pub threads: usize,
    /// A library was seen to leave the other threads that it was offered idle.
    pub used_one_thread: bool,
    pub instruction_set: Option<String>,
    pub shader_checks: Option<bool>,
    pub software_adapter: bool,
    /// A GPU's kernel time is from the wall clock, for want of timestamps that can be believed.
    pub wall_clock: bool,
    /// The passes are timed in separate calls, so they need not add up to the kernel's time.
    pub passes: Vec<Pass>,
    pub upload_ms: Option<Summary>,
    pub readback_ms: Option<Summary>,
    /// A frame's share of the time with several in flight, for a variant that can overlap them.
    pub pipelined_ms: Option<Summary>,
    /// The rate by the pipelined time or by the round trip, whichever is quicker.
    pub frames_per_second: Option<f64>,
    /// The kernel without wgpu's checks, for a built-in shader that raced another.
    pub unchecked_ms: Option<Summary>,
    /// The median rate of the card's clock.
    pub clock_mhz: Option<f64>,
    pub calls_per_sample: usize,
    pub bytes_moved: usize,
    pub pixels_per_second: f64,
    pub bytes_per_second: f64,
    /// The operations of one call, where the experiment states them.
    pub operations: Option<f64>,
    /// The highest rate that its device, or its threads, were seen to reach.
    pub peak_operations_per_second: Option<f64>,
    /// Which of the race's controls is its ceiling.
    pub copy: String,
    /// That copy's time over the kernel's.
    pub share_of_copy: Option<f64>,
    /// The bare transfer's time over the round trip's.
    pub share_of_transfer: Option<f64>,
    pub list: Option<ListUsage>,
    /// Whether a user's variant has been through all of `check`. Built-in ones need not.
    pub checked: Option<bool>,
    /// The inputs of `check` that it does not take.
    pub declined: Vec<String>,
    /// Why its time may be too low.
    pub doubt: Option<String>,
    /// Other programs had some of the cores that its race needed.
    pub busy_machine: bool,
    /// Why its time is not ranked although its outputs are right.
    pub unranked: Option<String>,
    /// Its file has changed since, and the new version does not load.
    #[serde(skip)]
    pub stale: bool,
    /// It kept its promise until the reference was edited, and has not changed since.
    #[serde(skip)]
    pub predates_the_reference: bool,
    /// About the largest error that its promise allows on the frame on show.
    #[serde(skip)]
    pub tolerance: Option<f64>,
    /// Small JPEGs in base64: the output, and its difference from the reference.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub previews: Vec<String>,
    /// What the first of those is set against, if the output differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// Of several frames, those show its worst, which is this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview_frame: Option<FrameName>,
    /// Each frame that was judged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<FrameResult>,
}

/// One pass of a shader, or of an OpenCL or CUDA variant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    pub name: String,
    pub kernel_ms: Summary,
}

/// Picks the time that a question is about.
pub(crate) type PickTime = fn(&Measurement) -> &Summary;
pub(crate) const KERNEL: PickTime = |result| &result.kernel_ms;
pub(crate) const ROUND_TRIP: PickTime = |result| &result.total_ms;
pub(super) const PIPELINED: PickTime = Measurement::per_frame;

impl Measurement {
    /// Whether it broke a promise. A flawed variant makes none.
    pub fn fails(&self) -> bool {
        !self.accuracy.passed && self.detail.fidelity != Fidelity::Flawed
    }

    /// Whether its time may be set against another's.
    pub fn is_ranked(&self) -> bool {
        !self.fails() && self.detail.unranked.is_none()
    }

    /// The time per frame in a video pipeline, which overlaps frames only where that pays.
    pub fn per_frame(&self) -> &Summary {
        let overlapped = self.detail.pipelined_ms.as_ref();
        overlapped.filter(|overlapped| overlapped.median < self.total_ms.median).unwrap_or(&self.total_ms)
    }

    /// Its speed-up over `other`. Where neither has transfers, every time is the kernel's, from all rounds.
    pub(crate) fn versus(&self, other: &Self, time: PickTime) -> Option<Ratio> {
        let has_transfers =
            [self, other].iter().any(|result| result.total_ms.median != result.kernel_ms.median);
        let time = if has_transfers { time } else { KERNEL };
        let (own, others) = (time(self), time(other));
        let ratio = Ratio::paired(&others.samples, &own.samples)?.quoted_as(others.median / own.median);
        let busy = self.detail.busy_machine && self.is_threaded() != other.is_threaded();
        Some(if busy { Ratio { verdict: Verdict::Unclear, busy, ..ratio } } else { ratio })
    }

    fn is_threaded(&self) -> bool {
        self.detail.threads > 1 && !self.detail.used_one_thread
    }

    /// Why it is not ranked, or nothing if it is.
    pub fn why_unranked(&self) -> Option<String> {
        let violation = self.accuracy.violation.as_deref().unwrap_or("wrong output");
        if self.fails() {
            Some(format!("it fails its check: {violation}"))
        } else {
            self.detail.unranked.clone()
        }
    }

    /// Takes in what `check` found. A violation on the raced frame is kept in preference to that.
    pub(super) fn record_check(&mut self, finding: Option<&Finding>) {
        self.detail.checked =
            Some(!matches!(finding, None | Some(Finding::Cancelled | Finding::Unavailable(_))));
        if let Some(Finding::Passed(tried)) = finding {
            self.detail.declined.clone_from(&tried.declined);
        }
        let Some(how) = finding.and_then(Finding::violation) else { return };
        let size = Size { width: self.width, height: self.height };
        let so_far =
            if self.detail.frames.len() > 1 { "on these frames".into() } else { format!("at {size}") };
        self.accuracy.violate(|| match finding {
            Some(Finding::Failed { is_first_call: true, .. }) => {
                format!("it is right {so_far}, but fails on odd sizes or values: {how}")
            }
            _ => how,
        });
    }
}

/// Sets each result's speed-ups over the first. Unless both are ranked there is no verdict, and
/// a time that is not ranked is no share of a ceiling.
pub fn rank(results: &mut [Measurement]) {
    for result in results.iter_mut().filter(|result| !result.is_ranked()) {
        result.detail.share_of_copy = None;
        result.detail.share_of_transfer = None;
        result.detail.frames_per_second = None;
    }
    let Some((baseline, others)) = results.split_first_mut() else { return };
    for result in others {
        let are_ranked = baseline.is_ranked() && result.is_ranked();
        let ratio = |time| {
            let ratio = result.versus(baseline, time)?;
            Some(if are_ranked { ratio } else { Ratio { verdict: Verdict::Unclear, ..ratio } })
        };
        [result.versus_baseline, result.versus_baseline_total] = [KERNEL, ROUND_TRIP].map(ratio);
    }
}

impl Race {
    /// The experiment, and whatever sets this race apart from its others.
    pub fn heading(&self) -> String {
        let size = Size { width: self.width, height: self.height };
        let mut heading = match self.coverage.as_ref().and_then(|coverage| coverage.sizes) {
            Some([smallest, largest]) => format!("{} at {smallest} to {largest}", self.experiment),
            None => format!("{} at {size}", self.experiment),
        };
        for (axis, value) in self.sweep.iter().filter(|(_, value)| value.parse() != Ok(size)) {
            heading += &format!(", {axis} {value}");
        }
        if self.frames[0] != self.frames[1] {
            heading += &format!(", frames {} to {}", self.frames[0], self.frames[1]);
        }
        if self.cache == Cache::Cold {
            heading += ", cold caches";
        }
        heading
    }

    /// Takes the answer, and adds to it which frames it rests on. One that was cut short recommends nothing.
    pub(super) fn settle(&mut self, answer: Answer) {
        self.answer = match &self.coverage {
            Some(coverage) if coverage.is_cancelled => {
                let sentence = format!("{} Nothing is recommended.", coverage.sentence());
                Answer { sentence, max_error: answer.max_error, accept: answer.accept, ..Answer::default() }
            }
            Some(coverage) => {
                Answer { sentence: format!("{} {}", answer.sentence, coverage.sentence()), ..answer }
            }
            None => answer,
        };
    }

    /// How many frames were judged.
    pub fn frame_count(&self) -> usize {
        let span = self.frames[1].saturating_sub(self.frames[0]).saturating_add(1);
        self.coverage.as_ref().map_or(span, |coverage| coverage.judged)
    }

    pub fn conditions(&self) -> String {
        let params: String = self.params.0.iter().map(|(name, value)| format!(", {name}={value}")).collect();
        let stop = self.stop.map(|stop| format!(", {}", stop.words())).unwrap_or_default();
        let trips = self.round_trips.filter(|&trips| trips < self.rounds);
        let trips = trips.map(|trips| format!(", {trips} of them with transfers")).unwrap_or_default();
        format!("{}{params}, threads={}; rounds: {}{trips}{stop}", self.source, self.threads, self.rounds)
    }
}

impl Report {
    pub fn of_race(&self, race: usize) -> Vec<&Measurement> {
        self.results.iter().filter(|result| result.detail.race == race).collect()
    }

    /// Whether a variant broke down, or broke a promise that it made.
    pub fn has_failures(&self) -> bool {
        self.results.iter().any(Measurement::fails)
            || self.races.iter().flat_map(|race| &race.skipped).any(|skipped| skipped.failed)
    }

    /// Joins the reports of two runs on one machine.
    pub fn merged(mut self, mut other: Self) -> Self {
        let offset = self.races.len();
        for result in &mut other.results {
            result.detail.race += offset;
        }
        for crossover in &mut other.crossovers {
            crossover.races = crossover.races.map(|race| race + offset);
        }
        self.races.extend(other.races);
        self.results.extend(other.results);
        self.crossovers.extend(other.crossovers);
        self
    }

    pub fn to_json(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(|cause| failed!("cannot encode the result: {cause}"))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let refuse = |cause: serde_json::Error| {
            Error::reading(path, format!("it is no result of `kernelscope bench --json` ({cause})"))
        };
        let json: serde_json::Value = serde_json::from_str(&files::read_text(path)?).map_err(refuse)?;
        if let Some(schema) = json["schema"].as_u64().filter(|&schema| schema != SCHEMA) {
            let why = format!("its schema is {schema}, and this version reads {SCHEMA}; update kernelscope");
            return Err(Error::reading(path, why));
        }
        let mut report = Self::deserialize(&json).map_err(refuse)?;
        for (index, result) in report.results.iter_mut().enumerate() {
            result.accuracy.unmeasured |= json["results"][index]["accuracy"]["max_error"].is_null();
        }
        report.vet().map_err(|why| Error::reading(path, why))?;
        Ok(report)
    }

    /// Refuses figures that cannot be, in a result from elsewhere.
    pub(crate) fn vet(&mut self) -> Result<(), String> {
        for result in &self.results {
            let times = [&result.kernel_ms, &result.total_ms].map(|summary| summary.median);
            if times.iter().any(|&time| time <= 0.0) || result.accuracy.max_error < 0.0 {
                return Err(format!(
                    "{} has a median that is not above zero, or a negative error",
                    result.variant
                ));
            }
        }
        self.fill_in();
        Ok(())
    }

    /// Supplies races and labels, since a file that another program wrote may have only the required fields.
    fn fill_in(&mut self) {
        for result in &mut self.results {
            let Measurement { ref experiment, width, height, .. } = *result;
            let fits =
                |race: &Race| (&race.experiment, race.width, race.height) == (experiment, width, height);
            if !self.races.get(result.detail.race).is_some_and(fits) {
                result.detail.race = self.races.iter().position(fits).unwrap_or(self.races.len());
            }
            if result.detail.race == self.races.len() {
                self.races.push(Race { experiment: experiment.clone(), width, height, ..Race::default() });
            }
            if result.detail.label.is_empty() {
                result.detail.label.clone_from(&result.variant);
            }
        }
    }
}
