//! Looks now and then at whether other programs have the cores that a race needs.

use super::state::Engine;
use crate::measure::thresholds::cores::*;
use crate::measure::{Time, format, median};

/// The load that other programs put on the machine during one race.
#[derive(Default)]
pub struct Load {
    /// The most threads that any of the race's variants uses.
    pub threads: usize,
    /// For each look, the share of a core that a thread got.
    shares: Vec<f64>,
    next_look: Time,
}

impl Load {
    /// Takes a look, if one is due. No kernel may be running.
    pub fn watch(&mut self, engine: &Engine) {
        if engine.clock.now() >= self.next_look {
            self.shares.push(engine.clock.share_of_cores(self.threads));
            self.next_look = engine.clock.now() + LOOK_PERIOD;
        }
    }

    /// Takes a last look. A short race that seems to have been disturbed takes more, to be sure.
    pub fn finish(&mut self, engine: &Engine) {
        self.shares.push(engine.clock.share_of_cores(self.threads));
        while self.shares.len() < LEAST_LOOKS && self.shares.iter().any(|&share| share < BUSY_BELOW) {
            self.shares.push(engine.clock.share_of_cores(self.threads));
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.shares.is_empty() && median(&self.shares) < BUSY_BELOW
    }

    /// What to say of a busy machine.
    pub fn remark(&self) -> String {
        format!(
            "The machine is busy: other programs left a thread only {} of its core. Times are longer than on a quiet one, and those of threaded variants most.",
            format::percent(median(&self.shares))
        )
    }
}
