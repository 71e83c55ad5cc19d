//! The roofline plot, which shows how near each variant comes to the limits of its device.
//!
//! A variant is a point: its operations per byte across, and its operations per second up. A device is a roof
//! over those points. The roof rises at the rate of the device's copy, for as long as memory is the limit,
//! and is level from the ridge on, at the device's peak rate of arithmetic.

use super::row::Row;
use crate::measure::format;

/// Every coordinate is a base-10 logarithm: `[operations per byte, operations per second]`.
pub struct Roofline<'a> {
    pub points: Vec<(Row<'a>, [f64; 2])>,
    pub roofs: Vec<Roof<'a>>,
}

pub struct Roof<'a> {
    /// The device's name, followed by its rates of copying and of arithmetic.
    pub name: String,
    /// The first variant that stands under this roof, which gives the roof its colour.
    pub row: Row<'a>,
    /// The left end, the ridge and the right end.
    pub corners: [[f64; 2]; 3],
}

impl<'a> Roofline<'a> {
    pub const CAPTION: &'static str = "Operations are counted as the definition does them. \
        A variant above its roof does fewer or narrower ones, or skips reads.";

    /// The plot is empty unless the experiment states its operations, and a benchmark has measured the roofs.
    pub fn of(rows: &[Row<'a>]) -> Self {
        let mut points = Vec::new();
        let mut rates: Vec<(Row, [f64; 2])> = Vec::new();
        for &row in rows.iter().filter(|row| row.result.is_ranked()) {
            let detail = &row.result.detail;
            let Some(operations) = detail.operations.filter(|&count| count > 0.0) else { continue };
            if detail.bytes_moved == 0 {
                continue;
            }
            let point = [operations / detail.bytes_moved as f64, operations * 1e3 / row.time(false)];
            points.push((row, point.map(f64::log10)));
            // Variants that have the same copy as their ceiling share a roof.
            if let Some((share, peak)) = row.share_of_copy().zip(detail.peak_operations_per_second)
                && rates.iter().all(|(known, _)| known.result.detail.copy != detail.copy)
            {
                rates.push((row, [detail.bytes_per_second / share, peak]));
            }
        }
        points.retain(|(_, point)| point.iter().all(|value| value.is_finite()));
        rates.retain(|(_, rates)| rates.iter().all(|rate| rate.log10().is_finite()));
        let ridges = rates.iter().map(|(_, [bytes, peak])| (peak / bytes).log10());
        let across = ridges.chain(points.iter().map(|(_, [intensity, _])| *intensity));
        let left = across.clone().fold(f64::MAX, f64::min) - 0.5;
        let right = across.fold(f64::MIN, f64::max) + 0.5;
        let roof = |(row, rates): (Row<'a>, [f64; 2])| {
            let [bytes, peak] = rates.map(f64::log10);
            let [memory, arithmetic] = rates.map(|rate| format::number(rate / 1e9));
            let name = format!("{}: {memory} GB/s, {arithmetic} GFLOP/s", processor(&row));
            Roof { name, row, corners: [[left, left + bytes], [peak - bytes, peak], [right, peak]] }
        };
        Self { points, roofs: rates.into_iter().map(roof).collect() }
    }

    /// The label of a mark on the horizontal axis.
    pub fn intensity(power: f64) -> String {
        format::plain(10f64.powf(power))
    }

    /// The label of a mark on the vertical axis.
    pub fn rate(power: f64) -> String {
        format!("{} G/s", format::plain(10f64.powf(power - 9.0)))
    }
}

fn processor(row: &Row) -> String {
    let detail = &row.result.detail;
    match detail.upload_ms {
        Some(_) if detail.software_adapter && !detail.own_device => "the software adapter".into(),
        Some(_) => detail.device.clone(),
        None if detail.threads > 1 && !detail.used_one_thread => format!("{} threads", detail.threads),
        None => "one thread".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::results::Measurement;
    use crate::measure::Summary;
    use crate::report::plots::round_logarithms;
    use crate::report::row::rows;

    #[test]
    fn an_axis_that_holds_one_power_of_ten_has_a_scale() {
        let labels: Vec<_> = round_logarithms([9.2, 10.75]).map(Roofline::rate).collect();
        assert_eq!(labels, ["2 G/s", "5 G/s", "10 G/s", "20 G/s", "50 G/s"]);
    }

    #[test]
    fn a_kernel_at_the_copys_speed_lies_on_the_slope() {
        let mut result = Measurement { kernel_ms: Summary::of(vec![1.0]), ..Measurement::default() };
        result.accuracy.passed = true;
        result.detail.bytes_moved = 10_000_000;
        result.detail.bytes_per_second = 1e10;
        result.detail.share_of_copy = Some(1.0);
        result.detail.operations = Some(1e7);
        result.detail.peak_operations_per_second = Some(1e11);
        let Roofline { points, roofs } = Roofline::of(&rows([&result]));
        assert_eq!(points[0].1, [0.0, 10.0]);
        assert_eq!(roofs[0].corners, [[-0.5, 9.5], [1.0, 11.0], [1.5, 11.0]]);
        assert_eq!(roofs[0].name, "one thread: 10.0 GB/s, 100 GFLOP/s");
    }
}
