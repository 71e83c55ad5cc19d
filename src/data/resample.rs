//! Changing an image's size.

use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};

use super::{Array, DType, Size};
use crate::error::{Result, failed};

#[derive(Clone, Copy)]
pub enum Resampling {
    LanczosCropped,
    BilinearStretched,
}

/// Takes `[h, w]` or `[h, w, 4]`, as u8, u16 or f32. Alpha is a channel like the others.
pub fn resample(array: &Array, size: Size, how: Resampling) -> Result<Array> {
    let pixel = match (array.dtype(), array.shape().len()) {
        (DType::U8, 2) => PixelType::U8,
        (DType::U8, _) => PixelType::U8x4,
        (DType::U16, 2) => PixelType::U16,
        (DType::U16, _) => PixelType::U16x4,
        (_, 2) => PixelType::F32,
        _ => PixelType::F32x4,
    };
    let options = match how {
        Resampling::LanczosCropped => ResizeOptions::new()
            .resize_alg(ResizeAlg::Convolution(FilterType::Lanczos3))
            .fit_into_destination(None),
        Resampling::BilinearStretched => {
            ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear))
        }
    };
    let refuse = |cause: &dyn std::fmt::Display| failed!("cannot resample to {size}: {cause}");
    let mut resampled = Array::zeroed(array.dtype(), &[&size.shape(), &array.shape()[2..]].concat());
    let from = ImageRef::new(array.shape()[1] as u32, array.rows() as u32, array.bytes(), pixel)
        .map_err(|cause| refuse(&cause))?;
    let mut to = Image::from_slice_u8(size.width as u32, size.height as u32, resampled.bytes_mut(), pixel)
        .map_err(|cause| refuse(&cause))?;
    Resizer::new().resize(&from, &mut to, &options.use_alpha(false)).map_err(|cause| refuse(&cause))?;
    Ok(resampled)
}
