//! Compiles a shader's passes, and keeps them while their constants stay the same.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use wgpu::naga::back::pipeline_constants::process_overrides;
use wgpu::naga::{AddressSpace, Module, ShaderStage};

use super::binding::{self, Binding};
use super::layout::Layout;
use super::program::{Program, Stage};
use super::source::Language;
use super::{Gpu, ShaderOptions, Unchecked, strict};
use crate::data::Task;
use crate::error::{Result, invalid, unavailable};
use crate::runtime::launch::evaluate_real;

/// Enough for a slider to go to and fro without compiling again.
const KEPT_PIPELINES: usize = 32;

/// A pass, bound to one task.
pub struct Pass {
    pub compiled: Compiled,
    pub bindings: Vec<Binding>,
    /// The task's constants and the shader's overrides.
    pub names: BTreeMap<String, f64>,
}

#[derive(Clone)]
pub struct Compiled {
    pub pipeline: wgpu::ComputePipeline,
    pub layouts: Vec<Option<wgpu::BindGroupLayout>>,
    pub workgroup: [u32; 3],
}

/// All that a pipeline depends on: its pass's index, its constants and its layout.
type Key = (usize, Vec<(String, f64)>, Layout);

pub struct Compiler {
    pub program: Arc<Program>,
    options: ShaderOptions,
    /// One for each of the program's shaders.
    modules: Vec<wgpu::ShaderModule>,
    kept: Vec<(Key, Compiled)>,
}

/// For each pass, the task's constants and each override's value: the job's if it names a constant
/// and `set` has none, else its option's, else that of `set`, else its default.
pub fn constants(
    program: &Program,
    options: &ShaderOptions,
    task: &Task,
) -> Result<Vec<BTreeMap<String, f64>>> {
    let of_stage = |stage: &Stage| {
        let mut names = task.constants.clone();
        for (name, default) in stage.shader.overrides() {
            let terms = stage.pass.set.get(&name);
            let set = terms.map(|terms| evaluate_real(&terms.concat(), &task.constants)).transpose();
            let set = set.map_err(|cause| invalid!("{}: {cause}", stage.pass.place))?;
            let given = options.overrides.get(&name).copied();
            let value =
                if set.is_some() { given.or(set) } else { task.constants.get(&name).copied().or(given) };
            names.extend(value.or(default).map(|value| (name, value)));
        }
        stage.shader.require_fitting(&names).map(|()| names)
    };
    program.stages.iter().map(of_stage).collect()
}

/// A pass's module with these values for its overrides.
fn specialised<'a>(stage: &'a Stage, constants: &[(String, f64)]) -> Result<Cow<'a, Module>> {
    let (shader, name) = (&stage.shader, stage.entry_name());
    let keyed = constants.iter().cloned().collect();
    let processed =
        process_overrides(&shader.module, &shader.info, Some((ShaderStage::Compute, name)), &keyed);
    let refuse =
        |cause| invalid!("{}: `{name}` cannot be built with {constants:?}: {cause}", shader.source.path);
    Ok(processed.map_err(refuse)?.0)
}

/// The workgroup's size. wgpu holds it to the device's limits only where it is a literal.
fn vetted_workgroup(gpu: &Gpu, module: &Module, name: &str) -> Result<[u32; 3]> {
    let entry = module.entry_points.iter().find(|entry| entry.name == name);
    let size = entry.map_or([1; 3], |entry| entry.workgroup_size);
    let threads: u64 = size.into_iter().map(u64::from).product();
    let shared =
        module.global_variables.iter().filter(|(_, variable)| variable.space == AddressSpace::WorkGroup);
    let sizes = shared.filter_map(|(_, variable)| module.types[variable.ty].inner.try_size(module.to_ctx()));
    let bytes: u64 = sizes.map(u64::from).sum();
    let limits = gpu.device.limits();
    for (wanted, limit, what) in [
        (threads, limits.max_compute_invocations_per_workgroup, "threads"),
        (size[0].into(), limits.max_compute_workgroup_size_x, "threads along x"),
        (size[1].into(), limits.max_compute_workgroup_size_y, "threads along y"),
        (size[2].into(), limits.max_compute_workgroup_size_z, "threads along z"),
        (bytes, limits.max_compute_workgroup_storage_size, "bytes of memory"),
    ] {
        if wanted > u64::from(limit) {
            return Err(unavailable!(
                "a workgroup of `{name}` has {wanted} {what}, over this adapter's limit of {limit}"
            ));
        }
    }
    Ok(size)
}

