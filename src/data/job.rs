//! What a kernel is given, and what it fills in.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Array, Element, Params, Plane, Size};
use crate::error::{Error, Result, invalid};

/// One frame's worth of work: the input arrays and the parameters.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) params: Params,
    pub(crate) size: Size,
    pub(crate) inputs: BTreeMap<String, Arc<Array>>,
    /// The inputs' names in their experiment's order.
    pub(crate) listed: Vec<String>,
    /// The number of the frame that it was made from.
    pub(crate) frame: usize,
    /// Arrays that only views and comparisons use, such as the positions of points.
    pub(crate) context: BTreeMap<&'static str, Arc<Array>>,
    /// Where an input came from, when that is not plain.
    pub(crate) note: Option<String>,
    /// Inputs that no variant sees: the ground truth, and what others are made from.
    pub(crate) withheld: BTreeMap<String, Arc<Array>>,
    /// The inputs that a maker has made.
    pub(crate) made: Vec<String>,
    /// Those that the user has given, as arrays or from a second source.
    pub(crate) given: Vec<String>,
    /// The constants that are no counts, even when they are whole.
    pub(crate) real_constants: Vec<String>,
    pub(crate) leeway: Leeway,
    /// Limits on SSIM and FLIP are not held, since those take longer than many frames.
    pub(crate) is_live: bool,
    /// How many bytes before and after an input may be read, by its name.
    pub(crate) padding: BTreeMap<String, usize>,
    /// Set by `check`, to turn a read outside an input into a crash.
    pub(crate) fence: Option<Fence>,
    /// How many bits of its 16-bit source are used.
    pub(crate) bits: u32,
    /// It is far larger than the frames that tolerances are set for, and a sum's rounding grows with it.
    pub(crate) is_outsize: bool,
}

/// How far a variant's errors may pass its `accept` on one job. Those limits are meant for the user's frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leeway {
    /// The errors may be this many times the limits.
    Times(f64),
    /// The limits say nothing about this job, as when it is noise. Only gaps and NaNs are faults.
    Unlimited,
}

/// The side of an input on which there is no memory at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fence {
    Before,
    After,
}

impl Job {
    #[doc(hidden)]
    pub fn new(size: Size, params: &Params) -> Self {
        Self {
            params: params.clone(),
            size,
            inputs: BTreeMap::new(),
            listed: Vec::new(),
            frame: 0,
            context: BTreeMap::new(),
            note: None,
            withheld: BTreeMap::new(),
            made: Vec::new(),
            given: Vec::new(),
            real_constants: Vec::new(),
            leeway: Leeway::Times(1.0),
            is_live: false,
            padding: BTreeMap::new(),
            fence: None,
            bits: u16::BITS,
            is_outsize: false,
        }
    }

    #[doc(hidden)]
    pub fn with(mut self, name: &str, array: impl Into<Arc<Array>>) -> Self {
        self.inputs.insert(name.into(), array.into());
        self
    }

    /// The inputs in their experiment's order.
    pub(crate) fn inputs_in_order(&self) -> Vec<(&String, &Arc<Array>)> {
        let mut inputs: Vec<_> = self.inputs.iter().collect();
        inputs.sort_by_key(|(name, _)| self.listed.iter().position(|listed| listed == *name));
        inputs
    }

    /// The frame's width, in pixels.
    pub fn width(&self) -> usize {
        self.size.width
    }

    /// The frame's height, in pixels.
    pub fn height(&self) -> usize {
        self.size.height
    }

    /// Every parameter of the experiment.
    pub fn params(&self) -> &Params {
        &self.params
    }

    /// The input `name`, whose elements must be of type `T`.
    pub fn plane<T: Element>(&self, name: &str) -> Result<Plane<'_, T>> {
        let array = self.input(name)?;
        array.plane().ok_or_else(|| invalid!("input `{name}` holds {}, not {}", array.dtype(), T::DTYPE))
    }

    /// Its inputs, and those that are withheld from variants.
    pub(crate) fn all_inputs(&self) -> impl Iterator<Item = (&String, &Arc<Array>)> {
        self.inputs.iter().chain(&self.withheld)
    }

    pub(crate) fn input(&self, name: &str) -> Result<&Arc<Array>> {
        self.inputs.get(name).ok_or_else(|| Error::unknown("input", name, self.inputs.keys()))
    }
}

