//! The flags for other machines, and how their answers are shown.

use std::path::PathBuf;

use clap::Args;

use super::{Outcome, terminal};
use crate::error::{Result, contain};
use crate::report::table::printable;
use crate::service::{Reply, Request};

#[derive(Args)]
#[command(next_help_heading = "Other machines")]
pub struct Machines {
    /// Run it there: ssh:HOST, exec:COMMAND or local. Give it once for each machine
    #[arg(long, value_name = "MACHINE")]
    pub on: Vec<String>,
    /// Also send this file or folder, which a kernel reads without that being seen
    #[arg(long, value_name = "PATH", requires = "on")]
    send: Vec<PathBuf>,
    /// How long a machine may be silent, as in a queue [default: 30]
    #[arg(long, value_name = "S", requires = "on", value_parser = super::args::seconds)]
    patience: Option<f64>,
}

impl Machines {
    pub fn add_to(&self, request: Request) -> Request {
        Request { on: self.on.clone(), send: self.send.clone(), patience: self.patience, ..request }
    }
}

/// Shows a reply, or each machine's under its name. The outcome is the worst of them.
pub fn show(reply: Reply, mut show: impl FnMut(Reply) -> Result<Outcome>) -> Result<Outcome> {
    match reply {
        Reply::Machines(answers) => {
            show_each(answers.into_iter().map(|each| (each.machine, each.reply)), show)
        }
        reply => show(reply),
    }
}

pub fn show_each<T>(
    answers: impl IntoIterator<Item = (String, Result<T>)>,
    mut show: impl FnMut(T) -> Result<Outcome>,
) -> Result<Outcome> {
    let mut worst = Outcome::Done;
    for (machine, answer) in answers {
        terminal::print(&format!("\n== {}\n", printable(&machine)))?;
        let shown = answer.and_then(|answer| contain("showing its answer", || show(answer)));
        worst = worst
            .max(shown.unwrap_or_else(|cause| with_faults(Outcome::Done, &[format!("{machine}: {cause}")])));
    }
    Ok(worst)
}

/// Names the machines that gave no answer.
pub fn with_faults(outcome: Outcome, faults: &[String]) -> Outcome {
    faults.iter().for_each(|fault| terminal::warn(&format!("error: {fault}")));
    if faults.is_empty() { outcome } else { outcome.max(Outcome::Incomplete) }
}

/// For a reply of another kind than was asked for.
pub fn misplaced() -> crate::Error {
    crate::error::failed!("it answered another question")
}
