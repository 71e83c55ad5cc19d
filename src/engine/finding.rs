//! What `check` found out about one variant, and how that is said.

use std::collections::BTreeMap;

use crate::compare::Fidelity;
use crate::error::Error;

/// A longer list of inputs is cut short.
const MOST_NAMED: usize = 4;

/// What `check` found out about one variant.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Passed(Tried),
    /// A flawed variant that went wrong, as it should.
    Caught(String),
    /// A flawed variant that no case showed up.
    Escaped,
    Failed {
        input: String,
        how: String,
        /// It went wrong the first time that it saw that input, so the input is to blame.
        is_first_call: bool,
    },
    /// It does not fit the experiment.
    Refused(Error),
    Unavailable(String),
    Cancelled,
}

/// What a variant's pass covers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tried {
    pub cases: usize,
    /// What this machine lacks for some of the other cases.
    pub unavailable: Option<String>,
    /// The inputs that it does not take.
    pub declined: Vec<String>,
    /// Each input that it was not given, with the reason.
    pub left_out: Vec<(String, &'static str)>,
    /// The inputs on which it is outside its limits, though it shows no mark of a mistake.
    pub misses: Vec<String>,
    /// Its threads share memory, and another device may run them in another order.
    pub may_race: bool,
    /// Over many calls, some took far longer than the rest.
    pub has_paused: bool,
}

impl Tried {
    /// Each way in which the pass says less than it might seem to.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        if let Some(why) = &self.unavailable {
            caveats.push(format!("some cases are unavailable: {why}"));
        }
        if !self.declined.is_empty() {
            caveats.push(format!("it declines {}", listed(&self.declined)));
        }
        if !self.misses.is_empty() {
            caveats.push(format!("it is outside its limits on {}", listed(&self.misses)));
        }
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (input, reason) in &self.left_out {
            by_reason.entry(reason).or_default().push(input.clone());
        }
        for (reason, inputs) in by_reason {
            caveats.push(format!("{reason} {}, so that was left out", listed(&inputs)));
        }
        if self.may_race {
            caveats.push("races between its threads are not ruled out, since another device may run them in another order".into());
        }
        caveats
    }
}

fn listed(inputs: &[String]) -> String {
    if inputs.len() <= MOST_NAMED {
        return inputs.join("; ");
    }
    format!("{}; and {} more", inputs[..MOST_NAMED].join("; "), inputs.len() - MOST_NAMED)
}

impl Finding {
    /// A pass does not stand if no case could be run, or if the variant is flawed and should have been caught.
    pub(super) fn concluded(self, fidelity: Fidelity) -> Self {
        match self {
            Self::Passed(Tried { cases: 0, unavailable: Some(why), .. }) => Self::Unavailable(why),
            Self::Passed(Tried { cases: 0, ref left_out, .. })
                if let Some((input, why)) = left_out.first() =>
            {
                Self::Unavailable(format!("{why} {input}"))
            }
            Self::Passed(_) if fidelity == Fidelity::Flawed => Self::Escaped,
            finding => finding,
        }
    }

    /// Whether it makes the command fail.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Escaped | Self::Failed { .. } | Self::Refused(_))
    }

    /// Why it failed, if it hung and had to be stopped. A hang takes up to a minute, so a race does not repeat it.
    pub fn hang(&self) -> Option<String> {
        self.violation().filter(|how| how.ends_with(crate::runtime::worker::STOPPED))
    }

    /// What keeps a variant that was right on the raced frame from being ranked.
    pub fn violation(&self) -> Option<String> {
        match self {
            Self::Failed { input, how, .. } => Some(format!("on {input}, {how}")),
            Self::Refused(cause) => Some(cause.to_string()),
            _ => None,
        }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Passed(tried) => write!(out, "ok, {} cases", tried.cases),
            Self::Caught(how) => write!(out, "caught, as expected: {how}"),
            Self::Escaped => write!(out, "FAILED: it is marked as flawed, but no case caught it"),
            Self::Failed { .. } | Self::Refused(_) => {
                write!(out, "FAILED: {}", self.violation().unwrap_or_default())
            }
            Self::Unavailable(why) => write!(out, "unavailable: {why}"),
            Self::Cancelled => write!(out, "not judged: the check was cancelled"),
        }
    }
}
