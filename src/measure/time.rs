//! A length of time, with its unit in its type.

use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::time::Duration;

use super::format;

/// Unlike a [`Duration`], it can be a fraction of a nanosecond, as one call of a batch is, and negative,
/// as the difference of two noisy times is.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Time(f64);

impl Time {
    pub const ZERO: Self = Self(0.0);
    pub const FOREVER: Self = Self(f64::INFINITY);

    pub const fn from_ms(milliseconds: f64) -> Self {
        Self(milliseconds)
    }

    pub const fn from_seconds(seconds: f64) -> Self {
        Self(seconds * 1e3)
    }

    /// Results and their statistics are in milliseconds.
    pub const fn ms(self) -> f64 {
        self.0
    }

    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

impl Add for Time {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl Sub for Time {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Mul<f64> for Time {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self(self.0 * factor)
    }
}

impl Div<f64> for Time {
    type Output = Self;
    fn div(self, parts: f64) -> Self {
        Self(self.0 / parts)
    }
}

impl Div for Time {
    type Output = f64;
    fn div(self, other: Self) -> f64 {
        self.0 / other.0
    }
}

impl From<Time> for Duration {
    /// A negative time becomes zero.
    fn from(time: Time) -> Self {
        Self::try_from_secs_f64(time.0 / 1e3).unwrap_or_default()
    }
}

impl std::fmt::Display for Time {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&format::time(self.0))
    }
}
