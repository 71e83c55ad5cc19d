//! The engine thread: a round for each frame, and background jobs in between.
//!
//! While the source plays, each frame gets one round. A paused frame gets several, and then one thorough round in
//! which the slow reference judges it. The count starts again when the frame, the request or a kernel's file changes.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::racer::Racer;
use super::{BackgroundJob, Captured, Delivery, IDLE_POLL, Post, Request, Snapshot, Strip, Tick, profile};
use crate::data::Frame;
use crate::error::{Result, contain, failed};
use crate::mailbox::Mailbox;
use crate::service::{Event, LiveSession, Reply, Wishes};
use crate::source::Source;

/// How many rounds the profile keeps.
const HISTORY: usize = 600;
/// A paused frame is raced this often, or for a second, so that it has a verdict too.
const PAUSED_ROUNDS: usize = 12;
/// It gets more while some figure is unsettled, up to this many.
const MOST_PAUSED_ROUNDS: usize = 64;
/// How long a paused frame is left alone before the slow reference is started on it.
const SETTLE: Duration = Duration::from_millis(250);

/// How far the race on the frame at hand has come.
struct FrameRounds {
    since: Instant,
    rounds: usize,
    is_judged: bool,
    is_unsettled: bool,
}

impl FrameRounds {
    fn new() -> Self {
        Self { since: Instant::now(), rounds: 0, is_judged: false, is_unsettled: false }
    }

    /// Counts a round if one is due, and returns whether it is the thorough one that a paused frame ends on.
    fn next(&mut self, paused: bool) -> Option<bool> {
        let elapsed = self.since.elapsed();
        let is_early = self.rounds < PAUSED_ROUNDS && elapsed < Duration::from_secs(1);
        let wants_round = self.rounds == 0
            || (paused && (is_early || (self.is_unsettled && self.rounds < MOST_PAUSED_ROUNDS)));
        let thorough = !wants_round && paused && !self.is_judged && elapsed > SETTLE;
        if !wants_round && !thorough {
            return None;
        }
        self.rounds += 1;
        self.is_judged = thorough;
        Some(thorough)
    }
}

pub fn run(
    mut post: Post,
    inbox: &Mailbox<Captured>,
    jobs: &Mailbox<BackgroundJob>,
    outbox: &Mailbox<Snapshot>,
) {
    let mut live = Racer::follow(None, &post);
    let mut captured = None;
    let mut frame_rounds = FrameRounds::new();
    profile::start();
    let mut second = Instant::now();
    let mut rounds_this_second = 0;
    let mut patience = Duration::ZERO;
    while post.is_open() {
        if outbox.is_neglected() {
            std::thread::sleep(IDLE_POLL);
        } else if let Some(arrived) = inbox.wait(patience) {
            captured = Some(arrived);
            frame_rounds = FrameRounds::new();
        }
        patience = IDLE_POLL;
        let old = post.receive(Duration::ZERO);
        if old.as_ref().is_some_and(|old| old.accept != post.request.accept) {
            frame_rounds = FrameRounds::new();
        }
        if let Some(old) = old.filter(|old| old.generation != post.request.generation) {
            if (&old.setup, &old.place) != (&post.request.setup, &post.request.place) {
                post.shared.history.lock().clear();
            }
            let Request { setup, experiment, retries, place, .. } = &post.request;
            if (&old.setup, old.retries, &old.place) != (setup, *retries, place)
                || !Arc::ptr_eq(&old.experiment, experiment)
            {
                *post.shared.strip.lock() = Strip::default();
            }
            live = Racer::follow(live.ok().zip(Some(&old)), &post);
            frame_rounds = FrameRounds::new();
        }
        let request = &post.request;
        let frame = match &captured {
            Some(Captured { origin, frame }) if *origin == request.origin() => Some(frame),
            _ => None,
        };
        if let Some(job) = jobs.take() {
            let live = live.as_mut().map_err(|cause| cause.clone());
            let delivery =
                live.and_then(|live| contain("the benchmark", || carry_out(job, live, frame, &post)));
            profile::end_frame();
            post.shared.deliveries.put(delivery);
            post.shared.report(|status| status.job = None);
        }
        if second.elapsed() >= Duration::from_secs(1) {
            post.shared.status.lock().frames_per_second =
                f64::from(rounds_this_second) / second.elapsed().as_secs_f64();
            // The window's scopes would pile up if no frame ever ended.
            if rounds_this_second == 0 {
                profile::end_frame();
            }
            second = Instant::now();
            rounds_this_second = 0;
        }
        let (Ok(live), Some(frame)) = (&mut live, frame) else { continue };
        if outbox.is_neglected() {
            continue;
        }
        if live.reload() {
            *post.shared.strip.lock() = Strip::default();
            frame_rounds = FrameRounds::new();
        }
        let Some(thorough) = frame_rounds.next(request.playback.paused) else { continue };
        patience = Duration::ZERO;
        rounds_this_second += 1;
        let wishes = Wishes {
            accept: request.accept,
            view: request.view,
            is_paused: request.playback.paused,
            is_thorough: thorough,
        };
        let is_needed_elsewhere = || !post.requests.is_empty() || !inbox.is_empty() || !jobs.is_empty();
        if wishes.is_paused
            && frame_rounds.rounds == 1
            && let Racer::Here(session) = live
            && !catch_up(session, frame.index, wishes, &post, is_needed_elsewhere)
        {
            frame_rounds = FrameRounds::new();
            continue;
        }
        let round = contain("the engine", || live.round(frame, wishes, &post));
        let error = round.as_ref().err().cloned();
        if let Ok(snapshot) = round {
            frame_rounds.is_unsettled = snapshot.is_unsettled;
            remember(&post, &snapshot, profile::end_frame());
            outbox.put(Snapshot { generation: request.generation, ..snapshot });
        } else {
            // Or the wait for a remedy would count as a part of the next frame.
            profile::end_frame();
        }
        if post.shared.status.lock().engine_error != error {
            post.shared.report(|status| status.engine_error = error);
        }
    }
}

