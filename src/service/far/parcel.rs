//! A job's files with their hashes, and a request as the far end must get it.
//!
//! The far end lays each file out under a root of its own, at the path that it has here. Relative paths therefore
//! stay as they are, and absolute ones get that root before them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::gather::{self, Gathered, plain};
use super::link::Link;
use super::wire::{Layout, Order};
use crate::error::{Error, Result, failed};
use crate::measure::format;
use crate::service::{Event, Events, Request};
use crate::setup::Setup;
use crate::source::{self, Source};
use crate::variant::{Experiment, REFERENCE, Stamp, VariantSpec, stamp};
use crate::{files, project};

/// Each link holds a few at a time.
const PIECE_BYTES: u64 = 128 << 10;

#[derive(Clone)]
struct Content {
    hash: String,
    /// What is sent in place of the file's own bytes.
    text: Option<String>,
    stamp: Option<Stamp>,
}

#[derive(Default)]
pub struct Parcel {
    files: BTreeMap<PathBuf, Content>,
    /// Those that must exist even if they are empty.
    pub folders: Vec<PathBuf>,
    pub is_trusted: bool,
}

/// With forward slashes, and a drive as a folder.
fn portable(path: &Path) -> String {
    let names = path.components().filter_map(|part| match part {
        Component::RootDir => None,
        Component::Prefix(drive) => Some(drive.as_os_str().to_string_lossy().replace(['\\', '?', ':'], "")),
        _ => Some(part.as_os_str().to_string_lossy().into_owned()),
    });
    let joined = names.collect::<Vec<_>>().join("/");
    if path.is_absolute() { format!("/{joined}") } else { joined }
}

/// The manifest with each absolute path made relative. Nothing if it has none.
fn relative_manifest(manifest: &Path) -> Option<String> {
    let mut table = files::read_text(manifest).ok()?.parse().ok()?;
    let mut has_changed = false;
    gather::each_path(&mut table, &mut |_, text| {
        let named = VariantSpec::parse(text).base;
        let is_here = Path::new(named).is_absolute() && Path::new(named).exists();
        if let Some(relative) =
            pathdiff::diff_paths(plain(named.as_ref()), manifest.parent().unwrap_or(manifest))
                .filter(|_| is_here)
        {
            *text = format!("./{}{}", portable(&relative), &text[named.len()..]);
            has_changed = true;
        }
    });
    has_changed.then(|| table.to_string())
}

/// The kernels of a race, and its manifest.
pub fn code_of(experiments: &[Arc<Experiment>], specs: &[String]) -> Gathered {
    let mut gathered = Gathered::default();
    for experiment in experiments {
        experiment.file.iter().for_each(|manifest| gathered.add_manifest(manifest, experiment.is_trusted));
        let mut specs = experiment.specs_or_all(specs);
        if specs.iter().all(|spec| !experiment.is_the_reference(spec)) {
            specs.push(REFERENCE.into());
        }
        specs.iter().for_each(|spec| gathered.add_variant(experiment, spec));
    }
    gathered
}

