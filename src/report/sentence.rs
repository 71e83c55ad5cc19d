//! What live figures come to, in a sentence.

use super::row::{Cell, Row, Tone};
use crate::compare::{Accuracy, Fidelity};
use crate::measure::{MIN_ROUNDS, format};

/// How the row at `index` stands against the baseline, in time and in error. Nothing until there
/// is something to say.
pub fn live(rows: &[Row], index: usize, round_trip: bool) -> Option<Cell> {
    let baseline = rows.first()?;
    let rival = rows.get(index).filter(|_| index > 0).or(rows.get(1));
    if let Some(fault) = rival.into_iter().chain([baseline]).find_map(fault) {
        return Some(Cell { text: fault, tone: Tone::Bad });
    }
    let Some(rival) = rival else {
        return Some(format!("{} takes {}, and has no rival.", baseline.label(), baseline.kernel()).into());
    };
    if rival.result.kernel_ms.samples.len() < MIN_ROUNDS
        && rival.speed_up(round_trip).is_none_or(|ratio| !ratio.is_decided())
    {
        return None;
    }
    let name = |row: &Row| format!("{}{}", if is_flawed(row) { "flawed " } else { "" }, row.label());
    let speed = format::relation(rival.speed_up(round_trip), &name(baseline));
    let trip = if round_trip { " on the round trip" } else { "" };
    let emulated =
        [rival, baseline].into_iter().map(|row| &row.result.detail).find(|detail| detail.software_adapter);
    let software = emulated.map_or("", |detail| {
        if detail.own_device { ", with a CPU in a GPU's place" } else { ", on a software adapter" }
    });
    let ranked = rows.iter().filter(|row| row.result.is_ranked() && !is_flawed(row));
    let fastest = ranked.min_by(|a, b| a.time(round_trip).total_cmp(&b.time(round_trip)));
    let third = fastest.filter(|fastest| [rival, baseline].iter().all(|row| row.label() != fastest.label()));
    let leader = third.map(|fastest| format!(" {} leads.", fastest.label())).unwrap_or_default();
    Some(Cell {
        text: format!(
            "{} is {speed}{trip}{}{software}.{leader}",
            name(rival),
            errors(rival, baseline).unwrap_or_default()
        ),
        tone: if is_flawed(rival) || is_flawed(baseline) { Tone::Warning } else { Tone::Plain },
    })
}

/// What an approximate variant gives up beside a faithful one, where nothing worse is to be said.
pub fn loss(rows: &[Row]) -> Option<Cell> {
    let approximate = rows.iter().find(|row| row.result.detail.fidelity == Fidelity::Approximate)?;
    let faithful = rows.iter().find(|row| row.is_within_rounding())?;
    let accuracy = approximate.accuracy().filter(|accuracy| accuracy.differing > 0)?;
    let largest = format::number(accuracy.largest());
    let text = format!(
        "{} is off by up to {largest}, where {} is within rounding.",
        approximate.label(),
        faithful.label()
    );
    rows.iter().all(|row| fault(row).is_none()).then_some(Cell { text, tone: Tone::Warning })
}

fn is_flawed(row: &Row) -> bool {
    row.result.detail.fidelity == Fidelity::Flawed
}

/// Why it is not ranked, or what a flawed one gets wrong on this frame.
fn fault(row: &Row) -> Option<String> {
    let label = row.label();
    let beyond_tolerance = row.accuracy().filter(|accuracy| {
        accuracy.differing > 0
            && row.result.detail.tolerance.is_none_or(|allowed| accuracy.largest() > allowed)
    });
    match (row.result.why_unranked(), beyond_tolerance) {
        (Some(_), Some(accuracy)) if row.result.fails() => {
            Some(format!("{label} is wrong, and not ranked: {}.", wrong(accuracy)))
        }
        (Some(why), _) => Some(format!("{label} is not ranked: {why}.")),
        (None, Some(accuracy)) if is_flawed(row) => Some(format!("{label} is flawed: {}.", wrong(accuracy))),
        _ => None,
    }
}

/// How much is wrong, in the experiment's own terms.
fn wrong(accuracy @ Accuracy { differing, compared, details, .. }: &Accuracy) -> String {
    let count = |name| details.get(name).map(|&count| count as usize);
    let largest = format::number(accuracy.largest());
    match (count("vectors_differing"), count("missing_pairs").zip(count("extra_pairs"))) {
        (Some(vectors), _) => format!(
            "{vectors} of its {compared} vectors are wrong, and {} more have a wrong cost",
            differing - vectors
        ),
        (_, Some((missing, 0))) => format!("it loses {missing} of the {compared} pairs"),
        (_, Some((missing, extra))) => {
            format!("it loses {missing} of the {compared} pairs, and adds {extra}")
        }
        _ if accuracy.non_finite > 0 => {
            format!("{} of its {compared} values are unwritten, NaN or infinite", accuracy.non_finite)
        }
        _ => format!(
            "it is off by up to {largest}, and {} of its values differ",
            format::percent(*differing as f64 / *compared as f64)
        ),
    }
}

fn errors(rival: &Row, baseline: &Row) -> Option<String> {
    let [own, other] = [rival.accuracy()?, baseline.accuracy()?].map(Accuracy::largest);
    let is_faithful = |row: &Row, error| error == 0.0 || row.is_within_rounding();
    Some(match (is_faithful(rival, own), is_faithful(baseline, other)) {
        _ if own == 0.0 && other == 0.0 => ", with the same output".into(),
        (true, true) => ", and both are within rounding".into(),
        (true, false) => format!(", and faithful where that is off by up to {}", format::number(other)),
        (false, true) => format!(", but off by up to {}", format::number(own)),
        _ if own > 2.0 * other => format!(", with {}× more error", format::number(own / other)),
        _ if other > 2.0 * own => format!(", with {}× less error", format::number(other / own)),
        _ => ", and about as accurate".into(),
    })
}
