//! How many calls make a sample.

use crate::runtime::Batch;

/// A batch lasts this long at least, so that the clock's own cost and grain do not show.
const BATCH_MS: f64 = 0.5;
const MOST_CALLS: usize = 256;
/// Beyond this, a call outlasts whatever an untimed one before it could warm.
pub const SLOW_CALL_MS: f64 = 20.0;
const CACHED_CALL_MS: f64 = 3.0;

/// How many untimed calls should come before a sample of a kernel that takes this long.
pub fn warm_ups_for(kernel_ms: f64) -> usize {
    match kernel_ms {
        SLOW_CALL_MS.. => 0,
        // Arrays that fit the cache need several calls to settle there, after the last sample's checks.
        ..CACHED_CALL_MS => 4,
        _ => 1,
    }
}

/// The calls that make one sample of a kernel that takes this long, with the caches left as they are.
pub fn hot_batch(kernel_ms: f64) -> Batch {
    Batch { warm_ups: warm_ups_for(kernel_ms), calls: calls_to_last(BATCH_MS, kernel_ms), cold: false }
}

pub fn calls_to_last(batch_ms: f64, kernel_ms: f64) -> usize {
    ((batch_ms / kernel_ms).ceil() as usize).clamp(1, MOST_CALLS)
}
