//! A variant as it was at another revision of its project, and whether a race against it can be believed.
//!
//! The job is today's: the frames, the tolerances and, unless it has changed with the variant, the reference.
//! All else of the old variant comes from a copy of the whole old tree, its entry in the manifest included.
//! Paths into the working tree are led to that copy. Not every path can be, so the files that each side
//! really read are examined afterwards.

use std::path::{Component, Path, PathBuf};

use crate::engine::loaded::LoadedVariant;
use crate::error::{Error, Result, invalid};
use crate::experiments::user;
use crate::files::{self, real_path};
use crate::git::{self, Checkout};
use crate::project::{self, Relocation};
use crate::runtime::Reads;
use crate::variant::{Experiment, Variant, VariantSpec};

/// What a library is built from, and what it is built into.
const COMPILED: [&str; 11] = ["c", "cc", "cpp", "cxx", "h", "hpp", "cu", "rs", "zig", "f90", "pyx"];
const LIBRARIES: [&str; 7] = ["a", "so", "o", "dylib", "lib", "dll", "pyd"];
/// The top folders that hold the system's own libraries.
const SYSTEMS: [&str; 9] =
    ["usr", "lib", "lib64", "opt", "nix", "System", "Library", "Windows", "Program Files"];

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
        let old = self
            .find(experiment, new)
            .and_then(|variant| LoadedVariant::from_variant(experiment, &new.spec, label.clone(), variant));
        let mut old = old.map_err(|cause| self.in_users_terms(cause.about(&label)))?;
        old.spec = format!("git:{}", self.name);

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
            return Err(invalid!(
                "git has no {} at {}; if it is new or has moved, name the version to beat in --old",
                self.shown(&file),
                self.name
            ));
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
        let said = cause.to_string().replace(&folder, &format!("{}:", self.name));
        let lacks_a_file = ["No such file", "not found", "cannot find", "No module named"]
            .iter()
            .any(|words| said.contains(words));
        invalid!(
            "{said}{}",
            if lacks_a_file { "\nIf git does not track what it lacks, add --share with that." } else { "" }
        )
    }

    /// A file that the new variant reads, and that the old tree lacks although the old project had its own.
    pub fn why_incomplete(&self, new: &LoadedVariant) -> Option<String> {
        let top = real_path(&self.checkout.relocation.from);
        for file in users_files(new) {
            if let Some(submodule) =
                self.checkout.unfetched.iter().find(|own| file.starts_with(real_path(own)))
            {
                return Some(Checkout::advice_for(submodule));
            }
            if file.starts_with(&top) && !self.is_shared(&file) && git::is_ignored(&top, &file) {
                return Some(format!(
                    "it reads {}, which git ignores, so {} has no version of that; if both may use this one, add --share with it, and otherwise build the old version and name its file in --old",
                    self.shown(&file),
                    self.name
                ));
            }
        }
        None
    }

    /// A changed file that both have read. Such a reference would agree with any mistake in it.
    pub fn change_in_common(&self, reference: &LoadedVariant, new: &LoadedVariant) -> Option<String> {
        let top = real_path(&self.checkout.relocation.from);
        let [of_reference, of_new] = [reference, new].map(users_files);
        let mut common = of_reference.iter().filter(|file| of_new.contains(file) && !self.is_shared(file));
        common
            .find(|file| file.strip_prefix(&top).is_ok_and(|inside| self.has_changed(inside)))
            .map(|file| self.shown(file))
    }

    /// Why a race that has been run says nothing about the two versions of the project.
    pub fn why_in_doubt(
        &self,
        old: &LoadedVariant,
        new: &LoadedVariant,
        reference: &LoadedVariant,
    ) -> Result<Option<String>> {
        let tracked = git::tracked_files(&self.checkout.relocation.from)?;
        let circular = || {
            let file = self.change_in_common(reference, new)?;
            Some(format!(
                "the reference reads {file} too, and that has changed since {}; have it read that file as it is imported, or use a reference that shares no code",
                self.name
            ))
        };
        Ok(self
            .why_incomplete(new)
            .or_else(|| self.why_mixed(old, &tracked))
            .or_else(circular)
            .or_else(|| self.why_built_elsewhere(old, new, &tracked)))
    }

    /// A library from outside the repository, which may have been built from a source that has changed.
    fn why_built_elsewhere(
        &self,
        old: &LoadedVariant,
        new: &LoadedVariant,
        tracked: &[PathBuf],
    ) -> Option<String> {
        let top = real_path(&self.checkout.relocation.from);
        let [of_old, of_new] = [old, new].map(all_files);
        let library = of_old.iter().find(|file| {
            of_new.contains(file)
                && !file.starts_with(&top)
                && !self.is_shared(file)
                && is_home_made_library(file)
        })?;
        let compiled = users_files(new);
        let source = tracked.iter().find(|inside| {
            COMPILED.contains(&&*files::extension(inside))
                && !compiled.contains(&top.join(inside))
                && self.has_changed(inside)
        })?;
        Some(format!(
            "both use {}, from outside the repository, and {} has changed since {}; if that library is not built from it, add --share with the library, and otherwise build the old version and name its file in --old",
            library.display(),
            source.display(),
            self.name
        ))
    }

    /// A file that the old variant has read, and that is not as it was at this revision.
    fn why_mixed(&self, old: &LoadedVariant, tracked: &[PathBuf]) -> Option<String> {
        let Relocation { from, to } = &self.checkout.relocation;
        let [top, old_top] = [from, to].map(|folder| real_path(folder));
        let users = users_files(old);
        let all = users.iter().cloned().chain(all_files(old));
        for file in all.filter(|file| !file.starts_with(&old_top) && !self.is_shared(file)) {
            if users.contains(&file)
                && let Ok(inside) = file.strip_prefix(&top)
            {
                if self.has_changed(inside) {
                    return Some(format!(
                        "the old one read {} from the working tree, and that has changed since {}",
                        inside.display(),
                        self.name
                    ));
                }
            } else if let Some(original) =
                tracked.iter().find(|inside| is_copy_of(&file, &top, inside) && self.has_changed(inside))
            {
                return Some(format!(
                    "the old one read {}, an installed copy of {}, which has changed since {}; read it from this tree instead, as after `pip install -e`",
                    file.display(),
                    original.display(),
                    self.name
                ));
            }
        }
        None
    }

    fn has_changed(&self, inside: &Path) -> bool {
        let Relocation { from, to } = &self.checkout.relocation;
        !have_same_content(&from.join(inside), &to.join(inside))
    }

    fn is_shared(&self, file: &Path) -> bool {
        self.shared.iter().any(|shared| file.starts_with(shared))
    }

    fn shown(&self, file: &Path) -> String {
        pathdiff::diff_paths(file, real_path(Path::new("."))).unwrap_or(file.into()).display().to_string()
    }
}

