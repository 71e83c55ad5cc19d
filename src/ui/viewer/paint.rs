//! Draws raw values through `shaders/window/pane.wgsl`, so that gain and zoom rerun nothing.

use std::sync::{Arc, OnceLock};

use eframe::egui_wgpu::{self, CallbackResources, RenderState, ScreenDescriptor};
use egui::Ui;
use wgpu::util::DeviceExt;

use super::Placement;
use crate::view::{Difference, Layer, colour};

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Uniforms {
    origin: [f32; 2],
    texel_size: f32,
    kind: u32,
    range: [f32; 2],
    mode: u32,
    scale: f32,
    channel: u32,
    _padding: u32,
}

/// How values become colours.
#[derive(Clone, Copy)]
pub struct Shading {
    /// With one, the first texture less the second is drawn.
    pub difference: Option<Difference>,
    pub channel: Option<usize>,
}

#[derive(Clone)]
pub struct Pipeline {
    pipeline: wgpu::RenderPipeline,
    tables: wgpu::TextureView,
}

pub fn texture(
    device: &wgpu::Device,
    size: wgpu::Extent3d,
    format: wgpu::TextureFormat,
) -> wgpu::TextureView {
    let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
    let descriptor = wgpu::TextureDescriptor {
        label: None,
        size,
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
    };
    device.create_texture(&descriptor).create_view(&Default::default())
}

/// Fills all of a texture from rows without padding.
pub fn write_texture(queue: &wgpu::Queue, view: &wgpu::TextureView, bytes: &[u8], bytes_per_texel: u32) {
    let size = view.texture().size();
    let layout = wgpu::TexelCopyBufferLayout {
        bytes_per_row: Some(bytes_per_texel * size.width),
        ..Default::default()
    };
    queue.write_texture(view.texture().as_image_copy(), bytes, layout, size);
}

impl Pipeline {
    pub fn new(RenderState { device, queue, target_format, .. }: &RenderState) -> Self {
        // A pane that cannot be drawn, for want of memory say, must not end the program.
        device.on_uncaptured_error(Arc::new(|error| eprintln!("the window's GPU reports: {error}")));
        let module = &device.create_shader_module(wgpu::include_wgsl!("../../../shaders/window/pane.wgsl"));
        let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: Some("pane"),
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[],
            },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some((*target_format).into())],
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let size =
            wgpu::Extent3d { width: 256, height: colour::TABLES.len() as u32, depth_or_array_layers: 1 };
        let tables = texture(device, size, wgpu::TextureFormat::Rgba8Unorm);
        write_texture(queue, &tables, bytemuck::bytes_of(&*colour::TABLES), 4);
        Self { pipeline, tables }
    }

    pub(super) fn paint(
        &self,
        ui: &Ui,
        placement: Placement,
        layer: &Layer,
        textures: [&Arc<wgpu::TextureView>; 2],
        Shading { difference, channel }: Shading,
    ) {
        let texel_size = placement.scale * layer.cell as f32;
        let density = ui.pixels_per_point();
        let rect = placement.of_layer(layer).intersect(ui.clip_rect());
        let uniforms = Uniforms {
            origin: (placement.origin * density).into(),
            texel_size: texel_size * density,
            kind: layer.kind as u32,
            range: layer.range,
            mode: difference.map_or(0, |difference| difference.mode as u32 + 1),
            scale: difference.map_or(1.0, |difference| difference.scale),
            channel: channel
                .filter(|&channel| channel < layer.channels)
                .map_or(0, |channel| channel as u32 + 1),
            _padding: 0,
        };
        if rect.is_positive() {
            let draw = Draw {
                shared: self.clone(),
                uniforms,
                textures: textures.map(Arc::clone),
                bind_group: OnceLock::new(),
            };
            ui.painter().add(egui_wgpu::Callback::new_paint_callback(rect, draw));
        }
    }
}

struct Draw {
    shared: Pipeline,
    uniforms: Uniforms,
    textures: [Arc<wgpu::TextureView>; 2],
    bind_group: OnceLock<wgpu::BindGroup>,
}

impl egui_wgpu::CallbackTrait for Draw {
    fn prepare(
        &self,
        device: &wgpu::Device,
        _: &wgpu::Queue,
        _: &ScreenDescriptor,
        _: &mut wgpu::CommandEncoder,
        _: &mut CallbackResources,
    ) -> Vec<wgpu::CommandBuffer> {
        self.bind_group.get_or_init(|| {
            let contents = bytemuck::bytes_of(&self.uniforms);
            let buffer = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents,
                usage: wgpu::BufferUsages::UNIFORM,
            });
            let views = [&*self.textures[0], &self.textures[1], &self.shared.tables]
                .map(wgpu::BindingResource::TextureView);
            let entries = (0..)
                .zip([buffer.as_entire_binding()].into_iter().chain(views))
                .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
            let layout = &self.shared.pipeline.get_bind_group_layout(0);
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout,
                entries: &entries.collect::<Vec<_>>(),
            })
        });
        Vec::new()
    }

    fn paint(&self, _: egui::PaintCallbackInfo, pass: &mut wgpu::RenderPass<'static>, _: &CallbackResources) {
        pass.set_pipeline(&self.shared.pipeline);
        pass.set_bind_group(0, self.bind_group.get(), &[]);
        pass.draw(0..3, 0..1);
    }
}
