//! How many of its 16 bits an array uses. Cameras and scanners store 10, 12 and 14 bits so.

use super::{Array, DType};

pub const DEPTHS: [u32; 5] = [8, 10, 12, 14, 16];

impl Array {
    /// Its greatest finite value, without any alpha.
    pub fn brightest(&self) -> f64 {
        let has_alpha = matches!(self.shape(), [_, _, 4]);
        let colours = self.numbers().enumerate().filter(|(index, _)| !has_alpha || index % 4 != 3);
        colours.map(|(_, value)| value).filter(|value| value.is_finite()).fold(0.0, f64::max)
    }

    /// The least of [`DEPTHS`] that holds it. All 16 for another type, and for black, which shows nothing.
    pub fn used_bits(&self) -> u32 {
        if self.dtype() != DType::U16 {
            return u16::BITS;
        }
        let used = match self.shape() {
            [_, _, 4] => self.values::<[u16; 4]>().iter().fold(0, |used, [r, g, b, _]| used | r | g | b),
            _ => self.values::<u16>().iter().fold(0, |used, value| used | value),
        };
        DEPTHS.into_iter().find(|&depth| used > 0 && u32::from(used) >> depth == 0).unwrap_or(u16::BITS)
    }
}
