//! The frames of a set-up, as the engine is handed them: its source, its model's masks and the user's arrays.

use std::sync::Arc;

use super::messages::Request;
use crate::data::{Arrival, Frame, FrameRange, Length, NamedArrays, Params, Picks, Size};
use crate::engine::workload::{FrameSource, Frames, Setting, Stream, Workload};
use crate::error::Result;
use crate::segment::Segmenter;
use crate::setup::{self, Setup};
use crate::source::{Ahead, Info, Reader, Reading, Source};
use crate::variant::Experiment;

/// Each file of a folder may bring a note of its own.
const MOST_NOTES: usize = 8;

pub struct Footage<'a> {
    experiment: &'a Experiment,
    setup: &'a Setup,
    frames: Option<FrameRange>,
    arrays: NamedArrays,
    /// Stands in for every frame of the source, since a camera could not give it again.
    frozen: Option<&'a Frame>,
}

impl<'a> Footage<'a> {
    /// Reads the user's arrays. The source is not opened yet.
    pub fn of(experiment: &'a Experiment, request: &'a Request, frozen: Option<&'a Frame>) -> Result<Self> {
        let mut arrays = request.setup.read_inputs(experiment)?;
        arrays.extend(request.arrays.0.iter().map(|(name, array)| (name.clone(), Arc::clone(array))));
        request.setup.require_the_truth(experiment, &arrays)?;
        Ok(Self { experiment, setup: &request.setup, frames: request.options.frames, arrays, frozen })
    }

    pub fn workload(&self) -> Workload<'_> {
        let Setup { size, frame, params, hardware, .. } = self.setup;
        let setting = Setting {
            size: *size,
            frame: *frame,
            frames: self.frames,
            params: params.clone(),
            threads: hardware.threads,
        };
        Workload { experiment: self.experiment, source: self, arrays: &self.arrays, setting }
    }

    /// Finds a mistake in the source or the parameters now, so that it need not wait for the checks.
    pub fn try_out(&self) -> Result<()> {
        if !matches!(self.setup.source, Source::Camera(_)) {
            self.workload().open(Size::SMALL)?;
        }
        Ok(())
    }
}

impl FrameSource for Footage<'_> {
    /// The user's arrays, and the source if any input is left to it.
    fn name(&self) -> String {
        let is_given = |input: &String| self.arrays.iter().any(|(name, _)| name == input);
        let mut parts = Vec::new();
        if self.arrays.is_empty() || !self.experiment.inputs.iter().all(|input| is_given(&input.name)) {
            parts.push(self.setup.source.to_string());
        }
        parts.extend(self.arrays.iter().map(|(name, _)| match self.setup.inputs.get(name) {
            Some(file) => format!("{name}={}", file.display()),
            None => format!("{name} from memory"),
        }));
        let seconds = self.setup.reading(self.experiment).seconds;
        parts.extend(seconds.iter().map(|(name, path)| format!("{name}={}", path.display())));
        parts.join(", ")
    }

    fn open(&self, setting: &Setting, scene_size: Size) -> Result<Box<dyn Frames + '_>> {
        if let Some(frame) = self.frozen {
            return Ok(Box::new(match setting.size {
                Some(size) if size != frame.size() => frame.resized(size)?,
                _ => frame.clone(),
            }));
        }
        let Setup { source, model, .. } = self.setup;
        let params = setting.params.resolve(&self.experiment.params)?;
        let mut size = setting.size.or(setup::frame_size(self.experiment, &self.arrays)?);
        let is_sized_by_default = size.is_none() && matches!(source, Source::Scene(_));
        if is_sized_by_default {
            size = Some(scene_size);
        }
        // A model that was named is always read, so that a wrong file is reported.
        let wants_a_model = model.file.is_some()
            || self.experiment.definition.wants_mask(&params, *source == Source::default());
        let segmenter = if wants_a_model { Segmenter::open(model)? } else { None };
        let is_shrunk = is_sized_by_default && scene_size == Size::SMALL;
        Ok(Box::new(Playing {
            experiment: self.experiment,
            params,
            reader: Reader::open_for(Reading { size, ..self.setup.reading(self.experiment) })?,
            notes: Vec::new(),
            segmenter,
            is_shrunk,
        }))
    }
}

struct Playing<'a> {
    experiment: &'a Experiment,
    params: Params,
    reader: Reader,
    segmenter: Option<Segmenter>,
    /// It is a scene that is drawn smaller than usual, for a software adapter.
    is_shrunk: bool,
    /// What has been said of the frames that were read ahead.
    notes: Vec<String>,
}

impl Playing<'_> {
    fn add_a_mask(&self, frame: &mut Frame) -> Result<()> {
        if let Some(segmenter) = &self.segmenter
            && self.experiment.definition.wants_mask(&self.params, frame.true_background.is_some())
        {
            frame.mask = Some(segmenter.mask(&frame.picture)?);
        }
        Ok(())
    }

    fn take_in(&mut self, (mut arrival, info): (Arrival, Info)) -> Result<Arrival> {
        for note in info.notes() {
            if self.notes.len() < MOST_NOTES && self.notes.iter().all(|known| !known.starts_with(note)) {
                let file = match &arrival {
                    Arrival::Frame(frame) if frame.picture.remarks().contains(note) => frame.name.as_ref(),
                    _ => None,
                };
                self.notes
                    .push(note.clone() + &file.map(|file| format!(" (first in {file})")).unwrap_or_default());
            }
        }
        if let Arrival::Frame(frame) = &mut arrival {
            self.add_a_mask(frame)?;
        }
        Ok(arrival)
    }
}

impl Frames for Playing<'_> {
    fn frame(&mut self, index: usize) -> Result<Frame> {
        let mut frame = self.reader.frame(index)?;
        self.add_a_mask(&mut frame).map(|()| frame)
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        notes.extend(self.reader.info().notes().filter(|note| !self.notes.contains(note)).cloned());
        if self.is_shrunk {
            notes.push(format!(
                "The scene is {} because the adapter is software; --size sets another.",
                Size::SMALL
            ));
        }
        notes
    }

    fn count(&self) -> Option<usize> {
        self.reader.info().frames
    }

    fn lost(&self) -> Vec<String> {
        self.reader.false_images()
    }

    fn length(&mut self) -> Result<Length> {
        self.reader.length()
    }

    fn stream(&mut self, picks: &Picks) -> Result<Stream<'_>> {
        if matches!(self.reader.reading().source, Source::Path(_)) {
            let ahead = Ahead::start(&self.reader, picks)?;
            return Ok(Box::new(ahead.map(|read| self.take_in(read?))));
        }
        // A camera may have gone past the frame that is asked for.
        Ok(Box::new(
            picks.iter().map(|index| Ok(Arrival::Frame(Frame { index, ..self.frame(index)? }.into()))),
        ))
    }
}

impl Frames for Frame {
    fn frame(&mut self, _: usize) -> Result<Frame> {
        Ok(self.clone())
    }

    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    fn count(&self) -> Option<usize> {
        Some(1)
    }

    fn length(&mut self) -> Result<Length> {
        Ok(Length::Exactly(1))
    }

    fn stream(&mut self, picks: &Picks) -> Result<Stream<'_>> {
        Ok(Box::new(picks.iter().map(|index| Ok(Arrival::Frame(Frame { index, ..self.clone() }.into())))))
    }
}
