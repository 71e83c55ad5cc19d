//! Samples, statistics, verdicts and the stopping rule. Nothing here reads a clock.

mod cores;
pub mod format;
mod pauses;
mod ratio;
mod sample;
mod stop;
mod summary;

pub use cores::FasterCores;
pub use pauses::Pauses;
pub use ratio::{MARGIN, MIN_ROUNDS, Ratio, Verdict, median_interval};
pub use sample::{KernelClock, LEAST_TIME_MS, Sample, kernel_times};
pub use stop::{Goal, Stop, StopRule};
pub use summary::{Summary, median};

/// The unit of every time that is measured.
pub fn milliseconds(duration: std::time::Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
