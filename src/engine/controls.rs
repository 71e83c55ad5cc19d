//! Fixed jobs that run in the same rounds as the variants, to put their times in proportion.
//!
//! A *copy* moves as many bytes as the job, and is the ceiling of a kernel's speed. A *bare transfer* takes those
//! bytes to a device and back, and is the ceiling of a round trip. A built-in shader also runs without wgpu's
//! checks, to show whether those decide the race. Two *gauges* do fixed arithmetic, so that `compare` can tell a
//! slower kernel from a slower machine. A control that cannot run is left out, and `-v` says why.

use std::sync::Arc;

use super::entrant::{Entrant, Role, Turns};
use super::loaded::LoadedVariant;
use super::state::Engine;
use crate::compare::Fidelity;
use crate::data::{Outputs, Task};
use crate::error::Result;
use crate::measure::thresholds::batch::SLOW_CALL;
use crate::measure::thresholds::rounds::*;
use crate::measure::{MIN_ROUNDS, Sample, Time};
use crate::runtime::phases::Start;
use crate::runtime::{self, Batch, Ceiling, Code, Runtime, Workspace, rust};
use crate::variant::Variant;

/// Sets up the controls for one task, which is that of the first of the workspaces.
pub struct Controls<'a> {
    pub engine: &'a mut Engine,
    pub workspaces: &'a mut Vec<Workspace>,
    /// The race has cold caches, so the way to copy is chosen with cold caches too.
    pub is_cold: bool,
}

impl Controls<'_> {
    /// Adds all controls to a race's variants, and gives each variant the time of its copy. `want` has the
    /// task's right outputs.
    pub fn add_to(&mut self, entrants: &mut Vec<Entrant>, want: &Outputs) {
        let task = self.workspaces[0].task.clone();
        let mut controls: Vec<Entrant> = Vec::new();
        for index in 0..entrants.len() {
            let loaded = &entrants[index].loaded;
            let name = match entrants[..index].iter().find(|earlier| share_a_copy(&earlier.loaded, loaded)) {
                Some(earlier) => earlier.copy_name.clone(),
                None => {
                    let ceiling = ceiling_of(loaded, &task, want);
                    let name = copy_name(loaded, &ceiling);
                    if controls.iter().all(|control| control.loaded.label != name) {
                        controls.extend(self.finalists(&name, loaded.variant.runtime, ceiling, 0));
                    }
                    name
                }
            };
            let copy = controls.iter().find(|control| control.loaded.label == name);
            entrants[index].copy_time = copy.map_or(Time::FOREVER, |copy| copy.estimate.kernel());
            entrants[index].copy_name = name;
        }
        // Two kinds of core show only in two series of times. A lone variant on the processor needs its copy's.
        let on_the_processor = entrants.iter().filter(|variant| !variant.loaded.is_on_a_device()).count();
        for copy in controls.iter_mut().filter(|copy| on_the_processor > 1 || copy.loaded.is_on_a_device()) {
            copy.turns = Turns::Few;
        }
        let mut transfer_names = Vec::new();
        for variant in entrants.iter_mut() {
            let runtime = variant.loaded.variant.runtime;
            let Some((name, code)) = runtime.bare_transfer(&task, want) else { continue };
            variant.transfer_name = name;
            if !transfer_names.contains(&name) {
                transfer_names.push(name);
                controls.extend(self.timed(control(name, runtime, code, false), Turns::WithTransfers));
            }
        }
        controls.extend(self.shaders_without_checks(entrants));
        let needs_all_cores =
            entrants.iter().any(|variant| variant.loaded.is_threaded() || variant.loaded.is_on_a_device());
        for (name, threaded) in rust::GAUGES {
            // On a busy machine each round would wait for other cores, which may concern no variant.
            let turns = if threaded && !needs_all_cores { Turns::First(MIN_ROUNDS) } else { Turns::Few };
            if let Some(mut gauge) = self.timed(control(name, &rust::Rust, rust::gauge(), threaded), turns) {
                gauge.role = Role::Gauge;
                controls.push(gauge);
            }
        }
        entrants.extend(controls);
        for entrant in entrants {
            entrant.is_cold = self.is_cold;
        }
    }

    /// Only where there are different shaders, whose order the checks could change.
    fn shaders_without_checks(&mut self, variants: &[Entrant]) -> Vec<Entrant<'static>> {
        let all = variants.iter().map(|variant| &variant.loaded);
        let shaders: Vec<_> = all.filter(|loaded| loaded.has_shader_checks()).collect();
        let mut names: Vec<_> = variants.iter().map(|variant| variant.loaded.spec.clone()).collect();
        let mut controls = Vec::new();
        for shader in shaders.iter().filter(|shader| shader.variant.policy.is_safe) {
            let name = runtime::spec_without_checks(&shader.spec);
            let has_a_rival = shaders.iter().any(|other| other.hash() != shader.hash());
            if has_a_rival
                && !names.contains(&name)
                && let Some(code) = shader.code().and_then(Code::without_checks)
            {
                let unchecked = control(&name, shader.variant.runtime, code, false);
                controls.extend(self.started(unchecked, 0, Turns::First(ROUNDS_WITHOUT_CHECKS)));
                names.push(name);
            }
        }
        controls
    }

    /// The fastest copy that bounds `loaded` on the task of one of the workspaces, whose outputs must be right.
    pub fn fastest_copy(&mut self, loaded: &LoadedVariant, workspace: usize) -> Option<Entrant<'static>> {
        let Workspace { task, outputs, .. } = &self.workspaces[workspace];
        let ceiling = ceiling_of(loaded, task, outputs);
        quickest(self.finalists(ceiling.name, loaded.variant.runtime, ceiling, workspace))
    }

    /// Of a ceiling's ways to copy, the best on one thread and the best on all. New threads may share a core for a
    /// while, so only a whole race can tell these two apart.
    fn finalists(
        &mut self,
        name: &str,
        runtime: &'static dyn Runtime,
        ceiling: Ceiling,
        mut workspace: usize,
    ) -> Vec<Entrant<'static>> {
        if ceiling.candidates.is_empty() {
            log::debug!("there is no {name} to compare with");
        } else if let Some(task) = ceiling.task {
            workspace = self.workspaces.len();
            self.workspaces.push(Workspace::new(&task));
        }
        let ways =
            ceiling.candidates.into_iter().map(|(code, threaded)| control(name, runtime, code, threaded));
        let started = ways.filter_map(|way| self.started(way, workspace, Turns::Every));
        let (threaded, single): (Vec<_>, Vec<_>) = started.partition(|way| way.loaded.is_threaded());
        let best = [threaded, single].map(|ways| quickest(self.with_estimates(ways, self.is_cold)));
        best.into_iter().flatten().collect()
    }

    /// A control on the race's task, with a good estimate of its time.
    pub fn timed(&mut self, control: LoadedVariant, turns: Turns) -> Option<Entrant<'static>> {
        let started = self.started(control, 0, turns)?;
        self.with_estimates(vec![started], false).pop()
    }

    fn started(
        &mut self,
        control: LoadedVariant,
        workspace: usize,
        turns: Turns,
    ) -> Option<Entrant<'static>> {
        let name = control.label.clone();
        let started = Entrant::control(self.engine, control, self.workspaces, workspace);
        let mut entrant =
            started.inspect_err(|cause| log::debug!("the control {name} is left out: {cause}")).ok()?;
        entrant.turns = turns;
        Some(entrant)
    }

    /// Times each control a few times, and makes the median its estimate. They take turns, so that one disturbance
    /// cannot make a slow way to copy seem the best.
    fn with_estimates(&mut self, mut controls: Vec<Entrant<'static>>, cold: bool) -> Vec<Entrant<'static>> {
        for turn in 0..CONTROL_TRIES {
            for control in &mut controls {
                // One try is enough for a slow control.
                if turn == 0 || control.estimate.kernel() < SLOW_CALL {
                    control.attempt(self.workspaces, |control, workspace| {
                        let sample = time_one_call(self.engine, control, workspace, cold)?;
                        control.samples.push(sample);
                        control.estimate = control.samples[0];
                        Ok(())
                    });
                }
            }
        }
        controls.retain(|control| control.failure.is_none());
        for control in &mut controls {
            let mut samples = std::mem::take(&mut control.samples);
            samples.sort_by(|a, b| a.kernel().ms().total_cmp(&b.kernel().ms()));
            control.estimate = samples[samples.len() / 2];
        }
        controls
    }
}

