//! Holds variants to their fidelity on awkward inputs, and users' variants over many calls.
//!
//! The inputs of a [`Checklist`] are tried one after another. The reference solves each once, and every variant that
//! has not failed yet is called on it. This file chooses the inputs, and leaves out those that the reference
//! cannot solve. `candidate` makes one variant's calls on one input, and turns a fault into a finding.

mod candidate;
mod clips;
mod endurance;
mod following;
mod frames;
mod hidden_state;
mod reference;

pub use frames::Probe;
pub use reference::require_a_sound_reference;

use self::candidate::{Candidate, Depth, Input, Pace};
use self::following::Trial;
use self::frames::{HUGE, ORDINARY};
use super::finding::Finding;
use super::judge::Solved;
use super::loaded::LoadedVariant;
use super::side_by_side::side_by_side;
use super::state::{Engine, Progress};
use crate::data::{Fence, Leeway, OutputSpec, Params, Size, Task};
use crate::error::{Error, Result};
use crate::variant::{Case, Experiment, LimitsFrom};

/// The inputs that `check` tries.
#[derive(Default)]
pub struct Checklist {
    /// The inputs that the experiment lists as likely to break its kernels.
    pub cases: Vec<Case>,
    /// Frames that break kernels of any job. One on which the reference gives no answer is left out.
    pub probes: Vec<Probe>,
    /// Whole frames, on which a user's variant is also watched for keeping its results.
    pub frames: Vec<Case>,
    /// The user's frame. It is tried like the whole frames, and may not be declined.
    pub own_frame: Option<Case>,
    /// Whether a user's variant is also called many thousand times.
    pub endurance: bool,
    /// Whether any input on which the reference itself fails is left out, and is no error.
    pub lenient: bool,
}

impl Checklist {
    /// All that a user's variant must pass to be recommended.
    pub fn full(experiment: &Experiment, seed: u64) -> Result<Self> {
        let frames = vec![scene_case(experiment, ORDINARY)?];
        // An ordinary picture comes first, since a plain mistake shows best there.
        let mut cases = vec![scene_case(experiment, ORDINARY)?];
        cases.extend(experiment.definition.cases(seed));
        if experiment.definition.limits_from() == LimitsFrom::Budget {
            // A budget is set for real pictures, so it does not bind a variant on these cases.
            for case in &mut cases {
                case.job.leeway = Leeway::Unlimited;
            }
        }
        let mut probes = Probe::all(experiment, seed);
        if !experiment.definition.follows_the_frame() {
            // Only its settings differ. Three cases have a fence on each side.
            cases.truncate(3);
            probes.dedup_by(|next, probe| next.params == probe.params);
        }
        Ok(Self { cases, probes, frames, endurance: true, ..Self::default() })
    }

