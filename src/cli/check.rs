//! `check`.

use super::args::Check;
use super::{Outcome, machines, terminal};
use crate::error::Result;
use crate::experiments::Registry;
use crate::report::document::{self, Block};
use crate::report::frames;
use crate::report::table::{Table, printable};
use crate::service::{Action, Checked, Event, Reply};

pub fn check(registry: &Registry, arguments: &Check) -> Result<Outcome> {
    let experiment = arguments.experiment.as_deref().unwrap_or_default();
    let mut request = arguments.input.request(Action::Check, experiment, &arguments.variants)?;
    request.seed = arguments.seed;
    request.options = arguments.judging.options(&arguments.input);
    let mut failures = 0;
    let mut show = |checked: &Checked| {
        failures += checked.variants.iter().filter(|variant| variant.failed).count();
        terminal::print(&text_of(checked))
    };
    let mut printed = Ok(());
    terminal::catch_interrupt();
    let reply = terminal::ask(registry, &arguments.machines.add_to(request), |event| {
        if let Event::Checked(checked) = event {
            printed = printed.clone().and(show(&checked));
        }
    })?;
    let elsewhere = match reply {
        Reply::Machines(_) => machines::show(reply, |reply| match reply {
            Reply::Check(all) => all.iter().try_for_each(&mut show).map(|()| Outcome::Done),
            _ => Err(machines::misplaced()),
        })?,
        _ => Outcome::Done,
    };
    if failures > 0 {
        terminal::warn(&format!("{failures} failed; --seed {} gives the same cases again", arguments.seed));
    }
    let is_cut_short = failures == 0 && terminal::is_interrupted();
    printed.map(|()| {
        elsewhere.max(if is_cut_short { Outcome::NotJudged } else { Outcome::found_if(failures > 0) })
    })
}

/// A table of the findings' first lines, and then all that does not fit there.
fn text_of(checked: &Checked) -> String {
    let mut table = Table::new(&[&checked.experiment, "fidelity", "finding"]);
    let mut remarks = Vec::new();
    for variant in &checked.variants {
        let (gist, rest) = variant.finding.split_once('\n').unwrap_or((&variant.finding, ""));
        table.rows.push(vec![variant.label.clone(), variant.fidelity.name().into(), gist.into()]);
        if !rest.is_empty() {
            remarks.push(format!("{}:\n{rest}", variant.label));
        }
        remarks.extend(variant.caveats.iter().map(|caveat| format!("{}: {caveat}.", variant.label)));
    }
    let mut text = table.text();
    if let Some(scan) = &checked.scan {
        let errors = scan.variants.iter().map(|variant| (&variant.label[..], &variant.accuracy));
        text.extend(frames::tables(errors).iter().map(|table| format!("\n{}", table.text())));
        remarks.extend(scan.notes.iter().cloned());
    }
    text += &document::text(&[Block::List(remarks)]);
    text.extend(
        checked.frame.iter().map(|frame| printable(&format!("Besides the cases, it tried {frame}.")) + "\n"),
    );
    text + "\n"
}
