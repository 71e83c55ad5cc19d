//! The sentence that sums up a live race in the window.
//!
//! It names the winner first, with its lead over the baseline, or over the runner-up if the baseline is the winner
//! or an oracle. Then it says how their errors compare. A fault of the selected variant or of the baseline takes
//! the place of all that.

use super::row::{Cell, Row, Tone};
use crate::compare::{Accuracy, Fidelity};
use crate::measure::{MIN_ROUNDS, Verdict, format};

/// The winner and the variant that it is set against, if there are two.
fn duel<'a>(rows: &[Row<'a>], round_trip: bool) -> Option<[Row<'a>; 2]> {
    let is_a_rival = |row: &Row| row.result.is_ranked() && !row.result.detail.oracle;
    let mut order: Vec<_> = rows.iter().copied().filter(is_a_rival).collect();
    order.sort_by(|a, b| {
        a.is_flawed().cmp(&b.is_flawed()).then(a.time(round_trip).total_cmp(&b.time(round_trip)))
    });
    let [winner, runner_up, ..] = order[..] else { return None };
    let baseline = Some(rows[0]).filter(|row| is_a_rival(row) && !std::ptr::eq(row.result, winner.result));
    Some([winner, baseline.unwrap_or(runner_up)])
}

/// Who wins, by how much, and what that costs in accuracy. Returns `None` until there have been enough rounds to
/// say anything.
pub fn live(rows: &[Row], selected: usize, round_trip: bool) -> Option<Cell> {
    let baseline = rows.first()?;
    let rival = rows.get(selected.max(1)).or(rows.get(1));
    if let Some(fault) = rival.and_then(fault).or_else(|| fault(baseline)) {
        return Some(fault);
    }
    let Some([winner, rival]) = duel(rows, round_trip) else { return Some(alone(rows)) };
    let ratio = winner.versus(&rival, round_trip);
    if winner.result.kernel_ms.samples.len() < MIN_ROUNDS && ratio.is_none_or(|ratio| !ratio.is_decided()) {
        return None;
    }
    let name = |row: &Row| format!("{}{}", if row.is_flawed() { "flawed " } else { "" }, row.label());
    let speed = format::relation(ratio, &name(&rival));
    let trip = if round_trip { " on the round trip" } else { "" };
    let software = match [winner, rival].into_iter().find(|row| row.result.detail.software_adapter) {
        Some(row) if row.result.detail.own_device => ", with a CPU in a GPU's place",
        Some(_) => ", on a software adapter",
        None => "",
    };
    let errors = errors(&winner, &rival).unwrap_or_default();
    let tone = if winner.is_flawed() || rival.is_flawed() { Tone::Warning } else { Tone::Plain };
    // Both are set against the baseline, so their intervals show whether they could change places.
    let lead = winner.speed_up(round_trip).map_or(f64::INFINITY, |ratio| ratio.low);
    let is_close = |row: &&Row| {
        [winner, rival].iter().all(|known| known.label() != row.label())
            && !row.is_flawed()
            && row.speed_up(round_trip).is_some_and(|ratio| ratio.high > lead)
    };
    let close =
        rows.iter().find(is_close).map(|row| format!(" {} is close.", row.label())).unwrap_or_default();
    Some(Cell::toned(format!("{} is {speed}{trip}{errors}{software}.{close}", name(&winner)), tone))
}

/// For a race in which no two variants can be set against each other.
fn alone(rows: &[Row]) -> Cell {
    let row = rows.iter().find(|row| row.result.is_ranked() && !row.result.detail.oracle).unwrap_or(&rows[0]);
    let error =
        row.difference().map(|accuracy| format!(", and is off by up to {}", accuracy.largest_in_words()));
    let error = error.unwrap_or_default();
    format!("{} takes {}{error}. Tick or add another variant to race it.", row.label(), row.kernel()).into()
}

