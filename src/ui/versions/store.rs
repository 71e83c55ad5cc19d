//! Keeps versions from one run to the next. Each has a file of its own, so two windows never write over each other's.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};

use serde::{Deserialize, Serialize};

use super::{Outcome, Version};
use crate::error::{Error, Result};
use crate::files;
use crate::live::SavedText;
use crate::mailbox::Mailbox;
use crate::runtime::hash_of;
use crate::threads::Threads;
use crate::variant::VariantSpec;

/// Older versions stay in their folder, and are not listed.
const MOST_READ: usize = 200;

#[derive(Serialize, Deserialize)]
struct Stored {
    /// Each file's path and text.
    files: Vec<(PathBuf, String)>,
    outcome: Outcome,
}

pub struct Store {
    root: PathBuf,
    writer: Sender<(PathBuf, Stored)>,
    faults: Mailbox<Error>,
}

impl Store {
    /// Its thread ends once this is dropped and all is written.
    pub fn open(root: PathBuf, threads: &Threads) -> Result<Self> {
        let (writer, wanted) = channel::<(PathBuf, Stored)>();
        let faults = Mailbox::default();
        let outbox = faults.clone();
        threads.spawn("versions", move || {
            for (path, stored) in wanted {
                let json = serde_json::to_vec_pretty(&stored).map_err(|cause| Error::writing(&path, cause));
                let written =
                    files::create_folder(&path.with_file_name("")).and_then(|()| files::write(&path, &json?));
                written.unwrap_or_else(|cause| _ = outbox.put(cause));
            }
        })?;
        Ok(Self { root, writer, faults })
    }

    /// Where the versions of a variant with this main `file` go.
    pub(super) fn folder(&self, experiment: &str, spec: &str, file: &Path) -> PathBuf {
        let spec = VariantSpec::parse(spec);
        let name = if spec.file().is_some() { "" } else { spec.base };
        let key = format!("{:?}", (experiment, name, spec.options, file));
        self.root.join(format!("{}-{}", files::file_name(file), hash_of(key.as_bytes())))
    }

    pub(super) fn write(&self, folder: &Path, Version { seen, texts, outcome, .. }: &Version) {
        let files = texts.iter().map(|saved| (saved.path.clone(), saved.text.to_string())).collect();
        let _ = self
            .writer
            .send((folder.join(format!("{seen}.json")), Stored { files, outcome: outcome.clone() }));
    }

    pub(super) fn fault(&self) -> Option<Error> {
        self.faults.take()
    }
}

/// The oldest first. A file that cannot be read is passed over, and left as it is.
pub(super) fn read(folder: &Path) -> Vec<Version> {
    let named = |path: PathBuf| Some((path.file_stem()?.to_str()?.parse::<u64>().ok()?, path));
    let mut all: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| named(entry.path())).collect();
    all.sort();
    let version = |(seen, path): &(u64, PathBuf)| {
        let Stored { files, outcome } = serde_json::from_str(&files::read_text(path).ok()?).ok()?;
        let texts = files.into_iter().map(|(path, text)| SavedText { path, text: text.into() }).collect();
        Some(Version { seen: (*seen).into(), texts, variant: None, outcome, is_stored: true })
    };
    all[all.len().saturating_sub(MOST_READ)..].iter().filter_map(version).collect()
}
