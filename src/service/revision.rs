//! A variant as it was at another revision of its project, and whether a race against it can be believed.
//!
//! The frames and the tolerances are those of the working tree, and so is the reference, unless it has changed
//! with the variant. Everything else about the old variant comes from a copy of the whole old tree, including its
//! entry in the manifest. Paths into the working tree are redirected to that copy. Some paths escape that, as when a
//! script imports an installed copy of the project, so after the race the files that each side really read are examined.

use std::path::{Component, Path, PathBuf};

use crate::engine::loaded::LoadedVariant;
use crate::error::{Error, Result, invalid};
use crate::experiments::user;
use crate::files::{self, real_path};
use crate::git::{self, Checkout};
use crate::project::{self, Relocation};
use crate::runtime::Reads;
use crate::variant::{Experiment, Variant, VariantSpec};

/// The extensions of the files that a library is built from, and of those that it is built into.
const COMPILED: [&str; 11] = ["c", "cc", "cpp", "cxx", "h", "hpp", "cu", "rs", "zig", "f90", "pyx"];
const LIBRARIES: [&str; 7] = ["a", "so", "o", "dylib", "lib", "dll", "pyd"];
/// The top folders that hold the system's own libraries.
const SYSTEMS: [&str; 9] =
    ["usr", "lib", "lib64", "opt", "nix", "System", "Library", "Windows", "Program Files"];

pub struct Revision {
    name: String,
    pub relocation: Relocation,
    /// Absent on another machine, which has only the files of the two variants, and no git.
    checkout: Option<Checkout>,
    /// The top folder of the working tree, with links resolved.
    top: PathBuf,
    /// Files and folders that git does not track, and that both sides may read.
    shared: Vec<PathBuf>,
}

impl Revision {
    /// Checks out revision `name` of the repository that holds `new`, or else of the one that the user is in.
    pub fn check_out(name: &str, experiment: &Experiment, new: &str, shared: &[PathBuf]) -> Result<Self> {
        let spec = VariantSpec::parse(new);
        let listed = || experiment.variant(spec.base).map(|variant| variant.file.as_deref());
        let Some(file) = spec.file().map_or_else(listed, |file| Ok(Some(file)))? else {
            return Err(invalid!("{new} has no file for git to have an old version of"));
        };
        let top = project::repository_of(&project::folder_of(file))
            .or_else(|| project::repository_of(Path::new(".")))
            .ok_or_else(|| invalid!("neither {new} nor the working folder is in a git repository"))?;
        // In a submodule, the user means a revision of that submodule.
        let working = real_path(Path::new("."));
        let nearest = working.ancestors().find(|folder| folder.join(".git").exists());
        let top = nearest
            .filter(|nearest| nearest.starts_with(&top) && real_path(file).starts_with(nearest))
            .unwrap_or(&top);
        let checkout = Checkout::of(top, name)?;
        shared.iter().try_for_each(|path| checkout.share(path))?;
        let relocation = checkout.relocation.clone();
        Ok(Self { checkout: Some(checkout), ..Self::laid_out(name, relocation, shared) })
    }

    /// One whose files are in place already.
    pub fn laid_out(name: &str, relocation: Relocation, shared: &[PathBuf]) -> Self {
        let shared = shared.iter().map(|path| real_path(path)).collect();
        Self { name: name.into(), top: real_path(&relocation.from), relocation, checkout: None, shared }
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
        let relocation = &self.relocation;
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
        let Some(old) = old else { return new.variant.read_in(experiment, true, Some(relocation), &[]) };
        VariantSpec { base: &file.display().to_string(), options: Vec::new() }.find(&old, Some(relocation))
    }

    /// Rewrites an error with the revision's name in place of the folder that it was written to.
    fn in_users_terms(&self, cause: Error) -> Error {
        let folder = format!("{}{}", self.relocation.to.display(), std::path::MAIN_SEPARATOR);
        let said = cause.to_string().replace(&folder, &format!("{}:", self.name));
        let signs_of_a_missing_file = ["No such file", "not found", "cannot find", "No module named"];
        if signs_of_a_missing_file.iter().any(|words| said.contains(words)) {
            return invalid!("{said}\nIf git does not track what it lacks, add --share with that.");
        }
        invalid!("{said}")
    }

    /// Says so if the new variant has a file whose old version git cannot supply, because the file is ignored or
    /// lies in a submodule that has not been fetched.
    pub fn why_incomplete(&self, files: impl IntoIterator<Item = PathBuf>) -> Option<String> {
        let checkout = self.checkout.as_ref()?;
        for file in files {
            let mut unfetched = checkout.unfetched.iter();
            if let Some(submodule) = unfetched.find(|submodule| file.starts_with(real_path(submodule))) {
                return Some(Checkout::advice_for(submodule));
            }
            if file.starts_with(&self.top) && !self.is_shared(&file) && git::is_ignored(&self.top, &file) {
                return Some(format!(
                    "it reads {}, which git ignores, so {} has no version of that; if both may use this one, add --share with it, and otherwise build the old version and name its file in --old",
                    self.shown(&file),
                    self.name
                ));
            }
        }
        None
    }

