//! Every version of the user's files that the window has seen, with how it did.

use std::collections::HashMap;
use std::sync::Arc;

use crate::live::{SavedText, Snapshot, VariantState};
use crate::service::{Measurement, Setup};
use crate::variant::Variant;

pub struct Version {
    pub texts: Arc<[SavedText]>,
    /// Or why it does not load.
    pub variant: Result<Variant, String>,
    /// Its last live result, with what that was measured on.
    measured: Option<(Setup, Measurement)>,
}

impl Version {
    /// Nothing unless it has run under these settings.
    pub fn result(&self, setup: &Setup) -> Option<&Measurement> {
        self.measured.as_ref().filter(|(own, _)| *own == settings(setup)).map(|(_, result)| result)
    }

    fn hash(&self) -> Option<String> {
        self.variant.as_ref().ok().map(|variant| variant.hash())
    }

    fn of(state: &VariantState) -> Self {
        let variant =
            state.stale.clone().map_or_else(|| state.variant.clone().map_err(|why| why.to_string()), Err);
        Self { texts: Arc::clone(&state.texts), variant, measured: None }
    }
}

/// All of a set-up that a variant's figures depend on.
pub fn settings(setup: &Setup) -> Setup {
    Setup { variants: Vec::new(), ..setup.clone() }
}

/// By experiment and spec, the oldest first.
#[derive(Default)]
pub struct Versions(HashMap<(String, String), Vec<Version>>);

impl Versions {
    pub fn of(&self, setup: &Setup, spec: &str) -> &[Version] {
        self.0.get(&(setup.experiment.clone(), spec.into())).map_or(&[], Vec::as_slice)
    }

    /// `snapshot` is of this set-up.
    pub fn observe(&mut self, setup: &Setup, snapshot: &Snapshot) {
        let is_a_file = |state: &&VariantState| {
            !state.texts.is_empty() || state.variant.as_ref().is_ok_and(|variant| variant.file.is_some())
        };
        for state in snapshot.variants.iter().filter(is_a_file) {
            let all = self.0.entry((setup.experiment.clone(), state.spec.clone())).or_default();
            let now = Version::of(state);
            let is_same = |last: &mut Version| {
                last.texts == now.texts && (last.hash() == now.hash() || !now.texts.is_empty())
            };
            let earlier = all.pop_if(is_same).and_then(|same| same.measured);
            let result =
                snapshot.results.iter().find(|result| result.variant == state.spec && now.variant.is_ok());
            all.push(Version {
                measured: result.map(|result| (settings(setup), result.clone())).or(earlier),
                ..now
            });
        }
    }
}
