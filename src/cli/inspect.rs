//! `run`, `check`, `grab` and `probe`.

use super::args::{Check, Grab, Run};
use super::{Outcome, terminal};
use crate::data::{Params, Size};
use crate::engine::check::Finding;
use crate::engine::{self, Engine, Hardware, Lane, Workload};
use crate::error::{Result, invalid, unavailable};
use crate::experiments::Registry;
use crate::files;
use crate::report::table::Table;
use crate::report::tables;
use crate::source::{Reader, Source};
use crate::variant::REFERENCE;

pub fn run(registry: &Registry, arguments: &Run) -> Result<()> {
    let (experiment, setup) =
        (registry.find(&arguments.experiment)?, arguments.input.setup(&arguments.experiment, &[])?);
    let (mut lane, mut engine) =
        (Lane::resolve(&experiment, &arguments.variant)?, Engine::new(&setup.hardware)?);
    let mut workload = Workload::open(&experiment, &setup, Size::HD)?;
    let task = workload.frame(setup.frame).and_then(|frame| workload.task(&frame))?;
    workload.source_note().iter().for_each(|note| terminal::warn(&format!("note: {note}")));
    task.job.note.iter().for_each(|note| terminal::warn(&format!("note: running with {note}")));
    files::create_folder(&arguments.out)?;
    files::ensure_writable(&arguments.out.join("view.png"))?;

    let outputs = lane.outputs(&mut engine, &experiment, &task)?;
    engine::save_arrays(
        &arguments.out,
        &task.job,
        &outputs,
        &experiment.definition.view(0, &task.job, &outputs, &outputs)?,
    )?;
    if let Some(usage) = outputs.usage.filter(|usage| usage.lost > 0) {
        terminal::warn(&format!("note: {} lost {} rows for want of room", arguments.variant, usage.lost));
    }
    Ok(())
}

pub fn check(registry: &Registry, arguments: Check) -> Result<Outcome> {
    let mut engine = Engine::new(&arguments.hardware.into())?;
    let (mut failures, mut unavailable) = (0, None);
    for experiment in
        registry.select(arguments.experiment.as_deref(), &arguments.variants, &Params::default())?
    {
        let every =
            experiment.variants.iter().map(|variant| variant.name.clone()).filter(|name| name != REFERENCE);
        let specs = if arguments.variants.is_empty() { every.collect() } else { arguments.variants.clone() };
        let mut lanes =
            specs.iter().map(|spec| Lane::resolve(&experiment, spec)).collect::<Result<Vec<_>>>()?;
        let cases = experiment.definition.cases(arguments.seed);
        let findings =
            engine::check::check(&mut engine, &experiment, &mut lanes, cases, &mut terminal::progress())?;
        let mut table = Table::new(&[&experiment.name, "fidelity", "finding"]);
        for (lane, finding) in lanes.iter().zip(findings) {
            table.rows.push(vec![
                lane.entrant.label(),
                lane.entrant.variant.fidelity.name().into(),
                finding.to_string(),
            ]);
            failures += usize::from(finding.is_failure());
            if let (Finding::Unavailable(why), false) = (finding, arguments.variants.is_empty()) {
                unavailable = Some(unavailable!("{why}").about(&lane.entrant.label()));
            }
        }
        terminal::print(&(table.text() + "\n"))?;
    }
    if failures > 0 {
        terminal::warn(&format!("{failures} failed; --seed {} gives the same cases again", arguments.seed));
    }
    unavailable.filter(|_| failures == 0).map_or(Ok(Outcome::found_if(failures > 0)), Err)
}

pub fn grab(arguments: &Grab) -> Result<()> {
    if !matches!(files::extension(&arguments.out).as_str(), "png" | "") {
        return Err(invalid!("grab writes PNG; end the name {} in .png", arguments.out.display()));
    }
    files::ensure_writable(&arguments.out)?;
    let mut reader = Reader::open(&Source::parse(&arguments.source), arguments.size)?;
    let frame = reader.frame(arguments.frame)?;
    reader.info().note.iter().for_each(|note| terminal::warn(&format!("note: {note}")));
    files::write(&arguments.out, &frame.picture.to_png()?)
}

pub fn probe(hardware: &Hardware, as_json: bool) -> Result<()> {
    let mut engine = Engine::new(hardware)?;
    let adapter = engine.gpu()?.summary.clone();
    let probe = engine::probe::probe(&mut engine);
    if as_json {
        return terminal::print_json(&probe);
    }
    terminal::print(&format!(
        "{adapter}, in {} steps between two texels\n\n{}",
        probe.steps,
        tables::probe(&probe).text()
    ))
}
