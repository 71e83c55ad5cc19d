//! `bench`, `tune` and `gate`.

use std::path::Path;

use super::args::{Bench, Caches, Gate, Tune};
use super::{Outcome, machines, terminal};
use crate::error::{Result, invalid};
use crate::experiments::Registry;
use crate::files;
use crate::report::table::printable;
use crate::report::{Format, document, gate, tables};
use crate::service::{
    Action, Answered, Cache, Change, Event, Options, Reply, Report, Request, Ruling, Tuning,
};

pub fn bench(registry: &Registry, arguments: &Bench) -> Result<Outcome> {
    let experiment = arguments.experiment.as_deref().unwrap_or_default();
    let mut request = arguments.input.request(Action::Bench, experiment, &arguments.variants)?;
    let caches = match arguments.cache {
        Caches::Hot => vec![Cache::Hot],
        Caches::Cold => vec![Cache::Cold],
        Caches::Both => vec![Cache::Hot, Cache::Cold],
    };
    request.options = Options {
        seconds: arguments.seconds,
        caches,
        sweeps: arguments.sweep.clone(),
        peaks: true,
        ..arguments.judging.options(&arguments.input)
    };
    let mut report = Report::default();
    // What was measured before an error is kept.
    let ran = race(registry, arguments.machines.add_to(request), arguments.json.as_deref(), |event| {
        if let Event::Partial { report: partial } = event {
            report = *partial;
        }
    });
    let ran = ran.map(|reply| {
        if let Reply::Bench(whole) = reply {
            report = whole;
        }
    });
    if !report.races.is_empty() {
        let saved = save(&report, arguments.json.as_deref());
        terminal::print(&document::text(&document::with_the_overview_last(&report.by_machine())))?;
        saved?;
    } else if ran.is_ok() && report.faults().is_empty() {
        terminal::warn("It was cancelled before anything was timed.");
    }
    for skipped in report.races.iter().flat_map(|race| &race.skipped).filter(|skipped| skipped.failed) {
        terminal::warn(&format!("error: {} failed: {}", skipped.variant, skipped.why));
    }
    ran.map(|()| machines::with_faults(Outcome::found_if(report.has_failures()), &report.faults()))
}

pub fn tune(registry: &Registry, arguments: &Tune) -> Result<Outcome> {
    let mut request = arguments.input.request(Action::Tune, &arguments.experiment, [&arguments.variant])?;
    request.options = Options { seconds: arguments.seconds, ..arguments.judging.options(&arguments.input) };
    let mut reply = race(registry, arguments.machines.add_to(request), arguments.json.as_deref(), drop)?;
    let report = match &mut reply {
        Reply::Machines(answers) => Answered::report(answers),
        reply => reply.report_mut().cloned().unwrap_or_default(),
    };
    save(&report, arguments.json.as_deref())?;
    let mut winners = String::new();
    if let Reply::Machines(answers) = &reply {
        for Answered { machine, reply } in answers.iter().filter(|_| answers.len() > 1) {
            let winner = if let Ok(Reply::Tune(tuning)) = reply { tuning.winner.as_deref() } else { None };
            winners +=
                &format!("\n{}", printable(&format!("On {machine}: {}", winner.unwrap_or("no winner"))));
        }
    }
    let outcome = machines::show(reply, |reply| {
        if let Reply::Tune(tuning) = reply { show_tuning(&tuning) } else { Err(machines::misplaced()) }
    })?;
    terminal::print(&if winners.is_empty() { winners } else { winners + "\n" }).map(|()| outcome)
}

fn show_tuning(tuning: &Tuning) -> Result<Outcome> {
    let mut text = String::new();
    for race in &tuning.report.races {
        let table = tables::tuning(tuning).text();
        text += &format!("{} on {}\n\n{table}\n", printable(&race.heading()), tuning.report.machine);
    }
    text.extend(tables::tuning_remarks(tuning).iter().map(|remark| printable(remark) + "\n"));
    terminal::print(&format!("{text}{}\n", printable(&tables::tuning_verdict(tuning))))?;
    Ok(Outcome::found_if(tuning.winner.is_none()))
}

pub fn gate(registry: &Registry, arguments: &Gate) -> Result<Outcome> {
    if let Some(out) = &arguments.out {
        Format::of(out)?;
        if arguments.out == arguments.json {
            return Err(invalid!("--out and --json name the same file"));
        }
        files::ensure_writable(out)?;
    }
    let sides = [&arguments.old, &arguments.new];
    let mut request = arguments.input.request(Action::Gate, &arguments.experiment, sides)?;
    request.options = Options { seconds: arguments.seconds, ..arguments.judging.options(&arguments.input) };
    request.options.previews = arguments.out.is_some();
    request.slower = Some(arguments.slower);
    request.share.clone_from(&arguments.share);
    let Reply::Gate(Ruling { change, sentence, report }) =
        race(registry, arguments.machines.add_to(request), arguments.json.as_deref(), drop)?
    else {
        unreachable!()
    };
    let mut evidence = report.by_machine();
    for race in evidence.iter_mut().flat_map(|part| &mut part.races) {
        race.answer.why_not.clear();
    }
    let blocks = gate::document(&sentence, &evidence);
    terminal::print(&document::text(&blocks))?;
    save(&report, arguments.json.as_deref())?;
    if let Some(path) = &arguments.out {
        files::write_result(path, Format::of(path)?.set(&blocks, &evidence)?.as_bytes())?;
    }
    let outcome = match change {
        Change::NoWorse => Outcome::Done,
        Change::NotJudged(_) => Outcome::NotJudged,
        Change::Worse(_) => Outcome::Found,
    };
    Ok(machines::with_faults(outcome, &report.faults()))
}

/// Sends a request whose result may be saved as `json`. Ctrl-C cancels it.
fn race(
    registry: &Registry,
    mut request: Request,
    json: Option<&Path>,
    events: impl FnMut(Event),
) -> Result<Reply> {
    if let Some(path) = json {
        files::ensure_writable(path)?;
    }
    request.options.previews |= json.is_some();
    terminal::catch_interrupt();
    terminal::ask(registry, &request, events)
}

fn save(report: &Report, path: Option<&Path>) -> Result<()> {
    match path {
        Some(path) => files::write_result(path, &report.to_json()?),
        None => Ok(()),
    }
}
