//! A benchmark: users' variants are checked, and then there is a race at each setting that was asked for.

use std::ops::RangeInclusive;

use super::check::{Checklist, Finding, check};
use super::machine::Machine;
use super::race::RaceInProgress;
use super::results::{Cache, Race, Report, SCHEMA};
use super::rounds::Budget;
use super::sweep::{self, Sweep};
use super::{Engine, LoadedVariant, Progress, Setup, Workload};
use crate::compare::{Fidelity, Limits};
use crate::data::{Frame, Size};
use crate::error::{Result, invalid};
use crate::measure::{Goal, Stop, median};
use crate::runtime::wgpu;
use crate::source::Source;
use crate::variant::{Experiment, REFERENCE};
use crate::view::View;

const DEFAULT_SECONDS: f64 = 4.0;
/// A question of which side usually ends long before this.
const SECONDS_FOR_A_SIDE: f64 = 30.0;
/// Without a budget from the user, slow variants get this long to reach a verdict.
const PATIENT_SECONDS: f64 = 50.0;

/// Makes a result's small pictures from its view and, if it differs, the reference's.
pub type Previews = fn(&View, Option<&View>) -> Result<Vec<String>>;

/// How to measure, apart from what.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// For one experiment at one setting.
    pub seconds: Option<f64>,
    pub goal: Goal,
    pub caches: Vec<Cache>,
    pub accept: Limits,
    /// Each sample is then the mean over these frames.
    pub frames: Option<RangeInclusive<usize>>,
    pub sweeps: Vec<Sweep>,
    /// Pass over a named variant that cannot run here, instead of refusing.
    pub lenient: bool,
    pub previews: Option<Previews>,
    /// Also measure each device's arithmetic, for a roofline.
    pub with_peaks: bool,
}

/// What to race, and how.
#[derive(Clone, Copy)]
pub struct Benchmark<'a> {
    pub experiment: &'a Experiment,
    pub setup: &'a Setup,
    pub options: &'a Options,
    /// Stands in for the set-up's frame, which a camera could not give again.
    pub frozen: Option<&'a Frame>,
}

