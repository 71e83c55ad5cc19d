//! `explain`.

use super::args::Explain;
use super::{Outcome, terminal};
use crate::error::Result;
use crate::experiments::Registry;
use crate::files;
use crate::report::table::printable;
use crate::report::{document, explanation};
use crate::service::{Action, Reply};
use crate::variant::{VariantSpec, labels};

pub fn explain(registry: &Registry, arguments: &Explain) -> Result<Outcome> {
    let file = arguments.json.as_ref().and_then(Option::as_deref);
    if let Some(file) = file {
        files::ensure_writable(file)?;
    }
    let specs = std::slice::from_ref(&arguments.variant);
    if arguments.compiled {
        let request = arguments.input.request(Action::Compile, &arguments.experiment, specs)?;
        let Reply::Compile(translation) = terminal::ask(registry, &request, drop)? else { unreachable!() };
        let heading = format!("{}, in {}.", labels(specs)[0], translation.language);
        let lines = [&heading].into_iter().chain(&translation.findings).map(String::as_str).chain([""]);
        let lines =
            lines.chain(translation.text.lines()).map(|line| printable(&line.replace('\t', "    ")) + "\n");
        return terminal::print(&lines.collect::<String>()).map(|()| Outcome::Done);
    }
    let mut request = arguments.input.request(Action::Explain, &arguments.experiment, specs)?;
    // As for native code, to name a file is to permit it.
    request.may_drop_checks =
        registry.allow_native || VariantSpec::parse(&arguments.variant).file().is_some();
    terminal::catch_interrupt();
    let Reply::Explain(found) = terminal::ask(registry, &request, drop)? else { unreachable!() };
    if arguments.json == Some(None) {
        terminal::print_json(&found)?;
    } else {
        terminal::print(&document::text(&explanation::blocks(&found)))?;
    }
    if let Some(file) = file {
        files::write_result(file, terminal::json(&found)?.as_bytes())?;
    }
    Ok(Outcome::found_if(found.fails))
}
