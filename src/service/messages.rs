//! What goes into the service, and what comes out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::arrays::Arrays;
use crate::compare::{Accuracy, Fidelity};
use crate::engine::coverage::{Coverage, FrameResult};
use crate::engine::explain::Explanation;
use crate::engine::machine::Machine;
use crate::engine::options::Options;
use crate::engine::results::{Measurement, Report};
use crate::engine::tune::Tuning;
use crate::probe::Probe;
use crate::report::change::Change;
use crate::runtime::Translation;
use crate::setup::Setup;

/// What to do, with which variants, on which frames.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// What to do.
    pub action: Action,
    /// The experiment, its variants, their input and their hardware.
    pub setup: Setup,
    /// Arrays that replace the inputs of their names.
    #[serde(skip_serializing_if = "Arrays::is_empty")]
    pub arrays: Arrays,
    /// The budgets of time and error, and what to race over.
    pub options: Options,
    /// For `Check`: chooses the random sizes and values.
    pub seed: u64,
    /// For `Gate`: how many percent slower the new version may be. It is 5 by default.
    pub slower: Option<f64>,
    /// For `Gate` against `git:REV`: files and folders that git does not track, and that both versions may read.
    pub share: Vec<PathBuf>,
    /// For `Explain`: a user's shader may be tried without wgpu's checks, once it has passed with them.
    pub may_drop_checks: bool,
    /// The machines to carry it out on, each `local`, `ssh:HOST` or `exec:COMMAND`. Without any, it runs here.
    pub on: Vec<String>,
    /// Files and folders to send to those, besides what the kernels are seen to read.
    pub send: Vec<PathBuf>,
    /// How many seconds one of those may be silent. It is 30 by default.
    pub patience: Option<f64>,
    /// On one of those, the working tree of a gate and its copy at `git:REV`.
    #[doc(hidden)]
    pub old_tree: Option<[PathBuf; 2]>,
    /// On one of several, `Bench` goes on without a variant that does not even compile there.
    #[doc(hidden)]
    pub skips_mistakes: bool,
}

/// What can be asked for. Most do what the command of their name does, and have the reply of that name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// Holds the variants to their promises. Without any, it checks them all.
    Check,
    /// Times the variants against each other. Without any, it races them all.
    #[default]
    Bench,
    /// Races the second of two variants against the first, which may be `git:REV`.
    Gate,
    /// Tries the values that one variant lists for its options.
    Tune,
    /// Measures the variants' errors on each frame, with an [`Event::Frame`] for each. It neither checks nor races them.
    Scan,
    /// Says what limits one variant.
    Explain,
    /// Shows what the compiler makes of one variant.
    Compile,
    /// Calls one variant once, and returns its arrays.
    Run,
    /// Races the variants on frame after frame, with an [`Event::Round`] for each, until the frames end.
    Live,
    /// Measures the precision of the GPU's sampler.
    Probe,
    /// Describes the machine, and says which variants cannot run on it.
    Survey,
}

/// News from a request that is being carried out.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Event {
    /// How far the work has come. A request has stages, such as checking and racing, and each starts from 0.
    Progress {
        /// From 0 to 1.
        share: f32,
        /// What is being done.
        doing: String,
    },
    /// Something to know about the input, where the reply has no place for it.
    Note {
        /// A sentence or two.
        text: String,
    },
    /// `Check` has finished with one experiment.
    Checked(Checked),
    /// `Scan` has judged one frame.
    Frame {
        /// For each variant, unless it has broken down.
        results: Vec<Option<FrameResult>>,
    },
    /// `Bench` has failed, and this is what it had measured by then. The error follows.
    Partial {
        /// The races that were finished.
        report: Box<Report>,
    },
    /// `Live` has raced one frame.
    Round {
        /// The frame's number.
        frame: usize,
        /// The figures over the last rounds, for the variants that ran.
        results: Vec<Measurement>,
        /// Why each of the others did not, by its label.
        failures: BTreeMap<String, String>,
        /// By label, why a file's newest version does not run. The figures are then those of its last good one.
        stale: BTreeMap<String, String>,
        /// With [`Options::previews`], each variant's outputs as `LABEL/OUTPUT`.
        #[serde(default, skip_serializing_if = "Arrays::is_empty")]
        arrays: Arrays,
    },
}

