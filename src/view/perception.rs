//! How different two pictures look: SSIM and NVIDIA's FLIP, as means and as maps.

use std::sync::Arc;

use flip_rs::{DEFAULT_PPD, HdrOptions, RgbImage};

use super::{Layer, LayerKind, Texel, ssim};
use crate::compare::{Accuracy, Metric};
use crate::data::Array;

/// A reference that passes its peak by this much is linear light, and no picture for a screen.
const BEYOND_A_SCREEN: f32 = 2.0;

/// One measure of two pictures.
#[derive(Clone)]
pub struct Perceived {
    pub mean: f64,
    /// 0 where they look alike, and 1 where they could not differ more.
    pub map: Layer,
}

impl Layer {
    /// Whether it is something that people look at.
    pub fn is_picture(&self) -> bool {
        self.cell == 1 && matches!(self.kind, LayerKind::Grey | LayerKind::Colour | LayerKind::Light)
    }

    /// One channel over the full scale.
    fn plane(&self, channel: usize) -> Vec<f32> {
        let value = |index| match self.texel(index) {
            Texel::Colour(bytes) => f32::from(bytes[channel]),
            Texel::Light(floats, _) => floats[channel],
            texel => texel.level(),
        };
        (0..self.rows() * self.columns()).map(|index| value(index) / self.range[1]).collect()
    }

    fn alpha(&self) -> Option<Vec<f32>> {
        (self.channels == 4).then(|| self.plane(3))
    }

    fn rgb(&self) -> Vec<f32> {
        let [r, g, b] = [0, 1, 2].map(|channel| self.plane(channel));
        r.into_iter().zip(g).zip(b).flat_map(|((r, g), b)| [r, g, b]).collect()
    }
}

/// Nothing for another metric, for what is no picture, or where a value is NaN or infinite.
pub fn perceive(metric: Metric, got: &Layer, want: &Layer) -> Option<Perceived> {
    if !want.is_picture() || got.texels.shape() != want.texels.shape() || want.texels.bytes().is_empty() {
        return None;
    }
    let (mean, map) = match metric {
        Metric::Ssim => dissimilarity(got, want),
        Metric::Flip => flip(got, want)?,
        Metric::MaxError | Metric::Psnr => return None,
    };
    let map = Arc::new(Array::collect(&[want.rows(), want.columns()], map));
    mean.is_finite().then(|| Perceived { mean, map: Layer::heat(&map, 1.0, 1) })
}

/// An alpha that is the same everywhere is measured apart from the colours, and the worse of the two counts.
fn dissimilarity(got: &Layer, want: &Layer) -> (f64, Vec<f32>) {
    let over = |channels: std::ops::Range<usize>| {
        let mut all = vec![0.0; want.rows() * want.columns()];
        for channel in channels.clone() {
            let map = ssim::map(&got.plane(channel), &want.plane(channel), want.columns());
            all.iter_mut().zip(map).for_each(|(sum, similarity)| *sum += similarity);
        }
        all.iter_mut().for_each(|sum| *sum /= channels.len() as f32);
        (ssim::mean(&all, want.columns()), all.into_iter().map(|similarity| 1.0 - similarity).collect())
    };
    let Some(alpha) = want.alpha().filter(|alpha| alpha.iter().all(|&value| value == alpha[0])) else {
        return over(0..want.channels);
    };
    let colours = over(0..3);
    if got.alpha() == Some(alpha) {
        return colours;
    }
    let opacity = over(3..4);
    if opacity.0 < colours.0 || opacity.0.is_nan() { opacity } else { colours }
}

/// FLIP knows no alpha. Where that differs, the pictures are also laid over black and over white, and
/// the worst of the three counts.
fn flip(got: &Layer, want: &Layer) -> Option<(f64, Vec<f32>)> {
    let mut worst = flip_of(want, [got, want].map(Layer::rgb))?;
    if let Some((got_alpha, want_alpha)) = got.alpha().zip(want.alpha()).filter(|(got, want)| got != want) {
        let opaque = want_alpha.iter().copied().fold(1.0, f32::max);
        for background in [0.0, 1.0] {
            let laid = |(layer, alpha): (&Layer, &[f32])| {
                let cover = alpha.iter().flat_map(|alpha| [(alpha / opaque).clamp(0.0, 1.0); 3]);
                let values = layer.rgb().into_iter().zip(cover);
                values.map(|(value, cover)| value * cover + background * (1.0 - cover)).collect()
            };
            let candidate = flip_of(want, [(got, &got_alpha[..]), (want, &want_alpha[..])].map(laid))?;
            if candidate.0 > worst.0 {
                worst = candidate;
            }
        }
    }
    Some(worst)
}

fn flip_of(want: &Layer, [got_rgb, want_rgb]: [Vec<f32>; 2]) -> Option<(f64, Vec<f32>)> {
    let is_light = want_rgb.iter().any(|&value| value > BEYOND_A_SCREEN);
    let most = if is_light { f32::MAX } else { 1.0 };
    let image = |mut rgb: Vec<f32>| {
        rgb.iter_mut().filter(|value| value.is_finite()).for_each(|value| *value = value.clamp(0.0, most));
        RgbImage::new(want.columns(), want.rows(), rgb).ok()
    };
    let (got, want) = (image(got_rgb)?, image(want_rgb)?);
    let map = if is_light {
        flip_rs::hdr_flip(&want, &got, HdrOptions::default()).ok()?.error_map.into_pixels()
    } else {
        flip_rs::ldr_flip(&want, &got, DEFAULT_PPD).ok()?.into_pixels()
    };
    Some((map.iter().map(|&error| f64::from(error)).sum::<f64>() / map.len() as f64, map))
}

/// Lowers `accuracy`'s SSIM and raises its FLIP to those of one more pair of pictures.
pub fn add_to(accuracy: &mut Accuracy, got: &Layer, want: &Layer) {
    let is_same = want.is_picture() && got.texels.bytes() == want.texels.bytes();
    let mean =
        |metric, perfect| if is_same { Some(perfect) } else { Some(perceive(metric, got, want)?.mean) };
    accuracy.ssim = accuracy.ssim.into_iter().chain(mean(Metric::Ssim, 1.0)).reduce(f64::min);
    accuracy.flip = accuracy.flip.into_iter().chain(mean(Metric::Flip, 0.0)).reduce(f64::max);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_flat_greys_have_the_ssim_of_their_means_and_nan_has_none() {
        let flat = |value: f32| Layer::grey(&Array::collect(&[12, 70], [value; 840]).into(), 2.0);
        let ssim = perceive(Metric::Ssim, &flat(1.0), &flat(0.5)).unwrap().mean;
        assert!((ssim - (0.25 + 1e-4) / (0.3125 + 1e-4)).abs() < 1e-6, "{ssim}");
        assert!(perceive(Metric::Flip, &flat(1.0), &flat(0.5)).unwrap().mean > 0.3);
        for metric in [Metric::Ssim, Metric::Flip] {
            assert!(perceive(metric, &flat(f32::NAN), &flat(0.5)).is_none());
        }
    }
}
