//! Finds out how a kernel on a device must be timed.
//!
//! Three things can make that time wrong. The device's clock may be missing, or far off. A launch may cost
//! more than the kernel, which the wall clock cannot tell apart. And a device that has been idle may need
//! some milliseconds of work to reach its full speed. So a kernel is studied before it is timed. In a long
//! batch the launch is negligible, and the two clocks must agree; that finding then holds for single calls
//! too. Without a clock, samples are long batches. On a device that is slower after a rest, each sample
//! has enough untimed calls before it to bring the speed up.

use super::timing::{Ramp, Timing, is_long};
use super::{Phases, launch_within};
use crate::error::Result;
use crate::measure::Time;
use crate::measure::thresholds::batch::LEAST_TIME;
use crate::measure::thresholds::device::*;
use crate::runtime::{Batch, Launch};

impl Phases<'_> {
    /// Fills in the kernel's timing on the inputs that its device has, and adds to what is known of the ramp.
    pub fn study(&mut self, ramp: &mut Ramp) -> Result<()> {
        *self.timing = Timing::default();
        let (mut long, mut batch) = self.long_launch()?;
        for _ in 1..CLOCK_TRIES {
            if long.device().is_some() && !self.timing.believes_the_clock() {
                long = self.launch(batch)?;
            }
        }
        let call = (long.wall() / batch.calls as f64).max(LEAST_TIME);
        self.timing.call = Some(call);
        if call >= BEYOND_A_RAMP {
            return Ok(());
        }
        let warming = call * Batch::hot(call).warm_ups.max(1) as f64;
        if ramp.is_in_doubt(warming) {
            ramp.is_seen = self.is_slower_after_a_rest(call)?;
            ramp.kernels_tried += 1;
            ramp.shortest_warming = ramp.shortest_warming.min(warming);
        }
        if ramp.is_seen {
            // The first count of warm-ups comes from a slow call, so it is too low. The second is right.
            for _ in 0..2 {
                batch.warm_ups = self.timing.calls_to_last(RAMP);
                batch.calls = self.timing.calls_to_last(LONG_BATCH);
                long = self.launch(batch)?;
                self.timing.call = Some((long.wall() / batch.calls as f64).max(LEAST_TIME));
            }
        }
        if batch.calls > 1 {
            self.study_a_lone_call(long, batch)?;
        }
        Ok(())
    }

    /// Launches ever more calls, until they make a long batch.
    fn long_launch(&mut self) -> Result<(Launch, Batch)> {
        let mut batch = Batch::ONCE;
        loop {
            let launch = self.launch(batch)?;
            if is_long(launch, batch) {
                return Ok((launch, batch));
            }
            let wanted = LONG_BATCH * 1.2 / launch.wall() * batch.calls as f64;
            batch.calls = (wanted.ceil() as usize).min(MOST_CALLS_IN_A_LONG_BATCH);
        }
    }

    fn is_slower_after_a_rest(&mut self, call: Time) -> Result<bool> {
        let usual = Batch::hot(call);
        let warmed = Batch { warm_ups: usual.warm_ups + self.timing.calls_to_last(RAMP), ..usual };
        for _ in 0..RAMP_TRIES {
            self.clock.sleep(REST);
            if self.time_kernel(usual)?.kernel() < self.time_kernel(warmed)?.kernel() * SLOWER_AFTER_A_REST {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Holds one call against the `long` batch. That shows a clock that misses the first call of every
    /// launch, the cost of a launch, and a library that carries out only the last call.
    fn study_a_lone_call(&mut self, long: Launch, batch: Batch) -> Result<()> {
        let lone = self.launch(Batch { calls: 1, ..batch })?;
        if let (Some(alone), Some(all)) = (lone.device(), long.device()) {
            self.timing.is_clock_wrong |= (alone + CLOCK_GRAIN) * BEYOND_NOISE < all / batch.calls as f64;
        }
        if self.timing.believes_the_clock() {
            return Ok(());
        }
        let launch = launch_within(lone, long, batch.calls);
        let grows_with_its_calls = long.wall() * BEYOND_NOISE > lone.wall() * batch.calls as f64;
        if launch > DEAREST_LAUNCH && !grows_with_its_calls {
            self.timing.is_lazy = true;
            self.timing.call = Some(lone.wall());
        } else {
            self.timing.launch = launch.max(Time::ZERO).min(DEAREST_LAUNCH);
        }
        Ok(())
    }
}
