//! Any source as numbered frames, each with the one before it, at the size that was asked for.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::arrays::ArraySet;
use super::camera::Feed;
use super::clip::{Clip, Info, WithPlanes};
use super::folder::Folder;
use super::pairing::Second;
use super::{Source, ffmpeg, file, raw};
use crate::data::{Frame, Length, Needs, Picks, Picture, Size};
use crate::error::{Error, Result, invalid};
use crate::files;
use crate::scene::Scene;

/// Lets a few steps back be taken without decoding from the start.
const RECENT_BYTES: usize = 48 << 20;
const CAMERA_POLL: Duration = Duration::from_millis(50);

#[expect(clippy::large_enum_variant, reason = "nearly every one is a frame, and none is stored")]
pub enum Next {
    Frame(Frame),
    /// A camera has nothing new yet.
    Pending,
    End,
}

/// What to read, and how much of each frame.
#[derive(Clone, PartialEq)]
pub struct Reading {
    pub source: Source,
    /// Without a size, a file keeps its own and a scene is 1280×720.
    pub size: Option<Size>,
    pub needs: Needs,
    /// Second sources, each with the input that it is for.
    pub seconds: Vec<(String, PathBuf)>,
}

enum Origin {
    Scene(Scene),
    Camera(Feed),
    Files(Files),
}

struct Files {
    path: PathBuf,
    clip: Box<dyn Clip>,
    seconds: Vec<Second>,
    /// Each with its number, and the size that it had in its file.
    recent: VecDeque<(usize, Picture, Size)>,
}

pub struct Reader {
    origin: Origin,
    reading: Reading,
    /// Those of the last picture that was read.
    remarks: Vec<String>,
}

impl Reader {
    /// For frames in colour, each with the one before.
    pub fn open(source: &Source, size: Option<Size>) -> Result<Self> {
        Self::open_for(Reading {
            source: source.clone(),
            size,
            needs: Needs::WITH_PREVIOUS,
            seconds: Vec::new(),
        })
    }

    pub fn open_for(reading: Reading) -> Result<Self> {
        let origin = match (&reading.source, reading.seconds.first()) {
            (Source::Path(path), _) => Origin::Files(Files::open(path, &reading)?),
            (other, Some((input, path))) => {
                return Err(invalid!(
                    "`{input}` is to come from {}, which goes with a file or a folder and not with {other}; add --source",
                    path.display()
                ));
            }
            (Source::Scene(name), None) => Origin::Scene(Scene::new(name, reading.size.unwrap_or(Size::HD))?),
            (Source::Camera(which), None) => Origin::Camera(Feed::open(which, reading.size)),
        };
        Ok(Self { origin, reading, remarks: Vec::new() })
    }

    pub fn info(&self) -> Info {
        match &self.origin {
            Origin::Scene(_) => Info::new(None, 30.0),
            Origin::Camera(feed) => feed.info(),
            Origin::Files(files) => {
                let mut info = files.clip.info();
                info.remarks.extend_from_slice(&self.remarks);
                info.remarks.extend(files.seconds.iter().filter_map(|second| second.remark(&*files.clip)));
                for second in files.seconds.iter().map(|second| second.clip.info()) {
                    info.note = info.note.or(second.note);
                    info.remarks.extend(second.remarks);
                }
                info
            }
        }
    }

    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// Whether each frame is a file of its own, so that a damaged one spoils no other.
    pub fn is_a_folder(&self) -> bool {
        matches!(&self.origin, Origin::Files(files) if files.clip.folder().is_some())
    }

    /// Why each of a folder's files that has an image's name is none. Those have no number.
    pub fn false_images(&self) -> Vec<String> {
        let Origin::Files(Files { clip, path, .. }) = &self.origin else { return Vec::new() };
        let others =
            clip.folder().into_iter().flat_map(|folder| &folder.left_out).map(|name| path.join(name));
        let named_so = others.filter(|file| image::ImageFormat::from_path(file).is_ok());
        named_so
            .map(|file| Error::reading(&file, "it is no image that can be read here").to_string())
            .collect()
    }

    /// A clip that does not say how long it is is played through to find out.
    pub fn length(&mut self) -> Result<Length> {
        let Origin::Files(Files { clip, .. }) = &mut self.origin else { return Ok(Length::Endless) };
        match clip.info() {
            Info { frames: Some(frames), is_estimate: true, .. } => Ok(Length::About(frames)),
            Info { frames: Some(frames), .. } => Ok(Length::Exactly(frames)),
            _ => {
                let mut frames = 0;
                while clip.picture(frames)?.is_some() {
                    frames += 1;
                }
                Ok(Length::Exactly(frames))
            }
        }
    }

