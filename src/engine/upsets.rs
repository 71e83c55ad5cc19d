//! Finds the frames on which a race's winner loses.

use super::coverage::FrameResult;
use super::results::Measurement;
use crate::measure::thresholds::clips::UPSET;
use crate::measure::{Ratio, Verdict, format};

/// Says on which timed frame a rival beats the `winner` by the most, and whether the size or the content decides that.
pub fn upset(winner: &Measurement, rivals: &[&Measurement]) -> Option<String> {
    let mut worst: Option<(Ratio, String)> = None;
    for rival in rivals {
        let pairs = winner.detail.frames.iter().zip(&rival.detail.frames);
        let ratios =
            pairs.filter_map(|(own, theirs)| Some((own, Ratio::paired(&own.samples, &theirs.samples)?)));
        let ratios: Vec<(&FrameResult, Ratio)> = ratios.collect();
        let lost = ratios.iter().filter(|(_, ratio)| ratio.verdict == Verdict::Faster && ratio.low > UPSET);
        let won = ratios.iter().filter(|(_, ratio)| ratio.verdict == Verdict::Slower);
        let Some(&(frame, ratio)) = lost.clone().max_by(|a, b| a.1.speedup.total_cmp(&b.1.speedup)) else {
            continue;
        };
        if won.clone().next().is_none()
            || worst.as_ref().is_some_and(|(known, _)| known.speedup > ratio.speedup)
        {
            continue;
        }
        let orders = lost
            .flat_map(|(lost, _)| won.clone().map(|(won, _)| lost.size().pixels().cmp(&won.size().pixels())));
        let orders: Vec<_> = orders.collect();
        let goes_by_size = orders.iter().all(|order| order.is_ne() && *order == orders[0]);
        let (cause, size) =
            if goes_by_size { ("size", format!(" ({})", frame.size())) } else { ("content", String::new()) };
        let lead = format::relation(Some(ratio), &winner.detail.label);
        let sentence = format!(
            "the winner changes with the {cause}: on {}{size}, {} is {lead}.",
            frame.label, rival.detail.label
        );
        worst = Some((ratio, sentence));
    }
    worst.map(|(_, sentence)| sentence)
}
