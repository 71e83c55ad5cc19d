//! A NumPy array as a picture, or as a stack of them.

use std::path::Path;

use super::clip::{Clip, Info};
use crate::data::{Array, Picture, Size, npy};
use crate::error::{Error, Result};

const CHANNELS_LAST: &str =
    "; for colour, save it with its channels last, as `np.moveaxis(array, -3, -1)` has them";

pub struct Frames {
    array: Array,
    was_narrowed: bool,
    count: usize,
    size: Size,
    channels: usize,
}

impl Frames {
    pub fn open(path: &Path) -> Result<Self> {
        let (array, was_narrowed) = npy::read_narrowing(path)?;
        let [count, height, width, channels] = match *array.shape() {
            [height, width] => [1, height, width, 1],
            [height, width, channels @ 1..=4] => [1, height, width, channels],
            [count, height, width] => [count, height, width, 1],
            [count, height, width, channels @ 1..=4] => [count, height, width, channels],
            ref shape => {
                let shapes = "[h, w] or [h, w, 1 to 4 channels], perhaps with the frames before them";
                let hint = if matches!(shape, [_, 1..=4, _, _]) { CHANNELS_LAST } else { "" };
                let why = format!("its shape is {shape:?}, and a picture's is {shapes}{hint}");
                return Err(Error::reading(path, why));
            }
        };
        let size = Size::new(width, height).map_err(|cause| Error::reading(path, cause))?;
        Ok(Self { array, was_narrowed, count, size, channels })
    }
}

impl Clip for Frames {
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        let Self { ref array, was_narrowed, count, size, channels } = *self;
        if index >= count {
            return Ok(None);
        }
        let picture = Picture::of_array(array, index, size, channels);
        Ok(Some(picture?.with_remark(was_narrowed.then(|| Picture::NARROWED.into()))))
    }

    fn info(&self) -> Info {
        let may_be_planes = matches!(self.array.shape(), [3 | 4, _, (5..)]);
        let remark =
            may_be_planes.then(|| format!("it is read as {} grey frames{CHANNELS_LAST}", self.count));
        Info { remarks: Vec::from_iter(remark), ..Info::new(Some(self.count), 10.0) }
    }
}
