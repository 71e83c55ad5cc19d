//! Tries everything on this machine for real, and says what works and what to do about the rest.

mod anonymous;
mod inputs;
mod kernels;

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

use crate::service::{self, Machine, Report};

/// All trials are over by then, and none takes longer than its part unless the others have left it time.
const ALL_TRIALS: Duration = Duration::from_secs(52);
const LEAST_PART: Duration = Duration::from_secs(2);
const LARGEST_PART: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Works,
    /// It is not installed, or not there.
    Missing,
    Broken,
    /// There was no time to find out.
    Unfinished,
}

/// What came of trying one thing.
#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub subject: String,
    /// Left out of a saved file, since a phone is named after its owner.
    #[serde(skip)]
    pub own_name: Option<String>,
    pub state: State,
    /// What was seen, or what to do.
    pub words: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Report>,
}

impl Finding {
    fn new(state: State, words: impl Into<String>) -> Self {
        Self { subject: String::new(), own_name: None, state, words: words.into(), result: None }
    }

    fn of_error(cause: &Error) -> Self {
        let is_missing = matches!(cause, Error::Unavailable(_));
        Self::new(if is_missing { State::Missing } else { State::Broken }, cause.to_string())
    }
}

/// One thing to try, in so much time.
struct Trial {
    subject: String,
    run: Box<dyn FnOnce(Duration) -> Result<Finding>>,
}

impl Trial {
    fn new(subject: impl Into<String>, run: impl FnOnce(Duration) -> Result<Finding> + 'static) -> Self {
        Self { subject: subject.into(), run: Box::new(run) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Examination {
    pub machine: Machine,
    pub findings: Vec<Finding>,
}

impl Examination {
    /// `tell` gets each finding as it is made.
    pub fn run(mut tell: impl FnMut(&Finding) -> Result<()>) -> Result<Self> {
        let end = Instant::now() + ALL_TRIALS;
        let [timing, checking] = kernels::on_adapters();
        // The shaders' checks are the slowest, and get what time is left.
        let trials: Vec<_> =
            [timing, kernels::in_languages(), inputs::trials(), checking].into_iter().flatten().collect();
        let mut findings = Vec::new();
        for (later, Trial { subject, run }) in (0..trials.len() as u32).rev().zip(trials) {
            let left = end.saturating_duration_since(Instant::now());
            let part = left.saturating_sub(LEAST_PART * later).max(left / (later + 1)).min(LARGEST_PART);
            let finding = Finding { subject, ..run(part).unwrap_or_else(|cause| Finding::of_error(&cause)) };
            tell(&finding)?;
            findings.push(finding);
        }
        Ok(Self { machine: service::this_machine()?, findings })
    }

    /// For a bug report: without the user's name, their machine's, or their folders.
    pub fn anonymous(&self) -> serde_json::Value {
        let mut all = serde_json::json!(self);
        anonymous::Names::of_this_machine().remove_from(&mut all);
        all
    }
}
