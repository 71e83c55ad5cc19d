//! GLSL through Khronos's own compiler, which reads all of it where naga reads a part.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Error, Result, invalid};
use crate::runtime::Surroundings;
use crate::{files, project, scratch};

/// The second is its name before version 12.3.
const PROGRAMS: [&str; 2] = ["glslang", "glslangValidator"];

pub struct Compiled {
    pub spirv: Vec<u8>,
    /// The files that glslang says it has included.
    pub includes: Vec<PathBuf>,
}

/// Nothing if glslang is not installed.
pub fn compile(path: &Path, text: &str, surroundings: &Surroundings) -> Result<Option<Compiled>> {
    let scratch = scratch::Folder::new()?;
    let [copy, out, rule] = ["shader.comp", "shader.spv", "shader.d"].map(|name| scratch.path().join(name));
    std::fs::write(&copy, text).map_err(|cause| Error::writing(&copy, cause))?;
    let folder = std::path::absolute(path).map_err(|cause| Error::reading(path, cause))?.with_file_name("");
    let run = |program| {
        let mut command = Command::new(program);
        // The last two take shaders that were written for OpenGL: loose uniforms, and no binding numbers.
        command.args(["-V", "--target-env", "vulkan1.1", "-R", "--auto-map-bindings"]);
        command.args(["--stdin", "-S", "comp", "-I.", "--depfile"]).arg(&rule).arg("-o").arg(&out);
        // A copy, so that what is compiled is the text that was read.
        command.current_dir(&folder).stdin(File::open(&copy).ok()?);
        crate::process::shield_from_interrupt(&mut command).output().ok()
    };
    let Some(output) = PROGRAMS.into_iter().find_map(run) else { return Ok(None) };
    if output.status.success() {
        let includes: Vec<_> = prerequisites(&files::read_text(&rule)?)
            .map(|name| project::folder_of(path).join(name))
            .filter(|file| file.is_file())
            .collect();
        includes
            .iter()
            .try_for_each(|file| surroundings.admit(file).and_then(|()| files::require_ordinary(file)))?;
        return Ok(Some(Compiled { spirv: files::read(&out, u32::MAX.into())?, includes }));
    }
    let log = String::from_utf8_lossy(&output.stdout);
    // A message quotes its file, so it too must be one that may be read.
    for line in log.lines().filter_map(|line| line.strip_prefix("ERROR: ")) {
        line.match_indices(':').try_for_each(|(end, _)| surroundings.admit(&folder.join(&line[..end])))?;
    }
    let log = log.replace("ERROR: stdin:", &format!("ERROR: {}:", path.display()));
    let log = log.replace("ERROR: ./", &format!("ERROR: {}", folder.display()));
    let is_summary =
        |line: &&str| line.contains("compilation errors") || line.contains("compilation terminated");
    let errors: Vec<_> = log
        .lines()
        .filter_map(|line| line.strip_prefix("ERROR: "))
        .filter(|line| !is_summary(line))
        .collect();
    Err(match errors.is_empty() {
        true => {
            invalid!("{}: glslang failed: {}", path.display(), String::from_utf8_lossy(&output.stderr).trim())
        }
        false => invalid!("{}", errors.join("\n")),
    })
}

/// The files that a Makefile's rule depends on.
fn prerequisites(rule: &str) -> impl Iterator<Item = String> {
    let names = rule.split_once(": ").map_or("", |(_, names)| names).replace("\\ ", "\0");
    let unescaped =
        |name: &str| name.replace('\0', " ").replace("\\#", "#").replace("\\:", ":").replace("$$", "$");
    names.split_whitespace().map(unescaped).collect::<Vec<_>>().into_iter()
}
