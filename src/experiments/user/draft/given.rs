//! A kernel as `new --from` names it, with all that can be found out about it.

use std::path::{Path, PathBuf};

use super::call::Signature;
use crate::compare::Fidelity;
use crate::error::{Error, Result, invalid};
use crate::experiments::user::building::as_a_function;
use crate::files;
use crate::runtime::launch::interface::Interface;
use crate::runtime::launch::{Build, likely_include_folders, pattern};
use crate::runtime::{self, Surroundings};
use crate::variant::{Variant, VariantSpec};

/// As glslang and the C compilers word theirs.
const COMPILERS_COMPLAINT: &str = r":\d+: '|: linking|does not compile";

#[derive(Default)]
pub struct Given {
    pub path: PathBuf,
    /// The path is really `module:function`.
    pub is_in_a_package: bool,
    is_preprocessed: bool,
    /// Its macros and its include path.
    pub build: Build,
    pub signature: Option<Signature>,
}

impl Given {
    /// `named` is a file, `FILE:FUNCTION` or `module:function`. A file may be followed by `@MACRO=VALUE`.
    pub fn read(named: &Path) -> Result<(Self, Option<Interface>)> {
        let mut given = Self { path: named.into(), ..Self::default() };
        let mut function = None;
        if let Some(spec) = named.to_str().filter(|_| !named.exists()).map(VariantSpec::parse) {
            let mut halves =
                spec.base.match_indices(':').map(|(at, _)| (&spec.base[..at], &spec.base[at + 1..]));
            let halves = halves.find(|(file, _)| Path::new(file).is_file());
            if halves.is_none() && as_a_function(&named.display().to_string()).is_some() {
                return Ok((Self { is_in_a_package: true, ..given }, None));
            }
            given.path = halves.map_or(spec.base, |(file, _)| file).into();
            function = halves.map(|(_, function)| function);
            for option in spec.options {
                let (name, value) = option.split_once('=').unwrap_or((option, "1"));
                given.build.defines.insert(name.into(), value.into());
            }
        }
        let path = &given.path;
        files::require_ordinary(path)?;
        let runtime = runtime::for_file(path)?;
        given.is_preprocessed = runtime.build_keys().contains(&"include")
            && !["spv", "wgsl"].contains(&&files::extension(path)[..]);
        if given.is_preprocessed {
            given.build.include = likely_include_folders(path)?;
        }
        given.signature = Signature::of(path, function)?;
        // A library shows nothing, so it is not loaded.
        let is_text = runtime.text_extension(path).is_some();
        let surroundings = Surroundings { build: given.build.clone(), ..Surroundings::default() };
        let code = Variant::from_file(path, &surroundings, Fidelity::Rounding, is_text).and_then(|variant| {
            if runtime.needs_permission() && !is_text { Ok(None) } else { variant.code.map(Some) }
        });
        match code {
            Err(Error::Invalid(why)) if pattern(COMPILERS_COMPLAINT).is_match(&why) => {
                Err(given.with_advice(Error::Invalid(why)))
            }
            code => Ok((given, code?.and_then(|code| code.interface()))),
        }
    }

    /// For a fault that a missing macro could cause.
    pub fn with_advice(&self, cause: Error) -> Error {
        if !self.is_preprocessed {
            return cause;
        }
        let name = files::file_name(&self.path);
        invalid!("{cause}\nIf its own build defines macros, give them too, as in --from {name}@NAME=VALUE")
    }
}
