//! Races a variant against itself, at every value that it lists for its options.

use super::bench::{Benchmark, Options, full_check};
use super::check::Finding;
use super::results::{self, Measurement, Report};
use super::{Engine, LoadedVariant, Progress, Setup, verdict};
use crate::error::{Result, invalid};
use crate::runtime::Processor;

const MAX_COMBINATIONS: usize = 128;

/// What `tune` found.
pub struct Tuning {
    /// Each override with the values that were tried.
    pub axes: Vec<(String, Vec<f64>)>,
    /// The shader as it was given, then every combination, the last axis changing fastest.
    pub specs: Vec<String>,
    pub report: Report,
    /// The fastest combination that also passed the whole of `check`.
    pub winner: Option<String>,
    /// It was stopped before any had passed.
    pub is_cancelled: bool,
}

impl Tuning {
    /// Nothing for a combination that could not run.
    pub fn result(&self, spec: &str) -> Option<&Measurement> {
        self.report.results.iter().find(|result| result.variant == spec)
    }
}

/// Tunes the first of the set-up's variants. Checks take long, so they come after the race, from the
/// fastest combination on, until one passes.
pub fn tune(engine: &mut Engine, given: Benchmark, progress: Progress) -> Result<Tuning> {
    let experiment = given.experiment;
    let spec = given.setup.variants.first().ok_or_else(|| invalid!("name a shader to tune"))?;
    let variant = LoadedVariant::resolve(experiment, spec)?.variant;
    let axes = variant.declared.tunables.clone();
    if axes.is_empty() {
        return Err(invalid!(
            "{spec} has nothing to tune; a shader lists values in a line like `//! tune GROUP_X: 16, 32, 64`"
        ));
    }
    if axes.iter().map(|(_, values)| values.len()).fold(1, usize::saturating_mul) > MAX_COMBINATIONS {
        return Err(invalid!("{spec} lists more than {MAX_COMBINATIONS} combinations; list fewer values"));
    }
    if variant.processor() == Processor::Gpu {
        engine.gpu()?;
    }
    let combinations = axes.iter().fold(vec![spec.clone()], |specs, (name, values)| {
        specs
            .iter()
            .flat_map(|spec| values.iter().map(move |value| format!("{spec}@{name}={value}")))
            .collect()
    });
    let specs = [vec![spec.clone()], combinations].concat();
    let reference = LoadedVariant::reference(experiment)?;
    let variants: Vec<_> =
        LoadedVariant::resolve_all(experiment, &specs)?.into_iter().map(|loaded| (loaded, None)).collect();
    let benchmark = Benchmark {
        setup: &Setup { variants: specs.clone(), ..given.setup.clone() },
        options: &Options { lenient: true, ..given.options.clone() },
        ..given
    };
    let mut report = Report::default();
    benchmark.race_at(engine, &benchmark.points()?, &reference, &variants, &mut report, progress)?;

    let is_candidate =
        |result: &&mut Measurement| result.accuracy.passed && result.is_ranked() && result.variant != *spec;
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
        let finding = full_check(engine, experiment, &reference, &loaded[..1], progress).pop();
        result.record_check(finding.as_ref());
        is_cancelled = finding == Some(Finding::Cancelled);
        winner = (result.accuracy.passed && !is_cancelled).then(|| result.variant.clone());
        if is_cancelled || winner.is_some() {
            break;
        }
    }
    results::rank(&mut report.results);
    for race in &mut report.races {
        race.answer = verdict::answer(&report.results, None);
    }
    Ok(Tuning { axes, specs, report, winner, is_cancelled })
}
