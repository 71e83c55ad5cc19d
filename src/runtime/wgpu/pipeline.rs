//! Compiles a shader's passes, and keeps them while their constants stay the same.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use wgpu::naga::back::pipeline_constants::process_overrides;
use wgpu::naga::{AddressSpace, ImageClass, Module, Span, Type, TypeInner};

use super::binding::{self, Binding};
use super::drawing::{Drawing, Vertex};
use super::layout::Layout;
use super::program::{Program, Stage};
use super::source::Language;
use super::{Gpu, Shader, ShaderOptions, Unchecked, strict, texels};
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
    pub pipeline: Pipeline,
    pub layouts: Vec<Option<wgpu::BindGroupLayout>>,
    pub workgroup: [u32; 3],
}

#[derive(Clone)]
pub enum Pipeline {
    Compute(wgpu::ComputePipeline),
    Render { pipeline: wgpu::RenderPipeline, vertices: u32 },
}

/// All that a pipeline depends on.
#[derive(PartialEq)]
struct Key {
    /// An index into the program's shaders, and one into that one's entry points.
    shader: usize,
    entry: usize,
    vertices: Option<u32>,
    constants: Vec<(String, f64)>,
    layout: Layout,
}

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
    let processed = process_overrides(&shader.module, &shader.info, Some((stage.kind(), name)), &keyed);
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

/// Gives each storage image that was declared without a format the one that it is bound in.
fn with_bound_formats(mut module: Module, shader: &Shader, layout: &Layout) -> Module {
    for (_, variable) in module.global_variables.iter_mut() {
        let entry = variable.binding.and_then(|place| {
            layout.groups.get(place.group as usize)?.iter().find(|entry| entry.binding == place.binding)
        });
        let mut inner = module.types[variable.ty].inner.clone();
        if let TypeInner::Image { class: ImageClass::Storage { format, .. }, .. } = &mut inner
            && shader.leaves_open(*format)
            && let Some(wgpu::BindingType::StorageTexture { format: bound, .. }) = entry.map(|entry| entry.ty)
        {
            *format = texels::as_storage(bound).unwrap_or(*format);
            variable.ty = module.types.insert(Type { name: None, inner }, Span::UNDEFINED);
        }
    }
    module
}

fn create_module(gpu: &Gpu, path: &str, module: Module, unchecked: Unchecked) -> wgpu::ShaderModule {
    let checks = wgpu::ShaderRuntimeChecks {
        bounds_checks: !unchecked.bounds,
        force_loop_bounding: !unchecked.loops,
        int_div_checks: !unchecked.rest,
        ..wgpu::ShaderRuntimeChecks::checked()
    };
    let descriptor = wgpu::ShaderModuleDescriptor {
        label: Some(path),
        source: wgpu::ShaderSource::Naga(Cow::Owned(module)),
    };
    // SAFETY: built-in shaders test their own indices, and their loops end. A user's loses a check
    // only with the permission that native code needs, and after it has passed with them all.
    unsafe { gpu.device.create_shader_module_trusted(descriptor, checks) }
}

impl Compiler {
    pub fn new(gpu: &Gpu, program: Arc<Program>, options: &ShaderOptions) -> Result<Self> {
        let mut modules = Vec::new();
        for shader in &program.shaders {
            shader.require_features(gpu.device.features())?;
            modules.push(create_module(gpu, &shader.source.path, shader.module.clone(), options.unchecked));
        }
        gpu.raised().map(|()| Self { program, options: options.clone(), modules, kept: Vec::new() })
    }

    /// Also fits its program to the task.
    pub fn passes(&mut self, gpu: &Gpu, task: &Task) -> Result<Vec<Pass>> {
        let program = self.program.fitted(task)?;
        self.program = Arc::clone(&program);
        let names = constants(&program, &self.options, task)?;
        let bindings = binding::bind(&program, task, &names)?;
        let pass = |(stage, (bindings, names)): (&Stage, (Vec<Binding>, _))| {
            let key = Key {
                shader: program
                    .shaders
                    .iter()
                    .position(|shader| Arc::ptr_eq(shader, &stage.shader))
                    .unwrap_or(0),
                entry: stage.entry,
                vertices: stage.pass.vertices,
                constants: stage.shader.pipeline_constants(&names),
                layout: Layout::of(gpu, &bindings)?,
            };
            Ok(Pass { compiled: self.compiled(gpu, stage, key)?, bindings, names })
        };
        program.stages.iter().zip(bindings.into_iter().zip(names)).map(pass).collect()
    }

