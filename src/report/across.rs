//! The answer across machines: a table of variants by machine, and what to ship on all of them.
//!
//! Times are only ever set against others of the same race, on the same machine.

use super::document::Block;
use super::row::{Row, rows};
use super::table::Table;
use crate::engine::results::{KERNEL, Measurement, PickTime, ROUND_TRIP, Race, Report};
use crate::engine::verdict::{is_clearly_faster, objection};
use crate::measure::format;

/// What one machine has of one race.
struct Column<'a> {
    title: &'a str,
    race: Option<&'a Race>,
    results: Vec<&'a Measurement>,
}

impl<'a> Column<'a> {
    fn result(&self, label: &str) -> Option<&'a Measurement> {
        self.results.iter().copied().find(|result| result.detail.label == label)
    }

    /// Those that could be recommended here.
    fn eligible(&self) -> impl Iterator<Item = &'a Measurement> {
        let answer = self
            .race
            .map(|race| &race.answer)
            .filter(|answer| answer.resident.is_some() && !answer.unsettled);
        self.results
            .iter()
            .copied()
            .filter(move |result| answer.is_some_and(|answer| objection(result, answer.accept).is_none()))
    }

    fn best(&self, time: PickTime) -> Option<&'a Measurement> {
        self.eligible().min_by(|a, b| time(a).median.total_cmp(&time(b).median))
    }

    /// An eligible variant's time over the best one's, and whether it is surely slower.
    fn lag(&self, label: &str, time: PickTime) -> Option<(f64, bool)> {
        let (own, best) = (self.eligible().find(|result| result.detail.label == label)?, self.best(time)?);
        Some((time(own).median / time(best).median, is_clearly_faster(best, own, time)))
    }

    /// `all` has a row for each cell of the table, so that they share a unit.
    fn cell(&self, label: &str, time: PickTime, all: &[Row<'a>], shown: fn(&Row<'a>) -> String) -> String {
        let Some(result) = self.result(label) else {
            let mut skipped = self.race.iter().flat_map(|race| &race.skipped);
            return match skipped
                .find(|skipped| skipped.variant == label || skipped.variant.ends_with(&format!("/{label}")))
            {
                Some(skipped) if skipped.failed => "FAILED".into(),
                Some(_) => "cannot run".into(),
                None if self.race.is_none() => "no answer".into(),
                None => String::new(),
            };
        };
        let Some(&row) = all.iter().find(|row| std::ptr::eq(row.result, result)) else {
            return String::new();
        };
        row.marked(&match self.lag(label, time) {
            Some((1.0, _)) => format!("{}, best", shown(&row)),
            Some((lag, _)) => format!("{}, {}×", shown(&row), format::number(lag)),
            None => shown(&row),
        })
    }
}

/// For each race that any of the reports has, the verdict and the tables. Each report is one machine's.
pub fn blocks<'a>(reports: &[Report], titles: &[String]) -> Vec<Block<'a>> {
    let is_same = |a: &Race, b: &Race| a.heading() == b.heading() && a.params == b.params;
    let mut races: Vec<&Race> = Vec::new();
    for race in reports.iter().flat_map(|report| &report.races) {
        if !races.iter().any(|known| is_same(known, race)) {
            races.push(race);
        }
    }
    let mut blocks = Vec::new();
    for race in races {
        let columns = reports.iter().zip(titles).map(|(report, title)| {
            let index = report.races.iter().position(|own| is_same(own, race));
            let results = index.map(|index| report.of_race(index)).unwrap_or_default();
            Column { title, race: index.map(|index| &report.races[index]), results }
        });
        add_race(&race.heading(), &columns.collect::<Vec<_>>(), &mut blocks);
    }
    blocks
}

fn add_race(heading: &str, columns: &[Column], blocks: &mut Vec<Block>) {
    let mut labels: Vec<&str> = Vec::new();
    for result in columns.iter().flat_map(|column| &column.results) {
        if !labels.contains(&&result.detail.label[..]) {
            labels.push(&result.detail.label);
        }
    }
    let all = rows(columns.iter().flat_map(|column| column.results.clone()));
    let has_transfers =
        columns.iter().flat_map(Column::eligible).any(|result| result.detail.upload_ms.is_some());
    for (title, time, is_trip) in [("Kernel time", KERNEL, false), ("Round trip", ROUND_TRIP, true)]
        .into_iter()
        .take(1 + usize::from(has_transfers))
    {
        let mut table = Table::new(&["variant"]);
        table.header.extend(columns.iter().map(|column| column.title.into()));
        for &label in &labels {
            let cells = columns.iter().map(|column| {
                column.cell(label, time, &all, if is_trip { Row::round_trip } else { Row::kernel })
            });
            table.rows.push([label.into()].into_iter().chain(cells).collect());
        }
        blocks.extend([
            Block::Heading(format!("{title} by machine: {heading}")),
            Block::Verdict(verdict(columns, &labels, time)),
            Block::Table(table),
        ]);
    }
    blocks.push(Block::List(differences(columns, &labels)));
}

