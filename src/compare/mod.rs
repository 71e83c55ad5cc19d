//! Error metrics on raw values, and the promises that they are held to.

mod flicker;
mod limits;
mod pattern;
mod peak;
mod row;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use flicker::Errors;
pub use limits::{Limited, Limits, Metric};
pub use pattern::where_errors_lie;
pub use peak::peak_of;

use self::row::RowErrors;
use crate::data::{Array, DType, Element, FrameName, POISON, Size};
use crate::measure::format;

/// The largest relative error of one f32 operation that rounds to nearest.
pub const UNIT_ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;

/// In a mean of PSNRs, a frame with no error counts as at least this.
pub const EXACT_DB: f64 = 100.0;

/// What a variant promises about its output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Fidelity {
    /// Bit-equal to the reference.
    #[default]
    Exact,
    /// Differs by f32 rounding only, within the experiment's derived bound.
    Rounding,
    /// Gives up accuracy by design, within a derived bound or a stated invariant.
    Approximate,
    /// A real mistake, kept so that it can be shown. Never recommended.
    Flawed,
}

impl Fidelity {
    /// From the strongest promise to none.
    pub(crate) const ALL: [Self; 4] = [Self::Exact, Self::Rounding, Self::Approximate, Self::Flawed];

    /// Its name in files and tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Rounding => "rounding",
            Self::Approximate => "approximate",
            Self::Flawed => "flawed",
        }
    }
}

impl std::str::FromStr for Fidelity {
    type Err = crate::Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        let found = Self::ALL.into_iter().find(|fidelity| fidelity.name() == name);
        found.ok_or_else(|| crate::Error::unknown("fidelity", name, Self::ALL.map(Self::name)))
    }
}

/// How an output differs from the reference's. Over several frames, each figure is that of its worst frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Accuracy {
    /// Whether the variant kept its promise on this input.
    pub passed: bool,
    pub violation: Option<String>,
    /// Over the values whose error is finite.
    pub max_error: f64,
    pub rmse: f64,
    /// In dB; absent where there is no error, or no peak to relate it to.
    pub psnr: Option<f64>,
    /// The full scale of PSNR, SSIM and FLIP.
    pub peak: Option<f64>,
    /// Of pictures only, and only where a race has had time for them.
    pub ssim: Option<f64>,
    pub flip: Option<f64>,
    /// The RMS error of the change since the frame before, where that frame was run too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flicker: Option<f64>,
    /// The means are there only for several frames.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_max_error: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_rmse: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_psnr: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_ssim: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_flip: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_flicker: Option<f64>,
    /// How many of several frames have no error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exact_frames: Option<usize>,
    /// For several frames, where each measure is at its worst, by the measure's key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub worst_frames: BTreeMap<String, FrameName>,
    pub compared: usize,
    pub differing: usize,
    /// Values that are NaN or infinite on one side only.
    pub non_finite: usize,
    /// `[x, y]` of the largest error, in the frame's pixels.
    pub worst: Option<[usize; 2]>,
    /// Figures that only this experiment has.
    pub details: BTreeMap<String, f64>,
    /// Nothing was compared, so the figures above mean nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unmeasured: bool,
    /// The largest error is of an output or a frame with another `peak`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_several_peaks: bool,
}

/// Whether it is the greatest value of 8 to 16 bits.
fn is_a_depth(peak: f64) -> bool {
    (8..=16).any(|bits| peak == f64::from((1 << bits) - 1))
}

impl Accuracy {
    /// Of an output that has been compared with nothing.
    pub fn not_measured() -> Self {
        Self { passed: true, unmeasured: true, ..Self::default() }
    }

    /// The error that a budget is held against.
    pub fn largest(&self) -> f64 {
        if self.non_finite > 0 { f64::INFINITY } else { self.max_error }
    }

