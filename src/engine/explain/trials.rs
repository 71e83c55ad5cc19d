//! Sets up each changed form of a kernel, and races them all in the same rounds.
//!
//! The unchanged kernel is entered first, on a part of its frame if it is slow. Each trial then differs from it in
//! one thing, such as the size of the frame, its content, or the number of threads. All of them take turns in one race,
//! so the ratio between any two is free of drift. A trial that cannot run, or for which there is no time, is left out.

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
/// The pixels of the frame that is run first, to see how slow the kernel is.
const PROBE_PIXELS: f64 = 65_536.0;
/// No trial has a larger frame.
const MOST_PIXELS: f64 = 24e6;
/// A second race follows only if the first leaves the limit unclear.
const RACE_BUDGETS: [Time; 2] = [Time::from_seconds(3.0), Time::from_seconds(9.0)];
/// The number of round trips whose median is taken.
const TRIPS: usize = 5;
/// These fit the private cache of a core on any processor of the last ten years, and the cache of any GPU.
const CORE_CACHE_BYTES: usize = 256 << 10;
const GPU_CACHE_BYTES: usize = 2 << 20;
const BEYOND_GPU_CACHE_BYTES: usize = 192 << 20;

/// The bytes of a job that stays in the nearest caches, and of one that no cache holds.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub cached: usize,
    pub uncached: usize,
}

/// What came of the trials.
pub struct Trials {
    pub facts: Facts,
    /// The unchanged kernel, which has run on `task`.
    pub loaded: LoadedVariant,
    pub task: Task,
    pub passes: Vec<Pass>,
    pub notes: Vec<String>,
    pub sizes: Sizes,
}

/// The entrants so far. The first is the unchanged kernel.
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
        let unchanged = &field.unchanged().loaded;
        let Workspace { task, outputs, .. } = &field.workspaces[0];
        let task = task.clone();
        let mut arrays = task.job.inputs.values().chain(outputs.arrays.values());
        let mut facts = Facts {
            bytes: task.bytes_moved(outputs),
            operations: frames.workload.experiment.definition.operations(&task)?,
            has_f32: arrays.any(|array| array.dtype() == DType::F32),
            is_software: unchanged.runs_on_the_cpu() && unchanged.is_on_a_device(),
            is_on_a_gpu: !unchanged.runs_on_the_cpu(),
            threads: field.engine.threads,
            trip,
            transfer_rate,
            whole_frame,
            ..Facts::default()
        };
        let passes = field.race(&mut facts, RACE_BUDGETS[0])?;
        let budget = RACE_BUDGETS[1].min(RACED_BY - field.watch.elapsed());
        if budget > RACE_BUDGETS[0] && diagnosis::of_the_kernel(&facts).0 == Limit::Unclear {
            // The large frame takes most of a round, so the second race goes without it.
            field.entrants.retain(|(change, _)| !matches!(change, Change::Uncached | Change::UncachedCopy));
            field.race(&mut facts, budget)?;
        }
        let loaded = field.entrants.swap_remove(0).1.loaded;
        Ok(Self { facts, loaded, task, passes, notes: field.notes, sizes })
    }
}

