//! When a benchmark has seen enough.

use serde::{Deserialize, Serialize};

use super::thresholds::rounds::*;
use super::{Ratio, Time, Verdict};

/// Why a race had no more rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stop {
    Precision,
    Budget,
    Rounds,
    Cancelled,
}

impl Stop {
    pub fn words(self) -> &'static str {
        match self {
            Self::Precision => "stopped on precision",
            Self::Budget => "stopped on the time budget",
            Self::Rounds => "stopped at the most rounds kept",
            Self::Cancelled => "cancelled",
        }
    }
}

/// What the rounds are to find out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Goal {
    /// Every speed-up, closely.
    #[default]
    Precision,
    /// The order of the variants, with each speed-up known far better than its gap.
    Order,
    /// Only on which side of this figure each speed-up lies.
    SideOf(f64),
}

impl Goal {
    fn is_met_by(self, ratio: &Ratio, rounds: usize) -> bool {
        let half_width = (ratio.high / ratio.low).ln() / 2.0;
        let is_precise = rounds >= FIRST_LOOK && half_width <= PRECISION;
        match self {
            Self::Precision => is_precise,
            Self::Order => {
                let gap = ratio.speedup.ln().abs();
                let wanted = (gap / SETTLED_GAP).min(SETTLED_PRECISION).max(gap / PLAINLY_SETTLED_GAP);
                is_precise
                    || (matches!(ratio.verdict, Verdict::Faster | Verdict::Slower) && half_width <= wanted)
            }
            Self::SideOf(speedup) => !(ratio.low..=ratio.high).contains(&speedup),
        }
    }
}

/// Decides after each round whether there is to be another.
pub struct StopRule {
    goal: Goal,
    budget: Time,
    next_look: usize,
}

impl StopRule {
    pub fn new(budget: Time, goal: Goal) -> Self {
        let next_look = if goal == Goal::Order { FIRST_SETTLED_ROUND } else { FIRST_LOOK };
        Self { goal, budget, next_look }
    }

    /// Asked after each round. Every look is one more chance to stop on luck, so there is one only as the rounds
    /// double. An order must be so clear that luck has no such chance, and it is looked at more often.
    pub fn after(
        &mut self,
        rounds: usize,
        elapsed: Time,
        ratios: impl FnOnce() -> Vec<Ratio>,
    ) -> Option<Stop> {
        let (earliest, growth) = match self.goal {
            Goal::Order => (LEAST_RACE, SETTLED_LOOK_GROWTH),
            Goal::Precision | Goal::SideOf(_) => (Time::ZERO, 2.0),
        };
        if rounds >= self.next_look && elapsed >= earliest {
            self.next_look = (rounds as f64 * growth) as usize;
            let ratios = ratios();
            if !ratios.is_empty() && ratios.iter().all(|ratio| self.goal.is_met_by(ratio, rounds)) {
                return Some(Stop::Precision);
            }
        }
        if rounds >= MAX_ROUNDS {
            return Some(Stop::Rounds);
        }
        (elapsed >= self.budget).then_some(Stop::Budget)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stop_with(width: f64, seconds_a_round: f64) -> (usize, Stop) {
        let ratio = Ratio {
            speedup: 1.0,
            low: 1.0 - width,
            high: 1.0 + width,
            verdict: Verdict::Unclear,
            busy: false,
        };
        let mut rule = StopRule::new(Time::from_seconds(1.0), Goal::Precision);
        let elapsed = |round| Time::from_seconds(round as f64 * seconds_a_round);
        (1..).find_map(|round| Some((round, rule.after(round, elapsed(round), || vec![ratio])?))).unwrap()
    }

    #[test]
    fn each_reason_ends_the_run_in_its_turn() {
        assert_eq!(stop_with(0.001, 0.01), (FIRST_LOOK, Stop::Precision));
        assert_eq!(stop_with(0.1, 1.0 / 128.0), (128, Stop::Budget));
        assert_eq!(stop_with(0.1, 0.0), (MAX_ROUNDS, Stop::Rounds));
    }

    /// The ratio at which a race of two noisy kernels ends, with its rounds.
    fn settle(speedup: f64, noise: f64, random: &mut fastrand::Rng) -> (Ratio, usize) {
        let mut rule = StopRule::new(LEAST_RACE * 12.0, Goal::Order);
        let (mut baseline, mut variant) = (Vec::new(), Vec::new());
        loop {
            // Noise only adds time, and now and then a lot.
            baseline.push(speedup * (1.0 - noise * random.f64().ln()));
            variant.push(1.0 - noise * random.f64().ln());
            let ratio = || Ratio::paired(&baseline, &variant).unwrap();
            if rule.after(variant.len(), LEAST_RACE * variant.len() as f64 / 10.0, || vec![ratio()]).is_some()
            {
                return (ratio(), variant.len());
            }
        }
    }

    #[test]
    fn a_wide_gap_is_settled_soon_and_no_gap_never_is() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..40 {
            let (ratio, rounds) = settle(10.0, 0.03, random);
            assert!(rounds < 40 && (ratio.speedup / 10.0 - 1.0).abs() < 0.07, "{rounds}: {ratio:?}");
            assert_eq!(settle(1.0, 0.1, random).1, 120);
        }
    }
}