    /// The largest error with its unit, as in "1 level of 255".
    pub fn largest_in_words(&self) -> String {
        let largest = format::count_or_number(self.largest());
        match self.scale_of_the_largest() {
            Some(peak) if is_a_depth(peak) => {
                format!("{largest} level{} of {peak}", if self.largest() == 1.0 { "" } else { "s" })
            }
            Some(peak) => format!("{largest} on a scale of {}", format::count_or_number(peak)),
            None => largest,
        }
    }

    /// The same for a table, as in "1 of 255".
    pub fn largest_in_brief(&self) -> String {
        let scale = self.scale_of_the_largest().map(|peak| format!(" of {}", format::count_or_number(peak)));
        format::count_or_number(self.largest()) + &scale.unwrap_or_default()
    }

    /// The peak goes with the PSNR, so it is no scale for the largest error where that is another output's.
    fn scale_of_the_largest(&self) -> Option<f64> {
        self.peak.filter(|_| self.largest().is_finite() && !self.has_several_peaks)
    }

    /// Each measure at its worse of the two, which need not be on the same side for all.
    pub fn or_worse(self, other: Option<Self>) -> Self {
        let Some(other) = other else { return self };
        let worse = |of: fn(&Self) -> Option<f64>, pick| of(&self).into_iter().chain(of(&other)).reduce(pick);
        let least = f64::min as fn(f64, f64) -> f64;
        let psnr = worse(|side| side.psnr, least);
        let share = |side: &Self| side.differing as f64 / side.compared.max(1) as f64;
        let counted = if share(&other) > share(&self) { &other } else { &self };
        let largest = if other.largest() > self.largest() { &other } else { &self };
        let peak = if psnr == self.psnr { self.peak } else { other.peak };
        Self {
            passed: self.passed && other.passed,
            violation: self.violation.clone().or(other.violation.clone()),
            max_error: self.max_error.max(other.max_error),
            rmse: self.rmse.max(other.rmse),
            psnr,
            peak,
            has_several_peaks: largest.has_several_peaks || peak != largest.peak,
            ssim: worse(|side| side.ssim, least),
            flip: worse(|side| side.flip, f64::max),
            flicker: worse(|side| side.flicker, f64::max),
            compared: counted.compared,
            differing: counted.differing,
            non_finite: self.non_finite.max(other.non_finite),
            ..largest.clone()
        }
    }

    /// Such as " on frame 7", to follow a measure's value. It is empty for a single frame.
    pub fn where_worst(&self, metric: Metric) -> String {
        self.worst_frames.get(metric.key()).map(|frame| format!(" on {frame}")).unwrap_or_default()
    }

    /// Its chief figures, for a message.
    pub fn figures(&self) -> String {
        let psnr = match self.psnr {
            Some(psnr) if self.non_finite == 0 => format!(", PSNR {}", Metric::Psnr.text(psnr)),
            _ => String::new(),
        };
        let largest = format::count_or_number(self.largest());
        format!("largest error {largest}{psnr}, {} of {} values differ", self.differing, self.compared)
    }

    /// Adds where the errors lie to what is said of them, if that follows a pattern.
    pub fn locate(&mut self, got: &Array, want: &Array, tolerance: &Tolerance) {
        if let Some(violation) = &mut self.violation
            && let Some(pattern) = where_errors_lie(got, want, tolerance)
        {
            *violation += &format!("; {pattern}");
        }
    }

    pub fn violate(&mut self, why: impl FnOnce() -> String) {
        self.passed = false;
        self.violation.get_or_insert_with(why);
    }

    pub fn detail(&mut self, name: &str, value: f64) {
        self.details.insert(name.into(), value);
    }
}

/// Gathers errors one at a time.
pub struct ErrorTally {
    accuracy: Accuracy,
    squares: f64,
}

impl ErrorTally {
    pub fn new(compared: usize) -> Self {
        Self { accuracy: Accuracy { passed: true, compared, ..Accuracy::default() }, squares: 0.0 }
    }

