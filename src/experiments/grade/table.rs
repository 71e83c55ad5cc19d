//! The grade from a table of colours, which is filled once for each setting.

use super::formula::{each_pixel, grade};
use crate::cpu::Cpu;
use crate::data::{Job, Outputs};
use crate::error::Result;
use crate::runtime::rust::Kernel;

/// The entries along each channel. They are 16 levels apart.
const SIDE: usize = 17;
const STRIDES: [usize; 3] = [SIDE * SIDE, SIDE, 1];

#[derive(Clone, Default)]
pub struct Table<const BLENDS: bool> {
    /// Red, green and blue, with 16 bits of room for each, so that one multiplication weighs them all.
    entries: Vec<u64>,
    saturation: Option<f32>,
}

impl<const BLENDS: bool> Kernel for Table<BLENDS> {
    fn run(&mut self, job: &Job, _: &Cpu, outputs: &mut Outputs) -> Result<()> {
        let saturation = job.params().number("saturation") as f32;
        if self.saturation.replace(saturation) != Some(saturation) {
            self.entries = (0..SIDE.pow(3)).map(|index| entry(index, saturation)).collect();
        }
        each_pixel(job, outputs, |colour| {
            let packed = if BLENDS { blended(&self.entries, colour) } else { nearest(&self.entries, colour) };
            [packed as u8, (packed >> 16) as u8, (packed >> 32) as u8]
        })
    }
}

fn entry(index: usize, saturation: f32) -> u64 {
    let colour = STRIDES.map(|stride| (16 * (index / stride % SIDE)) as f32 / 255.0);
    let [r, g, b] = grade(colour, saturation).map(|level| (level + 0.5) as u64);
    r | g << 16 | b << 32
}

#[inline]
fn nearest(entries: &[u64], colour: [u8; 3]) -> u64 {
    let [r, g, b] = colour.map(|level| (usize::from(level) + 8) / 16);
    entries[(r * SIDE + g) * SIDE + b]
}

/// Walks from the cell's darkest corner to its brightest, along the channel with the largest fraction first.
#[inline]
fn blended(entries: &[u64], colour: [u8; 3]) -> u64 {
    let first: usize = (0..3).map(|channel| usize::from(colour[channel] / 16) * STRIDES[channel]).sum();
    let last = first + STRIDES[0] + STRIDES[1] + STRIDES[2];
    // Each fraction carries its channel's stride in its low bits.
    let [r, g, b] = [0, 1, 2].map(|channel| usize::from(colour[channel] % 16) << 16 | STRIDES[channel]);
    let (most, least) = (r.max(g).max(b), r.min(g).min(b));
    let [high, middle, low] = [most, r + g + b - most - least, least].map(|step| (step >> 16) as u64);
    let sum = entries[first] * (16 - high)
        + entries[first + (most & 0xffff)] * (high - middle)
        + entries[last - (least & 0xffff)] * (middle - low)
        + entries[last] * low;
    (sum + 0x8_0008_0008) >> 4
}
