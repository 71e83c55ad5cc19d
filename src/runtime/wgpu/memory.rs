//! The arrays that a program reads and writes, on its device.

use std::collections::{BTreeMap, HashMap};

use wgpu::{MapMode, TextureFormat, TextureUsages};

use super::binding::{Binding, Role, TextureForm, pixel_kind};
use super::dispatch::Dispatch;
use super::pipeline::Pass;
use super::program::Program;
use super::resource::{BUFFER_UNIT, Resource};
use super::texture::Texture;
use super::transfer::{self, Port, Route};
use super::{Gpu, Shader, texels};
use crate::data::{OutputSpec, POISON, Task};
use crate::error::{Result, invalid};
use crate::runtime::launch::Count;
use crate::runtime::launch::outline::{Scratch, ScratchForm};

const GUARD_BYTES: usize = 256;

/// Each input in each form that some pass asks for; without one, as a buffer.
#[derive(Default)]
pub struct Inputs(HashMap<(String, Option<TextureForm>), Port>);

fn bindings_of<'a>(passes: &'a [Pass], name: &'a str) -> impl Iterator<Item = &'a Binding> + Clone {
    let all = passes.iter().flat_map(|pass| &pass.bindings);
    all.filter(move |binding| binding.is_array() && binding.name == name)
}

/// No more than is asked for, since a driver may lay out a storage texture less well.
fn usage<'a>(bindings: impl Iterator<Item = &'a Binding>) -> TextureUsages {
    let of = |binding: &Binding| match binding.role {
        Role::StorageTexture { access: wgpu::StorageTextureAccess::Atomic, .. } => {
            TextureUsages::STORAGE_BINDING | TextureUsages::STORAGE_ATOMIC
        }
        Role::StorageTexture { .. } => TextureUsages::STORAGE_BINDING,
        Role::Target { .. } => TextureUsages::RENDER_ATTACHMENT,
        _ => TextureUsages::empty(),
    };
    bindings.map(of).collect()
}

/// Each array whose texture has another format than its own, in words. The host converts those as it transfers them.
pub fn conversions(passes: &[Pass], task: &Task) -> Vec<String> {
    let inputs = task.job.inputs.iter().map(|(name, array)| (name, array.dtype(), array.shape(), "to"));
    let outputs = task.outputs.iter().map(|spec| (&spec.name, spec.dtype, &spec.shape[..], "from"));
    let converted = inputs.chain(outputs).filter_map(|(name, dtype, shape, way)| {
        let differs = |form: &TextureForm| {
            pixel_kind(name, dtype, shape, form.dimension).ok() != texels::kind(form.format)
        };
        let form = bindings_of(passes, name).filter_map(Binding::texture).find(differs)?;
        Some(format!("`{name}` {way} {}", texels::name(form.format)))
    });
    converted.collect()
}

impl Inputs {
    pub fn new(gpu: &Gpu, passes: &[Pass], task: &Task) -> Result<Self> {
        let mut inputs = HashMap::new();
        for (name, array) in &task.job.inputs {
            for form in bindings_of(passes, name).map(Binding::texture) {
                let std::collections::hash_map::Entry::Vacant(vacant) = inputs.entry((name.clone(), form))
                else {
                    continue;
                };
                let alike = bindings_of(passes, name).filter(|binding| binding.texture() == form);
                vacant.insert(Port::for_upload(match form {
                    Some(form) => Resource::Texture(gpu.texture(name, array.shape(), form, usage(alike))?),
                    None => Resource::Buffer(gpu.shared_buffer(name, array.bytes().len(), MapMode::Write)?),
                }));
            }
        }
        Ok(Self(inputs))
    }

    pub fn upload(&self, gpu: &Gpu, route: Route, task: &Task) -> Result<()> {
        let arrays = self.0.iter().map(|((name, _), port)| Ok((port, &**task.job.input(name)?)));
        transfer::upload(gpu, route, arrays.collect::<Result<Vec<_>>>()?)
    }

