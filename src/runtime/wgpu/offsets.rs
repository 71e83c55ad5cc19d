//! Moves the texel offsets that naga would drop without a word into their coordinates.
//!
//! naga keeps only a constant offset of a sample or a gather. It skips any offset of a fetch, one that is worked out
//! as the shader runs, and the four of `textureGatherOffsets`.

use std::collections::HashMap;

use rspirv::spirv::{GlslStd450Op, ImageOperands, Op};

use super::spirv::{Writer, instructions, library, parts};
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
        let (op, &[result_type, result, texture, coordinate, ref rest @ ..]) = parts(instruction) else {
            return None;
        };
        if !(Op::ImageSampleImplicitLod..=Op::ImageRead).contains(&op) {
            return None;
        }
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

/// The types and constants that the new instructions use. The module may have them already, which naga does not mind.
#[derive(Clone, Copy)]
struct Declared {
    ivec2: u32,
    vec2: u32,
    to_the_first_texel: u32,
    ones: u32,
}

impl Declared {
    fn in_module(out: &mut Writer) -> Self {
        let [int, float] = [out.new_type(Op::TypeInt, &[32, 1]), out.new_type(Op::TypeFloat, &[32])];
        let [ivec2, vec2] = [int, float].map(|scalar| out.new_type(Op::TypeVector, &[scalar, 2]));
        let [to_the_first_texel, ones] = [TO_THE_FIRST_TEXEL, 1.0].map(|number| {
            let scalar = out.value(Op::Constant, float, &[number.to_bits()]);
            out.value(Op::ConstantComposite, vec2, &[scalar, scalar])
        });
        Self { ivec2, vec2, to_the_first_texel, ones }
    }
}

struct Mover {
    out: Writer,
    library: Option<u32>,
    /// The image of each combination of an image and a sampler.
    images: HashMap<u32, u32>,
    /// Nothing before the first function.
    declared: Option<Declared>,
}

pub fn in_the_coordinates(words: &[u32]) -> Result<Vec<u32>> {
    if instructions(words).all(|instruction| Read::of(instruction).is_none()) {
        return Ok(words.to_vec());
    }
    let mut mover =
        Mover { out: Writer::after(words), library: library(words), images: HashMap::new(), declared: None };
    for instruction in instructions(words) {
        match parts(instruction) {
            (Op::SampledImage, &[_, id, image, _]) => _ = mover.images.insert(id, image),
            (Op::Function, _) if mover.declared.is_none() => {
                mover.declared = Some(Declared::in_module(&mut mover.out))
            }
            _ => {}
        }
        match Read::of(instruction) {
            Some(read) => mover.rewrite(&read).ok_or_else(|| {
                invalid!(
                    "its `{:?}` has a kind of offset that is not supported; add it to the coordinate",
                    read.op
                )
            })?,
            None => mover.out.copy(instruction),
        }
    }
    Ok(mover.out.words())
}

impl Mover {
    fn rewrite(&mut self, read: &Read) -> Option<()> {
        let Read { op, result_type, result, texture, ref rest, .. } = *read;
        if read.kind.intersects(ImageOperands::OFFSET | ImageOperands::CONST_OFFSET) {
            let moved = self.moved(read, read.offset)?;
            self.out.emit(op, &[&[result_type, result, texture, moved], rest]);
            return Some(());
        }
        // Each of the four values is the first texel of a gather of its own, which gives that last.
        let mut gathers = Vec::new();
        for index in 0..4 {
            let offset = self.out.value(Op::CompositeExtract, self.declared?.ivec2, &[read.offset, index]);
            let moved = self.moved(read, offset)?;
            gathers.push(self.out.value(op, result_type, &[&[texture, moved], &rest[..]].concat()));
        }
        let [first, second] = [0, 2].map(|at| {
            self.out.value(Op::VectorShuffle, result_type, &[gathers[at], gathers[at + 1], 3, 7, 3, 7])
        });
        self.out.emit(Op::VectorShuffle, &[&[result_type, result, first, second, 0, 1, 4, 5]]);
        Some(())
    }

    /// The coordinate that reads what this `offset` would.
    fn moved(&mut self, read: &Read, offset: u32) -> Option<u32> {
        let Declared { ivec2, vec2, to_the_first_texel, ones } = self.declared?;
        if matches!(read.op, Op::ImageFetch | Op::ImageRead) {
            return Some(self.out.value(Op::IAdd, ivec2, &[read.coordinate, offset]));
        }
        // A texture has one level, so its size is that of whichever is sampled.
        let size = self.out.value(Op::ImageQuerySize, ivec2, &[*self.images.get(&read.texture)?]);
        let [size, offset] = [size, offset].map(|whole| self.out.value(Op::ConvertSToF, vec2, &[whole]));
        match read.op {
            Op::ImageSampleImplicitLod | Op::ImageSampleExplicitLod => {
                let step = self.out.value(Op::FDiv, vec2, &[offset, size]);
                Some(self.out.value(Op::FAdd, vec2, &[read.coordinate, step]))
            }
            // It goes to the corner between its four texels, where no rounding can choose others.
            Op::ImageGather => {
                let point = self.out.value(Op::FMul, vec2, &[read.coordinate, size]);
                let point = self.out.value(Op::FAdd, vec2, &[point, to_the_first_texel]);
                let first =
                    self.out.value(Op::ExtInst, vec2, &[self.library?, GlslStd450Op::Floor as u32, point]);
                let corner = self.out.value(Op::FAdd, vec2, &[first, ones]);
                let corner = self.out.value(Op::FAdd, vec2, &[corner, offset]);
                Some(self.out.value(Op::FDiv, vec2, &[corner, size]))
            }
            _ => None,
        }
    }
}
