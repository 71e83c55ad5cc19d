//! Buffers: making them within the limits, filling them and reading them back.

use wgpu::{BufferUsages, MapMode};

use super::Gpu;
use super::dispatch::Dispatch;
use super::texture::Texture;
use crate::data::POISON;
use crate::error::{Result, failed, unavailable};

/// Buffers are whole `vec4`s, so that a shader may treat the last few elements as one.
pub const BUFFER_UNIT: usize = 16;

#[derive(Clone)]
pub enum Resource {
    Buffer(wgpu::Buffer),
    Texture(Texture),
}

impl Resource {
    /// Starts to fill the resource with poison, or with zeros.
    pub fn fill(&self, gpu: &Gpu, poison: bool) {
        match self {
            Self::Buffer(buffer) if poison => Dispatch::submit(gpu, [&Dispatch::poison(gpu, buffer)]),
            Self::Buffer(buffer) => Dispatch::submit(gpu, [&Dispatch::clear(gpu, buffer, None)]),
            Self::Texture(texture) => texture.fill(gpu, if poison { POISON } else { 0 }),
        }
    }
}

impl Gpu {
    pub(super) fn storage_buffer(&self, name: &str, bytes: usize) -> Result<wgpu::Buffer> {
        self.storage_buffer_with(name, bytes, BufferUsages::empty())
    }

    /// A storage buffer that the host can write or read in place, on devices where that costs shaders nothing.
    pub(super) fn shared_buffer(&self, name: &str, bytes: usize, mode: MapMode) -> Result<wgpu::Buffer> {
        // Only on Apple's chips does a GPU write as fast to memory that the host has in its caches.
        let caches_agree = self.summary.software || self.summary.backend == wgpu::Backend::Metal.to_str();
        let mapping = match mode {
            MapMode::Write if self.shares_memory() => BufferUsages::MAP_WRITE,
            MapMode::Read if self.shares_memory() && caches_agree => BufferUsages::MAP_READ,
            _ => BufferUsages::empty(),
        };
        self.storage_buffer_with(name, bytes, mapping)
    }

    fn storage_buffer_with(&self, name: &str, bytes: usize, usage: BufferUsages) -> Result<wgpu::Buffer> {
        let size = bytes.clamp(1, usize::MAX / 2).next_multiple_of(BUFFER_UNIT) as u64;
        let limits = self.device.limits();
        let limit = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        if size > limit {
            return Err(unavailable!(
                "`{name}` needs {} MiB, over this adapter's limit of {} MiB a binding; use a smaller size",
                size.div_ceil(1 << 20),
                limit >> 20
            ));
        }
        Ok(self.buffer(size, usage | BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST))
    }

    pub(super) fn staging_buffer(&self, size: u64) -> wgpu::Buffer {
        self.buffer(size, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
    }

    /// Staging memory for an upload, ready to be filled.
    pub(super) fn mapped_buffer(&self, size: u64) -> wgpu::Buffer {
        let usage = BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC;
        self.create_buffer(size, usage, true)
    }

    pub(super) fn buffer(&self, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        self.create_buffer(size, usage, false)
    }

    fn create_buffer(&self, size: u64, usage: BufferUsages, mapped_at_creation: bool) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation })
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
        staging.map_async(MapMode::Read, ..size, |_| ());
        self.finish()?;
        let taken = staging.get_mapped_range(..size).map(|mapped| take(&mapped[..bytes.len()]));
        staging.unmap();
        taken.map_err(|cause| failed!("cannot read from the GPU: {cause}"))
    }
}
