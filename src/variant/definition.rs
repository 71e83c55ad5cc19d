//! The trait that each experiment implements.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{LimitsFrom, Maker, Promise};
use crate::compare::{Accuracy, Limits, Metric};
use crate::data::{Array, Frame, Job, OutputSpec, Outputs, Params, Size, Task};
use crate::error::{Result, failed};
use crate::view::{Inset, Layer, View};

/// An awkward input for `check`.
pub struct Case {
    pub label: String,
    pub job: Job,
}

/// The part of an experiment that is code.
pub trait Definition: Send + Sync {
    /// Takes the inputs from a frame.
    fn prepare(&self, frame: &Frame, params: &Params) -> Result<Job>;

    /// Vets and lays out inputs whose types and shapes are already known to be right.
    fn admit(&self, job: Job) -> Result<Job> {
        Ok(job)
    }

    fn outputs(&self, job: &Job) -> Result<Vec<OutputSpec>>;

    /// Values for shaders and native code, beyond the sizes and the parameters.
    fn constants(&self, _job: &Job) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    /// The names of the constants that are real numbers, and not counts.
    fn real_constants(&self) -> &'static [&'static str] {
        &[]
    }

    /// The files outside its project that its manifest names.
    fn files_beyond_reach(&self) -> &[PathBuf] {
        &[]
    }

    /// How many bytes before and after each input may be read, where the job's real buffers are padded.
    fn padding(&self, _task: &Task) -> Result<BTreeMap<String, usize>> {
        Ok(BTreeMap::new())
    }

    /// The kernels that make inputs from other inputs, in the order in which they must run.
    fn makers(&self) -> &[Maker] {
        &[]
    }

    /// The type and shape of what a maker is to make.
    fn to_make(&self, name: &str, _job: &Job) -> Result<OutputSpec> {
        Err(failed!("nothing makes `{name}`"))
    }

    /// The smallest frame size that the experiment takes and that is no smaller than `size`.
    fn size_from(&self, size: Size) -> Size {
        size
    }

    /// The same job on other content, or nothing if rolling its inputs round will do. What makers
    /// have made is left out, to be made again.
    fn moved(&self, _job: &Job, _shift: usize) -> Option<Job> {
        None
    }

    /// Whether the width, height and length of each array are among the constants.
    fn names_extents(&self) -> bool {
        false
    }

    /// Each output and the right one, as a perceptual metric is to see them.
    fn pictures(&self, _metric: Metric, job: &Job, got: &Outputs, want: &Outputs) -> Result<Vec<[Layer; 2]>> {
        Ok(vec![[self.view(0, job, got, want)?.values, self.view(0, job, want, want)?.values]])
    }

    /// The values of each output that its errors are measured on.
    fn scored(&self, outputs: &Outputs) -> Vec<Arc<Array>> {
        outputs.arrays.values().cloned().collect()
    }

    /// The limits that the outputs themselves put on a variant with this promise.
    fn limits_of_outputs(&self, _promise: Promise) -> Vec<Limits> {
        Vec::new()
    }

    /// What to know about how errors are measured.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    fn compare(&self, job: &Job, got: &Outputs, want: &Outputs, promise: Promise) -> Result<Accuracy>;

    /// About the largest error that a promise allows anywhere, if it is a number.
    fn tolerance(&self, _job: &Job, _want: &Outputs, _promise: Promise) -> Option<f64> {
        None
    }

    /// The view at `index` of the experiment's list.
    fn view(&self, index: usize, job: &Job, got: &Outputs, want: &Outputs) -> Result<View>;

    /// Awkward inputs, among them a witness against every flawed variant.
    fn cases(&self, seed: u64) -> Vec<Case>;

    /// Values of the parameters that `check` tries besides those of the cases.
    fn settings(&self, _seed: u64) -> Vec<Params> {
        Vec::new()
    }

    fn limits_from(&self) -> LimitsFrom {
        LimitsFrom::Budget
    }

    /// Whether another frame would change any array, or its shape.
    fn follows_the_frame(&self) -> bool {
        true
    }

    /// Roughly how many inner steps the reference takes, to tell whether it can run live.
    fn reference_steps(&self, job: &Job) -> usize;

    /// The arithmetic operations that the definition takes for a task, with a multiply-add as two.
    fn operations(&self, _task: &Task) -> Result<Option<f64>> {
        Ok(None)
    }

    fn inset(&self, _job: &Job, _at: [usize; 2]) -> Option<Inset> {
        None
    }

    /// Whether a segmentation model's mask would be used with these parameters.
    fn wants_mask(&self, _params: &Params, _has_true_mask: bool) -> bool {
        false
    }
}
