//! Each frame's error and time, as the live race and a scan have found them.

use std::collections::BTreeMap;

use super::Snapshot;
use crate::compare::Metric;
use crate::service::FrameResult;

/// Cleared whenever the set-up or a kernel changes.
#[derive(Default)]
pub struct Strip {
    /// By the frame's number.
    pub frames: BTreeMap<usize, Marks>,
    /// A scan has been through the whole source.
    pub is_scanned: bool,
}

/// One frame's figures.
pub struct Marks {
    /// In the order of the set-up's variants. One that did not run has none.
    pub results: Vec<Option<FrameResult>>,
    is_scanned: bool,
}

impl Strip {
    pub(super) fn add_scanned(&mut self, results: Vec<Option<FrameResult>>) {
        if let Some(frame) = results.iter().flatten().next().map(|result| result.label.frame) {
            self.frames.insert(frame, Marks { results, is_scanned: true });
        }
    }

    /// A scan's figures stay. The live race may have dropped frames, or have had a stand-in for the reference.
    pub(super) fn add_live(&mut self, snapshot: &Snapshot) {
        let (label, size) = (snapshot.frame.label(), snapshot.job.size);
        let known = self.frames.get(&label.frame);
        if known.is_some_and(|marks| marks.is_scanned) {
            return;
        }
        let results = snapshot.variants.iter().enumerate().map(|(index, state)| {
            let ran = state.ran.as_ref().ok().filter(|ran| !ran.accuracy.unmeasured)?;
            let mut result = FrameResult::of(&label, size, &ran.accuracy);
            // A variant that has failed once stays failed in the live race, on frames that it gets right too.
            result.passed |= result.differing == 0;
            result.call_ms = ran.kernel_ms.or_else(|| known?.results.get(index)?.as_ref()?.call_ms);
            Some(result)
        });
        let marks = Marks { results: results.collect(), is_scanned: false };
        self.frames.insert(label.frame, marks);
    }

    /// One variant's frames.
    pub fn of(&self, variant: usize) -> impl DoubleEndedIterator<Item = &FrameResult> + Clone {
        self.frames.values().filter_map(move |marks| marks.results.get(variant)?.as_ref())
    }

    /// The frame with a variant's largest error, once all have been scanned. Of equals, it has the largest RMSE.
    pub fn worst(&self, variant: usize) -> Option<&FrameResult> {
        let error = |frame: &FrameResult| frame.badness(Metric::MaxError).unwrap_or(0.0);
        let wrong = self.of(variant).rev().filter(|frame| self.is_scanned && frame.differing > 0);
        wrong.max_by(|a, b| error(a).total_cmp(&error(b)).then(a.rmse.total_cmp(&b.rmse)))
    }
}
