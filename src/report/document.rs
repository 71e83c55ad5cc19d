//! What a report says, apart from how each format sets it.

use super::plots::Series;
use super::row::{self, Row, rows};
use super::table::{Table, markdown_text, printable};
use super::{command, regression, tables};
use crate::engine::results::{Race, Report};
use crate::engine::sweep;

/// One part of a document.
pub enum Block<'a> {
    Heading(String),
    Verdict(String),
    Caveat(String),
    Text(String),
    List(Vec<String>),
    Table(Table),
    /// Lines for a shell.
    Command(Vec<String>),
    /// Only a page can show the next three.
    Charts(Vec<Row<'a>>),
    Pictures(Vec<Row<'a>>),
    Sweep(Vec<&'a Race>, Series<'a>),
}

/// The report of one run, or of several side by side and then each in turn.
pub fn of(reports: &[Report]) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut titles = add_overview(reports, &mut blocks).into_iter();
    for report in reports {
        let machine = &report.machine;
        blocks.extend(titles.next().map(Block::Heading));
        let driver = machine
            .adapter
            .as_ref()
            .map(|adapter| format!(", driver {}", adapter.driver))
            .unwrap_or_default();
        blocks.push(Block::Text(if machine.cpu.is_empty() {
            "The machine is not recorded.".into()
        } else {
            format!(
                "{machine}{driver}; {}; kernelscope {}, {} build.",
                machine.os, machine.version, machine.build_profile
            )
        }));
        blocks.extend(machine.caveats().into_iter().map(|caveat| Block::Caveat(caveat.into())));
        sweep::series(report, 0).iter().for_each(|races| add_sweep(report, races, &mut blocks));
        (0..report.races.len()).for_each(|race| add_race(report, race, &mut blocks));
    }
    blocks
}

/// Returns the title that each of several runs goes by.
fn add_overview(reports: &[Report], blocks: &mut Vec<Block>) -> Vec<String> {
    let [first, _, ..] = reports else { return Vec::new() };
    let is_one_machine =
        reports.iter().all(|report| !report.machine.cpu.is_empty() && report.machine.is_same(&first.machine));
    if is_one_machine
        && let [before, after] = reports
        && let Ok(comparison) = regression::compare(before, after, regression::DEFAULT_TOLERANCE)
    {
        blocks.extend([Block::Heading("Before and after".into()), Block::Verdict(comparison.summary())]);
        blocks.extend([Block::Table(comparison.table), Block::List(comparison.notes)]);
        return vec!["Before".into(), "After".into()];
    }
    let kind = if is_one_machine { "Run" } else { "Machine" };
    let titles: Vec<String> = (1..=reports.len()).map(|number| format!("{kind} {number}")).collect();
    let described = (1..).zip(reports).map(|(number, report)| format!("{number}: {}", report.machine));
    let columns = if is_one_machine { titles.clone() } else { described.collect() };
    blocks.push(Block::Heading(format!("Kernel time by {}", kind.to_lowercase())));
    blocks.push(Block::Table(tables::side_by_side(reports, &columns)));
    titles
}

fn add_sweep<'a>(report: &'a Report, indices: &[usize], blocks: &mut Vec<Block<'a>>) {
    let races: Vec<&Race> = indices.iter().map(|&race| &report.races[race]).collect();
    let series = Series::of(report, indices);
    let joined = |race: &Race, part: fn(&(String, String)) -> &str| {
        race.sweep.iter().map(part).collect::<Vec<_>>().join(", ")
    };
    let mut table = Table::new(&[&joined(races[0], |(axis, _)| axis)]);
    table.header.extend(series.lines.iter().map(|(first, _)| first.name()));
    for (step, race) in races.iter().enumerate() {
        let cell = |row: Row| if row.result.is_ranked() { row.kernel() } else { row.standing(false).text };
        let times = series.lines.iter().map(|(_, line)| line[step].map(cell).unwrap_or_default());
        table.rows.push([joined(race, |(_, value)| value)].into_iter().chain(times).collect());
    }
    blocks.push(Block::Heading(format!("{} over {}", races[0].experiment, races[0].sweep[0].0)));
    blocks.extend([Block::List(series.sentences()), Block::Table(table), Block::Sweep(races, series)]);
}

fn add_race<'a>(report: &'a Report, index: usize, blocks: &mut Vec<Block<'a>>) {
    let race = &report.races[index];
    let rows = rows(report.of_race(index));
    blocks.extend([
        Block::Heading(race.heading()),
        Block::Verdict(race.answer.sentence.clone()),
        Block::Charts(rows.clone()),
        Block::Table(tables::results(&rows)),
        Block::Table(tables::breakdown(&rows)),
        Block::List(row::remarks(race, &rows)),
    ]);
    if race.command.is_empty() {
        return blocks.push(Block::Text("This result is another program's.".into()));
    }
    let change_folder = race.directory.iter().map(|folder| format!("cd {}", command::quoted(folder)));
    blocks.extend([
        Block::Pictures(rows),
        Block::Text(race.conditions() + "."),
        Block::Command(change_folder.chain([race.command.clone()]).collect()),
    ]);
}

/// For a terminal, where the command is the one that was just typed.
pub fn text(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => format!("\n== {}\n", printable(text)),
        Block::Verdict(text) => format!("{}\n\n", printable(text)),
        Block::Caveat(text) | Block::Text(text) => format!("{}\n", printable(text)),
        Block::List(items) => items.iter().map(|item| list_item(item)).collect(),
        Block::Table(table) => table.text() + "\n",
        _ => String::new(),
    };
    blocks.iter().map(set).collect()
}

/// A traceback or a compiler's log keeps its lines, behind a bar that sets them apart from ours.
fn list_item(item: &str) -> String {
    format!("  {}\n", item.lines().map(printable).collect::<Vec<_>>().join("\n  | "))
}

/// For a pull request or a wiki.
pub fn markdown(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => format!("## {}\n", markdown_text(text)),
        Block::Verdict(text) if !text.is_empty() => format!("**{}**\n", markdown_text(text)),
        Block::Caveat(text) => format!("> {}\n", markdown_text(text)),
        Block::Text(text) => format!("{}\n", markdown_text(text)),
        Block::List(items) => items.iter().map(|item| format!("- {}\n", markdown_text(item))).collect(),
        Block::Table(table) => table.markdown(),
        // Indented code has no fence that a name could close. The line before it ends any list.
        Block::Command(lines) => lines
            .iter()
            .fold("To repeat it:\n\n".into(), |text, line| format!("{text}    {}\n", printable(line))),
        _ => String::new(),
    };
    let parts: Vec<String> = blocks.iter().map(set).filter(|part| !part.is_empty()).collect();
    format!("# kernelscope report\n\n{}", parts.join("\n"))
}
