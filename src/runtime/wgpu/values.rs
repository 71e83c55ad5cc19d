//! Fills in the bytes of a uniform or of push constants.
//!
//! A variable is flattened into fields, and each field into slots of one number each. A field takes its
//! numbers from the manifest's `set`, or else from the input that the variable is bound to, or else from the
//! input or constant that has the field's name. `set` may then replace single slots, as in `size.x`.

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
    /// The index of the variable's top-level member that the field is, or is part of.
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

/// Whether the variable can hold values and not an array. Uniforms and push constants can, and so can a
/// small storage buffer of plain fields, provided that the shader only reads it.
pub fn may_hold_values(shader: &Shader, variable: &GlobalVariable) -> bool {
    let types = &shader.module.types;
    let inner = &types[variable.ty].inner;
    let is_plain = |member: &naga::StructMember| {
        let inner = &types[member.ty].inner;
        matches!(inner, TypeInner::Scalar(_) | TypeInner::Vector { .. } | TypeInner::Matrix { .. })
    };
    let is_small = inner.try_size(shader.module.to_ctx()).is_some_and(|bytes| bytes <= MAX_BYTES);
    match (variable.space, inner) {
        (AddressSpace::Uniform | AddressSpace::Immediate, _) => is_small,
        (AddressSpace::Storage { .. }, TypeInner::Struct { members, .. }) => {
            is_small && members.iter().all(is_plain)
        }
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
        // `gather` has named the field by its dotted path, which is empty if the variable is no struct.
        let path = std::mem::take(&mut field.name);
        if path.is_empty() {
            field.name = names[0].clone();
            field.keys = names.clone();
        } else {
            field.name = path.rsplit('.').next().unwrap_or_default().into();
            let prefixes = names.iter().filter(|name| **name != path);
            field.keys = prefixes.map(|name| format!("{name}.{path}")).collect();
            field.keys.push(path);
        }
    }
    fields
}

/// Collects a type's fields. `path` has the index and name of each member that leads to this type.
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
            let path = [path, &[(index, name)]].concat();
            gather(module, member.ty, offset + member.offset as usize, &path, fields);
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
        self.keys.iter().any(|known| known == key) || self.slot_set_by(key).is_some()
    }

    pub fn initial_terms<'a>(&self, shader: &'a Shader) -> Option<&'a [String]> {
        shader.source.initial_values.iter().find(|(name, _)| *name == self.name).map(|(_, terms)| &terms[..])
    }

    /// The one number that `KEY.x` or `KEY[2]` names.
    fn slot_set_by(&self, key: &str) -> Option<usize> {
        let suffix = self.keys.iter().find_map(|known| key.strip_prefix(known))?;
        let lettered = [".x", ".y", ".z", ".w"].iter().position(|letter| *letter == suffix);
        let slot = lettered.or_else(|| suffix.strip_prefix('[')?.strip_suffix(']')?.parse().ok())?;
        (slot < self.slots.len()).then_some(slot)
    }

    /// Whether the shader reads the field. One that is never read, such as padding, needs no value.
    pub fn is_read(&self, shader: &Shader, variable: Handle<GlobalVariable>) -> bool {
        let module = &shader.module;
        if !matches!(module.types[module.global_variables[variable].ty].inner, TypeInner::Struct { .. }) {
            return true;
        }
        // Where the whole struct is loaded at once, only a field's name can tell that it is padding.
        let is_padding = self.name.starts_with('_') || self.name.contains("pad");
        let helpers = module.functions.iter().map(|(_, function)| function);
        helpers.chain(module.entry_points.iter().map(|entry| &entry.function)).any(|function| {
            let is_variable = |base| function.expressions[base] == Expression::GlobalVariable(variable);
            function.expressions.iter().any(|(_, expression)| match *expression {
                Expression::AccessIndex { base, index } => is_variable(base) && index == self.member,
                Expression::Load { pointer } => is_variable(pointer) && !is_padding,
                _ => false,
            })
        })
    }

    /// The field's numbers, from `terms` or else from what has the field's name. `None` if there is neither.
    fn numbers(
        &self,
        terms: Option<&[String]>,
        task: &Task,
        names: &BTreeMap<String, f64>,
        packed: &mut Packed,
    ) -> Result<Option<Vec<f64>>> {
        let name_as_term = std::slice::from_ref(&self.name);
        let is_known = task.job.inputs.contains_key(&self.name)
            || (names.contains_key(&self.name) && self.slots.len() == 1);
        let Some(terms) = terms.or(is_known.then_some(name_as_term)) else { return Ok(None) };
        let mut numbers = Vec::new();
        for term in terms {
            if let Some(array) = task.job.inputs.get(term) {
                numbers.extend(array.numbers().take(self.slots.len() + 1));
                packed.inputs.push(term.clone());
            } else if terms == name_as_term && is_known {
                numbers.push(names[term]);
            } else {
                numbers.push(self.number(numbers.len(), term, names)?);
            }
        }
        let room = self.slots.len();
        match numbers[..] {
            // One number fills every lane of a vector.
            [all] if !self.is_array && self.columns.is_none() => Ok(Some(vec![all; room])),
            _ if numbers.len() > room => Err(invalid!("it holds {room} numbers, and is given more")),
            _ if numbers.len() == room || self.is_array => Ok(Some(numbers)),
            _ => Err(invalid!("it holds {room} numbers, and is given fewer")),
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

/// Gives the variable's bytes, or else a message for each faulty field that starts with its place in the
/// file. `bound` is the input that the whole variable is bound to, if there is one.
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
    let mut fill = |field: &Field| -> Result<()> {
        let set_terms = field.keys.iter().find_map(|key| stage.pass.set.get(key)).map(Vec::as_slice);
        let mut numbers =
            field.numbers(set_terms.or(bound.map(std::slice::from_ref)), task, names, &mut packed)?;
        if numbers.is_none() && field.is_read(shader, handle) {
            numbers = field.numbers(field.initial_terms(shader), task, names, &mut packed)?;
        }
        let singles = stage.pass.set.iter().filter_map(|(key, terms)| Some((field.slot_set_by(key)?, terms)));
        let singles: Vec<_> = singles.collect();
        if field.name == FIRST_GROUP_Y {
            packed.first_group_y = field.slots.first().map(|(offset, _)| *offset);
        } else if numbers.is_none() && singles.is_empty() && field.is_read(shader, handle) {
            let unknown = Error::unknown("parameter", &field.name, task.constants.keys());
            let key = &field.keys[0];
            return Err(invalid!("{unknown}; or give it in a manifest, as in set = {{ \"{key}\" = … }}"));
        }
        for (slot, value) in numbers.unwrap_or_default().into_iter().enumerate() {
            field.write(slot, value, &mut packed.bytes)?;
        }
        for (slot, terms) in singles {
            field.write(slot, field.number(slot, &terms.concat(), names)?, &mut packed.bytes)?;
        }
        Ok(())
    };
    let mut problems = Vec::new();
    for field in fields(shader, variable) {
        if let Err(cause) = fill(&field) {
            problems.push(format!("{}: {}", shader.place_of_word(&field.name), cause.about(&field.name)));
        }
    }
    if problems.is_empty() { Ok(packed) } else { Err(problems) }
}
