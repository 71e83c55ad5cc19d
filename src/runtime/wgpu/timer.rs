//! Times passes on the device's clock, with a timestamp at the start and the end of each.

use super::Gpu;
use super::dispatch::{Dispatch, Timestamps};
use crate::error::Result;

/// The most passes that one measurement may be split into.
pub const MAX_PASSES: u32 = 1024;

pub struct Timer {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    staging: wgpu::Buffer,
    primer: Option<Dispatch>,
}

impl Timer {
    pub fn new(gpu: &Gpu) -> Option<Self> {
        let count = 2 * MAX_PASSES;
        let bytes = u64::from(count) * 8;
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let trivial_dispatch = || Dispatch::clear(gpu, &gpu.buffer(16, wgpu::BufferUsages::STORAGE), None);
        gpu.has(wgpu::Features::TIMESTAMP_QUERY).then(|| Self {
            queries: gpu.device.create_query_set(&descriptor),
            resolved: gpu.buffer(bytes, wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC),
            staging: gpu.staging_buffer(bytes),
            primer: gpu.summary.software.then(trivial_dispatch),
        })
    }

    /// A trivial dispatch to come first in a timed pass. Mesa's software driver takes the opening
    /// timestamp only at the first barrier after it, by when a dispatch has already run.
    pub fn primer(&self) -> Option<&Dispatch> {
        self.primer.as_ref()
    }

    pub fn writes(&self, pass: u32) -> Option<Timestamps<'_>> {
        (pass < MAX_PASSES).then(|| Timestamps {
            query_set: &self.queries,
            start: 2 * pass,
            end: 2 * pass + 1,
        })
    }

    /// The time in the first `passes`, or nothing if the clock ran backwards or stood still.
    /// Call it after they have finished: Metal resolves to zero before that.
    pub fn milliseconds(&self, gpu: &Gpu, passes: u32) -> Result<Option<f64>> {
        if passes > MAX_PASSES {
            return Ok(None);
        }
        gpu.submit(|encoder| encoder.resolve_query_set(&self.queries, 0..2 * passes, &self.resolved, 0));
        let ticks = gpu.read(&self.resolved, &self.staging, 0..passes as usize * 16, |bytes| {
            let mut pairs = bytes.chunks_exact(16).map(bytemuck::pod_read_unaligned::<[u64; 2]>);
            pairs.try_fold(0u64, |sum, [begin, end]| sum.checked_add(end.checked_sub(begin)?))
        })?;
        let period = f64::from(gpu.queue.get_timestamp_period());
        Ok(ticks.filter(|&ticks| ticks > 0).map(|ticks| ticks as f64 * period / 1e6))
    }
}
