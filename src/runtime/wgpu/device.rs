//! Finding an adapter, opening it, and surviving its errors.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, contain, failed, invalid, unavailable};

pub const INSTALL_ADVICE: &str = "install your GPU's driver, or a software one \
    (Debian and Ubuntu: apt install mesa-vulkan-drivers libvulkan1)";
const BACKENDS: [(&str, wgpu::Backends); 4] = [
    ("vulkan", wgpu::Backends::VULKAN),
    ("metal", wgpu::Backends::METAL),
    ("dx12", wgpu::Backends::DX12),
    ("gl", wgpu::Backends::GL),
];
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GpuChoice {
    /// Any part of an adapter's name.
    pub adapter: Option<String>,
    pub backend: Option<String>,
    /// No optional feature, and WebGPU's default limits.
    pub baseline: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AdapterSummary {
    pub name: String,
    pub backend: String,
    pub driver: String,
    pub software: bool,
}

impl AdapterSummary {
    fn of(adapter: &wgpu::Adapter) -> Self {
        let info = adapter.get_info();
        Self {
            software: info.device_type == wgpu::DeviceType::Cpu,
            backend: info.backend.to_str().into(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().into(),
            name: info.name,
        }
    }
}

impl std::fmt::Display for AdapterSummary {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} ({}{})", self.name, self.backend, if self.software { ", software" } else { "" })
    }
}

/// Every adapter that can compute, the best first.
pub fn adapters() -> Vec<AdapterSummary> {
    compute_adapters(wgpu::Backends::all()).iter().map(AdapterSummary::of).collect()
}

fn compute_adapters(backends: wgpu::Backends) -> Vec<wgpu::Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.backends = backends;
    // Validation layers would be timed along with the kernels.
    descriptor.flags = wgpu::InstanceFlags::empty();
    let found = contain("the graphics driver", || {
        Ok(pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends)))
    });
    let mut adapters = found.unwrap_or_default();
    adapters.retain(|adapter| {
        adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
    });
    adapters.sort_by_key(|adapter| {
        let info = adapter.get_info();
        let rank = match info.device_type {
            wgpu::DeviceType::DiscreteGpu => 0,
            wgpu::DeviceType::IntegratedGpu => 1,
            wgpu::DeviceType::Cpu => 3,
            _ => 2,
        };
        (rank, info.backend == wgpu::Backend::Gl)
    });
    adapters
}

impl GpuChoice {
    /// Whether it leaves the choice to the program.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    fn find(&self) -> Result<wgpu::Adapter> {
        let stages = match &self.backend {
            // GL is asked only when nothing else answers: its drivers are slow to start.
            None => vec![wgpu::Backends::PRIMARY, wgpu::Backends::GL],
            Some(name) => {
                let known = BACKENDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
                vec![known.ok_or_else(|| Error::unknown("back end", name, BACKENDS.map(|(name, _)| name)))?.1]
            }
        };
        let wanted = self.adapter.as_deref().unwrap_or("").to_lowercase();
        let mut seen = Vec::new();
        for adapter in stages.into_iter().flat_map(compute_adapters) {
            let name = adapter.get_info().name;
            if name.to_lowercase().contains(&wanted) {
                return Ok(adapter);
            }
            seen.extend((!seen.contains(&name)).then_some(name));
        }
        Err(match (&self.adapter, &self.backend) {
            (Some(name), _) => Error::unknown("adapter", name, seen),
            (None, Some(backend)) => invalid!(
                "the {backend} back end has no compute adapter here; `kernelscope list` shows those there are"
            ),
            (None, None) => unavailable!("there is no compute adapter; {INSTALL_ADVICE}"),
        })
    }
}

pub struct Gpu {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub summary: AdapterSummary,
    lost: Arc<Mutex<Option<String>>>,
    fault: Arc<Mutex<Option<String>>>,
    /// Pipelines that fill a buffer with zeros, and with poison.
    fills: [std::sync::OnceLock<wgpu::ComputePipeline>; 2],
}

impl Gpu {
    pub fn open(choice: &GpuChoice) -> Result<Arc<Self>> {
        let adapter = choice.find()?;
        let optional = wgpu::Features::TIMESTAMP_QUERY
            | wgpu::Features::TEXTURE_FORMAT_16BIT_NORM
            | wgpu::Features::FLOAT32_FILTERABLE
            | wgpu::Features::SUBGROUP
            | wgpu::Features::SHADER_F16;
        let (required_features, required_limits) = if choice.baseline {
            (wgpu::Features::empty(), wgpu::Limits::default().or_worse_values_from(&adapter.limits()))
        } else {
            (adapter.features() & optional, adapter.limits())
        };
        let descriptor = wgpu::DeviceDescriptor {
            required_features,
            required_limits,
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let summary = AdapterSummary::of(&adapter);
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|cause| unavailable!("cannot open {summary}: {cause}"))?;

        let gpu = Self {
            device,
            queue,
            summary,
            lost: Arc::default(),
            fault: Arc::default(),
            fills: Default::default(),
        };
        let lost = Arc::clone(&gpu.lost);
        let fault = Arc::clone(&gpu.fault);
        gpu.device.set_device_lost_callback(move |reason, message| {
            *lost.lock() = Some(format!("{reason:?} {message}"))
        });
        gpu.device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            fault.lock().get_or_insert_with(|| error.to_string());
        }));
        Ok(Arc::new(gpu))
    }

    pub fn has(&self, features: wgpu::Features) -> bool {
        self.device.features().contains(features)
    }

    pub fn is_lost(&self) -> bool {
        // A loss is only reported while the device is polled.
        let _ = contain("the device", || Ok(self.device.poll(wgpu::PollType::Poll)));
        self.lost.lock().is_some()
    }

    /// Loses the device, as a driver reset would.
    pub fn destroy(&self) {
        self.device.destroy();
    }

    /// Reports the first error that wgpu has raised since the last call.
    pub(super) fn raised(&self) -> Result<()> {
        let fault = self.fault.lock().take();
        match (self.lost.lock().as_ref(), fault) {
            (Some(why), _) => Err(failed!("the GPU device was lost ({})", why.trim())),
            (None, Some(fault)) => Err(failed!("{}", fault.trim())),
            (None, None) => Ok(()),
        }
    }

    /// Waits for all that has been submitted.
    pub(super) fn finish(&self) -> Result<()> {
        let wait = wgpu::PollType::Wait { submission_index: None, timeout: Some(PATIENCE) };
        if self.device.poll(wait).is_err() {
            *self.lost.lock() =
                Some(format!("no answer in {} s; look for an endless loop", PATIENCE.as_secs()));
            // Dropping the queue would wait for the work that never ends.
            std::mem::forget((self.device.clone(), self.queue.clone()));
        }
        self.raised()
    }

    pub(super) fn fill_pipeline(&self, poison: bool) -> &wgpu::ComputePipeline {
        let word = if poison { crate::data::POISON } else { 0 };
        self.fills[usize::from(poison)].get_or_init(|| {
            self.own_pipeline(include_str!("../../../shaders/engine/fill.wgsl"), &[("WORD", word.into())])
        })
    }

    /// A pipeline for one of the engine's own chores.
    pub(super) fn own_pipeline(&self, text: &str, constants: &[(&str, f64)]) -> wgpu::ComputePipeline {
        let source = wgpu::ShaderSource::Wgsl(text.into());
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions { constants, ..Default::default() },
            cache: None,
        })
    }

    pub(super) fn submit(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) {
        self.queue.submit([self.encode(record)]);
    }

    pub(super) fn encode(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) -> wgpu::CommandBuffer {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        encoder.finish()
    }
}
