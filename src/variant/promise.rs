//! What a variant promises of its outputs, and whether it has kept that promise.
//!
//! Most promises are a tolerance at each value, which the experiment's definition applies. A manifest or the user's
//! budget may instead limit the errors as a whole, as a least PSNR does. [`Held`] applies such limits.

use std::sync::Arc;

use super::{Experiment, Variant};
use crate::compare::{Accuracy, Fidelity, Limits, Metric, Tolerance};
use crate::data::{Array, Job, Leeway, OutputSpec, Outputs, Task};
use crate::error::{Result, failed};
use crate::view::{Layer, perception};

/// What an output is held to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promise<'a> {
    /// Nothing: its errors are only measured.
    None,
    Exact,
    Rounding,
    /// One of the experiment's approximate bounds; its widest for a name that it does not know.
    Approximate(&'a str),
    /// The limits that the manifest gives this variant.
    Within(Limits),
    /// The named approximate bound. An output that breaks it still passes if it is within the user's budget.
    Budgeted(&'a str, Limits),
}

impl Experiment {
    /// What `check` and `bench` hold a variant to. A flawed one is held to what it should have met.
    pub fn promise<'a>(&self, variant: &'a Variant) -> Promise<'a> {
        if !variant.listing.accept.is_empty() {
            return Promise::Within(variant.listing.accept);
        }
        let fidelity = if variant.fidelity == Fidelity::Flawed { self.strictest } else { variant.fidelity };
        let has_a_budget = !variant.policy.is_proven
            && !variant.budget.is_empty()
            && self.definition.limits_from() == LimitsFrom::Budget;
        match fidelity {
            Fidelity::Approximate if has_a_budget => {
                Promise::Budgeted(&variant.declared.bound, variant.budget)
            }
            Fidelity::Approximate => Promise::Approximate(&variant.declared.bound),
            Fidelity::Rounding => Promise::Rounding,
            _ => Promise::Exact,
        }
    }

    /// Adds whichever of SSIM and FLIP are among the `metrics`. Each takes as long as many calls of most kernels.
    pub fn perceive(
        &self,
        accuracy: &mut Accuracy,
        metrics: &[Metric],
        task: &Task,
        [got, want]: [&Outputs; 2],
    ) -> Result<()> {
        for metric in Metric::PERCEPTUAL.into_iter().filter(|metric| metrics.contains(metric)) {
            // A limit may have had it worked out already.
            if task.outputs.len() > 1 || metric.of(accuracy).is_none() {
                for pair in self.definition.pictures(metric, &task.job, got, want)? {
                    perception::add_to(accuracy, metric, &pair);
                }
            }
        }
        Ok(())
    }

    /// All the limits that a variant's manifest gives it.
    pub fn limits(&self, variant: &Variant) -> Vec<Limits> {
        let mut limits = self.definition.limits_of_outputs(self.promise(variant));
        limits.push(variant.listing.accept);
        limits
    }

    /// How some outputs differ from the reference's, and whether that keeps the promise.
    pub fn compare(&self, task: &Task, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy> {
        for spec in task.outputs.iter().filter(|spec| spec.most_rows.is_none()) {
            if got.array(&spec.name)?.shape() != spec.shape {
                return Err(failed!("it changed the shape of `{}`", spec.name));
            }
        }
        let (promise, budget) = match promise {
            Promise::Budgeted(bound, budget) => (Promise::Approximate(bound), Some(budget)),
            _ => (promise, None),
        };
        let mut accuracy = self.definition.compare(&task.job, got, want, promise)?;
        // A budget does not apply to a list, since it could not excuse lost rows.
        if let Some(budget) = budget
            && !accuracy.passed
            && task.list().is_none()
        {
            accuracy = Accuracy { passed: true, violation: None, ..accuracy };
            let held = Held { limits: &[budget], whose: "the budget", job: &task.job };
            let layer = |outputs| self.definition.view(0, &task.job, outputs, want).map(|view| view.values);
            for OutputSpec { name, .. } in &task.outputs {
                let arrays = [got.array(name)?, want.array(name)?];
                held.judge(&mut accuracy, (name, arrays), |_| Ok([layer(got)?, layer(want)?]))?;
                if !accuracy.passed {
                    break;
                }
            }
        }
        if !accuracy.passed
            && let Some((name, _)) = got.arrays.iter().find(|(_, array)| array.is_all_poison())
        {
            accuracy.violation = Some(format!("it wrote nothing to `{name}`"));
        }
        Ok(accuracy)
    }
}

/// Where an experiment's approximate variants get limits on their errors as a whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LimitsFrom {
    Nowhere,
    Manifest,
    /// A built-in experiment has no manifest, so the user's budget serves.
    Budget,
}

/// Holds an output to limits on its errors as a whole, in place of a tolerance at each value.
pub struct Held<'a> {
    pub limits: &'a [Limits],
    /// What a message calls the limits, such as "the budget".
    pub whose: &'a str,
    pub job: &'a Job,
}

impl Held<'_> {
    /// Whether this is a made-up input with values that an f16, a usual way to approximate, cannot hold.
    fn overflows_half_floats(&self) -> bool {
        let is_large = |input: &Arc<Array>| {
            input.dtype().is_float() && input.numbers().any(|value| value.abs() > half::f16::MAX.into())
        };
        self.job.leeway == Leeway::Unlimited && self.job.inputs.values().any(is_large)
    }

    /// Marks `accuracy`, which has the errors of the output `name`, as failed if they break a limit. `layers`
    /// gives that output and the right one as pictures, and is called only if a limit is perceptual.
    pub fn judge(
        &self,
        accuracy: &mut Accuracy,
        (name, [got, want]): (&str, [&Arc<Array>; 2]),
        layers: impl Fn(Metric) -> Result<[Layer; 2]>,
    ) -> Result<()> {
        // The live race has no time for SSIM and FLIP.
        let in_time = |limits: &Limits| if self.job.is_live { limits.without_perception() } else { *limits };
        let mut limits = self.limits.iter().map(in_time).map(Limits::on_one_frame);
        if got.has_poison_where(want) {
            accuracy.violate(|| format!("it leaves some of `{name}` unwritten"));
        } else if let Some([x, y]) = accuracy.worst
            && accuracy.non_finite > 0
            && !self.overflows_half_floats()
        {
            accuracy.violate(|| format!("at ({x}, {y}) of `{name}` it gives NaN or infinity"));
        } else if let Leeway::Times(leeway) = self.job.leeway {
            for metric in Metric::PERCEPTUAL {
                if limits.clone().any(|limits| limits.mention(metric)) {
                    perception::add_to(accuracy, metric, &layers(metric)?);
                }
            }
            if let Some(how) = limits.find_map(|limits| limits.broken_by(accuracy, leeway, self.whose)) {
                accuracy.violate(|| how);
                // Small errors are expected everywhere, so only the large ones are pointed out.
                let small = accuracy.max_error / 8.0;
                accuracy.locate(got, want, &Tolerance::PerValue(&|_| small));
            }
        }
        Ok(())
    }
}
