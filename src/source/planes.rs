//! Planes of luma and chroma as a picture.

use std::io::Read;
use std::sync::Arc;

use crate::data::{Array, DType, Element, Picture, Size, Yuv};

/// Where a chroma sample lies among the pixels that share it, across and down: from 0 on the first to 1 on the last.
pub type Siting = [f32; 2];
/// As in MPEG-2, H.264 and nearly all video since.
pub const LEFT: Siting = [0.0, 0.5];
/// As in JPEG.
pub const CENTRE: Siting = [0.5, 0.5];
pub const TOP_LEFT: Siting = [0.0, 0.0];

/// How the planes of a frame lie one after another.
#[derive(Clone, Copy)]
pub struct Planes {
    pub size: Size,
    pub bits: u32,
    /// Pixels to a chroma sample, across and down; none for grey.
    pub subsampling: Option<[usize; 2]>,
    pub siting: Siting,
    pub is_full_range: bool,
    /// Its even and its odd rows have their chroma apart.
    pub is_interlaced: bool,
    pub has_alpha: bool,
}

/// Two neighbouring samples, and the weight of the second.
fn taps(pixel: usize, step: usize, siting: f32, samples: usize) -> (usize, usize, f32) {
    let at = ((pixel as f32 - siting * (step - 1) as f32) / step as f32).max(0.0);
    let first = (at as usize).min(samples - 1);
    (first, (first + 1).min(samples - 1), at.fract())
}

impl Planes {
    fn chroma_size(&self) -> Size {
        self.subsampling.map_or(Size { width: 0, height: 0 }, |steps| self.size.subsampled(steps))
    }

    pub fn frame_bytes(&self) -> usize {
        let samples =
            self.size.pixels() * (1 + usize::from(self.has_alpha)) + 2 * self.chroma_size().pixels();
        samples * self.bits.div_ceil(8) as usize
    }

    /// Reads one frame, and keeps its samples as they are.
    pub fn read_samples(&self, input: &mut impl Read) -> std::io::Result<Picture> {
        let mut plane = |size: Size| {
            let mut plane =
                Array::to_overwrite(if self.bits == 8 { DType::U8 } else { DType::U16 }, &size.shape());
            input.read_exact(plane.bytes_mut()).map(|()| Arc::new(plane))
        };
        let luma = plane(self.size)?;
        let chroma = match self.subsampling {
            Some(_) => Some([plane(self.chroma_size())?, plane(self.chroma_size())?]),
            None => None,
        };
        if self.has_alpha {
            plane(self.size)?;
        }
        Ok(Picture::of_planes(Yuv {
            luma,
            chroma,
            subsampling: self.subsampling.unwrap_or([2, 2]),
            bits: self.bits,
        }))
    }

    /// `frame` has [`Self::frame_bytes`]. Chroma is interpolated linearly.
    pub fn picture(&self, frame: &[u8]) -> Picture {
        // The last bits of a float of 2²³ or more are the whole number that it was rounded to.
        let rounded = |value: f32, peak: f32| (value.clamp(0.0, 1.0) * peak + 8_388_608.0).to_bits();
        // A pixel is put together as one word, which is vectorised where its four parts would not be.
        Picture::new(match self.bits {
            8 => self.pixels(
                frame,
                f32::from,
                |value| rounded(value, 255.0) as u8,
                |[r, g, b]| {
                    let byte = |value| rounded(value, 255.0) & 0xff;
                    (byte(r) | byte(g) << 8 | byte(b) << 16 | 0xff << 24).to_le_bytes()
                },
            ),
            _ => {
                let word = |pair| f32::from(u16::from_le_bytes(pair));
                let write = |value| rounded(value, 65_535.0) as u16;
                self.pixels(frame.as_chunks().0, word, write, |[r, g, b]| {
                    [write(r), write(g), write(b), u16::MAX]
                })
            }
        })
    }

