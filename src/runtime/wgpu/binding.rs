//! What each of a shader's variables stands for. Its name says which array; its type, in what form.

use std::collections::BTreeMap;

use wgpu::naga::{self, AddressSpace, ImageClass, ScalarKind, StorageAccess, TypeInner};
use wgpu::{Features, TextureFormat};

use super::{Gpu, Shader};
use crate::data::{Array, DType, Task};
use crate::error::{Error, Result, invalid, unavailable};

/// A shader that reads this field of `params` lets a long pass be split over submissions.
pub const FIRST_GROUP_Y: &str = "first_group_y";

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    name: String,
    offset: usize,
    kind: ScalarKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Params {
        fields: Vec<Field>,
        bytes: usize,
    },
    Sampler {
        filters: bool,
    },
    Buffer {
        read_only: bool,
    },
    Texture(TextureFormat),
    /// `NAME_store`: the scratch texture NAME, for writing.
    StorageTexture,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub name: String,
    pub slot: u32,
    pub role: Role,
}

/// The bindings that one entry point uses.
pub fn bindings(shader: &Shader, entry: usize, task: &Task) -> Result<Vec<Binding>> {
    let usage = shader.info.get_entry_point(entry);
    let used = shader.module.global_variables.iter().filter(|&(handle, _)| !usage[handle].is_empty());
    used.filter_map(|(handle, variable)| {
        let place = variable.binding.as_ref()?;
        let found = match place.group {
            0 => binding(shader, variable, place.binding, task),
            _ => Err(invalid!("every binding must be in @group(0)")),
        };
        Some(found.map_err(|cause| shader.at_variable(handle, cause)))
    })
    .collect()
}

fn binding(shader: &Shader, variable: &naga::GlobalVariable, slot: u32, task: &Task) -> Result<Binding> {
    let header = &shader.header;
    let mut name = variable.name.as_deref().unwrap_or_default();
    let input = task.job.inputs.get(name);
    let is_scratch_texture = |name: &str| header.textures.iter().any(|texture| texture.name == name);
    let role = match (variable.space, &shader.module.types[variable.ty].inner) {
        (AddressSpace::Uniform, TypeInner::Struct { members, span }) => {
            let fields = members.iter().map(|member| field(&shader.module, member, task));
            Role::Params { fields: fields.collect::<Result<_>>()?, bytes: *span as usize }
        }
        (AddressSpace::Storage { access }, _) => {
            let writable = task.outputs.iter().map(|output| &output.name);
            let writable =
                writable.chain(header.scratch.iter().map(|scratch| &scratch.name)).chain(&header.counter);
            let known: Vec<&String> = task.job.inputs.keys().chain(writable).collect();
            if !known.iter().any(|known| *known == name) {
                return Err(Error::unknown("array", name, known));
            }
            let read_only = !access.contains(StorageAccess::STORE);
            if input.is_some() && !read_only {
                return Err(invalid!("`{name}` is an input; declare it var<storage, read>"));
            }
            Role::Buffer { read_only }
        }
        (_, TypeInner::Sampler { comparison: false }) => match name {
            "linear" | "nearest" => Role::Sampler { filters: name == "linear" },
            _ => return Err(Error::unknown("sampler", name, ["linear", "nearest"])),
        },
        (_, TypeInner::Image { class: ImageClass::Sampled { kind, .. }, .. }) => match input {
            Some(array) => Role::Texture(texture_format(name, array, *kind)?),
            None if is_scratch_texture(name) => Role::Texture(TextureFormat::R32Float),
            None => return Err(Error::unknown("input", name, task.job.inputs.keys())),
        },
        (_, TypeInner::Image { class: ImageClass::Storage { .. }, .. }) => {
            name = name.strip_suffix("_store").filter(|name| is_scratch_texture(name)).ok_or_else(|| {
                invalid!("outputs are storage buffers; a storage texture is NAME_store, after a line `//! texture NAME: …`")
            })?;
            Role::StorageTexture
        }
        _ => {
            return Err(invalid!(
                "`{name}` must be a uniform struct, a storage buffer, a 2-D texture or a sampler"
            ));
        }
    };
    Ok(Binding { name: name.into(), slot, role })
}

fn field(module: &naga::Module, member: &naga::StructMember, task: &Task) -> Result<Field> {
    let name = member.name.clone().unwrap_or_default();
    if !task.constants.contains_key(&name) && name != FIRST_GROUP_Y {
        return Err(Error::unknown("parameter", &name, task.constants.keys()));
    }
    match module.types[member.ty].inner {
        TypeInner::Scalar(naga::Scalar { kind, width: 4 }) => {
            Ok(Field { name, offset: member.offset as usize, kind })
        }
        _ => Err(invalid!("the field `{name}` must be a u32, an i32 or an f32")),
    }
}

