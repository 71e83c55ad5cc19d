//! Picks each tile's strongest gradient points. This is preparation, and is never timed.

use super::POINTS;
use crate::data::{Array, DType};

/// Magnitudes are in sixteenths of a grey level.
const MAGNITUDE_SCALE: f32 = 16.0;

/// Weaker gradients are a sensor's grain, and would all match each other.
const NOISE_FLOOR: u16 = 10;

pub struct Points {
    /// u32 `[sets, 60, 2]`: angle and magnitude.
    pub polar: Array,
    /// u16 `[sets, 60, 2]`: x and y.
    pub places: Array,
    pub counts: Array,
}

pub fn strongest(luma: &Array, tile: usize) -> Points {
    let height = luma.rows();
    let width = luma.row_len();
    let pixels = luma.bytes();
    let columns = width.div_ceil(tile);
    let sets = columns * height.div_ceil(tile);
    let mut points = Points {
        polar: Array::zeroed(DType::U32, &[sets, POINTS, 2]),
        places: Array::zeroed(DType::U16, &[sets, POINTS, 2]),
        counts: Array::zeroed(DType::U32, &[sets]),
    };
    let peaks = peaks(pixels, width);
    let mut found = vec![0u32; tile * tile + 1];
    for set in 0..sets {
        let left = set % columns * tile;
        let top = set / columns * tile;
        let mut count = 0;
        for y in top..(top + tile).min(height) {
            for (x, &strength) in peaks[y * width..][left..(left + tile).min(width)].iter().enumerate() {
                // Strongest first, and then by place, so that the choice is the same every time.
                found[count] = (u32::from(!strength) << 16) | ((y - top) * tile + x) as u32;
                count += usize::from(strength > NOISE_FLOOR);
            }
        }
        if count > POINTS {
            found[..count].select_nth_unstable(POINTS);
        }
        let chosen = &mut found[..count.min(POINTS)];
        chosen.sort_unstable();
        points.counts.values_mut()[set] = chosen.len() as u32;
        for (slot, &key) in (set * POINTS..).zip(&*chosen) {
            let x = left + (key & 0xffff) as usize % tile;
            let y = top + (key & 0xffff) as usize / tile;
            let rise = |step: usize| {
                f32::from(pixels[y * width + x + step]) - f32::from(pixels[y * width + x - step])
            };
            let across = rise(1);
            let down = rise(width);
            let angle = (down.atan2(across) / std::f32::consts::TAU * 256.0).round() as i32 & 255;
            points.polar.values_mut()[slot] = [angle as u32, (across.hypot(down) * MAGNITUDE_SCALE) as u32];
            points.places.values_mut()[slot] = [x as u16, y as u16];
        }
    }
    points
}

/// The gradient's strength where it is greater than at the four neighbours, and zero elsewhere.
fn peaks(pixels: &[u8], width: usize) -> Vec<u16> {
    let strength = over_neighbours(pixels, width, |[left, right, above, below], _| {
        u16::from(left.abs_diff(right)) + u16::from(above.abs_diff(below))
    });
    over_neighbours(
        &strength,
        width,
        |[left, right, above, below], own| {
            if own > left.max(above) && own >= right.max(below) { own } else { 0 }
        },
    )
}

/// Zero along the border.
fn over_neighbours<T: Copy>(values: &[T], width: usize, combine: impl Fn([T; 4], T) -> u16) -> Vec<u16> {
    let mut result = vec![0; values.len()];
    for (out, rows) in result.chunks_exact_mut(width).skip(1).zip(values.windows(3 * width).step_by(width)) {
        let level = rows[width..2 * width].windows(3);
        let upright = rows[1..].iter().zip(&rows[2 * width + 1..]);
        for (out, (level, (&above, &below))) in out[1..].iter_mut().zip(level.zip(upright)) {
            *out = combine([level[0], level[2], above, below], level[1]);
        }
    }
    result
}
