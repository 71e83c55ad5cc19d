//! Where each input of a manifest comes from, and how it is taken from a frame.

use std::sync::Arc;

use super::arrays::Shape;
use super::manifest::{InputEntry, Manifest};
use crate::data::{Array, Component, DType, Picture, PixelKind, Size, Yuv, npy};
use crate::error::{Result, invalid};
use crate::files;

const COMPONENTS: [(&str, Component); 4] =
    [("y-", Component::Y), ("u-", Component::U), ("v-", Component::V), ("uv-", Component::Uv)];

/// What is taken of a picture.
#[derive(Clone, Copy, PartialEq)]
pub struct Samples {
    pub kind: PixelKind,
    /// Without one, they are its colours or its luma, by way of RGB.
    pub component: Option<Component>,
}

pub enum Origin {
    Frame {
        samples: Samples,
        is_previous: bool,
    },
    /// Ground truth that has another size than the frame. Without a shape, it has that of the output.
    Truth {
        samples: Samples,
        shape: Option<Shape>,
    },
    Fixed(Arc<Array>),
    Made(Shape),
    /// The variant's own last output of this name.
    Output(String),
}

pub struct Input {
    pub name: String,
    pub origin: Origin,
    /// Where the manifest states it, and an expression for the elements that may be read on each side.
    pub padding: Option<(String, String)>,
}

impl Samples {
    fn parse(text: &str) -> Result<Self> {
        let name = text.strip_prefix("previous-").unwrap_or(text);
        let plane =
            COMPONENTS.iter().find_map(|&(prefix, component)| Some((name.strip_prefix(prefix)?, component)));
        let found = match plane {
            Some((element @ ("u8" | "u16"), component)) => {
                let channels = if component == Component::Uv { 2 } else { 1 };
                Some(Self { kind: PixelKind { channels, ..element.parse()? }, component: Some(component) })
            }
            Some(_) => None,
            None => {
                let is_of_a_frame =
                    |kind: &PixelKind| name.contains('-') && !matches!(kind.dtype, DType::U32 | DType::I32);
                name.parse().ok().filter(is_of_a_frame).map(|kind| Self { kind, component: None })
            }
        };
        found.ok_or_else(|| {
            invalid!("a frame gives no `{text}`; write luma-, rgb- or rgba-, then u8, u16, f16 or f32, or a video's y-, u-, v- or uv-, then u8 or u16; previous- may come before either")
        })
    }

    /// Chroma may have another shape, which is that of the file.
    pub fn usual_shape(self, size: Size) -> Vec<usize> {
        self.component.map_or_else(|| self.kind.shape(&size.shape()), |component| component.usual_shape(size))
    }

    pub fn is_chroma(self) -> bool {
        self.component.is_some_and(|component| component != Component::Y)
    }
}

/// Takes inputs from pictures. Planes that have to be made are made once for all inputs.
#[derive(Default)]
pub struct Taker {
    /// Each with the picture that it is of.
    planes: Vec<(Picture, DType, Yuv)>,
    /// What was changed on the way.
    pub notes: Vec<String>,
    /// The depth of the 16-bit planes that were taken.
    pub bits: Option<u32>,
}

impl Taker {
    /// From the picture's top left `part`.
    pub fn take(&mut self, samples: Samples, picture: &Picture, part: Size) -> Arc<Array> {
        let Samples { kind, component: Some(component) } = samples else {
            return picture.cropped(part).as_kind(samples.kind);
        };
        let is_known = |(known, dtype, _): &(Picture, DType, Yuv)| {
            std::ptr::eq(known.pixels(), picture.pixels()) && *dtype == kind.dtype
        };
        let place = self.planes.iter().position(is_known).unwrap_or(self.planes.len());
        if place == self.planes.len() {
            let (planes, how) = Yuv::of(picture, kind.dtype);
            self.notes.extend(how);
            self.planes.push((picture.clone(), kind.dtype, planes));
        }
        let (.., planes) = &self.planes[place];
        if kind.dtype == DType::U16 {
            self.bits = Some(self.bits.map_or(planes.bits, |bits| bits.min(planes.bits)));
        }
        if samples.is_chroma() && planes.subsampling != [2, 2] {
            let [across, down] = planes.subsampling;
            self.notes.push(format!("chroma that is not 4:2:0, but has a sample for {across}×{down} pixels"));
        }
        planes.component(component, part)
    }
}

impl Origin {
    pub fn of(name: &str, entry: &InputEntry, manifest: &Manifest, place: String) -> Result<Self> {
        let InputEntry { kind, file, shape, made_by, from_output, .. } = entry;
        match (kind, file, shape, made_by, from_output) {
            (Some(kind), None, _, Some(_), None) => Shape::of(kind, shape.as_ref(), place).map(Self::Made),
            (None, Some(file), None, None, None) => {
                let path = manifest.beside(file);
                manifest.surroundings().admit(&path)?;
                files::require_ordinary(&path)?;
                let array = npy::read(&path)?;
                if array.bytes().is_empty() {
                    return Err(invalid!("{} is empty", path.display()));
                }
                Ok(Self::Fixed(array.into()))
            }
            (Some(text), None, None, None, None) => {
                Ok(Self::Frame { samples: Samples::parse(text)?, is_previous: text.starts_with("previous-") })
            }
            (Some(text), None, Some(shape), None, None) if manifest.truth() == Some(name) => {
                let samples = Samples::parse(text)?;
                let shape = Shape::of(&samples.kind.to_string(), Some(shape), place)?;
                Ok(Self::Truth { samples, shape: Some(shape) })
            }
            (None, None, None, None, Some(output)) => {
                let outputs = manifest.outputs.get_ref().keys().map(|key| key.get_ref());
                if outputs.clone().all(|known| known != output) {
                    return Err(crate::Error::unknown("output", output, outputs));
                }
                Ok(Self::Output(output.clone()))
            }
            _ => Err(invalid!(
                "an input is a type such as \"rgb-u8\", or {{ file = \"a.npy\" }}, or {{ type, shape, made_by }}, or {{ from_output = \"NAME\" }}"
            )),
        }
    }

    /// What it takes of a picture, if it comes from one.
    pub fn samples(&self) -> Option<Samples> {
        match *self {
            Self::Frame { samples, .. } | Self::Truth { samples, .. } => Some(samples),
            _ => None,
        }
    }
}
