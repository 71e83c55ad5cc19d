//! Decides whether a variant's outputs are right. `check`, benchmarks and the live race all ask here.
//!
//! Each variant makes a promise, such as "bit-identical" or "within rounding". The reference is run once on
//! a frame, which gives a [`Solved`] frame, and [`assess`] holds any outputs to that. A [`Judge`] also makes the
//! calls, and judges the outputs after every sample, because a kernel can be right on its first call and wrong on a
//! later one.
//!
//! A judge usually has two frames: the user's, and its *twin*, which is the same picture moved by two pixels.
//! The work on both is alike, but the right outputs differ nearly everywhere. Both are written to the same
//! addresses in turn, so a kernel that hands back an earlier answer is wrong at once.

use std::collections::{HashMap, HashSet};

use super::loaded::LoadedVariant;
use super::state::Engine;
use crate::compare::{Accuracy, Metric};
use crate::data::{Outputs, Task};
use crate::error::{Error, Result};
use crate::measure::Sample;
use crate::measure::thresholds::shortcuts::LINGER;
use crate::runtime::phases::Start;
use crate::runtime::{Batch, Workspace};
use crate::variant::{Experiment, Promise, Variant};

/// In pixels. It is even, so that a camera's mosaic keeps its colours, and small, so that the work stays alike.
pub const TWIN_SHIFT: usize = 2;

/// One frame's SSIM and FLIP by the digest of the outputs. They are slow to work out, and many variants give the same.
pub type Perceived = HashMap<u64, [Option<f64>; 2]>;

/// A task with the reference's outputs for it.
#[derive(Clone)]
pub struct Solved {
    pub task: Task,
    pub want: Outputs,
}

impl Solved {
    /// Runs the reference. Fails if a user's reference leaves part of an output unwritten.
    pub fn by(reference: &mut LoadedVariant, engine: &mut Engine, task: Task) -> Result<Self> {
        let want = reference.outputs(engine, &task)?;
        let is_users = reference.variant.file.is_some();
        let unwritten = if is_users { want.unwritten().next() } else { None };
        if let Some((name, [x, y])) = unwritten {
            let size = task.job.size;
            let seen = format!(
                "the reference leaves some of `{name}` unwritten, first at ({x}, {y}) on a frame of {size}"
            );
            let workspace = &mut Workspace::new(&task);
            workspace.outputs = want;
            return Err(Error::Failed(find_the_cause(engine, reference, workspace, seen)?));
        }
        Ok(Self { task, want })
    }

    /// Adds whichever of SSIM and FLIP are among the `metrics` to the errors of some outputs.
    pub fn perceive(
        &self,
        experiment: &Experiment,
        metrics: &[Metric],
        got: &Outputs,
        accuracy: &mut Accuracy,
        known: &mut Perceived,
    ) -> Result<()> {
        if Metric::PERCEPTUAL.iter().all(|metric| !metrics.contains(metric)) {
            return Ok(());
        }
        let digest = got.digest();
        if let Some(&figures) = known.get(&digest) {
            [accuracy.ssim, accuracy.flip] = figures;
        } else {
            experiment.perceive(accuracy, metrics, &self.task, [got, &self.want])?;
            known.insert(digest, [accuracy.ssim, accuracy.flip]);
        }
        Ok(())
    }

    /// The task and its twin.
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

/// How closely outputs are looked at. Measuring their errors is quick, but working out what a promise allows is slow.
#[derive(Clone, Copy, PartialEq)]
pub enum Rigour {
    /// The errors are measured, and held to nothing.
    MeasureOnly,
    /// The promise is looked at only if the largest error is above this one, which was found to keep it. A promise
    /// to be exact is looked at whenever a value differs, since 0 and -0 differ without any error.
    IfErrorExceeds(f64),
    /// The outputs are held to the promise.
    Full,
}

/// The errors of a variant's outputs on a frame, and whether they keep its promise.
pub fn assess(
    experiment: &Experiment,
    variant: &Variant,
    frame: &Solved,
    got: &Outputs,
    rigour: Rigour,
) -> Result<Accuracy> {
    let promise = experiment.promise(variant);
    let compare = |promise| experiment.compare(&frame.task, got, &frame.want, promise);
    match rigour {
        Rigour::MeasureOnly => compare(Promise::None),
        Rigour::IfErrorExceeds(passed) => {
            let errors = compare(Promise::None)?;
            let has_grown = errors.differing > 0 && (errors.largest() > passed || promise == Promise::Exact);
            if has_grown { compare(promise) } else { Ok(errors) }
        }
        Rigour::Full => compare(promise),
    }
}

/// Lets a kernel's runtime say why its last outputs were wrong, as when a shader reads scratch memory that it
/// has not written. Otherwise this returns what was `seen`.
fn find_the_cause(
    engine: &mut Engine,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    seen: String,
) -> Result<String> {
    variant.with_phases(engine, workspace, |phases| phases.kernel.explain(phases.workspace, seen))
}

/// Why a variant did not get through some calls.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// It ran, and this is what was wrong.
    Wrong(String),
    /// It did not load, or it crashed or hung.
    Broke(Error),
}

