//! From the text that names a variant to a variant that may run.
//!
//! One kind of variant needs more than reading: a user's shader that is asked for without its safety checks.
//! It could then reach any memory, so it is loaded only once it has passed `check` with them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rayon::prelude::*;

use super::check::check_fully;
use super::finding::Finding;
use super::loaded::LoadedVariant;
use super::state::Engine;
use crate::error::{Error, Result, failed};
use crate::variant::{Experiment, Variant, VariantSpec, labels};

impl LoadedVariant {
    /// Finds a variant by name, or reads it from a file.
    pub fn resolve(experiment: &Experiment, spec: &str) -> Result<Self> {
        Ok(Self::resolve_all(experiment, &[spec.into()])?.remove(0))
    }

    /// A file that is named several times is read once, so that all have the same version of it.
    pub fn resolve_all(experiment: &Experiment, specs: &[String]) -> Result<Vec<Self>> {
        // Both steps may wait for a compiler or an interpreter.
        let parsed: Vec<_> = specs.iter().map(|text| VariantSpec::parse(text)).collect();
        let distinct: HashMap<_, _> = parsed.iter().map(|spec| (spec.base, spec)).collect();
        let found: HashMap<_, _> =
            distinct.into_par_iter().map(|(base, spec)| (base, spec.find(experiment, None))).collect();
        let with_options = (specs, &parsed, labels(specs)).into_par_iter().map(|(text, spec, label)| {
            Self::from_variant(experiment, text, label, found[spec.base].clone()?)
        });
        with_options.collect::<Vec<_>>().into_iter().collect()
    }

    /// Reads the variants and the reference at the same time.
    pub fn with_the_reference(
        experiment: &Experiment,
        specs: &[String],
    ) -> (Result<Vec<Self>>, Result<Self>) {
        rayon::join(|| Self::resolve_all(experiment, specs), || Self::reference(experiment))
    }

    /// A variant that has been read already, with the options of `spec`.
    pub fn from_variant(
        experiment: &Experiment,
        spec: &str,
        label: String,
        variant: Variant,
    ) -> Result<Self> {
        let mut loaded = Self::with_options(experiment, spec, variant)?;
        loaded.label = label;
        if let Some(code) = loaded.code().and_then(|code| code.must_pass_first()) {
            let with_checks = Mutex::new(loaded.with_code(code));
            let experiment = experiment.clone();
            let outcome = OnceLock::new();
            loaded.clearance = Some(Arc::new(move |engine| {
                outcome.get_or_init(|| require_a_pass(engine, &experiment, &with_checks.lock())).clone()
            }));
        }
        Ok(loaded)
    }
}

fn require_a_pass(engine: &mut Engine, experiment: &Experiment, shader: &LoadedVariant) -> Result<()> {
    let reference = LoadedVariant::reference(experiment)?;
    match check_fully(engine, experiment, &reference, &[shader], &mut |_, _| true).remove(0) {
        Finding::Passed(_) => Ok(()),
        Finding::Refused(cause) => Err(cause),
        Finding::Unavailable(why) => Err(Error::Unavailable(why)),
        finding => Err(failed!(
            "it keeps wgpu's checks until it passes `check` with them, but {}",
            finding.violation().unwrap_or_else(|| "it is marked as flawed".into())
        )),
    }
}
