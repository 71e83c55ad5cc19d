//! Textures: making them within the limits, and how their rows are staged.

use std::ops::Range;

use wgpu::{Extent3d, TextureUsages};

use super::Gpu;
use super::binding::{TextureForm, axes};
use super::dispatch::Dispatch;
use super::packing::Packing;
use super::texels::{self, Conversion};
use crate::data::{Array, PixelKind};
use crate::error::{Result, failed, invalid, unavailable};
use crate::runtime::launch::binding::{Edge, Sampling};

#[derive(Clone)]
pub struct Texture(pub wgpu::TextureView);

impl Gpu {
    /// `shape` has the rows first, and may end in channels.
    pub(super) fn texture(
        &self,
        name: &str,
        shape: &[usize],
        form: TextureForm,
        usage: TextureUsages,
    ) -> Result<Texture> {
        let mut sides = shape.iter().take(axes(form.dimension)).rev().map(|&side| side.max(1));
        let [width, height, depth] = std::array::from_fn(|_| sides.next().unwrap_or(1));
        let limits = self.device.limits();
        let limit = match form.dimension {
            wgpu::TextureDimension::D1 => limits.max_texture_dimension_1d,
            wgpu::TextureDimension::D2 => limits.max_texture_dimension_2d,
            wgpu::TextureDimension::D3 => limits.max_texture_dimension_3d,
        };
        if width.max(height).max(depth) > limit as usize {
            return Err(unavailable!(
                "`{name}` is {width}×{height}, over this adapter's limit of {limit} a texture side; use a smaller size"
            ));
        }
        crate::memory::require(width * height * depth * texel_bytes(form.format))?;
        let [width, height, depth_or_array_layers] = [width, height, depth].map(|side| side as u32);
        let texture = self.device.create_texture(&wgpu::TextureDescriptor {
            label: Some(name),
            size: Extent3d { width, height, depth_or_array_layers },
            mip_level_count: 1,
            sample_count: 1,
            dimension: form.dimension,
            format: form.format,
            usage: usage | TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST,
            view_formats: &[],
        });
        Ok(Texture(texture.create_view(&Default::default())))
    }

    pub(super) fn sampler(&self, Sampling { is_linear, edge, .. }: Sampling) -> wgpu::Sampler {
        let edge = match edge {
            Edge::Clamp => wgpu::AddressMode::ClampToEdge,
            Edge::Repeat => wgpu::AddressMode::Repeat,
            Edge::Mirror => wgpu::AddressMode::MirrorRepeat,
        };
        let filter = if is_linear { wgpu::FilterMode::Linear } else { wgpu::FilterMode::Nearest };
        self.device.create_sampler(&wgpu::SamplerDescriptor {
            mag_filter: filter,
            min_filter: filter,
            address_mode_u: edge,
            address_mode_v: edge,
            address_mode_w: edge,
            ..Default::default()
        })
    }
}

fn texel_bytes(format: wgpu::TextureFormat) -> usize {
    format.block_copy_size(None).unwrap_or(4) as usize
}

impl Texture {
    pub fn size(&self) -> Extent3d {
        self.0.texture().size()
    }

    fn rows(&self) -> usize {
        (self.size().height * self.size().depth_or_array_layers) as usize
    }

    pub fn row_bytes(&self) -> usize {
        self.size().width as usize * texel_bytes(self.0.texture().format())
    }

    fn layout(&self, pitch: usize) -> wgpu::TexelCopyBufferLayout {
        wgpu::TexelCopyBufferLayout {
            offset: 0,
            bytes_per_row: Some(pitch as u32),
            rows_per_image: Some(self.size().height),
        }
    }

    /// `bytes` are in the texture's format, with `pitch` of them from row to row.
    pub fn write(&self, gpu: &Gpu, bytes: &[u8], pitch: usize) {
        gpu.queue.write_texture(self.0.texture().as_image_copy(), bytes, self.layout(pitch), self.size());
    }

    /// How `array` lies in staging memory, on its way to or from this texture.
    pub fn packing(&self, array: &Array) -> Packing {
        let format = self.0.texture().format();
        let channels = array.rows() * array.row_len() / (self.rows() * self.size().width as usize);
        let from = PixelKind { dtype: array.dtype(), channels };
        let is_normalised = texels::scalar(format) == wgpu::naga::ScalarKind::Float;
        Packing {
            host_pitch: array.bytes().len() / self.rows(),
            staged_pitch: self.staged_pitch(),
            staged_row: self.row_bytes(),
            conversion: Conversion { from, to: texels::kind(format).unwrap_or(from), is_normalised },
        }
    }

    /// Fills the texture with a repeated word, by an upload from the host.
    pub fn fill(&self, gpu: &Gpu, word: u32) {
        self.write(gpu, Array::of_words(&[self.rows(), self.row_bytes()], word).bytes(), self.row_bytes());
    }

    fn staged_pitch(&self) -> usize {
        self.row_bytes().next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize)
    }

    pub fn staged_bytes(&self) -> usize {
        self.rows() * self.staged_pitch()
    }

    /// The staged bytes that must be copied together: a row, or all of a volume.
    pub fn least_copy(&self) -> usize {
        if self.size().depth_or_array_layers == 1 { self.staged_pitch() } else { self.staged_bytes() }
    }

    /// Copies a `part` of its staged bytes out of `staging`, or into it for the host to read.
    pub fn record_copy(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        staging: &wgpu::Buffer,
        part: Range<usize>,
        mode: wgpu::MapMode,
    ) {
        let [y, rows] = [part.start, part.len()].map(|bytes| (bytes / self.staged_pitch()) as u32);
        let origin = wgpu::Origin3d { x: 0, y, z: 0 };
        let texture = wgpu::TexelCopyTextureInfo { origin, ..self.0.texture().as_image_copy() };
        let staged = wgpu::TexelCopyBufferInfo { buffer: staging, layout: self.layout(self.staged_pitch()) };
        let size = Extent3d { height: rows.min(self.size().height), ..self.size() };
        match mode {
            wgpu::MapMode::Write => encoder.copy_buffer_to_texture(staged, texture, size),
            wgpu::MapMode::Read => encoder.copy_texture_to_buffer(texture, staged, size),
        }
    }

    /// A dispatch that zeroes the texture from inside a compute pass, where the timestamps see it.
    pub fn clearing(&self, gpu: &Gpu, name: &str) -> Result<Dispatch> {
        let texture = self.0.texture();
        if texture.dimension() != wgpu::TextureDimension::D2 {
            return Err(invalid!("`{name}` is to be cleared, which only a buffer or a 2-D texture can be"));
        }
        let text = include_str!("../../../shaders/engine/clear.wgsl")
            .replace("rgba8unorm", &texels::name(texture.format()));
        let pipeline = gpu.own_pipeline(&text, &[]);
        gpu.raised().map_err(|cause| failed!("cannot clear `{name}`: {cause}"))?;
        let groups = [texture.width().div_ceil(8), texture.height().div_ceil(8)];
        Ok(Dispatch::new(gpu, pipeline, [wgpu::BindingResource::TextureView(&self.0)], groups))
    }
}
