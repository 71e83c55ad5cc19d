//! Fixed jobs that run in the same rounds as the variants: each one's ceiling, and the gauges.

use std::sync::Arc;

use super::judge::Solved;
use super::phases::Start;
use super::{Engine, LoadedVariant, rounds};
use crate::compare::Fidelity;
use crate::error::Result;
use crate::measure::{MIN_ROUNDS, Sample};
use crate::runtime::{Batch, Code, Processor, Runtime, Workspace, rust};
use crate::variant::Variant;

/// How often each way to copy is timed, to find the fastest.
const TRIES: usize = 4;

/// A control that has run, with an index into the race's workspaces and its time.
pub struct Control {
    pub variant: LoadedVariant,
    pub workspace: usize,
    pub estimate: Sample,
    pub is_gauge: bool,
    /// It takes no turn in later rounds.
    pub most_rounds: usize,
}

/// The controls of one race. The first of the workspaces holds the job's own arrays.
pub struct Controls {
    pub all: Vec<Control>,
    /// The name of each variant's ceiling.
    pub ceilings: Vec<String>,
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
        let mut controls = Self { all: Vec::new(), ceilings: Vec::new() };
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
            let own = variant.code.as_ref().ok().and_then(|code| code.ceiling(&frame.task, &frame.want));
            let ceiling = own
                .unwrap_or_else(|| variant.runtime.ceiling(&frame.task, &frame.want, loaded.is_threaded()));
            let name = loaded
                .own_device()
                .map_or(ceiling.name.into(), |device| format!("{} on {device}", ceiling.name));
            if !ceiling.candidates.is_empty()
                && controls.all.iter().all(|control| control.variant.label != name)
            {
                let workspace = ceiling.task.map_or(0, |task| {
                    workspaces.push(Workspace::new(&task));
                    workspaces.len() - 1
                });
                let tried = ceiling.candidates.into_iter().filter_map(|(code, threaded)| {
                    let control = control(&name, variant.runtime, code, threaded);
                    Control::try_out(engine, control, workspaces, workspace, cold).ok()
                });
                controls.all.extend(tried.min_by(|a, b| a.estimate.kernel().total_cmp(&b.estimate.kernel())));
            }
            controls.ceilings.push(name);
        }
        let needs_cores =
            |loaded: &&LoadedVariant| loaded.is_threaded() || loaded.variant.processor() == Processor::Gpu;
        let has_threads = variants.iter().any(needs_cores);
        for (name, threaded) in rust::GAUGES {
            // On a busy machine each round would wait for other cores, which may concern no variant.
            let most_rounds = if threaded && !has_threads { MIN_ROUNDS } else { usize::MAX };
            let gauge = control(name, &rust::Rust, rust::gauge(), threaded);
            let tried = Control::try_out(engine, gauge, workspaces, 0, false);
            controls.all.extend(tried.map(|control| Control { is_gauge: true, most_rounds, ..control }));
        }
        controls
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

impl Control {
    fn try_out(
        engine: &mut Engine,
        mut variant: LoadedVariant,
        workspaces: &mut [Workspace],
        workspace: usize,
        cold: bool,
    ) -> Result<Self> {
        let mut sample = |batch| variant.sample(engine, &mut workspaces[workspace], Start::Poisoned, batch);
        let mut estimate = sample(Batch::ONCE)?;
        let batch = Batch { warm_ups: rounds::warm_ups_for(estimate.kernel()), calls: 1, cold };
        for index in 0..if batch.warm_ups > 0 { TRIES } else { 1 } {
            let next = sample(batch)?;
            if index == 0 || next.kernel() < estimate.kernel() {
                estimate = next;
            }
        }
        Ok(Self { variant, workspace, estimate, is_gauge: false, most_rounds: usize::MAX })
    }
}

fn control(name: &str, runtime: &'static dyn Runtime, code: Arc<dyn Code>, threaded: bool) -> LoadedVariant {
    let mut variant = Variant::new(name, runtime, Ok(code), Fidelity::Exact).built_in();
    variant.declared.threaded = threaded;
    LoadedVariant::of(variant)
}
