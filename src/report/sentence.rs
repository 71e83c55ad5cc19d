//! The sentence that sums up a live race in the window.
//!
//! It compares one variant, the rival, with the baseline. If either is wrong or not ranked, the sentence says
//! only that. Otherwise it gives the speed-up, then how the errors compare, and names a third variant if that
//! one is the fastest.

use super::row::{Cell, Row, Tone};
use crate::compare::{Accuracy, Fidelity};
use crate::measure::{MIN_ROUNDS, format};

/// How the row at `index` stands against the baseline, in time and in error. The second row is taken if
/// `index` is the baseline's or out of range. Returns `None` until there have been enough rounds to say
/// anything.
pub fn live(rows: &[Row], index: usize, round_trip: bool) -> Option<Cell> {
    let baseline = rows.first()?;
    let rival = rows.get(index.max(1)).or(rows.get(1));
    if let Some(fault) = rival.and_then(fault).or_else(|| fault(baseline)) {
        return Some(Cell::toned(fault, Tone::Bad));
    }
    let Some(rival) = rival else {
        return Some(format!("{} takes {}, and has no rival.", baseline.label(), baseline.kernel()).into());
    };
    if rival.result.kernel_ms.samples.len() < MIN_ROUNDS
        && rival.speed_up(round_trip).is_none_or(|ratio| !ratio.is_decided())
    {
        return None;
    }
    let name = |row: &Row| format!("{}{}", if row.is_flawed() { "flawed " } else { "" }, row.label());
    let speed = format::relation(rival.speed_up(round_trip), &name(baseline));
    let trip = if round_trip { " on the round trip" } else { "" };
    let software = match [rival, baseline].into_iter().find(|row| row.result.detail.software_adapter) {
        Some(row) if row.result.detail.own_device => ", with a CPU in a GPU's place",
        Some(_) => ", on a software adapter",
        None => "",
    };
    let ranked = rows.iter().filter(|row| row.result.is_ranked() && !row.is_flawed());
    let fastest = ranked.min_by(|a, b| a.time(round_trip).total_cmp(&b.time(round_trip)));
    let third = fastest.filter(|fastest| [rival, baseline].iter().all(|row| row.label() != fastest.label()));
    let leader = third.map(|fastest| format!(" {} leads.", fastest.label())).unwrap_or_default();
    let errors = errors(rival, baseline).unwrap_or_default();
    let tone = if rival.is_flawed() || baseline.is_flawed() { Tone::Warning } else { Tone::Plain };
    Some(Cell::toned(format!("{} is {speed}{trip}{errors}{software}.{leader}", name(rival)), tone))
}

/// Says how much accuracy an approximate variant gives up, beside one that is within rounding. Returns `None`
/// if any variant has a fault, since that matters more.
pub fn loss(rows: &[Row]) -> Option<Cell> {
    if rows.iter().any(|row| fault(row).is_some()) {
        return None;
    }
    let approximate = rows.iter().find(|row| row.result.detail.fidelity == Fidelity::Approximate)?;
    let faithful = rows.iter().find(|row| row.is_within_rounding())?.label();
    let (label, largest) = (approximate.label(), format::number(approximate.difference()?.largest()));
    let text = format!("{label} is off by up to {largest}, where {faithful} is within rounding.");
    Some(Cell::toned(text, Tone::Warning))
}

/// Says why a variant is not ranked, or what a flawed variant gets wrong on this frame.
fn fault(row: &Row) -> Option<String> {
    let label = row.label();
    let tolerance = row.result.detail.tolerance;
    let beyond_tolerance =
        row.difference().filter(|accuracy| tolerance.is_none_or(|allowed| accuracy.largest() > allowed));
    match (row.result.why_unranked(), beyond_tolerance) {
        (Some(_), Some(accuracy)) if row.result.fails() => {
            Some(format!("{label} is wrong, and not ranked: {}.", wrong(accuracy)))
        }
        (Some(why), _) => Some(format!("{label} is not ranked: {why}.")),
        (None, Some(accuracy)) if row.is_flawed() => Some(format!("{label} is flawed: {}.", wrong(accuracy))),
        _ => None,
    }
}

/// Says how much is wrong, in terms of what the experiment outputs: vectors, pairs or plain values.
fn wrong(accuracy @ Accuracy { differing, compared, details, .. }: &Accuracy) -> String {
    let count = |name| details.get(name).map(|&count| count as usize);
    if let Some(vectors) = count("vectors_differing") {
        let costs = differing - vectors;
        format!("{vectors} of its {compared} vectors are wrong, and {costs} more have a wrong cost")
    } else if let (Some(missing), Some(extra)) = (count("missing_pairs"), count("extra_pairs")) {
        let added = if extra > 0 { format!(", and adds {extra}") } else { String::new() };
        format!("it loses {missing} of the {compared} pairs{added}")
    } else if accuracy.non_finite > 0 {
        format!("{} of its {compared} values are unwritten, NaN or infinite", accuracy.non_finite)
    } else {
        let share = format::percent(*differing as f64 / *compared as f64);
        format!("it is off by up to {}, and {share} of its values differ", format::number(accuracy.largest()))
    }
}

/// The clause that compares the two variants' errors, if both were measured.
fn errors(rival: &Row, baseline: &Row) -> Option<String> {
    let [rival_error, baseline_error] = [rival.accuracy()?, baseline.accuracy()?].map(Accuracy::largest);
    if rival_error == 0.0 && baseline_error == 0.0 {
        return Some(", with the same output".into());
    }
    let is_faithful = |row: &Row, error| error == 0.0 || row.is_within_rounding();
    Some(match (is_faithful(rival, rival_error), is_faithful(baseline, baseline_error)) {
        (true, true) => ", and both are within rounding".into(),
        (true, false) => {
            format!(", and faithful where that is off by up to {}", format::number(baseline_error))
        }
        (false, true) => format!(", but off by up to {}", format::number(rival_error)),
        (false, false) => error_ratio(rival_error, baseline_error),
    })
}

fn error_ratio(rival: f64, baseline: f64) -> String {
    if rival > 2.0 * baseline {
        format!(", with {}× more error", format::number(rival / baseline))
    } else if baseline > 2.0 * rival {
        format!(", with {}× less error", format::number(baseline / rival))
    } else {
        ", and about as accurate".into()
    }
}
