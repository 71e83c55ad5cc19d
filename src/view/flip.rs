//! NVIDIA's FLIP, at its default of 67 pixels a degree.
//!
//! It is from Andersson and others, "FLIP: A Difference Evaluator for Alternating Images" (2020), and "Visualizing
//! Errors in Rendered High Dynamic Range Images" (2021). Both pictures are blurred as the eye blurs them, and their
//! colours are compared in L*a*b*. That difference is then raised where their edges or points differ.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, PI};
use std::sync::LazyLock;

use super::tiles::{self, Tile, each};
use crate::data::Array;

const PIXELS_A_DEGREE: f32 = 3840.0 * PI / 180.0;
/// Three standard deviations of the widest blur.
const MARGIN: usize = 10;
/// A reference that passes its peak by this much is linear light, and no picture for a screen.
const BEYOND_A_SCREEN: f32 = 2.0;
const MOST_EXPOSURES: f32 = 128.0;

/// From linear RGB to XYZ, in which white is 1 on each axis.
const TO_XYZ: [[f32; 3]; 3] = [
    [0.433_895_38, 0.376_242_37, 0.189_862_24],
    [0.212_636_83, 0.715_182_96, 0.072_180_2],
    [0.017_752_424, 0.109_465_63, 0.872_781_93],
];
const TO_RGB: [[f32; 3]; 3] = [
    [3.080_342, -1.537_398_9, -0.542_943],
    [-0.921_178_4, 1.875_93, 0.045_248_41],
    [0.052_881_293, -0.204_011_2, 1.151_13],
];
/// The ACES tone curve is the quotient of two quadratics. These are their terms, from the square down.
const ACES: [[f32; 3]; 2] = [[0.6 * 0.6 * 2.51, 0.6 * 0.03, 0.0], [0.6 * 0.6 * 2.43, 0.6 * 0.59, 0.14]];

/// The error at each pixel, from 0 to 1. A picture is one plane of grey or three of colours, whose full scale is 1.
/// Nothing if a value is NaN or infinite, or if the light spans too many stops.
pub fn map(got: &[Array], want: &[Array]) -> Option<Array> {
    if [got, want].iter().any(|planes| has_any(planes, |value| !value.is_finite())) {
        return None;
    }
    let is_light = has_any(want, |value| value > BEYOND_A_SCREEN);
    let exposures = if is_light { exposures(want)? } else { Vec::new() };
    Some(tiles::map(want[0].shape(), MARGIN, |tile| {
        let pictures = [got, want].map(|planes| Vec::from_iter(planes.iter().map(|plane| tile.cut(plane))));
        let on_a_screen = |linear: &dyn Fn(&Vec<f32>) -> Vec<f32>| {
            errors(tile, pictures.each_ref().map(|planes| planes.iter().map(linear).collect()))
        };
        let exposed = exposures.iter().map(|&gain| on_a_screen(&|values| tone_mapped(values, gain)));
        let worst = exposed.reduce(|worst, errors| each([&worst, &errors], |[a, b]| a.max(b)));
        worst.unwrap_or_else(|| on_a_screen(&|values| from_srgb(values)))
    }))
}

fn has_any(planes: &[Array], is: impl Fn(f32) -> bool) -> bool {
    planes.iter().any(|plane| plane.values().iter().fold(false, |has, &value| has | is(value)))
}

/// Gains about a stop apart, from the one that shows the brightest pixel to the one that shows the median.
fn exposures(planes: &[Array]) -> Option<Vec<f32>> {
    let rgb = [0, 1, 2].map(|channel| planes[channel % planes.len()].values::<f32>());
    let mut levels = each(rgb, |rgb| dot([0.2126, 0.7152, 0.0722], rgb.map(|value| value.max(0.0))));
    let brightest = levels.iter().copied().fold(0.0, f32::max);
    let middle = levels.len() / 2;
    let median = levels.select_nth_unstable_by(middle, f32::total_cmp).1.max(f32::EPSILON);
    // The light that the tone curve takes to 85% of white.
    let [a, b, c] = [0, 1, 2].map(|term| ACES[0][term] - 0.85 * ACES[1][term]);
    let nearly_white = ((b * b - 4.0 * a * c).sqrt() - b) / (2.0 * a);
    let stops = (brightest / median).log2();
    let count = stops.ceil().max(2.0);
    let gain = |index: usize| nearly_white / brightest * (index as f32 * stops / (count - 1.0)).exp2();
    (count <= MOST_EXPOSURES).then(|| (0..count as usize).map(gain).collect())
}

