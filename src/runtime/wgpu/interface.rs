//! Describes a shader's entry points, arrays and values in the terms that all languages share.

use wgpu::naga::valid::GlobalUse;
use wgpu::naga::{self, AddressSpace, ArraySize, BuiltIn, Handle, ImageClass, Scalar, ScalarKind, TypeInner};

use super::combined::SAMPLER_OFFSET;
use super::source::Language;
use super::{Shader, drawing, mpv, texels, values};
use crate::data::{DType, PixelKind};
use crate::runtime::launch::interface::{Entry, Field, Form, Interface, Resource};

/// A buffer's elements: their kind, their number if it is fixed, and whether they are atomic.
pub fn elements(module: &naga::Module, of: Handle<naga::Type>) -> Option<(PixelKind, Option<u32>, bool)> {
    let kind = |scalar: Scalar, channels| {
        let dtype = match (scalar.kind, scalar.width) {
            (ScalarKind::Float, 2) => DType::F16,
            (ScalarKind::Float, 4) => DType::F32,
            (ScalarKind::Uint, 4) => DType::U32,
            (ScalarKind::Sint, 4) => DType::I32,
            _ => return None,
        };
        Some(PixelKind { dtype, channels })
    };
    match module.types[of].inner {
        TypeInner::Scalar(scalar) => Some((kind(scalar, 1)?, Some(1), false)),
        TypeInner::Atomic(scalar) => Some((kind(scalar, 1)?, Some(1), true)),
        TypeInner::Vector { size, scalar } => Some((kind(scalar, size as usize)?, Some(1), false)),
        TypeInner::Struct { ref members, .. } if members.len() == 1 => elements(module, members[0].ty),
        TypeInner::Array { base, size, .. } => {
            let (kind, inner, is_atomic) = elements(module, base)?;
            let outer = if let ArraySize::Constant(length) = size { Some(length.get()) } else { None };
            Some((kind, outer.zip(inner).map(|(outer, inner)| outer.saturating_mul(inner)), is_atomic))
        }
        _ => None,
    }
}

