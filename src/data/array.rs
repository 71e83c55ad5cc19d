//! Typed, aligned arrays with a row stride and guard zones.

use bytemuck::Pod;
use half::f16;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::aligned::{CacheLine, CacheLines};
use crate::cpu::{Isa, with_isa};

/// Fills unwritten outputs and guard zones: a NaN as f32, and implausible as anything else.
pub const POISON: u32 = 0x7fc5_a5a5;
const GUARD_BYTES: usize = 256;
/// Less is done before another thread has woken.
const SHARED_BYTES: usize = 256 << 10;

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DType {
    U8,
    U16,
    U32,
    I32,
    F32,
    F16,
}

impl DType {
    pub(crate) const ALL: [Self; 6] = [Self::U8, Self::U16, Self::U32, Self::I32, Self::F16, Self::F32];

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }

    /// Bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
        }
    }
}

impl std::fmt::Display for DType {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A Rust type that arrays can hold.
pub trait Element: Pod + Send + Sync + Into<f64> {
    /// Its run-time name.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($rust:ty => $dtype:ident),*) => {
        $(impl Element for $rust { const DTYPE: DType = DType::$dtype; })*
    };
}
elements!(u8 => U8, u16 => U16, u32 => U32, i32 => I32, f32 => F32, f16 => F16);

/// Rows of elements. The first axis counts the rows; the others lie flat within a row.
#[derive(Clone)]
pub struct Array {
    dtype: DType,
    shape: Vec<usize>,
    stride: usize,
    reserved_rows: usize,
    storage: CacheLines,
}

impl Array {
    pub fn zeroed(dtype: DType, shape: &[usize]) -> Self {
        Self::allocate(dtype, shape, 0, 0)
    }

    /// Bytes that repeat `word`, written in one pass.
    pub fn of_words(shape: &[usize], word: u32) -> Self {
        Self::allocate(DType::U8, shape, 0, word)
    }

    /// Filled with the poison pattern.
    pub fn poisoned(dtype: DType, shape: &[usize]) -> Self {
        Self::allocate(dtype, shape, 0, POISON)
    }

    /// With any values, for a caller that writes them all.
    pub fn to_overwrite(dtype: DType, shape: &[usize]) -> Self {
        Self::guarded(dtype, shape, 0, CacheLines::to_overwrite)
    }

    fn allocate(dtype: DType, shape: &[usize], padding: usize, word: u32) -> Self {
        Self::guarded(dtype, shape, padding, |lines| CacheLines::filled(lines, word))
    }

    fn guarded(
        dtype: DType,
        shape: &[usize],
        padding: usize,
        storage: impl FnOnce(usize) -> CacheLines,
    ) -> Self {
        let stride = shape[1..].iter().product::<usize>() + padding;
        let storage = storage((shape[0] * stride * dtype.size() + 2 * GUARD_BYTES).div_ceil(64));
        Self { dtype, shape: shape.to_vec(), stride, reserved_rows: shape[0], storage }.with_new_guards()
    }

    /// An array whose first element is at `start`, in memory that `owner` keeps alive.
    ///
    /// # Safety
    /// `start` is aligned to 64 bytes, with 320 valid bytes before the rows and after them. Nothing else may
    /// write to any of that while the array exists, or read it while the array is written.
    #[allow(unsafe_code)]
    pub(crate) unsafe fn lent(
        dtype: DType,
        shape: &[usize],
        stride: usize,
        start: *mut u8,
        owner: std::sync::Arc<dyn Send + Sync>,
    ) -> Self {
        let lines = (shape[0] * stride * dtype.size() + 2 * GUARD_BYTES).div_ceil(64);
        // SAFETY: these are the bytes that the caller vouches for.
        let storage = unsafe { CacheLines::lent(start.sub(GUARD_BYTES), lines, owner) };
        Self { dtype, shape: shape.to_vec(), stride, reserved_rows: shape[0], storage }
    }

    pub(crate) fn with_new_guards(mut self) -> Self {
        for index in self.guard_words() {
            self.storage[index / 16].0[index % 16] = POISON;
        }
        self
    }

    /// An array of `shape`, filled from `values` in row order.
    pub fn collect<T: Element>(shape: &[usize], values: impl IntoIterator<Item = T>) -> Self {
        let mut array = Self::zeroed(T::DTYPE, shape);
        array.values_mut().iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        array
    }

