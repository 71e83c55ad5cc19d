//! TIFF, with the kinds of number and the stacks of pages that instruments write.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use image::ImageFormat;
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::Tag;

use super::clip::{Clip, Info};
use super::{ffmpeg, still};
use crate::data::{Picture, Size};
use crate::error::{Error, Result, contain, invalid};
use crate::memory;

/// Bounds the walk through a file whose pages form a ring.
const MAX_PAGES: usize = 1 << 20;

/// The pages of a file as frames, without its thumbnails.
pub struct Stack {
    path: PathBuf,
    /// Where each page's directory lies.
    pages: Vec<u64>,
    is_cut_off: bool,
}

impl Stack {
    /// Nothing for a file of one page.
    pub fn open(path: &Path) -> Option<Self> {
        let mut decoder = Decoder::new(BufReader::new(File::open(path).ok()?)).ok()?;
        let mut stack = Self { path: path.into(), pages: Vec::new(), is_cut_off: false };
        for _ in 0..MAX_PAGES {
            let kind = decoder.find_tag_unsigned::<u32>(Tag::NewSubfileType).ok().flatten().unwrap_or(0);
            let is_thumbnail = kind & 1 == 1;
            stack.pages.extend(decoder.ifd_pointer().filter(|_| !is_thumbnail).map(|pointer| pointer.0));
            if !decoder.more_images() {
                break;
            }
            if decoder.next_image().is_err() {
                stack.is_cut_off = true;
                break;
            }
        }
        (stack.pages.len() > 1).then_some(stack)
    }
}

impl Clip for Stack {
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        let Some(&page) = self.pages.get(index) else { return Ok(None) };
        let picture = contain("the decoder", || match index {
            0 => first_page(&self.path),
            _ => decode(|| FromPage::open(&self.path, page).map_err(|cause| invalid!("{cause}"))),
        });
        picture.map(Some).map_err(|cause| Error::reading(&self.path, format!("page {index}: {cause}")))
    }

    fn info(&self) -> Info {
        let pages = self.pages.len();
        let note = self.is_cut_off.then(|| format!("only its first {pages} pages can be read"));
        Info { note, ..Info::new(Some(pages), 10.0) }
    }
}

/// ffmpeg is asked last, for palettes and odd depths.
pub fn first_page(path: &Path) -> Result<Picture> {
    match decode(|| File::open(path).map_err(|cause| invalid!("{cause}"))) {
        Err(Error::Unavailable(_)) => ffmpeg::still(path, "tiff_pipe"),
        decoded => decoded,
    }
}

fn decode<R: Read + Seek>(open: impl Fn() -> Result<R>) -> Result<Picture> {
    still::decode(BufReader::new(open()?), ImageFormat::Tiff)
        .or_else(|cause| scientific(BufReader::new(open()?)).ok_or(cause))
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
        buffer[..count].iter_mut().zip(header).for_each(|(byte, &own)| *byte = own);
        Ok(count)
    }
}

impl Seek for FromPage {
    fn seek(&mut self, to: SeekFrom) -> std::io::Result<u64> {
        self.file.seek(to)
    }
}
