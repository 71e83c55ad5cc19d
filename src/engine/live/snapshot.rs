//! One frame through every variant: all that the panes show.

use std::sync::Arc;

use super::watched::SavedText;
use crate::compare::Accuracy;
use crate::data::{Frame, Job, Outputs};
use crate::engine::results::{Measurement, Report};
use crate::error::Result;
use crate::measure::Ratio;
use crate::runtime::Declared;
use crate::variant::{Experiment, REFERENCE, Variant};
use crate::view::View;

/// What one round came to.
pub struct Snapshot {
    /// Left for the caller to set, so that it can tell which of its requests this answers.
    pub generation: u64,
    pub experiment: Arc<Experiment>,
    pub frame: Arc<Frame>,
    pub job: Job,
    /// In the set-up's order.
    pub variants: Vec<VariantState>,
    pub reference: ReferenceView,
    /// Over the last rounds, for the variants that ran. They change a few times a second only.
    pub results: Arc<Vec<Measurement>>,
    /// More rounds on this frame would settle some figure.
    pub is_unsettled: bool,
}

/// What a round's errors were measured against.
pub struct ReferenceView {
    /// `reference`, or the variant that stands in for it.
    pub name: String,
    pub view: View,
    pub outputs: Outputs,
    /// The version of the true reference.
    pub hash: String,
    /// Why its file's newest version is not the one that runs.
    pub stale: Option<String>,
    /// Present once it has been edited.
    pub edit: Option<ReferenceEdit>,
}

/// What the last edit of the reference has changed.
pub struct ReferenceEdit {
    /// The output of the version before.
    pub earlier: View,
    pub outputs: Outputs,
    /// The new version's errors against that. It has passed if they are within the tolerance for rounding.
    pub accuracy: Accuracy,
}

/// One variant as a round found it.
pub struct VariantState {
    pub spec: String,
    pub label: String,
    /// Of the version that ran.
    pub declared: Declared,
    pub variant: Result<Variant>,
    /// The user's files, as they were last saved.
    pub texts: Arc<[SavedText]>,
    pub ran: Result<Ran>,
    /// Why its file's newest version is not the one that runs.
    pub stale: Option<String>,
    pub versus_previous: Option<VersusPrevious>,
    pub is_reference: bool,
}

/// How a file's newest version stands against its last good one, in the same rounds.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct VersusPrevious {
    /// Of that earlier version.
    pub hash: String,
    pub ratio: Ratio,
}

/// What one call gave.
pub struct Ran {
    pub outputs: Outputs,
    pub view: View,
    /// Not measured for the stand-in, which has only itself to be compared with.
    pub accuracy: Accuracy,
    /// Nothing if the round was not timed.
    pub kernel_ms: Option<f64>,
}

impl Snapshot {
    /// Nothing for a variant that did not run.
    pub fn view(&self, index: usize) -> Option<&View> {
        self.variants.get(index)?.ran.as_ref().ok().map(|ran| &ran.view)
    }

    /// A variant's index into the colour series.
    pub fn colour(&self, index: usize) -> usize {
        self.experiment
            .colour_of(&self.variants[index].spec, self.variants.iter().map(|variant| &variant.spec))
    }

    /// The variant that took the reference's place, if one did.
    pub fn stand_in(&self) -> Option<&str> {
        Some(self.reference.name.as_str()).filter(|&name| name != REFERENCE)
    }

    /// Whether a report was measured on the very code that is in this race's files.
    pub fn is_described_by(&self, report: &Report) -> bool {
        let is_current = |spec: &str, hash: &str| {
            let mut states = self.variants.iter().filter(|state| state.spec == spec);
            states.all(|state| state.declared.hash == hash && state.stale.is_none())
        };
        self.reference.stale.is_none()
            && report.races.iter().all(|race| {
                race.experiment == self.experiment.name
                    && race.reference_hash == self.reference.hash
                    && race.skipped.iter().all(|skipped| is_current(&skipped.variant, &skipped.hash))
            })
            && report.results.iter().all(|result| is_current(&result.variant, &result.detail.hash))
    }
}
