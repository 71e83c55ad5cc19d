//! The times of one call, and which of two clocks to believe.

use super::summary::{quantile, sorted};

/// By how much of a launch's time the two clocks may differ, beside the launch's own cost.
const CLOCK_SLACK: f64 = 0.1;
/// A launch with work in it may cost this many empty ones.
const LATENCIES: f64 = 4.0;

/// Milliseconds for one call. A CPU variant has no transfers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub upload: f64,
    /// The kernel, by the wall clock.
    pub wall: f64,
    /// The kernel, by its device's own clock.
    pub device: Option<f64>,
    /// This call's share of what an empty launch costs by the wall clock.
    pub latency: f64,
    pub readback: f64,
    pub total: f64,
    /// A frame's share of the time with several in flight, where that was measured.
    pub pipelined: Option<f64>,
    /// The device's clock rate just after the kernel, where that can be read.
    pub megahertz: Option<f64>,
    /// Its round moved no data, so only the kernel's time counts.
    pub is_resident: bool,
}

impl Sample {
    /// The kernel's time, as far as one sample can tell.
    pub fn kernel(&self) -> f64 {
        KernelClock::believed(&[*self]).read(self)
    }

    /// One sample for several that follow each other. There must be at least one.
    pub fn mean(samples: &[Self]) -> Self {
        let mean = |part: fn(&Self) -> f64| samples.iter().map(part).sum::<f64>() / samples.len() as f64;
        let device: Option<f64> = samples.iter().map(|sample| sample.device).sum();
        Self {
            upload: mean(|sample| sample.upload),
            wall: mean(|sample| sample.wall),
            device: device.map(|sum| sum / samples.len() as f64),
            readback: mean(|sample| sample.readback),
            total: mean(|sample| sample.total),
            ..samples[0]
        }
    }
}

/// Where a kernel's time is taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelClock {
    Device,
    Wall,
}

impl KernelClock {
    /// The device's, if it is always there and the wall clock bears it out. A busy host only ever
    /// makes the wall clock's times longer, so it is the quicker of those that must be explained.
    pub fn believed(samples: &[Sample]) -> Self {
        let device: Option<Vec<f64>> = samples.iter().map(|sample| sample.device).collect();
        let Some(device) = device.filter(|times| !times.is_empty()) else { return Self::Wall };
        let at = |share, part: fn(&Sample) -> f64| {
            quantile(&sorted(&samples.iter().map(part).collect::<Vec<_>>()), share)
        };
        let least = at(0.25, |sample| (1.0 - CLOCK_SLACK) * sample.wall - LATENCIES * sample.latency);
        let most = at(0.5, |sample| (1.0 + CLOCK_SLACK) * sample.wall);
        if (least..=most).contains(&super::median(&device)) { Self::Device } else { Self::Wall }
    }

    /// A sample's kernel time by this clock.
    pub fn read(self, sample: &Sample) -> f64 {
        sample.device.filter(|_| self == Self::Device).unwrap_or(sample.wall)
    }

    /// The same without the cost of the launch.
    pub fn read_alone(self, sample: &Sample) -> f64 {
        self.read(&Sample { wall: (sample.wall - sample.latency).max(1e-6), ..*sample })
    }
}

/// Each sample's kernel time, all by the one clock that is believed.
pub fn kernel_times(samples: &[Sample]) -> Vec<f64> {
    let clock = KernelClock::believed(samples);
    samples.iter().map(|sample| clock.read(sample)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn believed(device: f64, walls: [f64; 5]) -> KernelClock {
        KernelClock::believed(&walls.map(|wall| Sample {
            wall,
            device: Some(device),
            latency: 0.05,
            ..Sample::default()
        }))
    }

    #[test]
    fn a_device_clock_is_believed_only_where_the_wall_clock_agrees() {
        assert_eq!(believed(0.5, [0.6, 0.62, 0.7, 9.0, 14.0]), KernelClock::Device);
        assert_eq!(believed(0.057, [83.0; 5]), KernelClock::Wall);
        assert_eq!(believed(6.0, [8.0; 5]), KernelClock::Wall);
        assert_eq!(believed(20.0, [0.6; 5]), KernelClock::Wall);
    }
}
