//! Fixed jobs that run in the same rounds as the variants: their ceilings, the gauges, and shaders
//! without their checks.

use std::sync::Arc;

use super::batches::{hot_batch, warm_ups_for};
use super::judge::Solved;
use super::phases::Start;
use super::reversal::unchecked_spec;
use super::rounds::Turns;
use super::{Engine, LoadedVariant};
use crate::compare::Fidelity;
use crate::data::{Outputs, Task};
use crate::error::Result;
use crate::measure::{MIN_ROUNDS, Sample};
use crate::runtime::{Batch, Ceiling, Code, Processor, Runtime, Workspace, rust};
use crate::variant::Variant;

/// How often each way to copy is timed, to find the fastest.
const TRIES: usize = 5;
/// Enough to tell which of two shaders is the faster without its checks.
const UNCHECKED_ROUNDS: usize = 20;

/// A control that has run, with an index into the race's workspaces and its time.
pub struct Control {
    pub variant: LoadedVariant,
    pub workspace: usize,
    pub estimate: Sample,
    pub is_gauge: bool,
    pub turns: Turns,
}

/// The controls of one race. The first of the workspaces holds the job's own arrays.
pub struct Controls {
    pub all: Vec<Control>,
    /// The name of each variant's ceiling.
    pub ceilings: Vec<String>,
    /// The name of the ceiling of each variant's round trip, if it has one.
    pub transfers: Vec<Option<&'static str>>,
}

impl Controls {
    /// A copy that passes the device's limits is left out, and its variants have no ceiling.
    pub fn of(
        engine: &mut Engine,
        variants: &[&LoadedVariant],
        frame: &Solved,
        workspaces: &mut Vec<Workspace>,
        cold: bool,
    ) -> Self {
        let mut controls = Self { all: Vec::new(), ceilings: Vec::new(), transfers: Vec::new() };
        for (index, loaded) in variants.iter().enumerate() {
            let variant = &loaded.variant;
            let is_alike = |other: &&LoadedVariant| {
                other.variant.runtime.name() == variant.runtime.name()
                    && other.is_threaded() == loaded.is_threaded()
                    && other.own_device().or(loaded.own_device()).is_none()
            };
            if let Some(earlier) = variants[..index].iter().position(is_alike) {
                controls.ceilings.push(controls.ceilings[earlier].clone());
                continue;
            }
            let ceiling = ceiling_of(loaded, &frame.task, &frame.want);
            let name = loaded
                .own_device()
                .map_or(ceiling.name.into(), |device| format!("{} on {device}", ceiling.name));
            if controls.all.iter().all(|control| control.variant.label != name) {
                controls.all.extend(Control::finalists(
                    engine,
                    &name,
                    variant.runtime,
                    ceiling,
                    workspaces,
                    0,
                    cold,
                ));
            }
            controls.ceilings.push(name);
        }
        controls.add_transfers(engine, variants, frame, workspaces);
        controls.add_unchecked(engine, variants, workspaces);
        let needs_cores =
            |loaded: &&LoadedVariant| loaded.is_threaded() || loaded.variant.processor() == Processor::Gpu;
        let has_threads = variants.iter().any(needs_cores);
        for (name, threaded) in rust::GAUGES {
            // On a busy machine each round would wait for other cores, which may concern no variant.
            let turns = if threaded && !has_threads { Turns::First(MIN_ROUNDS) } else { Turns::Every };
            let gauge = control(name, &rust::Rust, rust::gauge(), threaded);
            let tried = Control::try_out(engine, gauge, workspaces, 0, false);
            controls.all.extend(tried.map(|control| Control { is_gauge: true, turns, ..control }));
        }
        controls
    }

    fn add_transfers(
        &mut self,
        engine: &mut Engine,
        variants: &[&LoadedVariant],
        frame: &Solved,
        workspaces: &mut [Workspace],
    ) {
        for runtime in variants.iter().map(|loaded| loaded.variant.runtime) {
            let transfer = runtime.bare_transfer(&frame.task, &frame.want);
            let name = transfer.as_ref().map(|(name, _)| *name);
            if let Some((name, code)) = transfer.filter(|_| !self.transfers.contains(&name)) {
                let tried =
                    Control::try_out(engine, control(name, runtime, code, false), workspaces, 0, false);
                self.all.extend(tried.map(|control| Control { turns: Turns::Trips, ..control }));
            }
            self.transfers.push(name);
        }
    }

    /// Only where there are different shaders, whose order the checks could change.
    fn add_unchecked(
        &mut self,
        engine: &mut Engine,
        variants: &[&LoadedVariant],
        workspaces: &mut [Workspace],
    ) {
        let shaders = || variants.iter().filter(|loaded| loaded.has_shader_checks());
        for loaded in shaders().filter(|loaded| shaders().any(|other| other.hash() != loaded.hash())) {
            let name = unchecked_spec(&loaded.spec);
            let mut taken = variants
                .iter()
                .map(|other| &other.spec)
                .chain(self.all.iter().map(|other| &other.variant.label));
            let is_new = taken.all(|other| *other != name);
            let code = loaded.variant.code.as_ref().ok().and_then(|code| code.without_checks());
            if let Some(code) = code.filter(|_| is_new) {
                let unchecked = control(&name, loaded.variant.runtime, code, false);
                let tried = Control::once(engine, unchecked, workspaces, 0);
                self.all.extend(
                    tried.map(|control| Control { turns: Turns::First(UNCHECKED_ROUNDS), ..control }),
                );
            }
        }
    }

