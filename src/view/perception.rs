//! How different two pictures look: SSIM and NVIDIA's FLIP, as means and as maps.

use std::sync::Arc;

use super::{Layer, LayerKind, flip, ssim, tiles};
use crate::compare::{Accuracy, Metric};
use crate::data::Array;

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

    /// Each channel over the full scale. Two channels get a black third, as they are shown.
    fn planes(&self) -> Planes {
        let (texels, peak) = (&self.texels, self.range[1]);
        let shape = &texels.shape()[..2];
        let plane = |channel: usize| match self.kind {
            LayerKind::Colour => {
                texels.map(shape, |word: u32| f32::from((u32::from_le(word) >> (8 * channel)) as u8) / peak)
            }
            LayerKind::Light => texels.map(shape, |floats: [f32; 4]| floats[channel % 4] / peak),
            _ => texels.map(shape, |level: f32| level / peak),
        };
        let count = if self.kind == LayerKind::Grey { 1 } else { 3 };
        Planes {
            colours: (0..count).map(plane).collect(),
            alpha: (self.channels == 4).then(|| plane(3)),
            channels: self.channels,
        }
    }
}

struct Planes {
    colours: Vec<Array>,
    alpha: Option<Array>,
    /// How many the output has.
    channels: usize,
}

/// Nothing for another metric, for what is no picture, or where a value is NaN or infinite.
pub fn perceive(metric: Metric, got: &Layer, want: &Layer) -> Option<Perceived> {
    if !want.is_picture() || got.texels.shape() != want.texels.shape() || want.texels.bytes().is_empty() {
        return None;
    }
    let [got, want] = &[got.planes(), want.planes()];
    let (mean, map) = match metric {
        Metric::Ssim => dissimilarity(got, want),
        Metric::Flip => flip(got, want)?,
        Metric::MaxError | Metric::Psnr | Metric::Flicker => return None,
    };
    mean.is_finite().then(|| Perceived { mean, map: Layer::heat(&Arc::new(map), 1.0, 1) })
}

/// An alpha that is the same everywhere is measured apart from the colours, and the worse of the two counts.
fn dissimilarity(got: &Planes, want: &Planes) -> (f64, Array) {
    let count = want.colours.len().min(want.channels);
    let colours = || ssim::compare(&got.colours[..count], &want.colours[..count]);
    let Some((got_alpha, want_alpha)) = got.alpha.as_ref().zip(want.alpha.as_ref()) else { return colours() };
    if want_alpha.values::<f32>().windows(2).any(|pair| pair[0] != pair[1]) {
        let [got, want] =
            [got, want].map(|planes| Vec::from_iter(planes.colours.iter().chain(&planes.alpha).cloned()));
        return ssim::compare(&got, &want);
    }
    let colours = colours();
    if got_alpha.values::<f32>() == want_alpha.values::<f32>() {
        return colours;
    }
    let opacity = ssim::compare(got.alpha.as_slice(), want.alpha.as_slice());
    if opacity.0 < colours.0 || opacity.0.is_nan() { opacity } else { colours }
}

/// FLIP knows no alpha. Where that differs, the pictures are also laid over black and over white, and
/// the worst of the three counts.
fn flip(got: &Planes, want: &Planes) -> Option<(f64, Array)> {
    let compare = |got: &[Array], want: &[Array]| flip::map(got, want).map(|map| (tiles::mean(&map, 0), map));
    let mut worst = compare(&got.colours, &want.colours)?;
    if let [Some(got_alpha), Some(want_alpha)] =
        [got, want].map(|planes| Some(planes.alpha.as_ref()?.values::<f32>()))
        && got_alpha != want_alpha
    {
        let opaque = want_alpha.iter().copied().fold(1.0, f32::max);
        for background in [0.0, 1.0] {
            let laid = |planes: &Planes, alpha: &[f32]| {
                let over = |(&value, &alpha): (&f32, &f32)| {
                    let cover = (alpha / opaque).clamp(0.0, 1.0);
                    value * cover + background * (1.0 - cover)
                };
                let plane =
                    |plane: &Array| Array::collect(plane.shape(), plane.values().iter().zip(alpha).map(over));
                Vec::from_iter(planes.colours.iter().map(plane))
            };
            let candidate = compare(&laid(got, got_alpha), &laid(want, want_alpha))?;
            if candidate.0 > worst.0 {
                worst = candidate;
            }
        }
    }
    Some(worst)
}

/// Lowers `accuracy`'s SSIM, or raises its FLIP, to that of one more pair of pictures.
pub fn add_to(accuracy: &mut Accuracy, metric: Metric, [got, want]: &[Layer; 2]) {
    let is_same = want.is_picture() && got.texels.bytes() == want.texels.bytes();
    let mean = |perfect| if is_same { Some(perfect) } else { Some(perceive(metric, got, want)?.mean) };
    match metric {
        Metric::Ssim => accuracy.ssim = accuracy.ssim.into_iter().chain(mean(1.0)).reduce(f64::min),
        _ => accuracy.flip = accuracy.flip.into_iter().chain(mean(0.0)).reduce(f64::max),
    }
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
