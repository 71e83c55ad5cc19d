//! Checks variants where they or the reference keep state inside.
//!
//! No call can be repeated there, so single frames are of no use. Each case is a short clip, which the reference and
//! every variant play from a new kernel.

use super::frames::{Content, Probe};
use crate::compare::Fidelity;
use crate::data::Fence;
use crate::engine::finding::{Finding, Tried};
use crate::engine::history::History;
use crate::engine::judge::{Rigour, Solved, assess};
use crate::engine::loaded::LoadedVariant;
use crate::engine::side_by_side::side_by_side;
use crate::engine::state::{Engine, Progress};
use crate::error::{Error, Result};
use crate::variant::Experiment;

/// The reference's answers on a clip, from a new kernel.
pub(super) fn solve(
    engine: &mut Engine,
    experiment: &Experiment,
    reference: &LoadedVariant,
    clip: &[Probe],
) -> Result<Vec<Solved>> {
    let (loaded, mut history) = (&mut reference.fresh(), History::default());
    let solve_one = |probe: &Probe| {
        let task = probe.task(experiment)?;
        Ok(Solved { want: history.step(engine, experiment, loaded, &task)?.0.outputs, task })
    };
    clip.iter().map(solve_one).collect()
}

/// Returns one finding for each variant. Unless it `is_thorough`, it plays only the first two clips.
pub fn check(
    engine: &mut Engine,
    experiment: &Experiment,
    reference: &LoadedVariant,
    variants: &[&LoadedVariant],
    is_thorough: bool,
    progress: Progress,
) -> Vec<Finding> {
    let mut findings = vec![Finding::Passed(Tried::default()); variants.len()];
    let mut clips = Probe::clips(experiment);
    clips.truncate(if is_thorough { clips.len() } else { 2 });
    for (index, clip) in clips.iter().enumerate() {
        let passing =
            variants.iter().zip(&mut findings).filter(|(_, finding)| matches!(finding, Finding::Passed(_)));
        let passing: Vec<_> = passing.map(|(loaded, finding)| (loaded.fresh(), finding)).collect();
        if passing.is_empty() {
            break;
        }
        if !progress(index as f32 / clips.len() as f32, &format!("checking {}", experiment.name)) {
            passing.into_iter().for_each(|(_, finding)| *finding = Finding::Cancelled);
            break;
        }
        let mut frames = solve(engine, experiment, reference, clip);
        // A made-up picture is as good as any to show a read outside an input.
        for frame in frames.iter_mut().flatten().filter(|_| clip[0].content != Content::Scene) {
            frame.task.job.fence = Some(if index % 2 == 1 { Fence::After } else { Fence::Before });
        }
        let play = |engine: &mut Engine, (mut loaded, finding): (LoadedVariant, &mut Finding)| {
            let Finding::Passed(tried) = finding else { return };
            match &frames {
                Err(_) => tried.left_out.push((clip[0].label(), "the reference itself fails on")),
                Ok(frames) => {
                    if let Some(fault) = find_a_fault(engine, experiment, &mut loaded, (clip, frames), tried)
                    {
                        *finding = fault;
                    }
                }
            }
        };
        let (apart, here): (Vec<_>, Vec<_>) =
            passing.into_iter().partition(|(loaded, _)| loaded.has_a_worker());
        side_by_side(engine, apart, play, |engine| {
            here.into_iter().for_each(|variant| play(engine, variant))
        });
    }
    variants
        .iter()
        .zip(findings)
        .map(|(loaded, finding)| finding.concluded(loaded.variant.fidelity))
        .collect()
}

fn find_a_fault(
    engine: &mut Engine,
    experiment: &Experiment,
    loaded: &mut LoadedVariant,
    (clip, frames): (&[Probe], &[Solved]),
    tried: &mut Tried,
) -> Option<Finding> {
    let mut history = History::default();
    for (number, (probe, frame)) in clip.iter().zip(frames).enumerate() {
        let input = format!("{}, as frame {number} of a clip", probe.label());
        let stepped = history.step(engine, experiment, loaded, &frame.task);
        let judged = stepped
            .and_then(|(ran, _)| assess(experiment, &loaded.variant, frame, &ran.outputs, Rigour::Full));
        match judged.map(|accuracy| accuracy.violation) {
            Ok(None) => tried.cases += 1,
            Err(_) if loaded.has_declined => {
                tried.declined.push(probe.label());
                return None;
            }
            Ok(Some(how)) if loaded.variant.fidelity == Fidelity::Flawed => {
                return Some(Finding::Caught(format!("on {input}, {how}")));
            }
            Ok(Some(how)) | Err(Error::Failed(how)) => {
                return Some(Finding::Failed { input, how, is_first_call: false });
            }
            Err(Error::Unavailable(why)) => {
                tried.unavailable = Some(why);
                return None;
            }
            Err(cause) => return Some(Finding::Refused(cause)),
        }
    }
    None
}
