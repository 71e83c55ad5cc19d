//! Sets up each changed form of a kernel, and races them all in the same rounds.

use super::content::Content;
use super::facts::{Change, Facts, Outcome, Trip};
use super::frames::Frames;
use super::{Limit, RACED_BY, SET_UP_BY, Watch, diagnosis};
use crate::cpu;
use crate::data::{DType, Task};
use crate::engine::controls::{Control, ceiling_of, control};
use crate::engine::results::Pass;
use crate::engine::rounds::{self, Budget, Timed};
use crate::engine::{Engine, LoadedVariant, Start};
use crate::error::Result;
use crate::measure::{Goal, Summary, format, median};
use crate::runtime::{Batch, Processor, Workspace};

/// A kernel that takes longer is studied on a part of its frame, where it takes half of this.
pub const SLOW_MS: f64 = 160.0;
/// Beyond this, the whole frame is not run even once.
const ENDLESS_MS: f64 = 1500.0;
/// The frame that is run first, to see how slow the kernel is.
const PROBE_PIXELS: f64 = 65_536.0;
const MOST_PIXELS: f64 = 24e6;
/// A second race follows only if the first leaves the limit unclear.
const RACE_SECONDS: [f64; 2] = [3.0, 9.0];
const TRIPS: usize = 5;
/// What fits one core's own cache on any processor of the last ten years, and any GPU's.
const CORE_CACHE_BYTES: usize = 256 << 10;
const GPU_CACHE_BYTES: usize = 2 << 20;
const BEYOND_GPU_CACHE_BYTES: usize = 192 << 20;

/// The bytes of a job that stays in the nearest caches, and of one that no cache holds.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub cached: usize,
    pub uncached: usize,
}

/// What came of them.
pub struct Trials {
    pub facts: Facts,
    /// As it is, having run.
    pub loaded: LoadedVariant,
    pub task: Task,
    pub passes: Vec<Pass>,
    pub notes: Vec<String>,
    pub transfer_rate: Option<f64>,
    pub sizes: Sizes,
}

/// The entrants so far. The first is the kernel as it is.
struct Field<'a, 'b> {
    engine: &'a mut Engine,
    watch: &'a mut Watch<'b>,
    frames: &'a Frames<'a>,
    entrants: Vec<(Change, Control)>,
    workspaces: Vec<Workspace>,
    notes: Vec<String>,
}

impl Trials {
    pub fn run(
        engine: &mut Engine,
        loaded: &LoadedVariant,
        frames: &Frames,
        why_checks_stay: Option<&str>,
        watch: &mut Watch,
    ) -> Result<Self> {
        let mut field =
            Field { engine, watch, frames, entrants: Vec::new(), workspaces: Vec::new(), notes: Vec::new() };
        let whole_frame = field.begin(loaded).map_err(|cause| cause.about(&loaded.label))?;
        let sizes = field.sizes();
        let trip = field.trip()?;
        field.enter_changes(sizes, why_checks_stay);
        let transfer_rate = field.transfer_rate();
        let own = &field.own().variant;
        let Workspace { task, outputs, .. } = &field.workspaces[0];
        let task = task.clone();
        let mut facts = Facts {
            bytes: task.bytes_moved(outputs),
            operations: frames.inquiry.experiment.definition.operations(&task)?,
            has_f32: task
                .job
                .inputs
                .values()
                .chain(outputs.arrays.values())
                .any(|array| array.dtype() == DType::F32),
            is_software: own.runs_on_the_cpu() && own.variant.processor() == Processor::Gpu,
            is_on_a_gpu: !own.runs_on_the_cpu(),
            threads: field.engine.threads(),
            trip,
            transfer_rate,
            whole_frame,
            ..Facts::default()
        };
        let passes = field.race(&mut facts, RACE_SECONDS[0])?;
        let seconds = RACE_SECONDS[1].min(RACED_BY - field.watch.seconds());
        if seconds > RACE_SECONDS[0] && diagnosis::own_limit(&facts).0 == Limit::Unclear {
            // The large frame takes most of a round, and has had its say.
            field.entrants.retain(|(change, _)| !matches!(change, Change::Uncached | Change::UncachedCopy));
            field.race(&mut facts, seconds)?;
        }
        let loaded = field.entrants.swap_remove(0).1.variant;
        Ok(Self { facts, loaded, task, passes, notes: field.notes, transfer_rate, sizes })
    }
}

impl Field<'_, '_> {
    fn own(&self) -> &Control {
        &self.entrants[0].1
    }

    fn has_time(&mut self) -> bool {
        self.watch.is_before(SET_UP_BY, "setting up the trials")
    }

    /// Runs it twice, since a first call may set things up.
    fn start(&mut self, variant: LoadedVariant, task: &Task) -> Result<(Control, Workspace)> {
        let had_time = self.has_time();
        let mut own = [Workspace::new(task)];
        let mut entrant = Control::once(self.engine, variant, &mut own, 0)?;
        let [mut workspace] = own;
        if had_time {
            entrant.estimate =
                entrant.variant.sample(self.engine, &mut workspace, Start::AsLeft, Batch::ONCE)?;
        }
        Ok((Control { workspace: self.workspaces.len(), ..entrant }, workspace))
    }

