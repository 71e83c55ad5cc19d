//! The errors of whole rows, in vectors and on every thread.

use rayon::prelude::*;

use crate::cpu::{Isa, with_isa};
use crate::data::{DType, Element};

const LANES: usize = 16;
/// Less is compared before another thread has woken.
const SHARED_BYTES: usize = 128 << 10;

/// What one row's errors come to. Unless `squares` is finite, the rest says only whether any may differ.
#[derive(Clone, Copy, Default)]
pub struct RowErrors {
    pub differing: usize,
    pub largest: f64,
    pub squares: f64,
    /// All are finite, and within the tolerance.
    pub are_allowed: bool,
}

impl RowErrors {
    /// Each row is the bytes of a result and of the reference's. `allows` judges a row by its number.
    pub fn of_each<T: Element>(rows: &[(&[u8], &[u8])], allows: impl Fn(usize) -> bool + Sync) -> Vec<Self> {
        let isa = Isa::detect();
        let row_bytes = rows.first().map_or(0, |(row, _)| row.len()).max(1);
        let of_row = |(y, &(got, want)): (usize, &(&[u8], &[u8]))| {
            if got == want {
                return Self::default();
            }
            let errors = match T::DTYPE {
                DType::U8 => with_isa!(isa, Self::of_bytes(got, want)),
                _ => with_isa!(isa, Self::of::<T>(bytemuck::cast_slice(got), bytemuck::cast_slice(want))),
            };
            Self { are_allowed: errors.squares.is_finite() && allows(y), ..errors }
        };
        rows.par_iter().enumerate().with_min_len(SHARED_BYTES.div_ceil(row_bytes)).map(of_row).collect()
    }

    #[inline(always)]
    fn of<T: Element>(got: &[T], want: &[T]) -> Self {
        let mut lanes = Lanes::default();
        let [(got, got_rest), (want, want_rest)] = [got, want].map(<[T]>::as_chunks::<LANES>);
        for (got, want) in got.iter().zip(want) {
            lanes.take_in(got, want);
        }
        lanes.take_in(got_rest, want_rest);
        Self {
            differing: lanes.differing.iter().sum::<u64>() as usize,
            largest: lanes.largest.into_iter().fold(0.0, f64::max),
            squares: lanes.squares.iter().sum(),
            are_allowed: false,
        }
    }

    /// Whole numbers fill a vector four times better than f64s, and their sums are as exact.
    #[inline(always)]
    fn of_bytes(got: &[u8], want: &[u8]) -> Self {
        /// So many squares fit 32 bits, and their count 16.
        const PART: usize = 1 << 15;
        let mut all = Self::default();
        for (got, want) in got.chunks(PART).zip(want.chunks(PART)) {
            let errors = || got.iter().zip(want).map(|(got, want)| got.abs_diff(*want));
            all.differing +=
                usize::from(errors().fold(0u16, |count, error| count.wrapping_add((error > 0).into())));
            all.largest = all.largest.max(errors().fold(0, u8::max).into());
            all.squares += f64::from(
                errors().fold(0u32, |sum, error| sum.wrapping_add(u32::from(error).wrapping_pow(2))),
            );
        }
        all
    }

    /// The index of the first element that has the largest error.
    pub fn place_of_largest<T: Element>(&self, got: &[u8], want: &[u8]) -> usize {
        let mut pairs = bytemuck::cast_slice::<_, T>(got).iter().zip(bytemuck::cast_slice::<_, T>(want));
        pairs.position(|(&got, &want)| error(got, want) == self.largest).unwrap_or(0)
    }
}

#[derive(Default)]
struct Lanes {
    differing: [u64; LANES],
    largest: [f64; LANES],
    squares: [f64; LANES],
}

impl Lanes {
    #[inline(always)]
    fn take_in<T: Element>(&mut self, got: &[T], want: &[T]) {
        for (lane, (&got, &want)) in (0..LANES).zip(got.iter().zip(want)) {
            let error = error(got, want);
            self.differing[lane] += u64::from(error != 0.0);
            self.largest[lane] = if error > self.largest[lane] { error } else { self.largest[lane] };
            self.squares[lane] += error * error;
        }
    }
}

#[inline(always)]
fn error<T: Element>(got: T, want: T) -> f64 {
    (got.into() - want.into()).abs()
}
