//! The phases of a shader on its device.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::binding::Role;
use super::dispatch::Dispatch;
use super::pipeline::Compiler;
use super::plan::{Inputs, Plan};
use super::resource::Resource;
use super::{Gpu, Shader, ShaderOptions};
use crate::data::{DType, ListUsage, Task};
use crate::error::{Result, failed};
use crate::measure::milliseconds;
use crate::runtime::{Batch, Conditions, Launch, LoadedKernel, Workspace};

/// More than any GPU's cache, and within WebGPU's default limit for a binding.
const EVICTION_BYTES: usize = 128 << 20;

/// All that a plan depends on.
type Signature = (BTreeMap<String, f64>, Vec<(DType, Vec<usize>)>);

pub struct Loaded {
    gpu: Arc<Gpu>,
    compiler: Compiler,
    has_checks: bool,
    signature: Option<Signature>,
    inputs: Inputs,
    /// The first attempt; then, if a list outgrew it, the second.
    plans: Vec<Plan>,
    /// How many of the plans these inputs need. Unknown for a list, until a call has counted its rows.
    attempts: Option<usize>,
    /// The rows that the last call's list has and has lost, if they have been read.
    counted: Option<[usize; 2]>,
    evictor: Option<Dispatch>,
}

/// What has been started since the timer was last read.
#[derive(Default)]
struct Submitted {
    since: Option<Instant>,
    timed_passes: u32,
}

impl Loaded {
    pub fn new(gpu: Arc<Gpu>, shader: Arc<Shader>, options: &ShaderOptions) -> Result<Self> {
        Ok(Self {
            compiler: Compiler::new(&gpu, shader, options)?,
            has_checks: !options.unchecked,
            gpu,
            signature: None,
            inputs: Inputs::new(),
            plans: Vec::new(),
            attempts: None,
            counted: None,
            evictor: None,
        })
    }

    fn upload(&self, task: &Task) -> Result<()> {
        for ((name, _), resource) in &self.inputs {
            self.gpu.upload(resource, task.job.input(name)?);
        }
        Ok(())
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
        self.submit_plans(0..self.attempts.unwrap_or(1), calls, timed);
        Ok(())
    }

    /// Everything is recorded before the wall clock starts, since recording is the host's work.
    fn submit_plans(&self, attempts: std::ops::Range<usize>, calls: usize, timed: Option<&mut Submitted>) {
        let timer = self.gpu.timer().filter(|_| timed.is_some());
        let mut untimed = Submitted::default();
        let submitted = timed.unwrap_or(&mut untimed);
        let plans = self.plans[attempts].iter();
        let recorded: Vec<_> = plans
            .flat_map(|plan| plan.encode(&self.gpu, calls, timer, &mut submitted.timed_passes))
            .collect();
        submitted.since.get_or_insert_with(Instant::now);
        // One at a time, so that no submission is long enough to wake the driver's watchdog.
        recorded.into_iter().for_each(|commands| _ = self.gpu.queue.submit([commands]));
    }

    /// Makes one call, which runs again with more room if its list overflowed.
    fn submit_until_the_list_fits(&mut self, task: &Task, mut timed: Option<&mut Submitted>) -> Result<()> {
        for attempt in 0..2 {
            self.submit_plans(attempt..attempt + 1, 1, timed.as_deref_mut());
            let [rows, lost] = self.read_counter(attempt)?;
            if rows <= self.plans[attempt].capacity {
                self.attempts = Some(attempt + 1);
                self.counted = Some([rows, lost]);
                return Ok(());
            }
            let most = task.list().and_then(|spec| spec.most_rows).unwrap_or(0);
            if rows > most {
                return Err(failed!("its counter asks for {rows} rows, but there can be {most} at most"));
            }
            if self.plans.get(1).is_none_or(|grown| grown.capacity < rows) {
                let capacity = (rows + rows / 4).min(most);
                let grown = Plan::new(&self.gpu, &mut self.compiler, &self.inputs, task, capacity)?;
                grown.poison(&self.gpu);
                self.plans.truncate(1);
                self.plans.push(grown);
            }
        }
        Err(failed!("its counter asked for still more rows after the list had grown"))
    }

    fn read_counter(&self, attempt: usize) -> Result<[usize; 2]> {
        let Some(counter) = &self.plans[attempt].counter else { return Ok([0, 0]) };
        let words = self.gpu.read(
            &counter.buffer,
            &counter.staging,
            0..8,
            bytemuck::pod_read_unaligned::<[u32; 2]>,
        )?;
        Ok(words.map(|word| word as usize))
    }

