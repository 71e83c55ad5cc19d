//! One file, whatever its kind.

use std::path::Path;

use super::clip::Clip;
use super::sniff::{self, Kind};
use super::{ffmpeg, npy, raw, still, y4m};
use crate::data::Picture;
use crate::error::{Error, Result};

pub fn open(path: &Path) -> Result<Box<dyn Clip>> {
    match sniff::kind_of(path)? {
        Kind::Image(format) => still::open(path, format),
        Kind::Y4m => y4m::open(path),
        Kind::Npy => Ok(Box::new(npy::Frames::open(path)?)),
        Kind::Video(container) => ffmpeg::open(path, container),
        Kind::Heif => ffmpeg::open_photo(path),
        Kind::Unknown if raw::has_extension(path) => Err(raw::undescribed(path)),
        Kind::Unknown => ffmpeg::open_unknown(path),
    }
}

/// With all that is said of the file.
pub fn first_picture(path: &Path) -> Result<Picture> {
    if let Kind::Image(format) = sniff::kind_of(path)? {
        return still::read(path, format);
    }
    let mut clip = open(path)?;
    let picture = clip.picture(0)?.ok_or_else(|| Error::reading(path, "it holds no picture"))?;
    Ok(clip.info().notes().fold(picture, |picture, note| picture.with_remark(Some(note.clone()))))
}
