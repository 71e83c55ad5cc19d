//! Reads a shader's file in WGSL, GLSL or SPIR-V, and parses it into naga's module.
//!
//! GLSL goes through glslang and SPIR-V where glslang is installed, and through naga's front end otherwise.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wgpu::naga;

use super::{glslang, spirv};
use crate::error::{Error, Result, invalid};
use crate::files;
use crate::runtime::Surroundings;

const MAX_SPIRV_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    Wgsl,
    Glsl,
    Spirv,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        match files::extension(path).as_str() {
            "wgsl" => Some(Self::Wgsl),
            "comp" | "glsl" => Some(Self::Glsl),
            "spv" => Some(Self::Spirv),
            _ => None,
        }
    }
}

/// One version of a file, in a form that can be sent to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub path: String,
    pub language: Language,
    /// The file's text, which is empty for SPIR-V.
    pub text: String,
    /// The file itself, or what glslang made of it.
    pub spirv: Option<Vec<u32>>,
    #[serde(skip)]
    pub includes: Vec<PathBuf>,
}

impl Source {
    pub fn wgsl(path: &str, text: &str) -> Self {
        let language = Language::Wgsl;
        Self { path: path.into(), language, text: text.into(), spirv: None, includes: Vec::new() }
    }

    pub fn read(path: &Path, surroundings: &Surroundings) -> Result<Self> {
        surroundings.admit(path)?;
        files::require_ordinary(path)?;
        let language = Language::of(path).ok_or_else(|| invalid!("{} is no shader", path.display()))?;
        let text = if language == Language::Spirv { String::new() } else { files::read_text(path)? };
        let (bytes, includes) = match language {
            Language::Glsl if let Some(compiled) = glslang::compile(path, &text, surroundings)? => {
                (Some(compiled.spirv), compiled.includes)
            }
            Language::Wgsl | Language::Glsl => (None, Vec::new()),
            Language::Spirv => (Some(files::read(path, MAX_SPIRV_BYTES)?), Vec::new()),
        };
        let malformed = || Error::reading(path, "it is not SPIR-V, or is cut off");
        let spirv = bytes.map(|bytes| spirv::words(&bytes).ok_or_else(malformed)).transpose()?;
        Ok(Self { path: path.display().to_string(), language, text, spirv, includes })
    }

    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        self.text.bytes().chain(self.spirv.iter().flatten().flat_map(|word| word.to_le_bytes()))
    }

    /// Parses the shader. `text` is the file's text, followed by the common library if the file uses that.
    pub(super) fn module(&self, text: &str) -> Result<naga::Module> {
        let path = &self.path;
        match (&self.spirv, self.language) {
            (Some(words), _) => {
                let options = naga::front::spv::Options { strict_capabilities: false, ..Default::default() };
                let words = spirv::with_separate_samplers(words);
                naga::front::spv::Frontend::new(words.into_iter(), &options).parse().map_err(|cause| {
                    invalid!("{path}: its SPIR-V has something that wgpu does not take: {cause}")
                })
            }
            (None, Language::Glsl) => {
                let parsed =
                    naga::front::glsl::Frontend::default().parse(&naga::ShaderStage::Compute.into(), text);
                parsed.map_err(|found| {
                    let line = |error: &naga::front::glsl::Error| format!("{}: {}\n", place(path, error.location(text)), error.kind);
                    let errors: String = found.errors.iter().take(5).map(line).collect();
                    invalid!("{errors}Without glslang only plain GLSL is read, with no atomics, subgroups, includes or `sampler2D`; {}", crate::advice::glslang())
                })
            }
            (None, _) => {
                // naga has subgroups, and refuses the line that asks for them.
                let text = text.replace("enable subgroups;", &" ".repeat("enable subgroups;".len()));
                naga::front::wgsl::parse_str(&text).map_err(|cause| {
                    with_excerpt(path, cause.location(&text), cause.message(), &cause.emit_to_string(&text))
                })
            }
        }
    }
}

pub(super) fn place(path: &str, location: Option<naga::SourceLocation>) -> String {
    let (line, column) = location.map_or((1, 1), |location| (location.line_number, location.line_position));
    format!("{path}:{line}:{column}")
}

/// `full` is naga's own report, whose first two lines say the message and the place again.
pub(super) fn with_excerpt(
    path: &str,
    location: Option<naga::SourceLocation>,
    message: &str,
    full: &str,
) -> Error {
    let excerpt: Vec<&str> = full.trim_end().lines().skip(2).collect();
    invalid!("{}: {message}\n{}", place(path, location), excerpt.join("\n"))
}
