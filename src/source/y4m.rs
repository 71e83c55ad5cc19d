//! YUV4MPEG2 in its common forms. The rare ones go to ffmpeg.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use y4m::Colorspace;
use yuv::{YuvPlanarImage, YuvRange, YuvStandardMatrix};

use super::clip::{Clip, Info, Rewinding, Stream};
use super::{ffmpeg, ffprobe};
use crate::data::{Array, DType, Picture, Size};
use crate::error::{Error, Result, invalid};

const FRAME_MARKER_BYTES: u64 = 6;

#[derive(Clone, Copy)]
struct Format {
    size: Size,
    bits: usize,
    /// Luma samples to a chroma sample, across and down; none for grey.
    subsampling: Option<[usize; 2]>,
    full_range: bool,
}

pub fn open(path: &Path) -> Result<Box<dyn Clip>> {
    let mut header = Vec::new();
    let refuse = |cause: &dyn std::fmt::Display| Error::reading(path, cause);
    let file = File::open(path).map_err(|cause| refuse(&cause))?;
    BufReader::new(&file).take(1024).read_until(b'\n', &mut header).map_err(|cause| refuse(&cause))?;
    let text = String::from_utf8_lossy(&header);
    let side =
        |tag: char| text.split_whitespace().skip(1).find_map(|field| field.strip_prefix(tag)?.parse().ok());
    let (width, height) = side('W')
        .zip(side('H'))
        .filter(|_| text.ends_with('\n'))
        .ok_or_else(|| refuse(&"its y4m header is cut off or has no size"))?;
    let size = Size::new(width, height).map_err(|cause| refuse(&cause))?;
    let content = file.metadata().map_or(0, |found| found.len()).saturating_sub(header.len() as u64);
    let layout = text.split_whitespace().find_map(|field| field.strip_prefix('C')).unwrap_or("420");
    let frame_bytes = frame_bytes(layout, size) as u64 + FRAME_MARKER_BYTES;
    crate::memory::require(frame_bytes as usize)?;
    let frames = (content / frame_bytes) as usize;
    if frames == 0 {
        return Err(refuse(&"it is cut off before the end of its first frame"));
    }
    // Neither decoder tells a cut-off frame from a clean end.
    let is_cut = content % frame_bytes > 0 && !has_frame_parameters(path);
    let note = is_cut.then(|| format!("the clip is cut off after {frames} whole frames, and plays that far"));
    let common =
        decoder(path).ok().and_then(|decoder| Some((decoder.get_framerate(), Format::of(&decoder, size)?)));
    let Some((rate, format)) = common else { return ffmpeg::open(path, "yuv4mpegpipe", note) };
    let aspect = text.split_whitespace().find_map(|field| field.strip_prefix('A'));
    let remarks = Vec::from_iter(aspect.and_then(ffprobe::aspect_remark));
    let info = Info { note, remarks, ..Info::new(Some(frames), rate.num as f64 / rate.den as f64) };
    let path = path.to_owned();
    Ok(Box::new(Rewinding::new(info, move |start| -> Result<Stream> {
        let mut decoder = self::decoder(&path)?;
        let reached = (0..start).all(|_| decoder.read_frame().is_ok());
        Ok(Box::new(std::iter::from_fn(move || match decoder.read_frame() {
            Ok(frame) if reached => {
                Some(format.convert([frame.get_y_plane(), frame.get_u_plane(), frame.get_v_plane()]))
            }
            Ok(_) | Err(y4m::Error::EOF) => None,
            Err(cause) => Some(Err(invalid!("a y4m frame is damaged: {cause}"))),
        })))
    })))
}

/// `layout` is the header's C field, such as `420jpeg`, `444p10` or `mono16`.
fn frame_bytes(layout: &str, Size { width, height }: Size) -> usize {
    let chroma = match layout.get(..3) {
        _ if layout == "444alpha" => 3 * width * height,
        Some("444") => 2 * width * height,
        Some("422") => 2 * width.div_ceil(2) * height,
        Some("411") => 2 * width.div_ceil(4) * height,
        Some("mon") => 0,
        _ => 2 * width.div_ceil(2) * height.div_ceil(2),
    };
    let is_deep = ["9", "10", "12", "14", "16"].iter().any(|bits| layout.ends_with(bits));
    (width * height + chroma) << usize::from(is_deep)
}

fn decoder(path: &Path) -> Result<y4m::Decoder<BufReader<File>>> {
    let file = File::open(path).map_err(|cause| Error::reading(path, cause))?;
    y4m::Decoder::new_with_limits(BufReader::new(file), y4m::Limits { bytes: 8 * Size::MAX_PIXELS })
        .map_err(|cause| Error::reading(path, cause))
}

fn has_frame_parameters(path: &Path) -> bool {
    decoder(path)
        .is_ok_and(|mut decoder| decoder.read_frame().is_ok_and(|frame| frame.get_raw_params().is_some()))
}

