//! `gate`.

use std::path::{Component, Path, PathBuf};
use std::process::Command;

use super::args;
use super::{Outcome, terminal};
use crate::engine::bench::{Benchmark, Options};
use crate::engine::results::Report;
use crate::engine::{Engine, LoadedVariant, Setup};
use crate::error::{Error, Result, invalid, unavailable};
use crate::experiments::Registry;
use crate::files;
use crate::measure::Goal;
use crate::report::change::Change;
use crate::report::gate::Gate;
use crate::report::{Format, command, document};
use crate::variant::Experiment;

pub fn gate(registry: &Registry, arguments: &args::Gate) -> Result<Outcome> {
    let format = arguments.out.as_deref().map(Format::of).transpose()?;
    arguments.out.iter().chain(&arguments.json).try_for_each(|path| files::ensure_writable(path))?;
    let experiment = registry.find(&arguments.experiment)?;
    let setup = arguments.input.setup("", &[arguments.old.clone(), arguments.new.clone()])?;
    let folder = tempfile::tempdir().map_err(|cause| Error::writing(&std::env::temp_dir(), cause))?;
    let variants = match arguments.old.strip_prefix("git:") {
        Some(revision) => from_git(&experiment, revision, &arguments.new, folder.path())?,
        None => LoadedVariant::resolve_all(&experiment, &setup.variants)?,
    };
    let new_label = variants[1].label.clone();

    let gate = Gate::new(arguments.slower / 100.0, arguments.budget.limits());
    let options = Options {
        seconds: arguments.seconds,
        goal: Goal::SideOf(gate.least_speed_up()),
        previews: Some(crate::view::previews),
        ..Options::default()
    };
    let benchmark = Benchmark { experiment: &experiment, setup: &setup, options: &options, frozen: None };
    let mut report = Report::default();
    terminal::catch_interrupt();
    benchmark.run_variants(
        &mut Engine::new(&setup.hardware)?,
        variants,
        &mut report,
        &mut terminal::progress(),
    )?;
    let mut words = vec!["gate".into(), experiment.address(), format!("--old={}", arguments.old)];
    words.extend([format!("--new={}", arguments.new), format!("--slower={}", arguments.slower)]);
    words.extend(arguments.seconds.map(|seconds| format!("--seconds={seconds}")));
    words.extend(command::budget_flags(arguments.budget.limits()));
    command::record(&mut report.races, benchmark);
    let line = command::with_setup(words, &experiment, &Setup { variants: Vec::new(), ..setup.clone() });
    report.races.iter_mut().for_each(|race| race.command.clone_from(&line));

    let change = gate.judge(&report, &arguments.new);
    super::bench::save(&report, arguments.json.as_deref())?;
    let mut evidence = report.clone();
    evidence.races.iter_mut().for_each(|race| race.answer.why_not.clear());
    let blocks = gate.document(&evidence, &new_label, &change);
    if let Some((format, path)) = format.zip(arguments.out.as_ref()) {
        files::write(path, format.set(&blocks, std::slice::from_ref(&report))?.as_bytes())?;
    }
    terminal::print(&document::text(&blocks))?;
    Ok(match change {
        Change::NoWorse => Outcome::Done,
        Change::NotJudged(_) => Outcome::NotJudged,
        Change::Worse(_) => Outcome::Found,
    })
}

/// The new variant's files as they were at `revision`, with the same options, and then the new variant.
fn from_git(
    experiment: &Experiment,
    revision: &str,
    new_spec: &str,
    folder: &Path,
) -> Result<Vec<LoadedVariant>> {
    let new = LoadedVariant::resolve(experiment, new_spec)?;
    if new.variant.file.is_none() {
        return Err(invalid!("{new_spec} has no file for git to have an old version of"));
    }
    let label = format!("{} at {revision}", new.label);
    // In folders like their own, so that they still find what they include.
    let old = new.read_from(experiment, |file| {
        let home = file.with_file_name("");
        let home = home.canonicalize().map_err(|cause| Error::reading(&home, cause))?;
        let below_the_root = home.components().filter(|part| matches!(part, Component::Normal(_)));
        checked_out(file, revision, &folder.join(below_the_root.collect::<PathBuf>()))
    });
    let mut old = old.map_err(|cause| {
        invalid!("{label}: {}", cause.to_string().replace(&folder.display().to_string(), revision))
    })?;
    old.spec = format!("git:{revision}");
    old.label = label;
    Ok(vec![old, new])
}

fn checked_out(file: &Path, revision: &str, folder: &Path) -> Result<PathBuf> {
    // Without one, git would take the file from its index.
    if revision.is_empty() {
        return Err(invalid!("name a revision, as in git:HEAD or git:origin/main"));
    }
    let name = files::file_name(file);
    let output = Command::new("git")
        .args(["cat-file", "--filters", "--end-of-options", &format!("{revision}:./{name}")])
        .current_dir(file.with_file_name(""))
        .output()
        .map_err(|cause| unavailable!("git:{revision} needs git, which cannot be run: {cause}"))?;
    if !output.status.success() {
        return Err(invalid!(
            "git has no {name} at {revision}: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ));
    }
    files::create_folder(folder)?;
    files::write(&folder.join(&name), &output.stdout).map(|()| folder.join(name))
}
