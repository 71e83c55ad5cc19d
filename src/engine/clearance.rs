//! A user's shader runs without its safety checks only once it has passed `check` with them.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::check::{Checklist, Finding, check};
use super::{Engine, LoadedVariant};
use crate::error::{Result, failed, unavailable};
use crate::variant::{Experiment, Variant};

/// The trial that one version of a variant must pass, and how it went.
pub(super) struct Clearance {
    experiment: Experiment,
    checked: Mutex<LoadedVariant>,
    outcome: OnceLock<Result<()>>,
}

impl Clearance {
    /// Nothing for a variant that may run as it is.
    pub fn of(experiment: &Experiment, loaded: &LoadedVariant) -> Option<Arc<Self>> {
        let code = loaded.variant.code.as_ref().ok()?.must_pass_first()?;
        let checked = loaded.with_variant(Variant { code: Ok(code), ..loaded.variant.clone() }, None);
        Some(Arc::new(Self {
            experiment: experiment.clone(),
            checked: checked.into(),
            outcome: OnceLock::new(),
        }))
    }

    pub fn require(&self, engine: &mut Engine) -> Result<()> {
        self.outcome.get_or_init(|| self.trial(engine)).clone()
    }

    fn trial(&self, engine: &mut Engine) -> Result<()> {
        let Self { experiment, checked, .. } = self;
        let reference = LoadedVariant::reference(experiment)?;
        let list = Checklist { lenient: true, ..Checklist::full(experiment, 0)? };
        match check(engine, experiment, &reference, &[&checked.lock()], list, &mut |_, _| true)?.remove(0) {
            Finding::Passed(_) => Ok(()),
            Finding::Refused(cause) => Err(cause),
            Finding::Unavailable(why) => Err(unavailable!("{why}")),
            finding => Err(failed!(
                "it keeps wgpu's checks until it passes `check` with them, but {}",
                finding.violation().unwrap_or_else(|| "it is marked as flawed".into())
            )),
        }
    }
}
