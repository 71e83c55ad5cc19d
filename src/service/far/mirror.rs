//! The far end's copy of a job's files. Their contents are kept by hash from one run to the next.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::NamedTempFile;

use super::wire::Layout;
use crate::error::{Error, Result, invalid};
use crate::{files, scratch};

/// A file that no job has used for so long is deleted.
const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 3600);
/// A larger one is linked and not copied. Such files are frames, which nothing writes to.
const MOST_COPIED_BYTES: u64 = 16 << 20;

pub struct Mirror {
    store: PathBuf,
    folder: scratch::Folder,
    arriving: Option<NamedTempFile>,
    /// The hash of each file that is in place.
    laid_out: BTreeMap<String, String>,
}

impl Mirror {
    pub fn new() -> Result<Self> {
        let folder = scratch::Folder::new()?;
        let lasting = dirs::cache_dir().map(|cache| cache.join("kernelscope").join("files"));
        // A phone or a container may have no home that can be written to.
        let is_writable =
            |store: &PathBuf| files::create_folder(store).is_ok() && tempfile::tempfile_in(store).is_ok();
        let store = lasting.filter(is_writable).unwrap_or_else(|| folder.path().into());
        for entry in store.read_dir().into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|found| found.modified()).map(|used| used.elapsed());
            if matches!(age, Ok(Ok(age)) if age > KEPT_FOR) {
                // Another server may have been quicker.
                let _ = std::fs::remove_file(entry.path());
            }
        }
        Ok(Self { store, folder, arriving: None, laid_out: BTreeMap::new() })
    }

    fn stored(&self, hash: &str) -> Result<PathBuf> {
        let is_a_hash = hash.len() == 64 && hash.bytes().all(|letter| letter.is_ascii_hexdigit());
        is_a_hash.then(|| self.store.join(hash)).ok_or_else(|| invalid!("`{hash}` is no SHA-256"))
    }

    /// Those that must be sent. The others count as used from now on.
    pub fn lacks(&self, mut hashes: Vec<String>) -> Vec<String> {
        let touch = |file| File::options().append(true).open(file)?.set_modified(SystemTime::now());
        hashes.retain(|hash| self.stored(hash).map_or(true, |file| touch(file).is_err()));
        hashes
    }

    pub fn receive(&mut self, hash: &str, piece: &[u8], is_last: bool) -> Result<()> {
        let stored = self.stored(hash)?;
        let refuse = |cause| Error::writing(&stored, cause);
        let mut file =
            self.arriving.take().map_or_else(|| NamedTempFile::new_in(&self.store), Ok).map_err(refuse)?;
        file.write_all(piece).map_err(refuse)?;
        if !is_last {
            self.arriving = Some(file);
            return Ok(());
        }
        if files::sha256_of(file.path())? != hash {
            return Err(invalid!("a file changed while it was being sent; run it again"));
        }
        file.persist(&stored).map(drop).map_err(|cause| refuse(cause.error))
    }

    /// Puts each new or changed file in its place, enters the working folder, and returns the root.
    pub fn lay_out(&mut self, layout: &Layout) -> Result<PathBuf> {
        let root = files::real_path(self.folder.path()).join("root");
        let place = |path: &str| {
            let inside = Path::new(path.trim_start_matches('/'));
            let stays_inside = inside.components().all(|part| matches!(part, Component::Normal(_)));
            stays_inside
                .then(|| root.join(inside))
                .ok_or_else(|| invalid!("`{path}` leads out of the job's folder"))
        };
        for folder in layout.folders.iter().chain([&layout.working_folder]) {
            files::create_folder(&place(folder)?)?;
        }
        for (path, hash) in &layout.files {
            if self.laid_out.get(path) != Some(hash) {
                put(&self.stored(hash)?, &place(path)?)?;
                self.laid_out.insert(path.clone(), hash.clone());
            }
        }
        for (path, _) in self.laid_out.extract_if(.., |path, _| !layout.files.contains_key(path)) {
            // A kernel may have moved it.
            let _ = std::fs::remove_file(place(&path)?);
        }
        let working = place(&layout.working_folder)?;
        std::env::set_current_dir(&working).map_err(|cause| Error::reading(&working, cause))?;
        Ok(root)
    }
}

fn put(stored: &Path, file: &Path) -> Result<()> {
    files::create_folder(&file.with_file_name(""))?;
    // Writing over a link would change the store.
    let _ = std::fs::remove_file(file);
    let is_large = stored.metadata().is_ok_and(|found| found.len() > MOST_COPIED_BYTES);
    if is_large && std::fs::hard_link(stored, file).is_ok() {
        return Ok(());
    }
    std::fs::copy(stored, file).map(drop).map_err(|cause| Error::writing(file, cause))
}