    /// Records a value that differs by `error`, which may be NaN or infinite.
    #[inline]
    pub fn differs(&mut self, error: f64, at: impl FnOnce() -> [usize; 2]) {
        let accuracy = &mut self.accuracy;
        accuracy.differing += 1;
        if !error.is_finite() {
            accuracy.non_finite += 1;
            if accuracy.non_finite == 1 {
                accuracy.worst = Some(at());
            }
            return;
        }
        self.squares += error * error;
        if error > accuracy.max_error || accuracy.worst.is_none() {
            accuracy.max_error = error;
            if accuracy.non_finite == 0 {
                accuracy.worst = Some(at());
            }
        }
    }

    /// Records a row whose errors are all finite. `at` finds its largest.
    fn add_row(&mut self, row: RowErrors, at: impl FnOnce() -> [usize; 2]) {
        let squares = self.squares + row.squares;
        self.differs(row.largest, at);
        self.accuracy.differing += row.differing - 1;
        self.squares = squares;
    }

    pub fn violate(&mut self, why: impl FnOnce() -> String) {
        self.accuracy.violate(why);
    }

    pub fn finish(self, peak: Option<f64>) -> Accuracy {
        let finite = self.accuracy.compared.saturating_sub(self.accuracy.non_finite);
        let rmse = (self.squares / finite.max(1) as f64).sqrt();
        self.finish_with(rmse, peak)
    }

    fn finish_with(self, rmse: f64, peak: Option<f64>) -> Accuracy {
        let psnr = if rmse > 0.0 { peak.map(|peak| 20.0 * (peak / rmse).log10()) } else { None };
        Accuracy { rmse, psnr, peak, ..self.accuracy }
    }
}

/// How far the value at a pixel may be from the reference's.
pub enum Tolerance<'a> {
    /// Errors are measured but not judged.
    Unjudged,
    Zero,
    /// By the pixel's place. No pixel's bound is under the given share of its right value, so a smaller error
    /// passes without the bound being worked out.
    PerPixel(&'a (dyn Fn(usize, usize) -> f64 + Sync), f64),
    /// By the reference's value.
    PerValue(&'a (dyn Fn(f64) -> f64 + Sync)),
}

impl Tolerance<'_> {
    #[inline]
    fn at(&self, x: usize, y: usize, want: f64) -> f64 {
        match self {
            Self::Unjudged => f64::INFINITY,
            Self::Zero => 0.0,
            Self::PerPixel(bound, _) => bound(x, y),
            Self::PerValue(bound) => bound(want),
        }
    }

    /// Whether it allows every error in the row `y`, all of which are finite.
    fn allows<T: Element>(&self, y: usize, channels: usize, (got, want): (&[u8], &[u8])) -> bool {
        let least_share = match *self {
            Self::Unjudged => return true,
            Self::PerPixel(_, share) => share,
            Self::Zero | Self::PerValue(_) => 0.0,
        };
        let pairs = bytemuck::cast_slice::<_, T>(got).iter().zip(bytemuck::cast_slice::<_, T>(want));
        pairs.enumerate().all(|(index, (&got, &want))| {
            let [got, want]: [f64; 2] = [got.into(), want.into()];
            let error = (got - want).abs();
            error <= least_share * want.abs() || error <= self.at(index / channels, y, want)
        })
    }
}

/// The largest of a bound over a grid of pixels, which is near enough for a scale of colours.
pub fn largest_bound(size: Size, bound: impl Fn(usize, usize) -> f64) -> Option<f64> {
    const STEPS: usize = 16;
    let grid = Size { width: STEPS, height: STEPS }.positions();
    let bounds = grid.map(|(x, y)| bound(x * size.width / STEPS, y * size.height / STEPS));
    bounds.filter(|bound| bound.is_finite()).reduce(f64::max)
}

