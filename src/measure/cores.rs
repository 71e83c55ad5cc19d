//! Two kinds of core. Where the system moves a thread between them, a kernel's times fall into two
//! clusters, and two kernels' medians may lie in different ones.

use super::MIN_ROUNDS;
use super::summary::{quantile, sorted};
use super::thresholds::cores::*;

/// Which samples to keep, so that all come from the faster cores.
#[derive(Clone, Debug, PartialEq)]
pub struct FasterCores {
    /// For each series with two clusters, the rounds that were in the quicker.
    quick_rounds: Vec<Option<Vec<usize>>>,
    /// Those of the series that has the fewest.
    pub rounds: Vec<usize>,
    /// Of the samples of those series.
    pub slower_share: f64,
}

impl FasterCores {
    /// Each series has a time for each round. One kernel may have two speeds of its own, so nothing is
    /// found unless at least two have. `twin_rounds` are those in which the frame's twin was raced.
    pub fn among(all: &[Vec<f64>], twin_rounds: &[usize]) -> Option<Self> {
        let quick_rounds: Vec<_> = all.iter().map(|times| quicker_cluster(times, twin_rounds)).collect();
        let series = quick_rounds.iter().zip(all);
        let clustered: Vec<_> = series.filter_map(|(quick, times)| Some((quick.as_ref()?, times))).collect();
        let moves_a_median = |(quick, times): &(&Vec<usize>, &Vec<f64>)| {
            (quick.len() as f64) < SAFE_SHARE * times.len() as f64
        };
        if clustered.len() < 2 || !clustered.iter().any(moves_a_median) {
            return None;
        }
        let quick: usize = clustered.iter().map(|(quick, _)| quick.len()).sum();
        let whole: usize = clustered.iter().map(|(_, times)| times.len()).sum();
        let rounds = clustered.iter().map(|(quick, _)| *quick).min_by_key(|quick| quick.len())?.clone();
        Some(Self { rounds, slower_share: 1.0 - quick as f64 / whole as f64, quick_rounds })
    }

    /// Whether a series has a gap such as two kinds of core leave, with enough slow times to put its median at risk.
    pub fn may_explain(times: &[f64]) -> bool {
        let ranked = sorted(times);
        let quicker = &ranked[..ranked.len().min((SAFE_SHARE * ranked.len() as f64) as usize + 1)];
        quicker.windows(2).any(|pair| SLOWER_CORE.contains(&(pair[1] / pair[0])))
    }

    pub fn has_two_clusters(&self, series: usize) -> bool {
        self.quick_rounds[series].is_some()
    }

    /// One of a series' samples for each of [`Self::rounds`]. None is taken twice.
    pub fn keep<T: Copy>(&self, series: usize, samples: &[T]) -> Vec<T> {
        let quick = self.quick_rounds[series].as_ref().unwrap_or(&self.rounds);
        let count = self.rounds.len();
        (0..count).filter_map(|at| samples.get(quick[at * quick.len() / count]).copied()).collect()
    }
}

/// The rounds of the quicker of two clusters, if there are two.
fn quicker_cluster(times: &[f64], twin_rounds: &[usize]) -> Option<Vec<usize>> {
    let ranked = sorted(times);
    let least = MIN_ROUNDS.max((LEAST_CLUSTER_SHARE * times.len() as f64) as usize);
    // A sample in which the thread was moved lies between the two, so a few may.
    let between = times.len() / 20;
    let gap_at = |&split: &usize| ranked[split + between] / ranked[split - 1];
    let splits = least..=times.len().checked_sub(least + between)?;
    let split = splits.max_by(|a, b| gap_at(a).total_cmp(&gap_at(b)))?;
    let factor = quantile(&ranked[split + between..], 0.5) / quantile(&ranked[..split], 0.5);
    let limit = (ranked[split - 1] * ranked[split + between]).sqrt();
    let quick: Vec<_> = (0..times.len()).filter(|&round| times[round] < limit).collect();
    // One of the two frames may simply be more work.
    let slow = (0..times.len()).filter(|&round| times[round] >= limit);
    let is_by_frame = quick == twin_rounds || slow.eq(twin_rounds.iter().copied());
    (gap_at(&split) >= CLUSTER_GAP && SLOWER_CORE.contains(&factor) && !is_by_frame).then_some(quick)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(seed: u64, slowdown: impl Fn(&mut fastrand::Rng, usize) -> f64) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..100).map(|round| slowdown(&mut random, round) * (1.0 + 0.05 * random.f64())).collect()
    }

    fn on_two_kinds(seed: u64, slower_share: f64) -> Vec<f64> {
        series(seed, |random, _| if random.f64() < slower_share { 2.5 } else { 1.0 })
    }

    #[test]
    fn each_series_keeps_as_many_samples_from_the_faster_cores() {
        let all = [on_two_kinds(1, 0.3), on_two_kinds(2, 0.7), series(3, |_, _| 1.0)];
        let found = FasterCores::among(&all, &[]).unwrap();
        for (index, times) in all.iter().enumerate() {
            let mut kept = found.keep(index, times);
            kept.dedup();
            assert_eq!(kept.len(), all[1].iter().filter(|&&time| time < 2.0).count());
            assert!(kept.iter().all(|&time| time < 1.06));
        }
    }

    #[test]
    fn noise_two_frames_and_one_kernels_own_two_speeds_are_left_alone() {
        let noisy = |seed| series(seed, |random, _| 1.0 + 2.0 * random.f64().powi(2));
        let by_frame = |seed| series(seed, |_, round| [1.0, 2.0][round / 3 % 2]);
        let twin_rounds: Vec<_> = (0..100).filter(|round| round / 3 % 2 == 1).collect();
        assert_eq!(FasterCores::among(&[noisy(1), noisy(2)], &[]), None);
        assert_eq!(FasterCores::among(&[by_frame(1), by_frame(2)], &twin_rounds), None);
        assert_eq!(FasterCores::among(&[on_two_kinds(1, 0.7), series(2, |_, _| 1.0)], &[]), None);
    }
}
