//! CUDA's `__constant__` variables, which a host fills before it launches.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::binding;
use super::signature::{Aliases, Argument, Form};
use crate::error::{Result, invalid};
use crate::runtime::launch::outline::Pass;
use crate::runtime::launch::pattern;
use crate::runtime::worker::Layout;

static UNSET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b__constant__\s([^;=()\[]*?)\b(\w+)\s*(\[[^;=]*\])?\s*;"));

/// A variable that the text gives no value.
pub struct Constant {
    pub name: String,
    kind: String,
    /// With the brackets, and empty unless it is an array.
    lengths: String,
}

/// What a variable is filled with.
#[derive(Clone, Debug, PartialEq)]
pub enum Filling {
    Bytes(Vec<u8>),
    /// The input of this name.
    Input(String),
}

pub fn unset_in(code: &str) -> impl Iterator<Item = Constant> {
    UNSET.captures_iter(code).map(|found| Constant {
        name: found[2].into(),
        kind: found[1].replace("__device__", "").replace("static", ""),
        lengths: found.get(3).map_or("", |lengths| lengths.as_str()).into(),
    })
}

impl Constant {
    /// One element, as if it were passed to the kernel.
    pub fn element(&self, aliases: &Aliases) -> Option<Argument> {
        let element = Argument::parse(&format!("{} {}", self.kind, self.name), aliases);
        element.filter(|element| element.form == Form::Value)
    }

    /// `None` unless it is an array whose length is written as a number or a macro.
    pub fn length(&self, aliases: &Aliases) -> Option<u32> {
        let length = self.lengths.strip_prefix('[')?.strip_suffix(']')?;
        aliases.resolved(vec![length.into()]).concat().parse().ok()
    }

    pub fn is_array(&self) -> bool {
        !self.lengths.is_empty()
    }

    /// Its `set`, or else the input that `bind` names, or else the input or the constant of its name.
    pub fn filling(
        &self,
        pass: &Pass,
        layout: &Layout,
        names: &BTreeMap<String, f64>,
        aliases: &Aliases,
    ) -> Result<Filling> {
        let name = &self.name;
        let element = self.element(aliases).filter(|element| element.number.is_some());
        let wanted = pass.bind.get(name).unwrap_or(name);
        let input = layout.inputs.iter().find(|slot| slot.name == *wanted);
        match (pass.set.get(name), input, element) {
            (Some(terms), _, Some(element)) if self.is_array() => {
                let lanes = element.number.map_or(1, |number| number.lanes);
                let each = terms.chunks(lanes).map(|terms| binding::encoded(&element, terms, names, false));
                Ok(Filling::Bytes(each.collect::<Result<Vec<_>>>()?.concat()))
            }
            (None, Some(slot), element) => {
                let number = element.as_ref().and_then(|element| element.number);
                let fits = |bytes, is_float| slot.dtype.size() == bytes && slot.dtype.is_float() == is_float;
                if number.is_some_and(|number| !fits(number.bytes, number.is_float)) {
                    return Err(invalid!(
                        "`{name}` holds {}, but `{wanted}` is {}",
                        self.kind.trim(),
                        slot.dtype
                    ));
                }
                Ok(Filling::Input(wanted.clone()))
            }
            (_, _, Some(element)) if !self.is_array() => {
                binding::value(&element, pass, names, false).map(Filling::Bytes)
            }
            _ => Err(invalid!(
                "nothing fills the __constant__ `{name}`; give the job an input of that name, or say in a manifest bind = {{ {name} = \"INPUT\" }} or set = {{ {name} = [1, 2, 1] }}"
            )),
        }
    }
}
