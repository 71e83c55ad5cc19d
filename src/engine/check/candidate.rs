//! Tries one variant on one input, and keeps what has been found about it.
//!
//! A kernel can be right by luck, because it relies on something that no real host promises. So on cases and probes
//! a user's variant loses those favours. Its inputs lie against a *fence*, a page that cannot be read. A shader
//! also runs in its *strict form*, without zeroed workgroup memory and with its threads in another order. If it then
//! fails, the call is made again with the favours, to tell the user which mistake it is.

use super::endurance::endure;
use super::frames::ORDINARY;
use crate::compare::Fidelity;
use crate::data::{Fence, Size, Task};
use crate::engine::finding::{Finding, Tried};
use crate::engine::judge::{Call, Fault, Judge, Solved};
use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::engine::unfinished::require_a_true_time;
use crate::error::{Error, Result};
use crate::measure::Time;
use crate::measure::thresholds::{check::LONGEST_CALL, shortcuts::LINGER};
use crate::runtime::Workspace;
use crate::runtime::phases::Start;
use crate::variant::{Experiment, Promise};

/// How much is asked of a user's variant on one input. A built-in variant always gets one call.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    OneCall,
    /// A few more calls show whether it carries anything over.
    Case,
    /// It is also tried for shortcuts.
    Frame,
    /// This is like `Frame`, but the variant may not decline it.
    UserFrame,
    /// It is called many thousand times.
    Endurance,
}

/// One input, and how it is to be tried.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The input itself comes first, and then the frames that later calls need.
    pub frames: &'a [Solved],
    pub label: &'a str,
    pub depth: Depth,
    /// With a fence, a variant that has a strict form runs in that form.
    pub fence: Option<Fence>,
}

/// The least time per pixel that a kernel has taken on a frame large enough to tell.
#[derive(Default)]
pub struct Pace(Option<Time>);

impl Pace {
    pub fn take_in(&mut self, time: Time, size: Size) {
        if size.pixels() >= ORDINARY.pixels() {
            self.0 = Some((time / size.pixels() as f64).min(self.0.unwrap_or(Time::FOREVER)));
        }
    }

    pub fn is_too_slow_for(&self, size: Size) -> bool {
        let pixels = size.pixels();
        pixels > ORDINARY.pixels() && self.0.is_some_and(|pace| pace * pixels as f64 > LONGEST_CALL)
    }
}

/// A variant while it is checked.
pub struct Candidate {
    pub plain: LoadedVariant,
    /// Its strict form, with the message for a fault that only this form has.
    strict: Option<(LoadedVariant, &'static str)>,
    pub finding: Finding,
    pub pace: Pace,
}

impl Candidate {
    pub fn new(loaded: &LoadedVariant) -> Self {
        let is_users = !loaded.variant.policy.is_proven;
        let strict = if is_users { strict_form(loaded) } else { None };
        let may_race = is_users && loaded.variant.declared.shares_memory;
        let finding = Finding::Passed(Tried { may_race, ..Tried::default() });
        Self { plain: loaded.fresh(), strict, finding, pace: Pace::default() }
    }

    pub fn is_emulated(&self) -> bool {
        self.plain.variant.runtime.uses_the_adapter() && self.plain.runs_on_the_cpu()
    }

    /// Changes the record of what its pass covers, unless it has failed.
    pub fn note(&mut self, change: impl FnOnce(&mut Tried)) {
        if let Finding::Passed(tried) = &mut self.finding {
            change(tried);
        }
    }

    pub fn leave_out(&mut self, label: &str, why: &'static str) {
        self.note(|tried| tried.left_out.push((label.into(), why)));
    }

