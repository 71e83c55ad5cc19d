//! What a set of samples comes to.

use serde::{Deserialize, Serialize};

use super::{KernelClock, Sample, Time};

/// Milliseconds, one sample a round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub median: f64,
    #[serde(default)]
    pub min: f64,
    /// The interquartile range.
    #[serde(default)]
    pub spread: f64,
    #[serde(default)]
    pub p99: f64,
    #[serde(default)]
    pub samples: Vec<f64>,
}

impl Summary {
    /// A round's sample is its mean over the frames, for as many rounds as every frame had.
    pub fn over_frames(frames: &[Vec<Sample>], part: impl Fn(&Sample) -> Time) -> Self {
        let rounds = frames.iter().map(Vec::len).min().unwrap_or(0);
        let sum_of = |round: usize| frames.iter().map(|samples| part(&samples[round]).ms()).sum::<f64>();
        Self::of((0..rounds).map(|round| sum_of(round) / frames.len() as f64).collect())
    }

    /// The same, over the rounds that had transfers.
    pub fn over_trips(frames: &[Vec<Sample>], part: impl Fn(&Sample) -> Time) -> Self {
        let trips =
            |samples: &Vec<Sample>| samples.iter().filter(|sample| !sample.is_resident).copied().collect();
        Self::over_frames(&frames.iter().map(trips).collect::<Vec<_>>(), part)
    }

    /// The kernel's times over the frames, all by one clock.
    pub fn of_kernel(frames: &[Vec<Sample>]) -> Self {
        let clock = KernelClock::of(&frames.concat());
        Self::over_frames(frames, |sample| clock.read(sample))
    }

    pub fn time(&self) -> Time {
        Time::from_ms(self.median)
    }

    pub fn of(samples: Vec<f64>) -> Self {
        let sorted = sorted(&samples);
        let at = |share| quantile(&sorted, share);
        Self { median: at(0.5), min: at(0.0), spread: at(0.75) - at(0.25), p99: at(0.99), samples }
    }
}

pub fn median(samples: &[f64]) -> f64 {
    quantile(&sorted(samples), 0.5)
}

pub(super) fn sorted(samples: &[f64]) -> Vec<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

pub(super) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let Some(last) = sorted.len().checked_sub(1) else { return 0.0 };
    let position = share * last as f64;
    let below = sorted[position as usize];
    let above = sorted[position.ceil() as usize];
    below + (above - below) * position.fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate_between_samples() {
        let summary = Summary::of(vec![5.0, 1.0, 3.0, 2.0, 104.0]);
        assert_eq!((summary.median, summary.min, summary.spread), (3.0, 1.0, 3.0));
        assert!((summary.p99 - 100.04).abs() < 1e-9);
    }
}
