//! What one variant carries from frame to frame.
//!
//! A job may feed a variant's last output back as an input. The kernel is then a function of its inputs like any
//! other, and may be called again on the same frame. Or a variant keeps its state inside. It must then get exactly one
//! call for each frame, and only loading it again starts it afresh.

use std::sync::{Arc, Weak};

use super::loaded::LoadedVariant;
use super::state::Engine;
use crate::data::{Array, Outputs, Size, Task};
use crate::error::Result;
use crate::measure::Sample;
use crate::runtime::phases::Start;
use crate::runtime::worker::SharedArrays;
use crate::runtime::{Batch, Workspace};
use crate::variant::Experiment;

/// Whether a race of these variants must be played in order.
pub fn has_state<'a>(experiment: &Experiment, variants: impl IntoIterator<Item = &'a LoadedVariant>) -> bool {
    !experiment.feedback.is_empty() || variants.into_iter().any(|loaded| loaded.variant.keeps_state())
}

#[derive(Default)]
pub struct History {
    /// The outputs of the frame before, and of this one once it has run. Each has its frame's size.
    past: Option<(Size, Outputs)>,
    current: Option<(Size, Outputs)>,
}

impl History {
    /// Goes on to the next frame. After a frame that did not run, it starts afresh.
    pub fn advance(&mut self) {
        self.past = self.current.take();
    }

    /// This frame's outputs, if it has run.
    pub fn current(&self) -> Option<&Outputs> {
        self.current.as_ref().map(|(_, outputs)| outputs)
    }

    /// Whether the next call is its first, on this task.
    pub fn starts_on(&self, task: &Task) -> bool {
        self.past_for(task).is_none()
    }

    pub fn keep(&mut self, task: &Task, outputs: &Outputs) {
        self.current = Some((task.job.size, outputs.clone()));
    }

    /// A frame of another size starts afresh.
    fn past_for(&self, task: &Task) -> Option<&Outputs> {
        let (size, outputs) = self.past.as_ref()?;
        let fits = task
            .outputs
            .iter()
            .all(|spec| outputs.array(&spec.name).is_ok_and(|array| array.shape() == spec.shape));
        (*size == task.job.size && fits).then_some(outputs)
    }

    /// The task with this variant's last outputs in the inputs that ask for them, or with zeros at first.
    pub fn fed(&self, experiment: &Experiment, task: &Task) -> Result<Task> {
        let mut task = task.clone();
        for (input, output) in &experiment.feedback {
            let array = match (self.past_for(&task), task.job.inputs.get(input)) {
                (Some(past), _) => Arc::clone(past.array(output)?),
                // The user's array is the history before the first frame.
                (None, Some(given)) if task.job.given.contains(input) => Arc::clone(given),
                (None, Some(like)) => Array::zeroed(like.dtype(), like.shape()).into(),
                (None, None) => continue,
            };
            task.job.inputs.entry(input.clone()).and_modify(|held| *held = array);
        }
        Ok(task)
    }

    /// Goes on to the next frame, and makes one call on it.
    pub fn step(
        &mut self,
        engine: &mut Engine,
        experiment: &Experiment,
        loaded: &mut LoadedVariant,
        task: &Task,
    ) -> Result<(Workspace, Sample)> {
        self.advance();
        self.call(engine, loaded, &self.fed(experiment, task)?, &mut Weak::new())
    }

    /// Makes this frame's one call, on a task that has been fed. Workers without state use the `shared` memory.
    pub fn call(
        &mut self,
        engine: &mut Engine,
        loaded: &mut LoadedVariant,
        task: &Task,
        shared: &mut Weak<SharedArrays>,
    ) -> Result<(Workspace, Sample)> {
        let mut workspace = Workspace::to_overwrite(task);
        let sample = if loaded.variant.keeps_state() {
            match self.past_for(task) {
                Some(past) => workspace.outputs = past.clone(),
                None => loaded.forget(),
            }
            loaded.with_phases(engine, &mut workspace, |phases| phases.step())?
        } else {
            workspace.join(shared);
            let start =
                if loaded.variant.policy.writes_every_output { Start::AsLeft } else { Start::Poisoned };
            let sample = loaded.sample(engine, &mut workspace, start, Batch::ONCE)?;
            *shared = workspace.shared_memory().unwrap_or(shared.clone());
            sample
        };
        self.keep(task, &workspace.outputs);
        Ok((workspace, sample))
    }
}
