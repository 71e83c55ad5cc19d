//! Takes the place of the model in a build without the `model` feature.

use super::ModelChoice;
use crate::data::{Mask, Picture};
use crate::error::{Error, Result};

/// Always fails.
pub fn fetch_default(_: &dyn Fn(f32)) -> Result<()> {
    Err(Error::left_out("model"))
}

/// There never is one.
pub enum Segmenter {}

impl Segmenter {
    /// Fails if a model was named.
    pub fn open(choice: &ModelChoice) -> Result<Option<Self>> {
        if choice.file.is_some() { Err(Error::left_out("model")) } else { Ok(None) }
    }

    pub fn mask(&self, _: &Picture) -> Result<Mask> {
        match *self {}
    }
}
