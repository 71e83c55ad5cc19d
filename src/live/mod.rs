//! The threads round the engine: capture, then inference, then the race.
//!
//! Each hands its newest result to the next through a mailbox, so the window never waits.

mod capture;
mod contender;
mod inference;
pub mod profile;
mod racer;
mod snapshot;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use snapshot::{Entry, Ran, Snapshot};

use crate::data::{Frame, Size};
use crate::engine::Setup;
use crate::engine::bench::Options;
use crate::engine::probe::Probe;
use crate::engine::results::Report;
use crate::engine::tune::Tuning;
use crate::error::{Error, Result};
use crate::gpu::AdapterSummary;
use crate::mailbox::Mailbox;
use crate::source::{Info, Source};
use crate::variant::Experiment;

/// More than the main thread of a shader's trial has, so that what compiled there compiles here.
const STACK_BYTES: usize = 32 << 20;
/// How often an idle thread looks for new orders.
const IDLE_POLL: Duration = Duration::from_millis(30);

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
pub struct Order {
    /// Rises whenever the outputs would change.
    pub generation: u64,
    /// Rises when the user asks for whatever failed to be tried again.
    pub retries: u64,
    pub experiment: Arc<Experiment>,
    pub setup: Setup,
    pub view: usize,
    pub playback: Playback,
}

/// Work that has the machine to itself.
pub enum Errand {
    Bench(Setup, Options),
    Tune(Setup),
    Probe,
}

pub enum Delivery {
    Bench(Report),
    Tune(Tuning),
    Probe(Probe),
}

/// One frame's kernel times, in the order of the set-up's variants.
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
    pub frames_per_second: f64,
    /// The share done and what is being done, while an errand runs.
    pub errand: Option<(f32, String)>,
    pub cancel: bool,
}

#[derive(Clone)]
struct Captured {
    origin: (Source, Option<Size>),
    frame: Arc<Frame>,
}

pub struct Shared {
    pub status: Mutex<Status>,
    pub history: Mutex<VecDeque<Tick>>,
    pub deliveries: Mailbox<Result<Delivery>>,
    /// Wakes the window.
    wake: Box<dyn Fn() + Send + Sync>,
}

/// The threads stop when this is dropped. Nobody waits for them.
pub struct Live {
    orders: [Mailbox<Order>; 3],
    errands: Mailbox<Errand>,
    pub shared: Arc<Shared>,
}

impl Live {
    pub fn start(
        first: &Order,
        snapshots: Mailbox<Snapshot>,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        puffin::set_scopes_on(true);
        let shared = Arc::new(Shared {
            status: Mutex::default(),
            history: Mutex::default(),
            deliveries: Mailbox::default(),
            wake: Box::new(wake),
        });
        let live = Self { orders: Default::default(), errands: Mailbox::default(), shared };
        let (captured, masked) = (Mailbox::default(), Mailbox::default());
        let post = |index: usize| Post {
            order: first.clone(),
            orders: live.orders[index].clone(),
            shared: Arc::clone(&live.shared),
        };
        let (posts, errands) = ([0, 1, 2].map(post), live.errands.clone());
        let ([to_capture, to_infer, to_race], inbox, outbox, downstream) =
            (posts, captured.clone(), masked.clone(), masked.clone());
        live.spawn("capture", move || capture::run(to_capture, &captured, &downstream));
        live.spawn("inference", move || inference::run(to_infer, &inbox, &outbox));
        live.spawn("engine", move || racer::run(to_race, &masked, &errands, &snapshots));
        live
    }

    fn spawn(&self, name: &'static str, work: impl FnOnce() + Send + 'static) {
        let shared = Arc::clone(&self.shared);
        let started =
            std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(move || {
                let ended = crate::error::contain(&format!("the {name} thread"), || {
                    work();
                    Ok(())
                });
                shared.report(|status| status.engine_error = ended.err());
            });
        if let Err(cause) = started {
            self.shared.report(|status| {
                status.engine_error = Some(crate::error::failed!("cannot start the {name} thread: {cause}"))
            });
        }
    }

    pub fn order(&self, order: &Order) {
        for mailbox in &self.orders {
            mailbox.put(order.clone());
        }
    }

    pub fn send(&self, errand: Errand) {
        self.shared.report(|status| (status.errand, status.cancel) = (Some((0.0, "starting".into())), false));
        self.errands.put(errand);
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.shared.status.lock().cancel = true;
    }
}

impl Shared {
    fn report(&self, change: impl FnOnce(&mut Status)) {
        change(&mut self.status.lock());
        (self.wake)();
    }
}

/// A thread's end of the line to the window.
struct Post {
    order: Order,
    orders: Mailbox<Order>,
    shared: Arc<Shared>,
}

impl Post {
    /// Takes in a new order, if one comes in time, and returns the one that it replaces.
    fn receive(&mut self, patience: Duration) -> Option<Order> {
        self.orders.wait(patience).map(|order| std::mem::replace(&mut self.order, order))
    }

    fn is_open(&self) -> bool {
        !self.orders.is_abandoned()
    }
}

impl Order {
    fn origin(&self) -> (Source, Option<Size>) {
        (self.setup.source.clone(), self.setup.size)
    }
}
