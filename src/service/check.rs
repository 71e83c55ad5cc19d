//! The action `Check`.

use std::sync::Arc;

use super::messages::{Checked, CheckedVariant, Event};
use super::session::{Session, progress};
use crate::engine::check::{self, Checklist};
use crate::engine::finding::Finding;
use crate::engine::loaded::LoadedVariant;
use crate::engine::workload::FrameSource;
use crate::error::{Error, Result};
use crate::setup::Setup;
use crate::source::Source;
use crate::variant::{Case, Experiment};

/// A variant that was named and cannot run here is an error, unless another has failed: that matters more.
pub fn check(session: &mut Session, experiments: &[Arc<Experiment>]) -> Result<Vec<Checked>> {
    let request = session.request;
    let mut all = Vec::new();
    let mut unavailable = None;
    for experiment in experiments {
        let mut variants =
            LoadedVariant::resolve_all(experiment, &experiment.specs_or_all(&request.setup.variants))?;
        for loaded in &mut variants {
            loaded.variant.budget = request.options.accept;
        }
        let list = Checklist {
            own_frame: whole_frame(session, experiment, &variants)?,
            ..Checklist::full(experiment, request.seed)?
        };
        let mut reference = LoadedVariant::reference(experiment)?;
        let mut checked = Checked { experiment: experiment.name.clone(), frame: None, variants: Vec::new() };
        if let Some(Case { label, job }) = &list.own_frame {
            let task = experiment.task(job.clone())?;
            check::require_a_sound_reference(session.engine, experiment, &mut reference, &task)?;
            checked.frame = Some(label.clone());
        }
        let variants: Vec<_> = variants.iter().collect();
        let Session { engine, events, .. } = session;
        let findings = check::check(engine, experiment, &reference, &variants, list, &mut progress(*events))?;
        for (loaded, finding) in variants.iter().zip(findings) {
            let mut caveats = Vec::new();
            match &finding {
                Finding::Refused(cause) => return Err(cause.clone().about(&loaded.label)),
                Finding::Unavailable(why)
                    if !request.setup.variants.is_empty() && !request.options.lenient =>
                {
                    unavailable = Some(Error::Unavailable(why.clone()).about(&loaded.label))
                }
                Finding::Passed(tried) => caveats = tried.caveats(),
                _ => {}
            }
            let passed = matches!(finding, Finding::Passed(_) | Finding::Caught(_));
            checked.variants.push(CheckedVariant {
                label: loaded.label.clone(),
                fidelity: loaded.variant.fidelity,
                passed,
                failed: finding.is_failure(),
                finding: finding.to_string(),
                caveats,
            });
        }
        session.tell(Event::Checked(checked.clone()));
        all.push(checked);
    }
    let has_failures = all.iter().flat_map(|checked| &checked.variants).any(|variant| variant.failed);
    match unavailable {
        Some(cause) if !has_failures => Err(cause),
        _ => Ok(all),
    }
}

/// The frame that `bench` would race on, if the user has chosen one or has written one of the variants.
fn whole_frame(
    session: &mut Session,
    experiment: &Experiment,
    variants: &[LoadedVariant],
) -> Result<Option<Case>> {
    let setup = &session.request.setup;
    let with_default_input = Setup {
        experiment: setup.experiment.clone(),
        variants: setup.variants.clone(),
        hardware: setup.hardware.clone(),
        ..Setup::default()
    };
    let is_chosen = *setup != with_default_input || !session.request.arrays.is_empty();
    if !is_chosen && variants.iter().all(|loaded| loaded.variant.policy.is_proven) {
        return Ok(None);
    }
    let scene_size = session
        .engine
        .scene_size(variants.iter().map(|loaded| &loaded.variant).chain(experiment.variants.first()));
    let footage = session.footage(experiment)?;
    let (task, frames) = session.task(&footage, scene_size)?;
    // Of a clip or a folder, only that frame is tried.
    let is_one_of_several = frames != Some(1) && !matches!(setup.source, Source::Scene(_));
    let which = if is_one_of_several { format!("frame {} of ", setup.frame) } else { String::new() };
    Ok(Some(Case { label: format!("{which}{} at {}", footage.name(), task.job.size), job: task.job }))
}
