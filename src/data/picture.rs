//! A decoded picture at its full depth, and the conversions that experiments take from it.

use std::sync::Arc;

use image::{DynamicImage, ImageBuffer};

use super::{Array, DType, Element, Resampling, Size, resample};
use crate::error::{Result, failed};

/// BT.709's weights in 1/65536. They sum to one, so a grey pixel keeps its value.
const LUMA_WEIGHTS: [u32; 3] = [13_933, 46_871, 4_732];

/// Grey `[h, w]` or straight-alpha RGBA `[h, w, 4]`, as u8, u16, or f32 in 0..1.
#[derive(Clone, Debug)]
pub struct Picture(Arc<Array>);

impl Picture {
    pub fn new(pixels: Array) -> Self {
        Self(Arc::new(pixels))
    }

    /// Floats are clamped to 0..1, and NaN becomes 0.
    pub fn from_image(image: DynamicImage) -> Result<Self> {
        let Size { width, height } = Size::new(image.width() as usize, image.height() as usize)?;
        let grey = [height, width];
        let colour = [height, width, 4];
        Ok(Self::new(match image {
            DynamicImage::ImageLuma8(image) => Array::collect(&grey, image.into_raw()),
            DynamicImage::ImageLuma16(image) => Array::collect(&grey, image.into_raw()),
            DynamicImage::ImageRgb8(image) => {
                let mut pixels = Array::zeroed(DType::U8, &colour);
                for (out, &[r, g, b]) in pixels.values_mut().iter_mut().zip(image.as_chunks().0) {
                    *out = [r, g, b, u8::MAX];
                }
                pixels
            }
            DynamicImage::ImageLumaA8(_) | DynamicImage::ImageRgba8(_) => {
                Array::collect(&colour, image.into_rgba8().into_raw())
            }
            DynamicImage::ImageRgb32F(_) | DynamicImage::ImageRgba32F(_) => {
                Array::collect(&colour, image.into_rgba32f().iter().copied().map(Self::unit))
            }
            _ => Array::collect(&colour, image.into_rgba16().into_raw()),
        }))
    }

    /// The rule for floats: clamped to 0..1, with NaN as 0.
    pub fn unit(value: f32) -> f32 {
        if value > 0.0 { value.min(1.0) } else { 0.0 }
    }

    pub fn pixels(&self) -> &Array {
        &self.0
    }

    pub fn size(&self) -> Size {
        Size { width: self.0.shape()[1], height: self.0.rows() }
    }

    pub fn is_grey(&self) -> bool {
        self.0.shape().len() == 2
    }

    pub fn is_deep(&self) -> bool {
        self.0.dtype() != DType::U8
    }

    pub fn luma_u8(&self) -> Arc<Array> {
        match self.0.dtype() {
            DType::U8 if self.is_grey() => Arc::clone(&self.0),
            DType::U8 => self.luma(|sum| ((sum + 0x8000) >> 16) as u8),
            _ => map(&self.luma_u16(), narrow),
        }
    }

    /// An 8-bit picture's luma is widened by 257.
    pub fn luma_u16(&self) -> Arc<Array> {
        match self.0.dtype() {
            DType::U8 => map(&self.luma_u8(), |value: u8| u16::from(value) * 257),
            DType::U16 if self.is_grey() => Arc::clone(&self.0),
            DType::U16 => self.luma(|sum| ((sum + 0x8000) >> 16) as u16),
            _ => map(&self.luma_f32(), quantise),
        }
    }

    /// Luma in 0..1.
    pub fn luma_f32(&self) -> Arc<Array> {
        match self.0.dtype() {
            DType::U8 => map(&self.luma_u8(), |value: u8| f32::from(value) / 255.0),
            DType::U16 => map(&self.luma_u16(), |value: u16| f32::from(value) / 65_535.0),
            _ if self.is_grey() => Arc::clone(&self.0),
            _ => {
                let [red, green, blue] = LUMA_WEIGHTS.map(|weight| f64::from(weight) / 65_536.0);
                let pixels = self.0.values::<[f32; 4]>().iter().map(|pixel| pixel.map(f64::from));
                let luma = pixels.map(|[r, g, b, _]| (r * red + g * green + b * blue) as f32);
                Arc::new(Array::collect(&self.size().shape(), luma))
            }
        }
    }

