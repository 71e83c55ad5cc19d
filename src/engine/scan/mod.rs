//! Runs variants over a clip or a data set, and keeps each frame's errors.
//!
//! Frames stream through, and nothing of one is kept but its figures. The reference runs once on each, and then every
//! variant once. No time that a result reports is taken here, so decoding and metrics may have all the cores.

mod plan;
mod remarks;

use std::sync::Weak;

pub use plan::Plan;

use self::remarks::Remarks;
use super::check::require_a_sound_reference;
use super::coverage::Coverage;
use super::history::History;
use super::judge::{Perceived, Rigour, Solved, assess};
use super::loaded::LoadedVariant;
use super::side_by_side::side_by_side;
use super::state::Engine;
use super::tally::Tally;
use super::workload::{Frames, Workload};
use crate::compare::{Accuracy, Errors, Metric};
use crate::data::{Arrival, Frame, FrameName, Outputs, Picks, Size, Task};
use crate::error::{Error, Result, invalid};
use crate::runtime::worker::SharedArrays;

/// One variant during a scan.
pub struct Runner {
    pub loaded: LoadedVariant,
    pub tally: Tally,
    /// Why it has broken down. It is run no further.
    pub failure: Option<Error>,
    /// Its worst frame so far, with its outputs there, if pictures are wanted.
    pub worst: Option<WorstFrame>,
    history: History,
    /// Those of the last frame, with that frame's number, if this one's flicker will need them.
    errors: Option<(usize, Errors)>,
}

pub struct WorstFrame {
    pub label: FrameName,
    pub solved: Solved,
    pub got: Outputs,
    /// Whether it failed there, and its error by PSNR.
    badness: (bool, f64),
}

impl Runner {
    pub fn new(loaded: &LoadedVariant, failure: Option<Error>) -> Self {
        Self {
            loaded: loaded.fresh(),
            tally: Tally::default(),
            failure,
            worst: None,
            history: History::default(),
            errors: None,
        }
    }
}

/// Is told after each frame what share is done, which frame that was, and how the variants stand. Returns whether to go on.
pub type Observer<'a> = &'a mut dyn FnMut(f32, &FrameName, &[Runner]) -> bool;

/// What a scan has found besides each variant's errors.
pub struct Scanned {
    pub coverage: Coverage,
    /// Each frame that was judged, by its number.
    pub sizes: Vec<(usize, Size)>,
    pub notes: Vec<String>,
    /// The first of them, whole.
    pub first: Option<(FrameName, Task)>,
}

pub struct Scan<'a> {
    pub workload: &'a Workload<'a>,
    pub plan: &'a Plan,
    /// A variant that cannot run here at all only drops out, and is no error.
    pub is_lenient: bool,
    pub keeps_the_worst: bool,
}

