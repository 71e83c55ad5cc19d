//! The outputs, scratch memory and dispatches of one shader for one shape of job.

use std::collections::BTreeMap;
use std::time::Instant;

use wgpu::util::DeviceExt;

use super::Gpu;
use super::binding::{self, Role};
use super::dispatch::Dispatch;
use super::pipeline::{Compiler, Pass};
use super::resource::{BUFFER_UNIT, Resource};
use super::timer::{MAX_PASSES, Timer};
use crate::data::{Array, POISON, Task};
use crate::error::{Result, invalid, unavailable};
use crate::runtime::launch::Declaration;
use crate::runtime::launch::evaluate;

const GUARD_BYTES: usize = 256;
/// Well inside a desktop's two-second watchdog, even if some rows cost several times the first.
const SUBMISSION_SECONDS: f64 = 0.25;

/// The inputs on the device, by name and by whether they are a texture.
pub type Inputs = BTreeMap<(String, bool), Resource>;

pub struct Readable {
    pub buffer: wgpu::Buffer,
    pub staging: wgpu::Buffer,
    /// Where the guard zone starts; at the buffer's end if there is none.
    pub guard_start: usize,
}

impl Readable {
    pub fn guard_intact(&self, gpu: &Gpu) -> Result<bool> {
        let guard = self.guard_start..self.buffer.size() as usize;
        if guard.is_empty() {
            return Ok(true);
        }
        gpu.read(&self.buffer, &self.staging, guard, |bytes| {
            bytes.as_chunks().0.iter().all(|&word| u32::from_ne_bytes(word) == POISON)
        })
    }
}

pub struct Plan {
    /// The rows reserved for a list output.
    pub capacity: usize,
    pub outputs: Vec<Readable>,
    pub counter: Option<Readable>,
    pub scratch: BTreeMap<String, Resource>,
    submissions: Vec<Vec<Dispatch>>,
}

impl Plan {
    pub fn new(
        gpu: &Gpu,
        compiler: &mut Compiler,
        inputs: &Inputs,
        task: &Task,
        capacity: usize,
    ) -> Result<Self> {
        let passes = compiler.passes(gpu, task)?;
        let shader = &compiler.shader;
        let mut names = task.constants.clone();
        names.extend(compiler.overrides(task));
        names.insert("capacity".into(), capacity as f64);
        let sizes = |declaration: &Declaration| -> Result<Vec<u32>> {
            let sizes = declaration.sizes.iter().map(|size| evaluate(size, &names));
            sizes.collect::<Result<_>>().map_err(|cause| shader.at_line(declaration.line, cause))
        };

        // A guard zone would mislead a shader that asks for the array's length.
        let guard = if shader.text.contains("arrayLength") { 0 } else { GUARD_BYTES };
        let mut plan = Self {
            capacity,
            outputs: Vec::new(),
            counter: None,
            scratch: BTreeMap::new(),
            submissions: vec![Vec::new()],
        };
        for spec in &task.outputs {
            if spec.most_rows.is_some() && shader.header.counter.is_none() {
                return Err(shader.at_line(
                    1,
                    invalid!("`{}` is a list; name its counter in a line `//! counter NAME`", spec.name),
                ));
            }
            let rows = if spec.most_rows.is_some() { capacity } else { spec.shape[0] };
            let output = plan.add_readable(gpu, &spec.name, rows * spec.row_bytes(), guard)?;
            plan.outputs.push(output);
        }
        if let Some(name) = &shader.header.counter {
            let counter = plan.add_readable(gpu, name, 8, 0)?;
            plan.submissions[0].push(Dispatch::clear(gpu, &counter.buffer));
            plan.counter = Some(counter);
        }
        for scratch in &shader.header.scratch {
            let buffer = gpu.storage_buffer(&scratch.name, sizes(scratch)?[0] as usize * 4)?;
            plan.submissions[0].extend(scratch.cleared.then(|| Dispatch::clear(gpu, &buffer)));
            plan.scratch.insert(scratch.name.clone(), Resource::Buffer(buffer));
        }
        for texture in &shader.header.textures {
            let size = sizes(texture)?;
            let view = gpu.texture(
                &texture.name,
                [size[0], size[1]],
                wgpu::TextureFormat::R32Float,
                wgpu::TextureUsages::STORAGE_BINDING | wgpu::TextureUsages::COPY_DST,
            )?;
            plan.scratch.insert(texture.name.clone(), Resource::Texture(view));
        }
        for (pass, declaration) in passes.iter().zip(&shader.header.passes) {
            let [across, down] = fold(gpu, &sizes(declaration)?)?;
            let slice = |first: u32, rows: u32| {
                plan.dispatch(gpu, pass, inputs, &names, first, [across, rows.min(down - first)])
            };
            let rows = if binding::can_split(&pass.bindings) {
                rows_per_submission(gpu, down, |rows| slice(0, rows))?
            } else {
                down
            };
            let slices = (0..down)
                .step_by(rows.max(1) as usize)
                .map(|first| slice(first, rows))
                .collect::<Result<Vec<_>>>()?;
            for (index, slice) in slices.into_iter().enumerate() {
                let follows_a_long_pass = binding::can_split(&pass.bindings)
                    && plan.submissions.last().is_some_and(|last| !last.is_empty());
                match plan.submissions.last_mut() {
                    Some(last) if index == 0 && !follows_a_long_pass => last.push(slice),
                    _ => plan.submissions.push(vec![slice]),
                }
            }
        }
        gpu.raised().map(|()| plan)
    }

