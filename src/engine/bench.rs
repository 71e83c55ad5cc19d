//! A benchmark: check, race, and account for the time.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::machine::Machine;
use super::race::{self, Budget, Runner};
use super::results::{Cache, Detail, Measurement, Race, Report, SCHEMA, Skipped};
use super::sweep::{self, Sweep};
use super::{Engine, Lane, Progress, Setup, Workload, controls, verdict};
use crate::compare::Accuracy;
use crate::data::{Frame, ListUsage, Size, Task};
use crate::error::{Error, Result};
use crate::measure::{Ratio, Summary, Timing, median};
use crate::source::Source;
use crate::variant::{Backend, Experiment, REFERENCE};
use crate::view;

const DEFAULT_SECONDS: f64 = 4.0;
/// Without a budget from the user, slow variants get this long to reach a verdict.
const PATIENT_SECONDS: f64 = 50.0;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// For one experiment at one setting.
    pub seconds: Option<f64>,
    pub caches: Vec<Cache>,
    pub max_error: Option<f64>,
    /// Each sample is then the mean over these frames.
    pub frames: Option<RangeInclusive<usize>>,
    pub sweeps: Vec<Sweep>,
    /// Pass over a named variant that cannot run here, instead of refusing.
    pub lenient: bool,
}

impl Options {
    fn flags(&self) -> Vec<String> {
        let mut flags: Vec<String> = self.sweeps.iter().map(|sweep| format!("--sweep={sweep}")).collect();
        flags.extend(self.seconds.map(|seconds| format!("--seconds={seconds}")));
        flags.extend(self.max_error.map(|error| format!("--max-error={error}")));
        flags.extend(
            self.frames.as_ref().map(|frames| format!("--frames={}..{}", frames.start(), frames.end())),
        );
        flags.extend(
            self.caches
                .contains(&Cache::Cold)
                .then(|| format!("--cache={}", if self.caches.len() > 1 { "both" } else { "cold" })),
        );
        flags
    }
}

/// Adds one experiment's races to `report`. `frozen` stands in for the set-up's frame, which a
/// camera could not give again.
pub fn bench(
    engine: &mut Engine,
    experiment: &Experiment,
    setup: &Setup,
    options: &Options,
    frozen: Option<&Frame>,
    report: &mut Report,
    progress: Progress,
) -> Result<()> {
    let every = experiment
        .variants
        .iter()
        .map(|variant| variant.name.clone())
        .filter(|name| name != REFERENCE || experiment.variants.len() == 1);
    let specs = if setup.variants.is_empty() { every.collect() } else { setup.variants.clone() };
    let entrants = specs
        .iter()
        .map(|spec| Lane::resolve(experiment, spec).map(|lane| lane.entrant))
        .collect::<Result<Vec<_>>>()?;
    let is_software = entrants.iter().any(|entrant| entrant.variant.backend() == Backend::Gpu)
        && engine.gpu().is_ok_and(|gpu| gpu.summary.software);
    let command = setup.command(&[vec!["bench".into(), experiment.address()], options.flags()].concat());

    let caches = if options.caches.is_empty() { &[Cache::Hot] } else { &options.caches[..] };
    if options.frames.is_some() && options.sweeps.iter().any(|sweep| sweep.axis == "frame") {
        return Err(crate::error::invalid!(
            "--frames takes the mean over frames, so they cannot be swept too; give one of the two"
        ));
    }
    let points = sweep::points(experiment, setup, &options.sweeps)?;
    let (count, threads, first_race) = (points.len() * caches.len(), engine.threads(), report.races.len());
    for (index, (&cache, point)) in
        caches.iter().flat_map(|cache| points.iter().map(move |point| (cache, point))).enumerate()
    {
        let status = point
            .values
            .iter()
            .fold(experiment.name.clone(), |status, (axis, value)| format!("{status}, {axis} {value}"));
        if !progress(index as f32 / count as f32, &status) {
            break;
        }
        engine.set_threads(point.setup.hardware.threads.unwrap_or(threads))?;
        let mut heat = Heat {
            experiment,
            options,
            strict: !setup.variants.is_empty() && !options.lenient,
            with_previews: index == 0,
            lanes: entrants.iter().cloned().map(Lane::new).collect(),
            tallies: entrants.iter().map(|_| Ok(Tally::default())).collect(),
            controls: BTreeMap::new(),
            race: Race {
                cache,
                sweep: point.values.clone(),
                command: command.clone(),
                threads: engine.threads(),
                ..Race::default()
            },
        };
        let scene_size = if is_software { Size::SMALL } else { Size::FULL_HD };
        let ran = heat.run(engine, &point.setup, scene_size, frozen, &mut |share, _| {
            progress((index as f32 + share) / count as f32, &status)
        });
        if is_software
            && point.setup.size.is_none()
            && setup.inputs.is_empty()
            && matches!(setup.source, Source::Scene(_))
        {
            heat.race.notes.push(format!(
                "The scene is {scene_size} because the adapter is software; --size sets another."
            ));
        }
        let concluded = ran.map(|()| heat.conclude(engine, report));
        (report.schema, report.machine) = (SCHEMA, Machine { threads, ..Machine::of(engine) });
        engine.set_threads(threads)?;
        concluded?;
    }
    report.crossovers.extend(sweep::crossovers(report, first_race));
    Ok(())
}

