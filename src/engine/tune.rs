//! Races a variant against itself, at every value that it lists for its options.

use serde::{Deserialize, Serialize};

use super::bench::Benchmark;
use super::check::check_fully;
use super::finding::Finding;
use super::loaded::LoadedVariant;
use super::options::Options;
use super::results::{self, Measurement, Report};
use super::state::{Engine, Progress};
use super::verdict;
use crate::compare::{Accuracy, Fidelity, Limits};
use crate::error::{Result, invalid, unavailable};

const MAX_COMBINATIONS: usize = 128;

/// What `tune` found.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tuning {
    /// Each override with the values that were tried.
    pub axes: Vec<(String, Vec<f64>)>,
    /// The shader as it was given, then every combination, the last axis changing fastest.
    pub specs: Vec<String>,
    pub report: Report,
    /// The fastest combination that also passed the whole of `check`.
    pub winner: Option<String>,
    /// Combinations that keep their promise, but give up more accuracy than the user has allowed.
    pub too_rough: Vec<String>,
    /// The user cancelled before any combination had passed.
    pub is_cancelled: bool,
}

impl Tuning {
    /// Returns nothing for a combination that could not run.
    pub fn result(&self, spec: &str) -> Option<&Measurement> {
        self.report.results.iter().find(|result| result.variant == spec)
    }
}

/// Races every combination. Checks take long, so they come afterwards, from the fastest on, until one passes.
pub fn tune(engine: &mut Engine, given: Benchmark, spec: &str, progress: Progress) -> Result<Tuning> {
    let experiment = given.workload.experiment;
    let variant = LoadedVariant::resolve(experiment, spec)?.variant;
    let axes = variant.declared.tunables.clone();
    if axes.is_empty() || axes.iter().any(|(_, values)| values.is_empty()) {
        return Err(invalid!(
            "{spec} has nothing to tune; list values in a line like `//! tune GROUP_X: 16, 32, 64`, in Python as tune = {{\"BAND\": [16, 32]}}, or in a manifest as tune.TILE = [8, 16]"
        ));
    }
    if axes.iter().map(|(_, values)| values.len()).fold(1, usize::saturating_mul) > MAX_COMBINATIONS {
        return Err(invalid!("{spec} lists more than {MAX_COMBINATIONS} combinations; list fewer values"));
    }
    if let Some(why) = engine.why_unavailable(experiment, &variant) {
        return Err(unavailable!("{why}"));
    }
    let mut specs = vec![spec.to_owned()];
    for (name, values) in &axes {
        let with_each_value = |spec: String| values.iter().map(move |value| format!("{spec}@{name}={value}"));
        specs = specs.into_iter().flat_map(with_each_value).collect();
    }
    specs.insert(0, spec.to_owned());

    let accept = given.options.accept;
    let mut variants = Vec::new();
    for mut loaded in LoadedVariant::resolve_all(experiment, &specs)? {
        loaded.variant.budget = accept;
        variants.push((loaded, None));
    }
    let options = &Options { lenient: true, ..given.options.clone() };
    let mut report = Report::default();
    Benchmark { options, ..given }.race(engine, &variants, &mut report, progress)?;
    let as_it_stands = report.results.iter().find(|result| result.variant == *spec);
    let as_it_stands = as_it_stands.map(|result| result.accuracy.clone()).unwrap_or_default();
    let rough_results = report.results.iter().filter(|result| is_too_rough(result, &as_it_stands, accept));
    let too_rough: Vec<_> = rough_results.map(|result| result.variant.clone()).collect();
    let is_candidate = |result: &&mut Measurement| {
        result.accuracy.passed
            && result.is_ranked()
            && result.variant != *spec
            && !too_rough.contains(&result.variant)
    };
    let mut candidates: Vec<_> = report.results.iter_mut().filter(is_candidate).collect();
    candidates.sort_by(|a, b| a.kernel_ms.median.total_cmp(&b.kernel_ms.median));
    let mut winner = None;
    let mut is_cancelled = report.races.is_empty();
    for result in candidates {
        let raced = variants.iter().find(|(loaded, _)| loaded.spec == result.variant);
        let (loaded, _) = raced.expect("every result is of a variant that was raced");
        let finding = check_fully(engine, experiment, given.reference, &[loaded], progress).pop();
        result.record_check(finding.as_ref());
        is_cancelled = finding == Some(Finding::Cancelled);
        winner = (result.accuracy.passed && !is_cancelled).then(|| result.variant.clone());
        if is_cancelled || winner.is_some() {
            break;
        }
    }
    results::rank(&mut report.results);
    for race in &mut report.races {
        race.settle(verdict::answer(&report.results, accept));
    }
    Ok(Tuning { axes, specs, report, winner, too_rough, is_cancelled })
}

/// Without a budget, an approximate variant may give up no more than it does already.
fn is_too_rough(result: &Measurement, as_it_stands: &Accuracy, accept: Limits) -> bool {
    let accuracy = &result.accuracy;
    if !accept.is_empty() {
        return accuracy.passed && accept.broken_by(accuracy, 1.0, "the budget").is_some();
    }
    let has_grown = accuracy.largest() > as_it_stands.largest() || accuracy.rmse > as_it_stands.rmse;
    accuracy.passed && result.detail.fidelity == Fidelity::Approximate && has_grown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accuracy_is_given_up_only_inside_a_budget() {
        let with_error = |max_error| Accuracy { passed: true, max_error, ..Accuracy::default() };
        let is_out = |fidelity, error, budget| {
            let mut result = Measurement { accuracy: with_error(error), ..Measurement::default() };
            result.detail.fidelity = fidelity;
            is_too_rough(&result, &with_error(1.0), Limits { max_error: budget, ..Limits::default() })
        };
        assert!(is_out(Fidelity::Approximate, 2.0, None) && !is_out(Fidelity::Approximate, 1.0, None));
        assert!(!is_out(Fidelity::Approximate, 2.0, Some(2.0)));
        assert!(!is_out(Fidelity::Rounding, 2.0, None) && is_out(Fidelity::Rounding, 2.0, Some(1.5)));
    }
}
