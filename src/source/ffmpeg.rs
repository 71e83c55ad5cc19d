//! Video through the `ffmpeg` on the PATH.
//!
//! Frames come back as PNM, or as y4m if their planes are wanted. Both state their size, so a rotated clip needs
//! no guesswork.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout};
use std::rc::Rc;
use std::sync::Arc;

use image::DynamicImage;
use image::codecs::pnm::PnmDecoder;

use super::clip::{Clip, Info, Rewinding, Stream};
use super::ffprobe::{Input, NO_REASON, Probed, TILES_ADVICE, Video, complaint, not_started};
use super::planes::Planes;
use super::raw::Raw;
use super::rgb_filter::{RgbFilter, is_rgb};
use super::still::{explain, vetted};
use super::y4m;
use crate::data::Picture;
use crate::error::{Error, Result, invalid, unavailable};
use crate::{process, scratch};

/// Does nothing until a clip changes its size, and then scales better than the step to RGB would.
const SAME_SIZE: &str = "scale=iw:ih:flags=bicubic";

/// The planar formats that y4m has. ffmpeg picks one that loses nothing.
const PLANAR: &str = "gray|gray10le|gray12le|gray16le|yuv411p|yuv420p|yuv422p|yuv444p|yuvj420p|yuvj422p|yuvj444p|\
    yuv420p10le|yuv422p10le|yuv444p10le|yuv420p12le|yuv422p12le|yuv444p12le|yuv420p16le|yuv422p16le|yuv444p16le";
/// A longer list of frames would not fit a command line on Windows.
const MOST_CHOSEN: usize = 600;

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
    let mut decoder = Decoder::start(&input, &input.probe()?.video, "1", false)?;
    decoder.next().unwrap_or_else(|| Err(invalid!("it holds no picture")))
}

/// `note` is what is already known to be wrong with the file.
fn clip(input: Input, probed: Probed, note: Option<String>) -> Box<dyn Clip> {
    let mut info = Info { note, remarks: probed.remarks(), ..Info::new(None, probed.rate()) };
    info.frames = probed.frames(info.rate);
    info.is_estimate = true;
    Movie::open(Rc::new((input, probed.video)), info, false, None)
}

struct Movie {
    file: Rc<(Input, Video)>,
    keeps_samples: bool,
    /// The only frames that ffmpeg passes on, with what was known of the whole clip. The stream then numbers
    /// them by their places in this list.
    chosen: Option<(Arc<[usize]>, Info)>,
    stream: Rewinding,
}

impl Movie {
    fn open(
        file: Rc<(Input, Video)>,
        info: Info,
        keeps_samples: bool,
        chosen: Option<Arc<[usize]>>,
    ) -> Box<dyn Clip> {
        let (shared, list) = (Rc::clone(&file), chosen.clone());
        let stream = Rewinding::new(info.clone(), move |start| -> Result<Stream> {
            let (input, video) = &*shared;
            // Counting frames is slower than seeking by time, but gives the same frame every time.
            let selection =
                list.as_ref().map_or_else(|| format!("gte(n\\,{start})"), |list| one_of(&list[start..]));
            let decoder = Decoder::start(input, video, &selection, keeps_samples)?;
            let path = input.path.clone();
            Ok(Box::new(decoder.map(move |picture| {
                picture.map_err(|cause| if start == 0 { Error::reading(&path, cause) } else { cause })
            })))
        });
        Box::new(Self { file, keeps_samples, chosen: chosen.map(|chosen| (chosen, info)), stream })
    }
}

impl Clip for Movie {
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        match &self.chosen {
            Some((chosen, _)) => {
                chosen.binary_search(&index).map_or(Ok(None), |place| self.stream.picture(place))
            }
            None => self.stream.picture(index),
        }
    }

    fn info(&self) -> Info {
        let info = self.stream.info();
        self.chosen.as_ref().map_or(info.clone(), |(_, whole)| Info { frames: whole.frames, ..info })
    }

    fn planes(&self) -> Option<Box<dyn Clip>> {
        let (video, mut info) = (&self.file.1, self.info());
        if video.clockwise_turns() % 2 == 1
            && ["422", "411"].iter().any(|layout| video.pix_fmt.contains(layout))
        {
            info.remarks.push("its chroma is resampled to 4:4:4, so that it can be turned upright".into());
        }
        (!is_rgb(video)).then(|| Self::open(Rc::clone(&self.file), info, true, None))
    }

    fn only(&self, frames: &Arc<[usize]>) -> Option<Box<dyn Clip>> {
        let open =
            || Self::open(Rc::clone(&self.file), self.info(), self.keeps_samples, Some(Arc::clone(frames)));
        (frames.len() <= MOST_CHOSEN).then(open)
    }
}

