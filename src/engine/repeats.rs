//! Finds a kernel that does less on a frame that it has seen before, as one that caches its results does.
//!
//! Such a kernel's outputs are right, but a batch repeats its frame, so its times would not hold for a video.
//! It is shown new frames, and its first call on each is timed against a later one. Two honest things look
//! alike, and are excused: a branch predictor learns a small frame, and a kernel that can stop early may
//! simply have less to do on the user's frame than on others.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::judge::{Fault, TWIN_SHIFT};
use super::loaded::LoadedVariant;
use super::state::Engine;
use crate::data::Task;
use crate::error::Result;
use crate::measure::thresholds::device::REST;
use crate::measure::thresholds::shortcuts::*;
use crate::measure::{Sample, Summary, Time, kernel_times};
use crate::runtime::phases::Start;
use crate::runtime::{Batch, Workspace};
use crate::variant::Experiment;

/// How an honest kernel's time goes with its frame.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Even,
    /// It is quicker on the user's frame than on like ones, as a search that can stop early may be.
    ByContent,
}

/// Fails if the kernel is quicker on a frame for having seen it. `task` is the frame that is raced.
pub fn require_even_work(
    engine: &mut Engine,
    experiment: &Experiment,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    task: &Task,
) -> Result<Work, Fault> {
    variant.study(engine, workspace)?;
    if variant.drives_a_gpu() {
        require_work_without_an_upload(engine, variant, workspace)?;
    }
    // A device may be quicker just for having worked a moment ago. After a rest, all calls find it alike.
    let rest = if variant.ramp(engine).is_seen { REST } else { Time::ZERO };
    match (Comparison { engine, experiment, task, rest }).run(variant, workspace) {
        Err(Fault::Wrong(_)) if rest == Time::ZERO && variant.is_on_a_device() => {
            // The device may have a ramp that its study missed, or be threads that a busy machine was slow to spread
            // over its cores. The second try needs a kernel that has seen nothing.
            let unused = &mut variant.fresh();
            let workspace = &mut Workspace::new(task);
            unused.call(engine, workspace)?;
            unused.study(engine, workspace)?;
            Comparison { engine, experiment, task, rest: REST }.run(unused, workspace)
        }
        found => found,
    }
}

/// Code that drives its device knows when it is given a frame, and could work only then.
fn require_work_without_an_upload(
    engine: &mut Engine,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let [mut uploaded, mut resident] = [Time::FOREVER; 2];
    for rest in [Time::ZERO, REST, REST, REST] {
        uploaded = uploaded.min(lone_call(engine, variant, workspace, rest)?.kernel());
        engine.clock.sleep(rest);
        let again = variant.sample_resident(engine, workspace, Batch::ONCE)?;
        resident = without_the_launch(again, variant).kernel();
        if uploaded < resident * UPLOAD_GAP + UPLOAD_SLACK {
            return Ok(());
        }
    }
    Err(Fault::Wrong(format!(
        "it does less on a repeated frame: {resident}, against {uploaded} after an upload"
    )))
}

/// One call after a rest.
fn lone_call(
    engine: &mut Engine,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    rest: Time,
) -> Result<Sample> {
    engine.clock.sleep(rest);
    Ok(without_the_launch(variant.call(engine, workspace)?, variant))
}

/// A launch that costs more than the kernel would hide what the kernel saves.
fn without_the_launch(sample: Sample, variant: &LoadedVariant) -> Sample {
    Sample { launch: variant.timing().launch, ..sample }
}

/// Times calls on new frames against calls on seen ones, each after the same `rest`.
struct Comparison<'a> {
    engine: &'a mut Engine,
    experiment: &'a Experiment,
    task: &'a Task,
    rest: Time,
}

