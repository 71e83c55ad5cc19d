//! Holds variants to their fidelity on awkward inputs, and users' variants over many calls.
//!
//! The inputs are tried one after another. The reference solves each once, and every variant that has not
//! failed yet is called on it. On all but the whole frames, a user's variant also loses what no real host
//! promises: memory beside its inputs, and a workgroup's zeroed memory and order of threads.

mod endurance;

mod following;
mod frames;
mod reference;

pub use frames::Probe;
pub use reference::require_a_sound_reference;

use super::finding::{Finding, Tried};
use super::judge::{Call, Fault, Judge, Solved};
use super::loaded::LoadedVariant;
use super::state::{Engine, Progress};
use super::unfinished::require_a_true_time;
use crate::compare::Fidelity;
use crate::data::{Fence, Leeway, OutputSpec, Params, Size, Task};
use crate::error::{Error, Result};
use crate::measure::Time;
use crate::measure::thresholds::shortcuts::LINGER;
use crate::runtime::Workspace;
use crate::runtime::phases::Start;
use crate::variant::{Case, Experiment, LimitsFrom, Promise};

/// Large enough that keeping results would show in the time.
const PROBED_SIZE: Size = Size { width: 200, height: 120 };
/// A large frame is left out where one call on it would take longer.
const LONGEST_CALL: Time = Time::from_seconds(2.5);

/// The inputs that `check` tries.
#[derive(Default)]
pub struct Checklist {
    /// The experiment's own inputs on which kernels break.
    pub cases: Vec<Case>,
    /// Frames that break kernels of any job. One on which the reference gives no answer is left out.
    pub probes: Vec<Probe>,
    /// Whole frames, on which a user's variant is also watched for keeping its results.
    pub frames: Vec<Case>,
    /// The user's frame. It is tried like those, and may not be declined.
    pub own_frame: Option<Case>,
    /// Whether a user's variant is also called many thousand times.
    pub endurance: bool,
    /// Whether any input on which the reference itself fails is left out, and is no error.
    pub lenient: bool,
}

impl Checklist {
    /// All that a user's variant must pass to be recommended.
    pub fn full(experiment: &Experiment, seed: u64) -> Result<Self> {
        // An ordinary picture comes first, since a plain mistake shows best there.
        let mut cases = vec![scene_case(experiment, PROBED_SIZE)?];
        cases.extend(experiment.definition.cases(seed));
        if experiment.definition.limits_from() == LimitsFrom::Budget {
            // A budget is set for pictures, and says nothing of these.
            cases.iter_mut().for_each(|case| case.job.leeway = Leeway::Unlimited);
        }
        let frames = vec![scene_case(experiment, PROBED_SIZE)?];
        Ok(Self { cases, probes: Probe::all(experiment, seed), frames, endurance: true, ..Self::default() })
    }

    fn steps(self, experiment: &Experiment, has_users: bool) -> Result<Vec<Step>> {
        let mut steps: Vec<_> =
            self.cases.into_iter().map(|case| Step::Given(Depth::Case, case.into())).collect();
        let frames = self.frames.into_iter().map(|frame| Step::Given(Depth::Frame, frame.into()));
        steps.extend(frames.chain(self.own_frame.map(|frame| Step::Given(Depth::OwnFrame, frame.into()))));
        if has_users {
            steps.push(Step::Following);
        }
        steps.extend(self.probes.into_iter().map(Step::Probe));
        if self.endurance && has_users {
            steps.push(Step::Given(Depth::Endurance, scene_case(experiment, endurance::SIZE)?.into()));
        }
        Ok(steps)
    }
}

fn scene_case(experiment: &Experiment, size: Size) -> Result<Case> {
    let job = experiment.scene_task(size, &Params::default())?.job;
    Ok(Case { label: format!("a frame of {}", job.size), job })
}

enum Step {
    Given(Depth, Box<Case>),
    Probe(Probe),
    Following,
}

/// How much is asked of a user's variant on one input.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    OneCall,
    Case,
    Frame,
    OwnFrame,
    Endurance,
}

/// A variant while it is checked.
struct Candidate {
    plain: LoadedVariant,
    /// Its strict form, with what a fault of that alone means.
    strict: Option<(LoadedVariant, &'static str)>,
    finding: Finding,
    pace: Pace,
}

/// The least time a pixel that a kernel has taken on a frame large enough to tell.
#[derive(Default)]
struct Pace(Option<Time>);

impl Pace {
    fn take_in(&mut self, time: Time, size: Size) {
        if size.pixels() >= PROBED_SIZE.pixels() {
            self.0 = Some((time / size.pixels() as f64).min(self.0.unwrap_or(Time::FOREVER)));
        }
    }