/// The filters that lay a video's samples out as planes, and change none of them.
fn to_planes(video: &Video) -> String {
    // P010 and its like keep their bits at the top of 16, and could be taken for that deep.
    let depth = ["10le", "12le"].into_iter().find(|depth| video.pix_fmt.ends_with(depth));
    let formats: Vec<_> =
        PLANAR.split('|').filter(|format| depth.is_none_or(|depth| format.ends_with(depth))).collect();
    format!("scale=iw:ih:flags=bicubic:in_range=pc:out_range=pc,format={}", formats.join("|"))
}

/// An expression that is true for these frames alone. It is a search by halves, since ffmpeg limits the depth.
fn one_of(frames: &[usize]) -> String {
    match frames.split_at(frames.len() / 2) {
        ([], [only]) => format!("eq(n\\,{only})"),
        (before, rest @ [middle, ..]) => {
            format!("if(lt(n\\,{middle})\\,{}\\,{})", one_of(before), one_of(rest))
        }
        _ => "0".into(),
    }
}

/// What comes through the pipe.
enum Form {
    Rgb(RgbFilter),
    /// With their layout, once the header has come.
    Planes(Option<Planes>),
}

struct Decoder {
    child: Child,
    pictures: BufReader<ChildStdout>,
    /// A file and not a pipe, so that all that ffmpeg said before a frame can be read when it comes.
    log: BufReader<File>,
    _log_folder: scratch::Folder,
    first_error: Option<String>,
    has_changed_size: bool,
    form: Form,
    /// The pixels of the whole, if it is made of tiles.
    tiled_pixels: Option<usize>,
}

impl Decoder {
    /// `selection` is an expression for the frames to pass on.
    fn start(input: &Input, video: &Video, selection: &str, keeps_samples: bool) -> Result<Self> {
        let to_rgb = RgbFilter::of(video);
        let (conversion, output) = if keeps_samples {
            (to_planes(video), ["-strict", "-1", "-f", "yuv4mpegpipe"].to_vec())
        } else {
            let output = ["-c:v", to_rgb.codec, "-pix_fmt", to_rgb.pixels, "-f", "image2pipe"];
            (format!("{SAME_SIZE},{}", to_rgb.filter), output.to_vec())
        };
        // At one frame a second none is dropped or repeated. The option for that differs by version.
        let filters = format!("select={selection},setpts=N/TB,{conversion}");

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
        command.args(["-nostdin", "-r", "1", "-threads", "1"]).args(output).arg("-");
        let _log_folder = scratch::Folder::new()?;
        let log_path = _log_folder.path().join("log");
        let logs = File::create(&log_path).and_then(|written| Ok((File::open(&log_path)?, written)));
        let (log, written) =
            logs.map_err(|cause| unavailable!("cannot make a file for ffmpeg's log: {cause}"))?;
        let mut child = command.stderr(written).spawn().map_err(|cause| not_started("ffmpeg", &cause))?;
        let pictures = BufReader::new(process::widen(
            child.stdout.take().ok_or_else(|| unavailable!("ffmpeg has no pipe"))?,
        ));
        Ok(Self {
            child,
            pictures,
            log: BufReader::new(log),
            _log_folder,
            first_error: None,
            has_changed_size: false,
            form: if keeps_samples { Form::Planes(None) } else { Form::Rgb(to_rgb) },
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
        let picture = match &mut self.form {
            Form::Rgb(to_rgb) => {
                let decoder = vetted(PnmDecoder::new(&mut self.pictures))?;
                let mut image = DynamicImage::from_decoder(decoder).map_err(explain)?;
                to_rgb.stretch(&mut image);
                Picture::from_image(image)?
            }
            Form::Planes(planes) => y4m::read_samples(&mut self.pictures, planes)?,
        };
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
