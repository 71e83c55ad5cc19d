//! `explain`.

use super::args::Explain;
use super::{Outcome, machines, terminal};
use crate::error::Result;
use crate::experiments::Registry;
use crate::files;
use crate::report::table::printable;
use crate::report::{document, explanation};
use crate::service::{Action, Answered, Reply, Translation};
use crate::variant::{VariantSpec, labels};

pub fn explain(registry: &Registry, arguments: &Explain) -> Result<Outcome> {
    let file = arguments.json.as_ref().and_then(Option::as_deref);
    if let Some(file) = file {
        files::ensure_writable(file)?;
    }
    let specs = std::slice::from_ref(&arguments.variant);
    let action = if arguments.compiled { Action::Compile } else { Action::Explain };
    let mut request =
        arguments.machines.add_to(arguments.input.request(action, &arguments.experiment, specs)?);
    // As for native code, to name a file is to permit it.
    request.may_drop_checks =
        registry.allow_native || VariantSpec::parse(&arguments.variant).file().is_some();
    if !arguments.compiled {
        terminal::catch_interrupt();
    }
    let reply = terminal::ask(registry, &request, drop)?;
    let json = match &reply {
        Reply::Explain(found) => terminal::json(found)?,
        Reply::Machines(answers) => terminal::json(&answers.iter().map(as_json).collect::<Vec<_>>())?,
        _ => String::new(),
    };
    if let Some(file) = file {
        files::write_result(file, json.as_bytes())?;
    }
    if arguments.json == Some(None) {
        return terminal::print(&json).map(|()| outcome_of(&reply));
    }
    machines::show(reply, |reply| {
        terminal::print(&match &reply {
            Reply::Compile(translation) => listing(&labels(specs)[0], translation),
            Reply::Explain(found) => document::text(&explanation::blocks(found)),
            _ => return Err(machines::misplaced()),
        })?;
        Ok(outcome_of(&reply))
    })
}

fn as_json(Answered { machine, reply }: &Answered) -> serde_json::Value {
    let found = if let Ok(Reply::Explain(found)) = reply { Some(found) } else { None };
    serde_json::json!({"machine": machine, "explanation": found, "error": reply.as_ref().err().map(ToString::to_string)})
}

fn outcome_of(reply: &Reply) -> Outcome {
    match reply {
        Reply::Explain(found) => Outcome::found_if(found.fails),
        Reply::Machines(answers) => {
            let each =
                answers.iter().map(|answer| answer.reply.as_ref().map_or(Outcome::Incomplete, outcome_of));
            each.max().unwrap_or(Outcome::Done)
        }
        _ => Outcome::Done,
    }
}

fn listing(label: &str, translation: &Translation) -> String {
    let heading = format!("{label}, in {}.", translation.language);
    let lines = [&heading].into_iter().chain(&translation.findings).map(String::as_str).chain([""]);
    lines.chain(translation.text.lines()).map(|line| printable(&line.replace('\t', "    ")) + "\n").collect()
}
