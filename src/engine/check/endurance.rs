//! Calls a variant many thousand times on one small frame.

use crate::data::Size;
use crate::engine::judge::{Call, Fault, Judge};
use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::measure::thresholds::check::{ALL_CALLS, SINGLE_CALLS};
use crate::measure::thresholds::pauses::{PAUSE_FACTOR, TELLING_PAUSE};
use crate::measure::{Pauses, Time, median};
use crate::runtime::Workspace;
use crate::runtime::phases::Start;

/// This is small enough for tens of thousands of calls.
pub const SIZE: Size = Size { width: 24, height: 16 };

/// Single calls find a fault that comes now and then, and long batches one that comes late.
/// Returns whether the variant seemed to pause on the way.
pub fn endure(
    engine: &mut Engine,
    judge: &mut Judge,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
) -> Result<bool, Fault> {
    let mut times = Vec::new();
    let start = engine.clock.now();
    for made in 0.. {
        let elapsed = engine.clock.now() - start;
        if !SINGLE_CALLS.iter().any(|&(calls, patience)| made < calls && elapsed < patience) {
            break;
        }
        let outputs = if made % 3 == 0 { Start::Poisoned } else { Start::AsLeft };
        times.push(
            judge.require(engine, variant, workspace, Call::single(made % 2, outputs, ""))?.kernel().ms(),
        );
    }
    let mut has_paused = Pauses::among(&times, 1).is_some_and(|pauses| pauses.are_telling());
    let slow_call = Time::from_ms(PAUSE_FACTOR * median(&times));
    let (all_calls, patience) = ALL_CALLS;
    let end = engine.clock.now() + patience;
    let mut call = Call { occasion: "the last of a batch", ..Call::FIRST };
    while variant.calls() < all_calls && engine.clock.now() < end {
        call.batch.calls *= 2;
        let sample = judge.require(engine, variant, workspace, call)?;
        has_paused |= (sample.kernel() - slow_call) * call.batch.calls as f64 > TELLING_PAUSE;
    }
    Ok(has_paused)
}
