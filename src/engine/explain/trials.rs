//! Sets up each changed form of a kernel, and races them all in the same rounds.

use super::content::Content;
use super::diagnosis;
use super::explanation::Limit;
use super::facts::{Change, Facts, Outcome, Trip};
use super::frames::Frames;
use super::watch::{RACED_BY, SET_UP_BY, Watch};
use crate::cpu;
use crate::data::{DType, Task};
use crate::engine::assemble;
use crate::engine::controls::{Controls, control};
use crate::engine::entrant::{Entrant, Role, Turns};
use crate::engine::loaded::LoadedVariant;
use crate::engine::results::Pass;
use crate::engine::rounds::{Budget, Rounds};
use crate::engine::state::Engine;
use crate::error::Result;
use crate::measure::{Goal, Summary, Time, median};
use crate::runtime::{Code, Workspace};

/// A kernel that takes longer is studied on a part of its frame, where it takes half of this.
pub const SLOW: Time = Time::from_ms(160.0);
/// Beyond this, the whole frame is not run even once.
const ENDLESS: Time = Time::from_seconds(1.5);
/// The frame that is run first, to see how slow the kernel is.
const PROBE_PIXELS: f64 = 65_536.0;
const MOST_PIXELS: f64 = 24e6;
/// A second race follows only if the first leaves the limit unclear.
const RACE_BUDGETS: [Time; 2] = [Time::from_seconds(3.0), Time::from_seconds(9.0)];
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
    entrants: Vec<(Change, Entrant<'static>)>,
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
        let own = &field.own().loaded;
        let Workspace { task, outputs, .. } = &field.workspaces[0];
        let task = task.clone();
        let mut facts = Facts {
            bytes: task.bytes_moved(outputs),
            operations: frames.workload.experiment.definition.operations(&task)?,
            has_f32: task
                .job
                .inputs
                .values()
                .chain(outputs.arrays.values())
                .any(|array| array.dtype() == DType::F32),
            is_software: own.runs_on_the_cpu() && own.is_on_a_device(),
            is_on_a_gpu: !own.runs_on_the_cpu(),
            threads: field.engine.threads,
            trip,
            transfer_rate,
            whole_frame,
            ..Facts::default()
        };
        let passes = field.race(&mut facts, RACE_BUDGETS[0])?;
        let budget = RACE_BUDGETS[1].min(RACED_BY - field.watch.elapsed());
        if budget > RACE_BUDGETS[0] && diagnosis::own_limit(&facts).0 == Limit::Unclear {
            // The large frame takes most of a round, and has had its say.
            field.entrants.retain(|(change, _)| !matches!(change, Change::Uncached | Change::UncachedCopy));
            field.race(&mut facts, budget)?;
        }
        let loaded = field.entrants.swap_remove(0).1.loaded;
        Ok(Self { facts, loaded, task, passes, notes: field.notes, transfer_rate, sizes })
    }
}