impl From<Error> for Fault {
    fn from(cause: Error) -> Self {
        Self::Broke(cause)
    }
}

/// A sample whose outputs have been judged.
pub struct Judged {
    pub sample: Sample,
    /// How they break the promise, if they do.
    pub violation: Option<String>,
}

/// Calls one variant on frames that all have one shape, and judges each call.
pub struct Judge<'a> {
    pub experiment: &'a Experiment,
    /// The frame that the results are about comes first.
    pub frames: &'a [Solved],
    /// Each frame's index with the digests of outputs that have kept the promise on it. The same outputs again
    /// need no second comparison, so judging every call costs a hash.
    accepted: HashSet<(usize, u64)>,
    /// The least accurate of the accepted outputs on the first frame.
    pub worst: Option<Accuracy>,
    pub calls_compared: usize,
    /// Looking for the cause of a fault takes more calls, and is done for the first fault only.
    has_sought_a_cause: bool,
}

impl<'a> Judge<'a> {
    pub fn new(experiment: &'a Experiment, frames: &'a [Solved]) -> Self {
        Self {
            experiment,
            frames,
            accepted: HashSet::new(),
            worst: None,
            calls_compared: 0,
            has_sought_a_cause: false,
        }
    }

    /// Takes one sample, and judges the outputs of its last call.
    pub fn sample(
        &mut self,
        engine: &mut Engine,
        variant: &mut LoadedVariant,
        workspace: &mut Workspace,
        call: Call,
    ) -> Result<Judged> {
        let frame = &self.frames[call.frame];
        if call.start != Start::Again {
            workspace.overwrite_inputs(&frame.task);
        }
        self.calls_compared += 1;
        let sample = variant.sample(engine, workspace, call.start, call.batch)?;
        let key = (call.frame, workspace.outputs.digest());
        if self.accepted.contains(&key) {
            return Ok(Judged { sample, violation: None });
        }
        let accuracy = assess(self.experiment, &variant.variant, frame, &workspace.outputs, Rigour::Full)?;
        let Some(mut violation) = accuracy.violation.clone() else {
            self.accepted.insert(key);
            if call.frame == 0 {
                self.worst = Some(accuracy.or_worse(self.worst.take()));
            }
            return Ok(Judged { sample, violation: None });
        };
        if !variant.variant.policy.is_proven {
            // If the outputs still change after the call, the kernel has left threads at work. It then has no true
            // time, so this returns an error and the variant drops out.
            variant.with_phases(engine, workspace, |phases| phases.watch_outputs(LINGER))?;
            if !self.has_sought_a_cause {
                self.has_sought_a_cause = true;
                violation = find_the_cause(engine, variant, workspace, violation)?;
            }
        }
        Ok(Judged { sample, violation: Some(violation) })
    }

    /// As [`Self::sample`], but wrong outputs are a fault, which says which call it was.
    pub fn require(
        &mut self,
        engine: &mut Engine,
        variant: &mut LoadedVariant,
        workspace: &mut Workspace,
        call: Call,
    ) -> Result<Sample, Fault> {
        match self.sample(engine, variant, workspace, call)? {
            Judged { violation: Some(how), .. } => Err(Fault::Wrong(call.describe_fault(variant, &how))),
            Judged { sample, .. } => Ok(sample),
        }
    }

    /// After a right call on the first frame, makes three more that show whether the kernel carries anything
    /// over from call to call. Returns the times of the last.
    pub fn follow_up(
        &mut self,
        engine: &mut Engine,
        variant: &mut LoadedVariant,
        workspace: &mut Workspace,
    ) -> Result<Sample, Fault> {
        let mut require = |frame, start, occasion| {
            self.require(engine, variant, workspace, Call::single(frame, start, occasion))
        };
        require(0, Start::AsLeft, "a repeat of the last frame")?;
        require(1, Start::AsLeft, "a new frame over the last one's outputs")?;
        require(0, Start::Poisoned, "an earlier frame again")
    }
}

/// One sample to be taken and judged.
#[derive(Clone, Copy)]
pub struct Call {
    /// An index into the judge's frames.
    pub frame: usize,
    pub start: Start,
    pub batch: Batch,
    /// What is special about this call, for the message if it goes wrong. It is empty for an ordinary one.
    pub occasion: &'static str,
}

impl Call {
    pub const FIRST: Self = Self::single(0, Start::Poisoned, "");

    pub const fn single(frame: usize, start: Start, occasion: &'static str) -> Self {
        Self { frame, start, batch: Batch::ONCE, occasion }
    }

    /// The message for this call, which has just gone wrong in the way that `how` says.
    pub fn describe_fault(self, variant: &LoadedVariant, how: &str) -> String {
        match (variant.calls(), self.occasion) {
            (calls, "") if calls == 1 || variant.variant.policy.is_proven => how.into(),
            (calls, "") => format!("it is wrong on call {calls}: {how}"),
            (calls, occasion) => format!("it is wrong on call {calls}, {occasion}: {how}"),
        }
    }
}
