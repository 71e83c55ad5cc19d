//! The phases of a shader on its device.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use wgpu::naga::valid::GlobalUse;

use super::binding::Binding;
use super::dispatch::Dispatch;
use super::memory::{Inputs, conversions};
use super::pipeline::Compiler;
use super::plan::Plan;
use super::program::Program;
use super::transfer::{self, Route};
use super::{AFTERGLOW, Gpu, ShaderOptions, interface};
use crate::data::{Array, DType, Task};
use crate::error::{Result, failed};
use crate::measure::milliseconds;
use crate::runtime::launch::Count;
use crate::runtime::phases::{self, Start};
use crate::runtime::{Batch, Conditions, Launch, LoadedKernel, Workspace};

/// More than any GPU's cache, and within WebGPU's default limit for a binding.
const EVICTION_BYTES: usize = 128 << 20;

/// All that a plan depends on.
type Signature = (BTreeMap<String, f64>, Vec<(DType, Vec<usize>)>, Vec<u8>, Option<usize>);

pub struct Loaded {
    gpu: Arc<Gpu>,
    compiler: Compiler,
    has_checks: bool,
    passes: Vec<String>,
    conversions: Vec<String>,
    signature: Option<Signature>,
    /// The inputs that a plan has taken into its uniforms.
    packed_inputs: Vec<String>,
    inputs: Inputs,
    /// The first attempt; then, if a list outgrew it, the second.
    plans: Vec<Plan>,
    /// How many of the plans these inputs need. Unknown for a list, until a call has counted its rows.
    attempts: Option<usize>,
    /// The rows that the last call's list has and has lost, if they have been read.
    counted: Option<Count>,
    evictor: Option<Dispatch>,
}

/// What has been started since the timer was last read.
#[derive(Default)]
struct Submitted {
    since: Option<Instant>,
    timed_passes: u32,
}

impl Loaded {
    pub fn new(gpu: Arc<Gpu>, program: Arc<Program>, options: &ShaderOptions) -> Result<Self> {
        Ok(Self {
            passes: program.pass_names(),
            compiler: Compiler::new(&gpu, program, options)?,
            has_checks: !options.unchecked.any(),
            conversions: Vec::new(),
            gpu,
            signature: None,
            packed_inputs: Vec::new(),
            inputs: Inputs::default(),
            plans: Vec::new(),
            attempts: None,
            counted: None,
            evictor: None,
        })
    }

    /// Has its pipelines made, without running any.
    pub fn compile(&mut self, task: &Task) -> Result<()> {
        self.compiler.passes(&self.gpu, task).map(drop)
    }

    /// Starts `calls` calls. With `timed`, their passes get timestamps.
    fn submit(&mut self, task: &Task, mut calls: usize, mut timed: Option<&mut Submitted>) -> Result<()> {
        if self.attempts.is_none() && calls > 0 {
            self.submit_until_the_list_fits(task, timed.as_deref_mut())?;
            calls -= 1;
            if calls == 0 {
                return Ok(());
            }
        }
        self.counted = None;
        self.submit_plans(0..self.attempts.unwrap_or(1), None, calls, timed);
        Ok(())
    }

    /// Everything is recorded before the wall clock starts, since recording is the host's work.
    fn submit_plans(
        &self,
        attempts: std::ops::Range<usize>,
        only: Option<usize>,
        calls: usize,
        timed: Option<&mut Submitted>,
    ) {
        let timer = if timed.is_some() { self.gpu.timer() } else { None };
        let mut untimed = Submitted::default();
        let submitted = timed.unwrap_or(&mut untimed);
        let plans = self.plans[attempts].iter();
        let recorded: Vec<_> = plans
            .flat_map(|plan| plan.encode(&self.gpu, only, calls, timer, &mut submitted.timed_passes))
            .collect();
        submitted.since.get_or_insert_with(Instant::now);
        // One at a time, so that no submission is long enough to wake the driver's watchdog.
        for commands in recorded {
            self.gpu.queue.submit([commands]);
        }
    }

