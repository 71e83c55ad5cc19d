//! Which array each of a program's resources stands for: the one that `bind` names, the one of its
//! own name, or the only one left.

use wgpu::naga::valid::GlobalUse;
use wgpu::naga::{AddressSpace, GlobalVariable, Handle, TypeInner};

use super::program::{Program, Stage};
use super::values;
use crate::data::Task;

/// A variable that a pass uses.
pub struct Used<'a> {
    pub stage: &'a Stage,
    pub handle: Handle<GlobalVariable>,
    pub variable: &'a GlobalVariable,
    pub names: Vec<String>,
    pub usage: GlobalUse,
    /// An array's name, or for a sampler its filter's.
    pub target: Option<String>,
    /// It has that target by its own name.
    pub is_named: bool,
}

impl Used<'_> {
    pub fn is_written(&self) -> bool {
        self.usage.intersects(GlobalUse::WRITE | GlobalUse::ATOMIC)
    }

    pub fn declared(&self) -> &TypeInner {
        &self.stage.shader.module.types[self.variable.ty].inner
    }

    pub fn holds_values(&self) -> bool {
        let is_storage = matches!(self.variable.space, AddressSpace::Storage { .. });
        values::may_hold_values(&self.stage.shader, self.variable)
            && !(is_storage && (self.is_written() || self.target.is_some()))
    }

    fn wants_an_array(&self) -> bool {
        self.target.is_none() && !self.holds_values() && !matches!(self.declared(), TypeInner::Sampler { .. })
    }

    fn is_same(&self, other: &Self) -> bool {
        std::sync::Arc::ptr_eq(&self.stage.shader, &other.stage.shader) && self.handle == other.handle
    }
}

pub fn array_names<'a>(program: &'a Program, task: &'a Task) -> impl Iterator<Item = &'a String> + Clone {
    let outputs = task.outputs.iter().map(|output| &output.name);
    task.job
        .inputs
        .keys()
        .chain(outputs)
        .chain(program.scratch.iter().map(|scratch| &scratch.name))
        .chain(program.counter())
}

/// For each pass, the variables that it uses.
pub fn used<'a>(program: &'a Program, task: &Task) -> Vec<Vec<Used<'a>>> {
    let of_stage = |stage: &'a Stage| {
        let usage = stage.shader.info.get_entry_point(stage.entry);
        let variables = stage.shader.module.global_variables.iter().filter(|(handle, variable)| {
            !usage[*handle].is_empty()
                && (variable.binding.is_some() || variable.space == AddressSpace::Immediate)
        });
        let found = variables.map(|(handle, variable)| {
            let names = stage.shader.names(variable);
            let bound = names.iter().find_map(|name| stage.bind.get(name));
            let is_own = |array: &&String| {
                names.iter().any(|name| name == *array || name.strip_suffix("_store") == Some(array))
            };
            let named =
                array_names(program, task).find(is_own).filter(|_| variable.space != AddressSpace::Uniform);
            Used {
                stage,
                handle,
                variable,
                usage: usage[handle],
                target: bound.or(named).cloned(),
                is_named: bound.is_none(),
                names,
            }
        });
        found.collect()
    };
    let mut all: Vec<Vec<Used>> = program.stages.iter().map(of_stage).collect();
    take_the_only_one_left(&mut all, false, task.job.inputs.keys());
    take_the_only_one_left(&mut all, true, task.outputs.iter().map(|output| &output.name));
    all
}

fn take_the_only_one_left<'a>(
    all: &mut [Vec<Used>],
    is_written: bool,
    arrays: impl Iterator<Item = &'a String>,
) {
    let left: Vec<_> =
        arrays.filter(|array| all.iter().flatten().all(|used| used.target.as_ref() != Some(array))).collect();
    let mut open: Vec<_> = all
        .iter_mut()
        .flatten()
        .filter(|used| used.wants_an_array() && used.is_written() == is_written)
        .collect();
    if let [only] = left[..]
        && open.iter().all(|used| used.is_same(open[0]))
    {
        for used in &mut open {
            used.target = Some(only.clone());
            used.is_named = false;
        }
    }
}
