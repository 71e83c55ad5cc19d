//! The method's only way to the time, so that a test can script it.

use std::sync::LazyLock;
use std::time::Instant;

use crate::measure::{Time, milliseconds};

/// Tells the time, and lets it pass.
pub trait Clock: Send + Sync {
    /// The time since some fixed moment.
    fn now(&self) -> Time;
    fn sleep(&self, time: Time);
    /// The share of a moment that each of this many threads gets to run for.
    fn share_of_cores(&self, threads: usize) -> f64;
}

pub struct WallClock;

impl Clock for WallClock {
    fn now(&self) -> Time {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Time::from_ms(milliseconds(START.elapsed()))
    }

    fn sleep(&self, time: Time) {
        std::thread::sleep(time.into());
    }

    fn share_of_cores(&self, threads: usize) -> f64 {
        crate::cpu::share_of_cores(threads)
    }
}
