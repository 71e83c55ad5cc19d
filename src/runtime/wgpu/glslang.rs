//! GLSL through Khronos's own compiler, which reads all of it where naga reads a part.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Error, Result, invalid};
use crate::files;

/// The second is its name before version 12.3.
const PROGRAMS: [&str; 2] = ["glslang", "glslangValidator"];

/// SPIR-V, or nothing if glslang is not installed.
pub fn compile(path: &Path, text: &str) -> Result<Option<Vec<u8>>> {
    let folder = tempfile::tempdir().map_err(|cause| Error::writing(&std::env::temp_dir(), cause))?;
    // A copy, so that what is compiled is the text that was read.
    let [copy, out] = ["shader.comp", "shader.spv"].map(|name| folder.path().join(name));
    std::fs::write(&copy, text).map_err(|cause| Error::writing(&copy, cause))?;
    let includes = std::path::absolute(path).map_err(|cause| Error::reading(path, cause))?.with_file_name("");
    let run = |program| {
        let mut command = Command::new(program);
        // The last two take shaders that were written for OpenGL: loose uniforms, and no binding numbers.
        command.args(["-V", "--target-env", "vulkan1.1", "-R", "--auto-map-bindings"]);
        command.arg(format!("-I{}", includes.display())).arg("-o").arg(&out).arg(&copy);
        crate::process::shield_from_interrupt(&mut command).stdin(Stdio::null()).output().ok()
    };
    let Some(output) = PROGRAMS.into_iter().find_map(run) else { return Ok(None) };
    if output.status.success() {
        return files::read(&out, u32::MAX.into()).map(Some);
    }
    let log = String::from_utf8_lossy(&output.stdout)
        .replace(&copy.display().to_string(), &path.display().to_string());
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
