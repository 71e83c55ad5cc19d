//! Finds a kernel that does less on a frame that it has seen. A batch repeats its frame, so such a
//! kernel's times would not hold for a new one.

use super::judge::Fault;
use super::phases::Start;
use super::{Engine, LoadedVariant};
use crate::data::Task;
use crate::measure::{Summary, format, kernel_times};
use crate::runtime::{Batch, Workspace};
use crate::variant::Experiment;

const NEW_FRAMES: usize = 16;
/// Beyond this a call is timed well enough for one frame to clear it.
const SLOW_CALL_MS: f64 = 100.0;
/// A branch predictor learns a small frame too, but cannot save more than this on one.
const PREDICTOR_MS: f64 = 0.15;
/// Clocks are too coarse for less.
const LEAST_MS: f64 = 0.002;

/// Shows it each of some new frames three times, and holds the first call's time against the last's.
/// Everything round the two calls is the same, so the caches are no excuse.
pub(super) fn require_even_work(
    engine: &mut Engine,
    experiment: &Experiment,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    task: &Task,
) -> Result<(), Fault> {
    let mut new = Vec::new();
    let mut repeated = Vec::new();
    loop {
        // Never the shift of a twin, nor of a frame that this kernel was shown before.
        let shift = 3 + variant.calls() % 1021;
        let mut call = || {
            workspace.overwrite_inputs(&experiment.shifted(task, shift));
            variant.sample(engine, workspace, Start::AsLeft, Batch::ONCE)
        };
        new.push(call()?);
        call()?;
        repeated.push(call()?);
        let [new, repeated] = [&new, &repeated].map(|samples| Summary::of(kernel_times(samples)));
        let frames = new.samples.len();
        // Noise only ever slows a call, so the quickest new frame has the last word.
        let usual_repeat = if frames < NEW_FRAMES { repeated.min } else { repeated.median };
        if !is_gap(new.min, usual_repeat) && (frames > 1 || repeated.min > SLOW_CALL_MS) {
            return Ok(());
        }
        if frames == NEW_FRAMES {
            let [new, repeated] = [new.median, repeated.median].map(format::time);
            return Err(Fault::Wrong(format!(
                "it does less on a repeated frame: {repeated}, against {new} on a new one"
            )));
        }
    }
}

fn is_gap(new: f64, repeated: f64) -> bool {
    let saved = new - repeated;
    (saved > PREDICTOR_MS && new > 1.2 * repeated) || (saved > LEAST_MS && new > 4.0 * repeated)
}
