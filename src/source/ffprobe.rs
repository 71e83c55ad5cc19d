//! What a video file holds, by the `ffprobe` on the PATH, and how both of ffmpeg's programs are run.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use parking_lot::Mutex;
use serde::Deserialize;

use super::colour_tags;
use super::raw::Raw;
use crate::data::Size;
use crate::error::{Error, Result, invalid, unavailable};
use crate::files;

/// The readers that may guess at a file. None of them opens another file, as a playlist's would.
const SELF_CONTAINED: &str = "mov,matroska,avi,mpegts,mpeg,flv,asf,mxf,ogg,nut,dv,ivf,obu,h264,hevc,m4v,\
    mpegvideo,rm,wtv,cine,ser,fits,dpx_pipe,j2k_pipe,jpegxl_pipe,psd_pipe,qoi_pipe,sgi_pipe,dds_pipe";
/// What ffmpeg assumes of raw video.
const RAW_RATE: u64 = 25;
const ANSWERS_KEPT: usize = 4;
pub const NO_REASON: &str = "no reason given";
pub const TILES_ADVICE: &str = "it is stored as tiles, which this ffmpeg cannot join; use ffmpeg 9, or convert it to PNG, as with `heif-convert`";

/// A file, with ffmpeg's name for its container if that is known.
pub struct Input {
    pub path: PathBuf,
    container: Option<&'static str>,
    raw: Option<Raw>,
}

/// One of a file's video streams.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Video {
    pub index: usize,
    codec_name: String,
    pub width: usize,
    pub height: usize,
    pub pix_fmt: String,
    pub color_space: String,
    pub color_range: String,
    color_transfer: String,
    color_primaries: String,
    pub chroma_location: String,
    avg_frame_rate: String,
    sample_aspect_ratio: String,
    pub nb_frames: String,
    bit_rate: String,
    disposition: BTreeMap<String, u8>,
    tags: BTreeMap<String, String>,
    side_data_list: Vec<SideData>,
    /// The picture of which it is one tile.
    #[serde(skip)]
    pub grid: Option<Grid>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct SideData {
    side_data_type: String,
    /// Degrees against the clock.
    rotation: f64,
}

/// A photo that is stored as tiles.
#[derive(Clone)]
pub struct Grid {
    /// Among the file's groups of streams.
    pub index: usize,
    pub pixels: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    index: usize,
    disposition: BTreeMap<String, u8>,
    components: Vec<Video>,
    streams: Vec<Video>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    streams: Vec<Video>,
    stream_groups: Vec<Group>,
    format: BTreeMap<String, String>,
}

/// The stream to play, and what is known of it.
pub struct Probed {
    pub video: Video,
    seconds: Option<f64>,
    streams: usize,
}

impl Input {
    pub fn new(path: &Path, container: Option<&'static str>) -> Self {
        Self { path: path.into(), container, raw: None }
    }

    pub fn raw(path: &Path, raw: Raw) -> Self {
        Self { raw: Some(raw), ..Self::new(path, Some("rawvideo")) }
    }

    /// `program` with this as its input, and with no way to any other.
    pub fn command(&self, program: &str, input_options: &[&str]) -> Command {
        // Without `file:`, a name with a colon is read as a protocol.
        let mut address = OsString::from("file:");
        address.push(&self.path);
        let mut command = Command::new(program);
        crate::process::shield_from_interrupt(&mut command);
        command.args(["-v", "level+warning", "-protocol_whitelist", "file"]);
        command.args(["-max_pixels", &Size::MAX_PIXELS.to_string()]);
        command.args(self.container.map_or(["-format_whitelist", SELF_CONTAINED], |name| ["-f", name]));
        if let Some(Raw { size, pixel_format }) = &self.raw {
            command.args(["-video_size", &String::from(*size), "-pixel_format", pixel_format]);
        }
        command.args(input_options).arg("-i").arg(address);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// A command opens its source several times, and ffprobe takes a tenth of a second. So its last answers are kept
    /// for as long as their files stay the same.
    fn answer_to(&self, mut command: Command) -> Result<Output> {
        static ANSWERS: Mutex<VecDeque<(String, Output)>> = Mutex::new(VecDeque::new());
        let version = self.path.metadata().ok().map(|found| (found.modified().ok(), found.len()));
        let question = format!("{command:?} {:?} {version:?}", files::real_path(&self.path));
        if let Some((_, output)) = ANSWERS.lock().iter().find(|(known, _)| *known == question) {
            return Ok(output.clone());
        }
        let output = command.output().map_err(|cause| not_started("ffprobe", &cause))?;
        if output.status.success() {
            let mut answers = ANSWERS.lock();
            answers.truncate(ANSWERS_KEPT - 1);
            answers.push_front((question, output.clone()));
        }
        Ok(output)
    }

    pub fn probe(&self) -> Result<Probed> {
        let mut command = self.command("ffprobe", &[]);
        command.args(["-select_streams", "V", "-of", "json"]);
        command.args(["-show_streams", "-show_entries", "format=duration"]);
        let output = self.answer_to(command)?;
        let Answer { streams, format, .. } = serde_json::from_slice(&output.stdout).unwrap_or_default();
        if streams.len() > 1 && streams.iter().any(|video| video.is("dependent")) {
            let video = self.first_tile().ok_or_else(|| unavailable!("{TILES_ADVICE}"))?;
            Size::new(video.width, video.height)?;
            return Ok(Probed { video, seconds: None, streams: 1 });
        }
        // Of equals the last wins, so the first must come last.
        let rank =
            |video: &&Video| (!video.may_be_a_cover(), video.is("default"), video.width * video.height);
        match streams.iter().rev().max_by_key(rank) {
            Some(video) if video.width > 0 => {
                Size::new(video.width, video.height)?;
                let seconds = format.get("duration").and_then(|seconds| seconds.parse().ok());
                Ok(Probed { video: video.clone(), seconds, streams: streams.len() })
            }
            None if output.status.success() => Err(invalid!("it has no video stream")),
            _ => {
                let log = String::from_utf8_lossy(&output.stderr);
                let guess = if self.raw.is_some() {
                    "its format is unknown"
                } else {
                    "it is cut off, damaged or over the size limit"
                };
                Err(invalid!("{guess} (ffmpeg: {})", complaint(&log).unwrap_or(NO_REASON)))
            }
        }
    }

    /// Of the main picture, with that picture's size. A phone's depth and gain maps have tiles too.
    fn first_tile(&self) -> Option<Video> {
        let output =
            self.command("ffprobe", &[]).args(["-of", "json", "-show_stream_groups"]).output().ok()?;
        let groups = serde_json::from_slice::<Answer>(&output.stdout).ok()?.stream_groups;
        let tiles = groups.iter().filter_map(|group| {
            let (whole, mut tile) = (group.components.first()?, group.streams.first()?.clone());
            tile.side_data_list.extend(whole.side_data_list.clone());
            let grid = Grid { index: group.index, pixels: whole.width.checked_mul(whole.height)? };
            let rank = (group.disposition.get("default") == Some(&1), grid.pixels);
            Some((rank, Video { width: whole.width, height: whole.height, grid: Some(grid), ..tile }))
        });
        tiles.max_by_key(|(rank, _)| *rank).map(|(_, tile)| tile)
    }
}

impl Video {
    /// The quarter turns by which ffmpeg sets it upright.
    pub fn clockwise_turns(&self) -> usize {
        let degrees: f64 = self.side_data_list.iter().map(|data| data.rotation).sum();
        (-degrees / 90.0).round().rem_euclid(4.0) as usize
    }

