//! A variant that is read again whenever one of its files changes. Its last good version runs on meanwhile.
//!
//! Which files those are is known only once a version has been compiled, or has run. A version that does not
//! load tells nothing, and may be waiting for a header that is new or has been renamed. So while that lasts,
//! the neighbouring files that its text names are watched too.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::error::Result;
use crate::files;
use crate::runtime::phases::Start;
use crate::runtime::{Batch, Workspace};
use crate::variant::{Experiment, Stamp, VariantSpec, stamp};

/// A larger file is a library, or nothing that anyone edits by hand.
const MOST_TEXT_BYTES: u64 = 1 << 20;
/// An editor that saves by renaming leaves the main file missing for less than this.
const LONGEST_SAVE: Duration = Duration::from_secs(1);

/// One of a variant's files.
#[derive(Clone, PartialEq)]
pub struct SavedText {
    pub path: PathBuf,
    pub text: Arc<str>,
}

impl SavedText {
    /// Each of these that is text, once.
    pub(crate) fn of_files(files: impl Iterator<Item = PathBuf>) -> Vec<Self> {
        let mut texts: Vec<Self> = Vec::new();
        for path in files.filter_map(|path| std::path::absolute(path).ok()) {
            let is_small =
                path.metadata().is_ok_and(|found| found.is_file() && found.len() <= MOST_TEXT_BYTES);
            if is_small
                && texts.iter().all(|known| known.path != path)
                && let Ok(text) = files::read_text(&path)
                && !text.contains('\0')
            {
                texts.push(Self { path, text: text.into() });
            }
        }
        texts
    }

    pub fn name(&self) -> String {
        files::file_name(&self.path)
    }
}

pub struct WatchedVariant {
    pub spec: String,
    /// An error until its file has had a good version.
    pub loaded: Result<LoadedVariant>,
    /// Why its file's newest version is not the one that runs.
    pub stale: Option<String>,
    /// Those of its files that are text, whether they load or not.
    pub texts: Arc<[SavedText]>,
    /// Each file as it was last seen, or nothing if it was missing. The variant's main file comes first.
    files: Vec<(PathBuf, Option<Stamp>)>,
    /// Files that a version which does not load seems to ask for. They are watched, but never read here.
    wanted: Vec<(PathBuf, Option<Stamp>)>,
    /// When the main file was first found missing.
    missed: Option<Instant>,
}

/// What a look at the files came to.
pub enum Reload {
    Unchanged,
    Refused,
    /// With the version that ran until now, if it was another.
    Replaced(Option<Box<LoadedVariant>>),
}

fn as_it_is_now(file: PathBuf) -> (PathBuf, Option<Stamp>) {
    let now = stamp([&file]);
    (file, now)
}

impl WatchedVariant {
    pub fn new(engine: &mut Engine, experiment: &Experiment, spec: &str) -> Self {
        let parsed = VariantSpec::parse(spec);
        let listed = experiment.variant(parsed.base).map(|variant| variant.files()).unwrap_or_default();
        let beyond_reach =
            if experiment.is_trusted { &[] } else { experiment.definition.files_beyond_reach() };
        let listed = listed.into_iter().filter(|file| !beyond_reach.contains(&files::real_path(file)));
        let files = parsed.file().map(PathBuf::from).into_iter().chain(listed).map(as_it_is_now).collect();
        let loaded = load(engine, experiment, spec);
        let mut watched = Self {
            spec: spec.into(),
            loaded,
            stale: None,
            texts: Arc::default(),
            files,
            wanted: Vec::new(),
            missed: None,
        };
        watched.take_in_the_files();
        watched
    }

    pub fn reload(&mut self, engine: &mut Engine, experiment: &Experiment) -> Reload {
        self.watch_dependencies();
        if let Some((main_file, seen)) = self.files.first_mut().filter(|(file, _)| !file.exists()) {
            if self.missed.get_or_insert_with(Instant::now).elapsed() < LONGEST_SAVE || seen.take().is_none()
            {
                return Reload::Unchanged;
            }
            self.stale = Some(format!("{} has been deleted or moved", main_file.display()));
            return Reload::Refused;
        }
        self.missed = None;
        if self.files.iter().chain(&self.wanted).all(|(file, seen)| stamp([file]) == *seen) {
            return Reload::Unchanged;
        }
        for (file, seen) in &mut self.files {
            *seen = stamp([&*file]);
        }
        let mut outcome = Reload::Refused;
        match load(engine, experiment, &self.spec) {
            Ok(new) => {
                let hash = new.hash();
                let old = std::mem::replace(&mut self.loaded, Ok(new));
                self.stale = None;
                outcome = Reload::Replaced(old.ok().filter(|old| old.hash() != hash).map(Box::new));
            }
            Err(cause) if self.loaded.is_ok() => self.stale = Some(cause.to_string()),
            Err(cause) => self.loaded = Err(cause),
        }
        self.take_in_the_files();
        outcome
    }

    pub fn get(&mut self) -> Result<&mut LoadedVariant> {
        self.loaded.as_mut().map_err(|cause| cause.clone())
    }

    fn take_in_the_files(&mut self) {
        self.watch_dependencies();
        let texts = SavedText::of_files(self.files.iter().map(|(path, _)| path.clone()));
        let is_broken = self.stale.is_some() || self.loaded.is_err();
        self.wanted = if is_broken {
            texts.iter().flat_map(files_named_in).map(as_it_is_now).collect()
        } else {
            Vec::new()
        };
        self.texts = texts.into();
    }

    fn watch_dependencies(&mut self) {
        let Ok(loaded) = &self.loaded else { return };
        // The first is the main file, which is watched under the name that the user gave it.
        for file in loaded.variant.files().into_iter().skip(1) {
            if self.files.iter().all(|(known, _)| *known != file) {
                self.files.push(as_it_is_now(file));
            }
        }
    }
}

/// The files beside a text that its `#include` and `import` lines could mean, whether they exist or not.
fn files_named_in(SavedText { path, text }: &SavedText) -> Vec<PathBuf> {
    let named = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["import" | "from", module, ..] => Some(module.trim_matches(['.', ',']).replace('.', "/") + ".py"),
        _ if line.contains("include") => line.split(['"', '<', '>']).nth(1).map(String::from),
        _ => None,
    };
    let folder = path.parent().unwrap_or(Path::new(""));
    text.lines().filter_map(named).map(|name| folder.join(name)).collect()
}

/// A version of a user's file is good once it has got through a call.
fn load(engine: &mut Engine, experiment: &Experiment, spec: &str) -> Result<LoadedVariant> {
    let mut loaded = LoadedVariant::resolve(experiment, spec)?;
    if loaded.variant.file.is_some()
        && let Err(cause) = loaded.sample(
            engine,
            &mut Workspace::new(&experiment.small_task()?),
            Start::Poisoned,
            Batch::ONCE,
        )
        && !loaded.has_declined
    {
        return Err(cause);
    }
    Ok(loaded)
}
