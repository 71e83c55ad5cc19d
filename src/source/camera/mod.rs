//! Cameras: finding them, choosing a mode, and their frames.

mod buffer;
#[cfg(feature = "camera")]
mod choice;
mod feed;
mod modes;
#[cfg_attr(not(feature = "camera"), path = "left_out.rs")]
mod native;

use std::time::Duration;

pub use buffer::{Buffer, Encoding, Layout};
pub use feed::{Feed, Opening};
pub use modes::{Format, Mode, Rate, modes};
pub use native::list;

use crate::error::Error;

const STALL: Duration = Duration::from_secs(6);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("there is no camera; plug one in, or choose a file or a scene")]
    Absent,
    #[error("the camera is busy; close the program that is using it, then retry")]
    Busy,
    #[error("access to the camera was denied; {}, then retry", crate::advice::CAMERA_ACCESS)]
    Denied,
    #[error("the camera was unplugged; plug it in again, then retry")]
    Unplugged,
    #[error("the camera has stalled and sends no usable frames; retry, or choose another mode")]
    Stalled,
    #[error("{0}")]
    Other(String),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Unavailable(fault.to_string())
    }
}

/// A camera as `list` and the Source menu show it.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Listed {
    pub name: String,
    /// The default first.
    pub modes: Vec<String>,
    /// Why it has none.
    pub unavailable: Option<String>,
}

/// The camera and the mode in what follows `camera:`. Either may be empty.
fn split(which: &str) -> (&str, &str) {
    which.rsplit_once('@').unwrap_or((which, ""))
}

/// The number of the camera that `which` means: by a number, by part of a name, or else the first.
pub fn number_of<'a>(which: &str, mut names: impl Iterator<Item = &'a str>) -> Option<usize> {
    let camera = split(which).0.to_lowercase();
    camera.parse().ok().or_else(|| names.position(|name| name.to_lowercase().contains(&camera)))
}

pub trait Camera {
    /// Blocks until the driver has a buffer.
    fn capture(&mut self) -> Result<Buffer, Fault>;
}