    fn is(&self, disposition: &str) -> bool {
        self.disposition.get(disposition) == Some(&1)
    }

    fn may_be_a_cover(&self) -> bool {
        self.nb_frames == "1" || matches!(&*self.codec_name, "mjpeg" | "png" | "bmp" | "webp")
    }

    /// WebM keeps alpha beside the stream, where only libvpx looks for it.
    pub fn alpha_decoder(&self) -> Option<&'static str> {
        self.tags.iter().find(|(key, value)| key.eq_ignore_ascii_case("alpha_mode") && *value == "1")?;
        match &*self.codec_name {
            "vp8" => Some("libvpx"),
            "vp9" => Some("libvpx-vp9"),
            _ => None,
        }
    }
}

impl Probed {
    pub fn rate(&self) -> f64 {
        fraction(&self.video.avg_frame_rate, '/').unwrap_or(0.0)
    }

    /// Of raw video, whose frames are all alike.
    pub fn frame_bytes(&self) -> Option<u64> {
        Some(self.video.bit_rate.parse::<u64>().ok()? / 8 / RAW_RATE).filter(|&bytes| bytes > 0)
    }

    /// What the file says, or an estimate at this rate.
    pub fn frames(&self, rate: f64) -> Option<usize> {
        let estimate = self.seconds.map(|seconds| (seconds * rate).round() as usize);
        self.video.nb_frames.parse().ok().or(estimate).filter(|&frames| frames > 0)
    }

    /// Where its frames are not what a player would show.
    pub fn remarks(&self) -> Vec<String> {
        let Self { video, streams, .. } = self;
        // ffmpeg itself tags every DPX that it writes as linear.
        let curve = if video.codec_name == "dpx" { "" } else { &video.color_transfer };
        let has_profile = video.side_data_list.iter().any(|data| data.side_data_type.starts_with("ICC"));
        let remarks = [
            (*streams > 1).then(|| format!("of its {streams} video streams, number {} is read", video.index)),
            colour_tags::of_video(&video.color_primaries, curve).or(has_profile.then(|| {
                "it has a colour profile, which may not be sRGB; FLIP and the window take its colours for that".into()
            })),
            aspect_remark(&video.sample_aspect_ratio),
        ];
        remarks.into_iter().flatten().collect()
    }
}

/// For a pixel's width to its height, written like `4:3`.
pub fn aspect_remark(ratio: &str) -> Option<String> {
    fraction(ratio, ':')
        .filter(|&aspect| aspect != 1.0)
        .map(|_| format!("its pixels are not square ({ratio}), and are taken as stored, without stretching"))
}

pub fn fraction(text: &str, bar: char) -> Option<f64> {
    let (above, below) = text.split_once(bar)?;
    Some(above.parse::<f64>().ok()? / below.parse::<f64>().ok()?).filter(|value| value.is_normal())
}

pub fn not_started(program: &str, cause: &std::io::Error) -> Error {
    unavailable!(
        "this kind of file needs ffmpeg, and `{program}` did not start ({cause}); {}",
        crate::advice::ffmpeg()
    )
}

/// The first error in a log, without the `[demuxer @ address] [error]` before it.
pub fn complaint(log: &str) -> Option<&str> {
    log.lines()
        .find_map(|line| ["[error] ", "[fatal] "].iter().find_map(|level| Some(line.split_once(level)?.1)))
}