    /// How long each variant's ceiling takes; for ever, if it has none.
    pub fn ceiling_times(&self) -> Vec<f64> {
        let time = |name: &String| {
            let copy = self.all.iter().find(|control| control.variant.label == *name);
            copy.map_or(f64::INFINITY, |copy| copy.estimate.kernel())
        };
        self.ceilings.iter().map(time).collect()
    }
}

/// The copy that bounds this variant on a task whose right outputs are `want`. It must have run.
pub(super) fn ceiling_of(loaded: &LoadedVariant, task: &Task, want: &Outputs) -> Ceiling {
    let own = loaded.variant.code.as_ref().ok().and_then(|code| code.ceiling(task, want));
    own.unwrap_or_else(|| loaded.variant.runtime.ceiling(task, want, loaded.is_threaded()))
}

impl Control {
    /// The best of a ceiling's ways. `workspace` has the job's own arrays, for one that runs on those.
    pub(super) fn fastest(
        engine: &mut Engine,
        runtime: &'static dyn Runtime,
        ceiling: Ceiling,
        workspaces: &mut Vec<Workspace>,
        workspace: usize,
    ) -> Option<Self> {
        let finalists = Self::finalists(engine, ceiling.name, runtime, ceiling, workspaces, workspace, false);
        finalists.into_iter().min_by(|a, b| a.estimate.kernel().total_cmp(&b.estimate.kernel()))
    }

    /// The best on one thread and the best on all. New threads may share a core for a while, so only a
    /// whole race can tell these two apart.
    fn finalists(
        engine: &mut Engine,
        name: &str,
        runtime: &'static dyn Runtime,
        Ceiling { candidates, task, .. }: Ceiling,
        workspaces: &mut Vec<Workspace>,
        workspace: usize,
        cold: bool,
    ) -> Vec<Self> {
        let workspace = task.filter(|_| !candidates.is_empty()).map_or(workspace, |task| {
            workspaces.push(Workspace::new(&task));
            workspaces.len() - 1
        });
        let first = |(code, threaded)| {
            Self::once(engine, control(name, runtime, code, threaded), workspaces, workspace).ok()
        };
        let kinds: (Vec<_>, Vec<_>) =
            candidates.into_iter().filter_map(first).partition(|own| own.variant.is_threaded());
        <[_; 2]>::from(kinds)
            .into_iter()
            .filter_map(|kind| Self::quickest(engine, kind, &mut workspaces[workspace], cold))
            .collect()
    }

    pub(super) fn once(
        engine: &mut Engine,
        mut variant: LoadedVariant,
        workspaces: &mut [Workspace],
        workspace: usize,
    ) -> Result<Self> {
        let estimate = variant.sample(engine, &mut workspaces[workspace], Start::Poisoned, Batch::ONCE)?;
        Ok(Self { variant, workspace, estimate, is_gauge: false, turns: Turns::Every })
    }

    pub(super) fn try_out(
        engine: &mut Engine,
        variant: LoadedVariant,
        workspaces: &mut [Workspace],
        workspace: usize,
        cold: bool,
    ) -> Result<Self> {
        let mut control = Self::once(engine, variant, workspaces, workspace)?;
        let tries = (0..control.tries()).map(|_| control.time(engine, &mut workspaces[workspace], cold));
        control.estimate = typical(tries.collect::<Result<_>>()?).unwrap_or(control.estimate);
        Ok(control)
    }

    /// They take turns, so that one disturbance cannot make a slow way the ceiling.
    fn quickest(engine: &mut Engine, all: Vec<Self>, workspace: &mut Workspace, cold: bool) -> Option<Self> {
        let mut all: Vec<_> = all.into_iter().map(|control| (control, Vec::new())).collect();
        for turn in 0..TRIES {
            all.retain_mut(|(control, samples)| {
                turn >= control.tries()
                    || control.time(engine, workspace, cold).map(|sample| samples.push(sample)).is_ok()
            });
        }
        let timed = all
            .into_iter()
            .filter_map(|(control, samples)| Some(Self { estimate: typical(samples)?, ..control }));
        timed.min_by(|a, b| a.estimate.kernel().total_cmp(&b.estimate.kernel()))
    }

    fn tries(&self) -> usize {
        if warm_ups_for(self.estimate.kernel()) > 0 { TRIES } else { 1 }
    }

    fn time(&mut self, engine: &mut Engine, workspace: &mut Workspace, cold: bool) -> Result<Sample> {
        let hot = hot_batch(self.estimate.kernel());
        let batch = Batch { calls: 1, cold, ..hot };
        self.estimate = match self.variant.variant.processor() {
            Processor::Gpu => self.variant.sample_resident(engine, workspace, batch)?,
            // Threads that have slept may take longer to wake than a few quick calls last.
            Processor::Cpu => self.variant.sample(
                engine,
                workspace,
                Start::Poisoned,
                Batch { warm_ups: hot.warm_ups + hot.calls - 1, ..batch },
            )?,
        };
        Ok(self.estimate)
    }
}

/// The median, as a race will go by.
fn typical(mut samples: Vec<Sample>) -> Option<Sample> {
    samples.sort_by(|a, b| a.kernel().total_cmp(&b.kernel()));
    samples.get(samples.len() / 2).copied()
}

pub(super) fn control(
    name: &str,
    runtime: &'static dyn Runtime,
    code: Arc<dyn Code>,
    threaded: bool,
) -> LoadedVariant {
    let mut variant = Variant::new(name, runtime, Ok(code), Fidelity::Exact).built_in();
    variant.declared.threaded = threaded;
    LoadedVariant::of(variant)
}
