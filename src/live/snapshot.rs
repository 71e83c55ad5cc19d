//! One frame through every variant: all that the panes show.

use std::borrow::Cow;
use std::sync::Arc;

use crate::compare::{Accuracy, Fidelity};
use crate::data::{Frame, Job, Outputs};
use crate::engine::results::Measurement;
use crate::error::Result;
use crate::measure::Ratio;
use crate::variant::{Backend, Experiment};
use crate::view::View;

pub struct Snapshot {
    pub generation: u64,
    pub experiment: Arc<Experiment>,
    pub frame: Arc<Frame>,
    pub job: Job,
    pub entries: Vec<Entry>,
    /// What the errors are measured against: the reference, or its stand-in.
    pub yardstick: (String, View),
    /// Over the last rounds, for the entries that ran. They change a few times a second only.
    pub results: Arc<Vec<Measurement>>,
}

pub struct Entry {
    pub spec: String,
    pub label: String,
    pub fidelity: Fidelity,
    pub backend: Backend,
    pub code: Cow<'static, str>,
    pub ran: Result<Ran>,
    /// Why its file's newest version is not the one that runs.
    pub stale: Option<String>,
    pub versus_previous: Option<Ratio>,
}

pub struct Ran {
    pub outputs: Outputs,
    pub view: View,
    /// Not measured for the stand-in, which has only itself to be compared with.
    pub accuracy: Option<Accuracy>,
}

impl Snapshot {
    pub fn result(&self, index: usize) -> Option<&Measurement> {
        // A name may race twice, so its results are counted off.
        let spec = &self.entries.get(index)?.spec;
        let earlier = self.entries[..index].iter().filter(|entry| entry.spec == *spec).count();
        self.results.iter().filter(|result| result.variant == *spec).nth(earlier)
    }

    pub fn view(&self, index: usize) -> Option<&View> {
        self.entries.get(index)?.ran.as_ref().ok().map(|ran| &ran.view)
    }
}
