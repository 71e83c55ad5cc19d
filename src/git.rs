//! Writes out a whole revision of a repository, submodules included. Its working tree and its index are
//! only read.

use std::path::{Component, Path, PathBuf};
use std::process::Command;

use crate::error::{Error, Result, invalid, unavailable};
use crate::project::Relocation;
use crate::{files, scratch};

const FETCH_ADVICE: &str = "fetch it, as with `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`, or with `fetch-depth: 0` on GitHub";
/// Of the files beside each folder above the repository.
const MOST_NEIGHBOURS: usize = 1000;

/// One revision's files, which last as long as this does.
pub struct Checkout {
    pub relocation: Relocation,
    /// The submodules, in the working tree, whose commit at that revision has not been fetched.
    pub unfetched: Vec<PathBuf>,
    folder: scratch::Folder,
}

/// Git in `folder`, even if a hook of some other repository has started this program.
fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"] {
        command.env_remove(name);
    }
    command.env("GIT_OPTIONAL_LOCKS", "0").current_dir(folder);
    command
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|cause| unavailable!("git cannot be run: {cause}"))?;
    if !output.status.success() {
        return Err(invalid!("git says: {}", String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches(['\n', '\0']).into())
}

fn commit(repository: &Path, revision: &str) -> Result<String> {
    output_of(git(repository).args([
        "rev-parse",
        "--verify",
        "--end-of-options",
        &format!("{revision}^{{commit}}"),
    ]))
}

/// The files that git tracks in a working tree, from its top.
pub fn tracked_files(top: &Path) -> Result<Vec<PathBuf>> {
    Ok(output_of(git(top).args(["ls-files", "-z", "--recurse-submodules"]))?
        .split('\0')
        .map(Into::into)
        .collect())
}

/// Whether git has been told to ignore a file, as it is for what a build makes.
pub fn is_ignored(top: &Path, file: &Path) -> bool {
    // Its own folder may be in a submodule, or in an ignored clone.
    [top, &file.with_file_name("")]
        .into_iter()
        .any(|folder| output_of(git(folder).args(["check-ignore", "--quiet", "--"]).arg(file)).is_ok())
}

impl Checkout {
    /// `top` is the top of a working tree.
    pub fn of(top: &Path, revision: &str) -> Result<Self> {
        if revision.is_empty() {
            return Err(invalid!("name a revision, as in git:HEAD or git:origin/main"));
        }
        let top = PathBuf::from(output_of(git(top).args(["rev-parse", "--show-toplevel"]))?);
        let commit = commit(&top, revision).map_err(|_| {
            let is_shallow = output_of(git(&top).args(["rev-parse", "--is-shallow-repository"]))
                .is_ok_and(|said| said == "true");
            let advice = if is_shallow {
                format!("; this clone is shallow, so {FETCH_ADVICE}")
            } else {
                String::new()
            };
            invalid!("git has no revision {revision} in {}{advice}", top.display())
        })?;
        let folder = scratch::Folder::new()?;
        let mut to = folder.path().join("tree");
        let mut above = PathBuf::new();
        for part in top.components() {
            if let Component::Normal(name) = part {
                files::create_folder(&to)?;
                // So that a relative path that leaves the repository leads where it did.
                let neighbours =
                    std::fs::read_dir(&above).into_iter().flatten().flatten().take(MOST_NEIGHBOURS);
                for neighbour in neighbours.filter(|neighbour| neighbour.file_name() != name) {
                    let _ = link(&neighbour.path(), &to.join(neighbour.file_name()));
                }
                to.push(name);
            }
            above.push(part);
        }
        let mut checkout =
            Self { relocation: Relocation { from: top.clone(), to }, unfetched: Vec::new(), folder };
        let store = output_of(git(&top).args(["rev-parse", "--absolute-git-dir"]))?;
        checkout.write(Path::new(&store), &commit, Path::new(""))?;
        // The working folder may be newer than the revision.
        checkout.relocation.moved(Path::new(".")).map_or(Ok(()), |folder| files::create_folder(&folder))?;
        Ok(checkout)
    }

    /// Writes a commit of the repository whose objects are in `store`, at `inside` below the top.
    fn write(&mut self, store: &Path, commit: &str, inside: &Path) -> Result<()> {
        let target = self.relocation.to.join(inside);
        files::create_folder(&target)?;
        let index = self.folder.path().join("index");
        let nowhere = self.folder.path().join("no-hooks");
        let in_target = |store: &Path| {
            let mut command = git(&target);
            command.env("GIT_DIR", store).env("GIT_WORK_TREE", &target).env("GIT_INDEX_FILE", &index);
            for setting in ["core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "index.sparse"] {
                command.args(["-c", &format!("{setting}=false")]);
            }
            command.args(["-c", &format!("core.hooksPath={}", nowhere.display())]);
            command
        };
        output_of(in_target(store).args(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]))?;
        let entries = output_of(in_target(store).args(["ls-files", "--stage", "-z"]))?;
        std::fs::remove_file(&index).map_err(|cause| Error::writing(&index, cause))?;

        let names = output_of(in_target(store).args([
            "config",
            "-z",
            "--file",
            ".gitmodules",
            "--get-regexp",
            r"\.path$",
        ]));
        let names = names.unwrap_or_default();
        for entry in entries.split('\0').filter_map(|entry| entry.strip_prefix("160000 ")) {
            let Some((commit, path)) = entry.split_once(" 0\t") else { continue };
            let working = self.relocation.from.join(inside).join(path);
            // Git keeps a submodule under its name, even once it has been moved or removed.
            let name = names
                .split('\0')
                .find_map(|entry| entry.strip_prefix("submodule.")?.strip_suffix(&format!(".path\n{path}")));
            let own = output_of(
                git(&self.relocation.from).args(["rev-parse", "--resolve-git-dir"]).arg(working.join(".git")),
            );
            let mut stores =
                own.into_iter().map(PathBuf::from).chain(name.map(|name| store.join("modules").join(name)));
            match stores.find(|store| output_of(in_target(store).args(["cat-file", "-e", commit])).is_ok()) {
                Some(store) => self.write(&store, commit, &inside.join(path))?,
                None => self.unfetched.push(working),
            }
        }
        Ok(())
    }

    /// Gives the revision a file or folder of the working tree that git does not track.
    pub fn share(&self, path: &Path) -> Result<()> {
        let real = path.canonicalize().map_err(|cause| Error::reading(path, cause))?;
        let Some(place) = self.relocation.moved(path) else { return Ok(()) };
        let place: PathBuf = place.components().collect();
        if place.exists() {
            return Err(invalid!(
                "{} is in that revision already; share only what git does not track",
                path.display()
            ));
        }
        files::create_folder(&place.with_file_name(""))?;
        link(&real, &place).map_err(|cause| Error::writing(&place, cause))
    }

    /// What to tell a user whose variant needs one of the [`Self::unfetched`] submodules.
    pub fn advice_for(submodule: &Path) -> String {
        format!(
            "the submodule {} lacks its commit of that revision; in it, {FETCH_ADVICE}",
            submodule.display()
        )
    }
}

#[cfg(unix)]
fn link(original: &Path, place: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(original, place)
}

/// Windows lets only developers and administrators do this.
#[cfg(windows)]
fn link(original: &Path, place: &Path) -> std::io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if original.is_dir() { symlink_dir(original, place) } else { symlink_file(original, place) }
}
