//! Compiles GLSL and HLSL with glslang, Khronos's reference compiler. naga reads only a part of GLSL.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use wgpu::naga::ShaderStage;

use crate::error::{Error, Result, invalid};
use crate::runtime::Surroundings;
use crate::runtime::launch::without_definitions;
use crate::{files, project, scratch};

/// The program was called `glslangValidator` before version 12.3.
const PROGRAMS: [&str; 2] = ["glslang", "glslangValidator"];

pub struct Compiled {
    pub spirv: Vec<u8>,
    /// The files that glslang says it has included.
    pub includes: Vec<PathBuf>,
}

/// HLSL numbers each kind of register from 0, and Vulkan has one range of bindings for all.
const FOR_HLSL: &str = "-D --hlsl-iomap --no-storage-format --shift-texture-binding 100 --shift-uav-binding 200 \
    --shift-image-binding 200 --shift-sampler-binding 300";

/// One entry point's text, as glslang is to get it.
pub struct Unit {
    pub text: String,
    pub stage: ShaderStage,
    /// GLSL has none, since its entry point is `main`.
    pub hlsl_entry: Option<String>,
}

impl Unit {
    /// A fragment shader, or else a compute shader.
    pub fn glsl(text: String, is_fragment: bool) -> Self {
        let stage = if is_fragment { ShaderStage::Fragment } else { ShaderStage::Compute };
        Self { text, stage, hlsl_entry: None }
    }
}

/// Returns `None` if glslang is not installed.
pub fn compile(
    path: &Path,
    unit: &Unit,
    macros: &BTreeMap<String, String>,
    surroundings: &Surroundings,
) -> Result<Option<Compiled>> {
    let text = without_definitions(&unit.text, macros);
    let scratch = scratch::Folder::new()?;
    let [copy, out, rule] = ["shader.comp", "shader.spv", "shader.d"].map(|name| scratch.path().join(name));
    std::fs::write(&copy, text).map_err(|cause| Error::writing(&copy, cause))?;
    let folder = files::absolute(path)?.with_file_name("");
    let run = |program: &str| {
        let mut command = Command::new(program);
        // The last two flags admit shaders written for OpenGL, with loose uniforms and no binding numbers.
        command.args(["-V", "--target-env", "vulkan1.1", "-R", "--auto-map-bindings"]);
        if let Some(entry) = &unit.hlsl_entry {
            command.args(FOR_HLSL.split_whitespace()).arg("-e").arg(entry);
        }
        let stage = match unit.stage {
            ShaderStage::Vertex => "vert",
            ShaderStage::Fragment => "frag",
            _ => "comp",
        };
        command.args(["--auto-map-locations", "--stdin", "-S", stage]);
        command.args(macros.iter().map(|(name, value)| format!("-D{name}={value}"))).arg("-I.");
        command.args(surroundings.build.include.iter().map(|folder| format!("-I{}", folder.display())));
        command.arg("--depfile").arg(&rule).arg("-o").arg(&out);
        // glslang gets a copy of the text, since the file may have changed after it was read.
        command.current_dir(&folder).stdin(File::open(&copy).ok()?);
        crate::process::shield_from_interrupt(&mut command).output().ok()
    };
    let Some(output) = PROGRAMS.into_iter().find_map(run) else {
        log::debug!("glslang cannot be run, so naga reads {}", path.display());
        return Ok(None);
    };
    if output.status.success() {
        let names = prerequisites(&files::read_text(&rule)?);
        let paths = names.iter().map(|name| project::folder_of(path).join(name));
        let includes: Vec<_> = paths.filter(|file| file.is_file()).collect();
        for file in &includes {
            surroundings.admit(file)?;
            files::require_ordinary(file)?;
        }
        return Ok(Some(Compiled { spirv: files::read(&out, u32::MAX.into())?, includes }));
    }
    let log = String::from_utf8_lossy(&output.stdout);
    // An error message quotes the file that it is about, so that file too must be one that may be read.
    for line in log.lines().filter_map(|line| line.strip_prefix("ERROR: ")) {
        line.match_indices(':').try_for_each(|(end, _)| surroundings.admit(&folder.join(&line[..end])))?;
    }
    let log = log.replace("ERROR: stdin:", &format!("ERROR: {}:", path.display()));
    let log = log.replace("ERROR: ./", &format!("ERROR: {}", folder.display()));
    let log = log.replace("ERROR: Linking", &format!("ERROR: {}: linking", path.display()));
    let is_summary =
        |line: &&str| line.contains("compilation errors") || line.contains("compilation terminated");
    let errors = log.lines().filter_map(|line| line.strip_prefix("ERROR: "));
    let mut errors: Vec<_> = errors.filter(|line| !is_summary(line)).collect();
    if log.contains("Could not process include directive") {
        errors.push("Name its folder in a manifest, as in include = [\"../headers\"]");
    }
    if unit.hlsl_entry.is_some() && log.contains("'select'") {
        errors.push("glslang lacks HLSL 2021's `select`; define it as the macro select(c,a,b)=((c)?(a):(b))");
    }
    if errors.is_empty() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(invalid!("{}: glslang failed: {}", path.display(), format!("{log}{complaint}").trim()));
    }
    Err(invalid!("{}", errors.join("\n")))
}

/// The files that a Makefile's rule depends on.
fn prerequisites(rule: &str) -> Vec<String> {
    // An escaped space becomes a zero byte for now, so that the names can be split at the other spaces.
    let names = rule.split_once(": ").map_or("", |(_, names)| names).replace("\\ ", "\0");
    let unescaped =
        |name: &str| name.replace('\0', " ").replace("\\#", "#").replace("\\:", ":").replace("$$", "$");
    names.split_whitespace().map(unescaped).collect()
}
