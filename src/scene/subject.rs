//! The balloon scene. It is painted once; a frame only moves whole pixels and adds grain.

use std::sync::Arc;

use rayon::prelude::*;

use super::landscape::{Column, RUN, balloon};
use crate::data::{Array, Cutout, Size};

/// Frames after which the balloon's path repeats.
const PERIOD: usize = 600;

pub struct Subject {
    size: Size,
    landscape: Vec<[u8; 4]>,
    sprite: Vec<[u8; 4]>,
    sprite_size: Size,
    /// What the sprite leaves uncovered.
    background: Arc<Array>,
    /// 0 to 3 in each colour byte, as a sensor would add.
    grain: Vec<[u8; 4]>,
}

impl Subject {
    pub fn new(size: Size) -> Self {
        let columns: Vec<Column> =
            (0..size.width).map(|x| Column::new(x as f32 / size.width as f32)).collect();
        let pixel = 1.0 / size.height as f32;
        let mut landscape = vec![[0; 4]; size.pixels()];
        landscape.par_chunks_mut(RUN * size.width).enumerate().for_each(|(index, band)| {
            for (x, column) in columns.iter().enumerate() {
                for (out, [r, g, b]) in
                    band[x..].iter_mut().step_by(size.width).zip(column.colours(index * RUN, pixel))
                {
                    *out = [r as u8, g as u8, b as u8, u8::MAX];
                }
            }
        });

        let radius = 0.21 * size.height.min(size.width) as f32;
        let sprite_size =
            Size { width: (2.0 * radius).ceil() as usize, height: (2.8 * radius).ceil() as usize };
        let sprite = (0..sprite_size.pixels()).into_par_iter().map(|index| {
            let x = (index % sprite_size.width) as f32;
            let y = (index / sprite_size.width) as f32;
            let samples = [(0.125, 0.375), (0.625, 0.125), (0.875, 0.625), (0.375, 0.875)];
            let covered = samples
                .into_iter()
                .filter_map(|(dx, dy)| balloon((x + dx) / radius - 1.0, (y + dy) / radius - 1.0));
            // Premultiplied by its coverage.
            covered
                .fold([0.0; 4], |[r, g, b, a], colour| {
                    [r + colour[0], g + colour[1], b + colour[2], a + 255.0]
                })
                .map(|sum: f32| (sum / 4.0) as u8)
        });

        let mut random = fastrand::Rng::with_seed(1);
        let grain =
            (0..size.width + 4096).map(|_| random.u8(..4)).map(|level| [level, level, level, 0]).collect();
        let sprite: Vec<[u8; 4]> = sprite.collect();
        let uncovered = sprite.iter().map(|pixel| 1.0 - f32::from(pixel[3]) / 255.0);
        let background = Arc::new(Array::collect(&sprite_size.shape(), uncovered));
        Self { size, landscape, sprite, sprite_size, background, grain }
    }

    pub fn picture(&self, index: usize) -> Array {
        let Size { width, height } = self.size;
        let panned = index % width * self.pan_speed() % width;
        let [left, top] = self.corner(index);
        let mut random = fastrand::Rng::with_seed(index as u64);
        let grain_starts: Vec<usize> = (0..height).map(|_| random.u32(..4096) as usize).collect();
        Array::by_rows(
            &[height, width, 4],
            #[inline(always)]
            |y, out: &mut [u8]| {
                let (behind, ahead) =
                    self.landscape[y * width..][..width].as_flattened().split_at(4 * panned);
                out[..ahead.len()].copy_from_slice(ahead);
                out[ahead.len()..].copy_from_slice(behind);
                let mut sprite_rows = self.sprite.chunks_exact(self.sprite_size.width);
                if let Some(sprite) = y.checked_sub(top).and_then(|row| sprite_rows.nth(row)) {
                    let pixels = bytemuck::cast_slice_mut(&mut out[4 * left..]).iter_mut();
                    pixels.zip(sprite).for_each(|(pixel, &sprite)| *pixel = cover(*pixel, sprite));
                }
                let grain = self.grain[grain_starts[y]..].as_flattened();
                out.iter_mut().zip(grain).for_each(|(byte, grain)| *byte = byte.saturating_add(*grain));
            },
        )
    }

    pub fn cutout(&self, index: usize) -> Cutout {
        Cutout { corner: self.corner(index), background: Arc::clone(&self.background) }
    }

    /// The vectors from frame `index` into the one before: the landscape's, then the balloon's.
    pub fn motion(&self, index: usize) -> [[i32; 2]; 2] {
        let now = self.corner(index);
        let before = self.corner(index - 1);
        [[self.pan_speed() as i32, 0], [0, 1].map(|axis| before[axis] as i32 - now[axis] as i32)]
    }

    fn pan_speed(&self) -> usize {
        self.size.width.div_ceil(640)
    }

    fn corner(&self, index: usize) -> [usize; 2] {
        let angle = (index % PERIOD) as f64 / PERIOD as f64 * std::f64::consts::TAU;
        let room = [self.size.width - self.sprite_size.width, self.size.height - self.sprite_size.height];
        [
            (room[0] as f64 * (0.5 + 0.3 * (2.0 * angle).sin())) as usize,
            (room[1] as f64 * (0.42 - 0.3 * (3.0 * angle).sin())) as usize,
        ]
    }
}

/// A premultiplied `sprite` over a pixel. In whole words it vectorises.
#[inline(always)]
fn cover(pixel: u32, sprite: [u8; 4]) -> u32 {
    let (pixel, sprite) = (u32::from_le(pixel), u32::from_le_bytes(sprite));
    let channel = |shift: u32| {
        let seen_through = ((pixel >> shift) & 255) * (255 - (sprite >> 24));
        // A division by 255, which is exact below 2¹⁶.
        (((sprite >> shift) & 255) + ((seen_through * 0x8081) >> 23)).min(255) << shift
    };
    (channel(0) | channel(8) | channel(16) | channel(24)).to_le()
}
