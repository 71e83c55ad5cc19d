//! A decoded picture at its full depth, and the conversions that experiments take from it.

use std::sync::{Arc, OnceLock};

use image::{DynamicImage, ImageBuffer, Pixel};

use super::{Array, DType, Element, Resampling, Size, Yuv, resample};
use crate::error::{Result, failed};

/// BT.709's weights in 1/65536. They sum to one, so a grey pixel keeps its value.
const LUMA_WEIGHTS: [u32; 3] = [13_933, 46_871, 4_732];

/// Grey `[h, w]` or straight-alpha RGBA `[h, w, 4]`, as u8, u16 or f32.
#[derive(Clone, Debug)]
pub struct Picture {
    pixels: Arc<Array>,
    /// The float that becomes the greatest integer.
    white: f32,
    remarks: Vec<String>,
    /// Kept, since one frame's picture is the next one's previous.
    luma_u8: Arc<OnceLock<Arc<Array>>>,
    /// Those of the picture as it was decoded, since resampling overshoots.
    used_bits: u32,
    /// A video's own samples, if they were asked for.
    planes: Option<Yuv>,
}

impl Picture {
    pub fn new(pixels: Array) -> Self {
        Self {
            used_bits: pixels.used_bits(),
            pixels: Arc::new(pixels),
            white: 1.0,
            remarks: Vec::new(),
            luma_u8: Arc::default(),
            planes: None,
        }
    }

    /// Planes that nobody will look at. Their luma stands for the picture, as it is stored.
    pub fn of_planes(planes: Yuv) -> Self {
        Self {
            used_bits: u16::BITS,
            pixels: Arc::clone(&planes.luma),
            white: 1.0,
            remarks: Vec::new(),
            luma_u8: Arc::default(),
            planes: Some(planes),
        }
    }

    /// Takes the planes of `other`, which is the same frame.
    pub fn with_planes_of(self, other: Self) -> Self {
        Self { planes: other.planes, ..self }
    }

    pub fn planes(&self) -> Option<&Yuv> {
        self.planes.as_ref()
    }

    pub(super) fn with_white(self, white: f32) -> Self {
        Self { white, luma_u8: Arc::default(), ..self }
    }

    /// Adds to [`Self::remarks`].
    pub fn with_remark(mut self, remark: Option<String>) -> Self {
        self.remarks.extend(remark);
        self
    }

    pub fn without_remarks(self) -> Self {
        Self { remarks: Vec::new(), ..self }
    }

    /// What was changed or left out of its file on the way here.
    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    pub fn from_image(image: DynamicImage) -> Result<Self> {
        let size @ Size { width, height } = Size::new(image.width() as usize, image.height() as usize)?;
        let grey = [height, width];
        let colour = [height, width, 4];
        Ok(Self::new(match image {
            DynamicImage::ImageLuma8(image) => Array::collect(&grey, image.into_raw()),
            DynamicImage::ImageLuma16(image) => Array::collect(&grey, image.into_raw()),
            DynamicImage::ImageRgb8(image) => {
                let mut pixels = Array::to_overwrite(DType::U8, &colour);
                for (out, &[r, g, b]) in pixels.values_mut().iter_mut().zip(image.as_chunks().0) {
                    *out = [r, g, b, u8::MAX];
                }
                pixels
            }
            DynamicImage::ImageLumaA8(_) | DynamicImage::ImageRgba8(_) => {
                Array::collect(&colour, image.into_rgba8().into_raw())
            }
            DynamicImage::ImageRgb32F(image) => return Self::of_light(size, 3, &image),
            DynamicImage::ImageRgba32F(image) => return Self::of_light(size, 4, &image),
            _ => Array::collect(&colour, image.into_rgba16().into_raw()),
        }))
    }