pub fn of(shader: &Shader) -> Interface {
    let module = &shader.module;
    if let Some(user_shader) = &shader.source.user_shader {
        let (channels, scale) = mpv::likely_job(user_shader);
        return Interface { scale, ..of_a_filter(&["image"], channels) };
    }
    if shader.source.language == Language::Shadertoy {
        let count =
            (1..=4).rfind(|count| shader.text.contains(&format!("iChannel{}", count - 1))).unwrap_or(1);
        return of_a_filter(&["image", "image2", "image3", "image4"][..count], 4);
    }
    if shader.source.language == Language::Libretro {
        return of_a_filter(&["image"], 4);
    }
    let describe = |entry: &naga::EntryPoint| Entry {
        name: entry.name.clone(),
        group: entry.workgroup_size,
        is_flat: is_flat(shader, entry),
    };
    let mut interface = Interface {
        entries: shader.entries().map(|(_, entry)| describe(entry)).collect(),
        has_passes: !shader.header.passes.is_empty(),
        has_branches: shader.text.is_empty() || shader.text.contains("if"),
        ..Interface::default()
    };
    for (handle, variable) in module.global_variables.iter() {
        let usages: Vec<GlobalUse> =
            shader.entries().map(|(index, _)| shader.info.get_entry_point(index)[handle]).collect();
        let users: Vec<usize> = (0..usages.len()).filter(|&entry| !usages[entry].is_empty()).collect();
        let is_written = usages.iter().any(|usage| usage.intersects(GlobalUse::WRITE | GlobalUse::ATOMIC));
        if users.is_empty() {
            continue;
        }
        if values::may_hold_values(shader, variable) && !is_written {
            let read = values::fields(shader, variable)
                .into_iter()
                .filter(|field| field.is_read(shader, handle) && field.name != values::FIRST_GROUP_Y)
                .filter(|field| field.initial_terms(shader).is_none());
            interface.fields.extend(read.map(|field| Field {
                key: field.keys[0].replace("gl_DefaultUniformBlock.", ""),
                is_float: field.slots.iter().all(|(_, scalar)| scalar.kind == ScalarKind::Float),
                count: field.slots.len(),
                columns: field.columns,
                name: field.name,
            }));
            continue;
        }
        let (form, kind) = match (variable.space, &module.types[variable.ty].inner) {
            (AddressSpace::Storage { .. }, _) => match elements(module, variable.ty) {
                Some((kind, length, is_atomic)) => (Form::Buffer { length, is_atomic }, Some(kind)),
                None => (Form::Buffer { length: None, is_atomic: false }, None),
            },
            (_, TypeInner::Image { class: ImageClass::Storage { format, .. }, .. }) => {
                let format = texels::of_storage(*format).filter(|_| !shader.leaves_open(*format));
                (Form::Texture { format: format.map(texels::name) }, format.and_then(texels::kind))
            }
            (_, TypeInner::Image { .. }) => (Form::Texture { format: None }, None),
            // A sampler at a higher binding was added by `spirv.rs`, and is not the user's to bind.
            (_, TypeInner::Sampler { .. })
                if variable.binding.is_some_and(|place| place.binding < SAMPLER_OFFSET) =>
            {
                (Form::Sampler, None)
            }
            _ => continue,
        };
        let name = shader.names(variable).remove(0);
        let mut lines = shader.header.scratch.iter().chain(&shader.header.textures);
        let is_scratch = lines.any(|line| name.strip_suffix("_store").unwrap_or(&name) == line.name);
        interface.resources.push(Resource { name, form, kind, is_written, is_scratch, users });
    }
    let fragments = shader
        .entries()
        .map(|(_, entry)| entry)
        .enumerate()
        .filter(|(_, entry)| entry.stage == naga::ShaderStage::Fragment);
    // Its passes would each need a target, which only the user can name, so only the last is described.
    if let Some((user, entry)) = fragments.last() {
        interface.resources.extend(drawing::outputs(module, &entry.function).iter().map(|slot| {
            let dtype = match slot.kind {
                ScalarKind::Uint => DType::U32,
                ScalarKind::Sint => DType::I32,
                _ if slot.components == 4 => DType::U8,
                _ => DType::F32,
            };
            picture(&slot.names()[0], PixelKind { dtype, channels: slot.components }, true, user)
        }));
    }
    interface
}

fn picture(name: &str, kind: PixelKind, is_written: bool, user: usize) -> Resource {
    let form = Form::Texture { format: None };
    Resource { name: name.into(), form, kind: Some(kind), is_written, is_scratch: false, users: vec![user] }
}

/// For a shader whose host gives it pictures of bytes, and takes one back.
fn of_a_filter(inputs: &[&str], channels: usize) -> Interface {
    let kind = PixelKind { dtype: DType::U8, channels };
    let inputs = inputs.iter().map(|name| picture(name, kind, false, 0));
    let resources = inputs.chain([picture("result", kind, true, 0)]).collect();
    Interface { resources, has_names_only: true, ..Interface::default() }
}

/// Whether the entry point's workgroup is one row, and the shader never asks for an invocation's y.
pub fn is_flat(shader: &Shader, entry: &naga::EntryPoint) -> bool {
    let is_id = |argument: &&naga::FunctionArgument| {
        argument.binding == Some(naga::Binding::BuiltIn(BuiltIn::GlobalInvocationId))
    };
    let ids = entry.function.arguments.iter().filter(is_id).filter_map(|argument| argument.name.as_deref());
    let says = |suffix: &str| {
        ids.clone().chain(["gl_GlobalInvocationID"]).any(|id| shader.text.contains(&format!("{id}{suffix}")))
    };
    entry.workgroup_size[1..] == [1, 1] && says(".x") && !says(".y") && !says(".xy")
}
