//! Knows a file by its first bytes, whatever it is called.

use std::io::Read;
use std::path::Path;

use image::ImageFormat;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Image(ImageFormat),
    Y4m,
    Npy,
    /// With ffmpeg's name for the container, so that a damaged one is called damaged.
    Video(&'static str),
    /// A HEIC or AVIF photo.
    Heif,
    Unknown,
}

pub fn kind_of(path: &Path) -> Result<Kind> {
    crate::files::require_ordinary(path)?;
    let start = first_bytes(path, 512).map_err(|cause| Error::reading(path, cause))?;
    if start.is_empty() { Err(Error::reading(path, "it is empty")) } else { Ok(recognise(&start)) }
}

/// Fewer than `count` if the file is shorter.
pub fn first_bytes(path: &Path, count: u64) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    std::fs::File::open(path)?.take(count).read_to_end(&mut start)?;
    Ok(start)
}

fn recognise(start: &[u8]) -> Kind {
    let at = |offset: usize, magic: &[u8]| start.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    match image::guess_format(start).ok().filter(ImageFormat::reading_enabled) {
        Some(format) => Kind::Image(format),
        None if at(0, b"II+\0") || at(0, b"MM\0+") => Kind::Image(ImageFormat::Tiff),
        None if at(0, b"YUV4MPEG2") => Kind::Y4m,
        None if at(0, b"\x93NUMPY") => Kind::Npy,
        None if [b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypavif"].iter().any(|brand| at(4, *brand)) => {
            Kind::Heif
        }
        None if [b"ftyp", b"moov", b"mdat", b"wide", b"free"].iter().any(|atom| at(4, *atom)) => {
            Kind::Video("mov")
        }
        None if at(0, b"\x1a\x45\xdf\xa3") => Kind::Video("matroska"),
        None if at(0, b"RIFF") && at(8, b"AVI ") => Kind::Video("avi"),
        None => Kind::Unknown,
    }
}

/// Whether a JPEG has its end marker. Decoders fill in a missing part without a word.
pub fn is_whole_jpeg(bytes: &[u8]) -> bool {
    split_jpeg(bytes).is_some()
}

/// Whether one JPEG follows another, as a camera streams them. A photo with a depth or gain map
/// behind it has Exif or MPF data.
pub fn is_jpeg_stream(bytes: &[u8]) -> bool {
    split_jpeg(bytes).is_some_and(|[header, after]| {
        let padding = after.iter().take_while(|&&byte| byte == 0).count();
        after[padding..].starts_with(&[0xff, 0xd8, 0xff])
            && !header.windows(4).any(|name| name == b"Exif" || name == b"MPF\0")
    })
}

/// What comes before the first scan, and what after the end marker.
fn split_jpeg(bytes: &[u8]) -> Option<[&[u8]; 2]> {
    // Segments are stepped over, because a thumbnail inside one has an end marker of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, marker, high, low, ..] = *rest {
        match marker {
            0xda => break,
            0xff => rest = &rest[1..],
            _ => rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default(),
        }
    }
    let end = rest.windows(2).position(|pair| pair == [0xff, 0xd9])?;
    Some([&bytes[..bytes.len() - rest.len()], &rest[end + 2..]])
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(512))]
        #[test]
        fn a_thumbnail_does_not_make_a_cut_jpeg_whole(scan in prop::collection::vec(0u8..0xd0, 0..20), cut in 0usize..40) {
            let whole = [&[0xff, 0xd8, 0xff, 0xe1, 0, 4, 0xff, 0xd9, 0xff, 0xda, 0, 2], &scan[..], &[0xff, 0xd9]].concat();
            prop_assert_eq!(is_whole_jpeg(&whole[..cut.min(whole.len())]), cut >= whole.len());
        }

        #[test]
        fn plain_text_is_no_picture(text in "[a-eh-z \n]{0,500}") {
            prop_assert!(!matches!(recognise(text.as_bytes()), Kind::Image(_) | Kind::Y4m));
        }
    }
}
