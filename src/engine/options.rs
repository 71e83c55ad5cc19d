//! How to measure, apart from what.

use serde::{Deserialize, Serialize};

use super::results::Cache;
use super::sweep::Sweep;
use crate::compare::Limits;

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
    /// The first and the last frame to use. A benchmark's samples are then means over those frames.
    pub frames: Option<[usize; 2]>,
    /// There is a race at each value of up to two axes.
    pub sweeps: Vec<Sweep>,
    /// Pass over a named variant that cannot run here, instead of refusing.
    pub lenient: bool,
    /// Put small pictures of each output into the result.
    pub previews: bool,
    /// Also measure each device's arithmetic, for a roofline.
    pub peaks: bool,
}
