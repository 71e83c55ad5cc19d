//! `bench` and `tune`.

use std::path::Path;

use super::args::{Bench, Caches, Tune};
use super::{Outcome, terminal};
use crate::engine::bench::{Benchmark, Options};
use crate::engine::results::{Cache, Report};
use crate::engine::{self, Engine, Setup};
use crate::error::Result;
use crate::experiments::Registry;
use crate::files;
use crate::report::table::printable;
use crate::report::{command, document, tables};

pub fn bench(registry: &Registry, arguments: &Bench) -> Result<Outcome> {
    arguments.json.as_deref().map_or(Ok(()), files::ensure_writable)?;
    let setup = arguments.input.setup("", &arguments.variants)?;
    let swept = arguments.sweep.iter().filter(|sweep| !sweep.is_built_in());
    let named = swept.fold(setup.params.clone(), |params, sweep| params.with(&sweep.axis, ""));
    let experiments = registry.select(arguments.experiment.as_deref(), &setup.variants, &named)?;
    let caches = match arguments.cache {
        Caches::Hot => vec![Cache::Hot],
        Caches::Cold => vec![Cache::Cold],
        Caches::Both => vec![Cache::Hot, Cache::Cold],
    };
    let options = Options {
        seconds: arguments.seconds,
        caches,
        accept: arguments.budget.limits(),
        frames: arguments.frames.clone(),
        sweeps: arguments.sweep.clone(),
        with_peaks: true,
        previews: Some(crate::view::previews),
        ..Options::default()
    };

    let mut engine = Engine::new(&setup.hardware)?;
    let mut report = Report::default();
    terminal::catch_interrupt();
    let ran = experiments.iter().try_for_each(|experiment| {
        let benchmark = Benchmark { experiment, setup: &setup, options: &options, frozen: None };
        let first_race = report.races.len();
        let ran = benchmark.run(&mut engine, &mut report, &mut terminal::progress());
        command::record(&mut report.races[first_race..], benchmark);
        ran
    });
    // What was measured before an error is kept.
    if !report.races.is_empty() {
        let saved = save(&report, arguments.json.as_deref());
        terminal::print(&document::text(&document::of(std::slice::from_ref(&report))))?;
        saved?;
    } else if ran.is_ok() {
        terminal::warn("It was cancelled before anything was timed.");
    }
    for skipped in report.races.iter().flat_map(|race| &race.skipped).filter(|skipped| skipped.failed) {
        terminal::warn(&format!("error: {} failed: {}", skipped.variant, skipped.why));
    }
    ran.map(|()| Outcome::found_if(report.has_failures()))
}

pub fn tune(registry: &Registry, arguments: &Tune) -> Result<Outcome> {
    arguments.json.as_deref().map_or(Ok(()), files::ensure_writable)?;
    let experiment = registry.find(&arguments.experiment)?;
    let setup = arguments.input.setup("", std::slice::from_ref(&arguments.variant))?;
    let options = Options {
        seconds: arguments.seconds,
        accept: arguments.budget.limits(),
        previews: Some(crate::view::previews),
        ..Options::default()
    };
    let benchmark = Benchmark { experiment: &experiment, setup: &setup, options: &options, frozen: None };
    terminal::catch_interrupt();
    let mut tuning =
        engine::tune::tune(&mut Engine::new(&setup.hardware)?, benchmark, &mut terminal::progress())?;
    let raced = Setup { variants: tuning.specs.clone(), ..setup.clone() };
    command::record(&mut tuning.report.races, Benchmark { setup: &raced, ..benchmark });
    save(&tuning.report, arguments.json.as_deref())?;
    let mut text = String::new();
    for race in &tuning.report.races {
        text += &format!(
            "{} on {}\n\n{}\n",
            printable(&race.heading()),
            tuning.report.machine,
            tables::tuning(&tuning).text()
        );
    }
    text.extend(tables::tuning_remarks(&tuning).iter().map(|remark| printable(remark) + "\n"));
    terminal::print(&format!("{text}{}\n", printable(&tables::tuning_verdict(&tuning))))?;
    Ok(Outcome::found_if(tuning.winner.is_none()))
}

pub fn save(report: &Report, path: Option<&Path>) -> Result<()> {
    path.map_or(Ok(()), |path| files::write_result(path, &report.to_json()?))
}
