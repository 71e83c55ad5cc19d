//! Filters a picture in tiles that fit a core's cache, on all threads and with the widest vectors.
//!
//! A tile's values are one flat row after another, with a margin all round. A filter along either axis is then
//! the same loop with another step. It leaves the margin out, so that after one filter each way the first value is
//! that of the tile's first pixel.

use std::ops::{Add, Mul};

use rayon::prelude::*;

use crate::cpu::{Isa, with_isa};
use crate::data::{Array, DType};

/// Without their margins.
const TILE_WIDTH: usize = 252;
const TILE_HEIGHT: usize = 72;
/// This many sums stay in registers while a filter's taps are added to them.
const LANES: usize = 32;

pub struct Tile {
    left: usize,
    top: usize,
    margin: usize,
    /// These two count the margins too.
    pitch: usize,
    rows: usize,
}

/// A plane of this shape, of which `work` makes one tile at a time. It may look `margin` pixels beyond a tile.
pub fn map(shape: &[usize], margin: usize, work: impl Fn(&Tile) -> Vec<f32> + Sync) -> Array {
    let width = shape[1];
    let mut map = Array::to_overwrite(DType::F32, shape);
    let bands = map.values_mut::<f32>().par_chunks_mut(TILE_HEIGHT * width).enumerate();
    bands.for_each(|(index, band)| {
        for left in (0..width).step_by(TILE_WIDTH) {
            let columns = TILE_WIDTH.min(width - left);
            let pitch = columns.max(LANES) + 2 * margin;
            let rows = band.len() / width + 2 * margin;
            let values = work(&Tile { left, top: index * TILE_HEIGHT, margin, pitch, rows });
            for (out, row) in band.chunks_mut(width).zip(values.chunks(pitch)) {
                out[left..][..columns].copy_from_slice(&row[..columns]);
            }
        }
    });
    map
}

impl Tile {
    /// The values of an f32 plane under the tile and its margin. Beyond the plane's edges, those are repeated.
    pub fn cut(&self, plane: &Array) -> Vec<f32> {
        let width = plane.row_len();
        let first = self.left.saturating_sub(self.margin);
        let end = width.min(self.left + self.pitch - self.margin);
        let mut values = Vec::with_capacity(self.pitch * self.rows);
        for row in 0..self.rows {
            let y = (self.top + row).saturating_sub(self.margin).min(plane.rows() - 1);
            let part = &plane.values::<f32>()[y * width..][first..end];
            values.resize(row * self.pitch + self.margin.saturating_sub(self.left), part[0]);
            values.extend_from_slice(part);
            values.resize((row + 1) * self.pitch, part[part.len() - 1]);
        }
        values
    }

    pub fn across<T: Float>(&self, values: &[T], weights: &[T]) -> Vec<T> {
        self.filter(values, weights, 1)
    }

    pub fn down<T: Float>(&self, values: &[T], weights: &[T]) -> Vec<T> {
        self.filter(values, weights, self.pitch)
    }

    pub fn both_ways<T: Float>(&self, values: &[T], weights: &[T]) -> Vec<T> {
        self.down(&self.across(values, weights), weights)
    }

    /// The weights are an odd number, and reach no further than the margin.
    fn filter<T: Float>(&self, values: &[T], weights: &[T], step: usize) -> Vec<T> {
        let mut filtered = vec![T::default(); values.len() - 2 * self.margin * step];
        let values = &values[(self.margin - weights.len() / 2) * step..];
        let last = filtered.len() - LANES;
        with_isa!(Isa::detect(), {
            for start in (0..filtered.len()).step_by(LANES).map(|start| start.min(last)) {
                let mut sums = [T::default(); LANES];
                for (tap, &weight) in weights.iter().enumerate() {
                    let taps = &values[start + tap * step..][..LANES];
                    for lane in 0..LANES {
                        sums[lane] = sums[lane] + weight * taps[lane];
                    }
                }
                filtered[start..][..LANES].copy_from_slice(&sums);
            }
        });
        filtered
    }
}

pub trait Float: Copy + Default + Add<Output = Self> + Mul<Output = Self> {}
impl Float for f32 {}
impl Float for f64 {}

/// Combines equally long series value by value. It is vectorised if `combine` is inlined and has no branch.
#[inline(always)]
pub fn each<From: Float, To: Float, const N: usize>(
    series: [&[From]; N],
    combine: impl Fn([From; N]) -> To,
) -> Vec<To> {
    let length = series[0].len();
    let mut combined = vec![To::default(); length];
    with_isa!(Isa::detect(), {
        // With these in locals, the compiler sees that no store changes them.
        let (mut series, combine) = (series, combine);
        for values in &mut series {
            *values = &values[..length];
        }
        let combined = &mut combined[..length];
        for at in 0..length {
            let mut values = [From::default(); N];
            for index in 0..N {
                values[index] = series[index][at];
            }
            combined[at] = combine(values);
        }
    });
    combined
}

/// The mean of a plane, without the pixels that are nearer to an edge than `margin`.
pub fn mean(plane: &Array, margin: usize) -> f64 {
    let width = plane.row_len();
    let rows = plane.values::<f32>().par_chunks(width).take(plane.rows() - margin).skip(margin);
    let sum_of = |row: &[f32]| row[margin..width - margin].iter().map(|&value| f64::from(value)).sum::<f64>();
    let sums: Vec<f64> = rows.map(sum_of).collect();
    sums.iter().sum::<f64>() / (sums.len() * (width - 2 * margin)) as f64
}
