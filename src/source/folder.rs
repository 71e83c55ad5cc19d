//! A folder of images, in natural order.

use std::path::{Path, PathBuf};

use image::ImageFormat;

use super::clip::{Clip, Info};
use super::sniff::{self, Kind};
use super::still;
use crate::data::Picture;
use crate::error::{Error, Result};
use crate::files;

pub struct Folder {
    images: Vec<(PathBuf, ImageFormat)>,
    note: Option<String>,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let entries = std::fs::read_dir(path).map_err(|cause| Error::reading(path, cause))?;
        let visible = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| !files::file_name(path).starts_with('.'));
        let image = |path: PathBuf| match sniff::kind_of(&path) {
            Ok(Kind::Image(format)) if still::has_header(&path, format) => Some((path, format)),
            _ => None,
        };
        let mut images: Vec<_> = visible.filter_map(image).collect();
        images.sort_by(|(a, _), (b, _)| {
            natord::compare_ignore_case(&files::file_name(a), &files::file_name(b)).then(a.cmp(b))
        });
        if images.is_empty() {
            return Err(Error::reading(path, "the folder has no images"));
        }
        Ok(Self { images, note: None })
    }
}

impl Clip for Folder {
    /// A damaged image keeps its number, so that the others keep theirs.
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        let picture = self.images.get(index).map(|(path, format)| still::read(path, *format)).transpose();
        picture.inspect_err(|cause| self.note = Some(cause.to_string()))
    }

    fn info(&self) -> Info {
        Info { note: self.note.clone(), ..Info::new(Some(self.images.len()), 10.0) }
    }
}
