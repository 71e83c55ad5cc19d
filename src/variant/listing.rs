//! What a manifest says of a variant, beyond its file.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Experiment, Variant};
use crate::compare::{Fidelity, Limits};
use crate::error::{Result, invalid};
use crate::project::{Reach, Relocation};
use crate::runtime::launch::{Build, Recipe};
use crate::runtime::{Code, Reads, Surroundings, hash_of};

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub recipe: Recipe,
    pub build: Build,
    /// The options that the manifest puts after the file's name, each without its `@`.
    pub options: Vec<String>,
    pub fidelity: Option<Fidelity>,
    /// What it is held to in place of the tolerance.
    pub accept: Limits,
    /// Whether the variant only defines the right answer, and is not a candidate for use.
    pub is_oracle: bool,
    /// It keeps state inside, from one frame to the next.
    pub is_stateful: bool,
    /// If there are any, they take the place of those that its files list.
    pub tunables: Vec<(String, Vec<f64>)>,
    pub summary: Option<String>,
    /// How far its manifest may read.
    pub reach: Option<Reach>,
}

impl Listing {
    /// How to build a variant that is about to be given these options too.
    pub(crate) fn build_for(&self, options: &[&str]) -> Build {
        let options =
            self.options.iter().cloned().chain(options.iter().map(|&option| option.into())).collect();
        Build { options, ..self.build.clone() }
    }

    /// Gives the recipe and the options to the code of the variant called `name`.
    fn apply_to(&self, mut code: Arc<dyn Code>, name: &str) -> Result<Arc<dyn Code>> {
        if !self.recipe.is_empty() {
            code = code.with_recipe(&self.recipe)?;
        }
        let origin = &self.recipe.origin;
        for option in &self.options {
            code = code.with_option(option).map_err(|cause| cause.about(origin))?;
            if code.must_pass_first().is_some() {
                return Err(invalid!(
                    "{origin}: only whoever runs it can take a shader's checks away, as `{name}@{option}`"
                ));
            }
        }
        Ok(code)
    }
}

impl Variant {
    /// Gives the variant a name, and all that a listing says.
    pub(crate) fn with_listing(self, name: &str, listing: Listing) -> Self {
        let code = self.code.and_then(|code| listing.apply_to(code, name));
        let has_changed = !listing.recipe.is_empty() || (self.file.is_some() && !listing.options.is_empty());
        let mut declared = match &code {
            Ok(code) if has_changed => code.declared(),
            _ => self.declared,
        };
        declared.summary = listing.summary.clone().unwrap_or(declared.summary);
        if !listing.tunables.is_empty() {
            declared.tunables.clone_from(&listing.tunables);
        }
        let implied = if listing.accept.is_empty() { self.fidelity } else { Fidelity::Approximate };
        let fidelity = listing.fidelity.unwrap_or(implied);
        Self { name: name.into(), fidelity, declared, code, listing, ..self }
    }

    /// The same variant from its files as they are now.
    pub(crate) fn read_again(&self, experiment: &Experiment, may_open: bool) -> Result<Self> {
        self.read_in(experiment, may_open, None, &[])
    }

    /// The same, in another revision of its project if there is a `relocation`. It is about to be given `options`.
    pub(crate) fn read_in(
        &self,
        experiment: &Experiment,
        may_open: bool,
        relocation: Option<&Relocation>,
        options: &[&str],
    ) -> Result<Self> {
        let Some(file) = &self.file else { return Ok(self.clone()) };
        let moved =
            |file: &PathBuf| relocation.and_then(|relocation| relocation.moved(file)).unwrap_or(file.clone());
        let mut listing = self.listing.clone();
        for file in listing.recipe.passes.iter_mut().filter_map(|pass| pass.file.as_mut()) {
            *file = moved(file);
        }
        let Build { include, sources, .. } = &mut listing.build;
        include.iter_mut().chain(sources).for_each(|path| *path = moved(path));
        let mut surroundings =
            Surroundings { build: listing.build_for(options), ..experiment.surroundings(relocation) };
        if !may_open {
            surroundings.reach.clone_from(&listing.reach);
        }
        Ok(Self::from_file(&moved(file), &surroundings, experiment.strictest, may_open)?
            .with_listing(&self.name, listing))
    }

    pub(crate) fn reads(&self) -> Option<&Reads> {
        self.code.as_ref().ok()?.reads()
    }

    /// Every file of the user's that it has been read from, or has read.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let declared = self.file.iter().chain(self.listing.recipe.files()).chain(&self.declared.dependencies);
        let declared = declared.chain(&self.listing.build.sources);
        declared.cloned().chain(self.reads().into_iter().flat_map(Reads::users_files)).collect()
    }

    /// Identifies this version of those files, with what its manifest says of how they are run.
    pub(crate) fn hash(&self) -> String {
        let hash = match self.reads() {
            Some(reads) => reads.hash_with(&self.declared.hash),
            None => self.declared.hash.clone(),
        };
        let options = &self.listing.options;
        if options.is_empty() { hash } else { hash_of(format!("{hash}@{}", options.join("@")).as_bytes()) }
    }
}

/// Returns a value that changes whenever one of the files does, or `None` while one is missing. The files are
/// looked up by path, so that a save by an editor that renames is seen too.
pub fn stamp<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Option<Stamp> {
    let of_file = |path: &PathBuf| {
        let found = path.metadata().ok()?;
        Some((found.modified().ok()?, found.len()))
    };
    files.into_iter().map(of_file).collect()
}

/// The time of each file's last change, and its length.
pub type Stamp = Vec<(std::time::SystemTime, u64)>;
