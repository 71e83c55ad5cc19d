//! The one rule by which a kernel's variables get their arrays, in shaders, OpenCL, CUDA and Python.
//!
//! A variable gets the array that a manifest binds it to, or else the array of its name. After that, if one input
//! is left over and just one variable could take it, the two go together, and so do one output and one variable.

use crate::error::{Error, Result};

/// What a variable that must have an array does with it.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Reads,
    Writes,
    /// A C pointer that is not `const`. It is taken for an output if one is left, and otherwise for an input.
    Either,
}

/// One variable of one pass, as its runtime sees it.
pub struct Variable {
    /// The same in every pass that has this variable.
    pub identity: String,
    /// The names by which it may find an array.
    pub names: Vec<String>,
    /// Nothing if it can do without an array.
    pub access: Option<Access>,
    /// Its array's name. The runtime fills in what the manifest binds it to.
    pub target: Option<String>,
}

/// Gives the variables of all passes their targets, as far as the rule goes. `others` is scratch memory and the like.
pub fn assign(variables: &mut [Variable], inputs: &[&String], outputs: &[&String], others: &[&String]) {
    for variable in variables.iter_mut().filter(|variable| variable.target.is_none()) {
        // A texture is written through `NAME_store`, since it is read through `NAME`.
        let is_named = |array: &&&String| {
            variable.names.iter().any(|name| name == **array || name.strip_suffix("_store") == Some(array))
        };
        variable.target =
            inputs.iter().chain(outputs).chain(others).find(is_named).map(|&array| array.clone());
    }
    pair_what_is_left(variables, inputs, &[Access::Reads]);
    pair_what_is_left(variables, outputs, &[Access::Writes, Access::Either]);
    pair_what_is_left(variables, inputs, &[Access::Reads, Access::Either]);
}

fn pair_what_is_left(variables: &mut [Variable], arrays: &[&String], fitting: &[Access]) {
    let is_left = |array: &&&String| variables.iter().all(|variable| variable.target.as_ref() != Some(array));
    let [&array] = arrays.iter().filter(is_left).collect::<Vec<_>>()[..] else { return };
    let could_take_it = |variable: &&mut Variable| {
        variable.target.is_none() && variable.access.is_some_and(|access| fitting.contains(&access))
    };
    let takers: Vec<_> = variables.iter_mut().filter(could_take_it).collect();
    if takers.iter().all(|variable| variable.identity == takers[0].identity) {
        for variable in takers {
            variable.target = Some(array.clone());
        }
    }
}

/// What a sampler reads beyond a texture's edge.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Edge {
    #[default]
    Clamp,
    Repeat,
    Mirror,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampling {
    pub is_linear: bool,
    /// Coordinates run from 0 to 1, and not in pixels. A shader's always do.
    pub is_normalised: bool,
    pub edge: Edge,
}

impl Sampling {
    /// By the filter that is `stated` for a sampler, or else by a word in its `name`. Nothing if neither tells.
    pub fn of(stated: Option<&str>, name: &str) -> Result<Option<Self>> {
        const FILTERS: [&str; 2] = ["linear", "nearest"];
        const COORDINATES: [(&str, Edge); 4] = [
            ("", Edge::Clamp),
            ("-normalised", Edge::Clamp),
            ("-repeat", Edge::Repeat),
            ("-mirror", Edge::Mirror),
        ];
        let Some(wanted) = stated.or(FILTERS.into_iter().find(|filter| name.to_lowercase().contains(filter)))
        else {
            return Ok(None);
        };
        let mut known = Vec::new();
        for filter in FILTERS {
            for (suffix, edge) in COORDINATES {
                if wanted.strip_prefix(filter) == Some(suffix) {
                    return Ok(Some(Self {
                        is_linear: filter == "linear",
                        is_normalised: !suffix.is_empty(),
                        edge,
                    }));
                }
                known.push(format!("{filter}{suffix}"));
            }
        }
        Err(Error::unknown("filter", wanted, known))
    }
}
