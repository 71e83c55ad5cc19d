//! A variant as it was at another revision of its project, and whether a race against it can be believed.
//!
//! The job is today's: the frames, the reference and the tolerances. All else of the old variant comes
//! from a copy of the whole old tree, its entry in the manifest included. Paths into the working tree are
//! led to that copy. Not every path can be, so the files that each side really read are examined afterwards.

use std::path::{Path, PathBuf};

use super::LoadedVariant;
use crate::error::{Error, Result, invalid};
use crate::experiments::user;
use crate::files::{self, real_path};
use crate::git::{self, Checkout};
use crate::project::{self, Relocation};
use crate::runtime::Reads;
use crate::variant::{Experiment, Variant, VariantSpec};

pub struct Revision {
    name: String,
    checkout: Checkout,
    /// Files and folders that git does not track, and that both sides may read.
    shared: Vec<PathBuf>,
}

impl Revision {
    /// Of the repository that the user is in, unless `new` lies in another.
    pub fn check_out(name: &str, new: &LoadedVariant, shared: &[PathBuf]) -> Result<Self> {
        let Some(file) = &new.variant.file else {
            return Err(invalid!("{} has no file for git to have an old version of", new.spec));
        };
        let top = project::repository_of(&project::folder_of(file))
            .or_else(|| project::repository_of(Path::new(".")));
        let top = top
            .ok_or_else(|| invalid!("neither {} nor the working folder is in a git repository", new.spec))?;
        // In a submodule, the user means a revision of that submodule.
        let working = real_path(Path::new("."));
        let nearest = working.ancestors().find(|folder| folder.join(".git").exists());
        let top = nearest
            .filter(|nearest| nearest.starts_with(&top) && real_path(file).starts_with(nearest))
            .unwrap_or(&top);
        let checkout = Checkout::of(top, name)?;
        shared.iter().try_for_each(|path| checkout.share(path))?;
        Ok(Self { name: name.into(), checkout, shared: shared.iter().map(|path| real_path(path)).collect() })
    }

    /// What `new`'s spec meant at this revision.
    pub fn variant(&self, experiment: &Experiment, new: &LoadedVariant) -> Result<LoadedVariant> {
        let label = format!("{} at {}", new.label, self.name);
        let old = self.find(experiment, new).and_then(|variant| new.with_version(experiment, variant));
        let mut old = old.map_err(|cause| self.in_users_terms(cause.about(&label)))?;
        old.spec = format!("git:{}", self.name);
        old.label = label;
        Ok(old)
    }

    fn find(&self, experiment: &Experiment, new: &LoadedVariant) -> Result<Variant> {
        let relocation = &self.checkout.relocation;
        let spec = VariantSpec::parse(&new.spec);
        let manifest =
            experiment.file.as_ref().and_then(|file| relocation.moved(file)).filter(|file| file.exists());
        let old = manifest.map(|manifest| user::with_variants_of(experiment, &manifest)).transpose()?;
        if let Some(old) = old.as_ref().filter(|old| old.variant(spec.base).is_ok()) {
            return spec.find(old, Some(relocation));
        }
        let file = new.variant.file.clone().unwrap_or_default();
        if relocation.moved(&file).is_some_and(|old| !old.exists()) {
            return Err(invalid!("git has no {} at {}", files::file_name(&file), self.name));
        }
        match old {
            Some(old) => {
                let file = file.display().to_string();
                VariantSpec { base: &file, options: Vec::new() }.find(&old, Some(relocation))
            }
            None => new.variant.read_in(experiment, true, Some(relocation)),
        }
    }

    /// With the revision's name in place of the folder that it was written to.
    fn in_users_terms(&self, cause: Error) -> Error {
        let folder = format!("{}{}", self.checkout.relocation.to.display(), std::path::MAIN_SEPARATOR);
        invalid!("{}", cause.to_string().replace(&folder, &format!("{}:", self.name)))
    }

    /// A file that the new variant reads, and that the old tree lacks although the old project had its own.
    pub fn why_incomplete(&self, new: &LoadedVariant) -> Option<String> {
        let top = real_path(&self.checkout.relocation.from);
        for file in new.variant.files().iter().map(|file| real_path(file)) {
            if let Some(submodule) =
                self.checkout.unfetched.iter().find(|own| file.starts_with(real_path(own)))
            {
                return Some(Checkout::advice_for(submodule));
            }
            if file.starts_with(&top) && !self.is_shared(&file) && git::is_ignored(&file) {
                return Some(format!(
                    "it reads {}, which git ignores, so {} has no version of that; if both may use this one, add --share with it, and otherwise build the old version and name its file in --old",
                    self.shown(&file),
                    self.name
                ));
            }
        }
        None
    }

    /// A file that the old variant has read, and that is not as it was at this revision.
    pub fn why_mixed(&self, old: &LoadedVariant) -> Result<Option<String>> {
        let Relocation { from, to } = &self.checkout.relocation;
        let [top, old_top] = [from, to].map(|folder| real_path(folder));
        let tracked = git::tracked_files(&top)?;
        let has_changed = |inside: &Path| !have_same_content(&top.join(inside), &old_top.join(inside));
        let users: Vec<_> = old.variant.files().iter().map(|file| real_path(file)).collect();
        let all = users.iter().cloned().chain(old.variant.reads().into_iter().flat_map(Reads::all_files));
        for file in all.filter(|file| !file.starts_with(&old_top) && !self.is_shared(file)) {
            if users.contains(&file)
                && let Ok(inside) = file.strip_prefix(&top)
            {
                if has_changed(inside) {
                    return Ok(Some(format!(
                        "the old one read {} from the working tree, and that has changed since {}",
                        inside.display(),
                        self.name
                    )));
                }
            } else if let Some(original) =
                tracked.iter().find(|inside| is_copy_of(&file, &top.join(inside)) && has_changed(inside))
            {
                return Ok(Some(format!(
                    "the old one read {}, an installed copy of {}, which has changed since {}; read it from the tree instead, as after `pip install -e`",
                    file.display(),
                    original.display(),
                    self.name
                )));
            }
        }
        Ok(None)
    }

    fn is_shared(&self, file: &Path) -> bool {
        self.shared.iter().any(|shared| file.starts_with(shared))
    }

    fn shown(&self, file: &Path) -> String {
        pathdiff::diff_paths(file, real_path(Path::new("."))).unwrap_or(file.into()).display().to_string()
    }
}

/// By its place among Python's packages, or else by its name and content.
fn is_copy_of(file: &Path, original: &Path) -> bool {
    if file.file_name() != original.file_name() {
        return false;
    }
    let packages = file.ancestors().find(|folder| files::file_name(folder).ends_with("-packages"));
    let module = packages.and_then(|packages| file.strip_prefix(packages).ok());
    module.is_some_and(|module| original.ends_with(module))
        || (file.metadata().is_ok_and(|found| found.len() > 0) && have_same_content(file, original))
}

fn have_same_content(a: &Path, b: &Path) -> bool {
    let [a, b] = [a, b].map(|file| std::fs::read(file).ok());
    a.is_some() && a == b
}