    /// Waits for it, and reads both clocks.
    fn time(&self, submitted: &Submitted) -> Result<Launch> {
        self.gpu.finish()?;
        let wall_ms = submitted.since.map_or(0.0, |since| milliseconds(since.elapsed()));
        let device_ms = match self.gpu.timer() {
            Some(timer) if submitted.timed_passes > 0 => {
                timer.milliseconds(&self.gpu, submitted.timed_passes)?
            }
            _ => None,
        };
        Ok(Launch { wall_ms, device_ms })
    }

    /// Makes one call, which runs again with more room if its list overflowed.
    fn submit_until_the_list_fits(&mut self, task: &Task, mut timed: Option<&mut Submitted>) -> Result<()> {
        self.submit_plans(0..1, None, 1, timed.as_deref_mut());
        let mut count = self.read_counter(0)?;
        let has_overflowed = count.rows > self.plans[0].capacity;
        if has_overflowed {
            let capacity =
                count.capacity_to_grow_to(task.list().and_then(|spec| spec.most_rows).unwrap_or(0))?;
            if self.plans.get(1).is_none_or(|grown| grown.capacity < count.rows) {
                let mut task = task.clone();
                task.constants.insert("capacity".into(), capacity as f64);
                let passes = self.compiler.passes(&self.gpu, &task)?;
                let grown = Plan::new(&self.gpu, &self.compiler.program, &passes, &self.inputs, &task)?;
                grown.written.poison(&self.gpu);
                self.plans.truncate(1);
                self.plans.push(grown);
            }
            self.submit_plans(1..2, None, 1, timed);
            count = self.read_counter(1)?;
        }
        self.attempts = Some(1 + usize::from(has_overflowed));
        self.counted = Some(count);
        count.require_room(self.final_plan().capacity)
    }

    fn read_counter(&self, attempt: usize) -> Result<Count> {
        let mut words = Array::zeroed(DType::U32, &[2]);
        if let Some(counter) = &self.plans[attempt].written.counter {
            transfer::request(&self.gpu, Route::Shortest, [(&counter.port, &words)]);
            counter.port.receive(&self.gpu, Route::Shortest, &mut words)?;
        }
        Ok(Count { rows: words.number(0) as usize, lost: words.number(1) as usize })
    }

    /// The plan whose outputs are the last call's.
    fn final_plan(&self) -> &Plan {
        &self.plans[self.attempts.unwrap_or(1) - 1]
    }

    fn request_outputs(&self, route: Route, Workspace { task, outputs, .. }: &Workspace) -> Result<()> {
        let ports = self.final_plan().written.outputs.iter().zip(&task.outputs);
        let arrays = ports.map(|(output, spec)| Ok((&output.port, &**outputs.array(&spec.name)?)));
        arrays.collect::<Result<Vec<_>>>().map(|arrays| transfer::request(&self.gpu, route, arrays))
    }

    fn receive_outputs(&self, route: Route, Workspace { task, outputs, .. }: &mut Workspace) -> Result<()> {
        for (output, spec) in self.final_plan().written.outputs.iter().zip(&task.outputs) {
            output.port.receive(&self.gpu, route, outputs.array_mut(&spec.name)?)?;
        }
        Ok(())
    }

    /// Gives a list output the rows that its counter has.
    fn size_the_list(&self, Workspace { task, outputs, .. }: &mut Workspace) -> Result<()> {
        let Some(spec) = task.list() else { return Ok(()) };
        let attempts = self.attempts.unwrap_or(1);
        let count = self.counted.map_or_else(|| self.read_counter(attempts - 1), Ok)?;
        let plan = self.final_plan();
        count.require_room(plan.capacity)?;
        outputs.usage =
            Some(count.usage(count.rows * spec.row_bytes(), plan.written.buffer_bytes(), attempts));
        outputs.set_rows(&spec.name, count.rows)
    }

    fn signature_of(&self, task: &Task) -> Option<Signature> {
        let shapes = task.job.inputs.values().map(|array| (array.dtype(), array.shape().to_vec()));
        let packed = self.packed_inputs.iter().filter_map(|name| task.job.inputs.get(name));
        let bytes = packed.flat_map(|array| array.bytes()).copied();
        let frame = self.compiler.program.follows_the_frame.then_some(task.job.frame);
        Some((task.constants.clone(), shapes.collect(), bytes.collect(), frame))
    }

