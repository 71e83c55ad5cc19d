#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::simd::{LANE_BITS, LANES, Lanes, Run, Texel, Vectors};
use crate::cpu::Avx2;
use crate::data::Plane;

const FRACTION: i32 = (1 << LANE_BITS) - 1;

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
                self.store_floats(blend::<T>(upper, lower, across, down), block, stream);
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
        // SAFETY: `self` proves AVX2; the assertions cover sixteen bytes from each window row.
        unsafe {
            let [lane_u, lane_v] = [lanes.u, lanes.v].map(bytemuck::cast::<_, __m256i>);
            let whole_to_all_bytes = _mm256_broadcastsi128_si256(_mm_setr_epi32(
                0x0303_0303,
                0x0707_0707,
                0x0b0b_0b0b,
                0x0f0f_0f0f,
            ));
            for block in out {
                let [(x, u), (y, v)] = run.advance();
                let u = _mm256_add_epi32(_mm256_set1_epi32(u), lane_u);
                let v = _mm256_add_epi32(_mm256_set1_epi32(v), lane_v);
                let column = _mm256_shuffle_epi8(u, whole_to_all_bytes);
                let first_byte = if size_of::<T>() == 2 { _mm256_add_epi8(column, column) } else { column };
                let pair = _mm256_add_epi8(first_byte, _mm256_set1_epi32(0x0302_0100));

                let corner = image.data.as_ptr().add(y as usize * image.stride + x as usize);
                let mut rows = [_mm256_setzero_si256(); ROWS];
                for (index, row) in rows.iter_mut().enumerate() {
                    let window =
                        _mm256_broadcastsi128_si256(_mm_loadu_si128(corner.add(index * image.stride).cast()));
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
                self.store_floats(
                    blend::<T>(upper, lower, _mm256_and_si256(u, fraction), _mm256_and_si256(v, fraction)),
                    block,
                    stream,
                );
            }
        }
    }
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

/// Each lane of `upper` and `lower` starts with two neighbouring texels.
#[target_feature(enable = "avx2,fma")]
#[inline]
fn blend<T: Texel>(upper: __m256i, lower: __m256i, across: __m256i, down: __m256i) -> __m256 {
    let scale = _mm256_set1_ps(1.0 / (1 << LANE_BITS) as f32);
    let across = _mm256_mul_ps(_mm256_cvtepi32_ps(across), scale);
    let down = _mm256_mul_ps(_mm256_cvtepi32_ps(down), scale);
    let along = |pair: __m256i| {
        let (left, rise) = if size_of::<T>() == 2 {
            let left = _mm256_and_si256(pair, _mm256_set1_epi32(0xffff));
            (left, _mm256_sub_epi32(_mm256_srli_epi32::<16>(pair), left))
        } else {
            let rise = _mm256_madd_epi16(
                _mm256_maddubs_epi16(pair, _mm256_set1_epi32(0x01ff)),
                _mm256_set1_epi32(1),
            );
            (_mm256_and_si256(pair, _mm256_set1_epi32(0xff)), rise)
        };
        _mm256_fmadd_ps(across, _mm256_cvtepi32_ps(rise), _mm256_cvtepi32_ps(left))
    };
    let upper = along(upper);
    let lower = along(lower);
    _mm256_fmadd_ps(down, _mm256_sub_ps(lower, upper), upper)
}
