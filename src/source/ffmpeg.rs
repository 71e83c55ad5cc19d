//! Video through the `ffmpeg` on the PATH.
//!
//! Frames come back as PNM, each with its own size, so a rotated clip needs no guesswork.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, ChildStdout};
use std::thread::JoinHandle;

use image::DynamicImage;
use image::codecs::pnm::PnmDecoder;

use super::clip::{Clip, Info, Rewinding, Stream};
use super::ffprobe::{Input, Probed, Video, complaint, not_started};
use super::still::{explain, vetted};
use crate::data::{Picture, Size};
use crate::error::{Error, Result, invalid, unavailable};

/// Does nothing until a clip changes its size, and then scales better than the step to RGB would.
const SAME_SIZE: &str = "scale=iw:ih:flags=bicubic";

/// Without a tag, players take BT.709 for these and BT.601 for smaller pictures.
pub fn is_high_definition(size: Size) -> bool {
    size.width >= 1280 || size.height > 576
}

/// `note` is what is already known to be wrong with the file.
pub fn open(path: &Path, container: &'static str, note: Option<String>) -> Result<Box<dyn Clip>> {
    let input = Input { path, container: Some(container) };
    Ok(clip(input, input.probe().map_err(|cause| Error::reading(path, cause))?, note))
}

/// A HEIC or AVIF file, which an older ffmpeg takes for a damaged video.
pub fn open_photo(path: &Path) -> Result<Box<dyn Clip>> {
    let input = Input { path, container: Some("mov") };
    let probed = input.probe().map_err(|cause| match cause {
        Error::Unavailable(_) => Error::reading(path, cause),
        _ => Error::reading(path, "it is a HEIC or AVIF photo that this ffmpeg cannot read; most need ffmpeg 7 or newer, or converting to PNG"),
    })?;
    Ok(clip(input, probed, None))
}

/// A file whose first bytes have said nothing.
pub fn open_unknown(path: &Path) -> Result<Box<dyn Clip>> {
    let input = Input { path, container: None };
    let probed = input.probe().map_err(|cause| {
        let rest =
            if matches!(cause, Error::Unavailable(_)) { format!(", or {cause}") } else { String::new() };
        Error::reading(path, format!("it is no image or video of a known kind{rest}"))
    })?;
    Ok(clip(input, probed, None))
}

pub fn still(path: &Path, container: &'static str) -> Result<Picture> {
    let input = Input { path, container: Some(container) };
    let mut decoder = Decoder::start(input, &input.probe()?.video, 0)?;
    decoder.next().unwrap_or_else(|| Err(invalid!("it holds no picture")))
}

fn clip(Input { path, container }: Input, probed: Probed, note: Option<String>) -> Box<dyn Clip> {
    let mut info = Info { note, remarks: probed.remarks(), ..Info::new(None, probed.rate()) };
    info.frames = probed.frames(info.rate);
    let path = path.to_owned();
    Box::new(Rewinding::new(info, move |start| -> Result<Stream> {
        let decoder = Decoder::start(Input { path: &path, container }, &probed.video, start)?;
        let path = path.clone();
        Ok(Box::new(decoder.map(move |picture| {
            picture.map_err(|cause| if start == 0 { Error::reading(&path, cause) } else { cause })
        })))
    }))
}

struct Decoder {
    child: Child,
    pictures: BufReader<ChildStdout>,
    errors: Option<JoinHandle<Vec<u8>>>,
    /// ffmpeg takes deep limited-range white to 255 × 256, not to 65535.
    falls_short: bool,
}

