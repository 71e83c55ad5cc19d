//! An entrant in a race: a variant with its options and the hash of its content.

use std::path::{Path, PathBuf};

use super::{Experiment, Implementation, Variant, native};
use crate::error::{Error, Result, invalid};
use crate::files;
use crate::gpu::{Shader, ShaderOptions};

const LIBRARY_EXTENSIONS: [&str; 3] = ["so", "dylib", "dll"];
const MAX_LIBRARY_BYTES: u64 = 2 << 30;

/// `NAME` or `PATH`, then any of `@unchecked`, `@portable` and `@OVERRIDE=VALUE`.
pub struct EntrantSpec<'a> {
    pub base: &'a str,
    pub options: Vec<&'a str>,
}

impl<'a> EntrantSpec<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut spec = Self { base: text, options: Vec::new() };
        // An @ inside a file's path is part of the path.
        while let Some((base, option)) =
            spec.base.rsplit_once('@').filter(|(_, option)| !is_file_name(option))
        {
            spec.options.insert(0, option);
            spec.base = base;
        }
        spec
    }

    pub fn file(&self) -> Option<&'a Path> {
        is_file_name(self.base).then(|| Path::new(self.base))
    }

    pub fn is_native(&self) -> bool {
        self.file().is_some_and(is_library)
    }
}

fn is_library(path: &Path) -> bool {
    let name = files::file_name(path).to_lowercase();
    name.split('.').skip(1).any(|part| LIBRARY_EXTENSIONS.contains(&part)) && !name.ends_with(".wgsl")
}

fn is_file_name(text: &str) -> bool {
    text.contains(['/', '\\']) || is_library(Path::new(text)) || files::extension(Path::new(text)) == "wgsl"
}

#[derive(Clone)]
pub struct Entrant {
    /// As it was asked for.
    pub spec: String,
    pub variant: Variant,
    pub shader_options: ShaderOptions,
    /// Run the code without intrinsics.
    pub portable: bool,
    pub hash: String,
}

impl Entrant {
    /// Finds a variant by name, or loads it from a file. A library is opened in a worker process.
    pub fn resolve(experiment: &Experiment, text: &str) -> Result<Self> {
        let spec = EntrantSpec::parse(text);
        let known = match spec.file() {
            Some(path) => &Variant::from_file(path, experiment)?,
            None => experiment.variant(spec.base)?,
        };
        // A user's experiment names its files; they are read afresh, so that edits take effect.
        let mut variant = match &known.file {
            Some(path) if spec.file().is_none() => {
                Variant { name: known.name.clone(), ..Variant::from_file(path, experiment)? }
            }
            _ => known.clone(),
        };
        let content = match &variant.implementation {
            Implementation::Wgsl(Err(cause)) => return Err(cause.clone()),
            Implementation::Native(path) if spec.file().is_none() && !experiment.may_load_libraries => {
                let path = path.display();
                return Err(invalid!(
                    "{text} is native code ({path}), which can do whatever you can; allow it with --allow-native, or in the window"
                ));
            }
            Implementation::Native(path) => {
                let content = files::read(path, MAX_LIBRARY_BYTES)?;
                variant.fidelity = native::declared_fidelity(path)?.unwrap_or(variant.fidelity);
                content
            }
            _ => variant.code.as_bytes().to_vec(),
        };
        let hash = files::sha256(&content)[..12].into();
        let mut entrant = Self { spec: text.into(), hash, ..Self::plain(variant) };
        for option in spec.options {
            if experiment.params.iter().any(|param| option.split('=').next() == Some(&param.name)) {
                return Err(invalid!(
                    "{text}: that is a parameter, which all variants share; use --set {option}"
                ));
            }
            entrant.apply(option)?;
        }
        Ok(entrant)
    }

    pub fn plain(variant: Variant) -> Self {
        Self {
            spec: variant.name.clone(),
            variant,
            shader_options: ShaderOptions::default(),
            portable: false,
            hash: String::new(),
        }
    }

    /// A short name: a file's name without its folder.
    pub fn label(&self) -> String {
        let spec = EntrantSpec::parse(&self.spec);
        let options = spec.options.iter().map(|option| format!("@{option}"));
        self.variant.name.clone() + &options.collect::<String>()
    }

    fn apply(&mut self, option: &str) -> Result<()> {
        match (option, option.split_once('='), self.variant.shader()) {
            ("unchecked", _, Some(shader)) if shader.is_built_in() => self.shader_options.unchecked = true,
            ("unchecked", ..) => {
                return Err(invalid!("{}: only built-in shaders can run without wgpu's checks", self.spec));
            }
            ("portable", _, None) => self.portable = true,
            (_, Some((name, value)), Some(shader)) => {
                shader.require_override(name)?;
                let number = value.parse().ok().filter(|number: &f64| number.is_finite());
                let number = number.ok_or_else(|| invalid!("{}: `{value}` is no number", self.spec))?;
                self.shader_options.overrides.insert(name.into(), number);
            }
            (.., Some(_)) => {
                return Err(Error::unknown("shader option", option, ["unchecked", "OVERRIDE=VALUE"]));
            }
            (.., None) => return Err(Error::unknown("CPU option", option, ["portable"])),
        }
        Ok(())
    }
}

impl Variant {
    /// Writes a shader's text to a new file, which works as a variant as it is.
    pub(crate) fn fork(&self, path: &Path) -> Result<()> {
        if self.backend() != super::Backend::Gpu {
            return Err(invalid!("{} is no shader; only WGSL variants can be forked", self.name));
        }
        if files::extension(path) != "wgsl" {
            return Err(invalid!("a shader's name ends in .wgsl, and {} does not", path.display()));
        }
        files::write_new(path, self.code.as_bytes())
    }

    /// Reads a shader, or notes where a library is. No code of the user's runs here.
    pub(crate) fn from_file(path: &Path, experiment: &Experiment) -> Result<Self> {
        let name = files::file_name(path);
        let file: PathBuf = std::path::absolute(path).map_err(|cause| Error::reading(path, cause))?;
        let variant = if is_library(path) {
            Self::new(&name, experiment.strictest, Implementation::Native(file.clone()))
                .threaded()
                .summary("A native library, run in a worker process.")
        } else if files::extension(path) == "wgsl" {
            let text = files::read_text(path)?;
            let shader = Shader::parse(&path.display().to_string(), &text, experiment.common);
            Self::wgsl(&name, text.into(), shader, experiment.strictest)
        } else {
            return Err(invalid!(
                "{} is no variant; give a .wgsl file or a shared library (.so, .dylib, .dll)",
                path.display()
            ));
        };
        Ok(Self { file: Some(file), ..variant })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_come_off_the_end_but_not_out_of_a_path() {
        let spec = EntrantSpec::parse("me@work/blur@2x.wgsl@GAIN=1.5@unchecked");
        assert_eq!((spec.base, &spec.options[..]), ("me@work/blur@2x.wgsl", &["GAIN=1.5", "unchecked"][..]));
        assert!(EntrantSpec::parse("libblur.so.1").is_native());
        assert!(EntrantSpec::parse("cpu-simd@portable").file().is_none());
    }
}
