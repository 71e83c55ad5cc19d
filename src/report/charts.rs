//! A page's plots, as inline SVG.

use html_escape::encode_quoted_attribute as escaped;

use super::plots::{self, Series, Trade};
use super::roofline::Roofline;
use super::row::{self, Row, Segment};
use crate::compare::{Fidelity, Metric};
use crate::engine::results::Race;
use crate::measure::format;
use crate::view::colour;

const WIDTH: f64 = 560.0;
const PLOT: [f64; 4] = [70.0, 16.0, 400.0, 250.0];

fn colour_of(row: &Row) -> String {
    let [r, g, b] = colour::series(row.colour());
    format!("#{r:02x}{g:02x}{b:02x}")
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>", escaped(text))
}

fn figure(caption: &str, height: f64, content: &str) -> String {
    let caption = escaped(caption);
    format!(
        "<figure><svg viewBox=\"0 0 {WIDTH} {height}\" role=\"img\" aria-label=\"{caption}\">{content}</svg><figcaption>{caption}</figcaption></figure>"
    )
}

pub fn bars(rows: &[Row]) -> String {
    let longest = rows.iter().map(|row| row.time(true)).fold(f64::MIN_POSITIVE, f64::max);
    let mut content = String::new();
    for (index, row) in rows.iter().enumerate() {
        let mut x = 220.0;
        let y = 24.0 * index as f64 + 6.0;
        content += &label(x - 8.0, y + 12.0, "end", &row.name());
        for Segment { name, milliseconds, strength } in row.segments(true) {
            let width = (milliseconds / longest * 270.0).max(1.0);
            content += &format!(
                "<rect class=\"segment\" x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"16\" fill=\"{}\" fill-opacity=\"{strength}\"><title>{}</title></rect>",
                colour_of(row),
                escaped(name)
            );
            x += width;
        }
        content += &label(x + 6.0, y + 12.0, "start", &row.round_trip());
    }
    figure(
        "The round trip: the kernel or its passes in full colour, upload and readback pale",
        24.0 * rows.len() as f64 + 8.0,
        &content,
    )
}

/// Maps the span of some values onto a part of the plot, with a margin at each end.
struct Axis {
    span: [f64; 2],
    pixels: [f64; 2],
}

impl Axis {
    fn over(values: impl Iterator<Item = f64>, pixels: [f64; 2]) -> Self {
        let [low, high] = values
            .filter(|value| value.is_finite())
            .fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)]);
        let margin = (0.08 * (high - low)).max((0.8 - (high - low)) / 2.0);
        Self { span: [low - margin, high + margin], pixels }
    }

    fn at(&self, value: f64) -> f64 {
        self.pixels[0]
            + (value - self.span[0]) / (self.span[1] - self.span[0]) * (self.pixels[1] - self.pixels[0])
    }

    /// Grid lines for an axis of log10(milliseconds) that runs up the plot.
    fn time_grid(&self) -> String {
        plots::round_logarithms(self.span)
            .map(|power| {
                let y = self.at(power);
                format!(
                    "<path class=\"grid\" d=\"M{} {y:.1}H{}\"/>{}",
                    PLOT[0],
                    PLOT[2],
                    label(PLOT[0] - 6.0, y + 4.0, "end", &format::time(10f64.powf(power)))
                )
            })
            .collect()
    }
}

fn legend<'a>(rows: impl Iterator<Item = Row<'a>>) -> String {
    let entry = |(index, row): (usize, Row)| {
        let y = PLOT[1] + 18.0 * index as f64;
        let name = label(PLOT[2] + 26.0, y + 4.0, "start", row.label());
        format!("<circle cx=\"{}\" cy=\"{y}\" r=\"5\" fill=\"{}\"/>{name}", PLOT[2] + 16.0, colour_of(&row))
    };
    rows.enumerate().map(entry).collect()
}

fn line(points: impl Iterator<Item = [f64; 2]>, style: &str) -> String {
    format!(
        "<polyline fill=\"none\" {style} points=\"{}\"/>",
        points.map(|[x, y]| format!("{x:.1},{y:.1} ")).collect::<String>()
    )
}

fn dot([x, y]: [f64; 2], row: &Row) -> String {
    format!(
        "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"4.5\" fill=\"{}\"><title>{}</title></circle>",
        colour_of(row),
        escaped(&row.name())
    )
}

/// By the largest error, and by FLIP where some variant gives up accuracy on a picture.
pub fn speed_against_error(rows: &[Row]) -> String {
    let is_seen =
        |row: &Row| row.result.detail.fidelity == Fidelity::Approximate && row.result.accuracy.flip.is_some();
    [Metric::MaxError]
        .into_iter()
        .chain(rows.iter().any(is_seen).then_some(Metric::Flip))
        .map(|metric| trade(rows, metric))
        .collect()
}

