//! Speed-ups from paired rounds, with a block-bootstrap interval.

use serde::{Deserialize, Serialize};

use super::summary::{median, quantile, sorted};

pub const MIN_ROUNDS: usize = 5;
/// Differences within 1% are not worth a decision.
pub const MARGIN: f64 = 0.01;
const RESAMPLES: usize = 1000;
/// The normal quantile of a two-sided 99% interval.
const Z: f64 = 2.576;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Same,
    Unclear,
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::Same => "same",
            Self::Unclear => "can't tell",
        }
    }
}

/// The baseline's time over the variant's, with its 99% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    pub speedup: f64,
    pub low: f64,
    pub high: f64,
    pub verdict: Verdict,
}

impl Ratio {
    /// Pairs the samples round by round, so that drift, which both sides share, cancels.
    pub fn paired(baseline: &[f64], variant: &[f64]) -> Option<Self> {
        let pairs = baseline.iter().zip(variant).filter(|&(&a, &b)| a > 0.0 && b > 0.0);
        let logs: Vec<f64> = pairs.map(|(a, b)| (a / b).ln()).collect();
        let [low, speedup, high] = median_interval(&logs)?.map(f64::exp);
        let verdict = match () {
            () if logs.len() < MIN_ROUNDS => Verdict::Unclear,
            () if low > 1.0 + MARGIN => Verdict::Faster,
            () if high < 1.0 - MARGIN => Verdict::Slower,
            () if low >= 1.0 - MARGIN && high <= 1.0 + MARGIN => Verdict::Same,
            () => Verdict::Unclear,
        };
        Some(Self { speedup, low, high, verdict })
    }
}

/// `[low, median, high]` of a series. Neighbouring rounds are resampled together, because a
/// disturbance outlasts a round.
pub fn median_interval(series: &[f64]) -> Option<[f64; 3]> {
    let count = series.len();
    if count == 0 {
        return None;
    }
    let block = (count as f64).cbrt() as usize;
    let mut random = fastrand::Rng::with_seed(count as u64);
    let mut resample = Vec::with_capacity(count + block);
    let medians = (0..RESAMPLES).map(|_| {
        resample.clear();
        while resample.len() < count {
            let start = random.usize(..count);
            resample.extend((start..start + block).map(|index| series[index % count]));
        }
        *resample[..count].select_nth_unstable_by(count / 2, f64::total_cmp).1
    });
    let medians = sorted(&medians.collect::<Vec<_>>());
    let centre = median(series);
    let widen = small_sample_factor(count / block);
    let below = (centre - quantile(&medians, 0.005)).max(0.0);
    let above = (quantile(&medians, 0.995) - centre).max(0.0);
    // A short series has few distinct medians to resample, so the sign test's interval is a floor.
    let (ranked, rank) = (sorted(series), ((count as f64 - Z * (count as f64).sqrt() - 1.0) / 2.0) as usize);
    Some([
        (centre - widen * below).min(ranked[rank]),
        centre,
        (centre + widen * above).max(ranked[count - 1 - rank]),
    ])
}

/// Student's t over the normal quantile, by its Cornish-Fisher series: a bootstrap of few blocks
/// is too sure of itself.
fn small_sample_factor(blocks: usize) -> f64 {
    let freedom = blocks.saturating_sub(1).max(1) as f64;
    1.0 + (Z * Z + 1.0) / (4.0 * freedom)
        + (5.0 * Z.powi(4) + 16.0 * Z * Z + 3.0) / (96.0 * freedom * freedom)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two series that share a drift of ±30%, each with its own jitter and tenfold outliers.
    fn race(seed: u64, rounds: usize, slowdown: f64, jitter: f64) -> Ratio {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut series = |scale: f64| -> Vec<f64> {
            let sample = |round: usize| {
                let drift = 1.0 + 0.3 * (round as f64 / 17.0).sin();
                let outlier = if random.f64() < 0.05 { 10.0 } else { 1.0 };
                scale * drift * outlier * (1.0 + jitter * (random.f64() + random.f64() - 1.0))
            };
            (0..rounds).map(sample).collect()
        };
        Ratio::paired(&series(1.0), &series(slowdown)).unwrap()
    }

    #[test]
    fn equals_are_rarely_told_apart() {
        for rounds in [5, 8, 20, 100] {
            let verdicts = (0..200).map(|seed| race(seed, rounds, 1.0, 0.2).verdict);
            let wrong =
                verdicts.filter(|verdict| matches!(verdict, Verdict::Faster | Verdict::Slower)).count();
            assert!(wrong <= 4, "{wrong} of 200 at {rounds} rounds");
        }
    }

    #[test]
    fn three_percent_is_found_under_drift_and_outliers() {
        let races: Vec<_> = (0..50).map(|seed| race(seed, 200, 1.03, 0.04)).collect();
        assert!(races.iter().all(|ratio| ratio.verdict == Verdict::Slower));
        assert!(races.iter().filter(|ratio| (ratio.low..ratio.high).contains(&(1.0 / 1.03))).count() >= 48);
    }

    #[test]
    fn a_tight_interval_round_one_is_the_same() {
        assert_eq!(race(1, 200, 1.0, 0.01).verdict, Verdict::Same);
    }

    #[test]
    fn four_rounds_decide_nothing() {
        assert_eq!(Ratio::paired(&[9.0; 4], &[1.0; 4]).unwrap().verdict, Verdict::Unclear);
        assert_eq!(Ratio::paired(&[9.0; 5], &[1.0; 5]).unwrap().verdict, Verdict::Faster);
    }
}
