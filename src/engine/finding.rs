//! What `check` found out about one variant, and how that is said.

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
    /// What this machine lacks for some of the others.
    pub unavailable: Option<String>,
    /// The inputs that it does not take.
    pub declined: Vec<String>,
    /// Each input that it was not given, with the reason.
    pub left_out: Vec<(String, &'static str)>,
    /// The inputs on which it is outside its limits, though it follows them.
    pub misses: Vec<String>,
    /// Its threads share memory, and another device may run them in another order.
    pub may_race: bool,
}

impl Tried {
    /// Each way in which the pass says less than it might seem to.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats =
            Vec::from_iter(self.unavailable.as_ref().map(|why| format!("some cases are unavailable: {why}")));
        if !self.declined.is_empty() {
            caveats.push(format!("it declines {}", listed(&self.declined.iter().collect::<Vec<_>>())));
        }
        if !self.misses.is_empty() {
            caveats.push(format!(
                "it is outside its limits on {}",
                listed(&self.misses.iter().collect::<Vec<_>>())
            ));
        }
        let mut reasons: Vec<_> = self.left_out.iter().map(|(_, why)| *why).collect();
        reasons.sort_unstable();
        reasons.dedup();
        for reason in reasons {
            let inputs: Vec<_> =
                self.left_out.iter().filter(|(_, why)| *why == reason).map(|(input, _)| input).collect();
            caveats.push(format!("{reason} {}, so that was left out", listed(&inputs)));
        }
        if self.may_race {
            caveats.push("races between its threads are not ruled out, since another device may run them in another order".into());
        }
        caveats
    }
}

fn listed(inputs: &[&String]) -> String {
    let named: Vec<_> = inputs.iter().take(MOST_NAMED).map(|input| input.as_str()).collect();
    match inputs.len() - named.len() {
        0 => named.join("; "),
        more => format!("{}; and {more} more", named.join("; ")),
    }
}

impl Finding {
    /// Whether it makes the command fail.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Escaped | Self::Failed { .. } | Self::Refused(_))
    }

    /// Why it failed, if it had to be stopped. That takes up to a minute, which a race need not wait again.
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
