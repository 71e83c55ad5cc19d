//! The bytes of a uniform or of push constants: which fields they have, and what each gets.

use std::collections::BTreeMap;

use wgpu::naga::{
    self, AddressSpace, ArraySize, Expression, GlobalVariable, Handle, Scalar, ScalarKind, TypeInner,
};

use super::Shader;
use super::program::Stage;
use crate::data::Task;
use crate::error::{Error, Result, invalid};
use crate::runtime::launch::ScalarType;

/// A shader that reads this field lets a long pass be split over submissions.
pub const FIRST_GROUP_Y: &str = "first_group_y";
/// WebGPU's limit for a uniform.
const MAX_BYTES: u32 = 64 << 10;

/// A scalar, a vector, a matrix or an array of them.
pub struct Field {
    pub name: String,
    /// What `set` may call it, the usual way first.
    pub keys: Vec<String>,
    /// The offset and type of each of its numbers. A matrix's go column by column.
    pub slots: Vec<(usize, Scalar)>,
    pub columns: Option<usize>,
    is_array: bool,
    /// Which of the variable's own members it is, or is part of.
    member: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Packed {
    pub bytes: Vec<u8>,
    /// Where [`FIRST_GROUP_Y`] goes.
    pub first_group_y: Option<usize>,
    /// The inputs whose values are among the bytes.
    pub inputs: Vec<String>,
}

/// Whether it holds values. A small storage buffer of plain fields that is only read may too.
pub fn may_hold_values(shader: &Shader, variable: &GlobalVariable) -> bool {
    let types = &shader.module.types;
    let inner = &types[variable.ty].inner;
    let is_plain = |member: &naga::StructMember| {
        matches!(
            types[member.ty].inner,
            TypeInner::Scalar(_) | TypeInner::Vector { .. } | TypeInner::Matrix { .. }
        )
    };
    let is_small = inner.try_size(shader.module.to_ctx()).is_some_and(|bytes| bytes <= MAX_BYTES);
    is_small
        && match (variable.space, inner) {
            (AddressSpace::Uniform | AddressSpace::Immediate, _) => true,
            (AddressSpace::Storage { .. }, TypeInner::Struct { members, .. }) => members.iter().all(is_plain),
            _ => false,
        }
}

pub fn fields(shader: &Shader, variable: &GlobalVariable) -> Vec<Field> {
    let mut fields = Vec::new();
    if may_hold_values(shader, variable) {
        gather(&shader.module, variable.ty, 0, &[], &mut fields);
    }
    let names = shader.names(variable);
    for field in &mut fields {
        let path = std::mem::take(&mut field.name);
        field.name = if path.is_empty() {
            names[0].clone()
        } else {
            path.rsplit('.').next().unwrap_or_default().into()
        };
        field.keys = match path.is_empty() {
            true => names.clone(),
            false => names
                .iter()
                .filter(|name| **name != path)
                .map(|name| format!("{name}.{path}"))
                .chain([path.clone()])
                .collect(),
        };
    }
    fields
}

/// `path` has the index and name of each member that leads to this type.
fn gather(
    module: &naga::Module,
    of: Handle<naga::Type>,
    offset: usize,
    path: &[(u32, String)],
    fields: &mut Vec<Field>,
) {
    let inner = &module.types[of].inner;
    if let TypeInner::Struct { members, .. } = inner {
        for (index, member) in (0..).zip(members) {
            let name = member.name.clone().unwrap_or_else(|| index.to_string());
            gather(
                module,
                member.ty,
                offset + member.offset as usize,
                &[path, &[(index, name)]].concat(),
                fields,
            );
        }
        return;
    }
    fields.push(Field {
        name: path.iter().map(|(_, name)| &name[..]).collect::<Vec<_>>().join("."),
        keys: Vec::new(),
        slots: slots(module, of, offset),
        columns: if let TypeInner::Matrix { columns, .. } = inner { Some(*columns as usize) } else { None },
        is_array: matches!(inner, TypeInner::Array { .. }),
        member: path.first().map_or(0, |(index, _)| *index),
    });
}

fn slots(module: &naga::Module, of: Handle<naga::Type>, offset: usize) -> Vec<(usize, Scalar)> {
    let run = |start: usize, count: usize, scalar: Scalar| {
        (0..count).map(move |index| (start + index * usize::from(scalar.width), scalar))
    };
    match module.types[of].inner {
        TypeInner::Scalar(scalar) => vec![(offset, scalar)],
        TypeInner::Vector { size, scalar } => run(offset, size as usize, scalar).collect(),
        TypeInner::Matrix { columns, rows, scalar } => {
            let column_bytes = (rows as usize).next_power_of_two() * usize::from(scalar.width);
            (0..columns as usize)
                .flat_map(|column| run(offset + column * column_bytes, rows as usize, scalar))
                .collect()
        }
        TypeInner::Array { base, size: ArraySize::Constant(length), stride } => (0..length.get())
            .flat_map(|index| slots(module, base, offset + (index * stride) as usize))
            .collect(),
        TypeInner::Struct { ref members, .. } => members
            .iter()
            .flat_map(|member| slots(module, member.ty, offset + member.offset as usize))
            .collect(),
        _ => Vec::new(),
    }
}

impl Field {
    pub fn is_set_by(&self, key: &str) -> bool {
        self.keys.iter().any(|own| own == key) || self.slot_set_by(key).is_some()
    }

    /// The one number that `KEY.x` or `KEY[2]` names.
    fn slot_set_by(&self, key: &str) -> Option<usize> {
        let suffix = self.keys.iter().find_map(|own| key.strip_prefix(own))?;
        let lettered = [".x", ".y", ".z", ".w"].iter().position(|letter| *letter == suffix);
        lettered
            .or_else(|| suffix.strip_prefix('[')?.strip_suffix(']')?.parse().ok())
            .filter(|&slot| slot < self.slots.len())
    }

