//! `compare` and `report`.

use std::path::{Path, PathBuf};

use super::{Outcome, machines, terminal};
use crate::error::{Result, invalid};
use crate::files;
use crate::report::table::printable;
use crate::report::{Format, regression};
use crate::service::Report;

pub fn compare(old: &Path, new: &Path, tolerance_percent: f64, strict: bool) -> Result<Outcome> {
    let (old, new) = (Report::read(old)?, Report::read(new)?);
    if old.machines.len() < 2 && new.machines.len() < 2 {
        return show_changes(&old, &new, tolerance_percent, strict);
    }
    let name = |part: &Report| part.machines.first().map(|own| own.name.clone()).unwrap_or_default();
    let (old, new) = (old.by_machine(), new.by_machine());
    let lacking = old.iter().filter(|old| new.iter().all(|new| name(new) != name(old)));
    let pairs = new.iter().chain(lacking).map(|part| {
        let [old, new] = [&old, &new]
            .map(|parts| parts.iter().find(|own| name(own) == name(part) && own.faults().is_empty()));
        (
            name(part),
            old.zip(new).ok_or_else(|| invalid!("it has no results in one of the two files, or in both")),
        )
    });
    machines::show_each(pairs, |(old, new)| show_changes(old, new, tolerance_percent, strict))
}

fn show_changes(old: &Report, new: &Report, tolerance_percent: f64, strict: bool) -> Result<Outcome> {
    let comparison = regression::compare(old, new, tolerance_percent / 100.0)?;
    let notes: String = comparison.notes.iter().map(|note| printable(note) + "\n").collect();
    terminal::print(&format!("{}\n{notes}{}\n", comparison.table.text(), comparison.summary()))?;
    Ok(match comparison.regressions {
        0 if strict && comparison.gaps > 0 => Outcome::NotJudged,
        regressions => Outcome::found_if(regressions > 0),
    })
}

pub fn report(results: &[PathBuf], out: &Path) -> Result<()> {
    let format = Format::of(out)?;
    let reports = results.iter().map(|path| Report::read(path)).collect::<Result<Vec<_>>>()?;
    files::write_result(out, format.render(&reports)?.as_bytes())
}
