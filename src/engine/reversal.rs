//! Finds where wgpu's safety checks, and not the shaders themselves, decide which is the faster.

use super::results::Measurement;
use crate::measure::{Ratio, Summary, Verdict, format};

/// Two shaders that change places without the checks.
pub struct Reversal<'a> {
    /// The shader that is ahead with the checks.
    pub leader: &'a Measurement,
    pub sentence: String,
}

/// Every such pair among one race's results.
pub fn reversals(results: &[Measurement]) -> Vec<Reversal<'_>> {
    let shaders = || results.iter().filter_map(|result| Some((result, unchecked_time(result, results)?)));
    let lead = |time: &Summary, rival: &Summary| {
        Ratio::paired(&rival.samples, &time.samples).filter(|ratio| ratio.verdict == Verdict::Faster)
    };
    let mut found = Vec::new();
    for (leader, leader_unchecked) in shaders() {
        for (other, other_unchecked) in shaders() {
            let Some(with) = lead(&leader.kernel_ms, &other.kernel_ms) else { continue };
            let Some(without) = lead(other_unchecked, leader_unchecked) else { continue };
            let [first, second] = [leader, other].map(|result| &result.detail.label);
            let sentence = format!(
                "wgpu's checks reverse the order: with them {first} is {}, and without them {second} is {}.",
                format::relation(Some(with), second),
                format::relation(Some(without), first)
            );
            found.push(Reversal { leader, sentence });
        }
    }
    found
}

/// A shader's time without the checks. That is the time of its `@unchecked` form if the user has raced one, and
/// otherwise what the race measured beside it.
fn unchecked_time<'a>(result: &'a Measurement, results: &'a [Measurement]) -> Option<&'a Summary> {
    if !result.is_ranked() || result.detail.shader_checks != Some(true) {
        return None;
    }
    let spec = crate::runtime::spec_without_checks(&result.variant);
    let raced = results.iter().find(|other| other.variant == spec && other.is_ranked());
    raced.map(|raced| &raced.kernel_ms).or(result.detail.unchecked_ms.as_ref())
}

#[cfg(test)]
mod tests {
    use super::super::verdict;
    use super::*;

    fn shader(name: &str, checked: f64, unchecked: Option<f64>) -> Measurement {
        let times = |time| Summary::of(vec![time; 9]);
        let mut result = Measurement {
            variant: name.into(),
            kernel_ms: times(checked),
            total_ms: times(9.0 + checked),
            ..Measurement::default()
        };
        result.accuracy.passed = true;
        result.detail.label = name.into();
        result.detail.shader_checks = Some(!name.contains('@'));
        result.detail.unchecked_ms = unchecked.map(times);
        result
    }

    #[test]
    fn the_answer_says_when_the_checks_decide_it() {
        let results = [shader("buffer", 0.44, Some(0.16)), shader("texture", 0.4, Some(0.392))];
        let sentence = verdict::answer(&results, Default::default()).sentence;
        assert!(sentence.contains("with them texture is 1.10× faster than buffer"), "{sentence}");
        assert!(sentence.contains("without them buffer is 2.45× faster than texture"), "{sentence}");
        assert!(
            reversals(&[shader("buffer", 0.44, Some(0.42)), shader("texture", 0.4, Some(0.39))]).is_empty()
        );
    }

    #[test]
    fn a_users_shaders_are_held_against_the_unchecked_ones_that_they_race() {
        let times = [("a", 2.0), ("b", 3.0), ("a@unchecked", 1.9), ("b@unchecked", 1.0)];
        let results = times.map(|(name, time)| shader(name, time, None));
        let leaders: Vec<_> = reversals(&results).iter().map(|found| &found.leader.variant).collect();
        assert_eq!(leaders, ["a"]);
        assert!(reversals(&results[..3]).is_empty());
    }
}
