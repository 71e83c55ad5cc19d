//! A camera on a thread of its own, so that a driver that blocks holds up nobody.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Camera, Fault, STALL, native};
use crate::data::{Frame, Picture, Size};
use crate::error::{Error, Result, contain};
use crate::mailbox::Mailbox;
use crate::source::Info;
use crate::threads::join_by;

/// How long a camera is given to let go, so that it can be opened again in another mode.
const RELEASE: Duration = Duration::from_millis(500);

struct Status {
    info: Info,
    fault: Option<Error>,
    /// Since when a frame has been owed. None is while the user is being asked.
    owed_since: Option<Instant>,
}

/// What a camera can tell its feed while it is being opened.
pub struct Opening<'a>(&'a Mutex<Status>);

impl Opening<'_> {
    /// However long the user takes to answer, the camera has not stalled.
    pub fn while_asking<T>(&self, ask: impl FnOnce() -> T) -> T {
        let show = |note: Option<&str>, owed_since| {
            let mut status = self.0.lock();
            status.info.note = note.map(String::from);
            status.owed_since = owed_since;
        };
        show(Some("the system is asking whether kernelscope may use the camera"), None);
        let answer = ask();
        show(None, Some(Instant::now()));
        answer
    }

    pub fn remark(&self, remark: String) {
        self.0.lock().info.remarks.push(remark);
    }
}

pub struct Feed {
    /// Taken on drop, which tells the thread to stop.
    frames: Option<Mailbox<Frame>>,
    status: Arc<Mutex<Status>>,
    thread: Option<JoinHandle<()>>,
    stall: Duration,
}

impl Feed {
    pub fn open(which: &str, size: Option<Size>) -> Self {
        let which = which.to_owned();
        Self::start(move |opening| native::open(&which, opening), size, STALL)
    }

    /// `open` runs on the camera's thread, because a camera may not leave the one that made it.
    pub fn start<C: Camera>(
        open: impl FnOnce(&Opening) -> Result<C, Fault> + Send + 'static,
        size: Option<Size>,
        stall: Duration,
    ) -> Self {
        let frames = Mailbox::default();
        let status = Status { info: Info::default(), fault: None, owed_since: Some(Instant::now()) };
        let status = Arc::new(Mutex::new(status));
        let outbox = frames.clone();
        let shared = Arc::clone(&status);
        let thread = std::thread::spawn(move || {
            let ended = contain("the camera driver", || {
                let mut camera = open(&Opening(&shared))?;
                // The fault is posted first, because letting go of a lost camera may panic.
                shared.lock().fault = pump(&mut camera, size, &outbox, &shared).err();
                Ok(())
            });
            if let Err(cause) = ended {
                shared.lock().fault.get_or_insert(cause);
            }
        });
        Self { frames: Some(frames), status, thread: Some(thread), stall }
    }

    pub fn next(&mut self, patience: Duration) -> Result<Option<Frame>> {
        if let Some(frame) = self.frames.as_ref().and_then(|frames| frames.wait(patience)) {
            self.status.lock().owed_since = Some(Instant::now());
            return Ok(Some(frame));
        }
        let status = self.status.lock();
        if let Some(fault) = &status.fault {
            return Err(fault.clone());
        }
        let has_stalled = status.owed_since.is_some_and(|since| since.elapsed() > self.stall);
        if has_stalled { Err(Fault::Stalled.into()) } else { Ok(None) }
    }

    pub fn info(&self) -> Info {
        self.status.lock().info.clone()
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.frames = None;
        if let Some(thread) = self.thread.take() {
            join_by(thread, Instant::now() + RELEASE);
        }
    }
}

/// Frames are paired before any is dropped, so `earlier` is always the one just before.
fn pump(
    camera: &mut impl Camera,
    size: Option<Size>,
    outbox: &Mailbox<Frame>,
    status: &Mutex<Status>,
) -> Result<()> {
    let mut earlier: Option<Picture> = None;
    let mut index = 0;
    let mut second = Instant::now();
    let mut in_second = 0;
    while !outbox.is_abandoned() {
        let buffer = camera.capture()?;
        puffin::profile_scope!("capture");
        let picture =
            contain("the decoder", || buffer.decode()?.resized(size.unwrap_or(buffer.layout.size))).ok();
        let is_dropped = picture
            .as_ref()
            .is_none_or(|picture| outbox.put(Frame::new(index, picture.clone(), earlier.take())));
        index += usize::from(picture.is_some());
        earlier = picture;

        let info = &mut status.lock().info;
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
