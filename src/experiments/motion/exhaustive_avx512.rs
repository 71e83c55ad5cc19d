//! Every vector of a block in AVX-512. `vdbpsadbw` sets four of the block's pixels against 8×4 vectors
//! at once, which is four times the work of AVX2's instruction, and its sums need no packing.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable};

use super::block::{Block, Frames, Key};
use super::sums::CELL;
use crate::cpu::Avx512;

/// The vectors in one register, across and down.
const TILE: [usize; 2] = [8, 4];
const SPAN: usize = 2 * super::MAX_RANGE as usize + 1;
const MOST_ACROSS: usize = SPAN.div_ceil(TILE[0]);
const MOST_DOWN: usize = SPAN.div_ceil(TILE[1]);
/// In place of a key's part, for a vector that is not allowed. No true part has this bit.
const OUTSIDE: u16 = 1 << Key::SAD_SHIFT;

/// Sixteen bits for each of those vectors.
type Tile = [[u16; TILE[0]]; TILE[1]];

/// Sixteen bytes of each of the window's rows, so that one load has four rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Strip([[u8; 16]; TILE[1] * MOST_DOWN + 16]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Scratch {
    /// Each begins eight pixels after the last.
    strips: [Strip; MOST_ACROSS + 1],
    sads: [[Tile; MOST_DOWN]; MOST_ACROSS],
    /// The parts of the keys, for each column of tiles and for each row.
    x_parts: [Tile; MOST_ACROSS],
    y_parts: [Tile; MOST_DOWN],
}

/// Searches for those blocks of a row whose key is [`Key::NONE`].
#[inline(always)]
pub fn fill_row<const SIDE: usize>(_: Avx512, frames: &Frames, row: usize, keys: &mut [u32]) {
    if keys.contains(&Key::NONE.0) {
        // SAFETY: the token proves these features.
        unsafe { fill::<SIDE>(frames, row, keys) }
    }
}

#[target_feature(enable = "avx512f,avx512bw")]
fn fill<const SIDE: usize>(frames: &Frames, row: usize, keys: &mut [u32]) {
    let mut scratch = Scratch::zeroed();
    let mut last_window = None;
    for (column, key) in keys.iter_mut().enumerate().filter(|(_, key)| **key == Key::NONE.0) {
        let block = frames.block(column * SIDE, row * SIDE);
        // Only windows at the frame's edge differ from the one before.
        if last_window.replace((block.least, block.most)) != Some((block.least, block.most)) {
            scratch.set_parts(&block);
        }
        *key = scratch.search::<SIDE>(&block).0;
    }
}

impl Scratch {
    fn set_parts(&mut self, block: &Block) {
        let [x_parts, y_parts] = Key::parts_from(block.least);
        let [columns, rows] = block.extent();
        let part = |parts: &[u32], index: usize| parts.get(index).map_or(OUTSIDE, |&part| part as u16);
        for (across, out) in self.x_parts[..columns.div_ceil(TILE[0])].iter_mut().enumerate() {
            *out = [std::array::from_fn(|x| part(&x_parts[..columns], across * TILE[0] + x)); TILE[1]];
        }
        for (down, out) in self.y_parts[..rows.div_ceil(TILE[1])].iter_mut().enumerate() {
            *out = std::array::from_fn(|y| [part(&y_parts[..rows], down * TILE[1] + y); TILE[0]]);
        }
    }

    #[target_feature(enable = "avx512f,avx512bw")]
    #[inline]
    fn search<const SIDE: usize>(&mut self, block: &Block) -> Key {
        let [columns, rows] = block.extent();
        let tiles = [columns.div_ceil(TILE[0]), rows.div_ceil(TILE[1])];
        self.copy_window(block, tiles[0] + SIDE / CELL - 1, rows + SIDE - 1);
        self.add_cell::<true>(block, [0, 0], tiles);
        if SIDE > CELL {
            for cell in [[1, 0], [0, 1], [1, 1]] {
                self.add_cell::<false>(block, cell, tiles);
            }
        }
        self.least_key(tiles)
    }

    #[inline(always)]
    fn copy_window(&mut self, block: &Block, strips: usize, rows: usize) {
        let pixels = &block.moved(block.least)[..(rows - 1) * block.stride + (strips - 1) * TILE[0] + 16];
        for (index, Strip(strip)) in self.strips[..strips].iter_mut().enumerate() {
            for (y, out) in strip[..rows].iter_mut().enumerate() {
                // SAFETY: `pixels` was sliced to the end of the last strip's last row.
                *out = unsafe {
                    pixels.as_ptr().add(y * block.stride + index * TILE[0]).cast::<[u8; 16]>().read()
                };
            }
        }
    }