    fn pixels<Stored: Copy + Sync, T: Element>(
        &self,
        samples: &[Stored],
        read: impl Fn(Stored) -> f32 + Sync,
        write: impl Fn(f32) -> T + Sync,
        opaque: impl Fn([f32; 3]) -> [T; 4] + Sync,
    ) -> Array {
        let Size { width, height } = self.size;
        let (level, peak) = ((1 << (self.bits - 8)) as f32, ((1 << self.bits) - 1) as f32);
        let [black, luma_span, chroma_span] = if self.is_full_range {
            [0.0, peak, peak]
        } else {
            [16.0, 219.0, 224.0].map(|levels| levels * level)
        };
        let (luma, rest) = samples.split_at(width * height);
        let luma = |y: usize| {
            luma[y * width..][..width].iter().map(|&value| (read(value) - black) * (1.0 / luma_span))
        };
        let Some(subsampling) = self.subsampling else {
            return Array::by_rows(&[height, width], |y, row: &mut [T]| {
                row.iter_mut().zip(luma(y)).for_each(|(out, grey)| *out = write(grey))
            });
        };
        let chroma = self.chroma_size();
        let [red, blue] = self.size.luma_weights();
        let [from_u, from_v] = [blue, red].map(|weight| 2.0 * (1.0 - weight) * weight / (1.0 - red - blue));
        Array::by_rows(
            &[height, width, 4],
            #[inline(always)]
            |y, row: &mut [T]| {
                let (above, below, weight) = self.rows_of_chroma(y, subsampling[1]);
                let mut chroma_rows = [Vec::new(), Vec::new()];
                for (plane, wide) in chroma_rows.iter_mut().enumerate() {
                    let [above, below] = [above, below]
                        .map(|row| &rest[plane * chroma.pixels() + row * chroma.width..][..chroma.width]);
                    let mut between = vec![0.0; chroma.width];
                    let (middle, scale) = (128.0 * level, 1.0 / chroma_span);
                    for ((out, &above), &below) in between.iter_mut().zip(above).zip(below) {
                        *out = (read(above) + (read(below) - read(above)) * weight - middle) * scale;
                    }
                    *wide = widened(&between, subsampling[0], self.siting[0]);
                }
                // With all of these in locals, the compiler sees that no store changes them.
                let (black, scale, from_u, from_v) = (black, 1.0 / luma_span, from_u, from_v);
                let (to_red, to_blue) = (2.0 * (1.0 - red), 2.0 * (1.0 - blue));
                let (greys, u, v) =
                    (&samples[y * width..][..width], &chroma_rows[0][..width], &chroma_rows[1][..width]);
                let pixels = &mut row.as_chunks_mut::<4>().0[..width];
                for x in 0..pixels.len() {
                    let grey = (read(greys[x]) - black) * scale;
                    pixels[x] = opaque([
                        grey + to_red * v[x],
                        grey - from_u * u[x] - from_v * v[x],
                        grey + to_blue * u[x],
                    ]);
                }
                let alphas = rest[2 * chroma.pixels()..].iter().skip(y * width);
                pixels.iter_mut().zip(alphas).for_each(|(out, &alpha)| out[3] = write(read(alpha) / peak));
            },
        )
    }

    /// As [`taps`].
    fn rows_of_chroma(&self, y: usize, down: usize) -> (usize, usize, f32) {
        let rows = self.chroma_size().height;
        if !self.is_interlaced || down == 1 || rows < 2 {
            return taps(y, down, self.siting[1], rows);
        }
        let field = y % 2;
        let (above, below, weight) = taps(y / 2, down, [0.25, 0.75][field], (rows + 1 - field) / 2);
        (2 * above + field, 2 * below + field, weight)
    }
}

/// A row of chroma with a value for each of `step` pixels a sample.
#[inline(always)]
fn widened(row: &[f32], step: usize, siting: f32) -> Vec<f32> {
    let padded = [&row[..1], row, &row[row.len() - 1..]].concat();
    let mut wide = vec![0.0; row.len() * step];
    let taps_at = |phase| taps(step + phase, step, siting, usize::MAX);
    // The usual step has a loop that is vectorised.
    if step == 2 {
        let [(even, _, even_weight), (odd, _, odd_weight)] = [taps_at(0), taps_at(1)];
        let count = row.len();
        let [a, b, c, d] = [
            &padded[even..][..count],
            &padded[even + 1..][..count],
            &padded[odd..][..count],
            &padded[odd + 1..][..count],
        ];
        for (x, out) in wide.as_chunks_mut().0[..count].iter_mut().enumerate() {
            *out = [a[x] + (b[x] - a[x]) * even_weight, c[x] + (d[x] - c[x]) * odd_weight];
        }
        return wide;
    }
    for phase in 0..step {
        let (first, _, weight) = taps_at(phase);
        let pairs = padded[first..].iter().zip(&padded[first + 1..]);
        for (out, (left, right)) in wide[phase..].iter_mut().step_by(step).zip(pairs) {
            *out = left + (right - left) * weight;
        }
    }
    wide
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn chroma_lies_where_its_siting_says() {
        assert_eq!(widened(&[0.0, 4.0], 2, LEFT[0]), [0.0, 2.0, 4.0, 4.0]);
        assert_eq!(widened(&[0.0, 4.0], 2, CENTRE[0]), [0.0, 1.0, 3.0, 4.0]);
        assert_eq!(widened(&[0.0, 4.0], 4, LEFT[0])[..5], [0.0, 1.0, 2.0, 3.0, 4.0]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn limited_range_greys_span_black_to_white(
            (width, height) in (1usize..40, 1usize..9),
            bits in prop::sample::select(vec![8u32, 10, 12, 16]),
            subsampling in prop::sample::select(vec![None, Some([2, 2]), Some([4, 1]), Some([1, 1])]),
            is_interlaced: bool,
            luma in 16u16..=235,
        ) {
            let size = Size { width, height };
            let planes = Planes { size, bits, subsampling, siting: LEFT, is_full_range: false, is_interlaced, has_alpha: false };
            let plane = |value: u16, count: usize| (value << (bits - 8)).to_le_bytes()[..bits.div_ceil(8) as usize].repeat(count);
            let picture = planes.picture(&[plane(luma, size.pixels()), plane(128, 2 * planes.chroma_size().pixels())].concat());
            let wanted = f64::from(luma - 16) * 255.0 / 219.0;
            prop_assert!(picture.luma_u8().bytes().iter().all(|&grey| (f64::from(grey) - wanted).abs() <= 0.51));
        }
    }
}
