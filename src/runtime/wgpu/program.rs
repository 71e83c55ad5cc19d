//! A variant's shaders, with the planner's outline of their passes and scratch memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use wgpu::TextureFormat;
use wgpu::naga::ShaderStage;

use super::drawing::{self, Drawing};
use super::source::Language as Kind;
use super::{Shader, libretro, mpv, shadertoy, texels, values};
use crate::data::Task;
use crate::error::{Error, Result, invalid};
use crate::runtime::launch::outline::{Language, Outline, Pass, Scratch, Unit};
use crate::runtime::launch::{PassRecipe, Recipe, Setting, has_word, pass_names};

const SHADERS: Language<TextureFormat> =
    Language { noun: "entry point", mark: "@compute or @fragment", format_named };

pub struct Program {
    /// The variant's main file first.
    pub files: Vec<Arc<Shader>>,
    pub recipe: Recipe,
    /// What the device compiles of the files.
    pub shaders: Vec<Arc<Shader>>,
    pub stages: Vec<Stage>,
    pub scratch: BTreeMap<String, Scratch<TextureFormat>>,
    /// The texels of those scratch textures that are filled once, and only read.
    pub tables: BTreeMap<String, Vec<u8>>,
    /// Its values change with the frame's number.
    pub follows_the_frame: bool,
    /// An input of one channel is given as grey in four.
    pub spreads_grey: bool,
}

/// A pass, with its shader and the index of its entry point in that shader's module.
pub struct Stage {
    pub pass: Pass,
    pub shader: Arc<Shader>,
    pub entry: usize,
    /// Present for a fragment shader.
    pub drawing: Option<Drawing>,
    /// What results call it, if not by its entry point.
    pub title: Option<String>,
}

impl Program {
    /// The passes of mpv's shaders depend on the task, so they have none until they are [`Self::fitted`].
    pub fn new(files: Vec<Arc<Shader>>, recipe: &Recipe) -> Result<Self> {
        let follows_the_frame = files.iter().any(|file| {
            let words: &[&str] = match file.source.language {
                Kind::Shadertoy => &["iTime", "iFrame", "iChannelTime"],
                Kind::Mpv => &["frame", "random"],
                Kind::Libretro => return libretro::follows_the_frame(file),
                _ => &[],
            };
            words.iter().any(|word| has_word(&file.source.text, word))
        });
        let shaders = files.iter().flat_map(|file| file.compiled()).cloned().collect();
        let (stages, scratch, tables) = Default::default();
        let mut program = Self {
            files,
            recipe: recipe.clone(),
            shaders,
            stages,
            scratch,
            tables,
            follows_the_frame,
            spreads_grey: false,
        };
        if program.has(Kind::Mpv) { mpv::vet(&program) } else { program.outline() }.map(|()| program)
    }

    fn has(&self, language: Kind) -> bool {
        self.files.iter().any(|file| file.source.language == language)
    }

    fn outline(&mut self) -> Result<()> {
        let files = &self.files;
        // To the planner, each further entry point of an HLSL file is a file of its own.
        let name = |path: &str, entry: &Option<String>| {
            entry.as_ref().map_or(path.into(), |entry| format!("{path}#{entry}"))
        };
        let names: Vec<String> =
            files.iter().map(|file| name(&file.source.path, &file.source.further_entry)).collect();
        let mut recipe = self.recipe.clone();
        for pass in &mut recipe.passes {
            let further = name(&names[pass.file_among(names.iter().map(String::as_str))], &pass.entry);
            if pass.entry.is_some() && names.contains(&further) {
                pass.file = Some(further.into());
            }
        }
        let recipe = &recipe;
        let units: Vec<_> =
            files.iter().zip(&names).map(|(shader, path)| Unit { path, ..unit_of(shader, recipe) }).collect();
        let Outline { passes, scratch } = Outline::new(&SHADERS, &units, recipe)?;
        let in_recipe = |cause: Error| invalid!("{}: {cause}", recipe.origin);
        for stated in &recipe.passes {
            let file = stated.file_among(units.iter().map(|unit| unit.path));
            require_known_keys(stated, &files[file..=file]).map_err(in_recipe)?;
        }
        require_known_keys(&recipe.shared, files).map_err(in_recipe)?;
        let stage = |pass: Pass| {
            let shader = &files[pass.file];
            Stage::new(shader, shader.entry(units[pass.file].entries[pass.entry_index])?, pass)
        };
        (self.stages, self.scratch) = (passes.into_iter().map(stage).collect::<Result<_>>()?, scratch);
        Ok(())
    }

    /// With all that the hosts of mpv's, Shadertoy's and libretro's shaders would give them on this task.
    pub fn fitted(self: &Arc<Self>, task: &Task) -> Result<Arc<Self>> {
        if ![Kind::Mpv, Kind::Shadertoy, Kind::Libretro].into_iter().any(|kind| self.has(kind)) {
            return Ok(Arc::clone(self));
        }
        let mut program = Self::new(self.files.clone(), &self.recipe)?;
        if self.has(Kind::Mpv) {
            mpv::provide(&mut program, task)?;
        }
        shadertoy::provide(&mut program, task)?;
        libretro::provide(&mut program, task)?;
        Ok(Arc::new(program))
    }

    pub fn pass_names(&self) -> Vec<String> {
        let passes = self.stages.iter().map(|stage| {
            (&stage.shader.source.path[..], stage.title.as_deref().unwrap_or(stage.entry_name()))
        });
        pass_names(&passes.collect::<Vec<_>>())
    }

    pub fn counter(&self) -> Option<&String> {
        self.shaders[0].header.counter.as_ref()
    }
}

impl Stage {
    pub fn new(shader: &Arc<Shader>, entry: usize, pass: Pass) -> Result<Self> {
        let drawing = Drawing::of(shader, entry, pass.vertices)?;
        Ok(Self { drawing, entry, shader: Arc::clone(shader), pass, title: None })
    }

    pub fn kind(&self) -> ShaderStage {
        self.shader.module.entry_points[self.entry].stage
    }

    pub fn entry_name(&self) -> &str {
        &self.shader.module.entry_points[self.entry].name
    }
}

/// The width and the height of an input, an output or scratch memory.
pub fn sides_of(
    name: &str,
    task: &Task,
    scratch: &BTreeMap<String, Scratch<TextureFormat>>,
) -> Result<[f64; 2]> {
    let input = task.job.inputs.get(name).map(|array| array.shape().to_vec());
    let output = task.outputs.iter().find(|output| output.name == name).map(|output| output.shape.clone());
    let own = scratch.get(name).map(|scratch| scratch.shape(&task.constants)).transpose()?;
    let shape = input.or(output).or(own).unwrap_or_default();
    Ok([1, 0].map(|axis| shape.get(axis).map_or(1.0, |&side| side as f64)))
}

fn unit_of<'a>(shader: &'a Shader, recipe: &Recipe) -> Unit<'a> {
    let mut entries: Vec<&str> = shader.entries().map(|(_, entry)| &entry.name[..]).collect();
    let in_recipe = recipe.passes.iter().chain([&recipe.shared]).filter_map(|pass| pass.entry.as_ref());
    for name in in_recipe.chain(shader.header.passes.iter().map(|line| &line.name)) {
        let found = shader.entry(name).map(|index| &shader.module.entry_points[index].name[..]);
        entries.extend(found.ok().filter(|name| !entries.contains(name)));
    }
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
        for (_, entry) in shader.entries_of(ShaderStage::Fragment) {
            bindings
                .extend(drawing::outputs(&shader.module, &entry.function).iter().map(drawing::Slot::names));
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
