//! The full search in AVX-512, for the blocks of 64 neighbouring pixels at once. Each quarter of a register
//! has a block of its own, so the frame is read as it lies, and `vdbpsadbw` tries eight vectors for each.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::block::{Frames, Key};
use super::sums::CELL;
use crate::cpu::Avx512;

const WIDTH: usize = 64;
/// Vectors one below the other, which share most of their loads.
const DEPTH: usize = 3;
const MOST_DOWN: usize = 2 * super::MAX_RANGE as usize + 1;

/// Tries every vector for those blocks of a row whose key is [`Key::NONE`].
pub fn fill_row<const SIDE: usize>(_: Avx512, frames: &Frames, row: usize, keys: &mut [u32]) {
    if keys.contains(&Key::NONE.0) {
        // SAFETY: the token proves the features.
        unsafe { search_row::<SIDE>(frames, row, keys) }
    }
}

#[target_feature(enable = "avx512f,avx512bw")]
fn search_row<const SIDE: usize>(frames: &Frames, row: usize, keys: &mut [u32]) {
    let first = frames.block(0, row * SIDE);
    let [_, down] = first.extent();
    let (width, stride) = (frames.current.width, first.stride);
    let y_parts = &Key::parts_from(first.least)[1][..down];
    let current = Band::of(first.current, width, stride, SIDE);
    let previous = Band::of(first.moved([0, first.least[1]]), width, stride, down + SIDE - 1);
    let mut sads = [_mm512_setzero_si512(); MOST_DOWN];
    for (x, keys) in (0..).step_by(WIDTH).zip(keys.chunks_mut(WIDTH / SIDE)) {
        if !keys.contains(&Key::NONE.0) {
            continue;
        }
        let own = current.columns(x);
        // SAFETY: the band has `SIDE` rows.
        let own = std::array::from_fn(|y| unsafe { own.row(y) });
        let group = Group::<SIDE> { own, previous, x, range: frames.range, y_parts };
        // SAFETY: both are 64 bytes that may hold anything.
        let best: [u64; WIDTH / CELL] = unsafe { std::mem::transmute(group.search(&mut sads[..down])) };
        for (key, &best) in keys.iter_mut().zip(best.iter().step_by(SIDE / CELL)) {
            *key = best as u32;
        }
    }
}

/// Whole rows of a frame.
#[derive(Clone, Copy)]
struct Band<'a> {
    pixels: &'a [u8],
    width: i32,
    stride: usize,
}

impl<'a> Band<'a> {
    fn of(pixels: &'a [u8], width: usize, stride: usize, rows: usize) -> Self {
        Self { pixels: &pixels[..(rows - 1) * stride + width], width: width as i32, stride }
    }

    #[inline(always)]
    fn columns(&self, x: i32) -> Columns {
        let before = |end: i32| ((1u128 << (end - x).clamp(0, WIDTH as i32)) - 1) as u64;
        let first = self.pixels.as_ptr().wrapping_offset(x as isize);
        Columns { first, stride: self.stride, inside: before(self.width) & !before(0) }
    }
}

/// 64 columns of a band. Those outside the frame read as zero.
#[derive(Clone, Copy)]
struct Columns {
    first: *const u8,
    stride: usize,
    inside: __mmask64,
}

impl Columns {
    /// # Safety
    /// The band must have this row.
    #[target_feature(enable = "avx512f,avx512bw")]
    #[inline]
    unsafe fn row(&self, y: usize) -> __m512i {
        // SAFETY: only bytes inside the row are read.
        unsafe { _mm512_maskz_loadu_epi8(self.inside, self.first.wrapping_add(y * self.stride).cast()) }
    }
}

struct Group<'a, const SIDE: usize> {
    own: [__m512i; SIDE],
    /// It has `SIDE − 1` more rows than there are `y_parts`.
    previous: Band<'a>,
    x: i32,
    range: i32,
    y_parts: &'a [u32],
}

