//! Chooses which of the judged frames are timed, and how many frames each of those stands for.
//!
//! The frames are sorted by size and then by number, and cut into equal groups. The middle frame of a group stands for
//! all of it. A few frames that might have another winner are timed too, and stand only for themselves: the smallest,
//! the largest, and those on which the scan's single calls put a rival ahead.

use std::collections::BTreeMap;

use super::coverage::FrameResult;
use crate::data::Size;
use crate::measure::thresholds::clips::*;
use crate::measure::{Time, median};

/// Returns how many frames each timed one stands for, by its number. `variants` has each running variant's frames.
pub fn choose(judged: &[(usize, Size)], variants: &[&[FrameResult]], budget: Time) -> BTreeMap<usize, f64> {
    let mut sorted = judged.to_vec();
    sorted.sort_by_key(|&(number, size)| (size.pixels(), number));
    let (Some(smallest), Some(largest)) = (sorted.first(), sorted.last()) else { return BTreeMap::new() };
    let calls =
        |frames: &[FrameResult]| Vec::from_iter(frames.iter().map(|frame| frame.call_ms.unwrap_or(0.0)));
    let calls: Vec<Vec<f64>> = variants.iter().map(|frames| calls(frames)).collect();
    let round = Time::from_ms(calls.iter().map(|times| median(times)).sum());
    let affordable = (budget / (round * ROUNDS_A_FRAME + CHORES_A_FRAME)) as usize;
    let groups =
        affordable.min(MOST_HELD_PIXELS / largest.1.pixels()).min(sorted.len()).clamp(1, MOST_GROUPS);

    let mut special = suspects(judged, &calls);
    if smallest.1 != largest.1 {
        special.extend([smallest.0, largest.0]);
    }
    let mut weights = BTreeMap::new();
    for group in 0..groups {
        let members = &sorted[group * sorted.len() / groups..(group + 1) * sorted.len() / groups];
        let middle = members[members.len() / 2].0;
        for (number, _) in members {
            *weights.entry(if special.contains(number) { *number } else { middle }).or_insert(0.0) += 1.0;
        }
    }
    weights
}

/// The frames on which the variant that is quickest over all lost by the most.
fn suspects(judged: &[(usize, Size)], calls: &[Vec<f64>]) -> Vec<usize> {
    let total = |times: &Vec<f64>| times.iter().skip(1).sum::<f64>();
    let Some(leader) = calls.iter().min_by(|a, b| total(a).total_cmp(&total(b))) else { return Vec::new() };
    // A first call may have compiled, so it says nothing.
    let losses = leader.iter().enumerate().skip(1).map(|(place, time)| {
        let best =
            calls.iter().filter_map(|times| times.get(place)).fold(*time, |best, &time| best.min(time));
        (judged[place].0, time / best)
    });
    let mut losses: Vec<_> = losses.filter(|&(_, loss)| loss > SUSPECTED_UPSET).collect();
    losses.sort_by(|a, b| b.1.total_cmp(&a.1));
    losses.iter().take(MOST_SUSPECTS).map(|&(number, _)| number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(time: impl Fn(usize) -> f64) -> Vec<FrameResult> {
        (0..60).map(|number| FrameResult { call_ms: Some(time(number)), ..FrameResult::default() }).collect()
    }

    #[test]
    fn odd_frames_are_timed_but_stand_only_for_themselves() {
        let judged =
            Vec::from_iter((0..60).map(|number| (number, if number == 7 { Size::HD } else { Size::SMALL })));
        let [steady, spiky] = [frames(|_| 2.0), frames(|number| if number == 33 { 9.0 } else { 1.0 })];
        let weights = choose(&judged, &[&steady, &spiky], Time::from_seconds(4.0));
        assert_eq!((weights[&7], weights[&33], weights.values().sum::<f64>()), (1.0, 1.0, 60.0));
        assert_eq!(weights.len(), MOST_GROUPS + 3);
    }

    #[test]
    fn slow_kernels_are_timed_on_fewer_frames() {
        let judged = Vec::from_iter((0..60).map(|number| (number, Size::SMALL)));
        let weights = choose(&judged, &[&frames(|_| 150.0)], Time::from_seconds(4.0));
        assert_eq!(weights, [(15, 30.0), (45, 30.0)].into());
    }
}
