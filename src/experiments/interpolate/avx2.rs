#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::simd::{LANE_BITS, LANES, Lanes, Run, Texel, Vectors};
use crate::cpu::Avx2;
use crate::data::Plane;

const FRACTION: i32 = (1 << LANE_BITS) - 1;
/// Shuffles two neighbouring bytes into a lane: the left one, a zero, and then both. The lower half is then the left
/// texel, and one instruction makes the upper half their difference.
const SPREAD: i32 = 0x0100_8000;

impl Vectors for Avx2 {
    #[inline(always)]
    fn anywhere<T: Texel>(
        self,
        image: Plane<T>,
        lanes: &Lanes,
        mut run: Run,
        out: &mut [[f32; LANES]],
        stream: bool,
    ) {
        let bytes: &[u8] = bytemuck::cast_slice(image.data);
        let size = size_of::<T>() as i32;
        let pitch = (image.stride * size_of::<T>()) as i32;
        assert!(bytes.len() >= image.height * pitch as usize + 4 && bytes.len() <= i32::MAX as usize);
        // SAFETY: `self` proves AVX2. Coordinates are clamped to the image, and four bytes from
        // any texel are inside `bytes`, as just checked.
        unsafe {
            let [lane_u, lane_v] = [lanes.u, lanes.v].map(bytemuck::cast::<_, __m256i>);
            let last_x = _mm256_set1_epi32(image.width as i32 - 1);
            let last_y = _mm256_set1_epi32(image.height as i32 - 1);
            for block in out {
                let [u, v] = run.advance();
                let (x, across, _) = locate(u, lane_u, last_x);
                let (y, down, has_row_below) = locate(v, lane_v, last_y);
                let top = _mm256_add_epi32(
                    _mm256_mullo_epi32(y, _mm256_set1_epi32(pitch)),
                    if size == 2 { _mm256_add_epi32(x, x) } else { x },
                );
                let bottom = _mm256_add_epi32(top, _mm256_and_si256(has_row_below, _mm256_set1_epi32(pitch)));
                let upper = gather(bytes, top);
                // Above and below the image, both rows are the same one.
                let lower = if _mm256_testz_si256(has_row_below, has_row_below) == 1 {
                    upper
                } else {
                    gather(bytes, bottom)
                };
                let [upper, lower] =
                    [upper, lower].map(|texels| if size == 2 { texels } else { spread_out(texels) });
                self.store_floats(blend::<T>([upper, lower, across, down]), block, stream);
            }
        }
    }

    #[inline(always)]
    fn windowed<T: Texel, const ROWS: usize>(
        self,
        image: Plane<T>,
        lanes: &Lanes,
        mut run: Run,
        out: &mut [[f32; LANES]],
        stream: bool,
    ) {
        let Some(last) = out.len().checked_sub(1) else { return };
        // The blocks lie on a line, so the two ends vouch for all that are between.
        for [(x, _), (y, _)] in [run.skip(0).advance(), run.skip(last).advance()] {
            assert!((0..image.width as i32).contains(&x) && y >= 0 && y as usize + ROWS <= image.height);
        }
        assert!(image.data.len() >= image.height * image.stride + 16);
        // SAFETY: `self` proves AVX2; the assertions cover sixteen bytes from each window row. No block is fetched
        // beyond the last.
        unsafe {
            let [lane_u, lane_v] = [lanes.u, lanes.v].map(bytemuck::cast::<_, __m256i>);
            let whole_to_all_bytes = _mm256_broadcastsi128_si256(_mm_setr_epi32(
                0x0303_0303,
                0x0707_0707,
                0x0b0b_0b0b,
                0x0f0f_0f0f,
            ));
            let places = if size_of::<T>() == 2 { 0x0302_0100 } else { SPREAD };
            let mut fetch = inlined(
                #[inline(always)]
                || {
                    let [(x, u), (y, v)] = run.advance();
                    let u = _mm256_add_epi32(_mm256_set1_epi32(u), lane_u);
                    let v = _mm256_add_epi32(_mm256_set1_epi32(v), lane_v);
                    let column = _mm256_shuffle_epi8(u, whole_to_all_bytes);
                    let first_byte =
                        if size_of::<T>() == 2 { _mm256_add_epi8(column, column) } else { column };
                    let pair = _mm256_add_epi8(first_byte, _mm256_set1_epi32(places));

                    let corner = image.data.as_ptr().add(y as usize * image.stride + x as usize);
                    let mut rows = [_mm256_setzero_si256(); ROWS];
                    for (index, row) in rows.iter_mut().enumerate() {
                        let window = _mm256_broadcastsi128_si256(_mm_loadu_si128(
                            corner.add(index * image.stride).cast(),
                        ));
                        *row = _mm256_shuffle_epi8(window, pair);
                    }
                    let mut upper = rows[0];
                    let mut lower = rows[1.min(ROWS - 1)];
                    for index in 1..ROWS - 1 {
                        let is_below =
                            _mm256_cmpgt_epi32(v, _mm256_set1_epi32(((index as i32) << LANE_BITS) - 1));
                        upper = _mm256_blendv_epi8(upper, rows[index], is_below);
                        lower = _mm256_blendv_epi8(lower, rows[index + 1], is_below);
                    }
                    let fraction = _mm256_set1_epi32(FRACTION);
                    [upper, lower, _mm256_and_si256(u, fraction), _mm256_and_si256(v, fraction)]
                },
            );
            // Each block is fetched a turn early. One block's steps are too long a chain to fill the processor.
            let mut next = fetch();
            for block in &mut out[..last] {
                let fetched = std::mem::replace(&mut next, fetch());
                self.store_floats(blend::<T>(fetched), block, stream);
            }
            self.store_floats(blend::<T>(next), &mut out[last], stream);
        }
    }
}

