//! How much accuracy may be given up: a variant's own promise, or the user's budget.

use serde::{Deserialize, Serialize};

use super::Accuracy;
use crate::error::{Error, Result, invalid};
use crate::measure::format;

/// One way to put a number on an output's errors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The largest difference of any value.
    #[default]
    MaxError,
    /// The peak over the RMSE, in dB.
    Psnr,
    /// Structural similarity, of pictures.
    Ssim,
    /// NVIDIA's measure of the difference that people see, of pictures.
    Flip,
    /// The RMS error of the change since the frame before.
    Flicker,
}

impl Metric {
    pub(crate) const ALL: [Self; 5] = [Self::MaxError, Self::Psnr, Self::Ssim, Self::Flip, Self::Flicker];
    /// These take a look at the picture, which is slow.
    pub(crate) const PERCEPTUAL: [Self; 2] = [Self::Ssim, Self::Flip];

    /// Its name in manifests and flags.
    pub fn key(self) -> &'static str {
        ["max_error", "psnr", "ssim", "flip", "flicker"][self as usize]
    }

    /// Its name in a sentence.
    pub fn name(self) -> &'static str {
        ["largest error", "PSNR", "SSIM", "FLIP", "flicker"][self as usize]
    }

    /// Nothing where it has not been worked out.
    pub fn of(self, accuracy: &Accuracy) -> Option<f64> {
        let is_broken = accuracy.non_finite > 0;
        match self {
            Self::MaxError => Some(accuracy.largest()),
            Self::Psnr if is_broken => Some(f64::NEG_INFINITY),
            Self::Psnr => accuracy.psnr.or((accuracy.differing == 0).then_some(f64::INFINITY)),
            Self::Ssim => accuracy.ssim,
            Self::Flip => accuracy.flip,
            Self::Flicker if is_broken => Some(f64::INFINITY),
            Self::Flicker => accuracy.flicker.or((accuracy.differing == 0).then_some(0.0)),
        }
    }

    /// Its mean over the frames. That of a single frame is its value.
    pub fn mean_of(self, accuracy: &Accuracy) -> Option<f64> {
        let Accuracy { mean_max_error, mean_psnr, mean_ssim, mean_flip, mean_flicker, .. } = *accuracy;
        let mean = [mean_max_error, mean_psnr, mean_ssim, mean_flip, mean_flicker][self as usize];
        if accuracy.non_finite == 0 && mean.is_some() { mean } else { self.of(accuracy) }
    }

    /// A value as an error: 0 for none, and twice as large for errors twice as large.
    pub fn as_error(self, value: f64) -> f64 {
        match self {
            Self::MaxError | Self::Flip | Self::Flicker => value,
            Self::Psnr => 10f64.powf(-value / 20.0),
            Self::Ssim => (1.0 - value).max(0.0).sqrt(),
        }
    }

    /// A value with its unit.
    pub fn text(self, value: f64) -> String {
        match self {
            Self::MaxError | Self::Flip | Self::Flicker => format::number(value),
            Self::Psnr => format!("{} dB", format::number(value)),
            // Rounded down, so that it never seems to meet a limit that it misses.
            Self::Ssim => format!("{:.4}", (value * 1e4 + 1e-9).floor() / 1e4),
        }
    }
}

impl std::str::FromStr for Metric {
    type Err = Error;

    fn from_str(key: &str) -> Result<Self> {
        let found =
            Self::ALL.into_iter().find(|metric| metric.key() == key.trim().to_lowercase().replace('-', "_"));
        found.ok_or_else(|| Error::unknown("measure", key, Self::ALL.map(Self::key)))
    }
}

/// What a limit is on: a measure on every frame, or its mean over them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limited {
    pub metric: Metric,
    pub is_mean: bool,
}

impl From<Metric> for Limited {
    fn from(metric: Metric) -> Self {
        Self { metric, is_mean: false }
    }
}

impl Limited {
    /// Its name in manifests and flags.
    pub fn key(self) -> String {
        format!("{}{}", if self.is_mean { "mean_" } else { "" }, self.metric.key())
    }

    /// Whether it can be told from one frame of a clip.
    fn is_of_one_frame(self) -> bool {
        !self.is_mean && self.metric != Metric::Flicker
    }
}

/// The least for PSNR and SSIM, and the most for the others. A limit holds on every frame, unless it is on a mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_error: Option<f64>,
    pub psnr: Option<f64>,
    pub ssim: Option<f64>,
    pub flip: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flicker: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_max_error: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_psnr: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_ssim: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_flip: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_flicker: Option<f64>,
}

impl Limits {
    fn slot(&mut self, Limited { metric, is_mean }: Limited) -> &mut Option<f64> {
        let [on_each, on_the_mean] = match metric {
            Metric::MaxError => [&mut self.max_error, &mut self.mean_max_error],
            Metric::Psnr => [&mut self.psnr, &mut self.mean_psnr],
            Metric::Ssim => [&mut self.ssim, &mut self.mean_ssim],
            Metric::Flip => [&mut self.flip, &mut self.mean_flip],
            Metric::Flicker => [&mut self.flicker, &mut self.mean_flicker],
        };
        if is_mean { on_the_mean } else { on_each }
    }

