//! Fills a task's images with other pixels, to see whether a kernel's time depends on them.

use std::sync::Arc;

use half::f16;

use crate::data::{Array, DType, Element, Task};
use crate::variant::Experiment;

/// The number of values in noise of few values.
const FEW: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Flat,
    /// Another flat frame, in case the first takes the slow side of a branch.
    Bright,
    Noise,
    /// Noise of few values. It is as hard to predict, but whatever is looked up by it stays in the cache.
    FewValues,
}

impl Content {
    /// Returns a copy of the task with this content, or nothing if the task has no image.
    pub fn put_in(self, experiment: &Experiment, task: &Task) -> Option<Task> {
        let mut changed = task.clone();
        let random = &mut fastrand::Rng::with_seed(1);
        let mut has_an_image = false;
        for (name, array) in &mut changed.job.inputs {
            let is_image = experiment.input(name).is_ok_and(|input| input.is_image());
            if (is_image || task.job.made.contains(name)) && array.shape().len() > 1 {
                self.fill(Arc::make_mut(array), random);
                has_an_image = true;
            }
        }
        has_an_image.then_some(changed)
    }

    fn fill(self, array: &mut Array, random: &mut fastrand::Rng) {
        // Wide integers may be indices, which must keep to the range that they have.
        let widened_to_fit = |range| {
            let finite = array.numbers().filter(|value| value.is_finite());
            finite.fold(range, |[low, high]: [f64; 2], value| [low.min(value), high.max(value)])
        };
        let [low, high] = match array.dtype() {
            DType::U8 => [0.0, 256.0],
            DType::U16 => [0.0, 65_536.0],
            DType::U32 | DType::I32 => widened_to_fit([f64::MAX, f64::MIN]),
            DType::F16 | DType::F32 => widened_to_fit([0.0, 1.0]),
        };
        // One value is drawn from each sixteenth of the range, so that their low bits differ too.
        let few: Vec<f64> = (0..FEW).map(|step| (f64::from(step) + random.f64()) / f64::from(FEW)).collect();
        let channels = array.shape().iter().skip(2).product::<usize>();
        let mut pixel = 0;
        let values = (0..).map(|index: usize| match self {
            Self::Flat => 0.15,
            Self::Bright => 0.85,
            Self::Noise => random.f64(),
            Self::FewValues => {
                if index.is_multiple_of(channels) {
                    pixel = random.usize(..few.len());
                }
                few[(pixel + 5 * (index % channels)) % few.len()]
            }
        });
        let values = values.map(|share| low + share * (high - low));
        match array.dtype() {
            DType::U8 => write(array, values.map(|value| value as u8)),
            DType::U16 => write(array, values.map(|value| value as u16)),
            DType::U32 => write(array, values.map(|value| value as u32)),
            DType::I32 => write(array, values.map(|value| value as i32)),
            DType::F16 => write(array, values.map(f16::from_f64)),
            DType::F32 => write(array, values.map(|value| value as f32)),
        }
    }
}

fn write<T: Element>(array: &mut Array, values: impl Iterator<Item = T>) {
    for (out, value) in array.values_mut().iter_mut().zip(values) {
        *out = value;
    }
}
