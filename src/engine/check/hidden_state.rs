//! Finds an approximate variant that keeps state from frame to frame without saying so.
//!
//! No tolerance gives such a kernel away, and its errors would be those of whatever order the calls happen to have. A
//! kernel that adds random noise also gives two answers for one frame, and is honest.

use super::frames::{Content, ORDINARY, Probe};
use crate::compare::Fidelity;
use crate::data::Outputs;
use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::error::Result;
use crate::measure::thresholds::check::{FAR_WORSE, REPEATABLE_DB};
use crate::variant::{Experiment, Promise};

/// Returns the input and the fault. A kernel that breaks down is left to the rest of `check`.
pub fn find(
    engine: &mut Engine,
    experiment: &Experiment,
    loaded: &mut LoadedVariant,
) -> Option<(String, String)> {
    if loaded.variant.policy.is_proven || loaded.variant.fidelity != Fidelity::Approximate {
        return None;
    }
    let how = "its outputs depend on the frame before; if it is meant to keep state, give it `stateful = true` in a manifest";
    let scene = Probe::new(experiment, Content::Scene, ORDINARY);
    depends_on_the_past(engine, experiment, loaded, &scene).ok()?.then(|| (scene.label(), how.into()))
}

fn depends_on_the_past(
    engine: &mut Engine,
    experiment: &Experiment,
    loaded: &mut LoadedVariant,
    scene: &Probe,
) -> Result<bool> {
    let task = scene.task(experiment)?;
    let mut after = |loaded: &mut LoadedVariant, content| -> Result<Outputs> {
        loaded.outputs(engine, &Probe { content, ..scene.clone() }.task(experiment)?)?;
        loaded.outputs(engine, &task)
    };
    let gap = |a: &Outputs, b: &Outputs| experiment.compare(&task, a, b, Promise::None);
    let usual = gap(&after(loaded, Content::DarkScene)?, &after(loaded, Content::BrightScene)?)?;
    if usual.psnr.is_none_or(|psnr| psnr >= REPEATABLE_DB) {
        return Ok(false);
    }
    // New kernels take a moment to start, so this is only for one that is under suspicion.
    let dark = after(&mut loaded.fresh(), Content::DarkScene)?;
    let by_chance = gap(&dark, &after(&mut loaded.fresh(), Content::DarkScene)?)?;
    let by_the_past = gap(&dark, &after(&mut loaded.fresh(), Content::BrightScene)?)?;
    Ok(by_the_past.psnr.is_some_and(|psnr| psnr < REPEATABLE_DB)
        && by_the_past.rmse > FAR_WORSE * by_chance.rmse)
}
