//! Reads and writes SPIR-V's words, and makes the small changes that it needs before naga reads it.
//!
//! A SPIR-V module is a header and a list of instructions. An instruction's first word holds its length in
//! the high half and its opcode in the low half.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{GlslStd450Op, Op};
use wgpu::naga::StorageFormat;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
/// Where in the header the first unused id stands.
const BOUND: usize = 3;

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

/// An opcode that is not known comes as `Nop`.
pub fn parts(instruction: &[u32]) -> (Op, &[u32]) {
    (Op::from_u32(instruction[0] & 0xffff).unwrap_or(Op::Nop), &instruction[1..])
}

/// The id of GLSL's own functions, if the module imports them.
pub fn library(words: &[u32]) -> Option<u32> {
    instructions(words).find_map(|instruction| match parts(instruction) {
        (Op::ExtInstImport, &[id, start, ..]) if start.to_le_bytes() == *b"GLSL" => Some(id),
        _ => None,
    })
}

/// A module that is being written.
pub struct Writer(Vec<u32>);

impl Writer {
    /// It starts with the header of this one.
    pub fn after(words: &[u32]) -> Self {
        Self(words[..HEADER_WORDS].to_vec())
    }

    pub fn fresh(&mut self) -> u32 {
        let id = self.0[BOUND];
        self.0[BOUND] = id.wrapping_add(1);
        id
    }

    pub fn copy(&mut self, instruction: &[u32]) {
        self.0.extend(instruction);
    }

    pub fn emit(&mut self, op: Op, operands: &[&[u32]]) {
        let operands = operands.concat();
        self.0.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.0.extend(operands);
    }

    pub fn new_type(&mut self, op: Op, operands: &[u32]) -> u32 {
        let id = self.fresh();
        self.emit(op, &[&[id], operands]);
        id
    }

    pub fn value(&mut self, op: Op, of_type: u32, operands: &[u32]) -> u32 {
        let id = self.fresh();
        self.emit(op, &[&[of_type, id], operands]);
        id
    }

    pub fn words(self) -> Vec<u32> {
        self.0
    }
}

/// The type of the elements, if this declares a storage image without a format.
fn without_a_format(instruction: &[u32]) -> Option<u32> {
    if let (Op::TypeImage, &[_, element, _, _, _, _, 2, 0, ..]) = parts(instruction) {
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
        if let (Op::TypeInt, &[id, _, sign]) = parts(instruction) {
            signs.insert(id, sign);
        } else if let Some(element) = without_a_format(instruction) {
            out[start + 8] =
                STAND_IN_FORMATS[signs.get(&element).map_or(0, |&sign| 1 + usize::from(sign != 0))].1;
        }
    }
    out
}

/// Writes out each `modf`, since naga lacks the form that stores the whole part through a pointer.
pub fn without_modf(words: &[u32]) -> Vec<u32> {
    let (mut out, library) = (Writer::after(words), library(words));
    for instruction in instructions(words) {
        match parts(instruction) {
            (Op::ExtInst, &[of, id, set, function, number, pointer])
                if Some(set) == library && function == GlslStd450Op::Modf as u32 =>
            {
                let whole = out.value(Op::ExtInst, of, &[set, GlslStd450Op::Trunc as u32, number]);
                out.emit(Op::Store, &[&[pointer, whole]]);
                out.emit(Op::FSub, &[&[of, id, number, whole]]);
            }
            _ => out.copy(instruction),
        }
    }
    out.words()
}

/// Adds an alpha of 1 to each store of three floats, as to HLSL's `RWTexture2D<float3>`, since no storage image has three channels.
pub fn with_alpha_in_stores(words: &[u32]) -> Vec<u32> {
    let [mut floats, mut triple_types, mut triples, mut stored] = <[HashSet<u32>; 4]>::default();
    for instruction in instructions(words) {
        match parts(instruction) {
            (Op::TypeFloat, &[id, 32]) => floats.insert(id),
            (Op::TypeVector, &[id, scalar, 3]) if floats.contains(&scalar) => triple_types.insert(id),
            (Op::ImageWrite, &[_, _, texel, ..]) if triples.contains(&texel) => stored.insert(texel),
            (_, &[of, id, ..]) if triple_types.contains(&of) => triples.insert(id),
            _ => false,
        };
    }
    let (mut out, mut declared) = (Writer::after(words), None);
    for instruction in instructions(words) {
        match (parts(instruction), declared) {
            ((Op::Function, _), None) if !stored.is_empty() => {
                let float = out.new_type(Op::TypeFloat, &[32]);
                let vec4 = out.new_type(Op::TypeVector, &[float, 4]);
                declared = Some((float, vec4, out.value(Op::Constant, float, &[1f32.to_bits()])));
                out.copy(instruction);
            }
            ((Op::ImageWrite, &[image, at, texel, ref rest @ ..]), Some((float, vec4, one)))
                if stored.contains(&texel) =>
            {
                // naga writes invalid code for a constant vector inside another, so it gets single numbers.
                let [r, g, b] =
                    [0, 1, 2].map(|index| out.value(Op::CompositeExtract, float, &[texel, index]));
                let whole = out.value(Op::CompositeConstruct, vec4, &[r, g, b, one]);
                out.emit(Op::ImageWrite, &[&[image, at, whole], rest]);
            }
            _ => out.copy(instruction),
        }
    }
    out.words()
}

pub fn has_an_array_of_images(words: &[u32]) -> bool {
    let mut images = HashSet::new();
    instructions(words).any(|instruction| match parts(instruction) {
        (Op::TypeImage | Op::TypeSampledImage, &[id, ..]) => {
            images.insert(id);
            false
        }
        (Op::TypeArray | Op::TypeRuntimeArray, &[_, element, ..]) => images.contains(&element),
        _ => false,
    })
}
