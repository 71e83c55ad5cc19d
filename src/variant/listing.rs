//! What a manifest says of a variant, beyond its file.

use std::path::{Path, PathBuf};

use super::{Experiment, Variant};
use crate::compare::{Fidelity, Limits};
use crate::error::{Result, invalid};
use crate::runtime::launch::Recipe;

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
        let has_changed = !listing.recipe.is_empty();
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
        self.read_from(experiment, may_open, |file| Ok(file.into()))
    }

    /// The same, from the stand-in that `place` gives for each of its files.
    pub(crate) fn read_from(
        &self,
        experiment: &Experiment,
        may_open: bool,
        mut place: impl FnMut(&Path) -> Result<PathBuf>,
    ) -> Result<Self> {
        let Some(file) = &self.file else { return Ok(self.clone()) };
        // Another version may not have had them.
        self.declared.dependencies.iter().for_each(|file| _ = place(file));
        let mut listing = self.listing.clone();
        for file in listing.recipe.passes.iter_mut().filter_map(|pass| pass.file.as_mut()) {
            *file = place(file)?;
        }
        Ok(Self::from_file(&place(file)?, experiment.common, experiment.strictest, may_open)?
            .with_listing(&self.name, listing))
    }

    /// Every file that it is read from.
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.file.iter().chain(self.listing.recipe.files()).chain(&self.declared.dependencies)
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
