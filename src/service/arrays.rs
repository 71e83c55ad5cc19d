//! Named arrays in memory, as a request brings them and a reply returns them.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::data::{Array, Element, Plane, npy};
use crate::error::{Error, Result, invalid};

/// Arrays by name. In JSON, each is a `.npy` file in base64.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Arrays(pub(crate) BTreeMap<String, Arc<Array>>);

impl Arrays {
    /// Adds a copy of `values`, which come row after row. An image's `shape` is its height, its width and, if it
    /// has more than one, its channels.
    pub fn insert<T: Element>(&mut self, name: &str, shape: &[usize], values: &[T]) -> Result<()> {
        let count = shape.iter().try_fold(1usize, |count, &length| count.checked_mul(length));
        if shape.is_empty() || count != Some(values.len()) {
            return Err(invalid!(
                "`{name}` has {} values, which do not fill the shape {shape:?}",
                values.len()
            ));
        }
        self.0.insert(name.into(), Arc::new(Array::collect(shape, values.iter().copied())));
        Ok(())
    }

    /// The array `name`, whose elements must be of type `T`.
    pub fn plane<T: Element>(&self, name: &str) -> Result<Plane<'_, T>> {
        let array = self.0.get(name).ok_or_else(|| Error::unknown("array", name, self.0.keys()))?;
        array.plane().ok_or_else(|| invalid!("`{name}` holds {}, not {}", array.dtype(), T::DTYPE))
    }

    pub(super) fn insert_npy(&mut self, name: String, bytes: &[u8]) -> Result<()> {
        let array = npy::decode(bytes, format!("the array `{name}`").as_ref())?;
        if self.0.insert(name.clone(), Arc::new(array)).is_some() {
            return Err(invalid!("the array `{name}` is given twice"));
        }
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl TryFrom<BTreeMap<String, String>> for Arrays {
    type Error = Error;

    fn try_from(encoded: BTreeMap<String, String>) -> Result<Self> {
        let mut arrays = Self::default();
        for (name, text) in encoded {
            let bytes = BASE64_STANDARD
                .decode(text)
                .map_err(|cause| invalid!("the array `{name}` is not base64: {cause}"))?;
            arrays.insert_npy(name, &bytes)?;
        }
        Ok(arrays)
    }
}

impl Serialize for Arrays {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let encoded =
            self.0.iter().map(|(name, array)| Ok((name, BASE64_STANDARD.encode(npy::encode(array)?))));
        out.collect_map(encoded.collect::<Result<Vec<_>>>().map_err(serde::ser::Error::custom)?)
    }
}
