//! One pipeline on its resources, ready to be recorded into a compute pass.

use super::Gpu;

#[derive(Clone)]
pub struct Dispatch {
    pub pipeline: wgpu::ComputePipeline,
    /// Each bind group, with the number that the shader knows it by.
    pub bind_groups: Vec<(u32, wgpu::BindGroup)>,
    pub pushed: Vec<u8>,
    pub groups: [u32; 3],
}

impl Dispatch {
    /// Zeroes a buffer from inside a compute pass, where the timestamps see it: all of it, or its first `bytes`.
    pub fn clear(gpu: &Gpu, buffer: &wgpu::Buffer, bytes: Option<usize>) -> Self {
        Self::fill(gpu, buffer, bytes.map_or(buffer.size(), |bytes| bytes as u64), false)
    }

    pub fn poison(gpu: &Gpu, buffer: &wgpu::Buffer) -> Self {
        Self::fill(gpu, buffer, buffer.size(), true)
    }

    fn fill(gpu: &Gpu, buffer: &wgpu::Buffer, bytes: u64, poison: bool) -> Self {
        let groups = bytes.div_ceil(16 * 64).min(16_384) as u32;
        let binding = wgpu::BufferBinding { buffer, offset: 0, size: wgpu::BufferSize::new(bytes) };
        Self::new(gpu, gpu.fill_pipeline(poison).clone(), [wgpu::BindingResource::Buffer(binding)], groups)
    }

    /// One row of workgroups, with `resources` bound in their order.
    pub fn new<'a>(
        gpu: &Gpu,
        pipeline: wgpu::ComputePipeline,
        resources: impl IntoIterator<Item = wgpu::BindingResource<'a>>,
        groups: u32,
    ) -> Self {
        let entries =
            (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let entries = &entries.collect::<Vec<_>>();
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout: &pipeline.get_bind_group_layout(0), entries };
        let bind_groups = vec![(0, gpu.device.create_bind_group(&descriptor))];
        Self { pipeline, bind_groups, pushed: Vec::new(), groups: [groups, 1, 1] }
    }

    /// Starts the dispatches without timestamps, and does not wait for them.
    pub fn submit<'a>(gpu: &Gpu, dispatches: impl IntoIterator<Item = &'a Self>) {
        gpu.queue.submit([Self::encode(gpu, dispatches, None)]);
    }

    pub fn encode<'a>(
        gpu: &Gpu,
        dispatches: impl IntoIterator<Item = &'a Self>,
        timestamp_writes: Option<wgpu::ComputePassTimestampWrites>,
    ) -> wgpu::CommandBuffer {
        gpu.encode(|encoder| {
            let mut pass =
                encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
            for dispatch in dispatches {
                pass.set_pipeline(&dispatch.pipeline);
                for (number, group) in &dispatch.bind_groups {
                    pass.set_bind_group(*number, group, &[]);
                }
                if !dispatch.pushed.is_empty() {
                    pass.set_immediates(0, &dispatch.pushed);
                }
                let [x, y, z] = dispatch.groups;
                pass.dispatch_workgroups(x, y, z);
            }
        })
    }
}
