//! What to race, on which frames, and on what.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::data::{Params, Size};
use crate::runtime::Hardware;
use crate::segment::ModelChoice;
use crate::source::Source;
use crate::variant::Experiment;

/// An experiment's variants, with their input and their hardware.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    /// A name or a path.
    pub experiment: String,
    /// The first is the baseline.
    pub variants: Vec<String>,
    pub source: Source,
    pub frame: usize,
    pub size: Option<Size>,
    #[serde(skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    /// `.npy` files that replace inputs.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: BTreeMap<String, PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: ModelChoice,
    #[serde(skip_serializing_if = "is_default")]
    pub hardware: Hardware,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Setup {
    /// Where the experiment's inputs come from: the user's arrays, and the source if any input is left to it.
    pub(crate) fn origin(&self, experiment: &Experiment) -> String {
        let uses_source = experiment.inputs.iter().any(|input| !self.inputs.contains_key(&input.name));
        let source = (uses_source || self.inputs.is_empty()).then(|| self.source.to_string());
        let arrays = self.inputs.iter().map(|(name, file)| format!("{name}={}", file.display()));
        source.into_iter().chain(arrays).collect::<Vec<_>>().join(", ")
    }
}
