//! The charts of an HTML report, as inline SVG.
//!
//! Every function returns a piece of markup. The charts share one layout: a plot area
//! with its scale to the left and its legend to the right. Their points come from `plots` and `roofline`,
//! mostly as base-10 logarithms, and an [`Axis`] turns those into pixels.

use html_escape::encode_quoted_attribute as escaped;

use super::plots::{self, Series, Trade};
use super::roofline::Roofline;
use super::row::{self, Row};
use crate::compare::{Fidelity, Metric};
use crate::engine::results::Race;
use crate::measure::format;
use crate::view::colour;

const WIDTH: f64 = 560.0;

// These are the edges of the plot area, in pixels.
pub(super) const LEFT: f64 = 70.0;
pub(super) const TOP: f64 = 16.0;
pub(super) const RIGHT: f64 = 400.0;
pub(super) const BOTTOM: f64 = 250.0;
/// The height of a plot with the labels under it.
pub(super) const HEIGHT: f64 = BOTTOM + 28.0;

pub(super) fn colour_of(row: &Row) -> String {
    let [r, g, b] = colour::series(row.colour());
    format!("#{r:02x}{g:02x}{b:02x}")
}

pub(super) fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>", escaped(text))
}

pub(super) fn figure(caption: &str, height: f64, content: &str) -> String {
    let caption = escaped(caption);
    format!(
        "<figure><svg viewBox=\"0 0 {WIDTH} {height}\" role=\"img\" aria-label=\"{caption}\">{content}</svg><figcaption>{caption}</figcaption></figure>"
    )
}

/// Maps the span of some values onto a part of the plot, with a margin at each end.
pub(super) struct Axis {
    pub span: [f64; 2],
    pixels: [f64; 2],
}

impl Axis {
    pub fn over(values: impl Iterator<Item = f64>, pixels: [f64; 2]) -> Self {
        let [low, high] = values
            .filter(|value| value.is_finite())
            .fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)]);
        // The margin is 8% of the span, or more if the axis would otherwise span less than 0.8.
        let margin = (0.08 * (high - low)).max((0.8 - (high - low)) / 2.0);
        Self { span: [low - margin, high + margin], pixels }
    }

    pub fn at(&self, value: f64) -> f64 {
        let ([low, high], [start, end]) = (self.span, self.pixels);
        start + (value - low) / (high - low) * (end - start)
    }

    /// Grid lines for an axis of log10(milliseconds) that runs up the plot.
    fn time_grid(&self) -> String {
        let grid_line = |power: f64| {
            let y = self.at(power);
            let time = label(LEFT - 6.0, y + 4.0, "end", &format::time(10f64.powf(power)));
            format!("<path class=\"grid\" d=\"M{LEFT} {y:.1}H{RIGHT}\"/>{time}")
        };
        plots::round_logarithms(self.span).map(grid_line).collect()
    }
}

pub(super) fn legend<'a>(rows: impl Iterator<Item = Row<'a>>) -> String {
    let entry = |(index, row): (usize, Row)| {
        let y = TOP + 18.0 * index as f64;
        let name = label(RIGHT + 26.0, y + 4.0, "start", row.label());
        format!("<circle cx=\"{}\" cy=\"{y}\" r=\"5\" fill=\"{}\"/>{name}", RIGHT + 16.0, colour_of(&row))
    };
    rows.enumerate().map(entry).collect()
}

pub(super) fn line(points: impl IntoIterator<Item = [f64; 2]>, style: &str) -> String {
    let points: String = points.into_iter().map(|[x, y]| format!("{x:.1},{y:.1} ")).collect();
    format!("<polyline fill=\"none\" {style} points=\"{points}\"/>")
}

/// The style of a line in a variant's colour.
pub(super) fn stroke(row: &Row) -> String {
    format!("stroke=\"{}\" stroke-width=\"2\"", colour_of(row))
}

pub(super) fn dot([x, y]: [f64; 2], row: &Row) -> String {
    format!(
        "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"4.5\" fill=\"{}\"><title>{}</title></circle>",
        colour_of(row),
        escaped(&row.name())
    )
}

/// Plots time against the largest error, and also against FLIP if an approximate variant has a FLIP score.
pub fn speed_against_error(rows: &[Row]) -> String {
    let has_flip =
        |row: &Row| row.result.detail.fidelity == Fidelity::Approximate && row.result.accuracy.flip.is_some();
    let by_flip = if rows.iter().any(has_flip) { trade(rows, Metric::Flip) } else { String::new() };
    trade(rows, Metric::MaxError) + &by_flip
}