    fn evict_caches(&mut self) -> Result<()> {
        if self.evictor.is_none() {
            let ballast = self.gpu.storage_buffer("the cache flush", EVICTION_BYTES)?;
            self.evictor = Some(Dispatch::clear(&self.gpu, &ballast));
        }
        Dispatch::submit(&self.gpu, &self.evictor);
        Ok(())
    }
}

impl LoadedKernel for Loaded {
    fn prepare(&mut self, Workspace { task, .. }: &mut Workspace) -> Result<()> {
        let shapes = task.job.inputs.values().map(|array| (array.dtype(), array.shape().to_vec()));
        let signature = Some((task.constants.clone(), shapes.collect()));
        if signature == self.signature {
            return Ok(());
        }
        self.signature = None;
        self.attempts = None;
        self.plans.clear();
        self.inputs.clear();
        for binding in self.compiler.passes(&self.gpu, task)?.iter().flat_map(|pass| &pass.bindings) {
            let name = &binding.name;
            let Some(array) = task.job.inputs.get(name) else { continue };
            let resource = match binding.role {
                Role::Buffer { .. } => Resource::Buffer(self.gpu.storage_buffer(name, array.bytes().len())?),
                Role::Texture(format) => {
                    let size = [array.shape()[1] as u32, array.rows() as u32];
                    Resource::Texture(self.gpu.texture(name, size, format, wgpu::TextureUsages::COPY_DST)?)
                }
                _ => continue,
            };
            self.inputs.insert((name.clone(), matches!(resource, Resource::Texture(_))), resource);
        }
        // A plan tries its long passes out, to learn how to split them.
        self.upload(task)?;
        let capacity = task.constants.get("capacity").map_or(0, |&rows| rows as usize);
        self.plans.push(Plan::new(&self.gpu, &mut self.compiler, &self.inputs, task, capacity)?);
        self.signature = signature;
        Ok(())
    }

    fn poison(&mut self, _: &mut Workspace) -> Result<()> {
        self.plans.iter().for_each(|plan| plan.poison(&self.gpu));
        self.gpu.finish()
    }

    fn set_inputs(&mut self, workspace: &Workspace) -> Result<()> {
        self.attempts = self.compiler.shader.header.counter.is_none().then_some(1);
        self.upload(&workspace.task)
    }

    fn wait(&mut self) -> Result<()> {
        self.gpu.submit(|_| ());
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
        self.gpu.finish()?;
        let wall_ms = submitted.since.map_or(0.0, |since| milliseconds(since.elapsed()));
        let timer = self.gpu.timer().filter(|_| submitted.timed_passes > 0);
        let device_ms =
            timer.map_or(Ok(None), |timer| timer.milliseconds(&self.gpu, submitted.timed_passes))?;
        Ok(Launch { wall_ms, device_ms })
    }

    fn start(&mut self, workspace: &mut Workspace) -> Result<()> {
        self.submit(&workspace.task, 1, None)
    }

    fn fetch_outputs(&mut self, Workspace { task, outputs, .. }: &mut Workspace) -> Result<()> {
        let attempts = self.attempts.unwrap_or(1);
        let plan = &self.plans[attempts - 1];
        for (output, spec) in plan.outputs.iter().zip(&task.outputs) {
            if spec.most_rows.is_some() {
                let [rows, lost] = self.counted.map_or_else(|| self.read_counter(attempts - 1), Ok)?;
                if rows > plan.capacity {
                    return Err(failed!("its counter asked for more rows when the call was repeated"));
                }
                outputs.set_rows(&spec.name, rows)?;
                let used_bytes = rows * spec.row_bytes();
                outputs.usage = Some(ListUsage {
                    reserved_bytes: plan.buffers().map(|buffer| buffer.size() as usize).sum(),
                    used_bytes,
                    read_back_bytes: used_bytes + 8 * attempts,
                    lost,
                });
            }
            let target = outputs.array_mut(&spec.name)?.bytes_mut();
            self.gpu.read(&output.buffer, &output.staging, 0..target.len(), |bytes| {
                target.copy_from_slice(bytes)
            })?;
        }
        Ok(())
    }

    fn inspect(&mut self, workspace: &Workspace) -> Result<()> {
        for plan in &self.plans[..self.attempts.unwrap_or(1)] {
            for (output, spec) in plan.outputs.iter().zip(&workspace.task.outputs) {
                if !output.guard_intact(&self.gpu)? {
                    return Err(failed!("it wrote past the end of `{}`", spec.name));
                }
            }
        }
        Ok(())
    }

    fn conditions(&self) -> Conditions {
        Conditions {
            used_one_thread: false,
            threads: 1,
            instruction_set: None,
            shader_checks: Some(self.has_checks),
            software_adapter: self.gpu.summary.software,
            afterglow: Duration::from_micros(200),
        }
    }

    fn is_lost(&self) -> bool {
        self.gpu.is_lost()
    }
}