fn tone_mapped(light: &[f32], gain: f32) -> Vec<f32> {
    each(
        [light],
        #[inline(always)]
        move |[light]| {
            // The curve is past white long before this limit, which keeps the square finite.
            let exposed = (light * gain).clamp(0.0, 1e6);
            let powers = [exposed * exposed, exposed, 1.0];
            (dot(ACES[0], powers) / dot(ACES[1], powers)).min(1.0)
        },
    )
}

fn from_srgb(values: &[f32]) -> Vec<f32> {
    each(
        [values],
        #[inline(always)]
        |[value]| {
            let value = value.clamp(0.0, 1.0);
            let curved = power((value + 0.055) * (1.0 / 1.055), 2.4);
            if value <= 0.04045 { value * (1.0 / 12.92) } else { curved }
        },
    )
}

/// The errors between two pictures in linear light from 0 to 1.
fn errors(tile: &Tile, pictures: [Vec<Vec<f32>>; 2]) -> Vec<f32> {
    let [got, want] = pictures.map(|planes| Seen::of(tile, planes));
    let hue = match (&got.hue, &want.hue) {
        (Some([a, b]), Some([right_a, right_b])) => {
            each([a, b, right_a, right_b], |[a, b, right_a, right_b]| length(a - right_a, b - right_b))
        }
        _ => vec![0.0; got.lightness.len()],
    };
    let colour = each([&got.lightness, &want.lightness, &hue], |[own, right, hue]| (own - right).abs() + hue);
    let feature = each([&got.edges, &want.edges, &got.points, &want.points], |[a, b, c, d]| {
        (FRAC_1_SQRT_2 * (a - b).abs().max((c - d).abs())).sqrt()
    });
    // The first 40% of the largest difference takes 95% of the scale.
    let largest = EYE.largest_difference;
    each(
        [&colour, &feature],
        #[inline(always)]
        move |[colour, feature]| {
            let share = power(colour, 0.7) / largest;
            power((share * (0.95 / 0.4)).min(0.95 + (share - 0.4) * (0.05 / 0.6)), 1.0 - feature)
        },
    )
}

/// What the eye makes of one picture.
struct Seen {
    lightness: Vec<f32>,
    /// a* and b*, weakened where it is dark. Grey has none.
    hue: Option<[Vec<f32>; 2]>,
    edges: Vec<f32>,
    points: Vec<f32>,
}