    /// An array of `shape` whose every row `write` fills, given its number. It runs on all threads, and
    /// with the processor's widest vectors if it is inlined.
    pub fn by_rows<T: Element>(shape: &[usize], write: impl Fn(usize, &mut [T]) + Sync) -> Self {
        let mut array = Self::to_overwrite(T::DTYPE, shape);
        let (isa, row_len) = (Isa::detect(), array.row_len().max(1));
        let rows = array
            .values_mut()
            .par_chunks_mut(row_len)
            .with_min_len(SHARED_BYTES.div_ceil(row_len * size_of::<T>()));
        rows.enumerate().for_each(|(y, row)| with_isa!(isa, write(y, row)));
        array
    }

    /// An array of `shape` with an element for each of this one's, or for each group such as `[u8; 4]`.
    pub fn map<From: Pod + Sync, To: Element>(
        &self,
        shape: &[usize],
        convert: impl Fn(From) -> To + Sync,
    ) -> Self {
        let values = self.values::<From>();
        Self::by_rows(
            shape,
            #[inline(always)]
            |y, row: &mut [To]| {
                let from = &values[y * row.len()..][..row.len()];
                row.iter_mut().zip(from).for_each(|(out, &value)| *out = convert(value));
            },
        )
    }

    /// Whether it has the same shape and the same bytes.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let parts = || self.bytes().par_chunks(SHARED_BYTES).zip(other.bytes().par_chunks(SHARED_BYTES));
        (self.dtype, &self.shape, self.stride) == (other.dtype, &other.shape, other.stride)
            && parts().all(|(part, other)| part == other)
    }

    /// A copy whose rows are followed by `padding` zeros each.
    pub fn padded(&self, padding: usize) -> Self {
        let mut copy = Self::allocate(self.dtype, &self.shape, padding, 0);
        let pitch = copy.stride * self.dtype.size();
        for (y, row) in self.byte_rows().enumerate() {
            copy.bytes_mut()[y * pitch..][..row.len()].copy_from_slice(row);
        }
        copy
    }

    /// A copy that is rolled round by `rows`, and within each row by `elements`.
    pub fn rolled(&self, rows: usize, elements: usize) -> Self {
        let mut copy = self.clone();
        let pitch = self.bytes_in(1);
        for (y, row) in self.byte_rows().enumerate().filter(|(_, row)| !row.is_empty()) {
            let target = &mut copy.bytes_mut()[(y + rows) % self.rows() * pitch..][..row.len()];
            target.copy_from_slice(row);
            target.rotate_right(elements * self.dtype.size() % row.len());
        }
        copy
    }

    /// A copy of an image that is moved down and right by `pixels`, and mirrored where that leaves a gap.
    pub fn slid(&self, pixels: usize) -> Self {
        let from = |at: usize, length: usize| {
            let folded = (at + 2 * length - pixels % (2 * length)) % (2 * length);
            folded.min(2 * length - 1 - folded)
        };
        let (width, pitch) = (self.shape[1], self.bytes_in(1));
        let pixel = self.row_len() / width * self.dtype.size();
        let columns: Vec<_> = (0..width).map(|x| from(x, width) * pixel).collect();
        let mut copy = self.clone();
        for (y, row) in copy.bytes_mut().chunks_exact_mut(pitch).enumerate() {
            let source = &self.bytes()[from(y, self.rows()) * pitch..];
            row.chunks_exact_mut(pixel)
                .zip(&columns)
                .for_each(|(out, &at)| out.copy_from_slice(&source[at..][..pixel]));
        }
        copy
    }

    /// An image of another size about the same centre: a part of it, or it and its repeats.
    pub fn tiled(&self, [height, width]: [usize; 2]) -> Self {
        let mut copy = Self::zeroed(self.dtype, &[&[height, width], &self.shape[2..]].concat());
        let rows: Vec<_> = self.byte_rows().collect();
        let top = self.rows().saturating_sub(height) / 2;
        let left =
            self.shape[1].saturating_sub(width) / 2 * (self.row_len() / self.shape[1]) * self.dtype.size();
        let pitch = copy.bytes_in(1);
        for (out, row) in copy.bytes_mut().chunks_exact_mut(pitch).zip(rows[top..].iter().cycle()) {
            out.chunks_mut(row.len()).for_each(|out| out.copy_from_slice(&row[left..][..out.len()]));
        }
        copy
    }

    /// The top left `height` × `width` of an image.
    pub fn cropped(&self, sides: [usize; 2]) -> Self {
        self.part(0, sides)
    }

    /// The `height` × `width` of an image that begin `margin` pixels from its top and its left.
    pub fn part(&self, margin: usize, [height, width]: [usize; 2]) -> Self {
        let mut copy = Self::zeroed(self.dtype, &[&[height, width], &self.shape[2..]].concat());
        let pitch = copy.bytes_in(1);
        for (out, row) in copy.bytes_mut().chunks_exact_mut(pitch).zip(self.byte_rows().skip(margin)) {
            out.copy_from_slice(&row[margin * pitch / width..][..pitch]);
        }
        copy
    }

    /// Equal for arrays of equal values and with the same `seed`, and otherwise all but never.
    pub fn digest(&self, seed: u64) -> u64 {
        let add = twox_hash::XxHash3_64::oneshot_with_seed;
        if self.stride() == self.row_len() {
            add(seed, self.bytes())
        } else {
            self.byte_rows().fold(seed, add)
        }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    /// Elements in a row, without padding.
    pub fn row_len(&self) -> usize {
        self.shape[1..].iter().product()
    }

    /// Elements from one row's start to the next.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// All rows with their padding.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.storage)[GUARD_BYTES..][..self.bytes_in(self.rows())]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let len = self.bytes_in(self.rows());
        &mut bytemuck::cast_slice_mut(&mut self.storage)[GUARD_BYTES..][..len]
    }

    /// The rows, and as much of the guard zone as makes whole multiples of `unit` bytes.
    pub fn bytes_rounded_up(&self, unit: usize) -> &[u8] {
        let len = self.bytes().len().next_multiple_of(unit);
        &bytemuck::cast_slice(&self.storage)[GUARD_BYTES..][..len]
    }

    /// Each row without its padding.
    pub fn byte_rows(&self) -> impl Iterator<Item = &[u8]> {
        let len = self.row_len() * self.dtype.size();
        self.bytes().chunks_exact(self.bytes_in(1).max(1)).map(move |row| &row[..len])
    }

    /// The bytes of [`Self::bytes`] as elements, or as groups of them such as `[u8; 4]`.
    #[inline]
    pub fn values<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }

    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes_mut())
    }

    /// The element at `index` of [`Self::values`], whatever its type.
    #[inline]
    pub fn number(&self, index: usize) -> f64 {
        match self.dtype {
            DType::U8 => self.values::<u8>()[index].into(),
            DType::U16 => self.values::<u16>()[index].into(),
            DType::U32 => self.values::<u32>()[index].into(),
            DType::I32 => self.values::<i32>()[index].into(),
            DType::F32 => self.values::<f32>()[index].into(),
            DType::F16 => self.values::<f16>()[index].into(),
        }
    }

    /// Every element of [`Self::values`], whatever its type.
    pub fn numbers(&self) -> impl Iterator<Item = f64> + Clone {
        (0..self.rows() * self.stride).map(|index| self.number(index))
    }

    /// A typed view, if `T` is the element type.
    pub fn plane<T: Element>(&self) -> Option<Plane<'_, T>> {
        (self.dtype == T::DTYPE).then(|| Plane {
            data: bytemuck::cast_slice(&self.storage[GUARD_BYTES / 64..]),
            width: self.row_len(),
            height: self.rows(),
            stride: self.stride,
        })
    }

    /// Sets the length of a list, keeping its rows. Memory once reserved stays reserved.
    pub fn set_rows(&mut self, rows: usize) {
        if rows > self.reserved_rows {
            let mut shape = self.shape.clone();
            shape[0] = rows.max(2 * self.reserved_rows);
            let mut grown = Self::zeroed(self.dtype, &shape);
            grown.bytes_mut()[..self.bytes().len()].copy_from_slice(self.bytes());
            *self = grown;
        }
        self.shape[0] = rows;
    }

    pub fn reserved_bytes(&self) -> usize {
        self.bytes_in(self.reserved_rows)
    }

    pub fn poison(&mut self) {
        self.storage.fill(CacheLine([POISON; 16]));
    }

    pub fn has_poison(&self) -> bool {
        // With no branch inside a part, the search is vectorised.
        let holds_it = |part: &[[u8; 4]]| {
            part.iter().fold(false, |has, &word| has | (u32::from_ne_bytes(word) == POISON))
        };
        self.bytes().as_chunks().0.chunks(1024).any(holds_it)
    }

    /// The column and the row at which its first poison starts.
    pub fn first_poison(&self) -> Option<[usize; 2]> {
        let words = self.has_poison().then(|| self.bytes().as_chunks().0)?;
        let element =
            4 * words.iter().position(|&word| u32::from_ne_bytes(word) == POISON)? / self.dtype.size();
        Some([
            element % self.stride / self.shape().get(2).map_or(1, |&channels| channels.max(1)),
            element / self.stride,
        ])
    }

    /// Whether it has poison in a place where `right` has not.
    pub fn has_poison_where(&self, right: &Self) -> bool {
        let mut words = self.bytes().as_chunks().0.iter().zip(right.bytes().as_chunks().0);
        self.has_poison() && words.any(|(word, right)| *word == POISON.to_ne_bytes() && word != right)
    }

    pub fn is_all_poison(&self) -> bool {
        let words = self.bytes().as_chunks().0;
        !words.is_empty() && words.iter().all(|&word| u32::from_ne_bytes(word) == POISON)
    }

    /// Whether the memory on both sides of the rows is as it was made.
    pub fn guards_intact(&self) -> bool {
        self.guard_words().all(|index| self.storage[index / 16].0[index % 16] == POISON)
    }

    fn guard_words(&self) -> impl Iterator<Item = usize> + use<> {
        let end = (GUARD_BYTES + self.reserved_bytes()).div_ceil(4);
        (0..GUARD_BYTES / 4).chain(end..self.storage.len() * 16)
    }

    #[inline]
    fn bytes_in(&self, rows: usize) -> usize {
        rows * self.stride * self.dtype.size()
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {:?}", self.dtype, self.shape)
    }
}

