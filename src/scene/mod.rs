//! Built-in scenes. Each frame depends only on its number and size.

mod landscape;
mod subject;

use crate::data::{Array, Frame, Picture, STILL_OFFSET, Size};
use crate::error::{Error, Result};

pub const DEFAULT: &str = "subject";
/// Each name with its description.
pub const SCENES: [(&str, &str); 4] = [
    (DEFAULT, "A balloon over a panning landscape. Its true mask and motion are known."),
    ("zone-plate", "Rings of every frequency, up to the finest that the pixels can hold."),
    ("noise", "New random colours in every frame: the worst case for whatever predicts."),
    ("ramp", "A 16-bit ramp of one level a pixel, and 32 levels in all."),
];

enum Kind {
    Subject(subject::Subject),
    ZonePlate,
    Noise,
    Ramp,
}

pub struct Scene {
    kind: Kind,
    size: Size,
    last: Option<(usize, Picture)>,
}

impl Scene {
    pub fn new(name: &str, size: Size) -> Result<Self> {
        crate::memory::require(4 * size.pixels())?;
        let kind = match name {
            DEFAULT => Kind::Subject(subject::Subject::new(size)),
            "zone-plate" => Kind::ZonePlate,
            "noise" => Kind::Noise,
            "ramp" => Kind::Ramp,
            _ => return Err(Error::unknown("scene", name, SCENES.map(|(name, _)| name))),
        };
        Ok(Self { kind, size, last: None })
    }

    pub fn frame(&mut self, index: usize) -> Frame {
        let last = self.last.take();
        let earlier = index.checked_sub(1).map(|before| {
            last.filter(|(held, _)| *held == before)
                .map_or_else(|| self.picture(before), |(_, picture)| picture)
        });
        let mut frame = Frame::new(index, self.picture(index), earlier);
        if let Kind::Subject(subject) = &self.kind {
            frame.true_background = Some(subject.cutout(index));
            frame.true_motion = Some(if index == 0 {
                [STILL_OFFSET.map(|part| part as i32); 2]
            } else {
                subject.motion(index)
            });
        }
        self.last = Some((index, frame.picture.clone()));
        frame
    }

    fn picture(&self, index: usize) -> Picture {
        let size = self.size;
        Picture::new(match &self.kind {
            Kind::Subject(subject) => subject.picture(index),
            Kind::ZonePlate => zone_plate(size, index),
            Kind::Noise => {
                let mut pixels = Array::of_words(&[size.height, size.width, 4], 0);
                fastrand::Rng::with_seed(index as u64).fill(pixels.bytes_mut());
                pixels.values_mut::<[u8; 4]>().iter_mut().for_each(|pixel| pixel[3] = u8::MAX);
                pixels
            }
            Kind::Ramp => Array::collect(
                &size.shape(),
                size.positions().map(|(x, y)| 30_000 + ((x + y + index / 8 % 64) % 64).abs_diff(32) as u16),
            ),
        })
    }
}

/// cos(a + b), from a table for the columns and one for the rows.
fn zone_plate(size: Size, index: usize) -> Array {
    let steepness = std::f64::consts::PI / size.width.max(size.height) as f64;
    let phases = |length: usize, start: f64| -> Vec<(f32, f32)> {
        let phase = |at: usize| (start + steepness * (at as f64 - length as f64 / 2.0).powi(2)).sin_cos();
        (0..length).map(phase).map(|(sin, cos)| (sin as f32, cos as f32)).collect()
    };
    let columns = phases(size.width, -0.2 * (index % 31_416) as f64);
    let rows = phases(size.height, 0.0);
    let rings = rows.iter().flat_map(|row| {
        columns.iter().map(move |column| (128.0 + 127.0 * (row.1 * column.1 - row.0 * column.0)) as u8)
    });
    Array::collect(&size.shape(), rings)
}
