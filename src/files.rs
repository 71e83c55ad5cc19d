//! Reading users' text, and writing files so that a crash or a full disk loses nothing.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// Far more than any shader, set-up or result needs; it keeps a mistyped video out of memory.
const MAX_TEXT_BYTES: u64 = 256 << 20;

/// Every file of the user's that this process has read.
static READ: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// With links resolved, if it exists.
pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// From now on no result may take this file's place.
pub fn note_as_read(path: &Path) {
    READ.lock().insert(real_path(path));
}

/// Refuses to put a result where a file lies that has been read, such as a source or a kernel.
pub fn require_unread(path: &Path) -> Result<()> {
    if !is_device(path) && READ.lock().contains(&real_path(path)) {
        return Err(Error::writing(path, "it is one of the files that were read; choose another place"));
    }
    Ok(())
}

/// Like [`write`], but never replaces a file that has been read.
pub fn write_result(path: &Path, bytes: &[u8]) -> Result<()> {
    require_unread(path)?;
    write(path, bytes)
}

/// Refuses a pipe or a device: opening one can wait for ever, and it cannot be read twice.
pub fn require_ordinary(path: &Path) -> Result<()> {
    let is_file = path.metadata().map_err(|cause| Error::reading(path, cause))?.is_file();
    note_as_read(path);
    if is_file { Ok(()) } else { Err(Error::reading(path, "it is not an ordinary file")) }
}

/// Reads a whole file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    note_as_read(path);
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::reading(path, cause))?;
    if bytes.len() as u64 > limit {
        return Err(Error::reading(path, format!("it is larger than {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// Reads UTF-8 text, without its byte-order mark and with plain line feeds.
pub fn read_text(path: &Path) -> Result<String> {
    let text = String::from_utf8(read(path, MAX_TEXT_BYTES)?)
        .map_err(|_| Error::reading(path, "it is not UTF-8 text; save it as UTF-8"))?;
    Ok(tidied(&text))
}

/// Drops a byte order mark, and turns Windows line ends into plain ones.
pub(crate) fn tidied(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Parses a TOML file. A mistake is reported with its line and key.
#[cfg(feature = "window")]
pub fn read_toml<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    parse_toml(path, &read_text(path)?)
}

/// The same, for the text that was read from `path`.
pub fn parse_toml<T: serde::de::DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|cause| Error::reading(path, cause))
}

/// Refuses a path that [`write`] would fail on, before any long work is done for it.
pub fn ensure_writable(path: &Path) -> Result<()> {
    require_unread(path)?;
    if is_device(path) { Ok(()) } else { draft(path).map(drop) }
}

/// Replaces `path` in one step: a reader finds the old content or the new, never a part.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_device(path) {
        return std::fs::write(path, bytes).map_err(|cause| Error::writing(path, cause));
    }
    // Writing through a link keeps the link.
    let target = real_path(path);
    let file = filled_draft(&target, bytes)?;
    file.persist(&target).map(drop).map_err(|cause| Error::writing(path, cause.error))
}

/// Replaces a text that is one of those `expected`, and keeps its byte-order mark and its kind of line ends.
#[cfg(feature = "window")]
pub fn replace_text(path: &Path, expected: &[String], text: &str) -> Result<()> {
    if !expected.contains(&read_text(path)?) {
        return Err(Error::writing(path, "it has changed since these edits began, so it is left as it is"));
    }
    let old = read(path, MAX_TEXT_BYTES)?;
    let mark = if old.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" };
    let ending = if old.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
    write(path, format!("{mark}{}", text.replace("\r\n", "\n").replace('\n', ending)).as_bytes())
}

/// Like [`write`], but never replaces a file.
pub fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    let file = filled_draft(path, bytes)?;
    file.persist_noclobber(path).map(drop).map_err(|cause| Error::writing(path, cause.error))
}

pub fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|cause| Error::reading(path, cause))
}

pub fn create_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path).map_err(|cause| Error::writing(path, cause))
}

/// `folder/stem.extension`, numbered if that is taken.
#[cfg(feature = "window")]
pub fn unused_path(folder: &Path, stem: &str, extension: &str) -> PathBuf {
    let mut path = folder.join(stem).with_extension(extension);
    let mut number = 1;
    while path.symlink_metadata().is_ok() {
        number += 1;
        path = folder.join(format!("{stem}-{number}")).with_extension(extension);
    }
    path
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// The same for a file of any length.
pub fn sha256_of(path: &Path) -> Result<String> {
    let refuse = |cause| Error::reading(path, cause);
    let (mut file, mut hasher, mut part) =
        (std::fs::File::open(path).map_err(refuse)?, Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = file.read(&mut part).map_err(refuse)? {
        hasher.update(&part[..length]);
    }
    Ok(hex(&hasher.finalize()))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A pipe or terminal must be written to, not renamed over.
fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn draft(path: &Path) -> Result<NamedTempFile> {
    if path.is_dir() {
        return Err(Error::writing(path, "it is a folder; name a file"));
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    if !folder.is_dir() {
        return Err(Error::writing(path, format!("there is no folder {}", folder.display())));
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let file = builder.prefix(".kernelscope").tempfile_in(folder);
    file.map_err(|cause| Error::writing(path, cause.kind()))
}

fn filled_draft(path: &Path, bytes: &[u8]) -> Result<NamedTempFile> {
    let mut file = draft(path)?;
    let kept = path.metadata().map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()));
    kept.and_then(|()| file.as_file_mut().write_all(bytes))
        .and_then(|()| file.as_file().sync_all())
        .map_err(|cause| Error::writing(path, cause))?;
    Ok(file)
}
