//! Picks each tile's strongest gradient points. This is preparation, and is never timed.

use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rayon::prelude::*;

use super::POINTS;
use crate::cpu::{Isa, with_isa};
use crate::data::{Array, DType};

/// Magnitudes are in sixteenths of a grey level.
const MAGNITUDE_SCALE: f32 = 16.0;

/// Weaker gradients are a sensor's grain, and would all match each other.
const NOISE_FLOOR: u16 = 10;
/// Most runs of so many pixels have no peak, and are passed over at once.
const RUN: usize = 8;

#[derive(Clone)]
pub struct Points {
    /// u32 `[sets, 60, 2]`: angle and magnitude.
    pub polar: Arc<Array>,
    /// u16 `[sets, 60, 2]`: x and y.
    pub places: Arc<Array>,
    pub counts: Arc<Array>,
}

/// The last picture's points, since one frame's picture is the next one's previous.
#[derive(Default)]
pub struct Recent(Mutex<Option<(Weak<Array>, usize, Points)>>);

impl Recent {
    pub fn strongest(&self, luma: &Arc<Array>, tile: usize) -> Points {
        let last = self.0.lock().take();
        let last = last.filter(|(known, side, _)| known.as_ptr() == Arc::as_ptr(luma) && *side == tile);
        let points = last.map_or_else(|| strongest(luma, tile), |(.., points)| points);
        *self.0.lock() = Some((Arc::downgrade(luma), tile, points.clone()));
        points
    }
}

fn strongest(luma: &Array, tile: usize) -> Points {
    let columns = luma.row_len().div_ceil(tile);
    let sets = columns * luma.rows().div_ceil(tile);
    let mut polar = Array::zeroed(DType::U32, &[sets, POINTS, 2]);
    let mut places = Array::zeroed(DType::U16, &[sets, POINTS, 2]);
    let mut counts = Array::zeroed(DType::U32, &[sets]);
    let bands = (
        polar.values_mut::<[[u32; 2]; POINTS]>().par_chunks_mut(columns),
        places.values_mut::<[[u16; 2]; POINTS]>().par_chunks_mut(columns),
        counts.values_mut::<u32>().par_chunks_mut(columns),
    );
    bands.into_par_iter().enumerate().for_each(|(row, (polar, places, counts))| {
        let band = Band::new(luma, row * tile, tile);
        let mut keys = vec![0; tile * tile + 1];
        for (column, count) in counts.iter_mut().enumerate() {
            for (x, y) in band.strongest(column * tile, &mut keys) {
                polar[column][*count as usize] = gradient(luma, x, y);
                places[column][*count as usize] = [x as u16, y as u16];
                *count += 1;
            }
        }
    });
    Points { polar: polar.into(), places: places.into(), counts: counts.into() }
}

/// The peaks in one row of tiles.
struct Band {
    width: usize,
    tile: usize,
    rows: Range<usize>,
    /// From the row `first` on.
    peaks: Vec<u16>,
    first: usize,
}

impl Band {
    fn new(luma: &Array, top: usize, tile: usize) -> Self {
        let width = luma.row_len();
        // A peak depends on the pixels up to two rows away.
        let [first, end] = [top.saturating_sub(2), luma.rows().min(top + tile + 2)];
        let peaks = with_isa!(Isa::detect(), peaks(&luma.bytes()[first * width..end * width], width));
        Self { width, tile, rows: top..luma.rows().min(top + tile), peaks, first }
    }

    /// The places of the points in the tile that begins at `left`. `keys` is room to work in.
    fn strongest(&self, left: usize, keys: &mut [u32]) -> impl Iterator<Item = (usize, usize)> {
        let mut count = 0;
        for (row, y) in self.rows.clone().enumerate() {
            let peaks = &self.peaks[(y - self.first) * self.width..][left..self.width.min(left + self.tile)];
            let runs = (0..).step_by(RUN).zip(peaks.chunks(RUN));
            for (start, run) in runs.filter(|(_, run)| run.as_array() != Some(&[0; RUN])) {
                for (column, &strength) in (start..).zip(run) {
                    // Strongest first, and then by place, so that the choice is the same every time.
                    keys[count] = (u32::from(!strength) << 16) | ((row << 8) | column) as u32;
                    count += usize::from(strength > 0);
                }
            }
        }
        if count > POINTS {
            keys[..count].select_nth_unstable(POINTS);
        }
        let chosen = &mut keys[..count.min(POINTS)];
        chosen.sort_unstable();
        chosen
            .iter()
            .map(move |&key| (left + (key & 255) as usize, self.rows.start + (key >> 8 & 255) as usize))
    }
}

/// Its angle and its magnitude.
fn gradient(luma: &Array, x: usize, y: usize) -> [u32; 2] {
    let (pixels, at) = (luma.bytes(), y * luma.stride() + x);
    let [across, down] =
        [1, luma.stride()].map(|step| f32::from(pixels[at + step]) - f32::from(pixels[at - step]));
    let angle = (down.atan2(across) / std::f32::consts::TAU * 256.0).round() as i32 & 255;
    [angle as u32, (across.hypot(down) * MAGNITUDE_SCALE) as u32]
}

/// The gradient's strength where it is over the floor and greater than at the four neighbours, and zero elsewhere.
#[inline(always)]
fn peaks(pixels: &[u8], width: usize) -> Vec<u16> {
    let strength = over_neighbours(pixels, width, |[left, right, above, below], _| {
        u16::from(left.abs_diff(right)) + u16::from(above.abs_diff(below))
    });
    over_neighbours(&strength, width, |[left, right, above, below], own| {
        if (own > left.max(above).max(NOISE_FLOOR)) & (own >= right.max(below)) { own } else { 0 }
    })
}

/// Zero along the border.
#[inline(always)]
fn over_neighbours<T: Copy>(values: &[T], width: usize, combine: impl Fn([T; 4], T) -> u16) -> Vec<u16> {
    let mut result = vec![0; values.len()];
    for (out, rows) in result.chunks_exact_mut(width).skip(1).zip(values.windows(3 * width).step_by(width)) {
        let inner = width.saturating_sub(2);
        let from = |start: usize| rows.get(start..start + inner).unwrap_or_default();
        let (left, own, right) = (from(width), from(width + 1), from(width + 2));
        let level = left.iter().zip(own).zip(right);
        let upright = from(1).iter().zip(from(2 * width + 1));
        for ((out, ((&left, &own), &right)), (&above, &below)) in out[1..].iter_mut().zip(level).zip(upright)
        {
            *out = combine([left, right, above, below], own);
        }
    }
    result
}
