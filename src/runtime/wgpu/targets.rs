//! The variables that each of a shader's passes uses, with the arrays that the planner's rule gives them.

use wgpu::naga::valid::GlobalUse;
use wgpu::naga::{AddressSpace, GlobalVariable, Handle, TypeInner};

use super::program::{Program, Stage};
use super::values;
use crate::data::Task;
use crate::runtime::launch::binding::{self, Access, Variable};

/// A variable that a pass uses.
pub struct Used<'a> {
    pub stage: &'a Stage,
    pub handle: Handle<GlobalVariable>,
    pub variable: &'a GlobalVariable,
    pub names: Vec<String>,
    pub usage: GlobalUse,
    /// An array's name, or for a sampler its filter's.
    pub target: Option<String>,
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

    /// What the manifest binds it to.
    pub fn bound(&self) -> Option<&String> {
        self.names.iter().find_map(|name| self.stage.pass.bind.get(name))
    }

    fn as_variable(&self) -> Variable {
        let wants_an_array = !self.holds_values() && !matches!(self.declared(), TypeInner::Sampler { .. });
        Variable {
            identity: format!("{} {:?}", self.stage.pass.file, self.handle),
            // A uniform's fields find their values by name, so the whole does not.
            names: if self.variable.space == AddressSpace::Uniform { Vec::new() } else { self.names.clone() },
            access: wants_an_array.then(|| if self.is_written() { Access::Writes } else { Access::Reads }),
            target: self.bound().cloned(),
        }
    }
}

/// The names of the inputs, of the outputs, and of the program's other memory.
pub fn array_names<'a>(program: &'a Program, task: &'a Task) -> [Vec<&'a String>; 3] {
    let outputs = task.outputs.iter().map(|output| &output.name).collect();
    [task.job.inputs.keys().collect(), outputs, program.scratch.keys().chain(program.counter()).collect()]
}

/// For each pass, the variables that it uses.
pub fn used<'a>(program: &'a Program, task: &Task) -> Vec<Vec<Used<'a>>> {
    let mut all: Vec<Vec<Used>> = program.stages.iter().map(used_by).collect();
    let mut variables: Vec<_> = all.iter().flatten().map(Used::as_variable).collect();
    let [inputs, outputs, others] = array_names(program, task);
    binding::assign(&mut variables, &inputs, &outputs, &others);
    for (used, variable) in all.iter_mut().flatten().zip(variables) {
        used.target = variable.target;
    }
    all
}

fn used_by(stage: &Stage) -> Vec<Used<'_>> {
    let uses = stage.shader.info.get_entry_point(stage.entry);
    let mut all = Vec::new();
    for (handle, variable) in stage.shader.module.global_variables.iter() {
        let usage = uses[handle];
        if !usage.is_empty() && (variable.binding.is_some() || variable.space == AddressSpace::Immediate) {
            all.push(Used {
                stage,
                handle,
                variable,
                names: stage.shader.names(variable),
                usage,
                target: None,
            });
        }
    }
    all
}
