//! A shader's file, parsed and validated without a GPU.
//!
//! naga parses by recursion, and a stack overflow would end the whole program. A user's shader is
//! therefore limited in size, and parsed on a thread whose stack grows with the length of the file.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wgpu::Features;
use wgpu::naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use wgpu::naga::{self, GlobalVariable, Handle, ShaderStage};

use super::source::{Language, Source, place, with_excerpt};
use super::{drawing, spirv};
use crate::error::{Error, Result, contain, invalid, unavailable};
use crate::runtime::launch::{Header, literal};

const MAX_BYTES: usize = 1 << 20;
/// Each `else` nests the module one level deeper. A module is dropped by recursion, on whichever thread
/// holds it last, so the parser's large stack does not help then.
const MAX_ELSES: usize = 2000;
/// WGSL's front end recurses for each term of an expression, which can be two bytes long.
const STACK_PER_BYTE: usize = 2048;

/// What a shader may use where the adapter has it.
pub const OPTIONAL: [(Features, Capabilities, &str); 6] = [
    (Features::SHADER_F16, Capabilities::SHADER_FLOAT16, "16-bit floats"),
    (Features::SUBGROUP, Capabilities::SUBGROUP.union(Capabilities::SUBGROUP_BARRIER), "subgroups"),
    (Features::IMMEDIATES, Capabilities::IMMEDIATES, "push constants"),
    (Features::TEXTURE_ATOMIC, Capabilities::TEXTURE_ATOMIC, "atomics on textures"),
    (Features::SHADER_F64, Capabilities::FLOAT64, "64-bit floats"),
    (Features::SHADER_INT64, Capabilities::SHADER_INT64, "64-bit integers"),
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShaderOptions {
    /// Values for `override` constants.
    pub overrides: BTreeMap<String, f64>,
    pub unchecked: Unchecked,
    /// Whether the shader runs in the form that `strict.rs` gives it.
    pub is_strict: bool,
}

/// Which of wgpu's safety checks are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unchecked {
    pub bounds: bool,
    pub loops: bool,
    /// The guards on integer division, and the zeroing of workgroup memory.
    pub rest: bool,
}

impl Unchecked {
    pub const ALL: Self = Self { bounds: true, loops: true, rest: true };
    pub const OPTIONS: [&str; 3] = ["unchecked", "unchecked-bounds", "unchecked-loops"];

    /// Also leaves out the checks that `option` names. Returns `None` unless it is in [`Self::OPTIONS`].
    pub fn and(self, option: &str) -> Option<Self> {
        let widened = [Self::ALL, Self { bounds: true, ..self }, Self { loops: true, ..self }];
        Self::OPTIONS.iter().position(|known| *known == option).map(|index| widened[index])
    }

    pub fn any(self) -> bool {
        self != Self::default()
    }
}

pub struct Shader {
    pub source: Source,
    pub header: Header,
    /// The file's text and then the common library, in that order so that errors keep the file's line numbers.
    pub(super) text: String,
    pub(super) module: naga::Module,
    pub(super) info: ModuleInfo,
    pub(super) built_in: bool,
    /// An mpv shader's passes, which it has in place of entry points.
    pub(super) parts: Vec<Arc<Shader>>,
}

