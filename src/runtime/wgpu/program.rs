//! A variant's passes and scratch memory, from its files' headers and its manifest's recipe.

use std::collections::BTreeMap;
use std::sync::Arc;

use wgpu::TextureFormat;

use super::{Shader, texels, values};
use crate::data::PixelKind;
use crate::error::{Error, Result, invalid};
use crate::runtime::launch::{Declaration, PassRecipe, Recipe, ScratchRecipe, Setting, pass_names};

pub struct Program {
    /// The variant's own file first.
    pub shaders: Vec<Arc<Shader>>,
    pub stages: Vec<Stage>,
    pub scratch: Vec<Scratch>,
}

/// One pass.
pub struct Stage {
    pub shader: Arc<Shader>,
    pub entry: usize,
    /// Without any, it runs once for each pixel that it writes.
    pub groups: Vec<String>,
    /// Where it was asked for.
    pub place: String,
    pub bind: BTreeMap<String, String>,
    pub set: BTreeMap<String, Vec<String>>,
}

pub struct Scratch {
    pub name: String,
    pub place: String,
    pub cleared: bool,
    /// Rows first.
    pub shape: Vec<String>,
    pub form: ScratchForm,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ScratchForm {
    Buffer {
        element_bytes: usize,
    },
    /// Without a format, it has the one that it is stored to in.
    Texture(Option<TextureFormat>),
}

impl Program {
    pub fn new(shaders: Vec<Arc<Shader>>, recipe: &Recipe) -> Result<Self> {
        let own = &shaders[0];
        let in_recipe = |cause: Error| invalid!("{}: {cause}", recipe.origin);
        let says_how = recipe.shared.entry.is_some() || recipe.shared.groups.is_some();
        let stages = match (&recipe.passes[..], &own.header.passes[..]) {
            ([], declared @ [_, ..]) if !says_how => {
                declared.iter().map(|pass| Stage::declared(own, pass, recipe)).collect()
            }
            ([], _) => Stage::new(own, &PassRecipe::default(), recipe).map(|stage| vec![stage]),
            (passes, _) => {
                let shader = |pass: &PassRecipe| {
                    let path = pass.file.as_ref().map(|file| file.display().to_string());
                    shaders.iter().find(|shader| Some(&shader.source.path) == path.as_ref()).unwrap_or(own)
                };
                let checked =
                    passes.iter().map(|pass| require_known_keys(pass, std::slice::from_ref(shader(pass))));
                checked.collect::<Result<()>>().map_err(in_recipe)?;
                passes.iter().map(|pass| Stage::new(shader(pass), pass, recipe)).collect()
            }
        }?;
        require_known_keys(&recipe.shared, &shaders).map_err(in_recipe)?;

        let mut scratch = Vec::new();
        for (name, wanted) in &recipe.scratch {
            scratch.push(
                Scratch::new(name, wanted, &recipe.origin)
                    .map_err(|cause| in_recipe(cause.about(&format!("scratch `{name}`"))))?,
            );
        }
        for shader in &shaders {
            let buffers =
                shader.header.scratch.iter().map(|line| (line, ScratchForm::Buffer { element_bytes: 4 }));
            for (line, form) in
                buffers.chain(shader.header.textures.iter().map(|line| (line, ScratchForm::Texture(None))))
            {
                if scratch.iter().all(|known| known.name != line.name) {
                    let shape = line.sizes.iter().rev().cloned().collect();
                    scratch.push(Scratch {
                        name: line.name.clone(),
                        place: shader.line(line.line),
                        cleared: line.cleared,
                        shape,
                        form,
                    });
                }
            }
        }
        Ok(Self { shaders, stages, scratch })
    }

    pub fn own(&self) -> &Shader {
        &self.shaders[0]
    }

    pub fn pass_names(&self) -> Vec<String> {
        let passes = self.stages.iter().map(|stage| (&stage.shader.source.path[..], stage.entry_name()));
        pass_names(&passes.collect::<Vec<_>>())
    }

    pub fn counter(&self) -> Option<&String> {
        self.own().header.counter.as_ref()
    }

