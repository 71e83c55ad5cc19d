//! The user shaders of mpv and libplacebo: one file with many passes, each under its own `//!` lines.
//!
//! Each pass is compiled once. Which of them run, and at what sizes, is worked out for each task.

mod blocks;
mod glsl;
mod plan;
mod rpn;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::plan::{likely_job, provide, vet};
use super::glslang::Unit;
use crate::error::Result;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UserShader {
    pub hooks: Vec<Hook>,
    tables: Vec<Table>,
    parameters: Vec<Parameter>,
}

/// One pass.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hook {
    /// Its file and first line.
    place: String,
    title: Option<String>,
    /// The places in a player's pipeline at which it runs.
    points: Vec<String>,
    binds: Vec<String>,
    save: Option<String>,
    /// Its width, its height and its condition, in reverse Polish notation.
    sides: [Option<String>; 2],
    when: Option<String>,
    components: Option<usize>,
    shifts_the_picture: bool,
    /// For a compute shader: the pixels of a block, and the threads that work on it.
    compute: Option<[[u32; 2]; 2]>,
    /// Its GLSL, and the line on which that starts.
    #[serde(skip)]
    body: (usize, String),
    pub spirv: Vec<u32>,
}

/// A texture whose texels stand in the file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Table {
    name: String,
    /// Rows first.
    shape: Vec<usize>,
    /// As WGSL names it.
    format: String,
    /// As a manifest's `bind` would say it.
    sampling: String,
    texels: Vec<u8>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Parameter {
    name: String,
    /// Its type in GLSL. A macro has none.
    kind: Option<String>,
    /// It is compiled in, so only an option or `defines` can change it.
    is_fixed: bool,
    value: f64,
    range: [Option<f64>; 2],
    /// The names of its values, from 0.
    choices: Vec<String>,
}

impl UserShader {
    /// A macro with the name of a parameter gives that its value.
    pub fn read(
        path: &str,
        text: &str,
        macros: &BTreeMap<String, String>,
        mut compile: impl FnMut(&Unit, &BTreeMap<String, String>) -> Result<Vec<u32>>,
    ) -> Result<Self> {
        let mut shader = blocks::parse(path, text)?;
        let mut macros = macros.clone();
        for parameter in &mut shader.parameters {
            if let Some(value) = macros.remove(&parameter.name) {
                parameter.value = parameter.parse(&value).map_err(|cause| cause.about(path))?;
            }
        }
        for index in 0..shader.hooks.len() {
            shader.hooks[index].spirv = compile(&glsl::unit(&shader, &shader.hooks[index]), &macros)?;
        }
        Ok(shader)
    }

    /// The values of the parameters that are not compiled in, for a variant's hash.
    pub fn fingerprint(&self) -> Vec<u8> {
        self.parameters.iter().flat_map(|parameter| parameter.value.to_le_bytes()).collect()
    }
}
