//! Speed-ups from paired rounds, with a block-bootstrap interval.

use serde::{Deserialize, Serialize};

use super::summary::{median, quantile, sorted};
use super::thresholds::verdict::*;

/// What a speed-up's interval shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Same,
    Unclear,
}

/// The baseline's time over the variant's, with its 99% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    pub speedup: f64,
    pub low: f64,
    pub high: f64,
    pub verdict: Verdict,
    /// There is no verdict, because other programs had the cores that only one side needs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub busy: bool,
}

impl Ratio {
    /// The quotient of the two medians, as they are printed beside it. Its interval pairs the samples round
    /// by round, so that drift, which both sides share, cancels.
    pub fn paired(baseline: &[f64], variant: &[f64]) -> Option<Self> {
        let pairs = baseline.iter().zip(variant).filter(|&(&a, &b)| a > 0.0 && b > 0.0);
        let logs: Vec<f64> = pairs.clone().map(|(a, b)| (a / b).ln()).collect();
        let [mut low, _, mut high] = median_interval(&logs)?.map(f64::exp);
        let (baseline, variant): (Vec<f64>, Vec<f64>) = pairs.unzip();
        let speedup = median(&baseline) / median(&variant);
        let ranked = sorted(&logs);
        let [least, most] = [ranked[0], ranked[ranked.len() - 1]];
        let is_plain = least.max(-most) * (logs.len() - 1) as f64 >= PLAIN_GAP;
        if is_plain {
            low = low.max(least.exp());
            high = high.min(most.exp());
        }

        let verdict = if logs.len() < MIN_ROUNDS && !is_plain {
            Verdict::Unclear
        } else if low > 1.0 + MARGIN && speedup > 1.0 {
            Verdict::Faster
        } else if high < 1.0 - MARGIN && speedup < 1.0 {
            Verdict::Slower
        } else if low.min(speedup) >= 1.0 - MARGIN && high.max(speedup) <= 1.0 + MARGIN {
            Verdict::Same
        } else {
            Verdict::Unclear
        };
        Some(Self { speedup, low: low.min(speedup), high: high.max(speedup), verdict, busy: false })
    }

    /// The same finding about the times that are printed, whose quotient is `speedup`. They differ from the paired
    /// samples' medians where only some rounds could be paired.
    pub(crate) fn quoted_as(self, speedup: f64) -> Self {
        let (low, high) = (self.low.min(speedup), self.high.max(speedup));
        let holds = match self.verdict {
            Verdict::Faster => speedup > 1.0,
            Verdict::Slower => speedup < 1.0,
            Verdict::Same => (speedup - 1.0).abs() <= MARGIN,
            Verdict::Unclear => true,
        };
        Self { speedup, low, high, verdict: if holds { self.verdict } else { Verdict::Unclear }, ..self }
    }

    /// The baseline's speed-up over the variant.
    pub(crate) fn inverse(self) -> Self {
        let verdict = match self.verdict {
            Verdict::Faster => Verdict::Slower,
            Verdict::Slower => Verdict::Faster,
            other => other,
        };
        Self { speedup: 1.0 / self.speedup, low: 1.0 / self.high, high: 1.0 / self.low, verdict, ..self }
    }

    pub fn is_decided(&self) -> bool {
        self.verdict != Verdict::Unclear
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
        // The mean of both middles, so that A against B is exactly the inverse of B against A.
        let mut middle = |index| *resample[..count].select_nth_unstable_by(index, f64::total_cmp).1;
        middle(count / 2).midpoint(middle((count - 1) / 2))
    });
    let medians = sorted(&medians.collect::<Vec<_>>());
    let centre = median(series);
    let widen = small_sample_factor(count / block);
    let below = (centre - quantile(&medians, 0.005)).max(0.0);
    let above = (quantile(&medians, 0.995) - centre).max(0.0);
    // A short series has few distinct medians to resample, so the sign test's interval is a floor.
    let ranked = sorted(series);
    let rank = ((count as f64 - Z * (count as f64).sqrt() - 1.0) / 2.0) as usize;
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
        // Where the drift has turned the two medians round, there is no verdict, and the race goes on.
        let expected = |ratio: &Ratio| if ratio.speedup < 1.0 { Verdict::Slower } else { Verdict::Unclear };
        assert!(races.iter().all(|ratio| ratio.verdict == expected(ratio)));
        assert!((0..50).all(|seed| race(seed, 400, 1.03, 0.04).verdict == Verdict::Slower));
        assert!(races.iter().filter(|ratio| (ratio.low..ratio.high).contains(&(1.0 / 1.03))).count() >= 48);
    }

    #[test]
    fn a_ratio_is_the_quotient_of_the_two_medians() {
        let ratio = Ratio::paired(&[2.0, 3.0, 9.0, 4.0, 8.0], &[1.0, 3.0, 3.0, 1.0, 2.0]).unwrap();
        assert!(ratio.speedup == 2.0 && (ratio.low..=ratio.high).contains(&2.0));
    }

    #[test]
    fn a_tight_interval_round_one_is_the_same() {
        assert_eq!(race(1, 200, 1.0, 0.01).verdict, Verdict::Same);
    }

    #[test]
    fn few_rounds_decide_only_a_plain_gap() {
        let verdict = |baseline: &[f64]| Ratio::paired(baseline, &[1.0; 5]).unwrap().verdict;
        assert_eq!(verdict(&[1.3; 4]), Verdict::Unclear);
        assert_eq!(verdict(&[1.3; 5]), Verdict::Faster);
        assert_eq!(verdict(&[9.0]), Verdict::Unclear);
        assert_eq!(verdict(&[6.0, 6.2, 5.9, 6.1]), Verdict::Faster);
        assert_eq!(verdict(&[6.0, 6.2, 1.5, 6.1, 5.8]), Verdict::Faster);
        assert_eq!(verdict(&[6.0, 6.2, 0.9, 6.1]), Verdict::Unclear);
    }

    #[test]
    fn a_pair_has_one_interval_whichever_is_the_baseline() {
        let mut random = fastrand::Rng::with_seed(3);
        for rounds in [6, 7, 40, 41] {
            let [a, b] =
                [60.0, 1.0].map(|time| (0..rounds).map(|_| time * (1.0 + random.f64())).collect::<Vec<_>>());
            let [forth, back] = [Ratio::paired(&a, &b).unwrap(), Ratio::paired(&b, &a).unwrap()];
            for product in [forth.speedup * back.speedup, forth.low * back.high, forth.high * back.low] {
                assert!((product - 1.0).abs() < 1e-12);
            }
        }
    }
}
