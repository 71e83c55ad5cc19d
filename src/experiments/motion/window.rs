//! A block's search window as the pruned search sees it: tiles of 8×8 vectors, each of sixteen stacks.

use super::MAX_RANGE;
use super::block::{Block, Key};
use super::places::Place;
use super::sums::CELL;

/// The vectors that are tried together, one below the other, since they share most of their loads.
pub const STACK: usize = 4;
/// Rows this far apart fall into two sets of a first-level cache, too few for a stack's.
const CROWDED_STRIDE: usize = 2048;
const WORTH_A_COPY: usize = 8;

/// A copy of a search window. Few loads from it cross a cache line, and its rows do not evict each other.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Nearby(pub [[u8; Nearby::PITCH]; 2 * MAX_RANGE as usize + 16]);

impl Nearby {
    /// Bytes that are copied at once.
    pub const CHUNK: usize = 32;
    pub const PITCH: usize = 2 * MAX_RANGE as usize + 2 * Self::CHUNK;
    pub const EMPTY: Self = Self([[0; _]; _]);

    /// Copies a rectangle to `left` and on. It reads up to a chunk past each row.
    #[inline(always)]
    pub fn fill(&mut self, left: usize, pixels: &[u8], stride: usize, [width, height]: [usize; 2]) {
        for (y, copy) in self.0[..height].iter_mut().enumerate() {
            let chunks =
                pixels[y * stride..][..width.next_multiple_of(Self::CHUNK)].as_chunks::<{ Self::CHUNK }>().0;
            copy[left..].as_chunks_mut().0.iter_mut().zip(chunks).for_each(|(copy, chunk)| *copy = *chunk);
        }
    }
}

/// Its fields are private because the AVX2 search reads, unchecked, wherever [`Window::fit`] points.
#[derive(Clone, Copy)]
pub struct Window<'a, const SIDE: usize> {
    pixels: &'a [u8],
    stride: usize,
    key_parts: [&'static [u32]; 2],
    /// The first vector's position in the frame.
    corner: [usize; 2],
    /// The last stack's column and row, from the first vector's.
    last: [usize; 2],
}

impl<'a, const SIDE: usize> Window<'a, SIDE> {
    /// `None` if the window has fewer rows than a stack.
    #[inline(always)]
    pub fn of(block: &Block<'a>) -> Option<Self> {
        let [columns, rows] = block.extent();
        let [x_parts, y_parts] = Key::parts_from(block.least);
        Some(Self {
            last: [columns.checked_sub(1)?, rows.checked_sub(STACK)?],
            pixels: &block.moved(block.least)
                [..(rows + SIDE - 2) * block.stride + columns + SIDE + Nearby::CHUNK],
            stride: block.stride,
            key_parts: [&x_parts[..columns], &y_parts[..rows]],
            corner: block.position(block.least),
        })
    }

    /// The same window in `nearby`, where that is quicker for so many stacks.
    #[inline(always)]
    pub fn spread_out(self, stacks: usize, nearby: &'a mut Nearby) -> Self {
        if !self.stride.is_multiple_of(CROWDED_STRIDE) || stacks < WORTH_A_COPY {
            return self;
        }
        nearby.fill(0, self.pixels, self.stride, self.key_parts.map(|parts| parts.len() + SIDE - 1));
        Self { pixels: nearby.0.as_flattened(), stride: Nearby::PITCH, ..self }
    }

    /// From the first vector's first pixel to past the last one's last, and the rows' stride.
    #[inline(always)]
    pub fn pixels(&self) -> (&'a [u8], usize) {
        (self.pixels, self.stride)
    }

    /// The [`Key::x_part`] of each column, and the [`Key::y_part`] of each row.
    #[inline(always)]
    pub fn key_parts(&self) -> [&'static [u32]; 2] {
        self.key_parts
    }

    /// The first tile's column in the frame.
    #[inline(always)]
    pub fn first_tile(&self) -> usize {
        self.corner[0] / CELL
    }

    /// The first and the last vector along an axis, counted as places are.
    #[inline(always)]
    pub fn span(&self, axis: usize) -> [usize; 2] {
        let first = self.corner[axis] % CELL;
        [first, first + self.key_parts[axis].len() - 1]
    }

    /// The stack's column and row from the first vector's. One that sticks out is moved inside.
    #[inline(always)]
    pub fn fit(&self, stack: Place) -> [usize; 2] {
        [
            stack.x().wrapping_sub(self.corner[0] % CELL).min(self.last[0]),
            stack.y().saturating_sub(self.corner[1] % CELL).min(self.last[1]),
        ]
    }
}
