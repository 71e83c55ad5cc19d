//! What each argument of a Python function gets. Arrays go by the rule that all languages share.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::data::Task;
use crate::error::{Result, invalid};
use crate::runtime::launch::binding::{self, Access, Variable};

/// A function of the user's, as its worker describes it.
#[derive(Clone, Default, Deserialize)]
pub struct Function {
    /// Its file and line.
    place: String,
    names: Vec<String>,
    /// The arguments that have no default.
    pub required: Vec<String>,
    /// It has `**kwargs`, which gets every input and constant.
    takes_all: bool,
}

impl Function {
    /// For each argument that gets anything, the name of that array or constant.
    pub fn sources(&self, task: &Task) -> Result<BTreeMap<String, String>> {
        let threads = "threads".to_owned();
        let inputs: Vec<_> = task.job.inputs.keys().collect();
        let outputs: Vec<_> = task.outputs.iter().map(|output| &output.name).collect();
        let constants: Vec<_> = [&threads].into_iter().chain(task.constants.keys()).collect();
        let mut names: Vec<_> = self.names.iter().collect();
        if self.takes_all {
            names.extend(inputs.iter().chain(&constants));
        }
        let variable = |name: &String| {
            // Arguments have no types, so only the first is taken for an array without being named after one.
            let is_first = self.names.first() == Some(name) && self.required.contains(name);
            Variable {
                identity: name.clone(),
                names: vec![name.clone()],
                access: is_first.then_some(Access::Reads),
                target: None,
            }
        };
        let mut variables: Vec<_> = names.into_iter().map(variable).collect();
        binding::assign(&mut variables, &inputs, &outputs, &constants);
        let bound = variables.into_iter().filter_map(|variable| Some((variable.identity, variable.target?)));
        let sources: BTreeMap<_, _> = bound.collect();
        let unknown: Vec<_> =
            self.required.iter().filter(|name| !sources.contains_key(*name)).cloned().collect();
        if unknown.is_empty() {
            return Ok(sources);
        }
        let known: Vec<_> = [inputs, outputs, constants].concat().into_iter().cloned().collect();
        let (unknown, known) = (unknown.join("`, `"), known.join(", "));
        Err(invalid!("{}: there is no array or constant `{unknown}`; choose from {known}", self.place))
    }
}
