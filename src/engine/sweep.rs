//! Lays out the settings of a sweep, and finds where the winner changes.
//!
//! A sweep has one or two axes. Each is a parameter of the experiment, or else the size, the number of threads or the
//! frame. [`points`] lists every combination of their values, and each of those gets a race. [`crossovers`] then
//! follows each variant's verdict along the first axis.

use serde::{Deserialize, Serialize};

use super::results::{Crossover, Report};
use super::workload::Setting;
use crate::cpu::MAX_THREADS;
use crate::data::{FrameRange, ParamKind, ParamSpec, Size};
use crate::error::{Error, Result, invalid};
use crate::measure::Verdict;
use crate::variant::Experiment;

const MAX_VALUES: usize = 256;
const DEFAULT_STEPS: usize = 6;
const BUILT_IN_AXES: [(&str, Axis); 3] =
    [("size", Axis::Size), ("threads", Axis::Threads), ("frame", Axis::Frame)];
/// Before a built-in axis, this tells it from a parameter of the same name.
pub const BUILT_IN_PREFIX: &str = "run.";

/// `AXIS=a,b,c`, `AXIS=FROM..TO` or `AXIS=FROM..TO:COUNT`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sweep {
    pub axis: String,
    pub values: String,
}

impl std::str::FromStr for Sweep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (axis, values) = text
            .split_once('=')
            .ok_or_else(|| invalid!("write a sweep like size=640x360,1280x720 or radius=1..8"))?;
        Ok(Self { axis: axis.trim().into(), values: values.trim().into() })
    }
}

impl std::fmt::Display for Sweep {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}={}", self.axis, self.values)
    }
}

impl Sweep {
    /// Whether every experiment has its axis.
    pub fn is_built_in(&self) -> bool {
        self.built_in_axis().is_some()
    }

    fn built_in_axis(&self) -> Option<Axis<'static>> {
        let name = self.axis.strip_prefix(BUILT_IN_PREFIX).unwrap_or(&self.axis);
        BUILT_IN_AXES.into_iter().find(|(known, _)| *known == name).map(|(_, axis)| axis)
    }

    /// Lists the values. A short range of whole numbers gives each of them, unless it has a count.
    fn expand(&self, whole_numbers: bool) -> Result<Vec<String>> {
        let Some((from, rest)) = self.values.split_once("..") else {
            return Ok(self.values.split(',').map(|value| value.trim().into()).collect());
        };
        let (to, count) = rest.split_once(':').map_or((rest, None), |(to, count)| (to, Some(count)));
        let refuse = || {
            invalid!(
                "`{}` is no range; write FROM..TO, or FROM..TO:COUNT with a count from 2 to {MAX_VALUES}",
                self.values
            )
        };
        let number =
            |text: &str| text.trim().parse().ok().filter(|value: &f64| value.abs() < 1e12).ok_or_else(refuse);
        let from = number(from)?;
        let to = number(to)?;
        let count = match count {
            Some(count) => count.trim().parse().map_err(|_| refuse())?,
            None if whole_numbers && (to - from).abs() < 32.0 => ((to - from).abs() as usize + 1).max(2),
            None => DEFAULT_STEPS,
        };
        if !(2..=MAX_VALUES).contains(&count) {
            return Err(refuse());
        }
        let grain = if whole_numbers { 1.0 } else { 1e9 };
        let value = |step: usize| {
            let exact = from + (to - from) * step as f64 / (count - 1) as f64;
            // Adding zero turns -0 into 0.
            ((exact * grain).round() / grain + 0.0).to_string()
        };
        let mut values: Vec<String> = (0..count).map(value).collect();
        values.dedup();
        Ok(values)
    }
}

#[derive(Clone, Copy)]
enum Axis<'a> {
    Size,
    Threads,
    Frame,
    Parameter(&'a ParamSpec),
}

impl<'a> Axis<'a> {
    /// A parameter is preferred to a built-in axis of the same name, unless the values can only be sizes of a frame.
    fn of(sweep: &Sweep, experiment: &'a Experiment) -> Result<Self> {
        let first = sweep.values.split(',').next().unwrap_or_default();
        let is_frame_size = |spec: &ParamSpec| {
            spec.name == "size" && first.parse::<Size>().is_ok() && spec.parse(first).is_err()
        };
        let parameter = experiment.params.iter().find(|spec| spec.name == sweep.axis && !is_frame_size(spec));
        parameter.map(Self::Parameter).or(sweep.built_in_axis()).ok_or_else(|| {
            let parameters = experiment.params.iter().map(|spec| spec.name.as_str());
            Error::unknown("axis", &sweep.axis, parameters.chain(BUILT_IN_AXES.map(|(name, _)| name)))
        })
    }
}

/// One setting of a sweep, with each axis's name and value.
#[derive(Clone)]
pub struct Point {
    pub setting: Setting,
    pub values: Vec<(String, String)>,
}

