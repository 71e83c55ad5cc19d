//! A runtime for tests. Its kernels copy their input, and take the time that their script says on
//! a clock that nothing else moves.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::{
    Batch, Ceiling, Code, Conditions, Declared, Host, Launch, LoadRequest, LoadedKernel, Processor, Runtime,
    Surroundings, Workspace, hash_of,
};
use crate::data::{Outputs, Task};
use crate::error::{Result, failed};
use crate::files;

thread_local! {
    /// The time on the scripted clock, in milliseconds.
    pub static NOW: Cell<f64> = const { Cell::new(0.0) };
    /// Every phase of every kernel that has run on this thread.
    pub static PHASES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    /// The speed of the device that all kernels share, unless they are workers.
    static SPEED: RefCell<Speed> = const { RefCell::new(Speed::IDLE) };
    static RANDOM: RefCell<fastrand::Rng> = const { RefCell::new(fastrand::Rng::with_seed(7)) };
}

/// A worker's device is idle for this long before a cold call.
const HOST_EVICTION_MS: f64 = 10.0;

/// Claims `.cpu` files, or `.gpu` files. They are TOML.
pub struct Scripted(pub Processor);

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Script {
    ms: f64,
    /// What each pixel takes besides.
    pixel_ms: f64,
    /// What its first call takes besides.
    start_ms: f64,
    /// What a call takes on a frame that it has seen before, if that is less.
    seen_ms: Option<f64>,
    /// What a call takes unless an upload came just before it.
    untold_ms: Option<f64>,
    /// How many frames it can keep. It never lets one go.
    room: Option<usize>,
    /// How many repeats of a frame it still works out.
    sightings: usize,
    /// Every so many calls, one takes this much longer.
    pause: Option<(usize, f64)>,
    /// What a call takes unless the frame's first value is this bright, if that is more.
    search: Option<(f32, f64)>,
    threads: usize,
    upload_ms: f64,
    readback_ms: f64,
    /// What a frame takes with others in flight, if it can overlap them.
    overlapped_ms: Option<f64>,
    /// What each launch takes besides its calls.
    latency_ms: f64,
    /// Each launch takes up to this much more, by chance.
    latency_spread_ms: f64,
    /// How many times slower its device is when idle, and the work that brings it to full speed.
    ramp: Option<(f64, f64)>,
    /// The idle time that takes it all the way down again.
    cooling_ms: f64,
    /// How many times slower the other kind of core is, the share of the time that it is on one, and
    /// how long it stays on either.
    slower_core: Option<(f64, f64, f64)>,
    /// It has a separate device, which no other kernel warms.
    is_a_worker: bool,
    /// Only the last call of a batch takes any time.
    is_lazy: bool,
    /// Its device's clock misses the first call of each launch.
    clock_is_late: bool,
    /// The call from which its device has no clock.
    clock_fails_from: Option<usize>,
    /// The share of the calls' time that its device's clock reports.
    device_share: Option<f64>,
    /// What it adds to every value.
    offset: f32,
    /// What it adds besides, after its first call.
    later_offset: f32,
    /// The first call that writes zeros.
    wrong_from: Option<usize>,
    /// The one call that writes zeros, on a frame of 32×8 alone.
    wrong_once: Option<usize>,
    /// It writes zeros unless the width is a multiple of this.
    width_unit: Option<usize>,
    crashes_on: Option<usize>,
    /// It crashes on a narrower frame.
    least_width: usize,
    /// What each pass takes when they are run apart.
    passes: Vec<f64>,
    /// Values of `ms` for `tune` to try.
    tune: Vec<f64>,
    #[serde(skip)]
    hash: String,
}

impl Runtime for Scripted {
    fn name(&self) -> &'static str {
        if self.0 == Processor::Cpu { "cpu" } else { "gpu" }
    }

    fn processor(&self) -> Processor {
        self.0
    }

    fn file_kind(&self) -> Option<&'static str> {
        None
    }

    fn claims(&self, path: &Path) -> bool {
        files::extension(path) == self.name()
    }

    fn needs_permission(&self) -> bool {
        false
    }

    fn open(&self, path: &Path, _: &Surroundings) -> Result<Arc<dyn Code>> {
        let text = files::read_text(path)?;
        Ok(Arc::new(Script { hash: hash_of(text.as_bytes()), ..files::parse_toml(path, &text)? }))
    }

    fn ceiling(&self, _: &Task, _: &Outputs, _: bool) -> Ceiling {
        let copy = |ms| {
            (Arc::new(Script { ms, device_share: Some(1.0), ..Script::default() }) as Arc<dyn Code>, false)
        };
        Ceiling { name: "copy", candidates: vec![copy(0.8), copy(0.5), copy(0.6)], task: None }
    }

    fn arithmetic(&self) -> Option<Arc<dyn Code>> {
        None
    }
}

