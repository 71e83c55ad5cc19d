//! Races a shader against itself, at every value that its header lists for its overrides.

use super::bench::{Options, bench};
use super::check::{Finding, check};
use super::results::{Measurement, Report};
use super::{Engine, Lane, Progress, Setup};
use crate::data::Frame;
use crate::error::{Result, invalid};
use crate::variant::{Entrant, Experiment};

const MAX_COMBINATIONS: usize = 128;

pub struct Tuning {
    /// Each override with the values that were tried.
    pub axes: Vec<(String, Vec<f64>)>,
    /// The shader as it was given, then every combination, the last axis changing fastest.
    pub specs: Vec<String>,
    pub report: Report,
    /// The fastest combination that also passed the whole of `check`.
    pub winner: Option<String>,
}

impl Tuning {
    pub fn result(&self, spec: &str) -> Option<&Measurement> {
        self.report.results.iter().find(|result| result.variant == spec)
    }
}

/// Tunes the first of the set-up's variants.
pub fn tune(
    engine: &mut Engine,
    experiment: &Experiment,
    setup: &Setup,
    seconds: Option<f64>,
    frozen: Option<&Frame>,
    progress: Progress,
) -> Result<Tuning> {
    let spec = setup.variants.first().ok_or_else(|| invalid!("name a shader to tune"))?;
    let entrant = Entrant::resolve(experiment, spec)?;
    let axes = entrant.variant.shader().map(|shader| shader.header.tunables.clone()).unwrap_or_default();
    if axes.is_empty() {
        return Err(invalid!(
            "{spec} has nothing to tune; a shader lists values in a line like `//! tune GROUP_X: 16, 32, 64`"
        ));
    }
    if axes.iter().map(|(_, values)| values.len()).fold(1, usize::saturating_mul) > MAX_COMBINATIONS {
        return Err(invalid!("{spec} lists more than {MAX_COMBINATIONS} combinations; list fewer values"));
    }
    engine.gpu()?;
    let combinations = axes.iter().fold(vec![spec.clone()], |specs, (name, values)| {
        specs
            .iter()
            .flat_map(|spec| values.iter().map(move |value| format!("{spec}@{name}={value}")))
            .collect()
    });
    let specs = [vec![spec.clone()], combinations].concat();
    let (mut report, options) = (Report::default(), Options { seconds, lenient: true, ..Options::default() });
    bench(
        engine,
        experiment,
        &Setup { variants: specs.clone(), ..setup.clone() },
        &options,
        frozen,
        &mut report,
        progress,
    )?;

    let mut ranked: Vec<&mut Measurement> = report
        .results
        .iter_mut()
        .filter(|result| result.accuracy.passed && result.variant != *spec)
        .collect();
    ranked.sort_by(|a, b| a.kernel_ms.median.total_cmp(&b.kernel_ms.median));
    let mut winner = None;
    for result in ranked {
        let lanes = &mut [Lane::resolve(experiment, &result.variant)?];
        match check(engine, experiment, lanes, experiment.definition.cases(0), progress)?.pop() {
            Some(Finding::Failed(how)) => result.accuracy.violate(|| how),
            _ => {
                winner = Some(result.variant.clone());
                break;
            }
        }
    }
    Ok(Tuning { axes, specs, report, winner })
}
