//! The texture formats that shaders may use, and the conversion between their texels and an array's pixels.

use half::f16;
use wgpu::naga::{ScalarKind, StorageFormat};
use wgpu::{TextureFormat, TextureSampleType};

use crate::data::{DType, POISON, PixelKind};

macro_rules! formats {
    ($($name:ident $(: $dtype:ident * $channels:literal)?),* $(,)?) => {
        /// A format without an element type can only be scratch memory.
        const FORMATS: &[(TextureFormat, StorageFormat, Option<PixelKind>)] =
            &[$((TextureFormat::$name, StorageFormat::$name, formats!(@kind $($dtype $channels)?))),*];
    };
    (@kind) => { None };
    (@kind $dtype:ident $channels:literal) => { Some(PixelKind { dtype: DType::$dtype, channels: $channels }) };
}

formats! {
    R8Unorm: U8 * 1, Rg8Unorm: U8 * 2, Rgba8Unorm: U8 * 4, R8Uint: U8 * 1, Rg8Uint: U8 * 2, Rgba8Uint: U8 * 4,
    R16Unorm: U16 * 1, Rg16Unorm: U16 * 2, Rgba16Unorm: U16 * 4, R16Uint: U16 * 1, Rg16Uint: U16 * 2, Rgba16Uint: U16 * 4,
    R16Float: F16 * 1, Rg16Float: F16 * 2, Rgba16Float: F16 * 4, R32Float: F32 * 1, Rg32Float: F32 * 2, Rgba32Float: F32 * 4,
    R32Uint: U32 * 1, Rg32Uint: U32 * 2, Rgba32Uint: U32 * 4, R32Sint: I32 * 1, Rg32Sint: I32 * 2, Rgba32Sint: I32 * 4,
    R8Snorm, Rg8Snorm, Rgba8Snorm, R8Sint, Rg8Sint, Rgba8Sint, R16Sint, Rg16Sint, Rgba16Sint,
    R16Snorm, Rg16Snorm, Rgba16Snorm, Rgb10a2Unorm, Rgb10a2Uint, Rg11b10Ufloat,
}

/// The format's name as WGSL writes it.
pub fn name(format: TextureFormat) -> String {
    format!("{format:?}").to_lowercase()
}

pub fn all() -> impl Iterator<Item = TextureFormat> {
    FORMATS.iter().map(|(format, ..)| *format)
}

pub fn of_storage(declared: StorageFormat) -> Option<TextureFormat> {
    FORMATS.iter().find(|(_, storage, _)| *storage == declared).map(|(format, ..)| *format)
}

pub fn as_storage(format: TextureFormat) -> Option<StorageFormat> {
    FORMATS.iter().find(|(known, ..)| *known == format).map(|(_, storage, _)| *storage)
}

pub fn kind(format: TextureFormat) -> Option<PixelKind> {
    FORMATS.iter().find(|(known, ..)| *known == format)?.2
}

/// The kind of number that a shader reads from a texture of this format.
pub fn scalar(format: TextureFormat) -> ScalarKind {
    match format.sample_type(None, None) {
        Some(TextureSampleType::Uint) => ScalarKind::Uint,
        Some(TextureSampleType::Sint) => ScalarKind::Sint,
        _ => ScalarKind::Float,
    }
}

/// The format that holds an array's values as they are. No format has three channels.
pub fn holding(array: PixelKind, read_as: ScalarKind) -> Option<TextureFormat> {
    let padded = PixelKind { channels: array.channels.next_power_of_two(), ..array };
    all().find(|&format| kind(format) == Some(padded) && scalar(format) == read_as)
}

/// Moves one row of pixels between an array and a texture, as a sampler or a store would convert them.
#[derive(Clone, Copy)]
pub struct Conversion {
    pub from: PixelKind,
    pub to: PixelKind,
    /// The shader sees floats, so 8- and 16-bit integers stand for 0 to 1.
    pub is_normalised: bool,
}