/// Compares two arrays of the same type and shape: `[n]`, `[h, w]` or `[h, w, channels]`.
pub fn images(got: &Array, want: &Array, peak: f64, tolerance: &Tolerance) -> Accuracy {
    let mut accuracy = match want.dtype() {
        DType::U8 => images_of::<u8>(got, want, peak, tolerance),
        DType::U16 => images_of::<u16>(got, want, peak, tolerance),
        DType::U32 => images_of::<u32>(got, want, peak, tolerance),
        DType::I32 => images_of::<i32>(got, want, peak, tolerance),
        DType::F16 => images_of::<half::f16>(got, want, peak, tolerance),
        DType::F32 => images_of::<f32>(got, want, peak, tolerance),
    };
    accuracy.locate(got, want, tolerance);
    accuracy
}

/// An alpha that is the same everywhere is easy to get right, and would flatter the colours. So it is
/// measured apart from them, and the worse of the two counts.
fn images_of<T: Element>(got: &Array, want: &Array, peak: f64, tolerance: &Tolerance) -> Accuracy {
    let tally = tally_of::<T>(got, want, tolerance);
    if tally.squares == 0.0 || tally.accuracy.non_finite > 0 || !matches!(want.shape(), [_, _, 4]) {
        return tally.finish(Some(peak));
    }
    let [got, want] = [got, want].map(|array| array.values::<[T; 4]>().iter().map(|pixel| pixel[3].into()));
    let (pixels, opaque): (usize, Option<f64>) = (want.len(), want.clone().next());
    if want.clone().any(|alpha| Some(alpha) != opaque) {
        return tally.finish(Some(peak));
    }
    let alpha: f64 = got.zip(want).map(|(got, want): (f64, f64)| (got - want).powi(2)).sum();
    let rmse = (alpha.max((tally.squares - alpha) / 3.0) / pixels as f64).sqrt();
    tally.finish_with(rmse, Some(peak))
}

