//! One setting of a benchmark: vet each variant on the frame, time them all, and record the results.

use std::collections::BTreeMap;

use super::bench::Options;
use super::check::{Finding, require_a_sound_reference};
use super::controls::Controls;
use super::judge::{Call, Fault, Judge, Solved};
use super::load::Load;
use super::repeats::Work;
use super::results::{self, Measurement, Race, Report, Skipped};
use super::reversal::{reversals, unchecked_spec};
use super::rounds::{self, Budget, Timed};
use super::{Engine, LoadedVariant, Progress, Split, ceilings, repeats, unfinished, verdict};
use crate::compare::Accuracy;
use crate::data::{ListUsage, Size, Task};
use crate::error::{Error, Result};
use crate::measure::{KernelClock, Ratio, Sample, Summary, format, kernel_times, median};
use crate::runtime::Workspace;
use crate::variant::{Experiment, LimitsFrom, Promise};

/// How much sooner than a copy's best a kernel may write its outputs, before its time is disbelieved.
const BEYOND_BELIEF: f64 = 4.0;
/// A shorter copy is mostly its own overhead.
const TELLING_COPY_MS: f64 = 0.01;
/// Beyond any device: a launch in a microsecond, and writes at 20 TB/s.
const QUICKEST_LAUNCH_MS: f64 = 0.001;
const MOST_BYTES_PER_MS: f64 = 2e10;

/// SSIM and FLIP by the digest of the outputs, since many variants give the same.
type Perceived = BTreeMap<u64, [Option<f64>; 2]>;

/// What one variant has shown so far.
#[derive(Default)]
struct Record {
    /// For each frame, a sample from each round.
    frames: Vec<Vec<Sample>>,
    splits: Vec<Vec<Split>>,
    peak: Option<f64>,
    accuracy: Option<Accuracy>,
    calls_per_sample: usize,
    ceiling: String,
    transfer: Option<&'static str>,
    list: Option<ListUsage>,
    previews: Vec<String>,
    /// Its time depends on the content of the frame at hand.
    is_by_content: bool,
    stayed_hot: bool,
    pause_remark: Option<String>,
    doubt: Option<String>,
}

/// A variant in a race, with what `check` found if it has been through that.
struct Participant {
    loaded: LoadedVariant,
    finding: Option<Finding>,
    record: Result<Record>,
}

/// One race while it runs, over one frame or several.
pub struct RaceInProgress<'a> {
    experiment: &'a Experiment,
    options: &'a Options,
    reference: LoadedVariant,
    participants: Vec<Participant>,
    controls: BTreeMap<String, Vec<Vec<Sample>>>,
    bytes_moved: usize,
    bytes_written: usize,
    /// For each frame, if the experiment states them.
    operations: Vec<f64>,
    is_empty: bool,
    load: Load,
    /// For each frame on which two kinds of core showed.
    on_slower_cores: Vec<f64>,
    frames_done: usize,
    /// A variant that cannot run is an error.
    pub strict: bool,
    pub with_previews: bool,
    pub race: Race,
}

impl<'a> RaceInProgress<'a> {
    pub fn new(
        experiment: &'a Experiment,
        options: &'a Options,
        reference: &LoadedVariant,
        variants: &[(LoadedVariant, Option<Finding>)],
        race: Race,
    ) -> Self {
        let participant = |(loaded, finding): &(LoadedVariant, Option<Finding>)| Participant {
            loaded: loaded.fresh(),
            finding: finding.clone(),
            record: finding
                .as_ref()
                .and_then(Finding::hang)
                .map_or(Ok(Record::default()), |how| Err(Error::Failed(how))),
        };
        Self {
            experiment,
            options,
            reference: reference.fresh(),
            participants: variants.iter().map(participant).collect(),
            controls: BTreeMap::new(),
            bytes_moved: 0,
            bytes_written: 0,
            operations: Vec::new(),
            is_empty: true,
            load: Load::default(),
            on_slower_cores: Vec::new(),
            frames_done: 0,
            strict: false,
            with_previews: false,
            race,
        }
    }

    /// Adds a remark, unless another frame has given the same.
    pub fn note(&mut self, note: String) {
        if !self.race.notes.contains(&note) {
            self.race.notes.push(note);
        }
    }

