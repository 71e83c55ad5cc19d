//! Where along a row of output the blocks sample inside the image, and where beyond it.

use super::simd::BLOCK_BITS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Inside,
    /// Every lane is clamped to this texel.
    Beyond(usize),
    Astride,
}

pub struct Axis {
    /// The coordinates at which one zone gives way to the next, rising.
    borders: [i64; 4],
    last: usize,
    step: i64,
}

impl Axis {
    /// For blocks `step` apart, which can each touch `extent` texels of the image's `length`.
    pub fn new(length: usize, extent: usize, step: i64) -> Self {
        let last = length as i64 - 1;
        let extent = extent as i64;
        let borders = [2 - extent, 0, (last + 2 - extent).clamp(0, last), last];
        Self { borders: borders.map(|texel| texel << BLOCK_BITS), last: length - 1, step }
    }

    /// The zone of the block whose least coordinate is `at`, and how many blocks from it are there.
    #[inline(always)]
    pub fn zone(&self, at: i64) -> (Zone, usize) {
        let passed = self.borders.iter().filter(|&&border| at >= border).count();
        let zone =
            [Zone::Beyond(0), Zone::Astride, Zone::Inside, Zone::Astride, Zone::Beyond(self.last)][passed];
        let blocks = match self.step {
            1.. if passed < 4 => (self.borders[passed] - 1 - at) / self.step + 1,
            ..=-1 if passed > 0 => (at - self.borders[passed - 1]) / -self.step + 1,
            _ => i64::MAX,
        };
        (zone, usize::try_from(blocks).unwrap_or(usize::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(2048))]
        #[test]
        fn a_zone_is_true_of_all_its_blocks(start in -40i64..40, step in -9i64..9, length in 1i64..12, extent in 2i64..6) {
            let start = start << (BLOCK_BITS - 1);
            let step = step << (BLOCK_BITS - 2);
            let axis = Axis::new(length as usize, extent as usize, step);
            let (zone, blocks) = axis.zone(start);
            prop_assert!(blocks > 0);
            for block in 0..blocks.min(200) as i64 {
                let texel = (start + block * step) >> BLOCK_BITS;
                let is_before = texel + extent - 2 < 0;
                let is_after = texel >= length - 1;
                match zone {
                    Zone::Inside => prop_assert!(texel >= 0 && texel + extent <= length),
                    Zone::Beyond(edge) => prop_assert!(is_before && edge == 0 || is_after && edge as i64 == length - 1),
                    Zone::Astride => prop_assert!(!is_before && !is_after && (texel < 0 || texel + extent > length)),
                }
            }
        }
    }
}
