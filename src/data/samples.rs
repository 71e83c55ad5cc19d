//! Pictures from the numbers that files hold, with a remark for whatever had to be changed.

use super::{Array, DType, Element, Picture, Size};
use crate::error::{Result, invalid};
use crate::measure::format;

impl Picture {
    /// The remark for a file of doubles.
    pub const NARROWED: &str = "its 64-bit floats are rounded to 32 bits";

    /// From interleaved grey, grey and alpha, RGB or RGBA.
    pub fn of_channels<T: Element>(size: Size, channels: usize, values: &[T], opaque: T) -> Result<Self> {
        if !(1..=4).contains(&channels) || values.len() != size.pixels() * channels {
            return Err(invalid!("its {} values do not fill {size} with {channels} channels", values.len()));
        }
        if channels == 1 {
            return Ok(Self::new(Array::collect(&size.shape(), values.iter().copied())));
        }
        let rgba = values.chunks_exact(channels).flat_map(|pixel| match *pixel {
            [grey, alpha] => [grey, grey, grey, alpha],
            _ => [pixel[0], pixel[1], pixel[2], pixel.get(3).copied().unwrap_or(opaque)],
        });
        Ok(Self::new(Array::collect(&[size.height, size.width, 4], rgba)))
    }

    /// Floats of light, whose white is 1. They keep their values.
    pub fn of_light(size: Size, channels: usize, values: &[f32]) -> Result<Self> {
        Self::of_floats_up_to(1.0, size, channels, values)
    }

    /// Floats in any unit. They keep their values.
    pub fn of_floats(size: Size, channels: usize, values: &[f32]) -> Result<Self> {
        Self::of_floats_up_to(Self::white_of(values), size, channels, values)
    }

    /// 1, unless most are above it: they are then taken for counts, of as many bits as they use.
    pub fn white_of(values: &[f32]) -> f32 {
        let bright = || values.iter().copied().filter(|&value| value.is_finite() && value > 1.0);
        let is_counts = 2 * bright().count() > values.len();
        if is_counts { full_scale(bright().fold(1.0, f32::max).into()) as f32 } else { 1.0 }
    }

    fn of_floats_up_to(white: f32, size: Size, channels: usize, values: &[f32]) -> Result<Self> {
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        let remark = values.iter().any(|value| !(0.0..=1.0).contains(value)).then(|| {
            let span = match finite().count() {
                0 => "are NaN or infinite".into(),
                count => {
                    let least = finite().fold(f32::MAX, f32::min);
                    let most = finite().fold(f32::MIN, f32::max);
                    let rest = if count < values.len() { ", and some are NaN or infinite" } else { "" };
                    format!("run from {} to {}{rest}", format::number(least.into()), format::number(most.into()))
                }
            };
            format!("its floats {span}: float inputs get them as they are, integer inputs and PNGs only 0 to {white}")
        });
        Ok(Self::of_channels(size, channels, values, 1.0)?.with_white(white).with_remark(remark))
    }

    /// As [`Self::of_floats`].
    pub fn of_doubles(size: Size, channels: usize, values: &[f64]) -> Result<Self> {
        let narrowed: Vec<f32> = values.iter().map(|&value| value as f32).collect();
        Ok(Self::of_floats(size, channels, &narrowed)?.with_remark(Some(Self::NARROWED.into())))
    }

    /// Raised by half their range if any is negative.
    pub fn of_signed(size: Size, channels: usize, values: &[i16]) -> Result<Self> {
        let lift = if values.iter().any(|&value| value < 0) { 0x8000 } else { 0 };
        let raised: Vec<u16> = values.iter().map(|&value| value as u16 ^ lift).collect();
        let remark = (lift > 0).then(|| "its signed values are raised by 32768".into());
        Ok(Self::of_channels(size, channels, &raised, u16::MAX)?.with_remark(remark))
    }

    /// With straight alpha, for one whose colours were stored multiplied by it. Where alpha is 0 they stay.
    pub fn unpremultiplied(self) -> Self {
        fn divided<T: Element>(pixels: &Array, opaque: f64, narrow: impl Fn(f64) -> T) -> Option<Array> {
            let share = |pixel: &[T]| {
                Some(pixel[3].into() / opaque)
                    .filter(|share| share.is_normal() && *share > 0.0 && *share != 1.0)
            };
            let all = || pixels.values::<T>().chunks_exact(4);
            let straight = all().flat_map(|pixel| {
                let colour =
                    |at: usize| share(pixel).map_or(pixel[at], |share| narrow(pixel[at].into() / share));
                [colour(0), colour(1), colour(2), pixel[3]]
            });
            all().any(|pixel| share(pixel).is_some()).then(|| Array::collect(pixels.shape(), straight))
        }
        if self.is_grey() {
            return self;
        }
        let straight = match self.pixels().dtype() {
            DType::U8 => divided(self.pixels(), 255.0, |value| value.round() as u8),
            DType::U16 => divided(self.pixels(), 65_535.0, |value| value.round() as u16),
            _ => divided(self.pixels(), 1.0, |value| value as f32),
        };
        let Some(pixels) = straight else { return self };
        let remark = "its colours are premultiplied, and are divided by their alpha";
        self.with_pixels(pixels).with_remark(Some(remark.into()))
    }

    /// Wide integers seldom use their range, so they are scaled by the bits that they do use.
    pub fn of_counts<T: Copy + Into<f64>>(size: Size, channels: usize, values: &[T]) -> Result<Self> {
        let numbers = || values.iter().map(|&value| value.into());
        let black = numbers().fold(0.0, f64::min);
        let span = full_scale(numbers().fold(0.0, f64::max) - black);
        let scaled: Vec<f32> = numbers().map(|value| ((value - black) / span) as f32).collect();
        let remark = format!("its integers are scaled so that {black} is black and {} white", black + span);
        Ok(Self::of_channels(size, channels, &scaled, 1.0)?.with_remark(Some(remark)))
    }
}

/// The greatest number of the fewest bits that hold `most`.
fn full_scale(most: f64) -> f64 {
    (most + 1.0).log2().ceil().max(1.0).exp2() - 1.0
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOUR: Size = Size { width: 4, height: 1 };

    #[test]
    fn a_few_bright_floats_are_kept_for_float_inputs_and_clamped_for_the_rest() {
        let picture = Picture::of_floats(FOUR, 1, &[-1.0, f32::NAN, 0.2, 900.0]).unwrap();
        assert_eq!(format!("{:?}", picture.luma_f32().values::<f32>()), "[-1.0, NaN, 0.2, 900.0]");
        assert_eq!(picture.luma_u8().bytes(), [0, 0, 51, 255]);
        assert!(picture.remarks()[0].contains("to 900, and some are NaN"));
        assert!(Picture::of_floats(FOUR, 1, &[0.0, 0.1, 0.2, 1.0]).unwrap().remarks().is_empty());
    }

    #[test]
    fn counts_are_scaled_by_the_bits_that_they_use() {
        let floats =
            Picture::of_floats(FOUR, 3, &[[0.0, 20.0, 128.0, 235.0].map(|grey| [grey; 3])].concat().concat());
        let floats = floats.unwrap();
        assert_eq!(floats.luma_u8().bytes(), [0, 20, 128, 235]);
        assert_eq!(floats.rgba_u8().bytes()[4..8], [20, 20, 20, 255]);
        let wide = Picture::of_counts(FOUR, 1, &[-95i32, 724, 3000, 4000]).unwrap();
        assert_eq!(wide.luma_u8().bytes(), [0, 51, 193, 255]);
    }
}
