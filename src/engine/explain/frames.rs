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

    /// How much there is to do in a task: its operations if they are stated, and else its pixels. A count that does
    /// not change with the frame is taken to be that of the whole frame.
    pub fn work(&self, task: &Task) -> f64 {
        let operations = |task| self.workload.experiment.definition.operations(task).ok().flatten();
        let pixels = |task: &Task| task.job.size.pixels() as f64;
        match operations(task).filter(|&count| count > 0.0) {
            Some(count) if Some(count) == operations(&self.whole) => {
                count * pixels(task) / pixels(&self.whole)
            }
            Some(count) => count,
            None => pixels(task).max(1.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::scripted::Scripts;
    use crate::experiments::user;

    #[test]
    fn a_count_of_operations_that_ignores_the_frame_still_gives_a_smaller_frame_less_work() {
        let mut scripts = Scripts::new(&[("a.cpu", "ms = 1.0")]);
        scripts.setup.size = "64x64".parse().ok();
        let manifest = format!("operations = 30\n{}", scripts.experiment.manifest);
        let path = scripts.save(user::MANIFEST, &manifest);
        scripts.experiment = Arc::new(user::load(path.as_ref(), false).unwrap());
        scripts.with_benchmark(&Default::default(), |benchmark, engine, variants| {
            let frames = Frames::open(engine, benchmark.workload, &variants[0]).unwrap();
            assert_eq!([frames.work(&frames.whole), frames.work(&frames.scaled(0.25).unwrap())], [30.0, 7.5]);
        });
    }
}
