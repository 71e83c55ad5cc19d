//! The engine's only way to the time, so that a test can script it.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::measure::milliseconds;

/// Tells the time, and lets it pass.
pub trait Clock: Send + Sync {
    /// Milliseconds since some fixed moment.
    fn now(&self) -> f64;
    fn sleep(&self, duration: Duration);
    /// The share of a moment that each of this many threads gets to run for.
    fn share_of_cores(&self, threads: usize) -> f64;
}

pub struct WallClock;

impl Clock for WallClock {
    fn now(&self) -> f64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        milliseconds(START.elapsed())
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    fn share_of_cores(&self, threads: usize) -> f64 {
        crate::cpu::share_of_cores(threads)
    }
}