impl Comparison<'_> {
    /// For each new frame there are three timed calls: the first on that frame, one after a batch on it, and
    /// one on the raced frame. Each has its inputs written just before, so the caches favour none of them.
    fn run(&mut self, variant: &mut LoadedVariant, workspace: &mut Workspace) -> Result<Work, Fault> {
        let shifts = unseen_shifts(self.task);
        let excused = if variant.runs_on_the_cpu() { PREDICTORS_SAVING } else { DEVICES_SAVING };
        let [mut new, mut repeated, mut raced] = [const { Vec::new() }; 3];
        for (index, &shift) in shifts.iter().enumerate() {
            let shifted = self.experiment.shifted(self.task, shift)?;
            new.push(self.call_on(&shifted, variant, workspace)?);
            variant.sample(self.engine, workspace, Start::AsLeft, Batch::hot(new[index].wall))?;
            repeated.push(self.call_on(&shifted, variant, workspace)?);
            raced.push(self.call_on(self.task, variant, workspace)?);

            let [new, repeated, raced] =
                [&new, &repeated, &raced].map(|samples| Summary::of(kernel_times(samples)));
            let is_last = index + 1 == shifts.len();
            // Noise only ever slows a call, so a single quick first call clears the kernel.
            let saves = |seen: &Summary, gap| {
                is_saving(new.min, if is_last { seen.median } else { seen.min }, gap, excused)
            };
            let saves_on_a_repeat = saves(&repeated, SAME_FRAME_GAP);
            if !saves_on_a_repeat && !saves(&raced, RACED_FRAME_GAP) {
                if index > 0 || repeated.min > WELL_TIMED_CALL.ms() {
                    let is_quicker = is_saving(raced.min, repeated.min, RACED_FRAME_GAP, excused);
                    return Ok(if is_quicker { Work::ByContent } else { Work::Even });
                }
            } else if is_last {
                let seen = if saves_on_a_repeat { repeated } else { raced };
                let halfway = Time::from_ms((new.min * seen.median).sqrt());
                if !saves_on_a_repeat && self.is_quick_at_first_sight(variant, &shifted, halfway)? {
                    return Ok(Work::ByContent);
                }
                let times = format!("{}, against {} on a new one", seen.time(), new.time());
                return Err(Fault::Wrong(format!("it does less on a repeated frame: {times}")));
            }
        }
        Ok(Work::Even)
    }

    fn call_on(
        &mut self,
        task: &Task,
        variant: &mut LoadedVariant,
        workspace: &mut Workspace,
    ) -> Result<Sample> {
        workspace.overwrite_inputs(task);
        lone_call(self.engine, variant, workspace, self.rest)
    }

    /// Whether the raced frame is simply less work than the others: a new instance of the kernel, which has
    /// run only on `other`, takes under `limit` on it. One bit is changed, in case a cache outlives instances.
    fn is_quick_at_first_sight(
        &mut self,
        variant: &LoadedVariant,
        other: &Task,
        limit: Time,
    ) -> Result<bool> {
        for turn in 1..=FIRST_SIGHTS {
            let mut unused = variant.fresh();
            let workspace = &mut Workspace::new(other);
            let first = unused.call(self.engine, workspace)?;
            unused.sample(self.engine, workspace, Start::AsLeft, Batch::hot(first.kernel()))?;
            unused.study(self.engine, workspace)?;
            workspace.overwrite_inputs(self.task);
            for array in workspace.task.job.inputs.values_mut().map(Arc::make_mut) {
                if let Some(at) = array.bytes().len().checked_sub(turn * array.dtype().size()) {
                    array.bytes_mut()[at] ^= 1;
                }
            }
            if lone_call(self.engine, &mut unused, workspace, self.rest)?.kernel() < limit {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Shifts that each give another frame, and neither the task nor its twin. There are none if the frame is too
/// small to have enough of them to tell a saving from noise.
fn unseen_shifts(task: &Task) -> Vec<usize> {
    // A Rust kernel's statics outlive its races, so each search goes on where the last one ended.
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let period = task.job.inputs.values().map(|array| array.rows()).max().unwrap_or(0);
    let choices = period.saturating_sub(TWIN_SHIFT + 1);
    let count = if choices < 4 { 0 } else { choices.min(NEW_FRAMES) };
    let first = NEXT.fetch_add(count, Ordering::Relaxed);
    (first..first + count).map(|turn| TWIN_SHIFT + 1 + turn % choices).collect()
}

/// Whether the second time is shorter by the factor `gap`, and by more than is `excused`.
fn is_saving(slow_ms: f64, quick_ms: f64, gap: f64, excused: Time) -> bool {
    let saved = Time::from_ms(slow_ms - quick_ms);
    (saved > excused && slow_ms > gap * quick_ms)
        || (saved > LEAST_SAVING && slow_ms > BEYOND_A_PREDICTOR * quick_ms)
}
