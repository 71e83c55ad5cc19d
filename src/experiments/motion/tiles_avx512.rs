//! One block's listed tiles of vectors, in AVX-512. `vdbpsadbw` sets four of the block's pixels against 8×4 vectors
//! at once, which is four times the work of AVX2's instruction, and its sums need no packing.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable};

use super::block::{Block, Key};
use super::places::Place;
use super::simd::TileSearch;
use super::sums::CELL;
use super::window::STACK;
use crate::cpu::Avx512;

/// The vectors in one register, across and down.
const TILE: [usize; 2] = [CELL, STACK];
/// A window may begin anywhere in its first cell.
const SPAN: usize = 2 * super::MAX_RANGE as usize + CELL;
const MOST_ACROSS: usize = SPAN / TILE[0];
const MOST_DOWN: usize = SPAN / TILE[1];
const STRIPS: usize = (MOST_ACROSS + 1).next_power_of_two();

/// Sixteen bits for each of those vectors.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Tile([[u16; TILE[0]]; TILE[1]]);

/// Sixteen bytes of each of the window's rows, so that one load has four rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Strip([[u8; 16]; SPAN + 16]);

/// What a column or a row of tiles adds to their keys, and all ones for the vectors that are not allowed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Edge {
    parts: Tile,
    outside: Tile,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Scratch {
    /// A ring, in which each begins eight pixels after the last. Neighbouring blocks share most.
    strips: [Strip; STRIPS],
    /// In the order of the list.
    sads: [Tile; MOST_ACROSS * MOST_DOWN],
    columns: [Edge; MOST_ACROSS],
    rows: [Edge; MOST_DOWN],
}

/// It exists only where the processor has AVX-512.
pub struct Tiles {
    scratch: Box<Scratch>,
    /// The first pixel of each strip, and its rows.
    held: [[usize; 2]; STRIPS],
    /// The window that the edges were drawn for.
    window: Option<([i32; 2], [i32; 2], [usize; 2])>,
}

impl TileSearch for Tiles {
    #[inline(always)]
    fn best<const SIDE: usize>(&mut self, block: &Block, lead: [usize; 2], tiles: &[Place]) -> Key {
        // SAFETY: `new` took the token that proves these features.
        unsafe { self.search::<SIDE>(block, lead, tiles) }
    }
}

impl Tiles {
    pub fn new(_: Avx512) -> Self {
        Self { scratch: bytemuck::zeroed_box(), held: [[0; 2]; STRIPS], window: None }
    }

    #[target_feature(enable = "avx512f,avx512bw")]
    fn search<const SIDE: usize>(&mut self, block: &Block, lead: [usize; 2], tiles: &[Place]) -> Key {
        // Only windows at the frame's edge differ from the one before.
        if self.window != Some((block.least, block.most, lead)) {
            self.draw_edges(block, lead);
        }
        let first = self.copy_window::<SIDE>(block, lead);
        let scratch = &mut *self.scratch;
        if SIDE > CELL {
            scratch.add_cell::<true, false>(block, [0, 0], first, tiles);
            scratch.add_cell::<false, false>(block, [0, 1], first, tiles);
            scratch.add_cell::<false, false>(block, [1, 0], first, tiles);
        }
        let least = match SIDE > CELL {
            true => scratch.add_cell::<false, true>(block, [1, 1], first, tiles),
            false => scratch.add_cell::<true, true>(block, [0, 0], first, tiles),
        };
        scratch.least_key(least_lane(least), tiles)
    }

    #[cold]
    fn draw_edges(&mut self, block: &Block, lead: [usize; 2]) {
        self.window = Some((block.least, block.most, lead));
        let parts = Key::parts_from(block.least);
        let Scratch { columns, rows, .. } = &mut *self.scratch;
        for (axis, edges) in [&mut columns[..], rows].into_iter().enumerate() {
            let allowed = &parts[axis][..block.extent()[axis]];
            let used = (lead[axis] + allowed.len()).div_ceil(TILE[axis]);
            for (index, edge) in edges.iter_mut().enumerate() {
                if index >= used {
                    edge.outside = Tile([[u16::MAX; TILE[0]]; TILE[1]]);
                    continue;
                }
                for (x, y) in (0..TILE[1]).flat_map(|y| (0..TILE[0]).map(move |x| (x, y))) {
                    let part = allowed.get((index * TILE[axis] + [x, y][axis]).wrapping_sub(lead[axis]));
                    edge.parts.0[y][x] = part.map_or(0, |&part| part as u16);
                    edge.outside.0[y][x] = if part.is_some() { 0 } else { u16::MAX };
                }
            }
        }
    }

