//! The charts of an HTML report that follow each variant's error from frame to frame.

use super::charts::{Axis, BOTTOM, HEIGHT, LEFT, RIGHT, TOP, dot, figure, label, legend, line, stroke};
use super::plots::round_logarithms;
use super::row::Row;
use crate::compare::Metric;
use crate::engine::coverage::FrameResult;
use crate::measure::format;

/// A longer clip is drawn by the worst frame of each stretch, so that no spike is lost.
const MOST_POINTS: usize = 330;

/// PSNR by frame, and flicker where there is any.
pub fn charts(rows: &[Row]) -> String {
    chart(rows, Metric::Psnr) + &chart(rows, Metric::Flicker)
}

/// A frame's number, and its height: PSNR as it is, and flicker as a logarithm. Nothing where it has no error.
fn point(frame: &FrameResult, metric: Metric) -> Option<[f64; 2]> {
    let value = metric.of(&frame.accuracy())?;
    let height = if metric == Metric::Psnr { value } else { value.log10() };
    height.is_finite().then_some([frame.label.frame as f64, height])
}

fn worst_of(frames: &[FrameResult], metric: Metric) -> Option<[f64; 2]> {
    let drawn = frames.iter().filter_map(|frame| Some((frame.badness(metric)?, point(frame, metric)?)));
    drawn.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, point)| point)
}

fn chart(rows: &[Row], metric: Metric) -> String {
    // Rounding is so far from a real error that it would flatten its line.
    let has_real_errors = rows.iter().any(|row| row.difference().is_some() && !row.is_within_rounding());
    let rows =
        &Vec::from_iter(rows.iter().copied().filter(|row| !has_real_errors || !row.is_within_rounding()));
    let frames_of = |row: &Row<'_>| row.result.detail.frames.len();
    let shown =
        rows.iter().filter(|row| frames_of(row) > 1 && worst_of(&row.result.detail.frames, metric).is_some());
    let Some(all) = shown.clone().next().map(|row| &row.result.detail.frames) else { return String::new() };
    let points =
        shown.clone().flat_map(|row| &row.result.detail.frames).filter_map(|frame| point(frame, metric));
    let across = Axis::over(all.iter().map(|frame| frame.label.frame as f64), [LEFT, RIGHT]);
    let up = Axis::over(points.map(|[_, height]| height), [BOTTOM, TOP]);
    let place = |[number, height]: [f64; 2]| [across.at(number), up.at(height)];

    let mut content = legend(shown.clone().copied());
    let marks: Vec<(f64, String)> = if metric == Metric::Psnr {
        let step = format::round_step((up.span[1] - up.span[0]) / 6.0);
        let heights = (0..12).map(|index| ((up.span[0] / step).ceil() + f64::from(index)) * step);
        heights
            .filter(|&height| height <= up.span[1])
            .map(|height| (height, format!("{} dB", format::plain(height))))
            .collect()
    } else {
        round_logarithms(up.span).map(|power| (power, format::number(10f64.powf(power)))).collect()
    };
    for (height, text) in marks {
        content += &line([LEFT, RIGHT].map(|x| [x, up.at(height)]), "class=\"grid\"");
        content += &label(LEFT - 6.0, up.at(height) + 4.0, "end", &text);
    }
    for frame in all.iter().step_by(all.len().div_ceil(6)) {
        content += &label(
            across.at(frame.label.frame as f64),
            BOTTOM + 18.0,
            "middle",
            &frame.label.frame.to_string(),
        );
    }
    for row in shown {
        let frames = &row.result.detail.frames;
        let stretches: Vec<_> = frames
            .chunks(frames.len().div_ceil(MOST_POINTS))
            .map(|stretch| worst_of(stretch, metric))
            .collect();
        for unbroken in stretches.split(Option::is_none).filter(|unbroken| !unbroken.is_empty()) {
            let style = stroke(row) + " stroke-linecap=\"round\"";
            // The first point is there twice, so that a lone one shows.
            content += &line(unbroken[..1].iter().chain(unbroken).flatten().copied().map(place), &style);
        }
        content.extend(worst_of(frames, metric).map(|worst| dot(place(worst), row)));
    }
    let name = if metric == Metric::Psnr { "PSNR" } else { "Flicker" };
    figure(&format!("{name} by frame. A dot is a variant's worst, and a gap has no error"), HEIGHT, &content)
}
