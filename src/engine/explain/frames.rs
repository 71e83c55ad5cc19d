//! The user's frame at other sizes. It is cut or repeated, since resampling would change its content.

use std::sync::Arc;

use super::Inquiry;
use crate::data::{Array, Frame, Size, Task};
use crate::engine::{Engine, LoadedVariant, Workload};
use crate::error::Result;

/// Sides are multiples of this, so that no size is more awkward than another.
const UNIT: f64 = 16.0;

pub struct Frames<'a> {
    pub inquiry: Inquiry<'a>,
    /// At the user's own size.
    pub own: Task,
    pub notes: Vec<String>,
    frame: Frame,
    arrays: Vec<(String, Arc<Array>)>,
}

impl<'a> Frames<'a> {
    pub fn open(engine: &mut Engine, inquiry: Inquiry<'a>, loaded: &LoadedVariant) -> Result<Self> {
        let Inquiry { experiment, setup, frozen, .. } = inquiry;
        let mut notes = Vec::new();
        let (frame, own) = match frozen {
            Some(_) => Workload::frozen(experiment, setup, frozen)?,
            None => {
                let scene_size = engine.scene_size([&loaded.variant].into_iter());
                let mut workload = Workload::open(experiment, setup, scene_size)?;
                let frame = workload.frame(setup.frame)?;
                notes = workload.source_notes();
                workload.task(&frame).map(|task| (frame, task))?
            }
        };
        notes.extend(own.job.note.as_ref().map(|note| format!("It ran with {note}.")));
        Ok(Self { inquiry, own, notes, frame, arrays: Workload::own_inputs(experiment, setup)?.0 })
    }

    /// The task with about `factor` times the pixels.
    pub fn scaled(&self, factor: f64) -> Result<Task> {
        let Inquiry { experiment, setup, .. } = self.inquiry;
        let side = |own: usize| (own as f64 * factor.sqrt() / UNIT).round().max(1.0) as usize * UNIT as usize;
        let size = Size::new(side(self.own.job.width()), side(self.own.job.height()))?;
        let size = experiment.definition.size_from(size);
        let tiled = |(name, array): &(String, Arc<Array>)| {
            let is_image = experiment.input(name).is_ok_and(|input| input.is_image());
            (name.clone(), if is_image { Arc::new(array.tiled(size.shape())) } else { Arc::clone(array) })
        };
        experiment.task_for(
            &self.frame.tiled(size),
            &setup.params,
            &self.arrays.iter().map(tiled).collect::<Vec<_>>(),
        )
    }

    /// How much there is to do in a task: its operations if they are stated, and else its pixels.
    pub fn work(&self, task: &Task) -> f64 {
        let operations = self.inquiry.experiment.definition.operations(task).ok().flatten();
        operations.unwrap_or(task.job.size.pixels() as f64).max(1.0)
    }
}
