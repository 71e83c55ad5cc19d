//! The dispatches of one program for one shape of job.

use std::time::Instant;

use wgpu::naga::valid::GlobalUse;
use wgpu::util::DeviceExt;

use super::Gpu;
use super::binding::{Binding, Role};
use super::dispatch::{Dispatch, Work};
use super::memory::{Inputs, Written};
use super::pipeline::{Pass, Pipeline};
use super::program::{Program, Stage};
use super::resource::Resource;
use super::timer::{MAX_PASSES, Timer};
use super::values::Packed;
use crate::data::Task;
use crate::error::{Result, failed, invalid, unavailable};
use crate::runtime::launch::evaluate;

/// Well inside a desktop's two-second watchdog, even if some rows cost several times the first.
const SUBMISSION_SECONDS: f64 = 0.25;

pub struct Plan {
    /// The rows reserved for a list output.
    pub capacity: usize,
    pub written: Written,
    submissions: Vec<Vec<Dispatch>>,
    /// The same work with each pass in submissions of its own. The first has the clearing.
    by_pass: Vec<Vec<Vec<Dispatch>>>,
}

impl Plan {
    pub fn new(gpu: &Gpu, program: &Program, passes: &[Pass], inputs: &Inputs, task: &Task) -> Result<Self> {
        let written = Written::new(gpu, program, passes, task)?;
        let capacity = task.constants.get("capacity").map_or(0, |&rows| rows as usize);
        let mut clearing = written.clearing.clone();
        let mut plan = Self { capacity, submissions: vec![clearing.clone()], by_pass: Vec::new(), written };
        for (pass, stage) in passes.iter().zip(&program.stages) {
            let [across, down, deep] = fold(gpu, &plan.groups(pass, stage, task)?)?;
            let slice = |first: u32, rows: u32| {
                let sliced = plan.dispatch(gpu, pass, inputs, first, [across, rows.min(down - first), deep]);
                sliced
                    .map_err(|cause| invalid!("{}: {cause}", stage.shader.place_of_word(stage.entry_name())))
            };
            let can_split =
                pass.bindings.iter().filter_map(Binding::packed).any(|packed| packed.first_group_y.is_some());
            let rows = if can_split { rows_per_submission(gpu, down, |rows| slice(0, rows))? } else { down };
            let slices = (0..down).step_by(rows.max(1) as usize).map(|first| slice(first, rows));
            let slices = slices.collect::<Result<Vec<_>>>()?;
            let alone = slices.iter().map(|slice| clearing.drain(..).chain([slice.clone()]).collect());
            plan.by_pass.push(alone.collect());
            for (index, slice) in slices.into_iter().enumerate() {
                match plan.submissions.last_mut() {
                    Some(last) if index == 0 && (rows >= down || last.is_empty()) => last.push(slice),
                    _ => plan.submissions.push(vec![slice]),
                }
            }
        }
        gpu.raised().map(|()| plan)
    }

    /// As it says; or else one invocation for each pixel of the image that it writes, or of the frame.
    fn groups(&self, pass: &Pass, stage: &Stage, task: &Task) -> Result<Vec<u32>> {
        if stage.drawing.is_some() {
            return Ok(vec![1, 1]);
        }
        if !stage.pass.groups.is_empty() {
            let groups = stage.pass.groups.iter().map(|size| evaluate(size, &pass.names));
            return groups.collect::<Result<_>>().map_err(|cause| invalid!("{}: {cause}", stage.pass.place));
        }
        let stored = || {
            pass.bindings.iter().filter(|binding| {
                binding.usage.contains(GlobalUse::WRITE) && !binding.usage.contains(GlobalUse::ATOMIC)
            })
        };
        let sides = |prefix: &str| {
            let side = |axis| task.constants.get(&format!("{prefix}{axis}")).map(|&side| side as u32);
            side("width").zip(side("height"))
        };
        let is_output = |binding: &&Binding| task.outputs.iter().any(|output| output.name == binding.name);
        let size = match stored().find(is_output) {
            Some(output) => sides(&format!("{}_", output.name)),
            None => stored().find_map(|binding| match self.written.by_name.get(&binding.name)? {
                Resource::Texture(texture) => Some((texture.size().width, texture.size().height)),
                Resource::Buffer(_) => None,
            }),
        };
        let (width, height) = size.or_else(|| sides("")).unwrap_or((1, 1));
        let [x, y, _] = pass.compiled.workgroup;
        Ok(vec![width.div_ceil(x), height.div_ceil(y)])
    }

