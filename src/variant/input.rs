//! The types and shapes that an experiment's inputs may have.

use std::collections::BTreeMap;

use crate::data::{Array, DType, Size};
use crate::error::{Result, invalid};

/// The length of one axis of an input.
#[derive(Clone, Copy, Debug)]
pub enum Axis {
    /// Any length, but the same in every input that uses this name.
    Named(&'static str),
    Fixed(usize),
    Any,
}

/// The name of an input, with the types and shapes that it may have.
#[derive(Clone, Debug)]
pub struct InputSpec {
    pub name: String,
    pub dtypes: Vec<DType>,
    pub axes: Vec<Axis>,
    /// A second source's pictures may take the frame's place.
    pub takes_a_source: bool,
    /// It is ground truth that the frame cannot stand for, so the user must give it.
    pub must_be_given: bool,
}

impl InputSpec {
    pub fn new(name: &str, dtypes: &[DType], axes: &[Axis]) -> Self {
        Self {
            name: name.into(),
            dtypes: dtypes.to_vec(),
            axes: axes.to_vec(),
            takes_a_source: false,
            must_be_given: false,
        }
    }

    /// `[height, width]`, with a third axis for more than one channel.
    pub fn image(name: &str, dtypes: &[DType], channels: usize) -> Self {
        let axes = [Axis::Named("height"), Axis::Named("width"), Axis::Fixed(channels)];
        Self::new(name, dtypes, &axes[..if channels == 1 { 2 } else { 3 }])
    }

    /// The size of frame that `array` would stand for, if this input is an image.
    pub fn frame_size(&self, array: &Array) -> Option<Result<Size>> {
        (self.is_image() && array.shape().len() >= 2).then(|| Size::new(array.shape()[1], array.rows()))
    }

    pub fn is_image(&self) -> bool {
        matches!(self.axes[..], [Axis::Named("height"), ..])
    }

    /// Fails unless `array` fits. `lengths` holds the named axes seen so far, and gains those that are new.
    pub(super) fn admit(&self, array: &Array, lengths: &mut BTreeMap<&'static str, usize>) -> Result<()> {
        let fits = self.dtypes.contains(&array.dtype())
            && self.axes.len() == array.shape().len()
            && self.axes.iter().zip(array.shape()).all(|(axis, &length)| match *axis {
                Axis::Named(name) => length == *lengths.entry(name).or_insert(length),
                Axis::Fixed(wanted) => length == wanted,
                Axis::Any => true,
            });
        if fits {
            return Ok(());
        }
        let dtypes = self.dtypes.iter().map(DType::to_string).collect::<Vec<_>>().join(" or ");
        let axes = self.axes.iter().map(|axis| match *axis {
            Axis::Named(name) => lengths.get(name).map_or(name.into(), |length| format!("{name} {length}")),
            Axis::Fixed(length) => length.to_string(),
            Axis::Any => "any".into(),
        });
        let axes = axes.collect::<Vec<_>>().join(", ");
        Err(invalid!("input `{}` is {array:?}, but must be {dtypes} [{axes}]", self.name))
    }
}
