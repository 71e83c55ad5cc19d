//! What an experiment and a variant are.
//!
//! An [`Experiment`] is a job with a reference that defines the right answer. A [`Variant`] is one kernel for that
//! job, built in or read from a user's file, with a promise of how close to the reference it comes. The user names
//! a variant and its options with a [`VariantSpec`].

mod definition;
mod experiment;
mod input;
mod listing;
mod maker;
mod policy;
mod promise;
mod spec;
mod tasks;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use definition::{Case, Definition};
pub use experiment::{Experiment, Question, REFERENCE};
pub use input::{Axis, InputSpec};
pub use listing::{Listing, Stamp, stamp};
pub use maker::Maker;
pub use policy::Policy;
pub use promise::{Held, LimitsFrom, Promise};
pub use spec::{VariantSpec, labels};
pub use tasks::{SMALL_AND_ODD, extents, is_real, numbers};

use crate::compare::{Fidelity, Limits};
use crate::error::{Result, invalid};
use crate::files;
use crate::runtime::rust::{self, Kernel};
use crate::runtime::{self, Code, Declared, Processor, Runtime, Surroundings};

/// A named kernel with its promise.
#[derive(Clone)]
pub struct Variant {
    pub(crate) name: String,
    pub(crate) fidelity: Fidelity,
    pub(crate) declared: Declared,
    pub(crate) policy: Policy,
    /// The user's file that it was read from.
    pub(crate) file: Option<PathBuf>,
    pub(crate) listing: Listing,
    /// The user's error budget, which may hold it in place of the experiment's bound.
    pub(crate) budget: Limits,
    pub(crate) runtime: &'static dyn Runtime,
    /// An experiment can list a variant whose file has a mistake, or has not been opened.
    pub(crate) code: Result<Arc<dyn Code>>,
}

impl Variant {
    /// A CPU variant on one thread. Each use of it in a race gets a separate clone of `kernel`.
    pub fn cpu(name: &str, fidelity: Fidelity, kernel: impl Kernel + Clone + Sync + 'static) -> Self {
        Self::new(name, &rust::Rust, Ok(rust::code(kernel)), fidelity).code("")
    }

    /// Gives the kernel every thread of the request.
    #[must_use]
    pub fn threaded(mut self) -> Self {
        self.declared.threaded = true;
        self
    }

    /// Sets the sentence that tooltips and `list` show.
    #[must_use]
    pub fn summary(mut self, summary: &str) -> Self {
        self.declared.summary = summary.into();
        self
    }

    /// Sets the source that the window shows.
    #[must_use]
    pub fn code(mut self, code: &'static str) -> Self {
        self.declared.source = code.into();
        self.declared.hash = runtime::hash_of(code.as_bytes());
        self
    }

    /// The name that `--variants` takes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it promises.
    pub fn fidelity(&self) -> Fidelity {
        self.fidelity
    }

    #[doc(hidden)]
    pub fn processor(&self) -> Processor {
        self.declared.processor.unwrap_or(self.runtime.processor())
    }

    /// Code that declares no fidelity gets `fidelity`.
    pub(crate) fn new(
        name: &str,
        runtime: &'static dyn Runtime,
        code: Result<Arc<dyn Code>>,
        fidelity: Fidelity,
    ) -> Self {
        let declared = code.as_ref().map(|code| code.declared()).unwrap_or_default();
        Self {
            name: name.into(),
            fidelity: declared.fidelity.unwrap_or(fidelity),
            declared,
            policy: Policy::WARY,
            file: None,
            listing: Listing::default(),
            budget: Limits::default(),
            runtime,
            code,
        }
    }

    pub(crate) fn built_in(self) -> Self {
        let writes_every_output = self.fidelity != Fidelity::Flawed;
        Self { policy: Policy { is_safe: true, is_proven: true, writes_every_output }, ..self }
    }

    /// Whether it makes a promise that has not been checked yet. A flawed variant makes none.
    pub(crate) fn needs_checking(&self) -> bool {
        !self.policy.is_proven && self.fidelity != Fidelity::Flawed
    }

    /// Whether its outputs depend on its earlier calls, so that no call may be repeated and judged.
    pub(crate) fn keeps_state(&self) -> bool {
        self.listing.is_stateful
    }

    pub(crate) fn bound(mut self, bound: &str) -> Self {
        self.declared.bound = bound.into();
        self
    }

    /// Reads a user's file. One that needs their permission is opened only with `may_open`.
    /// `fidelity` is for one that declares none.
    pub(crate) fn from_file(
        path: &Path,
        surroundings: &Surroundings,
        fidelity: Fidelity,
        may_open: bool,
    ) -> Result<Self> {
        let runtime = runtime::for_build(path, &surroundings.build)?;
        let file = files::absolute(path)?;
        // This keeps any result from being written over the file, even if it is never opened.
        files::note_as_read(path);
        let admitted = surroundings.admit(path);
        let is_withheld = runtime.needs_permission() && !may_open;
        let code = if is_withheld {
            Err(invalid!(
                "{} runs as native code, which can do whatever you can; allow it with --allow-native, or in the window",
                file.display()
            ))
        } else if let Err(refusal) = admitted.clone() {
            Err(refusal)
        } else {
            files::require_ordinary(path)?;
            runtime.open(path, surroundings)
        };
        let mut variant = Self::new(&files::file_name(path), runtime, code, fidelity);
        if is_withheld {
            variant.declared.summary = "It runs only with your permission.".into();
            variant.declared.fork_extension = admitted.ok().and(runtime.text_extension(path));
        }
        Ok(Self { file: Some(file), ..variant })
    }

    /// Writes its text to a new file, which works as a variant as it is.
    pub(crate) fn fork(&self, path: &Path) -> Result<()> {
        let Some(extension) = self.declared.fork_extension else {
            if let (Some(file), Some(reach)) = (&self.file, &self.listing.reach) {
                reach.admit(file)?;
            }
            return match &self.code {
                Err(mistake) if !self.runtime.needs_permission() => Err(mistake.clone()),
                _ => Err(invalid!("{} is not one file of source, so it cannot be forked", self.name)),
            };
        };
        if files::extension(path) != extension {
            let path = path.display();
            return Err(invalid!("the copy's name must end in .{extension}, and {path} does not"));
        }
        match (&self.code, &self.file) {
            (Err(_), Some(unopened)) => files::write_new(path, files::read_text(unopened)?.as_bytes()),
            _ => files::write_new(path, self.declared.source.as_bytes()),
        }
    }
}
