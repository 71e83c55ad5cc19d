//! An explanation as a document, for the terminal and for the window.

use super::document::Block;
use super::table::Table;
use crate::engine::explain::{Ceilings, Explanation};
use crate::measure::{Verdict, format};

pub fn blocks(explanation: &Explanation) -> Vec<Block<'static>> {
    let mut blocks = vec![Block::Text(format!("{}.", explanation.machine))];
    blocks.extend(explanation.machine.caveats().into_iter().map(|caveat| Block::Caveat(caveat.into())));
    blocks.extend([Block::Heading(heading(explanation)), Block::Verdict(explanation.sentence.clone())]);
    let tables = [evidence(explanation), ceilings(&explanation.ceilings)];
    blocks.extend(tables.into_iter().filter(|table| !table.rows.is_empty()).map(Block::Table));
    blocks.push(Block::List(remarks(explanation)));
    blocks
}

pub fn heading(Explanation { label, experiment, width, height, kernel_ms, .. }: &Explanation) -> String {
    let time = kernel_ms.as_ref().map(|time| format!(": {}", format::time(time.median)));
    format!("{label}, on {experiment} at {width}×{height}{}", time.unwrap_or_default())
}

pub fn evidence(explanation: &Explanation) -> Table {
    let rows = explanation.evidence.iter().map(|found| vec![found.change.clone(), found.outcome.clone()]);
    Table { rows: rows.collect(), is_prose: true, ..Table::new(&["trial", "outcome"]) }
}

pub fn ceilings(ceilings: &Ceilings) -> Table {
    let rate = |per_second: Option<f64>, unit| {
        per_second.map(|rate| format!("{} {unit}", format::number(rate / 1e9)))
    };
    let all = [
        ("memory", rate(ceilings.memory_bytes_per_second, "GB/s")),
        ("cache", rate(ceilings.cache_bytes_per_second, "GB/s")),
        ("arithmetic", rate(ceilings.operations_per_second, "GFLOP/s")),
        ("an empty launch", ceilings.launch_ms.map(format::time)),
        ("transfers", rate(ceilings.transfer_bytes_per_second, "GB/s")),
    ];
    let rows = all.into_iter().filter_map(|(name, figure)| Some(vec![name.into(), figure?]));
    Table { rows: rows.collect(), ..Table::new(&["ceiling", ""]) }
}

pub fn remarks(explanation: &Explanation) -> Vec<String> {
    let mut remarks = explanation.notes.clone();
    if let Some(times) = explanation
        .kernel_ms
        .as_ref()
        .and_then(|whole| super::row::pass_times(&explanation.passes, whole.median))
    {
        remarks.insert(0, format!("Its passes: {times}."));
    }
    remarks
}

/// One trial's time, to be drawn as a bar.
pub struct Bar<'a> {
    pub change: &'a str,
    /// Its time over the kernel's own, for the same work. A trial that was no race has none.
    pub length: Option<f64>,
    pub outcome: String,
    /// Whether its time clearly differs from the kernel's own.
    pub differs: bool,
    /// The answer rests on it.
    pub decides: bool,
}

/// The kernel as it is, and then each trial.
pub fn bars(found: &Explanation) -> Vec<Bar<'_>> {
    let Some(time) = &found.kernel_ms else { return Vec::new() };
    let outcome = format::time(time.median);
    let unchanged = Bar { change: "as it is", length: Some(1.0), outcome, differs: true, decides: false };
    let trials = found.evidence.iter().map(|trial| Bar {
        change: &trial.change,
        length: trial.ratio.map(|ratio| 1.0 / ratio.speedup),
        outcome: trial.outcome.clone(),
        differs: trial.ratio.is_some_and(|ratio| matches!(ratio.verdict, Verdict::Faster | Verdict::Slower)),
        decides: trial.decides,
    });
    std::iter::once(unchanged).chain(trials).collect()
}

/// The same for a page, with the trials as bars.
pub fn for_a_page(found: &Explanation) -> Vec<Block<'_>> {
    let tables =
        [evidence(found), ceilings(&found.ceilings)].into_iter().filter(|table| !table.rows.is_empty());
    let details = tables.map(Block::Table).chain([Block::List(remarks(found))]).collect();
    vec![
        Block::Heading(format!("What limits {}", found.label)),
        Block::Verdict(found.sentence.clone()),
        Block::Trials(bars(found)),
        Block::Folded("The trials and the ceilings", details),
    ]
}