impl<const SIDE: usize> Group<'_, SIDE> {
    /// The best key of each block, in the low half of the first 64 bits that its pixels would take.
    #[target_feature(enable = "avx512f,avx512bw")]
    #[inline]
    fn search(&self, sads: &mut [__m512i]) -> __m512i {
        let mut best = [_mm512_set1_epi32(-1); 2];
        for dx in (-self.range..self.range).step_by(CELL) {
            self.add_cell::<0, 0, true>(dx, sads);
            if SIDE == CELL {
                best[0] = _mm512_min_epu32(best[0], self.keys(0, dx, sads));
                self.add_cell::<1, 0, true>(dx, sads);
                best[1] = _mm512_min_epu32(best[1], self.keys(CELL as i32, dx, sads));
            } else {
                self.add_cell::<1, 0, false>(dx, sads);
                self.add_cell::<0, 1, false>(dx, sads);
                self.add_cell::<1, 1, false>(dx, sads);
                best[0] = _mm512_min_epu32(best[0], self.keys(0, dx, sads));
            }
        }
        let [even, odd] = best;
        let pairs = _mm512_min_epu32(_mm512_unpacklo_epi64(even, odd), _mm512_unpackhi_epi64(even, odd));
        let best = _mm512_min_epu32(pairs, _mm512_srli_epi64::<32>(pairs));
        let best = _mm512_srli_epi32::<{ 16 - Key::SAD_SHIFT }>(best);
        match 2 * self.range as usize % CELL {
            0 => _mm512_min_epu32(best, self.last_column()),
            _ => best,
        }
    }

    /// Adds one 8×8 cell's share to the SADs of eight columns of vectors. Its pixels stay in sixteen registers.
    #[target_feature(enable = "avx512f,avx512bw")]
    #[inline]
    fn add_cell<const X: usize, const Y: usize, const IS_FIRST: bool>(&self, dx: i32, sads: &mut [__m512i]) {
        let mut own = [[_mm512_setzero_si512(); 2]; CELL];
        for (own, &row) in own.iter_mut().zip(&self.own[Y * CELL..]) {
            *own = match X {
                0 => [_mm512_shuffle_epi32::<0x00>(row), _mm512_shuffle_epi32::<0x55>(row)],
                _ => [_mm512_shuffle_epi32::<0xaa>(row), _mm512_shuffle_epi32::<0xff>(row)],
            };
        }
        let columns = self.previous.columns(self.x + (X * CELL) as i32 + dx);
        let (stacks, rest) = sads[..self.y_parts.len()].as_chunks_mut::<DEPTH>();
        let mut top = Y * CELL;
        // SAFETY: the band has the rows of every vector that has a part.
        unsafe {
            for stack in stacks {
                add_stack::<IS_FIRST, DEPTH>(&own, columns, top, stack);
                top += DEPTH;
            }
            for (top, sad) in (top..).zip(rest) {
                add_stack::<IS_FIRST, 1>(&own, columns, top, std::array::from_mut(sad));
            }
        }
    }

    /// Four candidates for each block that begins `offset` pixels into a quarter, with the SAD in the high half.
    #[target_feature(enable = "avx512f,avx512bw")]
    #[inline]
    fn keys(&self, offset: i32, dx: i32, sads: &[__m512i]) -> __m512i {
        let all = |value: i32| _mm512_set1_epi16(value as i16);
        let least = sads.iter().fold(all(-1), |least, &sads| _mm512_min_epu16(least, sads));
        let mut y_part = all(-1);
        for (&sads, &part) in sads.iter().zip(self.y_parts) {
            y_part =
                _mm512_mask_min_epu16(y_part, _mm512_cmpeq_epi16_mask(sads, least), y_part, all(part as i32));
        }
        let dx = _mm512_add_epi16(_mm512_broadcast_i32x4(_mm_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7)), all(dx));
        let quarters = _mm512_shuffle_epi8(_mm512_setr_epi64(0, 0, 16, 16, 32, 32, 48, 48), all(0x0100));
        let x = _mm512_add_epi16(_mm512_add_epi16(quarters, all(self.x + offset)), dx);
        let allowed = _mm512_cmple_epu16_mask(x, all(self.previous.width - SIDE as i32))
            & _mm512_cmple_epi16_mask(dx, all(self.range));
        let across = _mm512_slli_epi16::<8>(_mm512_abs_epi16(dx));
        let x_part = _mm512_mask_add_epi16(across, _mm512_cmpgt_epi16_mask(dx, all(0)), across, all(1));
        let parts = _mm512_slli_epi16::<{ 16 - Key::SAD_SHIFT }>(_mm512_add_epi16(x_part, y_part));
        let least = _mm512_mask_mov_epi16(all(-1), allowed, least);
        _mm512_min_epu32(_mm512_unpacklo_epi16(parts, least), _mm512_unpackhi_epi16(parts, least))
    }

    /// A window is often one column wider than a multiple of eight. `vpsadbw` does that in a quarter of the time.
    #[target_feature(enable = "avx512f,avx512bw")]
    #[inline]
    fn last_column(&self) -> __m512i {
        let columns = self.previous.columns(self.x + self.range);
        let mut best = _mm512_set1_epi32(-1);
        for (top, &y_part) in self.y_parts.iter().enumerate() {
            let mut sads = _mm512_setzero_si512();
            for (y, &own) in self.own.iter().enumerate() {
                // SAFETY: the band has the rows of every vector that has a part.
                sads = _mm512_add_epi32(sads, _mm512_sad_epu8(own, unsafe { columns.row(top + y) }));
            }
            if SIDE > CELL {
                sads = _mm512_add_epi32(sads, _mm512_bsrli_epi128::<8>(sads));
            }
            let parts = _mm512_set1_epi32((Key::x_part(self.range) + y_part) as i32);
            best = _mm512_min_epu32(
                best,
                _mm512_add_epi32(_mm512_slli_epi32::<{ Key::SAD_SHIFT }>(sads), parts),
            );
        }
        let room = self.previous.width - SIDE as i32 - self.x - self.range;
        let allowed = _mm512_cmple_epi64_mask(
            _mm512_setr_epi64(0, 8, 16, 24, 32, 40, 48, 56),
            _mm512_set1_epi64(room.into()),
        );
        _mm512_mask_mov_epi64(_mm512_set1_epi32(-1), allowed, best)
    }
}

/// # Safety
/// The band must have `CELL + DOWN − 1` rows from `top`.
#[target_feature(enable = "avx512f,avx512bw")]
#[inline]
unsafe fn add_stack<const IS_FIRST: bool, const DOWN: usize>(
    own: &[[__m512i; 2]; CELL],
    columns: Columns,
    top: usize,
    sads: &mut [__m512i; DOWN],
) {
    let mut sums = if IS_FIRST { [_mm512_setzero_si512(); DOWN] } else { *sads };
    let mut rows = [_mm512_setzero_si512(); CELL + DEPTH - 1];
    for (y, row) in rows[..CELL + DOWN - 1].iter_mut().enumerate() {
        // SAFETY: the caller vouches for the rows.
        *row = unsafe { columns.row(top + y) };
    }
    for (y, &[left, right]) in own.iter().enumerate() {
        for (sum, &row) in sums.iter_mut().zip(&rows[y..]) {
            let left = _mm512_dbsad_epu8::<0b10_01_01_00>(left, row);
            let right = _mm512_dbsad_epu8::<0b11_10_10_01>(right, row);
            *sum = _mm512_add_epi16(*sum, _mm512_add_epi16(left, right));
        }
    }
    *sads = sums;
}
