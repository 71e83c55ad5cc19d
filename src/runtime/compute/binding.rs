//! What each of a kernel's arguments gets: by `bind` or `set`, by its own name, or the only one left.

use std::collections::BTreeMap;

use super::program::Stage;
use super::signature::{Argument, Form};
use super::{Edge, Sampling};
use crate::data::LARGEST_WHOLE;
use crate::error::{Error, Result, invalid};
use crate::runtime::launch::ScalarType;
use crate::runtime::worker::{Layout, Slot};

/// The suffix by which `bind` gives a texture object its filter.
const SAMPLER: &str = "_sampler";

/// An argument of one pass, with the array that it stands for if it takes one.
pub struct Bound {
    pub argument: Argument,
    pub target: Option<String>,
}

/// `passes` has each stage's arguments, and `others` the names of scratch memory and the counter.
pub fn targets(
    stages: &[Stage],
    passes: Vec<Vec<Argument>>,
    layout: &Layout,
    others: &[String],
) -> Vec<Vec<Bound>> {
    let known = || layout.slots().map(|slot| &slot.name).chain(others);
    let bind = |stage: &Stage, argument: Argument| {
        let Argument { name, form, .. } = &argument;
        let own = known().find(|array| *array == name || name.strip_suffix("_store") == Some(array));
        let target = stage.bind.get(name).or(own).filter(|_| argument.is_array() || *form == Form::Local);
        Bound { target: target.cloned(), argument }
    };
    let mut all: Vec<Vec<Bound>> = stages
        .iter()
        .zip(passes)
        .map(|(stage, arguments)| arguments.into_iter().map(|argument| bind(stage, argument)).collect())
        .collect();
    // An input's pointer need not be const, so it may be all that is left once the output has its own.
    take_the_only_one_left(&mut all, &layout.inputs, |argument| !argument.may_write);
    take_the_only_one_left(&mut all, &layout.outputs, |argument| argument.may_write);
    take_the_only_one_left(&mut all, &layout.inputs, |_| true);
    all
}

fn take_the_only_one_left(all: &mut [Vec<Bound>], arrays: &[Slot], may_take: fn(&Argument) -> bool) {
    let is_free = |slot: &&Slot| all.iter().flatten().all(|bound| bound.target.as_ref() != Some(&slot.name));
    let [only] = arrays.iter().filter(is_free).collect::<Vec<_>>()[..] else { return };
    let is_open =
        |bound: &&mut Bound| bound.target.is_none() && bound.argument.is_array() && may_take(&bound.argument);
    let mut open: Vec<_> = all.iter_mut().flatten().filter(is_open).collect();
    if open.iter().all(|bound| bound.argument.name == open[0].argument.name) {
        open.iter_mut().for_each(|bound| bound.target = Some(only.name.clone()));
    }
}

/// A misspelt key would otherwise do nothing, without a word.
pub fn unknown_keys(stages: &[Stage], passes: &[Vec<Bound>]) -> Vec<String> {
    let mut names: Vec<&String> = passes.iter().flatten().map(|bound| &bound.argument.name).collect();
    names.sort();
    names.dedup();
    let is_known =
        |key: &str| names.iter().any(|name| *name == key || key.strip_suffix(SAMPLER) == Some(name));
    let of_stage = |stage: &Stage| {
        let unknown = stage.bind.keys().chain(stage.set.keys()).filter(|key| !is_known(key));
        unknown
            .map(|key| format!("{}: {}", stage.place, Error::unknown("argument", key, &names)))
            .collect::<Vec<_>>()
    };
    stages.iter().flat_map(of_stage).collect()
}

/// The bytes of an argument that is passed by value. With `pads_threes`, a vector of three takes the room of four.
pub fn value(
    argument: &Argument,
    stage: &Stage,
    names: &BTreeMap<String, f64>,
    pads_threes: bool,
) -> Result<Vec<u8>> {
    let Argument { name, type_name, .. } = argument;
    let number = argument.number.ok_or_else(|| {
        invalid!("`{name}` is of type `{type_name}`; an argument must be a pointer, a 2-D image, a sampler, or a number or vector whose type is written out")
    })?;
    let own = names.contains_key(name).then(|| vec![name.clone()]);
    let terms = stage.set.get(name).cloned().or(own).ok_or_else(|| {
        invalid!(
            "{}; or give it a value in a manifest, as in set = {{ {name} = … }}",
            Error::unknown("constant", name, names.keys())
        )
    })?;
    if ![1, number.lanes].contains(&terms.len()) {
        return Err(invalid!("`{name}` is a {type_name}, and is set to {} numbers", terms.len()));
    }
    let scalar = ScalarType { is_float: number.is_float, is_signed: number.is_signed, bytes: number.bytes };
    let mut bytes = Vec::new();
    for term in terms.iter().cycle().take(number.lanes) {
        let value = names.get(term).copied().map_or_else(|| scalar.evaluate(term, names), Ok)?;
        let refuse = |_| match !number.is_float && value.abs() > LARGEST_WHOLE {
            true => invalid!("`{name}` is set to {term}, and only whole numbers under 2⁵³ arrive exactly"),
            false => invalid!("`{name}` is of type {type_name}, which cannot hold {value}"),
        };
        bytes.extend(scalar.encode(value).map_err(refuse)?);
    }
    if pads_threes && number.lanes == 3 {
        bytes.resize(4 * number.bytes, 0);
    }
    Ok(bytes)
}

/// By `bind`, by a `filter` line, or by a word in the argument's name.
pub fn sampling(argument: &Argument, stage: &Stage, lines: &BTreeMap<String, String>) -> Result<Sampling> {
    let name = &argument.name;
    let is_texture = argument.form == Form::Texture;
    let key = if is_texture { format!("{name}{SAMPLER}") } else { name.clone() };
    let by_name = ["linear", "nearest"].into_iter().find(|filter| name.to_lowercase().contains(filter));
    let wanted = stage.bind.get(&key).or(lines.get(name)).map(String::as_str).or(by_name).ok_or_else(|| {
        invalid!("`{name}` has no filter; state one in a line like `//! filter {name}: linear`, or in a manifest, as in bind = {{ {key} = \"nearest\" }}")
    })?;
    let coordinates = [
        ("", false, Edge::Clamp),
        ("-normalised", true, Edge::Clamp),
        ("-repeat", true, Edge::Repeat),
        ("-mirror", true, Edge::Mirror),
    ];
    let all = ["linear", "nearest"].into_iter().flat_map(|filter| {
        coordinates.map(|(suffix, is_normalised, edge)| {
            (format!("{filter}{suffix}"), Sampling { is_linear: filter == "linear", is_normalised, edge })
        })
    });
    let found = all.clone().find(|(known, _)| known == wanted).map(|(_, sampling)| sampling);
    found.ok_or_else(|| Error::unknown("filter", wanted, all.map(|(known, _)| known)))
}
