//! The action `Scan`, which `Check` does too.

use super::messages::{Event, Scan, ScannedVariant};
use super::session::Session;
use crate::data::{FrameName, Task};
use crate::engine::loaded::LoadedVariant;
use crate::engine::scan::{self, Plan, Runner, Scanned};
use crate::engine::workload::{Frames, Workload};
use crate::error::Result;
use crate::variant::Experiment;

pub fn scan(session: &mut Session, experiment: &Experiment) -> Result<Scan> {
    let request = session.request;
    let mut variants =
        LoadedVariant::resolve_all(experiment, &experiment.specs_or_all(&request.setup.variants))?;
    variants.iter_mut().for_each(|loaded| loaded.variant.budget = request.options.accept);
    let reference = LoadedVariant::reference(experiment)?;
    let footage = session.footage(experiment)?;
    let workload = footage.workload();
    let mut source =
        workload.open(session.engine.scene_size(variants.iter().map(|loaded| &loaded.variant)))?;
    let plan = Plan::of(
        &workload,
        &mut *source,
        &Vec::from_iter(variants.iter().chain([&reference])),
        &request.options,
    )?;
    Ok(carry_out(session, (&workload, &mut *source, &plan), &reference, &variants)?.0)
}

/// Also returns the first frame that was judged.
pub fn carry_out(
    Session { engine, events, .. }: &mut Session,
    (workload, source, plan): (&Workload, &mut dyn Frames, &Plan),
    reference: &LoadedVariant,
    variants: &[LoadedVariant],
) -> Result<(Scan, Option<(FrameName, Task)>)> {
    let mut runners: Vec<_> = variants.iter().map(|loaded| Runner::new(loaded, None)).collect();
    let observer = &mut |share, frame: &FrameName, runners: &[Runner]| {
        let on_this_frame =
            |runner: &Runner| runner.tally.frames.last().filter(|last| last.label == *frame).cloned();
        let results: Vec<_> = runners.iter().map(on_this_frame).collect();
        let is_unwanted = results.iter().any(Option::is_some) && events(Event::Frame { results }).is_break();
        events(Event::Progress { share, doing: format!("judging {frame}") }).is_continue() && !is_unwanted
    };
    let scan = scan::Scan { workload, plan, is_lenient: true, keeps_the_worst: false };
    let Scanned { coverage, notes, first, .. } =
        scan.run(engine, source, reference, &mut runners, observer)?;
    let experiment = workload.experiment;
    let summed_up = |Runner { loaded, tally, failure, .. }: Runner| ScannedVariant {
        accuracy: tally.sum_up(&experiment.limits(&loaded.variant)),
        label: loaded.label,
        frames: tally.frames,
        failure,
    };
    let notes = coverage.remarks().chain(notes).chain(experiment.definition.notes()).collect();
    Ok((Scan { coverage, notes, variants: runners.into_iter().map(summed_up).collect() }, first))
}
