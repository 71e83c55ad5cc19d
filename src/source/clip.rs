//! Pictures by number, from things that can only be read forwards too.

use std::sync::Arc;

use super::folder::Folder;
use crate::data::{NamedArrays, Picture};
use crate::error::{Result, contain};
use crate::files;

/// Skipping further than this is quicker by opening the stream there.
const MAX_SKIP: usize = 60;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Info {
    /// A clip's length may be an estimate, or unknown, until its end has been seen.
    pub frames: Option<usize>,
    pub is_estimate: bool,
    /// Frames a second: claimed by a clip, measured for a camera.
    pub rate: f64,
    /// Frames that a camera delivered damaged, or that nobody was ready for.
    pub dropped: usize,
    /// What is wrong with it, such as that the clip is cut off.
    pub note: Option<String>,
    /// What is changed or left out on the way to a frame.
    pub remarks: Vec<String>,
}

impl Info {
    pub fn new(frames: Option<usize>, rate: f64) -> Self {
        Self { frames, rate: if (0.01..=1000.0).contains(&rate) { rate } else { 30.0 }, ..Self::default() }
    }

    /// All that the user should be told.
    pub fn notes(&self) -> impl Iterator<Item = &String> {
        self.note.iter().chain(&self.remarks)
    }
}

pub trait Clip {
    /// Nothing past the end.
    fn picture(&mut self, index: usize) -> Result<Option<Picture>>;
    fn info(&self) -> Info;

    /// Its files, if each picture has one.
    fn folder(&self) -> Option<&Folder> {
        None
    }

    /// What a picture is called, if it has a name.
    fn name(&self, index: usize) -> Option<String> {
        self.folder().map(|folder| files::file_name(&folder.images[index]))
    }

    /// Those that come with a picture, to be the inputs of their names.
    fn arrays(&mut self, _index: usize) -> Result<NamedArrays> {
        Ok(Vec::new())
    }

    /// The same clip with its own planes as pictures, if it has any.
    fn planes(&self) -> Option<Box<dyn Clip>> {
        None
    }

    /// The same clip for a caller that will ask for no other frames than these, if that is quicker.
    fn only(&self, _frames: &Arc<[usize]>) -> Option<Box<dyn Clip>> {
        None
    }
}

/// A clip's pictures in colour, each with its planes.
pub struct WithPlanes {
    pub colour: Box<dyn Clip>,
    pub planes: Box<dyn Clip>,
}

impl Clip for WithPlanes {
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        let both = self.colour.picture(index)?.zip(self.planes.picture(index)?);
        Ok(both.map(|(picture, planes)| picture.with_planes_of(planes)))
    }

    fn info(&self) -> Info {
        // The planes have the same remarks, and may have more.
        Info { remarks: self.planes.info().remarks, ..self.colour.info() }
    }

    fn only(&self, frames: &Arc<[usize]>) -> Option<Box<dyn Clip>> {
        Some(Box::new(Self { colour: self.colour.only(frames)?, planes: self.planes.only(frames)? }))
    }
}

impl Clip for Picture {
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        Ok((index == 0).then(|| self.clone()))
    }

    fn info(&self) -> Info {
        Info::new(Some(1), 30.0)
    }
}

pub type Stream = Box<dyn Iterator<Item = Result<Picture>>>;

/// A stream that is opened again to go back. It holds no pictures, so its length costs no memory.
pub struct Rewinding {
    open_at: Box<dyn Fn(usize) -> Result<Stream>>,
    /// With the index of the picture that it gives next.
    stream: Option<(Stream, usize)>,
    /// How many pictures are known to exist.
    proven: usize,
    max_skip: usize,
    info: Info,
}

impl Rewinding {
    pub fn new(info: Info, open_at: impl Fn(usize) -> Result<Stream> + 'static) -> Self {
        Self { open_at: Box::new(open_at), stream: None, proven: 0, max_skip: MAX_SKIP, info }
    }

    /// For a stream that opens anywhere without decoding what comes before.
    pub fn quick_to_open(self) -> Self {
        Self { max_skip: 0, ..self }
    }
}

impl Clip for Rewinding {
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        let is_near =
            |(_, next): &(Stream, usize)| (*next..=next.saturating_add(self.max_skip)).contains(&index);
        let (mut stream, start) = match self.stream.take().filter(is_near) {
            Some(near) => near,
            None => ((self.open_at)(index)?, index),
        };
        for next in start..=index {
            match contain("the decoder", || stream.next().transpose()) {
                Ok(Some(picture)) => {
                    self.proven = self.proven.max(next + 1);
                    self.info.frames = self.info.frames.map(|frames| frames.max(self.proven));
                    if next == index {
                        self.stream = Some((stream, next + 1));
                        return Ok(Some(picture));
                    }
                }
                Err(cause) if next == 0 => return Err(cause),
                ended => {
                    if let Err(cause) = ended {
                        let note = "the clip is cut off or damaged, and plays as far as it goes";
                        self.info.note = Some(format!("{note} ({cause})"));
                    }
                    self.info.frames = if next == self.proven {
                        Some(next)
                    } else {
                        self.info.frames.filter(|&frames| frames <= next)
                    };
                    break;
                }
            }
        }
        Ok(None)
    }

    fn info(&self) -> Info {
        self.info.clone()
    }
}
