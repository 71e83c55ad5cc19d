//! What the tuned stencils need of an instruction set: `N` floats at a time.

use crate::cpu::Portable;

pub const LANES: usize = 8;
/// Floats in a cache line.
pub const LINE: usize = 2 * LANES;

pub trait Vectors<const N: usize = LANES>: Copy {
    type Vector: Copy;

    fn load(self, values: &[f32; N]) -> Self::Vector;
    /// With `stream`, it may store past the cache.
    fn store(self, vector: Self::Vector, out: &mut [f32; N], stream: bool);
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The second half of `a`, then the first half of `b`.
    fn straddle(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Each lane of `centre` plus its two neighbours, given the vectors that straddle its ends.
    fn add_neighbours(self, behind: Self::Vector, centre: Self::Vector, ahead: Self::Vector) -> Self::Vector;
}

impl Vectors for Portable {
    type Vector = [f32; LANES];

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> Self::Vector {
        *values
    }

    #[inline(always)]
    fn store(self, vector: Self::Vector, out: &mut [f32; LANES], _: bool) {
        *out = vector;
    }

    #[inline(always)]
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        std::array::from_fn(|lane| a[lane] + b[lane])
    }

    #[inline(always)]
    fn straddle(self, [.., a, b, c, d]: Self::Vector, [e, f, g, h, ..]: Self::Vector) -> Self::Vector {
        [a, b, c, d, e, f, g, h]
    }

    #[inline(always)]
    fn add_neighbours(self, behind: Self::Vector, centre: Self::Vector, ahead: Self::Vector) -> Self::Vector {
        let [a, b, c, d, e, f, g, h] = centre;
        self.add(self.add([behind[3], a, b, c, d, e, f, g], centre), [b, c, d, e, f, g, h, ahead[4]])
    }
}
