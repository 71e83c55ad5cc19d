//! Whether a new version of a variant is worse than an old one: what `compare` and `gate` share.

use crate::compare::{Accuracy, Fidelity, Metric};
use crate::engine::results::Measurement;
use crate::measure::format;

/// A smaller error in SSIM or FLIP counts as this much. Nobody sees a difference far below one level in 255,
/// and SSIM's last digits are noise.
const LEAST_VISIBLE_ERROR: f64 = 1e-3;

/// How one comparison came out, from the best outcome to the worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(tag = "verdict", content = "why", rename_all = "snake_case")]
pub enum Change {
    /// It is as quick and as accurate, within the limits.
    NoWorse,
    /// The text says why no judgement was possible.
    NotJudged(String),
    /// The text says what got worse.
    Worse(String),
}

impl Change {
    /// Returns the worse of two outcomes, or `self` if they are of the same kind.
    pub fn or_worse(self, other: Self) -> Self {
        if std::mem::discriminant(&self) == std::mem::discriminant(&other) { self } else { self.max(other) }
    }
}

/// Whether the new version keeps as strong a promise as the old. The answer does not depend on the
/// input, so the two need not have run on the same one.
pub fn in_promise(old: &Measurement, new: &Measurement) -> Change {
    let strength = |fidelity| Fidelity::ALL.iter().position(|&known| known == fidelity);
    let [before, after] = [old, new].map(|result| result.detail.fidelity);
    // Another program's file may not say what it promised.
    let is_weaker = strength(after) > strength(before) && !old.detail.hash.is_empty();
    if new.fails()
        && !old.fails()
        && let Some(why) = new.why_unranked()
    {
        Change::Worse(why)
    } else if is_weaker {
        Change::Worse(format!("it has turned from {} to {}", before.name(), after.name()))
    } else if let Some(why) = old.why_unranked() {
        Change::NotJudged(format!("the old one is not ranked, since {why}"))
    } else {
        new.why_unranked().map_or(Change::NoWorse, Change::NotJudged)
    }
}

/// Whether the new version's errors are larger than the old one's. Both must have run on the same input.
pub fn in_accuracy(old: &Measurement, new: &Measurement) -> Change {
    if new.detail.fidelity == Fidelity::Flawed {
        return Change::NoWorse;
    }
    if old.accuracy.unmeasured || new.accuracy.unmeasured {
        return Change::NotJudged("its error was not measured".into());
    }
    // Rounding errors move when sums are reordered; only a doubling says that something was lost.
    let allowed = if new.detail.fidelity == Fidelity::Rounding { 2.0 } else { 1.01 };
    // A loss on one frame counts, even if another frame is still the worst.
    let pairs = old.detail.frames.iter().zip(&new.detail.frames).filter(|(old, new)| old.label == new.label);
    let mut losses = pairs.filter_map(|(old, new)| match growth(&old.accuracy(), &new.accuracy(), allowed) {
        Change::Worse(how) => Some((&new.label, how)),
        _ => None,
    });
    match losses.next() {
        Some((frame, how)) if new.detail.frames.len() > 1 => Change::Worse(match losses.count() {
            0 => format!("on {frame}, {how}"),
            more => format!("on {frame}, the first of {} that are worse, {how}", more + 1),
        }),
        _ => growth(&old.accuracy, &new.accuracy, allowed),
    }
}

/// Whether any measure has worsened by more than the factor that is `allowed`.
fn growth(before: &Accuracy, after: &Accuracy, allowed: f64) -> Change {
    let grew = |name: &str, was: f64, now: f64| {
        Change::Worse(format!("its {name} grew from {} to {}", format::number(was), format::number(now)))
    };
    if after.largest() > before.largest() * allowed {
        return grew("largest error", before.largest(), after.largest());
    }
    // An RMSE of zero beside an error above zero means that the old file left the RMSE out.
    let has_rmse = before.rmse > 0.0 || before.largest() == 0.0;
    if has_rmse && after.rmse > before.rmse * allowed {
        return grew("RMSE", before.rmse, after.rmse);
    }
    if let (Some(was), Some(now)) = (before.psnr, after.psnr)
        && was - now > 20.0 * allowed.log10()
    {
        return Change::Worse(format!("its PSNR fell by {} dB", format::number(was - now)));
    }
    if let Some((was, now)) = before.flicker.zip(after.flicker).filter(|(was, now)| *now > was * allowed) {
        return grew("flicker", was, now);
    }
    for metric in Metric::PERCEPTUAL {
        let (Some(was), Some(now)) = (metric.of(before), metric.of(after)) else { continue };
        if metric.as_error(now) > allowed * metric.as_error(was).max(LEAST_VISIBLE_ERROR) {
            let [was, now] = [was, now].map(|value| metric.text(value));
            return Change::Worse(format!("its {} went from {was} to {now}", metric.name()));
        }
    }
    Change::NoWorse
}
