//! The engine thread: a round for each frame, and background jobs in between.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::engine::LiveEngine;
use super::{BackgroundJob, Captured, Delivery, IDLE_POLL, Post, Request, Snapshot, Tick, profile};
use crate::data::Frame;
use crate::engine::bench::{Benchmark, Options};
use crate::engine::explain::Inquiry;
use crate::engine::machine::Machine;
use crate::engine::results::Report;
use crate::engine::{self, Engine, Workload};
use crate::error::{Result, contain};
use crate::mailbox::Mailbox;
use crate::source::Source;

const HISTORY: usize = 600;
/// A paused frame is raced this often, or for a second, so that it has a verdict too.
const PAUSED_ROUNDS: usize = 12;
/// How long a paused frame is left alone before the slow reference is started on it.
const SETTLE: Duration = Duration::from_millis(250);

/// How far the race on the frame at hand has come.
struct FrameRounds {
    since: Instant,
    rounds: usize,
    is_judged: bool,
}

impl FrameRounds {
    fn new() -> Self {
        Self { since: Instant::now(), rounds: 0, is_judged: false }
    }

    /// Whether a round is due, and if so whether it is the thorough one that a paused frame ends on.
    fn next(&mut self, paused: bool) -> Option<bool> {
        let elapsed = self.since.elapsed();
        let wants_round =
            self.rounds == 0 || (paused && self.rounds < PAUSED_ROUNDS && elapsed < Duration::from_secs(1));
        let thorough = !wants_round && paused && !self.is_judged && elapsed > SETTLE;
        (wants_round || thorough).then(|| {
            self.rounds += 1;
            self.is_judged = thorough;
            thorough
        })
    }
}

pub fn run(
    mut post: Post,
    inbox: &Mailbox<Captured>,
    jobs: &Mailbox<BackgroundJob>,
    outbox: &Mailbox<Snapshot>,
) {
    let mut live = follow(None, &post);
    let mut captured = None;
    let mut frame_rounds = FrameRounds::new();
    let mut profiler = profile::Frames::default();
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
            if old.setup != post.request.setup {
                post.shared.history.lock().clear();
            }
            live = follow(live.ok().zip(Some(&old)), &post);
            frame_rounds = FrameRounds::new();
        }
        let request = &post.request;
        let frame = captured
            .as_ref()
            .filter(|captured| captured.origin == request.origin())
            .map(|captured| &captured.frame);
        if let Some(job) = jobs.take() {
            let live = live.as_mut().map_err(|cause| cause.clone());
            post.shared.deliveries.put(live.and_then(|live| {
                contain("the benchmark", || carry_out(job, &mut live.engine, frame, &post))
            }));
            post.shared.report(|status| status.job = None);
        }
        if second.elapsed() >= Duration::from_secs(1) {
            post.shared.status.lock().frames_per_second =
                f64::from(rounds_this_second) / second.elapsed().as_secs_f64();
            // The window's scopes would pile up if no frame ever ended.
            (rounds_this_second == 0).then(|| profiler.end());
            second = Instant::now();
            rounds_this_second = 0;
        }
        let (Ok(live), Some(frame), false) = (&mut live, frame, outbox.is_neglected()) else { continue };
        if live.reload(request) {
            frame_rounds = FrameRounds::new();
        }
        let Some(thorough) = frame_rounds.next(request.playback.paused) else { continue };
        patience = Duration::ZERO;
        rounds_this_second += 1;
        let round = contain("the engine", || live.round(request, frame, thorough));
        let error = round.as_ref().err().cloned();
        if let Ok(snapshot) = round {
            remember(&post, &snapshot, profiler.end());
            outbox.put(snapshot);
        }
        if post.shared.status.lock().engine_error != error {
            post.shared.report(|status| status.engine_error = error);
        }
    }
}

fn follow(earlier: Option<(LiveEngine, &Request)>, post: &Post) -> Result<LiveEngine> {
    let mut followed = contain("the engine", || LiveEngine::follow(earlier, &post.request));
    let gpu = followed.as_mut().ok().map(|live| live.engine.gpu());
    let machine = followed.as_mut().ok().map(|live| Machine::of(&mut live.engine));
    post.shared.report(|status| {
        status.machine = machine;
        if let Some(gpu) = gpu {
            status.passed_over = gpu.iter().flat_map(|gpu| gpu.passed_over.clone()).collect();
            status.adapter = Some(gpu.map(|gpu| gpu.summary.clone()));
        }
        status.engine_error = followed.as_ref().err().cloned();
    });
    followed
}

fn remember(post: &Post, snapshot: &Snapshot, profile: Option<Arc<puffin::FrameData>>) {
    let times = snapshot.variants.iter().map(|state| Some(state.ran.as_ref().ok()?.kernel_ms)).collect();
    let mut history = post.shared.history.lock();
    let serial = history.back().map_or(0, |last| last.serial + 1);
    if history.len() == HISTORY {
        history.pop_front();
    }
    history.push_back(Tick { serial, frame: snapshot.frame.index, times, profile });
}

fn carry_out(
    job: BackgroundJob,
    engine: &mut Engine,
    frame: Option<&Arc<Frame>>,
    post: &Post,
) -> Result<Delivery> {
    // The other threads finish what they were doing, and the window its last repaint.
    std::thread::sleep(Duration::from_millis(250));
    let progress = &mut |share: f32, text: &str| {
        let mut status = post.shared.status.lock();
        status.job = Some((share, text.into()));
        !status.cancel
    };
    let experiment = &*post.request.experiment;
    let frozen = frame.filter(|_| matches!(post.request.setup.source, Source::Camera(_))).map(Arc::as_ref);
    Ok(match job {
        BackgroundJob::Probe => Delivery::Probe(engine::probe::probe(engine)),
        BackgroundJob::Explain { setup, spec, may_drop_checks } => {
            let found = Inquiry { experiment, setup: &setup, spec: &spec, frozen, may_drop_checks }
                .run(engine, progress)?;
            Delivery::Explain(Box::new(setup), Box::new(found))
        }
        BackgroundJob::Translate(key, variant) => {
            let task = Workload::frozen(experiment, &post.request.setup, frame.map(Arc::as_ref));
            Delivery::Translate(key, task.and_then(|(_, task)| engine.translation(&variant, &task)))
        }
        BackgroundJob::Tune(setup) => {
            let benchmark = Benchmark { experiment, setup: &setup, options: &Options::default(), frozen };
            Delivery::Tune(engine::tune::tune(engine, benchmark, progress)?)
        }
        BackgroundJob::Bench(setup, options) => {
            let mut report = Report::default();
            let benchmark = Benchmark { experiment, setup: &setup, options: &options, frozen };
            benchmark.run(engine, &mut report, progress)?;
            crate::report::command::record(&mut report.races, benchmark);
            Delivery::Bench(Box::new(setup), report)
        }
    })
}
