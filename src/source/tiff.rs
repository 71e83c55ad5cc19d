//! TIFF, with the kinds of number and the stacks of pages that instruments write.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use image::ImageFormat;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{IfdPointer, Tag};
use tiff::{ColorType, TiffResult};

use super::clip::{Clip, Info};
use super::{ffmpeg, sniff, still};
use crate::data::{Picture, Size};
use crate::error::{Error, Result, contain, invalid};
use crate::memory;

/// Bounds the walk through a file whose pages form a ring.
const MAX_PAGES: usize = 1 << 20;

const DNG_VERSION: Tag = Tag::Unknown(50_706);
const ASSOCIATED_ALPHA: u16 = 1;
/// Its old and its new number as a compression.
const JPEG: [u32; 2] = [6, 7];
const RAW_ADVICE: &str = "develop it to TIFF or PNG, or save its mosaic as `.npy`, as with rawpy";

/// The pages of a file as frames, without its thumbnails.
pub struct Stack {
    path: PathBuf,
    /// Where the file's first directory lies, and each page's.
    first: u64,
    pages: Vec<u64>,
    is_cut_off: bool,
    is_raw: bool,
}

fn is_thumbnail(kind: TiffResult<Option<u32>>) -> bool {
    kind.ok().flatten().unwrap_or(0) & 1 == 1
}

impl Stack {
    /// Nothing if its first directory cannot be read.
    pub fn open(path: &Path) -> Option<Self> {
        let mut decoder = Decoder::new(BufReader::new(File::open(path).ok()?)).ok()?;
        let mut stack = Self {
            path: path.into(),
            first: decoder.ifd_pointer()?.0,
            pages: Vec::new(),
            is_cut_off: false,
            is_raw: decoder.find_tag(DNG_VERSION).is_ok_and(|version| version.is_some()),
        };
        for _ in 0..MAX_PAGES {
            if is_thumbnail(decoder.find_tag_unsigned(Tag::NewSubfileType)) {
                stack.pages.extend(page_behind(&mut decoder));
            } else {
                stack.pages.extend(decoder.ifd_pointer().map(|pointer| pointer.0));
            }
            if !decoder.more_images() {
                break;
            }
            if decoder.next_image().is_err() {
                stack.is_cut_off = true;
                break;
            }
        }
        Some(stack)
    }

    pub fn has_several_pages(&self) -> bool {
        self.pages.len() > 1
    }

    fn page(&self, at: u64) -> Result<Picture> {
        if at == self.first {
            return as_it_begins(&self.path);
        }
        decode(|| FromPage::open(&self.path, at).map_err(|cause| invalid!("{cause}")))
    }
}

/// The whole picture that hangs from a thumbnail's directory, as in a camera's raw file.
fn page_behind(decoder: &mut Decoder<impl Read + Seek>) -> Option<u64> {
    let below = decoder.find_tag(Tag::SubIfd).ok()??.into_ifd_vec().ok()?;
    let is_whole = |&pointer: &IfdPointer| {
        decoder.read_directory(pointer).is_ok_and(|directory| {
            !is_thumbnail(decoder.read_directory_tags(&directory).find_tag_unsigned(Tag::NewSubfileType))
        })
    };
    below.into_iter().find(is_whole).map(|pointer| pointer.0)
}

impl Clip for Stack {
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        let Some(&page) = self.pages.get(index) else { return Ok(None) };
        let picture = contain("the decoder", || self.page(page));
        picture.map(Some).map_err(|cause| Error::reading(&self.path, format!("page {index}: {cause}")))
    }

    fn info(&self) -> Info {
        let pages = self.pages.len();
        let note = self.is_cut_off.then(|| format!("only its first {pages} pages can be read"));
        Info { note, ..Info::new(Some(pages), 10.0) }
    }
}

/// The first that is no thumbnail.
pub fn first_page(path: &Path) -> Result<Picture> {
    let only_a_preview = || {
        invalid!(
            "only its preview can be read; save it with LZW or Deflate, or if it is a camera's raw file, {RAW_ADVICE}"
        )
    };
    // Canon's first page is a preview that does not say so.
    if let Ok([b'I', b'I', b'*', _, 0x10, 0, 0, 0, b'C', b'R']) = sniff::first_bytes(path, 10).as_deref() {
        return Err(only_a_preview());
    }
    let Some(stack) = Stack::open(path) else { return as_it_begins(path) };
    match stack.pages.first() {
        Some(&page) => {
            stack.page(page).map_err(|cause| if page == stack.first { cause } else { only_a_preview() })
        }
        None if stack.is_raw || stack.is_cut_off => Err(only_a_preview()),
        None => Ok(as_it_begins(path)?.with_remark(Some("its only picture is marked as a preview".into()))),
    }
}

