//! Samples, statistics, verdicts and the stopping rule. Nothing here reads a clock.

mod cores;
pub mod format;
mod pauses;
mod ratio;
mod sample;
mod stop;
mod summary;
pub mod thresholds;
mod time;

pub use cores::FasterCores;
pub use pauses::Pauses;
pub use ratio::{Ratio, Verdict, median_interval};
pub use sample::{KernelClock, Sample, kernel_times};
pub use stop::{Goal, Stop, StopRule};
pub use summary::{Summary, median};
pub use thresholds::verdict::{MARGIN, MIN_ROUNDS};
pub use time::Time;

/// A duration in the unit of results, and of what runtimes report.
pub fn milliseconds(duration: std::time::Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
