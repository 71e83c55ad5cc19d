//! Temporary folders that outlast no run, even one that is killed.
//!
//! Each folder holds a file that its process keeps locked. The system drops the lock when the process
//! ends, however it ends, so the next run can tell which folders are abandoned.

use std::fs::File;
use std::path::Path;

use tempfile::TempDir;

use crate::error::{Error, Result};

const PREFIX: &str = "kernelscope-";
const LOCK: &str = ".in-use";

/// A folder that is deleted when this is dropped.
pub struct Folder {
    /// Dropped first, since Windows cannot delete a file that is open.
    _lock: File,
    folder: TempDir,
}

impl Folder {
    pub fn new() -> Result<Self> {
        Self::create().map_err(|cause| Error::writing(&std::env::temp_dir(), cause))
    }

    fn create() -> std::io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
        // It gets its name once it is locked, so that no other run finds it free.
        let unnamed = folder.path().join(".new");
        let lock = File::create(&unnamed)?;
        if lock.try_lock().is_ok() {
            std::fs::rename(unnamed, folder.path().join(LOCK))?;
        }
        Ok(Self { _lock: lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Leaves it for the user, where no later run deletes it.
    #[cfg(feature = "window")]
    pub fn keep(self) -> std::path::PathBuf {
        drop(self._lock);
        // Where there was no lock, there is none to remove.
        let _ = std::fs::remove_file(self.folder.path().join(LOCK));
        self.folder.keep()
    }
}

/// Deletes the folders of runs that have ended without doing so.
pub fn remove_abandoned() {
    let entries = std::fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        let lock = entry.path().join(LOCK);
        if lock.is_file() && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok()) {
            // Another user's folder stays.
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}
