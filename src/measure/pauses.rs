//! Calls that take far longer than their neighbours, such as those that collect garbage or flush a
//! buffer. A median leaves them out, though a program pays for every one.

use super::Time;
use super::summary::{quantile, sorted};
use super::thresholds::cores::SLOWER_CORE;
use super::thresholds::pauses::*;

/// What a series of samples shows of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pauses {
    pub count: usize,
    /// Their share of all the time, and that of the longest alone.
    pub share: f64,
    pub longest_share: f64,
    pub longest: Time,
    /// The time of a call without any, and what they add to the mean.
    pub usual: Time,
    pub added: Time,
    /// The calls in each of the samples.
    pub calls: usize,
    /// The mean number of samples from one to the next.
    pub period: f64,
    /// They come at even intervals, as a machine's own noise does not.
    pub is_regular: bool,
    /// No two slow samples follow each other.
    pub are_single: bool,
}

impl Pauses {
    /// Each of `times` is the mean of `calls` calls, in milliseconds. Nothing if there are no pauses worth counting.
    pub fn among(times: &[f64], calls: usize) -> Option<Self> {
        let mild = Self::over(MILD_PAUSE_FACTOR, times, calls)
            .filter(|pauses| pauses.is_regular && pauses.count >= REGULAR_PAUSES);
        mild.or_else(|| Self::over(PAUSE_FACTOR, times, calls))
    }

    fn over(factor: f64, times: &[f64], calls: usize) -> Option<Self> {
        let usual_ms = quantile(&sorted(times), 0.25);
        let is_slow =
            |time: f64| time > factor * usual_ms && (time - usual_ms) * calls as f64 > LEAST_PAUSE.ms();
        // A slow start does not come again.
        let times = &times[times.iter().position(|&time| !is_slow(time))?..];
        let excess = times.iter().filter(|&&time| is_slow(time)).map(|time| time - usual_ms);
        let (added, longest) = (excess.clone().sum::<f64>(), excess.fold(0.0, f64::max));
        let total: f64 = times.iter().sum();
        let starts: Vec<_> =
            (1..times.len()).filter(|&at| is_slow(times[at]) && !is_slow(times[at - 1])).collect();
        let period = (starts.last()? - starts[0]) as f64 / (starts.len() - 1).max(1) as f64;
        let is_regular = starts.windows(2).all(|pair| ((pair[1] - pair[0]) as f64 - period).abs() <= 1.0);
        let slow = times.iter().filter(|&&time| is_slow(time)).count();
        let is_a_slower_core = slow >= LEAST_SPELL * starts.len() && longest < SLOWER_CORE.end() * usual_ms;
        (added >= LEAST_PAUSE_SHARE * total && !is_a_slower_core).then(|| Self {
            count: starts.len(),
            share: added / total,
            longest_share: longest / total,
            longest: Time::from_ms(longest * calls as f64),
            usual: Time::from_ms(usual_ms),
            added: Time::from_ms(added / times.len() as f64),
            calls,
            period,
            is_regular,
            are_single: slow == starts.len(),
        })
    }

    /// The share of all the time that went on samples being even mildly slow.
    pub fn share_lost(times: &[f64]) -> f64 {
        let usual = quantile(&sorted(times), 0.25);
        let slow = times.iter().filter(|&&time| time > MILD_PAUSE_FACTOR * usual);
        slow.map(|time| time - usual).sum::<f64>() / times.iter().sum::<f64>()
    }

    pub fn recur(&self) -> bool {
        self.count >= RECURRING
    }

    /// They are too long or too regular to be put down to a scheduler.
    pub fn are_telling(&self) -> bool {
        self.longest > TELLING_PAUSE.max(self.usual * TOLD_FACTOR)
            || (self.is_regular && self.count >= REGULAR_PAUSES)
    }

    /// They are no longer than a slower core would make a call, and come by chance.
    pub fn may_be_a_slower_core(&self) -> bool {
        !(self.is_regular && self.are_single && self.count >= REGULAR_PAUSES)
            && self.longest < self.usual * *SLOWER_CORE.end() * self.calls as f64
    }

    /// One pause is long enough to matter, and more calls must show whether it comes again.
    pub fn are_in_doubt(&self) -> bool {
        !self.recur() && self.longest_share >= LEAST_PAUSE_SHARE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn among(time: impl Fn(usize) -> f64) -> Option<Pauses> {
        Pauses::among(&(0..110).map(time).collect::<Vec<_>>(), 1)
    }

    #[test]
    fn a_pause_that_recurs_has_its_period_and_its_cost() {
        let found = among(|call| if call % 11 == 10 { 41.0 } else { 1.0 }).unwrap();
        assert!(found.recur() && found.is_regular && found.period == 11.0);
        assert!((found.added.ms() - 40.0 / 11.0).abs() < 1e-9);
    }

    #[test]
    fn a_mild_slowdown_is_a_pause_only_at_even_intervals() {
        assert!(among(|call| if call % 4 == 3 { 1.7 } else { 1.0 }).unwrap().recur());
        assert_eq!(among(|call| if call * call % 37 < 12 { 1.7 } else { 1.0 }), None);
    }

    #[test]
    fn jitter_and_a_slow_start_are_none_and_a_single_one_is_in_doubt() {
        assert_eq!(among(|call| 1.0 + (call % 4) as f64 / 10.0), None);
        assert_eq!(among(|call| if call < 3 { 90.0 } else { 1.0 }), None);
        assert!(among(|call| if call == 50 { 90.0 } else { 1.0 }).unwrap().are_in_doubt());
    }
}