    pub fn try_on(&mut self, engine: &mut Engine, experiment: &Experiment, input: Input) {
        let Input { frames, label, depth, fence } = input;
        let judge = &mut Judge::new(experiment, frames);
        let workspace = &mut Workspace::new(&frames[0].task);
        workspace.task.job.fence = fence;
        let unhindered = self.plain.fresh();
        let (loaded, strict_cause) = match &mut self.strict {
            Some((strict, cause)) if fence.is_some() => (strict, Some(*cause)),
            _ => (&mut self.plain, None),
        };
        let mut first = judge.require(engine, loaded, workspace, Call::FIRST);
        if loaded.has_declined && depth != Depth::UserFrame {
            return self.note(|tried| tried.declined.push(label.into()));
        }
        if !loaded.variant.policy.is_proven {
            first = first.map_err(|fault| explained(engine, judge, unhindered, fault, strict_cause, fence));
        }
        let is_first_call = fence.is_some() && matches!(first, Err(Fault::Wrong(_)));
        let outcome = first.and_then(|_| examine(engine, judge, loaded, workspace, depth));
        self.pace.take_in(loaded.last_call, frames[0].task.job.size);
        match outcome {
            Ok(has_paused) => self.note(|tried| {
                tried.cases += usize::from(fence.is_some());
                tried.has_paused |= has_paused;
            }),
            Err(Fault::Wrong(how)) if self.plain.variant.fidelity == Fidelity::Flawed => {
                self.finding = Finding::Caught(format!("on {label}, {how}"));
            }
            Err(Fault::Wrong(how) | Fault::Broke(Error::Failed(how))) => {
                self.finding = Finding::Failed { input: label.into(), how, is_first_call };
            }
            Err(Fault::Broke(Error::Unavailable(why))) => self.note(|tried| tried.unavailable = Some(why)),
            Err(Fault::Broke(Error::Invalid(_))) if depth == Depth::OneCall => {
                self.leave_out(label, "it cannot be launched on");
            }
            Err(Fault::Broke(cause)) => self.finding = Finding::Refused(cause),
        }
    }
}

fn strict_form(loaded: &LoadedVariant) -> Option<(LoadedVariant, &'static str)> {
    let (code, cause) = loaded.code()?.strict_form()?;
    Some((loaded.with_code(code), cause))
}

/// Finds the cause of a first call's fault, by making that call again in a new kernel from which nothing has
/// been taken away. `strict_cause` is the message if only the strict form is wrong.
fn explained(
    engine: &mut Engine,
    judge: &Judge,
    mut plain: LoadedVariant,
    fault: Fault,
    strict_cause: Option<&str>,
    fence: Option<Fence>,
) -> Fault {
    let Solved { task, want } = &judge.frames[0];
    let cause = match (&fault, fence) {
        (Fault::Wrong(_), _) => strict_cause.map(String::from),
        (Fault::Broke(Error::Failed(how)), Some(fence)) if how.starts_with("it crashed") => {
            Some(stray_read(task, fence))
        }
        _ => return fault,
    };
    let workspace = &mut Workspace::new(task);
    match Judge::new(judge.experiment, judge.frames).require(engine, &mut plain, workspace, Call::FIRST) {
        Ok(_) => cause.map_or(fault, Fault::Wrong),
        Err(Fault::Wrong(how)) => {
            let accuracy = judge.experiment.compare(task, &workspace.outputs, want, Promise::None);
            Fault::Wrong(accuracy.map_or(how.clone(), |accuracy| format!("{how} ({})", accuracy.figures())))
        }
        Err(Fault::Broke(_)) => fault,
    }
}

/// The message for a kernel that crashes only with a fence.
fn stray_read(task: &Task, fence: Fence) -> String {
    let side = if fence == Fence::After { "past the end" } else { "before the start" };
    let input = match task.job.inputs.keys().collect::<Vec<_>>()[..] {
        [only] => format!("`{only}`"),
        _ => "an input".into(),
    };
    format!(
        "it reads {side} of {input}, and crashes where no memory lies there; if the job's real buffers are padded, give the input a `padding` in a manifest"
    )
}

/// What a user's variant goes through after a right first call. Returns whether it seemed to pause.
fn examine(
    engine: &mut Engine,
    judge: &mut Judge,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    depth: Depth,
) -> Result<bool, Fault> {
    if variant.variant.policy.is_proven || depth == Depth::OneCall {
        return Ok(false);
    }
    let sample = judge.follow_up(engine, variant, workspace)?;
    match depth {
        Depth::OneCall | Depth::Case => Ok(false),
        Depth::Frame | Depth::UserFrame => {
            let one_row = Call::single(2, Start::AsLeft, "a frame that differs from the last in one row");
            judge.require(engine, variant, workspace, one_row)?;
            variant.with_phases(engine, workspace, |phases| phases.watch_outputs(LINGER))?;
            require_a_true_time(engine, judge, variant, workspace, sample.kernel()).map(|_| false)
        }
        Depth::Endurance => endure(engine, judge, variant, workspace),
    }
}