/// The few words that answer a question about speed, such as "2.00× faster".
pub fn lead(rows: &[Row], round_trip: bool) -> Option<String> {
    let [winner, rival] = duel(rows, round_trip)?;
    let ratio = winner.versus(&rival, round_trip)?;
    Some(match ratio.verdict {
        Verdict::Faster | Verdict::Slower => format::factor(ratio.speedup),
        Verdict::Same => "No difference".into(),
        Verdict::Unclear => "Too close to tell".into(),
    })
}

/// The few words that say what a variant gets wrong, if it gets anything wrong.
pub fn harm(row: &Row) -> Option<String> {
    let accuracy = row.difference().filter(|_| !row.is_within_rounding())?;
    let share = |count: f64| format::percent(count / accuracy.compared as f64);
    Some(match (accuracy.details.get("missing_pairs"), accuracy.details.get("vectors_differing")) {
        (Some(&missing), _) => format!("{} of pairs lost", share(missing)),
        (_, Some(&wrong)) => format!("{} of vectors wrong", share(wrong)),
        _ if row.result.detail.fidelity == Fidelity::Approximate => {
            format!("Off by {}", accuracy.largest_in_brief())
        }
        _ => format!("{} wrong", share(accuracy.differing as f64)),
    })
}

/// Says how much accuracy an approximate variant gives up, beside one that is within rounding. Returns `None`
/// if any variant has a fault, since that matters more.
pub fn loss(rows: &[Row]) -> Option<Cell> {
    if rows.iter().any(|row| fault(row).is_some()) {
        return None;
    }
    let approximate = rows.iter().find(|row| row.result.detail.fidelity == Fidelity::Approximate)?;
    let careful = rows.iter().find(|row| row.is_within_rounding())?.label();
    let (label, largest) = (approximate.label(), approximate.difference()?.largest_in_words());
    let text = format!("{label} is off by up to {largest}, where {careful} is within rounding.");
    Some(Cell::toned(text, Tone::Warning))
}

/// Says why a variant is not ranked, or what a flawed variant gets wrong on this frame.
pub fn fault(row: &Row) -> Option<Cell> {
    let label = row.label();
    let tolerance = row.result.detail.tolerance;
    let beyond_tolerance =
        row.difference().filter(|accuracy| tolerance.is_none_or(|allowed| accuracy.largest() > allowed));
    let text = match (row.result.why_unranked(), beyond_tolerance) {
        _ if row.is_left_behind() => {
            let text =
                format!("The reference was edited, and {label}, which matched it before, no longer does.");
            return Some(Cell::toned(text, Tone::Warning));
        }
        (Some(_), Some(accuracy)) if row.result.fails() => {
            format!("{label} is wrong, and not ranked: {}.", wrong(accuracy))
        }
        (Some(why), _) => format!("{label} is not ranked: {why}."),
        (None, Some(accuracy)) if row.is_flawed() => format!("{label} is flawed: {}.", wrong(accuracy)),
        _ => return None,
    };
    Some(Cell::toned(text, Tone::Bad))
}

/// Says how much is wrong, in terms of what the experiment outputs: vectors, pairs or plain values.
pub fn wrong(accuracy @ Accuracy { differing, compared, details, .. }: &Accuracy) -> String {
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
        format!("it is off by up to {}, and {share} of its values differ", accuracy.largest_in_words())
    }
}

/// The clause that compares the two variants' errors, if both were measured.
fn errors(winner: &Row, rival: &Row) -> Option<String> {
    let [own, others] = [winner.accuracy()?, rival.accuracy()?];
    if own.largest() == 0.0 && others.largest() == 0.0 {
        return Some(", with the same output".into());
    }
    let is_right = |row: &Row| row.difference().is_none() || row.is_within_rounding();
    let [own, others] = [own, others].map(Accuracy::largest_in_words);
    Some(match (is_right(winner), is_right(rival)) {
        (true, true) => ", and both are within rounding".into(),
        (true, false) => format!(", and right where that is off by up to {others}"),
        (false, true) => format!(", but off by up to {own}"),
        (false, false) => format!(", and off by up to {own}, against {others}"),
    })
}
