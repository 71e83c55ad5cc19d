//! `gate`.

use super::args;
use super::{Outcome, terminal};
use crate::engine::bench::{Benchmark, Options};
use crate::engine::results::{Report, SCHEMA};
use crate::engine::revision::Revision;
use crate::engine::{Engine, LoadedVariant, Setup};
use crate::error::{Result, invalid};
use crate::experiments::Registry;
use crate::files;
use crate::measure::Goal;
use crate::report::change::Change;
use crate::report::gate::Gate;
use crate::report::{Format, command, document};
use crate::variant::Experiment;

pub fn gate(registry: &Registry, arguments: &args::Gate) -> Result<Outcome> {
    arguments.out.as_deref().map(Format::of).transpose()?;
    if arguments.out.is_some() && arguments.out == arguments.json {
        return Err(invalid!("--out and --json name the same file"));
    }
    let experiment = registry.find(&arguments.experiment)?;
    arguments.out.iter().chain(&arguments.json).try_for_each(|path| files::ensure_writable(path))?;
    let mut reference = LoadedVariant::reference(&experiment)?;
    let mut note = None;
    let setup = arguments.input.setup("", &[arguments.old.clone(), arguments.new.clone()])?;
    let (revision, variants) = match arguments.old.strip_prefix("git:") {
        Some(name) => {
            let new = LoadedVariant::resolve(&experiment, &arguments.new)?;
            let revision = Revision::check_out(name, &new, &arguments.share)?;
            if let Some(why) = revision.why_incomplete(&new) {
                return conclude(arguments, &Report::default(), &new.label, false, &Change::NotJudged(why));
            }
            let old = revision.variant(&experiment, &new)?;
            if let Some(file) = revision.change_in_common(&reference, &new) {
                reference = revision.variant(&experiment, &reference)?;
                note = Some(format!(
                    "The reference is that of {name}, since today's shares a changed file with {}: {file}.",
                    new.label
                ));
            }
            (Some(revision), vec![old, new])
        }
        None if !arguments.share.is_empty() => return Err(invalid!("--share goes with --old git:REV")),
        None => (None, LoadedVariant::resolve_all(&experiment, &setup.variants)?),
    };
    // These learn of every file that their twins in the race read.
    let [old, new] = [0, 1].map(|side| variants[side].fresh());

    let options = Options {
        seconds: arguments.seconds,
        goal: Goal::SideOf(question(arguments, old.is_same_as(&new)).least_speed_up()),
        accept: arguments.budget.limits(),
        previews: Some(crate::view::previews),
        ..Options::default()
    };
    let benchmark = Benchmark { experiment: &experiment, setup: &setup, options: &options, frozen: None };
    let mut report = Report::default();
    terminal::catch_interrupt();
    let ran = benchmark.run_variants(
        &mut Engine::new(&setup.hardware)?,
        &reference,
        variants,
        &mut report,
        &mut terminal::progress(),
    );
    command::record(&mut report.races, benchmark);
    let line = command_line(arguments, &experiment, &setup);
    for race in &mut report.races {
        race.command.clone_from(&line);
        race.notes.extend(note.clone());
    }

    let doubt = match &revision {
        Some(revision) => revision.why_in_doubt(&old, &new, &reference)?,
        None => None,
    };
    if let Some(why) = doubt {
        // The figures would be those of no version of the project.
        return conclude(arguments, &Report::default(), &new.label, false, &Change::NotJudged(why));
    }
    ran?;
    let is_unchanged = old.is_same_as(&new);
    let change = question(arguments, is_unchanged).judge(&report, &arguments.new);
    conclude(arguments, &report, &new.label, is_unchanged, &change)
}

fn question(arguments: &args::Gate, is_unchanged: bool) -> Gate {
    Gate::new(arguments.slower / 100.0, arguments.budget.limits()).of_unchanged_code(is_unchanged)
}

fn command_line(arguments: &args::Gate, experiment: &Experiment, setup: &Setup) -> String {
    let mut words = vec!["gate".into(), experiment.address(), format!("--old={}", arguments.old)];
    words.extend([format!("--new={}", arguments.new), format!("--slower={}", arguments.slower)]);
    words.extend(arguments.share.iter().map(|path| format!("--share={}", path.display())));
    words.extend(arguments.seconds.map(|seconds| format!("--seconds={seconds}")));
    words.extend(command::budget_flags(arguments.budget.limits()));
    command::with_setup(words, experiment, &Setup { variants: Vec::new(), ..setup.clone() })
}

/// Prints the verdict, and saves what was asked for.
fn conclude(
    arguments: &args::Gate,
    report: &Report,
    new_label: &str,
    is_unchanged: bool,
    change: &Change,
) -> Result<Outcome> {
    let mut evidence = report.clone();
    evidence.races.iter_mut().for_each(|race| race.answer.why_not.clear());
    let blocks = question(arguments, is_unchanged).document(&evidence, new_label, change);
    terminal::print(&document::text(&blocks))?;
    super::bench::save(&Report { schema: SCHEMA, ..report.clone() }, arguments.json.as_deref())?;
    if let Some(path) = &arguments.out {
        files::write_result(path, Format::of(path)?.set(&blocks, std::slice::from_ref(report))?.as_bytes())?;
    }
    Ok(match change {
        Change::NoWorse => Outcome::Done,
        Change::NotJudged(_) => Outcome::NotJudged,
        Change::Worse(_) => Outcome::Found,
    })
}
