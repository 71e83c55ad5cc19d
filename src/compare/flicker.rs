//! Flicker: how wrong the change from one frame to the next is.
//!
//! That equals the change of the error. So an error that stays where it is does not flicker, however large it is.

use std::sync::Arc;

use rayon::prelude::*;

use crate::data::{Array, DType, Element};

const LANES: usize = 16;

/// The signed errors of one frame's outputs, kept until the next frame.
pub struct Errors(Vec<Array>);

impl Errors {
    /// Each pair is an output and the right one. A list, whose length may differ, has no errors to follow.
    pub fn of(pairs: &[[Arc<Array>; 2]]) -> Self {
        let alike = pairs.iter().filter(|[got, want]| got.shape() == want.shape());
        let errors = alike.map(|[got, want]| match want.dtype() {
            DType::U8 => less::<u8>(got, want),
            DType::U16 => less::<u16>(got, want),
            DType::U32 => less::<u32>(got, want),
            DType::I32 => less::<i32>(got, want),
            DType::F16 => less::<half::f16>(got, want),
            DType::F32 => less::<f32>(got, want),
        });
        Self(errors.collect())
    }

    /// The RMS of the change since `earlier`, in the output where it is largest.
    pub fn flicker_since(&self, earlier: &Self) -> Option<f64> {
        let alike = self.0.iter().zip(&earlier.0).filter(|(now, then)| now.shape() == then.shape());
        alike.map(|(now, then)| rms_change(now, then)).filter(|rms| rms.is_finite()).reduce(f64::max)
    }
}

fn less<T: Element>(got: &Array, want: &Array) -> Array {
    let [got_values, want_values] = [got, want].map(Array::values::<T>);
    Array::by_rows(
        want.shape(),
        #[inline(always)]
        |y, row: &mut [f32]| {
            let pairs = got_values[y * row.len()..].iter().zip(&want_values[y * row.len()..]);
            row.iter_mut()
                .zip(pairs)
                .for_each(|(out, (&got, &want))| *out = (got.into() - want.into()) as f32);
        },
    )
}

/// An alpha that never flickers is left out, since it would flatter the colours.
fn rms_change(now: &Array, then: &Array) -> f64 {
    let squares_of = |(now, then): (&[f32], &[f32])| {
        let mut lanes = [0.0; LANES];
        for (now, then) in now.chunks(LANES).zip(then.chunks(LANES)) {
            for ((sum, now), then) in lanes.iter_mut().zip(now).zip(then) {
                *sum += f64::from(now - then).powi(2);
            }
        }
        lanes
    };
    let parts = now.values().par_chunks(LANES << 10).zip(then.values().par_chunks(LANES << 10));
    let squares = parts.map(squares_of).collect::<Vec<_>>().concat();
    let has_a_steady_alpha =
        matches!(now.shape(), [_, _, 4]) && squares.iter().skip(3).step_by(4).all(|&sum| sum == 0.0);
    let count = now.values::<f32>().len() as f64 * if has_a_steady_alpha { 0.75 } else { 1.0 };
    (squares.iter().sum::<f64>() / count).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_error_does_not_flicker_and_an_opaque_alpha_flatters_nothing() {
        let picture = |level: u8| Arc::new(Array::collect(&[5, 7, 4], [level, level, level, 255].repeat(35)));
        let errors = |got, want| Errors::of(&[[picture(got), picture(want)]]);
        assert_eq!(errors(59, 50).flicker_since(&errors(19, 10)), Some(0.0));
        assert_eq!(errors(48, 50).flicker_since(&errors(12, 10)), Some(4.0));
    }
}
