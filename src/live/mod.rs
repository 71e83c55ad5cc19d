//! The threads between the window and the service: capture, then inference, then the race.
//!
//! Each hands its newest result to the next through a mailbox, so the window never waits. The window sends the
//! same [`Request`] to all three, and each compares it with the last one to see what has changed. Pictures come
//! back as snapshots, and everything else through [`Shared`].

mod capture;
mod inference;
pub mod profile;
mod racer;
mod racing;
mod strip;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::strip::Strip;
use crate::data::{Frame, Needs};
use crate::error::{Error, Result};
use crate::mailbox::Mailbox;
use crate::runtime::{AdapterSummary, Translation};
use crate::service::far::place::Place;
use crate::service::{self, Machine, Reply, Setup};
pub use crate::service::{SavedText, Snapshot, VariantState};
use crate::source::{Info, Reading, Source};
use crate::threads::Threads;
use crate::variant::{Experiment, Variant};

/// How often an idle thread looks for new requests.
const IDLE_POLL: Duration = Duration::from_millis(30);

/// How the source is played.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Playback {
    pub paused: bool,
    /// Wait for the engine instead of keeping the clip's rate.
    pub every_frame: bool,
    pub stop_at_end: bool,
    /// The frame to go to, with a count so that the same one can be asked for twice.
    pub seek: (u64, usize),
}

/// All that the window wants. Each thread picks out its part.
#[derive(Clone)]
pub struct Request {
    /// Rises whenever the outputs would change.
    pub generation: u64,
    /// Rises when the user asks for whatever failed to be tried again.
    pub retries: u64,
    pub place: Place,
    pub experiment: Arc<Experiment>,
    pub setup: Setup,
    pub view: usize,
    /// The user's error budget.
    pub accept: crate::compare::Limits,
    pub playback: Playback,
}

/// Work that has the machine to itself.
pub enum BackgroundJob {
    Request(Box<service::Request>),
    /// Asks what the compiler makes of a version of a variant that is in memory.
    Translate(CodeKey, Box<Variant>),
}

/// A spec, and the hash of one version of its code.
pub type CodeKey = (String, String);

/// What a background job came to.
pub enum Delivery {
    /// The service's reply, with the set-up that it was measured on.
    Reply(Box<Setup>, Box<Reply>),
    Translate(CodeKey, Result<Translation>),
}

/// One frame's kernel times, in the order of the set-up's variants. A round that was not timed has none.
#[derive(Clone)]
pub struct Tick {
    pub serial: u64,
    pub frame: usize,
    pub times: Vec<Option<f64>>,
    pub profile: Option<Arc<puffin::FrameData>>,
}

/// What the threads have to say, beyond the snapshots.
#[derive(Clone, Default)]
pub struct Status {
    pub source: Info,
    pub source_error: Option<Error>,
    /// Frames that the engine was too busy for.
    pub skipped: usize,
    /// A frame is between the capture thread and the engine.
    inferring: bool,
    pub model_error: Option<Error>,
    pub engine_error: Option<Error>,
    pub adapter: Option<Result<AdapterSummary>>,
    pub machine: Option<Machine>,
    /// Why each better adapter is not the one in use.
    pub passed_over: Vec<String>,
    /// Those of the other machine, if the race runs on one.
    pub far_adapters: Option<Vec<AdapterSummary>>,
    /// From another machine, a moving picture has one pixel in so many each way.
    pub thinning: usize,
    pub frames_per_second: f64,
    /// The share done and what is being done, while a background job runs.
    pub job: Option<(f32, String)>,
    is_cancelled: bool,
}

#[derive(Clone)]
struct Captured {
    /// What was asked for. The race ignores a frame once that has changed.
    origin: Reading,
    frame: Arc<Frame>,
}

/// What the threads leave for the window to read.
pub struct Shared {
    pub status: Mutex<Status>,
    pub history: Mutex<VecDeque<Tick>>,
    pub strip: Mutex<Strip>,
    pub deliveries: Mailbox<Result<Delivery>>,
    /// The machine that is wanted now, so that no other is waited for. There is none once the window has closed.
    place: Mutex<Option<Place>>,
    /// Wakes the window.
    wake: Box<dyn Fn() + Send + Sync>,
}

