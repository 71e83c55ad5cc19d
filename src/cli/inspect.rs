//! `new`, `run`, `grab` and `probe`.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::args::{Grab, Run};
use super::terminal;
use crate::error::{Result, invalid};
use crate::experiments::{Registry, user};
use crate::files;
use crate::report::{arrays, command, tables};
use crate::service::{Action, Hardware, Reply, Request, Setup};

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
        let task = experiment.small_task()?;
        words.extend(experiment.guarded_files().next().map(|_| "--allow-native".into()));
        // The user has just named these files.
        let listed = experiment.variants.iter().skip(1);
        let opened = listed.filter_map(|variant| variant.read_again(&experiment, true).ok());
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
        Some(file) => Variant::from_file(file, &experiment.surroundings(None), experiment.strictest, false)?,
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
    let request = arguments.input.request(Action::Run, &arguments.experiment, [&arguments.variant])?;
    let Reply::Run { arrays, view, .. } = terminal::ask(registry, &request, drop)? else { unreachable!() };
    let view = BASE64_STANDARD.decode(view).map_err(|cause| invalid!("the view is damaged: {cause}"))?;
    arrays::save(&arguments.out, &arrays.0, view)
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

pub fn probe(registry: &Registry, hardware: Hardware, as_json: bool) -> Result<()> {
    let request = Request {
        action: Action::Probe,
        setup: Setup { hardware, ..Setup::default() },
        ..Request::default()
    };
    let Reply::Probe(probe) = terminal::ask(registry, &request, drop)? else { unreachable!() };
    let adapter = probe.require_an_adapter()?;
    if as_json {
        return terminal::print_json(&probe);
    }
    let table = tables::probe(&probe).text();
    terminal::print(&format!("{adapter}, in {} steps between two texels\n\n{table}", probe.steps))
}