impl Benchmark<'_> {
    /// Adds this experiment's races to `report`. Every file is read once, before anything runs.
    pub fn run(self, engine: &mut Engine, report: &mut Report, progress: Progress) -> Result<()> {
        let every = self.experiment.variants.iter().map(|variant| variant.name.clone());
        let every = every.filter(|name| name != REFERENCE || self.experiment.variants.len() == 1);
        let specs =
            if self.setup.variants.is_empty() { every.collect() } else { self.setup.variants.clone() };
        let variants = LoadedVariant::resolve_all(self.experiment, &specs)?;
        self.run_variants(engine, &LoadedVariant::reference(self.experiment)?, variants, report, progress)
    }

    /// The same, for a reference and variants that have been read already.
    pub fn run_variants(
        self,
        engine: &mut Engine,
        reference: &LoadedVariant,
        mut variants: Vec<LoadedVariant>,
        report: &mut Report,
        progress: Progress,
    ) -> Result<()> {
        let points = self.points()?;
        variants.iter_mut().for_each(|loaded| loaded.set_budget(self.options.accept));
        // A mistake in the source or the parameters should not wait for the checks.
        if self.frozen.is_none() && !matches!(self.setup.source, Source::Camera(_)) {
            Workload::open(self.experiment, self.setup, Size::SMALL)?;
        }
        let is_checked = |loaded: &LoadedVariant| {
            !loaded.variant.is_built_in && loaded.variant.fidelity != Fidelity::Flawed
        };
        let unchecked: Vec<_> = variants.iter().filter(|loaded| is_checked(loaded)).collect();
        let mut findings = full_check(engine, self.experiment, reference, &unchecked, progress).into_iter();
        let variants = variants.into_iter().map(|loaded| {
            let finding = is_checked(&loaded).then(|| findings.next()).flatten();
            (loaded, finding)
        });
        self.race_at(engine, &points, reference, &variants.collect::<Vec<_>>(), report, progress)
    }

    pub(super) fn points(self) -> Result<Vec<sweep::Point>> {
        let points = sweep::points(self.experiment, self.setup, &self.options.sweeps)?;
        if self.options.frames.is_some() && points.iter().any(|point| point.setup.frame != self.setup.frame) {
            return Err(invalid!(
                "--frames takes the mean over frames, so they cannot be swept too; give one of the two"
            ));
        }
        Ok(points)
    }

    pub(super) fn race_at(
        self,
        engine: &mut Engine,
        points: &[sweep::Point],
        reference: &LoadedVariant,
        variants: &[(LoadedVariant, Option<Finding>)],
        report: &mut Report,
        progress: Progress,
    ) -> Result<()> {
        let Self { experiment, setup, options, .. } = self;
        let scene_size = engine.scene_size(variants.iter().map(|(loaded, _)| &loaded.variant));
        let caches = if options.caches.is_empty() { &[Cache::Hot] } else { &options.caches[..] };
        let count = (points.len() * caches.len()) as f32;
        let threads = engine.threads();
        let first_race = report.races.len();
        for (index, (&cache, point)) in
            caches.iter().flat_map(|cache| points.iter().map(move |point| (cache, point))).enumerate()
        {
            let status = point
                .values
                .iter()
                .fold(experiment.name.clone(), |status, (axis, value)| format!("{status}, {axis} {value}"));
            if !progress(index as f32 / count, &status) {
                break;
            }
            engine.threads = point.setup.hardware.threads.unwrap_or(threads);
            let race =
                Race { cache, sweep: point.values.clone(), threads: engine.threads, ..Race::default() };
            let mut running = RaceInProgress::new(experiment, options, reference, variants, race);
            running.strict = !setup.variants.is_empty() && !options.lenient;
            running.with_previews = index == 0;
            let at_point = Benchmark { setup: &point.setup, ..self };
            let ran = at_point.race_frames(engine, &mut running, scene_size, &mut |share, _| {
                progress((index as f32 + share) / count, &status)
            });
            engine.threads = threads;
            ran?;
            let passed_over = wgpu::device_in_use(&mut engine.host).map(|gpu| gpu.passed_over.clone());
            running.race.notes.extend(
                passed_over.iter().flatten().map(|why| format!("A better adapter was passed over: {why}.")),
            );
            running.conclude(report);
            report.schema = SCHEMA;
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
        let Self { experiment, setup, options, frozen } = self;
        let frames = options.frames.clone().unwrap_or(setup.frame..=setup.frame);
        let count = (frames.end() - frames.start()) as f64 + 1.0;
        let by_default = if options.goal == Goal::Precision { DEFAULT_SECONDS } else { SECONDS_FOR_A_SIDE };
        let budget = Budget {
            seconds: options.seconds.unwrap_or(by_default) / count,
            // With many frames, a budget too small for each would leave the whole without a verdict.
            seconds_for_a_verdict: if count > 1.0 {
                f64::INFINITY
            } else {
                options.seconds.unwrap_or(PATIENT_SECONDS)
            },
            goal: options.goal,
            cold: running.race.cache == Cache::Cold,
        };
        let mut workload =
            frozen.is_none().then(|| Workload::open(experiment, setup, scene_size)).transpose()?;
        let mut inference = Vec::new();
        running.race.source = setup.origin(experiment);
        for (done, index) in frames.clone().enumerate() {
            let (frame, task) = match &mut workload {
                Some(workload) => {
                    workload.frame(index).and_then(|frame| workload.task(&frame).map(|task| (frame, task)))?
                }
                None => Workload::frozen(experiment, setup, frozen)?,
            };
            let job_note = task.job.note.as_ref().map(|note| format!("It ran with {note}."));
            for note in workload.iter().flat_map(Workload::source_notes).chain(job_note) {
                running.note(note);
            }
            running.race.frames = [*frames.start(), index];
            inference.extend(frame.mask.map(|mask| mask.inference_ms));
            // A decoder or a camera must not run beside the timing.
            workload.take_if(|_| index == *frames.end());
            running.run_on(engine, task, budget, &mut |share, text| {
                progress((done as f32 + share) / count as f32, text)
            })?;
            if running.race.stop == Some(Stop::Cancelled) {
                break;
            }
        }
        running.race.inference_ms = (!inference.is_empty()).then(|| median(&inference));
        let is_default_scene =
            setup.size.is_none() && setup.inputs.is_empty() && matches!(setup.source, Source::Scene(_));
        if is_default_scene && scene_size == Size::SMALL {
            running.race.notes.push(format!(
                "The scene is {scene_size} because the adapter is software; --size sets another."
            ));
        }
        Ok(())
    }
}

/// Nobody is blamed for a case that the reference cannot get through.
pub(super) fn full_check(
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
