//! Raw video, which says nothing of itself: its size and format follow its name, as in `clip.yuv@1920x1080/nv12`.

use std::path::{Path, PathBuf};

use crate::data::Size;
use crate::error::{Error, Result};
use crate::files;

const EXTENSIONS: [&str; 6] = ["yuv", "nv12", "yuyv", "rgb", "gray", "raw"];
/// Names that people use, with ffmpeg's.
const ALIASES: [(&str, &str); 6] = [
    ("i420", "yuv420p"),
    ("yuyv", "yuyv422"),
    ("yuy2", "yuyv422"),
    ("uyvy", "uyvy422"),
    ("rgb", "rgb24"),
    ("grey", "gray"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Raw {
    pub size: Size,
    /// ffmpeg's name for it.
    pub pixel_format: String,
}

/// The file and its description, unless `path` is a file's whole name or has no description.
pub fn split(path: &Path) -> Option<Result<(PathBuf, Raw)>> {
    let (file, description) = path.to_str().filter(|_| !path.exists())?.rsplit_once('@')?;
    let file = Some(Path::new(file)).filter(|file| file.is_file())?;
    // A stored path has the system's own separator.
    let Some((size, format)) = description.split_once(['/', '\\']) else {
        return Some(Err(undescribed(file)));
    };
    let format = format.to_lowercase();
    let pixel_format =
        ALIASES.iter().find(|(alias, _)| *alias == format).map_or(&format[..], |(_, name)| name).into();
    Some(size.parse().map(|size| (file.into(), Raw { size, pixel_format })))
}

pub fn has_extension(path: &Path) -> bool {
    EXTENSIONS.contains(&files::extension(path).as_str())
}

pub fn undescribed(path: &Path) -> Error {
    let example = format!("{}@1920x1080/yuv420p", files::file_name(path));
    let why = format!(
        "raw video does not say its size and format; add them to its name, as in {example} (or nv12, yuyv, yuv420p10le, gray, rgb24)"
    );
    Error::reading(path, why)
}