/// The page of the file's first directory. ffmpeg is asked last, for palettes and odd depths.
fn as_it_begins(path: &Path) -> Result<Picture> {
    let open = || File::open(path).map_err(|cause| invalid!("{cause}"));
    match decode(open) {
        Err(Error::Unavailable(why)) => {
            let unsupported =
                || invalid!("this kind of TIFF cannot be read ({why}); save it with LZW or Deflate");
            // ffmpeg makes a wrong picture of these, without a word.
            let compression = Decoder::new(BufReader::new(open()?))
                .and_then(|mut decoder| decoder.get_tag_u32(Tag::Compression));
            if compression.is_ok_and(|compression| JPEG.contains(&compression)) {
                return Err(unsupported());
            }
            match ffmpeg::still(path, "tiff_pipe") {
                Err(Error::Invalid(_)) => Err(unsupported()),
                picture => Ok(with_straight_alpha(picture?, open()?)),
            }
        }
        decoded => decoded,
    }
}

fn decode<R: Read + Seek>(open: impl Fn() -> Result<R>) -> Result<Picture> {
    let picture = still::decode(BufReader::new(open()?), ImageFormat::Tiff)
        .or_else(|cause| scientific(BufReader::new(open()?)).ok_or(cause))?;
    Ok(with_straight_alpha(picture, open()?))
}

fn with_straight_alpha(picture: Picture, input: impl Read + Seek) -> Picture {
    let extras = Decoder::new(BufReader::new(input))
        .and_then(|mut decoder| decoder.get_tag_u16_vec(Tag::ExtraSamples));
    let is_premultiplied = extras.is_ok_and(|extras| extras.first() == Some(&ASSOCIATED_ALPHA));
    if is_premultiplied { picture.unpremultiplied() } else { picture }
}

/// The signed, wide and floating-point kinds, which `image` lacks.
fn scientific(input: impl Read + Seek) -> Option<Picture> {
    let mut decoder = Decoder::new(input).ok()?.with_limits(Limits::unlimited());
    let (width, height) = decoder.dimensions().ok()?;
    let size = Size::new(width as usize, height as usize).ok()?;
    memory::insist_on(8 * size.pixels());
    let channels = match decoder.colortype().ok()? {
        ColorType::Gray(8 | 16 | 32 | 64) => 1,
        ColorType::RGB(16 | 32 | 64) => 3,
        ColorType::RGBA(16 | 32 | 64) => 4,
        _ => return None,
    };
    match decoder.read_image().ok()? {
        DecodingResult::F16(values) => {
            Picture::of_floats(size, channels, &values.into_iter().map(f32::from).collect::<Vec<_>>())
        }
        DecodingResult::F32(values) => Picture::of_floats(size, channels, &values),
        DecodingResult::F64(values) => Picture::of_doubles(size, channels, &values),
        DecodingResult::I8(values) => Picture::of_counts(size, channels, &values),
        DecodingResult::U32(values) => Picture::of_counts(size, channels, &values),
        DecodingResult::I32(values) => Picture::of_counts(size, channels, &values),
        DecodingResult::I16(values) => Picture::of_signed(size, channels, &values),
        _ => return None,
    }
    .ok()
}

/// A file that reads as if its header pointed at a later page, since `image` reads only the first.
struct FromPage {
    file: File,
    header: Vec<u8>,
}

impl FromPage {
    fn open(path: &Path, page: u64) -> std::io::Result<Self> {
        let mut file = File::open(path)?;
        let mut start = [0; 8];
        file.read_exact(&mut start)?;
        file.rewind()?;
        // BigTIFF's pointer has eight bytes and starts at the eighth; TIFF's has four, at the fourth.
        let width = if start[2..4].contains(&b'+') { 8 } else { 4 };
        let mut pointer = page.to_le_bytes()[..width].to_vec();
        if start[0] == b'M' {
            pointer.reverse();
        }
        Ok(Self { file, header: [&start[..width], &pointer].concat() })
    }
}

impl Read for FromPage {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let position = self.file.stream_position()?;
        let count = self.file.read(buffer)?;
        let header = self.header.iter().skip(position.try_into().unwrap_or(usize::MAX));
        buffer[..count].iter_mut().zip(header).for_each(|(out, &byte)| *out = byte);
        Ok(count)
    }
}

impl Seek for FromPage {
    fn seek(&mut self, to: SeekFrom) -> std::io::Result<u64> {
        self.file.seek(to)
    }
}