    /// Finds a changed file that the reference and the new variant both read. The two would agree on any mistake in it.
    pub fn change_in_common(&self, reference: &LoadedVariant, new: &LoadedVariant) -> Option<String> {
        let [of_reference, of_new] = [reference, new].map(users_files);
        let mut common = of_reference.iter().filter(|file| of_new.contains(file) && !self.is_shared(file));
        let is_changed =
            |file: &Path| file.strip_prefix(&self.top).is_ok_and(|inside| self.has_changed(inside));
        common.find(|file| is_changed(file)).map(|file| self.shown(file))
    }

    /// Why a race that has been run says nothing about the two versions of the project.
    pub fn why_in_doubt(
        &self,
        old: &LoadedVariant,
        new: &LoadedVariant,
        reference: &LoadedVariant,
    ) -> Result<Option<String>> {
        let tracked =
            if self.checkout.is_some() { git::tracked_files(&self.relocation.from)? } else { Vec::new() };
        if let Some(why) = self.why_incomplete(users_files(new)).or_else(|| self.why_mixed(old, &tracked)) {
            return Ok(Some(why));
        }
        if let Some(file) = self.change_in_common(reference, new) {
            return Ok(Some(format!(
                "the reference reads {file} too, and that has changed since {}; have it read that file as it is imported, or use a reference that shares no code",
                self.name
            )));
        }
        Ok(self.why_built_elsewhere(old, new, &tracked))
    }

    /// Says so if both use a library from outside the repository that may have been built from a source that has changed.
    fn why_built_elsewhere(
        &self,
        old: &LoadedVariant,
        new: &LoadedVariant,
        tracked: &[PathBuf],
    ) -> Option<String> {
        let [of_old, of_new] = [old, new].map(all_files);
        let mut common = of_old.iter().filter(|file| of_new.contains(file) && !self.is_shared(file));
        let library = common.find(|file| !file.starts_with(&self.top) && is_home_made_library(file))?;
        let compiled = users_files(new);
        let source = tracked.iter().find(|inside| {
            COMPILED.contains(&&*files::extension(inside))
                && !compiled.contains(&self.top.join(inside))
                && self.has_changed(inside)
        })?;
        Some(format!(
            "both use {}, from outside the repository, and {} has changed since {}; if that library is not built from it, add --share with the library, and otherwise build the old version and name its file in --old",
            library.display(),
            source.display(),
            self.name
        ))
    }

    /// Says so if the old variant has read a file that is not as it was at this revision.
    fn why_mixed(&self, old: &LoadedVariant, tracked: &[PathBuf]) -> Option<String> {
        let (top, old_top) = (&self.top, real_path(&self.relocation.to));
        let users = users_files(old);
        let all = users.iter().cloned().chain(all_files(old));
        for file in all.filter(|file| !file.starts_with(&old_top) && !self.is_shared(file)) {
            if users.contains(&file)
                && let Ok(inside) = file.strip_prefix(top)
            {
                if self.has_changed(inside) {
                    return Some(format!(
                        "the old one read {} from the working tree, and that has changed since {}",
                        inside.display(),
                        self.name
                    ));
                }
            } else if let Some(original) =
                tracked.iter().find(|inside| is_copy_of(&file, top, inside) && self.has_changed(inside))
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

    /// `inside` is a path from the top of the repository.
    fn has_changed(&self, inside: &Path) -> bool {
        let Relocation { from, to } = &self.relocation;
        !have_same_content(&from.join(inside), &to.join(inside))
    }

    fn is_shared(&self, file: &Path) -> bool {
        self.shared.iter().any(|shared| file.starts_with(shared))
    }

    fn shown(&self, file: &Path) -> String {
        pathdiff::diff_paths(file, real_path(Path::new("."))).unwrap_or(file.into()).display().to_string()
    }
}

pub fn users_files(loaded: &LoadedVariant) -> Vec<PathBuf> {
    loaded.variant.files().iter().map(|file| real_path(file)).collect()
}

/// Every file that it has read, including those of the system and of installed packages.
fn all_files(loaded: &LoadedVariant) -> Vec<PathBuf> {
    loaded.variant.reads().map(Reads::all_files).unwrap_or_default()
}

/// Whether it is a library that belongs neither to the system, nor to an installed package, nor to a tool that keeps
/// it in a hidden folder.
fn is_home_made_library(file: &Path) -> bool {
    let name = files::file_name(file);
    let mut folders = file.components().filter(|part| matches!(part, Component::Normal(_)));
    name.split('.').skip(1).any(|ending| LIBRARIES.contains(&ending))
        && !folders.clone().any(|folder| folder.as_os_str().to_string_lossy().starts_with('.'))
        && folders.next().is_some_and(|first| SYSTEMS.iter().all(|system| first.as_os_str() != *system))
        && !project::is_installed(file, Path::new(""))
}

/// Whether `file` is a copy of the repository's file `inside`. That shows in its place among Python's packages or in
/// another checkout, or else in its name and content.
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
