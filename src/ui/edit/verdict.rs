//! What the banner says of the last save.

use crate::live::{Snapshot, VariantState};
use crate::measure::format;
use crate::report::row::{Cell, Tone};
use crate::report::sentence;
use crate::service::Verdict;
use crate::ui::arrangement::Task;
use crate::ui::state::State;
use crate::ui::versions::rival_of;

fn toned(text: String, tone: Tone) -> Option<Cell> {
    Some(Cell { text, tone })
}

/// Nothing if the sentence about the race says more.
pub fn of(state: &State) -> Option<Cell> {
    let (snapshot, variant) = (state.snapshot()?, state.selected()?);
    let is_editing = state.task() == Task::Edit;
    if is_editing && variant.stale.is_some() {
        return toned(format!("{} does not load. Its last good version runs on.", variant.label), Tone::Bad);
    }
    let is_about_the_reference = is_editing && variant.is_reference;
    if let Some(change) = changed_reference(state, snapshot, is_about_the_reference) {
        return Some(change);
    }
    let row = state.live_row(state.session.looks.selected).filter(|_| is_editing)?;
    if let Some(fault) = sentence::fault(&row) {
        return Some(fault);
    }
    let difference = match &snapshot.reference.edit {
        Some(edit) if variant.is_reference => &edit.accuracy,
        _ => row.accuracy()?,
    };
    let output = match (difference.differing, variant.is_reference) {
        (0, true) => "with the same output".into(),
        (0, false) => "with the same output as the reference".into(),
        _ => format!("with errors of up to {}", difference.largest_in_words()),
    };
    against_its_past(state, variant, &output)
}

fn against_its_past(state: &State, variant: &VariantState, output: &str) -> Option<Cell> {
    let versions = state.versions_of(&variant.spec);
    let newest = format!("Version {} of {}", versions.len(), variant.label);
    let Some(versus) = &variant.versus_previous else {
        let is_racing = versions.len() > 1 && state.snapshot()?.is_unsettled;
        return is_racing.then(|| format!("{newest} runs, {output}. Timing it…").into());
    };
    let rival = rival_of(versions, versions.len().checked_sub(1)?);
    let rival = rival.map_or("the last good one".into(), |index| format!("version {}", index + 1));
    let tone = match versus.ratio.verdict {
        Verdict::Faster => Tone::Good,
        Verdict::Slower => Tone::Warning,
        Verdict::Same | Verdict::Unclear => Tone::Plain,
    };
    toned(format!("{newest} is {}, {output}.", format::relation(Some(versus.ratio), &rival)), tone)
}

/// An edit that has changed what is right. It is told while the reference is being edited, or others are left behind.
fn changed_reference(state: &State, snapshot: &Snapshot, is_being_edited: bool) -> Option<Cell> {
    let edit = snapshot.reference.edit.as_ref().filter(|edit| !edit.accuracy.passed)?;
    let rows = state.live_rows();
    let left: Vec<_> = rows.iter().filter(|row| row.is_left_behind()).map(|row| row.label()).collect();
    let others = match left[..] {
        [] if !is_being_edited => return None,
        [] => String::new(),
        [only] => format!(" {only} matched that version, and is not ranked."),
        _ => format!(" {} matched that version, and are not ranked.", left.join(" and ")),
    };
    let (name, by) = (&snapshot.experiment.reference_name, edit.accuracy.largest_in_words());
    let text =
        format!("The reference, {name}, has a new output: up to {by} from its last version's.{others}");
    toned(text, if left.is_empty() { Tone::Plain } else { Tone::Warning })
}
