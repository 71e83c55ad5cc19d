//! A camera on a thread of its own, so that a driver that blocks holds up nobody.

mod convert;
#[cfg_attr(not(feature = "camera"), path = "left_out.rs")]
mod native;
#[cfg(all(feature = "camera", target_os = "linux"))]
mod v4l2;

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub use convert::{Encoding, Mode};
pub use native::list;

use super::Info;
use crate::data::{Frame, Picture, Size};
use crate::error::{Error, Result, contain};
use crate::mailbox::Mailbox;

const STALL: Duration = Duration::from_secs(6);
/// How long a camera is given to let go, so that it can be opened again in another mode.
const RELEASE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("there is no camera; plug one in, or choose a file or a scene")]
    Absent,
    #[error("the camera is busy; close the program that is using it, then retry")]
    Busy,
    #[error(
        "access to the camera was denied; allow it in the system's privacy settings (Linux: join the `video` group), then retry"
    )]
    Denied,
    #[error("the camera was unplugged; plug it in again, then retry")]
    Unplugged,
    #[error("the camera has stalled and sends no usable frames; retry, or choose another mode")]
    Stalled,
    #[error("{0}")]
    Other(String),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Unavailable(fault.to_string())
    }
}

/// A camera as `list` and the Source menu show it.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Listed {
    pub name: String,
    /// The default first. Empty if the camera cannot be asked now.
    pub modes: Vec<String>,
}

pub trait Camera {
    fn mode(&self) -> Mode;
    /// Blocks until the driver has a buffer.
    fn capture(&mut self) -> Result<Vec<u8>, Fault>;
}

pub struct Feed {
    /// Taken on drop, which tells the thread to stop.
    frames: Option<Mailbox<Frame>>,
    status: Arc<Mutex<(Info, Option<Error>)>>,
    thread: JoinHandle<()>,
    last_frame: Instant,
    stall: Duration,
}

impl Feed {
    pub fn open(which: &str, size: Option<Size>) -> Self {
        let which = which.to_owned();
        Self::start(move || native::open(&which), size, STALL)
    }

    /// `open` runs on the camera's thread, because a camera may not leave the one that made it.
    pub fn start<C: Camera>(
        open: impl FnOnce() -> Result<C, Fault> + Send + 'static,
        size: Option<Size>,
        stall: Duration,
    ) -> Self {
        let frames = Mailbox::default();
        let status = Arc::new(Mutex::new((Info::default(), None)));
        let outbox = frames.clone();
        let shared = Arc::clone(&status);
        let thread = std::thread::spawn(move || {
            let ended = contain("the camera driver", || {
                let mut camera = open()?;
                // The fault is posted first, because letting go of a lost camera may panic.
                shared.lock().1 = pump(&mut camera, size, &outbox, &shared).err();
                Ok(())
            });
            if let Err(cause) = ended {
                shared.lock().1.get_or_insert(cause);
            }
        });
        Self { frames: Some(frames), status, thread, last_frame: Instant::now(), stall }
    }

    pub fn next(&mut self, patience: Duration) -> Result<Option<Frame>> {
        if let Some(frame) = self.frames.as_ref().and_then(|frames| frames.wait(patience)) {
            self.last_frame = Instant::now();
            return Ok(Some(frame));
        }
        match self.status.lock().1.clone() {
            Some(fault) => Err(fault),
            None if self.last_frame.elapsed() > self.stall => Err(Fault::Stalled.into()),
            None => Ok(None),
        }
    }

    pub fn info(&self) -> Info {
        self.status.lock().0.clone()
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.frames = None;
        let start = Instant::now();
        while !self.thread.is_finished() && start.elapsed() < RELEASE {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Frames are paired before any is dropped, so `earlier` is always the one just before.
fn pump(
    camera: &mut impl Camera,
    size: Option<Size>,
    outbox: &Mailbox<Frame>,
    status: &Mutex<(Info, Option<Error>)>,
) -> Result<()> {
    let mut earlier: Option<Picture> = None;
    let mut index = 0;
    let mut second = Instant::now();
    let mut in_second = 0;
    while !outbox.is_abandoned() {
        let buffer = camera.capture()?;
        let mode = camera.mode();
        puffin::profile_scope!("capture");
        let picture =
            contain("the decoder", || mode.decode(&buffer)?.resized(size.unwrap_or(mode.size))).ok();
        let is_dropped = picture
            .as_ref()
            .is_none_or(|picture| outbox.put(Frame::new(index, picture.clone(), earlier.take())));
        index += usize::from(picture.is_some());
        earlier = picture;

        let info = &mut status.lock().0;
        info.dropped += usize::from(is_dropped);
        in_second += 1;
        if second.elapsed() >= Duration::from_secs(1) {
            info.rate = f64::from(in_second) / second.elapsed().as_secs_f64();
            second = Instant::now();
            in_second = 0;
        }
    }
    Ok(())
}