    /// Enters the kernel as it is. If that is on a part of the frame, it returns how much slower the
    /// whole is for the same work, where it could be run.
    fn begin(&mut self, loaded: &LoadedVariant) -> Result<Option<f64>> {
        let frames = self.frames;
        let whole = frames.work(&frames.own);
        let share = PROBE_PIXELS / frames.own.job.size.pixels() as f64;
        let probe = frames.scaled(share).ok().filter(|_| share < 0.25);
        let probed = probe.and_then(|task| self.start(loaded.fresh(), &task).ok());
        let guess = match probed {
            Some((probe, workspace)) if !self.has_time() => {
                self.notes.push(format!(
                    "There was time to run it only on {} of the frame.",
                    workspace.task.job.size
                ));
                self.entrants.push((Change::None, probe));
                self.workspaces.push(workspace);
                return Ok(None);
            }
            Some((probe, workspace)) => probe.estimate.kernel() * whole / frames.work(&workspace.task),
            None => 0.0,
        };
        let mut started =
            (guess < ENDLESS_MS).then(|| self.start(loaded.fresh(), &frames.own)).transpose()?;
        let measured = started.as_ref().map(|(entrant, _)| entrant.estimate.kernel());
        let time = measured.unwrap_or(guess);
        let mut slowdown = None;
        if let Some(part) = (time > SLOW_MS).then(|| frames.scaled(SLOW_MS / 2.0 / time).ok()).flatten() {
            let (entrant, workspace) = self.start(loaded.fresh(), &part)?;
            slowdown = measured.map(|time| time / whole / (entrant.estimate.kernel() / frames.work(&part)));
            self.notes.push(format!(
                "The whole frame of {} {} {}, so it was studied on {} of it.",
                frames.own.job.size,
                if measured.is_some() { "takes" } else { "would take about" },
                format::time(time),
                part.job.size
            ));
            started = Some((entrant, workspace));
        }
        let (entrant, workspace) = started.map_or_else(|| self.start(loaded.fresh(), &frames.own), Ok)?;
        self.entrants.push((Change::None, entrant));
        self.workspaces.push(workspace);
        Ok(slowdown)
    }

    fn sizes(&self) -> Sizes {
        let own = &self.own().variant;
        let has_all_cores = own.is_threaded() || own.variant.processor() == Processor::Gpu;
        match own.runs_on_the_cpu() {
            true => Sizes {
                cached: CORE_CACHE_BYTES * if has_all_cores { self.engine.threads() } else { 1 },
                uncached: 4 * cpu::cache_bytes().min(48 << 20),
            },
            false => Sizes { cached: GPU_CACHE_BYTES, uncached: BEYOND_GPU_CACHE_BYTES },
        }
    }

    /// Nothing for a kernel that works in the host's memory.
    fn trip(&mut self) -> Result<Option<Trip>> {
        let variant = &mut self.entrants[0].1.variant;
        let mut samples = Vec::new();
        while variant.variant.processor() == Processor::Gpu
            && samples.len() < TRIPS
            && (samples.is_empty() || self.watch.is_before(SET_UP_BY / 2.0, "timing its transfers"))
        {
            samples.push(variant.sample(self.engine, &mut self.workspaces[0], Start::AsLeft, Batch::ONCE)?);
        }
        let transfers: Vec<_> = samples.iter().map(|sample| sample.upload + sample.readback).collect();
        let totals: Vec<_> = samples.iter().map(|sample| sample.total).collect();
        Ok((!samples.is_empty())
            .then(|| Trip { transfers_ms: median(&transfers), total_ms: median(&totals) }))
    }

    fn transfer_rate(&mut self) -> Option<f64> {
        let Workspace { task, outputs, .. } = &self.workspaces[0];
        let runtime = self.own().variant.variant.runtime;
        let bytes = task.bytes_moved(outputs);
        let (name, code) = runtime.bare_transfer(task, outputs)?;
        let bare = Control::try_out(
            self.engine,
            control(name, runtime, code, false),
            &mut self.workspaces,
            0,
            false,
        );
        Some(bytes as f64 * 1e3 / bare.ok()?.estimate.kernel())
    }