    /// What one call gives after poison, but with zeros in the scratch memory of this name.
    fn digest_with_zeros_in(&mut self, name: Option<&str>, task: &Task) -> Result<u64> {
        let workspace = &mut Workspace::new(task);
        self.poison(workspace)?;
        let zeroed = self.plans.iter().filter_map(|plan| plan.written.by_name.get(name?));
        zeroed.for_each(|resource| resource.fill(&self.gpu, false));
        phases::call_on(self, workspace, Start::AsLeft)?;
        Ok(workspace.outputs.digest())
    }

    /// Scratch memory whose content before a call shows in its outputs.
    fn scratch_read_too_soon(&mut self, task: &Task) -> Result<Option<String>> {
        let program = Arc::clone(&self.compiler.program);
        for (name, _) in program.scratch.iter().filter(|(_, scratch)| !scratch.cleared) {
            let runs = [None, None, Some(&name[..])].map(|zeroed| self.digest_with_zeros_in(zeroed, task));
            let [first, again, zeroed] = runs;
            if first.clone()? == again? && first? != zeroed? {
                return Ok(Some(name.clone()));
            }
        }
        Ok(None)
    }

    fn evict_caches(&mut self) -> Result<()> {
        if self.evictor.is_none() {
            let ballast = self.gpu.storage_buffer("the cache flush", EVICTION_BYTES)?;
            self.evictor = Some(Dispatch::clear(&self.gpu, &ballast, None));
        }
        Dispatch::submit(&self.gpu, &self.evictor);
        Ok(())
    }
}

impl LoadedKernel for Loaded {
    fn prepare(&mut self, Workspace { task, .. }: &mut Workspace) -> Result<()> {
        if self.signature_of(task) == self.signature {
            return Ok(());
        }
        self.signature = None;
        self.attempts = None;
        self.plans.clear();
        self.inputs = Inputs::default();
        let passes = self.compiler.passes(&self.gpu, task)?;
        self.passes = self.compiler.program.pass_names();
        self.conversions = conversions(&passes, task);
        self.inputs = Inputs::new(&self.gpu, &passes, task)?;
        // A plan tries its long passes out, to learn how to split them.
        self.inputs.upload(&self.gpu, Route::Shortest, task)?;
        self.plans.push(Plan::new(&self.gpu, &self.compiler.program, &passes, &self.inputs, task)?);
        // The guard zones are inspected even after calls that were given no poison.
        self.plans[0].written.poison(&self.gpu);
        let packed = passes.iter().flat_map(|pass| &pass.bindings).filter_map(Binding::packed);
        self.packed_inputs = packed.flat_map(|packed| packed.inputs.clone()).collect();
        self.signature = self.signature_of(task);
        Ok(())
    }

    fn poison(&mut self, _: &mut Workspace) -> Result<()> {
        self.plans.iter().for_each(|plan| plan.written.poison(&self.gpu));
        self.gpu.finish()
    }

    fn zero(&mut self, Workspace { task, .. }: &mut Workspace) -> Result<()> {
        self.plans[0].written.zero(&self.gpu, task);
        self.gpu.finish()
    }

    fn set_inputs(&mut self, workspace: &Workspace) -> Result<()> {
        self.attempts = self.compiler.program.counter().is_none().then_some(1);
        self.inputs.upload(&self.gpu, Route::Shortest, &workspace.task)
    }

    fn wait(&mut self) -> Result<()> {
        self.gpu.finish()
    }

    fn launch(&mut self, Workspace { task, .. }: &mut Workspace, batch: Batch) -> Result<Launch> {
        if batch.warm_ups > 0 {
            self.submit(task, batch.warm_ups, None)?;
        }
        if batch.cold {
            self.evict_caches()?;
        }
        self.gpu.finish()?;
        let mut submitted = Submitted::default();
        self.submit(task, batch.calls, Some(&mut submitted))?;
        self.time(&submitted)
    }

