//! What to race, on which frames, and on what.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::{NamedArrays, Params, Size, npy};
use crate::error::{Result, invalid};
use crate::files;
use crate::runtime::Hardware;
use crate::segment::ModelChoice;
use crate::source::{Reading, Source};
use crate::variant::{Experiment, InputSpec};

/// An experiment's variants, with their input and their hardware.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    /// A name or a path.
    pub experiment: String,
    /// The first is the baseline.
    pub variants: Vec<String>,
    /// Where the frames come from.
    pub source: Source,
    /// Counted from 0. With 0, an action that takes several frames takes those of its options.
    pub frame: usize,
    /// Frames are resampled to this.
    pub size: Option<Size>,
    /// Those that are not at their defaults.
    #[serde(skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    /// What replaces inputs: `.npy` files, and second sources.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: BTreeMap<String, PathBuf>,
    /// The segmentation model, for an experiment that takes a mask.
    #[serde(skip_serializing_if = "is_default")]
    pub model: ModelChoice,
    /// Which threads and which adapter to use.
    #[serde(skip_serializing_if = "is_default")]
    pub hardware: Hardware,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Setup {
    /// Reads the arrays among [`Self::inputs`].
    pub(crate) fn read_inputs(&self, experiment: &Experiment) -> Result<NamedArrays> {
        let mut arrays = Vec::new();
        for (name, path) in &self.inputs {
            if !is_a_source(experiment.input(name)?, path) {
                arrays.push((name.clone(), Arc::new(npy::read(path)?)));
            }
        }
        Ok(arrays)
    }

    /// Fails if the job's ground truth is neither among [`Self::inputs`] nor one of the `arrays`.
    pub(crate) fn require_the_truth(&self, experiment: &Experiment, arrays: &NamedArrays) -> Result<()> {
        let is_given =
            |name: &String| self.inputs.contains_key(name) || arrays.iter().any(|(given, _)| given == name);
        match experiment.inputs.iter().find(|input| input.must_be_given && !is_given(&input.name)) {
            Some(input) => Err(invalid!(
                "`{0}` is the ground truth, which the frames do not hold; give it with --input {0}=PATH, beside --source",
                input.name
            )),
            None => Ok(()),
        }
    }

    /// The frames that the experiment is to get.
    pub(crate) fn reading(&self, experiment: &Experiment) -> Reading {
        let is_second = |(name, path): &(String, PathBuf)| {
            experiment.input(name).is_ok_and(|input| is_a_source(input, path))
        };
        let seconds = self.inputs.clone().into_iter().filter(is_second).collect();
        Reading { source: self.source.clone(), size: self.size, needs: experiment.needs, seconds }
    }
}

/// A `.npy` file is the input itself, unless it has one more axis for the frames.
fn is_a_source(input: &InputSpec, path: &Path) -> bool {
    input.takes_a_source && (files::extension(path) != "npy" || npy::rank(path) == Some(input.axes.len() + 1))
}

/// The size of frame that these arrays stand for, if any of them is an image.
pub fn frame_size(experiment: &Experiment, arrays: &NamedArrays) -> Result<Option<Size>> {
    let mut size = None;
    for (name, array) in arrays {
        size = size.or(experiment.input(name)?.frame_size(array).transpose()?);
    }
    Ok(size)
}