fn texture_format(name: &str, array: &Array, kind: ScalarKind) -> Result<TextureFormat> {
    Ok(match (array.dtype(), array.shape(), kind) {
        (DType::F32, [_, _], ScalarKind::Float) => TextureFormat::R32Float,
        (DType::U8, [_, _], ScalarKind::Float) => TextureFormat::R8Unorm,
        (DType::U8, [_, _], ScalarKind::Uint) => TextureFormat::R8Uint,
        (DType::U16, [_, _], ScalarKind::Float) => TextureFormat::R16Unorm,
        (DType::U16, [_, _], ScalarKind::Uint) => TextureFormat::R16Uint,
        (DType::U8, [_, _, 4], ScalarKind::Float) => TextureFormat::Rgba8Unorm,
        (DType::U8, [_, _, 4], ScalarKind::Uint) => TextureFormat::Rgba8Uint,
        _ => return Err(invalid!("`{name}` is {array:?}, which cannot be a texture of this type")),
    })
}

/// The uniform buffer's bytes.
pub fn pack(
    fields: &[Field],
    bytes: usize,
    constants: &BTreeMap<String, f64>,
    first_group_y: u32,
) -> Vec<u8> {
    let mut packed = vec![0; bytes.next_multiple_of(16)];
    for field in fields {
        let value = constants.get(&field.name).copied().unwrap_or(first_group_y.into());
        let word = match field.kind {
            ScalarKind::Float => (value as f32).to_le_bytes(),
            ScalarKind::Sint => (value as i32).to_le_bytes(),
            _ => (value as u32).to_le_bytes(),
        };
        packed[field.offset..][..4].copy_from_slice(&word);
    }
    packed
}

pub fn can_split(bindings: &[Binding]) -> bool {
    bindings.iter().any(|binding| {
        matches!(&binding.role, Role::Params { fields, .. } if fields.iter().any(|field| field.name == FIRST_GROUP_Y))
    })
}

impl Gpu {
    /// Whether this adapter has the formats that the shader's bindings need for `task`.
    pub fn supports(&self, shader: &Shader, task: &Task) -> Result<()> {
        shader
            .header
            .passes
            .iter()
            .try_for_each(|pass| layout(self, &bindings(shader, shader.entry(pass)?, task)?).map(drop))?;
        self.raised()
    }
}

pub fn layout(gpu: &Gpu, bindings: &[Binding]) -> Result<wgpu::BindGroupLayout> {
    let filters = bindings.iter().any(|binding| binding.role == Role::Sampler { filters: true });
    let buffer = |ty| wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    let view_dimension = wgpu::TextureViewDimension::D2;
    let entry = |binding: &Binding| {
        let ty = match binding.role {
            Role::Params { .. } => buffer(wgpu::BufferBindingType::Uniform),
            Role::Buffer { read_only } => buffer(wgpu::BufferBindingType::Storage { read_only }),
            Role::Sampler { filters: true } => {
                wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering)
            }
            Role::Sampler { filters: false } => {
                wgpu::BindingType::Sampler(wgpu::SamplerBindingType::NonFiltering)
            }
            Role::Texture(format) => {
                let sample_type = sample_type(gpu, format, filters)?;
                wgpu::BindingType::Texture { sample_type, view_dimension, multisampled: false }
            }
            Role::StorageTexture => {
                let access = wgpu::StorageTextureAccess::WriteOnly;
                wgpu::BindingType::StorageTexture { access, format: TextureFormat::R32Float, view_dimension }
            }
        };
        Ok(wgpu::BindGroupLayoutEntry {
            binding: binding.slot,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty,
            count: None,
        })
    };
    let entries = bindings.iter().map(entry).collect::<Result<Vec<_>>>()?;
    Ok(gpu
        .device
        .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries }))
}

pub fn sample_type(gpu: &Gpu, format: TextureFormat, filters: bool) -> Result<wgpu::TextureSampleType> {
    if !gpu.has(format.required_features()) {
        return Err(unavailable!("this adapter has no {format:?} textures (TEXTURE_FORMAT_16BIT_NORM)"));
    }
    if filters && format == TextureFormat::R32Float && !gpu.has(Features::FLOAT32_FILTERABLE) {
        return Err(unavailable!("this adapter cannot filter R32Float textures (FLOAT32_FILTERABLE)"));
    }
    Ok(match format.sample_type(None, None) {
        Some(wgpu::TextureSampleType::Uint) => wgpu::TextureSampleType::Uint,
        _ => wgpu::TextureSampleType::Float { filterable: filters },
    })
}
