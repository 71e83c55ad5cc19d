//! What a report says, apart from how each format sets it.

use super::table::{Table, markdown_text, printable};
use super::tables;
use crate::engine::results::{Measurement, Report};
use crate::engine::sweep;
use crate::measure::format;

pub enum Block<'a> {
    Heading(String),
    Verdict(String),
    Caveat(String),
    Text(String),
    List(Vec<String>),
    Table(Table),
    Command(String),
    /// Only a page can show the next three.
    Charts(Vec<&'a Measurement>),
    Pictures(Vec<&'a Measurement>),
    Sweep(&'a Report, Vec<usize>),
}

pub fn of(reports: &[Report]) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    if reports.len() > 1 {
        blocks.extend([
            Block::Heading("Kernel time by machine".into()),
            Block::Table(tables::machines(reports)),
        ]);
    }
    for (index, report) in reports.iter().enumerate() {
        let machine = &report.machine;
        if reports.len() > 1 {
            blocks.push(Block::Heading(format!("Machine {}", index + 1)));
        }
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
        for races in sweep::series(report, 0) {
            blocks.push(Block::Heading(format!(
                "{} over {}",
                report.races[races[0]].experiment, report.races[races[0]].sweep[0].0
            )));
            let crossovers = report.crossovers.iter().filter(|crossover| races.contains(&crossover.races[0]));
            let sentences: Vec<String> = crossovers.map(|crossover| crossover.sentence.clone()).collect();
            blocks.push(if sentences.is_empty() {
                Block::Text("No variant clearly changes places with the baseline.".into())
            } else {
                Block::List(sentences)
            });
            blocks.extend([Block::Table(sweep_table(report, &races)), Block::Sweep(report, races)]);
        }
        (0..report.races.len()).for_each(|race| add_race(report, race, &mut blocks));
    }
    blocks
}

fn sweep_table(report: &Report, races: &[usize]) -> Table {
    let first = report.of_race(races[0]);
    let mut table = Table::new(&[&report.races[races[0]]
        .sweep
        .iter()
        .map(|(axis, _)| axis.as_str())
        .collect::<Vec<_>>()
        .join(", ")]);
    table.header.extend(first.iter().map(|result| tables::marked_name(result)));
    for &race in races {
        let (results, values) =
            (report.of_race(race), report.races[race].sweep.iter().map(|(_, value)| value.as_str()));
        let time = |wanted: &&Measurement| {
            results
                .iter()
                .find(|result| result.variant == wanted.variant)
                .map(|result| format::time(result.kernel_ms.median))
        };
        table.rows.push(
            [values.collect::<Vec<_>>().join(", ")]
                .into_iter()
                .chain(first.iter().map(|wanted| time(wanted).unwrap_or_default()))
                .collect(),
        );
    }
    table
}

fn add_race<'a>(report: &'a Report, index: usize, blocks: &mut Vec<Block<'a>>) {
    let (race, results) = (&report.races[index], report.of_race(index));
    blocks.extend([
        Block::Heading(race.heading()),
        Block::Verdict(race.answer.sentence.clone()),
        Block::Charts(results.clone()),
    ]);
    blocks.extend([Block::Table(tables::results(&results)), Block::Table(tables::breakdown(&results))]);
    let mut remarks: Vec<String> =
        race.answer.why_not.iter().map(|(name, why)| format!("Not {name}: {why}.")).collect();
    remarks.extend(race.skipped.iter().map(|skipped| {
        format!(
            "{} {}: {}.",
            skipped.variant,
            if skipped.failed { "FAILED" } else { "is unavailable" },
            skipped.why
        )
    }));
    remarks
        .extend(race.inference_ms.map(|time| {
            format!("Inference took {}, which is part of no kernel's time.", format::time(time))
        }));
    remarks.extend(race.notes.iter().cloned());
    if race.command.is_empty() {
        remarks.push("This result is another program's. Figures that it did not give are shown as 0.".into());
        return blocks.push(Block::List(remarks));
    }
    blocks.extend([
        Block::List(remarks),
        Block::Pictures(results),
        Block::Text(race.conditions() + "."),
        Block::Command(race.command.clone()),
    ]);
}

/// For a terminal, where the command is the one that was just typed.
pub fn text(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => format!("\n== {}\n", printable(text)),
        Block::Verdict(text) => format!("{}\n\n", printable(text)),
        Block::Caveat(text) | Block::Text(text) => format!("{}\n", printable(text)),
        Block::List(items) => items.iter().map(|item| format!("  {}\n", printable(item))).collect(),
        Block::Table(table) => table.text() + "\n",
        _ => String::new(),
    };
    blocks.iter().map(set).collect()
}

pub fn markdown(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => format!("## {}\n", markdown_text(text)),
        Block::Verdict(text) if !text.is_empty() => format!("**{}**\n", markdown_text(text)),
        Block::Caveat(text) => format!("> {}\n", markdown_text(text)),
        Block::Text(text) => format!("{}\n", markdown_text(text)),
        Block::List(items) => items.iter().map(|item| format!("- {}\n", markdown_text(item))).collect(),
        Block::Table(table) => table.markdown(),
        // Indented code has no fence that a name could close. The line before it ends any list.
        Block::Command(line) => format!("To repeat it:\n\n    {}\n", printable(line)),
        _ => String::new(),
    };
    let parts: Vec<String> = blocks.iter().map(set).filter(|part| !part.is_empty()).collect();
    format!("# kernelscope report\n\n{}", parts.join("\n"))
}
