//! Buffers: making them within the limits, filling them and reading them back.

use wgpu::BufferUsages;

use super::Gpu;
use super::dispatch::Dispatch;
use super::texture::Texture;
use crate::data::{Array, POISON};
use crate::error::{Result, failed, unavailable};

/// Buffers are whole `vec4`s, so that a shader may treat the last few elements as one.
pub const BUFFER_UNIT: usize = 16;

#[derive(Clone)]
pub enum Resource {
    Buffer(wgpu::Buffer),
    Texture(Texture),
}

impl Resource {
    pub fn upload(&self, gpu: &Gpu, array: &Array) {
        match self {
            Self::Buffer(buffer) => gpu.queue.write_buffer(buffer, 0, array.bytes_rounded_up(BUFFER_UNIT)),
            Self::Texture(texture) => texture.upload(gpu, array),
        }
    }

    /// Starts to fill it with poison, or with zeros.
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
        self.read_staged(staging, size, |mapped| take(&mapped[..bytes.len()]))
    }

    /// Hands `take` the first `size` bytes that have been copied into `staging`.
    pub(super) fn read_staged<T>(
        &self,
        staging: &wgpu::Buffer,
        size: u64,
        take: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        staging.map_async(wgpu::MapMode::Read, ..size, |_| ());
        self.finish()?;
        let taken = staging.get_mapped_range(..size).map(|mapped| take(&mapped));
        staging.unmap();
        taken.map_err(|cause| failed!("cannot read from the GPU: {cause}"))
    }
}