fn time_one_call(
    engine: &mut Engine,
    control: &mut Entrant,
    workspace: &mut Workspace,
    cold: bool,
) -> Result<Sample> {
    let hot = Batch::hot(control.estimate.kernel());
    if control.loaded.is_on_a_device() {
        return control.loaded.sample_resident(engine, workspace, Batch { calls: 1, cold, ..hot });
    }
    // Threads that have slept may take longer to wake than a few quick calls last, so a whole batch comes first.
    let batch = Batch { warm_ups: hot.warm_ups + hot.calls - 1, calls: 1, cold };
    control.loaded.sample(engine, workspace, Start::Poisoned, batch)
}

fn quickest(controls: Vec<Entrant>) -> Option<Entrant> {
    controls.into_iter().min_by(|a, b| a.estimate.kernel().ms().total_cmp(&b.estimate.kernel().ms()))
}

/// The copy that bounds this variant on a task whose right outputs are `want`.
fn ceiling_of(loaded: &LoadedVariant, task: &Task, want: &Outputs) -> Ceiling {
    let on_its_device = loaded.code().and_then(|code| code.ceiling(task, want));
    on_its_device.unwrap_or_else(|| loaded.variant.runtime.ceiling(task, want, loaded.is_threaded()))
}

fn share_a_copy(a: &LoadedVariant, b: &LoadedVariant) -> bool {
    a.variant.runtime.name() == b.variant.runtime.name()
        && a.is_threaded() == b.is_threaded()
        && !a.conditions.has_own_device
        && !b.conditions.has_own_device
}

fn copy_name(loaded: &LoadedVariant, ceiling: &Ceiling) -> String {
    if loaded.conditions.has_own_device {
        format!("{} on {}", ceiling.name, loaded.device())
    } else {
        ceiling.name.into()
    }
}

/// Some of the program's code as a variant that can be timed.
pub fn control(
    name: &str,
    runtime: &'static dyn Runtime,
    code: Arc<dyn Code>,
    threaded: bool,
) -> LoadedVariant {
    let mut variant = Variant::new(name, runtime, Ok(code), Fidelity::Exact).built_in();
    variant.declared.threaded = threaded;
    LoadedVariant::of(variant)
}
