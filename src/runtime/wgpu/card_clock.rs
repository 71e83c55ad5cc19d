//! How fast a card's shader cores are running, where its driver says.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::Clock;

const NVIDIA: u32 = 0x10de;
/// Where Linux's AMD and Intel drivers publish the clock: a folder under the card's, the name of a file
/// in one of its subfolders, and how many of that file's units make a megahertz.
const FILES: [(&str, &str, f64); 2] = [("hwmon", "freq1_input", 1e6), ("drm", "gt_act_freq_mhz", 1.0)];

static NVML: LazyLock<Option<Nvml>> =
    LazyLock::new(|| Nvml::init().inspect_err(|cause| log::debug!("NVML gives no clock: {cause}")).ok());

pub enum CardClock {
    Nvidia(nvml_wrapper::Device<'static>),
    File { path: PathBuf, per_megahertz: f64 },
}

impl CardClock {
    pub fn of(adapter: &wgpu::AdapterInfo) -> Option<Self> {
        let address = &adapter.device_pci_bus_id[..];
        match adapter.vendor {
            _ if address.is_empty() => None,
            NVIDIA => NVML.as_ref()?.device_by_pci_bus_id(address).ok().map(Self::Nvidia),
            _ => Self::under(&Path::new("/sys/bus/pci/devices").join(address)),
        }
    }

    fn under(card: &Path) -> Option<Self> {
        FILES.into_iter().find_map(|(folder, name, per_megahertz)| {
            let mut paths = card.join(folder).read_dir().ok()?.flatten().map(|entry| entry.path().join(name));
            Some(Self::File { path: paths.find(|path| path.exists())?, per_megahertz })
        })
    }

    /// Returns `None` if the clock cannot be read, or if the card has already gone back to sleep.
    pub fn megahertz(&self) -> Option<f64> {
        let megahertz = match self {
            Self::Nvidia(device) => device.clock_info(Clock::SM).ok()?.into(),
            Self::File { path, per_megahertz } => {
                std::fs::read_to_string(path).ok()?.trim().parse::<f64>().ok()? / per_megahertz
            }
        };
        (megahertz > 0.0).then_some(megahertz)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_drivers_file_is_read_in_its_own_unit() {
        for (file, text, megahertz) in [
            ("hwmon/hwmon3/freq1_input", "2450000000\n", Some(2450.0)),
            ("drm/card1/gt_act_freq_mhz", "1300\n", Some(1300.0)),
            ("drm/card1/gt_act_freq_mhz", "0\n", None),
            ("hwmon/hwmon3/temp1_input", "54000\n", None),
        ] {
            let card = tempfile::tempdir().unwrap();
            let path = card.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
            assert_eq!(CardClock::under(card.path()).and_then(|clock| clock.megahertz()), megahertz);
        }
    }
}
