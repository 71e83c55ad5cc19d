//! Runs one shader on jobs: upload, kernel and readback, each timed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::binding::Role;
use super::pipeline::Compiler;
use super::plan::{Dispatch, Inputs, Plan};
use super::resource::Resource;
use super::timer::Timer;
use super::{Gpu, Shader, ShaderOptions};
use crate::data::{DType, ListUsage, Outputs, POISON, Task};
use crate::error::{Result, failed};
use crate::measure::{Timing, milliseconds};

/// More than any GPU's cache, and within WebGPU's default limit for a binding.
const EVICTION_BYTES: usize = 128 << 20;

/// All that a plan depends on.
type Signature = (BTreeMap<String, f64>, Vec<(DType, Vec<usize>)>);

pub struct Program {
    gpu: Arc<Gpu>,
    compiler: Compiler,
    timer: Option<Timer>,
    signature: Option<Signature>,
    inputs: Inputs,
    /// The first attempt; then, if a list outgrew it, the second.
    plans: Vec<Plan>,
    attempts: usize,
    evictor: Option<Dispatch>,
    /// Whether any kernel time had to be taken from the wall clock.
    pub used_wall_clock: bool,
}

impl Program {
    pub fn new(gpu: Arc<Gpu>, shader: Arc<Shader>, options: &ShaderOptions) -> Result<Self> {
        Ok(Self {
            compiler: Compiler::new(&gpu, shader, options)?,
            timer: Timer::new(&gpu),
            gpu,
            signature: None,
            inputs: Inputs::new(),
            plans: Vec::new(),
            attempts: 1,
            evictor: None,
            used_wall_clock: false,
        })
    }

