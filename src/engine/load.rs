//! Looks now and then at whether other programs have the cores that a race needs.

use super::Engine;
use crate::measure::{format, median};

const PERIOD_MS: f64 = 500.0;
/// So that one passing disturbance is outvoted.
const LEAST_LOOKS: usize = 3;
/// A thread that shares its core with one other gets a half.
const BUSY_BELOW: f64 = 0.75;

#[derive(Default)]
pub(super) struct Load {
    shares: Vec<f64>,
    threads: usize,
    next_ms: f64,
}

impl Load {
    /// The race's variants use up to this many threads.
    pub fn needs(&mut self, threads: usize) {
        self.threads = self.threads.max(threads);
    }

    /// Takes a look, if one is due. No kernel may be running.
    pub fn watch(&mut self, engine: &Engine) {
        if engine.clock.now() >= self.next_ms {
            self.shares.push(engine.clock.share_of_cores(self.threads));
            self.next_ms = engine.clock.now() + PERIOD_MS;
        }
    }

    /// The last looks, of which a short race needs more to be sure.
    pub fn finish(&mut self, engine: &Engine) {
        self.shares.push(engine.clock.share_of_cores(self.threads));
        while self.shares.len() < LEAST_LOOKS && self.shares.iter().any(|&share| share < BUSY_BELOW) {
            self.shares.push(engine.clock.share_of_cores(self.threads));
        }
    }

    /// What to say of a busy machine. Nothing for a quiet one.
    pub fn remark(&self) -> Option<String> {
        let share = median(&self.shares);
        (!self.shares.is_empty() && share < BUSY_BELOW).then(|| {
            format!(
                "The machine is busy: other programs left a thread only {} of its core. Times are longer than on a quiet one, and those of threaded variants most.",
                format::percent(share)
            )
        })
    }
}