    /// Returns the first strip's place in the ring.
    #[inline(always)]
    fn copy_window<const SIDE: usize>(&mut self, block: &Block, lead: [usize; 2]) -> usize {
        let [columns, rows] = block.extent();
        let corner = [0, 1].map(|axis| block.least[axis] - lead[axis] as i32);
        let [left, top] = block.position(corner);
        let rows = lead[1] + rows + SIDE - 1;
        for index in 0..(lead[0] + columns).div_ceil(TILE[0]) + SIDE / CELL - 1 {
            let slot = (left / CELL + index) % STRIPS;
            let wanted = [top * block.stride + left + index * CELL, rows];
            if std::mem::replace(&mut self.held[slot], wanted) == wanted {
                continue;
            }
            let pixels = &block.moved(corner)[index * CELL..][..(rows - 1) * block.stride + 16];
            for (y, out) in self.scratch.strips[slot].0[..rows].iter_mut().enumerate() {
                // SAFETY: `pixels` was sliced to the end of the last row.
                *out = unsafe { pixels.as_ptr().add(y * block.stride).cast::<[u8; 16]>().read() };
            }
        }
        left / CELL
    }
}

impl Scratch {
    /// Adds one 8×8 cell's share to the SADs of these tiles. Its pixels stay in sixteen registers.
    /// The last cell also strikes out what is not allowed, and returns the least SAD in each lane.
    #[target_feature(enable = "avx512f,avx512bw")]
    #[inline]
    fn add_cell<const IS_FIRST: bool, const IS_LAST: bool>(
        &mut self,
        block: &Block,
        [x, y]: [usize; 2],
        first: usize,
        tiles: &[Place],
    ) -> __m512i {
        let pixels = &block.current[CELL * (y * block.stride + x)..][..(CELL - 1) * block.stride + CELL];
        let mut own = [[_mm512_setzero_si512(); 2]; CELL];
        for (row, own) in own.iter_mut().enumerate() {
            // SAFETY: `pixels` was sliced to the end of the last row.
            let [left, right] =
                unsafe { pixels.as_ptr().add(row * block.stride).cast::<[i32; 2]>().read_unaligned() };
            *own = [_mm512_set1_epi32(left), _mm512_set1_epi32(right)];
        }
        let mut least = _mm512_set1_epi16(-1);
        for (tile, sads) in tiles.iter().zip(&mut self.sads) {
            let Strip(strip) = &self.strips[(first + x + tile.x() / CELL) % STRIPS];
            let rows = strip[CELL * y + tile.y()..][..CELL + TILE[1] - 1].as_flattened();
            let mut sum = if IS_FIRST { _mm512_setzero_si512() } else { to_vector(*sads) };
            for (row, [left, right]) in own.into_iter().enumerate() {
                let four = to_vector(bytemuck::pod_read_unaligned(&rows[16 * row..][..64]));
                let halves = [
                    _mm512_dbsad_epu8::<0b10_01_01_00>(left, four),
                    _mm512_dbsad_epu8::<0b11_10_10_01>(right, four),
                ];
                sum = _mm512_add_epi16(sum, _mm512_add_epi16(halves[0], halves[1]));
            }
            if IS_LAST {
                let outside =
                    [self.columns[tile.x() / TILE[0]].outside, self.rows[tile.y() / TILE[1]].outside];
                sum = _mm512_or_si512(sum, _mm512_or_si512(to_vector(outside[0]), to_vector(outside[1])));
                least = _mm512_min_epu16(least, sum);
            }
            *sads = to_tile(sum);
        }
        least
    }

    /// The least key among the vectors that have this SAD.
    #[target_feature(enable = "avx512f,avx512bw")]
    #[inline]
    fn least_key(&self, sad: u16, tiles: &[Place]) -> Key {
        let wanted = _mm512_set1_epi16(sad as i16);
        let mut least = _mm512_set1_epi16(-1);
        for (tile, &sads) in tiles.iter().zip(&self.sads) {
            let edges = [self.columns[tile.x() / TILE[0]].parts, self.rows[tile.y() / TILE[1]].parts];
            let parts = _mm512_add_epi16(to_vector(edges[0]), to_vector(edges[1]));
            least =
                _mm512_mask_min_epu16(least, _mm512_cmpeq_epi16_mask(to_vector(sads), wanted), least, parts);
        }
        Key((u32::from(sad) << Key::SAD_SHIFT) + u32::from(least_lane(least)))
    }
}

#[target_feature(enable = "avx512f,avx512bw")]
#[inline]
fn least_lane(lanes: __m512i) -> u16 {
    let half = _mm256_min_epu16(_mm512_castsi512_si256(lanes), _mm512_extracti64x4_epi64::<1>(lanes));
    let quarter = _mm_min_epu16(_mm256_castsi256_si128(half), _mm256_extracti128_si256::<1>(half));
    _mm_cvtsi128_si32(_mm_minpos_epu16(quarter)) as u16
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