fn users_files(loaded: &LoadedVariant) -> Vec<PathBuf> {
    loaded.variant.files().iter().map(|file| real_path(file)).collect()
}

/// With those of the system and of installed packages.
fn all_files(loaded: &LoadedVariant) -> Vec<PathBuf> {
    loaded.variant.reads().map(Reads::all_files).unwrap_or_default()
}

/// Not the system's, an installed package's, or one that a tool keeps in a hidden folder.
fn is_home_made_library(file: &Path) -> bool {
    let name = files::file_name(file);
    let mut folders = file.components().filter(|part| matches!(part, Component::Normal(_)));
    name.split('.').skip(1).any(|ending| LIBRARIES.contains(&ending))
        && !folders.clone().any(|folder| folder.as_os_str().to_string_lossy().starts_with('.'))
        && folders.next().is_some_and(|first| SYSTEMS.iter().all(|system| first.as_os_str() != *system))
        && !project::is_installed(file, Path::new(""))
}

/// By its place among Python's packages or in another checkout, or else by its name and content.
fn is_copy_of(file: &Path, top: &Path, inside: &Path) -> bool {
    if file.file_name() != inside.file_name() {
        return false;
    }
    let original = &top.join(inside);
    let packages = file.ancestors().find(|folder| files::file_name(folder).ends_with("-packages"));
    let module = packages.and_then(|packages| file.strip_prefix(packages).ok());
    module.is_some_and(|module| original.ends_with(module))
        || project::repository_of(&project::folder_of(file)).is_some_and(|other| other.join(inside) == file)
        || (file.metadata().is_ok_and(|found| found.len() > 0) && have_same_content(file, original))
}

fn have_same_content(a: &Path, b: &Path) -> bool {
    let [a, b] = [a, b].map(|file| std::fs::read(file).ok());
    a.is_some() && a == b
}