/// Only a closure that is an argument can be marked as inlined, without which it would lose the instruction set.
#[inline(always)]
fn inlined<Closure>(closure: Closure) -> Closure {
    closure
}

/// The clamped texel, its fraction, and whether a next texel exists. Outside, the fraction is 0.
#[target_feature(enable = "avx2")]
#[inline]
fn locate((whole, fraction): (i32, i32), offsets: __m256i, last: __m256i) -> (__m256i, __m256i, __m256i) {
    let local = _mm256_add_epi32(_mm256_set1_epi32(fraction), offsets);
    let texel = _mm256_add_epi32(_mm256_set1_epi32(whole), _mm256_srli_epi32::<{ LANE_BITS as i32 }>(local));
    let inside = _mm256_andnot_si256(_mm256_srai_epi32::<31>(texel), _mm256_cmpgt_epi32(last, texel));
    let clamped = _mm256_min_epi32(_mm256_max_epi32(texel, _mm256_setzero_si256()), last);
    (clamped, _mm256_and_si256(local, _mm256_and_si256(inside, _mm256_set1_epi32(FRACTION))), inside)
}

/// # Safety
/// Needs AVX2, and four readable bytes at each offset.
#[inline(always)]
unsafe fn gather(bytes: &[u8], offsets: __m256i) -> __m256i {
    // SAFETY: the caller vouches for the offsets.
    unsafe { _mm256_i32gather_epi32::<1>(bytes.as_ptr().cast(), offsets) }
}

#[target_feature(enable = "avx2")]
#[inline]
fn spread_out(texels: __m256i) -> __m256i {
    let starts = _mm256_broadcastsi128_si256(_mm_setr_epi32(0, 0x0404_0404, 0x0808_0808, 0x0c0c_0c0c));
    _mm256_shuffle_epi8(texels, _mm256_add_epi8(starts, _mm256_set1_epi32(SPREAD)))
}

/// Each lane of `upper` and `lower` has two neighbouring texels, which are spread out if they are bytes.
#[target_feature(enable = "avx2,fma")]
#[inline]
fn blend<T: Texel>([upper, lower, across, down]: [__m256i; 4]) -> __m256 {
    let is_deep = size_of::<T>() == 2;
    let unit = 1.0 / (1 << LANE_BITS) as f32;
    // A difference of bytes is left in the upper half of its lane.
    let across = _mm256_mul_ps(
        _mm256_cvtepi32_ps(across),
        _mm256_set1_ps(if is_deep { unit } else { unit / 65_536.0 }),
    );
    let down = _mm256_mul_ps(_mm256_cvtepi32_ps(down), _mm256_set1_ps(unit));
    let along = |pair: __m256i| {
        let left = _mm256_and_si256(pair, _mm256_set1_epi32(0xffff));
        let rise = if is_deep {
            _mm256_sub_epi32(_mm256_srli_epi32::<16>(pair), left)
        } else {
            _mm256_maddubs_epi16(pair, _mm256_set1_epi32(0x01ff_0000))
        };
        _mm256_fmadd_ps(across, _mm256_cvtepi32_ps(rise), _mm256_cvtepi32_ps(left))
    };
    let upper = along(upper);
    let lower = along(lower);
    _mm256_fmadd_ps(down, _mm256_sub_ps(lower, upper), upper)
}