    /// Adds one frame's rounds.
    pub fn run_on(
        &mut self,
        engine: &mut Engine,
        task: Task,
        budget: Budget,
        progress: Progress,
    ) -> Result<()> {
        let frames = Solved::with_twin(&mut self.reference, engine, self.experiment, task)?;
        let Solved { task, want } = &frames[0];
        if self.frames_done == 0 {
            require_a_sound_reference(engine, self.experiment, &mut self.reference, task)?;
        }
        self.frames_done += 1;
        self.race.width = task.job.size.width;
        self.race.height = task.job.size.height;
        self.race.params = task.job.params.clone();
        self.bytes_moved = task.bytes_moved(want);
        self.bytes_written = want.bytes();
        self.operations.extend(self.experiment.definition.operations(task)?);
        self.is_empty &= want.bytes() == 0;

        let mut workspaces = vec![Workspace::new(task)];
        let mut starters = self.start(engine, &frames, &mut workspaces)?;
        let variants: Vec<_> = starters.iter().map(|start| &self.participants[start.index].loaded).collect();
        self.load.needs(if variants.iter().any(|loaded| loaded.is_threaded()) {
            engine.threads()
        } else {
            1
        });
        let mut controls = Controls::of(engine, &variants, &frames[0], &mut workspaces, budget.cold);

        let mut timed = Vec::new();
        let mut records = Vec::new();
        let running = self.participants.iter_mut().filter(|participant| participant.record.is_ok());
        for ((participant, start), copy_ms) in running.zip(starters.drain(..)).zip(controls.ceiling_times()) {
            let mut variant =
                Timed::new(&mut participant.loaded, start.workspace, Some(start.judge), start.estimate);
            variant.copy_ms = Some(copy_ms);
            variant.splits = Some(Vec::new());
            variant.keeps_to_one_frame = participant.record.as_ref().is_ok_and(|record| record.is_by_content);
            variant.violation =
                participant.record.iter().find_map(|record| record.accuracy.as_ref()?.violation.clone());
            timed.push(variant);
            records.push(&mut participant.record);
        }
        for control in &mut controls.all {
            let mut own = Timed::new(&mut control.variant, control.workspace, None, control.estimate);
            own.copy_ms = own.copy_ms.filter(|_| !control.is_gauge);
            own.turns = control.turns;
            timed.push(own);
        }
        let ending = rounds::run(engine, &mut timed, &mut workspaces, budget, &mut self.load, progress);
        self.race.stop = ending.stop;
        self.on_slower_cores.extend(ending.on_slower_cores);
        self.load.finish(engine);

        for (name, samples) in quickest_by_name(timed.split_off(records.len())) {
            self.controls.entry(name).or_default().push(samples);
        }
        let names = controls.ceilings.into_iter().zip(controls.transfers);
        for ((record, timed), (ceiling, transfer)) in records.into_iter().zip(timed).zip(names) {
            match (timed.samples, &mut *record) {
                (Ok(samples), Ok(record)) => {
                    record.frames.push(samples);
                    record.splits.extend(timed.splits);
                    if self.options.with_peaks && !self.operations.is_empty() {
                        record.peak = ceilings::arithmetic(engine, timed.variant);
                    }
                    record.calls_per_sample = timed.batch.calls;
                    record.stayed_hot = budget.cold && !timed.batch.cold;
                    record.pause_remark =
                        timed.pausing.remark(&timed.variant.label).or(record.pause_remark.take());
                    record.doubt = timed.pausing.doubt().or(record.doubt.take());
                    record.ceiling = ceiling;
                    record.transfer = transfer;
                    let worst = timed.judge.and_then(|judge| judge.worst);
                    let mut accuracy = record.accuracy.take().unwrap_or_default().or_worse(worst);
                    timed.violation.into_iter().for_each(|how| accuracy.violate(|| how));
                    record.accuracy = Some(accuracy);
                }
                (Err(cause), _) => *record = Err(cause),
                _ => {}
            }
        }
        Ok(())
    }

