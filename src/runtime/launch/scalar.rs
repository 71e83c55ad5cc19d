//! One number on its way into a kernel. It arrives as it was written, or is refused.

use std::collections::BTreeMap;

use super::{evaluate_real, evaluate_whole};
use crate::data::LARGEST_WHOLE;
use crate::error::{Result, invalid};

/// The type of a uniform's field, or of an argument.
#[derive(Clone, Copy)]
pub struct ScalarType {
    pub is_float: bool,
    pub is_signed: bool,
    pub bytes: usize,
}

impl ScalarType {
    /// An expression is rounded up for an integer. A plain number is left as it is.
    pub fn evaluate(self, term: &str, names: &BTreeMap<String, f64>) -> Result<f64> {
        if self.is_float || term.parse::<f64>().is_ok() {
            evaluate_real(term, names)
        } else {
            evaluate_whole(term, names)
        }
    }

    /// A float is rounded to its width. No other value may change.
    pub fn encode(self, value: f64) -> Result<Vec<u8>> {
        let stays_finite = |is_finite: bool| is_finite == value.is_finite();
        let (as_f16, as_f32) = (half::f16::from_f64(value), value as f32);
        let (fits, bytes) = match (self.is_float, self.bytes) {
            (true, 2) => (stays_finite(as_f16.is_finite()), as_f16.to_le_bytes().into()),
            (true, 4) => (stays_finite(as_f32.is_finite()), as_f32.to_le_bytes().into()),
            (true, _) => (true, value.to_le_bytes().into()),
            (false, bytes) => (self.holds_whole(value), (value as i128).to_le_bytes()[..bytes].into()),
        };
        if fits { Ok(bytes) } else { Err(invalid!("its type cannot hold {value}")) }
    }

    fn holds_whole(self, value: f64) -> bool {
        let span = 2f64.powi(8 * self.bytes as i32);
        let least = if self.is_signed { -span / 2.0 } else { 0.0 };
        // A signed 32-bit word also takes the unsigned range, since a packed colour needs all of its bits.
        let end = if self.is_signed && self.bytes != 4 { span / 2.0 } else { span };
        (least..end).contains(&value) && value.fract() == 0.0 && value.abs() <= LARGEST_WHOLE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_arrives_as_written_or_is_refused() {
        let sent = |is_float, bytes, term| {
            let scalar = ScalarType { is_float, is_signed: false, bytes };
            scalar.evaluate(term, &BTreeMap::new()).and_then(|value| scalar.encode(value)).ok()
        };
        assert_eq!(sent(false, 4, "0xff000001"), Some(vec![1, 0, 0, 255]));
        assert_eq!(sent(true, 8, "1.0 / 3"), Some((1f64 / 3.0).to_le_bytes().into()));
        for (is_float, bytes, term) in [
            (false, 4, "-1"),
            (false, 4, "2.5"),
            (false, 4, "0x100000000"),
            (false, 8, "9007199254740993"),
            (true, 2, "70000"),
        ] {
            assert_eq!(sent(is_float, bytes, term), None, "{term}");
        }
    }
}
