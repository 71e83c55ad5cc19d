//! The points of the plots that a page and the window both draw.
//!
//! Times and errors span many powers of ten, so they are given as base-10 logarithms, which a plot can place
//! on a linear scale. [`Trade`] sets time against error, and [`Series`] follows each variant along a sweep.

use super::row::{Row, rows};
use crate::compare::Metric;
use crate::engine::results::{Crossover, Report};

/// The logarithms of the round values between two logarithms: the marks of a logarithmic axis.
pub fn round_logarithms([low, high]: [f64; 2]) -> impl Iterator<Item = f64> {
    let multiples: &[f64] = match high - low {
        ..1.0 => &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0],
        ..2.0 => &[1.0, 2.0, 5.0],
        _ => &[1.0],
    };
    // An empty plot's bounds are not finite.
    let decades = low.max(-20.0).floor() as i32..=high.min(20.0) as i32;
    decades
        .flat_map(move |decade| multiples.iter().map(move |step| f64::from(decade) + step.log10()))
        .filter(move |mark| (low..=high).contains(mark))
}

/// Kernel time against error, both as base-10 logarithms.
pub struct Trade<'a> {
    /// The ranked results whose error is known and finite, each with its `[error, time]`.
    pub points: Vec<(Row<'a>, [f64; 2])>,
    /// The Pareto front: the points that no other beats in both time and error, most accurate first.
    pub front: Vec<[f64; 2]>,
    /// An error of zero has no logarithm, so exact results stand here, a decade below all the others.
    pub exact: f64,
}

impl<'a> Trade<'a> {
    /// Converts a value of `metric` to the quantity on the error axis, which is 0 for an exact result.
    pub fn error(metric: Metric, value: f64) -> f64 {
        if metric == Metric::Ssim { (1.0 - value).max(0.0) } else { metric.as_error(value) }
    }

    pub fn axis(metric: Metric) -> &'static str {
        ["largest error", "RMSE over the peak", "1 − SSIM", "FLIP", "flicker"][metric as usize]
    }

    pub fn of(rows: &[Row<'a>], metric: Metric) -> Self {
        let ranked = rows.iter().filter(|row| row.result.is_ranked());
        let errors = ranked
            .filter_map(|&row| Some((row, Self::error(metric, metric.of(row.accuracy()?)?))))
            .filter(|(_, error)| error.is_finite());
        let least = errors.clone().map(|(_, error)| error).filter(|&error| error > 0.0).fold(1.0, f64::min);
        let exact = least.log10().floor() - 1.0;
        let points: Vec<_> =
            errors.map(|(row, error)| (row, [error.log10().max(exact), row.time(false).log10()])).collect();
        let sound = points.iter().filter(|(row, _)| !row.is_flawed());
        let mut front: Vec<_> = sound.map(|(_, point)| *point).collect();
        front.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
        // The errors now only grow, so a point stays only if it is faster than the last one kept.
        front.dedup_by(|next, kept| next[1] >= kept[1]);
        Self { points, front, exact }
    }
}

/// A run of races along a sweep's first axis.
pub struct Series<'a> {
    /// Each variant of the first race, with its row in every race where it ran.
    pub lines: Vec<(Row<'a>, Vec<Option<Row<'a>>>)>,
    /// Each crossover, with its position on the axis of steps: midway between its two races.
    pub crossovers: Vec<(&'a Crossover, f64)>,
}

impl<'a> Series<'a> {
    pub fn of(report: &'a Report, races: &[usize]) -> Self {
        let steps: Vec<Vec<Row>> = races.iter().map(|&race| rows(report.of_race(race))).collect();
        let line = |&first: &Row<'a>| {
            let is_same =
                |row: &Row| row.result.variant == first.result.variant && row.label() == first.label();
            (first, steps.iter().map(|rows| rows.iter().copied().find(is_same)).collect())
        };
        let crossovers = report.crossovers.iter().filter(|found| races.contains(&found.races[0]));
        let place =
            |found: &Crossover| (found.races[0] as f64 + found.races[1] as f64) / 2.0 - races[0] as f64;
        Self {
            lines: steps.first().into_iter().flatten().map(line).collect(),
            crossovers: crossovers.map(|found| (found, place(found))).collect(),
        }
    }

    /// Where the winner changes, in words.
    pub fn sentences(&self) -> Vec<String> {
        match &self.crossovers[..] {
            [] => vec!["No variant clearly changes places with the baseline.".into()],
            found => found.iter().map(|(found, _)| found.sentence.clone()).collect(),
        }
    }
}

/// The `[step, log10 of milliseconds]` of one variant, at each step where it ran and is ranked.
pub fn points(line: &[Option<Row>], round_trip: bool) -> Vec<[f64; 2]> {
    let ran = line.iter().enumerate().filter_map(|(step, &row)| Some((step, row?)));
    let ranked = ran.filter(|(_, row)| row.result.is_ranked());
    ranked.map(|(step, row)| [step as f64, row.time(round_trip).log10()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::results::Measurement;
    use crate::measure::Summary;

    #[test]
    fn the_front_leaves_out_what_is_both_slower_and_less_accurate() {
        let results = [(10.0, 0.0), (20.0, 0.1), (1.0, 1.0), (30.0, 0.0)].map(|(time, error)| {
            let mut result = Measurement { kernel_ms: Summary::of(vec![time]), ..Measurement::default() };
            result.accuracy.passed = true;
            result.accuracy.max_error = error;
            result
        });
        assert_eq!(Trade::of(&rows(&results), Metric::MaxError).front, [[-2.0, 1.0], [0.0, 0.0]]);
    }
}
