//! A camera's modes, and its buffers as pictures.

use yuv::{YuvBiPlanarImage, YuvConversionMode, YuvPackedImage, YuvRange, YuvStandardMatrix};

use crate::data::{Array, DType, Picture, Size};
use crate::error::{Result, invalid};
use crate::source::still;

const PAGE: usize = 4096;

/// In order of preference: those that need no decoding come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    Yuyv,
    Nv12,
    Mjpeg,
    Rgb,
    Bgr,
    Grey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    pub size: Size,
    pub rate: u32,
    pub encoding: Encoding,
}

impl std::fmt::Display for Mode {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            out,
            "{}/{}/{}",
            String::from(self.size),
            self.rate,
            format!("{:?}", self.encoding).to_lowercase()
        )
    }
}

impl Mode {
    /// The least is the default: at least 25 frames a second, then the nearest to 720p.
    pub fn rank(&self) -> impl Ord + use<> {
        let distance = (self.size.pixels() as f64 / Size::HD.pixels() as f64).ln().abs();
        (25u32.saturating_sub(self.rate), (distance * 100.0) as u32, self.rate.abs_diff(30), self.encoding)
    }

    pub fn decode(&self, buffer: &[u8]) -> Result<Picture> {
        let Size { width, height } = self.size;
        let (row_bytes, rows) = match self.encoding {
            Encoding::Mjpeg => return still::decode_jpeg(buffer),
            Encoding::Yuyv => (width.div_ceil(2) * 4, height),
            Encoding::Nv12 => (width.next_multiple_of(2), height + height.div_ceil(2)),
            Encoding::Rgb | Encoding::Bgr => (3 * width, height),
            Encoding::Grey => (width, height),
        };
        let stride = stride(buffer.len(), row_bytes, rows)
            .ok_or_else(|| invalid!("the camera's buffer is too short for {self}"))?;
        let packed: Vec<u8> =
            buffer.chunks_exact(stride).take(rows).map(|row| &row[..row_bytes]).collect::<Vec<_>>().concat();
        if self.encoding == Encoding::Grey {
            return Ok(Picture::new(Array::collect(&self.size.shape(), packed)));
        }

        let mut rgba = Array::zeroed(DType::U8, &[height, width, 4]);
        // UVC cameras are limited-range BT.601 unless they say otherwise, and nokhwa does not ask.
        let range = YuvRange::Limited;
        let matrix = YuvStandardMatrix::Bt601;
        let (y_plane, uv_plane) = packed.split_at(row_bytes * height);
        let width = width as u32;
        let height = height as u32;
        let stride = row_bytes as u32;
        match self.encoding {
            Encoding::Yuyv => yuv::yuyv422_to_rgba(
                &YuvPackedImage { yuy: &packed, yuy_stride: stride, width, height },
                rgba.bytes_mut(),
                4 * width,
                range,
                matrix,
            ),
            Encoding::Nv12 => {
                let planes = YuvBiPlanarImage {
                    y_plane,
                    y_stride: stride,
                    uv_plane,
                    uv_stride: stride,
                    width,
                    height,
                };
                yuv::yuv_nv12_to_rgba(
                    &planes,
                    rgba.bytes_mut(),
                    4 * width,
                    range,
                    matrix,
                    YuvConversionMode::Balanced,
                )
            }
            Encoding::Bgr => yuv::bgr_to_rgba(&packed, stride, rgba.bytes_mut(), 4 * width, width, height),
            _ => yuv::rgb_to_rgba(&packed, stride, rgba.bytes_mut(), 4 * width, width, height),
        }
        .map_err(|cause| invalid!("cannot convert the camera's frame: {cause}"))?;
        Ok(Picture::new(rgba))
    }
}

/// nokhwa hands over the whole mapped buffer and no stride, so the stride is the aligned one that
/// explains the buffer's length: exactly, or rounded up to a page. Otherwise rows are unpadded.
fn stride(length: usize, row_bytes: usize, rows: usize) -> Option<usize> {
    let mut aligned = (0..=10).map(|power| row_bytes.next_multiple_of(1 << power));
    let exact = aligned.clone().find(|stride| stride * rows == length);
    let paged = aligned.find(|stride| (stride * rows).next_multiple_of(PAGE) == length);
    let divided = Some(length / rows)
        .filter(|stride| stride * rows == length && stride % 4 == 0 && *stride <= row_bytes + 256);
    Some(exact.or(paged).or(divided).unwrap_or(row_bytes))
        .filter(|&stride| stride >= row_bytes && stride * rows <= length)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn the_default_mode_is_fluid_and_near_720p() {
        let mode = |width, height, rate, encoding| Mode { size: Size { width, height }, rate, encoding };
        let best = mode(1280, 720, 30, Encoding::Mjpeg);
        let others = [
            mode(1280, 720, 10, Encoding::Yuyv),
            mode(320, 180, 30, Encoding::Yuyv),
            mode(3840, 2160, 30, Encoding::Mjpeg),
        ];
        assert!(others.iter().all(|other| best.rank() < other.rank()));
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn red_is_red_in_padded_and_oversized_buffers(
            encoding in prop::sample::select(vec![Encoding::Yuyv, Encoding::Nv12, Encoding::Rgb, Encoding::Bgr]),
            (pairs, row_pairs) in (1usize..50, 1usize..20),
            (alignment, spare) in prop::sample::select(vec![(1, 0), (16, 0), (64, 0), (256, 0), (1, 100_001)]),
        ) {
            let width = 2 * pairs;
            let height = 2 * row_pairs;
            let plane = |pair: &[u8], rows: usize| {
                let mut row = pair.repeat(pairs);
                row.resize(row.len().next_multiple_of(alignment), 7);
                row.repeat(rows)
            };
            let mut buffer = match encoding {
                Encoding::Yuyv => plane(&[81, 90, 81, 240], height),
                Encoding::Nv12 => [plane(&[81, 81], height), plane(&[90, 240], row_pairs)].concat(),
                Encoding::Rgb => plane(&[255, 0, 0, 255, 0, 0], height),
                _ => plane(&[0, 0, 255, 0, 0, 255], height),
            };
            buffer.resize(buffer.len() + spare, 9);
            let mode = Mode { size: Size { width, height }, rate: 30, encoding };
            let picture = mode.decode(&buffer).unwrap();
            prop_assert!(picture.pixels().values::<[u8; 4]>().iter().all(|&[r, g, b, a]| r >= 252 && g <= 2 && b <= 2 && a == 255));
            prop_assert!(mode.decode(&buffer[..width * height]).is_err());
        }
    }
}
