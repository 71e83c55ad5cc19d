//! A picture with everything that travels with it.

use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Array, FrameName, Picture};
use crate::error::{Error, Result, invalid};

/// Where no earlier frame exists, `previous(x + 3, y + 2) = current(x, y)`.
pub const STILL_OFFSET: [isize; 2] = [3, 2];

/// A frame's width and height, known to be within the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    pub const MAX_SIDE: usize = 16_384;
    pub const MAX_PIXELS: usize = 8192 * 8192;
    pub const SMALL: Self = Self { width: 640, height: 360 };
    pub const HD: Self = Self { width: 1280, height: 720 };
    pub const FULL_HD: Self = Self { width: 1920, height: 1080 };

    /// The largest frame, for messages.
    pub(crate) fn limit() -> String {
        format!(
            "the limit of {} pixels a side and {} million in all",
            Self::MAX_SIDE,
            Self::MAX_PIXELS / 1_000_000
        )
    }

    pub fn new(width: usize, height: usize) -> Result<Self> {
        if width == 0 || height == 0 {
            return Err(invalid!("a frame of {width}×{height} has no pixels"));
        }
        if width.max(height) > Self::MAX_SIDE || width * height > Self::MAX_PIXELS {
            return Err(invalid!("a frame of {width}×{height} is over {}", Self::limit()));
        }
        Ok(Self { width, height })
    }

    pub fn pixels(self) -> usize {
        self.width * self.height
    }

    /// The shape of a one-channel array of this size.
    pub fn shape(self) -> [usize; 2] {
        [self.height, self.width]
    }

    /// Every `(x, y)`, in row order.
    pub fn positions(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.height).flat_map(move |y| (0..self.width).map(move |x| (x, y)))
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || invalid!("`{text}` is no size; write it like 1920x1080");
        let (width, height) = text.split_once(['x', 'X', '×']).ok_or_else(malformed)?;
        let [width, height] = [width, height].map(|side| side.trim().parse().map_err(|_| malformed()));
        Self::new(width?, height?)
    }
}

impl TryFrom<String> for Size {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        format!("{}x{}", size.width, size.height)
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}×{}", self.width, self.height)
    }
}

/// What a segmentation model made of one frame.
#[derive(Clone)]
pub struct Mask {
    /// f32 `[h, w]`: the probability that a pixel is background.
    pub background: Arc<Array>,
    pub model: String,
    pub inference_ms: f64,
}

/// A subject's place on a frame that is all background elsewhere.
#[derive(Clone)]
pub struct Cutout {
    pub corner: [usize; 2],
    /// f32: the probability that a pixel is background, over the subject's own rectangle.
    pub background: Arc<Array>,
}

impl Cutout {
    /// The probability that a pixel of the frame is background.
    pub fn at(&self, x: usize, y: usize) -> f32 {
        let column = x.checked_sub(self.corner[0]);
        self.row(y).zip(column).and_then(|(row, column)| row.get(column)).copied().unwrap_or(1.0)
    }

    /// The same for every pixel.
    pub fn over(&self, frame: Size) -> Array {
        Array::by_rows(&frame.shape(), |y, out: &mut [f32]| {
            out.fill(1.0);
            if let Some(row) = self.row(y) {
                out[self.corner[0]..][..row.len()].copy_from_slice(row);
            }
        })
    }

    fn row(&self, y: usize) -> Option<&[f32]> {
        self.background.values().chunks_exact(self.background.row_len()).nth(y.checked_sub(self.corner[1])?)
    }
}

/// What is wanted of each frame. Whatever is not wanted need not be decoded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Needs {
    /// Without it, a video's picture may be just its luma.
    pub colour: bool,
    /// A video's own planes.
    pub planes: bool,
    /// The frame before.
    pub previous: bool,
}

impl Needs {
    pub const COLOUR: Self = Self { colour: true, planes: false, previous: false };
    pub const WITH_PREVIOUS: Self = Self { previous: true, ..Self::COLOUR };
}

/// The picture of a second source that goes with a frame.
#[derive(Clone)]
pub struct Partner {
    /// The input that it is for.
    pub input: String,
    /// Its file.
    pub file: String,
    pub picture: Picture,
}

