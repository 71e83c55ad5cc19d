//! The tables that the terminal, the pages and the window's clipboard share.

use super::row::{BREAKDOWN, Column, HEADLINE, Row, rows};
use super::table::Table;
use crate::engine::results::{Measurement, Report};
use crate::engine::tune::Tuning;
use crate::engine::verdict::error_words;
use crate::measure::{MIN_ROUNDS, format};
use crate::probe::Probe;

/// Each variant's time, speed-up and error.
pub fn results(rows: &[Row]) -> Table {
    of_columns(rows, Row::name, &HEADLINE)
}

/// As few of those as answer the question, for a page.
pub fn brief(rows: &[Row]) -> Table {
    of_columns(rows, Row::name, HEADLINE.iter().filter(|column| column.is_essential))
}

/// The figures behind those of [`results`].
pub fn breakdown(rows: &[Row]) -> Table {
    of_columns(rows, |row| row.label().into(), &BREAKDOWN)
}

fn of_columns<'a>(
    rows: &[Row<'a>],
    name: fn(&Row<'a>) -> String,
    columns: impl IntoIterator<Item = &'static Column, IntoIter: Clone>,
) -> Table {
    let columns = columns.into_iter().filter(|column| column.applies_to(rows));
    let mut table = Table::new(&["variant"]);
    table.header.extend(columns.clone().map(|column| column.title.into()));
    let cells = |row: &Row<'a>| {
        [name(row)].into_iter().chain(columns.clone().map(|column| (column.cell)(row).text)).collect()
    };
    table.rows.extend(rows.iter().map(cells));
    table.without_empty_columns()
}

/// A row for each variant at each setting, and a column for each run.
pub fn side_by_side(reports: &[Report], titles: &[String]) -> Table {
    let mut table = Table::new(&["race", "variant"]);
    table.header.extend_from_slice(titles);
    for (column, report) in reports.iter().enumerate() {
        for result in &report.results {
            let key = [report.races[result.detail.race].heading(), result.detail.label.clone()];
            let free = table.rows.iter().position(|row| row[..2] == key && row[column + 2].is_empty());
            let row = free.unwrap_or(table.rows.len());
            if free.is_none() {
                table.rows.push([key.to_vec(), vec![String::new(); reports.len()]].concat());
            }
            let figures = rows([result])[0];
            table.rows[row][column + 2] = figures.marked(&figures.kernel());
        }
    }
    table
}

/// How much precision the GPU's texture sampler keeps in each format.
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
        // A combination's spec is the given spec, followed by `@name=value` for each axis.
        let options = specs[0][tuning.specs[0].len()..].split('@').skip(1).take(down.len());
        let settings: Vec<_> = options.filter_map(|option| Some(option.split_once('=')?.1)).collect();
        let cells = specs.iter().map(|spec| tuning_cell(tuning, spec));
        table.rows.push([settings.join(", ")].into_iter().chain(cells).collect());
    }
    table
}

/// One combination's time. It is in brackets if the combination is too rough, and starred for the winner.
fn tuning_cell(tuning: &Tuning, spec: &String) -> String {
    let Some(result) = tuning.result(spec) else { return "cannot run".into() };
    if !result.accuracy.passed {
        return "wrong".into();
    }
    if !result.is_ranked() {
        return "not ranked".into();
    }
    let time = format::time(result.kernel_ms.median);
    let star = if tuning.winner.as_ref() == Some(spec) { " *" } else { "" };
    if tuning.too_rough.contains(spec) { format!("({time})") } else { time + star }
}

/// The winner, in a sentence.
pub fn tuning_verdict(tuning: &Tuning) -> String {
    let rows = rows(&tuning.report.results);
    let Some(winner) = rows.iter().find(|row| Some(&row.result.variant) == tuning.winner.as_ref()) else {
        let why = if tuning.is_cancelled {
            "It was cancelled before any combination had"
        } else {
            "No combination ran and"
        };
        let budget = if tuning.too_rough.is_empty() { "" } else { " within the error budget" };
        return format!("{why} passed its check{budget}.");
    };
    // The first result is the kernel as it was given only if that could run.
    let has_baseline = tuning.result(&tuning.specs[0]).is_some();
    let speed_up = if has_baseline { winner.speed_up(false) } else { None };
    let relation = format::relation(speed_up, "the kernel as it stands");
    let software = match (winner.result.detail.software_adapter, winner.result.detail.own_device) {
        (true, true) => " Its device is a CPU, so this says nothing about a GPU.",
        (true, false) => " The adapter is software, so this says nothing about a GPU.",
        (false, _) => "",
    };
    let has_rounds = winner.result.kernel_ms.samples.len() >= MIN_ROUNDS;
    let title = if has_rounds { "The winner" } else { "Allow more seconds for a winner. The leader" };
    let error = error_words(winner.result);
    format!("{title} (*) is {}: {}, {relation}, {error}.{software}", winner.result.variant, winner.kernel())
}

/// Why each combination that is wrong, too rough or could not run is out.
pub fn tuning_remarks(tuning: &Tuning) -> Vec<String> {
    let Report { results, races, .. } = &tuning.report;
    let unranked =
        |result: &Measurement| Some(format!("{}: {}", result.detail.label, result.why_unranked()?));
    let mut remarks: Vec<String> = results.iter().filter_map(unranked).collect();
    for result in tuning.too_rough.iter().filter_map(|spec| tuning.result(spec)) {
        let over = races[result.detail.race].answer.accept.broken_by(&result.accuracy, 1.0, "the budget");
        let rougher = "it is less accurate than the kernel as it stands; an error budget would allow it";
        let why = over.unwrap_or_else(|| format!("{}, {rougher}", error_words(result)));
        remarks.push(format!("{}: {why}", result.detail.label));
    }
    let coverages = races.iter().filter_map(|race| race.coverage.as_ref());
    remarks.extend(coverages.flat_map(|coverage| coverage.remarks().chain([coverage.sentence()])));
    let skipped = races.iter().flat_map(|race| &race.skipped);
    remarks.extend(skipped.map(|skipped| format!("{}: {}", skipped.variant, skipped.why)));
    remarks
}