impl Code for Script {
    fn declared(&self) -> Declared {
        let tunables = if self.tune.is_empty() { vec![] } else { vec![("MS".into(), self.tune.clone())] };
        Declared { hash: self.hash.clone(), tunables, ..Declared::default() }
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>> {
        Ok(Arc::new(Self { ms: option.strip_prefix("MS=").unwrap().parse().unwrap(), ..self.clone() }))
    }

    fn load(&self, _: &mut Host, _: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        Ok(Box::new(Loaded {
            script: self.clone(),
            calls: 0,
            seen: HashMap::new(),
            speed: Speed::IDLE,
            core: (1.0, 0.0),
            has_new_inputs: false,
        }))
    }
}

struct Loaded {
    script: Script,
    calls: usize,
    seen: HashMap<u64, usize>,
    speed: Speed,
    /// The slowdown of the core that it is on, and when it is next moved.
    core: (f64, f64),
    has_new_inputs: bool,
}

/// How far a device has come up, from 0 to 1, and when it last worked.
struct Speed {
    level: f64,
    worked_at: f64,
}

impl Speed {
    const IDLE: Self = Self { level: 0.0, worked_at: 0.0 };

    /// How long it takes over `work_ms` at full speed, from now on.
    fn work(&mut self, mut work_ms: f64, (slowdown, ramp_ms): (f64, f64), cooling_ms: f64) -> f64 {
        const STEP_MS: f64 = 0.1;
        self.level = (self.level - (NOW.get() - self.worked_at) / cooling_ms).max(0.0);
        let mut took = 0.0;
        while work_ms > 1e-12 {
            let rate = (1.0 + (slowdown - 1.0) * self.level) / slowdown;
            let step = if self.level < 1.0 { STEP_MS.min(work_ms / rate) } else { work_ms };
            work_ms -= step * rate;
            took += step;
            self.level = (self.level + step / ramp_ms).min(1.0);
        }
        self.worked_at = NOW.get() + took;
        took
    }
}

fn chance() -> f64 {
    RANDOM.with_borrow_mut(fastrand::Rng::f64)
}

fn phase(name: &str, ms: f64) -> Result<()> {
    PHASES.with_borrow_mut(|phases| phases.push(name.into()));
    NOW.set(NOW.get() + ms);
    Ok(())
}

impl Loaded {
    /// Lets the time pass that so much work takes on its device or its core, and returns that.
    fn work(&mut self, work_ms: f64) -> f64 {
        let took = match self.script.ramp {
            Some(ramp) if self.script.is_a_worker => self.speed.work(work_ms, ramp, self.script.cooling_ms),
            Some(ramp) => SPEED.with_borrow_mut(|speed| speed.work(work_ms, ramp, self.script.cooling_ms)),
            None => work_ms * self.core.0,
        };
        NOW.set(NOW.get() + took);
        took
    }

    /// Moves the kernel to another core if that is due, and lets the launch's latency pass. Returns that latency.
    fn begin_a_launch(&mut self) -> f64 {
        if let Some((slowdown, share, stay_ms)) = self.script.slower_core
            && NOW.get() >= self.core.1
        {
            self.core = (if chance() < share { slowdown } else { 1.0 }, NOW.get() + 2.0 * chance() * stay_ms);
        }
        let cost = self.script.latency_ms + chance() * self.script.latency_spread_ms;
        NOW.set(NOW.get() + cost);
        cost
    }

    fn device_time(&self, ms: f64) -> Option<f64> {
        let has_failed = self.script.clock_fails_from.is_some_and(|first| self.calls >= first);
        if has_failed { None } else { Some(self.script.device_share? * ms) }
    }

    /// The work of each of so many calls. Only the last one's outputs can be seen, so only those are written.
    fn calls(&mut self, Workspace { task, outputs, .. }: &mut Workspace, count: usize) -> Result<Vec<f64>> {
        let image = task.job.input("image")?;
        let frame = twox_hash::XxHash3_64::oneshot(image.bytes());
        let first_value = image.values::<f32>()[0];
        let times = (0..count).map(|_| self.call(task, frame, first_value)).collect::<Result<Vec<_>>>()?;
        let script = &self.script;
        let is_wrong = script.wrong_from.is_some_and(|first| self.calls >= first)
            || (script.wrong_once == Some(self.calls) && task.job.size.shape() == [8, 32])
            || script.width_unit.is_some_and(|unit| !task.job.width().is_multiple_of(unit));
        let offset = script.offset + if self.calls > 1 { script.later_offset } else { 0.0 };
        for (out, value) in outputs.values_mut::<f32>("copy")?.iter_mut().zip(image.values::<f32>()) {
            *out = if is_wrong { 0.0 } else { value + offset };
        }

        Ok(times)
    }

