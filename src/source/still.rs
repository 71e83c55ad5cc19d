//! Image files, still and animated.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::Path;

use image::codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder};
use image::metadata::Orientation;
use image::{AnimationDecoder, DynamicImage, Frames, ImageDecoder, ImageError, ImageFormat, ImageReader};

use super::clip::{Clip, Info, Rewinding, Stream};
use super::{colour_tags, exr, ffmpeg, sniff, tiff};
use crate::data::{Picture, Size};
use crate::error::{Error, Result, contain, invalid};
use crate::{files, memory};

const MAX_JPEG_BYTES: u64 = 512 << 20;
/// More than the first frame of any camera's stream.
const FIRST_FRAME_BYTES: u64 = 16 << 20;

pub fn open(path: &Path, format: ImageFormat) -> Result<Box<dyn Clip>> {
    if format == ImageFormat::Png && is_deep_apng(path) {
        return ffmpeg::open(path, "apng");
    }
    if format == ImageFormat::Jpeg
        && sniff::first_bytes(path, FIRST_FRAME_BYTES).is_ok_and(|start| sniff::is_jpeg_stream(&start))
    {
        return ffmpeg::open(path, "mjpeg");
    }
    if format == ImageFormat::Tiff
        && let Ok(Some(stack)) =
            contain("the decoder", || Ok(tiff::Stack::open(path).filter(tiff::Stack::has_several_pages)))
    {
        return Ok(Box::new(stack));
    }
    let rate = contain("the decoder", || {
        let mut frames = animation(path, format)?.into_iter().flatten();
        let Some(Ok(first)) = frames.next() else { return Ok(None) };
        let seconds = std::time::Duration::from(first.delay()).as_secs_f64();
        // Viewers show frames that ask for no delay ten to a second.
        let rate = if seconds < 0.015 { 10.0 } else { 1.0 / seconds };
        Ok(frames.next().is_some().then_some(rate))
    });
    let Some(rate) = rate.map_err(|cause| Error::reading(path, cause))? else {
        return Ok(Box::new(read(path, format)?));
    };
    let remarks = Vec::from_iter(match format {
        ImageFormat::Png => colour_tags::of_png(reader(path)?),
        _ => read(path, format).ok().and_then(|first| first.remarks().first().cloned()),
    });
    let path = path.to_owned();
    Ok(Box::new(Rewinding::new(Info { remarks, ..Info::new(None, rate) }, move |start| -> Result<Stream> {
        let frames = animation(&path, format)?.into_iter().flatten().enumerate();
        let wanted = frames.filter(move |(index, frame)| *index >= start || frame.is_err());
        Ok(Box::new(
            wanted.map(|(_, frame)| Picture::from_image(frame.map_err(explain)?.into_buffer().into())),
        ))
    })))
}

pub fn read(path: &Path, format: ImageFormat) -> Result<Picture> {
    let jpeg = (format == ImageFormat::Jpeg).then(|| files::read(path, MAX_JPEG_BYTES)).transpose()?;
    let picture = contain("the decoder", || match (format, jpeg) {
        (_, Some(bytes)) => decode_jpeg(&bytes),
        (ImageFormat::Tiff, _) => tiff::first_page(path),
        // `image` reads only EXRs that have R, G and B.
        (ImageFormat::OpenExr, _) => decode(reader(path)?, format)
            .or_else(|cause| exr::read(path).ok_or(cause))
            .map(Picture::unpremultiplied),
        (ImageFormat::Png, _) => {
            Ok(decode(reader(path)?, format)?.with_remark(colour_tags::of_png(reader(path)?)))
        }
        _ => decode(reader(path)?, format),
    });
    picture.map_err(|cause| Error::reading(path, cause))
}

/// Whether a file is an image, and not text that starts like one: BMP's and PNM's marks are two letters.
pub fn has_header(path: &Path, format: ImageFormat) -> bool {
    !matches!(format, ImageFormat::Bmp | ImageFormat::Pnm)
        || reader(path).is_ok_and(|input| ImageReader::with_format(input, format).into_dimensions().is_ok())
}

pub fn decode_jpeg(bytes: &[u8]) -> Result<Picture> {
    if !sniff::is_whole_jpeg(bytes) {
        return Err(invalid!("it is cut off: the JPEG has no end marker"));
    }
    decode(Cursor::new(bytes), ImageFormat::Jpeg)
}

fn reader(path: &Path) -> Result<BufReader<File>> {
    files::note_as_read(path);
    File::open(path).map(BufReader::new).map_err(|cause| invalid!("{cause}"))
}

pub fn decode(input: impl BufRead + Seek, format: ImageFormat) -> Result<Picture> {
    let mut reader = ImageReader::with_format(input, format);
    reader.limits(limits());
    let mut decoder = vetted(reader.into_decoder())?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let profile = if format == ImageFormat::Png { None } else { decoder.icc_profile().ok().flatten() };
    let mut image = DynamicImage::from_decoder(decoder).map_err(explain)?;
    image.apply_orientation(orientation);
    let size = Size { width: image.width() as usize, height: image.height() as usize };
    // A TIFF does not say which float is white.
    let picture = match image.as_flat_samples_f32().filter(|_| format == ImageFormat::Tiff) {
        Some(floats) => Picture::of_floats(size, floats.layout.channels.into(), floats.samples),
        None => Picture::from_image(image),
    };
    Ok(picture?.with_remark(profile.and_then(|profile| colour_tags::of_profile(&profile))))
}

/// Room for the largest frame as four floats a pixel, twice over.
fn limits() -> image::Limits {
    let mut limits = image::Limits::no_limits();
    limits.max_alloc = Some(32 * Size::MAX_PIXELS as u64);
    limits
}

/// Refuses a header that claims too much, before any memory is taken for it.
pub fn vetted<D: ImageDecoder>(decoder: image::ImageResult<D>) -> Result<D> {
    let decoder = decoder.map_err(explain)?;
    let size = Size::new(decoder.dimensions().0 as usize, decoder.dimensions().1 as usize)?;
    memory::insist_on((decoder.total_bytes() as usize).max(size.pixels() * 2));
    Ok(decoder)
}

pub fn explain(cause: ImageError) -> Error {
    match cause {
        ImageError::Limits(_) => invalid!("it is over {}", Size::limit()),
        ImageError::Unsupported(cause) => Error::Unavailable(cause.to_string()),
        cause => invalid!("it is cut off or damaged ({})", cause.to_string().trim()),
    }
}

/// `image` animates only eight bits.
fn is_deep_apng(path: &Path) -> bool {
    let decoder = reader(path).and_then(|input| vetted(PngDecoder::with_limits(input, limits())));
    decoder.is_ok_and(|png| {
        png.is_apng().unwrap_or(false)
            && png.color_type().bytes_per_pixel() > png.color_type().channel_count()
    })
}

fn animation(path: &Path, format: ImageFormat) -> Result<Option<Frames<'static>>> {
    Ok(match format {
        ImageFormat::Gif => {
            let mut decoder = vetted(GifDecoder::new(reader(path)?))?;
            decoder.set_limits(limits()).map_err(explain)?;
            Some(decoder.into_frames())
        }
        ImageFormat::WebP => Some(vetted(WebPDecoder::new(reader(path)?))?)
            .filter(WebPDecoder::has_animation)
            .map(AnimationDecoder::into_frames),
        ImageFormat::Png => match vetted(PngDecoder::with_limits(reader(path)?, limits()))? {
            decoder if decoder.is_apng().map_err(explain)? => {
                Some(decoder.apng().map_err(explain)?.into_frames())
            }
            _ => None,
        },
        _ => None,
    })
}
