//! Checks a user's reference before anything is held to it.
//!
//! Right variants would fail against a reference that gives two answers for one frame, and wrong ones would pass
//! against a reference that gives one value everywhere.

use super::clips;
use super::frames::{Content, ORDINARY, Probe};
use crate::data::{Outputs, Task};
use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::error::{Result, failed};
use crate::measure::format;
use crate::measure::thresholds::check::REPEATABLE_DB;
use crate::variant::{Experiment, Promise};

/// Fails if a user's reference does not repeat itself, or gives one value whatever its input. The user's frame
/// is tried too, since it may have a rare feature that the probes lack.
pub fn require_a_sound_reference(
    engine: &mut Engine,
    experiment: &Experiment,
    reference: &mut LoadedVariant,
    user_task: &Task,
) -> Result<()> {
    if reference.variant.policy.is_proven {
        return Ok(());
    }
    if reference.variant.keeps_state() {
        // Its first frame may well be constant, as a difference from the last is. So it is only played twice.
        let clip = &Probe::clips(experiment)[0];
        let [first, again] =
            [(); 2].map(|()| clips::solve(engine, experiment, reference, clip).unwrap_or_default());
        let mut pairs = first.iter().zip(&again);
        return pairs.try_for_each(|(first, again)| {
            require_a_repeat(experiment, &first.task, [&first.want, &again.want], "")
        });
    }
    // An input on which the reference fails is passed over here, and is reported where it is checked or raced.
    let mut solve = |task: Result<Task>| {
        let task = task.ok()?;
        Some((reference.outputs(engine, &task).ok()?, task))
    };
    let [first, between, again] = [Content::Scene, Content::DarkScene, Content::Scene].map(|content| {
        let probe = Probe::new(experiment, content, ORDINARY);
        solve(Probe { params: user_task.job.params.clone(), ..probe }.task(experiment))
    });
    if let (Some((first, task)), Some((again, _))) = (&first, &again) {
        let advice = "; if it keeps state from frame to frame, give it `stateful = true`";
        require_a_repeat(experiment, task, [first, again], advice)?;
    }
    let Some(level) = first.or(between.clone()).and_then(|(outputs, _)| only_value(&outputs)) else {
        return Ok(());
    };
    let probes =
        Probe::all(experiment, 0).into_iter().filter(|probe| probe.size.pixels() <= ORDINARY.pixels());
    let others = probes.map(|probe| probe.task(experiment)).chain([Ok(user_task.clone())]).filter_map(solve);
    let is_level = |outputs: &Outputs| only_value(outputs).map(f64::to_bits) == Some(level.to_bits());
    if between.into_iter().chain(others).any(|(outputs, _)| !is_level(&outputs)) {
        return Ok(());
    }
    Err(failed!(
        "the reference is constant: it gives {level} everywhere on every frame that was tried, so nothing can be held to it"
    ))
}

fn require_a_repeat(
    experiment: &Experiment,
    task: &Task,
    [first, again]: [&Outputs; 2],
    advice: &str,
) -> Result<()> {
    match experiment.compare(task, again, first, Promise::None) {
        Ok(change) if change.psnr.is_some_and(|psnr| psnr < REPEATABLE_DB) => Err(failed!(
            "the reference does not repeat itself: two calls on one frame differ by up to {}, so nothing can be held to it{advice}",
            format::number(change.largest())
        )),
        _ => Ok(()),
    }
}

/// The value that fills all the outputs, if there is just one.
fn only_value(outputs: &Outputs) -> Option<f64> {
    let mut values = outputs.arrays.values().flat_map(|array| {
        // A constant alpha is ignored, or else opaque black would count as two values.
        let has_alpha = matches!(array.shape(), [_, _, 4])
            && array.numbers().skip(3).step_by(4).all(|alpha| alpha == array.number(3));
        let is_colour = move |index: usize| !has_alpha || index % 4 != 3;
        array.numbers().enumerate().filter(move |&(index, _)| is_colour(index)).map(|(_, value)| value)
    });
    let first = values.next()?;
    values.all(|value| value.to_bits() == first.to_bits()).then_some(first)
}
