//! `new`, `run`, `grab` and `probe`.

use std::path::{Path, PathBuf};

use super::args::{Grab, Run};
use super::terminal;
use crate::data::Size;
use crate::engine::{self, Engine, Hardware, LoadedVariant, Workload};
use crate::error::{Result, invalid};
use crate::experiments::{Registry, user};
use crate::files;
use crate::report::{arrays, command, tables};
use crate::runtime::Surroundings;
use crate::source::{Reader, Source};
use crate::variant::{Experiment, Variant, VariantSpec};

pub fn new(registry: &Registry, folder: &Path, template: &str, kernels: &[PathBuf]) -> Result<()> {
    let manifest = folder.join(user::MANIFEST);
    let mut words = vec![format!("--experiment={}", folder.display())];
    if kernels.is_empty() {
        user::create(folder, template)?;
    } else {
        user::create_from(folder, kernels)?;
        terminal::print(&format!("Look over the lines marked `guess` in {}.\n", manifest.display()))?;
        let experiment = registry.find(&manifest.display().to_string())?;
        let task = engine::small_task(&experiment)?;
        words.extend(experiment.guarded_files().next().map(|_| "--allow-native".into()));
        // The user has just named these files.
        let opened = experiment
            .variants
            .iter()
            .skip(1)
            .filter_map(|variant| variant.read_again(&experiment, true).ok());
        for code in opened.filter_map(|variant| variant.code.ok()) {
            code.fits(&task).unwrap_or_else(|cause| {
                terminal::warn(&format!("note: this is left for you to say:\n{cause}"))
            });
        }
    }
    terminal::print(&format!("Open it with: {}\n", command::line(words)))
}

/// Nothing that needs permission is opened to be copied.
pub fn fork(experiment: &Experiment, variant: &str, out: &Path) -> Result<()> {
    let variant = match VariantSpec::parse(variant).file() {
        Some(file) => Variant::from_file(
            file,
            &Surroundings { common: experiment.common, ..Surroundings::default() },
            experiment.strictest,
            false,
        )?,
        None => experiment.variant(variant)?.clone(),
    };
    variant.fork(out)?;
    let folder = |file: &Path| Some(file.canonicalize().ok()?.with_file_name(""));
    let home = variant.file.as_deref().filter(|_| variant.runtime.needs_permission()).and_then(folder);
    if let Some(home) = home.filter(|home| Some(home) != folder(out).as_ref()) {
        terminal::warn(&format!(
            "note: whatever it includes or imports from {} was not copied.",
            home.display()
        ));
    }
    Ok(())
}

pub fn run(registry: &Registry, arguments: &Run) -> Result<()> {
    let experiment = registry.find(&arguments.experiment)?;
    let setup = arguments.input.setup(&arguments.experiment, &[])?;
    let mut variant = LoadedVariant::resolve(&experiment, &arguments.variant)?;
    let mut engine = Engine::new(&setup.hardware)?;
    let mut workload = Workload::open(&experiment, &setup, Size::HD)?;
    let task = workload.frame(setup.frame).and_then(|frame| workload.task(&frame))?;
    workload.source_notes().iter().for_each(|note| terminal::warn(&format!("note: {note}")));
    task.job.note.iter().for_each(|note| terminal::warn(&format!("note: running with {note}")));
    files::create_folder(&arguments.out)?;
    files::ensure_writable(&arguments.out.join("view.png"))?;

    let outputs = variant.outputs(&mut engine, &task)?;
    arrays::save(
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

pub fn grab(arguments: &Grab) -> Result<()> {
    if !matches!(files::extension(&arguments.out).as_str(), "png" | "") {
        return Err(invalid!("grab writes PNG; end the name {} in .png", arguments.out.display()));
    }
    files::ensure_writable(&arguments.out)?;
    let mut reader = Reader::open(&Source::parse(&arguments.source), arguments.size)?;
    let frame = reader.frame(arguments.frame)?;
    reader.info().notes().for_each(|note| terminal::warn(&format!("note: {note}")));
    files::write_result(&arguments.out, &frame.picture.to_png()?)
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
