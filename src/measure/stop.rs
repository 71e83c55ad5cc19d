//! When a benchmark has seen enough.

use serde::{Deserialize, Serialize};

use super::thresholds::rounds::*;
use super::{Ratio, Time};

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
    /// Only on which side of this figure each speed-up lies.
    SideOf(f64),
}

impl Goal {
    fn is_met_by(self, ratio: &Ratio) -> bool {
        match self {
            Self::Precision => ratio.high / ratio.low <= 1.0 + 2.0 * PRECISION,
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
        Self { goal, budget, next_look: FIRST_LOOK }
    }

    /// Asked after each round. Precision is looked at only as the rounds double, since every look
    /// is one more chance to stop on luck.
    pub fn after(
        &mut self,
        rounds: usize,
        elapsed: Time,
        ratios: impl FnOnce() -> Vec<Ratio>,
    ) -> Option<Stop> {
        if rounds >= self.next_look {
            self.next_look *= 2;
            let ratios = ratios();
            if !ratios.is_empty() && ratios.iter().all(|ratio| self.goal.is_met_by(ratio)) {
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
    use crate::measure::Verdict;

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
}
