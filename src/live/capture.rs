//! The capture thread: plays, pauses and seeks a source.
//!
//! A clip is played at its frame rate, or as fast as the race takes its frames if the user wants every one. The
//! thread rests while playback is paused, a background job runs or nobody takes the frames. A seek is answered
//! even then. After an error, it waits until the user seeks, retries or chooses another source.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Captured, IDLE_POLL, Post};
use crate::data::Frame;
use crate::error::{Result, contain};
use crate::mailbox::Mailbox;
use crate::source::{Next, Reader};

/// A camera cannot be rewound, so this much of what it showed is kept.
const CAMERA_HISTORY_BYTES: usize = 128 << 20;
/// How often the thread looks whether the race is ready, when no frame may be skipped.
const RACE_POLL: Duration = Duration::from_millis(2);

#[derive(Default)]
struct Player {
    reader: Option<Reader>,
    /// A frame that must be delivered even while paused.
    wanted: Option<usize>,
    next: usize,
    /// When the next frame of a clip is to be read.
    due: Option<Instant>,
    /// Whether the source has failed, or has ended and is not to start again.
    is_halted: bool,
    has_delivered: bool,
    camera_history: VecDeque<Arc<Frame>>,
}

/// `outbox` leads to the inference thread, and `downstream` from there to the race.
pub fn run(mut post: Post, outbox: &Mailbox<Captured>, downstream: &Mailbox<Captured>) {
    let mut player = Player { wanted: Some(post.request.playback.seek.1), ..Player::default() };
    let mut patience = Duration::ZERO;
    while post.is_open() {
        if let Some(old) = post.receive(patience) {
            let request = &post.request;
            if old.origin() != request.origin() || (old.retries != request.retries && player.is_halted) {
                let resume =
                    if old.setup.source == request.setup.source { player.next.saturating_sub(1) } else { 0 };
                player = Player { wanted: Some(resume), ..Player::default() };
                post.shared.report(|status| {
                    status.source = Default::default();
                    status.source_error = None;
                    status.skipped = 0;
                });
            }
            if old.playback.seek != request.playback.seek {
                player.wanted = Some(request.playback.seek.1);
                player.is_halted = false;
            }
        }
        let playback = post.request.playback;
        let is_resting =
            playback.paused || post.shared.status.lock().job.is_some() || downstream.is_neglected();
        patience = IDLE_POLL;
        if player.is_halted || (is_resting && player.wanted.is_none()) {
            // A camera is let go, so that it neither decodes nor keeps its light on.
            if post.request.is_from_a_camera() {
                player.reader = None;
            }
            player.due = None;
            crate::data::release_spare_memory();
            continue;
        }
        if player.wanted.is_none() {
            let is_race_behind = playback.every_frame
                && (!outbox.is_empty() || !downstream.is_empty() || post.shared.status.lock().inferring);
            let until_due =
                player.due.map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now()));
            patience = if is_race_behind { RACE_POLL } else { until_due.min(IDLE_POLL) };
            if !patience.is_zero() {
                continue;
            }
        }
        patience = Duration::ZERO;
        match contain("the source", || player.advance(&post)) {
            Ok(Some(frame)) => {
                let displaced = outbox.put(Captured { origin: post.request.origin(), frame });
                post.shared.status.lock().skipped += usize::from(displaced);
            }
            Ok(None) => {}
            Err(cause) => {
                player = Player { is_halted: true, next: player.next, ..Player::default() };
                post.shared.report(|status| status.source_error = Some(cause));
            }
        }
    }
}

impl Player {
    /// Reads the frame that is wanted, or else the next one. Returns `None` if there is none to deliver yet.
    fn advance(&mut self, post: &Post) -> Result<Option<Arc<Frame>>> {
        let is_camera = post.request.is_from_a_camera();
        if is_camera && let Some(wanted) = self.wanted.take_if(|wanted| *wanted < self.next) {
            return Ok(self.camera_history.iter().min_by_key(|frame| frame.index.abs_diff(wanted)).cloned());
        }
        let reader = match &mut self.reader {
            Some(reader) => reader,
            None => self.reader.insert(Reader::open_for(post.request.origin())?),
        };
        let index = self.wanted.unwrap_or(self.next);
        let polled = {
            puffin::profile_scope_if!(!is_camera, "capture");
            reader.poll(index)
        };
        let info = reader.info();
        post.shared.status.lock().source = info.clone();
        let has_more = info.frames.is_some_and(|frames| index.saturating_add(1) < frames);
        let mut frame = match polled {
            Ok(Next::Frame(frame)) => frame,
            Ok(Next::Pending) => return Ok(None),
            Ok(Next::End) if index == 0 => reader.frame(0)?,
            Ok(Next::End) => {
                // A seek past the end goes to the last frame. If the length is unknown, it tries half as far.
                self.wanted = self.wanted.map(|wanted| {
                    info.frames.map_or(wanted / 2, |frames| frames.min(wanted).saturating_sub(1))
                });
                self.next = 0;
                self.is_halted = post.request.playback.stop_at_end && self.wanted.is_none();
                return Ok(None);
            }
            // One damaged image does not stop a folder; its note names the file.
            Err(cause) if info.note.is_some() && (self.has_delivered || has_more) => {
                log::debug!("frame {index} is passed over: {cause}");
                self.next = index + 1;
                self.wanted =
                    if self.wanted.is_some() && !self.has_delivered { Some(self.next) } else { None };
                self.due = Some(Instant::now() + IDLE_POLL);
                return Ok(None);
            }
            Err(cause) => return Err(cause),
        };
        frame.index = if is_camera { self.next } else { index };
        self.wanted = None;
        self.next = frame.index.saturating_add(1);
        self.has_delivered = true;
        let frame = Arc::new(frame);
        if is_camera {
            self.camera_history.truncate(CAMERA_HISTORY_BYTES / frame.picture.pixels().bytes().len());
            self.camera_history.push_front(Arc::clone(&frame));
        } else {
            let now = Instant::now();
            let period = Duration::from_secs_f64(1.0 / info.rate);
            self.due = Some((self.due.unwrap_or(now) + period).clamp(now, now + period));
        }
        Ok(Some(frame))
    }
}
