//! Where frames come from: scenes, files, folders and cameras.

mod ahead;
mod arrays;
pub mod camera;
mod clip;
mod colour_tags;
mod exr;
mod ffmpeg;
mod ffprobe;
mod file;
mod folder;
mod npy;
mod pairing;
mod planes;
mod raw;
mod reader;
mod rgb_filter;

mod sniff;
mod still;
mod tiff;
mod y4m;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use ahead::Ahead;
pub use clip::Info;
pub use reader::{Next, Reader, Reading, files_of};

use crate::scene;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub enum Source {
    Scene(String),
    /// What follows `camera:`: a number or part of a name, then perhaps `@MODE`.
    Camera(String),
    Path(PathBuf),
}

impl Default for Source {
    fn default() -> Self {
        Self::Scene(scene::DEFAULT.into())
    }
}

impl Source {
    pub fn parse(text: &OsStr) -> Self {
        let Some(words) = text.to_str() else { return Self::Path(text.into()) };
        match words.split_once(':').unwrap_or((words, "")) {
            ("scene", "") => Self::default(),
            ("scene", name) => Self::Scene(name.into()),
            ("camera", which) => Self::Camera(which.into()),
            _ => Self::Path(text.into()),
        }
    }

    /// What [`Self::parse`] reads back as this source.
    pub fn argument(&self) -> OsString {
        match self {
            Self::Scene(name) => format!("scene:{name}").into(),
            Self::Camera(which) if which.is_empty() => "camera".into(),
            Self::Camera(which) => format!("camera:{which}").into(),
            Self::Path(path) if Self::parse(path.as_os_str()) == *self => path.into(),
            Self::Path(path) => Path::new(".").join(path).into(),
        }
    }

    pub fn short_name(&self) -> String {
        match self {
            Self::Path(path) => crate::files::file_name(
                &raw::split(path).and_then(Result::ok).map_or(path.clone(), |(file, _)| file),
            ),
            _ => self.to_string(),
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.argument().display().fmt(out)
    }
}

/// Text where it can be, and the name's own bytes where it is not UTF-8.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Raw(OsString),
}

impl From<Stored> for Source {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Text(text) => Self::parse(text.as_ref()),
            Stored::Raw(raw) => Self::parse(&raw),
        }
    }
}

impl From<Source> for Stored {
    fn from(source: Source) -> Self {
        source.argument().into_string().map_or_else(Self::Raw, Self::Text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_file_called_camera_stays_a_file() {
        assert!(matches!(Source::parse(&Source::Path("camera".into()).argument()), Source::Path(_)));
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(512))]
        #[test]
        fn any_text_reads_back_as_the_same_source(text in "(scene|camera|a)?:?\\PC{0,6}") {
            let source = Source::parse(text.as_ref());
            prop_assert_eq!(Source::parse(&source.argument()), source);
        }
    }
}
