//! A camera's buffers as pictures.

use yuv::{YuvBiPlanarImage, YuvConversionMode, YuvPackedImage, YuvPlanarImage, YuvRange, YuvStandardMatrix};

use crate::data::{Array, DType, Picture, Size};
use crate::error::{Result, invalid};
use crate::source::still;

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    Yuyv,
    Uyvy,
    Nv12,
    I420,
    Mjpeg,
    Rgb,
    Bgr,
    Bgrx,
    Grey,
}

impl Encoding {
    /// By the name that Linux, Windows or macOS has for it.
    pub fn named(code: &str) -> Option<Self> {
        Some(match code {
            "YUYV" | "YUY2" | "yuvs" => Self::Yuyv,
            "UYVY" | "2vuy" => Self::Uyvy,
            "NV12" | "420v" | "420f" => Self::Nv12,
            "YU12" | "I420" | "IYUV" | "y420" => Self::I420,
            "MJPG" | "JPEG" | "dmb1" | "jpeg" => Self::Mjpeg,
            "RGB3" => Self::Rgb,
            "BGR3" => Self::Bgr,
            "BGR4" | "XR24" | "AR24" | "BGRA" => Self::Bgrx,
            "GREY" | "Y800" | "L008" => Self::Grey,
            _ => return None,
        })
    }

    fn row_bytes(self, width: usize) -> usize {
        match self {
            Self::Yuyv | Self::Uyvy => width.div_ceil(2) * 4,
            Self::Nv12 | Self::I420 => width.next_multiple_of(2),
            Self::Rgb | Self::Bgr => 3 * width,
            Self::Bgrx => 4 * width,
            Self::Grey | Self::Mjpeg => width,
        }
    }
}

/// How the driver says that a buffer is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: Size,
    pub encoding: Encoding,
    /// Bytes from one row to the next: negative if the bottom row comes first, and 0 if not stated.
    pub stride: isize,
    pub is_full_range: bool,
    pub is_bt709: bool,
}

impl Layout {
    /// What holds where a driver says no more: rows from the top without gaps, in limited-range BT.601.
    pub fn plain(size: Size, encoding: Encoding) -> Self {
        Self { size, encoding, stride: 0, is_full_range: false, is_bt709: false }
    }
}

pub struct Buffer {
    pub layout: Layout,
    pub bytes: Vec<u8>,
}

impl Buffer {
    pub fn decode(&self) -> Result<Picture> {
        let Layout { size, encoding, .. } = self.layout;
        let luma_or_pixels = || self.plane(0, 1, size.height);
        match encoding {
            Encoding::Mjpeg => still::decode_jpeg(&self.bytes),
            Encoding::Grey => Ok(Picture::new(Array::collect(&size.shape(), luma_or_pixels()?))),
            _ => self.to_rgba(&luma_or_pixels()?).map(Picture::new),
        }
    }

    fn row_bytes(&self) -> usize {
        self.layout.encoding.row_bytes(self.layout.size.width)
    }

    fn stride(&self) -> usize {
        self.layout.stride.unsigned_abs().max(self.row_bytes())
    }

    /// The rows from byte `start` on, top first and without gaps. They are `narrower` times
    /// shorter than those of the first plane.
    fn plane(&self, start: usize, narrower: usize, rows: usize) -> Result<Vec<u8>> {
        let row = |y: usize| {
            self.bytes.get(start + y * (self.stride() / narrower)..)?.get(..self.row_bytes() / narrower)
        };
        let rows: Option<Vec<_>> = (0..rows).map(row).collect();
        let mut rows =
            rows.ok_or_else(|| invalid!("the camera's buffer is too short for {}", self.layout.size))?;
        if self.layout.stride < 0 {
            rows.reverse();
        }
        Ok(rows.concat())
    }

    fn to_rgba(&self, first: &[u8]) -> Result<Array> {
        let Layout { size, encoding, is_full_range, is_bt709, .. } = self.layout;
        let range = if is_full_range { YuvRange::Full } else { YuvRange::Limited };
        let matrix = if is_bt709 { YuvStandardMatrix::Bt709 } else { YuvStandardMatrix::Bt601 };
        let [width, height, stride] = [size.width, size.height, self.row_bytes()].map(|number| number as u32);
        let (chroma_start, chroma_rows) = (self.stride() * size.height, size.height.div_ceil(2));
        let packed = YuvPackedImage { yuy: first, yuy_stride: stride, width, height };
        let mut rgba = Array::zeroed(DType::U8, &[size.height, size.width, 4]);
        let (out, out_stride) = (rgba.bytes_mut(), 4 * width);
        match encoding {
            Encoding::Yuyv => yuv::yuyv422_to_rgba(&packed, out, out_stride, range, matrix),
            Encoding::Uyvy => yuv::uyvy422_to_rgba(&packed, out, out_stride, range, matrix),
            Encoding::Nv12 => {
                let uv_plane = &self.plane(chroma_start, 1, chroma_rows)?;
                let planes = YuvBiPlanarImage {
                    y_plane: first,
                    y_stride: stride,
                    uv_plane,
                    uv_stride: stride,
                    width,
                    height,
                };
                yuv::yuv_nv12_to_rgba(&planes, out, out_stride, range, matrix, YuvConversionMode::Balanced)
            }
            Encoding::I420 => {
                let planes = YuvPlanarImage {
                    y_plane: first,
                    y_stride: stride,
                    u_plane: &self.plane(chroma_start, 2, chroma_rows)?,
                    u_stride: stride / 2,
                    v_plane: &self.plane(chroma_start + self.stride() / 2 * chroma_rows, 2, chroma_rows)?,
                    v_stride: stride / 2,
                    width,
                    height,
                };
                yuv::yuv420_to_rgba(&planes, out, out_stride, range, matrix)
            }
            Encoding::Bgr => yuv::bgr_to_rgba(first, stride, out, out_stride, width, height),
            // The fourth byte is often left at 0, and is no alpha.
            Encoding::Bgrx => yuv::bgra_to_rgba(first, stride, out, out_stride, width, height)
                .map(|()| out.iter_mut().skip(3).step_by(4).for_each(|alpha| *alpha = u8::MAX)),
            _ => yuv::rgb_to_rgba(first, stride, out, out_stride, width, height),
        }
        .map_err(|cause| invalid!("cannot convert the camera's frame: {cause}"))?;
        Ok(rgba)
    }
}

