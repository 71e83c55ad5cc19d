//! The most that a variant's device can do, measured apart from any race. Where a measurement fails there is no
//! ceiling, and `-v` says why.

use super::controls::{Controls, control};
use super::loaded::LoadedVariant;
use super::state::Engine;
use crate::data::{Array, DType, Job, OutputSpec, Params, Size, Task};
use crate::error::Result;
use crate::measure::Time;
use crate::measure::thresholds::rounds::{CONTROL_TRIES, TELLING_CALL};
use crate::runtime::{Batch, Workspace, arithmetic_task};

const MULTIPLY_ADDS_A_LANE: usize = 512;
/// From what a slow processor does in a moment to what fills the largest GPU.
const LANES: [usize; 4] = [1 << 12, 1 << 15, 1 << 18, 1 << 21];

/// f32 operations a second, with a multiply-add as two, where `like` runs and on as many threads.
pub fn arithmetic(engine: &mut Engine, like: &LoadedVariant) -> Option<f64> {
    let runtime = if like.is_on_a_device() { like.variant.runtime.name() } else { "" };
    let key = (runtime, like.device().into(), if like.is_threaded() { engine.threads } else { 1 });
    if let Some(&known) = engine.peaks.get(&key) {
        return known;
    }
    let mut kernel = arithmetic_kernel(like)?;
    let mut peak = None;
    for lanes in LANES {
        let (task, operations) = arithmetic_task(lanes, MULTIPLY_ADDS_A_LANE);
        let Some(time) = least_time(engine, &mut kernel, &mut Workspace::new(&task)) else { break };
        peak = Some((operations * 1e3 / time.ms()).max(peak.unwrap_or(0.0)));
        if time > TELLING_CALL {
            break;
        }
    }
    engine.peaks.insert(key, peak);
    peak
}

/// The time of a call that does nothing, on as many threads.
pub fn empty_launch(engine: &mut Engine, like: &LoadedVariant) -> Option<Time> {
    least_time(engine, &mut arithmetic_kernel(like)?, &mut Workspace::new(&arithmetic_task(256, 0).0))
}

/// Bytes a second of a copy that moves `bytes`, half of them in and half out.
pub fn bandwidth(engine: &mut Engine, like: &LoadedVariant, bytes: usize) -> Option<f64> {
    crate::memory::require(bytes).inspect_err(|cause| log::debug!("a copy is left out: {cause}")).ok()?;
    let shape = [bytes / 2048, 1024];
    let task = Task {
        job: Job::new(Size { width: 1, height: 1 }, &Params::default())
            .with("from", Array::of_words(&shape, 1)),
        outputs: vec![OutputSpec::new("to", DType::U8, &shape)],
        constants: Default::default(),
    };
    Some(bytes as f64 * 1e3 / copy_time(engine, like, Workspace::new(&task))?.ms())
}

/// The best time of a copy of the workspace's arrays, where `like` runs.
pub fn copy_time(engine: &mut Engine, like: &LoadedVariant, workspace: Workspace) -> Option<Time> {
    let workspaces = &mut vec![workspace];
    let mut copy = Controls { engine, workspaces, is_cold: false }.fastest_copy(like, 0)?;
    least_time(engine, &mut copy.loaded, &mut workspaces[copy.workspace])
}

fn arithmetic_kernel(like: &LoadedVariant) -> Option<LoadedVariant> {
    let code = if like.conditions.has_own_device {
        like.code()?.arithmetic()
    } else {
        like.variant.runtime.arithmetic()
    };
    Some(control("arithmetic", like.variant.runtime, code?, like.is_threaded()))
}

/// Other work only ever slows a call, so a ceiling goes by the best of several.
fn least_time(engine: &mut Engine, kernel: &mut LoadedVariant, workspace: &mut Workspace) -> Option<Time> {
    let mut measure = || -> Result<Time> {
        let mut least = kernel.call(engine, workspace)?.kernel();
        kernel.study(engine, workspace)?;
        for _ in 0..CONTROL_TRIES {
            let batch = kernel.lengthened(engine, Batch { warm_ups: 0, ..Batch::hot(least) });
            least = least.min(kernel.sample_resident(engine, workspace, batch)?.kernel());
        }
        Ok(least)
    };
    measure().inspect_err(|cause| log::debug!("the ceiling `{}` is left out: {cause}", kernel.label)).ok()
}