impl Decoder {
    fn start(input: Input, video: &Video, first: usize) -> Result<Self> {
        let is_deep = video.pix_fmt.ends_with("le") || video.pix_fmt.ends_with("be");
        let is_any_of = |formats: &[&str]| formats.iter().any(|format| video.pix_fmt.starts_with(format));
        let has_alpha = video.alpha_decoder().is_some()
            || is_any_of(&["yuva", "rgba", "bgra", "argb", "abgr", "gbrap", "ya"]);
        let (codec, pixels) = match (is_any_of(&["gray", "mono"]), is_deep) {
            (_, true) if has_alpha => ("pam", "rgba64be"),
            (_, false) if has_alpha => ("pam", "rgba"),
            (true, true) => ("pgm", "gray16be"),
            (true, false) => ("pgm", "gray"),
            (false, true) => ("ppm", "rgb48be"),
            (false, false) => ("ppm", "rgb24"),
        };
        let is_untagged = matches!(&*video.color_space, "" | "unknown") && !video.pix_fmt.starts_with("yuvj");
        let matrix = if is_untagged && is_high_definition(Size { width: video.width, height: video.height }) {
            "bt709"
        } else {
            "auto"
        };
        // ffmpeg's quickest path to RGB is a level too dark. Repeating chroma, as it does, halves
        // the cost of the accurate one.
        let is_odd = (video.width | video.height) % 2 == 1;
        let scaler = if is_deep || is_odd { "bicubic" } else { "neighbor" };
        let flags = format!("{scaler}+accurate_rnd+full_chroma_int");
        let falls_short = is_deep && is_any_of(&["yuv"]) && video.color_range != "pc";
        // Counting frames is slower than seeking by time, but gives the same frame every time.
        let from_first = format!("select=gte(n\\,{first})");
        // At one frame a second none is dropped or repeated. The option for that differs by version.
        let filters = format!(
            "{from_first},setpts=N/TB,{SAME_SIZE},scale=iw:ih:interl=-1:in_color_matrix={matrix}:flags={flags}"
        );

        // New filters at a change of size would count frames from 0 again.
        let mut input_options = vec!["-reinit_filter", "0"];
        input_options.extend(video.alpha_decoder().into_iter().flat_map(|decoder| ["-c:v", decoder]));
        let mut command = input.command("ffmpeg", &input_options);
        command.args(["-nostdin", "-map", &format!("0:{}", video.index), "-vf", &filters, "-r", "1"]);
        command.args(["-c:v", codec, "-pix_fmt", pixels, "-threads", "1", "-f", "image2pipe", "-"]);
        let mut child = command.spawn().map_err(|cause| not_started("ffmpeg", &cause))?;
        let (pictures, mut errors) = child
            .stdout
            .take()
            .zip(child.stderr.take())
            .ok_or_else(|| unavailable!("ffmpeg has no pipes"))?;
        let errors = std::thread::spawn(move || {
            let mut first_errors = Vec::new();
            let _ = errors.by_ref().take(4096).read_to_end(&mut first_errors);
            let _ = std::io::copy(&mut errors, &mut std::io::sink());
            first_errors
        });
        Ok(Self { child, pictures: BufReader::new(pictures), errors: Some(errors), falls_short })
    }
}

impl Iterator for Decoder {
    type Item = Result<Picture>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.pictures.fill_buf().is_ok_and(|waiting| !waiting.is_empty()) {
            let image = vetted(PnmDecoder::new(&mut self.pictures))
                .and_then(|decoder| DynamicImage::from_decoder(decoder).map_err(explain));
            return Some(image.and_then(|mut image| {
                if let (DynamicImage::ImageRgb16(_) | DynamicImage::ImageRgba16(_), true) =
                    (&image, self.falls_short)
                {
                    let mut rgba = image.into_rgba16();
                    let colours = rgba.pixels_mut().flat_map(|pixel| &mut pixel.0[..3]);
                    colours.for_each(|value| *value = value.saturating_add(*value >> 8));
                    image = rgba.into();
                }
                Picture::from_image(image)
            }));
        }
        let errors = self.errors.take()?.join().ok()?;
        let succeeded = self.child.wait().is_ok_and(|status| status.success());
        (!succeeded || !errors.is_empty()).then(|| Err(invalid!("ffmpeg: {}", complaint(&errors))))
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
