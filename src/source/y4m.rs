//! YUV4MPEG2: a line that describes the frames, and then a line and the planes for each. The `y4m`
//! crate refuses several of its forms, and takes a cut-off frame for a clean end.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::clip::{Clip, Info, Rewinding, Stream};
use super::ffprobe;
use super::planes::{CENTRE, LEFT, Planes, TOP_LEFT};
use crate::data::{Picture, Size};
use crate::error::{Error, Result, invalid};

const MARKER: &[u8] = b"FRAME";
const LONGEST_LINE: u64 = 1024;

pub fn open(path: &Path) -> Result<Box<dyn Clip>> {
    let refuse = |cause: &dyn std::fmt::Display| Error::reading(path, cause);
    let mut input = BufReader::new(File::open(path).map_err(|cause| refuse(&cause))?);
    let header = line(&mut input)?;
    let text = String::from_utf8_lossy(&header);
    let planes = planes_of(&text).map_err(|cause| refuse(&cause))?;
    crate::memory::require(planes.frame_bytes())?;
    let content =
        input.get_ref().metadata().map_or(0, |found| found.len()).saturating_sub(header.len() as u64);
    let first_marker = line(&mut input)?.len().max(MARKER.len() + 1);
    let frame_bytes = (first_marker + planes.frame_bytes()) as u64;
    let frames = (content / frame_bytes) as usize;
    if frames == 0 {
        return Err(refuse(&"it is cut off before the end of its first frame"));
    }
    // Frames with parameters of their own may differ in length.
    let is_cut = content % frame_bytes > 0 && first_marker == MARKER.len() + 1;
    let note = is_cut.then(|| format!("the clip is cut off after {frames} whole frames, and plays that far"));
    let remarks = Vec::from_iter(field(&text, "A").and_then(ffprobe::aspect_remark));
    let rate = field(&text, "F").and_then(|rate| ffprobe::fraction(rate, ':')).unwrap_or(0.0);
    let info = Info { note, remarks, ..Info::new(Some(frames), rate) };
    Ok(Y4m::open(path, planes, info, false))
}

struct Y4m {
    path: PathBuf,
    planes: Planes,
    frames: Rewinding,
}

impl Y4m {
    fn open(path: &Path, planes: Planes, info: Info, keeps_samples: bool) -> Box<dyn Clip> {
        let file = path.to_owned();
        let frames = Rewinding::new(info, move |start| frames_from(start, &file, planes, keeps_samples));
        Box::new(Self { path: path.into(), planes, frames: frames.quick_to_open() })
    }
}

impl Clip for Y4m {
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        self.frames.picture(index)
    }

    fn info(&self) -> Info {
        self.frames.info()
    }

    fn planes(&self) -> Option<Box<dyn Clip>> {
        Some(Self::open(&self.path, self.planes, self.info(), true))
    }
}

/// Reads the next frame's samples from a pipe. `planes` is filled in from the header, which comes first.
pub fn read_samples(input: &mut impl BufRead, planes: &mut Option<Planes>) -> Result<Picture> {
    let planes = match planes {
        Some(planes) => planes,
        None => planes.insert(planes_of(&String::from_utf8_lossy(&line(input)?))?),
    };
    has_a_frame(input)?;
    planes.read_samples(input).map_err(|cause| invalid!("a frame is cut off: {cause}"))
}

fn frames_from(start: usize, path: &Path, planes: Planes, keeps_samples: bool) -> Result<Stream> {
    let mut input = BufReader::new(File::open(path).map_err(|cause| Error::reading(path, cause))?);
    line(&mut input)?;
    let mut frame = vec![0; planes.frame_bytes()];
    for _ in 0..start {
        if !has_a_frame(&mut input)? || input.seek_relative(frame.len() as i64).is_err() {
            return Ok(Box::new(std::iter::empty()));
        }
    }
    Ok(Box::new(std::iter::from_fn(move || match has_a_frame(&mut input) {
        Ok(true) if keeps_samples => planes.read_samples(&mut input).ok().map(Ok),
        Ok(has) => (has && input.read_exact(&mut frame).is_ok()).then(|| Ok(planes.picture(&frame))),
        Err(cause) => Some(Err(cause)),
    })))
}

fn line(input: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    input.take(LONGEST_LINE).read_until(b'\n', &mut line).map_err(|cause| invalid!("{cause}"))?;
    Ok(line)
}

/// Reads the line before a frame's planes.
fn has_a_frame(input: &mut impl BufRead) -> Result<bool> {
    match line(input)? {
        line if MARKER.starts_with(&line) => Ok(false),
        line if line.starts_with(MARKER) => Ok(true),
        _ => Err(invalid!("a y4m frame is damaged: it does not begin with FRAME")),
    }
}

fn field<'a>(header: &'a str, tag: &str) -> Option<&'a str> {
    header.split_whitespace().skip(1).find_map(|field| field.strip_prefix(tag))
}

fn planes_of(header: &str) -> Result<Planes> {
    let side = |tag| field(header, tag)?.parse().ok();
    let sides = side("W").zip(side("H")).filter(|_| header.ends_with('\n'));
    let (width, height) = sides.ok_or_else(|| invalid!("its y4m header is cut off or has no size"))?;
    // Such as `420jpeg`, `444p10` or `mono16`.
    let form = field(header, "C").unwrap_or("420");
    let unknown = || invalid!("its y4m colour form `{}` is unknown", form.escape_debug());
    let layouts = [
        ("420", Some([2, 2])),
        ("422", Some([2, 1])),
        ("411", Some([4, 1])),
        ("444", Some([1, 1])),
        ("mono", None),
    ];
    let (rest, subsampling) = layouts
        .into_iter()
        .find_map(|(name, steps)| Some((form.strip_prefix(name)?, steps)))
        .ok_or_else(unknown)?;
    let bits = match rest {
        "" | "jpeg" | "mpeg2" | "paldv" | "alpha" => Some(8),
        _ => rest.trim_start_matches('p').parse().ok().filter(|bits| (8..=16).contains(bits)),
    };
    Ok(Planes {
        size: Size::new(width, height)?,
        bits: bits.ok_or_else(unknown)?,
        subsampling,
        siting: match form {
            "420" | "420jpeg" => CENTRE,
            "420paldv" => TOP_LEFT,
            _ => LEFT,
        },
        is_full_range: field(header, "XCOLORRANGE=").map_or(subsampling.is_none(), |range| range == "FULL"),
        is_interlaced: matches!(field(header, "I"), Some("t" | "b")),
        has_alpha: form == "444alpha",
    })
}
