//! The times of one call, and which of two clocks they are read from.

/// A coarse clock may not have moved at all, and a time of zero has no ratio.
pub const LEAST_TIME_MS: f64 = 1e-6;

/// Milliseconds for one call. A CPU variant has no transfers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub upload: f64,
    /// The kernel, by the wall clock.
    pub wall: f64,
    /// The kernel, by its device's own clock, if that has been seen to be right.
    pub device: Option<f64>,
    /// What the device's clock said, right or not.
    pub claimed: Option<f64>,
    /// The part of `wall` that went on the launch, where that was measured.
    pub launch: f64,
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
        KernelClock::Device.read(self)
    }

    /// One sample for several that follow each other. There must be at least one.
    pub fn mean(samples: &[Self]) -> Self {
        let mean = |part: fn(&Self) -> f64| samples.iter().map(part).sum::<f64>() / samples.len() as f64;
        let device: Option<f64> = samples.iter().map(|sample| sample.device).sum();
        Self {
            upload: mean(|sample| sample.upload),
            wall: mean(|sample| sample.wall),
            device: device.map(|sum| sum / samples.len() as f64),
            launch: mean(|sample| sample.launch),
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
    /// The device's, if every sample has it.
    pub fn of(samples: &[Sample]) -> Self {
        let is_always_there = !samples.is_empty() && samples.iter().all(|sample| sample.device.is_some());
        if is_always_there { Self::Device } else { Self::Wall }
    }

    /// A sample's kernel time by this clock.
    pub fn read(self, sample: &Sample) -> f64 {
        let by_the_wall = (sample.wall - sample.launch).max(LEAST_TIME_MS);
        sample.device.filter(|_| self == Self::Device).unwrap_or(by_the_wall)
    }
}

/// Each sample's kernel time, all by one clock.
pub fn kernel_times(samples: &[Sample]) -> Vec<f64> {
    let clock = KernelClock::of(samples);
    samples.iter().map(|sample| clock.read(sample)).collect()
}
