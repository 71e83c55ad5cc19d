//! The most that a variant's device can do, measured apart from any race.

use std::collections::HashMap;

use super::batches::hot_batch;
use super::controls::{Control, ceiling_of, control};
use super::{Engine, LoadedVariant, Start};
use crate::data::{Array, DType, Job, OutputSpec, Params, Size, Task};
use crate::runtime::{Batch, Processor, Workspace, arithmetic_task};

const ROUNDS: usize = 512;
/// From what a slow processor does in a moment to what fills the largest GPU.
const LANES: [usize; 4] = [1 << 12, 1 << 15, 1 << 18, 1 << 21];
/// A call this long has its launch and its threads' waking behind it.
const TELLING_MS: f64 = 1.5;
const TRIES: usize = 5;

/// Operations a second, by runtime, device and threads. Each is measured once.
pub(super) type Peaks = HashMap<(&'static str, String, usize), Option<f64>>;

/// f32 operations a second, with a multiply-add as two. The variant must have run.
pub(super) fn arithmetic(engine: &mut Engine, like: &LoadedVariant) -> Option<f64> {
    let runtime = if like.variant.processor() == Processor::Cpu { "" } else { like.variant.runtime.name() };
    let key = (runtime, like.device().into(), if like.is_threaded() { engine.threads() } else { 1 });
    if let Some(&known) = engine.peaks.get(&key) {
        return known;
    }
    let mut kernel = arithmetic_kernel(like)?;
    let mut peak = None;
    for lanes in LANES {
        let (task, operations) = arithmetic_task(lanes, ROUNDS);
        let Some(time) = quickest(engine, &mut kernel, &task) else { break };
        peak = Some((operations * 1e3 / time).max(peak.unwrap_or(0.0)));
        if time > TELLING_MS {
            break;
        }
    }
    engine.peaks.insert(key, peak);
    peak
}

/// Milliseconds for a call that does nothing, on as many threads.
pub(super) fn empty_launch(engine: &mut Engine, like: &LoadedVariant) -> Option<f64> {
    quickest(engine, &mut arithmetic_kernel(like)?, &arithmetic_task(256, 0).0)
}

/// Bytes a second of a copy that moves `bytes`, half of them in and half out.
pub(super) fn bandwidth(engine: &mut Engine, like: &LoadedVariant, bytes: usize) -> Option<f64> {
    crate::memory::require(bytes).ok()?;
    let shape = [bytes / 2048, 1024];
    let task = Task {
        job: Job::new(Size { width: 1, height: 1 }, &Params::default())
            .with("from", Array::of_words(&shape, 1)),
        outputs: vec![OutputSpec::new("to", DType::U8, &shape)],
        constants: Default::default(),
    };
    let workspaces = &mut vec![Workspace::new(&task)];
    let ceiling = ceiling_of(like, &task, &workspaces[0].outputs);
    let mut copy = Control::fastest(engine, like.variant.runtime, ceiling, workspaces, 0)?;
    let time =
        least_time(engine, &mut copy.variant, &mut workspaces[copy.workspace], copy.estimate.kernel())?;
    Some(bytes as f64 * 1e3 / time)
}

fn arithmetic_kernel(like: &LoadedVariant) -> Option<LoadedVariant> {
    let code = match like.own_device() {
        Some(_) => like.variant.code.as_ref().ok()?.arithmetic(),
        None => like.variant.runtime.arithmetic(),
    };
    Some(control("arithmetic", like.variant.runtime, code?, like.is_threaded()))
}

fn quickest(engine: &mut Engine, kernel: &mut LoadedVariant, task: &Task) -> Option<f64> {
    let workspace = &mut Workspace::new(task);
    let first = kernel.sample(engine, workspace, Start::AsLeft, Batch::ONCE).ok()?;
    least_time(engine, kernel, workspace, first.kernel())
}

/// Other work only ever slows a call, so a ceiling goes by the best.
fn least_time(
    engine: &mut Engine,
    kernel: &mut LoadedVariant,
    workspace: &mut Workspace,
    mut least: f64,
) -> Option<f64> {
    kernel.study(engine, workspace).ok()?;
    for _ in 0..TRIES {
        let batch = kernel.lengthened(engine, Batch { warm_ups: 0, ..hot_batch(least) });
        least = least.min(kernel.sample_resident(engine, workspace, batch).ok()?.kernel());
    }
    Some(least)
}