    fn compiled(&mut self, gpu: &Gpu, stage: &Stage, key: Key) -> Result<Compiled> {
        if let Some((_, compiled)) = self.kept.iter().find(|(kept, _)| *kept == key) {
            return Ok(compiled.clone());
        }
        let (shader, name) = (&stage.shader, stage.entry_name());
        let label = &shader.source.path[..];
        let specialised = specialised(stage, &key.constants)?;
        let workgroup =
            if stage.drawing.is_some() { [1; 3] } else { vetted_workgroup(gpu, &specialised, name)? };
        let is_strict = self.options.is_strict && stage.drawing.is_none();
        let lacks_formats = shader.source.spirv.as_deref().is_some_and(super::spirv::lacks_formats);
        let rewritten = (is_strict || lacks_formats).then(|| {
            let module = with_bound_formats(specialised.into_owned(), shader, &key.layout);
            if is_strict {
                let with_poison = shader.source.language != Language::Wgsl;
                return create_module(
                    gpu,
                    label,
                    strict::wrapped(module, name, with_poison),
                    Unchecked::default(),
                );
            }
            create_module(gpu, label, module, self.options.unchecked)
        });
        let all_constants: Vec<_> = key.constants.iter().map(|(key, value)| (&key[..], *value)).collect();
        let compilation_options = wgpu::PipelineCompilationOptions {
            constants: if rewritten.is_some() { &[] } else { &all_constants },
            // Mesa's GL compiler takes minutes over wgpu's zeroing of a large array, and built-in
            // shaders write all that they read.
            zero_initialize_workgroup_memory: !(self.options.unchecked.rest
                || (shader.built_in && gpu.summary.backend == "gl")),
        };
        let layouts = key.layout.create(gpu);
        let layout = &gpu.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &layouts.iter().map(Option::as_ref).collect::<Vec<_>>(),
            immediate_size: key.layout.pushed_bytes,
        });
        let module = rewritten.as_ref().unwrap_or(&self.modules[key.shader]);
        let pipeline = match &stage.drawing {
            None => Pipeline::Compute(gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(label),
                layout: Some(layout),
                module,
                entry_point: Some(name),
                compilation_options,
                cache: None,
            })),
            Some(drawing) => {
                let targets: Vec<_> =
                    key.layout.targets.iter().map(|format| format.map(Into::into)).collect();
                let fragment = wgpu::FragmentState {
                    module,
                    entry_point: Some(name),
                    compilation_options,
                    targets: &targets,
                };
                let own = (&self.modules[key.shader], &all_constants[..]);
                render_pipeline(gpu, (shader, drawing), own, layout, fragment)
            }
        };
        gpu.raised().map_err(|cause| cause.about(&shader.place_of_word(name)))?;
        let compiled = Compiled { pipeline, layouts, workgroup };
        if self.kept.len() >= KEPT_PIPELINES + self.program.shaders.len() {
            self.kept.remove(0);
        }
        self.kept.push((key, compiled.clone()));
        Ok(compiled)
    }
}

/// `own` is the shader's module with its constants, in case the vertex stage is in there.
fn render_pipeline(
    gpu: &Gpu,
    (shader, &Drawing { ref vertex, vertices, .. }): (&Shader, &Drawing),
    own: (&wgpu::ShaderModule, &[(&str, f64)]),
    layout: &wgpu::PipelineLayout,
    fragment: wgpu::FragmentState,
) -> Pipeline {
    let (module, entry_point, constants) = match vertex {
        Vertex::Own(entry) => (own.0.clone(), Some(&shader.module.entry_points[*entry].name[..]), own.1),
        Vertex::Ours(text) => {
            let source = wgpu::ShaderSource::Wgsl(text.into());
            (
                gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
                None,
                &[][..],
            )
        }
    };
    let topology = if vertices == 4 {
        wgpu::PrimitiveTopology::TriangleStrip
    } else {
        wgpu::PrimitiveTopology::TriangleList
    };
    let compilation_options = wgpu::PipelineCompilationOptions { constants, ..Default::default() };
    let pipeline = gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: Some(&shader.source.path),
        layout: Some(layout),
        vertex: wgpu::VertexState { module: &module, entry_point, compilation_options, buffers: &[] },
        primitive: wgpu::PrimitiveState { topology, ..Default::default() },
        depth_stencil: None,
        multisample: Default::default(),
        fragment: Some(fragment),
        multiview_mask: None,
        cache: None,
    });
    Pipeline::Render { pipeline, vertices }
}
