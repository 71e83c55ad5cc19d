//! Buffers and textures: making them within the limits, filling them and reading them back.

use wgpu::{BufferUsages, TextureFormat, TextureUsages};

use super::Gpu;
use crate::data::Array;
use crate::error::{Result, failed, unavailable};

/// Buffers are whole `vec4`s, so that a shader may treat the last few elements as one.
pub const BUFFER_UNIT: usize = 16;

#[derive(Clone)]
pub enum Resource {
    Buffer(wgpu::Buffer),
    Texture(wgpu::TextureView),
}

impl Gpu {
    pub(super) fn storage_buffer(&self, name: &str, bytes: usize) -> Result<wgpu::Buffer> {
        let size = bytes.max(1).next_multiple_of(BUFFER_UNIT) as u64;
        let limits = self.device.limits();
        let limit = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        if size > limit {
            return Err(unavailable!(
                "`{name}` needs {} MiB, over this adapter's limit of {} MiB a binding; use a smaller size",
                size.div_ceil(1 << 20),
                limit >> 20
            ));
        }
        Ok(self.buffer(size, BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST))
    }

    pub(super) fn staging_buffer(&self, size: u64) -> wgpu::Buffer {
        self.buffer(size, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
    }

    pub(super) fn buffer(&self, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    pub(super) fn texture(
        &self,
        name: &str,
        [width, height]: [u32; 2],
        format: TextureFormat,
        usage: TextureUsages,
    ) -> Result<wgpu::TextureView> {
        let limit = self.device.limits().max_texture_dimension_2d;
        if width.max(height) > limit {
            return Err(unavailable!(
                "`{name}` is {width}×{height}, over this adapter's limit of {limit} a texture side; use a smaller size"
            ));
        }
        let texture = self.device.create_texture(&wgpu::TextureDescriptor {
            label: Some(name),
            size: wgpu::Extent3d { width: width.max(1), height: height.max(1), depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: usage | TextureUsages::TEXTURE_BINDING,
            view_formats: &[],
        });
        Ok(texture.create_view(&Default::default()))
    }

    pub(super) fn sampler(&self, filters: bool) -> wgpu::Sampler {
        let filter = if filters { wgpu::FilterMode::Linear } else { wgpu::FilterMode::Nearest };
        self.device.create_sampler(&wgpu::SamplerDescriptor {
            mag_filter: filter,
            min_filter: filter,
            ..Default::default()
        })
    }

    pub(super) fn upload(&self, resource: &Resource, array: &Array) {
        match resource {
            Resource::Buffer(buffer) => {
                self.queue.write_buffer(buffer, 0, array.bytes_rounded_up(BUFFER_UNIT))
            }
            Resource::Texture(view) => {
                let bytes_per_row = Some((array.stride() * array.dtype().size()) as u32);
                let layout = wgpu::TexelCopyBufferLayout { bytes_per_row, ..Default::default() };
                self.queue.write_texture(
                    view.texture().as_image_copy(),
                    array.bytes(),
                    layout,
                    view.texture().size(),
                );
            }
        }
    }

    /// Copies some `bytes` of `buffer` through `staging`, and hands them to `take`.
    pub(super) fn read<T>(
        &self,
        buffer: &wgpu::Buffer,
        staging: &wgpu::Buffer,
        bytes: std::ops::Range<usize>,
        take: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        let size = bytes.len().max(1).next_multiple_of(BUFFER_UNIT) as u64;
        self.submit(|encoder| encoder.copy_buffer_to_buffer(buffer, bytes.start as u64, staging, 0, size));
        staging.map_async(wgpu::MapMode::Read, ..size, |_| ());
        self.finish()?;
        let taken = staging.get_mapped_range(..size).map(|mapped| take(&mapped[..bytes.len()]));
        staging.unmap();
        taken.map_err(|cause| failed!("cannot read from the GPU: {cause}"))
    }
}
