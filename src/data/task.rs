//! A job with all that any kind of variant needs to run it.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::{Array, DType, Job, Leeway, Outputs, Params, Size};
use crate::error::{Error, Result, failed};

/// The name, type and shape of an array that a kernel must write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputSpec {
    pub name: String,
    pub dtype: DType,
    /// For a list, the first axis is the number of rows that is reserved at first.
    pub shape: Vec<usize>,
    /// Present for a list of unknown length: the most rows that it can have.
    pub most_rows: Option<usize>,
    /// It is zeroed as part of each call.
    pub cleared: bool,
}

impl OutputSpec {
    pub fn new(name: &str, dtype: DType, shape: &[usize]) -> Self {
        Self { name: name.into(), dtype, shape: shape.to_vec(), most_rows: None, cleared: false }
    }

    pub fn row_bytes(&self) -> usize {
        self.shape[1..].iter().product::<usize>() * self.dtype.size()
    }
}

/// A job that has been vetted, with the outputs to write.
#[derive(Clone, Debug)]
pub struct Task {
    pub job: Job,
    pub outputs: Vec<OutputSpec>,
    /// Sizes, parameters and derived values, for shaders and native code to ask for by name.
    pub constants: BTreeMap<String, f64>,
}

impl Task {
    pub fn poisoned_outputs(&self) -> Outputs {
        self.outputs_from(Array::poisoned)
    }

    /// Outputs with any values, for a kernel that is known to write them all or that poisons them first.
    pub fn outputs_to_overwrite(&self) -> Outputs {
        self.outputs_from(Array::to_overwrite)
    }

    fn outputs_from(&self, allocate: fn(DType, &[usize]) -> Array) -> Outputs {
        let arrays =
            self.outputs.iter().map(|spec| (spec.name.clone(), Arc::new(allocate(spec.dtype, &spec.shape))));
        Outputs { arrays: arrays.collect(), usage: None }
    }

    /// Makes used outputs like new ones, where they lie.
    pub fn poison(&self, outputs: &mut Outputs) -> Result<()> {
        outputs.usage = None;
        self.outputs.iter().try_for_each(|spec| {
            let array = outputs.array_mut(&spec.name)?;
            array.set_rows(spec.shape[0]);
            array.poison();
            Ok(())
        })
    }

    /// A copy in which one row of each input, away from its ends and its middle, is `other`'s.
    pub fn with_a_row_of(&self, other: &Self) -> Self {
        let mut task = self.clone();
        task.job.leeway = Leeway::Unlimited;
        let Job { inputs, withheld, .. } = &mut task.job;
        for (own, (_, other)) in inputs.values_mut().chain(withheld.values_mut()).zip(other.job.all_inputs())
        {
            let pitch = own.bytes().len() / own.rows().max(1);
            let row = own.rows() * 3 / 7 * pitch..(own.rows() * 3 / 7 + 1) * pitch;
            Arc::make_mut(own).bytes_mut()[row.clone()].copy_from_slice(&other.bytes()[row]);
        }
        task
    }

    /// The output whose length the kernel decides, if there is one.
    pub fn list(&self) -> Option<&OutputSpec> {
        self.outputs.iter().find(|spec| spec.most_rows.is_some())
    }

    /// Every input read once, and every output written once.
    pub fn bytes_moved(&self, outputs: &Outputs) -> usize {
        let arrays = self.job.inputs.values().chain(outputs.arrays.values());
        arrays.map(|array| array.rows() * array.row_len() * array.dtype().size()).sum()
    }
}

/// A small task, in a form that can be sent to another process.
#[derive(Serialize, Deserialize)]
pub struct TaskMessage {
    size: Size,
    inputs: BTreeMap<String, ArrayMessage>,
    outputs: Vec<OutputSpec>,
    constants: BTreeMap<String, f64>,
}

#[derive(Serialize, Deserialize)]
struct ArrayMessage {
    dtype: DType,
    shape: Vec<usize>,
    padding: usize,
    base64: String,
}

impl From<&Task> for TaskMessage {
    fn from(task: &Task) -> Self {
        let message = |array: &Array| ArrayMessage {
            dtype: array.dtype(),
            shape: array.shape().to_vec(),
            padding: array.stride() - array.row_len(),
            base64: BASE64_STANDARD.encode(array.bytes()),
        };
        Self {
            size: task.job.size,
            inputs: task.job.inputs.iter().map(|(name, array)| (name.clone(), message(array))).collect(),
            outputs: task.outputs.clone(),
            constants: task.constants.clone(),
        }
    }
}

impl TryFrom<TaskMessage> for Task {
    type Error = Error;

    fn try_from(message: TaskMessage) -> Result<Self> {
        let mut job = Job::new(message.size, &Params::default());
        for (name, sent) in message.inputs {
            let mut array = Array::zeroed(sent.dtype, &sent.shape).padded(sent.padding);
            let decoded = BASE64_STANDARD.decode_slice(sent.base64, array.bytes_mut());
            decoded.map_err(|cause| failed!("the input `{name}` is damaged: {cause}"))?;
            job = job.with(&name, array);
        }
        Ok(Self { job, outputs: message.outputs, constants: message.constants })
    }
}