#[cfg(test)]
mod tests {
    use super::Encoding::*;
    use super::*;
    use proptest::prelude::*;

    const ORANGE: [u8; 3] = [200, 110, 40];
    const BLUE: [u8; 3] = [30, 70, 190];

    /// From the definitions in BT.601 and BT.709.
    fn yuv_of(colour: [u8; 3], layout: Layout) -> [u8; 3] {
        let [r, g, b] = colour.map(|value| f64::from(value) / 255.0);
        let (kr, kb) = if layout.is_bt709 { (0.2126, 0.0722) } else { (0.299, 0.114) };
        let y = kr * r + (1.0 - kr - kb) * g + kb * b;
        let (black, luma, chroma) =
            if layout.is_full_range { (0.0, 255.0, 255.0) } else { (16.0, 219.0, 224.0) };
        [
            black + luma * y,
            128.0 + chroma * (b - y) / (2.0 - 2.0 * kb),
            128.0 + chroma * (r - y) / (2.0 - 2.0 * kr),
        ]
        .map(|value| value.round() as u8)
    }

    /// Each plane's bytes for two pixels, and its rows for two rows.
    fn planes(colour @ [r, g, b]: [u8; 3], layout: Layout) -> Vec<(Vec<u8>, usize)> {
        let [y, u, v] = yuv_of(colour, layout);
        match layout.encoding {
            Yuyv => vec![(vec![y, u, y, v], 2)],
            Uyvy => vec![(vec![u, y, v, y], 2)],
            Nv12 => vec![(vec![y, y], 2), (vec![u, v], 1)],
            I420 => vec![(vec![y, y], 2), (vec![u], 1), (vec![v], 1)],
            Rgb => vec![([r, g, b].repeat(2), 2)],
            Bgr => vec![([b, g, r].repeat(2), 2)],
            _ => vec![([b, g, r, 0].repeat(2), 2)],
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(512))]
        #[test]
        fn orange_stays_above_blue_in_any_layout(
            encoding in prop::sample::select(vec![Yuyv, Uyvy, Nv12, I420, Rgb, Bgr, Bgrx]),
            (pairs, row_pairs) in (1usize..50, 1usize..6),
            alignment in prop::sample::select(vec![2, 16, 256]),
            [is_full_range, is_bt709, is_bottom_up] in any::<[bool; 3]>(),
        ) {
            let size = Size { width: 2 * pairs, height: 4 * row_pairs };
            let stride = encoding.row_bytes(size.width).next_multiple_of(alignment);
            let signed = if is_bottom_up { -(stride as isize) } else { stride as isize };
            let layout = Layout { size, encoding, stride: signed, is_full_range, is_bt709 };
            let halves = if is_bottom_up { [BLUE, ORANGE] } else { [ORANGE, BLUE] }.map(|colour| planes(colour, layout));
            let mut bytes = Vec::new();
            for (pair, rows) in halves[0].iter().zip(&halves[1]).flat_map(|(first, second)| [first, second]) {
                let mut row = pair.repeat(pairs);
                row.resize(if pair.len() == 1 { stride / 2 } else { stride }, 7);
                bytes.extend(row.repeat(rows * row_pairs));
            }
            let picture = Buffer { layout, bytes: bytes.clone() }.decode().unwrap();
            for (index, pixel) in picture.pixels().values::<[u8; 4]>().iter().enumerate() {
                let [r, g, b] = if index < size.pixels() / 2 { ORANGE } else { BLUE };
                prop_assert!(pixel.iter().zip([r, g, b, 255]).all(|(got, want)| got.abs_diff(want) <= 2), "{pixel:?}");
            }
            bytes.truncate(bytes.len() - stride);
            prop_assert!(Buffer { layout, bytes }.decode().is_err(), "a buffer that lacks a row");
        }
    }
}
