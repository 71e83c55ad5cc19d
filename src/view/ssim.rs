//! Wang's structural similarity: a Gaussian window of σ 1.5, and the population's covariance.

use rayon::prelude::*;

const SIGMA: f64 = 1.5;
/// The window is cut off at 3.5 σ. Nearer to the edge than this, no value counts towards the mean.
const RADIUS: usize = 5;
const TAPS: usize = 2 * RADIUS + 1;
/// Rows that one thread takes at a time.
const BAND: usize = 64;

fn weights() -> [f64; TAPS] {
    let bell: [f64; TAPS] =
        std::array::from_fn(|tap| (-0.5 * ((tap as f64 - RADIUS as f64) / SIGMA).powi(2)).exp());
    bell.map(|weight| weight / bell.iter().sum::<f64>())
}

/// The similarity at each pixel of two planes of `width` columns, whose full scale is 1.
pub fn map(got: &[f32], want: &[f32], width: usize) -> Vec<f32> {
    let height = got.len() / width;
    let weights = weights();
    let near = |at: usize, tap: usize, length: usize| (at + tap).saturating_sub(RADIUS).min(length - 1);
    // The means of a, b, a² + b² and ab.
    let across = |y: usize| -> Vec<[f64; 4]> {
        let moments = |x: usize| {
            let [a, b] = [got, want].map(|plane| f64::from(plane[y * width + near(x, 0, width)]));
            [a, b, a * a + b * b, a * b]
        };
        let padded: Vec<_> = (0..width + 2 * RADIUS).map(moments).collect();
        padded.windows(TAPS).map(|window| weighted(&weights, |tap| window[tap])).collect()
    };
    let mut map = vec![0.0; got.len()];
    map.par_chunks_mut(BAND * width).enumerate().for_each(|(band, out)| {
        let rows: Vec<_> =
            (0..out.len() / width + 2 * RADIUS).map(|row| across(near(band * BAND, row, height))).collect();
        for (out, rows) in out.chunks_mut(width).zip(rows.windows(TAPS)) {
            for (x, out) in out.iter_mut().enumerate() {
                *out = similarity(weighted(&weights, |tap| rows[tap][x])) as f32;
            }
        }
    });
    map
}

#[inline]
fn weighted(weights: &[f64; TAPS], at: impl Fn(usize) -> [f64; 4]) -> [f64; 4] {
    (0..TAPS).fold([0.0; 4], |sums, tap| {
        let values = at(tap);
        std::array::from_fn(|moment| sums[moment] + weights[tap] * values[moment])
    })
}

fn similarity([a, b, squares, product]: [f64; 4]) -> f64 {
    const C1: f64 = 0.01 * 0.01;
    const C2: f64 = 0.03 * 0.03;
    let means = a * a + b * b;
    (2.0 * a * b + C1) * (2.0 * (product - a * b) + C2) / ((means + C1) * (squares - means + C2))
}

/// Over the pixels whose window lies inside the picture; over all of one too small to have any.
pub fn mean(map: &[f32], width: usize) -> f64 {
    let height = map.len() / width;
    let margin = if width.min(height) >= TAPS { RADIUS } else { 0 };
    let rows = map.chunks(width).take(height - margin).skip(margin);
    let sum: f64 = rows.flat_map(|row| &row[margin..width - margin]).map(|&value| f64::from(value)).sum();
    sum / ((width - 2 * margin) * (height - 2 * margin)) as f64
}
