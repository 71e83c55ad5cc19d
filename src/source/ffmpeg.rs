//! Video through the `ffmpeg` on the PATH.
//!
//! Frames come back as PNM, each with its own size, so a rotated clip needs no guesswork.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout};

use image::DynamicImage;
use image::codecs::pnm::PnmDecoder;

use super::clip::{Clip, Info, Rewinding, Stream};
use super::ffprobe::{Input, NO_REASON, Probed, TILES_ADVICE, Video, complaint, not_started};
use super::raw::Raw;
use super::rgb_filter::RgbFilter;
use super::still::{explain, vetted};
use crate::data::Picture;
use crate::error::{Error, Result, invalid, unavailable};
use crate::scratch;

/// Does nothing until a clip changes its size, and then scales better than the step to RGB would.
const SAME_SIZE: &str = "scale=iw:ih:flags=bicubic";

/// How ffmpeg's buffer source warns of a new size.
const CHANGED: &str = "Changing video frame properties";

pub fn open(path: &Path, container: &'static str) -> Result<Box<dyn Clip>> {
    let input = Input::new(path, Some(container));
    let probed = input.probe().map_err(|cause| Error::reading(path, cause))?;
    Ok(clip(input, probed, None))
}

pub fn open_raw(path: &Path, raw: Raw) -> Result<Box<dyn Clip>> {
    let described = format!("{} in {}", raw.size, raw.pixel_format);
    let input = Input::raw(path, raw);
    let mut probed = input.probe().map_err(|cause| Error::reading(path, cause))?;
    let bytes = path.metadata().map_err(|cause| Error::reading(path, cause))?.len();
    let frame = probed
        .frame_bytes()
        .ok_or_else(|| Error::reading(path, format!("ffmpeg reads no frame of {described}")))?;
    let misfit = format!(
        "its {bytes} bytes are {:.2} frames of {described}: the size or the format is wrong, or it is cut off",
        bytes as f64 / frame as f64
    );
    if bytes < frame {
        return Err(Error::reading(path, misfit));
    }
    probed.video.nb_frames = (bytes / frame).to_string();
    Ok(clip(input, probed, (bytes % frame > 0).then_some(misfit)))
}

/// A HEIC or AVIF file, which an older ffmpeg takes for a damaged video.
pub fn open_photo(path: &Path) -> Result<Box<dyn Clip>> {
    let input = Input::new(path, Some("mov"));
    let probed = input.probe().map_err(|cause| match cause {
        Error::Unavailable(_) => Error::reading(path, cause),
        _ => Error::reading(path, "it is a HEIC or AVIF photo that this ffmpeg cannot read; most need ffmpeg 7 or newer, or converting to PNG"),
    })?;
    Ok(clip(input, probed, None))
}

/// A file whose first bytes have said nothing.
pub fn open_unknown(path: &Path) -> Result<Box<dyn Clip>> {
    let input = Input::new(path, None);
    let probed = input.probe().map_err(|cause| {
        let rest =
            if matches!(cause, Error::Unavailable(_)) { format!(", or {cause}") } else { String::new() };
        Error::reading(path, format!("it is no image or video of a known kind{rest}"))
    })?;
    Ok(clip(input, probed, None))
}

pub fn still(path: &Path, container: &'static str) -> Result<Picture> {
    let input = Input::new(path, Some(container));
    let mut decoder = Decoder::start(&input, &input.probe()?.video, 0)?;
    decoder.next().unwrap_or_else(|| Err(invalid!("it holds no picture")))
}

/// `note` is what is already known to be wrong with the file.
fn clip(input: Input, probed: Probed, note: Option<String>) -> Box<dyn Clip> {
    let mut info = Info { note, remarks: probed.remarks(), ..Info::new(None, probed.rate()) };
    info.frames = probed.frames(info.rate);
    Box::new(Rewinding::new(info, move |start| -> Result<Stream> {
        let decoder = Decoder::start(&input, &probed.video, start)?;
        let path = input.path.clone();
        Ok(Box::new(decoder.map(move |picture| {
            picture.map_err(|cause| if start == 0 { Error::reading(&path, cause) } else { cause })
        })))
    }))
}

