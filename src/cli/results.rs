//! `compare` and `report`.

use std::path::{Path, PathBuf};

use super::{Outcome, terminal};
use crate::error::Result;
use crate::files;
use crate::report::table::printable;
use crate::report::{Format, regression};
use crate::service::Report;

pub fn compare(old: &Path, new: &Path, tolerance_percent: f64, strict: bool) -> Result<Outcome> {
    let comparison =
        regression::compare(&Report::read(old)?, &Report::read(new)?, tolerance_percent / 100.0)?;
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
