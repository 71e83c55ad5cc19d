//! Holds variants to their fidelity on awkward inputs, and users' variants over many calls.

use super::judge::{Call, Fault, Judge, LINGER, Solved};
use super::phases::Start;
use super::{Engine, LoadedVariant, Progress, repeats, scene_task, unfinished};
use crate::compare::Fidelity;
use crate::data::{Params, Size, Task};
use crate::error::{Error, Result};
use crate::runtime::{Batch, Workspace};
use crate::variant::{Case, Experiment};

/// Large enough that keeping results would show in the time.
const PROBED_SIZE: Size = Size { width: 200, height: 120 };
/// Small enough for tens of thousands of calls.
const ENDURANCE_SIZE: Size = Size { width: 24, height: 16 };
/// The least and the most calls that are each compared, and how long each number may take.
const SINGLE_CALLS: [(usize, f64); 2] = [(400, 3000.0), (3000, 250.0)];
/// More than a 16-bit counter holds, and how long they may take.
const ALL_CALLS: (usize, f64) = (70_000, 250.0);

/// What `check` found out about one variant.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// With how many cases it ran; fewer than all if some need what this machine lacks.
    Passed {
        cases: usize,
        unavailable: Option<String>,
    },
    /// A flawed variant that went wrong, as it should.
    Caught(String),
    /// A flawed variant that no case showed up.
    Escaped,
    Failed {
        input: String,
        how: String,
        /// It went wrong the first time that it saw that input, so the input is to blame.
        is_first_call: bool,
    },
    /// It does not fit the experiment.
    Refused(Error),
    Unavailable(String),
    Cancelled,
}

impl Finding {
    /// Whether it makes the command fail.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Escaped | Self::Failed { .. } | Self::Refused(_))
    }

    /// What keeps a variant that was right on the raced frame from being ranked.
    pub fn violation(&self) -> Option<String> {
        match self {
            Self::Failed { input, how, .. } => Some(format!("on {input}, {how}")),
            Self::Refused(cause) => Some(cause.to_string()),
            _ => None,
        }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Passed { cases, unavailable: None } => write!(out, "ok, {cases} cases"),
            Self::Passed { cases, unavailable: Some(why) } => {
                write!(out, "ok, {cases} cases; the rest are unavailable: {why}")
            }
            Self::Caught(how) => write!(out, "caught, as expected: {how}"),
            Self::Escaped => write!(out, "FAILED: it is marked as flawed, but no case caught it"),
            Self::Failed { .. } | Self::Refused(_) => {
                write!(out, "FAILED: {}", self.violation().unwrap_or_default())
            }
            Self::Unavailable(why) => write!(out, "unavailable: {why}"),
            Self::Cancelled => write!(out, "not judged: the check was cancelled"),
        }
    }
}

/// The inputs that `check` tries.
#[derive(Default)]
pub struct Checklist {
    /// Inputs on which kernels break.
    pub cases: Vec<Case>,
    /// Whole frames, on which a user's variant is also watched for keeping its results.
    pub frames: Vec<Case>,
    /// Whether a user's variant is also called many thousand times.
    pub endurance: bool,
    /// Whether an input on which the reference itself fails is left out, and is no error.
    pub lenient: bool,
}

impl Checklist {
    /// All that a user's variant must pass to be recommended.
    pub fn full(experiment: &Experiment, seed: u64) -> Result<Self> {
        let frame = scene_case(experiment, PROBED_SIZE)?;
        Ok(Self {
            cases: experiment.definition.cases(seed),
            frames: vec![frame],
            endurance: true,
            lenient: false,
        })
    }
}

fn scene_case(experiment: &Experiment, size: Size) -> Result<Case> {
    let job = scene_task(experiment, size, &Params::default())?.job;
    Ok(Case { label: format!("a frame of {}", job.size), job })
}

