//! The variables that each of a shader's passes uses, with the arrays that the planner's rule gives them.

use wgpu::ShaderStages;
use wgpu::naga::valid::GlobalUse;
use wgpu::naga::{AddressSpace, GlobalVariable, Handle, TypeInner};

use super::drawing::{Drawing, Slot, Vertex};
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
    pub visibility: ShaderStages,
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

/// Where one of a fragment shader's colours goes.
pub struct Drawn<'a> {
    pub stage: &'a Stage,
    pub slot: &'a Slot,
    pub target: Option<String>,
}

impl Drawn<'_> {
    fn as_variable(&self) -> Variable {
        let (names, pass) = (self.slot.names(), &self.stage.pass);
        Variable {
            identity: format!("{} {} {}", pass.file, self.stage.entry, names[0]),
            target: names.iter().find_map(|name| pass.bind.get(name)).cloned(),
            names,
            access: Some(Access::Writes),
        }
    }
}

/// For each pass, the variables that it uses; and for each, what it draws.
pub fn used<'a>(program: &'a Program, task: &Task) -> (Vec<Vec<Used<'a>>>, Vec<Vec<Drawn<'a>>>) {
    let mut all: Vec<Vec<Used>> = program.stages.iter().map(used_by).collect();
    let mut drawn: Vec<Vec<Drawn>> = program.stages.iter().map(drawn_by).collect();
    let mut variables: Vec<_> = all.iter().flatten().map(Used::as_variable).collect();
    variables.extend(drawn.iter().flatten().map(Drawn::as_variable));
    let [inputs, outputs, others] = array_names(program, task);
    binding::assign(&mut variables, &inputs, &outputs, &others);
    let targets = all.iter_mut().flatten().map(|used| &mut used.target);
    for (target, variable) in
        targets.chain(drawn.iter_mut().flatten().map(|drawn| &mut drawn.target)).zip(variables)
    {
        *target = variable.target;
    }
    (all, drawn)
}

fn drawn_by(stage: &Stage) -> Vec<Drawn<'_>> {
    let slots = stage.drawing.iter().flat_map(|drawing| &drawing.targets);
    slots.map(|slot| Drawn { stage, slot, target: None }).collect()
}

fn used_by(stage: &Stage) -> Vec<Used<'_>> {
    let entries = match stage.drawing {
        Some(Drawing { vertex: Vertex::Own(vertex), .. }) => {
            vec![(stage.entry, ShaderStages::FRAGMENT), (vertex, ShaderStages::VERTEX)]
        }
        Some(_) => vec![(stage.entry, ShaderStages::FRAGMENT)],
        None => vec![(stage.entry, ShaderStages::COMPUTE)],
    };
    let mut all = Vec::new();
    for (handle, variable) in stage.shader.module.global_variables.iter() {
        let uses =
            entries.iter().map(|&(entry, kind)| (stage.shader.info.get_entry_point(entry)[handle], kind));
        let (usage, visibility): (GlobalUse, _) = uses
            .filter(|(usage, _)| !usage.is_empty())
            .fold((GlobalUse::empty(), ShaderStages::NONE), |(all, stages), (usage, kind)| {
                (all | usage, stages | kind)
            });
        if !usage.is_empty() && (variable.binding.is_some() || variable.space == AddressSpace::Immediate) {
            let names = stage.shader.names(variable);
            all.push(Used { stage, handle, variable, names, usage, visibility, target: None });
        }
    }
    all
}