/// A read-only view of an input's rows.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Plane<'a, T> {
    /// The rows, then at least 256 readable bytes, so that a vector load may run past the end.
    pub data: &'a [T],
    /// Elements in a row; four to a pixel in a colour image.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// Elements from one row's start to the next.
    pub stride: usize,
}

impl<'a, T: Copy> Plane<'a, T> {
    /// Row `y`, without padding.
    #[inline(always)]
    pub fn row(&self, y: usize) -> &'a [T] {
        &self.data[y * self.stride..][..self.width]
    }

    /// Row `y`, clamped to the image.
    #[inline(always)]
    pub fn clamped_row(&self, y: isize) -> &'a [T] {
        self.row(y.max(0).min(self.height as isize - 1) as usize)
    }

    /// The element at `(x, y)`, clamped to the image.
    #[inline(always)]
    pub fn clamped(&self, x: isize, y: isize) -> T {
        self.clamped_row(y)[x.max(0).min(self.width as isize - 1) as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_on_either_side_breaks_the_guards() {
        for word in [GUARD_BYTES / 4 - 1, GUARD_BYTES / 4 + 6] {
            let mut array = Array::zeroed(DType::F32, &[2, 3]);
            array.values_mut::<f32>().fill(1.0);
            assert!(array.guards_intact());
            array.storage[word / 16].0[word % 16] = 0;
            assert!(!array.guards_intact());
        }
    }

    #[test]
    fn a_list_keeps_its_rows_as_it_grows() {
        let mut list = Array::collect(&[1, 3], [1u32, 2, 3]);
        list.set_rows(100);
        assert_eq!(list.values::<u32>()[..4], [1, 2, 3, 0]);
        assert!(list.guards_intact());
    }

    #[test]
    fn rolling_wraps_round_and_leaves_the_padding() {
        let array = Array::collect(&[2, 3], [1u16, 2, 3, 4, 5, 6]).padded(1);
        assert_eq!(array.rolled(3, 4).values::<u16>(), [6, 4, 5, 0, 3, 1, 2, 0]);
    }

    #[test]
    fn sliding_leaves_no_seam_and_changes_the_histogram() {
        let slid = Array::collect(&[2, 4], [1u8, 2, 3, 4, 5, 6, 7, 8]).slid(2);
        assert_eq!(slid.bytes(), [6, 5, 5, 6, 2, 1, 1, 2]);
    }

    #[test]
    fn padding_moves_rows_apart() {
        let padded = Array::collect(&[2, 2], [1u8, 2, 3, 4]).padded(1);
        assert_eq!(padded.bytes(), [1, 2, 0, 3, 4, 0]);
        assert_eq!(padded.byte_rows().collect::<Vec<_>>(), [[1, 2], [3, 4]]);
    }
}
