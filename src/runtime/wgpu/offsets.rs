//! Moves the texel offsets that naga would drop without a word into their coordinates.
//!
//! naga keeps only a constant offset of a sample or a gather. It skips any offset of a fetch, one that is worked out
//! as the shader runs, and the four of `textureGatherOffsets`.

use std::collections::HashMap;

use rspirv::spirv::{GlslStd450Op, ImageOperands, Op};

use super::spirv::{BOUND, HEADER_WORDS, instructions, parts};
use crate::error::{Result, invalid};

/// A gather's first texel is the one whose centre is last before the point. GPUs round the point to a 256th of a texel.
const TO_THE_FIRST_TEXEL: f32 = 1.0 / 512.0 - 0.5;

/// An instruction that reads a texture at an offset, taken apart.
struct Read {
    op: Op,
    result_type: u32,
    result: u32,
    texture: u32,
    coordinate: u32,
    /// The operands after the coordinate, without the offset.
    rest: Vec<u32>,
    kind: ImageOperands,
    offset: u32,
}

impl Read {
    /// Nothing unless naga would drop its offset.
    fn of(instruction: &[u32]) -> Option<Self> {
        let (opcode, &[result_type, result, texture, coordinate, ref rest @ ..]) = parts(instruction) else {
            return None;
        };
        let reads = Op::ImageSampleImplicitLod as u32..=Op::ImageRead as u32;
        let op = Op::from_u32(opcode).filter(|_| reads.contains(&opcode))?;
        let has_a_further_operand = op == Op::ImageGather || format!("{op:?}").contains("Dref");
        let mask_at = usize::from(has_a_further_operand);
        let mask = ImageOperands::from_bits_truncate(*rest.get(mask_at)?);
        let mut dropped = ImageOperands::OFFSET | ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS;
        dropped.set(ImageOperands::CONST_OFFSET, matches!(op, Op::ImageFetch | Op::ImageRead));
        let kind = (mask & dropped).iter().next()?;
        let words_before = [(ImageOperands::BIAS, 1), (ImageOperands::LOD, 1), (ImageOperands::GRAD, 2)];
        let earlier = words_before.iter().filter(|(operand, _)| mask.contains(*operand));
        let offset_at = mask_at + 1 + earlier.map(|(_, words)| words).sum::<usize>();
        let offset = *rest.get(offset_at)?;
        let mut rest = rest.to_vec();
        rest.remove(offset_at);
        rest[mask_at] = (mask - kind).bits();
        Some(Self { op, result_type, result, texture, coordinate, rest, kind, offset })
    }
}

#[derive(Default)]
struct Writer {
    out: Vec<u32>,
    next_id: u32,
    /// The id of GLSL's own functions, if the module has imported them.
    library: Option<u32>,
    /// The image of each combination of an image and a sampler.
    images: HashMap<u32, u32>,
    ivec2: u32,
    vec2: u32,
    to_the_first_texel: u32,
    ones: u32,
}

pub fn in_the_coordinates(words: &[u32]) -> Result<Vec<u32>> {
    if instructions(words).all(|instruction| Read::of(instruction).is_none()) {
        return Ok(words.to_vec());
    }
    let mut writer =
        Writer { out: words[..HEADER_WORDS].to_vec(), next_id: words[BOUND], ..Writer::default() };
    for instruction in instructions(words) {
        let (opcode, operands) = parts(instruction);
        match (Op::from_u32(opcode), operands) {
            (Some(Op::ExtInstImport), &[id, start, ..]) if start.to_le_bytes() == *b"GLSL" => {
                writer.library = Some(id)
            }
            (Some(Op::SampledImage), &[_, id, image, _]) => drop(writer.images.insert(id, image)),
            (Some(Op::Function), _) if writer.vec2 == 0 => writer.declare(),
            _ => {}
        }
        match Read::of(instruction) {
            Some(read) => writer.rewrite(&read).ok_or_else(|| {
                invalid!(
                    "its `{:?}` has a kind of offset that is not supported; add it to the coordinate",
                    read.op
                )
            })?,
            None => writer.out.extend(instruction),
        }
    }
    writer.out[BOUND] = writer.next_id;
    Ok(writer.out)
}