impl Seen {
    fn of(tile: &Tile, mut planes: Vec<Vec<f32>>) -> Self {
        let Eye { blurs, smooth, slope, curvature, .. } = &*EYE;
        let (luminance, lightness, hue);
        if let [r, g, b] = &planes[..] {
            let [x, y, z] = TO_XYZ.map(|row| each([r, g, b], move |rgb| dot(row, rgb)));
            let red = tile.both_ways(&each([&x, &y], |[x, y]| x - y), &blurs[1]);
            let blue = each([&y, &z], |[y, z]| z - y);
            let [wide, narrow] = [2, 3].map(|blur| tile.both_ways(&blue, &blurs[blur]));
            let blurred = [&tile.both_ways(&y, &blurs[0])[..], &red, &wide, &narrow];
            let [r, g, b] = TO_RGB.map(|row| {
                each(blurred, move |[y, red, wide, narrow]| {
                    dot(row, [y + red, y, y + wide + narrow]).clamp(0.0, 1.0)
                })
            });
            let roots = TO_XYZ.map(|row| lab_curve(&each([&r, &g, &b], move |rgb| dot(row, rgb))));
            let [x_root, y_root, z_root] = roots.each_ref().map(Vec::as_slice);
            let light = each([y_root], |[root]| lightness_of(root));
            let a = each([&light, x_root, y_root], |[light, x, y]| 5.0 * light * (x - y));
            let b = each([&light, y_root, z_root], |[light, y, z]| 2.0 * light * (y - z));
            (luminance, lightness, hue) = (y, light, Some([a, b]));
        } else {
            luminance = planes.remove(0);
            lightness =
                each([&lab_curve(&tile.both_ways(&luminance, &blurs[0]))], |[root]| lightness_of(root));
            hue = None;
        }
        let smoothed = tile.across(&luminance, smooth);
        let [edges, points] = [slope, curvature].map(|detector| {
            let across = tile.down(&tile.across(&luminance, detector), smooth);
            each([&across, &tile.down(&smoothed, detector)], |[across, down]| length(across, down))
        });
        Self { lightness, hue, edges, points }
    }
}

/// The filters of the model.
struct Eye {
    /// For luminance, for red against green, and two for blue against yellow that are added.
    blurs: [Vec<f32>; 4],
    smooth: Vec<f32>,
    slope: Vec<f32>,
    curvature: Vec<f32>,
    /// That between green and blue.
    largest_difference: f32,
}

static EYE: LazyLock<Eye> = LazyLock::new(|| {
    let taps = |radius: i32, weight: &dyn Fn(f32) -> f32| {
        Vec::from_iter((-radius..=radius).map(|at| weight(at as f32)))
    };
    let scaled =
        |weights: &Vec<f32>, divisor: f32| Vec::from_iter(weights.iter().map(|weight| weight / divisor));
    let sum = |weights: &Vec<f32>| weights.iter().sum::<f32>();
    let bell = |radius, height: f32, breadth: f32| {
        let height = (height * (PI / breadth).sqrt()).sqrt();
        taps(radius, &|at| height * (-(PI * at / PIXELS_A_DEGREE).powi(2) / breadth).exp())
    };
    // Beyond six pixels, the weights of the first two are lost in an f32's rounding.
    let blurs = [bell(6, 1.0, 0.0047), bell(6, 1.0, 0.0053), bell(10, 34.1, 0.04), bell(10, 13.5, 0.025)];
    let blue = sum(&blurs[2]).hypot(sum(&blurs[3]));
    let divisors = [sum(&blurs[0]), sum(&blurs[1]), blue, blue];

    let sigma = 0.041 * PIXELS_A_DEGREE;
    let gaussian = |at: f32| (-0.5 * (at / sigma).powi(2)).exp();
    // The positive weights add up to 1, and the negative ones to -1.
    let balanced = |weights: Vec<f32>| {
        let of_its_sign =
            |own: f32| weights.iter().filter(|&&other| (other > 0.0) == (own > 0.0)).sum::<f32>();
        weights.iter().map(|&weight| weight / of_its_sign(weight).abs()).collect()
    };
    let [green, blue] = [1, 2].map(|primary| {
        let roots = lab_curve(&TO_XYZ.map(|row| row[primary]));
        let lightness = lightness_of(roots[1]);
        [lightness, 5.0 * lightness * (roots[0] - roots[1]), 2.0 * lightness * (roots[1] - roots[2])]
    });
    Eye {
        blurs: std::array::from_fn(|index| scaled(&blurs[index], divisors[index])),
        smooth: balanced(taps(9, &gaussian)),
        slope: balanced(taps(9, &|at| -at * gaussian(at))),
        curvature: balanced(taps(9, &|at| ((at / sigma).powi(2) - 1.0) * gaussian(at))),
        largest_difference: (green[0] - blue[0] + length(green[1] - blue[1], green[2] - blue[2])).powf(0.7),
    }
});

