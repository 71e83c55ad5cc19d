//! The small pictures that a result carries, in base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use serde::{Deserialize, Serialize};

use super::render::{render, render_difference, render_like};
use super::{LayerKind, RegionStats, View};
use crate::data::{Array, Picture, Size};
use crate::error::{Result, failed};

/// The longer side of an output's picture, and of its errors'.
const OUTPUT_SIDE: usize = 800;
const DIFFERENCE_SIDE: usize = 400;
/// How much a close-up shows, for texels of one pixel.
const CLOSE_UP: Size = Size { width: 32, height: 24 };

/// What an output that differs is set against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// A JPEG of the reference's output.
    pub reference: String,
    /// An output that is a vector has none.
    pub close_up: Option<CloseUp>,
}

/// The pixels round the largest error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CloseUp {
    /// `[x, y]` of that error in the output.
    pub at: [usize; 2],
    /// `[x, y, width, height]` of the part that is shown.
    pub part: [usize; 4],
    /// PNGs of the variant's output and of the reference's.
    pub pictures: [String; 2],
}

/// JPEGs of a view and of its difference from the `reference`, with what it is set against.
pub fn previews(view: &View, reference: Option<&View>) -> Result<(Vec<String>, Option<Comparison>)> {
    let Some(reference) = reference else { return Ok((vec![jpeg(&render(view), OUTPUT_SIDE)?], None)) };
    let pair = [view, reference].map(|shown| render_like(shown, reference));
    let stats = RegionStats::of(&view.values, &reference.values, 0..view.size.width, 0..view.size.height);
    let difference = jpeg(&render_difference(view, reference, &stats), DIFFERENCE_SIDE)?;
    let worst = stats.worst.filter(|_| view.shown.kind != LayerKind::Series);
    let close_up = worst.map(|at| close_up(&pair, at, view.values.cell)).transpose()?;
    let comparison = Comparison { reference: jpeg(&pair[1], OUTPUT_SIDE)?, close_up };
    Ok((vec![jpeg(&pair[0], OUTPUT_SIDE)?, difference], Some(comparison)))
}

fn close_up(pair: &[Picture; 2], at: [usize; 2], cell: usize) -> Result<CloseUp> {
    let whole = pair[0].size();
    let wider = cell.div_ceil(4);
    let size = Size {
        width: whole.width.min(wider * CLOSE_UP.width),
        height: whole.height.min(wider * CLOSE_UP.height),
    };
    let left = at[0].saturating_sub(size.width / 2).min(whole.width - size.width);
    let top = at[1].saturating_sub(size.height / 2).min(whole.height - size.height);
    let png = |picture: &Picture| -> Result<String> {
        let pixels = picture.pixels().values::<[u8; 4]>();
        let part = size.positions().flat_map(|(x, y)| pixels[(top + y) * whole.width + left + x]);
        Ok(BASE64_STANDARD
            .encode(Picture::new(Array::collect(&[size.height, size.width, 4], part)).to_png()?))
    };
    Ok(CloseUp { at, part: [left, top, size.width, size.height], pictures: [png(&pair[0])?, png(&pair[1])?] })
}

/// A rendered picture with no side over `most` pixels.
pub fn shrunk(picture: &Picture, most: usize) -> Result<Picture> {
    let size = picture.size();
    let longer = size.width.max(size.height).max(most);
    let [height, width] = size.shape().map(|side| (side * most).div_ceil(longer));
    picture.resized(Size { width, height })
}

/// The same as a JPEG.
pub fn jpeg(picture: &Picture, most: usize) -> Result<String> {
    let small = shrunk(picture, most)?;
    let Size { width, height } = small.size();
    let rgb: Vec<u8> =
        small.pixels().values::<[u8; 4]>().iter().flat_map(|&[r, g, b, _]| [r, g, b]).collect();
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, 85)
        .encode(&rgb, width as u32, height as u32, image::ExtendedColorType::Rgb8)
        .map_err(|cause| failed!("cannot encode a preview: {cause}"))?;
    Ok(BASE64_STANDARD.encode(jpeg))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::Layer;

    #[test]
    fn a_close_up_holds_the_worst_pixel_even_in_a_corner() {
        let size = Size { width: 50, height: 20 };
        let view = |wrong: f32| {
            let values = size.positions().map(|at| if at == (49, 1) { wrong } else { 0.5 });
            View::of(size, Layer::grey(&Array::collect(&size.shape(), values).into(), 1.0), "")
        };
        let close_up = previews(&view(1.0), Some(&view(0.0))).unwrap().1.unwrap().close_up.unwrap();
        assert_eq!((close_up.at, close_up.part), ([49, 1], [18, 0, 32, 20]));
        let greys = close_up.pictures.map(|png| {
            image::load_from_memory(&BASE64_STANDARD.decode(png).unwrap())
                .unwrap()
                .to_luma8()
                .get_pixel(31, 1)
                .0
        });
        assert_eq!(greys, [[255], [0]]);
    }
}
