//! The action `Check`.

use std::sync::Arc;

use super::messages::{Checked, CheckedVariant, Event, Scan, ScannedVariant};
use super::scan;
use super::session::{Session, progress};
use crate::compare::{Fidelity, Limits, Metric};
use crate::data::{FrameName, Task};
use crate::engine::check::{self, Checklist};
use crate::engine::finding::Finding;
use crate::engine::loaded::LoadedVariant;
use crate::engine::options::Options;
use crate::engine::scan::Plan;
use crate::engine::workload::FrameSource;
use crate::error::{Error, Result, invalid};
use crate::setup::Setup;
use crate::source::Source;
use crate::variant::{Case, Experiment};

/// A variant that was named and cannot run here is an error, unless another has failed: that matters more.
pub fn check(session: &mut Session, experiments: &[Arc<Experiment>]) -> Result<Vec<Checked>> {
    let request = session.request;
    let mut all = Vec::new();
    let mut unavailable = None;
    for experiment in experiments {
        let specs = experiment.specs_or_all(&request.setup.variants);
        let (variants, reference) = LoadedVariant::with_the_reference(experiment, &specs);
        let (mut variants, mut reference) = (variants?, reference?);
        for loaded in &mut variants {
            loaded.variant.budget = request.options.accept;
        }
        let UserFrames { first, words, scan } =
            try_the_users_frames(session, experiment, &mut reference, &variants)?;
        let list = Checklist { own_frame: first, ..Checklist::full(experiment, request.seed)? };
        let scanned = |index: usize| scan.as_ref().map(|scan| &scan.variants[index]);
        // One that has crashed may as well have hung, and would do so again.
        let has_broken =
            |index: usize| scanned(index).is_some_and(|one| matches!(one.failure, Some(Error::Failed(_))));
        let sound: Vec<_> = variants
            .iter()
            .enumerate()
            .filter(|&(index, _)| !has_broken(index))
            .map(|(_, loaded)| loaded)
            .collect();
        let Session { engine, events, .. } = session;
        let mut findings =
            check::check(engine, experiment, &reference, &sound, list, &mut progress(*events))?.into_iter();
        let mut checked = Vec::new();
        for (index, loaded) in variants.iter().enumerate() {
            let finding =
                if has_broken(index) { None } else { findings.next() }.unwrap_or(Finding::Cancelled);
            match &finding {
                Finding::Refused(cause) => return Err(cause.clone().about(&loaded.label)),
                Finding::Unavailable(why)
                    if !request.setup.variants.is_empty() && !request.options.lenient =>
                {
                    unavailable = Some(Error::Unavailable(why.clone()).about(&loaded.label))
                }
                _ => {}
            }
            checked.push(conclude(loaded, finding, scanned(index), request.options.accept));
        }
        let checked = Checked { experiment: experiment.name.clone(), frame: words, scan, variants: checked };
        session.tell(Event::Checked(checked.clone()));
        all.push(checked);
    }
    let has_failures = all.iter().flat_map(|checked| &checked.variants).any(|variant| variant.failed);
    match unavailable {
        Some(cause) if !has_failures => Err(cause),
        _ => Ok(all),
    }
}

/// A fault on the user's frames is said before one on a made-up case.
fn conclude(
    loaded: &LoadedVariant,
    finding: Finding,
    scanned: Option<&ScannedVariant>,
    budget: Limits,
) -> CheckedVariant {
    let fidelity = loaded.variant.fidelity;
    let mut checked = CheckedVariant {
        label: loaded.label.clone(),
        fidelity,
        passed: matches!(finding, Finding::Passed(_) | Finding::Caught(_)),
        failed: finding.is_failure(),
        finding: finding.to_string(),
        caveats: if let Finding::Passed(tried) = &finding { tried.caveats() } else { Vec::new() },
    };
    let Some(ScannedVariant { accuracy, failure, .. }) = scanned else { return checked };
    let fault = match failure {
        Some(Error::Failed(how)) => Some(how.clone()),
        _ if fidelity == Fidelity::Flawed || accuracy.unmeasured => None,
        _ => accuracy.violation.clone().or_else(|| budget.broken_by(accuracy, 1.0, "the budget")),
    };
    match (fault, failure) {
        (Some(how), _) => {
            let caveats =
                Vec::from_iter(finding.violation().map(|also| format!("among the cases, it fails {also}")));
            CheckedVariant {
                passed: false,
                failed: true,
                finding: format!("FAILED: {how}"),
                caveats,
                ..checked
            }
        }
        (None, Some(cause)) if checked.passed => {
            checked.caveats.clear();
            CheckedVariant { passed: false, finding: format!("unavailable: {cause}"), ..checked }
        }
        _ => checked,
    }
}