/// The cube root of L*a*b*, which is a straight line near black.
fn lab_curve(values: &[f32]) -> Vec<f32> {
    const KNEE: f32 = 6.0 / 29.0;
    each(
        [values],
        #[inline(always)]
        |[value]| {
            let root = power(value, 1.0 / 3.0);
            if value > KNEE * KNEE * KNEE { root } else { value * (1.0 / (3.0 * KNEE * KNEE)) + 4.0 / 29.0 }
        },
    )
}

#[inline(always)]
fn lightness_of(root: f32) -> f32 {
    116.0 * root - 16.0
}

#[inline(always)]
fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
fn length(x: f32, y: f32) -> f32 {
    (x * x + y * y).sqrt()
}

/// `powf` to about a millionth, in a form that is vectorised. A base of zero or less gives zero.
#[inline(always)]
fn power(base: f32, exponent: f32) -> f32 {
    // The base is a power of two times a number near 1, whose logarithm is a short series.
    let twos = (base.to_bits() as i32).wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let rest = f32::from_bits(base.to_bits().wrapping_sub((twos << 23) as u32));
    let ratio = (rest - 1.0) / (rest + 1.0);
    let square = ratio * ratio;
    let series = 1.0 + square * (1.0 / 3.0 + square * (1.0 / 5.0 + square * (1.0 / 7.0)));
    let logarithm = (exponent * (twos as f32 + 2.0 / LN_2 * ratio * series)).max(-126.0);
    // Adding this rounds to a whole number, which is then in the sum's lowest bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let rounded = logarithm + ROUNDER;
    let x = (logarithm - (rounded - ROUNDER)) * LN_2;
    let high = 1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0)));
    let grown = 1.0 + x * (1.0 + x * (0.5 + x * high));
    let result = f32::from_bits(grown.to_bits().wrapping_add(rounded.to_bits() << 23));
    if base >= f32::MIN_POSITIVE { result } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use flip_rs::{DEFAULT_PPD, HdrOptions, RgbImage, hdr_flip, ldr_flip};

    use super::*;

    #[test]
    fn every_pixel_is_that_of_a_port_of_nvidias_code() {
        let random = &mut fastrand::Rng::with_seed(1);
        // One pixel, thin pictures, and more than a tile each way.
        for (shape, channels, peak) in [
            ([1, 1], 3, 1.0),
            ([3, 40], 1, 1.0),
            ([90, 7], 3, 1.5),
            ([75, 260], 3, 1.0),
            ([75, 260], 1, 1.0),
            ([30, 50], 3, 40.0),
            ([30, 50], 1, 9.0),
        ] {
            let mut picture = || {
                let mut plane =
                    |_| Array::collect(&shape, std::iter::repeat_with(|| peak * random.f32().powi(3)));
                Vec::from_iter((0..channels).map(&mut plane))
            };
            let [got, want] = [picture(), picture()];
            let [test, reference] = [&got, &want].map(|planes| {
                let values =
                    (0..3 * shape[0] * shape[1]).map(|at| planes[at % 3 % channels].values::<f32>()[at / 3]);
                RgbImage::new(shape[1], shape[0], values.collect()).unwrap()
            });
            let theirs = if peak > BEYOND_A_SCREEN {
                hdr_flip(&reference, &test, HdrOptions::default()).unwrap().error_map
            } else {
                ldr_flip(&reference, &test, DEFAULT_PPD).unwrap()
            };
            let ours = map(&got, &want).unwrap();
            let gaps = ours.values::<f32>().iter().zip(theirs.pixels()).map(|(a, b)| (a - b).abs());
            let [largest, mean] =
                [gaps.clone().fold(0.0, f32::max), gaps.sum::<f32>() / theirs.pixels().len() as f32];
            assert!(largest < 1e-3 && mean < 1e-5, "{shape:?}, {channels}, {peak}: {largest}, {mean}");
            assert_eq!(tiles::mean(&map(&want, &want).unwrap(), 0), 0.0);
        }
    }
}
