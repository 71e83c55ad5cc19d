//! Takes the place of real cameras in a build without the `camera` feature.

use super::{Buffer, Camera, Fault, Listed, Opening};
use crate::error::{Error, Result};

pub enum Native {}

impl Camera for Native {
    fn capture(&mut self) -> Result<Buffer, Fault> {
        match *self {}
    }
}

pub fn list() -> Result<Vec<Listed>> {
    Err(Error::left_out("camera"))
}

pub fn open(_: &str, _: &Opening) -> Result<Native, Fault> {
    Err(Fault::Other(Error::left_out("camera").to_string()))
}
