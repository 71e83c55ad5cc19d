//! What a report says, apart from how each format sets it.
//!
//! A document is a list of [`Block`]s, which [`of`] builds from results. [`text`] and [`markdown`] typeset
//! the list, as `html::page` does, and each skips the blocks that it cannot show.

use super::explanation::{self, Bar};
use super::plots::Series;
use super::row::{self, Row, rows};
use super::table::{Table, markdown_text, printable};
use super::{across, command, frames, regression, tables};
use crate::engine::explain::Explanation;
use crate::engine::machine::Machine;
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
    /// A page folds these away under their title, and the other formats show them.
    Folded(&'static str, Vec<Block<'a>>),
    /// Only an HTML page shows this block and those that follow.
    Brief(Table),
    Bars(Vec<Row<'a>>),
    Charts(Vec<Row<'a>>),
    Roofline(Vec<Row<'a>>),
    /// A JPEG in base64, and its caption.
    Picture(String, String),
    Trials(Vec<Bar<'a>>),
    Pictures(Vec<Row<'a>>),
    Sweep(Vec<&'a Race>, Series<'a>),
}

/// The same for a terminal, where what comes last is seen first.
pub fn with_the_overview_last(reports: &[Report]) -> Vec<Block<'_>> {
    let (mut blocks, mut overview) = (of(reports), Vec::new());
    add_overview(reports, &mut overview);
    blocks.rotate_left(overview.len());
    blocks
}

/// The report of one run, or of several side by side and then each in turn. Each is one machine's.
pub fn of(reports: &[Report]) -> Vec<Block<'_>> {
    with_explanations(reports, &[])
}

/// The same, with what limits some variants of the first race.
pub fn with_explanations<'a>(reports: &'a [Report], mut explanations: &'a [Explanation]) -> Vec<Block<'a>> {
    let mut blocks = Vec::new();
    let mut titles = add_overview(reports, &mut blocks).into_iter();
    for report in reports {
        if let Some(title) = titles.next() {
            blocks.push(Block::Heading(title));
        }
        if let [fault] = &report.faults()[..] {
            blocks.push(Block::Caveat(fault.clone()));
            continue;
        }
        blocks.push(Block::Text(describe(&report.machine)));
        blocks.extend(report.machine.caveats().into_iter().map(|caveat| Block::Caveat(caveat.into())));
        for races in sweep::series(report, 0) {
            add_sweep(report, &races, &mut blocks);
        }
        for race in 0..report.races.len() {
            add_race(report, race, std::mem::take(&mut explanations), &mut blocks);
        }
    }
    blocks
}

fn describe(machine @ Machine { os, version, build_profile, .. }: &Machine) -> String {
    if machine.cpu.is_empty() {
        return "The machine is not recorded.".into();
    }
    let driver = machine.adapter.as_ref().map(|adapter| format!(", driver {}", adapter.driver));
    format!("{machine}{}; {os}; kernelscope {version}, {build_profile} build.", driver.unwrap_or_default())
}

/// Adds a comparison of the runs, if there are several, and returns a title for each of them.
fn add_overview(reports: &[Report], blocks: &mut Vec<Block>) -> Vec<String> {
    let name = |report: &Report| Some(report.machines.first()?.name.clone());
    let [first, _, ..] = reports else { return reports.iter().filter_map(name).collect() };
    let is_one_machine = reports.iter().all(|report| name(report) == name(first))
        && reports
            .iter()
            .all(|report| !report.machine.cpu.is_empty() && report.machine.is_same(&first.machine));
    if is_one_machine
        && let [before, after] = reports
        && let Ok(comparison) = regression::compare(before, after, regression::DEFAULT_TOLERANCE)
    {
        blocks.extend([Block::Heading("Before and after".into()), Block::Verdict(comparison.summary())]);
        blocks.extend([Block::Table(comparison.table), Block::List(comparison.notes)]);
        return vec!["Before".into(), "After".into()];
    }
    let kind = if is_one_machine { "Run" } else { "Machine" };
    let title =
        |(number, report)| name(report).filter(|_| !is_one_machine).unwrap_or(format!("{kind} {number}"));
    let titles: Vec<String> = (1..).zip(reports).map(title).collect();
    if is_one_machine {
        blocks.extend([
            Block::Heading("Kernel time by run".into()),
            Block::Table(tables::side_by_side(reports, &titles)),
        ]);
    } else {
        blocks.extend(across::blocks(reports, &titles));
        let about = |(title, report): (&String, &Report)| {
            report.faults().pop().unwrap_or_else(|| format!("{title}: {}", report.machine))
        };
        blocks.push(Block::List(titles.iter().zip(reports).map(about).collect()));
    }
    titles
}

fn add_sweep<'a>(report: &'a Report, indices: &[usize], blocks: &mut Vec<Block<'a>>) {
    let races: Vec<&Race> = indices.iter().map(|&race| &report.races[race]).collect();
    let series = Series::of(report, indices);
    let axes: Vec<&str> = races[0].sweep.iter().map(|(axis, _)| axis.as_str()).collect();
    let mut table = Table::new(&[&axes.join(", ")]);
    table.header.extend(series.lines.iter().map(|(first, _)| first.name()));
    for (step, race) in races.iter().enumerate() {
        let cell = |row: Row| if row.result.is_ranked() { row.kernel() } else { row.standing(false).text };
        let times = series.lines.iter().map(|(_, line)| line[step].map(cell).unwrap_or_default());
        let values: Vec<&str> = race.sweep.iter().map(|(_, value)| value.as_str()).collect();
        table.rows.push([values.join(", ")].into_iter().chain(times).collect());
    }
    blocks.push(Block::Heading(format!("{} over {}", races[0].experiment, races[0].sweep[0].0)));
    blocks.extend([Block::List(series.sentences()), Block::Table(table), Block::Sweep(races, series)]);
}

fn add_race<'a>(
    report: &'a Report,
    index: usize,
    explanations: &'a [Explanation],
    blocks: &mut Vec<Block<'a>>,
) {
    let race = &report.races[index];
    let rows = rows(report.of_race(index));
    blocks.extend([
        Block::Heading(race.heading()),
        Block::Verdict(race.answer.sentence.clone()),
        Block::Pictures(rows.clone()),
        Block::Bars(rows.clone()),
        Block::Charts(rows.clone()),
    ]);
    blocks.extend(explanations.iter().flat_map(explanation::for_a_page));
    blocks.extend((!explanations.is_empty()).then(|| Block::Heading("The figures".into())));
    let by_frame = frames::tables(rows.iter().map(|row| (row.label(), &row.result.accuracy)));
    let all = [tables::results(&rows)].into_iter().chain(by_frame).chain([tables::breakdown(&rows)]);
    blocks.extend([
        Block::Brief(tables::brief(&rows)),
        Block::Folded("All figures", all.map(Block::Table).chain([Block::Roofline(rows.clone())]).collect()),
        Block::List(row::remarks(race, &rows)),
    ]);
    if race.command.is_empty() {
        // No command can repeat a race on arrays or functions in memory.
        let is_ours = race.rounds > 0 || !race.reference_hash.is_empty();
        blocks.push(Block::Text(if is_ours {
            race.conditions() + "."
        } else {
            "This result is another program's.".into()
        }));
        return;
    }
    let mut lines = Vec::new();
    if let Some(folder) = &race.directory {
        lines.push(format!("cd {}", command::quoted(folder)));
    }
    lines.push(race.command.clone());
    blocks.extend([Block::Text(race.conditions() + "."), Block::Command(lines)]);
}

