//! Draws a view without a GPU, for `view.png` and reports.

use super::colour::{self, Rgb};
use super::{Difference, DifferenceMode, Layer, LayerKind, Mark, MarkKind, RegionStats, View};
use crate::data::{Array, Picture, Size};

const PLOT: Size = Size { width: 512, height: 288 };

pub fn render(view: &View) -> Picture {
    render_like(view, view)
}

/// With the greys of `other`, so that the two can be compared.
pub(super) fn render_like(view: &View, other: &View) -> Picture {
    if view.shown.kind == LayerKind::Series {
        return plot(&view.shown);
    }
    let layer = Layer { range: other.shown.legible_range(other.shown.extent()), ..view.shown.clone() };
    paint(view.size, |x, y| Some(colour::shade(&layer, layer.at(x, y)?)), view.marks.iter())
}

/// On a scale that ends at the largest error.
pub(super) fn render_difference(view: &View, baseline: &View, stats: &RegionStats) -> Picture {
    if view.values.kind == LayerKind::Series {
        return plot(&view.values.less(&baseline.values));
    }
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
