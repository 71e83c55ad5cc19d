//! Any source as numbered frames, each with the one before it, at the size that was asked for.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

use super::camera::Feed;
use super::clip::{Clip, Info};
use super::folder::Folder;
use crate::scene::Scene;

use super::{Source, ffmpeg, file, raw};
use crate::data::{Frame, Picture, Size};
use crate::error::{Result, invalid};

/// Lets a few steps back be taken without decoding from the start.
const RECENT_BYTES: usize = 48 << 20;
const CAMERA_POLL: Duration = Duration::from_millis(50);

pub enum Next {
    Frame(Frame),
    /// A camera has nothing new yet.
    Pending,
    End,
}

enum Origin {
    Scene(Scene),
    Camera(Feed),
    Clip { clip: Box<dyn Clip>, size: Option<Size>, recent: VecDeque<(usize, Picture)> },
}

pub struct Reader {
    origin: Origin,
    name: String,
    /// Those of the last picture that was read.
    remarks: Vec<String>,
}

impl Reader {
    /// Without a size, a file keeps its own and a scene is 1280×720.
    pub fn open(source: &Source, size: Option<Size>) -> Result<Self> {
        let origin = match source {
            Source::Scene(name) => Origin::Scene(Scene::new(name, size.unwrap_or(Size::HD))?),
            Source::Camera(which) => Origin::Camera(Feed::open(which, size)),
            Source::Path(path) => Origin::Clip { clip: open_clip(path)?, size, recent: VecDeque::new() },
        };
        Ok(Self { origin, name: source.to_string(), remarks: Vec::new() })
    }

    pub fn info(&self) -> Info {
        match &self.origin {
            Origin::Scene(_) => Info::new(None, 30.0),
            Origin::Camera(feed) => feed.info(),
            Origin::Clip { clip, .. } => {
                let mut info = clip.info();
                info.remarks.extend_from_slice(&self.remarks);
                info
            }
        }
    }

    /// A camera gives its newest frame, whatever the index.
    pub fn poll(&mut self, index: usize) -> Result<Next> {
        match &mut self.origin {
            Origin::Scene(scene) => Ok(Next::Frame(scene.frame(index))),
            Origin::Camera(feed) => Ok(feed.next(CAMERA_POLL)?.map_or(Next::Pending, Next::Frame)),
            Origin::Clip { clip, size, recent } => {
                let mut picture = |index: usize| -> Result<Option<Picture>> {
                    if let Some((_, picture)) = recent.iter().find(|(held, _)| *held == index) {
                        return Ok(Some(picture.clone()));
                    }
                    let Some(picture) = clip.picture(index)? else { return Ok(None) };
                    let picture = picture.resized(size.unwrap_or(picture.size()))?;
                    recent.truncate((RECENT_BYTES / picture.pixels().bytes().len()).clamp(1, 64));
                    recent.push_front((index, picture.clone()));
                    Ok(Some(picture))
                };
                // A damaged earlier picture does not spoil this one.
                let earlier = index.checked_sub(1).and_then(|index| picture(index).ok()?);
                let Some(picture) = picture(index)? else { return Ok(Next::End) };
                self.remarks = picture.remarks().into();
                Ok(Next::Frame(Frame::new(index, picture, earlier)))
            }
        }
    }

    /// Waits for frame `index`; a camera's frames are counted from when it was opened.
    pub fn frame(&mut self, index: usize) -> Result<Frame> {
        loop {
            match self.poll(index)? {
                Next::Frame(frame) if frame.index >= index => return Ok(frame),
                Next::Frame(_) | Next::Pending => {}
                Next::End => {
                    let Info { frames, note, .. } = self.info();
                    let length =
                        frames.map(|frames| format!("; it has {frames}, counted from 0")).unwrap_or_default();
                    let note = note.map(|note| format!("; {note}")).unwrap_or_default();
                    return Err(invalid!("{} has no frame {index}{length}{note}", self.name));
                }
            }
        }
    }
}

fn open_clip(path: &Path) -> Result<Box<dyn Clip>> {
    if path.is_dir() {
        return Ok(Box::new(Folder::open(path)?));
    }
    if let Some((file, raw)) = raw::split(path).transpose()? {
        return ffmpeg::open_raw(&file, raw);
    }
    if let Some(sequence) = Folder::sequence(path) {
        return Ok(Box::new(sequence?));
    }
    file::open(path)
}