    pub fn rgba_u8(&self) -> Arc<Array> {
        if self.is_grey() {
            let Size { width, height } = self.size();
            let mut rgba = Array::zeroed(DType::U8, &[height, width, 4]);
            for (out, &grey) in rgba.values_mut().iter_mut().zip(self.luma_u8().bytes()) {
                *out = [grey, grey, grey, u8::MAX];
            }
            return Arc::new(rgba);
        }
        match self.0.dtype() {
            DType::U8 => Arc::clone(&self.0),
            DType::U16 => map(&self.0, narrow),
            _ => map(&self.0, |value| narrow(quantise(value))),
        }
    }

    /// A PNG file: 16-bit where the picture is deeper than 8, with alpha only where it is used.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let pixels = if self.0.dtype() == DType::F32 { map(&self.0, quantise) } else { Arc::clone(&self.0) };
        let width = self.size().width as u32;
        let height = self.size().height as u32;
        let image =
            match (self.is_grey(), self.is_deep()) {
                (true, false) => ImageBuffer::from_raw(width, height, pixels.values().to_vec())
                    .map(DynamicImage::ImageLuma8),
                (true, true) => ImageBuffer::from_raw(width, height, pixels.values().to_vec())
                    .map(DynamicImage::ImageLuma16),
                (false, false) => ImageBuffer::from_raw(width, height, pixels.values().to_vec())
                    .map(DynamicImage::ImageRgba8),
                (false, true) => ImageBuffer::from_raw(width, height, pixels.values().to_vec())
                    .map(DynamicImage::ImageRgba16),
            };
        let image = match image.ok_or_else(|| failed!("the picture does not fill its size"))? {
            DynamicImage::ImageRgba8(rgba) if rgba.pixels().all(|pixel| pixel[3] == u8::MAX) => {
                DynamicImage::from(rgba).into_rgb8().into()
            }
            DynamicImage::ImageRgba16(rgba) if rgba.pixels().all(|pixel| pixel[3] == u16::MAX) => {
                DynamicImage::from(rgba).into_rgb16().into()
            }
            other => other,
        };
        let mut png = std::io::Cursor::new(Vec::new());
        image
            .write_to(&mut png, image::ImageFormat::Png)
            .map_err(|cause| failed!("cannot encode a PNG: {cause}"))?;
        Ok(png.into_inner())
    }

    /// Lanczos 3, on the largest centred part that has the aspect of `size`.
    pub fn resized(&self, size: Size) -> Result<Self> {
        if size == self.size() {
            return Ok(self.clone());
        }
        let mut pixels = resample(&self.0, size, Resampling::LanczosCropped)?;
        if pixels.dtype() == DType::F32 {
            pixels.values_mut().iter_mut().for_each(|value| *value = Self::unit(*value));
        }
        Ok(Self::new(pixels))
    }

    fn luma<T: Element + Into<u32>>(&self, round: impl Fn(u32) -> T) -> Arc<Array> {
        let [red, green, blue] = LUMA_WEIGHTS;
        let pixels = self.0.values::<T>().as_chunks().0.iter();
        let luma = pixels
            .map(|pixel| pixel.map(Into::<u32>::into))
            .map(|[r, g, b, _]| round(r * red + g * green + b * blue));
        Arc::new(Array::collect(&self.size().shape(), luma))
    }
}

fn map<From: Element, To: Element>(array: &Array, convert: impl Fn(From) -> To) -> Arc<Array> {
    Arc::new(Array::collect(array.shape(), array.values().iter().map(|&value| convert(value))))
}

fn narrow(value: u16) -> u8 {
    ((u32::from(value) + 128) / 257) as u8
}

fn quantise(value: f32) -> u16 {
    (value * 65_535.0 + 0.5) as u16
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn primaries_have_their_bt709_luma() {
        let pixels = [[255u8, 0, 0, 255], [0, 255, 0, 0], [0, 0, 255, 255]];
        let picture = Picture::new(Array::collect(&[1, 3, 4], pixels.into_iter().flatten()));
        assert_eq!(picture.luma_u8().bytes(), [54, 182, 18]);
    }

    #[test]
    fn floats_out_of_range_are_clamped() {
        assert_eq!([-1.0, f32::NAN, 0.25, f32::INFINITY].map(Picture::unit), [0.0, 0.0, 0.25, 1.0]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn grey_keeps_its_value_through_colour(grey: u16) {
            let picture = Picture::new(Array::collect(&[1, 1, 4], [grey; 4]));
            prop_assert_eq!(picture.luma_u16().values::<u16>()[0], grey);
            prop_assert_eq!(picture.luma_u8().number(0), (f64::from(grey) / 257.0).round());
            prop_assert_eq!(quantise(picture.luma_f32().values::<f32>()[0]), grey);
        }
    }
}
