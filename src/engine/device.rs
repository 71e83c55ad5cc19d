//! What must be known of a device before a kernel's time on it can be told.
//!
//! Three things can make that time wrong. The device's clock may be missing, or far off. A launch may cost
//! more than the kernel, which the wall clock cannot tell apart. And a device that has been idle may need
//! some milliseconds of work to reach its full speed. So a kernel is studied before it is timed. In a long
//! batch the launch is negligible, and the two clocks must agree; that finding then holds for single calls
//! too. Without a clock, samples are long batches. On a device that is slower after a rest, each sample
//! has enough untimed calls before it to bring the speed up.

use std::collections::HashMap;
use std::time::Duration;

use super::batches::{hot_batch, warm_ups_for};
use super::phases::Phases;
use crate::error::Result;
use crate::measure::{LEAST_TIME_MS, Sample};
use crate::runtime::{Batch, Launch};

/// The dearest launch that is known, on Apple's GPUs, is 2% of this.
const LONG_BATCH_MS: f64 = 12.0;
/// Each call has to be recorded first, however quick it is.
const MOST_CALLS: usize = 8192;
/// By how much two clocks that are right may differ on a long batch.
const CLOCK_SLACK: f64 = 0.1;
/// A busy host lengthens only the wall clock's times, so the device's clock gets several chances.
const CLOCK_TRIES: usize = 3;
/// A clock that gives a lone call this many times less than one in a batch has missed the first of each.
const MISSED_CALL: f64 = 8.0;
const CLOCK_GRAIN_MS: f64 = 0.0005;
/// What takes longer is no launch, but work that was put off until the wait.
const DEAREST_LAUNCH_MS: f64 = 2.0;
/// No noise makes a call in a batch this many times quicker than a lone one.
const LAZY: f64 = 8.0;

/// Long enough for a device to lower its speed.
pub const REST: Duration = Duration::from_millis(50);
/// Devices are known to need up to 20 ms of work to raise it again.
const RAMP_MS: f64 = 25.0;
/// A device ramps if a kernel is this much slower after a rest, in each of so many tries.
const SLOWER_AFTER_A_REST: f64 = 1.05;
const RAMP_TRIES: usize = 2;
/// Once so many kernels have shown nothing, only one with a far shorter warm-up is tried.
const STEADY_KERNELS: usize = 3;
/// A ramp is under 5% of a longer call.
const BEYOND_A_RAMP_MS: f64 = 300.0;
/// Well inside a driver's watchdog.
const LONGEST_WARMING_MS: f64 = 250.0;

/// What one kernel's launches have shown.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// The long launches that its device's clock has timed, and those on which the wall clock agreed.
    long_launches: usize,
    agreements: usize,
    is_clock_wrong: bool,
    /// A call in a long batch at full speed, by the wall clock. Nothing until it has been studied.
    call_ms: Option<f64>,
    /// What a launch costs beside its calls. It is measured only where the clock is not believed.
    launch_ms: f64,
    /// Only a batch's last call is carried out, as in a lazy array library.
    is_lazy: bool,
}

impl Timing {
    pub fn believes_the_clock(&self) -> bool {
        !self.is_clock_wrong && self.agreements > 0 && 4 * self.agreements >= self.long_launches
    }

    /// A call at full speed, once it has been studied.
    pub fn call(&self) -> Option<Sample> {
        self.call_ms.map(|wall| Sample { wall, total: wall, ..Sample::default() })
    }

    pub fn launch_ms(&self) -> f64 {
        self.launch_ms
    }

    /// Holds the two clocks against each other, if the launch was long enough for that.
    pub fn witness(&mut self, launch: Launch, batch: Batch) {
        let Some(device_ms) = launch.device_ms.filter(|_| is_long(launch, batch)) else { return };
        self.long_launches += 1;
        self.agreements += usize::from((device_ms / launch.wall_ms - 1.0).abs() <= CLOCK_SLACK);
    }

    pub fn give_up_on_the_clock(&mut self) {
        self.is_clock_wrong = true;
    }

    /// The timed calls of a hot sample, of which the processor would need `usual`.
    pub fn timed_calls(&self, usual: usize) -> usize {
        if self.is_lazy { 1 } else { usual.max(self.calls_without_a_clock().unwrap_or(0)) }
    }

    /// The untimed calls that bring its device to full speed.
    pub fn warm_ups(&self, ramp: Ramp) -> usize {
        match self.call_ms {
            Some(call_ms) if ramp.is_seen && call_ms < BEYOND_A_RAMP_MS => self.calls_to_ramp_up(),
            call_ms => call_ms.map_or(0, warm_ups_for),
        }
    }

    fn calls_without_a_clock(&self) -> Option<usize> {
        self.calls_to_last(LONG_BATCH_MS).filter(|_| !self.believes_the_clock() && !self.is_lazy)
    }

    fn calls_to_ramp_up(&self) -> usize {
        self.calls_to_last(RAMP_MS).unwrap_or(0)
    }

    /// The untimed calls that make up for so long a wait.
    pub fn calls_to_make_up_for(&self, idle_ms: f64) -> usize {
        self.calls_to_last(idle_ms.min(LONGEST_WARMING_MS)).unwrap_or(0)
    }

    fn calls_to_last(&self, batch_ms: f64) -> Option<usize> {
        Some(((batch_ms / self.call_ms?).ceil() as usize).min(MOST_CALLS))
    }
}

fn is_long(launch: Launch, batch: Batch) -> bool {
    launch.wall_ms >= LONG_BATCH_MS || batch.calls >= MOST_CALLS
}

