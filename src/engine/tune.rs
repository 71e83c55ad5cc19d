//! Races a variant against itself, at every value that it lists for its options.

use serde::Serialize;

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
#[derive(Debug, Serialize)]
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
    /// It was stopped before any had passed.
    pub is_cancelled: bool,
}

impl Tuning {
    /// Nothing for a combination that could not run.
    pub fn result(&self, spec: &str) -> Option<&Measurement> {
        self.report.results.iter().find(|result| result.variant == spec)
    }
}

/// Checks take long, so they come after the race, from the
/// fastest combination on, until one passes.
pub fn tune(engine: &mut Engine, given: Benchmark, spec: &str, progress: Progress) -> Result<Tuning> {
    let experiment = given.workload.experiment;
    let variant = LoadedVariant::resolve(experiment, spec)?.variant;
    let axes = variant.declared.tunables.clone();
    if axes.is_empty() {
        return Err(invalid!(
            "{spec} has nothing to tune; list values in a line like `//! tune GROUP_X: 16, 32, 64`, or in Python as tune = {{\"BAND\": [16, 32]}}"
        ));
    }
    if axes.iter().map(|(_, values)| values.len()).fold(1, usize::saturating_mul) > MAX_COMBINATIONS {
        return Err(invalid!("{spec} lists more than {MAX_COMBINATIONS} combinations; list fewer values"));
    }
    if let Some(why) = engine.why_unavailable(experiment, &variant) {
        return Err(unavailable!("{why}"));
    }
    let combinations = axes.iter().fold(vec![spec.to_owned()], |specs, (name, values)| {
        specs
            .iter()
            .flat_map(|spec| values.iter().map(move |value| format!("{spec}@{name}={value}")))
            .collect()
    });
    let specs = [vec![spec.to_owned()], combinations].concat();

    let mut variants: Vec<_> =
        LoadedVariant::resolve_all(experiment, &specs)?.into_iter().map(|loaded| (loaded, None)).collect();
    for (loaded, _) in &mut variants {
        loaded.variant.budget = given.options.accept;
    }
    let options = &Options { lenient: true, ..given.options.clone() };
    let mut report = Report::default();
    Benchmark { options, ..given }.race(engine, &variants, &mut report, progress)?;
    let as_it_stands = report.results.iter().find(|result| result.variant == *spec);
    let as_it_stands = as_it_stands.map(|result| result.accuracy.clone()).unwrap_or_default();
    let too_rough: Vec<_> = report
        .results
        .iter()
        .filter(|result| is_too_rough(result, &as_it_stands, given.options.accept))
        .map(|result| result.variant.clone())
        .collect();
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
        let loaded: Vec<_> = variants
            .iter()
            .map(|(loaded, _)| loaded)
            .filter(|loaded| loaded.spec == result.variant)
            .collect();
        let finding = check_fully(engine, experiment, given.reference, &loaded[..1], progress).pop();
        result.record_check(finding.as_ref());
        is_cancelled = finding == Some(Finding::Cancelled);
        winner = (result.accuracy.passed && !is_cancelled).then(|| result.variant.clone());
        if is_cancelled || winner.is_some() {
            break;
        }
    }
    results::rank(&mut report.results);
    for race in &mut report.races {
        race.answer = verdict::answer(&report.results, given.options.accept);
    }
    Ok(Tuning { axes, specs, report, winner, too_rough, is_cancelled })
}

/// Without a budget, an approximate variant may give up no more than it does already.
fn is_too_rough(result: &Measurement, as_it_stands: &Accuracy, accept: Limits) -> bool {
    let own = &result.accuracy;
    let has_grown = own.largest() > as_it_stands.largest() || own.rmse > as_it_stands.rmse;
    own.passed
        && match accept.is_empty() {
            true => result.detail.fidelity == Fidelity::Approximate && has_grown,
            false => accept.broken_by(own, 1.0, "the budget").is_some(),
        }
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