    pub fn scratch_named(&self, name: &str) -> Option<&Scratch> {
        self.scratch.iter().find(|scratch| scratch.name == name)
    }
}

impl Stage {
    fn new(shader: &Arc<Shader>, pass: &PassRecipe, recipe: &Recipe) -> Result<Self> {
        let shared = &recipe.shared;
        let place = if recipe.origin.is_empty() { shader.line(1) } else { recipe.origin.clone() };
        let entries: Vec<_> = shader.entries().collect();
        let entry = match (pass.entry.as_ref().or(shared.entry.as_ref()), &entries[..]) {
            (Some(name), _) => shader.entry(name).map_err(|cause| invalid!("{place}: {cause}"))?,
            (None, []) => return Err(invalid!("{}: there is no @compute entry point", shader.line(1))),
            (None, [(only, _)]) => *only,
            (None, [(_, first), ..]) => {
                return Err(invalid!(
                    "{}: it has several entry points; say what to dispatch, in a line like `//! pass {}: width / 16, height / 16` or in a manifest's `passes`",
                    shader.line(1),
                    first.name
                ));
            }
        };
        let in_header =
            shader.header.passes.iter().find(|line| line.name == shader.module.entry_points[entry].name);
        let groups = pass.groups.as_ref().or(shared.groups.as_ref()).map(Setting::terms);
        if groups.as_ref().is_some_and(|groups| !(1..=3).contains(&groups.len())) {
            return Err(invalid!(
                "{place}: `groups` has one to three numbers of workgroups, as in [\"width / 16\", \"height / 16\"]"
            ));
        }
        let groups = groups.or(in_header.map(|line| line.sizes.clone())).unwrap_or_default();
        let merged = |of: fn(&PassRecipe) -> &BTreeMap<String, Setting>| {
            [shared, pass].into_iter().flat_map(move |pass| Setting::flattened(of(pass)))
        };
        let bind = merged(|pass| &pass.bind).map(|(key, target)| (key, target.concat())).collect();
        Ok(Self {
            shader: Arc::clone(shader),
            entry,
            groups,
            place,
            bind,
            set: merged(|pass| &pass.set).collect(),
        })
    }

    fn declared(shader: &Arc<Shader>, line: &Declaration, recipe: &Recipe) -> Result<Self> {
        let stage = Self::new(
            shader,
            &PassRecipe { entry: Some(line.name.clone()), ..PassRecipe::default() },
            recipe,
        )?;
        Ok(Self { groups: line.sizes.clone(), place: shader.line(line.line), ..stage })
    }

    pub fn entry_name(&self) -> &str {
        &self.shader.module.entry_points[self.entry].name
    }
}

impl Scratch {
    fn new(name: &str, wanted: &ScratchRecipe, origin: &str) -> Result<Self> {
        let form = match (&wanted.texture, &wanted.kind) {
            (Some(format), None) => {
                let known = texels::all().find(|&known| texels::name(known) == *format);
                ScratchForm::Texture(Some(
                    known.ok_or_else(|| Error::unknown("format", format, texels::all().map(texels::name)))?,
                ))
            }
            (None, kind) => {
                let kind: PixelKind = kind.as_deref().unwrap_or("u32").parse()?;
                ScratchForm::Buffer { element_bytes: kind.dtype.size() * kind.channels }
            }
            (Some(_), Some(_)) => {
                return Err(invalid!("give a `texture` format or a buffer's `type`, not both"));
            }
        };
        let shape =
            wanted.shape.as_ref().map_or_else(|| vec!["height".into(), "width".into()], Setting::terms);
        if !(1..=3).contains(&shape.len()) {
            return Err(invalid!("a shape has one to three axes"));
        }
        Ok(Self { name: name.into(), place: origin.into(), cleared: wanted.cleared, shape, form })
    }
}

/// A misspelt key would otherwise do nothing, without a word.
fn require_known_keys(pass: &PassRecipe, shaders: &[Arc<Shader>]) -> Result<()> {
    let variables = || {
        shaders.iter().flat_map(|shader| {
            shader.module.global_variables.iter().map(move |(_, variable)| (shader, variable))
        })
    };
    let bound = || {
        variables()
            .filter(|(_, variable)| variable.binding.is_some())
            .map(|(shader, variable)| shader.names(variable))
    };
    let mut problems = Vec::new();
    problems.extend(
        pass.group
            .as_ref()
            .map(|_| "`group` is for OpenCL and CUDA; a shader states its own workgroup's size".into()),
    );
    for key in Setting::flattened(&pass.bind).keys().filter(|key| !bound().any(|names| names.contains(key))) {
        problems.push(Error::unknown("binding", key, bound().map(|mut names| names.remove(0))).to_string());
    }
    let fields: Vec<_> =
        variables().flat_map(|(shader, variable)| values::fields(shader, variable)).collect();
    let overrides: Vec<_> =
        shaders.iter().flat_map(|shader| shader.overrides()).map(|(name, _)| name).collect();
    for key in Setting::flattened(&pass.set).keys() {
        if !overrides.contains(key) && !fields.iter().any(|field| field.is_set_by(key)) {
            problems.push(
                Error::unknown(
                    "value to set",
                    key,
                    fields.iter().map(|field| &field.keys[0]).chain(&overrides),
                )
                .to_string(),
            );
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(invalid!("{}", problems.join("; "))) }
}
