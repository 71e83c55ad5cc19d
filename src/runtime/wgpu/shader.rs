//! A WGSL file, parsed and validated without a GPU.

use std::collections::BTreeMap;

use wgpu::naga;

use crate::error::{Error, Result, contain, invalid};
use crate::runtime::launch::literal;
use crate::runtime::launch::{Declaration, Header};

const MAX_BYTES: usize = 1 << 20;
/// Each nests the module one deeper, and it is dropped by recursion on whichever thread has it.
const MAX_ELSES: usize = 2000;
/// WGSL's front end recurses for each term of an expression, which can be two bytes long.
const STACK_PER_BYTE: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShaderOptions {
    /// Values for `override` constants.
    pub overrides: BTreeMap<String, f64>,
    /// Without wgpu's bounds checks, loop bounding and zeroing. Honoured for built-in shaders only.
    pub unchecked: bool,
}

pub struct Shader {
    pub path: String,
    pub header: Header,
    /// The file, then its library: errors keep the file's own line numbers.
    pub(super) text: String,
    pub(super) module: naga::Module,
    pub(super) info: naga::valid::ModuleInfo,
    pub(super) built_in: bool,
}

impl Shader {
    pub fn parse(path: &str, text: &str, common: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(invalid!("{path}: it is larger than {} MiB", MAX_BYTES >> 20));
        }
        if text.matches("else").count() > MAX_ELSES {
            return Err(invalid!("{path}: it has more than {MAX_ELSES} `else` branches; use `switch`"));
        }
        let parse = || contain("the WGSL parser", || Self::parse_here(path, text, common));
        std::thread::scope(|scope| {
            let roomy = std::thread::Builder::new().stack_size((2 << 20) + STACK_PER_BYTE * text.len());
            let parser = roomy
                .spawn_scoped(scope, parse)
                .map_err(|cause| invalid!("{path}: there is no room to parse it ({cause})"))?;
            parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn parse_here(path: &str, text: &str, common: &str) -> Result<Self> {
        let mut header = Header::parse(path, text)?;
        let text = if header.uses_common { format!("{text}\n{common}") } else { text.into() };
        let placed = |place: Option<naga::SourceLocation>, message: &str, full: String| {
            let (line, column) = place.map_or((1, 1), |place| (place.line_number, place.line_position));
            let excerpt: Vec<&str> = full.trim_end().lines().skip(2).collect();
            invalid!("{path}:{line}:{column}: {message}\n{}", excerpt.join("\n"))
        };
        let module = naga::front::wgsl::parse_str(&text)
            .map_err(|cause| placed(cause.location(&text), cause.message(), cause.emit_to_string(&text)))?;
        let mut validator = naga::valid::Validator::new(
            naga::valid::ValidationFlags::all(),
            naga::valid::Capabilities::all(),
        );
        let info = validator.validate(&module).map_err(|cause| {
            let innermost = cause.spans().last().map(|(span, _)| span.location(&text));
            placed(innermost, &cause.to_string(), cause.emit_to_string(&text))
        })?;
        if header.passes.is_empty() {
            header.passes.push(pixel_pass(path, &module)?);
        }
        let shader = Self { path: path.into(), header, text, module, info, built_in: false };
        for pass in &shader.header.passes {
            shader.entry(pass)?;
        }
        for (name, _) in &shader.header.tunables {
            shader.require_override(name)?;
        }
        Ok(shader)
    }

    /// A shader that ships with the program and has passed its conformance suite.
    pub(crate) fn built_in(path: &str, text: &str, common: &str) -> Result<Self> {
        Ok(Self { built_in: true, ..Self::parse_here(path, text, common)? })
    }

    pub fn require_override(&self, name: &str) -> Result<()> {
        let names: Vec<&str> = self.overrides().map(|(name, _)| name).collect();
        if names.contains(&name) {
            return Ok(());
        }
        Err(invalid!("{}: {}", self.path, Error::unknown("override", name, names)))
    }

    /// Each `override` constant, with its default where that is a plain number.
    pub fn overrides(&self) -> impl Iterator<Item = (&str, Option<f64>)> {
        self.module.overrides.iter().filter_map(|(_, constant)| {
            Some((constant.name.as_deref()?, constant.init.and_then(|init| literal(&self.module, init))))
        })
    }

    /// The index of a pass's entry point.
    pub(super) fn entry(&self, pass: &Declaration) -> Result<usize> {
        let entries = &self.module.entry_points;
        let found = entries
            .iter()
            .position(|entry| entry.name == pass.name && entry.stage == naga::ShaderStage::Compute);
        found.ok_or_else(|| {
            self.at_line(
                pass.line,
                Error::unknown("compute entry point", &pass.name, entries.iter().map(|entry| &entry.name)),
            )
        })
    }

    pub(super) fn at_line(&self, line: usize, cause: impl std::fmt::Display) -> Error {
        invalid!("{}:{line}:1: {cause}", self.path)
    }

    pub(super) fn at_variable(
        &self,
        variable: naga::Handle<naga::GlobalVariable>,
        cause: impl std::fmt::Display,
    ) -> Error {
        let place = self.module.global_variables.get_span(variable).location(&self.text);
        invalid!("{}:{}:{}: {cause}", self.path, place.line_number, place.line_position)
    }
}

/// Without a `pass` line, the only entry point runs once for each pixel.
fn pixel_pass(path: &str, module: &naga::Module) -> Result<Declaration> {
    match &module.entry_points[..] {
        [] => Err(invalid!("{path}:1:1: there is no @compute entry point")),
        [entry] if entry.workgroup_size_overrides.is_none() => {
            let [x, y, _] = entry.workgroup_size;
            let sizes = vec![format!("width / {x}"), format!("height / {y}")];
            Ok(Declaration { line: 1, name: entry.name.clone(), sizes, cleared: false })
        }
        _ => Err(invalid!(
            "{path}:1:1: say what to dispatch, in a line like `//! pass main: width / 16, height / 16`"
        )),
    }
}
