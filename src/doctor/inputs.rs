//! Trials of each camera and of ffmpeg.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::{Finding, State, Trial};
use crate::error::{Result, failed, unavailable};
use crate::source::camera::{self, Fault, Listed};
use crate::source::{Next, Reader, Source};
use crate::{advice, scratch};

/// Enough to measure a camera's rate.
const WATCHING: Duration = Duration::from_millis(1500);
/// No pixel of a covered lens is brighter.
const DARK: u8 = 24;
const ORANGE: [u8; 3] = [0xe0, 0x80, 0x20];
/// What limited-range YUV and a lossy codec may cost a flat colour. A wrong matrix or range costs more.
const COLOUR_SLACK: u8 = 4;

pub fn trials() -> Vec<Trial> {
    let cameras =
        camera::list().and_then(|all| if all.is_empty() { Err(Fault::Absent.into()) } else { Ok(all) });
    let of_camera = |(number, listed): (usize, Listed)| {
        Trial::new(format!("camera:{number}"), move |limit| {
            let found = watch(number, &listed, limit)
                .unwrap_or_else(|cause| Finding::new(State::Broken, cause.to_string()));
            Ok(Finding { own_name: Some(listed.name), ..found })
        })
    };
    let mut trials = match cameras {
        Ok(cameras) => cameras.into_iter().enumerate().map(of_camera).collect(),
        Err(cause) => vec![Trial::new("camera", |_| Err(cause))],
    };
    trials.push(Trial::new("ffmpeg", |_| decode_a_clip()));
    trials
}

/// No frame leaves the memory.
fn watch(number: usize, listed: &Listed, limit: Duration) -> Result<Finding> {
    if let Some(why) = &listed.unavailable {
        return Ok(Finding::new(State::Missing, why));
    }
    let mut reader = Reader::open(&Source::Camera(number.to_string()), None)?;
    let mut end = Instant::now() + limit;
    let mut last = None;
    while Instant::now() < end {
        if let Next::Frame(frame) = reader.poll(0)? {
            end = end.min(Instant::now() + WATCHING);
            last = Some(frame);
        }
    }
    let Some(frame) = last else {
        let advice =
            format!("it sent no frame in time; try `kernelscope grab camera:{number} --out frame.png`");
        return Ok(Finding::new(State::Unfinished, advice));
    };
    let info = reader.info();
    let is_dark = frame.picture.luma_u8().bytes().iter().all(|&level| level < DARK);
    let seen =
        format!("{} at {:.0} frames a second, of its {} modes", frame.size(), info.rate, listed.modes.len());
    let remarks =
        info.notes().cloned().chain(is_dark.then(|| "its picture is black, so open its cover".into()));
    Ok(Finding::new(State::Works, [seen].into_iter().chain(remarks).collect::<Vec<_>>().join("; ")))
}

fn ffmpeg(adjust: impl FnOnce(&mut Command) -> &mut Command) -> Result<String> {
    let ran = adjust(Command::new("ffmpeg").stdin(Stdio::null())).output();
    let ran = ran.map_err(|cause| {
        unavailable!("video needs it, and it did not start ({cause}); {}", advice::ffmpeg())
    })?;
    if !ran.status.success() {
        let said = String::from_utf8_lossy(&ran.stderr);
        return Err(failed!("it failed ({}): {}; {}", ran.status, said.trim(), advice::ffmpeg()));
    }
    Ok(String::from_utf8_lossy(&ran.stdout).into())
}

fn decode_a_clip() -> Result<Finding> {
    let version = ffmpeg(|command| command.arg("-version"))?;
    let version = version.split_whitespace().nth(2).unwrap_or_default();
    let folder = scratch::Folder::new()?;
    let path = folder.path().join("clip.mp4");
    let [red, green, blue] = ORANGE;
    let colour = format!("color=0x{red:02x}{green:02x}{blue:02x}:size=64x48:duration=0.2");
    ffmpeg(|command| {
        command.args(["-v", "error", "-f", "lavfi", "-i", &colour, "-c:v", "mpeg4", "-q:v", "1"]).arg(&path)
    })?;
    let pixels = Reader::open(&Source::Path(path), None)?.frame(2)?.picture.rgba_u8();
    let seen = &pixels.bytes()[..3];
    if seen.iter().zip(ORANGE).any(|(seen, right)| seen.abs_diff(right) > COLOUR_SLACK) {
        return Err(failed!("version {version} decodes {ORANGE:?} as {seen:?}; {}", advice::ffmpeg()));
    }
    Ok(Finding::new(State::Works, format!("version {version} decodes a clip in its right colours")))
}
