//! A data set of arrays: a folder with a folder for each frame, which holds `NAME.npy` for each input.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::clip::{Clip, Info};
use crate::data::{Array, DType, NamedArrays, Picture, Size, npy};
use crate::error::{Error, Result};
use crate::files;

pub struct ArraySet {
    items: Vec<PathBuf>,
    /// The item that was read last.
    last: Option<(usize, NamedArrays)>,
}

/// In natural order, without hidden ones.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<_> = all.filter(|path| !files::file_name(path).starts_with('.')).collect();
    paths.sort_by(|a, b| natord::compare(&files::file_name(a), &files::file_name(b)));
    paths
}

fn array_files(item: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(item).into_iter().filter(|file| files::extension(file) == "npy")
}

impl ArraySet {
    /// Nothing unless it holds only folders, and the first has an array.
    pub fn open(path: &Path) -> Option<Self> {
        let items = entries(path);
        let has_arrays = array_files(items.first()?).next().is_some();
        (has_arrays && items.iter().all(|item| item.is_dir())).then_some(Self { items, last: None })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.items.iter().flat_map(|item| array_files(item)).collect()
    }
}

impl Clip for ArraySet {
    /// Its largest array that can be a picture. Without one, it is black, and as large as some array's last axes.
    fn picture(&mut self, index: usize) -> Result<Option<Picture>> {
        let arrays = self.arrays(index)?;
        let Some((_, first)) = arrays.first() else { return Ok(None) };
        let pictures = arrays.iter().filter_map(|(_, array)| match *array.shape() {
            [height, width] => Some((array, Size::new(width, height).ok()?, 1)),
            [height, width, channels @ 1..=4] => Some((array, Size::new(width, height).ok()?, channels)),
            _ => None,
        });
        if let Some((array, size, channels)) = pictures.rev().max_by_key(|(_, size, _)| size.pixels()) {
            let picture = Picture::of_array(array, 0, size, channels)?;
            return Ok(Some(picture.without_remarks()));
        }
        let mut sides = first.shape().iter().rev().map(|&side| side.clamp(1, Size::FULL_HD.width));
        let [width, height] = [(); 2].map(|()| sides.next().unwrap_or(1));
        Ok(Some(Picture::new(Array::zeroed(DType::U8, &[height, width]))))
    }

    fn info(&self) -> Info {
        Info::new(Some(self.items.len()), 10.0)
    }

    fn name(&self, index: usize) -> Option<String> {
        self.items.get(index).filter(|_| self.items.len() > 1).map(|item| files::file_name(item))
    }

    fn arrays(&mut self, index: usize) -> Result<NamedArrays> {
        let Some(item) = self.items.get(index) else { return Ok(Vec::new()) };
        if let Some((_, arrays)) = self.last.as_ref().filter(|(last, _)| *last == index) {
            return Ok(arrays.clone());
        }
        let read = |file: PathBuf| {
            Ok((file.file_stem().unwrap_or_default().display().to_string(), Arc::new(npy::read(&file)?)))
        };
        let mut arrays = array_files(item).map(read).collect::<Result<NamedArrays>>()?;
        if arrays.is_empty() {
            return Err(Error::reading(item, "it holds no .npy file, as the folders beside it do"));
        }
        arrays.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(self.last.insert((index, arrays)).1.clone())
    }
}
