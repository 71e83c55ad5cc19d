//! `explain`.

use super::args::Explain;
use super::{Outcome, terminal};
use crate::engine::explain::Inquiry;
use crate::engine::{Engine, LoadedVariant, Setup, Workload};
use crate::error::Result;
use crate::experiments::Registry;
use crate::files;
use crate::report::table::printable;
use crate::report::{document, explanation};
use crate::variant::{Experiment, VariantSpec};

pub fn explain(registry: &Registry, arguments: &Explain) -> Result<Outcome> {
    let file = arguments.json.as_ref().and_then(Option::as_deref);
    file.map_or(Ok(()), files::ensure_writable)?;
    let experiment = &registry.find(&arguments.experiment)?;
    let setup = &arguments.input.setup("", &[])?;
    let spec = &arguments.variant;
    let engine = &mut Engine::new(&setup.hardware)?;
    if arguments.compiled {
        return print_translation(engine, experiment, setup, spec).map(|()| Outcome::Done);
    }
    // As for native code, to name a file is to permit it.
    let may_drop_checks = registry.allow_native || VariantSpec::parse(spec).file().is_some();
    terminal::catch_interrupt();
    let inquiry = Inquiry { experiment, setup, spec, frozen: None, may_drop_checks };
    let found = inquiry.run(engine, &mut terminal::progress())?;
    match (file, &arguments.json) {
        (None, Some(_)) => terminal::print_json(&found)?,
        _ => terminal::print(&document::text(&explanation::blocks(&found)))?,
    }
    file.map_or(Ok(()), |file| files::write_result(file, terminal::json(&found)?.as_bytes()))?;
    Ok(Outcome::found_if(found.fails))
}

fn print_translation(engine: &mut Engine, experiment: &Experiment, setup: &Setup, spec: &str) -> Result<()> {
    let loaded = LoadedVariant::resolve(experiment, spec)?;
    let mut workload = Workload::open(experiment, setup, crate::data::Size::HD)?;
    let task = workload.frame(setup.frame).and_then(|frame| workload.task(&frame))?;
    let translation = engine.translation(&loaded.variant, &task).map_err(|cause| match cause {
        crate::Error::Unavailable(why) => crate::error::unavailable!("{}: {why}", loaded.label),
        other => other.about(&loaded.label),
    })?;
    let heading = format!("{}, in {}.", loaded.label, translation.language);
    let lines = [&heading].into_iter().chain(&translation.findings).map(String::as_str).chain([""]);
    let lines = lines.chain(translation.text.lines());
    terminal::print(&lines.map(|line| printable(&line.replace('\t', "    ")) + "\n").collect::<String>())
}