    fn is_too_slow_for(&self, size: Size) -> bool {
        size.pixels() > PROBED_SIZE.pixels()
            && self.0.is_some_and(|pace| pace * size.pixels() as f64 > LONGEST_CALL)
    }
}

struct Checker<'a> {
    engine: &'a mut Engine,
    experiment: &'a Experiment,
    reference: LoadedVariant,
    reference_pace: Pace,
    candidates: Vec<Candidate>,
    has_users: bool,
    lenient: bool,
    /// The outputs of the last probe, to see whether they grow with the frame.
    last_outputs: [Vec<OutputSpec>; 2],
    /// Counts the inputs that have had a fence.
    fenced: usize,
}

/// One finding for each variant, in their order. Each is tried in a kernel and on arrays of its own.
pub fn check(
    engine: &mut Engine,
    experiment: &Experiment,
    reference: &LoadedVariant,
    variants: &[&LoadedVariant],
    list: Checklist,
    progress: Progress,
) -> Result<Vec<Finding>> {
    let mut checker = Checker {
        engine,
        experiment,
        reference: reference.fresh(),
        reference_pace: Pace::default(),
        candidates: variants.iter().map(|variant| Candidate::new(variant)).collect(),
        has_users: variants.iter().any(|loaded| !loaded.variant.policy.is_checked),
        lenient: list.lenient,
        last_outputs: Default::default(),
        fenced: 0,
    };
    let steps = list.steps(experiment, checker.has_users)?;
    let count = steps.len();
    for (index, step) in steps.into_iter().enumerate() {
        if !progress(index as f32 / count as f32, &format!("checking {}", experiment.name)) {
            open(&mut checker.candidates).for_each(|candidate| candidate.finding = Finding::Cancelled);
        }
        if open(&mut checker.candidates).next().is_none() {
            break;
        }
        match step {
            Step::Given(depth, case) => checker.try_given(depth, *case)?,
            Step::Probe(probe) => checker.try_probe(&probe),
            Step::Following => checker.try_following()?,
        }
    }
    let findings: Vec<_> = checker.candidates.into_iter().map(Candidate::conclude).collect();
    for (loaded, finding) in variants.iter().zip(&findings) {
        log::debug!("the check of {}: {finding}", loaded.label);
    }
    Ok(findings)
}

/// The whole check, as a user's variant must pass it to be recommended. No variant is blamed for an input that
/// the reference cannot get through.
pub fn check_fully(
    engine: &mut Engine,
    experiment: &Experiment,
    reference: &LoadedVariant,
    variants: &[&LoadedVariant],
    progress: Progress,
) -> Vec<Finding> {
    if variants.is_empty() {
        return Vec::new();
    }
    let found = Checklist::full(experiment, 0).and_then(|list| {
        check(engine, experiment, reference, variants, Checklist { lenient: true, ..list }, progress)
    });
    found.unwrap_or_else(|cause| vec![Finding::Unavailable(cause.to_string()); variants.len()])
}

/// Those that have not failed yet.
fn open(candidates: &mut [Candidate]) -> impl Iterator<Item = &mut Candidate> {
    candidates.iter_mut().filter(|candidate| matches!(candidate.finding, Finding::Passed(_)))
}