/// The titles of the columns that have each value, in the order in which the values first come.
fn grouped<'a, T: PartialEq>(values: impl Iterator<Item = (T, &'a str)>) -> Vec<(T, String)> {
    let mut groups: Vec<(T, String)> = Vec::new();
    for (value, title) in values {
        match groups.iter_mut().find(|(known, _)| *known == value) {
            Some((_, titles)) => *titles += &format!(" and {title}"),
            None => groups.push((value, title.into())),
        }
    }
    groups
}

fn verdict(columns: &[Column], labels: &[&str], time: PickTime) -> String {
    let (decided, silent): (Vec<_>, Vec<_>) = columns.iter().partition(|column| column.best(time).is_some());
    let winners = grouped(
        decided.iter().filter_map(|column| Some((&column.best(time)?.detail.label[..], column.title))),
    );
    // For each variant that is eligible on all: whether it surely loses anywhere, its worst lag, and where that is.
    let standings = labels.iter().filter_map(|&label| {
        let lags = decided
            .iter()
            .map(|column| Some((column.lag(label, time)?, column.title)))
            .collect::<Option<Vec<_>>>()?;
        let &((worst, _), place) = lags.iter().max_by(|a, b| a.0.0.total_cmp(&b.0.0))?;
        Some((label, lags.iter().any(|((_, is_slower), _)| *is_slower), worst, place))
    });
    let least_bad = standings.min_by(|a, b| a.2.total_cmp(&b.2));
    let each =
        winners.iter().map(|(label, titles)| format!("{label} on {titles}")).collect::<Vec<_>>().join("; ");
    let everywhere =
        if silent.is_empty() { "on every machine" } else { "on each machine that has a verdict" };
    let sentence = match (&winners[..], least_bad) {
        ([], _) => return "No variant can be recommended on any machine.".into(),
        ([(label, titles)], _) if decided.len() == 1 => format!("Ship {label} on {titles}."),
        ([(label, _)], _) => format!("Ship {label}: it is the fastest {everywhere}."),
        (_, Some((label, false, worst, place))) => format!(
            "Ship {label}: nothing is surely faster anywhere. At worst it takes {}× the best time, on {place}.",
            format::number(worst)
        ),
        (_, Some((label, true, worst, place))) => format!(
            "The winner changes with the machine: {each}. If one must serve all, {label} is the least bad: at worst it takes {}× the best time, on {place}.",
            format::number(worst)
        ),
        (_, None) => {
            format!("The winner changes with the machine: {each}. No one variant can be recommended on all.")
        }
    };
    silent
        .iter()
        .fold(sentence, |sentence, column| format!("{sentence} There is no verdict for {}.", column.title))
}

/// Where a variant's outputs are not the same on every machine.
fn differences(columns: &[Column], labels: &[&str]) -> Vec<String> {
    let mut remarks = Vec::new();
    let (mut alike, mut has_other_inputs) = (0, false);
    for label in labels {
        let hashed = columns.iter().filter_map(|column| {
            let result = column.result(label).filter(|result| result.detail.output_hash.is_some())?;
            Some((result, column.title))
        });
        if grouped(hashed.clone().map(|(result, title)| (&result.detail.input_hash, title))).len() > 1 {
            has_other_inputs = true;
            continue;
        }
        let outputs = hashed
            .clone()
            .map(|(result, title)| ((&result.detail.output_hash, result.accuracy.largest_in_words()), title));
        let groups = grouped(outputs);
        if groups.iter().any(|((hash, _), _)| *hash != groups[0].0.0) {
            let each: Vec<_> =
                groups.iter().map(|((_, error), titles)| format!("on {titles} ({error})")).collect();
            remarks.push(format!(
                "The outputs of {label} differ between machines. It gives one {}.",
                each.join(", and another ")
            ));
        } else {
            alike += usize::from(hashed.count() > 1);
        }
    }
    if has_other_inputs {
        remarks.push(
            "The machines' inputs were not the same to the bit, so their outputs are not compared.".into(),
        );
    } else if remarks.is_empty() && alike > 0 {
        remarks.push("Each variant's outputs are the same to the bit wherever it ran.".into());
    }
    remarks
}
