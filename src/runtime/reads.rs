//! Lists the files that a variant's compiler, interpreter and loader have really read.
//!
//! A variant is more than its main file: it may include headers, import modules and load data. Those
//! that are the user's go into the variant's hash, so that a change to any of them makes a new version.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::{Surroundings, hash_of};
use crate::{files, project};

/// A larger file is told from another by its size and its date.
const MOST_HASHED_BYTES: u64 = 256 << 20;

/// How a file came to be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Source of the user's, wherever it lies.
    Source,
    /// Data, a library or a system header. It is the user's if it lies in their project.
    Other,
    /// The variant has written it, so it is no input.
    Written,
}

/// The files that one version of a variant has read. The list grows as the variant runs.
pub struct Reads {
    main_file: PathBuf,
    projects: Vec<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    all: BTreeSet<PathBuf>,
    /// The user's files, each with a digest of its content.
    users: BTreeMap<PathBuf, String>,
    /// Each path that was a link, with the file that it led to.
    links: BTreeMap<PathBuf, PathBuf>,
    /// The digests as they were after the variant's first call, so that its hash then stays the same.
    settled: Option<Vec<String>>,
    log: Option<File>,
}

impl Reads {
    /// Starts an empty list for the variant whose main file is `file`.
    pub fn of(file: &Path, surroundings: &Surroundings) -> Self {
        let folder = project::folder_of(file);
        let mut projects = Vec::from_iter(project::repository_of(&folder));
        projects.extend(project::repository_of(Path::new(".")));
        projects.extend(surroundings.relocation.iter().map(|relocation| files::real_path(&relocation.to)));
        projects.push(folder);
        Self { main_file: files::real_path(file), projects, state: Mutex::default() }
    }

    /// Follows a file to which other processes add entries: `S`, `O` or `W` for the role, a path and a zero.
    pub fn following(self, log: File) -> Self {
        self.state.lock().log = Some(log);
        self
    }

    /// Takes in what has been added to the log.
    pub fn catch_up(&self) {
        let mut entries = Vec::new();
        if let Some(file) = &mut self.state.lock().log
            && let Err(cause) = file.read_to_end(&mut entries)
        {
            // What is left unread now is read next time.
            log::debug!("cannot read the log of the files that {} uses: {cause}", self.main_file.display());
        }
        for entry in String::from_utf8_lossy(&entries).split('\0') {
            for (letter, role) in [('S', Role::Source), ('O', Role::Other), ('W', Role::Written)] {
                if let Some(path) = entry.strip_prefix(letter) {
                    self.add(Path::new(path), role);
                }
            }
        }
    }

    pub fn add(&self, named: &Path, role: Role) {
        let path = files::real_path(named);
        let mut state = self.state.lock();
        if named != path {
            state.links.insert(named.into(), path.clone());
        }
        if role == Role::Written {
            state.users.remove(&path);
            state.all.insert(path);
        } else if path != self.main_file && path.is_file() && state.all.insert(path.clone()) {
            files::note_as_read(&path);
            if role == Role::Source || self.is_in_the_project(&path) {
                let digest = digest(&path);
                state.users.insert(path, digest);
            }
        }
    }

    fn is_in_the_project(&self, file: &Path) -> bool {
        let is_this_program = std::env::current_exe().is_ok_and(|program| files::real_path(&program) == file);
        let holds = |project: &PathBuf| file.starts_with(project) && !project::is_installed(file, project);
        !is_this_program && self.projects.iter().any(holds)
    }

    /// Fixes the hash after the first call. Files that only later calls read are listed, but do not change it.
    pub fn settle(&self) {
        let mut state = self.state.lock();
        if state.settled.is_none() {
            state.settled = Some(state.digests());
        }
    }

    /// `code_hash`, changed by the content of the user's files.
    pub fn hash_with(&self, code_hash: &str) -> String {
        let state = self.state.lock();
        let digests = state.settled.clone().unwrap_or_else(|| state.digests());
        if digests.is_empty() {
            return code_hash.into();
        }
        hash_of(format!("{code_hash}{}", digests.concat()).as_bytes())
    }

    /// The digests of all the user's files so far, in an order that does not depend on where they lie.
    pub fn digests(&self) -> Vec<String> {
        self.state.lock().digests()
    }

    pub fn users_files(&self) -> Vec<PathBuf> {
        self.state.lock().users.keys().cloned().collect()
    }

    /// The other paths by which it has asked for the user's files, or for a file through a link of the user's.
    pub fn links(&self) -> Vec<PathBuf> {
        let state = self.state.lock();
        let is_the_users = |(named, file): &(&PathBuf, &PathBuf)| {
            state.users.contains_key(*file) || self.is_in_the_project(named)
        };
        state.links.iter().filter(is_the_users).map(|(named, _)| named.clone()).collect()
    }

    /// Every file so far, those of the system and of installed packages included.
    pub fn all_files(&self) -> Vec<PathBuf> {
        self.state.lock().all.iter().cloned().collect()
    }
}

impl State {
    fn digests(&self) -> Vec<String> {
        let mut digests: Vec<_> = self.users.values().cloned().collect();
        digests.sort();
        digests
    }
}

/// The digest covers the file's name as well as its content, so that two files cannot trade places unseen.
fn digest(file: &Path) -> String {
    let by_date = || format!("{:?}", file.metadata().map(|found| (found.len(), found.modified())));
    files::file_name(file)
        + &files::read(file, MOST_HASHED_BYTES).map_or_else(|_| by_date(), |bytes| hash_of(&bytes))
}
