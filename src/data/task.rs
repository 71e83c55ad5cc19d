//! A job with all that any kind of variant needs to run it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Array, DType, Job, Outputs};

#[derive(Clone, Debug, PartialEq)]
pub struct OutputSpec {
    pub name: String,
    pub dtype: DType,
    /// For a list, the first axis is the number of rows that is reserved at first.
    pub shape: Vec<usize>,
    /// Present for a list of unknown length: the most rows that it can have.
    pub most_rows: Option<usize>,
}

impl OutputSpec {
    pub fn new(name: &str, dtype: DType, shape: &[usize]) -> Self {
        Self { name: name.into(), dtype, shape: shape.to_vec(), most_rows: None }
    }

    pub fn row_bytes(&self) -> usize {
        self.shape[1..].iter().product::<usize>() * self.dtype.size()
    }
}

#[derive(Clone, Debug)]
pub struct Task {
    pub job: Job,
    pub outputs: Vec<OutputSpec>,
    /// Sizes, parameters and derived values, for shaders and native code to ask for by name.
    pub constants: BTreeMap<String, f64>,
}

impl Task {
    pub fn poisoned_outputs(&self) -> Outputs {
        let arrays = self
            .outputs
            .iter()
            .map(|spec| (spec.name.clone(), Arc::new(Array::zeroed(spec.dtype, &spec.shape))));
        let mut outputs = Outputs { arrays: arrays.collect(), usage: None };
        outputs.poison();
        outputs
    }

    /// Every input read once, and every output written once.
    pub fn bytes_moved(&self, outputs: &Outputs) -> usize {
        let arrays = self.job.inputs.values().chain(outputs.arrays.values());
        arrays.map(|array| array.rows() * array.row_len() * array.dtype().size()).sum()
    }
}