/// Which devices ramp, by their names. What one kernel shows of that holds for all on its device.
#[derive(Default)]
pub struct Ramps(HashMap<String, Ramp>);

#[derive(Clone, Copy)]
pub struct Ramp {
    pub is_seen: bool,
    /// The kernels that their usual untimed calls were enough for, and the least that those took.
    steady_kernels: usize,
    enough_ms: f64,
}

impl Ramp {
    const UNTRIED: Self = Self { is_seen: false, steady_kernels: 0, enough_ms: f64::INFINITY };
    /// For a device that is really the processor.
    pub const NONE: Self = Self { is_seen: false, steady_kernels: STEADY_KERNELS, enough_ms: 0.0 };

    fn is_in_doubt(&self, warming_ms: f64) -> bool {
        !self.is_seen && (self.steady_kernels < STEADY_KERNELS || 2.0 * warming_ms < self.enough_ms)
    }
}

impl Ramps {
    pub fn of(&self, device: &str) -> Ramp {
        self.0.get(device).copied().unwrap_or(Ramp::UNTRIED)
    }

    pub fn set(&mut self, device: &str, ramp: Ramp) {
        self.0.insert(device.into(), ramp);
    }
}

impl Phases<'_> {
    /// Fills in the kernel's timing on the inputs that its device has, and adds to what is known of the ramp.
    pub fn study(&mut self, ramp: &mut Ramp) -> Result<()> {
        *self.timing = Timing::default();
        let (mut long, mut batch) = self.long_launch()?;
        for _ in 1..CLOCK_TRIES {
            if long.device_ms.is_some() && !self.timing.believes_the_clock() {
                long = self.launch(batch)?;
            }
        }
        let call_ms = long.wall_ms / batch.calls as f64;
        self.timing.call_ms = Some(call_ms.max(LEAST_TIME_MS));
        if call_ms >= BEYOND_A_RAMP_MS {
            return Ok(());
        }
        let warming_ms = call_ms * warm_ups_for(call_ms).max(1) as f64;
        if ramp.is_in_doubt(warming_ms) {
            ramp.is_seen = self.is_slower_after_a_rest(call_ms)?;
            ramp.steady_kernels += 1;
            ramp.enough_ms = ramp.enough_ms.min(warming_ms);
        }
        if ramp.is_seen {
            // The calls are counted from a time that is too long, so the first go leaves it short of full speed.
            for _ in 0..2 {
                batch.warm_ups = self.timing.calls_to_ramp_up();
                batch.calls = self.timing.calls_to_last(LONG_BATCH_MS).unwrap_or(1);
                long = self.launch(batch)?;
                self.timing.call_ms = Some((long.wall_ms / batch.calls as f64).max(LEAST_TIME_MS));
            }
        }
        if batch.calls > 1 {
            self.study_a_lone_call(long, batch)?;
        }
        Ok(())
    }

    /// What a launch costs just now, if it has to be taken off a single call's time. It is measured anew
    /// for each sample, so that its noise shows in the intervals.
    pub fn launch_cost(&mut self, warm_ups: usize) -> Result<f64> {
        let Some(calls @ 2..) = self.timing.calls_without_a_clock() else { return Ok(0.0) };
        let batch = Batch { warm_ups: warm_ups.max(1), calls, cold: false };
        let [long, lone] = [self.launch(batch)?, self.launch(Batch { calls: 1, ..batch })?];
        Ok(launch_within(lone, long, calls).clamp(-DEAREST_LAUNCH_MS, DEAREST_LAUNCH_MS))
    }

    fn long_launch(&mut self) -> Result<(Launch, Batch)> {
        let mut batch = Batch::ONCE;
        loop {
            let launch = self.launch(batch)?;
            if is_long(launch, batch) {
                return Ok((launch, batch));
            }
            let wanted = 1.2 * LONG_BATCH_MS / launch.wall_ms * batch.calls as f64;
            batch.calls = (wanted.ceil() as usize).min(MOST_CALLS);
        }
    }

    fn is_slower_after_a_rest(&mut self, call_ms: f64) -> Result<bool> {
        let usual = hot_batch(call_ms);
        let warmed = Batch { warm_ups: usual.warm_ups + self.timing.calls_to_ramp_up(), ..usual };
        for _ in 0..RAMP_TRIES {
            self.clock.sleep(REST);
            if self.time_kernel(usual)?.kernel() < SLOWER_AFTER_A_REST * self.time_kernel(warmed)?.kernel() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn study_a_lone_call(&mut self, long: Launch, batch: Batch) -> Result<()> {
        let lone = self.launch(Batch { calls: 1, ..batch })?;
        if let (Some(alone), Some(all)) = (lone.device_ms, long.device_ms) {
            self.timing.is_clock_wrong |= MISSED_CALL * (alone + CLOCK_GRAIN_MS) < all / batch.calls as f64;
        }
        if !self.timing.believes_the_clock() {
            let launch_ms = launch_within(lone, long, batch.calls);
            let grows_with_its_calls = LAZY * long.wall_ms > batch.calls as f64 * lone.wall_ms;
            if launch_ms > DEAREST_LAUNCH_MS && !grows_with_its_calls {
                (self.timing.is_lazy, self.timing.call_ms) = (true, Some(lone.wall_ms));
            } else {
                self.timing.launch_ms = launch_ms.clamp(0.0, DEAREST_LAUNCH_MS);
            }
        }
        Ok(())
    }
}

/// What is left of a lone call's time without that of one more call in a batch.
fn launch_within(lone: Launch, long: Launch, calls: usize) -> f64 {
    lone.wall_ms - (long.wall_ms - lone.wall_ms) / (calls - 1) as f64
}