struct Decoder {
    child: Child,
    pictures: BufReader<ChildStdout>,
    /// A file and not a pipe, so that all that ffmpeg said before a frame can be read when it comes.
    log: BufReader<File>,
    _log_folder: scratch::Folder,
    first_error: Option<String>,
    has_changed_size: bool,
    to_rgb: RgbFilter,
    /// The pixels of the whole, if it is made of tiles.
    tiled_pixels: Option<usize>,
}

impl Decoder {
    fn start(input: &Input, video: &Video, first: usize) -> Result<Self> {
        let to_rgb = RgbFilter::of(video);
        // Counting frames is slower than seeking by time, but gives the same frame every time.
        let from_first = format!("select=gte(n\\,{first})");
        // At one frame a second none is dropped or repeated. The option for that differs by version.
        let filters = format!("{from_first},setpts=N/TB,{SAME_SIZE},{}", to_rgb.filter);

        // New filters at a change of size would count frames from 0 again.
        let mut input_options = vec!["-reinit_filter", "0"];
        if let Some(decoder) = video.alpha_decoder() {
            input_options.extend(["-c:v", decoder]);
        }
        let mut command = input.command("ffmpeg", &input_options);
        match &video.grid {
            Some(grid) => command.args(["-filter_complex", &format!("[0:g:{}]{filters}", grid.index)]),
            None => command.args(["-map", &format!("0:{}", video.index), "-vf", &filters]),
        };
        command.args(["-nostdin", "-r", "1", "-c:v", to_rgb.codec, "-pix_fmt", to_rgb.pixels]);
        command.args(["-threads", "1", "-f", "image2pipe", "-"]);
        let _log_folder = scratch::Folder::new()?;
        let log_path = _log_folder.path().join("log");
        let logs = File::create(&log_path).and_then(|written| Ok((File::open(&log_path)?, written)));
        let (log, written) =
            logs.map_err(|cause| unavailable!("cannot make a file for ffmpeg's log: {cause}"))?;
        let mut child = command.stderr(written).spawn().map_err(|cause| not_started("ffmpeg", &cause))?;
        let pictures = BufReader::new(child.stdout.take().ok_or_else(|| unavailable!("ffmpeg has no pipe"))?);
        Ok(Self {
            child,
            pictures,
            log: BufReader::new(log),
            _log_folder,
            first_error: None,
            has_changed_size: false,
            to_rgb,
            tiled_pixels: video.grid.as_ref().map(|grid| grid.pixels),
        })
    }

    fn read_log(&mut self) {
        for line in (&mut self.log).split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            self.has_changed_size |= line.contains(CHANGED);
            self.first_error =
                self.first_error.take().or_else(|| complaint(&line).map(|error| error.trim().into()));
        }
    }

    fn read_picture(&mut self) -> Result<Picture> {
        let mut image =
            DynamicImage::from_decoder(vetted(PnmDecoder::new(&mut self.pictures))?).map_err(explain)?;
        self.to_rgb.stretch(&mut image);
        let picture = Picture::from_image(image)?;
        // An older ffmpeg gives the first tile instead.
        if self.tiled_pixels.is_some_and(|pixels| pixels != picture.size().pixels()) {
            return Err(unavailable!("{TILES_ADVICE}"));
        }
        self.read_log();
        let remark =
            format!("its size or format changes on the way, and every frame is scaled to {}", picture.size());
        Ok(picture.with_remark(self.has_changed_size.then_some(remark)))
    }
}

impl Iterator for Decoder {
    type Item = Result<Picture>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.pictures.fill_buf().is_ok_and(|waiting| !waiting.is_empty()) {
            return Some(self.read_picture());
        }
        let succeeded = self.child.wait().is_ok_and(|status| status.success());
        self.read_log();
        let error = self.first_error.take().or_else(|| (!succeeded).then(|| NO_REASON.into()));
        let advice = if self.tiled_pixels.is_some() { format!("; {TILES_ADVICE}") } else { String::new() };
        error.map(|error| Err(invalid!("ffmpeg: {error}{advice}")))
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
