//! Paints the landscape and the balloon. Distances are in frame heights, so any size looks alike.

use std::cell::LazyCell;

use crate::cpu::{Isa, with_isa};

type Colour = [f32; 3];

fn mix(from: Colour, to: Colour, share: f32) -> Colour {
    std::array::from_fn(|channel| from[channel] + (to[channel] - from[channel]) * share.clamp(0.0, 1.0))
}

fn lit(colour: Colour, light: f32) -> Colour {
    colour.map(|channel| channel * light)
}

/// From 0 to 1 as `value` goes from `start` to `end`, with no corners.
fn ease(start: f32, end: f32, value: f32) -> f32 {
    let share = ((value - start) / (end - start)).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}

/// The pixels of a column that are painted together, so that their noise is worked out in vectors.
pub const RUN: usize = 32;

/// Smooth noise in −0.5..0.5 that repeats when `turn` reaches 1.
#[inline(always)]
fn noise(turn: f32, cells: u32, y: f32, seed: u32) -> f32 {
    // Unlike a cast, this is vectorised. Adding 2²³ leaves a whole number in the lowest bits.
    let split = |at: f32| ((at.floor() + (1 << 23) as f32).to_bits() & 0x7f_ffff, at - at.floor());
    let (x, across) = split(turn * cells as i32 as f32);
    let (y, down) = split(y + 64.0);
    let corner = |dx: u32, dy: u32| {
        let column = if x + dx >= cells { 0 } else { x + dx };
        let hash = column.wrapping_mul(0x9e37_79b1)
            ^ (y + dy).wrapping_mul(0x85eb_ca77)
            ^ seed.wrapping_mul(0xc2b2_ae3d);
        ((hash ^ (hash >> 15)).wrapping_mul(0x2c1b_3c6d) >> 8) as f32 / (1 << 24) as f32 - 0.5
    };
    let [top_left, top_right, bottom_left, bottom_right] =
        [corner(0, 0), corner(1, 0), corner(0, 1), corner(1, 1)];
    let top = top_left + (top_right - top_left) * ease(0.0, 1.0, across);
    let bottom = bottom_left + (bottom_right - bottom_left) * ease(0.0, 1.0, across);
    top + (bottom - top) * ease(0.0, 1.0, down)
}

/// Octaves of noise, at several heights.
fn fractal<const N: usize>(turn: f32, cells: u32, heights: [f32; N], seed: u32, octaves: u32) -> [f32; N] {
    with_isa!(Isa::detect(), {
        let mut sums = [0.0; N];
        for octave in 0..octaves {
            let (cells, seed, strength) = (cells << octave, seed + 16 * octave, 0.56f32.powi(octave as i32));
            for at in 0..N {
                sums[at] += noise(turn, cells, heights[at] * (1 << octave) as f32, seed) * strength;
            }
        }
        sums
    })
}

/// From the farthest: the crest's mean height, its amplitude and cells, and the slope's colour.
const RIDGES: [(f32, f32, u32, Colour); 5] = [
    (0.56, 0.17, 5, [132.0, 128.0, 168.0]),
    (0.66, 0.13, 4, [86.0, 96.0, 140.0]),
    (0.75, 0.10, 4, [50.0, 78.0, 104.0]),
    (0.84, 0.07, 3, [38.0, 76.0, 70.0]),
    (0.93, 0.05, 2, [62.0, 88.0, 40.0]),
];
const HAZE: Colour = [236.0, 186.0, 160.0];

/// One column of the landscape, which joins up with itself at `turn` = 1.
pub struct Column {
    turn: f32,
    crests: [f32; RIDGES.len()],
}

impl Column {
    pub fn new(turn: f32) -> Self {
        let crest = |index: usize| {
            let (height, amplitude, cells, _) = RIDGES[index];
            height + amplitude * fractal(turn, cells, [0.0], index as u32 + 3, 7)[0]
        };
        Self { turn, crests: std::array::from_fn(crest) }
    }

