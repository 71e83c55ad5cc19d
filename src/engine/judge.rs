//! Calls a variant on frames whose right outputs are known, and holds each call to its promise.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::phases::Start;
use super::{Engine, LoadedVariant};
use crate::compare::Accuracy;
use crate::data::{Array, Outputs, Task};
use crate::error::{Error, Result};
use crate::measure::Sample;
use crate::runtime::{Batch, Workspace};
use crate::variant::Experiment;

/// Even, so that a mosaic keeps its phase, and small, so that the work stays alike.
pub(super) const TWIN_SHIFT: usize = 2;
/// Long enough for a thread that was left behind to be scheduled and to write something.
pub(super) const LINGER: Duration = Duration::from_millis(30);

/// A task with the reference's outputs for it.
pub struct Solved {
    pub task: Task,
    pub want: Outputs,
}

impl Solved {
    /// Runs the reference.
    pub fn by(reference: &mut LoadedVariant, engine: &mut Engine, task: Task) -> Result<Self> {
        let want = reference.outputs(engine, &task)?;
        let has_gaps = |(_, array): &(_, &Arc<Array>)| reference.variant.file.is_some() && array.has_poison();
        if let Some((name, _)) = want.arrays.iter().find(has_gaps) {
            let seen = format!("the reference leaves some of `{name}` unwritten");
            let workspace = &mut Workspace::new(&task);
            workspace.outputs = want;
            return Err(Error::Failed(reference.explain(engine, workspace, seen)?));
        }
        Ok(Self { task, want })
    }

    /// The task, and a twin of like content that differs from it nearly everywhere.
    pub fn with_twin(
        reference: &mut LoadedVariant,
        engine: &mut Engine,
        experiment: &Experiment,
        task: Task,
    ) -> Result<Vec<Self>> {
        let twin = experiment.shifted(&task, TWIN_SHIFT)?;
        [task, twin].into_iter().map(|task| Self::by(reference, engine, task)).collect()
    }
}

/// Why a variant did not get through some calls.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// What was seen of a kernel that ran.
    Wrong(String),
    Broke(Error),
}

impl From<Error> for Fault {
    fn from(cause: Error) -> Self {
        Self::Broke(cause)
    }
}

/// Judges one variant on frames of one shape.
pub(super) struct Judge<'a> {
    pub experiment: &'a Experiment,
    pub frames: &'a [Solved],
    /// Digests of outputs that have kept the promise, by frame. They need no second comparison.
    accepted: HashSet<(usize, u64)>,
    /// The least accurate of those on the first frame.
    pub worst: Option<Accuracy>,
    has_explained: bool,
}

impl<'a> Judge<'a> {
    pub fn new(experiment: &'a Experiment, frames: &'a [Solved]) -> Self {
        Self { experiment, frames, accepted: HashSet::new(), worst: None, has_explained: false }
    }

    /// Writes a frame to the addresses that the last one had, takes a sample, and says how its
    /// outputs break the promise, if they do.
    pub fn sample(
        &mut self,
        engine: &mut Engine,
        variant: &mut LoadedVariant,
        workspace: &mut Workspace,
        call: Call,
    ) -> Result<(Sample, Option<String>)> {
        let Solved { task, want } = &self.frames[call.frame];
        workspace.overwrite_inputs(task);
        let sample = variant.sample(engine, workspace, call.start, call.batch)?;
        let key = (call.frame, workspace.outputs.digest());
        if self.accepted.contains(&key) {
            return Ok((sample, None));
        }
        let promise = self.experiment.promise(&variant.variant);
        let accuracy = self.experiment.compare(task, &workspace.outputs, want, promise)?;
        let mut violation = accuracy.violation.clone();
        if violation.is_none() {
            self.accepted.insert(key);
            if call.frame == 0 {
                self.worst = Some(accuracy.or_worse(self.worst.take()));
            }
        } else if !variant.variant.is_built_in {
            variant.watch_outputs(engine, workspace, LINGER)?;
            if !std::mem::replace(&mut self.has_explained, true) {
                violation = violation.map(|seen| variant.explain(engine, workspace, seen)).transpose()?;
            }
        }
        Ok((sample, violation))
    }

    /// As [`Self::sample`], with wrong outputs as a fault that says which call it was.
    pub fn require(
        &mut self,
        engine: &mut Engine,
        variant: &mut LoadedVariant,
        workspace: &mut Workspace,
        call: Call,
    ) -> Result<Sample, Fault> {
        match self.sample(engine, variant, workspace, call)? {
            (_, Some(how)) => Err(Fault::Wrong(call.blame(variant, &how))),
            (sample, None) => Ok(sample),
        }
    }

    /// Calls that follow a right one on the first frame, and show what a kernel carries over.
    pub fn follow_up(
        &mut self,
        engine: &mut Engine,
        variant: &mut LoadedVariant,
        workspace: &mut Workspace,
    ) -> Result<Sample, Fault> {
        self.require(
            engine,
            variant,
            workspace,
            Call::single(0, Start::AsLeft, "a repeat of the last frame"),
        )?;
        self.require(
            engine,
            variant,
            workspace,
            Call::single(1, Start::AsLeft, "a new frame over the last one's outputs"),
        )?;
        self.require(engine, variant, workspace, Call::single(0, Start::Poisoned, "an earlier frame again"))
    }
}

/// One sample to be taken and judged.
#[derive(Clone, Copy)]
pub(super) struct Call {
    /// An index into the judge's frames.
    pub frame: usize,
    pub start: Start,
    pub batch: Batch,
    /// What sets it apart, for the message if it goes wrong; nothing for a first call.
    pub occasion: &'static str,
}

impl Call {
    pub const FIRST: Self = Self::single(0, Start::Poisoned, "");

    pub const fn single(frame: usize, start: Start, occasion: &'static str) -> Self {
        Self { frame, start, batch: Batch::ONCE, occasion }
    }

    /// The message for this call, which has just gone wrong.
    pub fn blame(self, variant: &LoadedVariant, how: &str) -> String {
        match (variant.calls(), self.occasion) {
            (calls, "") if calls == 1 || variant.variant.is_built_in => how.into(),
            (calls, "") => format!("it is wrong on call {calls}: {how}"),
            (calls, occasion) => format!("it is wrong on call {calls}, {occasion}: {how}"),
        }
    }
}