    /// Adds one 8×8 cell's share to the SAD of every vector. Its pixels stay in sixteen registers.
    #[target_feature(enable = "avx512f,avx512bw")]
    #[inline]
    fn add_cell<const IS_FIRST: bool>(
        &mut self,
        block: &Block,
        [x, y]: [usize; 2],
        [across, down]: [usize; 2],
    ) {
        let pixels = &block.current[CELL * (y * block.stride + x)..];
        let mut own = [[_mm512_setzero_si512(); 2]; CELL];
        for (row, own) in own.iter_mut().enumerate() {
            let [left, right]: [i32; 2] = bytemuck::pod_read_unaligned(&pixels[row * block.stride..][..CELL]);
            *own = [_mm512_set1_epi32(left), _mm512_set1_epi32(right)];
        }
        for (Strip(strip), sads) in self.strips[x..].iter().zip(&mut self.sads[..across]) {
            let mut groups = strip[CELL * y..].windows(2 * TILE[1] - 1).step_by(TILE[1]).map(|rows| {
                let from = |row: usize| {
                    to_vector(bytemuck::pod_read_unaligned(rows[row..row + TILE[1]].as_flattened()))
                };
                [from(0), from(1), from(2), from(3)]
            });
            // The rows under one tile's lower half of the cell are those under the next tile's upper half.
            let Some(mut upper) = groups.next() else { return };
            for (sads, lower) in sads[..down].iter_mut().zip(groups) {
                let mut sum = if IS_FIRST { _mm512_setzero_si512() } else { to_vector(*sads) };
                for row in 0..TILE[1] {
                    let both = _mm512_add_epi16(
                        row_sads(own[row], upper[row]),
                        row_sads(own[row + TILE[1]], lower[row]),
                    );
                    sum = _mm512_add_epi16(sum, both);
                }
                *sads = to_tile(sum);
                upper = lower;
            }
        }
    }

    /// The least SAD first, and then the least of the rest of the key among those that have it.
    #[target_feature(enable = "avx512f,avx512bw")]
    #[inline]
    fn least_key(&self, tiles: [usize; 2]) -> Key {
        let sad = self.least_over(tiles, |least, sads, parts| {
            _mm512_min_epu16(least, _mm512_or_si512(sads, _mm512_srai_epi16::<15>(parts)))
        });
        let rest = self.least_over(tiles, |least, sads, parts| {
            _mm512_mask_min_epu16(
                least,
                _mm512_cmpeq_epi16_mask(sads, _mm512_set1_epi16(sad as i16)),
                least,
                parts,
            )
        });
        Key((u32::from(sad) << Key::SAD_SHIFT) + u32::from(rest))
    }

    /// The least lane once `keep` has folded in each tile's SADs and the rest of its keys.
    #[target_feature(enable = "avx512f,avx512bw")]
    #[inline]
    fn least_over(
        &self,
        [across, down]: [usize; 2],
        keep: impl Fn(__m512i, __m512i, __m512i) -> __m512i,
    ) -> u16 {
        let mut least = _mm512_set1_epi16(-1);
        for (sads, &x_parts) in self.sads[..across].iter().zip(&self.x_parts) {
            for (&sads, &y_parts) in sads[..down].iter().zip(&self.y_parts) {
                least =
                    keep(least, to_vector(sads), _mm512_adds_epu16(to_vector(x_parts), to_vector(y_parts)));
            }
        }
        let [a, b, c, d]: [__m128i; 4] = bytemuck::cast(to_tile(least));
        _mm_cvtsi128_si32(_mm_minpos_epu16(_mm_min_epu16(_mm_min_epu16(a, b), _mm_min_epu16(c, d)))) as u16
    }
}

/// One row of a cell against eight neighbouring places in each of four rows.
#[target_feature(enable = "avx512f,avx512bw")]
#[inline]
fn row_sads([left, right]: [__m512i; 2], rows: __m512i) -> __m512i {
    _mm512_add_epi16(
        _mm512_dbsad_epu8::<0b10_01_01_00>(left, rows),
        _mm512_dbsad_epu8::<0b11_10_10_01>(right, rows),
    )
}

#[inline(always)]
fn to_vector(tile: Tile) -> __m512i {
    // SAFETY: both are 64 bytes that may hold anything.
    unsafe { std::mem::transmute(tile) }
}

#[inline(always)]
fn to_tile(vector: __m512i) -> Tile {
    // SAFETY: both are 64 bytes that may hold anything.
    unsafe { std::mem::transmute(vector) }
}
