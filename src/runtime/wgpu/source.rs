//! Reads a shader's file in any of its languages, and parses it into naga's module.
//!
//! GLSL goes through glslang and SPIR-V where glslang is installed, and through naga's front end otherwise.
//! HLSL and the shaders of Shadertoy, mpv and libretro need glslang.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rspirv::spirv::GlslStd450Op;
use serde::{Deserialize, Serialize};
use wgpu::naga;

use super::glslang::{self, Unit};
use super::mpv::UserShader;
use super::{combined, dialect, libretro, offsets, shadertoy, spirv};
use crate::error::{Error, Result, invalid, unavailable};
use crate::files;
use crate::runtime::Surroundings;
use crate::runtime::launch::{Whole, has_word, pattern, without_definitions};

const MAX_SPIRV_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    Wgsl,
    Glsl,
    Hlsl,
    Shadertoy,
    Mpv,
    Libretro,
    Spirv,
}

impl Language {
    /// By its name alone, which does not tell the kinds of GLSL apart.
    pub fn of(path: &Path) -> Option<Self> {
        match files::extension(path).as_str() {
            "wgsl" => Some(Self::Wgsl),
            "comp" | "glsl" | "frag" | "fs" | "fsh" | "hook" => Some(Self::Glsl),
            "slang" => Some(Self::Libretro),
            "hlsl" => Some(Self::Hlsl),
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
    /// An HLSL file is compiled once more for each further entry point, which this names.
    pub(super) further_entry: Option<String>,
    /// What an mpv shader has in place of that.
    pub(super) user_shader: Option<UserShader>,
    /// What its loose uniforms and its parameters hold unless they are given something else.
    pub(super) initial_values: Vec<(String, Vec<String>)>,
    #[serde(skip)]
    pub includes: Vec<PathBuf>,
    /// Those that it was compiled with.
    #[serde(skip)]
    pub macros: BTreeMap<String, String>,
}

impl Source {
    pub fn wgsl(path: &str, text: &str) -> Self {
        Self::of(path, Language::Wgsl, text)
    }

    pub(super) fn of(path: &str, language: Language, text: &str) -> Self {
        let (initial_values, includes, macros) = Default::default();
        Self {
            path: path.into(),
            language,
            text: text.into(),
            spirv: None,
            further_entry: None,
            user_shader: None,
            initial_values,
            includes,
            macros,
        }
    }

    pub fn read(path: &Path, surroundings: &Surroundings) -> Result<Self> {
        surroundings.admit(path)?;
        files::require_ordinary(path)?;
        let language = Language::of(path).ok_or_else(|| invalid!("{} is no shader", path.display()))?;
        let name = &path.display().to_string();
        if language == Language::Spirv {
            let malformed = || Error::reading(path, "it is not SPIR-V, or is cut off");
            let spirv = spirv::words(&files::read(path, MAX_SPIRV_BYTES)?).ok_or_else(malformed)?;
            return Ok(Self { spirv: Some(spirv), ..Self::of(name, language, "") });
        }
        let text = &files::read_text(path)?;
        let language = match language {
            Language::Wgsl => return Ok(Self::wgsl(name, text)),
            Language::Glsl if dialect::is_mpv(text) => Language::Mpv,
            Language::Glsl if dialect::is_shadertoy(text) => Language::Shadertoy,
            Language::Glsl if libretro::is_libretro(text) => Language::Libretro,
            other => other,
        };
        let source = Self::of(name, language, text);
        let defines = &surroundings.build.defines;
        source.compiled(defines.clone(), surroundings).or_else(|cause| {
            // Only compiled code tells a macro from a specialisation constant for sure, so options come second.
            let constants =
                pattern(r"constant_id[^;]*").find_iter(text).map(|found| found.as_str()).collect::<String>();
            let options = surroundings.build.options.iter().filter_map(|option| option.split_once('='));
            let mut macros = defines.clone();
            macros.extend(
                options
                    .filter(|(name, _)| !has_word(&constants, name))
                    .map(|(name, value)| (name.into(), value.into())),
            );
            if macros == *defines { Err(cause) } else { source.compiled(macros, surroundings) }
        })
    }

    /// The same text, compiled with these macros.
    pub(super) fn compiled(
        &self,
        macros: BTreeMap<String, String>,
        surroundings: &Surroundings,
    ) -> Result<Self> {
        let (path, text) = (Path::new(&self.path), &self.text);
        let mut new = Self {
            macros,
            further_entry: self.further_entry.clone(),
            ..Self::of(&self.path, self.language, text)
        };
        // glslang does the includes, unless a header may hold a stage, or defines what an option has to replace.
        let whole = Whole::of(path, text, surroundings);
        let is_overruled = whole.headers.iter().any(|(_, own)| without_definitions(own, &new.macros) != *own);
        let text = if is_overruled || self.language == Language::Libretro {
            new.includes.extend(whole.headers.into_iter().map(|(file, _)| file));
            &whole.text
        } else {
            text
        };
        let mut compile = |unit: &Unit, macros: &BTreeMap<String, String>| {
            let compiled = glslang::compile(path, unit, macros, surroundings);
            let Some(compiled) = compiled.map_err(|cause| whole.refusal.clone().unwrap_or(cause))? else {
                return Err(unavailable!("{} needs glslang; {}", self.path, crate::advice::glslang()));
            };
            new.includes.extend(compiled.includes);
            spirv::words(&compiled.spirv).ok_or_else(|| Error::reading(path, "glslang made no SPIR-V of it"))
        };
        let unit = match self.language {
            Language::Hlsl => {
                let entry = self.further_entry.as_deref().or(surroundings.build.entry.as_deref());
                dialect::hlsl(text, &whole.text, entry)
            }
            Language::Shadertoy => shadertoy::unit(text),
            Language::Mpv => {
                new.user_shader = Some(UserShader::read(&self.path, &self.text, &new.macros, compile)?);
                return Ok(new);
            }
            Language::Libretro => {
                whole.refusal.clone().map_or(Ok(()), Err)?;
                let mut macros = new.macros.clone();
                new.initial_values = libretro::parameters(text, &mut macros);
                new.spirv = Some(libretro::compiled(&self.path, text, |unit| compile(unit, &macros))?);
                return Ok(new);
            }
            _ => {
                new.initial_values = dialect::initial_values(&whole.text);
                dialect::glsl(path, text)
            }
        };
        match compile(&unit, &new.macros) {
            // naga reads it then.
            Err(Error::Unavailable(_))
                if self.language == Language::Glsl && unit.stage == naga::ShaderStage::Compute => {}
            words => new.spirv = Some(words?),
        }
        Ok(new)
    }

    /// Whether a macro of this name could change it.
    pub(super) fn takes_macro(&self, name: &str) -> bool {
        let is_in = |file: &PathBuf| files::read_text(file).is_ok_and(|text| has_word(&text, name));
        !matches!(self.language, Language::Wgsl | Language::Spirv)
            && name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && (has_word(&self.text, name) || self.includes.iter().any(is_in))
    }

    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        let hooks = self.user_shader.iter().flat_map(|shader| &shader.hooks).flat_map(|hook| &hook.spirv);
        let words = self.spirv.iter().flatten().chain(hooks).flat_map(|word| word.to_le_bytes());
        // A libretro shader's options change only these.
        let parameters = self.initial_values.iter().filter(|_| self.language == Language::Libretro);
        let words = words.chain(parameters.flat_map(|(_, terms)| terms).flat_map(|term| term.bytes()));
        self.text.bytes().chain(words).chain(self.user_shader.iter().flat_map(UserShader::fingerprint))
    }

    /// Parses the shader. `text` is the file's text, followed by the common library if the file uses that.
    pub(super) fn module(&self, text: &str) -> Result<naga::Module> {
        let path = &self.path;
        match (&self.spirv, self.language) {
            (Some(words), _) => {
                let options = naga::front::spv::Options { strict_capabilities: false, ..Default::default() };
                let words = spirv::with_alpha_in_stores(&spirv::without_modf(&spirv::with_formats(words)));
                let words = combined::with_separate_samplers(&words);
                let words = offsets::in_the_coordinates(&words).map_err(|cause| cause.about(path))?;
                naga::front::spv::Frontend::new(words.into_iter(), &options).parse().map_err(|cause| match cause {
                    naga::front::spv::Error::InvalidTypeWidth(_) => invalid!(
                        "{path}: it has integers of 8 or 16 bits, which wgpu does not read from SPIR-V; choose its 32-bit path, if a macro does that"
                    ),
                    naga::front::spv::Error::UnsupportedExtInst(number) if let Some(name) = GlslStd450Op::from_u32(number) => {
                        invalid!("{path}: it uses GLSL's `{name:?}`, which wgpu does not read from SPIR-V")
                    }
                    _ if self.spirv.as_deref().is_some_and(spirv::has_an_array_of_images) => {
                        invalid!("{path}: it has an array of textures, which cannot be bound; give each a variable of its own")
                    }
                    _ => invalid!("{path}: its SPIR-V has something that wgpu does not take: {cause}"),
                })
            }
            (None, Language::Glsl) => {
                let defines = self.macros.clone().into_iter().collect();
                let options = naga::front::glsl::Options { stage: naga::ShaderStage::Compute, defines };
                let parsed = naga::front::glsl::Frontend::default().parse(&options, text);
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