    /// Promises to ask for no other frames, so that a video's others need not be converted.
    pub(super) fn keep_to(&mut self, picks: &Picks) {
        let (Origin::Files(files), Picks::Listed(listed)) = (&mut self.origin, picks) else { return };
        let earlier = usize::from(self.reading.needs.previous);
        let mut frames: Vec<_> =
            listed.iter().flat_map(|&frame| [frame.saturating_sub(earlier), frame]).collect();
        frames.dedup();
        let frames: Arc<[usize]> = frames.into();
        for clip in files.seconds.iter_mut().map(|second| &mut second.clip).chain([&mut files.clip]) {
            if let Some(quicker) = clip.only(&frames) {
                *clip = quicker;
            }
        }
    }

    /// A camera gives its newest frame, whatever the index.
    pub fn poll(&mut self, index: usize) -> Result<Next> {
        match &mut self.origin {
            Origin::Scene(scene) => Ok(Next::Frame(scene.frame(index))),
            Origin::Camera(feed) => Ok(feed.next(CAMERA_POLL)?.map_or(Next::Pending, Next::Frame)),
            Origin::Files(files) => {
                let Some(frame) = files.frame(index, &self.reading)? else { return Ok(Next::End) };
                let pictures = frame.partners.iter().map(|partner| &partner.picture).chain([&frame.picture]);
                self.remarks = pictures.flat_map(Picture::remarks).cloned().collect();
                self.remarks.dedup();
                Ok(Next::Frame(frame))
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
                    return Err(invalid!("{} has no frame {index}{length}{note}", self.reading.source));
                }
            }
        }
    }
}

impl Files {
    fn open(path: &Path, Reading { needs, seconds, .. }: &Reading) -> Result<Self> {
        let clip = open_for(path, *needs)?;
        let second = |(input, own): &(String, PathBuf)| {
            Second::new(input, (own, open_for(own, *needs)?), (path, &*clip))
        };
        let seconds = seconds.iter().map(second).collect::<Result<_>>()?;
        Ok(Self { path: path.into(), clip, seconds, recent: VecDeque::new() })
    }

    /// Nothing past the end.
    fn frame(&mut self, index: usize, Reading { size, needs, .. }: &Reading) -> Result<Option<Frame>> {
        let Self { path, clip, seconds, recent } = self;
        let mut picture = |index: usize| -> Result<Option<(Picture, Size)>> {
            if let Some((_, picture, own_size)) = recent.iter().find(|(held, ..)| *held == index) {
                return Ok(Some((picture.clone(), *own_size)));
            }
            let Some(picture) = clip.picture(index)? else { return Ok(None) };
            let (own_size, picture) = (picture.size(), picture.resized(size.unwrap_or(picture.size()))?);
            if needs.previous {
                recent.truncate((RECENT_BYTES / picture.pixels().bytes().len()).clamp(1, 64));
                recent.push_front((index, picture.clone(), own_size));
            }
            Ok(Some((picture, own_size)))
        };
        // A damaged earlier picture does not spoil this one.
        let earlier = if needs.previous && index > 0 { picture(index - 1).ok().flatten() } else { None };
        let Some((picture, own_size)) = picture(index)? else {
            if clip.info().frames == Some(index) {
                seconds.iter_mut().try_for_each(|second| second.require_an_end(index, path))?;
            }
            return Ok(None);
        };
        let mut frame = Frame::new(index, picture, earlier.map(|(earlier, _)| earlier));
        (frame.name, frame.arrays) = (clip.name(index), clip.arrays(index)?);
        if !frame.arrays.is_empty() && frame.size() != own_size {
            return Err(Error::reading(
                path,
                "a data set of arrays is never resampled, so it takes no --size",
            ));
        }
        for second in seconds {
            let mut partner = second.partner(index, (path, &**clip))?;
            // It is resampled by as much as the frame.
            let (theirs, now) = (partner.picture.size(), frame.size());
            let [width, height] =
                [theirs.width * now.width / own_size.width, theirs.height * now.height / own_size.height];
            partner.picture = partner.picture.resized(Size::new(width, height)?)?;
            frame.partners.push(partner);
        }
        Ok(Some(frame))
    }
}

fn open_for(path: &Path, needs: Needs) -> Result<Box<dyn Clip>> {
    let colour = open_clip(path)?;
    Ok(match if needs.planes { colour.planes() } else { None } {
        Some(planes) if needs.colour => Box::new(WithPlanes { colour, planes }),
        Some(planes) => planes,
        None => colour,
    })
}

/// Those that a source is read from. A folder's other files are left out.
pub fn files_of(path: &Path) -> Result<Vec<PathBuf>> {
    if let Some(set) = ArraySet::open(path) {
        return Ok(set.files());
    }
    if let Some(folder) = if path.is_dir() { Some(Folder::open(path)) } else { Folder::sequence(path) } {
        return Ok(folder?.images);
    }
    let file = raw::split(path).transpose()?.map_or(path.into(), |(file, _)| file);
    files::require_ordinary(&file).map(|()| vec![file])
}

fn open_clip(path: &Path) -> Result<Box<dyn Clip>> {
    if let Some(set) = ArraySet::open(path) {
        return Ok(Box::new(set));
    }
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
