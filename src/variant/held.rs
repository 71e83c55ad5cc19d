//! Holds an output to limits on its errors as a whole, in place of a tolerance at each value.

use std::sync::Arc;

use crate::compare::{Accuracy, Limits, Tolerance};
use crate::data::{Array, Job, Leeway};
use crate::error::Result;
use crate::view::{Layer, perception};

/// Where an experiment's approximate variants get such limits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LimitsFrom {
    Nowhere,
    Manifest,
    /// A built-in experiment has no manifest, so the user's budget serves.
    Budget,
}

pub struct Held<'a> {
    pub limits: &'a [Limits],
    /// What a message calls them.
    pub whose: &'a str,
    pub job: &'a Job,
}

impl Held<'_> {
    /// Whether this is a made-up input with values that an f16, a usual way to approximate, cannot hold.
    fn passes_half_floats(&self) -> bool {
        let is_large = |input: &Arc<Array>| {
            input.dtype().is_float() && input.numbers().any(|value| value.abs() > half::f16::MAX.into())
        };
        self.job.leeway == Leeway::Unlimited && self.job.inputs.values().any(is_large)
    }

    /// `accuracy` has the errors of the output `name`. `layers` gives it and the right one as pictures.
    pub fn judge(
        &self,
        accuracy: &mut Accuracy,
        (name, [got, want]): (&str, [&Arc<Array>; 2]),
        layers: impl FnOnce() -> Result<[Layer; 2]>,
    ) -> Result<()> {
        let in_time = |limits: &Limits| if self.job.is_live { limits.without_perception() } else { *limits };
        let mut limits = self.limits.iter().map(in_time);
        if got.has_poison_where(want) {
            accuracy.violate(|| format!("it leaves some of `{name}` unwritten"));
        } else if let Some([x, y]) =
            accuracy.worst.filter(|_| accuracy.non_finite > 0 && !self.passes_half_floats())
        {
            accuracy.violate(|| format!("at ({x}, {y}) of `{name}` it gives NaN or infinity"));
        } else if let Leeway::Times(leeway) = self.job.leeway {
            if limits.clone().any(Limits::are_perceptual) {
                let [got, want] = layers()?;
                perception::add_to(accuracy, &got, &want);
            }
            if let Some(how) = limits.find_map(|limits| limits.broken_by(accuracy, leeway, self.whose)) {
                accuracy.violate(|| how);
                // Small errors are everywhere, and expected.
                let small = accuracy.max_error / 8.0;
                accuracy.locate(got, want, &Tolerance::PerValue(&|_| small));
            }
        }
        Ok(())
    }
}
