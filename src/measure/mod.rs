//! Samples, statistics, verdicts and the stopping rule. Nothing here reads a clock.

pub mod format;
mod ratio;
mod stop;
mod summary;

use serde::{Deserialize, Serialize};

pub use ratio::{MARGIN, MIN_ROUNDS, Ratio, Verdict, median_interval};
pub use stop::{Stop, StopRule};
pub use summary::{Summary, median};

/// The times of one call, in milliseconds. A CPU variant has no transfers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub upload: f64,
    pub kernel: f64,
    pub readback: f64,
    pub total: f64,
}

impl Timing {
    pub fn resident(kernel: f64) -> Self {
        Self { upload: 0.0, kernel, readback: 0.0, total: kernel }
    }
}

pub fn milliseconds(duration: std::time::Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