    /// Records the work `calls` times, and numbers its timed passes on from `passes`.
    pub fn encode(
        &self,
        gpu: &Gpu,
        calls: usize,
        timer: Option<&Timer>,
        passes: &mut u32,
    ) -> Vec<wgpu::CommandBuffer> {
        let (outer, inner) = if self.submissions.len() == 1 { (1, calls) } else { (calls, 1) };
        let encode = |dispatches: &Vec<Dispatch>| {
            let timestamps = timer.and_then(|timer| timer.writes(*passes));
            *passes += 1;
            let primer = timer.and_then(Timer::primer);
            Dispatch::encode(
                gpu,
                primer.into_iter().chain(std::iter::repeat_n(dispatches, inner).flatten()),
                timestamps,
            )
        };
        std::iter::repeat_n(&self.submissions, outer).flatten().map(encode).collect()
    }

    /// Starts to fill all that the shader may write with poison.
    pub fn poison(&self, gpu: &Gpu) {
        for resource in self.scratch.values() {
            if let Resource::Texture(view) = resource {
                let shape = [view.texture().height() as usize, 4 * view.texture().width() as usize];
                gpu.upload(resource, &Array::of_words(&shape, POISON));
            }
        }
        Dispatch::submit(
            gpu,
            &self.buffers().map(|buffer| Dispatch::poison(gpu, buffer)).collect::<Vec<_>>(),
        );
    }

    /// Every buffer that the shader may write.
    pub fn buffers(&self) -> impl Iterator<Item = &wgpu::Buffer> {
        self.scratch.values().filter_map(|resource| match resource {
            Resource::Buffer(buffer) => Some(buffer),
            Resource::Texture(_) => None,
        })
    }

    fn add_readable(&mut self, gpu: &Gpu, name: &str, bytes: usize, guard: usize) -> Result<Readable> {
        let guard_start = bytes.max(1).next_multiple_of(BUFFER_UNIT);
        let buffer = gpu.storage_buffer(name, guard_start + guard)?;
        self.scratch.insert(name.into(), Resource::Buffer(buffer.clone()));
        Ok(Readable { staging: gpu.staging_buffer(buffer.size()), buffer, guard_start })
    }

    fn dispatch(
        &self,
        gpu: &Gpu,
        pass: &Pass,
        inputs: &Inputs,
        names: &BTreeMap<String, f64>,
        first: u32,
        groups: [u32; 2],
    ) -> Result<Dispatch> {
        let samplers = [gpu.sampler(false), gpu.sampler(true)];
        let resource = |binding: &binding::Binding| match &binding.role {
            Role::Sampler { .. } => None,
            Role::Params { fields, bytes } => {
                let contents = &binding::pack(fields, *bytes, names, first);
                let descriptor = wgpu::util::BufferInitDescriptor {
                    label: None,
                    contents,
                    usage: wgpu::BufferUsages::UNIFORM,
                };
                Some(Resource::Buffer(gpu.device.create_buffer_init(&descriptor)))
            }
            role => {
                let input = inputs.get(&(binding.name.clone(), matches!(role, Role::Texture(_))));
                input.or(self.scratch.get(&binding.name)).cloned()
            }
        };
        let resources: Vec<_> = pass.bindings.iter().map(resource).collect();
        let entries = pass.bindings.iter().zip(&resources).map(|(binding, resource)| wgpu::BindGroupEntry {
            binding: binding.slot,
            resource: match resource {
                Some(Resource::Buffer(buffer)) => buffer.as_entire_binding(),
                Some(Resource::Texture(view)) => wgpu::BindingResource::TextureView(view),
                None => wgpu::BindingResource::Sampler(
                    &samplers[usize::from(binding.role == Role::Sampler { filters: true })],
                ),
            },
        });
        let descriptor = wgpu::BindGroupDescriptor {
            label: None,
            layout: &pass.layout,
            entries: &entries.collect::<Vec<_>>(),
        };
        let bind_group = gpu.device.create_bind_group(&descriptor);
        gpu.raised().map(|()| Dispatch { pipeline: pass.pipeline.clone(), bind_group, groups })
    }
}

/// Folds a one-dimensional dispatch that is too long into rows.
fn fold(gpu: &Gpu, groups: &[u32]) -> Result<[u32; 2]> {
    let limit = gpu.device.limits().max_compute_workgroups_per_dimension;
    let folded = match *groups {
        [count] => {
            let rows = count.div_ceil(limit).max(1);
            [count.div_ceil(rows), rows]
        }
        _ => [groups[0], groups[1]],
    };
    if folded[0].max(folded[1]) > limit {
        return Err(unavailable!(
            "a dispatch of {groups:?} workgroups is over this adapter's limit of {limit} a dimension"
        ));
    }
    Ok(folded)
}

/// Tries ever more rows of workgroups, so that a fast device is not starved by small slices and
/// a slow one is never given a long submission.
fn rows_per_submission(gpu: &Gpu, all_rows: u32, slice: impl Fn(u32) -> Result<Dispatch>) -> Result<u32> {
    let seconds_for = |rows| {
        let dispatch = slice(rows)?;
        let start = Instant::now();
        Dispatch::submit(gpu, [&dispatch]);
        gpu.finish().map(|()| start.elapsed().as_secs_f64())
    };
    if all_rows > 1 {
        // Some drivers compile on first use.
        seconds_for(1)?;
    }
    let mut rows = 1;
    while rows < all_rows {
        let affordable = (f64::from(rows) * SUBMISSION_SECONDS / seconds_for(rows)?) as u32;
        if affordable >= all_rows || affordable < 4 * rows {
            return Ok(affordable.clamp(all_rows.div_ceil(MAX_PASSES / 4), all_rows));
        }
        rows *= 4;
    }
    Ok(all_rows)
}
