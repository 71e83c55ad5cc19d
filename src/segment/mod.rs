//! Which segmentation model to use, where to get it, and running it.

#[cfg(feature = "model")]
pub mod hub;
#[cfg_attr(not(feature = "model"), path = "left_out.rs")]
mod onnx;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use onnx::{Segmenter, fetch_default};

/// The values that a model takes for black and white.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum InputRange {
    /// 0 to 1
    #[default]
    Unit,
    /// -1 to 1
    Signed,
    /// 0 to 255
    Bytes,
    /// ImageNet's means and deviations
    Imagenet,
}

/// Which model, and what its graph cannot say about it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelChoice {
    /// Without one, the default model, if it has been fetched.
    pub file: Option<PathBuf>,
    /// The channel that holds the person; the last by default.
    pub channel: Option<usize>,
    /// That channel holds the background instead.
    pub invert: bool,
    pub range: InputRange,
    /// The output has not been through a sigmoid or softmax.
    pub logits: bool,
}