fn trade(rows: &[Row], metric: Metric) -> String {
    let Trade { points, front, exact } = Trade::of(rows, metric);
    // With one variant, or no error but rounding, nothing is traded.
    let is_traded = |(row, _): &(Row, _)| row.difference().is_some() && !row.is_within_rounding();
    if points.len() < 2 || !points.iter().any(is_traded) {
        return String::new();
    }
    let errors = points.iter().map(|(_, [error, _])| *error);
    let across = Axis::over(errors.chain([exact, exact + 1.0]), [LEFT, RIGHT]);
    let up = Axis::over(points.iter().map(|(_, [_, time])| *time), [BOTTOM, TOP]);
    let place = |[error, time]: [f64; 2]| [across.at(error), up.at(time)];
    let mut content = up.time_grid() + &legend(points.iter().map(|(row, _)| *row));
    // Decades are skipped so that there are at most seven labels.
    let stride = 1 + ((across.span[1] - exact) / 7.0) as usize;
    for decade in (exact as i32..=across.span[1].floor() as i32).step_by(stride) {
        let text = if f64::from(decade) == exact { "exact".into() } else { decade_label(decade) };
        content += &label(across.at(decade.into()), BOTTOM + 18.0, "middle", &text);
    }
    let remark =
        if front.len() > 1 { ". The dashed line joins those that no other beats in both" } else { "" };
    content += &line(front.into_iter().map(place), "class=\"front\"");
    content.extend(points.iter().map(|(row, point)| dot(place(*point), row)));
    let caption = format!("Kernel time against {}{remark}", Trade::axis(metric));
    figure(&caption, HEIGHT, &content)
}

fn decade_label(decade: i32) -> String {
    if (-2..=3).contains(&decade) { format::plain(10f64.powi(decade)) } else { format!("1e{decade}") }
}

pub fn roofline(rows: &[Row]) -> String {
    let Roofline { points, roofs } = Roofline::of(rows);
    if roofs.is_empty() {
        return String::new();
    }
    let all = || points.iter().map(|(_, point)| *point).chain(roofs.iter().flat_map(|roof| roof.corners));
    let across = Axis::over(all().map(|[intensity, _]| intensity), [LEFT, RIGHT]);
    let up = Axis::over(all().map(|[_, rate]| rate), [BOTTOM, TOP]);
    let place = |[intensity, rate]: [f64; 2]| [across.at(intensity), up.at(rate)];
    let mut content = legend(points.iter().map(|(row, _)| *row));
    for power in plots::round_logarithms(up.span) {
        content += &line([LEFT, RIGHT].map(|x| [x, up.at(power)]), "class=\"grid\"");
        content += &label(LEFT - 6.0, up.at(power) + 4.0, "end", &Roofline::rate(power));
    }
    for power in plots::round_logarithms(across.span) {
        content += &label(across.at(power), BOTTOM + 18.0, "middle", &Roofline::intensity(power));
    }
    for roof in &roofs {
        content += &line(roof.corners.map(place), &stroke(&roof.row));
    }
    content.extend(points.iter().map(|(row, point)| dot(place(*point), row)));
    let roofs: Vec<_> = roofs.iter().map(|roof| &roof.name[..]).collect();
    let axes = "Operations a second against operations for each byte moved";
    let caption = format!("{axes}, under the roofs of {}. {}", roofs.join("; "), Roofline::CAPTION);
    figure(&caption, HEIGHT, &content)
}

/// Plots kernel times along a sweep, and round trips too if some variant has transfers.
pub fn sweep(races: &[&Race], series: &Series) -> String {
    let variants: Vec<Row> = series.lines.iter().map(|(first, _)| *first).collect();
    let plot = |round_trip: bool| {
        let lines: Vec<_> = series.lines.iter().map(|(_, line)| plots::points(line, round_trip)).collect();
        let across = Axis::over([0.0, races.len() as f64 - 1.0].into_iter(), [LEFT, RIGHT]);
        let up = Axis::over(lines.iter().flatten().map(|[_, time]| *time), [BOTTOM, TOP]);
        let mut content = up.time_grid() + &legend(variants.iter().copied());
        for (step, race) in races.iter().enumerate().step_by(races.len().div_ceil(6)) {
            content += &label(across.at(step as f64), BOTTOM + 18.0, "middle", &race.sweep[0].1);
        }
        for (_, step) in series.crossovers.iter().filter(|(found, _)| found.round_trip == round_trip) {
            content += &line([TOP, BOTTOM].map(|y| [across.at(*step), y]), "class=\"front\"");
        }
        for (row, points) in variants.iter().zip(lines) {
            let points = points.into_iter().map(|[step, time]| [across.at(step), up.at(time)]);
            content += &line(points.clone(), &stroke(row));
            content.extend(points.map(|point| dot(point, row)));
        }
        let clock = if round_trip { "Round trip" } else { "Kernel time" };
        let has_crossovers = series.crossovers.iter().any(|(found, _)| found.round_trip == round_trip);
        let remark = if has_crossovers { ". At a dashed line the winner changes" } else { "" };
        let caption = format!("{clock} over {}{remark}", races[0].sweep[0].0);
        figure(&caption, HEIGHT, &content)
    };
    if row::has_transfers(&variants) { plot(false) + &plot(true) } else { plot(false) }
}