impl Conversion {
    /// A pixel that is still poison is left as it is in `out`.
    pub fn row(&self, row: &[u8], out: &mut [u8]) {
        let Self { from, to, .. } = *self;
        if from == to {
            return out.copy_from_slice(&row[..out.len()]);
        }
        let [from_size, to_size] = [from, to].map(|kind| kind.dtype.size());
        let mut opaque = [0; 4];
        self.write(1.0, &mut opaque[..to_size]);
        let pixels =
            row.chunks_exact(from_size * from.channels).zip(out.chunks_exact_mut(to_size * to.channels));
        if (from.dtype, to.dtype, from.channels + to.channels) == (DType::U8, DType::U8, 7) {
            // Bytes between three and four channels are the usual case. It has a fast path, since it is timed.
            return pixels.filter(|(pixel, _)| *pixel != POISON.to_ne_bytes()).for_each(|(pixel, out)| {
                out[..3].copy_from_slice(&pixel[..3]);
                out[3..].fill(opaque[0]);
            });
        }
        for (pixel, out) in pixels.filter(|(pixel, _)| !pixel.starts_with(&POISON.to_ne_bytes())) {
            for (channel, out) in out.chunks_exact_mut(to_size).enumerate() {
                let is_grey = from.channels == 1 && channel < 3;
                match pixel.chunks_exact(from_size).nth(if is_grey { 0 } else { channel }) {
                    Some(element) if from.dtype == to.dtype => out.copy_from_slice(element),
                    Some(element) => self.write(self.read(element), out),
                    None if channel == 3 => out.copy_from_slice(&opaque[..to_size]),
                    None => out.fill(0),
                }
            }
        }
    }

    fn full_scale(&self, dtype: DType) -> f64 {
        match dtype {
            DType::U8 if self.is_normalised => 255.0,
            DType::U16 if self.is_normalised => 65_535.0,
            _ => 1.0,
        }
    }

    fn read(&self, element: &[u8]) -> f64 {
        let value: f64 = match self.from.dtype {
            DType::U8 => element[0].into(),
            DType::U16 => bytemuck::pod_read_unaligned::<u16>(element).into(),
            DType::U32 => bytemuck::pod_read_unaligned::<u32>(element).into(),
            DType::I32 => bytemuck::pod_read_unaligned::<i32>(element).into(),
            DType::F16 => bytemuck::pod_read_unaligned::<f16>(element).into(),
            DType::F32 => bytemuck::pod_read_unaligned::<f32>(element).into(),
        };
        value / self.full_scale(self.from.dtype)
    }

    fn write(&self, value: f64, out: &mut [u8]) {
        let whole = (value * self.full_scale(self.to.dtype)).round();
        match self.to.dtype {
            DType::U8 => out[0] = whole as u8,
            DType::U16 => out.copy_from_slice(&(whole as u16).to_ne_bytes()),
            DType::U32 => out.copy_from_slice(&(whole as u32).to_ne_bytes()),
            DType::I32 => out.copy_from_slice(&(whole as i32).to_ne_bytes()),
            DType::F16 => out.copy_from_slice(&f16::from_f64(value).to_ne_bytes()),
            DType::F32 => out.copy_from_slice(&(value as f32).to_ne_bytes()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(from: &str, row: &[u8], to: &str, length: usize) -> Vec<u8> {
        let mut out = vec![9; length];
        Conversion { from: from.parse().unwrap(), to: to.parse().unwrap(), is_normalised: true }
            .row(row, &mut out);
        out
    }

    #[test]
    fn channels_are_padded_dropped_or_spread_and_bytes_stand_for_the_unit_range() {
        assert_eq!(convert("rgb-u8", &[1, 2, 3], "rgba-u8", 4), [1, 2, 3, 255]);
        assert_eq!(
            convert("rgba-u8", &[[1, 2, 3, 4], POISON.to_ne_bytes()].concat(), "rgb-u8", 6),
            [1, 2, 3, 9, 9, 9]
        );
        assert_eq!(convert("f32", &0.2f32.to_ne_bytes(), "rgba-u8", 4), [51, 51, 51, 255]);
        assert_eq!(
            convert("rg-f16", bytemuck::cast_slice(&[f16::from_f32(0.5); 2]), "f32", 4),
            0.5f32.to_ne_bytes()
        );
    }
}
