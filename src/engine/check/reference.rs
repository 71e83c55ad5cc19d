//! A reference that is no standard for anything. Right variants would fail against it, and wrong ones pass.

use super::frames::{Content, Probe};
use crate::data::{Outputs, Size, Task};
use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::error::{Result, failed};
use crate::measure::format;
use crate::variant::{Experiment, Promise};

const SIZE: Size = Size { width: 200, height: 120 };
/// Two calls may add in another order, which leaves them far closer than this PSNR.
const SAME_DB: f64 = 60.0;

/// Fails if a user's reference does not repeat itself, or gives one value whatever its input. `own` is the
/// user's frame, on which a rare feature may show that the others lack.
pub fn require_a_sound_reference(
    engine: &mut Engine,
    experiment: &Experiment,
    reference: &mut LoadedVariant,
    own: &Task,
) -> Result<()> {
    if reference.variant.policy.is_checked {
        return Ok(());
    }
    let at_own_setting =
        |content| Probe { params: own.job.params.clone(), ..Probe::new(experiment, content, SIZE) };
    let mut solve = |task: Result<Task>| {
        let task = task.ok()?;
        Some((reference.outputs(engine, &task).ok()?, task))
    };
    let [first, between, again] = [Content::Scene, Content::DarkScene, Content::Scene]
        .map(|content| solve(at_own_setting(content).task(experiment)));
    if let (Some((first, task)), Some((again, _))) = (&first, &again)
        && let Ok(change) = experiment.compare(task, again, first, Promise::None)
        && change.psnr.is_some_and(|psnr| psnr < SAME_DB)
    {
        return Err(failed!(
            "the reference does not repeat itself: two calls on one frame differ by up to {}, so nothing can be held to it",
            format::number(change.largest())
        ));
    }
    // Its failure on the user's frame is reported where that is raced.
    let Some(level) = first.or(between.clone()).and_then(|(outputs, _)| only_value(&outputs)) else {
        return Ok(());
    };
    let probes = Probe::all(experiment, 0).into_iter().filter(|probe| probe.size.pixels() <= SIZE.pixels());
    let others = probes.map(|probe| probe.task(experiment)).chain([Ok(own.clone())]).filter_map(solve);
    if between
        .into_iter()
        .chain(others)
        .any(|(outputs, _)| only_value(&outputs).map(f64::to_bits) != Some(level.to_bits()))
    {
        return Ok(());
    }
    Err(failed!(
        "the reference is constant: it gives {level} everywhere on every frame that was tried, so nothing can be held to it"
    ))
}

fn only_value(outputs: &Outputs) -> Option<f64> {
    let mut values = outputs.arrays.values().flat_map(|array| {
        // An opaque alpha would make black look like a picture.
        let has_alpha = matches!(array.shape(), [_, _, 4])
            && array.numbers().skip(3).step_by(4).all(|alpha| alpha == array.number(3));
        array
            .numbers()
            .enumerate()
            .filter(move |(index, _)| !has_alpha || index % 4 != 3)
            .map(|(_, value)| value)
    });
    let first = values.next()?;
    values.all(|value| value.to_bits() == first.to_bits()).then_some(first)
}
