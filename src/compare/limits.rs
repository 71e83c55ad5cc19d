//! How much accuracy may be given up: a variant's own promise, or the user's budget.

use serde::{Deserialize, Serialize};

use super::Accuracy;
use crate::error::{Error, Result, invalid};
use crate::measure::format;

/// One way to put a number on an output's errors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Metric {
    #[default]
    MaxError,
    Psnr,
    Ssim,
    Flip,
}

impl Metric {
    pub const ALL: [Self; 4] = [Self::MaxError, Self::Psnr, Self::Ssim, Self::Flip];

    /// Its name in manifests and flags.
    pub fn key(self) -> &'static str {
        ["max_error", "psnr", "ssim", "flip"][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["largest error", "PSNR", "SSIM", "FLIP"][self as usize]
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
        }
    }

    /// A value as an error: 0 for none, and twice as large for errors twice as large.
    pub fn as_error(self, value: f64) -> f64 {
        match self {
            Self::MaxError | Self::Flip => value,
            Self::Psnr => 10f64.powf(-value / 20.0),
            Self::Ssim => (1.0 - value).max(0.0).sqrt(),
        }
    }

    pub fn text(self, value: f64) -> String {
        match self {
            Self::MaxError | Self::Flip => format::number(value),
            Self::Psnr => format!("{} dB", format::number(value)),
            // Rounded down, so that it never seems to meet a limit that it misses.
            Self::Ssim => format!("{:.4}", (value * 1e4 + 1e-9).floor() / 1e4),
        }
    }
}

/// The most for the largest error and FLIP, and the least for PSNR and SSIM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_error: Option<f64>,
    pub psnr: Option<f64>,
    pub ssim: Option<f64>,
    pub flip: Option<f64>,
}

impl Limits {
    pub fn with(mut self, metric: Metric, limit: f64) -> Self {
        *[&mut self.max_error, &mut self.psnr, &mut self.ssim, &mut self.flip][metric as usize] = Some(limit);
        self
    }

    pub fn stated(self) -> impl Iterator<Item = (Metric, f64)> {
        let limits = Metric::ALL.into_iter().zip([self.max_error, self.psnr, self.ssim, self.flip]);
        limits.filter_map(|(metric, limit)| Some((metric, limit?)))
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether they take a look at the picture, which is slow.
    pub fn are_perceptual(self) -> bool {
        self.ssim.or(self.flip).is_some()
    }

    pub fn without_perception(self) -> Self {
        Self { ssim: None, flip: None, ..self }
    }

    /// Refuses a limit that no output could be measured against.
    pub fn vetted(self) -> Result<Self> {
        for (metric, limit) in self.stated() {
            let is_share = matches!(metric, Metric::Ssim | Metric::Flip);
            if !(0.0..=if is_share { 1.0 } else { f64::MAX }).contains(&limit) {
                let range = if is_share { "0 to 1" } else { "0 or more" };
                return Err(invalid!("{} is a number, {range}", metric.key()));
            }
        }
        Ok(self)
    }

    /// Reads `KEY=VALUE`.
    pub fn parse_one(text: &str) -> Result<(Metric, f64)> {
        let (key, value) = text.split_once('=').ok_or_else(|| invalid!("write it like psnr=45"))?;
        let metric = Metric::ALL
            .into_iter()
            .find(|metric| metric.key() == key.trim().to_lowercase().replace('-', "_"));
        let metric = metric.ok_or_else(|| Error::unknown("measure", key, Metric::ALL.map(Metric::key)))?;
        let limit = value.trim().parse().map_err(|_| invalid!("`{value}` is no number"))?;
        Self::default().with(metric, limit).vetted().map(|_| (metric, limit))
    }

    /// The first that `accuracy` is outside of, by more than `leeway` times. `whose` names the limits.
    pub fn broken_by(self, accuracy: &Accuracy, leeway: f64, whose: &str) -> Option<String> {
        self.stated().find_map(|(metric, limit)| {
            let Some(value) = metric.of(accuracy) else {
                return Some(format!("it has no {} to hold against {whose}", metric.name()));
            };
            let side = if matches!(metric, Metric::MaxError | Metric::Flip) { "over" } else { "under" };
            let name = if metric == Metric::MaxError { "error" } else { metric.name() };
            (metric.as_error(value) > leeway * metric.as_error(limit)).then(|| {
                format!("its {name} of {} is {side} {whose} of {}", metric.text(value), metric.text(limit))
            })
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
