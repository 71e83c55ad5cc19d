//! Turns a set-up into tasks: its frames, its model's masks and the user's own arrays.

use std::sync::Arc;

use super::Setup;
use crate::data::{Array, Frame, Size, Task, npy};
use crate::error::Result;
use crate::segment::Segmenter;
use crate::source::{Reader, Source};
use crate::variant::Experiment;

pub struct Workload<'a> {
    experiment: &'a Experiment,
    setup: &'a Setup,
    reader: Reader,
    segmenter: Option<Segmenter>,
    own: Vec<(String, Arc<Array>)>,
}

impl<'a> Workload<'a> {
    /// `scene_size` applies to a scene when neither the set-up nor the user's arrays give a size.
    pub fn open(experiment: &'a Experiment, setup: &'a Setup, scene_size: Size) -> Result<Self> {
        let params = setup.params.resolve(&experiment.params)?;
        let (own, own_size) = Self::own_inputs(experiment, setup)?;
        let size = setup.size.or(own_size).or(matches!(setup.source, Source::Scene(_)).then_some(scene_size));
        // A model that was named is always read, so that a wrong file is reported.
        let is_wanted = setup.model.file.is_some()
            || experiment.definition.wants_mask(&params, setup.source == Source::default());
        let segmenter = if is_wanted { Segmenter::open(&setup.model)? } else { None };
        Ok(Self { experiment, setup, reader: Reader::open(&setup.source, size)?, segmenter, own })
    }

    /// The user's arrays, and the size of frame that they stand for.
    #[expect(clippy::type_complexity, reason = "named arrays have this type everywhere")]
    pub fn own_inputs(
        experiment: &Experiment,
        setup: &Setup,
    ) -> Result<(Vec<(String, Arc<Array>)>, Option<Size>)> {
        let mut own = Vec::new();
        let mut size = None;
        for (name, path) in &setup.inputs {
            let spec = experiment.input(name)?;
            let array = npy::read(path)?;
            size = size.or(spec.frame_size(&array).transpose()?);
            own.push((name.clone(), Arc::new(array)));
        }
        Ok((own, size))
    }

    pub fn frame(&mut self, index: usize) -> Result<Frame> {
        let mut frame = self.reader.frame(index)?;
        let params = self.setup.params.resolve(&self.experiment.params)?;
        if self.experiment.definition.wants_mask(&params, frame.true_background.is_some()) {
            frame.mask =
                self.segmenter.as_ref().map(|segmenter| segmenter.mask(&frame.picture)).transpose()?;
        }
        Ok(frame)
    }

    pub fn task(&self, frame: &Frame) -> Result<Task> {
        self.experiment.task_for(frame, &self.setup.params, &self.own)
    }

    /// The task for a frame that is already at hand.
    pub fn frozen(experiment: &Experiment, setup: &Setup, frame: Option<&Frame>) -> Result<(Frame, Task)> {
        let mut frame = frame.cloned().ok_or_else(|| crate::error::failed!("there is no frame yet"))?;
        if let Some(size) = setup.size.filter(|&size| size != frame.size()) {
            frame = frame.resized(size)?;
        }
        let task = experiment.task_for(&frame, &setup.params, &Self::own_inputs(experiment, setup)?.0)?;
        Ok((frame, task))
    }

    pub fn has_several_frames(&self) -> bool {
        self.reader.info().frames != Some(1) && !matches!(self.setup.source, Source::Scene(_))
    }

    pub fn source_notes(&self) -> Vec<String> {
        self.reader.info().notes().cloned().collect()
    }
}
