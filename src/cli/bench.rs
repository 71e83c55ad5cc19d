//! `bench` and `tune`.

use std::path::Path;

use super::args::{Bench, Caches, Tune};
use super::{Outcome, terminal};
use crate::engine::bench::Options;
use crate::engine::results::{Cache, Report};
use crate::engine::{self, Engine, sweep};
use crate::error::Result;
use crate::experiments::Registry;
use crate::files;
use crate::report::table::printable;
use crate::report::{document, tables};

pub fn bench(registry: &Registry, arguments: &Bench) -> Result<Outcome> {
    arguments.json.as_deref().map_or(Ok(()), files::ensure_writable)?;
    let setup = arguments.input.setup("", &arguments.variants)?;
    let swept = arguments.sweep.iter().filter(|sweep| !sweep::BUILT_IN_AXES.contains(&sweep.axis.as_str()));
    let named = swept.fold(setup.params.clone(), |params, sweep| params.with(&sweep.axis, ""));
    let experiments = registry.select(arguments.experiment.as_deref(), &setup.variants, &named)?;
    let caches = match arguments.cache {
        Caches::Hot => vec![Cache::Hot],
        Caches::Cold => vec![Cache::Cold],
        Caches::Both => vec![Cache::Hot, Cache::Cold],
    };
    let (frames, sweeps) = (arguments.frames.clone(), arguments.sweep.clone());
    let options = Options {
        seconds: arguments.seconds,
        caches,
        max_error: arguments.max_error,
        frames,
        sweeps,
        lenient: false,
    };

    let (mut engine, mut report) = (Engine::new(&setup.hardware)?, Report::default());
    terminal::catch_interrupt();
    let ran = experiments.iter().try_for_each(|experiment| {
        engine::bench::bench(
            &mut engine,
            experiment,
            &setup,
            &options,
            None,
            &mut report,
            &mut terminal::progress(),
        )
    });
    // What was measured before an error is kept.
    if !report.races.is_empty() {
        let saved = save(&report, arguments.json.as_deref());
        terminal::print(&document::text(&document::of(std::slice::from_ref(&report))))?;
        saved?;
    }
    for skipped in report.races.iter().flat_map(|race| &race.skipped).filter(|skipped| skipped.failed) {
        terminal::warn(&format!("error: {} failed: {}", skipped.variant, skipped.why));
    }
    ran.map(|()| Outcome::found_if(report.has_failures()))
}

pub fn tune(registry: &Registry, arguments: &Tune) -> Result<Outcome> {
    arguments.json.as_deref().map_or(Ok(()), files::ensure_writable)?;
    let (experiment, setup) = (
        registry.find(&arguments.experiment)?,
        arguments.input.setup("", std::slice::from_ref(&arguments.variant))?,
    );
    terminal::catch_interrupt();
    let tuning = engine::tune::tune(
        &mut Engine::new(&setup.hardware)?,
        &experiment,
        &setup,
        arguments.seconds,
        None,
        &mut terminal::progress(),
    )?;
    save(&tuning.report, arguments.json.as_deref())?;
    let mut text = String::new();
    for race in &tuning.report.races {
        text += &format!(
            "{} on {}\n\n{}\n",
            printable(&race.heading()),
            tuning.report.machine,
            tables::tuning(&tuning).text()
        );
        text.extend(
            race.skipped
                .iter()
                .map(|skipped| printable(&format!("{}: {}", skipped.variant, skipped.why)) + "\n"),
        );
    }
    terminal::print(&format!("{text}{}\n", printable(&tables::tuning_verdict(&tuning))))?;
    Ok(Outcome::found_if(tuning.winner.is_none()))
}

fn save(report: &Report, path: Option<&Path>) -> Result<()> {
    path.map_or(Ok(()), |path| files::write(path, &report.to_json()?))
}
