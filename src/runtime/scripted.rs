//! A runtime for tests. Its kernels copy their input, and take the time that their script says on
//! a clock that nothing else moves.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::Surroundings;
use super::{
    Batch, Ceiling, Code, Conditions, Declared, Host, Launch, LoadRequest, LoadedKernel, Processor, Runtime,
    Workspace, hash_of,
};
use crate::data::{Outputs, Task};
use crate::error::{Result, failed};
use crate::files;

thread_local! {
    /// Milliseconds.
    pub static NOW: Cell<f64> = const { Cell::new(0.0) };
    /// Every phase of every kernel that has run on this thread.
    pub static PHASES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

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
    /// The share of the calls' time that its device's clock reports.
    device_share: Option<f64>,
    /// What it adds to every value.
    offset: f32,
    /// What it adds besides, after its first call.
    later_offset: f32,
    /// The first call that writes zeros.
    wrong_from: Option<usize>,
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
        let copy = |ms| (Arc::new(Script { ms, ..Script::default() }) as Arc<dyn Code>, false);
        Ceiling { name: "copy", candidates: vec![copy(0.8), copy(0.5), copy(0.6)], task: None }
    }

    fn arithmetic(&self) -> Option<Arc<dyn Code>> {
        None
    }
}

impl Code for Script {
    fn declared(&self) -> Declared {
        let tunables = Vec::from_iter((!self.tune.is_empty()).then(|| ("MS".into(), self.tune.clone())));
        Declared { hash: self.hash.clone(), tunables, ..Declared::default() }
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>> {
        Ok(Arc::new(Self { ms: option.strip_prefix("MS=").unwrap().parse().unwrap(), ..self.clone() }))
    }

    fn load(&self, _: &mut Host, _: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        Ok(Box::new(Loaded { script: self.clone(), calls: 0, seen: HashMap::new() }))
    }
}

struct Loaded {
    script: Script,
    calls: usize,
    seen: HashMap<String, usize>,
}

fn phase(name: &str, ms: f64) -> Result<()> {
    PHASES.with_borrow_mut(|phases| phases.push(name.into()));
    NOW.set(NOW.get() + ms);
    Ok(())
}

impl Loaded {
    fn call(&mut self, Workspace { task, outputs, .. }: &mut Workspace) -> Result<f64> {
        let script = &self.script;
        self.calls += 1;
        if script.crashes_on == Some(self.calls) || task.job.width() < script.least_width {
            return Err(failed!("it crashed"));
        }
        let image = task.job.input("image")?;
        let is_wrong = script.wrong_from.is_some_and(|first| self.calls >= first)
            || script.width_unit.is_some_and(|unit| !task.job.width().is_multiple_of(unit));
        let offset = script.offset + if self.calls > 1 { script.later_offset } else { 0.0 };
        for (out, value) in outputs.values_mut::<f32>("copy")?.iter_mut().zip(image.values::<f32>()) {
            *out = if is_wrong { 0.0 } else { value + offset };
        }
        let frame = hash_of(image.bytes());
        let sightings = self.seen.get(&frame).copied().unwrap_or(0);
        if sightings > 0 || script.room.is_none_or(|room| self.seen.len() < room) {
            self.seen.insert(frame, sightings + 1);
        }
        let ms = script.seen_ms.filter(|_| sightings > script.sightings).unwrap_or(script.ms);
        let pause =
            script.pause.filter(|(period, _)| self.calls.is_multiple_of(*period)).map_or(0.0, |(_, ms)| ms);
        let ms =
            script.search.filter(|(level, _)| image.values::<f32>()[0] < *level).map_or(ms, |(_, ms)| ms);
        Ok(ms
            + pause
            + script.pixel_ms * task.job.size.pixels() as f64
            + if self.calls == 1 { script.start_ms } else { 0.0 })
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
        phase("set inputs", self.script.upload_ms)
    }

    fn wait(&mut self) -> Result<()> {
        phase("wait", self.script.latency_ms)
    }

    fn launch(&mut self, workspace: &mut Workspace, batch: Batch) -> Result<Launch> {
        let mut calls = |count| (0..count).map(|_| self.call(workspace)).sum::<Result<f64>>();
        let untimed = calls(batch.warm_ups)?;
        let timed = calls(batch.calls)?;
        let wall_ms = timed + self.script.latency_ms;
        phase(&format!("launch {}+{}", batch.warm_ups, batch.calls), untimed + wall_ms)?;
        Ok(Launch { wall_ms, device_ms: self.script.device_share.map(|share| share * timed) })
    }

    fn launch_passes(&mut self, _: &mut Workspace) -> Result<Vec<Launch>> {
        let Script { passes, latency_ms, device_share, .. } = &self.script;
        let launch =
            |ms: &f64| Launch { wall_ms: ms + latency_ms, device_ms: device_share.map(|share| share * ms) };
        phase("passes", passes.iter().sum()).map(|()| passes.iter().map(launch).collect())
    }

    fn start(&mut self, workspace: &mut Workspace) -> Result<()> {
        phase("start", self.call(workspace)?)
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
        Conditions { threads: self.script.threads.max(1), passes, ..Conditions::default() }
    }
}