fn trade(rows: &[Row], metric: Metric) -> String {
    let Trade { points, front, exact } = Trade::of(rows, metric);
    if points.is_empty() {
        return String::new();
    }
    let across = Axis::over(
        points.iter().map(|(_, [error, _])| *error).chain([exact, exact + 1.0]),
        [PLOT[0], PLOT[2]],
    );
    let up = Axis::over(points.iter().map(|(_, [_, time])| *time), [PLOT[3], PLOT[1]]);
    let place = |[error, time]: [f64; 2]| [across.at(error), up.at(time)];
    let mut content = up.time_grid() + &legend(points.iter().map(|(row, _)| *row));
    for decade in
        (exact as i32..=across.span[1].floor() as i32).step_by(1 + ((across.span[1] - exact) / 7.0) as usize)
    {
        let text = if f64::from(decade) == exact { "exact".into() } else { format!("1e{decade}") };
        content += &label(across.at(decade.into()), PLOT[3] + 18.0, "middle", &text);
    }
    content += &line(front.into_iter().map(place), "class=\"front\"");
    content.extend(points.iter().map(|(row, point)| dot(place(*point), row)));
    figure(
        &format!("Kernel time against {}; the dashed line is the Pareto front", Trade::axis(metric)),
        PLOT[3] + 28.0,
        &content,
    )
}

pub fn roofline(rows: &[Row]) -> String {
    let Roofline { points, roofs } = Roofline::of(rows);
    if roofs.is_empty() {
        return String::new();
    }
    let all = || points.iter().map(|(_, point)| *point).chain(roofs.iter().flat_map(|roof| roof.corners));
    let across = Axis::over(all().map(|[intensity, _]| intensity), [PLOT[0], PLOT[2]]);
    let up = Axis::over(all().map(|[_, rate]| rate), [PLOT[3], PLOT[1]]);
    let place = |[intensity, rate]: [f64; 2]| [across.at(intensity), up.at(rate)];
    let mut content = legend(points.iter().map(|(row, _)| *row));
    for power in plots::round_logarithms(up.span) {
        content += &line([PLOT[0], PLOT[2]].into_iter().map(|x| [x, up.at(power)]), "class=\"grid\"");
        content += &label(PLOT[0] - 6.0, up.at(power) + 4.0, "end", &Roofline::rate(power));
    }
    for power in plots::round_logarithms(across.span) {
        content += &label(across.at(power), PLOT[3] + 18.0, "middle", &Roofline::intensity(power));
    }
    for roof in &roofs {
        let style = format!("stroke=\"{}\" stroke-width=\"2\"", colour_of(&roof.row));
        content += &line(roof.corners.into_iter().map(place), &style);
    }
    content.extend(points.iter().map(|(row, point)| dot(place(*point), row)));
    let roofs: Vec<_> = roofs.iter().map(|roof| &roof.name[..]).collect();
    let caption = format!(
        "Operations a second against operations a byte, under the roofs of {}. {}",
        roofs.join("; "),
        Roofline::CAPTION
    );
    figure(&caption, PLOT[3] + 28.0, &content)
}

pub fn sweep(races: &[&Race], series: &Series) -> String {
    let firsts: Vec<Row> = series.lines.iter().map(|(first, _)| *first).collect();
    let plot = |round_trip: bool| {
        let lines: Vec<_> = series.lines.iter().map(|(_, line)| plots::points(line, round_trip)).collect();
        let across = Axis::over([0.0, races.len() as f64 - 1.0].into_iter(), [PLOT[0], PLOT[2]]);
        let up = Axis::over(lines.iter().flatten().map(|[_, time]| *time), [PLOT[3], PLOT[1]]);
        let mut content = up.time_grid() + &legend(firsts.iter().copied());
        for (step, race) in races.iter().enumerate().step_by(races.len().div_ceil(6)) {
            content += &label(across.at(step as f64), PLOT[3] + 18.0, "middle", &race.sweep[0].1);
        }
        for (_, step) in series.crossovers.iter().filter(|(found, _)| found.round_trip == round_trip) {
            content +=
                &line([PLOT[1], PLOT[3]].into_iter().map(|y| [across.at(*step), y]), "class=\"front\"");
        }
        for (row, points) in firsts.iter().zip(lines) {
            let points = points.into_iter().map(|[step, time]| [across.at(step), up.at(time)]);
            content += &line(points.clone(), &format!("stroke=\"{}\" stroke-width=\"2\"", colour_of(row)));
            content.extend(points.map(|point| dot(point, row)));
        }
        let clock = if round_trip { "Round trip" } else { "Kernel time" };
        figure(
            &format!("{clock} over {}; dashed lines are crossovers", races[0].sweep[0].0),
            PLOT[3] + 28.0,
            &content,
        )
    };
    plot(false) + &if row::has_transfers(&firsts) { plot(true) } else { String::new() }
}
