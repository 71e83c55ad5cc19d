//! The tables that the terminal, the pages and the window's clipboard share.

use super::table::Table;
use crate::compare::Fidelity;
use crate::engine::probe::Probe;
use crate::engine::results::{Measurement, Report};
use crate::engine::tune::Tuning;
use crate::measure::{Ratio, Summary, format};

/// What must be said wherever a result's name or time appears.
pub fn marks(result: &Measurement) -> Vec<&'static str> {
    let (detail, is_flawed) = (&result.detail, result.detail.fidelity == Fidelity::Flawed);
    let marks = [
        (is_flawed, "flawed"),
        (!is_flawed && !result.accuracy.passed, "FAILS its check"),
        (detail.fidelity == Fidelity::Approximate, "approximate"),
        (detail.software_adapter, "software"),
        (detail.wall_clock, "wall clock"),
        (detail.shader_checks == Some(false), "unchecked"),
    ];
    marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect()
}

pub fn marked_name(result: &Measurement) -> String {
    match marks(result).join(", ") {
        marks if marks.is_empty() => result.detail.label.clone(),
        marks => format!("{} ({marks})", result.detail.label),
    }
}

fn speed_up(ratio: Option<Ratio>) -> String {
    ratio.map_or_else(|| "baseline".into(), |ratio| format::ratio(&ratio))
}

fn time(summary: Option<&Summary>) -> String {
    summary.map(|summary| format::time(summary.median)).unwrap_or_default()
}

pub fn results(results: &[&Measurement]) -> Table {
    let mut table = Table::new(&[
        "variant",
        "kernel",
        "speed-up",
        "verdict",
        "round trip",
        "its speed-up",
        "of copy",
        "max error",
        "PSNR",
    ]);
    let has_transfers = results.iter().any(|result| result.detail.upload_ms.is_some());
    table.rows.extend(results.iter().map(|result| {
        vec![
            marked_name(result),
            format::time(result.kernel_ms.median),
            speed_up(result.versus_baseline),
            result.versus_baseline.map(|ratio| ratio.verdict.words().into()).unwrap_or_default(),
            time(Some(&result.total_ms).filter(|_| has_transfers)),
            if has_transfers { speed_up(result.versus_baseline_total) } else { String::new() },
            result.detail.share_of_copy.map(format::percent).unwrap_or_default(),
            format::number(result.accuracy.largest()),
            result.accuracy.psnr.map(|psnr| format!("{} dB", format::number(psnr))).unwrap_or_default(),
        ]
    }));
    table.without_empty_columns()
}

pub fn breakdown(results: &[&Measurement]) -> Table {
    let mut table = Table::new(&[
        "variant",
        "upload",
        "readback",
        "spread",
        "p99",
        "Mpixel/s",
        "GB/s",
        "differing",
        "reserved",
        "used",
        "read back",
    ]);
    table.rows.extend(results.iter().map(|Measurement { detail, kernel_ms, accuracy, .. }| {
        let mut row = vec![
            detail.label.clone(),
            time(detail.upload_ms.as_ref()),
            time(detail.readback_ms.as_ref()),
            format::time(kernel_ms.spread),
            format::time(kernel_ms.p99),
            format::number(detail.pixels_per_second / 1e6),
            format::number(detail.bytes_per_second / 1e9),
            accuracy.differing.to_string(),
        ];
        let sizes = detail
            .list
            .map(|list| [list.reserved_bytes, list.used_bytes, list.read_back_bytes].map(format::bytes));
        row.extend(sizes.unwrap_or_default());
        row
    }));
    table.without_empty_columns()
}

/// A row for each variant at each setting, and a column for each report.
pub fn machines(reports: &[Report]) -> Table {
    let mut table = Table::new(&["race", "variant"]);
    table.header.extend(
        reports.iter().enumerate().map(|(index, report)| format!("{}: {}", index + 1, report.machine)),
    );
    for (column, report) in reports.iter().enumerate() {
        for result in &report.results {
            let key = [report.races[result.detail.race].heading(), result.detail.label.clone()];
            let row = table
                .rows
                .iter()
                .position(|row| row[..2] == key && row[column + 2].is_empty())
                .unwrap_or_else(|| {
                    table.rows.push([&key[..], &vec![String::new(); reports.len()]].concat());
                    table.rows.len() - 1
                });
            let marks: String = marks(result).iter().map(|mark| format!(", {mark}")).collect();
            table.rows[row][column + 2] = format::time(result.kernel_ms.median) + &marks;
        }
    }
    table
}

pub fn probe(probe: &Probe) -> Table {
    let mut table = Table::new(&[
        "format",
        "results",
        "fraction bits",
        "largest error",
        "between neighbours",
        "result bits",
        "largest error there",
        "",
    ]);
    for sampled in probe.formats.iter().chain(&probe.model) {
        let figures = sampled.precision.as_ref().map(|found| {
            [
                found.distinct_results.to_string(),
                found.fraction_bits.to_string(),
                format::number(found.max_error),
                found.distinct_between_neighbours.to_string(),
                found.result_bits.to_string(),
                format::number(found.max_error_between_neighbours),
            ]
        });
        let why = sampled.unavailable.as_ref().map(|why| format!("unavailable: {why}")).unwrap_or_default();
        table.rows.push([&[sampled.format.clone()][..], &figures.unwrap_or_default(), &[why]].concat());
    }
    table.without_empty_columns()
}

/// The kernel's time at each combination: the last override across, and the others down.
pub fn tuning(tuning: &Tuning) -> Table {
    let Some(((across, values), down)) = tuning.axes.split_last() else { return Table::default() };
    let corner = down.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let mut table = Table::new(&[&corner]);
    table.header.extend(values.iter().map(|value| format!("{across}={value}")));
    for specs in tuning.specs[1..].chunks(values.len()) {
        let own = specs[0][tuning.specs[0].len()..].split('@').skip(1).take(down.len());
        let label = own.filter_map(|option| Some(option.split_once('=')?.1)).collect::<Vec<_>>().join(", ");
        let cell = |spec: &String| match tuning.result(spec) {
            None => "cannot run".into(),
            Some(result) if !result.accuracy.passed => "wrong".into(),
            Some(result) => {
                format::time(result.kernel_ms.median)
                    + if tuning.winner.as_ref() == Some(spec) { " *" } else { "" }
            }
        };
        table.rows.push([label].into_iter().chain(specs.iter().map(cell)).collect());
    }
    table
}

pub fn tuning_verdict(tuning: &Tuning) -> String {
    let Some(winner) = tuning.winner.as_ref().and_then(|spec| tuning.result(spec)) else {
        return "No combination ran and passed its check.".into();
    };
    let relation = crate::engine::verdict::relation(winner.versus_baseline, "the shader as it stands");
    let software = if winner.detail.software_adapter {
        " The adapter is software, so this says nothing about a GPU."
    } else {
        ""
    };
    let title = if winner.kernel_ms.samples.len() < crate::measure::MIN_ROUNDS {
        "Allow more seconds for a winner. The leader"
    } else {
        "The winner"
    };
    format!(
        "{title} (*) is {}: {}, {relation}.{software}",
        winner.variant,
        format::time(winner.kernel_ms.median)
    )
}
