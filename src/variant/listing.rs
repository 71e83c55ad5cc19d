//! What a manifest says of a variant, beyond its file.

use std::path::PathBuf;

use super::{Experiment, Variant};
use crate::compare::{Fidelity, Limits};
use crate::error::{Result, invalid};
use crate::project::{Reach, Relocation};
use crate::runtime::launch::Recipe;
use crate::runtime::{Reads, hash_of};

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub recipe: Recipe,
    /// What followed each `@`.
    pub options: Vec<String>,
    pub fidelity: Option<Fidelity>,
    /// What it is held to in place of the tolerance.
    pub accept: Limits,
    /// It defines the answer, and is nothing to ship.
    pub is_oracle: bool,
    pub summary: Option<String>,
    /// How far its manifest may read.
    pub reach: Option<Reach>,
}

impl Variant {
    /// Gives it a name, and all that a listing says.
    pub(crate) fn with_listing(self, name: &str, listing: Listing) -> Self {
        let code = self.code.and_then(|code| {
            if listing.recipe.is_empty() { Ok(code) } else { code.with_recipe(&listing.recipe) }
        });
        let code = listing.options.iter().fold(code, |code, option| {
            let origin = &listing.recipe.origin;
            let code = code?.with_option(option).map_err(|cause| cause.about(origin))?;
            match code.must_pass_first() {
                Some(_) => Err(invalid!(
                    "{origin}: only whoever runs it can take a shader's checks away, as `{name}@{option}`"
                )),
                None => Ok(code),
            }
        });
        let has_changed = !listing.recipe.is_empty() || (self.file.is_some() && !listing.options.is_empty());
        let mut declared =
            code.as_ref().ok().filter(|_| has_changed).map_or(self.declared, |code| code.declared());
        declared.summary = listing.summary.clone().unwrap_or(declared.summary);
        let fidelity = listing.fidelity.or((!listing.accept.is_empty()).then_some(Fidelity::Approximate));
        Self {
            name: name.into(),
            fidelity: fidelity.unwrap_or(self.fidelity),
            declared,
            code,
            listing,
            ..self
        }
    }

    /// The same variant from its files as they are now.
    pub(crate) fn read_again(&self, experiment: &Experiment, may_open: bool) -> Result<Self> {
        self.read_in(experiment, may_open, None)
    }

    /// The same, in another revision of its project if there is a `relocation`.
    pub(crate) fn read_in(
        &self,
        experiment: &Experiment,
        may_open: bool,
        relocation: Option<&Relocation>,
    ) -> Result<Self> {
        let Some(file) = &self.file else { return Ok(self.clone()) };
        let moved =
            |file: &PathBuf| relocation.and_then(|relocation| relocation.moved(file)).unwrap_or(file.clone());
        let mut listing = self.listing.clone();
        for file in listing.recipe.passes.iter_mut().filter_map(|pass| pass.file.as_mut()) {
            *file = moved(file);
        }
        let mut surroundings = experiment.surroundings(relocation);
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
        declared.cloned().chain(self.reads().into_iter().flat_map(Reads::users_files)).collect()
    }

    /// Identifies this version of those files, with what its manifest says of how they are run.
    pub(crate) fn hash(&self) -> String {
        let own = &self.declared.hash;
        let hash = self.reads().map_or_else(|| own.clone(), |reads| reads.hash_with(own));
        if self.listing.options.is_empty() {
            hash
        } else {
            hash_of(format!("{hash}@{}", self.listing.options.join("@")).as_bytes())
        }
    }
}

/// Changes whenever one of the files does. By path and not by handle, so that an editor that saves
/// by renaming is seen too. Nothing while a file is missing.
pub fn stamp<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Option<Stamp> {
    let of_file = |path: &PathBuf| {
        let found = path.metadata().ok()?;
        Some((found.modified().ok()?, found.len()))
    };
    files.into_iter().map(of_file).collect()
}

pub type Stamp = Vec<(std::time::SystemTime, u64)>;
