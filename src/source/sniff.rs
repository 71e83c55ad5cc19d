//! Knows a file by its first bytes, whatever it is called.

use std::io::Read;
use std::path::Path;

use image::ImageFormat;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Image(ImageFormat),
    Y4m,
    /// With ffmpeg's name for the container. Naming it keeps ffmpeg from following playlists.
    Video(&'static str),
}

pub fn kind_of(path: &Path) -> Result<Kind> {
    // Opening a pipe could wait for ever, and a clip must be read more than once.
    if !path.metadata().map_err(|cause| Error::reading(path, cause))?.is_file() {
        return Err(Error::reading(path, "it is not an ordinary file"));
    }
    let mut start = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(512).read_to_end(&mut start))
        .map_err(|cause| Error::reading(path, cause))?;
    let known = "it is no image or video of a known kind (PNG, JPEG, TIFF, BMP, WebP, GIF, PNM, EXR, HDR, y4m, MP4, MOV, MKV, WebM, AVI)";
    recognise(&start)
        .ok_or_else(|| Error::reading(path, if start.is_empty() { "it is empty" } else { known }))
}

fn recognise(start: &[u8]) -> Option<Kind> {
    let at = |offset: usize, magic: &[u8]| start.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    Some(match image::guess_format(start).ok().filter(ImageFormat::reading_enabled) {
        Some(format) => Kind::Image(format),
        None if at(0, b"II+\0") || at(0, b"MM\0+") => Kind::Image(ImageFormat::Tiff),
        None if at(0, b"YUV4MPEG2") => Kind::Y4m,
        None if [b"ftyp", b"moov", b"mdat", b"wide", b"free"].iter().any(|atom| at(4, *atom)) => {
            Kind::Video("mov")
        }
        None if at(0, b"\x1a\x45\xdf\xa3") => Kind::Video("matroska"),
        None if at(0, b"RIFF") && at(8, b"AVI ") => Kind::Video("avi"),
        None if at(0, b"G") && at(188, b"G") && at(376, b"G") => Kind::Video("mpegts"),
        None => return None,
    })
}

/// Whether a JPEG has its end marker. Decoders fill in a missing part without a word.
pub fn is_whole_jpeg(bytes: &[u8]) -> bool {
    // Segments are stepped over, because a thumbnail inside one has an end marker of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, marker, high, low, ..] = *rest {
        match marker {
            0xda => break,
            0xff => rest = &rest[1..],
            _ => rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default(),
        }
    }
    rest.windows(2).any(|pair| pair == [0xff, 0xd9])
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
            prop_assert!(!matches!(recognise(text.as_bytes()), Some(Kind::Image(_) | Kind::Y4m)));
        }
    }
}
