//! Walks a linear sampler from one texel to the next.

use wgpu::util::DeviceExt;

use super::binding::TextureForm;
use super::dispatch::Dispatch;
use super::{Gpu, layout};
use crate::data::Array;
use crate::error::Result;
use crate::runtime::launch::binding::Sampling;

impl Gpu {
    /// What the sampler returns at `steps + 1` even steps between the two texels of a `[1, 2]` array.
    pub fn sweep_sampler(
        &self,
        format: wgpu::TextureFormat,
        texels: &Array,
        steps: usize,
    ) -> Result<Vec<f32>> {
        layout::sample_type(self, format, true)?;
        let form = TextureForm { format, dimension: wgpu::TextureDimension::D2 };
        let texture = self.texture("texels", &[1, 2], form, wgpu::TextureUsages::empty())?;
        texture.write(self, texels.bytes(), texels.bytes().len());
        let contents = bytemuck::cast_slice(&vec![f32::NAN; (steps + 1).next_multiple_of(4)]).to_vec();
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
        let results = self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: &contents,
            usage,
        });
        let text = include_str!("../../../shaders/engine/sampler-sweep.wgsl");
        let pipeline = self.own_pipeline(text, &[("STEPS", steps as f64)]);
        let sampler = self.sampler(Sampling { is_linear: true, ..Sampling::default() });
        let resources = [
            wgpu::BindingResource::TextureView(&texture.0),
            wgpu::BindingResource::Sampler(&sampler),
            results.as_entire_binding(),
        ];
        let dispatch = Dispatch::new(self, pipeline, resources, [(steps as u32 + 1).div_ceil(64), 1]);
        Dispatch::submit(self, [&dispatch]);
        let staging = self.staging_buffer(results.size());
        self.read(&results, &staging, 0..(steps + 1) * 4, bytemuck::pod_collect_to_vec)
    }
}