impl Shader {
    pub fn parse(source: Source, common: &str) -> Result<Self> {
        let path = source.path.clone();
        if source.text.len() > MAX_BYTES {
            return Err(invalid!("{path}: it is larger than {} MiB", MAX_BYTES >> 20));
        }
        if let Some(user_shader) = &source.user_shader {
            let part = |spirv: &Vec<u32>| Source {
                spirv: Some(spirv.clone()),
                ..Source::of(&path, Language::Glsl, "")
            };
            let parts = user_shader.hooks.iter().map(|hook| Self::parse(part(&hook.spirv), "").map(Arc::new));
            return Ok(Self {
                parts: parts.collect::<Result<_>>()?,
                source,
                ..Self::parse_here(Source::wgsl(&path, ""), "")?
            });
        }
        if source.text.matches("else").count() > MAX_ELSES {
            return Err(invalid!("{path}: it has more than {MAX_ELSES} `else` branches; use `switch`"));
        }
        let stack =
            (2 << 20) + STACK_PER_BYTE * (source.text.len() + source.spirv.as_ref().map_or(0, Vec::len));
        let parse = || contain(&format!("the parser of {path}"), || Self::parse_here(source, common));
        std::thread::scope(|scope| {
            let parser = std::thread::Builder::new().stack_size(stack).spawn_scoped(scope, parse);
            let parser =
                parser.map_err(|cause| invalid!("{path}: there is no room to parse it ({cause})"))?;
            parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn parse_here(source: Source, common: &str) -> Result<Self> {
        let path = &source.path;
        let header = Header::parse(path, &source.text)?;
        let uses_common = header.uses_common && source.language == Language::Wgsl;
        let text = if uses_common { format!("{}\n{common}", source.text) } else { source.text.clone() };
        let module = drawing::with_alpha(source.module(&text)?);
        let validated = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
        let info = validated.map_err(|cause| {
            if source.spirv.is_some() {
                // SPIR-V has no text to quote, so the message is the chain of causes.
                let outermost: &dyn std::error::Error = cause.as_inner();
                let causes = std::iter::successors(Some(outermost), |cause| cause.source());
                let causes: Vec<_> = causes.map(ToString::to_string).collect();
                return invalid!("{path}: {}", causes.join(": "));
            }
            let innermost = cause.spans().last().map(|(span, _)| span.location(&text));
            with_excerpt(path, innermost, &cause.to_string(), &cause.emit_to_string(&text))
        })?;
        let shader = Self { source, header, text, module, info, built_in: false, parts: Vec::new() };
        for pass in &shader.header.passes {
            shader.entry(&pass.name).map_err(|cause| invalid!("{}: {cause}", shader.line(pass.line)))?;
        }
        for (name, _) in shader.header.tunables.iter().filter(|(name, _)| !shader.source.takes_macro(name)) {
            require_override(name, [&shader])?;
        }
        Ok(shader)
    }

    /// A shader that ships with the program and has passed its conformance suite.
    pub(crate) fn built_in(path: &str, text: &str, common: &str) -> Result<Self> {
        Ok(Self { built_in: true, ..Self::parse_here(Source::wgsl(path, text), common)? })
    }

    /// Each `override` or specialisation constant, with its default where that is a plain number.
    pub fn overrides(&self) -> impl Iterator<Item = (String, Option<f64>)> {
        self.module.overrides.iter().filter_map(|(_, constant)| {
            let name = constant.name.clone().or(constant.id.map(|id| id.to_string()))?;
            Some((name, constant.init.and_then(|init| literal(&self.module, init))))
        })
    }

    /// Fails if an override's type cannot hold the value that `values` has for it.
    pub(super) fn require_fitting(&self, values: &BTreeMap<String, f64>) -> Result<()> {
        for (_, constant) in self.module.overrides.iter() {
            if let Some(name) = &constant.name
                && let Some(&value) = values.get(name)
                && let Some(scalar) = self.module.types[constant.ty].inner.scalar()
            {
                let refuse = |cause| invalid!("{}: {name}: {cause}", self.place_of_word(name));
                super::values::scalar_type(scalar).encode(value).map_err(refuse)?;
            }
        }
        Ok(())
    }

    /// The same values under the keys that wgpu takes: an override with an id goes by that alone.
    pub(super) fn pipeline_constants(&self, values: &BTreeMap<String, f64>) -> Vec<(String, f64)> {
        let keyed = self.module.overrides.iter().filter_map(|(_, constant)| {
            let id = constant.id.map(|id| id.to_string());
            let value = values.get(constant.name.as_ref().or(id.as_ref())?)?;
            Some((id.or(constant.name.clone())?, *value))
        });
        keyed.collect()
    }

    /// What the device compiles of this file.
    pub(super) fn compiled(self: &Arc<Self>) -> &[Arc<Self>] {
        if self.parts.is_empty() { std::slice::from_ref(self) } else { &self.parts }
    }

    /// The entry points of one stage, each with its index.
    pub(super) fn entries_of(
        &self,
        stage: ShaderStage,
    ) -> impl Iterator<Item = (usize, &naga::EntryPoint)> + Clone {
        self.module.entry_points.iter().enumerate().filter(move |(_, entry)| entry.stage == stage)
    }

    /// Those that run without being named: the compute ones, or the fragment ones if there are no others.
    pub(super) fn entries(&self) -> impl Iterator<Item = (usize, &naga::EntryPoint)> + Clone {
        let computes = self.entries_of(ShaderStage::Compute).next().is_some();
        self.entries_of(if computes { ShaderStage::Compute } else { ShaderStage::Fragment })
    }

    pub(super) fn entry(&self, name: &str) -> Result<usize> {
        let mut all = self.entries_of(ShaderStage::Compute).chain(self.entries_of(ShaderStage::Fragment));
        let names = all.clone().map(|(_, entry)| &entry.name);
        let found = all.find(|(_, entry)| entry.name == name).map(|(index, _)| index);
        found.ok_or_else(|| Error::unknown("entry point", name, names))
    }

    /// Whether a storage image of this format in its module was declared without one.
    pub(super) fn leaves_open(&self, format: naga::StorageFormat) -> bool {
        spirv::STAND_IN_FORMATS.iter().any(|(stand_in, _)| *stand_in == format)
            && self.source.spirv.as_deref().is_some_and(spirv::lacks_formats)
    }

    /// Fails if the shader uses something that a device with these features lacks.
    pub(super) fn require_features(&self, features: Features) -> Result<()> {
        let lacking = OPTIONAL.into_iter().filter(|(feature, ..)| !features.contains(*feature));
        let is_valid_without = |capability: Capabilities| {
            Validator::new(ValidationFlags::all(), !capability).validate(&self.module).is_ok()
        };
        if is_valid_without(lacking.clone().map(|(_, capability, _)| capability).collect()) {
            return Ok(());
        }
        let needed = lacking.filter(|(_, capability, _)| !is_valid_without(*capability));
        let needed: Vec<_> = needed.map(|(.., name)| name).collect();
        Err(unavailable!("this adapter has no {}", needed.join(" and no ")))
    }

    /// The names that a manifest may use for a variable: its declared name, and `GROUP.BINDING`. A GLSL block
    /// also goes by the name of its only member, if it has just one, and by the name of the block.
    pub(super) fn names(&self, variable: &GlobalVariable) -> Vec<String> {
        let mut names = Vec::from_iter(variable.name.clone());
        let declared_type = &self.module.types[variable.ty];
        if self.source.language != Language::Wgsl
            && let naga::TypeInner::Struct { members, .. } = &declared_type.inner
        {
            if let [only] = &members[..] {
                names.extend(only.name.clone());
            }
            names.extend(declared_type.name.clone());
        }
        names.extend(variable.binding.map(|place| format!("{}.{}", place.group, place.binding)));
        names.retain(|name| !name.is_empty());
        if names.is_empty() { vec!["push_constants".into()] } else { names }
    }

    pub(super) fn line(&self, line: usize) -> String {
        format!("{}:{line}:1", self.source.path)
    }

    pub(super) fn place_of(&self, variable: Handle<GlobalVariable>) -> String {
        let span = self.module.global_variables.get_span(variable);
        match self.source.spirv {
            None if span.is_defined() => place(&self.source.path, Some(span.location(&self.text))),
            _ => self.place_of_word(&self.names(&self.module.global_variables[variable])[0]),
        }
    }

    /// Where a name first stands outside a comment. The text is searched because naga records no place for
    /// a struct's member, nor for anything that came from SPIR-V.
    pub(super) fn place_of_word(&self, word: &str) -> String {
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        let in_line = |(number, line): (usize, &str)| {
            let code = line.split("//").next()?;
            let (at, _) = code.match_indices(word).find(|&(at, _)| {
                !code[..at].ends_with(is_word) && !code[at + word.len()..].starts_with(is_word)
            })?;
            Some(format!("{}:{}:{}", self.source.path, number + 1, code[..at].chars().count() + 1))
        };
        self.text.lines().enumerate().find_map(in_line).unwrap_or_else(|| self.source.path.clone())
    }
}

pub fn require_override<'a>(name: &str, shaders: impl IntoIterator<Item = &'a Shader>) -> Result<()> {
    let shaders: Vec<_> = shaders.into_iter().collect();
    let names: Vec<String> =
        shaders.iter().flat_map(|shader| shader.overrides()).map(|(name, _)| name).collect();
    if names.iter().any(|known| known == name) {
        return Ok(());
    }
    Err(invalid!("{}: {}", shaders[0].source.path, Error::unknown("override", name, names)))
}
