//! Wang's structural similarity: a Gaussian window of σ 1.5, and the population's covariance.

use super::tiles::{self, Tile, each};
use crate::data::Array;

const SIGMA: f64 = 1.5;
/// The window is cut off at 3.5 σ. Nearer to the edge than this, no value counts towards the mean.
const RADIUS: usize = 5;
const TAPS: usize = 2 * RADIUS + 1;

/// The mean similarity of two pictures, and 1 less the similarity at each pixel. Each picture is a plane for each
/// channel, whose full scale is 1.
pub fn compare(got: &[Array], want: &[Array]) -> (f64, Array) {
    let bell: [f64; TAPS] =
        std::array::from_fn(|tap| (-0.5 * ((tap as f64 - RADIUS as f64) / SIGMA).powi(2)).exp());
    let weights = bell.map(|weight| weight / bell.iter().sum::<f64>());
    let map = tiles::map(want[0].shape(), RADIUS, |tile| {
        let channels = got.iter().zip(want).map(|(got, want)| similarity(tile, [got, want], &weights));
        let sums = channels.reduce(|sums, channel| each([&sums, &channel], |[a, b]| a + b));
        let share = 1.0 / want.len() as f64;
        each([&sums.unwrap_or_default()], move |[sum]| 1.0 - (sum * share) as f32)
    });
    // A picture that is too small for a whole window counts with all its pixels.
    let margin = if map.rows().min(map.row_len()) >= TAPS { RADIUS } else { 0 };
    (1.0 - tiles::mean(&map, margin), map)
}

fn similarity(tile: &Tile, planes: [&Array; 2], weights: &[f64]) -> Vec<f64> {
    const C1: f64 = 0.01 * 0.01;
    const C2: f64 = 0.03 * 0.03;
    let [a, b] = planes.map(|plane| each([&tile.cut(plane)], |[value]| f64::from(value)));
    let squares = each([&a, &b], |[a, b]| a * a + b * b);
    let products = each([&a, &b], |[a, b]| a * b);
    let [a, b, squares, products] = [a, b, squares, products].map(|values| tile.both_ways(&values, weights));
    each([&a, &b, &squares, &products], |[a, b, squares, product]| {
        let means = a * a + b * b;
        (2.0 * a * b + C1) * (2.0 * (product - a * b) + C2) / ((means + C1) * (squares - means + C2))
    })
}
