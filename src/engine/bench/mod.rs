//! A benchmark: users' variants are checked, and then there is a race at each setting that was asked for.

mod clip;

use super::check::check_fully;
use super::loaded::LoadedVariant;
use super::machine::Machine;
use super::options::Options;
use super::participant::Timed;
use super::race::{Checked, RaceInProgress};
use super::results::{Cache, Race, Report, SCHEMA};
use super::rounds::Budget;
use super::scan::Plan;
use super::state::{Engine, Progress};
use super::sweep::{self, Point};
use super::workload::{Workload, notes_on};
use crate::data::{FrameName, Size};
use crate::error::{Result, invalid};
use crate::measure::thresholds::rounds::*;
use crate::measure::{Goal, Time};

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
