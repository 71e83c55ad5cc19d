//! Finds a kernel whose device is still at work when its own code says that it has finished. Its
//! outputs are right, since the readback waits, but that is also where its time goes.

use std::time::Duration;

use super::judge::Fault;
use super::{Engine, LoadedVariant, rounds};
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
    let batch = Batch { warm_ups: 0, ..rounds::hot_batch(kernel_ms) };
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
