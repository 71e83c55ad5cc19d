//! Makes the changes that SPIR-V needs before naga reads it: combined image samplers are split, and each storage
//! image gets a format.
//!
//! A SPIR-V module is a header and a list of instructions. An instruction's first word holds its length in
//! the high half and its opcode in the low half. The numbers below are those of the specification.

use std::collections::HashMap;

use wgpu::naga::StorageFormat;

const MAGIC: u32 = 0x0723_0203;
pub const HEADER_WORDS: usize = 5;
/// Where in the header the first unused id stands.
pub const BOUND: usize = 3;

const NAME: u32 = 5;
const TYPE_INT: u32 = 21;
const TYPE_IMAGE: u32 = 25;
const TYPE_SAMPLER: u32 = 26;
const TYPE_SAMPLED_IMAGE: u32 = 27;
const TYPE_POINTER: u32 = 32;
const VARIABLE: u32 = 59;
const LOAD: u32 = 61;
const DECORATE: u32 = 71;
const SAMPLED_IMAGE: u32 = 86;
const BINDING: u32 = 33;
const DESCRIPTOR_SET: u32 = 34;
const UNIFORM_CONSTANT: u32 = 0;

/// Added to a combined sampler's binding to give the binding of the sampler that is split off.
pub const SAMPLER_OFFSET: u32 = 500;

/// What stands for the format of an image of floats, of unsigned and of signed integers that declares none, until it is
/// bound. Each has its number in SPIR-V. No array can have one of them.
pub const STAND_IN_FORMATS: [(StorageFormat, u32); 3] =
    [(StorageFormat::Rgba8Snorm, 5), (StorageFormat::Rgb10a2Uint, 34), (StorageFormat::Rgba8Sint, 23)];

/// Returns `None` unless the bytes are SPIR-V, in either byte order, and end with a whole instruction.
pub fn words(bytes: &[u8]) -> Option<Vec<u32>> {
    let (chunks, []) = bytes.as_chunks() else { return None };
    let read = [u32::from_le_bytes, u32::from_be_bytes]
        .into_iter()
        .find(|read| chunks.first().is_some_and(|&first| read(first) == MAGIC))?;
    let words: Vec<u32> = chunks.iter().map(|&chunk| read(chunk)).collect();
    (HEADER_WORDS + instructions(&words).map(<[u32]>::len).sum::<usize>() == words.len()).then_some(words)
}

pub fn instructions(words: &[u32]) -> impl Iterator<Item = &[u32]> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        rest.split_off(..(*rest.first()? >> 16) as usize).filter(|taken| !taken.is_empty())
    })
}

pub fn parts(instruction: &[u32]) -> (u32, &[u32]) {
    (instruction[0] & 0xffff, &instruction[1..])
}

/// The type of the elements, if this declares a storage image without a format.
fn without_a_format(instruction: &[u32]) -> Option<u32> {
    if let (TYPE_IMAGE, &[_, element, _, _, _, _, 2, 0, ..]) = parts(instruction) {
        Some(element)
    } else {
        None
    }
}

pub fn lacks_formats(words: &[u32]) -> bool {
    instructions(words).any(|instruction| without_a_format(instruction).is_some())
}

/// Gives each such image one of the [`STAND_IN_FORMATS`].
pub fn with_formats(words: &[u32]) -> Vec<u32> {
    let mut signs = HashMap::new();
    let mut out = words[..HEADER_WORDS].to_vec();
    for instruction in instructions(words) {
        let start = out.len();
        out.extend(instruction);
        if let (TYPE_INT, &[id, _, sign]) = parts(instruction) {
            signs.insert(id, sign);
        } else if let Some(element) = without_a_format(instruction) {
            out[start + 8] =
                STAND_IN_FORMATS[signs.get(&element).map_or(0, |&sign| 1 + usize::from(sign != 0))].1;
        }
    }
    out
}

/// Gives each combined image and sampler, such as GLSL's `sampler2D`, a separate sampler, since wgpu has
/// no combined ones. An image that is passed to a function is sampled there with the first new sampler.
pub fn with_separate_samplers(words: &[u32]) -> Vec<u32> {
    let mut next_id = words[BOUND];
    let mut fresh = || {
        next_id = next_id.wrapping_add(1);
        next_id.wrapping_sub(1)
    };
    let [sampler_type, sampler_pointer] = [fresh(), fresh()];
    let mut combined_types = Vec::new();
    let mut samplers = HashMap::new();
    let mut first_sampler = None;
    for instruction in instructions(words) {
        match parts(instruction) {
            (TYPE_SAMPLED_IMAGE, &[id, _]) => combined_types.push(id),
            (TYPE_POINTER, &[id, _, to]) if combined_types.contains(&to) => combined_types.push(id),
            (VARIABLE, &[of, id, UNIFORM_CONSTANT]) if combined_types.contains(&of) => {
                first_sampler.get_or_insert(*samplers.entry(id).or_insert_with(&mut fresh));
            }
            _ => {}
        }
    }
    let Some(first_sampler) = first_sampler else { return words.to_vec() };

    let mut out = words[..HEADER_WORDS].to_vec();
    let mut emit = |opcode: u32, operands: &[u32]| {
        out.push((operands.len() as u32 + 1) << 16 | opcode);
        out.extend(operands);
    };
    for instruction in instructions(words) {
        let (opcode, operands) = parts(instruction);
        let sampler_of = |index: usize| samplers.get(operands.get(index)?).copied();
        if let (LOAD, &[of, id, pointer, ..]) = (opcode, operands)
            && combined_types.contains(&of)
        {
            let [image, sampler] = [fresh(), fresh()];
            emit(LOAD, &[of, image, pointer]);
            emit(LOAD, &[sampler_type, sampler, sampler_of(2).unwrap_or(first_sampler)]);
            emit(SAMPLED_IMAGE, &[of, id, image, sampler]);
            continue;
        }
        emit(opcode, operands);
        match (opcode, operands, sampler_of(0), sampler_of(1)) {
            (NAME, [_, name @ ..], Some(sampler), _) => {
                emit(NAME, &[&[sampler], &suffixed(name)[..]].concat())
            }
            (DECORATE, &[_, BINDING, slot], Some(sampler), _) => {
                emit(DECORATE, &[sampler, BINDING, slot.wrapping_add(SAMPLER_OFFSET)])
            }
            (DECORATE, &[_, DESCRIPTOR_SET, set], Some(sampler), _) => {
                emit(DECORATE, &[sampler, DESCRIPTOR_SET, set])
            }
            (VARIABLE, _, _, Some(sampler)) => {
                if sampler == first_sampler {
                    emit(TYPE_SAMPLER, &[sampler_type]);
                    emit(TYPE_POINTER, &[sampler_pointer, UNIFORM_CONSTANT, sampler_type]);
                }
                emit(VARIABLE, &[sampler_pointer, sampler, UNIFORM_CONSTANT]);
            }
            _ => {}
        }
    }
    out[BOUND] = fresh();
    out
}

/// Appends `_sampler` to a string, which SPIR-V packs into words and ends with a zero byte.
fn suffixed(name: &[u32]) -> Vec<u32> {
    let letters = name.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    let mut bytes: Vec<u8> = letters.chain(*b"_sampler\0").collect();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}