    fn launch_passes(&mut self, _: &mut Workspace) -> Result<Vec<Launch>> {
        self.counted = None;
        self.gpu.finish()?;
        Launch::of_passes(self.attempts.unwrap_or(1), self.passes.len(), |attempt, pass| {
            let mut submitted = Submitted::default();
            self.submit_plans(attempt..attempt + 1, Some(pass), 1, Some(&mut submitted));
            self.time(&submitted)
        })
    }

    fn start(&mut self, workspace: &mut Workspace) -> Result<()> {
        self.submit(&workspace.task, 1, None)
    }

    fn fetch_outputs(&mut self, workspace: &mut Workspace) -> Result<()> {
        self.size_the_list(workspace)?;
        self.request_outputs(Route::Shortest, workspace)?;
        self.receive_outputs(Route::Shortest, workspace)
    }

    /// A list's length must be known before its rows are asked for.
    fn can_overlap(&self) -> bool {
        self.compiler.program.counter().is_none()
    }

    fn send_frame(&mut self, workspace: &Workspace, slot: usize) -> Result<()> {
        self.inputs.upload(&self.gpu, Route::InFlight { slot }, &workspace.task)?;
        self.submit_plans(0..1, None, 1, None);
        self.request_outputs(Route::InFlight { slot }, workspace)
    }

    fn receive_frame(&mut self, workspace: &mut Workspace, slot: usize) -> Result<()> {
        self.receive_outputs(Route::InFlight { slot }, workspace)
    }

    fn inspect(&mut self, workspace: &Workspace) -> Result<()> {
        for plan in &self.plans[..self.attempts.unwrap_or(1)] {
            for (output, spec) in plan.written.outputs.iter().zip(&workspace.task.outputs) {
                if !output.guard_intact(&self.gpu)? {
                    return Err(failed!("it wrote past the end of `{}`", spec.name));
                }
            }
        }
        Ok(())
    }

    fn explain(&mut self, Workspace { task, outputs, .. }: &Workspace, seen: String) -> Result<String> {
        if let Some(name) = self.scratch_read_too_soon(task)? {
            return Ok(format!(
                "the scratch `{name}` is read before it is written; mark it `cleared` if it is to start at zero"
            ));
        }
        let passes = self.compiler.passes(&self.gpu, task)?;
        let is_added_to = |name: &str| {
            passes.iter().flat_map(|pass| &pass.bindings).any(|binding| {
                binding.name == name && binding.usage.contains(GlobalUse::READ | GlobalUse::WRITE)
            })
        };
        if let Some(output) = task.outputs.iter().find(|output| !output.cleared && is_added_to(&output.name))
        {
            return Ok(format!(
                "{seen}; if it adds to `{}`, that output needs `cleared = true`",
                output.name
            ));
        }
        let has_gaps = outputs.arrays.values().any(|array| array.has_poison());
        let flat = self.compiler.program.stages.iter().zip(&passes).find(|(stage, _)| {
            has_gaps
                && stage.drawing.is_none()
                && stage.pass.groups.is_empty()
                && interface::is_flat(&stage.shader, &stage.shader.module.entry_points[stage.entry])
        });
        Ok(flat.map_or(seen.clone(), |(stage, pass)| {
            let line =
                format!("//! pass {}: width * height / {}", stage.entry_name(), pass.compiled.workgroup[0]);
            format!("{seen}; some values were never written, and a flat index needs a line like `{line}`")
        }))
    }

    fn megahertz(&self) -> Option<f64> {
        self.gpu.megahertz()
    }

    fn conditions(&self) -> Conditions {
        Conditions {
            threads: 1,
            device: Some(self.gpu.summary.name.clone()),
            shader_checks: Some(self.has_checks),
            software_adapter: self.gpu.summary.software,
            afterglow: AFTERGLOW,
            passes: self.passes.clone(),
            conversions: self.conversions.clone(),
            ..Conditions::default()
        }
    }

    fn is_lost(&self) -> bool {
        self.gpu.is_lost()
    }
}
