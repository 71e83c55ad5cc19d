//! The balloon scene. It is painted once; a frame only moves whole pixels and adds grain.

use rayon::prelude::*;

use super::landscape::{Column, balloon};
use crate::data::{Array, Size};

/// Frames after which the balloon's path repeats.
const PERIOD: usize = 600;

pub struct Subject {
    size: Size,
    landscape: Vec<[u8; 4]>,
    sprite: Vec<[u8; 4]>,
    sprite_size: Size,
    /// 0 to 3 in each colour byte, as a sensor would add.
    grain: Vec<[u8; 4]>,
}

impl Subject {
    pub fn new(size: Size) -> Self {
        let columns: Vec<Column> =
            (0..size.width).map(|x| Column::new(x as f32 / size.width as f32)).collect();
        let pixel = 1.0 / size.height as f32;
        let landscape = (0..size.pixels()).into_par_iter().map(|index| {
            let [r, g, b] = columns[index % size.width].colour((index / size.width) as f32 * pixel, pixel);
            [r as u8, g as u8, b as u8, u8::MAX]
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
        Self { size, landscape: landscape.collect(), sprite: sprite.collect(), sprite_size, grain }
    }

    pub fn picture(&self, index: usize) -> Array {
        let width = self.size.width;
        let mut picture = Array::of_words(&[self.size.height, width, 4], 0);
        let pixels = picture.values_mut::<[u8; 4]>();
        let panned = index % width * self.pan_speed() % width;
        for (out, row) in pixels.chunks_exact_mut(width).zip(self.landscape.chunks_exact(width)) {
            out[..width - panned].copy_from_slice(&row[panned..]);
            out[width - panned..].copy_from_slice(&row[..panned]);
        }
        self.over_sprite(index, pixels, |pixel, sprite| {
            *pixel = std::array::from_fn(|channel| {
                sprite[channel]
                    .saturating_add((u16::from(pixel[channel]) * u16::from(255 - sprite[3]) / 255) as u8)
            });
        });
        let mut random = fastrand::Rng::with_seed(index as u64);
        for row in picture.bytes_mut().chunks_exact_mut(4 * width) {
            let grain = self.grain[random.u32(..4096) as usize..].as_flattened();
            row.iter_mut().zip(grain).for_each(|(byte, grain)| *byte = byte.saturating_add(*grain));
        }
        picture
    }

    pub fn background(&self, index: usize) -> Array {
        let mut background = Array::collect(&self.size.shape(), std::iter::repeat(1.0f32));
        self.over_sprite(index, background.values_mut::<f32>(), |probability, sprite| {
            *probability = 1.0 - f32::from(sprite[3]) / 255.0
        });
        background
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

    fn over_sprite<T>(&self, index: usize, pixels: &mut [T], cover: impl Fn(&mut T, [u8; 4])) {
        let [left, top] = self.corner(index);
        for (row, sprite) in pixels
            .chunks_exact_mut(self.size.width)
            .skip(top)
            .zip(self.sprite.chunks_exact(self.sprite_size.width))
        {
            row[left..].iter_mut().zip(sprite).for_each(|(pixel, &sprite)| cover(pixel, sprite));
        }
    }
}
