//! Chooses the frames of a source that are judged, and those that must be played for their sake.

use crate::compare::{Limits, Metric};
use crate::data::{FrameRange, Length, Picks};
use crate::engine::history::has_state;
use crate::engine::loaded::LoadedVariant;
use crate::engine::options::Options;
use crate::engine::workload::{Frames, Workload};
use crate::error::{Result, invalid};
use crate::measure::thresholds::clips::*;

pub struct Plan {
    pub judged: Picks,
    /// Those, with the frames that state or flicker needs before them.
    pub(super) played: Picks,
    pub has_state: bool,
    /// How many frames the source has, if that is known and there is an end.
    pub(super) count: Option<usize>,
    /// The user has named the last frame, so the source may not end before it.
    pub(super) names_the_last: bool,
    /// Those of the slower measures that are to be worked out.
    pub metrics: Vec<Metric>,
    /// Some limit is on flicker, so that is measured even between the files of a folder.
    pub(super) limits_flicker: bool,
}

impl Plan {
    /// `variants` has the reference too.
    pub fn of(
        workload: &Workload,
        source: &mut dyn Frames,
        variants: &[&LoadedVariant],
        options: &Options,
    ) -> Result<Self> {
        let Workload { experiment, setting, .. } = workload;
        let has_state = has_state(experiment, variants.iter().copied());
        let limits: Vec<Limits> = variants
            .iter()
            .flat_map(|loaded| experiment.limits(&loaded.variant))
            .chain([options.accept])
            .collect();
        let is_limited = |metric| limits.iter().any(|limits| limits.mention(metric));
        let is_wanted = |metric: &Metric| {
            is_limited(*metric) || options.measures.as_ref().is_none_or(|asked| asked.contains(metric))
        };

        let range = setting.frames.or((setting.frame > 0).then(|| FrameRange::one(setting.frame)));
        let length = match range.and_then(FrameRange::only) {
            // Finding the length may take a whole decoding, which one frame does not need.
            Some(_) if !has_state => source.count().map_or(Length::Endless, Length::About),
            _ => source.length()?,
        };
        let judged =
            choose(range, length, has_state).map_err(|why| invalid!("{} {why}", workload.source.name()))?;
        let [first, last] = judged.ends();
        let played = match &judged {
            _ if has_state && length == Length::Endless => Picks::Run([first.saturating_sub(LEAD_IN), last]),
            _ if has_state => Picks::Run([0, last]),
            Picks::Run(_) if is_limited(Metric::Flicker) => Picks::Run([first.saturating_sub(1), last]),
            Picks::Listed(all) if is_limited(Metric::Flicker) => {
                let mut pairs: Vec<_> =
                    all.iter().flat_map(|&frame| [frame.saturating_sub(1), frame]).collect();
                pairs.dedup();
                Picks::Listed(pairs.into())
            }
            _ => judged.clone(),
        };
        Ok(Self {
            judged,
            played,
            has_state,
            count: if let Length::Exactly(count) | Length::About(count) = length {
                Some(count)
            } else {
                None
            },
            names_the_last: matches!(range, Some(FrameRange::Span { .. })),
            metrics: Metric::ALL.into_iter().filter(is_wanted).collect(),
            limits_flicker: is_limited(Metric::Flicker),
        })
    }

    /// The frame, if there is just one to run and so no need for a scan.
    pub fn lone_frame(&self) -> Option<usize> {
        let [first, last] = self.played.ends();
        (first == last && !self.has_state).then_some(first)
    }

    /// The first frame that is run.
    pub fn start(&self) -> usize {
        self.played.ends()[0]
    }
}

/// The error is the rest of a sentence that begins with the source.
fn choose(range: Option<FrameRange>, length: Length, has_state: bool) -> Result<Picks, String> {
    Ok(match (range, length) {
        (Some(FrameRange::Span { last, .. }), Length::Exactly(count)) if last >= count => {
            return Err(format!("has no frame {last}; it has {count}, counted from 0"));
        }
        (Some(FrameRange::Span { first, last, count }), _) => {
            Picks::spread([first, last], count.unwrap_or(usize::MAX))
        }
        (Some(FrameRange::All), Length::Endless) => {
            return Err("has no end, so name its frames, as in --frames 0..59".into());
        }
        (None, Length::Endless) => Picks::Run([0, if has_state { FRAMES_WITHOUT_AN_END - 1 } else { 0 }]),
        (None, Length::Exactly(count) | Length::About(count)) if count > USUAL_FRAMES => {
            Picks::spread([0, count - 1], USUAL_FRAMES)
        }
        (_, Length::Exactly(0 | 1) | Length::About(1)) => Picks::Run([0, 0]),
        _ => Picks::Run([0, usize::MAX]),
    })
}