    fn call(&mut self, task: &Task, frame: u64, first_value: f32) -> Result<f64> {
        let script = &self.script;
        self.calls += 1;
        if script.crashes_on == Some(self.calls) || task.job.width() < script.least_width {
            return Err(failed!("it crashed"));
        }
        let sightings = self.seen.get(&frame).copied().unwrap_or(0);
        if sightings > 0 || script.room.is_none_or(|room| self.seen.len() < room) {
            self.seen.insert(frame, sightings + 1);
        }
        let has_new_inputs = std::mem::take(&mut self.has_new_inputs);
        let mut ms = match (script.search, script.untold_ms, script.seen_ms) {
            (Some((level, search_ms)), _, _) if first_value < level => search_ms,
            (_, Some(untold_ms), _) if !has_new_inputs => untold_ms,
            (_, _, Some(seen_ms)) if sightings > script.sightings => seen_ms,
            _ => script.ms,
        };
        if let Some((period, pause_ms)) = script.pause
            && self.calls.is_multiple_of(period)
        {
            ms += pause_ms;
        }
        let start_ms = if self.calls == 1 { script.start_ms } else { 0.0 };
        Ok(ms + script.pixel_ms * task.job.size.pixels() as f64 + start_ms)
    }
}

impl LoadedKernel for Loaded {
    fn prepare(&mut self, _: &mut Workspace) -> Result<()> {
        Ok(())
    }

    fn poison(&mut self, workspace: &mut Workspace) -> Result<()> {
        workspace.task.poison(&mut workspace.outputs).and(phase("poison", 0.25))
    }

    fn set_inputs(&mut self, _: &Workspace) -> Result<()> {
        self.has_new_inputs = true;
        phase("set inputs", self.script.upload_ms)
    }

    fn wait(&mut self) -> Result<()> {
        phase("wait", self.script.latency_ms)
    }

    fn launch(&mut self, workspace: &mut Workspace, batch: Batch) -> Result<Launch> {
        let cost = self.begin_a_launch();
        let mut untimed = self.calls(workspace, batch.warm_ups + batch.calls)?;
        if self.script.is_lazy {
            untimed.iter_mut().rev().skip(1).for_each(|work_ms| *work_ms = 0.0);
        }
        let timed = untimed.split_off(batch.warm_ups);
        self.work(untimed.iter().sum());
        if batch.cold && self.script.is_a_worker {
            NOW.set(NOW.get() + HOST_EVICTION_MS);
        }
        let [first, rest] = [&timed[..1], &timed[1..]].map(|calls| self.work(calls.iter().sum()));
        phase(&format!("launch {}+{}", batch.warm_ups, batch.calls), 0.0)?;
        let seen = if self.script.clock_is_late { rest } else { first + rest };
        Ok(Launch { wall_ms: first + rest + cost, device_ms: self.device_time(seen) })
    }

    fn launch_passes(&mut self, _: &mut Workspace) -> Result<Vec<Launch>> {
        let passes = self.script.passes.clone();
        let launch = |work_ms| {
            let (cost, took) = (self.begin_a_launch(), self.work(work_ms));
            Launch { wall_ms: took + cost, device_ms: self.device_time(took) }
        };
        phase("passes", 0.0).map(|()| passes.into_iter().map(launch).collect())
    }

    fn start(&mut self, workspace: &mut Workspace) -> Result<()> {
        let work_ms = self.calls(workspace, 1)?[0];
        self.work(work_ms);
        phase("start", 0.0)
    }

    fn fetch_outputs(&mut self, _: &mut Workspace) -> Result<()> {
        phase("fetch", self.script.readback_ms)
    }

    fn can_overlap(&self) -> bool {
        self.script.overlapped_ms.is_some()
    }

    fn send_frame(&mut self, _: &Workspace, slot: usize) -> Result<()> {
        phase(&format!("send {slot}"), self.script.overlapped_ms.unwrap_or(0.0) / 4.0)
    }

    fn receive_frame(&mut self, _: &mut Workspace, slot: usize) -> Result<()> {
        phase(&format!("receive {slot}"), self.script.overlapped_ms.unwrap_or(0.0) * 0.75)
    }

    fn inspect(&mut self, _: &Workspace) -> Result<()> {
        phase("inspect", 0.25)
    }

    fn conditions(&self) -> Conditions {
        let passes = (1..=self.script.passes.len()).map(|number| format!("pass {number}")).collect();
        Conditions {
            threads: self.script.threads.max(1),
            passes,
            device: self.script.ramp.map(|_| "a card".into()),
            has_own_device: self.script.is_a_worker,
            drives_its_device: self.script.is_a_worker,
            ..Conditions::default()
        }
    }
}
