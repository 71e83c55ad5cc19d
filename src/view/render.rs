//! Draws a view without a GPU, for `view.png` and reports.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;

use super::colour::{self, Rgb};
use super::{Difference, DifferenceMode, Layer, LayerKind, Mark, MarkKind, RegionStats, View};
use crate::data::{Array, Picture, Size};
use crate::error::{Result, failed};

const PREVIEW_SIDE: f64 = 400.0;
const PLOT: Size = Size { width: 512, height: 288 };

pub fn render(view: &View) -> Picture {
    if view.shown.kind == LayerKind::Series {
        return plot(&view.shown);
    }
    let layer = Layer { range: view.shown.legible_range(view.shown.extent()), ..view.shown.clone() };
    paint(view.size, |x, y| Some(colour::shade(&layer, layer.at(x, y)?)), view.marks.iter())
}

/// Small JPEGs in base64: the view, and its difference from `baseline` up to the largest error.
pub fn previews(view: &View, baseline: Option<&View>) -> Result<Vec<String>> {
    let mut previews = vec![small_jpeg(&render(view))?];
    if let Some(baseline) = baseline {
        previews.push(small_jpeg(&render_difference(view, baseline))?);
    }
    Ok(previews)
}

fn small_jpeg(picture: &Picture) -> Result<String> {
    let size = picture.size();
    let shrink = (size.width.max(size.height) as f64 / PREVIEW_SIDE).max(1.0);
    let [height, width] = size.shape().map(|side| (side as f64 / shrink).ceil() as usize);
    let small = picture.resized(Size { width, height })?;
    let rgb: Vec<u8> =
        small.pixels().values::<[u8; 4]>().iter().flat_map(|&[r, g, b, _]| [r, g, b]).collect();
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, 80)
        .encode(&rgb, width as u32, height as u32, image::ExtendedColorType::Rgb8)
        .map_err(|cause| failed!("cannot encode a preview: {cause}"))?;
    Ok(BASE64_STANDARD.encode(jpeg))
}

fn render_difference(view: &View, baseline: &View) -> Picture {
    if view.values.kind == LayerKind::Series {
        return plot(&view.values.less(&baseline.values));
    }
    let stats = RegionStats::of(&view.values, &baseline.values, 0..view.size.width, 0..view.size.height);
    let scale = stats.max_error.max(f32::MIN_POSITIVE);
    let difference = Difference { mode: DifferenceMode::Absolute, scale };
    let shade = |x, y| Some(difference.shade(view.values.at(x, y)?, baseline.values.at(x, y)?));
    paint(view.size, shade, view.marks.iter().filter(|mark| !view.arrows && mark.kind != MarkKind::Agrees))
}

/// Bars from zero, on a scale that holds them all.
fn plot(layer: &Layer) -> Picture {
    let [low, high] = layer.span();
    let rows: Vec<_> = (0..layer.rows()).map(|row| layer.envelope(row, PLOT.width)).collect();
    let shade = |x: usize, y: usize| {
        let level = high - (high - low) * (y as f32 + 0.5) / PLOT.height as f32;
        let covers = |row: &Vec<[f32; 2]>| {
            let [least, most] = row[x * row.len() / PLOT.width];
            (least.min(0.0)..=most.max(0.0)).contains(&level)
        };
        rows.iter().position(covers).map(colour::series)
    };
    paint(PLOT, shade, [].iter())
}

fn paint<'a>(
    size: Size,
    shade: impl Fn(usize, usize) -> Option<Rgb> + Sync,
    marks: impl Iterator<Item = &'a Mark>,
) -> Picture {
    let opaque = |[r, g, b]: Rgb| [r, g, b, u8::MAX];
    let mut canvas = Array::by_rows(&[size.height, size.width, 4], |y, row: &mut [u8]| {
        for (x, pixel) in row.as_chunks_mut().0.iter_mut().enumerate() {
            *pixel = opaque(shade(x, y).unwrap_or(colour::OUTSIDE));
        }
    });
    let pixels = canvas.values_mut::<[u8; 4]>();
    for mark in marks {
        let [dx, dy] = [mark.to[0] - mark.from[0], mark.to[1] - mark.from[1]];
        let steps = (dx.abs().max(dy.abs()).ceil() as usize).clamp(1, Size::MAX_SIDE);
        for step in 0..=steps {
            let along = step as f32 / steps as f32;
            let x = mark.from[0] + dx * along;
            let y = mark.from[1] + dy * along;
            if (0.0..size.width as f32).contains(&x) && (0.0..size.height as f32).contains(&y) {
                pixels[y as usize * size.width + x as usize] = opaque(colour::mark(mark.kind));
            }
        }
    }
    Picture::new(canvas)
}