/// What one entrant has shown so far.
#[derive(Default)]
struct Tally {
    /// For each frame, a sample from each round.
    frames: Vec<Vec<Timing>>,
    accuracy: Option<Accuracy>,
    calls: usize,
    bytes_moved: usize,
    list: Option<ListUsage>,
    previews: Vec<String>,
}

/// One race, over one frame or several.
struct Heat<'a> {
    experiment: &'a Experiment,
    options: &'a Options,
    strict: bool,
    with_previews: bool,
    lanes: Vec<Lane>,
    tallies: Vec<Result<Tally>>,
    controls: BTreeMap<&'static str, Vec<Vec<Timing>>>,
    race: Race,
}

impl Heat<'_> {
    fn run(
        &mut self,
        engine: &mut Engine,
        setup: &Setup,
        scene_size: Size,
        frozen: Option<&Frame>,
        progress: Progress,
    ) -> Result<()> {
        let frames = self.options.frames.clone().unwrap_or(setup.frame..=setup.frame);
        let count = (frames.end() - frames.start()) as f64 + 1.0;
        let seconds = self.options.seconds.unwrap_or(DEFAULT_SECONDS) / count;
        // With many frames, a budget too small for each would leave the whole without a verdict.
        let patience =
            if count > 1.0 { f64::INFINITY } else { self.options.seconds.unwrap_or(PATIENT_SECONDS) };
        let budget =
            Budget { seconds, seconds_for_a_verdict: patience, cold: self.race.cache == Cache::Cold };
        let mut workload =
            if frozen.is_none() { Some(Workload::open(self.experiment, setup, scene_size)?) } else { None };
        let mut inference = Vec::new();
        for (done, index) in frames.clone().enumerate() {
            let (frame, task) = match (&mut workload, frozen) {
                (Some(workload), _) => {
                    workload.frame(index).and_then(|frame| workload.task(&frame).map(|task| (frame, task)))?
                }
                (None, frozen) => Workload::frozen(self.experiment, setup, frozen)?,
            };
            self.race.notes = workload
                .iter()
                .filter_map(Workload::source_note)
                .chain(task.job.note.as_ref().map(|note| format!("It ran with {note}.")))
                .collect();
            // A decoder or a camera must not run beside the timing.
            workload.take_if(|_| index == *frames.end());
            inference.extend(frame.mask.map(|mask| mask.inference_ms));
            (self.race.width, self.race.height, self.race.frames) =
                (task.job.size.width, task.job.size.height, [*frames.start(), index]);
            (self.race.params, self.race.source) = (task.job.params.clone(), setup.source.to_string());
            self.race_on(engine, &task, budget, &mut |share, text| {
                progress((done as f32 + share) / count as f32, text)
            })?;
            if self.race.stop == Some(crate::measure::Stop::Cancelled) {
                break;
            }
        }
        self.race.inference_ms = (!inference.is_empty()).then(|| median(&inference));
        Ok(())
    }

    fn race_on(
        &mut self,
        engine: &mut Engine,
        task: &Task,
        budget: Budget,
        progress: Progress,
    ) -> Result<()> {
        let experiment = self.experiment;
        let want = Lane::reference(experiment)?.outputs(engine, experiment, task)?;
        let copy_task = controls::copy_task(task.bytes_moved(&want));
        let (mut runners, mut tallies) = (Vec::new(), Vec::new());
        for (lane, entry) in self.lanes.iter_mut().zip(&mut self.tallies) {
            let Ok(tally) = entry else { continue };
            let checked = lane.run(engine, experiment, task).and_then(|(got, timing)| {
                let accuracy =
                    experiment.compare(task, &got, &want, experiment.promise(&lane.entrant.variant))?;
                if self.with_previews && tally.accuracy.is_none() {
                    let [got, want] =
                        [&got, &want].map(|outputs| experiment.definition.view(0, &task.job, outputs, &want));
                    tally.previews = view::previews(&got?, (accuracy.differing > 0).then_some(&want?))?;
                }
                (tally.accuracy, tally.list) = (Some(accuracy.or_worse(tally.accuracy.take())), got.usage);
                tally.bytes_moved = task.bytes_moved(&want);
                Ok(timing)
            });
            match checked {
                Ok(timing) => {
                    runners.push(Runner::new(lane, 0, timing));
                    tallies.push(entry);
                }
                Err(cause @ (Error::Invalid(_) | Error::Unavailable(_))) if self.strict => {
                    return Err(cause.about(&lane.entrant.label()));
                }
                Err(cause) => *entry = Err(cause),
            }
        }
        drop(want);

        let mut names: Vec<_> = runners
            .iter()
            .map(|runner| controls::ceiling_for(&runner.lane.entrant.variant))
            .chain(controls::GAUGES)
            .collect();
        names.sort_unstable();
        names.dedup();
        let mut control_lanes: Vec<_> = names.into_iter().map(|name| (name, controls::lane(name))).collect();
        let mut control_names = Vec::new();
        for (name, lane) in &mut control_lanes {
            // A copy that passes the device's limits leaves its variants without a ceiling.
            if let Ok((_, timing)) = lane.run(engine, experiment, &copy_task) {
                runners.push(Runner::new(lane, 1, timing));
                control_names.push(*name);
            }
        }

        self.race.stop = Some(race::run(&mut runners, &[task, &copy_task], budget, progress));
        let control_runners = runners.split_off(tallies.len());
        for (name, runner) in control_names.into_iter().zip(control_runners) {
            self.controls.entry(name).or_default().extend(runner.samples);
        }
        for (entry, runner) in tallies.into_iter().zip(runners) {
            match (runner.samples, &mut *entry) {
                (Ok(samples), Ok(tally)) => {
                    tally.frames.push(samples);
                    tally.calls = runner.batch.calls;
                }
                (Err(cause), _) => *entry = Err(cause),
                _ => {}
            }
        }
        Ok(())
    }

    fn conclude(mut self, engine: &Engine, report: &mut Report) {
        self.race.controls = self
            .controls
            .iter()
            .map(|(name, frames)| (name.to_string(), Summary::over_frames(frames, |timing| timing.kernel)))
            .collect();
        let mut results: Vec<Measurement> = Vec::new();
        for (lane, tally) in self.lanes.iter().zip(std::mem::take(&mut self.tallies)) {
            match tally {
                Ok(tally) => {
                    results.push(self.measurement(engine, lane, tally, report.races.len(), results.first()))
                }
                Err(cause) => {
                    let failed = !matches!(cause, Error::Unavailable(_));
                    self.race.skipped.push(Skipped {
                        variant: lane.entrant.spec.clone(),
                        failed,
                        why: cause.to_string(),
                    });
                }
            }
        }
        self.race.rounds = results.first().map_or(0, |baseline| baseline.kernel_ms.samples.len());
        self.race.answer = verdict::answer(&results, self.options.max_error);
        report.races.push(Race {
            experiment: self.experiment.name.clone(),
            question: self.experiment.title.clone(),
            ..self.race
        });
        report.results.extend(results);
    }

    fn measurement(
        &self,
        engine: &Engine,
        lane: &Lane,
        tally: Tally,
        race: usize,
        baseline: Option<&Measurement>,
    ) -> Measurement {
        let size = Size { width: self.race.width, height: self.race.height };
        let mut result = lane.measurement(engine, self.experiment, size, &tally.frames, baseline);
        let copy = controls::ceiling_for(&lane.entrant.variant);
        let against_copy = self
            .race
            .controls
            .get(copy)
            .and_then(|copy| Ratio::paired(&copy.samples, &result.kernel_ms.samples));
        result.accuracy = tally.accuracy.unwrap_or_default();
        result.detail = Detail {
            race,
            calls_per_sample: tally.calls,
            bytes_moved: tally.bytes_moved,
            bytes_per_second: tally.bytes_moved as f64 * 1e3 / result.kernel_ms.median.max(1e-9),
            copy: copy.into(),
            share_of_copy: against_copy.map(|ratio| ratio.speedup),
            list: tally.list,
            previews: tally.previews,
            ..result.detail
        };
        result
    }
}