    pub fn with(mut self, limited: impl Into<Limited>, limit: f64) -> Self {
        *self.slot(limited.into()) = Some(limit);
        self
    }

    pub fn stated(mut self) -> impl Iterator<Item = (Limited, f64)> {
        let all = [false, true]
            .into_iter()
            .flat_map(|is_mean| Metric::ALL.map(|metric| Limited { metric, is_mean }));
        all.filter_map(move |limited| Some((limited, (*self.slot(limited))?)))
    }

    /// Those of the limits that `keeps` picks.
    pub fn only(self, keeps: impl Fn(Limited) -> bool) -> Self {
        let kept = self.stated().filter(|&(limited, _)| keeps(limited));
        kept.fold(Self::default(), |limits, (limited, limit)| limits.with(limited, limit))
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn mention(self, metric: Metric) -> bool {
        self.stated().any(|(limited, _)| limited.metric == metric)
    }

    pub fn are_perceptual(self) -> bool {
        Metric::PERCEPTUAL.into_iter().any(|metric| self.mention(metric))
    }

    pub fn without_perception(self) -> Self {
        self.only(|limited| !Metric::PERCEPTUAL.contains(&limited.metric))
    }

    /// Those that one frame of a clip can be held to.
    pub fn on_one_frame(self) -> Self {
        self.only(Limited::is_of_one_frame)
    }

    /// Those that are left for when all frames have been seen.
    pub fn on_the_whole(self) -> Self {
        self.only(|limited| !limited.is_of_one_frame())
    }

    /// Refuses a limit that no output could be measured against.
    pub fn vetted(self) -> Result<Self> {
        for (limited, limit) in self.stated() {
            let is_share = Metric::PERCEPTUAL.contains(&limited.metric);
            if !(0.0..=if is_share { 1.0 } else { f64::MAX }).contains(&limit) {
                let range = if is_share { "0 to 1" } else { "0 or more" };
                return Err(invalid!("{} is a number, {range}", limited.key()));
            }
        }
        Ok(self)
    }

    /// Reads `KEY=VALUE`.
    pub fn parse_one(text: &str) -> Result<(Limited, f64)> {
        let (key, value) = text.split_once('=').ok_or_else(|| invalid!("write it like psnr=45"))?;
        let key = key.trim().to_lowercase().replace('-', "_");
        let of_the_mean = key.strip_prefix("mean_");
        let limited =
            Limited { metric: of_the_mean.unwrap_or(&key).parse()?, is_mean: of_the_mean.is_some() };
        let limit = value.trim().parse().map_err(|_| invalid!("`{value}` is no number"))?;
        Self::default().with(limited, limit).vetted().map(|_| (limited, limit))
    }

    /// The first that `accuracy` is outside of, by more than `leeway` times. `whose` names the limits.
    pub fn broken_by(self, accuracy: &Accuracy, leeway: f64, whose: &str) -> Option<String> {
        self.stated().find_map(|(Limited { metric, is_mean }, limit)| {
            let Some(value) = (if is_mean { metric.mean_of(accuracy) } else { metric.of(accuracy) }) else {
                let why =
                    if metric == Metric::Flicker { ", since that takes two frames in a row" } else { "" };
                return Some(format!("it has no {} to hold against {whose}{why}", metric.name()));
            };
            if metric.as_error(value) <= leeway * metric.as_error(limit) {
                return None;
            }
            let side = if matches!(metric, Metric::Psnr | Metric::Ssim) { "under" } else { "over" };
            let figure = match metric {
                _ if is_mean => format!("mean {} of {}", metric.name(), metric.text(value)),
                Metric::MaxError => {
                    format!("error of {}{}", metric.text(value), accuracy.where_worst(metric))
                }
                _ => format!("{} of {}{}", metric.name(), metric.text(value), accuracy.where_worst(metric)),
            };
            Some(format!("its {figure} is {side} {whose} of {}", metric.text(limit)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_holds_on_its_own_side() {
        let accuracy = Accuracy {
            max_error: 3.0,
            psnr: Some(40.0),
            ssim: Some(0.98),
            flip: Some(0.05),
            differing: 1,
            ..Accuracy::default()
        };
        let broken = |text: &str| {
            let (metric, limit) = Limits::parse_one(text).unwrap();
            Limits::default().with(metric, limit).broken_by(&accuracy, 1.0, "the budget")
        };
        assert_eq!(["max_error=3", "psnr=40", "ssim=0.98", "flip=0.05"].map(broken), [const { None }; 4]);
        assert!(["max-error=2.9", "psnr=40.1", "flip=0.04"].map(broken).iter().all(Option::is_some));
        assert_eq!(broken("ssim=0.99").unwrap(), "its SSIM of 0.9800 is under the budget of 0.9900");
        assert!(["ssim=99", "psnr=nan", "mse=1", "psnr"].map(Limits::parse_one).iter().all(Result::is_err));
    }
}
