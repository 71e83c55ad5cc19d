//! What each of a kernel's arguments gets: an array by the planner's rule, a number, or a sampler.

use std::collections::BTreeMap;

use super::Sampling;
use super::signature::{Argument, Form};
use crate::data::LARGEST_WHOLE;
use crate::error::{Error, Result, invalid};
use crate::runtime::launch::ScalarType;
use crate::runtime::launch::binding::{self, Access, Variable};
use crate::runtime::launch::outline::Pass;
use crate::runtime::worker::Layout;

/// The suffix by which `bind` gives a texture object its filter.
const SAMPLER: &str = "_sampler";

/// An argument of one pass, with the array that it stands for if it takes one.
pub struct Bound {
    pub argument: Argument,
    pub target: Option<String>,
}

/// `arguments` has those of each pass, and `others` the names of scratch memory and the counter. The inputs that
/// are `taken` already are left to arguments that name them.
pub fn targets(
    passes: &[Pass],
    arguments: Vec<Vec<Argument>>,
    layout: &Layout,
    others: &[&String],
    taken: &[&String],
) -> Vec<Vec<Bound>> {
    let mut variables = Vec::new();
    for (pass, arguments) in passes.iter().zip(&arguments) {
        variables.extend(arguments.iter().map(|argument| variable_of(argument, pass)));
    }
    let [mut inputs, outputs] = [&layout.inputs, &layout.outputs]
        .map(|slots| slots.iter().map(|slot| &slot.name).collect::<Vec<_>>());
    inputs.retain(|input| {
        !taken.contains(input) || variables.iter().any(|variable| variable.identity == **input)
    });
    binding::assign(&mut variables, &inputs, &outputs, others);
    let mut targets = variables.into_iter().map(|variable| variable.target);
    let mut bind = |argument| Bound { argument, target: targets.next().flatten() };
    arguments.into_iter().map(|arguments| arguments.into_iter().map(&mut bind).collect()).collect()
}

fn variable_of(argument @ Argument { name, may_write, .. }: &Argument, pass: &Pass) -> Variable {
    let mut variable = Variable { identity: name.clone(), names: Vec::new(), access: None, target: None };
    if argument.is_array() || argument.form == Form::Local {
        variable.names.push(name.clone());
        variable.target = pass.bind.get(name).cloned();
    }
    if argument.is_array() {
        variable.access = Some(if *may_write { Access::Either } else { Access::Reads });
    }
    variable
}

/// A misspelt key would otherwise do nothing, without a word.
pub fn unknown_keys(passes: &[Pass], arguments: &[Vec<Bound>], constants: &[String]) -> Vec<String> {
    let mut names: Vec<&String> =
        arguments.iter().flatten().map(|bound| &bound.argument.name).chain(constants).collect();
    names.sort();
    names.dedup();
    let is_known =
        |key: &str| names.iter().any(|name| *name == key || key.strip_suffix(SAMPLER) == Some(name));
    let mut problems = Vec::new();
    for pass in passes {
        for key in pass.bind.keys().chain(pass.set.keys()).filter(|key| !is_known(key)) {
            problems.push(format!("{}: {}", pass.place, Error::unknown("argument", key, &names)));
        }
    }
    problems
}

/// The bytes of an argument that is passed by value. With `pads_threes`, a vector of three takes the room of four.
pub fn value(
    argument: &Argument,
    pass: &Pass,
    names: &BTreeMap<String, f64>,
    pads_threes: bool,
) -> Result<Vec<u8>> {
    let name = &argument.name;
    let by_name = names.contains_key(name).then(|| vec![name.clone()]);
    let terms = pass.set.get(name).cloned().or(by_name);
    if terms.is_none() && argument.number.is_some() {
        return Err(invalid!(
            "{}; or give it a value in a manifest, as in set = {{ {name} = … }}",
            Error::unknown("constant", name, names.keys())
        ));
    }
    encoded(argument, &terms.unwrap_or_default(), names, pads_threes)
}

/// The bytes of a number or a vector with these terms.
pub fn encoded(
    argument: &Argument,
    terms: &[String],
    names: &BTreeMap<String, f64>,
    pads_threes: bool,
) -> Result<Vec<u8>> {
    let Argument { name, type_name, .. } = argument;
    let number = argument.number.ok_or_else(|| {
        invalid!("`{name}` is of type `{type_name}`; an argument must be a pointer, a 2-D image, a sampler, or a number or vector whose type is written out")
    })?;
    if ![1, number.lanes].contains(&terms.len()) {
        return Err(invalid!("`{name}` is a {type_name}, and is set to {} numbers", terms.len()));
    }
    let scalar = ScalarType { is_float: number.is_float, is_signed: number.is_signed, bytes: number.bytes };
    let mut bytes = Vec::new();
    for term in terms.iter().cycle().take(number.lanes) {
        let value = names.get(term).copied().map_or_else(|| scalar.evaluate(term, names), Ok)?;
        let refuse = |_| {
            if !number.is_float && value.abs() > LARGEST_WHOLE {
                invalid!("`{name}` is set to {term}, and only whole numbers under 2⁵³ arrive exactly")
            } else {
                invalid!("`{name}` is of type {type_name}, which cannot hold {value}")
            }
        };
        bytes.extend(scalar.encode(value).map_err(refuse)?);
    }
    if pads_threes && number.lanes == 3 {
        bytes.resize(4 * number.bytes, 0);
    }
    Ok(bytes)
}

/// By `bind`, by a `filter` line, or by a word in the argument's name.
pub fn sampling(argument: &Argument, pass: &Pass, lines: &BTreeMap<String, String>) -> Result<Sampling> {
    let name = &argument.name;
    let is_texture = argument.form == Form::Texture;
    let key = if is_texture { format!("{name}{SAMPLER}") } else { name.clone() };
    Sampling::of(pass.bind.get(&key).or(lines.get(name)).map(String::as_str), name)?.ok_or_else(|| {
invalid!("`{name}` has no filter; state one in a line like `//! filter {name}: linear`, or in a manifest, as in bind = {{ {key} = \"nearest\" }}")
})
}
