//! Joins a vertex shader and a fragment shader, which glslang compiles apart, into one SPIR-V module.

use std::collections::{HashMap, HashSet};

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass};

use crate::error::{Result, invalid};

/// Added to the vertex shader's bindings, since each stage has numbered its own from 0.
const VERTEX_BINDINGS: u32 = 400;

/// OpenGL pairs the stages' variables `by_name`, and Vulkan by their locations.
pub fn linked(vertex: &[u32], fragment: &[u32], by_name: bool) -> Result<Vec<u32>> {
    let load = |words| {
        rspirv::dr::load_words(words).map_err(|cause| invalid!("its stages cannot be joined: {cause}"))
    };
    let (mut vertex, mut whole) = (load(vertex)?, load(fragment)?);
    drop_unread_inputs(&mut whole);
    if by_name {
        pair_by_name(&mut vertex, &mut whole);
    }
    for (_, binding) in decorated(&mut vertex.annotations, Decoration::Binding) {
        *binding += VERTEX_BINDINGS;
    }

    let bound = |module: &Module| module.header.as_ref().map_or(0, |header| header.bound);
    let (shift, added) = (bound(&whole), bound(&vertex));
    // naga takes only one import of GLSL's own functions, and one `void`.
    let is_single = |line: &Instruction| matches!(line.class.opcode, Op::ExtInstImport | Op::TypeVoid);
    let singles = |module: &Module| {
        Vec::from_iter(
            module.global_inst_iter().filter(|line| is_single(line)).filter_map(|line| line.result_id),
        )
    };
    let shared: HashMap<u32, u32> = singles(&vertex).into_iter().zip(singles(&whole)).collect();
    vertex.types_global_values.retain(|line| !is_single(line));
    for Instruction { result_id, result_type, operands, .. } in vertex.all_inst_iter_mut() {
        let used = operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        for id in result_id.iter_mut().chain(result_type).chain(used) {
            *id = shared.get(id).copied().unwrap_or(*id + shift);
        }
    }
    whole.header.iter_mut().for_each(|header| header.bound += added);
    whole.entry_points.extend(vertex.entry_points);
    whole.debug_names.extend(vertex.debug_names);
    whole.annotations.extend(vertex.annotations);
    whole.types_global_values.extend(vertex.types_global_values);
    whole.functions.extend(vertex.functions);
    Ok(whole.assemble())
}

/// The vertex shader need not give those.
fn drop_unread_inputs(fragment: &mut Module) {
    let code = fragment.functions.iter().flat_map(|function| function.all_inst_iter());
    let read: HashSet<u32> = code.flat_map(|line| &line.operands).filter_map(Operand::id_ref_any).collect();
    let inputs = variables(fragment, StorageClass::Input);
    let is_unread = |id: u32| inputs.contains_key(&id) && !read.contains(&id);
    for entry in &mut fragment.entry_points {
        entry.operands.retain(|operand| !operand.id_ref_any().is_some_and(is_unread));
    }
}

fn pair_by_name(vertex: &mut Module, fragment: &mut Module) {
    let (outputs, inputs) =
        (variables(vertex, StorageClass::Output), variables(fragment, StorageClass::Input));
    let wanted: HashMap<&String, u32> = decorated(&mut fragment.annotations, Decoration::Location)
        .filter_map(|(id, location)| Some((inputs.get(&id)?, *location)))
        .collect();
    let mut free = wanted.values().max().map_or(0, |last| last + 1)..;
    for (id, location) in decorated(&mut vertex.annotations, Decoration::Location) {
        let paired = outputs.get(&id).and_then(|name| wanted.get(name).copied());
        *location = paired.or_else(|| free.next()).unwrap_or_default();
    }
}

/// The names of the variables of one class, by their ids.
fn variables(module: &Module, class: StorageClass) -> HashMap<u32, String> {
    let is_one = |id: u32| {
        let mut declared = module.types_global_values.iter();
        declared.any(|line| line.result_id == Some(id) && line.operands.first() == Some(&class.into()))
    };
    let named = module.debug_names.iter().filter_map(|line| match &line.operands[..] {
        [Operand::IdRef(id), Operand::LiteralString(name)] if is_one(*id) => Some((*id, name.clone())),
        _ => None,
    });
    named.collect()
}

/// Each id that has this decoration, with its number.
fn decorated(annotations: &mut [Instruction], kind: Decoration) -> impl Iterator<Item = (u32, &mut u32)> {
    annotations.iter_mut().filter_map(move |line| match &mut line.operands[..] {
        [Operand::IdRef(id), Operand::Decoration(found), Operand::LiteralBit32(number)] if *found == kind => {
            Some((*id, number))
        }
        _ => None,
    })
}