    /// Vets everyone who is still in on these frames, and returns those who ran.
    fn start<'f>(
        &mut self,
        engine: &mut Engine,
        frames: &'f [Solved],
        workspaces: &mut Vec<Workspace>,
    ) -> Result<Vec<Starter<'f>>>
    where
        'a: 'f,
    {
        let mut places = Vec::new();
        for participant in &mut self.participants {
            // One that has failed its check might spoil the others' arrays.
            let is_suspect = participant.finding.as_ref().is_some_and(Finding::is_failure);
            workspaces.extend(is_suspect.then(|| Workspace::new(&frames[0].task)));
            let place = if is_suspect { workspaces.len() - 1 } else { 0 };
            places.push(place);
            // All before any runs, since shared arrays lose their name at their first use.
            if participant.record.is_ok()
                && let Err(cause) = participant.loaded.prepare(engine, &mut workspaces[place])
            {
                participant.drop_out(cause, self.strict)?;
            }
        }
        let previews = self.options.previews.filter(|_| self.with_previews);
        let frame = self.options.frames.is_some().then_some(self.race.frames[1]);
        let mut starters = Vec::new();
        let mut perceived = Perceived::new();
        for ((index, participant), workspace) in self.participants.iter_mut().enumerate().zip(places) {
            let mut judge = Judge::new(self.experiment, frames);
            match participant.vet(
                engine,
                frame,
                &mut judge,
                &mut workspaces[workspace],
                previews,
                &mut perceived,
            ) {
                Ok(Some(estimate)) => starters.push(Starter { index, workspace, judge, estimate }),
                Ok(None) => {}
                Err(cause) => participant.drop_out(cause, self.strict)?,
            }
        }
        Ok(starters)
    }

    /// Adds the race and its results to `report`.
    pub fn conclude(mut self, report: &mut Report) {
        self.race.controls =
            self.controls.iter().map(|(name, frames)| (name.clone(), Summary::of_kernel(frames))).collect();
        let mut results = Vec::new();
        let specs: Vec<_> =
            self.participants.iter().map(|participant| participant.loaded.spec.clone()).collect();
        for Participant { loaded, finding, record } in std::mem::take(&mut self.participants) {
            match record {
                Ok(record) => {
                    self.race.notes.extend(clock_note(&loaded.label, &record.frames.concat()));
                    self.race.notes.extend(record.pause_remark.clone());
                    self.race.notes.extend(record.stayed_hot.then(|| {
                        format!("{} was timed hot, since its device's caches are out of reach.", loaded.label)
                    }));
                    let caveats = match &finding {
                        Some(Finding::Passed(tried)) => tried.caveats(),
                        Some(Finding::Unavailable(why)) => vec![format!("it could not be done: {why}")],
                        _ => Vec::new(),
                    };
                    self.race.notes.extend(
                        caveats.iter().map(|caveat| format!("In the check of {}, {caveat}.", loaded.label)),
                    );
                    results.push(self.measurement(&loaded, finding, record, report.races.len()));
                }
                Err(cause) => self.race.skipped.push(Skipped {
                    hash: loaded.hash(),
                    variant: loaded.spec,
                    failed: !matches!(cause, Error::Unavailable(_)),
                    why: cause.to_string(),
                }),
            }
        }
        self.race.reference_hash = self.reference.hash();
        self.race.notes.extend(cores_note(&self.on_slower_cores));
        let busy = self.load.remark();
        self.race.notes.extend(busy.clone());
        for result in &mut results {
            result.detail.busy_machine = busy.is_some();
            result.detail.colour = self.experiment.colour_of(&result.variant, specs.iter());
        }
        results::rank(&mut results);
        self.race.notes.extend(device_notes(&results));
        self.race.rounds = results.first().map_or(0, |baseline| baseline.kernel_ms.samples.len());
        self.race.round_trips = results.first().map(|baseline| baseline.total_ms.samples.len());
        self.race.answer = verdict::answer(&results, self.options.accept);
        let reversed = reversals(&results).into_iter().map(|found| found.sentence);
        self.race.notes.extend(reversed.filter(|sentence| !self.race.answer.sentence.contains(sentence)));
        report.races.push(Race {
            experiment: self.experiment.name.clone(),
            question: self.experiment.title.clone(),
            ..self.race
        });
        report.results.extend(results);
    }

    /// For a device that has no copy to be held against.
    fn least_on_any_device(&self) -> f64 {
        QUICKEST_LAUNCH_MS.max(self.bytes_written as f64 / MOST_BYTES_PER_MS)
    }

    fn measurement(
        &self,
        loaded: &LoadedVariant,
        finding: Option<Finding>,
        record: Record,
        race: usize,
    ) -> Measurement {
        let size = Size { width: self.race.width, height: self.race.height };
        let mut result = loaded.measurement(self.experiment, size, &record.frames);
        result.accuracy = record.accuracy.unwrap_or_default();
        if !loaded.variant.is_built_in {
            result.record_check(finding.as_ref());
        }
        let takes_a_budget =
            self.experiment.definition.limits_from() == LimitsFrom::Budget && !loaded.variant.is_built_in;
        if takes_a_budget
            && matches!(self.experiment.promise(&loaded.variant), Promise::Approximate(_))
            && result.fails()
            && result.accuracy.differing > 0
            && record.list.is_none()
        {
            result
                .accuracy
                .violation
                .iter_mut()
                .for_each(|how| *how += "; an error budget would take the place of that bound");
        }
        let copy = self.race.controls.get(&record.ceiling);
        let transfer = record.transfer.and_then(|name| self.race.controls.get(name));
        let frame_ms = result.per_frame().median;
        let detail = &mut result.detail;
        detail.frames_per_second = Some(1e3 / frame_ms.max(1e-9));
        detail.unchecked_ms = self.race.controls.get(&unchecked_spec(&loaded.spec)).cloned();
        detail.share_of_transfer = transfer
            .and_then(|transfer| Ratio::paired(&transfer.samples, &result.total_ms.samples))
            .map(|ratio| ratio.speedup);
        detail.race = race;
        detail.passes = loaded.passes(&result.kernel_ms, &record.splits);
        detail.operations = (!self.operations.is_empty())
            .then(|| self.operations.iter().sum::<f64>() / self.operations.len() as f64);
        detail.peak_operations_per_second = record.peak;
        detail.calls_per_sample = record.calls_per_sample;
        detail.bytes_moved = self.bytes_moved;
        detail.bytes_per_second = self.bytes_moved as f64 * 1e3 / result.kernel_ms.median.max(1e-9);
        detail.copy = record.ceiling;
        detail.share_of_copy = copy
            .and_then(|copy| Ratio::paired(&copy.samples, &result.kernel_ms.samples))
            .map(|ratio| ratio.speedup);
        detail.list = record.list;
        detail.doubt = record.doubt;
        detail.previews = record.previews;
        // A kernel may skip reads, but has to write every output.
        let writing =
            copy.map_or(0.0, |copy| copy.min * self.bytes_written as f64 / self.bytes_moved.max(1) as f64);
        if self.is_empty {
            detail.unranked = Some(results::EMPTY_JOB.into());
        } else if writing > TELLING_COPY_MS
            && !detail.software_adapter
            && BEYOND_BELIEF * result.kernel_ms.median < writing
        {
            detail.unranked = Some(format!(
                "its time cannot be true of a new frame, since just writing its outputs takes about {}",
                format::time(writing)
            ));
        } else if detail.own_device && copy.is_none() && result.kernel_ms.median < self.least_on_any_device()
        {
            detail.unranked = Some(
                "no device is that quick, so its work must be done in its upload or its download".into(),
            );
        }
        result
    }
}