    pub fn get(&self, binding: &Binding) -> Option<&Resource> {
        self.0.get(&(binding.name.clone(), binding.texture())).map(|port| &port.resource)
    }
}

pub struct Readable {
    pub port: Port,
    /// For a look at a few of a buffer's bytes.
    peephole: wgpu::Buffer,
    /// Where a buffer's guard zone starts; at its end if there is none.
    guard_start: usize,
}

impl Readable {
    fn buffer(gpu: &Gpu, name: &str, bytes: usize, guard: usize) -> Result<Self> {
        let guard_start = bytes.max(1).next_multiple_of(BUFFER_UNIT);
        let buffer = gpu.shared_buffer(name, guard_start + guard, MapMode::Read)?;
        Ok(Self::new(gpu, Resource::Buffer(buffer), guard_start))
    }

    fn texture(gpu: &Gpu, texture: Texture) -> Self {
        Self::new(gpu, Resource::Texture(texture), 0)
    }

    fn new(gpu: &Gpu, resource: Resource, guard_start: usize) -> Self {
        Self {
            port: Port::for_download(resource),
            peephole: gpu.staging_buffer(GUARD_BYTES as u64),
            guard_start,
        }
    }

    /// A store outside a texture is dropped, so it has no guard.
    pub fn guard_intact(&self, gpu: &Gpu) -> Result<bool> {
        match &self.port.resource {
            Resource::Buffer(buffer) if buffer.size() as usize > self.guard_start => {
                gpu.read(buffer, &self.peephole, self.guard_start..buffer.size() as usize, |bytes| {
                    bytes.as_chunks().0.iter().all(|&word| u32::from_ne_bytes(word) == POISON)
                })
            }
            _ => Ok(true),
        }
    }
}

/// All that a program may write.
#[derive(Default)]
pub struct Written {
    /// In the task's order.
    pub outputs: Vec<Readable>,
    pub counter: Option<Readable>,
    /// Those, and the scratch memory.
    pub by_name: BTreeMap<String, Resource>,
    /// Textures that are filled once, and never poisoned.
    pub tables: BTreeMap<String, Resource>,
    /// What each call begins with.
    pub clearing: Vec<Dispatch>,
}

impl Written {
    pub fn new(gpu: &Gpu, program: &Program, passes: &[Pass], task: &Task) -> Result<Self> {
        let mut written = Self::default();
        // A draw clears its target anyway.
        let is_drawn = |name| {
            bindings_of(passes, name).next().is_some_and(|first| matches!(first.role, Role::Target { .. }))
        };
        for spec in &task.outputs {
            let output = output(gpu, program, passes, spec, task)?;
            let resource = output.port.resource.clone();
            written.add(
                gpu,
                &spec.name,
                resource,
                spec.cleared && !is_drawn(&spec.name),
                Some(output.guard_start),
            )?;
            written.outputs.push(output);
        }
        if let Some(name) = program.counter() {
            let counter = Readable::buffer(gpu, name, Count::BYTES, 0)?;
            written.add(gpu, name, counter.port.resource.clone(), true, None)?;
            written.counter = Some(counter);
        }
        for (name, scratch) in &program.scratch {
            if written.by_name.contains_key(name) || task.job.inputs.contains_key(name) {
                let place = &scratch.place;
                return Err(invalid!(
                    "{place}: `{name}` is one of the job's arrays; give the scratch memory another name"
                ));
            }
            match (allocate(gpu, passes, name, scratch)?, program.tables.get(name)) {
                (Some(Resource::Texture(texture)), Some(texels)) => {
                    texture.write(gpu, texels, texture.row_bytes());
                    written.tables.insert(name.clone(), Resource::Texture(texture));
                }
                (Some(resource), _) => {
                    written.add(gpu, name, resource, scratch.cleared && !is_drawn(name), None)?
                }
                (None, _) => {}
            }
        }
        Ok(written)
    }

