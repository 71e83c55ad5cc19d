//! The times of one call, and which of two clocks they are read from.

use super::Time;
use super::thresholds::batch::LEAST_TIME;

/// The times of one call. A CPU variant has no transfers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub upload: Time,
    /// The kernel, by the wall clock.
    pub wall: Time,
    /// The kernel, by its device's own clock, if that has been seen to be right.
    pub device: Option<Time>,
    /// What the device's clock said, right or not.
    pub claimed: Option<Time>,
    /// The part of `wall` that went on the launch, where that was measured.
    pub launch: Time,
    pub readback: Time,
    pub total: Time,
    /// A frame's share of the time with several in flight, where that was measured.
    pub pipelined: Option<Time>,
    /// The device's clock rate just after the kernel, where that can be read.
    pub megahertz: Option<f64>,
    /// Its round moved no data, so only the kernel's time counts.
    pub is_resident: bool,
    /// Its round had none of the controls that take few turns.
    pub lacks_controls: bool,
}

impl Sample {
    /// The kernel's time, as far as one sample can tell.
    pub fn kernel(&self) -> Time {
        KernelClock::Device.read(self)
    }

    /// Every time, multiplied by `factor`.
    pub fn scaled(&self, factor: f64) -> Self {
        let [upload, wall, launch, readback, total] =
            [self.upload, self.wall, self.launch, self.readback, self.total].map(|time| time * factor);
        let [device, claimed, pipelined] =
            [self.device, self.claimed, self.pipelined].map(|time| Some(time? * factor));
        Self { upload, wall, device, claimed, launch, readback, total, pipelined, ..*self }
    }

    /// One sample for several that follow each other. There must be at least one.
    pub fn mean(samples: &[Self]) -> Self {
        let mean = |part: fn(&Self) -> Time| {
            samples.iter().map(part).fold(Time::ZERO, |sum, time| sum + time) / samples.len() as f64
        };
        Self {
            upload: mean(|sample| sample.upload),
            wall: mean(|sample| sample.wall),
            device: (KernelClock::of(samples) == KernelClock::Device).then(|| mean(Self::kernel)),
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
    pub fn read(self, sample: &Sample) -> Time {
        match (self, sample.device) {
            (Self::Device, Some(time)) => time,
            _ => (sample.wall - sample.launch).max(LEAST_TIME),
        }
    }
}

/// Each sample's kernel time in milliseconds, all by one clock.
pub fn kernel_times(samples: &[Sample]) -> Vec<f64> {
    let clock = KernelClock::of(samples);
    samples.iter().map(|sample| clock.read(sample).ms()).collect()
}
