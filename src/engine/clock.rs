//! The engine's only way to the time, so that a test can script it.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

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

/// The milliseconds that kernels' first calls have spent on compiling and the like. No deadline counts them.
#[derive(Clone, Default)]
pub struct SetUpTime(Arc<Mutex<f64>>);

impl SetUpTime {
    pub fn add(&self, milliseconds: f64) {
        *self.0.lock() += milliseconds.max(0.0);
    }

    pub fn so_far(&self) -> f64 {
        *self.0.lock()
    }
}
