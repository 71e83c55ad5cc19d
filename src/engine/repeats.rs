//! Finds a kernel that does less on a frame that it has seen. A batch repeats its frame, so such a
//! kernel's times would not hold for a new one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::batches::hot_batch;
use super::device::REST;
use super::judge::{Fault, TWIN_SHIFT};
use super::phases::Start;
use super::{Engine, LoadedVariant};
use crate::data::Task;
use crate::measure::{Sample, Summary, format, kernel_times};
use crate::runtime::{Batch, Workspace};
use crate::variant::Experiment;

const NEW_FRAMES: usize = 16;
/// Beyond this a call is timed well enough for one frame to clear it.
const SLOW_CALL_MS: f64 = 100.0;
/// A branch predictor learns a small frame too, but cannot save more than this on one.
const PREDICTOR_MS: f64 = 0.15;
/// Clocks are too coarse for less.
const LEAST_MS: f64 = 0.002;
/// A first sight is a single call, which noise may have slowed.
const FIRST_SIGHTS: usize = 3;
/// How much longer a first call may take than a later one on the same frame.
const SAME_FRAME_GAP: f64 = 1.2;
/// And than a call on the raced frame, whose content lies otherwise against blocks and borders.
const RACED_FRAME_GAP: f64 = 1.5;
/// And than a call with no upload before it, which finds its arrays in the device's cache.
const UPLOAD_GAP: f64 = 3.0;
const UPLOAD_MS: f64 = 0.05;

/// How an honest kernel's time goes with its frame.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Work {
    Even,
    /// As where it can stop early.
    ByContent,
}

/// Shows it some new frames, each as often as a round would, and holds the first call's time
/// against the last's, and against the raced frame's. Everything round the three calls is the same,
/// so the caches are no excuse.
pub(super) fn require_even_work(
    engine: &mut Engine,
    experiment: &Experiment,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    task: &Task,
) -> Result<Work, Fault> {
    variant.study(engine, workspace)?;
    require_work_without_an_upload(engine, variant, workspace)?;
    // A device may be quicker just for having worked a moment ago. After a rest, all calls find it alike.
    let rest = if variant.ramp(engine).is_seen { REST } else { Duration::ZERO };
    match compare_calls(engine, experiment, variant, workspace, task, rest) {
        Err(Fault::Wrong(_)) if rest.is_zero() && !variant.runs_on_the_cpu() => {
            // This instance has seen the new frames by now.
            let (unused, workspace) = (&mut variant.fresh(), &mut Workspace::new(task));
            unused.sample(engine, workspace, Start::AsLeft, Batch::ONCE)?;
            unused.study(engine, workspace)?;
            compare_calls(engine, experiment, unused, workspace, task, REST)
        }
        found => found,
    }
}

/// Code that drives its own device knows when it is given a frame, and could work only then.
fn require_work_without_an_upload(
    engine: &mut Engine,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    if !variant.drives_its_own_gpu() {
        return Ok(());
    }
    let [mut uploaded, mut resident] = [f64::INFINITY; 2];
    for rest in [Duration::ZERO, REST, REST, REST] {
        uploaded = uploaded.min(lone_call(engine, variant, workspace, rest)?.kernel());
        engine.clock.sleep(rest);
        let again = variant.sample_resident(engine, workspace, Batch::ONCE)?;
        resident = Sample { launch: variant.timing().launch_ms(), ..again }.kernel();
        if uploaded < UPLOAD_GAP * resident + UPLOAD_MS {
            return Ok(());
        }
    }
    let [resident, uploaded] = [resident, uploaded].map(format::time);
    Err(Fault::Wrong(format!(
        "it does less on a repeated frame: {resident}, against {uploaded} after an upload"
    )))
}

/// One call after a rest. A launch that costs more than the kernel would hide what that saves.
fn lone_call(
    engine: &mut Engine,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    rest: Duration,
) -> Result<Sample, Fault> {
    engine.clock.sleep(rest);
    let sample = variant.sample(engine, workspace, Start::AsLeft, Batch::ONCE)?;
    Ok(Sample { launch: variant.timing().launch_ms(), ..sample })
}

