//! Finds a kernel on a device whose work is not inside its timed call.
//!
//! There are two ways. Its code may say that the device has finished while it is still at work; the outputs are
//! right, because the readback waits, but the kernel's time then goes into the readback. Or it may do the work
//! in its upload or its download outright. Shaders can do neither, since their transfers and waits are ours.

use super::judge::{Call, Fault, Judge};
use super::loaded::LoadedVariant;
use super::repeats::{Work, require_even_work};
use super::state::Engine;
use crate::measure::Time;
use crate::measure::thresholds::shortcuts::*;
use crate::runtime::phases::Start;
use crate::runtime::{Batch, Workspace};

/// Looks for every known way in which a kernel with right outputs can seem quicker than it is. `call` is its time.
pub fn require_a_true_time(
    engine: &mut Engine,
    judge: &mut Judge,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    call: Time,
) -> Result<Work, Fault> {
    if variant.conditions.has_own_device {
        require_a_true_wait(engine, variant, workspace, call)?;
        require_work_in_the_call(engine, judge, variant, workspace)?;
    }
    require_even_work(engine, judge.experiment, variant, workspace, &judge.frames[0].task)
}

/// Times a readback straight after a batch against one after a rest. Only work that is still going on makes
/// the first much slower.
fn require_a_true_wait(
    engine: &mut Engine,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    call: Time,
) -> Result<(), Fault> {
    // Work that is not waited for piles up over a batch.
    let batch = Batch { warm_ups: 0, ..Batch::hot(call) };
    let least_delay = LEAST_READBACK_DELAY.max(call * batch.calls as f64 / 4.0);
    let mut readback_after =
        |rest| variant.with_phases(engine, workspace, |phases| phases.readback_after(batch, rest));
    let [mut at_once, mut rested] = [Time::FOREVER; 2];
    for _ in 0..READBACK_TRIES {
        at_once = at_once.min(readback_after(Time::ZERO)?);
        rested = rested.min(readback_after(at_once.max(Time::ZERO) * 2.0)?);
        if at_once < rested * 2.0 || at_once - rested < least_delay {
            return Ok(());
        }
    }
    Err(Fault::Wrong(format!(
        "it was still working after it returned: its readback takes {at_once} at once, and {rested} after a rest; wait for its device in `synchronize`"
    )))
}

/// Sends a new frame there and back with no call in between, which must not give that frame's answer.
fn require_work_in_the_call(
    engine: &mut Engine,
    judge: &mut Judge,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let [first, twin, ..] = judge.frames else { return Ok(()) };
    let inputs = &twin.task.job.inputs;
    let answer_is_an_input =
        twin.want.arrays.values().any(|want| inputs.values().any(|input| input.bytes() == want.bytes()));
    if answer_is_an_input || twin.task.list().is_some() {
        return Ok(());
    }
    let mut digest_on = |frame| {
        judge
            .require(engine, variant, workspace, Call::single(frame, Start::AsLeft, ""))
            .map(|_| workspace.outputs.digest())
    };
    let on_the_twin = digest_on(1)?;
    let answers_differ = on_the_twin != digest_on(0)? && first.want.digest() != twin.want.digest();
    workspace.overwrite_inputs(&twin.task);
    let transferred = variant.with_phases(engine, workspace, |phases| phases.transfer_alone());
    if answers_differ && transferred.is_ok() && workspace.outputs.digest() == on_the_twin {
        let how =
            "it gives a new frame's answer without being run, so its upload or its download does the work";
        return Err(Fault::Wrong(how.into()));
    }
    judge.require(engine, variant, workspace, Call::FIRST).map(drop)
}
