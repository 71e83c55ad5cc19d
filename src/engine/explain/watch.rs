//! Keeps an inquiry's time, so that it is over in twenty seconds, besides what kernels take to set themselves up.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::engine::state::{Engine, Progress};
use crate::measure::Time;
use crate::runtime::phases::Clock;

/// Each stage ends by its time here, counted from the start of the inquiry.
pub const CHECKED_BY: Time = Time::from_seconds(4.0);
pub const SET_UP_BY: Time = Time::from_seconds(10.0);
pub const RACED_BY: Time = Time::from_seconds(15.0);
pub const MEASURED_BY: Time = Time::from_seconds(17.0);

/// A stopwatch that stands still while kernels set themselves up.
pub struct Watch<'a> {
    start: Time,
    clock: Arc<dyn Clock>,
    set_up_time: Arc<Mutex<Time>>,
    progress: Progress<'a>,
}

impl<'a> Watch<'a> {
    pub fn start(engine: &Engine, progress: Progress<'a>) -> Self {
        let set_up_time = Arc::clone(&engine.set_up_time);
        let start = engine.clock.now() - *set_up_time.lock();
        Self { start, clock: Arc::clone(&engine.clock), set_up_time, progress }
    }

    pub fn elapsed(&self) -> Time {
        self.clock.now() - *self.set_up_time.lock() - self.start
    }

    /// Reports progress. Returns whether it is not yet `deadline`, and nobody has cancelled.
    pub fn is_before(&mut self, deadline: Time, doing: &str) -> bool {
        let elapsed = self.elapsed();
        (self.progress)((elapsed / SET_UP_BY).min(1.0) as f32, doing) && elapsed < deadline
    }
}
