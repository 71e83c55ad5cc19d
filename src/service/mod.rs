//! The engine as a service: a [`Request`] goes in, and [`Event`]s and then a [`Reply`] come out.
//!
//! The commands, the window and `kernelscope serve` are all clients of this, and so can your program be.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use kernelscope::Registry;
//! use kernelscope::service::{self, Action, Reply, Request};
//!
//! let mut request = Request { action: Action::Bench, ..Request::default() };
//! request.setup.experiment = "stencil".into();
//! request.setup.variants = vec!["cpu-indexed".into(), "cpu-simd".into()];
//! request.options.seconds = Some(0.1);
//! let image: Vec<f32> = (0..48 * 64).map(|index| (index % 7) as f32).collect();
//! request.arrays.insert("image", &[48, 64], &image)?;
//!
//! let reply = service::run(&Registry::built_in(), &request, &mut |_event| ControlFlow::Continue(()))?;
//! let Reply::Bench(report) = reply else { unreachable!() };
//! println!("{}", report.races[0].answer.sentence);
//! assert!(report.results.iter().all(|result| result.width == 64 && result.accuracy.passed));
//! # Ok::<(), kernelscope::Error>(())
//! ```
//!
//! Requests, events and replies are plain data, whose JSON `docs/service.md` describes. They gain fields from
//! release to release, so start a request from its `Default`. Shaders' files, C, OpenCL, CUDA and libraries
//! run in another process; see [`Registry::with_worker_program`].

mod actions;
mod arrays;
mod check;
#[doc(hidden)]
pub mod far;
pub(crate) mod footage;
mod gate;
mod live;
mod messages;
mod revision;
mod scan;
pub(crate) mod serve;
mod session;

use std::ops::ControlFlow;

pub use arrays::Arrays;
#[cfg(feature = "window")]
pub(crate) use live::LiveSession;
pub use messages::{
    Action, Answered, Checked, CheckedVariant, Event, Reply, Request, Ruling, Scan, ScannedVariant, Survey,
};
pub(crate) use session::Events;

use self::session::Session;
pub use crate::compare::{Accuracy, Limits, Metric};
pub use crate::data::{FrameName, FrameRange, Size};
pub use crate::engine::coverage::{Coverage, FrameResult};
pub use crate::engine::explain::Explanation;
#[doc(hidden)]
pub use crate::engine::live::{PASS_MARK, SavedText, Snapshot, VariantState, Wishes};
pub use crate::engine::machine::Machine;
pub use crate::engine::options::Options;
pub use crate::engine::results::{Answer, Cache, Measurement, Participating, Race, Report};
use crate::engine::state::Engine;
pub use crate::engine::sweep::Sweep;
#[doc(hidden)]
pub use crate::engine::sweep::{BUILT_IN_PREFIX, series};
pub use crate::engine::tune::Tuning;
use crate::error::{Result, contain};
use crate::experiments::Registry;
pub use crate::measure::{Ratio, Summary, Verdict};
pub use crate::probe::Probe;
pub use crate::report::change::Change;
pub use crate::runtime::{Hardware, Translation};
pub use crate::setup::Setup;
pub use crate::source::Source;

/// Carries out a request, on this thread, with the experiments of `registry`.
///
/// `events` is called between the timed parts of the work. When it returns [`ControlFlow::Break`] the work is
/// cancelled, and the reply has whatever was found until then. A kernel that is wrong or slow is no error: the
/// reply says so.
pub fn run(
    registry: &Registry,
    request: &Request,
    events: &mut dyn FnMut(Event) -> ControlFlow<()>,
) -> Result<Reply> {
    run_with(&mut None, registry, request, events)
}

/// The same, with the devices that an earlier request has left open, if it asked for the same hardware.
fn run_with(
    engine: &mut Option<Engine>,
    registry: &Registry,
    request: &Request,
    events: Events,
) -> Result<Reply> {
    if !request.on.is_empty() {
        return contain("the race on other machines", || far::fleet::run(registry, request, events));
    }
    contain("the engine", || {
        let experiments = actions::experiments_for(request, registry)?;
        let earlier = engine.take();
        let engine = engine.insert(session::engine_for(&request.setup, earlier)?);
        actions::carry_out(Session { engine, request, frozen: None, events }, &experiments)
    })
}

/// The processor and the system. No adapter is opened, since a broken driver could end this process.
pub(crate) fn this_machine() -> Result<Machine> {
    Ok(Machine::of(&mut Engine::new(&Hardware::default())?))
}

/// The variant that a spec names, as its files are now.
#[cfg(feature = "window")]
pub(crate) fn read_variant(experiment: &crate::variant::Experiment, spec: &str) -> Result<crate::Variant> {
    Ok(crate::engine::loaded::LoadedVariant::resolve(experiment, spec)?.variant)
}