fn compare_calls(
    engine: &mut Engine,
    experiment: &Experiment,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    task: &Task,
    rest: Duration,
) -> Result<Work, Fault> {
    let shifts = unseen_shifts(task);
    let all_frames = shifts.len();
    let has_predictor = variant.runs_on_the_cpu();
    let mut samples = [const { Vec::new() }; 3];
    for (frames, shift) in (1..).zip(shifts) {
        let shifted = experiment.shifted(task, shift)?;
        workspace.overwrite_inputs(&shifted);
        let first = lone_call(engine, variant, workspace, rest)?;
        variant.sample(engine, workspace, Start::AsLeft, hot_batch(first.wall))?;
        workspace.overwrite_inputs(&shifted);
        let repeat = lone_call(engine, variant, workspace, rest)?;
        workspace.overwrite_inputs(task);
        let taken = [first, repeat, lone_call(engine, variant, workspace, rest)?];
        samples.iter_mut().zip(taken).for_each(|(samples, sample)| samples.push(sample));

        let [new, repeated, raced] = samples.each_ref().map(|samples| Summary::of(kernel_times(samples)));
        // Noise only ever slows a call, so the quickest new frame has the last word.
        let shortcut =
            [(&repeated, SAME_FRAME_GAP), (&raced, RACED_FRAME_GAP)].into_iter().find(|(seen, gap)| {
                is_gap(new.min, if frames < all_frames { seen.min } else { seen.median }, *gap, has_predictor)
            });
        match shortcut {
            None if frames > 1 || repeated.min > SLOW_CALL_MS => {
                let is_quicker = is_gap(raced.min, repeated.min, RACED_FRAME_GAP, has_predictor);
                return Ok(if is_quicker { Work::ByContent } else { Work::Even });
            }
            Some((seen, gap)) if frames == all_frames => {
                let halfway = (new.min * seen.median).sqrt();
                if gap == RACED_FRAME_GAP
                    && is_quick_at_first_sight(engine, variant, [task, &shifted], halfway, rest)?
                {
                    return Ok(Work::ByContent);
                }
                let [new, seen] = [new.median, seen.median].map(format::time);
                return Err(Fault::Wrong(format!(
                    "it does less on a repeated frame: {seen}, against {new} on a new one"
                )));
            }
            _ => {}
        }
    }
    Ok(Work::Even)
}

/// Whether the raced frame is simply less work than the others: a new instance of the kernel, which has
/// run only on `other`, takes under `limit_ms` on it. One bit is changed, for a cache that outlives instances.
fn is_quick_at_first_sight(
    engine: &mut Engine,
    variant: &LoadedVariant,
    [task, other]: [&Task; 2],
    limit_ms: f64,
    rest: Duration,
) -> Result<bool, Fault> {
    for turn in 1..=FIRST_SIGHTS {
        let (mut unused, workspace) = (variant.fresh(), &mut Workspace::new(other));
        let first = unused.sample(engine, workspace, Start::AsLeft, Batch::ONCE)?;
        unused.sample(engine, workspace, Start::AsLeft, hot_batch(first.kernel()))?;
        unused.study(engine, workspace)?;
        workspace.overwrite_inputs(task);
        for array in workspace.task.job.inputs.values_mut().map(Arc::make_mut) {
            let lowest = array.bytes().len().checked_sub(turn * array.dtype().size());
            if let Some(at) = lowest {
                array.bytes_mut()[at] ^= 1;
            }
        }
        if lone_call(engine, &mut unused, workspace, rest)?.kernel() < limit_ms {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Shifts that each give another frame, and neither the task nor its twin. None if they are too few
/// to tell a gap from noise.
fn unseen_shifts(task: &Task) -> Vec<usize> {
    // A Rust kernel's statics outlive its races, so each probe goes on where the last one ended.
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let period = task.job.inputs.values().map(|array| array.rows()).max().unwrap_or(0);
    let choices = period.saturating_sub(TWIN_SHIFT + 1);
    let count = if choices < 4 { 0 } else { choices.min(NEW_FRAMES) };
    let first = NEXT.fetch_add(count, Ordering::Relaxed);
    (first..first + count).map(|turn| TWIN_SHIFT + 1 + turn % choices).collect()
}

fn is_gap(new: f64, seen: f64, gap: f64, has_predictor: bool) -> bool {
    let saved = new - seen;
    let excused = if has_predictor { PREDICTOR_MS } else { 5.0 * LEAST_MS };
    (saved > excused && new > gap * seen) || (saved > LEAST_MS && new > 4.0 * seen)
}
