//! What variants are to work on. The engine opens no file or camera itself: frames are handed in.

use std::sync::Arc;

use crate::data::{Array, Arrival, Frame, FrameRange, Length, Params, Picks, Size, Task};
use crate::error::Result;
use crate::variant::Experiment;

/// All that a sweep can change.
#[derive(Clone, Default)]
pub struct Setting {
    /// Without one, frames keep their size.
    pub size: Option<Size>,
    pub frame: usize,
    /// For what takes several frames. Without a range, that is a `frame` other than 0, or else the usual ones.
    pub frames: Option<FrameRange>,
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

pub type Stream<'a> = Box<dyn Iterator<Item = Result<Arrival>> + 'a>;

/// A source that is open. Dropping it stops its decoder or its camera.
pub trait Frames {
    fn frame(&mut self, index: usize) -> Result<Frame>;

    /// What the user should know about the frames that have been read.
    fn notes(&self) -> Vec<String>;

    /// How many there are, if that is known.
    fn count(&self) -> Option<usize>;

    /// The same, even if the source has to be played through to find out.
    fn length(&mut self) -> Result<Length>;

    /// Why each file that should have been a frame has not even a number.
    fn lost(&self) -> Vec<String> {
        Vec::new()
    }

    /// These frames in order, decoded a little ahead. The decoders stop when the stream is dropped.
    fn stream(&mut self, picks: &Picks) -> Result<Stream<'_>>;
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
    let of_the_task = task.job.note.as_ref().map(|note| format!("It ran with {note}."));
    frames.notes().into_iter().chain(of_the_task).collect()
}

/// The frames among these that can be read.
pub fn readable<'f>(
    source: &'f mut dyn Frames,
    picks: &Picks,
) -> Result<impl Iterator<Item = Result<Frame>> + use<'f>> {
    Ok(source.stream(picks)?.filter_map(|arrival| match arrival {
        Ok(Arrival::Frame(frame)) => Some(Ok(*frame)),
        Ok(Arrival::Unreadable(_) | Arrival::End) => None,
        Err(cause) => Some(Err(cause)),
    }))
}