impl Field<'_, '_> {
    fn own(&self) -> &Entrant<'static> {
        &self.entrants[0].1
    }

    fn has_time(&mut self) -> bool {
        self.watch.is_before(SET_UP_BY, "setting up the trials")
    }

    /// Runs it twice, since a first call may set things up.
    fn start(&mut self, variant: LoadedVariant, task: &Task) -> Result<(Entrant<'static>, Workspace)> {
        let had_time = self.has_time();
        let mut own = [Workspace::new(task)];
        let mut entrant = Entrant::control(self.engine, variant, &mut own, 0)?;
        let [mut workspace] = own;
        if had_time {
            entrant.estimate = entrant.loaded.call(self.engine, &mut workspace)?;
        }
        entrant.workspace = self.workspaces.len();
        Ok((entrant, workspace))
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
            None => Time::ZERO,
        };
        let mut started = (guess < ENDLESS).then(|| self.start(loaded.fresh(), &frames.own)).transpose()?;
        let measured = started.as_ref().map(|(entrant, _)| entrant.estimate.kernel());
        let time = measured.unwrap_or(guess);
        let mut slowdown = None;
        if let Some(part) = (time > SLOW).then(|| frames.scaled(SLOW / 2.0 / time).ok()).flatten() {
            let (entrant, workspace) = self.start(loaded.fresh(), &part)?;
            slowdown = measured.map(|time| time / whole / (entrant.estimate.kernel() / frames.work(&part)));
            self.notes.push(format!(
                "The whole frame of {} {} {}, so it was studied on {} of it.",
                frames.own.job.size,
                if measured.is_some() { "takes" } else { "would take about" },
                time,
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
        let own = &self.own().loaded;
        let has_all_cores = own.is_threaded() || own.is_on_a_device();
        match own.runs_on_the_cpu() {
            true => Sizes {
                cached: CORE_CACHE_BYTES * if has_all_cores { self.engine.threads } else { 1 },
                uncached: 4 * cpu::cache_bytes().min(48 << 20),
            },
            false => Sizes { cached: GPU_CACHE_BYTES, uncached: BEYOND_GPU_CACHE_BYTES },
        }
    }

    /// Nothing for a kernel that works in the host's memory.
    fn trip(&mut self) -> Result<Option<Trip>> {
        let variant = &mut self.entrants[0].1.loaded;
        let mut samples = Vec::new();
        while variant.is_on_a_device()
            && samples.len() < TRIPS
            && (samples.is_empty() || self.watch.is_before(SET_UP_BY / 2.0, "timing its transfers"))
        {
            samples.push(variant.call(self.engine, &mut self.workspaces[0])?);
        }
        let transfers: Vec<_> = samples.iter().map(|sample| (sample.upload + sample.readback).ms()).collect();
        let totals: Vec<_> = samples.iter().map(|sample| sample.total.ms()).collect();
        Ok((!samples.is_empty())
            .then(|| Trip { transfers_ms: median(&transfers), total_ms: median(&totals) }))
    }

    fn transfer_rate(&mut self) -> Option<f64> {
        let Workspace { task, outputs, .. } = &self.workspaces[0];
        let runtime = self.own().loaded.variant.runtime;
        let bytes = task.bytes_moved(outputs);
        let (name, code) = runtime.bare_transfer(task, outputs)?;
        let mut controls = Controls { engine: self.engine, workspaces: &mut self.workspaces, is_cold: false };
        let bare = controls.timed(control(name, runtime, code, false), Turns::Every)?;
        Some(bytes as f64 * 1e3 / bare.estimate.kernel().ms())
    }

    /// The most telling first, in case there is no time for all.
    fn enter_changes(&mut self, sizes: Sizes, why_checks_stay: Option<&str>) {
        let frames = self.frames;
        let own = self.own().loaded.fresh();
        let time = self.own().estimate.kernel();
        let Workspace { task, outputs, .. } = &self.workspaces[0];
        let bytes = task.bytes_moved(outputs).max(1) as f64;
        let task = task.clone();
        let pixels = task.job.size.pixels() as f64;
        let scaled = |factor: f64| frames.scaled(factor * pixels / frames.own.job.size.pixels() as f64).ok();
        let with = |content: Content| content.put_in(frames.workload.experiment, &task);
        let to_fit = (sizes.cached as f64 / bytes).min(1.0);
        let to_overflow = sizes.uncached as f64 / bytes;

        self.enter_copy(Change::Copy, 0);
        let tiny = scaled(to_fit / 16.0).filter(|tiny| 4.0 * tiny.job.size.pixels() as f64 <= pixels);
        self.enter(Change::OtherSize, own.fresh(), || {
            tiny.or_else(|| scaled(16.0).filter(|_| time < SLOW / 8.0))
        });
        for content in [Content::Flat, Content::Noise, Content::Bright] {
            self.enter(Change::Content(content), own.fresh(), || with(content));
        }
        self.enter(Change::Cached, own.fresh(), || (to_fit < 0.5).then(|| scaled(to_fit)).flatten());
        if self.own().loaded.has_shader_checks() {
            if let Some(why) = why_checks_stay {
                self.notes.push(format!("It was not tried without wgpu's checks: {why}."));
            } else if let Some(code) = own.code().and_then(Code::without_checks) {
                self.enter(Change::Unchecked, own.with_code(code), || Some(task.clone()));
            }
        }
        self.enter(Change::Content(Content::FewValues), own.fresh(), || with(Content::FewValues));
        self.enter(Change::Cold, own.fresh(), || Some(task.clone()));
        let threads = self.engine.threads;
        if self.own().loaded.is_threaded() && !own.is_on_a_device() && threads > 1 {
            self.engine.threads = 1;
            self.enter(Change::OneThread, own.fresh(), || {
                (time * threads as f64 <= SLOW * 2.0).then(|| task.clone())
            });
            self.engine.threads = threads;
        }
        if to_overflow > 1.5 && time * to_overflow < SLOW * 2.0 && to_overflow * pixels < MOST_PIXELS {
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
        let mut controls = Controls { engine: self.engine, workspaces: &mut self.workspaces, is_cold: false };
        if let Some(copy) = controls.fastest_copy(&self.entrants[0].1.loaded, of) {
            self.entrants.push((change, copy));
        }
    }

    /// Runs rounds for this long, and adds them to the facts. Returns the times of the kernel's passes.
    fn race(&mut self, facts: &mut Facts, time: Time) -> Result<Vec<Pass>> {
        let (changes, mut entrants): (Vec<_>, Vec<_>) = self.entrants.drain(..).unzip();
        entrants[0].role = Role::Explained;
        for (change, entrant) in changes.iter().zip(&mut entrants) {
            entrant.is_cold = *change == Change::Cold;
        }
        let budget = Budget { time, stretched_time: RACED_BY - self.watch.elapsed(), goal: Goal::Precision };
        let progress = &mut |_, _: &str| self.watch.is_before(RACED_BY, "racing the trials");
        let load = &mut Default::default();
        Rounds {
            engine: self.engine,
            entrants: &mut entrants,
            workspaces: &mut self.workspaces,
            budget,
            load,
            progress,
        }
        .run();

        let mut passes = Vec::new();
        for (change, mut entrant) in changes.into_iter().zip(entrants) {
            match entrant.failure {
                Some(cause) if change == Change::None => return Err(cause.about(&entrant.loaded.label)),
                Some(cause) => {
                    self.notes.push(format!("The trial `{}` broke down: {cause}.", change.name()));
                    continue;
                }
                None => {}
            }
            let time = Summary::of_kernel(&[std::mem::take(&mut entrant.samples)]);
            if change == Change::None {
                passes = assemble::passes(&entrant.loaded, &time, &[std::mem::take(&mut entrant.splits)]);
            }
            let task = &self.workspaces[entrant.workspace].task;
            let is_a_copy = matches!(change, Change::Copy | Change::UncachedCopy);
            let work = if is_a_copy { 1.0 } else { self.frames.work(task) };
            let earlier =
                facts.outcomes.remove(&change).map(|earlier| earlier.time.samples).unwrap_or_default();
            let time = Summary::of([earlier, time.samples].concat());
            facts.outcomes.insert(change, Outcome { time, size: task.job.size, work });
            self.entrants.push((change, entrant));
        }
        facts.kernel = facts.outcomes[&Change::None].time.clone();
        Ok(passes)
    }
}
