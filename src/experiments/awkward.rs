//! Sizes and values on which kernels go wrong.

use fastrand::Rng;

use crate::data::{Array, Element, Job, Params, Size};
use crate::variant::Case;

/// One pixel, one row, one column, odd sizes, widths around the vector and workgroup sizes, and
/// three more by chance.
pub fn sizes(random: &mut Rng) -> Vec<Size> {
    let fixed = [
        (1, 1),
        (37, 1),
        (1, 29),
        (2, 2),
        (7, 5),
        (16, 16),
        (63, 9),
        (64, 33),
        (65, 17),
        (255, 6),
        (256, 19),
        (257, 35),
    ];
    let drawn: [_; 3] = std::array::from_fn(|_| (random.usize(1..300), random.usize(1..70)));
    fixed.into_iter().chain(drawn).map(|(width, height)| Size { width, height }).collect()
}

pub fn filled<T: Element>(shape: &[usize], value: impl FnMut() -> T) -> Array {
    Array::collect(shape, std::iter::repeat_with(value))
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// A case whose label has all that is needed to picture it.
pub fn case<const N: usize>(content: &str, size: Size, params: &Params, inputs: [(&str, Array); N]) -> Case {
    let settings: String = params.0.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    let job = inputs.into_iter().fold(Job::new(size, params), |job, (name, array)| job.with(name, array));
    Case { label: format!("{size} {content}{settings}"), job }
}