    /// The most telling first, in case there is no time for all.
    fn enter_changes(&mut self, sizes: Sizes, why_checks_stay: Option<&str>) {
        let frames = self.frames;
        let own = self.own().variant.fresh();
        let time = self.own().estimate.kernel();
        let Workspace { task, outputs, .. } = &self.workspaces[0];
        let bytes = task.bytes_moved(outputs).max(1) as f64;
        let task = task.clone();
        let pixels = task.job.size.pixels() as f64;
        let scaled = |factor: f64| frames.scaled(factor * pixels / frames.own.job.size.pixels() as f64).ok();
        let with = |content: Content| content.put_in(frames.inquiry.experiment, &task);
        let to_fit = (sizes.cached as f64 / bytes).min(1.0);
        let to_overflow = sizes.uncached as f64 / bytes;

        self.enter_copy(Change::Copy, 0);
        let tiny = scaled(to_fit / 16.0).filter(|tiny| 4.0 * tiny.job.size.pixels() as f64 <= pixels);
        self.enter(Change::OtherSize, own.fresh(), || {
            tiny.or_else(|| scaled(16.0).filter(|_| time < SLOW_MS / 8.0))
        });
        for content in [Content::Flat, Content::Noise, Content::Bright] {
            self.enter(Change::Content(content), own.fresh(), || with(content));
        }
        self.enter(Change::Cached, own.fresh(), || (to_fit < 0.5).then(|| scaled(to_fit)).flatten());
        if self.own().variant.has_shader_checks() {
            if let Some(why) = why_checks_stay {
                self.notes.push(format!("It was not tried without wgpu's checks: {why}."));
            } else if let Some(unchecked) = own.without_checks() {
                self.enter(Change::Unchecked, unchecked, || Some(task.clone()));
            }
        }
        self.enter(Change::Content(Content::FewValues), own.fresh(), || with(Content::FewValues));
        self.enter(Change::Cold, own.fresh(), || Some(task.clone()));
        let threads = self.engine.threads;
        if self.own().variant.is_threaded() && own.variant.processor() == Processor::Cpu && threads > 1 {
            self.engine.threads = 1;
            self.enter(Change::OneThread, own.fresh(), || {
                (time * threads as f64 <= 2.0 * SLOW_MS).then(|| task.clone())
            });
            self.engine.threads = threads;
        }
        if to_overflow > 1.5 && to_overflow * time < 2.0 * SLOW_MS && to_overflow * pixels < MOST_PIXELS {
            self.enter(Change::Uncached, own, || scaled(to_overflow));
            if let Some((Change::Uncached, large)) = self.entrants.last() {
                self.enter_copy(Change::UncachedCopy, large.workspace);
            }
        }
    }

    /// A change that it cannot take is left out, with a note.
    fn enter(&mut self, change: Change, variant: LoadedVariant, task: impl FnOnce() -> Option<Task>) {
        if !self.has_time() {
            return self.notes.push(format!("There was no time for the trial `{}`.", change.name()));
        }
        match task().map(|task| self.start(variant, &task)) {
            Some(Ok((entrant, workspace))) => {
                self.entrants.push((change, entrant));
                self.workspaces.push(workspace);
            }
            Some(Err(cause)) => {
                self.notes.push(format!("The trial `{}` did not run: {cause}.", change.name()))
            }
            None => {}
        }
    }

    fn enter_copy(&mut self, change: Change, of: usize) {
        let own = &self.entrants[0].1.variant;
        let Workspace { task, outputs, .. } = &self.workspaces[of];
        let ceiling = ceiling_of(own, task, outputs);
        let runtime = own.variant.runtime;
        let copy = Control::fastest(self.engine, runtime, ceiling, &mut self.workspaces, of);
        self.entrants.extend(copy.map(|copy| (change, copy)));
    }

    /// Adds its rounds to the facts.
    fn race(&mut self, facts: &mut Facts, seconds: f64) -> Result<Vec<Pass>> {
        let (changes, mut all): (Vec<_>, Vec<_>) = (self.entrants.iter_mut())
            .map(|(change, entrant)| {
                let mut timed = Timed::new(&mut entrant.variant, entrant.workspace, None, entrant.estimate);
                timed.is_cold = *change == Change::Cold;
                timed.is_a_subject = *change == Change::None;
                timed.splits = timed.is_a_subject.then(Vec::new);
                ((*change, entrant.workspace), timed)
            })
            .unzip();
        let seconds_for_a_verdict = RACED_BY - self.watch.seconds();
        let budget = Budget { seconds, seconds_for_a_verdict, goal: Goal::Precision, cold: false };
        let progress = &mut |_, _: &str| self.watch.is_before(RACED_BY, "racing the trials");
        rounds::run(self.engine, &mut all, &mut self.workspaces, budget, &mut Default::default(), progress);

        let mut passes = Vec::new();
        for ((change, workspace), timed) in changes.into_iter().zip(all) {
            let time = match timed.samples {
                Ok(samples) => Summary::of_kernel(&[samples]),
                Err(cause) if change == Change::None => return Err(cause.about(&timed.variant.label)),
                Err(cause) => {
                    self.notes.push(format!("The trial `{}` broke down: {cause}.", change.name()));
                    continue;
                }
            };
            passes.extend(timed.splits.into_iter().flat_map(|splits| timed.variant.passes(&time, &[splits])));
            let task = &self.workspaces[workspace].task;
            let is_a_copy = matches!(change, Change::Copy | Change::UncachedCopy);
            let work = if is_a_copy { 1.0 } else { self.frames.work(task) };
            let earlier =
                facts.outcomes.remove(&change).map(|earlier| earlier.time.samples).unwrap_or_default();
            let time = Summary::of([earlier, time.samples].concat());
            facts.outcomes.insert(change, Outcome { time, size: task.job.size, work });
        }
        facts.kernel = facts.outcomes[&Change::None].time.clone();
        Ok(passes)
    }
}
