//! The action `Gate`: a race of a new version against an old one, which may be the same file at another revision.

use super::messages::{Request, Ruling};
use super::revision::{Revision, users_files};
use super::session::Session;
use crate::engine::loaded::LoadedVariant;
use crate::engine::results::{Report, SCHEMA};
use crate::error::{Result, invalid};
use crate::measure::Goal;
use crate::project::Relocation;
use crate::report::change::Change;
use crate::report::command;
use crate::report::gate::Gate;
use crate::setup::Setup;
use crate::variant::{Experiment, VariantSpec};

const DEFAULT_PERCENT_SLOWER: f64 = 5.0;

pub fn gate(session: &mut Session, experiment: &Experiment) -> Result<Ruling> {
    let request @ Request { setup, options, share, .. } = session.request;
    let [old_spec, new_spec] = &setup.variants[..] else {
        return Err(invalid!("a gate takes two variants: the old one, and then the new"));
    };
    if !options.sweeps.is_empty() || options.caches.len() > 1 {
        return Err(invalid!("a gate is one race, so it takes no sweeps and one state of the caches"));
    }
    let slower = request.slower.unwrap_or(DEFAULT_PERCENT_SLOWER);
    let question = Gate::new(slower / 100.0, options.accept);
    let mut report = Report { schema: SCHEMA, ..Report::default() };
    let mut reference = LoadedVariant::reference(experiment)?;
    let mut note = None;
    let (revision, variants) = match old_spec.strip_prefix("git:") {
        Some(name) => {
            let new = LoadedVariant::resolve(experiment, new_spec)?;
            let revision = match request.old_tree.clone() {
                Some([from, to]) => Revision::laid_out(name, Relocation { from, to }, share),
                None => Revision::check_out(name, experiment, new_spec, share)?,
            };
            if let Some(why) = revision.why_incomplete(users_files(&new)) {
                return Ok(not_judged(&new.label, why));
            }
            let old = revision.variant(experiment, &new)?;
            if let Some(file) = revision.change_in_common(&reference, &new) {
                reference = revision.variant(experiment, &reference)?;
                note = Some(format!(
                    "The reference is that of {name}, since today's shares a changed file with {}: {file}.",
                    new.label
                ));
            }
            (Some(revision), vec![old, new])
        }
        None if !share.is_empty() => return Err(invalid!("--share goes with --old git:REV")),
        None => (None, LoadedVariant::resolve_all(experiment, &setup.variants)?),
    };
    // These two share their lists of files with the two that race, and so learn of every file that those read.
    let [old, new] = [0, 1].map(|side| variants[side].fresh());
    let has_the_same_options =
        revision.is_some() || VariantSpec::parse(old_spec).options == VariantSpec::parse(new_spec).options;
    let question_now = || question.of_unchanged_code(has_the_same_options && old.has_the_code_of(&new));
    let goal = Goal::SideOf(question_now().least_speed_up());
    let ran = session.benchmark(experiment, &reference, variants, goal, &mut report);
    if let Some(revision) = &revision
        && let Some(why) = revision.why_in_doubt(&old, &new, &reference)?
    {
        return Ok(not_judged(&new.label, why));
    }
    ran?;
    for race in &mut report.races {
        race.notes.extend(note.clone());
        if !race.command.is_empty() {
            race.command = command_line(request, experiment);
        }
    }
    let question = question_now();
    let change = question.judge(&report, new_spec);
    let mut sentence = question.sentence(&new.label, &change);
    sentence.extend(
        report.races.iter().filter_map(|race| Some(format!(" {}", race.coverage.as_ref()?.sentence()))),
    );
    Ok(Ruling { sentence, change, report })
}

/// It has no figures, since those would be of no version of the project.
pub fn not_judged(new: &str, why: String) -> Ruling {
    let change = Change::NotJudged(why);
    Ruling {
        sentence: Gate::new(0.0, Default::default()).sentence(new, &change),
        change,
        report: Report { schema: SCHEMA, ..Report::default() },
    }
}

pub fn command_line(
    Request { setup, options, share, slower, .. }: &Request,
    experiment: &Experiment,
) -> String {
    let slower = slower.unwrap_or(DEFAULT_PERCENT_SLOWER);
    let mut words = vec!["gate".into(), experiment.address()];
    words.extend(["old", "new"].iter().zip(&setup.variants).map(|(side, spec)| format!("--{side}={spec}")));
    words.push(format!("--slower={slower}"));
    words.extend(share.iter().map(|path| format!("--share={}", path.display())));
    words.extend(command::option_flags(options));
    command::with_setup(words, experiment, &Setup { variants: Vec::new(), ..command::beside(options, setup) })
}
