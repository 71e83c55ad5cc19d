//! Turns a pass's bindings into wgpu's layout, and refuses those that this adapter cannot give.

use wgpu::naga::ScalarKind;
use wgpu::{
    BindingType, BufferBindingType, Features, SamplerBindingType, StorageTextureAccess, TextureDimension,
    TextureFormat, TextureFormatFeatureFlags, TextureSampleType, TextureViewDimension,
};

use super::binding::{Binding, Role};
use super::{Gpu, texels};
use crate::error::{Result, unavailable};

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The entries of each bind group, by its number. A group that is not used has none.
    pub groups: Vec<Vec<wgpu::BindGroupLayoutEntry>>,
    pub pushed_bytes: u32,
    /// The format of each render target, by its location.
    pub targets: Vec<Option<TextureFormat>>,
}

impl Layout {
    pub fn of(gpu: &Gpu, bindings: &[Binding]) -> Result<Self> {
        let wgpu::Limits { max_bind_groups, max_immediate_size, .. } = gpu.device.limits();
        let mut layout = Self { groups: Vec::new(), pushed_bytes: 0, targets: Vec::new() };
        for binding in bindings {
            if let Role::Target { form, location } = binding.role {
                require_format(gpu, form.format)?;
                let is_drawable = gpu
                    .format_features(form.format)
                    .allowed_usages
                    .contains(wgpu::TextureUsages::RENDER_ATTACHMENT);
                if !is_drawable || location >= gpu.device.limits().max_color_attachments {
                    return Err(unavailable!(
                        "this adapter cannot draw {} at location {location}",
                        texels::name(form.format)
                    ));
                }
                layout.targets.resize(layout.targets.len().max(location as usize + 1), None);
                layout.targets[location as usize] = Some(form.format);
                continue;
            }
            let Some([group, slot]) = binding.place else {
                layout.pushed_bytes = binding.packed().map_or(0, |packed| packed.bytes.len() as u32);
                continue;
            };
            if group >= max_bind_groups {
                return Err(unavailable!(
                    "it uses group {group}, and this adapter has {max_bind_groups} groups"
                ));
            }
            layout.groups.resize(layout.groups.len().max(group as usize + 1), Vec::new());
            layout.groups[group as usize].push(wgpu::BindGroupLayoutEntry {
                binding: slot,
                visibility: binding.visibility,
                ty: binding_type(gpu, &binding.role)?,
                count: None,
            });
        }
        if layout.pushed_bytes > max_immediate_size {
            return Err(unavailable!(
                "it has {} bytes of push constants, and this adapter takes {max_immediate_size}",
                layout.pushed_bytes
            ));
        }
        Ok(layout)
    }

    pub fn create(&self, gpu: &Gpu) -> Vec<Option<wgpu::BindGroupLayout>> {
        let create = |entries| {
            gpu.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
        };
        self.groups.iter().map(|entries| (!entries.is_empty()).then(|| create(entries))).collect()
    }
}

fn binding_type(gpu: &Gpu, role: &Role) -> Result<BindingType> {
    let buffer = |ty| BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    let view = |dimension| match dimension {
        TextureDimension::D1 => TextureViewDimension::D1,
        TextureDimension::D2 => TextureViewDimension::D2,
        TextureDimension::D3 => TextureViewDimension::D3,
    };
    Ok(match *role {
        Role::Uniform(_) | Role::Pushed(_) | Role::Target { .. } => buffer(BufferBindingType::Uniform),
        Role::Buffer { read_only } | Role::Stored { read_only, .. } => {
            buffer(BufferBindingType::Storage { read_only })
        }
        Role::Sampler(sampling) if sampling.is_linear => BindingType::Sampler(SamplerBindingType::Filtering),
        Role::Sampler(_) => BindingType::Sampler(SamplerBindingType::NonFiltering),
        Role::Texture { form, filters } => BindingType::Texture {
            sample_type: sample_type(gpu, form.format, filters)?,
            view_dimension: view(form.dimension),
            multisampled: false,
        },
        Role::StorageTexture { form, access } => {
            require_format(gpu, form.format)?;
            let (flag, verb) = match access {
                StorageTextureAccess::WriteOnly => (TextureFormatFeatureFlags::STORAGE_WRITE_ONLY, "write"),
                StorageTextureAccess::ReadOnly => (TextureFormatFeatureFlags::STORAGE_READ_ONLY, "read"),
                StorageTextureAccess::ReadWrite => {
                    (TextureFormatFeatureFlags::STORAGE_READ_WRITE, "both read and write")
                }
                StorageTextureAccess::Atomic => (TextureFormatFeatureFlags::STORAGE_ATOMIC, "do atomics on"),
            };
            if !gpu.format_features(form.format).flags.contains(flag) {
                let format = texels::name(form.format);
                return Err(unavailable!("this adapter cannot {verb} a storage texture of {format}"));
            }
            BindingType::StorageTexture { access, format: form.format, view_dimension: view(form.dimension) }
        }
    })
}

fn require_format(gpu: &Gpu, format: TextureFormat) -> Result<()> {
    if !gpu.has(format.required_features()) {
        return Err(unavailable!("this adapter has no {format:?} textures (TEXTURE_FORMAT_16BIT_NORM)"));
    }
    Ok(())
}

pub fn sample_type(gpu: &Gpu, format: TextureFormat, filters: bool) -> Result<TextureSampleType> {
    require_format(gpu, format)?;
    let is_wide =
        matches!(format, TextureFormat::R32Float | TextureFormat::Rg32Float | TextureFormat::Rgba32Float);
    if filters && is_wide && !gpu.has(Features::FLOAT32_FILTERABLE) {
        return Err(unavailable!("this adapter cannot filter {format:?} textures (FLOAT32_FILTERABLE)"));
    }
    Ok(match texels::scalar(format) {
        ScalarKind::Uint => TextureSampleType::Uint,
        ScalarKind::Sint => TextureSampleType::Sint,
        _ => TextureSampleType::Float { filterable: filters },
    })
}
