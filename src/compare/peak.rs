//! The full scale of data that uses only some of its 16 bits. The container's would flatter every score.

use crate::data::{Array, DEPTHS};

/// The least full scale, from that of `bits` up, that holds the right output. `nominal` is that of all 16.
pub fn peak_of(want: &Array, nominal: f64, bits: u32) -> f64 {
    if bits == u16::BITS {
        return nominal;
    }
    let brightest = want.brightest();
    let scale = |bits: u32| nominal * f64::from((1 << bits) - 1) / f64::from(u16::MAX);
    // A filter may overshoot its input a little, and its output is no deeper for that.
    let holds = |depth: &u32| brightest <= scale(*depth) * if *depth == bits { 2.0 } else { 1.0 };
    DEPTHS.into_iter().filter(|&depth| depth >= bits).find(holds).map_or(nominal, scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_is_the_datas_own_unless_the_output_is_deeper() {
        let peak = |brightest: u16, bits| peak_of(&Array::collect(&[1, 1], [brightest]), 65_535.0, bits);
        assert_eq!(
            [peak(3, 10), peak(1100, 10), peak(4092, 10), peak(65_472, 10)],
            [1023.0, 1023.0, 4095.0, 65_535.0]
        );
        assert_eq!([peak(3, 14), peak(3, 16)], [16_383.0, 65_535.0]);
    }
}