    /// Records the work, or `only` one pass of it, `calls` times. Its timestamps are numbered on from `passes`.
    pub fn encode(
        &self,
        gpu: &Gpu,
        only: Option<usize>,
        calls: usize,
        timer: Option<&Timer>,
        passes: &mut u32,
    ) -> Vec<wgpu::CommandBuffer> {
        let submissions = only.map_or(&self.submissions, |pass| &self.by_pass[pass]);
        let (outer, inner) = if submissions.len() == 1 { (1, calls) } else { (calls, 1) };
        let encode = |dispatches: &Vec<Dispatch>| {
            let timestamps = timer.and_then(|timer| timer.writes(*passes));
            *passes += 1;
            let primer = timer.and_then(Timer::primer);
            let work = std::iter::repeat_n(dispatches, inner).flatten();
            Dispatch::encode(gpu, primer.into_iter().chain(work), timestamps)
        };
        std::iter::repeat_n(submissions, outer).flatten().map(encode).collect()
    }

    fn dispatch(
        &self,
        gpu: &Gpu,
        pass: &Pass,
        inputs: &Inputs,
        first_group_y: u32,
        groups: [u32; 3],
    ) -> Result<Dispatch> {
        let bytes = |packed: &Packed| {
            let mut bytes = packed.bytes.clone();
            if let Some(offset) = packed.first_group_y {
                for (out, byte) in bytes[offset..].iter_mut().zip(first_group_y.to_le_bytes()) {
                    *out = byte;
                }
            }
            bytes
        };
        let holding = |packed: &Packed, usage| {
            let mut contents = bytes(packed);
            contents.resize(contents.len().next_multiple_of(16), 0);
            Bound::Resource(Resource::Buffer(gpu.device.create_buffer_init(
                &wgpu::util::BufferInitDescriptor { label: None, contents: &contents, usage },
            )))
        };
        let mut pushed = Vec::new();
        let mut bound = Vec::new();
        let mut targets = Vec::new();
        for binding in &pass.bindings {
            let value = match &binding.role {
                Role::Pushed(packed) => {
                    pushed = bytes(packed);
                    continue;
                }
                Role::Uniform(packed) => holding(packed, wgpu::BufferUsages::UNIFORM),
                Role::Stored { packed, .. } => holding(packed, wgpu::BufferUsages::STORAGE),
                Role::Sampler(sampling) => Bound::Sampler(gpu.sampler(*sampling)),
                _ => {
                    let Written { by_name, tables, .. } = &self.written;
                    let resource =
                        inputs.get(binding).or(by_name.get(&binding.name)).or(tables.get(&binding.name));
                    Bound::Resource(
                        resource.ok_or_else(|| failed!("`{}` has no memory", binding.name))?.clone(),
                    )
                }
            };
            if let (&Role::Target { location, .. }, Bound::Resource(Resource::Texture(texture))) =
                (&binding.role, &value)
            {
                targets.resize(targets.len().max(location as usize + 1), None);
                targets[location as usize] = Some(texture.0.clone());
            }
            bound.extend(binding.place.map(|place| (place, value)));
        }
        let layouts =
            (0..).zip(&pass.compiled.layouts).filter_map(|(number, layout)| Some((number, layout.as_ref()?)));
        let bind_groups = layouts.map(|(number, layout)| {
            let in_this_group = bound.iter().filter(|([group, _], _)| *group == number);
            let entries: Vec<_> = in_this_group
                .map(|([_, slot], bound)| wgpu::BindGroupEntry { binding: *slot, resource: bound.resource() })
                .collect();
            let descriptor = wgpu::BindGroupDescriptor { label: None, layout, entries: &entries };
            (number, gpu.device.create_bind_group(&descriptor))
        });

        let work = match pass.compiled.pipeline.clone() {
            Pipeline::Compute(pipeline) => Work::Compute { pipeline, groups },
            Pipeline::Render { pipeline, vertices } => Work::Draw { pipeline, vertices, targets },
        };
        let dispatch = Dispatch { work, bind_groups: bind_groups.collect(), pushed };
        gpu.raised().map(|()| dispatch)
    }
}

enum Bound {
    Resource(Resource),
    Sampler(wgpu::Sampler),
}

impl Bound {
    fn resource(&self) -> wgpu::BindingResource<'_> {
        match self {
            Self::Resource(Resource::Buffer(buffer)) => buffer.as_entire_binding(),
            Self::Resource(Resource::Texture(texture)) => wgpu::BindingResource::TextureView(&texture.0),
            Self::Sampler(sampler) => wgpu::BindingResource::Sampler(sampler),
        }
    }
}

/// Folds a one-dimensional dispatch that is too long into rows.
fn fold(gpu: &Gpu, groups: &[u32]) -> Result<[u32; 3]> {
    let limit = gpu.device.limits().max_compute_workgroups_per_dimension;
    let folded = match *groups {
        [count] => {
            let rows = count.div_ceil(limit).max(1);
            [count.div_ceil(rows), rows, 1]
        }
        _ => [groups[0], groups[1], groups.get(2).copied().unwrap_or(1)],
    };
    if folded.iter().any(|&count| count > limit) {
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
