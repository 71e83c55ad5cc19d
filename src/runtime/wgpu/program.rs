//! A variant's shaders, with the planner's outline of their passes and scratch memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use wgpu::TextureFormat;

use super::{Shader, texels, values};
use crate::error::{Error, Result, invalid};
use crate::runtime::launch::outline::{Language, Outline, Pass, Scratch, Unit};
use crate::runtime::launch::{PassRecipe, Recipe, Setting, pass_names};

const SHADERS: Language<TextureFormat> = Language { noun: "entry point", mark: "@compute", format_named };

pub struct Program {
    /// The variant's main file first.
    pub shaders: Vec<Arc<Shader>>,
    pub stages: Vec<Stage>,
    pub scratch: BTreeMap<String, Scratch<TextureFormat>>,
}

/// A pass, with its shader and the index of its entry point in that shader's module.
pub struct Stage {
    pub pass: Pass,
    pub shader: Arc<Shader>,
    pub entry: usize,
}

impl Program {
    pub fn new(shaders: Vec<Arc<Shader>>, recipe: &Recipe) -> Result<Self> {
        let units: Vec<_> = shaders.iter().map(|shader| unit_of(shader)).collect();
        let Outline { passes, scratch } = Outline::new(&SHADERS, &units, recipe)?;
        let in_recipe = |cause: Error| invalid!("{}: {cause}", recipe.origin);
        for (stated, pass) in recipe.passes.iter().zip(&passes) {
            require_known_keys(stated, &shaders[pass.file..=pass.file]).map_err(in_recipe)?;
        }
        require_known_keys(&recipe.shared, &shaders).map_err(in_recipe)?;
        let stage = |pass: Pass| {
            let shader = Arc::clone(&shaders[pass.file]);
            Ok(Stage { entry: shader.entry(units[pass.file].entries[pass.entry_index])?, shader, pass })
        };
        Ok(Self { stages: passes.into_iter().map(stage).collect::<Result<_>>()?, shaders, scratch })
    }

    pub fn pass_names(&self) -> Vec<String> {
        let passes = self.stages.iter().map(|stage| (&stage.shader.source.path[..], stage.entry_name()));
        pass_names(&passes.collect::<Vec<_>>())
    }

    pub fn counter(&self) -> Option<&String> {
        self.shaders[0].header.counter.as_ref()
    }
}

impl Stage {
    pub fn entry_name(&self) -> &str {
        &self.shader.module.entry_points[self.entry].name
    }
}

fn unit_of(shader: &Shader) -> Unit<'_> {
    let entries = shader.entries().map(|(_, entry)| &entry.name[..]).collect();
    Unit { path: &shader.source.path, header: &shader.header, entries }
}

fn format_named(name: &str) -> Result<TextureFormat> {
    let found = texels::all().find(|&format| texels::name(format) == name);
    found.ok_or_else(|| Error::unknown("format", name, texels::all().map(texels::name)))
}

/// A misspelt key would otherwise do nothing, without a word.
fn require_known_keys(pass: &PassRecipe, shaders: &[Arc<Shader>]) -> Result<()> {
    let mut problems = Vec::new();
    if pass.group.is_some() {
        problems.push("`group` is for OpenCL and CUDA; a shader states its own workgroup's size".into());
    }
    let (mut bindings, mut fields) = (Vec::new(), Vec::new());
    for shader in shaders {
        for (_, variable) in shader.module.global_variables.iter() {
            fields.extend(values::fields(shader, variable));
            if variable.binding.is_some() {
                bindings.push(shader.names(variable));
            }
        }
    }
    for key in Setting::flattened(&pass.bind).keys() {
        if !bindings.iter().any(|names| names.contains(key)) {
            problems.push(Error::unknown("binding", key, bindings.iter().map(|names| &names[0])).to_string());
        }
    }
    let overrides: Vec<_> =
        shaders.iter().flat_map(|shader| shader.overrides()).map(|(name, _)| name).collect();
    for key in Setting::flattened(&pass.set).keys() {
        if !overrides.contains(key) && !fields.iter().any(|field| field.is_set_by(key)) {
            let known = fields.iter().map(|field| &field.keys[0]).chain(&overrides);
            problems.push(Error::unknown("value to set", key, known).to_string());
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(invalid!("{}", problems.join("; "))) }
}
