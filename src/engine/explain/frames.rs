//! The user's frame at other sizes. It is cut or repeated, since resampling would change its content.

use std::sync::Arc;

use crate::data::{Array, Frame, Size, Task};
use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::engine::workload::{Workload, notes_on};
use crate::error::Result;

/// Sides are multiples of this, so that no size is more awkward than another.
const UNIT: f64 = 16.0;

pub struct Frames<'a> {
    pub workload: &'a Workload<'a>,
    /// The task at the size that the user asked for.
    pub whole: Task,
    pub notes: Vec<String>,
    frame: Frame,
}

impl<'a> Frames<'a> {
    pub fn open(engine: &mut Engine, workload: &'a Workload, loaded: &LoadedVariant) -> Result<Self> {
        let mut source = workload.open(engine.scene_size([&loaded.variant].into_iter()))?;
        let frame = source.frame(workload.setting.frame)?;
        let whole = workload.task(&frame)?;
        Ok(Self { workload, notes: notes_on(&*source, &whole), whole, frame })
    }

    /// The task with about `factor` times the pixels.
    pub fn scaled(&self, factor: f64) -> Result<Task> {
        let Workload { experiment, setting, arrays, .. } = self.workload;
        let scale = factor.sqrt();
        let side = |length: usize| (length as f64 * scale / UNIT).round().max(1.0) as usize * UNIT as usize;
        let size = Size::new(side(self.whole.job.width()), side(self.whole.job.height()))?;
        let size = experiment.definition.size_from(size);
        let tiled = |(name, array): &(String, Arc<Array>)| {
            let is_image = experiment.input(name).is_ok_and(|input| input.is_image());
            (name.clone(), if is_image { Arc::new(array.tiled(size.shape())) } else { Arc::clone(array) })
        };
        let arrays: Vec<_> = arrays.iter().map(tiled).collect();
        experiment.task_for(&self.frame.tiled(size), &setting.params, &arrays)
    }

    /// How much there is to do in a task: its operations if they are stated, and else its pixels.
    pub fn work(&self, task: &Task) -> f64 {
        let operations = self.workload.experiment.definition.operations(task).ok().flatten();
        operations.unwrap_or(task.job.size.pixels() as f64).max(1.0)
    }
}