/// Every setting to race at, the first axis changing fastest. All values are vetted here, before
/// any time is spent.
pub fn points(experiment: &Experiment, setting: &Setting, sweeps: &[Sweep]) -> Result<Vec<Point>> {
    if sweeps.len() > 2 || matches!(sweeps, [a, b] if a.axis == b.axis) {
        return Err(invalid!("a sweep has one axis, or two different ones"));
    }
    let mut points = vec![Point { setting: setting.clone(), values: Vec::new() }];
    for sweep in sweeps {
        let axis = Axis::of(sweep, experiment)?;
        let spec = match axis {
            Axis::Size => None,
            Axis::Threads => Some(&ParamSpec::integer("threads", 1..=MAX_THREADS as i64, 1, "")),
            Axis::Frame => Some(&ParamSpec::integer("frame", 0..=u32::MAX.into(), 0, "")),
            Axis::Parameter(spec) => Some(spec),
        };
        let mut widened = Vec::new();
        for value in sweep.expand(spec.is_some_and(|spec| matches!(spec.kind, ParamKind::Integer { .. })))? {
            let number = if let Some(spec) = spec { spec.parse(&value)?.number() as usize } else { 0 };
            for mut point in points.iter().cloned() {
                let setting = &mut point.setting;
                match axis {
                    Axis::Size => setting.size = Some(value.parse()?),
                    Axis::Threads => setting.threads = Some(number),
                    Axis::Frame => setting.frames = Some(FrameRange::one(number)),
                    Axis::Parameter(spec) => setting.params = setting.params.clone().with(&spec.name, &value),
                }
                point.values.push((sweep.axis.clone(), value.clone()));
                widened.push(point);
            }
        }
        points = widened;
    }
    Ok(points)
}

/// The races from `first` on, in runs along the first axis.
pub fn series(report: &Report, first: usize) -> Vec<Vec<usize>> {
    let swept: Vec<usize> =
        (first..report.races.len()).filter(|&race| !report.races[race].sweep.is_empty()).collect();
    let held_fixed = |index: usize| {
        let race = &report.races[index];
        (&race.experiment, race.cache, &race.sweep[1..])
    };
    swept.chunk_by(|&a, &b| held_fixed(a) == held_fixed(b)).map(<[usize]>::to_vec).collect()
}

/// Where a variant and the baseline change places, with a clear verdict on both sides.
pub fn crossovers(report: &Report, first: usize) -> Vec<Crossover> {
    let mut found = Vec::new();
    for races in series(report, first) {
        let results = report.of_race(races[0]);
        let Some((baseline, others)) = results.split_first() else { continue };
        for other in others {
            let labels = [baseline, other].map(|result| result.detail.label.as_str());
            found.extend(crossovers_of(report, &races, labels, false));
            if baseline.detail.upload_ms.is_some() || other.detail.upload_ms.is_some() {
                found.extend(crossovers_of(report, &races, labels, true));
            }
        }
    }
    found
}

/// The crossovers of one pair along one series of races, by the kernel's time or by the round trip.
fn crossovers_of(report: &Report, races: &[usize], labels: [&str; 2], round_trip: bool) -> Vec<Crossover> {
    let [baseline, other] = labels;
    let clear_verdict = |&race: &usize| {
        let results = report.of_race(race);
        let result = results.iter().find(|result| result.detail.label == other)?;
        let verdict =
            if round_trip { result.versus_baseline_total? } else { result.versus_baseline? }.verdict;
        // Where the baseline has dropped out, the ratio is against another variant.
        let has_baseline = results[0].detail.label == baseline;
        (has_baseline && matches!(verdict, Verdict::Faster | Verdict::Slower)).then_some((race, verdict))
    };
    let verdicts: Vec<_> = races.iter().filter_map(clear_verdict).collect();
    let mut found = Vec::new();
    for pair in verdicts.windows(2).filter(|pair| pair[0].1 != pair[1].1) {
        let [(earlier, _), (later, verdict)] = [pair[0], pair[1]];
        let [winner, loser] =
            if verdict == Verdict::Faster { [other, baseline] } else { labels }.map(String::from);
        let [(axis, from), (_, to)] = [earlier, later].map(|race| &report.races[race].sweep[0]);
        let other_axes = report.races[later].sweep[1..].iter();
        let rest: String = other_axes.map(|(axis, value)| format!(", at {axis} {value}")).collect();
        let clock = if round_trip { " on the round trip" } else { "" };
        let sentence = format!("{winner} overtakes {loser}{clock} between {axis} {from} and {to}{rest}.");
        found.push(Crossover { races: [earlier, later], winner, loser, round_trip, sentence });
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::results::{Measurement, Race};
    use crate::measure::Ratio;
    use proptest::prelude::*;

    fn expand(values: &str, whole_numbers: bool) -> Result<Vec<String>> {
        Sweep { axis: String::new(), values: values.into() }.expand(whole_numbers)
    }

    #[test]
    fn ranges_include_both_ends() {
        assert_eq!(expand("1..4", true).unwrap(), ["1", "2", "3", "4"]);
        assert_eq!(expand("1..0:3", false).unwrap(), ["1", "0.5", "0"]);
    }

    #[test]
    fn a_crossover_spans_the_points_that_were_unclear() {
        let mut report = Report::default();
        for (race, verdict) in [Verdict::Slower, Verdict::Unclear, Verdict::Faster].into_iter().enumerate() {
            report.races.push(Race { sweep: vec![("radius".into(), race.to_string())], ..Race::default() });
            for (name, versus_baseline) in
                [("a", None), ("b", Some(Ratio { speedup: 1.0, low: 1.0, high: 1.0, verdict, busy: false }))]
            {
                let mut result =
                    Measurement { variant: name.into(), versus_baseline, ..Measurement::default() };
                result.detail.race = race;
                result.detail.label = name.into();
                report.results.push(result);
            }
        }
        let sentences: Vec<_> =
            crossovers(&report, 0).into_iter().map(|crossover| crossover.sentence).collect();
        assert_eq!(sentences, ["b overtakes a between radius 0 and 2."]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(1024))]
        #[test]
        fn any_range_is_refused_or_bounded(values in "[-0-9e]{0,4}\\.\\.[-0-9einf]{0,4}(:[0-9]{0,4})?", whole: bool) {
            prop_assert!(expand(&values, whole).map_or(true, |values| (1..=MAX_VALUES).contains(&values.len())));
        }
    }
}
