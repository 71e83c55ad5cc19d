//! `doctor`.

use std::ops::ControlFlow;
use std::path::Path;

use super::machines::{self, Machines};
use super::{Outcome, terminal};
use crate::doctor::{Examination, Finding, State};
use crate::error::Result;
use crate::files;
use crate::report::table::printable;
use crate::service::Request;
use crate::service::far::fleet;

/// For another machine that asks.
pub fn examine() -> Result<serde_json::Value> {
    Ok(Examination::run(|_| Ok(()))?.anonymous())
}

pub fn doctor(out: Option<&Path>, machines: &Machines) -> Result<Outcome> {
    if machines.on.is_empty() {
        let examination = Examination::run(|finding| terminal::print(&paragraph(finding)))?;
        let outcome = sum_up(&examination)?;
        return save(out, &examination.anonymous()).map(|()| outcome);
    }
    let answers =
        fleet::examine(&machines.add_to(Request::default()), &mut |_| ControlFlow::Continue(()), examine)?;
    let all: Vec<_> = answers.iter().filter_map(|(_, answer)| answer.clone().ok()).collect();
    let outcome = machines::show_each(answers, |answer| {
        let examination: Examination = serde_json::from_value(answer).map_err(|_| machines::misplaced())?;
        terminal::print(&examination.findings.iter().map(paragraph).collect::<String>())?;
        sum_up(&examination)
    })?;
    save(out, &all.into()).map(|()| outcome)
}

fn save(out: Option<&Path>, examined: &serde_json::Value) -> Result<()> {
    let Some(path) = out else {
        return terminal::print("`--out doctor.json` saves this for a bug report.\n");
    };
    files::write_result(path, terminal::json(examined)?.as_bytes())?;
    let saved =
        format!("{} has all this for a bug report, with no picture and without your name.", path.display());
    terminal::print(&(printable(&saved) + "\n"))
}

fn sum_up(examination: &Examination) -> Result<Outcome> {
    let count = |state| examination.findings.iter().filter(|finding| finding.state == state).count();
    let [works, missing, broken, unfinished] =
        [State::Works, State::Missing, State::Broken, State::Unfinished].map(count);
    let machine = &examination.machine;
    let counts = format!("{works} working, {missing} missing, {broken} broken, {unfinished} unfinished");
    let heading = format!("kernelscope {} on {}; {machine}", machine.version, machine.os);
    terminal::print(&format!("\n{}\n{counts}.\n", printable(&heading)))?;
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
