//! How many calls make a sample. Benchmarks and the live race both ask here.

use crate::measure::Time;
use crate::measure::thresholds::batch::*;
use crate::runtime::Batch;

impl Batch {
    /// The calls that make one sample of a kernel whose call takes this long, with the caches left as they are.
    pub fn hot(call: Time) -> Self {
        let warm_ups =
            if call < QUICK_CALL { WARM_UPS_OF_A_QUICK_CALL } else { usize::from(call < SLOW_CALL) };
        Self { warm_ups, calls: Self::calls_to_last(LEAST_BATCH, call), cold: false }
    }

    pub fn calls_to_last(length: Time, call: Time) -> usize {
        ((length / call).ceil() as usize).clamp(1, MOST_CALLS_IN_A_BATCH)
    }
}
