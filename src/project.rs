//! Where a user's files lie: their repository, how far a manifest may read, and where a path leads
//! in another copy of the project.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::error::{Result, invalid};
use crate::files::real_path;

/// Where compilers, linkers and loaders look for files.
const SEARCH_PATHS: [&str; 6] =
    ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"];

/// The top of the repository that holds `folder`. A submodule counts as a part of its parent.
pub fn repository_of(folder: &Path) -> Option<PathBuf> {
    let folder = real_path(folder);
    let mut tops = folder.ancestors().filter(|folder| folder.join(".git").exists());
    let mut top = tops.next()?;
    for parent in tops {
        let listed = std::fs::read_to_string(parent.join(".gitmodules")).unwrap_or_default();
        let mut paths = listed.lines().filter_map(|line| line.trim().strip_prefix("path = "));
        if !paths.any(|path| parent.join(path) == top) {
            break;
        }
        top = parent;
    }
    Some(top.into())
}

/// The folder that holds a file, with links resolved.
pub fn folder_of(file: &Path) -> PathBuf {
    real_path(&std::path::absolute(file).unwrap_or(file.into()).with_file_name(""))
}

/// Whether a file under `top` belongs to a package or an environment that has been installed there.
pub fn is_installed(file: &Path, top: &Path) -> bool {
    file.ancestors().skip(1).take_while(|folder| *folder != top).any(|folder| {
        let name = crate::files::file_name(folder);
        ["site-packages", "dist-packages", ".egg-info"].iter().any(|ending| name.ends_with(ending))
            || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| folder.join(mark).exists())
    })
}

/// The files that a manifest may read without the user's permission: those in its own folder, its
/// repository and the working folder.
#[derive(Clone, Debug)]
pub struct Reach {
    folders: Vec<PathBuf>,
    is_allowed: bool,
    beyond: Arc<Mutex<Vec<PathBuf>>>,
}

impl Reach {
    /// With `is_allowed`, files beyond it are only noted.
    pub fn of(manifest: &Path, is_allowed: bool) -> Self {
        let own = folder_of(manifest);
        // A desktop may start a program in the root, which nobody has chosen.
        let working = Some(real_path(Path::new("."))).filter(|folder| folder.parent().is_some());
        let folders = repository_of(&own).into_iter().chain(working).chain([own]).collect();
        Self { folders, is_allowed, beyond: Arc::default() }
    }

    /// Fails if `file`, or what it links to, needs a permission that has not been given.
    pub fn admit(&self, file: &Path) -> Result<()> {
        let Ok(real) = file.canonicalize() else { return Ok(()) };
        if self.folders.iter().any(|folder| real.starts_with(folder)) {
            return Ok(());
        }
        let mut beyond = self.beyond.lock();
        if !beyond.contains(&real) {
            beyond.push(real.clone());
        }
        if self.is_allowed {
            return Ok(());
        }
        Err(invalid!(
            "{} is outside the manifest's folder, its repository and the working folder; allow reading it with --allow-native",
            real.display()
        ))
    }

    /// The files beyond it that have been asked for.
    pub fn beyond(&self) -> Vec<PathBuf> {
        self.beyond.lock().clone()
    }
}

/// Leads paths into a working tree to the same places in a copy of another revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relocation {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Relocation {
    /// Nothing for a path outside the working tree.
    pub fn moved(&self, path: &Path) -> Option<PathBuf> {
        let inside = |path: &Path, top: &Path| Some(self.to.join(path.strip_prefix(top).ok()?));
        inside(&std::path::absolute(path).ok()?, &self.from)
            .or_else(|| inside(&real_path(path), &real_path(&self.from)))
    }

    /// A compiler's flag, with any absolute path in it moved.
    pub fn in_flag(&self, flag: &str) -> String {
        let starts = flag.char_indices().map(|(at, _)| flag.split_at(at));
        let path = starts.into_iter().find(|(_, rest)| Path::new(rest).is_absolute());
        // The first slash of `-I../include` begins no path.
        let path = path.filter(|(option, _)| !option.ends_with('.'));
        match path.and_then(|(option, path)| Some((option, self.moved(Path::new(path))?))) {
            Some((option, moved)) => format!("{option}{}", moved.display()),
            None => flag.into(),
        }
    }

    /// Gives a program the copy's working folder, and its places in the environment. A folder that the copy
    /// lacks, such as a virtual environment's, stays as it is.
    pub fn apply_to(&self, command: &mut Command) {
        if let Some(folder) = self.moved(Path::new(".")) {
            command.current_dir(folder);
        }
        for (name, value) in std::env::vars_os() {
            let is_a_search_path = SEARCH_PATHS.iter().any(|known| name == *known);
            let moved = |path: &PathBuf| {
                self.moved(path).filter(|moved| (is_a_search_path || path.is_absolute()) && moved.exists())
            };
            let paths: Vec<_> = std::env::split_paths(&value).collect();
            let is_set = command.get_envs().any(|(set, _)| set == name);
            if !is_set && paths.iter().any(|path| moved(path).is_some()) {
                let paths = paths.into_iter().map(|path| moved(&path).unwrap_or(path));
                command.env(name, std::env::join_paths(paths).unwrap_or(value));
            }
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_paths_into_the_working_tree_are_moved() {
        let relocation = Relocation { from: "/project".into(), to: "/old/project".into() };
        let flags = ["-I/project/include", "-Wl,-rpath,/project/lib", "/project/a.c"];
        assert_eq!(
            flags.map(|flag| relocation.in_flag(flag)),
            ["-I/old/project/include", "-Wl,-rpath,/old/project/lib", "/old/project/a.c"]
        );
        for flag in ["-I/project2", "-I../project", "-O2"] {
            assert_eq!(relocation.in_flag(flag), flag);
        }
    }
}
