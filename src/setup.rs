//! What to race, on which frames, and on what.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::{Array, Params, Size, npy};
use crate::error::Result;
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
    /// Where the frames come from.
    pub source: Source,
    /// Counted from 0.
    pub frame: usize,
    /// Frames are resampled to this.
    pub size: Option<Size>,
    /// Those that are not at their defaults.
    #[serde(skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    /// `.npy` files that replace inputs.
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

/// Arrays that replace an experiment's inputs, each with its input's name.
pub type NamedArrays = Vec<(String, Arc<Array>)>;

impl Setup {
    /// Reads the arrays of [`Self::inputs`].
    pub(crate) fn read_inputs(&self, experiment: &Experiment) -> Result<NamedArrays> {
        let read = |(name, path): (&String, &PathBuf)| {
            experiment.input(name)?;
            Ok((name.clone(), Arc::new(npy::read(path)?)))
        };
        self.inputs.iter().map(read).collect()
    }
}

/// The size of frame that these arrays stand for, if any of them is an image.
pub fn frame_size(experiment: &Experiment, arrays: &NamedArrays) -> Result<Option<Size>> {
    let mut size = None;
    for (name, array) in arrays {
        size = size.or(experiment.input(name)?.frame_size(array).transpose()?);
    }
    Ok(size)
}
