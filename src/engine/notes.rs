//! The remarks that a race's result has about how it was measured.

use std::collections::BTreeMap;

use super::coverage::FrameResult;
use super::finding::Finding;
use super::results::Measurement;
use crate::measure::thresholds::clips::DRIFT;
use crate::measure::{KernelClock, Sample, Time, format, median};

/// Says what a device's clock claimed, if it was not believed.
pub fn on_the_clock(label: &str, samples: &[Sample]) -> Option<String> {
    if samples.is_empty() || KernelClock::of(samples) == KernelClock::Device {
        return None;
    }
    let claimed: Vec<f64> =
        samples.iter().map(|sample| sample.claimed.map(Time::ms)).collect::<Option<_>>()?;
    let wall: Vec<f64> = samples.iter().map(|sample| sample.wall.ms()).collect();
    let [claimed, wall] = [&claimed, &wall].map(|times| format::time(median(times)));
    Some(format!(
        "The device's clock gave {label} {claimed} where the wall clock gave {wall}, so it is not believed."
    ))
}

/// Says if a variant's error grows along a clip that was played in order.
pub fn on_drift(label: &str, frames: &[FrameResult]) -> Option<String> {
    // The first frame has no history, and so often no error.
    let frames = frames.get(1..).filter(|frames| frames.len() >= 8)?;
    let quarters = [&frames[..frames.len() / 4], &frames[frames.len() - frames.len() / 4..]];
    let [first, last] =
        quarters.map(|quarter| quarter.iter().map(|frame| frame.rmse).sum::<f64>() / quarter.len() as f64);
    let [from, to] = [first, last].map(format::number);
    (last > DRIFT * first).then(|| format!("{label} drifts: its RMSE grows from {from} in the first quarter of the frames to {to} in the last."))
}

/// Says what a variant's check has left open.
pub fn on_the_check(label: &str, finding: Option<&Finding>) -> Vec<String> {
    let caveats = match finding {
        Some(Finding::Passed(tried)) => tried.caveats(),
        Some(Finding::Unavailable(why)) => vec![format!("it could not be done: {why}")],
        _ => Vec::new(),
    };
    caveats.iter().map(|caveat| format!("In the check of {label}, {caveat}.")).collect()
}

/// `slower_shares` has, for each frame on which the processor showed two speeds, the share of slow samples.
pub fn on_the_cores(slower_shares: &[f64]) -> Option<String> {
    if slower_shares.is_empty() {
        return None;
    }
    Some(format!(
        "The processor ran at two speeds, as with two kinds of core. The times are those at full speed; {} of the samples were not, and are left out.",
        format::percent(median(slower_shares))
    ))
}

/// Names the variants whose round trip reads less than the kernel that is a part of it.
pub fn on_the_trips(results: &[Measurement]) -> Option<String> {
    let is_short = |result: &&Measurement| result.total_ms.median < result.kernel_ms.median;
    let labels: Vec<_> = results.iter().filter(is_short).map(|result| &result.detail.label[..]).collect();
    (!labels.is_empty()).then(|| {
        format!(
            "The round trip of {} reads less than the kernel alone. The two are timed in separate calls, and the noise between those is more than the transfers take.",
            labels.join(" and ")
        )
    })
}

/// Names each device that the machine's description leaves out.
pub fn on_the_devices(results: &[Measurement]) -> Vec<String> {
    let mut labels = BTreeMap::<_, Vec<_>>::new();
    for Measurement { detail, .. } in results.iter().filter(|result| result.detail.own_device) {
        labels.entry(&detail.device).or_default().push(&detail.label[..]);
    }
    labels.iter().map(|(device, labels)| format!("{} ran on {device}.", labels.join(", "))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Summary;

    #[test]
    fn a_round_trip_that_reads_less_than_its_kernel_is_explained() {
        let results = [("even", 2.0), ("short", 1.9), ("long", 3.0)].map(|(label, trip)| {
            let [kernel_ms, total_ms] = [2.0, trip].map(|time| Summary::of(vec![time]));
            let mut result = Measurement { kernel_ms, total_ms, ..Measurement::default() };
            result.detail.label = label.into();
            result
        });
        assert!(on_the_trips(&results).unwrap().starts_with("The round trip of short reads less"));
        assert_eq!(on_the_trips(&results[..1]), None);
    }
}
