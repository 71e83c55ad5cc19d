//! Records the window as a clip or a GIF, through ffmpeg.

use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use crate::data::{Array, Picture};
use crate::error::{Error, Result, invalid, unavailable};
use crate::{advice, files};

const PERIOD: Duration = Duration::from_millis(80);
/// A hidden window draws nothing, and its last picture then stays in the clip.
const PATIENCE: Duration = Duration::from_secs(2);
const EXTENSIONS: [&str; 5] = ["mp4", "mov", "mkv", "webm", "gif"];
/// The pictures as they were taken, each with its time.
const PACKED: &str = "pictures.mov";
const FOR_A_CLIP: &str = "fps=25,crop=trunc(iw/2)*2:trunc(ih/2)*2,format=yuv420p";
const FOR_A_GIF: &str = "fps=8,scale='min(960,iw)':-1:flags=lanczos";
/// With its default settings, VP9 takes many times as long for a picture that is barely better.
const QUICK_VP9: &str = "-deadline realtime -cpu-used 7";

/// Set once the recording is to end.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The window as it is next drawn, once a dialog has had time to fade.
pub fn picture_after_a_dialog(context: &egui::Context) -> Result<Picture> {
    const FRAMES: u64 = 3;
    let faded = context.cumulative_frame_nr() + FRAMES;
    let start = Instant::now();
    while context.cumulative_frame_nr() < faded && start.elapsed() < 10 * PATIENCE {
        context.request_repaint();
        std::thread::sleep(Duration::from_millis(20));
    }
    picture(context, 10 * PATIENCE).ok_or_else(|| invalid!("the window gave no screenshot"))
}

fn picture(context: &egui::Context, patience: Duration) -> Option<Picture> {
    let (sender, taken) = channel();
    context.request_screenshot(move |image| _ = sender.send(image));
    context.request_repaint();
    let image = taken.recv_timeout(patience).ok()?;
    let mut pixels = Array::of_words(&[image.height(), image.width(), 4], 0);
    pixels.bytes_mut().copy_from_slice(image.as_raw());
    Some(Picture::new(pixels))
}

/// Refuses a recording that could not be made or saved.
pub fn vet(path: &Path) -> Result<()> {
    if !EXTENSIONS.contains(&&files::extension(path)[..]) {
        return Err(Error::writing(path, format!("end its name in .{}", EXTENSIONS.join(", ."))));
    }
    files::ensure_writable(path)?;
    let folder = crate::scratch::Folder::new()?;
    finish(ffmpeg(folder.path(), "-version")?, folder.path(), path)
}

/// Until `stop`. Pictures are only packed meanwhile, so that the encoder does not slow the race on show.
pub fn record(context: &egui::Context, path: &Path, stop: &Stop) -> Result<()> {
    vet(path)?;
    let folder = crate::scratch::Folder::new()?;
    let mut last = picture_after_a_dialog(context)?;
    let size = last.size();
    let raw =
        format!("-use_wallclock_as_timestamps 1 -f rawvideo -pix_fmt rgba -s {} -i -", String::from(size));
    let mut packer = ffmpeg(folder.path(), &format!("{raw} -c:v qtrle -pix_fmt rgb24 {PACKED}"))?;
    while packer.stdin.as_mut().is_some_and(|pipe| pipe.write_all(last.pixels().bytes()).is_ok())
        && !stop.is_set()
    {
        std::thread::sleep(PERIOD);
        last = picture(context, PATIENCE).map_or(Ok(last), |picture| picture.resized(size))?;
    }
    finish(packer, folder.path(), path)?;
    encode(folder.path(), path).map_err(|cause| {
        unavailable!("{cause}. The pictures are kept in {}", folder.keep().join(PACKED).display())
    })
}

fn encode(folder: &Path, path: &Path) -> Result<()> {
    let extension = files::extension(path);
    let name = format!("clip.{extension}");
    let steps = match &extension[..] {
        "gif" => vec![
            format!("-i {PACKED} -vf {FOR_A_GIF},palettegen palette.png"),
            format!(
                "-i {PACKED} -i palette.png -lavfi {FOR_A_GIF}[small];[small][1:v]paletteuse=dither=none {name}"
            ),
        ],
        "webm" => vec![format!("-i {PACKED} -vf {FOR_A_CLIP} {QUICK_VP9} {name}")],
        _ => vec![format!("-i {PACKED} -vf {FOR_A_CLIP} {name}")],
    };
    steps.iter().try_for_each(|step| finish(ffmpeg(folder, step)?, folder, path))?;
    files::write_result(path, &files::read(&folder.join(name), u64::MAX - 1)?)
}

/// It works in `folder`, so that no name of the user's is ever among its arguments.
fn ffmpeg(folder: &Path, arguments: &str) -> Result<Child> {
    let mut command = Command::new("ffmpeg");
    crate::process::shield_from_interrupt(&mut command);
    let log = std::fs::File::create(folder.join("log")).map_err(|cause| Error::writing(folder, cause))?;
    command.current_dir(folder).args(["-v", "error", "-nostdin"]).args(arguments.split(' '));
    let started = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log).spawn();
    started.map_err(|cause| unavailable!("recording needs ffmpeg ({}); {}", cause.kind(), advice::ffmpeg()))
}

fn finish(mut child: Child, folder: &Path, path: &Path) -> Result<()> {
    if child.wait().is_ok_and(|status| status.success()) {
        return Ok(());
    }
    let said = files::read_text(&folder.join("log")).unwrap_or_default();
    Err(Error::writing(path, format!("ffmpeg says: {}", said.lines().next().unwrap_or("nothing"))))
}
