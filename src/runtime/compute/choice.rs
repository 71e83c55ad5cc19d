//! Which device an OpenCL or CUDA variant runs on.

use crate::error::{Error, Result, unavailable};
use crate::runtime::wgpu::GpuChoice;
use crate::runtime::worker::protocol::Device;

/// The index of the device that the user asked for, by number or by name. The default is the GPU that the
/// race's shaders get, since a laptop's two GPUs differ by more than any two kernels do.
pub fn choose(devices: &[Device], wanted: Option<&str>, gpu: &GpuChoice) -> Result<usize> {
    let Some(wanted) = wanted else {
        let has_several = devices.iter().filter(|device| !device.is_cpu).count() > 1;
        let described = |adapter: &wgpu::Adapter| {
            let info = adapter.get_info();
            let is_integrated = info.device_type == wgpu::DeviceType::IntegratedGpu;
            Ok(Device { name: info.name, vendor: info.vendor, is_integrated, ..Device::default() })
        };
        let mut adapter = Device::default();
        if has_several {
            match gpu.first_to_open(described) {
                Ok((opened, _)) => adapter = opened,
                Err(cause) => log::debug!("no adapter tells which device to prefer: {cause}"),
            }
        }
        return Ok(most_like(devices, &adapter));
    };
    let found = match wanted.parse::<usize>() {
        Ok(index) if index < devices.len() => Some(index),
        // A single digit is a wrong index. A longer number may be part of a name, such as `1102`.
        Ok(..10) => None,
        _ => devices.iter().position(|device| device.name.to_lowercase().contains(&wanted.to_lowercase())),
    };
    let known = devices.iter().enumerate().map(|(index, device)| format!("{index} ({})", device.name));
    found.ok_or_else(|| unavailable!("{}", Error::unknown("device", wanted, known)))
}

/// The device that best matches the adapter. The name alone cannot decide, since drivers name one card
/// differently: AMD's OpenCL driver calls a Radeon 780M `gfx1103`.
fn most_like(devices: &[Device], adapter: &Device) -> usize {
    let differences = |device: &Device| {
        let has_its_name =
            !adapter.name.is_empty() && device.name.starts_with(&format!("{} (", adapter.name));
        let is_other_kind = device.is_integrated != adapter.is_integrated;
        // The differences are compared in order, so the first matters most.
        [device.is_cpu, !has_its_name, device.vendor != adapter.vendor, is_other_kind]
    };
    (0..devices.len()).min_by_key(|&index| differences(&devices[index])).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTEL: u32 = 0x8086;
    const AMD: u32 = 0x1002;

    fn device(name: &str, vendor: u32, is_integrated: bool) -> Device {
        Device {
            name: name.into(),
            vendor,
            is_integrated,
            is_cpu: name.starts_with("pthread"),
            is_users: false,
        }
    }

    fn laptop() -> [Device; 4] {
        [
            device("pthread (OpenCL)", INTEL, true),
            device("Iris Xe (OpenCL)", INTEL, true),
            device("gfx1103 (OpenCL)", AMD, true),
            device("gfx1102 (OpenCL)", AMD, false),
        ]
    }

    #[test]
    fn the_default_is_the_adapters_gpu_and_else_a_discrete_one() {
        let adapters = [
            device("Radeon RX 7700S", AMD, false),
            device("Radeon 780M", AMD, true),
            device("Iris Xe", 0, false),
            Device::default(),
        ];
        assert_eq!(adapters.map(|adapter| most_like(&laptop(), &adapter)), [3, 2, 1, 3]);
    }

    #[test]
    fn a_device_is_asked_for_by_its_number_or_its_name() {
        let chosen = ["0", "iris", "1102", "9"]
            .map(|wanted| choose(&laptop(), Some(wanted), &GpuChoice::default()).ok());
        assert_eq!(chosen, [Some(0), Some(1), Some(3), None]);
    }
}
