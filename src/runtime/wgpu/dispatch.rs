//! One pipeline on its resources, ready to be recorded: a dispatch of workgroups, or a draw.

use super::Gpu;

#[derive(Clone)]
pub struct Dispatch {
    pub work: Work,
    /// Each bind group, with the number that the shader knows it by.
    pub bind_groups: Vec<(u32, wgpu::BindGroup)>,
    pub pushed: Vec<u8>,
}

#[derive(Clone)]
pub enum Work {
    Compute { pipeline: wgpu::ComputePipeline, groups: [u32; 3] },
    Draw { pipeline: wgpu::RenderPipeline, vertices: u32, targets: Vec<Option<wgpu::TextureView>> },
}

/// Where the start and the end of some work go, in a set of queries.
#[derive(Clone, Copy)]
pub struct Timestamps<'a> {
    pub query_set: &'a wgpu::QuerySet,
    pub start: u32,
    pub end: u32,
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
        Self::new(
            gpu,
            gpu.fill_pipeline(poison).clone(),
            [wgpu::BindingResource::Buffer(binding)],
            [groups, 1],
        )
    }

    /// So many workgroups across and down, with `resources` bound in their order.
    pub fn new<'a>(
        gpu: &Gpu,
        pipeline: wgpu::ComputePipeline,
        resources: impl IntoIterator<Item = wgpu::BindingResource<'a>>,
        [across, down]: [u32; 2],
    ) -> Self {
        let entries =
            (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let entries = &entries.collect::<Vec<_>>();
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout: &pipeline.get_bind_group_layout(0), entries };
        let bind_groups = vec![(0, gpu.device.create_bind_group(&descriptor))];
        Self { work: Work::Compute { pipeline, groups: [across, down, 1] }, bind_groups, pushed: Vec::new() }
    }

    /// Starts the dispatches without timestamps, and does not wait for them.
    pub fn submit<'a>(gpu: &Gpu, dispatches: impl IntoIterator<Item = &'a Self>) {
        gpu.queue.submit([Self::encode(gpu, dispatches, None)]);
    }

    /// Dispatches that follow each other share a pass, and each draw has its own.
    pub fn encode<'a>(
        gpu: &Gpu,
        dispatches: impl IntoIterator<Item = &'a Self>,
        timestamps: Option<Timestamps>,
    ) -> wgpu::CommandBuffer {
        let all: Vec<_> = dispatches.into_iter().collect();
        let computes = |dispatch: &&Self| matches!(dispatch.work, Work::Compute { .. });
        let mut passes: Vec<_> = all.chunk_by(|a, b| computes(a) && computes(b)).collect();
        if passes.is_empty() {
            passes.push(&[]);
        }
        gpu.encode(|encoder| {
            for (index, pass) in passes.iter().enumerate() {
                let (is_first, is_last) = (index == 0, index + 1 == passes.len());
                let writes =
                    timestamps.filter(|_| is_first || is_last).map(|Timestamps { query_set, start, end }| {
                        (query_set, is_first.then_some(start), is_last.then_some(end))
                    });
                match pass {
                    [draw] if !computes(draw) => draw.draw(encoder, writes),
                    _ => Self::compute(pass, encoder, writes),
                }
            }
        })
    }

    fn compute(dispatches: &[&Self], encoder: &mut wgpu::CommandEncoder, writes: Writes) {
        let timestamp_writes =
            writes.map(|(query_set, beginning_of_pass_write_index, end_of_pass_write_index)| {
                wgpu::ComputePassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index,
                    end_of_pass_write_index,
                }
            });
        let mut pass =
            encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        for dispatch in dispatches {
            let Work::Compute { pipeline, groups: [x, y, z] } = &dispatch.work else { continue };
            pass.set_pipeline(pipeline);
            for (number, group) in &dispatch.bind_groups {
                pass.set_bind_group(*number, group, &[]);
            }
            if !dispatch.pushed.is_empty() {
                pass.set_immediates(0, &dispatch.pushed);
            }
            pass.dispatch_workgroups(*x, *y, *z);
        }
    }

    /// The targets are cleared, as a real host's would be: on a phone, loading them would cost a read of each pixel.
    fn draw(&self, encoder: &mut wgpu::CommandEncoder, writes: Writes) {
        let Work::Draw { pipeline, vertices, targets } = &self.work else { return };
        let attachment = |view| wgpu::RenderPassColorAttachment {
            view,
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations {
                load: wgpu::LoadOp::Clear(wgpu::Color::TRANSPARENT),
                store: wgpu::StoreOp::Store,
            },
        };
        let timestamp_writes =
            writes.map(|(query_set, beginning_of_pass_write_index, end_of_pass_write_index)| {
                wgpu::RenderPassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index,
                    end_of_pass_write_index,
                }
            });
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &targets.iter().map(|view| view.as_ref().map(attachment)).collect::<Vec<_>>(),
            timestamp_writes,
            ..Default::default()
        });
        pass.set_pipeline(pipeline);
        for (number, group) in &self.bind_groups {
            pass.set_bind_group(*number, group, &[]);
        }
        if !self.pushed.is_empty() {
            pass.set_immediates(0, &self.pushed);
        }
        pass.draw(0..*vertices, 0..1);
    }
}

/// The timestamps that one pass writes, at its start and at its end.
type Writes<'a> = Option<(&'a wgpu::QuerySet, Option<u32>, Option<u32>)>;