impl Format {
    fn of(decoder: &y4m::Decoder<BufReader<File>>, size: Size) -> Option<Self> {
        use Colorspace::*;
        let subsampling = match decoder.get_colorspace() {
            Cmono | Cmono12 => None,
            C420 | C420jpeg | C420paldv | C420mpeg2 | C420p10 | C420p12 => Some([2, 2]),
            C422 | C422p10 | C422p12 => Some([2, 1]),
            C444 | C444p10 | C444p12 => Some([1, 1]),
            _ => return None,
        };
        let full_range = String::from_utf8_lossy(decoder.get_raw_params()).contains("XCOLORRANGE=FULL");
        Some(Self { size, bits: decoder.get_bit_depth(), subsampling, full_range })
    }

    fn convert(&self, planes: [&[u8]; 3]) -> Result<Picture> {
        let Size { width, height } = self.size;
        let peak = (1u32 << self.bits) - 1;
        let widen = |value: u16| ((u32::from(value).min(peak) * 65_535 + peak / 2) / peak) as u16;
        let words = |plane: &[u8]| -> Vec<u16> {
            plane.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair).min(peak as u16)).collect()
        };
        let Some(subsampling) = self.subsampling else {
            return Ok(Picture::new(match self.bits {
                8 => Array::collect(&[height, width], planes[0].iter().copied()),
                _ => Array::collect(&[height, width], words(planes[0]).into_iter().map(widen)),
            }));
        };
        let range = if self.full_range { YuvRange::Full } else { YuvRange::Limited };
        let matrix = if ffmpeg::is_high_definition(self.size) {
            YuvStandardMatrix::Bt709
        } else {
            YuvStandardMatrix::Bt601
        };
        let mut rgba =
            Array::to_overwrite(if self.bits == 8 { DType::U8 } else { DType::U16 }, &[height, width, 4]);
        let converted = if self.bits == 8 {
            let convert = match subsampling {
                [2, 2] => yuv::yuv420_to_rgba,
                [2, 1] => yuv::yuv422_to_rgba,
                _ => yuv::yuv444_to_rgba,
            };
            convert(&self.planar(planes, subsampling[0]), rgba.values_mut(), 4 * width as u32, range, matrix)
        } else {
            let convert = match (subsampling, self.bits) {
                ([2, 2], 10) => yuv::i010_to_rgba10,
                ([2, 1], 10) => yuv::i210_to_rgba10,
                (_, 10) => yuv::i410_to_rgba10,
                ([2, 2], _) => yuv::i012_to_rgba12,
                ([2, 1], _) => yuv::i212_to_rgba12,
                _ => yuv::i412_to_rgba12,
            };
            let [y, u, v] = planes.map(words);
            let converted = convert(
                &self.planar([&y[..], &u, &v], subsampling[0]),
                rgba.values_mut(),
                4 * width as u32,
                range,
                matrix,
            );
            let table: Vec<u16> = (0..=peak as u16).map(widen).collect();
            rgba.values_mut::<u16>()
                .iter_mut()
                .for_each(|value| *value = table[usize::from(*value).min(peak as usize)]);
            converted
        };
        converted
            .map(|()| Picture::new(rgba))
            .map_err(|cause| invalid!("cannot convert a y4m frame: {cause}"))
    }

    fn planar<'a, T: Copy + std::fmt::Debug>(
        &self,
        [y_plane, u_plane, v_plane]: [&'a [T]; 3],
        across: usize,
    ) -> YuvPlanarImage<'a, T> {
        let width = self.size.width as u32;
        let height = self.size.height as u32;
        let chroma_stride = width.div_ceil(across as u32);
        YuvPlanarImage {
            y_plane,
            y_stride: width,
            u_plane,
            u_stride: chroma_stride,
            v_plane,
            v_stride: chroma_stride,
            width,
            height,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn limited_range_greys_span_black_to_white(
            (width, height) in (1usize..40, 1usize..9),
            bits in prop::sample::select(vec![8, 10, 12]),
            subsampling in prop::sample::select(vec![[2, 2], [2, 1], [1, 1]]),
            luma in 16u16..=235,
        ) {
            let format = Format { size: Size { width, height }, bits, subsampling: Some(subsampling), full_range: false };
            let plane = |value: u16, count: usize| (value << (bits - 8)).to_le_bytes()[..bits.div_ceil(8)].repeat(count);
            let chroma = plane(128, width.div_ceil(subsampling[0]) * height.div_ceil(subsampling[1]));
            let picture = format.convert([&plane(luma, width * height), &chroma, &chroma]).unwrap();
            let wanted = f64::from(luma - 16) * 255.0 / 219.0;
            prop_assert!(picture.luma_u8().bytes().iter().all(|&grey| (f64::from(grey) - wanted).abs() <= 1.0));
        }
    }
}
