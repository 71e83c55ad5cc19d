//! Whether a new version of a variant is worse than an old one: what `compare` and `gate` share.

use crate::compare::{Fidelity, Metric};
use crate::engine::results::Measurement;
use crate::measure::format;

/// How one comparison came out, from the best outcome to the worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    NoWorse,
    /// With the reason.
    NotJudged(String),
    /// With what was seen.
    Worse(String),
}

impl Change {
    /// The worse of two, and the first of two that are alike.
    pub fn or_worse(self, other: Self) -> Self {
        if std::mem::discriminant(&self) == std::mem::discriminant(&other) { self } else { self.max(other) }
    }
}

/// Whether the new version keeps as strong a promise as the old. It holds on any input.
pub fn in_promise(old: &Measurement, new: &Measurement) -> Change {
    let strength = |fidelity| Fidelity::ALL.iter().position(|&known| known == fidelity);
    let [before, after] = [old, new].map(|result| result.detail.fidelity);
    // Another program's file may not say what it promised.
    let is_weaker = strength(after) > strength(before) && !old.detail.hash.is_empty();
    match (old.why_unranked(), new.why_unranked()) {
        (_, Some(why)) if new.fails() && !old.fails() => Change::Worse(why),
        _ if is_weaker => Change::Worse(format!("it has turned from {} to {}", before.name(), after.name())),
        (Some(why), _) => Change::NotJudged(format!("the old one is not ranked, since {why}")),
        (_, Some(why)) => Change::NotJudged(why),
        (None, None) => Change::NoWorse,
    }
}

/// Whether its errors have grown, on the same input.
pub fn in_accuracy(old: &Measurement, new: &Measurement) -> Change {
    let [before, after] = [&old.accuracy, &new.accuracy];
    if new.detail.fidelity == Fidelity::Flawed {
        return Change::NoWorse;
    }
    if before.unmeasured || after.unmeasured {
        return Change::NotJudged("its error was not measured".into());
    }
    // Rounding errors move when sums are reordered; only a doubling says that something was lost.
    let allowed = if new.detail.fidelity == Fidelity::Rounding { 2.0 } else { 1.01 };
    let grew = |name: &str, before: f64, after: f64| {
        let figures = [before, after].map(format::number);
        (after > before * allowed).then(|| format!("its {name} grew from {} to {}", figures[0], figures[1]))
    };
    let has_rmse = before.rmse > 0.0 || before.largest() == 0.0;
    let psnr_fell =
        before.psnr.zip(after.psnr).filter(|(before, after)| before - after > 20.0 * allowed.log10());
    // Differences far below a level of 255 are seen by nobody, and SSIM's last digits are noise.
    let looks_worse = [(Metric::Ssim, 1e-3), (Metric::Flip, 1e-3)].into_iter().find_map(|(metric, floor)| {
        let [was, is] = [metric.of(before)?, metric.of(after)?];
        (metric.as_error(is) > allowed * metric.as_error(was).max(floor))
            .then(|| format!("its {} went from {} to {}", metric.name(), metric.text(was), metric.text(is)))
    });
    grew("largest error", before.largest(), after.largest())
        .or(grew("RMSE", before.rmse, after.rmse).filter(|_| has_rmse))
        .or(psnr_fell
            .map(|(before, after)| format!("its PSNR fell by {} dB", format::number(before - after))))
        .or(looks_worse)
        .map_or(Change::NoWorse, Change::Worse)
}