impl Checker<'_> {
    fn try_given(&mut self, depth: Depth, Case { label, job }: Case) -> Result<()> {
        match self.solve(self.experiment.task(job)?, depth) {
            Ok(frames) => self.try_all(&frames, depth, &label, |_| false),
            Err(_) if self.reference.has_declined && depth != Depth::OwnFrame => {
                self.leave_out(&label, "the reference declines")
            }
            Err(cause) if !self.lenient => return Err(cause),
            Err(Error::Unavailable(why)) => {
                open(&mut self.candidates)
                    .for_each(|candidate| candidate.note(|tried| tried.unavailable = Some(why.clone())));
            }
            Err(_) => self.leave_out(&label, "the reference itself fails on"),
        }
        Ok(())
    }

    fn try_probe(&mut self, probe: &Probe) {
        let (label, size) = (probe.label(), probe.size);
        let is_huge = size.pixels() >= frames::HUGE.pixels();
        // Only a job that sums up a whole frame can overflow for its size alone.
        if is_huge && !(self.has_users && self.last_outputs[0] == self.last_outputs[1]) {
            return;
        }
        if self.reference_pace.is_too_slow_for(size) {
            return self.leave_out(&label, "the reference is too slow for");
        }
        // A setting or a size that the job does not have is nothing to try.
        let Ok(task) = probe.task(self.experiment) else { return };
        self.last_outputs.swap(0, 1);
        self.last_outputs[1].clone_from(&task.outputs);
        let Ok(frames) = self.solve(task, Depth::OneCall) else {
            return self.leave_out(&label, "the reference itself fails on");
        };
        let has_gaps = frames[0]
            .want
            .arrays
            .values()
            .any(|array| array.dtype().is_float() && !array.numbers().all(f64::is_finite));
        let before: Vec<_> = self.candidates.iter().map(|candidate| candidate.finding.clone()).collect();
        // A software adapter cuts a thread's loops short, as those over so large a frame may be.
        let is_too_slow = |candidate: &Candidate| {
            candidate.pace.is_too_slow_for(size) || (is_huge && candidate.is_emulated())
        };
        self.try_all(&frames, Depth::OneCall, &label, is_too_slow);
        // Such as 0 / 0 on a flat frame, where the reference defines nothing.
        for (candidate, before) in self.candidates.iter_mut().zip(before).filter(|_| has_gaps) {
            if matches!(
                (&before, &candidate.finding),
                (Finding::Passed(_), Finding::Failed { is_first_call: true, .. })
            ) {
                candidate.finding = before;
                candidate.note(|tried| {
                    tried.left_out.push((label.clone(), "the reference gives NaN or infinity on"))
                });
            }
        }
    }

    fn try_following(&mut self) -> Result<()> {
        let Self { engine, experiment, reference, .. } = self;
        for candidate in
            open(&mut self.candidates).filter(|candidate| following::applies_to(experiment, &candidate.plain))
        {
            let mut misses = Vec::new();
            match following::fault(engine, experiment, reference, &mut candidate.plain, &mut misses)? {
                Some((input, how)) => {
                    candidate.finding = Finding::Failed { input, how, is_first_call: false }
                }
                None => candidate.note(|tried| tried.misses = misses),
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, label: &str, why: &'static str) {
        open(&mut self.candidates)
            .for_each(|candidate| candidate.note(|tried| tried.left_out.push((label.into(), why))));
    }

    /// The task; for users' variants its twin; and for a whole frame, one that differs in a single row.
    fn solve(&mut self, task: Task, depth: Depth) -> Result<Vec<Solved>> {
        let Self { engine, experiment, reference, .. } = self;
        let size = task.job.size;
        let mut frames = if self.has_users && depth != Depth::OneCall {
            Solved::with_twin(reference, engine, experiment, task)?
        } else {
            vec![Solved::by(reference, engine, task)?]
        };
        self.reference_pace.take_in(reference.last_call, size);
        if self.has_users && matches!(depth, Depth::Frame | Depth::OwnFrame) {
            let task = frames[0].task.with_a_row_of(&frames[1].task);
            frames.push(Solved::by(reference, engine, task)?);
        }
        Ok(frames)
    }

    fn try_all(
        &mut self,
        frames: &[Solved],
        depth: Depth,
        label: &str,
        is_too_slow: impl Fn(&Candidate) -> bool,
    ) {
        // A read before an input shows at any size, and one after it only at some. Probes that follow
        // each other at one size keep their side, since another would set the kernel up anew.
        self.fenced += usize::from(depth == Depth::Case);
        let fence = match depth {
            Depth::Case if self.fenced % 3 == 2 => Some(Fence::Before),
            Depth::Case | Depth::OneCall => Some(Fence::After),
            _ => None,
        };
        for candidate in open(&mut self.candidates) {
            if is_too_slow(candidate) {
                candidate.note(|tried| tried.left_out.push((label.into(), "it is too slow for")));
            } else {
                candidate.try_on(self.engine, &mut Judge::new(self.experiment, frames), depth, label, fence);
            }
        }
    }
}

impl Candidate {
    fn new(loaded: &LoadedVariant) -> Self {
        let is_users = !loaded.variant.policy.is_checked;
        Self {
            plain: loaded.fresh(),
            strict: if is_users { strict_form(loaded) } else { None },
            finding: Finding::Passed(Tried {
                may_race: is_users && loaded.variant.declared.shares_memory,
                ..Tried::default()
            }),
            pace: Pace::default(),
        }
    }

    fn is_emulated(&self) -> bool {
        self.plain.variant.runtime.uses_the_adapter() && self.plain.runs_on_the_cpu()
    }

    fn note(&mut self, change: impl FnOnce(&mut Tried)) {
        if let Finding::Passed(tried) = &mut self.finding {
            change(tried);
        }
    }

    /// With a `fence`, its strict form runs too.
    fn try_on(
        &mut self,
        engine: &mut Engine,
        judge: &mut Judge,
        depth: Depth,
        label: &str,
        fence: Option<Fence>,
    ) {
        let task = &judge.frames[0].task;
        let workspace = &mut Workspace::new(task);
        workspace.task.job.fence = fence;
        let unhindered = self.plain.fresh();
        let (loaded, meaning) = match &mut self.strict {
            Some((strict, meaning)) if fence.is_some() => (strict, Some(*meaning)),
            _ => (&mut self.plain, None),
        };
        let mut first = judge.require(engine, loaded, workspace, Call::FIRST).map(drop);
        if loaded.has_declined && depth != Depth::OwnFrame {
            return self.note(|tried| tried.declined.push(label.into()));
        }
        if !loaded.variant.policy.is_checked {
            first = first.map_err(|fault| explained(engine, judge, unhindered, fault, meaning, fence));
        }
        let is_first_call = fence.is_some() && matches!(first, Err(Fault::Wrong(_)));
        let outcome = first.and_then(|()| examine(engine, judge, loaded, workspace, depth));
        self.pace.take_in(loaded.last_call, task.job.size);
        match outcome {
            Ok(()) => self.note(|tried| tried.cases += usize::from(fence.is_some())),
            Err(Fault::Wrong(how)) if self.plain.variant.fidelity == Fidelity::Flawed => {
                self.finding = Finding::Caught(format!("on {label}, {how}"));
            }
            Err(Fault::Wrong(how) | Fault::Broke(Error::Failed(how))) => {
                self.finding = Finding::Failed { input: label.into(), how, is_first_call };
            }
            Err(Fault::Broke(Error::Unavailable(why))) => self.note(|tried| tried.unavailable = Some(why)),
            Err(Fault::Broke(Error::Invalid(_))) if depth == Depth::OneCall => {
                self.note(|tried| tried.left_out.push((label.into(), "it cannot be launched on")));
            }
            Err(Fault::Broke(cause)) => self.finding = Finding::Refused(cause),
        }
    }

    fn conclude(self) -> Finding {
        match self.finding {
            Finding::Passed(Tried { cases: 0, unavailable: Some(why), .. }) => Finding::Unavailable(why),
            Finding::Passed(Tried { cases: 0, ref left_out, .. })
                if let Some((input, why)) = left_out.first() =>
            {
                Finding::Unavailable(format!("{why} {input}"))
            }
            Finding::Passed(_) if self.plain.variant.fidelity == Fidelity::Flawed => Finding::Escaped,
            finding => finding,
        }
    }
}

/// A form of a variant that lacks what no device promises, with what a fault of that form alone means.
fn strict_form(loaded: &LoadedVariant) -> Option<(LoadedVariant, &'static str)> {
    let (code, meaning) = loaded.code()?.strict_form()?;
    Some((loaded.with_code(code), meaning))
}

/// Finds the cause of a first call's fault, by making that call again in a new kernel from which nothing has
/// been taken away. `meaning` is that of a fault of the strict form.
fn explained(
    engine: &mut Engine,
    judge: &Judge,
    mut plain: LoadedVariant,
    fault: Fault,
    meaning: Option<&str>,
    fence: Option<Fence>,
) -> Fault {
    let Solved { task, want } = &judge.frames[0];
    let cause = match (&fault, fence) {
        (Fault::Wrong(_), _) => meaning.map(String::from),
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

/// What a user's variant goes through after a right first call.
fn examine(
    engine: &mut Engine,
    judge: &mut Judge,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    depth: Depth,
) -> Result<(), Fault> {
    if variant.variant.policy.is_checked || depth == Depth::OneCall {
        return Ok(());
    }
    let sample = judge.follow_up(engine, variant, workspace)?;
    match depth {
        Depth::OneCall | Depth::Case => Ok(()),
        Depth::Frame | Depth::OwnFrame => {
            let one_row = Call::single(2, Start::AsLeft, "a frame that differs from the last in one row");
            judge.require(engine, variant, workspace, one_row)?;
            variant.with_phases(engine, workspace, |phases| phases.watch_outputs(LINGER))?;
            require_a_true_time(engine, judge, variant, workspace, sample.kernel()).map(drop)
        }
        Depth::Endurance => endurance::endure(engine, judge, variant, workspace),
    }
}