impl Scan<'_> {
    pub fn run(
        &self,
        engine: &mut Engine,
        source: &mut dyn Frames,
        reference: &LoadedVariant,
        runners: &mut [Runner],
        observer: Observer,
    ) -> Result<Scanned> {
        let plan = self.plan;
        let mut reference = Runner::new(reference, None);
        let waiting = runners
            .iter_mut()
            .chain([&mut reference])
            .filter(|runner| runner.failure.is_none() && runner.loaded.has_a_worker());
        let start = |engine: &mut Engine, runner: &mut Runner| runner.loaded.load_early(engine);
        let stream = side_by_side(engine, waiting.collect(), start, |_| source.stream(&plan.played))?;

        let played_from = plan.has_state.then(|| plan.start());
        let is_spread = matches!(plan.judged, Picks::Listed(_));
        let mut coverage = Coverage { of: plan.count, is_spread, played_from, ..Coverage::default() };
        let (mut sizes, mut first, mut remarks, mut shared) =
            (Vec::new(), None, Remarks::default(), Weak::new());
        let last = plan.played.ends()[1].min(plan.count.unwrap_or(usize::MAX).saturating_sub(1));
        for (number, arrival) in plan.played.iter().zip(stream) {
            let frame = match arrival? {
                Arrival::Frame(frame) => frame,
                Arrival::Unreadable(cause) => {
                    coverage.unreadable.push(cause.to_string());
                    continue;
                }
                Arrival::End if plan.names_the_last => {
                    return Err(invalid!("{} has no frame {number}", self.workload.source.name()));
                }
                Arrival::End => {
                    if let Picks::Run(_) = plan.played {
                        coverage.of = Some(number);
                    }
                    break;
                }
            };
            let solved = self.solve(engine, &mut reference, &frame)?;
            if plan.judged.contains(number) {
                sizes.push((number, solved.task.job.size));
                remarks.take_in(frame.label(), &solved.task);
                first.get_or_insert_with(|| (frame.label(), solved.task.clone()));
            }
            self.run_all(engine, runners, &frame, &solved, &mut shared)?;
            let done = (number - plan.start() + 1) as f32 / (last.saturating_sub(plan.start()) + 1) as f32;
            let goes_on = observer(done.min(1.0), &frame.label(), runners);
            coverage.is_cancelled = !goes_on && number != plan.played.ends()[1] && !sizes.is_empty();
            if coverage.is_cancelled || runners.iter().all(|runner| runner.failure.is_some()) {
                break;
            }
            if !goes_on && sizes.is_empty() {
                return Err(invalid!(
                    "it was cancelled on {}, before the first frame to be judged",
                    frame.label()
                ));
            }
        }
        let by_pixels = || sizes.iter().map(|&(_, size)| size);
        let extremes =
            by_pixels().min_by_key(|size| size.pixels()).zip(by_pixels().max_by_key(|size| size.pixels()));
        coverage.sizes = extremes.filter(|(smallest, largest)| smallest != largest).map(Into::into);
        coverage.judged = sizes.len();
        match (sizes.first().zip(sizes.last()), coverage.unreadable.first()) {
            (Some((first, last)), _) => coverage.ends = [first.0, last.0],
            (None, Some(why)) => return Err(invalid!("no frame could be judged: {why}")),
            (None, None) if runners.iter().all(|runner| runner.failure.is_some()) => {}
            (None, None) => return Err(invalid!("{} has no frames", self.workload.source.name())),
        }
        let lost = source.lost();
        coverage.of = coverage.of.map(|count| count + lost.len());
        coverage.unreadable.extend(lost);
        let notes = source.notes().into_iter().chain(remarks.sentences()).collect();
        Ok(Scanned { coverage, sizes, notes, first })
    }

    fn solve(&self, engine: &mut Engine, reference: &mut Runner, frame: &Frame) -> Result<Solved> {
        let task = self.workload.task(frame)?;
        let Runner { loaded, history, .. } = reference;
        if history.current().is_none() {
            require_a_sound_reference(engine, self.workload.experiment, loaded, &task)?;
        }
        let stepped = history.step(engine, self.workload.experiment, loaded, &task);
        let (workspace, _) = stepped.map_err(|cause| cause.on(frame.label()).about(&loaded.label))?;
        Ok(Solved { task, want: workspace.outputs })
    }

    fn run_all(
        &self,
        engine: &mut Engine,
        runners: &mut [Runner],
        frame: &Frame,
        solved: &Solved,
        shared: &mut Weak<SharedArrays>,
    ) -> Result<()> {
        let mut perceived = Perceived::new();
        for runner in runners.iter_mut().filter(|runner| runner.failure.is_none()) {
            runner.history.advance();
            let task = runner.history.fed(self.workload.experiment, &solved.task)?;
            match runner.history.call(engine, &mut runner.loaded, &task, shared) {
                Ok((workspace, sample)) => {
                    let judged = self.judge(runner, frame, solved, &workspace.outputs, &mut perceived);
                    if let Some(accuracy) = judged.map_err(|cause| cause.on(frame.label()))? {
                        self.keep_if_worst(runner, frame, solved, &workspace.outputs, &accuracy);
                        runner.tally.digest(&solved.task.job, &workspace.outputs);
                        runner.tally.add(&frame.label(), task.job.size, accuracy).call_ms =
                            Some(sample.kernel().ms());
                    }
                }
                Err(cause) => {
                    let is_broken = matches!(cause, Error::Failed(_));
                    // What keeps it from running at all has nothing to do with the frame.
                    let cause = if is_broken || frame.index > self.plan.start() {
                        cause.on(frame.label())
                    } else {
                        cause
                    };
                    if !is_broken && !self.is_lenient {
                        return Err(cause.about(&runner.loaded.label));
                    }
                    runner.failure = Some(cause);
                }
            }
        }
        Ok(())
    }

    /// Returns the errors, unless the frame is only played.
    fn judge(
        &self,
        runner: &mut Runner,
        frame: &Frame,
        solved: &Solved,
        got: &Outputs,
        perceived: &mut Perceived,
    ) -> Result<Option<Accuracy>> {
        let flicker = self.flicker(runner, frame, got, &solved.want);
        if !self.plan.judged.contains(frame.index) {
            return Ok(None);
        }
        let experiment = self.workload.experiment;
        let mut accuracy = assess(experiment, &runner.loaded.variant, solved, got, Rigour::Full)?;
        solved.perceive(experiment, &self.plan.metrics, got, &mut accuracy, perceived)?;
        Ok(Some(Accuracy { flicker, ..accuracy }))
    }

    /// The files of a folder need not follow one another, so those have none unless the job or a limit says so.
    fn flicker(&self, runner: &mut Runner, frame: &Frame, got: &Outputs, want: &Outputs) -> Option<f64> {
        let Plan { judged, played, metrics, has_state, limits_flicker, .. } = self.plan;
        let earlier = runner.errors.take().filter(|(number, _)| number + 1 == frame.index);
        let is_needed =
            earlier.is_some() || (judged.contains(frame.index + 1) && played.contains(frame.index + 1));
        let is_a_clip = frame.name.is_none() || *has_state || *limits_flicker;
        if !is_needed || !is_a_clip || !metrics.contains(&Metric::Flicker) {
            return None;
        }
        let definition = &self.workload.experiment.definition;
        let pairs = definition.scored(got).into_iter().zip(definition.scored(want)).map(Into::into);
        let errors = Errors::of(&pairs.collect::<Vec<_>>());
        let flicker = earlier.and_then(|(_, earlier)| errors.flicker_since(&earlier));
        runner.errors = judged.contains(frame.index + 1).then_some((frame.index, errors));
        flicker
    }

    fn keep_if_worst(
        &self,
        runner: &mut Runner,
        frame: &Frame,
        solved: &Solved,
        got: &Outputs,
        accuracy: &Accuracy,
    ) {
        let error = Metric::Psnr.of(accuracy).map_or(accuracy.rmse, |psnr| Metric::Psnr.as_error(psnr));
        let badness = (!accuracy.passed, error);
        if self.keeps_the_worst && runner.worst.as_ref().is_none_or(|worst| badness > worst.badness) {
            runner.worst =
                Some(WorstFrame { label: frame.label(), solved: solved.clone(), got: got.clone(), badness });
        }
    }
}