fn tally_of<T: Element>(got: &Array, want: &Array, tolerance: &Tolerance) -> ErrorTally {
    let channels = want.shape().iter().skip(2).product::<usize>();
    let is_vector = want.shape().len() == 1;
    let mut tally = ErrorTally::new(want.rows() * want.row_len());
    if std::ptr::eq(got, want) {
        return tally;
    }
    let rows: Vec<_> = got.byte_rows().zip(want.byte_rows()).collect();
    let errors = RowErrors::of_each::<T>(&rows, |y| tolerance.allows::<T>(y, channels, rows[y]));
    for (y, (&(got, want), errors)) in rows.iter().zip(errors).enumerate() {
        let needs_judging = tally.accuracy.passed && !errors.are_allowed;
        if errors.differing == 0 {
            continue;
        } else if errors.squares.is_finite() && !needs_judging {
            tally.add_row(errors, || [errors.place_of_largest::<T>(got, want) / channels, y]);
            continue;
        }
        let pairs = bytemuck::cast_slice::<_, T>(got).iter().zip(bytemuck::cast_slice::<_, T>(want));
        for (index, (&got, &want)) in pairs.enumerate() {
            let is_unwritten = bytemuck::bytes_of(&got) == POISON.to_ne_bytes();
            let [got, want]: [f64; 2] = [got.into(), want.into()];
            if got == want || (got.is_nan() && want.is_nan()) {
                continue;
            }
            let error = (got - want).abs();
            tally.differs(error, || [index / channels, y]);
            if matches!(tolerance, Tolerance::Unjudged) || !tally.accuracy.passed {
                continue;
            }
            let x = index / channels;
            let allowed = tolerance.at(x, y, want);
            if !error.is_finite() || error > allowed {
                // As an f32 would be written, unless that would round a count.
                let [got, want] = [got, want].map(|value| {
                    if T::DTYPE.is_float() { (value as f32).to_string() } else { value.to_string() }
                });
                let [error, allowed] = [error, allowed].map(format::count_or_number);
                let place = if is_vector { format!("index {y}") } else { format!("({x}, {y})") };
                tally.violate(|| match is_unwritten {
                    true => format!("at {place} it wrote nothing"),
                    false => format!("at {place} it gives {got} for {want}, which is off by {error} where {allowed} is allowed"),
                });
            }
        }
    }
    tally
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(got: [f32; 4], tolerance: &Tolerance) -> Accuracy {
        images(&Array::collect(&[2, 2], got), &Array::collect(&[2, 2], [1.0f32; 4]), 25.0, tolerance)
    }

    #[test]
    fn metrics_match_a_case_worked_on_paper() {
        let accuracy = compare([1.0, 4.0, 5.0, 1.0], &Tolerance::PerPixel(&|_, _| 4.0, 0.0));
        assert_eq!((accuracy.max_error, accuracy.rmse, accuracy.psnr), (4.0, 2.5, Some(20.0)));
        assert_eq!((accuracy.differing, accuracy.worst, accuracy.passed), (2, Some([0, 1]), true));
    }

    #[test]
    fn the_bound_is_taken_at_each_pixel() {
        let only_top_row = Tolerance::PerPixel(&|_, y| if y == 0 { 9.0 } else { 0.0 }, 0.0);
        assert!(compare([2.0, 2.0, 1.0, 1.0], &only_top_row).passed);
        assert!(!compare([1.0, 1.0, 1.0, 1.001], &only_top_row).passed);
    }

    #[test]
    fn whole_rows_give_the_figures_of_one_value_at_a_time() {
        let mut random = fastrand::Rng::with_seed(2);
        let want = Array::collect(&[300, 77, 3], std::iter::repeat_with(|| random.f32()));
        let mut got = want.map(want.shape(), |value: f32| (value * 64.0).round() / 64.0);
        for poison in [-0.0, f32::NAN] {
            got.values_mut::<f32>()[5000] = poison;
            let by_rows = images(&got, &want, 1.0, &Tolerance::Unjudged);
            let singly = images(&got, &want, 1.0, &Tolerance::PerValue(&|_| 2.0));
            let figures = |of: &Accuracy| (of.max_error, of.differing, of.non_finite, of.worst);
            assert_eq!(figures(&by_rows), figures(&singly));
            assert!((by_rows.rmse / singly.rmse - 1.0).abs() < 1e-12 && by_rows.differing > 69_000);
        }
    }

    #[test]
    fn each_measure_takes_its_own_worst() {
        let [spike, haze] = [[1.0, 1.0, 1.0, 5.0], [4.0; 4]].map(|got| compare(got, &Tolerance::Unjudged));
        for worst in [spike.clone().or_worse(Some(haze.clone())), haze.clone().or_worse(Some(spike.clone()))]
        {
            assert_eq!((worst.max_error, worst.worst), (4.0, Some([1, 1])));
            assert_eq!((worst.rmse, worst.psnr, worst.differing), (3.0, haze.psnr, 4));
        }
    }

    #[test]
    fn an_opaque_alpha_is_left_out_and_a_wrong_one_counts_in_full() {
        let picture = |pixel: [u8; 4]| Array::collect(&[2, 2, 4], pixel.repeat(4));
        let rmse = |got| images(&picture(got), &picture([9, 9, 9, 255]), 255.0, &Tolerance::Unjudged).rmse;
        assert_eq!([rmse([11, 11, 11, 255]), rmse([11, 11, 11, 155])], [2.0, 100.0]);
    }

    #[test]
    fn nan_passes_no_bound() {
        let accuracy = compare([1.0, f32::NAN, 1.0, 3.0], &Tolerance::PerPixel(&|_, _| f64::INFINITY, 0.0));
        assert_eq!((accuracy.passed, accuracy.worst), (false, Some([1, 0])));
        assert_eq!(accuracy.largest(), f64::INFINITY);
    }
}