impl Field<'_, '_> {
    fn unchanged(&self) -> &Entrant<'static> {
        &self.entrants[0].1
    }

    fn has_time(&mut self) -> bool {
        self.watch.is_before(SET_UP_BY, "setting up the trials")
    }

    /// Makes an entrant of a variant. If there is time it is run twice, since a first call may set things up.
    fn start(&mut self, variant: LoadedVariant, task: &Task) -> Result<(Entrant<'static>, Workspace)> {
        let had_time = self.has_time();
        let mut workspaces = [Workspace::new(task)];
        let mut entrant = Entrant::control(self.engine, variant, &mut workspaces, 0)?;
        let [mut workspace] = workspaces;
        if had_time {
            entrant.estimate = entrant.loaded.call(self.engine, &mut workspace)?;
        }
        entrant.workspace = self.workspaces.len();
        Ok((entrant, workspace))
    }

    fn admit(&mut self, change: Change, (entrant, workspace): (Entrant<'static>, Workspace)) {
        self.entrants.push((change, entrant));
        self.workspaces.push(workspace);
    }

    /// Enters the unchanged kernel. If that is on a part of the frame, and the whole could be run too, this returns how
    /// much slower the whole is for the same work.
    fn begin(&mut self, loaded: &LoadedVariant) -> Result<Option<f64>> {
        let frames = self.frames;
        let (whole, work) = (&frames.whole, frames.work(&frames.whole));
        let share = PROBE_PIXELS / whole.job.size.pixels() as f64;
        // A much smaller frame is run first, in case the whole would take far too long.
        let mut guess = Time::ZERO;
        if share < 0.25
            && let Ok(probe) = frames.scaled(share)
            && let Ok((entrant, workspace)) = self.start(loaded.fresh(), &probe)
        {
            if !self.has_time() {
                self.notes.push(format!("There was time to run it only on {} of the frame.", probe.job.size));
                self.admit(Change::None, (entrant, workspace));
                return Ok(None);
            }
            guess = entrant.estimate.kernel() * work / frames.work(&probe);
        }
        let started = if guess < ENDLESS { Some(self.start(loaded.fresh(), whole)?) } else { None };
        let measured = started.as_ref().map(|(entrant, _)| entrant.estimate.kernel());
        let time = measured.unwrap_or(guess);
        if time > SLOW
            && let Ok(part) = frames.scaled(SLOW / 2.0 / time)
        {
            let (entrant, workspace) = self.start(loaded.fresh(), &part)?;
            let pace_on_the_part = entrant.estimate.kernel() / frames.work(&part);
            self.admit(Change::None, (entrant, workspace));
            let takes = if measured.is_some() { "takes" } else { "would take about" };
            self.notes.push(format!(
                "The whole frame of {} {takes} {time}, so it was studied on {} of it.",
                whole.job.size, part.job.size
            ));
            return Ok(measured.map(|time| time / work / pace_on_the_part));
        }
        let started = if let Some(started) = started { started } else { self.start(loaded.fresh(), whole)? };
        self.admit(Change::None, started);
        Ok(None)
    }

    fn sizes(&self) -> Sizes {
        let loaded = &self.unchanged().loaded;
        if !loaded.runs_on_the_cpu() {
            return Sizes { cached: GPU_CACHE_BYTES, uncached: BEYOND_GPU_CACHE_BYTES };
        }
        let cores = if loaded.is_threaded() || loaded.is_on_a_device() { self.engine.threads } else { 1 };
        Sizes { cached: CORE_CACHE_BYTES * cores, uncached: 4 * cpu::cache_bytes().min(48 << 20) }
    }

    /// Times the round trip. There is none for a kernel that works in the host's memory.
    fn trip(&mut self) -> Result<Option<Trip>> {
        let variant = &mut self.entrants[0].1.loaded;
        if !variant.is_on_a_device() {
            return Ok(None);
        }
        let mut samples = vec![variant.call(self.engine, &mut self.workspaces[0])?];
        while samples.len() < TRIPS && self.watch.is_before(SET_UP_BY / 2.0, "timing its transfers") {
            samples.push(variant.call(self.engine, &mut self.workspaces[0])?);
        }
        let transfers: Vec<_> = samples.iter().map(|sample| (sample.upload + sample.readback).ms()).collect();
        let totals: Vec<_> = samples.iter().map(|sample| sample.total.ms()).collect();
        Ok(Some(Trip { transfers_ms: median(&transfers), total_ms: median(&totals) }))
    }

    /// The bytes a second of a bare transfer of the same arrays, where the runtime has one.
    fn transfer_rate(&mut self) -> Option<f64> {
        let Workspace { task, outputs, .. } = &self.workspaces[0];
        let runtime = self.unchanged().loaded.variant.runtime;
        let bytes = task.bytes_moved(outputs);
        let (name, code) = runtime.bare_transfer(task, outputs)?;
        let mut controls = Controls { engine: self.engine, workspaces: &mut self.workspaces, is_cold: false };
        let bare = controls.timed(control(name, runtime, code, false), Turns::Every)?;
        Some(bytes as f64 * 1e3 / bare.estimate.kernel().ms())
    }

    /// Enters the trials, the most telling first, in case there is no time for all.
    fn enter_changes(&mut self, sizes: Sizes, why_checks_stay: Option<&str>) {
        let frames = self.frames;
        let loaded = self.unchanged().loaded.fresh();
        let time = self.unchanged().estimate.kernel();
        let Workspace { task, outputs, .. } = &self.workspaces[0];
        let bytes = task.bytes_moved(outputs).max(1) as f64;
        let task = task.clone();
        let pixels = task.job.size.pixels() as f64;
        let scaled =
            |factor: f64| frames.scaled(factor * pixels / frames.whole.job.size.pixels() as f64).ok();
        let with = |content: Content| content.put_in(frames.workload.experiment, &task);
        // These are the factors on the pixels that make the job fit the cache, and overflow it.
        let to_fit = (sizes.cached as f64 / bytes).min(1.0);
        let to_overflow = sizes.uncached as f64 / bytes;

        self.enter_copy(Change::Copy, 0);
        let tiny = scaled(to_fit / 16.0).filter(|tiny| 4.0 * tiny.job.size.pixels() as f64 <= pixels);
        let larger = || if time < SLOW / 8.0 { scaled(16.0) } else { None };
        self.enter(Change::OtherSize, loaded.fresh(), || tiny.or_else(larger));
        for content in [Content::Flat, Content::Noise, Content::Bright] {
            self.enter(Change::Content(content), loaded.fresh(), || with(content));
        }
        self.enter(Change::Cached, loaded.fresh(), || if to_fit < 0.5 { scaled(to_fit) } else { None });
        if self.unchanged().loaded.has_shader_checks() {
            if let Some(why) = why_checks_stay {
                self.notes.push(format!("It was not tried without wgpu's checks: {why}."));
            } else if let Some(code) = loaded.code().and_then(Code::without_checks) {
                self.enter(Change::Unchecked, loaded.with_code(code), || Some(task.clone()));
            }
        }
        self.enter(Change::Content(Content::FewValues), loaded.fresh(), || with(Content::FewValues));
        self.enter(Change::Cold, loaded.fresh(), || Some(task.clone()));
        let threads = self.engine.threads;
        if self.unchanged().loaded.is_threaded() && !loaded.is_on_a_device() && threads > 1 {
            self.engine.threads = 1;
            let is_quick_enough = time * threads as f64 <= SLOW * 2.0;
            self.enter(Change::OneThread, loaded.fresh(), || is_quick_enough.then(|| task.clone()));
            self.engine.threads = threads;
        }
        if to_overflow > 1.5 && time * to_overflow < SLOW * 2.0 && to_overflow * pixels < MOST_PIXELS {
            self.enter(Change::Uncached, loaded, || scaled(to_overflow));
            if let Some((Change::Uncached, large)) = self.entrants.last() {
                self.enter_copy(Change::UncachedCopy, large.workspace);
            }
        }
    }

    /// Enters one trial, unless `task` gives nothing. If the variant cannot run it, a note says so.
    fn enter(&mut self, change: Change, variant: LoadedVariant, task: impl FnOnce() -> Option<Task>) {
        if !self.has_time() {
            return self.notes.push(format!("There was no time for the trial `{}`.", change.name()));
        }
        let Some(task) = task() else { return };
        match self.start(variant, &task) {
            Ok(started) => self.admit(change, started),
            Err(cause) => self.notes.push(format!("The trial `{}` did not run: {cause}.", change.name())),
        }
    }

    fn enter_copy(&mut self, change: Change, workspace: usize) {
        let mut controls = Controls { engine: self.engine, workspaces: &mut self.workspaces, is_cold: false };
        if let Some(copy) = controls.fastest_copy(&self.entrants[0].1.loaded, workspace) {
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
        let Self { engine, workspaces, watch, .. } = self;
        let budget = Budget { time, stretched_time: RACED_BY - watch.elapsed(), goal: Goal::Precision };
        let progress = &mut |_, _: &str| watch.is_before(RACED_BY, "racing the trials");
        let load = &mut Default::default();
        Rounds { engine, entrants: &mut entrants, workspaces, budget, load, progress }.run();

        let mut passes = Vec::new();
        for (change, mut entrant) in changes.into_iter().zip(entrants) {
            if let Some(cause) = entrant.failure {
                if change == Change::None {
                    return Err(cause.about(&entrant.loaded.label));
                }
                self.notes.push(format!("The trial `{}` broke down: {cause}.", change.name()));
                continue;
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
