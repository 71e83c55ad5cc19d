//! Finds a kernel whose device is still at work when its own code says that it has finished. Its
//! outputs are right, since the readback waits, but that is also where its time goes. Also finds one
//! that does its work in its transfers outright.

use std::time::Duration;

use super::batches::hot_batch;
use super::judge::{Call, Fault, Judge};
use super::{Engine, LoadedVariant, Start};
use crate::measure::format;
use crate::runtime::{Batch, Workspace};

const TRIES: usize = 8;
/// Less is within what waking up costs.
const LEAST_MS: f64 = 0.1;

/// Holds a readback straight after a batch against one after a rest, which only work in the
/// background makes quicker.
pub(super) fn require_a_true_wait(
    engine: &mut Engine,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    kernel_ms: f64,
) -> Result<(), Fault> {
    if variant.own_device().is_none() {
        return Ok(());
    }
    // Work that is not waited for piles up over a batch.
    let batch = Batch { warm_ups: 0, ..hot_batch(kernel_ms) };
    let [mut at_once, mut rested] = [f64::INFINITY; 2];
    for _ in 0..TRIES {
        at_once = at_once.min(variant.readback_after(engine, workspace, batch, Duration::ZERO)?);
        let rest = Duration::from_secs_f64(at_once.max(0.0) * 2e-3);
        rested = rested.min(variant.readback_after(engine, workspace, batch, rest)?);
        if at_once < 2.0 * rested || at_once - rested < LEAST_MS.max(batch.calls as f64 * kernel_ms / 4.0) {
            return Ok(());
        }
    }
    let [at_once, rested] = [at_once, rested].map(format::time);
    Err(Fault::Wrong(format!(
        "it was still working after it returned: its readback takes {at_once} at once, and {rested} after a rest; wait for its device in `synchronize`"
    )))
}

/// Sends a new frame there and back with no call in between, which must not give that frame's answer.
pub(super) fn require_work_in_the_call(
    engine: &mut Engine,
    judge: &mut Judge,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let [first, twin, ..] = judge.frames else { return Ok(()) };
    let is_an_input = twin
        .want
        .arrays
        .values()
        .any(|want| twin.task.job.inputs.values().any(|input| input.bytes() == want.bytes()));
    if variant.own_device().is_none() || is_an_input || twin.task.list().is_some() {
        return Ok(());
    }
    let mut given = Vec::new();
    for frame in [1, 0] {
        judge.require(engine, variant, workspace, Call::single(frame, Start::AsLeft, ""))?;
        given.push(workspace.outputs.digest());
    }
    workspace.overwrite_inputs(&twin.task);
    let has_answered =
        variant.transfer_alone(engine, workspace).is_ok() && workspace.outputs.digest() == given[0];
    if has_answered && given[0] != given[1] && first.want.digest() != twin.want.digest() {
        return Err(Fault::Wrong(
            "it gives a new frame's answer without being run, so its upload or its download does the work"
                .into(),
        ));
    }
    judge.require(engine, variant, workspace, Call::single(0, Start::Poisoned, "")).map(drop)
}
