//! One pipeline on its resources, ready to be recorded into a compute pass.

use super::Gpu;

#[derive(Clone)]
pub struct Dispatch {
    pub pipeline: wgpu::ComputePipeline,
    pub bind_group: wgpu::BindGroup,
    pub groups: [u32; 2],
}

impl Dispatch {
    /// Zeroes a buffer from inside a compute pass, where the timestamps see it.
    pub fn clear(gpu: &Gpu, buffer: &wgpu::Buffer) -> Self {
        Self::fill(gpu, buffer, false)
    }

    pub fn poison(gpu: &Gpu, buffer: &wgpu::Buffer) -> Self {
        Self::fill(gpu, buffer, true)
    }

    fn fill(gpu: &Gpu, buffer: &wgpu::Buffer, poison: bool) -> Self {
        let groups = buffer.size().div_ceil(16 * 64).min(16_384) as u32;
        Self::new(gpu, gpu.fill_pipeline(poison).clone(), [buffer.as_entire_binding()], groups)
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
        Self { bind_group: gpu.device.create_bind_group(&descriptor), pipeline, groups: [groups, 1] }
    }

    /// Starts them, untimed.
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
                pass.set_bind_group(0, &dispatch.bind_group, &[]);
                pass.dispatch_workgroups(dispatch.groups[0], dispatch.groups[1], 1);
            }
        })
    }
}
