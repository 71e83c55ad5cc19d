//! What variants are to work on. The engine opens no file or camera itself: frames are handed in.

use std::sync::Arc;

use crate::data::{Array, Frame, Params, Size, Task};
use crate::error::Result;
use crate::variant::Experiment;

/// All that a sweep can change.
#[derive(Clone, Default)]
pub struct Setting {
    /// Without one, frames keep their size.
    pub size: Option<Size>,
    pub frame: usize,
    pub params: Params,
    /// Without a number, the engine's applies.
    pub threads: Option<usize>,
}

/// Where frames come from.
pub trait FrameSource {
    /// What a result calls it.
    fn name(&self) -> String;

    /// `scene_size` applies to a drawn scene, where nothing else gives a size.
    fn open(&self, setting: &Setting, scene_size: Size) -> Result<Box<dyn Frames + '_>>;
}

/// A source that is open. Dropping it stops its decoder or its camera.
pub trait Frames {
    fn frame(&mut self, index: usize) -> Result<Frame>;

    /// What the user should know about the frames that have been read.
    fn notes(&self) -> Vec<String>;

    /// How many there are, if that is known.
    fn count(&self) -> Option<usize>;
}

/// An experiment with its input.
#[derive(Clone)]
pub struct Workload<'a> {
    pub experiment: &'a Experiment,
    pub source: &'a dyn FrameSource,
    /// The user's arrays, which replace the inputs of their names.
    pub arrays: &'a [(String, Arc<Array>)],
    pub setting: Setting,
}

impl Workload<'_> {
    pub fn open(&self, scene_size: Size) -> Result<Box<dyn Frames + '_>> {
        self.source.open(&self.setting, scene_size)
    }

    pub fn task(&self, frame: &Frame) -> Result<Task> {
        self.experiment.task_for(frame, &self.setting.params, self.arrays)
    }
}

/// What the user should know about a task that was made from one of these frames.
pub fn notes_on(frames: &dyn Frames, task: &Task) -> Vec<String> {
    let mut notes = frames.notes();
    if let Some(note) = &task.job.note {
        notes.push(format!("It ran with {note}."));
    }
    notes
}
