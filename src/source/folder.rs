//! A folder of images, or a numbered sequence of them, in natural order.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::clip::{Clip, Info};
use super::sniff::{self, Kind};
use super::{file, still};
use crate::data::Picture;
use crate::error::{Error, Result};
use crate::files;

const MOST_NAMED: usize = 3;
/// Those that only ffmpeg knows.
const RARE_STILLS: [&str; 10] = ["dpx", "jxl", "jp2", "j2k", "j2c", "psd", "qoi", "sgi", "dds", "fits"];

pub struct Folder {
    pub images: Vec<PathBuf>,
    /// The names of its other files.
    pub left_out: Vec<String>,
    note: Option<String>,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        // Asking ffmpeg is slow, so the first file with an extension speaks for the rest.
        let mut opens = HashMap::new();
        let is_a_still = |path: &Path| match (sniff::kind_of(path), files::extension(path)) {
            (Ok(Kind::Image(format)), _) => still::has_header(path, format),
            (Ok(kind), extension) if kind == Kind::Heif || RARE_STILLS.contains(&&*extension) => {
                *opens.entry(extension).or_insert_with(|| file::first_picture(path).is_ok())
            }
            _ => false,
        };
        let folder = Self::of_files(path, |name| !name.starts_with('.'), is_a_still)?;
        if folder.images.is_empty() {
            let rest = folder.remark().map(|remark| format!("; {remark}")).unwrap_or_default();
            return Err(Error::reading(path, format!("the folder has no images{rest}")));
        }
        Ok(folder)
    }

    /// The images that a name like `frame_%04d.png` stands for. Nothing if it is no such name.
    pub fn sequence(pattern: &Path) -> Option<Result<Self>> {
        let name = files::file_name(pattern);
        let (before, rest) = name.rsplit_once('%').filter(|_| !pattern.exists())?;
        let after = rest.trim_start_matches(|digit: char| digit.is_ascii_digit()).strip_prefix('d')?;
        let is_member = |name: &str| {
            let number = name.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
            number.is_some_and(|number| number.parse::<u64>().is_ok())
        };
        Some(match Self::of_files(&Path::new(".").join(pattern).with_file_name(""), is_member, |_| true) {
            Ok(found) if found.images.is_empty() => {
                Err(Error::reading(pattern, "no image has a name like that"))
            }
            found => found,
        })
    }

    fn of_files(
        folder: &Path,
        is_wanted: impl Fn(&str) -> bool,
        mut plays: impl FnMut(&Path) -> bool,
    ) -> Result<Self> {
        let entries = std::fs::read_dir(folder).map_err(|cause| Error::reading(folder, cause))?;
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| is_wanted(&files::file_name(path)) && !path.is_dir());
        paths.sort_by(|a, b| {
            natord::compare_ignore_case(&files::file_name(a), &files::file_name(b)).then(a.cmp(b))
        });
        let (images, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| plays(path));
        Ok(Self { images, left_out: others.iter().map(|path| files::file_name(path)).collect(), note: None })
    }

    fn remark(&self) -> Option<String> {
        let (named, rest) = self.left_out.split_at(self.left_out.len().min(MOST_NAMED));
        let rest = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        (!named.is_empty())
            .then(|| format!("left out, being no stills that can be read here: {}{rest}", named.join(", ")))
    }
}

impl Clip for Folder {
    /// A damaged image keeps its number, so that the others keep theirs.
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        let picture = self.images.get(index).map(|path| file::first_picture(path)).transpose();
        picture.inspect_err(|cause| self.note = Some(cause.to_string()))
    }

    fn info(&self) -> Info {
        let remarks = Vec::from_iter(self.remark());
        Info { note: self.note.clone(), remarks, ..Info::new(Some(self.images.len()), 10.0) }
    }

    fn folder(&self) -> Option<&Folder> {
        Some(self)
    }
}