impl Writer {
    fn fresh(&mut self) -> u32 {
        self.next_id = self.next_id.wrapping_add(1);
        self.next_id.wrapping_sub(1)
    }

    fn emit(&mut self, op: Op, operands: &[&[u32]]) {
        let operands = operands.concat();
        self.out.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.out.extend(operands);
    }

    fn new_type(&mut self, op: Op, operands: &[u32]) -> u32 {
        let id = self.fresh();
        self.emit(op, &[&[id], operands]);
        id
    }

    fn value(&mut self, op: Op, of_type: u32, operands: &[u32]) -> u32 {
        let id = self.fresh();
        self.emit(op, &[&[of_type, id], operands]);
        id
    }

    /// The module may have these types already, which naga does not mind.
    fn declare(&mut self) {
        let [int, float] = [self.new_type(Op::TypeInt, &[32, 1]), self.new_type(Op::TypeFloat, &[32])];
        [self.ivec2, self.vec2] = [int, float].map(|scalar| self.new_type(Op::TypeVector, &[scalar, 2]));
        [self.to_the_first_texel, self.ones] = [TO_THE_FIRST_TEXEL, 1.0].map(|number| {
            let scalar = self.value(Op::Constant, float, &[number.to_bits()]);
            self.value(Op::ConstantComposite, self.vec2, &[scalar, scalar])
        });
    }

    fn rewrite(&mut self, read: &Read) -> Option<()> {
        let Read { op, result_type, result, texture, ref rest, .. } = *read;
        if read.kind.intersects(ImageOperands::OFFSET | ImageOperands::CONST_OFFSET) {
            let moved = self.moved(read, read.offset)?;
            self.emit(op, &[&[result_type, result, texture, moved], rest]);
            return Some(());
        }
        // Each of the four values is the first texel of a gather of its own, which gives that last.
        let mut gathers = Vec::new();
        for index in 0..4 {
            let offset = self.value(Op::CompositeExtract, self.ivec2, &[read.offset, index]);
            let moved = self.moved(read, offset)?;
            gathers.push(self.value(op, result_type, &[&[texture, moved], &rest[..]].concat()));
        }
        let [first, second] = [0, 2].map(|at| {
            self.value(Op::VectorShuffle, result_type, &[gathers[at], gathers[at + 1], 3, 7, 3, 7])
        });
        self.emit(Op::VectorShuffle, &[&[result_type, result, first, second, 0, 1, 4, 5]]);
        Some(())
    }

    /// The coordinate that reads what this `offset` would.
    fn moved(&mut self, read: &Read, offset: u32) -> Option<u32> {
        let Self { ivec2, vec2, .. } = *self;
        if matches!(read.op, Op::ImageFetch | Op::ImageRead) {
            return Some(self.value(Op::IAdd, ivec2, &[read.coordinate, offset]));
        }
        // A texture has one level, so its size is that of whichever is sampled.
        let size = self.value(Op::ImageQuerySize, ivec2, &[*self.images.get(&read.texture)?]);
        let [size, offset] = [size, offset].map(|whole| self.value(Op::ConvertSToF, vec2, &[whole]));
        match read.op {
            Op::ImageSampleImplicitLod | Op::ImageSampleExplicitLod => {
                let step = self.value(Op::FDiv, vec2, &[offset, size]);
                Some(self.value(Op::FAdd, vec2, &[read.coordinate, step]))
            }
            // It goes to the corner between its four texels, where no rounding can choose others.
            Op::ImageGather => {
                let point = self.value(Op::FMul, vec2, &[read.coordinate, size]);
                let point = self.value(Op::FAdd, vec2, &[point, self.to_the_first_texel]);
                let first =
                    self.value(Op::ExtInst, vec2, &[self.library?, GlslStd450Op::Floor as u32, point]);
                let corner = self.value(Op::FAdd, vec2, &[first, self.ones]);
                let corner = self.value(Op::FAdd, vec2, &[corner, offset]);
                Some(self.value(Op::FDiv, vec2, &[corner, size]))
            }
            _ => None,
        }
    }
}