/// What it took to return a list of unknown length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListUsage {
    pub reserved_bytes: usize,
    pub used_bytes: usize,
    pub read_back_bytes: usize,
    /// Rows that the variant says it had no room for.
    pub lost: usize,
}

/// The arrays that a kernel writes. Their rows have no padding.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub(crate) arrays: BTreeMap<String, Arc<Array>>,
    pub(crate) usage: Option<ListUsage>,
}

impl Outputs {
    /// The output `name`, row after row. Its elements must be of type `T`.
    pub fn values_mut<T: Element>(&mut self, name: &str) -> Result<&mut [T]> {
        OutputMut { name, array: self.array_mut(name)? }.values()
    }

    /// Several outputs at once, in the order of their `names`, which must all differ.
    ///
    /// ```
    /// # fn kernel(outputs: &mut kernelscope::Outputs) -> kernelscope::Result<()> {
    /// let [vectors, sad] = outputs.several_mut(["vectors", "sad"])?;
    /// for (vector, sad) in vectors.values::<i32>()?.chunks_mut(2).zip(sad.values::<u32>()?) {
    ///     vector.fill(0);
    ///     *sad = 0;
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn several_mut<'name, const N: usize>(
        &mut self,
        names: [&'name str; N],
    ) -> Result<[OutputMut<'_, 'name>; N]> {
        names.iter().try_for_each(|name| self.array(name).map(drop))?;
        let mut found = [const { None }; N];
        for (own, array) in &mut self.arrays {
            if let Some(index) = names.iter().position(|name| name == own) {
                found[index] = Some(OutputMut { name: names[index], array: Arc::make_mut(array) });
            }
        }
        let found: Vec<_> = found.into_iter().flatten().collect();
        found.try_into().map_err(|_| invalid!("an output is asked for twice in {names:?}"))
    }

    /// Each output that still has poison from before the call, with the column and the row at which that starts.
    pub(crate) fn unwritten(&self) -> impl Iterator<Item = (&String, [usize; 2])> {
        self.arrays.iter().filter_map(|(name, array)| Some((name, array.first_poison()?)))
    }

    /// Sets the number of rows in a list output, keeping those that it has.
    pub fn set_rows(&mut self, name: &str, rows: usize) -> Result<()> {
        self.array_mut(name).map(|array| array.set_rows(rows))
    }

    #[doc(hidden)]
    pub fn array(&self, name: &str) -> Result<&Arc<Array>> {
        self.arrays.get(name).ok_or_else(|| Error::unknown("output", name, self.arrays.keys()))
    }

    pub(crate) fn array_mut(&mut self, name: &str) -> Result<&mut Array> {
        self.arrays.get_mut(name).map(Arc::make_mut).ok_or_else(|| invalid!("there is no output `{name}`"))
    }

    /// Takes `other`'s array in place of each that is the same, so that it is compared and shown once.
    /// Returns whether all are.
    pub(crate) fn share_with(&mut self, other: &Self) -> bool {
        let mut are_all_same = true;
        for (own, other) in self.arrays.values_mut().zip(other.arrays.values()) {
            match Arc::ptr_eq(own, other) || own.is_same_as(other) {
                true => *own = Arc::clone(other),
                false => are_all_same = false,
            }
        }
        are_all_same
    }

    /// Equal for outputs that are equal byte for byte, and otherwise all but never.
    pub(crate) fn digest(&self) -> u64 {
        self.arrays.values().fold(0, |digest, array| array.digest(digest))
    }

    /// The size of all of them together.
    pub(crate) fn bytes(&self) -> usize {
        self.arrays.values().map(|array| array.bytes().len()).sum()
    }
}

/// One of the outputs that [`Outputs::several_mut`] lends.
pub struct OutputMut<'outputs, 'name> {
    name: &'name str,
    array: &'outputs mut Array,
}

impl<'outputs> OutputMut<'outputs, '_> {
    /// Its elements, row after row. They must be of type `T`.
    pub fn values<T: Element>(self) -> Result<&'outputs mut [T]> {
        if self.array.dtype() != T::DTYPE {
            return Err(invalid!("output `{}` holds {}, not {}", self.name, self.array.dtype(), T::DTYPE));
        }
        Ok(self.array.values_mut())
    }
}