/// A participant that has been vetted on the frame at hand.
struct Starter<'a> {
    index: usize,
    workspace: usize,
    judge: Judge<'a>,
    estimate: Sample,
}

impl Participant {
    fn drop_out(&mut self, cause: Error, strict: bool) -> Result<()> {
        if strict && !matches!(cause, Error::Failed(_)) {
            return Err(cause.about(&self.loaded.label));
        }
        self.record = Err(cause);
        Ok(())
    }

    /// Measures its error on the frame, and sees whether a user's variant keeps anything from one
    /// call to the next. Returns a first time, unless it has dropped out. `frame` is its number among several.
    fn vet(
        &mut self,
        engine: &mut Engine,
        frame: Option<usize>,
        judge: &mut Judge,
        workspace: &mut Workspace,
        previews: Option<super::bench::Previews>,
        perceived: &mut Perceived,
    ) -> Result<Option<Sample>> {
        let Ok(record) = &mut self.record else { return Ok(None) };
        let experiment = judge.experiment;
        let Solved { task, want } = &judge.frames[0];
        let (mut estimate, violation) = judge.sample(engine, &mut self.loaded, workspace, Call::FIRST)?;
        let mut accuracy = experiment.compare(task, &workspace.outputs, want, Promise::None)?;
        violation.into_iter().for_each(|how| accuracy.violate(|| how));
        let digest = workspace.outputs.digest();
        if let Some(&known) = perceived.get(&digest) {
            [accuracy.ssim, accuracy.flip] = known;
        } else {
            experiment.perceive(&mut accuracy, task, &workspace.outputs, want)?;
            perceived.insert(digest, [accuracy.ssim, accuracy.flip]);
        }
        record.list = workspace.outputs.usage;
        if let Some(previews) = previews.filter(|_| record.accuracy.is_none()) {
            let [got, want] = [&workspace.outputs, want]
                .map(|outputs| experiment.definition.view(0, &task.job, outputs, want));
            record.previews = previews(&got?, (accuracy.differing > 0).then_some(&want?))?;
        }
        if accuracy.passed && !self.loaded.variant.is_built_in {
            let vetted = judge.follow_up(engine, &mut self.loaded, workspace).and_then(|sample| {
                estimate = sample;
                unfinished::require_a_true_wait(engine, &mut self.loaded, workspace, sample.kernel())?;
                unfinished::require_work_in_the_call(engine, judge, &mut self.loaded, workspace)?;
                repeats::require_even_work(engine, experiment, &mut self.loaded, workspace, task)
            });
            match vetted {
                Err(Fault::Wrong(how)) => accuracy.violate(|| how),
                Err(Fault::Broke(cause)) => return Err(cause),
                Ok(work) => record.is_by_content = work == Work::ByContent,
            }
        }
        if let Some(how) = &mut accuracy.violation
            && let Some(frame) = frame
        {
            *how = format!("on frame {frame}, {how}");
        }
        record.accuracy = Some(match record.accuracy.take() {
            Some(earlier) => earlier.or_worse(Some(accuracy)),
            None => accuracy,
        });
        Ok(Some(estimate))
    }
}

