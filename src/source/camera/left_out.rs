//! Takes the place of real cameras in a build without the `camera` feature.

use super::{Camera, Fault, Listed, Mode};
use crate::error::Error;

pub enum Native {}

impl Camera for Native {
    fn mode(&self) -> Mode {
        match *self {}
    }

    fn capture(&mut self) -> Result<Vec<u8>, Fault> {
        match *self {}
    }
}

/// Finds none.
pub fn list() -> Vec<Listed> {
    Vec::new()
}

pub fn open(_: &str) -> Result<Native, Fault> {
    Err(Fault::Other(Error::left_out("camera").to_string()))
}
