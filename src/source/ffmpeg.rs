//! Video through the `ffmpeg` on the PATH.
//!
//! Frames come back as PNM, each with its own size, so a rotated clip needs no guesswork.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::JoinHandle;

use image::DynamicImage;
use image::codecs::pnm::PnmDecoder;
use serde::Deserialize;

use super::clip::{Clip, Info, Rewinding, Stream};
use super::still::{explain, vetted};
use crate::data::{Picture, Size};
use crate::error::{Error, Result, invalid, unavailable};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Video {
    width: usize,
    height: usize,
    pix_fmt: String,
    color_space: String,
    color_range: String,
    avg_frame_rate: String,
    sample_aspect_ratio: String,
    nb_frames: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Probed {
    streams: Vec<Video>,
    format: std::collections::BTreeMap<String, String>,
}

/// Without a tag, players take BT.709 for these and BT.601 for smaller pictures.
pub fn is_high_definition(size: Size) -> bool {
    size.width >= 1280 || size.height > 576
}

/// `note` is what is already known to be wrong with the file.
pub fn open(path: &Path, container: &'static str, note: Option<String>) -> Result<Box<dyn Clip>> {
    let (video, seconds) = probe(path, container).map_err(|cause| Error::reading(path, cause))?;
    let mut info = Info { note, ..Info::new(None, fraction(&video.avg_frame_rate, '/').unwrap_or(0.0)) };
    info.frames = video
        .nb_frames
        .parse()
        .ok()
        .or(seconds.map(|seconds| (seconds * info.rate).round() as usize))
        .filter(|&frames| frames > 0);
    let path = path.to_owned();
    Ok(Box::new(Rewinding::new(info, move |start| -> Result<Stream> {
        let decoder = Decoder::start(&path, container, &video, start)?;
        let path = path.clone();
        Ok(Box::new(decoder.map(move |picture| {
            picture.map_err(|cause| if start == 0 { Error::reading(&path, cause) } else { cause })
        })))
    })))
}

pub fn still(path: &Path, container: &str) -> Result<Picture> {
    let mut decoder = Decoder::start(path, container, &probe(path, container)?.0, 0)?;
    decoder.next().unwrap_or_else(|| Err(invalid!("it holds no picture")))
}

fn fraction(text: &str, bar: char) -> Option<f64> {
    let (above, below) = text.split_once(bar)?;
    Some(above.parse::<f64>().ok()? / below.parse::<f64>().ok()?).filter(|value| value.is_normal())
}

fn command(program: &str, path: &Path, container: &str) -> Command {
    // Without `file:`, a name with a colon is read as a protocol.
    let mut input = OsString::from("file:");
    input.push(path);
    let mut command = Command::new(program);
    crate::process::shield_from_interrupt(&mut command);
    command.args([
        "-v",
        "error",
        "-protocol_whitelist",
        "file",
        "-max_pixels",
        &Size::MAX_PIXELS.to_string(),
        "-f",
        container,
        "-i",
    ]);
    command.arg(input).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn not_started(program: &str, cause: &std::io::Error) -> Error {
    unavailable!(
        "this kind of file needs ffmpeg, and `{program}` did not start ({cause}); install it with \
         `apt install ffmpeg`, `brew install ffmpeg` or `winget install ffmpeg`"
    )
}

/// The first line of ffmpeg's complaints, without the `[demuxer @ address]` before it.
fn complaint(errors: &[u8]) -> String {
    let text = String::from_utf8_lossy(errors);
    let line = text.lines().next().unwrap_or("no reason given");
    line.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(line, |(_, message)| message).into()
}

fn probe(path: &Path, container: &str) -> Result<(Video, Option<f64>)> {
    let entries = "stream=width,height,pix_fmt,color_space,color_range,avg_frame_rate,sample_aspect_ratio,nb_frames:format=duration";
    let output = command("ffprobe", path, container)
        .args(["-select_streams", "V:0", "-of", "json", "-show_entries", entries])
        .output();
    let output = output.map_err(|cause| not_started("ffprobe", &cause))?;
    let probed: Probed = serde_json::from_slice(&output.stdout).unwrap_or_default();
    match probed.streams.first() {
        Some(video) if video.width > 0 => {
            Size::new(video.width, video.height)?;
            Ok((video.clone(), probed.format.get("duration").and_then(|seconds| seconds.parse().ok())))
        }
        None if output.status.success() => Err(invalid!("it has no video stream")),
        _ => Err(invalid!(
            "it is cut off, damaged or over the size limit (ffmpeg: {})",
            complaint(&output.stderr)
        )),
    }
}

struct Decoder {
    child: Child,
    pictures: BufReader<ChildStdout>,
    errors: Option<JoinHandle<Vec<u8>>>,
    /// ffmpeg takes deep limited-range white to 255 × 256, not to 65535.
    falls_short: bool,
}

impl Decoder {
    fn start(path: &Path, container: &str, video: &Video, first: usize) -> Result<Self> {
        let is_deep = video.pix_fmt.ends_with("le") || video.pix_fmt.ends_with("be");
        let is_any_of = |formats: &[&str]| formats.iter().any(|format| video.pix_fmt.starts_with(format));
        let has_alpha = is_any_of(&["yuva", "rgba", "bgra", "argb", "abgr", "gbrap", "ya"]);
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
        let width = if fraction(&video.sample_aspect_ratio, ':').is_some_and(|ratio| ratio != 1.0) {
            "round(iw*sar)"
        } else {
            "iw"
        };
        // ffmpeg's quickest path to RGB is a level too dark. Repeating chroma, as it does, halves
        // the cost of the accurate one.
        let is_odd = (video.width | video.height) % 2 == 1;
        let scaler = if is_deep || is_odd || width != "iw" { "bicubic" } else { "neighbor" };
        let flags = format!("{scaler}+accurate_rnd+full_chroma_int");
        let falls_short = is_deep && is_any_of(&["yuv"]) && video.color_range != "pc";
        // Counting frames is slower than seeking by time, but gives the same frame every time.
        let filters =
            format!("select=gte(n\\,{first}),scale={width}:ih:in_color_matrix={matrix}:flags={flags}");

        let mut command = command("ffmpeg", path, container);
        command.args([
            "-nostdin",
            "-map",
            "0:V:0",
            "-vf",
            &filters,
            "-fps_mode",
            "passthrough",
            "-enc_time_base",
            "1:1000000",
        ]);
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
