//! The manifest of the experiment on show: it is read again whenever it is saved, and new kernels are added to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::experiments::Registry;
use crate::experiments::user::stub::{self, Language};
use crate::files;
use crate::live::SavedText;
use crate::variant::{Experiment, Stamp, stamp};

pub const PERIOD: Duration = Duration::from_millis(400);

pub struct Manifest {
    pub saved: SavedText,
    /// Why the experiment on show is not that of this text.
    pub mistake: Option<String>,
}

impl Manifest {
    /// With the experiment that it states, if that is not the `known` one.
    pub fn read(
        path: PathBuf,
        known: &Experiment,
        registry: &Registry,
    ) -> Result<(Self, Option<Arc<Experiment>>)> {
        let text: Arc<str> = files::read_text(&path)?.into();
        let new = (text != known.manifest).then(|| registry.find(&known.address())).transpose();
        let mistake = new.as_ref().err().map(ToString::to_string);
        Ok((Self { saved: SavedText { path, text }, mistake }, new.unwrap_or_default()))
    }
}

#[derive(Default)]
pub struct Watch {
    seen: Option<(PathBuf, Stamp)>,
    looked: Option<Instant>,
}

impl Watch {
    /// Whether this file is another than the last, or has changed. An editor that saves by renaming leaves it missing
    /// for a moment, which is no change.
    pub fn has_news(&mut self, path: &PathBuf) -> bool {
        let is_the_same_file = self.seen.as_ref().is_some_and(|(seen, _)| seen == path);
        if is_the_same_file && self.looked.is_some_and(|looked| looked.elapsed() < PERIOD / 2) {
            return false;
        }
        self.looked = Some(Instant::now());
        let Some(now) = stamp([path]).map(|stamp| (path.clone(), stamp)) else { return false };
        self.seen.replace(now.clone()) != Some(now)
    }
}

/// Writes a stub for the experiment. Returns whether it could be listed in a manifest that lies in the same folder.
pub fn new_kernel(experiment: &Experiment, path: &Path) -> Result<bool> {
    files::write_new(path, stub::text(experiment, Language::of(&files::extension(path))?)?.as_bytes())?;
    let folder = |file: &Path| files::real_path(file).with_file_name("");
    let Some(manifest) = experiment.file.as_ref().filter(|manifest| folder(manifest) == folder(path)) else {
        return Ok(false);
    };
    let file = files::file_name(path);
    let plain =
        |text: &str| text.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_', "-");
    let stem = plain(file.split('.').next().unwrap_or_default());
    let name = if stem.is_empty() || experiment.variant(&stem).is_ok() { plain(&file) } else { stem };
    let old = files::read_text(manifest)?;
    let new = format!("{}\n\n[variants.{name}]\nfile = {}\n", old.trim_end(), toml::Value::from(file));
    // Nothing can be appended to a table that is written in braces.
    if files::parse_toml::<toml::Table>(manifest, &new).is_err() {
        return Ok(false);
    }
    files::replace_text(manifest, &[old], &new).map(|()| true)
}