impl Compiler {
    pub fn new(gpu: &Gpu, program: Arc<Program>, options: &ShaderOptions) -> Result<Self> {
        let Unchecked { bounds, loops, rest } = options.unchecked;
        let checks = wgpu::ShaderRuntimeChecks {
            bounds_checks: !bounds,
            force_loop_bounding: !loops,
            int_div_checks: !rest,
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        let mut modules = Vec::new();
        for shader in &program.shaders {
            shader.require_features(gpu.device.features())?;
            let source = wgpu::ShaderSource::Naga(Cow::Owned(shader.module.clone()));
            let descriptor = wgpu::ShaderModuleDescriptor { label: Some(&shader.source.path), source };
            // SAFETY: built-in shaders test their own indices, and their loops end. A user's loses a check
            // only with the permission that native code needs, and after it has passed with them all.
            modules.push(unsafe { gpu.device.create_shader_module_trusted(descriptor, checks) });
        }
        gpu.raised().map(|()| Self { program, options: options.clone(), modules, kept: Vec::new() })
    }

    pub fn passes(&mut self, gpu: &Gpu, task: &Task) -> Result<Vec<Pass>> {
        let names = constants(&self.program, &self.options, task)?;
        let bindings = binding::bind(&self.program, task, &names)?;
        let pass = |(index, (bindings, names)): (usize, (Vec<Binding>, _))| {
            let constants = self.program.stages[index].shader.pipeline_constants(&names);
            let key = (index, constants, Layout::of(gpu, &bindings)?);
            Ok(Pass { compiled: self.compiled(gpu, key)?, bindings, names })
        };
        bindings.into_iter().zip(names).enumerate().map(pass).collect()
    }

    fn compiled(&mut self, gpu: &Gpu, key: Key) -> Result<Compiled> {
        if let Some((_, compiled)) = self.kept.iter().find(|(kept, _)| *kept == key) {
            return Ok(compiled.clone());
        }
        let (index, constants, layout) = &key;
        let stage = &self.program.stages[*index];
        let specialised = specialised(stage, constants)?;
        let workgroup = vetted_workgroup(gpu, &specialised, stage.entry_name())?;
        let strict = self.options.is_strict.then(|| {
            let with_poison = stage.shader.source.language != Language::Wgsl;
            let module = strict::wrapped(specialised.into_owned(), stage.entry_name(), with_poison);
            let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
            gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor {
                label: Some(&stage.shader.source.path),
                source,
            })
        });
        let constants = if strict.is_some() { &[] } else { &constants[..] };
        let layouts = layout.create(gpu);
        let bind_group_layouts = &layouts.iter().map(Option::as_ref).collect::<Vec<_>>();
        let whole = wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts,
            immediate_size: layout.pushed_bytes,
        };
        let module = self.program.shaders.iter().position(|shader| Arc::ptr_eq(shader, &stage.shader));
        let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(&stage.shader.source.path),
            layout: Some(&gpu.device.create_pipeline_layout(&whole)),
            module: strict.as_ref().unwrap_or(&self.modules[module.unwrap_or(0)]),
            entry_point: Some(stage.entry_name()),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &constants.iter().map(|(key, value)| (&key[..], *value)).collect::<Vec<_>>(),
                // Mesa's GL compiler takes minutes over wgpu's zeroing of a large array, and built-in
                // shaders write all that they read.
                zero_initialize_workgroup_memory: !(self.options.unchecked.rest
                    || (stage.shader.built_in && gpu.summary.backend == "gl")),
            },
            cache: None,
        });
        gpu.raised().map_err(|cause| cause.about(&stage.shader.place_of_word(stage.entry_name())))?;
        let compiled = Compiled { pipeline, layouts, workgroup };
        if self.kept.len() == KEPT_PIPELINES {
            self.kept.remove(0);
        }
        self.kept.push((key, compiled.clone()));
        Ok(compiled)
    }
}
