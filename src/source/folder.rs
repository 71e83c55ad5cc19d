//! A folder of images, or a numbered sequence of them, in natural order.

use std::path::{Path, PathBuf};

use image::ImageFormat;

use super::clip::{Clip, Info};
use super::sniff::{self, Kind};
use super::still;
use crate::data::Picture;
use crate::error::{Error, Result};
use crate::files;

const MOST_NAMED: usize = 3;

pub struct Folder {
    images: Vec<(PathBuf, ImageFormat)>,
    left_out: Vec<String>,
    note: Option<String>,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let folder = Self::of_files(path, |name| !name.starts_with('.'))?;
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
        let found = Self::of_files(&Path::new(".").join(pattern).with_file_name(""), is_member);
        Some(found.and_then(|sequence| match sequence.images.is_empty() {
            true => Err(Error::reading(pattern, "no image has a name like that")),
            false => Ok(sequence),
        }))
    }

    fn of_files(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let entries = std::fs::read_dir(folder).map_err(|cause| Error::reading(folder, cause))?;
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| is_wanted(&files::file_name(path)) && !path.is_dir());
        paths.sort_by(|a, b| {
            natord::compare_ignore_case(&files::file_name(a), &files::file_name(b)).then(a.cmp(b))
        });
        let mut found = Self { images: Vec::new(), left_out: Vec::new(), note: None };
        for path in paths {
            match sniff::kind_of(&path) {
                Ok(Kind::Image(format)) if still::has_header(&path, format) => {
                    found.images.push((path, format))
                }
                _ => found.left_out.push(files::file_name(&path)),
            }
        }
        Ok(found)
    }

    fn remark(&self) -> Option<String> {
        let (named, rest) = self.left_out.split_at(self.left_out.len().min(MOST_NAMED));
        let rest = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        (!named.is_empty())
            .then(|| format!("left out, being of no kind that a folder plays: {}{rest}", named.join(", ")))
    }
}

impl Clip for Folder {
    /// A damaged image keeps its number, so that the others keep theirs.
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        let picture = self.images.get(index).map(|(path, format)| still::read(path, *format)).transpose();
        picture.inspect_err(|cause| self.note = Some(cause.to_string()))
    }

    fn info(&self) -> Info {
        Info {
            note: self.note.clone(),
            remarks: Vec::from_iter(self.remark()),
            ..Info::new(Some(self.images.len()), 10.0)
        }
    }
}
