//! Lists the adapters that can compute, and picks the one that the user has asked for.

use serde::{Deserialize, Serialize};

use crate::advice;
use crate::error::{Error, Result, contain, invalid, unavailable};

const BACKENDS: [(&str, wgpu::Backends); 4] = [
    ("vulkan", wgpu::Backends::VULKAN),
    ("metal", wgpu::Backends::METAL),
    ("dx12", wgpu::Backends::DX12),
    ("gl", wgpu::Backends::GL),
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GpuChoice {
    /// Any part of an adapter's name.
    pub adapter: Option<String>,
    pub backend: Option<String>,
    /// Whether to open the device with no optional feature, and with WebGPU's default limits.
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
    pub fn of(adapter: &wgpu::Adapter) -> Self {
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
    let mut adapters = found.inspect_err(|cause| log::debug!("{backends:?}: {cause}")).unwrap_or_default();
    adapters.retain(|adapter| {
        adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
    });
    adapters.sort_by_key(preference);
    adapters
}

/// A key that sorts the best adapter first.
pub fn preference(adapter: &wgpu::Adapter) -> impl Ord + use<> {
    let info = adapter.get_info();
    let rank = match info.device_type {
        wgpu::DeviceType::DiscreteGpu => 0,
        wgpu::DeviceType::IntegratedGpu => 1,
        wgpu::DeviceType::Cpu => 3,
        _ => 2,
    };
    (rank, info.backend == wgpu::Backend::Gl)
}

impl GpuChoice {
    /// Whether it leaves the choice to the program.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The best adapter of this choice that `open` succeeds with, and why each better one failed.
    pub fn first_to_open<T>(
        &self,
        mut open: impl FnMut(&wgpu::Adapter) -> Result<T>,
    ) -> Result<(T, Vec<String>)> {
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
        let mut failures = Vec::new();
        for adapter in stages.into_iter().flat_map(compute_adapters) {
            let name = adapter.get_info().name;
            if name.to_lowercase().contains(&wanted) {
                match contain("its driver", || open(&adapter)) {
                    Ok(opened) => return Ok((opened, failures)),
                    Err(cause) => {
                        failures.push(format!("cannot open {}: {cause}", AdapterSummary::of(&adapter)))
                    }
                }
            }
            if !seen.contains(&name) {
                seen.push(name);
            }
        }
        if !failures.is_empty() {
            return Err(unavailable!("{}", failures.join("; ")));
        }
        Err(match (&self.adapter, &self.backend) {
            (Some(name), _) => Error::unknown("adapter", name, seen),
            (None, Some(backend)) => invalid!(
                "the {backend} back end has no compute adapter here; `kernelscope list` shows those there are"
            ),
            (None, None) => unavailable!("there is no compute adapter; {}", advice::graphics_driver()),
        })
    }
}
