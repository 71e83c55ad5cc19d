//! `check`.

use super::args::Check;
use super::{Outcome, terminal};
use crate::engine::check::{self, Checklist, Finding};
use crate::engine::{Engine, LoadedVariant, Setup, Workload};
use crate::error::{Result, unavailable};
use crate::experiments::Registry;
use crate::report::document::{self, Block};
use crate::report::table::{Table, printable};
use crate::variant::{Case, Experiment, REFERENCE};

pub fn check(registry: &Registry, arguments: &Check) -> Result<Outcome> {
    let setup = arguments.input.setup("", &[])?;
    let mut engine = Engine::new(&setup.hardware)?;
    let mut failures = 0;
    let mut unavailable = None;
    for experiment in registry.select(arguments.experiment.as_deref(), &arguments.variants, &setup.params)? {
        let every =
            experiment.variants.iter().map(|variant| variant.name.clone()).filter(|name| name != REFERENCE);
        let specs = if arguments.variants.is_empty() { every.collect() } else { arguments.variants.clone() };
        let mut variants = LoadedVariant::resolve_all(&experiment, &specs)?;
        variants.iter_mut().for_each(|loaded| loaded.set_budget(arguments.budget.limits()));
        let mut list = Checklist::full(&experiment, arguments.seed)?;
        let frame = whole_frame(&mut engine, &experiment, &setup, &variants)?;
        let also = frame
            .as_ref()
            .map(|frame| printable(&format!("Besides the cases, it tried {}.", frame.label)) + "\n");
        let mut reference = LoadedVariant::reference(&experiment)?;
        if let Some(frame) = &frame {
            check::require_a_sound_reference(
                &mut engine,
                &experiment,
                &mut reference,
                &experiment.task(frame.job.clone())?,
            )?;
        }
        list.own_frame = frame;
        let checked: Vec<_> = variants.iter().collect();
        let findings =
            check::check(&mut engine, &experiment, &reference, &checked, list, &mut terminal::progress())?;

        let mut table = Table::new(&[&experiment.name, "fidelity", "finding"]);
        let mut long_findings = Vec::new();
        for (loaded, finding) in variants.iter().zip(findings) {
            let words = finding.to_string();
            let (gist, rest) = words.split_once('\n').unwrap_or((&words, ""));
            long_findings.extend((!rest.is_empty()).then(|| format!("{}:\n{rest}", loaded.label)));
            table.rows.push(vec![loaded.label.clone(), loaded.variant.fidelity.name().into(), gist.into()]);
            if let Finding::Passed(tried) = &finding {
                long_findings
                    .extend(tried.caveats().iter().map(|caveat| format!("{}: {caveat}.", loaded.label)));
            }
            failures += usize::from(finding.is_failure());
            match finding {
                Finding::Refused(cause) => return Err(cause.about(&loaded.label)),
                Finding::Unavailable(why) if !arguments.variants.is_empty() => {
                    unavailable = Some(unavailable!("{why}").about(&loaded.label));
                }
                _ => {}
            }
        }
        let long_findings = document::text(&[Block::List(long_findings)]);
        terminal::print(&format!("{}{long_findings}{}\n", table.text(), also.unwrap_or_default()))?;
    }
    if failures > 0 {
        terminal::warn(&format!("{failures} failed; --seed {} gives the same cases again", arguments.seed));
    }
    unavailable.filter(|_| failures == 0).map_or(Ok(Outcome::found_if(failures > 0)), Err)
}

/// The frame that `bench` would race on, if the user has chosen one or has a variant of their own.
fn whole_frame(
    engine: &mut Engine,
    experiment: &Experiment,
    setup: &Setup,
    variants: &[LoadedVariant],
) -> Result<Option<Case>> {
    let is_chosen = *setup != Setup { hardware: setup.hardware.clone(), ..Setup::default() };
    if !is_chosen && variants.iter().all(|loaded| loaded.variant.is_built_in) {
        return Ok(None);
    }
    let scene_size =
        engine.scene_size(variants.iter().map(|loaded| &loaded.variant).chain(experiment.variants.first()));
    let mut workload = Workload::open(experiment, setup, scene_size)?;
    let job = workload.frame(setup.frame).and_then(|frame| workload.task(&frame))?.job;
    workload.source_notes().iter().for_each(|note| terminal::warn(&format!("note: {note}")));
    // Of a clip or a folder, only that frame is tried.
    let which =
        if workload.has_several_frames() { format!("frame {} of ", setup.frame) } else { String::new() };
    Ok(Some(Case { label: format!("{which}{} at {}", setup.origin(experiment), job.size), job }))
}
