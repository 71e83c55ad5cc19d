//! From a variant's entry in a manifest to how it is compiled and called.

use std::path::PathBuf;

use super::arrays::Arrays;
use super::manifest::{Manifest, VariantEntry};
use crate::error::{Result, invalid};
use crate::runtime;
use crate::runtime::launch::{Build, Call, Named, has_word};
use crate::variant::is_real;

/// Every name that a call may use. `made` is the input that the kernel is to make, if it is a maker.
pub fn scope(arrays: &Arrays, made: Option<&str>) -> Vec<(String, Named)> {
    let mut names = vec![("threads".into(), Named::Threads)];
    names.extend(["width", "height"].map(|side| (side.into(), Named::Whole)));
    let kind = |spec| if is_real(spec) { Named::Real } else { Named::Whole };
    names.extend(arrays.params.iter().map(|spec| (spec.name.clone(), kind(spec))));
    let inputs = arrays
        .inputs
        .iter()
        .map(|input| (&input.name, arrays.kind_of(input).dtype, made == Some(&input.name)));
    let outputs = arrays.outputs.iter().map(|output| (&output.name, output.shape.kind.dtype, true));
    for (name, dtype, is_output) in inputs.chain(outputs) {
        let (array, stride) = match is_output {
            true => (Named::Output(dtype), Named::StrideOf(name.clone())),
            false => (Named::Input(dtype), Named::Whole),
        };
        names.extend([(name.clone(), array), (format!("{name}_stride"), stride)]);
        names.extend(["width", "height", "length"].map(|extent| (format!("{name}_{extent}"), Named::Whole)));
    }
    names
}

fn is_dotted(name: &str) -> bool {
    let is_a_word = |part: &str| part.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    name.split('.').all(|part| !part.is_empty() && is_a_word(part))
}

/// The two parts of `module:function`, unless the text names a file.
pub fn as_a_function(text: &str) -> Option<(&str, &str)> {
    text.split_once(':').filter(|(module, function)| {
        is_dotted(module) && is_dotted(function) && runtime::for_file(text.as_ref()).is_err()
    })
}

/// `file` is what the entry names without its options, which may be `module:function`.
pub fn build(
    manifest: &Manifest,
    entry: &VariantEntry,
    (file, place): (&str, String),
    scope: &[(String, Named)],
) -> Result<Build> {
    let call = match (as_a_function(file), &entry.module, &entry.call) {
        (Some((module, function)), None, None) => {
            let (text, module) = (format!("{module}.{function}"), Some(module.into()));
            Some(Call { text, module, is_a_function: true, place, ..Call::default() })
        }
        (Some(_), ..) => {
            return Err(invalid!("`{file}` names its function, so it takes no `module` or `call`"));
        }
        (_, Some(_), _) if entry.file.is_some() => {
            return Err(invalid!("give a `file` or a `module`, not both"));
        }
        (_, Some(module), _) if !is_dotted(module) => return Err(invalid!("`{module}` is no module's name")),
        (_, Some(_), None) => {
            return Err(invalid!("say what to call, as in call = \"cv2.blur(photo, (3, 3))\""));
        }
        (_, module, Some(text)) => {
            // A function may have the name of an array that it is not given.
            let is_used = |name: &String| has_word(&text.replace(&format!("{name}("), "("), name);
            let mut names: Vec<_> = scope.iter().filter(|(name, _)| is_used(name)).cloned().collect();
            names.sort_by(|a, b| a.0.cmp(&b.0));
            names.dedup_by(|a, b| a.0 == b.0);
            Some(Call { text: text.clone(), module: module.clone(), is_a_function: false, names, place })
        }
        (None, None, None) => None,
    };
    let beside = |paths: &[PathBuf]| paths.iter().map(|path| manifest.beside(path)).collect();
    let entry_point = entry.entry.as_ref().or(entry.passes.first().and_then(|pass| pass.entry.as_ref()));
    Ok(Build {
        defines: entry.defines.iter().map(|(name, value)| (name.clone(), value.terms().join(", "))).collect(),
        include: beside(&entry.include),
        sources: beside(&entry.sources),
        call,
        entry: entry_point.cloned(),
        options: Vec::new(),
    })
}