    fn add(
        &mut self,
        gpu: &Gpu,
        name: &str,
        resource: Resource,
        cleared: bool,
        guard_start: Option<usize>,
    ) -> Result<()> {
        if cleared {
            self.clearing.push(match &resource {
                Resource::Buffer(buffer) => Dispatch::clear(gpu, buffer, guard_start),
                Resource::Texture(texture) => texture.clearing(gpu, name)?,
            });
        }
        self.by_name.insert(name.into(), resource);
        Ok(())
    }

    /// Starts to fill all of it with poison.
    pub fn poison(&self, gpu: &Gpu) {
        self.by_name.values().for_each(|resource| resource.fill(gpu, true));
    }

    /// Starts to fill all of it with zeros, but for the guard zones.
    pub fn zero(&self, gpu: &Gpu, task: &Task) {
        for (name, resource) in &self.by_name {
            let output =
                task.outputs.iter().position(|spec| spec.name == *name).map(|index| &self.outputs[index]);
            match (resource, output) {
                (Resource::Buffer(buffer), Some(output)) => {
                    Dispatch::submit(gpu, [&Dispatch::clear(gpu, buffer, Some(output.guard_start))])
                }
                _ => resource.fill(gpu, false),
            }
        }
    }

    pub fn buffer_bytes(&self) -> usize {
        let size = |resource: &Resource| {
            if let Resource::Buffer(buffer) = resource { buffer.size() as usize } else { 0 }
        };
        self.by_name.values().map(size).sum()
    }
}

fn output(gpu: &Gpu, program: &Program, passes: &[Pass], spec: &OutputSpec, task: &Task) -> Result<Readable> {
    if spec.most_rows.is_some() && program.counter().is_none() {
        return Err(invalid!(
            "{}: `{}` is a list; name its counter in a line `//! counter NAME`",
            program.shaders[0].line(1),
            spec.name
        ));
    }
    let bindings = bindings_of(passes, &spec.name);
    if spec.most_rows.is_none()
        && let Some(form) = bindings.clone().find_map(Binding::texture)
    {
        let texture =
            gpu.texture(&spec.name, &spec.shape, form, usage(bindings) | TextureUsages::COPY_SRC)?;
        return Ok(Readable::texture(gpu, texture));
    }
    let rows = if spec.most_rows.is_some() { task.constants["capacity"] as usize } else { spec.shape[0] };
    // A guard zone would mislead a shader that asks for the array's length.
    let guard = if program.shaders.iter().any(|shader| asks_for_lengths(shader)) { 0 } else { GUARD_BYTES };
    Readable::buffer(gpu, &spec.name, rows * spec.row_bytes(), guard)
}

fn asks_for_lengths(Shader { module, .. }: &Shader) -> bool {
    let entries = module.entry_points.iter().map(|entry| &entry.function);
    let functions = module.functions.iter().map(|(_, function)| function).chain(entries);
    let mut expressions = functions.flat_map(|function| function.expressions.iter());
    expressions.any(|(_, expression)| matches!(expression, wgpu::naga::Expression::ArrayLength(_)))
}

/// Nothing if no pass uses it.
fn allocate(
    gpu: &Gpu,
    passes: &[Pass],
    name: &str,
    scratch: &Scratch<TextureFormat>,
) -> Result<Option<Resource>> {
    let bindings = bindings_of(passes, name);
    let Some(first) = bindings.clone().next() else { return Ok(None) };
    let shape = scratch.shape(&passes.iter().flat_map(|pass| pass.names.clone()).collect())?;
    Ok(Some(match (scratch.form, first.texture()) {
        (ScratchForm::Buffer { element_bytes }, _) => Resource::Buffer(
            gpu.storage_buffer(name, shape.into_iter().fold(element_bytes, usize::saturating_mul))?,
        ),
        (_, Some(_)) if shape.len() > 3 => {
            return Err(invalid!("{}: a texture has up to three axes", scratch.place));
        }
        (_, Some(form)) => Resource::Texture(gpu.texture(name, &shape, form, usage(bindings))?),
        (_, None) => return Ok(None),
    }))
}