/// Arrays that replace an experiment's inputs, each with its input's name.
pub type NamedArrays = Vec<(String, Arc<Array>)>;

#[derive(Clone)]
pub struct Frame {
    pub index: usize,
    /// Of its file, if it has one to itself.
    pub name: Option<String>,
    pub picture: Picture,
    pub partners: Vec<Partner>,
    /// Those that a data set of arrays has for it.
    pub arrays: NamedArrays,
    /// Absent for stills, for frame 0 and after a change of size.
    pub earlier: Option<Picture>,
    /// Where a built-in scene has its subject.
    pub true_background: Option<Cutout>,
    /// A built-in scene's vector into the previous frame, for the background and for the subject.
    pub true_motion: Option<[[i32; 2]; 2]>,
    pub mask: Option<Mask>,
}

/// What a source has at one number.
pub enum Arrival {
    Frame(Box<Frame>),
    /// A damaged file of a folder.
    Unreadable(Error),
    End,
}

impl Frame {
    pub fn new(index: usize, picture: Picture, earlier: Option<Picture>) -> Self {
        let earlier = earlier.filter(|earlier| earlier.size() == picture.size());
        Self {
            index,
            name: None,
            picture,
            partners: Vec::new(),
            arrays: Vec::new(),
            earlier,
            true_background: None,
            true_motion: None,
            mask: None,
        }
    }

    pub fn label(&self) -> FrameName {
        FrameName { frame: self.index, name: self.name.clone() }
    }

    pub fn size(&self) -> Size {
        self.picture.size()
    }

    /// Its pictures and its model's mask at another size.
    pub fn resized(&self, size: Size) -> Result<Self> {
        let earlier = self.earlier.as_ref().map(|earlier| earlier.resized(size)).transpose()?;
        let mut frame = Self::new(self.index, self.picture.resized(size)?, earlier);
        if let Some(mask) = &self.mask {
            let background =
                super::resample(&mask.background, size, super::Resampling::LanczosCropped)?.into();
            frame.mask = Some(Mask { background, ..mask.clone() });
        }
        Ok(frame)
    }

    /// Its pictures and masks at another size, as [`Array::tiled`] makes them.
    pub fn tiled(&self, size: Size) -> Self {
        let tiled = |array: &Array| array.tiled(size.shape());
        let picture = |picture: &Picture| picture.with_pixels(tiled(picture.pixels()));
        let mask = |mask: &Mask| Mask { background: tiled(&mask.background).into(), ..mask.clone() };
        let cutout =
            |cutout: &Cutout| Cutout { corner: [0, 0], background: tiled(&cutout.over(self.size())).into() };
        Self {
            true_background: self.true_background.as_ref().map(cutout),
            mask: self.mask.as_ref().map(mask),
            ..Self::new(self.index, picture(&self.picture), self.earlier.as_ref().map(picture))
        }
    }

    /// The previous frame, or this one moved by [`STILL_OFFSET`].
    pub fn previous(&self) -> Picture {
        if let Some(earlier) = &self.earlier {
            return earlier.clone();
        }
        let (pixels, size) = (self.picture.pixels(), self.size());
        let pixel = pixels.bytes().len() / size.pixels();
        let [dx, dy] = STILL_OFFSET.map(isize::unsigned_abs);
        let mut moved = Array::to_overwrite(pixels.dtype(), pixels.shape());
        let (pitch, shift) = (size.width * pixel, dx.min(size.width) * pixel);
        for (y, out) in moved.bytes_mut().chunks_exact_mut(pitch).enumerate() {
            let row = &pixels.bytes()[y.saturating_sub(dy) * pitch..][..pitch];
            out[..shift].chunks_exact_mut(pixel).for_each(|out| out.copy_from_slice(&row[..pixel]));
            out[shift..].copy_from_slice(&row[..pitch - shift]);
        }
        self.picture.with_pixels(moved)
    }

    /// What to say of a job that uses [`Self::previous`], if there is no true one.
    pub fn invented_previous(&self) -> Option<String> {
        self.earlier.is_none().then(|| "a moved copy of the frame as the previous one".into())
    }

    pub fn previous_luma(&self) -> Arc<Array> {
        self.previous().luma_u8()
    }
}
