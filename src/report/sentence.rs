//! What live figures come to, in a sentence.

use super::row::Row;
use crate::compare::{Accuracy, Fidelity};
use crate::measure::{MIN_ROUNDS, format};

/// How the row at `index` stands against the baseline, in time and in error.
pub fn live(rows: &[Row], index: usize, round_trip: bool) -> String {
    let Some(baseline) = rows.first() else {
        return "Tick a variant that can run here to start the race.".into();
    };
    let rival = rows.get(index).filter(|_| index > 0).or(rows.get(1));
    let unranked =
        rival.into_iter().chain([baseline]).find_map(|row| Some((row.label(), row.result.why_unranked()?)));
    if let Some((label, why)) = unranked {
        return format!("{label} is not ranked: {why}.");
    }
    let Some(rival) = rival else {
        return format!("{} takes {}. Tick another variant to race it.", baseline.label(), baseline.kernel());
    };
    let is_flawed = |row: &Row| row.result.detail.fidelity == Fidelity::Flawed;
    for row in [rival, baseline].into_iter().filter(|row| is_flawed(row)) {
        if let Some(Accuracy { differing: differing @ 1.., compared, .. }) = row.accuracy() {
            return format!("{} is flawed, and gets {differing} of {compared} results wrong.", row.label());
        }
    }
    if rival.result.kernel_ms.samples.len() < MIN_ROUNDS {
        return format!("Measuring {} against {}…", rival.label(), baseline.label());
    }
    let name = |row: &Row| format!("{}{}", if is_flawed(row) { "flawed " } else { "" }, row.label());
    let speed = format::relation(rival.speed_up(round_trip), &name(baseline));
    let trip = if round_trip { " on the round trip" } else { "" };
    let error =
        rival.accuracy().zip(baseline.accuracy()).map(|(own, other)| errors(own.largest(), other.largest()));
    let emulated =
        [rival, baseline].into_iter().map(|row| &row.result.detail).find(|detail| detail.software_adapter);
    let software = emulated.map_or("", |detail| {
        if detail.own_device { ", with a CPU in a GPU's place" } else { ", on a software adapter" }
    });
    format!("{} is {speed}{trip}{}{software}.", name(rival), error.unwrap_or_default())
}

fn errors(own: f64, other: f64) -> String {
    match (own, other) {
        (0.0, 0.0) => ", with the same output".into(),
        (0.0, _) => format!(", with no error against its {}", format::number(other)),
        (_, 0.0) => format!(", but off by up to {}", format::number(own)),
        _ if own > 2.0 * other => format!(", with {}× more error", format::number(own / other)),
        _ if other > 2.0 * own => format!(", with {}× less error", format::number(other / own)),
        _ => ", and about as accurate".into(),
    }
}
