//! A page's plots, as inline SVG.

use html_escape::encode_quoted_attribute as escaped;

use super::tables::marked_name;
use crate::engine::results::{Measurement, Report};
use crate::engine::verdict;
use crate::measure::format;
use crate::view::colour;

const WIDTH: f64 = 560.0;
const PLOT: [f64; 4] = [70.0, 16.0, 400.0, 250.0];

fn colour_of(result: &Measurement) -> String {
    let [r, g, b] = colour::series(result.detail.colour);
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

pub fn bars(results: &[&Measurement]) -> String {
    let parts = |result: &Measurement| {
        let transfer = |summary: &Option<crate::measure::Summary>| {
            summary.as_ref().map_or(0.0, |summary| summary.median)
        };
        [
            (transfer(&result.detail.upload_ms), 0.45),
            (result.kernel_ms.median, 1.0),
            (transfer(&result.detail.readback_ms), 0.25),
        ]
    };
    let longest = results
        .iter()
        .map(|result| parts(result).iter().map(|part| part.0).sum())
        .fold(f64::MIN_POSITIVE, f64::max);
    let mut content = String::new();
    for (row, result) in results.iter().enumerate() {
        let (mut x, y) = (220.0, 24.0 * row as f64 + 6.0);
        content += &label(x - 8.0, y + 12.0, "end", &marked_name(result));
        for (time, opacity) in parts(result).into_iter().filter(|part| part.0 > 0.0) {
            let width = (time / longest * 270.0).max(1.0);
            content += &format!(
                "<rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"16\" fill=\"{}\" opacity=\"{opacity}\"/>",
                colour_of(result)
            );
            x += width;
        }
        content += &label(x + 6.0, y + 12.0, "start", &format::time(result.total_ms.median));
    }
    figure(
        "The round trip: the kernel in full colour, upload and readback pale",
        24.0 * results.len() as f64 + 8.0,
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
        let is_narrow = self.span[1] - self.span[0] < 2.5;
        let ticks =
            (-6..6).flat_map(|decade| [1.0f64, 2.0, 5.0].map(|step| (step, step * 10f64.powi(decade))));
        let shown = ticks.filter(|(step, time)| {
            (is_narrow || *step == 1.0) && (self.span[0]..self.span[1]).contains(&time.log10())
        });
        shown
            .map(|(_, time)| (self.at(time.log10()), time))
            .map(|(y, time)| {
                format!(
                    "<path class=\"grid\" d=\"M{} {y:.1}H{}\"/>{}",
                    PLOT[0],
                    PLOT[2],
                    label(PLOT[0] - 6.0, y + 4.0, "end", &format::time(time))
                )
            })
            .collect()
    }
}

fn legend(results: &[&Measurement]) -> String {
    let entry = |(row, result): (usize, &&Measurement)| {
        let y = PLOT[1] + 18.0 * row as f64;
        format!(
            "<circle cx=\"{}\" cy=\"{y}\" r=\"5\" fill=\"{}\"/>{}",
            PLOT[2] + 16.0,
            colour_of(result),
            label(PLOT[2] + 26.0, y + 4.0, "start", &result.detail.label)
        )
    };
    results.iter().enumerate().map(entry).collect()
}

fn line(points: impl Iterator<Item = [f64; 2]>, style: &str) -> String {
    format!(
        "<polyline fill=\"none\" {style} points=\"{}\"/>",
        points.map(|[x, y]| format!("{x:.1},{y:.1} ")).collect::<String>()
    )
}

fn dot([x, y]: [f64; 2], result: &Measurement) -> String {
    format!(
        "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"4.5\" fill=\"{}\"><title>{}</title></circle>",
        colour_of(result),
        escaped(&marked_name(result))
    )
}

pub fn speed_against_error(results: &[&Measurement]) -> String {
    let results: Vec<&Measurement> =
        results.iter().copied().filter(|result| result.accuracy.largest().is_finite()).collect();
    let zero = verdict::exact_decade(&results);
    let point =
        |result: &Measurement| [result.accuracy.max_error.log10().max(zero), result.kernel_ms.median.log10()];
    let across = Axis::over(
        results.iter().map(|result| point(result)[0]).chain([zero, zero + 1.0]),
        [PLOT[0], PLOT[2]],
    );
    let up = Axis::over(results.iter().map(|result| point(result)[1]), [PLOT[3], PLOT[1]]);
    let place = |result: &Measurement| [across.at(point(result)[0]), up.at(point(result)[1])];
    let mut content = up.time_grid() + &legend(&results);
    for decade in
        (zero as i32..=across.span[1].floor() as i32).step_by(1 + ((across.span[1] - zero) / 7.0) as usize)
    {
        let text = if f64::from(decade) == zero { "exact".into() } else { format!("1e{decade}") };
        content += &label(across.at(decade.into()), PLOT[3] + 18.0, "middle", &text);
    }
    content += &line(verdict::pareto_front(&results).into_iter().map(place), "class=\"front\"");
    content.extend(results.iter().map(|result| dot(place(result), result)));
    figure("Kernel time against largest error; the dashed line is the Pareto front", PLOT[3] + 28.0, &content)
}

pub fn sweep(report: &Report, races: &[usize]) -> String {
    let first = report.of_race(races[0]);
    let has_transfers = first.iter().any(|result| result.detail.upload_ms.is_some());
    let plot = |round_trip: bool| {
        let time = |result: &Measurement| {
            if round_trip { result.total_ms.median } else { result.kernel_ms.median }.log10()
        };
        let across = Axis::over([0.0, races.len() as f64 - 1.0].into_iter(), [PLOT[0], PLOT[2]]);
        let up =
            Axis::over(races.iter().flat_map(|&race| report.of_race(race)).map(time), [PLOT[3], PLOT[1]]);
        let mut content = up.time_grid() + &legend(&first);
        for (step, &race) in races.iter().enumerate().step_by(races.len().div_ceil(6)) {
            content +=
                &label(across.at(step as f64), PLOT[3] + 18.0, "middle", &report.races[race].sweep[0].1);
        }
        for crossover in report
            .crossovers
            .iter()
            .filter(|crossover| crossover.round_trip == round_trip && races.contains(&crossover.races[0]))
        {
            let x =
                across.at((crossover.races[0] as f64 + crossover.races[1] as f64) / 2.0 - races[0] as f64);
            content += &line([[x, PLOT[1]], [x, PLOT[3]]].into_iter(), "class=\"front\"");
        }
        for wanted in &first {
            let found = |race: usize| {
                report.of_race(race).into_iter().find(|result| result.variant == wanted.variant)
            };
            let points: Vec<_> = races
                .iter()
                .enumerate()
                .filter_map(|(step, &race)| Some([across.at(step as f64), up.at(time(found(race)?))]))
                .collect();
            content += &line(
                points.iter().copied(),
                &format!("stroke=\"{}\" stroke-width=\"2\"", colour_of(wanted)),
            );
            content.extend(points.iter().map(|&point| dot(point, wanted)));
        }
        let clock = if round_trip { "Round trip" } else { "Kernel time" };
        figure(
            &format!("{clock} over {}; dashed lines are crossovers", report.races[races[0]].sweep[0].0),
            PLOT[3] + 28.0,
            &content,
        )
    };
    plot(false) + &if has_transfers { plot(true) } else { String::new() }
}
