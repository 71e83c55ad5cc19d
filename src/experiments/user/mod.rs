//! A user's experiment: a folder with `experiment.toml` and its variants' files.

mod brightness;
mod definition;
mod manifest;

use std::path::Path;
use std::sync::Arc;

use self::definition::UserDefinition;
use self::manifest::Manifest;
use crate::compare::Fidelity;
use crate::error::{Error, Result, invalid};
use crate::files;
use crate::runtime::native;
use crate::variant::{Experiment, REFERENCE, Variant};

pub const MANIFEST: &str = "experiment.toml";

macro_rules! template {
    ($($file:literal),+) => { [$(($file, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/blur/", $file)))),+] };
}
const TEMPLATE: [(&str, &str); 4] =
    template!("experiment.toml", "direct.wgsl", "separable.wgsl", "linear-sampling.wgsl");

/// Reads the description. No library is loaded until a variant is asked to run.
pub fn load(path: &Path) -> Result<Experiment> {
    let file = if path.is_dir() { path.join(MANIFEST) } else { path.to_owned() };
    let manifest = Manifest::read(&file)?;
    let file = std::path::absolute(&file).map_err(|cause| Error::reading(&file, cause))?;
    let folder = file.with_file_name("");
    let name = manifest.name.clone().unwrap_or_else(|| files::file_name(&folder));
    let mut experiment = Experiment {
        title: manifest.title.clone().unwrap_or_else(|| name.clone()),
        name,
        inputs: manifest.input_specs(),
        params: manifest.param_specs(),
        views: manifest.outputs.get_ref().keys().map(|name| name.get_ref().clone()).collect(),
        variants: Vec::new(),
        strictest: Fidelity::Rounding,
        race: Vec::new(),
        stand_in: REFERENCE.into(),
        questions: Vec::new(),
        common: "",
        file: Some(file),
        is_trusted: false,
        definition: Arc::new(UserDefinition(manifest.clone())),
    };
    for (name, file) in manifest.variants_in_order() {
        let variant =
            Variant { name: name.clone(), ..Variant::from_file(&folder.join(file), &experiment, false)? };
        if name == manifest.reference.get_ref() {
            experiment.variants.insert(0, Variant { name: REFERENCE.into(), ..variant.clone() });
        }
        if name != REFERENCE {
            experiment.variants.push(variant);
        }
    }
    let others = experiment.variants.iter().skip(usize::from(experiment.variants.len() > 1));
    experiment.race = others.take(3).map(|variant| variant.name.clone()).collect();
    Ok(experiment)
}

/// Writes a working experiment into `folder`, and overwrites nothing.
pub fn create(folder: &Path) -> Result<()> {
    let contents = || {
        TEMPLATE
            .into_iter()
            .chain([("kernelscope.h", native::HEADER)])
            .map(|(name, text)| (folder.join(name), text))
    };
    if let Some((taken, _)) = contents().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(invalid!("{} already exists; choose another folder", taken.display()));
    }
    files::create_folder(folder)?;
    contents().try_for_each(|(path, text)| files::write_new(&path, text.as_bytes()))
}