/// What a request came to.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reply {
    /// One for each experiment.
    Check(Vec<Checked>),
    /// As `bench --json` saves it.
    Bench(Report),
    /// The verdict, and the race that it rests on.
    Gate(Ruling),
    /// The winner, and the race of all combinations.
    Tune(Tuning),
    /// Every frame's errors.
    Scan(Scan),
    /// As `explain --json` prints it.
    Explain(Box<Explanation>),
    /// The compiled code, with remarks on it.
    Compile(Translation),
    /// What one call took and gave.
    Run {
        /// Every input and every output.
        #[serde(default, skip_serializing_if = "Arrays::is_empty")]
        arrays: Arrays,
        /// The names of the outputs among them.
        outputs: Vec<String>,
        /// The output as the window shows it, as a PNG in base64.
        view: String,
    },
    /// The frames have ended, or the race was cancelled.
    Live {
        /// How many frames were raced.
        frames: usize,
    },
    /// As `probe --json` prints it.
    Probe(Probe),
    /// What this machine is, and what it lacks.
    Survey(Survey),
    /// For a request with [`Request::on`]. `Bench` and `Gate` instead have their usual reply, with every machine's races.
    Machines(Vec<Answered>),
}

/// What one of several machines came to.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answered {
    /// As the request names it.
    pub machine: String,
    /// Its own reply, or why it has none.
    pub reply: crate::Result<Reply>,
}

impl Reply {
    pub(crate) fn report_mut(&mut self) -> Option<&mut Report> {
        match self {
            Self::Bench(report) | Self::Gate(Ruling { report, .. }) | Self::Tune(Tuning { report, .. }) => {
                Some(report)
            }
            _ => None,
        }
    }

    /// One from another machine is held to all that a result file is.
    #[doc(hidden)]
    pub fn vetted(mut self) -> crate::Result<Self> {
        if let Some(report) = self.report_mut() {
            report.machines.clear();
            report.vet().map_err(|why| crate::error::failed!("its result is unsound: {why}"))?;
        }
        Ok(self)
    }
}

/// What `Check` found in one experiment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    /// The experiment's name.
    pub experiment: String,
    /// The whole frames that were tried besides the cases, if any were.
    pub frame: Option<String>,
    /// The errors on each of those, if there were several.
    pub scan: Option<Scan>,
    /// In the order in which they were asked for.
    pub variants: Vec<CheckedVariant>,
}

/// What `Check` found of one variant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckedVariant {
    /// Its short name.
    pub label: String,
    /// What it promises.
    pub fidelity: Fidelity,
    /// It kept that promise on every input that was tried. A flawed variant passes by being caught.
    pub passed: bool,
    /// It broke that promise. One that could not run, or whose check was cancelled, has neither passed nor failed.
    pub failed: bool,
    /// What was seen, in words.
    pub finding: String,
    /// Each way in which a pass says less than it might seem to.
    pub caveats: Vec<String>,
}

/// The variants' errors over a source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scan {
    /// Which frames were judged.
    pub coverage: Coverage,
    /// What to know about them.
    pub notes: Vec<String>,
    /// In the order in which they were asked for.
    pub variants: Vec<ScannedVariant>,
}

/// One variant's errors over a source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScannedVariant {
    /// Its short name.
    pub label: String,
    /// The worst and the mean of each measure.
    pub accuracy: Accuracy,
    /// Each frame that it got through.
    pub frames: Vec<FrameResult>,
    /// Why it got no further, if it did not.
    pub failure: Option<crate::Error>,
}

/// A gate's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    /// Whether the new version is worse.
    #[serde(flatten)]
    pub change: Change,
    /// The same, as the command prints it.
    pub sentence: String,
    /// The race of the two versions. It is empty if the old one could not be run as it was.
    pub report: Report,
}

/// What `Survey` found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    /// The processor, and the adapter if an experiment has shaders.
    pub machine: Machine,
    /// By experiment and by variant, why that cannot run here.
    pub unavailable: BTreeMap<String, BTreeMap<String, String>>,
}