#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Case,
    Frame,
    Endurance,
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
    let mut reference = reference.fresh();
    let mut variants: Vec<_> = variants.iter().map(|variant| variant.fresh()).collect();
    let mut findings = vec![Finding::Passed { cases: 0, unavailable: None }; variants.len()];
    let has_users = variants.iter().any(|loaded| !loaded.variant.is_built_in);
    let mut steps: Vec<_> = list.cases.into_iter().map(|case| (Depth::Case, case)).collect();
    steps.extend(list.frames.into_iter().map(|frame| (Depth::Frame, frame)));
    if list.endurance && has_users {
        steps.push((Depth::Endurance, scene_case(experiment, ENDURANCE_SIZE)?));
    }
    let count = steps.len();
    for (index, (depth, Case { label, job })) in steps.into_iter().enumerate() {
        let is_open = |finding: &Finding| matches!(finding, Finding::Passed { .. });
        if !progress(index as f32 / count as f32, &format!("checking {}", experiment.name)) {
            findings
                .iter_mut()
                .filter(|finding| is_open(finding))
                .for_each(|finding| *finding = Finding::Cancelled);
        }
        if !findings.iter().any(is_open) {
            break;
        }
        let frames =
            solve(engine, experiment, &mut reference, experiment.task(job)?, has_users.then_some(depth));
        let frames = if list.lenient { frames } else { Ok(frames?) };
        for (variant, finding) in variants.iter_mut().zip(&mut findings) {
            let Finding::Passed { cases, unavailable } = finding else { continue };
            let frames = match &frames {
                Ok(frames) => frames,
                Err(cause) => {
                    unavailable.get_or_insert_with(|| match cause {
                        Error::Unavailable(why) => why.clone(),
                        _ => format!("the reference itself fails on {label}"),
                    });
                    continue;
                }
            };
            let mut judge = Judge::new(experiment, frames);
            let workspace = &mut Workspace::new(&frames[0].task);
            let first = judge.require(engine, variant, workspace, Call::FIRST);
            let is_first_call = depth == Depth::Case && matches!(first, Err(Fault::Wrong(_)));
            match first.and_then(|_| examine(engine, experiment, &mut judge, variant, workspace, depth)) {
                Ok(()) => *cases += usize::from(depth == Depth::Case),
                Err(Fault::Wrong(how)) if variant.variant.fidelity == Fidelity::Flawed => {
                    *finding = Finding::Caught(format!("on {label}, {how}"));
                }
                Err(Fault::Wrong(how) | Fault::Broke(Error::Failed(how))) => {
                    *finding = Finding::Failed { input: label.clone(), how, is_first_call };
                }
                Err(Fault::Broke(Error::Unavailable(why))) => *unavailable = Some(why),
                Err(Fault::Broke(cause)) => *finding = Finding::Refused(cause),
            }
        }
    }
    let concluded = findings.into_iter().zip(variants).map(|(finding, loaded)| match finding {
        Finding::Passed { cases: 0, unavailable: Some(why) } => Finding::Unavailable(why),
        Finding::Passed { .. } if loaded.variant.fidelity == Fidelity::Flawed => Finding::Escaped,
        finding => finding,
    });
    Ok(concluded.collect())
}

/// The task; for users' variants its twin; and for a whole frame, one that differs in a single row.
fn solve(
    engine: &mut Engine,
    experiment: &Experiment,
    reference: &mut LoadedVariant,
    task: Task,
    depth: Option<Depth>,
) -> Result<Vec<Solved>> {
    let Some(depth) = depth else { return Ok(vec![Solved::by(reference, engine, task)?]) };
    let mut frames = Solved::with_twin(reference, engine, experiment, task)?;
    if depth == Depth::Frame {
        let task = frames[0].task.with_a_row_of(&frames[1].task);
        frames.push(Solved::by(reference, engine, task)?);
    }
    Ok(frames)
}

/// What a user's variant goes through after a right first call.
fn examine(
    engine: &mut Engine,
    experiment: &Experiment,
    judge: &mut Judge,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
    depth: Depth,
) -> Result<(), Fault> {
    if variant.variant.is_built_in {
        return Ok(());
    }
    let sample = judge.follow_up(engine, variant, workspace)?;
    match depth {
        Depth::Case => Ok(()),
        Depth::Frame => {
            judge.require(
                engine,
                variant,
                workspace,
                Call::single(2, Start::AsLeft, "a frame that differs from the last in one row"),
            )?;
            variant.watch_outputs(engine, workspace, LINGER)?;
            unfinished::require_a_true_wait(engine, variant, workspace, sample.kernel())?;
            repeats::require_even_work(engine, experiment, variant, workspace, &judge.frames[0].task)
        }
        Depth::Endurance => endure(engine, judge, variant, workspace),
    }
}

/// Single calls find a fault that comes now and then, and long batches one that comes late.
fn endure(
    engine: &mut Engine,
    judge: &mut Judge,
    variant: &mut LoadedVariant,
    workspace: &mut Workspace,
) -> Result<(), Fault> {
    let start = engine.clock.now();
    for made in 0.. {
        let elapsed = engine.clock.now() - start;
        if !SINGLE_CALLS.iter().any(|&(calls, patience)| made < calls && elapsed < patience) {
            break;
        }
        let start = if made % 3 == 0 { Start::Poisoned } else { Start::AsLeft };
        judge.require(engine, variant, workspace, Call::single(made % 2, start, ""))?;
    }
    let (all_calls, patience) = ALL_CALLS;
    let end = engine.clock.now() + patience;
    let mut batch = Batch::ONCE;
    while variant.calls() < all_calls && engine.clock.now() < end {
        batch.calls *= 2;
        judge.require(
            engine,
            variant,
            workspace,
            Call { batch, occasion: "the last of a batch", ..Call::FIRST },
        )?;
    }
    Ok(())
}