    /// Padding, and whatever else the shader never reads, needs no value.
    pub fn is_read(&self, shader: &Shader, variable: Handle<GlobalVariable>) -> bool {
        let module = &shader.module;
        let is_struct =
            matches!(module.types[module.global_variables[variable].ty].inner, TypeInner::Struct { .. });
        let mut functions = module
            .functions
            .iter()
            .map(|(_, function)| function)
            .chain(module.entry_points.iter().map(|entry| &entry.function));
        !is_struct
            || functions.any(|function| {
                let is_own = |base| function.expressions[base] == Expression::GlobalVariable(variable);
                function.expressions.iter().any(|(_, expression)| match *expression {
                    Expression::AccessIndex { base, index } => is_own(base) && index == self.member,
                    Expression::Load { pointer } => {
                        is_own(pointer) && !self.name.starts_with('_') && !self.name.contains("pad")
                    }
                    _ => false,
                })
            })
    }

    /// Nothing if neither `terms` nor its name gives it any.
    fn numbers(
        &self,
        terms: Option<&[String]>,
        task: &Task,
        names: &BTreeMap<String, f64>,
        packed: &mut Packed,
    ) -> Result<Option<Vec<f64>>> {
        let own_name = std::slice::from_ref(&self.name);
        let is_known = task.job.inputs.contains_key(&self.name)
            || (names.contains_key(&self.name) && self.slots.len() == 1);
        let Some(terms) = terms.or(is_known.then_some(own_name)) else { return Ok(None) };
        let mut numbers = Vec::new();
        for term in terms {
            if let Some(array) = task.job.inputs.get(term) {
                numbers.extend(array.numbers().take(self.slots.len() + 1));
                packed.inputs.push(term.clone());
            } else if terms == own_name && is_known {
                numbers.push(names[term]);
            } else {
                numbers.push(self.number(numbers.len(), term, names)?);
            }
        }
        match numbers[..] {
            [all] if !self.is_array && self.columns.is_none() => Ok(Some(vec![all; self.slots.len()])),
            _ if numbers.len() == self.slots.len() || (self.is_array && numbers.len() < self.slots.len()) => {
                Ok(Some(numbers))
            }
            _ => Err(invalid!(
                "it holds {} numbers, and is given {}",
                self.slots.len(),
                if numbers.len() > self.slots.len() { "more" } else { "fewer" }
            )),
        }
    }

    fn number(&self, slot: usize, term: &str, names: &BTreeMap<String, f64>) -> Result<f64> {
        scalar_type(self.slots.get(slot).map_or(Scalar::F64, |&(_, scalar)| scalar)).evaluate(term, names)
    }

    fn write(&self, slot: usize, value: f64, bytes: &mut [u8]) -> Result<()> {
        let (offset, scalar) = self.slots[slot];
        let encoded =
            scalar_type(scalar).encode(value).map_err(|cause| invalid!("{}: {cause}", self.name))?;
        bytes[offset..][..encoded.len()].copy_from_slice(&encoded);
        Ok(())
    }
}

pub fn scalar_type(Scalar { kind, width }: Scalar) -> ScalarType {
    ScalarType {
        is_float: kind == ScalarKind::Float,
        is_signed: kind == ScalarKind::Sint,
        bytes: width.into(),
    }
}

/// Each problem is with its place. `bound` is the input that the whole variable is bound to, if it is.
pub fn pack(
    stage: &Stage,
    handle: Handle<GlobalVariable>,
    bound: Option<&String>,
    task: &Task,
    names: &BTreeMap<String, f64>,
) -> Result<Packed, Vec<String>> {
    let shader = &stage.shader;
    let variable = &shader.module.global_variables[handle];
    let size = shader.module.types[variable.ty].inner.size(shader.module.to_ctx()) as usize;
    let mut packed = Packed { bytes: vec![0; size], ..Packed::default() };
    let mut problems = Vec::new();
    for field in fields(shader, variable) {
        let terms = field
            .keys
            .iter()
            .find_map(|key| stage.set.get(key))
            .map(Vec::as_slice)
            .or(bound.map(std::slice::from_ref));
        let singles: Vec<_> = stage
            .set
            .iter()
            .filter_map(|(key, terms)| Some((field.slot_set_by(key)?, terms.concat())))
            .collect();
        let filled = field.numbers(terms, task, names, &mut packed).and_then(|numbers| {
            if field.name == FIRST_GROUP_Y {
                packed.first_group_y = field.slots.first().map(|(offset, _)| *offset);
            } else if numbers.is_none() && singles.is_empty() && field.is_read(shader, handle) {
                let unknown = Error::unknown("parameter", &field.name, task.constants.keys());
                return Err(invalid!(
                    "{unknown}; or give it in a manifest, as in set = {{ \"{}\" = … }}",
                    field.keys[0]
                ));
            }
            numbers
                .into_iter()
                .flatten()
                .enumerate()
                .try_for_each(|(slot, value)| field.write(slot, value, &mut packed.bytes))?;
            singles.iter().try_for_each(|(slot, term)| {
                field
                    .number(*slot, term, names)
                    .and_then(|value| field.write(*slot, value, &mut packed.bytes))
            })
        });
        problems.extend(
            filled
                .err()
                .map(|cause| format!("{}: {}", shader.place_of_word(&field.name), cause.about(&field.name))),
        );
    }
    if problems.is_empty() { Ok(packed) } else { Err(problems) }
}
