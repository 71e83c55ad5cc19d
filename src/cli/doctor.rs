//! `doctor`.

use std::path::Path;

use super::{Outcome, terminal};
use crate::doctor::{Examination, Finding, State};
use crate::error::Result;
use crate::files;
use crate::report::table::printable;

pub fn doctor(out: Option<&Path>) -> Result<Outcome> {
    let examination = Examination::run(|finding| terminal::print(&paragraph(finding)))?;
    let count = |state| examination.findings.iter().filter(|finding| finding.state == state).count();
    let [works, missing, broken, unfinished] =
        [State::Works, State::Missing, State::Broken, State::Unfinished].map(count);
    let saved = match out {
        Some(path) => {
            files::write_result(path, terminal::json(&examination.anonymous())?.as_bytes())?;
            format!(
                "{} has all this for a bug report, with no picture and without your name.",
                path.display()
            )
        }
        None => "`--out doctor.json` saves this for a bug report.".into(),
    };
    let machine = &examination.machine;
    let counts = format!("{works} working, {missing} missing, {broken} broken, {unfinished} unfinished");
    let heading = format!("kernelscope {} on {}; {machine}", machine.version, machine.os);
    terminal::print(&format!("\n{heading}\n{counts}. {}\n", printable(&saved)))?;
    Ok(Outcome::found_if(broken > 0))
}

fn paragraph(finding: &Finding) -> String {
    let state = match finding.state {
        State::Works => "ok",
        State::Missing => "missing",
        State::Broken => "BROKEN",
        State::Unfinished => "unfinished",
    };
    let name = finding.own_name.as_ref().map(|name| format!(", {name}")).unwrap_or_default();
    let heading = format!("{state:12}{}\n", printable(&format!("{}{name}", finding.subject)));
    finding.words.split("; ").fold(heading, |text, clause| format!("{text}{:14}{}\n", "", printable(clause)))
}
