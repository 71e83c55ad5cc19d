//! What `explain` answers. `docs/formats.md` describes its JSON.

use serde::{Deserialize, Serialize};

use crate::engine::machine::Machine;
use crate::engine::results::Pass;
use crate::measure::{Ratio, Summary};

/// What holds a kernel back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Memory,
    Arithmetic,
    Branches,
    Launch,
    Transfer,
    Checks,
    #[default]
    Unclear,
}

impl Limit {
    /// For a headline.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Memory => "Memory limits it",
            Self::Arithmetic => "Instructions limit it",
            Self::Branches => "Branches limit it",
            Self::Launch => "Its launch limits it",
            Self::Checks => "Checks limit it",
            Self::Transfer => "Transfers limit it",
            Self::Unclear => "No single limit",
        }
    }
}

/// An answer with all that it rests on, as `explain --json` prints it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Explanation {
    pub schema: u64,
    pub machine: Machine,
    pub experiment: String,
    pub variant: String,
    pub label: String,
    pub hash: String,
    pub device: String,
    pub software_adapter: bool,
    pub width: usize,
    pub height: usize,
    pub limit: Limit,
    /// The limit on this very device. It differs from `limit` only on a software adapter, where that is unclear.
    pub limit_here: Limit,
    pub sentence: String,
    /// The variant is wrong, so nothing was timed.
    pub fails: bool,
    pub kernel_ms: Option<Summary>,
    pub passes: Vec<Pass>,
    pub evidence: Vec<Evidence>,
    pub ceilings: Ceilings,
    pub notes: Vec<String>,
}

/// What one change did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    #[serde(deserialize_with = "lasting")]
    pub trial: TrialName,
    /// What was changed, in words.
    pub change: String,
    pub outcome: String,
    /// The speed-up over the unchanged kernel, for the same work.
    pub ratio: Option<Ratio>,
    /// The answer rests on this trial more than on any other.
    pub decides: bool,
}

/// The most that the variant's device was seen to do, on as many threads as the variant uses.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ceilings {
    pub memory_bytes_per_second: Option<f64>,
    pub cache_bytes_per_second: Option<f64>,
    pub operations_per_second: Option<f64>,
    pub launch_ms: Option<f64>,
    pub transfer_bytes_per_second: Option<f64>,
}

/// Under its own name, serde would try to borrow it.
type TrialName = &'static str;

/// An explanation has a dozen of these, each a word or two.
fn lasting<'de, D: serde::Deserializer<'de>>(from: D) -> Result<TrialName, D::Error> {
    Ok(String::deserialize(from)?.chars().take(32).collect::<String>().leak())
}