/// Names each device that the machine's description leaves out.
fn device_notes(results: &[Measurement]) -> Vec<String> {
    let mut labels = BTreeMap::<_, Vec<_>>::new();
    for Measurement { detail, .. } in results.iter().filter(|result| result.detail.own_device) {
        labels.entry(&detail.device).or_default().push(&detail.label[..]);
    }
    labels.iter().map(|(device, labels)| format!("{} ran on {device}.", labels.join(", "))).collect()
}

fn cores_note(slower_shares: &[f64]) -> Option<String> {
    (!slower_shares.is_empty()).then(|| format!(
        "The processor ran at two speeds, as with two kinds of core. The times are those at full speed; {} of the samples were not, and are left out.",
        format::percent(median(slower_shares))
    ))
}

/// Says what a device's clock claimed, if it was not believed.
fn clock_note(label: &str, samples: &[Sample]) -> Option<String> {
    let device: Vec<f64> = samples.iter().filter_map(|sample| sample.claimed).collect();
    let wall: Vec<f64> = samples.iter().map(|sample| sample.wall).collect();
    (device.len() == samples.len() && !samples.is_empty() && KernelClock::of(samples) == KernelClock::Wall).then(|| {
        let [device, wall] = [&device, &wall].map(|times| format::time(median(times)));
        format!("The device's clock gave {label} {device} where the wall clock gave {wall}, so it is not believed.")
    })
}

/// A ceiling may have raced in two forms.
fn quickest_by_name(controls: Vec<Timed>) -> BTreeMap<String, Vec<Sample>> {
    let mut ran: Vec<_> =
        controls.into_iter().filter_map(|own| Some((own.variant.label.clone(), own.samples.ok()?))).collect();
    let time = |samples: &[Sample]| median(&kernel_times(samples));
    // Of equal names, the map keeps the last.
    ran.sort_by(|(_, a), (_, b)| time(b).total_cmp(&time(a)));
    ran.into_iter().collect()
}
