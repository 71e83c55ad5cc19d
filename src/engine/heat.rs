//! One setting of a benchmark: check, race, and account for the time.

use std::collections::BTreeMap;

use super::bench::Options;
use super::race::{self, Budget, Runner};
use super::results::{Cache, Detail, Measurement, Race, Report, Skipped};
use super::{Engine, Lane, Progress, Setup, Workload, controls, verdict};
use crate::compare::Accuracy;
use crate::data::{Frame, ListUsage, Size, Task};
use crate::error::{Error, Result};
use crate::measure::{Ratio, Summary, Timing, median};
use crate::variant::{Entrant, Experiment};
use crate::view;

const DEFAULT_SECONDS: f64 = 4.0;
/// Without a budget from the user, slow variants get this long to reach a verdict.
const PATIENT_SECONDS: f64 = 50.0;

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
pub struct Heat<'a> {
    experiment: &'a Experiment,
    options: &'a Options,
    /// A variant that cannot run is an error.
    pub strict: bool,
    pub with_previews: bool,
    lanes: Vec<Lane>,
    tallies: Vec<Result<Tally>>,
    controls: BTreeMap<&'static str, Vec<Vec<Timing>>>,
    pub race: Race,
}

impl<'a> Heat<'a> {
    pub fn new(experiment: &'a Experiment, options: &'a Options, entrants: &[Entrant], race: Race) -> Self {
        Self {
            experiment,
            options,
            strict: false,
            with_previews: false,
            lanes: entrants.iter().cloned().map(Lane::new).collect(),
            tallies: entrants.iter().map(|_| Ok(Tally::default())).collect(),
            controls: BTreeMap::new(),
            race,
        }
    }

    pub fn run(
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
            (self.race.params, self.race.source) = (task.job.params.clone(), setup.origin(self.experiment));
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

    pub fn conclude(mut self, engine: &Engine, report: &mut Report) {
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
