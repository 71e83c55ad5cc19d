//! A block's search window as the pruned search sees it: tiles of 8×8 vectors, each of sixteen stacks.

use super::block::{Block, Key};
use super::places::Place;
use super::sums::CELL;

/// The vectors that are tried together, one below the other, since they share most of their loads.
pub const STACK: usize = 4;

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
        let ([columns, rows], [x_parts, y_parts]) = (block.extent(), Key::parts_from(block.least));
        Some(Self {
            last: [columns.checked_sub(1)?, rows.checked_sub(STACK)?],
            pixels: &block.moved(block.least)[..(rows + SIDE - 2) * block.stride + columns + SIDE - 1],
            stride: block.stride,
            key_parts: [&x_parts[..columns], &y_parts[..rows]],
            corner: block.position(block.least),
        })
    }

    /// From the first vector's first pixel to the last one's last, and the rows' stride.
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