#[derive(Default)]
struct UserFrames {
    /// It gets the tests of a whole frame.
    first: Option<Case>,
    /// Which they were.
    words: Option<String>,
    scan: Option<Scan>,
}

/// Takes the frames that `bench` would race on, if the user has chosen any or has written one of the variants.
fn try_the_users_frames(
    session: &mut Session,
    experiment: &Experiment,
    reference: &mut LoadedVariant,
    variants: &[LoadedVariant],
) -> Result<UserFrames> {
    let request = session.request;
    let setup = &request.setup;
    let with_default_input = Setup {
        experiment: setup.experiment.clone(),
        variants: setup.variants.clone(),
        hardware: setup.hardware.clone(),
        ..Setup::default()
    };
    let is_chosen =
        *setup != with_default_input || !request.arrays.is_empty() || request.options.frames.is_some();
    let lacks_the_truth = experiment.inputs.iter().any(|input| input.must_be_given);
    if !is_chosen && (lacks_the_truth || variants.iter().all(|loaded| loaded.variant.policy.is_proven)) {
        return Ok(UserFrames::default());
    }
    let scene_size = session
        .engine
        .scene_size(variants.iter().map(|loaded| &loaded.variant).chain(experiment.variants.first()));
    let footage = session.footage(experiment)?;
    let workload = footage.workload();
    let mut source = workload.open(scene_size)?;
    // SSIM and FLIP are slow, and decide nothing here unless a limit is on them.
    let measures = request.options.measures.clone().or(Some(vec![Metric::Flicker]));
    let options = Options { measures, ..request.options.clone() };
    let plan =
        Plan::of(&workload, &mut *source, &Vec::from_iter(variants.iter().chain([&*reference])), &options)?;
    let is_a_scene = matches!(setup.source, Source::Scene(_));
    let has_several = source.count() != Some(1) && !is_a_scene;
    let case_of = |(frame, task): (FrameName, Task)| {
        let which = if has_several || frame.name.is_some() { format!("{frame} of ") } else { String::new() };
        Case { label: format!("{which}{} at {}", footage.name(), task.job.size), job: task.job }
    };
    let mut limits = variants.iter().flat_map(|loaded| experiment.limits(&loaded.variant));
    let has_more_to_hold =
        limits.any(|limits| !limits.on_the_whole().is_empty()) || (!is_a_scene && !options.accept.is_empty());
    if let Some(number) = plan.lone_frame().filter(|_| !has_more_to_hold) {
        let frame = source.frame(number)?;
        let task = workload.task(&frame)?;
        source.notes().into_iter().for_each(|text| session.tell(Event::Note { text }));
        check::require_a_sound_reference(session.engine, experiment, reference, &task)?;
        let case = case_of((frame.label(), task));
        return Ok(UserFrames { words: Some(case.label.clone()), first: Some(case), scan: None });
    }
    let (scan, first) = scan::carry_out(session, (&workload, &mut *source, &plan), reference, variants)?;
    let lacks_flicker =
        |one: &ScannedVariant| Metric::Flicker.of(&one.accuracy).is_none() && one.failure.is_none();
    if options.accept.mention(Metric::Flicker)
        && !scan.coverage.is_cancelled
        && scan.variants.iter().any(lacks_flicker)
    {
        return Err(invalid!(
            "flicker takes two frames of one size in a row, and {} has none",
            footage.name()
        ));
    }
    let first = first.map(case_of);
    let words = match &first {
        Some(only) if plan.lone_frame().is_some() => only.label.clone(),
        _ => format!("{}: {}", footage.name(), scan.coverage.frames()),
    };
    Ok(UserFrames { first, words: Some(words), scan: Some(scan) })
}