    /// One of the pictures that lie in an array one after another.
    pub fn of_array(array: &Array, index: usize, size: Size, channels: usize) -> Result<Self> {
        let length = size.pixels() * channels;
        let frame = index * length..(index + 1) * length;
        match array.dtype() {
            DType::U8 => Self::of_channels(size, channels, &array.values()[frame], u8::MAX),
            DType::U16 => Self::of_channels(size, channels, &array.values()[frame], u16::MAX),
            DType::U32 => Self::of_counts::<u32>(size, channels, &array.values()[frame]),
            DType::I32 => Self::of_counts::<i32>(size, channels, &array.values()[frame]),
            DType::F16 => {
                let floats: Vec<f32> = frame.map(|index| array.number(index) as f32).collect();
                Self::of_floats(size, channels, &floats)
            }
            DType::F32 => Self::of_floats(size, channels, &array.values()[frame]),
        }
    }

    /// Clamped to 0..1, with NaN as 0.
    pub fn unit(value: f32) -> f32 {
        if value > 0.0 { value.min(1.0) } else { 0.0 }
    }

    pub fn pixels(&self) -> &Array {
        &self.pixels
    }

    pub fn size(&self) -> Size {
        Size { width: self.pixels.shape()[1], height: self.pixels.rows() }
    }

    pub fn is_grey(&self) -> bool {
        self.pixels.shape().len() == 2
    }

    pub fn is_deep(&self) -> bool {
        self.pixels.dtype() != DType::U8
    }

    /// As [`Array::used_bits`].
    pub fn used_bits(&self) -> u32 {
        self.used_bits
    }

    pub fn luma_u8(&self) -> Arc<Array> {
        Arc::clone(self.luma_u8.get_or_init(|| match self.pixels.dtype() {
            DType::U8 if self.is_grey() => Arc::clone(&self.pixels),
            DType::U8 => self.pixels.map(&self.size().shape(), |pixel| luma_of_bytes(pixel) as u8).into(),
            _ => map(&self.luma_u16(), narrow),
        }))
    }

    /// An 8-bit picture's luma is widened by 257.
    pub fn luma_u16(&self) -> Arc<Array> {
        match self.pixels.dtype() {
            DType::U8 => map(&self.luma_u8(), |value: u8| u16::from(value) * 257),
            DType::U16 if self.is_grey() => Arc::clone(&self.pixels),
            DType::U16 => {
                let of_pixel = |[r, g, b, _]: [u16; 4]| luma([r, g, b].map(u32::from)) as u16;
                self.pixels.map(&self.size().shape(), of_pixel).into()
            }
            _ => map(&self.within_unit().luma_f32(), quantise),
        }
    }

    /// An integer picture's luma in 0..1, and a float picture's as it is.
    pub fn luma_f32(&self) -> Arc<Array> {
        match self.pixels.dtype() {
            DType::U8 if self.is_grey() => map(&self.pixels, |value: u8| f32::from(value) / 255.0),
            DType::U8 => self
                .pixels
                .map(&self.size().shape(), |pixel| luma_of_bytes(pixel) as i32 as f32 / 255.0)
                .into(),
            DType::U16 => map(&self.luma_u16(), |value: u16| f32::from(value) / 65_535.0),
            _ if self.is_grey() => Arc::clone(&self.pixels),
            _ => {
                let [red, green, blue] = LUMA_WEIGHTS.map(|weight| f64::from(weight) / 65_536.0);
                let pixels = self.pixels.values::<[f32; 4]>().iter().map(|pixel| pixel.map(f64::from));
                let luma = pixels.map(|[r, g, b, _]| (r * red + g * green + b * blue) as f32);
                Arc::new(Array::collect(&self.size().shape(), luma))
            }
        }
    }

    pub fn rgba_u8(&self) -> Arc<Array> {
        if self.is_grey() {
            return spread(&self.luma_u8(), u8::MAX);
        }
        match self.pixels.dtype() {
            DType::U8 => Arc::clone(&self.pixels),
            DType::U16 => map(&self.pixels, narrow),
            _ => map(&self.within_unit().pixels, |value| narrow(quantise(value))),
        }
    }

    pub fn rgba_u16(&self) -> Arc<Array> {
        match self.pixels.dtype() {
            DType::U8 => map(&self.rgba_u8(), |value: u8| u16::from(value) * 257),
            DType::U16 => spread(&self.pixels, u16::MAX),
            _ => map(&spread(&self.within_unit().pixels, 1f32), quantise),
        }
    }