/// The files of a set-up's frames, inputs and model.
pub fn data_of(setup: &Setup) -> Result<Vec<PathBuf>> {
    let source = if let Source::Path(path) = &setup.source { Some(path) } else { None };
    let each = source
        .into_iter()
        .chain(setup.inputs.values())
        .chain(&setup.model.file)
        .map(|path| source::files_of(path));
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

impl Parcel {
    /// Holds just these files from now on. Only the new and the changed are hashed.
    pub fn fill(&mut self, files: impl IntoIterator<Item = PathBuf>, manifests: &[PathBuf]) -> Result<()> {
        let mut earlier = std::mem::take(&mut self.files);
        for path in files.into_iter().map(|path| plain(&path)) {
            let now = stamp([&path]);
            let content = match earlier.remove(&path).filter(|known| known.stamp == now) {
                Some(known) => known,
                None => {
                    let is_a_manifest = manifests.iter().any(|manifest| plain(manifest) == path);
                    let text = is_a_manifest.then(|| relative_manifest(&path)).flatten();
                    let hash = text
                        .as_ref()
                        .map_or_else(|| files::sha256_of(&path), |text| Ok(files::sha256(text.as_bytes())))?;
                    Content { hash, text, stamp: now }
                }
            };
            self.files.insert(path, content);
        }
        // A manifest may read what its repository holds, so the far end must know where that begins.
        let tops =
            manifests.iter().filter_map(|manifest| project::repository_of(&project::folder_of(manifest)));
        self.folders = tops.map(|top| top.join(".git")).collect();
        Ok(())
    }

    /// Sends what the far end lacks, and has it lay everything out.
    pub fn deliver(&self, link: &mut Link, events: Events) -> Result<()> {
        let by_hash: BTreeMap<_, _> =
            self.files.iter().map(|(path, content)| (&content.hash, (path, content))).collect();
        let lacked: Vec<String> =
            link.order(&Order::Offer(by_hash.keys().map(|&hash| hash.clone()).collect()))?;
        let wanted: Vec<_> =
            by_hash.into_iter().filter(|(hash, _)| lacked.contains(hash)).map(|(_, file)| file).collect();
        let total: u64 = wanted.iter().flat_map(|(path, _)| path.metadata()).map(|found| found.len()).sum();
        let (doing, mut sent) = (format!("sending {}", format::bytes(total as usize)), 0);
        log::debug!("sending {} of {} files, {total} bytes", wanted.len(), self.files.len());
        for (path, Content { hash, text, .. }) in wanted {
            let refuse = |cause| Error::reading(path, cause);
            let mut file: Box<dyn Read> = match text {
                Some(text) => Box::new(text.as_bytes()),
                None => Box::new(File::open(path).map_err(refuse)?),
            };
            let mut is_last = false;
            while !is_last {
                let mut piece = Vec::new();
                sent += file.by_ref().take(PIECE_BYTES).read_to_end(&mut piece).map_err(refuse)?;
                is_last = (piece.len() as u64) < PIECE_BYTES;
                link.send(
                    json!({"id": 1, "order": Order::Piece { hash: hash.clone(), is_last }}),
                    &[(String::new(), piece)],
                )?;
                let share = sent as f32 / total.max(1) as f32;
                if events(Event::Progress { share, doing: doing.clone() }) == ControlFlow::Break(()) {
                    return Err(failed!("it was cancelled"));
                }
            }
        }
        link.root = link.order(&Order::LayOut(Layout {
            files: self.files.iter().map(|(path, content)| (portable(path), content.hash.clone())).collect(),
            folders: self.folders.iter().map(|folder| portable(&plain(folder))).collect(),
            working_folder: portable(&plain(Path::new("."))),
            is_trusted: self.is_trusted,
        }))?;
        Ok(())
    }
}

/// The set-up with its paths as they are under the far end's `root`.
pub fn setup_under(root: &str, setup: &Setup) -> Setup {
    let mut setup = setup.clone();
    let source = if let Source::Path(path) = &mut setup.source { Some(path) } else { None };
    for path in source.into_iter().chain(setup.inputs.values_mut()).chain(&mut setup.model.file) {
        *path = under(root, path).into();
    }
    for spec in setup.variants.iter_mut().chain([&mut setup.experiment]) {
        let named = VariantSpec::parse(spec).base;
        if named.contains(['/', '\\']) && !named.starts_with("git:") {
            *spec = under(root, named.as_ref()) + &spec[named.len()..];
        }
    }
    setup
}

pub fn request_under(root: &str, request: &Request) -> Request {
    let moved = |path: &PathBuf| PathBuf::from(under(root, path));
    Request {
        setup: setup_under(root, &request.setup),
        share: request.share.iter().map(moved).collect(),
        old_tree: request.old_tree.as_ref().map(|trees| trees.each_ref().map(moved)),
        on: Vec::new(),
        send: Vec::new(),
        ..request.clone()
    }
}

fn under(root: &str, path: &Path) -> String {
    match path.is_absolute() {
        true => format!("{root}{}", portable(&plain(path))),
        false if cfg!(windows) => portable(path),
        false => path.display().to_string(),
    }
}
