//! Pictures by number, from things that can only be read forwards too.

use crate::data::Picture;
use crate::error::{Result, contain};

/// Skipping further than this is quicker by opening the stream there.
const MAX_SKIP: usize = 60;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Info {
    /// A clip's length may be an estimate, or unknown, until its end has been seen.
    pub frames: Option<usize>,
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
    info: Info,
}

impl Rewinding {
    pub fn new(info: Info, open_at: impl Fn(usize) -> Result<Stream> + 'static) -> Self {
        Self { open_at: Box::new(open_at), stream: None, proven: 0, info }
    }
}

impl Clip for Rewinding {
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        let is_near = |(_, next): &(Stream, usize)| (*next..=next.saturating_add(MAX_SKIP)).contains(&index);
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