    fn steps(self, experiment: &Experiment, has_user_variants: bool) -> Result<Vec<Step>> {
        let given = |depth, case| Step::Given(depth, Box::new(case));
        let mut steps: Vec<_> = self.cases.into_iter().map(|case| given(Depth::Case, case)).collect();
        steps.extend(self.frames.into_iter().map(|frame| given(Depth::Frame, frame)));
        steps.extend(self.own_frame.map(|frame| given(Depth::UserFrame, frame)));
        if has_user_variants {
            steps.push(Step::Following);
        }
        steps.extend(self.probes.into_iter().map(Step::Probe));
        if self.endurance && has_user_variants {
            steps.push(given(Depth::Endurance, scene_case(experiment, endurance::SIZE)?));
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

struct Checker<'a> {
    engine: &'a mut Engine,
    experiment: &'a Experiment,
    reference: LoadedVariant,
    reference_pace: Pace,
    candidates: Vec<Candidate>,
    has_user_variants: bool,
    lenient: bool,
    /// The outputs of the last two probes, which show whether outputs grow with the frame.
    last_outputs: [Vec<OutputSpec>; 2],
    cases_tried: usize,
}

/// Returns one finding for each variant, in their order. Each is tried in a new kernel and on separate arrays.
pub fn check(
    engine: &mut Engine,
    experiment: &Experiment,
    reference: &LoadedVariant,
    variants: &[&LoadedVariant],
    list: Checklist,
    progress: Progress,
) -> Result<Vec<Finding>> {
    let needs_clips =
        |loaded: &&LoadedVariant| loaded.variant.keeps_state() || reference.variant.keeps_state();
    let (with_state, others): (Vec<_>, Vec<_>) = variants.iter().copied().partition(needs_clips);
    let mut on_clips =
        clips::check(engine, experiment, reference, &with_state, list.endurance, progress).into_iter();
    let mut on_frames = check_on_frames(engine, experiment, reference, &others, list, progress)?.into_iter();
    Ok(variants
        .iter()
        .filter_map(|loaded| if needs_clips(loaded) { on_clips.next() } else { on_frames.next() })
        .collect())
}

fn check_on_frames(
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
        has_user_variants: variants.iter().any(|loaded| !loaded.variant.policy.is_proven),
        lenient: list.lenient,
        last_outputs: Default::default(),
        cases_tried: 0,
    };
    let steps = list.steps(experiment, checker.has_user_variants)?;
    let count = steps.len();
    for (index, step) in steps.into_iter().enumerate() {
        if !progress(index as f32 / count as f32, &format!("checking {}", experiment.name)) {
            for candidate in passing(&mut checker.candidates) {
                candidate.finding = Finding::Cancelled;
            }
        }
        if passing(&mut checker.candidates).next().is_none() {
            break;
        }
        match step {
            Step::Given(depth, case) => checker.try_given(depth, *case)?,
            Step::Probe(probe) => checker.try_probe(&probe),
            Step::Following => checker.try_following()?,
        }
    }
    let findings: Vec<_> = checker
        .candidates
        .into_iter()
        .map(|candidate| candidate.finding.concluded(candidate.plain.variant.fidelity))
        .collect();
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

/// The candidates that have not failed yet.
fn passing(candidates: &mut [Candidate]) -> impl Iterator<Item = &mut Candidate> {
    candidates.iter_mut().filter(|candidate| matches!(candidate.finding, Finding::Passed(_)))
}

impl Checker<'_> {
    fn try_given(&mut self, depth: Depth, Case { label, job }: Case) -> Result<()> {
        match self.solve(self.experiment.task(job)?, depth) {
            Ok(frames) => {
                let input = Input { frames: &frames, label: &label, depth, fence: self.next_fence(depth) };
                // The tests for shortcuts go by times, and need the machine to themselves.
                let is_timed = matches!(depth, Depth::Frame | Depth::UserFrame);
                let experiment = self.experiment;
                self.with_each(is_timed, |engine, candidate| candidate.try_on(engine, experiment, input));
            }
            Err(_) if self.reference.has_declined && depth != Depth::UserFrame => {
                self.leave_out(&label, "the reference declines")
            }
            Err(cause) if !self.lenient => return Err(cause),
            Err(Error::Unavailable(why)) => {
                for candidate in passing(&mut self.candidates) {
                    candidate.note(|tried| tried.unavailable = Some(why.clone()));
                }
            }
            Err(_) => self.leave_out(&label, "the reference itself fails on"),
        }
        Ok(())
    }

    /// A read before an input shows at any size, and one after it only at some. So two cases in three have
    /// their fence after the input.
    fn next_fence(&mut self, depth: Depth) -> Option<Fence> {
        if depth != Depth::Case {
            return None;
        }
        self.cases_tried += 1;
        Some(if self.cases_tried % 3 == 2 { Fence::Before } else { Fence::After })
    }

    fn try_probe(&mut self, probe: &Probe) {
        let (label, size) = (probe.label(), probe.size);
        let is_huge = size.pixels() >= HUGE.pixels();
        // Only a job that sums up a whole frame can overflow for its size alone, and its outputs do not grow.
        if is_huge && !(self.has_user_variants && self.last_outputs[0] == self.last_outputs[1]) {
            return;
        }
        if self.reference_pace.is_too_slow_for(size) {
            return self.leave_out(&label, "the reference is too slow for");
        }
        // The job may not allow this setting or this size, and then there is nothing to try.
        let Ok(task) = probe.task(self.experiment) else { return };
        self.last_outputs.swap(0, 1);
        self.last_outputs[1].clone_from(&task.outputs);
        let Ok(frames) = self.solve(task, Depth::OneCall) else {
            return self.leave_out(&label, "the reference itself fails on");
        };
        let mut floats = frames[0].want.arrays.values().filter(|array| array.dtype().is_float());
        let is_undefined = floats.any(|array| !array.numbers().all(f64::is_finite));
        // All probes have their fence on one side, since changing sides would set the kernel up anew.
        let fence = Some(Fence::After);
        let input = Input { frames: &frames, label: &label, depth: Depth::OneCall, fence };
        let experiment = self.experiment;
        // Several huge frames at once might not fit the memory.
        self.with_each(is_huge, |engine, candidate| {
            // A software adapter cuts long loops short, which could fail a right shader on a huge frame.
            if candidate.pace.is_too_slow_for(size) || (is_huge && candidate.is_emulated()) {
                return candidate.leave_out(&label, "it is too slow for");
            }
            let before = candidate.finding.clone();
            candidate.try_on(engine, experiment, input);
            // No output is wrong where the reference defines none, as with 0 / 0 on a flat frame.
            if is_undefined && matches!(candidate.finding, Finding::Failed { is_first_call: true, .. }) {
                candidate.finding = before;
                candidate.leave_out(&label, "the reference gives NaN or infinity on");
            }
        });
    }

    /// Does `work` on each candidate that has not failed yet: side by side, unless it must be `one_at_a_time`.
    fn with_each(&mut self, one_at_a_time: bool, work: impl Fn(&mut Engine, &mut Candidate) + Sync) {
        let may_share = !one_at_a_time && passing(&mut self.candidates).count() > 1;
        let (apart, here): (Vec<_>, Vec<_>) =
            passing(&mut self.candidates).partition(|candidate| may_share && candidate.plain.has_a_worker());
        let own = |engine: &mut Engine| here.into_iter().for_each(|candidate| work(engine, candidate));
        side_by_side(self.engine, apart, &work, own);
    }

    fn try_following(&mut self) -> Result<()> {
        let Self { engine, experiment, reference, candidates, .. } = self;
        for candidate in passing(candidates) {
            let loaded = &mut candidate.plain;
            if following::applies_to(experiment, loaded) {
                let mut trial = Trial { engine, experiment, reference, loaded, misses: Vec::new() };
                if let Some((input, how)) = trial.find_a_fault()? {
                    candidate.finding = Finding::Failed { input, how, is_first_call: false };
                } else {
                    let misses = trial.misses;
                    candidate.note(|tried| tried.misses = misses);
                }
            }
            if let Finding::Passed(_) = candidate.finding
                && let Some((input, how)) = hidden_state::find(engine, experiment, &mut candidate.plain)
            {
                candidate.finding = Finding::Failed { input, how, is_first_call: false };
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, label: &str, why: &'static str) {
        for candidate in passing(&mut self.candidates) {
            candidate.leave_out(label, why);
        }
    }

    /// Solves the task. If a user's variant is to be called on it more than once, this also solves its twin, and
    /// for a whole frame one more that differs from it in a single row.
    fn solve(&mut self, task: Task, depth: Depth) -> Result<Vec<Solved>> {
        let Self { engine, experiment, reference, .. } = self;
        let size = task.job.size;
        let mut frames = if self.has_user_variants && depth != Depth::OneCall {
            Solved::with_twin(reference, engine, experiment, task)?
        } else {
            vec![Solved::by(reference, engine, task)?]
        };
        self.reference_pace.take_in(reference.last_call, size);
        if self.has_user_variants && matches!(depth, Depth::Frame | Depth::UserFrame) {
            let task = frames[0].task.with_a_row_of(&frames[1].task);
            frames.push(Solved::by(reference, engine, task)?);
        }
        Ok(frames)
    }
}