    /// Compiles and allocates for `task`, unless the last one had the same shape.
    pub fn load(&mut self, task: &Task) -> Result<()> {
        let shapes = task.job.inputs.values().map(|array| (array.dtype(), array.shape().to_vec()));
        let signature = Some((task.constants.clone(), shapes.collect()));
        if signature == self.signature {
            return Ok(());
        }
        (self.signature, self.attempts) = (None, 1);
        self.plans.clear();
        self.inputs.clear();
        for binding in self.compiler.passes(&self.gpu, task)?.iter().flat_map(|pass| &pass.bindings) {
            let (name, Some(array)) = (&binding.name, task.job.inputs.get(&binding.name)) else { continue };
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
        self.upload(task)?;
        let capacity = task.constants.get("capacity").map_or(0, |&rows| rows as usize);
        self.plans.push(Plan::new(&self.gpu, &mut self.compiler, &self.inputs, task, capacity)?);
        self.signature = signature;
        Ok(())
    }

    /// One round trip into poisoned buffers, whose guard zones are inspected afterwards.
    pub fn run_guarded(&mut self, task: &Task, outputs: &mut Outputs) -> Result<Timing> {
        self.plans.iter().for_each(|plan| poison(&self.gpu, plan));
        self.gpu.submit(|_| ());
        self.gpu.finish()?;
        let timing = self.run_in_phases(task, outputs)?;
        for plan in &self.plans[..self.attempts] {
            for (output, spec) in plan.outputs.iter().zip(&task.outputs) {
                if !output.guard_intact(&self.gpu)? {
                    return Err(failed!("it wrote past the end of `{}`", spec.name));
                }
            }
        }
        Ok(timing)
    }

    /// One round trip that waits after each phase, so that each has its own time.
    pub fn run_in_phases(&mut self, task: &Task, outputs: &mut Outputs) -> Result<Timing> {
        let start = Instant::now();
        self.upload(task)?;
        self.gpu.submit(|_| ());
        self.gpu.finish()?;
        let upload = milliseconds(start.elapsed());
        let (passes, list) = self.compute(task)?;
        self.gpu.finish()?;
        let computed = milliseconds(start.elapsed());
        self.read_back(task, list, outputs)?;
        let total = milliseconds(start.elapsed());
        Ok(Timing {
            upload,
            kernel: self.kernel_time(passes, computed - upload)?,
            readback: total - computed,
            total,
        })
    }

    /// The time of one round trip as a program would make it, with no wait that it can avoid.
    pub fn run_end_to_end(&mut self, task: &Task, outputs: &mut Outputs) -> Result<f64> {
        let start = Instant::now();
        self.upload(task)?;
        let (_, list) = self.compute(task)?;
        self.read_back(task, list, outputs)?;
        Ok(milliseconds(start.elapsed()))
    }

    /// The kernel's time over `calls` runs in a row, on what the last round trip uploaded.
    pub fn run_resident(&mut self, calls: usize) -> Result<f64> {
        let (start, mut passes) = (Instant::now(), 0);
        for plan in &self.plans[..self.attempts] {
            plan.submit(&self.gpu, calls, self.timer.as_ref(), &mut passes);
        }
        self.gpu.finish()?;
        Ok(self.kernel_time(passes, milliseconds(start.elapsed()))? / calls as f64)
    }

    /// Runs the kernel untimed, in batches of `calls`. A GPU that is mostly idle lowers its clock.
    pub fn keep_busy(&self, calls: usize, for_ms: f64) -> Result<()> {
        let start = Instant::now();
        while milliseconds(start.elapsed()) < for_ms {
            self.plans[..self.attempts].iter().for_each(|plan| plan.submit(&self.gpu, calls, None, &mut 0));
            self.gpu.finish()?;
        }
        Ok(())
    }

    pub fn evict_caches(&mut self) -> Result<()> {
        if self.evictor.is_none() {
            self.evictor = Some(Dispatch::clear(
                &self.gpu,
                &self.gpu.storage_buffer("the cache flush", EVICTION_BYTES)?,
            ));
        }
        Dispatch::submit(&self.gpu, &self.evictor, None);
        self.gpu.finish()
    }

    fn upload(&self, task: &Task) -> Result<()> {
        for ((name, _), resource) in &self.inputs {
            self.gpu.upload(resource, task.job.input(name)?);
        }
        Ok(())
    }

    /// Submits the kernel, and again with more room if its list overflowed. Returns the number of
    /// timed passes and the counter's two words.
    fn compute(&mut self, task: &Task) -> Result<(u32, [usize; 2])> {
        let mut passes = 0;
        for attempt in 0..2 {
            self.attempts = attempt + 1;
            let plan = &self.plans[attempt];
            plan.submit(&self.gpu, 1, self.timer.as_ref(), &mut passes);
            let Some(counter) = &plan.counter else { return Ok((passes, [0, 0])) };
            let words = self.gpu.read(
                &counter.buffer,
                &counter.staging,
                0..8,
                bytemuck::pod_read_unaligned::<[u32; 2]>,
            )?;
            let [rows, lost] = words.map(|word| word as usize);
            if rows <= plan.capacity {
                return Ok((passes, [rows, lost]));
            }
            let most = task.outputs.iter().find_map(|spec| spec.most_rows).unwrap_or(0);
            if rows > most {
                return Err(failed!("its counter asks for {rows} rows, but there can be {most} at most"));
            }
            if self.plans.get(1).is_none_or(|grown| grown.capacity < rows) {
                let grown = Plan::new(
                    &self.gpu,
                    &mut self.compiler,
                    &self.inputs,
                    task,
                    (rows + rows / 4).min(most),
                )?;
                poison(&self.gpu, &grown);
                self.plans.truncate(1);
                self.plans.push(grown);
            }
        }
        Err(failed!("its counter asked for still more rows after the list had grown"))
    }

    fn read_back(&self, task: &Task, [rows, lost]: [usize; 2], outputs: &mut Outputs) -> Result<()> {
        let plan = &self.plans[self.attempts - 1];
        for (output, spec) in plan.outputs.iter().zip(&task.outputs) {
            if spec.most_rows.is_some() {
                outputs.set_rows(&spec.name, rows)?;
                let reserved_bytes = plan.buffers().map(|buffer| buffer.size() as usize).sum();
                let used_bytes = rows * spec.row_bytes();
                outputs.usage = Some(ListUsage {
                    reserved_bytes,
                    used_bytes,
                    read_back_bytes: used_bytes + 8 * self.attempts,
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

    fn kernel_time(&mut self, passes: u32, wall_clock: f64) -> Result<f64> {
        let stamped = self.timer.as_ref().map_or(Ok(None), |timer| timer.milliseconds(&self.gpu, passes))?;
        self.used_wall_clock |= stamped.is_none();
        Ok(stamped.unwrap_or(wall_clock))
    }
}

fn poison(gpu: &Gpu, plan: &Plan) {
    for buffer in plan.buffers() {
        gpu.queue.write_buffer(buffer, 0, bytemuck::cast_slice(&vec![POISON; buffer.size() as usize / 4]));
    }
}