    /// An integer picture in 0..1, and a float picture as it is.
    pub fn rgba_f32(&self) -> Arc<Array> {
        match self.pixels.dtype() {
            DType::U8 => map(&self.rgba_u8(), |value: u8| f32::from(value) / 255.0),
            DType::U16 => map(&self.rgba_u16(), |value: u16| f32::from(value) / 65_535.0),
            _ => spread(&self.pixels, 1f32),
        }
    }

    /// The same picture from other pixels of its type.
    pub(super) fn with_pixels(&self, pixels: Array) -> Self {
        Self { pixels: Arc::new(pixels), luma_u8: Arc::default(), planes: None, ..self.clone() }
    }

    /// Its top left part.
    pub fn cropped(&self, size: Size) -> Self {
        if size == self.size() { self.clone() } else { self.with_pixels(self.pixels.cropped(size.shape())) }
    }

    /// A PNG file: 16-bit where the picture is deeper than 8, with alpha only where it is used.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let pixels = if self.pixels.dtype() == DType::F32 {
            map(&self.within_unit().pixels, quantise)
        } else {
            Arc::clone(&self.pixels)
        };
        let image = match (self.is_grey(), self.is_deep()) {
            (true, false) => image_buffer(&pixels).map(DynamicImage::ImageLuma8),
            (true, true) => image_buffer(&pixels).map(DynamicImage::ImageLuma16),
            (false, false) => image_buffer(&pixels).map(DynamicImage::ImageRgba8),
            (false, true) => image_buffer(&pixels).map(DynamicImage::ImageRgba16),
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
        let mut pixels = resample(&self.pixels, size, Resampling::LanczosCropped)?;
        if pixels.dtype() == DType::F32 {
            // Lanczos rings, which must not make negative light.
            let values = || self.pixels.values::<f32>().iter().copied();
            let range = [values().fold(0.0, f32::min), values().fold(self.white, f32::max)];
            pixels.values_mut::<f32>().iter_mut().for_each(|value| *value = value.clamp(range[0], range[1]));
        }
        let planes = self.planes.as_ref().map(|planes| planes.resized(size)).transpose()?;
        Ok(Self { planes, ..self.with_pixels(pixels) })
    }

    /// A float picture as integers will see it. Alpha's white is always 1.
    fn within_unit(&self) -> Self {
        let alpha_white = if self.is_grey() { self.white } else { 1.0 };
        let whites = [self.white, self.white, self.white, alpha_white].into_iter().cycle();
        let values = self.pixels.values::<f32>().iter().zip(whites);
        Self::new(Array::collect(self.pixels.shape(), values.map(|(value, white)| Self::unit(value / white))))
    }
}

/// A picture's pixels in four channels, without changing their type.
fn spread<T: Element>(pixels: &Arc<Array>, opaque: T) -> Arc<Array> {
    let &[height, width] = pixels.shape() else { return Arc::clone(pixels) };
    let mut rgba = Array::zeroed(T::DTYPE, &[height, width, 4]);
    for (out, &grey) in rgba.values_mut::<[T; 4]>().iter_mut().zip(pixels.values::<T>()) {
        *out = [grey, grey, grey, opaque];
    }
    Arc::new(rgba)
}

fn image_buffer<T: Element, P: Pixel<Subpixel = T>>(pixels: &Array) -> Option<ImageBuffer<P, Vec<T>>> {
    ImageBuffer::from_raw(pixels.shape()[1] as u32, pixels.rows() as u32, pixels.values().to_vec())
}

#[inline(always)]
fn luma([r, g, b]: [u32; 3]) -> u32 {
    let [red, green, blue] = LUMA_WEIGHTS;
    (r * red + g * green + b * blue + 0x8000) >> 16
}

/// A pixel as one word vectorises, where four bytes do not.
#[inline(always)]
fn luma_of_bytes(pixel: u32) -> u32 {
    let word = u32::from_le(pixel);
    luma([word & 255, (word >> 8) & 255, (word >> 16) & 255])
}

fn map<From: Element, To: Element>(array: &Array, convert: impl Fn(From) -> To + Sync) -> Arc<Array> {
    Arc::new(array.map(array.shape(), convert))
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
    fn the_unit_range_has_no_nan() {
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