/// The threads stop when this is dropped.
pub struct Live {
    requests: [Mailbox<Request>; 3],
    jobs: Mailbox<BackgroundJob>,
    pub shared: Arc<Shared>,
}

impl Live {
    /// Starts the threads. `wake` is called whenever there is news.
    pub fn start(
        threads: &Threads,
        first: &Request,
        snapshots: Mailbox<Snapshot>,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        puffin::set_scopes_on(true);
        let shared = Arc::new(Shared {
            status: Mutex::default(),
            history: Mutex::default(),
            strip: Mutex::default(),
            deliveries: Mailbox::default(),
            place: Mutex::new(Some(first.place.clone())),
            wake: Box::new(wake),
        });
        let live = Self { requests: Default::default(), jobs: Mailbox::default(), shared };
        let [to_capture, to_infer, to_race] = live.requests.clone().map(|requests| Post {
            request: first.clone(),
            requests,
            shared: Arc::clone(&live.shared),
        });
        let (captured, masked) = (Mailbox::default(), Mailbox::default());
        let (outbox, downstream) = (captured.clone(), masked.clone());
        live.spawn(threads, "capture", move || capture::run(to_capture, &outbox, &downstream));
        let outbox = masked.clone();
        live.spawn(threads, "inference", move || inference::run(to_infer, &captured, &outbox));
        let jobs = live.jobs.clone();
        live.spawn(threads, "engine", move || racing::run(to_race, &masked, &jobs, &snapshots));
        live
    }

    fn spawn(&self, threads: &Threads, name: &'static str, work: impl FnOnce() + Send + 'static) {
        let shared = Arc::clone(&self.shared);
        let started = threads.spawn(name, move || {
            let ended = crate::error::contain(&format!("the {name} thread"), || {
                work();
                Ok(())
            });
            shared.report(|status| status.engine_error = ended.err());
        });
        if let Err(cause) = started {
            self.shared.report(|status| status.engine_error = Some(cause));
        }
    }

    /// Tells every thread what is wanted now.
    pub fn request(&self, request: &Request) {
        *self.shared.place.lock() = Some(request.place.clone());
        for mailbox in &self.requests {
            mailbox.put(request.clone());
        }
    }

    /// Has the engine thread do a job between two rounds.
    pub fn send(&self, job: BackgroundJob) {
        self.shared.report(|status| {
            status.job = Some((0.0, "starting".into()));
            status.is_cancelled = false;
        });
        self.jobs.put(job);
    }

    /// Stops the job that was last sent, which then delivers what it has.
    pub fn cancel(&self) {
        self.shared.status.lock().is_cancelled = true;
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.cancel();
        *self.shared.place.lock() = None;
    }
}

impl Shared {
    /// Changes the status, and wakes the window to show it.
    fn report(&self, change: impl FnOnce(&mut Status)) {
        change(&mut self.status.lock());
        (self.wake)();
    }
}

/// A thread's end of the line to the window.
struct Post {
    request: Request,
    requests: Mailbox<Request>,
    shared: Arc<Shared>,
}

impl Post {
    /// Takes in a new request, if one comes in time, and returns the one that it replaces.
    fn receive(&mut self, patience: Duration) -> Option<Request> {
        self.requests.wait(patience).map(|request| std::mem::replace(&mut self.request, request))
    }

    fn is_open(&self) -> bool {
        !self.requests.is_abandoned()
    }
}

impl Request {
    /// The window shows every frame in colour, and keeps the last ones so that a step back is quick.
    fn origin(&self) -> Reading {
        let planes = self.experiment.needs.planes && matches!(self.setup.source, Source::Path(_));
        Reading { needs: Needs { planes, ..Needs::WITH_PREVIOUS }, ..self.setup.reading(&self.experiment) }
    }

    fn is_from_a_camera(&self) -> bool {
        matches!(self.setup.source, Source::Camera(_))
    }
}