/// Plays the frames before a paused one, if the race has state. Returns false if it has had to give way.
fn catch_up(
    live: &mut LiveSession,
    frame: usize,
    wishes: Wishes,
    post: &Post,
    must_give_way: impl Fn() -> bool,
) -> bool {
    const DOING: &str = "playing the earlier frames, for their state";
    let Some(start) = live.start_of_catching_up(frame) else { return true };
    let shared = &post.shared;
    shared.status.lock().is_cancelled &= must_give_way();
    let goes_on = |share| {
        if must_give_way() || !post.is_open() {
            return false;
        }
        shared.report(|status| status.job = Some((share, DOING.into())));
        !shared.status.lock().is_cancelled
    };
    let played =
        contain("the engine", || live.catch_up(start..frame, Wishes { is_paused: false, ..wishes }, goes_on));
    shared.report(|status| _ = status.job.take_if(|(_, doing)| doing == DOING));
    // The round that follows meets any error again, and reports it.
    played != Ok(false) || !must_give_way()
}

/// Adds a round to the history and the strip.
fn remember(post: &Post, snapshot: &Snapshot, profile: Option<Arc<puffin::FrameData>>) {
    let times = snapshot.variants.iter().map(|state| state.ran.as_ref().ok()?.kernel_ms).collect();
    if matches!(post.request.setup.source, Source::Path(_)) {
        post.shared.strip.lock().add_live(snapshot);
    }
    let mut history = post.shared.history.lock();
    let serial = history.back().map_or(0, |last| last.serial + 1);
    if history.len() == HISTORY {
        history.pop_front();
    }
    history.push_back(Tick { serial, frame: snapshot.frame.index, times, profile });
}

fn carry_out(
    job: BackgroundJob,
    live: &mut Racer,
    frame: Option<&Arc<Frame>>,
    post: &Post,
) -> Result<Delivery> {
    // Let the other threads finish their frames and the window its repaint, so that they disturb no timing.
    std::thread::sleep(Duration::from_millis(250));
    let frame = frame.map(Arc::as_ref);
    match job {
        BackgroundJob::Translate(key, variant) => {
            let frame = frame.ok_or_else(|| failed!("there is no frame yet"));
            let translation = frame.and_then(|frame| live.translate(&key.0, &variant, frame));
            Ok(Delivery::Translate(key, translation))
        }
        BackgroundJob::Request(request) => {
            let events = &mut |event| {
                match event {
                    Event::Progress { share, doing } => post.shared.status.lock().job = Some((share, doing)),
                    Event::Frame { results } => post.shared.strip.lock().add_scanned(results),
                    _ => {}
                }
                if post.shared.status.lock().is_cancelled {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            // A camera cannot deliver the frame on show again, so the job is handed that frame.
            let frozen = if matches!(request.setup.source, Source::Camera(_)) { frame } else { None };
            let reply = live.run(&request, frozen, events)?;
            if let Reply::Scan(scan) = &reply {
                post.shared.strip.lock().is_scanned |= !scan.coverage.is_cancelled;
            }
            Ok(Delivery::Reply(Box::new(request.setup), Box::new(reply)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paused_frame_is_raced_until_its_figures_settle_however_long_the_first_round_took() {
        let since = Instant::now() - Duration::from_secs(5);
        let mut rounds = FrameRounds { since, rounds: 1, is_judged: false, is_unsettled: true };
        assert_eq!([rounds.next(true), rounds.next(true)], [Some(false); 2]);
        rounds.is_unsettled = false;
        assert_eq!([rounds.next(true), rounds.next(true)], [Some(true), None]);
    }
}
