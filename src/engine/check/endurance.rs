//! Many thousand calls on one small frame.

use crate::data::Size;
use crate::engine::judge::{Call, Fault, Judge};
use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::measure::Time;
use crate::runtime::phases::Start;
use crate::runtime::{Batch, Workspace};

/// Small enough for tens of thousands of calls.
pub const SIZE: Size = Size { width: 24, height: 16 };
/// The least and the most calls that are each compared, and how long each number may take.
const SINGLE_CALLS: [(usize, Time); 2] = [(400, Time::from_seconds(3.0)), (3000, Time::from_ms(250.0))];
/// More than a 16-bit counter holds, and how long they may take.
const ALL_CALLS: (usize, Time) = (70_000, Time::from_ms(250.0));

/// Single calls find a fault that comes now and then, and long batches one that comes late.
pub fn endure(
    engine: &mut Engine,
    judge: &mut Judge,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let start = engine.clock.now();
    for made in 0.. {
        let elapsed = engine.clock.now() - start;
        if !SINGLE_CALLS.iter().any(|&(calls, patience)| made < calls && elapsed < patience) {
            break;
        }
        let start = if made % 3 == 0 { Start::Poisoned } else { Start::AsLeft };
        judge.require(engine, variant, workspace, Call::single(made % 2, start, ""))?;
    }
    let (all_calls, patience) = ALL_CALLS;
    let end = engine.clock.now() + patience;
    let mut batch = Batch::ONCE;
    while variant.calls() < all_calls && engine.clock.now() < end {
        batch.calls *= 2;
        judge.require(
            engine,
            variant,
            workspace,
            Call { batch, occasion: "the last of a batch", ..Call::FIRST },
        )?;
    }
    Ok(())
}
