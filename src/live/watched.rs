//! A variant whose file is read again whenever it changes. Its last good version runs on.

use std::path::PathBuf;
use std::sync::Arc;

use crate::engine::{Engine, LoadedVariant, Start, small_task};
use crate::error::Result;
use crate::files;
use crate::runtime::{Batch, Workspace};
use crate::variant::{Experiment, Stamp, VariantSpec, stamp};

/// A larger file is a library, or nothing that anyone edits by hand.
const MOST_TEXT_BYTES: u64 = 1 << 20;

/// One of a variant's files.
#[derive(Clone, PartialEq)]
pub struct SavedText {
    pub path: PathBuf,
    pub text: Arc<str>,
}

impl SavedText {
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
    files: Vec<PathBuf>,
    seen: Option<Stamp>,
}

/// What a look at the file came to.
pub enum Reload {
    Unchanged,
    Refused,
    /// With the version that ran until now, if it was another.
    Replaced(Option<Box<LoadedVariant>>),
}

impl WatchedVariant {
    pub fn new(engine: &mut Engine, experiment: &Experiment, spec: &str) -> Self {
        let parsed = VariantSpec::parse(spec);
        let listed = experiment.variant(parsed.base).into_iter().flat_map(|variant| variant.files());
        let beyond_reach =
            if experiment.is_trusted { &[] } else { experiment.definition.files_beyond_reach() };
        let listed = listed.filter(|file| !beyond_reach.contains(&files::real_path(file)));
        let files: Vec<_> = parsed.file().map(PathBuf::from).into_iter().chain(listed).collect();
        let seen = stamp(&files);
        let loaded = load(engine, experiment, spec);
        let mut watched = Self { spec: spec.into(), loaded, stale: None, texts: Arc::default(), files, seen };
        watched.watch_dependencies();
        watched.read_texts();
        watched
    }

    /// What it includes, imports or opens is known only once it has been compiled, or has run.
    fn watch_dependencies(&mut self) {
        let read = self.loaded.iter().flat_map(|loaded| loaded.variant.files());
        for file in read.skip(1) {
            if !self.files.contains(&file)
                && let Some(own) = stamp([&file])
            {
                self.files.push(file);
                self.seen.get_or_insert_default().extend(own);
            }
        }
    }

    fn read_texts(&mut self) {
        let mut texts: Vec<SavedText> = Vec::new();
        for path in self.files.iter().filter_map(|path| std::path::absolute(path).ok()) {
            let is_small =
                path.metadata().is_ok_and(|found| found.is_file() && found.len() <= MOST_TEXT_BYTES);
            if is_small && texts.iter().all(|known| known.path != path) {
                let text = files::read_text(&path).ok().filter(|text| !text.contains('\0'));
                texts.extend(text.map(|text| SavedText { path, text: text.into() }));
            }
        }
        self.texts = texts.into();
    }

    pub fn reload(&mut self, engine: &mut Engine, experiment: &Experiment) -> Reload {
        self.watch_dependencies();
        // A header that has gone is a change. Its own file is only missing for a moment, while it is saved.
        let now = stamp(
            self.files
                .iter()
                .enumerate()
                .filter(|(at, file)| *at == 0 || file.exists())
                .map(|(_, file)| file),
        );
        if now.is_none() || now == self.seen {
            return Reload::Unchanged;
        }
        self.seen = now;
        let outcome = self.load_again(engine, experiment);
        self.read_texts();
        outcome
    }

    fn load_again(&mut self, engine: &mut Engine, experiment: &Experiment) -> Reload {
        match load(engine, experiment, &self.spec) {
            Ok(new) => {
                let hash = new.hash();
                let old = std::mem::replace(&mut self.loaded, Ok(new));
                self.stale = None;
                self.watch_dependencies();
                return Reload::Replaced(old.ok().filter(|old| old.hash() != hash).map(Box::new));
            }
            Err(cause) if self.loaded.is_ok() => self.stale = Some(cause.to_string()),
            Err(cause) => self.loaded = Err(cause),
        }
        Reload::Refused
    }

    pub fn get(&mut self) -> Result<&mut LoadedVariant> {
        self.loaded.as_mut().map_err(|cause| cause.clone())
    }
}

/// A version of a user's file is good once it has got through a call.
fn load(engine: &mut Engine, experiment: &Experiment, spec: &str) -> Result<LoadedVariant> {
    let mut loaded = LoadedVariant::resolve(experiment, spec)?;
    if loaded.variant.file.is_some() {
        let tried = loaded.sample(
            engine,
            &mut Workspace::new(&small_task(experiment)?),
            Start::Poisoned,
            Batch::ONCE,
        );
        if !loaded.has_declined() {
            tried?;
        }
    }
    Ok(loaded)
}