    /// The colours from the row `top` down. `pixel` is one pixel's height, over which an edge is softened.
    pub fn colours(&self, top: usize, pixel: f32) -> [Colour; RUN] {
        let heights: [f32; RUN] = std::array::from_fn(|row| (top + row) as f32 * pixel);
        let clouds = LazyCell::new(|| fractal(self.turn, 5, heights.map(|y| y * 9.0), 1, 7));
        let textures = [0, 1, 2, 3, 4].map(|ridge| {
            let heights = move || heights.map(|y| y * (12.0 + 9.0 * ridge as f32));
            LazyCell::new(move || fractal(self.turn, 24 + 14 * ridge, heights(), 9 + ridge, 4))
        });
        std::array::from_fn(|row| {
            let y = heights[row];
            let hides_the_rest = self.crests.iter().rposition(|&crest| y > crest + pixel);
            let mut colour = if hides_the_rest.is_none() { sky(y, clouds[row]) } else { HAZE };
            let seen = self.crests.iter().enumerate().skip(hides_the_rest.unwrap_or(0));
            for (index, &crest) in seen.filter(|&(_, &crest)| y > crest) {
                let nearness = index as f32 / 4.0;
                let slope = lit(RIDGES[index].3, 1.0 + textures[index][row] * (0.22 + 0.6 * nearness));
                let misted = mix(slope, HAZE, ease(0.0, 0.3, y - crest) * 0.55 * (1.0 - nearness));
                colour = mix(colour, misted, (y - crest) / pixel);
            }
            colour
        })
    }
}

fn sky(y: f32, density: f32) -> Colour {
    let blue = mix([34.0, 72.0, 142.0], [128.0, 158.0, 204.0], y / 0.34);
    let clear = mix(blue, [255.0, 202.0, 150.0], ease(0.22, 0.6, y));
    let cloud = mix([255.0, 232.0, 214.0], [170.0, 146.0, 168.0], ease(0.15, 0.6, density));
    mix(clear, cloud, 0.85 * ease(-0.02, 0.34, density))
}

/// The balloon's colour at a point, if it covers it. Its envelope has radius 1 round the origin;
/// it reaches from y = −1 to 1.8.
pub fn balloon(x: f32, y: f32) -> Option<Colour> {
    const GORES: [Colour; 4] =
        [[226.0, 58.0, 52.0], [250.0, 238.0, 214.0], [244.0, 168.0, 44.0], [22.0, 132.0, 150.0]];
    let weave = || 1.0 + 0.16 * fractal(x * 0.49 + 0.5, 40, [y * 20.0], 7, 2)[0];
    let half_width = if y < 0.55 {
        (1.0 - y * y).max(0.0).sqrt()
    } else {
        0.835 - (y - 0.55) * (0.66 + 0.18 * (y - 0.55))
    };
    if y < 1.33 && x.abs() < half_width {
        let around = (x / half_width).asin();
        let gore = around / std::f32::consts::PI * 12.0 + 6.0;
        let bulge = (gore.fract() - 0.5).abs() * 2.0;
        let band = ((y + 1.0) * 3.0 + 0.5 * bulge) as usize;
        let light = 0.42 + 0.62 * (around + 0.55).cos().max(0.0) * (1.0 - 0.22 * (y + 0.4).abs());
        return Some(lit(GORES[(gore as usize + band) % 4], light * (1.0 - 0.2 * bulge.powi(3)) * weave()));
    }
    let is_rope = (1.33..1.56).contains(&y)
        && [0.2, 0.07].iter().any(|spread| (x.abs() - spread * (1.0 - (y - 1.33) * 1.7)).abs() < 0.009);
    let is_basket = (1.56..1.78).contains(&y) && x.abs() < 0.14 - (y - 1.56) * 0.08;
    (is_rope || is_basket)
        .then(|| lit([128.0, 82.0, 44.0], (0.85 - 1.5 * x + 0.14 * (y * 150.0).sin()) * weave()))
}
