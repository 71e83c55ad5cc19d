//! An element type with its channels, as in `rgb-u8`, and a frame in any of them.

use std::sync::Arc;

use half::f16;

use super::{Array, DType, Element, Picture};
use crate::error::{Error, Result, invalid};

const CHANNELS: [(&str, usize); 4] = [("luma-", 1), ("rg-", 2), ("rgb-", 3), ("rgba-", 4)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PixelKind {
    pub dtype: DType,
    pub channels: usize,
}

impl std::str::FromStr for PixelKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let prefixed =
            CHANNELS.iter().find_map(|(prefix, channels)| Some((text.strip_prefix(prefix)?, *channels)));
        let (element, channels) = prefixed.unwrap_or((text, 1));
        let dtype = DType::ALL.into_iter().find(|dtype| dtype.to_string() == element).ok_or_else(|| {
            invalid!("there is no type `{text}`; write u8, u16, u32, i32, f16 or f32, alone or after rg-, rgb- or rgba-")
        })?;
        Ok(Self { dtype, channels })
    }
}

impl std::fmt::Display for PixelKind {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}{}", if self.channels == 1 { "" } else { CHANNELS[self.channels - 1].0 }, self.dtype)
    }
}

impl PixelKind {
    /// `axes`, and then one for the channels if there are several.
    pub fn shape(self, axes: &[usize]) -> Vec<usize> {
        axes.iter().copied().chain((self.channels > 1).then_some(self.channels)).collect()
    }
}

impl Picture {
    /// Its luma, or its first channels. Integers become floats in 0..1, and floats keep their values.
    pub fn as_kind(&self, PixelKind { dtype, channels }: PixelKind) -> Arc<Array> {
        let all = match (channels, dtype) {
            (1, DType::U8) => self.luma_u8(),
            (1, DType::U16) => self.luma_u16(),
            (1, _) => self.luma_f32(),
            (_, DType::U8) => self.rgba_u8(),
            (_, DType::U16) => self.rgba_u16(),
            _ => self.rgba_f32(),
        };
        let shape = PixelKind { dtype, channels }.shape(&self.size().shape());
        let kept = if all.shape() == shape { all } else { Arc::new(first_channels(&all, &shape)) };
        if dtype != DType::F16 {
            return kept;
        }
        Arc::new(Array::collect(&shape, kept.values::<f32>().iter().map(|&value| f16::from_f32(value))))
    }
}

fn first_channels(rgba: &Array, shape: &[usize]) -> Array {
    fn keep<T: Element, const N: usize>(rgba: &Array, shape: &[usize]) -> Array {
        Array::by_rows(shape, |y, row: &mut [T]| {
            let pixels = &rgba.values::<[T; 4]>()[y * shape[1]..];
            for (out, pixel) in row.as_chunks_mut::<N>().0.iter_mut().zip(pixels) {
                out.copy_from_slice(&pixel[..N]);
            }
        })
    }
    match (rgba.dtype(), shape[2]) {
        (DType::U8, 2) => keep::<u8, 2>(rgba, shape),
        (DType::U8, _) => keep::<u8, 3>(rgba, shape),
        (DType::U16, 2) => keep::<u16, 2>(rgba, shape),
        (DType::U16, _) => keep::<u16, 3>(rgba, shape),
        (_, 2) => keep::<f32, 2>(rgba, shape),
        _ => keep::<f32, 3>(rgba, shape),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_has_the_same_colour_in_every_kind() {
        let of = |picture: &Picture, kind: &str| {
            picture.as_kind(kind.parse().unwrap()).numbers().collect::<Vec<_>>()
        };
        let bytes = Picture::new(Array::collect(&[1, 1, 4], [255u8, 0, 51, 255]));
        assert_eq!(of(&bytes, "rgb-u8"), [255.0, 0.0, 51.0]);
        assert_eq!(of(&bytes, "rgba-u16"), [65_535.0, 0.0, 13_107.0, 65_535.0]);
        assert_eq!(of(&bytes, "rgb-f32"), [1.0, 0.0, 0.2f32.into()]);
        let light = Picture::new(Array::collect(&[1, 1], [-300.5f32]));
        assert_eq!(of(&light, "rgba-f16"), [-300.5, -300.5, -300.5, 1.0]);
        assert_eq!(of(&light, "rgb-u16"), [0.0; 3]);
    }
}
