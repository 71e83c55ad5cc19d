//! What is known about timing a kernel on its device. `study.rs` finds it out, and says why it matters.

use crate::measure::Time;
use crate::measure::thresholds::device::*;
use crate::runtime::{Batch, Launch};

/// What one kernel's launches have shown.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// The long launches that the device's clock has timed, and those of them on which the wall clock agreed.
    long_launches: usize,
    agreements: usize,
    pub(super) is_clock_wrong: bool,
    /// One call in a long batch at full speed, by the wall clock. Nothing until the kernel has been studied.
    pub call: Option<Time>,
    /// What a launch costs beside its calls. It is measured only where the device's clock is not believed.
    pub launch: Time,
    /// Only the last call of a batch is carried out, as in a lazy array library.
    pub is_lazy: bool,
}

impl Timing {
    pub fn believes_the_clock(&self) -> bool {
        !self.is_clock_wrong
            && self.agreements > 0
            && self.agreements as f64 >= LEAST_AGREEMENT * self.long_launches as f64
    }

    /// Holds the two clocks against each other, if the launch was long enough for that.
    pub(super) fn compare_clocks(&mut self, launch: Launch, batch: Batch) {
        if let Some(device) = launch.device()
            && is_long(launch, batch)
        {
            self.long_launches += 1;
            self.agreements += usize::from((device / launch.wall() - 1.0).abs() <= CLOCK_SLACK);
        }
    }

    /// The timed calls of a hot sample, where a kernel on the processor would need `usual`.
    pub fn timed_calls(&self, usual: usize) -> usize {
        if self.is_lazy { 1 } else { usual.max(self.calls_to_hide_the_launch()) }
    }

    /// The untimed calls that bring the device to full speed.
    pub fn warm_ups(&self, ramp: Ramp) -> usize {
        match self.call {
            Some(call) if ramp.is_seen && call < BEYOND_A_RAMP => self.calls_to_last(RAMP),
            Some(call) => Batch::hot(call).warm_ups,
            None => 0,
        }
    }

    /// Zero where the device's clock leaves the launch out, or where more calls would not be carried out.
    pub(super) fn calls_to_hide_the_launch(&self) -> usize {
        if self.believes_the_clock() || self.is_lazy { 0 } else { self.calls_to_last(LONG_BATCH) }
    }

    /// Zero until the kernel has been studied.
    pub(super) fn calls_to_last(&self, length: Time) -> usize {
        self.call.map_or(0, |call| ((length / call).ceil() as usize).min(MOST_CALLS_IN_A_LONG_BATCH))
    }
}

pub(super) fn is_long(launch: Launch, batch: Batch) -> bool {
    launch.wall() >= LONG_BATCH || batch.calls >= MOST_CALLS_IN_A_LONG_BATCH
}

/// Whether a device is slower after a rest. What one kernel shows of that holds for all kernels on the device.
#[derive(Clone, Copy)]
pub struct Ramp {
    pub is_seen: bool,
    /// The kernels that were tried, and the shortest time that their usual untimed calls took.
    pub(super) kernels_tried: usize,
    pub(super) shortest_warming: Time,
}

impl Ramp {
    pub const UNTRIED: Self = Self { is_seen: false, kernels_tried: 0, shortest_warming: Time::FOREVER };
    /// For a device that is really the processor.
    pub const NONE: Self =
        Self { is_seen: false, kernels_tried: STEADY_KERNELS, shortest_warming: Time::ZERO };

    /// Whether a kernel whose untimed calls take this long could show a ramp that the others have not.
    pub(super) fn is_in_doubt(&self, warming: Time) -> bool {
        !self.is_seen && (self.kernels_tried < STEADY_KERNELS || warming * 2.0 < self.shortest_warming)
    }
}