/// Typesets a document for a terminal. The command is left out, since the user has just typed it.
pub fn text(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => format!("\n== {}\n", printable(text)),
        Block::Verdict(text) => format!("{}\n\n", printable(text)),
        Block::Caveat(text) | Block::Text(text) => format!("{}\n", printable(text)),
        Block::List(items) => items.iter().map(|item| list_item(item)).collect(),
        Block::Table(table) => table.text() + "\n",
        Block::Folded(_, blocks) => text(blocks),
        _ => String::new(),
    };
    blocks.iter().map(set).collect()
}

/// A traceback or a compiler's log keeps its lines, behind a bar that sets them apart from ours.
fn list_item(item: &str) -> String {
    format!("  {}\n", item.lines().map(printable).collect::<Vec<_>>().join("\n  | "))
}

/// Typesets a document for a pull request or a wiki.
pub fn markdown(blocks: &[Block]) -> String {
    format!("# kernelscope report\n\n{}", markdown_body(blocks))
}

fn markdown_body(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => format!("## {}\n", markdown_text(text)),
        Block::Verdict(text) if !text.is_empty() => format!("**{}**\n", markdown_text(text)),
        Block::Caveat(text) => format!("> {}\n", markdown_text(text)),
        Block::Text(text) => format!("{}\n", markdown_text(text)),
        Block::List(items) => items.iter().map(|item| format!("- {}\n", markdown_text(item))).collect(),
        Block::Table(table) => table.markdown(),
        Block::Folded(_, blocks) => markdown_body(blocks),
        // The code is indented, since a file's name could close a fence. The sentence before it ends any
        // list.
        Block::Command(lines) => {
            let code: String = lines.iter().map(|line| format!("    {}\n", printable(line))).collect();
            format!("To repeat it:\n\n{code}")
        }
        _ => String::new(),
    };
    let parts: Vec<String> = blocks.iter().map(set).filter(|part| !part.is_empty()).collect();
    parts.join("\n")
}
