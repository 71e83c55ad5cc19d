//! How to measure, apart from what.

use serde::{Deserialize, Serialize};

use super::results::Cache;
use super::sweep::Sweep;
use crate::compare::{Limits, Metric};
use crate::data::FrameRange;

/// How to measure and judge. Where a field is left at its default, the command's default applies.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The time budget for one experiment at one setting.
    pub seconds: Option<f64>,
    /// The error budget.
    pub accept: Limits,
    /// There is a race for each of these, or a hot one if there are none.
    pub caches: Vec<Cache>,
    /// The frames to judge. Without them it is the set-up's frame, or if that is 0, up to 200 of the source.
    pub frames: Option<FrameRange>,
    /// Which of SSIM, FLIP and flicker to work out, besides those that a limit needs. Without a list, all.
    pub measures: Option<Vec<Metric>>,
    /// There is a race at each value of up to two axes.
    pub sweeps: Vec<Sweep>,
    /// Pass over a named variant that cannot run here, instead of refusing.
    pub lenient: bool,
    /// Put small pictures of each output into the result.
    pub previews: bool,
    /// Also measure each device's arithmetic, for a roofline.
    pub peaks: bool,
}
