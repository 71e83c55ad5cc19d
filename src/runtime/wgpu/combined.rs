//! Gives each combined image and sampler in SPIR-V, such as GLSL's `sampler2D`, a separate sampler, since wgpu has
//! no combined ones. A function that is passed such an image is passed its sampler too.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::spirv::{Writer, instructions, parts};

/// Added to a combined sampler's binding to give the binding of the sampler that is split off.
pub const SAMPLER_OFFSET: u32 = 500;

const BINDING: u32 = Decoration::Binding as u32;
const DESCRIPTOR_SET: u32 = Decoration::DescriptorSet as u32;
const UNIFORM_CONSTANT: u32 = StorageClass::UniformConstant as u32;

pub fn with_separate_samplers(words: &[u32]) -> Vec<u32> {
    let mut out = Writer::after(words);
    let [sampler_type, sampler_pointer] = [out.fresh(), out.fresh()];
    let (mut combined_types, mut pointer_types) = (HashSet::new(), HashSet::new());
    // By the id of each variable and parameter that points to a combined one.
    let mut samplers = HashMap::new();
    for instruction in instructions(words) {
        match parts(instruction) {
            (Op::TypeSampledImage, &[id, _]) => _ = combined_types.insert(id),
            (Op::TypePointer, &[id, _, to]) if combined_types.contains(&to) => _ = pointer_types.insert(id),
            (Op::Variable, &[of, id, UNIFORM_CONSTANT]) | (Op::FunctionParameter, &[of, id])
                if pointer_types.contains(&of) =>
            {
                samplers.insert(id, out.fresh());
            }
            _ => {}
        }
    }
    if samplers.is_empty() {
        return words.to_vec();
    }

    let mut has_the_types = false;
    for instruction in instructions(words) {
        let (op, operands) = parts(instruction);
        let sampler_of = |index: usize| samplers.get(operands.get(index)?).copied();
        match (op, operands, sampler_of(2)) {
            (Op::Load, &[of, id, pointer, ..], Some(sampler)) => {
                let image = out.value(Op::Load, of, &[pointer]);
                let sampler = out.value(Op::Load, sampler_type, &[sampler]);
                out.emit(Op::SampledImage, &[&[of, id, image, sampler]]);
            }
            (Op::TypeFunction, &[id, result, ref parameters @ ..], _) => {
                let added = |of: &u32| pointer_types.contains(of).then_some(sampler_pointer);
                out.emit(op, &[&[id, result], &each_followed_by(parameters, added)]);
            }
            (Op::FunctionCall, &[of, id, function, ref arguments @ ..], _) => {
                let added = |argument: &u32| samplers.get(argument).copied();
                out.emit(op, &[&[of, id, function], &each_followed_by(arguments, added)]);
            }
            _ => out.copy(instruction),
        }
        match (op, operands, sampler_of(0), sampler_of(1)) {
            (Op::TypeSampledImage, ..) if !std::mem::replace(&mut has_the_types, true) => {
                out.emit(Op::TypeSampler, &[&[sampler_type]]);
                out.emit(Op::TypePointer, &[&[sampler_pointer, UNIFORM_CONSTANT, sampler_type]]);
            }
            (Op::Name, [_, name @ ..], Some(sampler), _) => out.emit(op, &[&[sampler], &suffixed(name)]),
            (Op::Decorate, &[_, BINDING, slot], Some(sampler), _) => {
                out.emit(op, &[&[sampler, BINDING, slot.wrapping_add(SAMPLER_OFFSET)]])
            }
            (Op::Decorate, &[_, DESCRIPTOR_SET, set], Some(sampler), _) => {
                out.emit(op, &[&[sampler, DESCRIPTOR_SET, set]])
            }
            (Op::Variable, _, _, Some(sampler)) => {
                out.emit(op, &[&[sampler_pointer, sampler, UNIFORM_CONSTANT]])
            }
            (Op::FunctionParameter, _, _, Some(sampler)) => out.emit(op, &[&[sampler_pointer, sampler]]),
            _ => {}
        }
    }
    out.words()
}

fn each_followed_by(ids: &[u32], added: impl Fn(&u32) -> Option<u32>) -> Vec<u32> {
    ids.iter().flat_map(|id| [Some(*id), added(id)]).flatten().collect()
}

/// Appends `_sampler` to a string, which SPIR-V packs into words and ends with a zero byte.
fn suffixed(name: &[u32]) -> Vec<u32> {
    let letters = name.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    let mut bytes: Vec<u8> = letters.chain(*b"_sampler\0").collect();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}
