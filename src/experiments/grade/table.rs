//! The grade from a table of colours, which is filled once for each setting.

use super::formula::{each_pixel, grade};
use crate::cpu::Cpu;
use crate::data::{Job, Outputs};
use crate::error::Result;
use crate::runtime::rust::Kernel;

/// `SIDE` entries along each channel, `256 / (SIDE - 1)` levels apart.
#[derive(Clone)]
pub struct Table<const SIDE: usize> {
    /// Red, green and blue, with 16 bits of room for each, so that one multiplication weighs them all.
    entries: Vec<u64>,
    saturation: f32,
}

impl Table<17> {
    pub const BLENDED: Self = Self { entries: Vec::new(), saturation: f32::NAN };
}

impl Table<33> {
    pub const NEAREST: Self = Self { entries: Vec::new(), saturation: f32::NAN };
}

impl<const SIDE: usize> Table<SIDE> {
    fn fill(&mut self, job: &Job) {
        let saturation = job.params().number("saturation") as f32;
        if std::mem::replace(&mut self.saturation, saturation) == saturation {
            return;
        }
        let entry = |index: usize| {
            let steps = [index / (SIDE * SIDE), index / SIDE % SIDE, index % SIDE];
            let colour = steps.map(|step| (step * 256 / (SIDE - 1)) as f32 / 255.0);
            let [r, g, b] = grade(colour, saturation).map(|level| (level + 0.5) as u64);
            r | g << 16 | b << 32
        };
        self.entries = (0..SIDE.pow(3)).map(entry).collect();
    }
}

fn unpacked(entry: u64) -> [u8; 3] {
    [entry as u8, (entry >> 16) as u8, (entry >> 32) as u8]
}

impl Kernel for Table<33> {
    fn run(&mut self, job: &Job, _: &Cpu, outputs: &mut Outputs) -> Result<()> {
        self.fill(job);
        each_pixel(job, outputs, |colour| {
            let [r, g, b] = colour.map(|level| (usize::from(level) + 4) / 8);
            unpacked(self.entries[(r * 33 + g) * 33 + b])
        })
    }
}

impl Kernel for Table<17> {
    /// Walks from the cell's darkest corner to its brightest, along the channel with the largest fraction first.
    fn run(&mut self, job: &Job, _: &Cpu, outputs: &mut Outputs) -> Result<()> {
        const STRIDES: [usize; 3] = [17 * 17, 17, 1];
        self.fill(job);
        each_pixel(job, outputs, |colour| {
            let first: usize =
                (0..3).map(|channel| usize::from(colour[channel] / 16) * STRIDES[channel]).sum();
            let last = first + STRIDES[0] + STRIDES[1] + STRIDES[2];
            // Each fraction carries its channel's stride in its low bits.
            let [r, g, b] =
                [0, 1, 2].map(|channel| usize::from(colour[channel] % 16) << 16 | STRIDES[channel]);
            let (most, least) = (r.max(g).max(b), r.min(g).min(b));
            let [high, middle, low] = [most, r + g + b - most - least, least].map(|step| (step >> 16) as u64);
            let sum = self.entries[first] * (16 - high)
                + self.entries[first + (most & 0xffff)] * (high - middle)
                + self.entries[last - (least & 0xffff)] * (middle - low)
                + self.entries[last] * low;
            unpacked((sum + 0x8_0008_0008) >> 4)
        })
    }
}
