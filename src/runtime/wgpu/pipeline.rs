//! Compiles a shader's passes, and keeps them while their constants stay the same.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;

use wgpu::naga::back::pipeline_constants::process_overrides;
use wgpu::naga::{AddressSpace, ShaderStage};

use super::binding::{self, Binding};
use super::{Gpu, Shader, ShaderOptions};
use crate::data::Task;
use crate::error::{Result, invalid, unavailable};

/// Enough for a slider to go to and fro without compiling again.
const KEPT_PIPELINES: usize = 32;

#[derive(Clone)]
pub struct Pass {
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
    pub bindings: Vec<Binding>,
}

pub struct Compiler {
    pub shader: Arc<Shader>,
    options: ShaderOptions,
    module: wgpu::ShaderModule,
    kept: Vec<(usize, BTreeMap<String, f64>, Pass)>,
}

/// wgpu holds a workgroup to the device's limits only where its size is a literal.
fn vet_workgroup(gpu: &Gpu, shader: &Shader, entry: usize, overrides: &BTreeMap<String, f64>) -> Result<()> {
    let name = shader.module.entry_points[entry].name.as_str();
    let constants = overrides.iter().map(|(name, &value)| (name.clone(), value)).collect();
    let (module, _) =
        process_overrides(&shader.module, &shader.info, Some((ShaderStage::Compute, name)), &constants)
            .map_err(|cause| {
                invalid!("{}: `{name}` cannot be built with {overrides:?}: {cause}", shader.path)
            })?;
    let size = module
        .entry_points
        .iter()
        .find(|entry| entry.name == name)
        .map_or([1; 3], |entry| entry.workgroup_size);
    let shared =
        module.global_variables.iter().filter(|(_, variable)| variable.space == AddressSpace::WorkGroup);
    let bytes: u64 = shared
        .filter_map(|(_, variable)| module.types[variable.ty].inner.try_size(module.to_ctx()))
        .map(u64::from)
        .sum();
    let limits = gpu.device.limits();
    for (wanted, limit, what) in [
        (
            size.iter().map(|&side| u64::from(side)).product::<u64>(),
            limits.max_compute_invocations_per_workgroup,
            "threads",
        ),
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
    Ok(())
}

impl Compiler {
    pub fn new(gpu: &Gpu, shader: Arc<Shader>, options: &ShaderOptions) -> Result<Self> {
        let options = ShaderOptions { unchecked: options.unchecked && shader.built_in, ..options.clone() };
        let source = wgpu::ShaderSource::Wgsl(shader.text.as_str().into());
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(&shader.path), source };
        let module = if options.unchecked {
            // SAFETY: only built-in shaders come here. They test their own indices, their loops
            // end, and the conformance suite runs them against guard zones.
            unsafe {
                gpu.device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked())
            }
        } else {
            gpu.device.create_shader_module(descriptor)
        };
        gpu.raised()?;
        Ok(Self { shader, options, module, kept: Vec::new() })
    }

    /// Each `override`'s value: the job's if it names a constant, else its option's, else its default.
    pub fn overrides(&self, task: &Task) -> BTreeMap<String, f64> {
        let value = |name: &str| task.constants.get(name).or(self.options.overrides.get(name)).copied();
        self.shader
            .overrides()
            .filter_map(|(name, default)| Some((name.into(), value(name).or(default)?)))
            .collect()
    }

    pub fn passes(&mut self, gpu: &Gpu, task: &Task) -> Result<Vec<Pass>> {
        let shader = Arc::clone(&self.shader);
        shader.header.passes.iter().map(|pass| self.pass(gpu, shader.entry(pass)?, task)).collect()
    }

    fn pass(&mut self, gpu: &Gpu, entry: usize, task: &Task) -> Result<Pass> {
        let bindings = binding::bindings(&self.shader, entry, task)?;
        let overrides = self.overrides(task);
        let kept = self
            .kept
            .iter()
            .find(|(index, values, pass)| (*index, values, &pass.bindings) == (entry, &overrides, &bindings));
        if let Some((_, _, pass)) = kept {
            return Ok(pass.clone());
        }
        vet_workgroup(gpu, &self.shader, entry, &overrides)?;
        let layout = binding::layout(gpu, &bindings)?;
        let layouts =
            wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&layout)], ..Default::default() };
        let constants: Vec<(&str, f64)> =
            overrides.iter().map(|(name, &value)| (name.as_str(), value)).collect();
        let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(&self.shader.path),
            layout: Some(&gpu.device.create_pipeline_layout(&layouts)),
            module: &self.module,
            entry_point: Some(&self.shader.module.entry_points[entry].name),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &constants,
                // Mesa's GL compiler takes minutes over wgpu's zeroing of a large array, and built-in
                // shaders write all that they read.
                zero_initialize_workgroup_memory: !(self.options.unchecked
                    || (self.shader.built_in && gpu.summary.backend == "gl")),
            },
            cache: None,
        });
        gpu.raised()?;
        let pass = Pass { pipeline, layout, bindings };
        if self.kept.len() == KEPT_PIPELINES {
            self.kept.remove(0);
        }
        self.kept.push((entry, overrides, pass.clone()));
        Ok(pass)
    }
}
