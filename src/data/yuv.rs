//! Luma and chroma as a video stores them, for kernels that take those and not RGB.

use std::sync::Arc;

use super::{Array, DType, Element, Picture, Resampling, Size, resample};
use crate::error::Result;

/// The weights of red and blue in luma.
const BT601: [f32; 2] = [0.299, 0.114];
const BT709: [f32; 2] = [0.2126, 0.0722];
/// The depth of 16-bit planes that are made from RGB. Most deep video has it.
const USUAL_DEEP_BITS: u32 = 10;

impl Size {
    /// Without a tag, players take BT.709 for these and BT.601 for smaller pictures.
    pub fn is_high_definition(self) -> bool {
        self.width >= 1280 || self.height > 576
    }

    /// The weights of red and blue in the luma of an untagged video.
    pub fn luma_weights(self) -> [f32; 2] {
        if self.is_high_definition() { BT709 } else { BT601 }
    }

    /// The size of a plane that has one sample for so many pixels across and down.
    pub fn subsampled(self, [across, down]: [usize; 2]) -> Self {
        Self { width: self.width.div_ceil(across), height: self.height.div_ceil(down) }
    }
}

/// Which samples an input takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    Y,
    U,
    V,
    /// Interleaved, as in NV12.
    Uv,
}

impl Component {
    /// The shape in 4:2:0.
    pub fn usual_shape(self, frame: Size) -> Vec<usize> {
        let chroma = frame.subsampled([2, 2]);
        match self {
            Self::Y => frame.shape().into(),
            Self::U | Self::V => chroma.shape().into(),
            Self::Uv => vec![chroma.height, chroma.width, 2],
        }
    }
}

/// One frame's planes, as u8 or u16.
#[derive(Clone, Debug)]
pub struct Yuv {
    pub luma: Arc<Array>,
    /// U and V. A grey video has none.
    pub chroma: Option<[Arc<Array>; 2]>,
    /// Pixels to a chroma sample, across and down.
    pub subsampling: [usize; 2],
    pub bits: u32,
}

impl Yuv {
    /// A picture's planes in this type, and what was done to get them unless they are its file's own.
    pub fn of(picture: &Picture, dtype: DType) -> (Self, Option<String>) {
        match picture.planes() {
            Some(own) if dtype == DType::U8 && own.bits > 8 => {
                let shift = own.bits - 8;
                let narrow = |value: u16| ((u32::from(value) + (1 << (shift - 1))) >> shift).min(255) as u8;
                let narrowed = Self { bits: 8, ..own.map(|plane| plane.map(plane.shape(), narrow)) };
                (narrowed, Some(format!("planes that were rounded from {} bits to 8", own.bits)))
            }
            Some(own) if dtype != own.luma.dtype() => {
                (own.map(|plane| plane.map(plane.shape(), |value: u8| u16::from(value))), None)
            }
            Some(own) => (own.clone(), None),
            None if picture.is_grey() && picture.pixels().dtype() == dtype => {
                let (luma, bits) = if dtype == DType::U8 {
                    (picture.luma_u8(), 8)
                } else {
                    (picture.luma_u16(), picture.used_bits())
                };
                (Self { luma, chroma: None, subsampling: [2, 2], bits }, None)
            }
            None => {
                let made = match dtype {
                    DType::U8 => Self::from_rgb(picture, 8, |level| level as u8),
                    _ => Self::from_rgb(picture, USUAL_DEEP_BITS, |level| level as u16),
                };
                let matrix = if picture.size().is_high_definition() { "BT.709" } else { "BT.601" };
                let how = format!(
                    "planes that were made from RGB: {matrix}, limited range, 4:2:0, {} bits",
                    made.bits
                );
                (made, Some(how))
            }
        }
    }

