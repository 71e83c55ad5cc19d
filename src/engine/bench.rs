//! A benchmark: users' variants are checked, and then there is a race at each setting that was asked for.

use super::check::{check_fully, require_a_sound_reference};
use super::loaded::LoadedVariant;
use super::machine::Machine;
use super::mid_clip::lead_up_to;
use super::options::Options;
use super::participant::Timed;
use super::race::{Checked, RaceInProgress};
use super::results::{Cache, Race, Report, SCHEMA};
use super::rounds::Budget;
use super::scan::{Plan, Runner, Scan, Scanned};
use super::state::{Engine, Progress};
use super::sweep::{self, Point};
use super::timed_frames;
use super::workload::{Frames, Workload, notes_on, readable};
use crate::data::{Frame, FrameName, Picks, Size};
use crate::error::{Result, invalid};
use crate::measure::thresholds::rounds::*;
use crate::measure::{Goal, Stop, Time, median};

/// What to race on, and how.
#[derive(Clone, Copy)]
pub struct Benchmark<'a> {
    pub workload: &'a Workload<'a>,
    pub reference: &'a LoadedVariant,
    pub options: &'a Options,
    pub goal: Goal,
}

impl Benchmark<'_> {
    /// Checks the variants, and adds their races to `report`.
    pub fn run(
        self,
        engine: &mut Engine,
        variants: Vec<LoadedVariant>,
        report: &mut Report,
        progress: Progress,
    ) -> Result<()> {
        // A mistake in the sweeps should not wait for the checks.
        self.points()?;
        let unchecked: Vec<_> = variants.iter().filter(|loaded| loaded.variant.needs_checking()).collect();
        let mut findings =
            check_fully(engine, self.workload.experiment, self.reference, &unchecked, progress).into_iter();
        let with_finding = |loaded: LoadedVariant| {
            let finding = if loaded.variant.needs_checking() { findings.next() } else { None };
            (loaded, finding)
        };
        self.race(engine, &variants.into_iter().map(with_finding).collect::<Vec<_>>(), report, progress)
    }

    fn points(self) -> Result<Vec<Point>> {
        let Workload { experiment, setting, .. } = self.workload;
        let points = sweep::points(experiment, setting, &self.options.sweeps)?;
        let has_several = setting.frames.is_some_and(|frames| frames.only().is_none());
        if has_several && points.iter().any(|point| point.setting.frames != setting.frames) {
            return Err(invalid!(
                "--frames judges them together, so they cannot be swept too; give one of the two"
            ));
        }
        Ok(points)
    }

    /// Adds a race to `report` for each setting and each state of the caches.
    pub(super) fn race(
        self,
        engine: &mut Engine,
        variants: &[Checked],
        report: &mut Report,
        progress: Progress,
    ) -> Result<()> {
        let experiment = self.workload.experiment;
        let scene_size = engine.scene_size(variants.iter().map(|(loaded, _)| &loaded.variant));
        let caches = if self.options.caches.is_empty() { &[Cache::Hot] } else { &self.options.caches[..] };
        let points = self.points()?;
        let count = (points.len() * caches.len()) as f32;
        let usual_threads = engine.threads;
        let first_race = report.races.len();
        report.schema = SCHEMA;
        report.machine = Machine::of(engine);
        let settings = caches.iter().flat_map(|&cache| points.iter().map(move |point| (cache, point)));
        for (index, (cache, point)) in settings.enumerate() {
            let status = point
                .values
                .iter()
                .fold(experiment.name.clone(), |status, (axis, value)| format!("{status}, {axis} {value}"));
            if !progress(index as f32 / count, &status) {
                break;
            }
            log::debug!("racing {status}");
            engine.threads = point.setting.threads.unwrap_or(usual_threads);
            let race = Race {
                experiment: experiment.name.clone(),
                question: experiment.title.clone(),
                source: self.workload.source.name(),
                cache,
                sweep: point.values.clone(),
                threads: engine.threads,
                ..Race::default()
            };
            let mut running = RaceInProgress::new(experiment, self.options, self.reference, variants, race);
            running.wants_previews = self.options.previews && index == 0;
            let workload = &Workload { setting: point.setting.clone(), ..*self.workload };
            let progress = &mut |share, doing: &str| {
                let doing = if doing.is_empty() { &status } else { &format!("{status}: {doing}") };
                progress((index as f32 + share) / count, doing)
            };
            let ran = Benchmark { workload, ..self }.race_frames(engine, &mut running, scene_size, progress);
            engine.threads = usual_threads;
            ran?;
            for why in engine.host.adapters_passed_over() {
                running.race.notes.push(format!("A better adapter was passed over: {why}."));
            }
            running.conclude(report);
            report.machine = Machine::of(engine);
        }
        report.crossovers.extend(sweep::crossovers(report, first_race));
        Ok(())
    }

    fn race_frames(
        self,
        engine: &mut Engine,
        running: &mut RaceInProgress,
        scene_size: Size,
        progress: Progress,
    ) -> Result<()> {
        let mut source = self.workload.open(scene_size)?;
        let variants = running.participants.iter().map(|participant| &participant.loaded);
        let plan = Plan::of(
            self.workload,
            &mut *source,
            &Vec::from_iter(variants.chain([self.reference])),
            self.options,
        )?;
        running.metrics.clone_from(&plan.metrics);
        let Some(number) = plan.lone_frame() else {
            return self.race_a_clip(engine, running, source, &plan, progress);
        };
        let frame = source.frame(number)?;
        let task = self.workload.task(&frame)?;
        let size = task.job.size;
        let Race { notes, frames, width, height, inference_ms, .. } = &mut running.race;
        notes.extend(notes_on(&*source, &task));
        (*frames, *width, *height) = ([number; 2], size.width, size.height);
        *inference_ms = frame.mask.as_ref().map(|mask| mask.inference_ms);
        // A decoder or a camera should not run beside the timing.
        drop(source);
        let label = FrameName { frame: number, ..frame.label() };
        let timed = Timed { label, size, weight: 1.0, is_new: true, has_state: false };
        let budget = self.budget_for_each_of(1.0, running.has_one_that_paused_in_its_check());
        running.run_on(engine, task, &timed, budget, progress)
    }

    /// Judges every frame of the plan, and then times a few.
    fn race_a_clip(
        self,
        engine: &mut Engine,
        running: &mut RaceInProgress,
        mut source: Box<dyn Frames + '_>,
        plan: &Plan,
        progress: Progress,
    ) -> Result<()> {
        let experiment = self.workload.experiment;
        if let Some(frame) = readable(&mut *source, &plan.judged)?.next() {
            require_a_sound_reference(
                engine,
                experiment,
                &mut running.reference,
                &self.workload.task(&frame?)?,
            )?;
        }
        let mut runners: Vec<_> =
            running.participants.iter().map(|one| Runner::new(&one.loaded, one.failure.clone())).collect();
        let scan = Scan {
            workload: self.workload,
            plan,
            is_lenient: self.options.lenient,
            keeps_the_worst: running.wants_previews,
        };
        let observer =
            &mut |share, frame: &FrameName, _: &[Runner]| progress(share, &format!("judging {frame}"));
        let Scanned { mut coverage, sizes, notes } =
            scan.run(engine, &mut *source, self.reference, &mut runners, observer)?;
        for (participant, runner) in running.participants.iter_mut().zip(runners) {
            participant.take_from(experiment, runner)?;
        }
        let largest = sizes.iter().map(|&(_, size)| size).max_by_key(|size| size.pixels());
        if let Some(Size { width, height }) = largest {
            (running.race.width, running.race.height) = (width, height);
        }
        running.race.frames = coverage.ends;
        running.race.notes.extend(coverage.remarks().chain(notes));
        if running.participants.iter().any(|participant| participant.failure.is_none()) {
            coverage.timed = if plan.has_state {
                self.time_in_mid_clip(
                    engine,
                    running,
                    source,
                    [plan.start(), sizes[sizes.len() / 2].0],
                    progress,
                )?
            } else {
                // The decoder would have to go through a long clip again to reach a later frame.
                let candidates = if coverage.is_cancelled { &sizes[..1] } else { &sizes[..] };
                self.time_a_spread(engine, running, source, candidates, progress)?
            };
        }
        running.race.coverage = Some(coverage);
        Ok(())
    }

    /// Returns how many frames were timed.
    fn time_a_spread(
        self,
        engine: &mut Engine,
        running: &mut RaceInProgress,
        mut source: Box<dyn Frames + '_>,
        judged: &[(usize, Size)],
        progress: Progress,
    ) -> Result<usize> {
        let still_in = running.participants.iter().filter(|participant| participant.failure.is_none());
        let variants: Vec<_> =
            still_in.map(|participant| &participant.tally.frames[..judged.len()]).collect();
        let weights = timed_frames::choose(judged, &variants, self.budget_for_each_of(1.0, true).time);
        let picks = Picks::Listed(weights.keys().copied().collect());
        let frames: Vec<Frame> = readable(&mut *source, &picks)?.collect::<Result<_>>()?;
        drop(source);
        let inference: Vec<_> =
            frames.iter().filter_map(|frame| Some(frame.mask.as_ref()?.inference_ms)).collect();
        running.race.inference_ms = (!inference.is_empty()).then(|| median(&inference));
        let count = frames.len();
        let budget = self.budget_for_each_of(count as f64, running.has_one_that_paused_in_its_check());
        for (index, frame) in frames.into_iter().enumerate() {
            let task = self.workload.task(&frame)?;
            let timed = Timed {
                label: frame.label(),
                size: task.job.size,
                weight: weights[&frame.index],
                is_new: false,
                has_state: false,
            };
            let doing = format!("timing {}", timed.label);
            let progress = &mut |share, _: &str| progress((index as f32 + share) / count as f32, &doing);
            running.run_on(engine, task, &timed, budget, progress)?;
            if running.race.stop == Some(Stop::Cancelled) {
                return Ok(index + 1);
            }
        }
        Ok(count)
    }

    /// `span` has the first frame that may be played, and the one to time. Returns how many frames were timed.
    fn time_in_mid_clip(
        self,
        engine: &mut Engine,
        running: &mut RaceInProgress,
        mut source: Box<dyn Frames + '_>,
        span: [usize; 2],
        progress: Progress,
    ) -> Result<usize> {
        let budget = self.budget_for_each_of(1.0, running.has_one_that_paused_in_its_check());
        let RaceInProgress { reference, participants, .. } = running;
        // Where state is only fed back, the kernels are functions of their inputs, and are vetted and timed as any are.
        let has_state_inside = participants
            .iter()
            .map(|one| &one.loaded)
            .chain([&*reference])
            .any(|loaded| loaded.variant.keeps_state());
        let players = if has_state_inside { &mut participants[..] } else { &mut [] };
        let mut mid_clip =
            lead_up_to(engine, (self.workload, &mut *source), span, reference, players, progress)?;
        drop(source);
        let size = mid_clip.frames[0].task.job.size;
        let timed =
            Timed { label: mid_clip.label.clone(), size, weight: 1.0, is_new: false, has_state: true };
        if has_state_inside {
            running.run_in_mid_clip(engine, mid_clip, &timed, budget, progress)?;
        } else {
            running.run_on(engine, mid_clip.frames.swap_remove(0).task, &timed, budget, progress)?;
        }
        Ok(1)
    }

    /// A budget that the user has given is kept. The default one stretches, so that slow variants get a verdict,
    /// and is cut short once the order is settled.
    fn budget_for_each_of(self, frames: f64, may_pause: bool) -> Budget {
        let given = self.options.seconds.map(Time::from_seconds);
        let by_default = if self.goal == Goal::Precision { DEFAULT_BUDGET } else { GATES_BUDGET };
        // A race has only as many rounds as its frame with the fewest, so each of several frames must reach a verdict.
        let stretched_time = if frames > 1.0 { Time::FOREVER } else { given.unwrap_or(STRETCHED_BUDGET) };
        // An order on each of several frames does not settle that of their means, and a pause takes time to recur.
        let may_end_early = self.goal == Goal::Precision && given.is_none() && frames == 1.0 && !may_pause;
        let goal = if may_end_early { Goal::Order } else { self.goal };
        Budget { time: given.unwrap_or(by_default) / frames, stretched_time, goal }
    }
}
