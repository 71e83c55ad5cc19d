//! The last good version of a file, which the newest is raced against, and the reference's last version.

use std::sync::Weak;

use super::snapshot::VersusPrevious;
use crate::data::{Outputs, Task};
use crate::engine::history::History;
use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::error::Result;
use crate::measure::thresholds::live::{EAGER_ROUNDS, WINDOW};
use crate::measure::{Ratio, Sample, Time, kernel_times};
use crate::variant::Experiment;

/// The two versions are timed in turn for this many rounds.
const PAIRS: usize = WINDOW / 2;

/// An earlier version, with pairs of its samples and the newest one's.
pub struct Previous {
    loaded: LoadedVariant,
    hash: String,
    before: Vec<Sample>,
    after: Vec<Sample>,
    ratio: Option<Ratio>,
    is_finished: bool,
}

impl Previous {
    pub fn new(loaded: LoadedVariant) -> Self {
        Self {
            hash: loaded.hash(),
            loaded,
            before: Vec::new(),
            after: Vec::new(),
            ratio: None,
            is_finished: false,
        }
    }

    pub fn restart(&mut self) {
        self.before.clear();
        self.after.clear();
        (self.ratio, self.is_finished) = (None, false);
    }

    pub fn is_unsettled(&self) -> bool {
        !self.is_finished
            && (self.before.len() < EAGER_ROUNDS || self.ratio.is_none_or(|ratio| !ratio.is_decided()))
    }

    /// Pairs a sample of the `newest` with one of its own, which `sample` takes, given the time of a call.
    pub fn race(&mut self, newest: Sample, sample: impl FnOnce(&mut LoadedVariant, Time) -> Result<Sample>) {
        if self.is_finished {
            return;
        }
        let is_first_call = self.loaded.calls() == 0;
        match sample(&mut self.loaded, self.before.last().unwrap_or(&newest).kernel()) {
            // It may have compiled.
            Ok(_) if is_first_call => return,
            Ok(own) => {
                self.before.push(own);
                self.after.push(newest);
            }
            Err(_) => self.is_finished = true,
        }
        self.is_finished |= self.before.len() == PAIRS;
        if self.before.len() >= EAGER_ROUNDS && (self.before.len().is_multiple_of(4) || self.is_finished) {
            self.ratio = Ratio::paired(&kernel_times(&self.before), &kernel_times(&self.after));
        }
        if self.is_finished {
            self.loaded.forget();
        }
    }

    pub fn standing(&self) -> Option<VersusPrevious> {
        Some(VersusPrevious { hash: self.hash.clone(), ratio: self.ratio? })
    }
}

/// What the reference was before it was edited. It runs on every frame, to show what the edit has changed.
pub struct EarlierReference {
    pub loaded: LoadedVariant,
    pub history: History,
}

impl EarlierReference {
    pub fn outputs(
        &mut self,
        engine: &mut Engine,
        experiment: &Experiment,
        task: &Task,
        has_state: bool,
    ) -> Result<Outputs> {
        puffin::profile_scope!("reference", "before its edit");
        if !has_state {
            return self.loaded.outputs(engine, task);
        }
        if let Some(outputs) = self.history.current() {
            return Ok(outputs.clone());
        }
        let task = self.history.fed(experiment, task)?;
        Ok(self.history.call(engine, &mut self.loaded, &task, &mut Weak::new())?.0.outputs)
    }
}