    fn from_rgb<T: Element>(picture: &Picture, bits: u32, truncate: impl Fn(f32) -> T + Sync) -> Self {
        let (size, pixels) = (picture.size(), picture.rgba_u16());
        let [red, blue] = size.luma_weights();
        let store = |level: f32| truncate(level * (1 << (bits - 8)) as f32 + 0.5);
        let luma_of = |[r, g, b]: [f32; 3]| red * r + (1.0 - red - blue) * g + blue * b;
        let colour_of = |[r, g, b, _]: [u16; 4]| [r, g, b].map(|value| f32::from(value) / 65_535.0);
        let luma = pixels.map(&size.shape(), |pixel| store(16.0 + 219.0 * luma_of(colour_of(pixel))));
        let pixels = pixels.values::<[u16; 4]>();
        let chroma = [(2, blue), (0, red)].map(|(channel, weight)| {
            let difference = |x: usize, y: usize| {
                let colour = colour_of(pixels[y.min(size.height - 1) * size.width + x.min(size.width - 1)]);
                (colour[channel] - luma_of(colour)) / (2.0 * (1.0 - weight))
            };
            Arc::new(Array::by_rows(&size.subsampled([2, 2]).shape(), |y, row: &mut [T]| {
                for (x, out) in row.iter_mut().enumerate() {
                    let sum: f32 =
                        (0..4).map(|corner| difference(2 * x + corner % 2, 2 * y + corner / 2)).sum();
                    *out = store(128.0 + 224.0 * sum / 4.0);
                }
            }))
        });
        Self { luma: luma.into(), chroma: Some(chroma), subsampling: [2, 2], bits }
    }

    fn map(&self, change: impl Fn(&Array) -> Array) -> Self {
        let chroma = self.chroma.as_ref().map(|planes| planes.each_ref().map(|plane| change(plane).into()));
        Self { luma: change(&self.luma).into(), chroma, ..*self }
    }

    /// Each plane as [`Picture::resized`] would make it.
    pub(super) fn resized(&self, size: Size) -> Result<Self> {
        let resized = |plane: &Array, size| {
            let mut plane = resample(plane, size, Resampling::LanczosCropped)?;
            if plane.dtype() == DType::U16 {
                let most = u16::MAX >> (u16::BITS - self.bits);
                plane.values_mut::<u16>().iter_mut().for_each(|value| *value = most.min(*value));
            }
            Result::<_>::Ok(Arc::new(plane))
        };
        let chroma_size = size.subsampled(self.subsampling);
        let chroma = match &self.chroma {
            Some([u, v]) => Some([resized(u, chroma_size)?, resized(v, chroma_size)?]),
            None => None,
        };
        Ok(Self { luma: resized(&self.luma, size)?, chroma, ..*self })
    }

    /// The samples of the frame's top left `part`. Where there is no chroma, it is that of grey.
    pub fn component(&self, component: Component, part: Size) -> Arc<Array> {
        let cut = |plane: &Arc<Array>, size: Size| {
            if plane.shape() == size.shape() { Arc::clone(plane) } else { plane.cropped(size.shape()).into() }
        };
        let (size, is_deep) = (part.subsampled(self.subsampling), self.luma.dtype() == DType::U16);
        let chroma = |index: usize| match &self.chroma {
            Some(planes) => cut(&planes[index], size),
            None if is_deep => {
                Array::collect(&size.shape(), std::iter::repeat(1u16 << (self.bits - 1))).into()
            }
            None => Array::collect(&size.shape(), std::iter::repeat(128u8)).into(),
        };
        match component {
            Component::Y => cut(&self.luma, part),
            Component::U => chroma(0),
            Component::V => chroma(1),
            Component::Uv if is_deep => interleaved::<u16>(&chroma(0), &chroma(1)).into(),
            Component::Uv => interleaved::<u8>(&chroma(0), &chroma(1)).into(),
        }
    }
}

fn interleaved<T: Element>(u: &Array, v: &Array) -> Array {
    let width = u.row_len();
    Array::by_rows(&[u.rows(), width, 2], |y, row: &mut [T]| {
        let pairs = u.values::<T>()[y * width..].iter().zip(&v.values::<T>()[y * width..]);
        row.as_chunks_mut().0.iter_mut().zip(pairs).for_each(|(out, (&u, &v))| *out = [u, v]);
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn red_has_the_samples_of_the_standards_tables() {
        let red = Picture::new(Array::collect(&[3, 3, 4], [255u8, 0, 0, 255].repeat(9)));
        let samples = |dtype| {
            let (planes, how) = Yuv::of(&red, dtype);
            assert!(how.unwrap().contains("BT.601"));
            let [y, uv] = [Component::Y, Component::Uv].map(|part| planes.component(part, red.size()));
            assert_eq!(uv.shape(), [2, 2, 2]);
            [y.number(8), uv.number(6), uv.number(7)]
        };
        assert_eq!([samples(DType::U8), samples(DType::U16)], [[81.0, 90.0, 240.0], [326.0, 361.0, 960.0]]);
    }
}
