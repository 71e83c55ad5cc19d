//! The memory and the launches of one call, worked out with no device.

use std::collections::BTreeMap;

use super::binding::{self, Bound};
use super::constants::Filling;
use super::program::Program;
use super::signature::{Aliases, Argument, Form, Signature, without_other_kernels};
use super::usage::Usage;
use super::{Dialect, Grid, Memory, Picture, Step, Value};
use crate::data::{DType, PixelKind};
use crate::error::{Error, Result, invalid};
use crate::runtime::launch::outline::{Language, Outline, Pass, Scratch, ScratchForm, Unit};
use crate::runtime::launch::{Count, evaluate};
use crate::runtime::worker::{Layout, Slot};

const MAX_SCRATCH_BYTES: usize = 4 << 30;

#[derive(Default)]
pub struct Plan {
    pub memory: Vec<Memory>,
    pub steps: Vec<Step>,
    /// The memory that is zeroed as part of each call.
    pub cleared: Vec<usize>,
    /// The inputs that a kernel takes by a pointer that is not const.
    pub exposed: Vec<usize>,
    /// What each `__constant__` variable gets, by its file and name.
    pub fillings: BTreeMap<(usize, String), Filling>,
    pub counter: Option<usize>,
    /// The rows that a list has room for.
    pub capacity: usize,
}

/// A texture's elements, with whether they are taken as floats.
type Format = (PixelKind, bool);

fn scratch_memory(name: &str, scratch: &Scratch<Format>, names: &BTreeMap<String, f64>) -> Result<Memory> {
    let shape: Vec<usize> = scratch.shape(names)?.into_iter().map(|length| length.max(1)).collect();
    let bytes = |element_bytes| shape.iter().copied().fold(element_bytes, usize::saturating_mul);
    let element_bytes =
        if let ScratchForm::Buffer { element_bytes } = scratch.form { element_bytes } else { 4 };
    if bytes(element_bytes) > MAX_SCRATCH_BYTES {
        return Err(invalid!("{}: it is larger than {} GiB", scratch.place, MAX_SCRATCH_BYTES >> 30));
    }
    let ScratchForm::Texture(format) = scratch.form else {
        return Ok(Memory::buffer(name, bytes(element_bytes)));
    };
    let [height, width] = shape[..] else {
        return Err(invalid!("{}: a texture has two axes", scratch.place));
    };
    let (texel, as_floats) = format.unwrap_or((PixelKind { dtype: DType::F32, channels: 1 }, true));
    Ok(image(name, Picture { width, height, texel, as_floats, is_input: false }))
}

/// A format by the name that shaders know it by.
fn format_named(format: &str) -> Result<Format> {
    use DType::{F16, F32, I32, U8, U16, U32};
    let elements = [
        ("8unorm", U8, true),
        ("8uint", U8, false),
        ("16unorm", U16, true),
        ("16uint", U16, false),
        ("16float", F16, true),
        ("32float", F32, true),
        ("32uint", U32, false),
        ("32sint", I32, false),
    ];
    let all = ["r", "rg", "rgba"].into_iter().flat_map(|channels| {
        elements.map(|(element, dtype, as_floats)| {
            (format!("{channels}{element}"), (PixelKind { dtype, channels: channels.len() }, as_floats))
        })
    });
    let found = all.clone().find(|(name, _)| name == format).map(|(_, texel)| texel);
    found.ok_or_else(|| Error::unknown("format", format, all.map(|(name, _)| name)))
}

fn image(name: &str, picture: Picture) -> Memory {
    Memory { picture: Some(picture), ..Memory::buffer(name, picture.height * picture.row_bytes()) }
}

/// What one pass's file says, as far as it concerns that pass.
struct Context<'a> {
    signature: &'a Signature,
    names: BTreeMap<String, f64>,
    aliases: Aliases,
    usage: Usage,
    filters: BTreeMap<String, String>,
}

struct Planner<'a> {
    dialect: &'a Dialect,
    layout: &'a Layout,
    scratch: &'a BTreeMap<String, Scratch<Format>>,
    counter: Option<&'a String>,
    plan: Plan,
}

impl Plan {
    /// Fails with all that is wrong with any argument. `kernels` has those of each file.
    pub fn new(
        dialect: &Dialect,
        program: &Program,
        kernels: &[Vec<Signature>],
        layout: &Layout,
        constants: &BTreeMap<String, f64>,
    ) -> Result<Self> {
        let headers =
            (0..program.files.len()).map(|file| program.header(file)).collect::<Result<Vec<_>>>()?;
        let mut units = Vec::new();
        for ((path, header), kernels) in program.paths().zip(&headers).zip(kernels) {
            units.push(Unit {
                path,
                header,
                entries: kernels.iter().map(|kernel| &kernel.name[..]).collect(),
            });
        }
        let language = Language { noun: "kernel", mark: dialect.keyword, format_named };
        let Outline { passes, scratch } = Outline::new(&language, &units, &program.recipe)?;
        let mut contexts = Vec::new();
        for &Pass { file, entry_index, .. } in &passes {
            let signature = &kernels[file][entry_index];
            let filters = headers[file].filters.iter();
            contexts.push(Context {
                signature,
                names: program.names(file, constants),
                aliases: Aliases::of(&program.files[file], &program.macros_for(file, constants)?),
                usage: Usage(without_other_kernels(&program.files[file].code(), &signature.name)),
                filters: filters.map(|line| (line.name.clone(), line.sizes.concat())).collect(),
            });
        }
        let plan =
            Self { capacity: constants.get("capacity").map_or(0, |&rows| rows as usize), ..Self::default() };
        let mut planner =
            Planner { dialect, layout, scratch: &scratch, counter: headers[0].counter.as_ref(), plan };
        let arguments =
            contexts.iter().map(|context| context.signature.arguments(&context.aliases)).collect();
        let mut problems = Vec::new();
        let mut constants = Vec::new();
        for (pass, context) in passes.iter().zip(&contexts) {
            for constant in context.usage.unset_constants() {
                let filling = constant.filling(pass, layout, &context.names, &context.aliases);
                let added =
                    filling.and_then(|filling| planner.plan.add_filling(pass.file, &constant.name, filling));
                let place = context.signature.place.as_ref().unwrap_or(&pass.place);
                problems.extend(added.err().map(|cause| format!("{place}: {cause}")));
                constants.push(constant.name);
            }
        }
        let filled: Vec<_> = planner.plan.filled_inputs().collect();
        let arguments = binding::targets(&passes, arguments, layout, &planner.other_names(), &filled);
        problems.extend(binding::unknown_keys(&passes, &arguments, &constants));
        for ((pass, arguments), context) in passes.iter().zip(&arguments).zip(&contexts) {
            problems.extend(planner.add_step(pass, arguments, context));
        }
        if problems.is_empty() {
            problems.extend(planner.missing_output().map(|why| format!("{}: {why}", program.place(0, 1))));
        }
        problems.dedup();
        if problems.is_empty() { Ok(planner.plan) } else { Err(invalid!("{}", problems.join("\n"))) }
    }

    fn add_filling(&mut self, file: usize, name: &str, filling: Filling) -> Result<()> {
        if *self.fillings.entry((file, name.into())).or_insert(filling.clone()) != filling {
            return Err(invalid!(
                "`{name}` is filled once for all passes, and they give it different values"
            ));
        }
        Ok(())
    }

    fn filled_inputs(&self) -> impl Iterator<Item = &String> {
        self.fillings.values().filter_map(|filling| match filling {
            Filling::Input(name) => Some(name),
            Filling::Bytes(_) => None,
        })
    }
}

impl Planner<'_> {
    /// The names of its memory that is neither an input nor an output.
    fn other_names(&self) -> Vec<&String> {
        self.scratch.keys().chain(self.counter).collect()
    }

    fn missing_output(&self) -> Option<String> {
        let outputs = &self.layout.outputs;
        if let Some(slot) =
            outputs.iter().find(|slot| self.plan.memory.iter().all(|memory| memory.name != slot.name))
        {
            return Some(format!("no argument takes the output `{}`", slot.name));
        }
        let name = &outputs.iter().find(|slot| slot.is_list && self.plan.counter.is_none())?.name;
        Some(format!(
            "`{name}` is a list, which needs a line like `//! counter totals` and an argument of that name"
        ))
    }

    /// Returns what is wrong with it.
    fn add_step(&mut self, pass: &Pass, arguments: &[Bound], context: &Context) -> Vec<String> {
        let place = context.signature.place.as_ref().unwrap_or(&pass.place);
        let mut problems = Vec::new();
        let mut values = Vec::new();
        for bound in arguments {
            match self.value(bound, pass, context) {
                Ok(value) => values.push(value),
                Err(cause) => problems.push(format!("{place}: {cause}")),
            }
        }
        let shared = context.usage.shared_arrays().map(|name| self.local_bytes(name, context));
        match (self.grid(pass, arguments, context), shared.collect::<Result<Vec<_>>>()) {
            (Ok(grid), Ok(shared)) => self.plan.steps.push(Step {
                file: pass.file,
                entry: pass.entry.clone(),
                place: place.clone(),
                values,
                grid,
                shared_bytes: shared.into_iter().max().unwrap_or(0),
            }),
            (Err(cause), _) | (_, Err(cause)) => problems.push(format!("{}: {cause}", pass.place)),
        }
        problems
    }

    fn value(&mut self, Bound { argument, target }: &Bound, pass: &Pass, context: &Context) -> Result<Value> {
        let sampling = || binding::sampling(argument, pass, &context.filters);
        let variable = &argument.name;
        Ok(match argument.form {
            Form::Value => {
                Value::Bytes(binding::value(argument, pass, &context.names, self.dialect.pads_threes)?)
            }
            Form::Sampler => Value::Sampler(sampling()?),
            Form::Local => Value::LocalBytes(self.local_bytes(target.as_ref().unwrap_or(variable), context)?),
            Form::Pointer | Form::Image => {
                Value::Memory(self.memory(argument, target.as_deref(), context)?)
            }
            Form::Texture => {
                let (index, sampling) = (self.memory(argument, target.as_deref(), context)?, sampling()?);
                if sampling.is_linear
                    && self.plan.memory[index].picture.is_some_and(|picture| !picture.as_floats)
                {
                    return Err(invalid!("`{variable}` has a linear filter, so it must be read as floats"));
                }
                Value::Texture(index, sampling)
            }
        })
    }

    fn local_bytes(&self, name: &str, context: &Context) -> Result<usize> {
        let scratch = self.scratch.get(name).ok_or_else(|| {
            invalid!(
                "`{name}` is a group's own memory; give its size in a line like `//! scratch {name}: WORDS`"
            )
        })?;
        Ok(scratch_memory(name, scratch, &context.names)?.bytes)
    }

    /// The index of the memory that an argument takes, which is added if it is new.
    fn memory(&mut self, argument: &Argument, target: Option<&str>, context: &Context) -> Result<usize> {
        let variable = &argument.name;
        let unknown = |name| {
            let arrays = self.layout.slots().map(|slot| &slot.name);
            Error::unknown("array", name, arrays.chain(self.other_names()))
        };
        let name = target.ok_or_else(|| {
            invalid!("{}; or say which in a manifest, as in bind = {{ {variable} = … }}", unknown(variable))
        })?;
        let is_input = self.layout.inputs.iter().any(|slot| slot.name == name);
        let is_counter = self.counter.is_some_and(|counter| counter == name);
        let (memory, is_cleared) =
            match (self.layout.slots().find(|slot| slot.name == name), self.scratch.get(name)) {
                (Some(slot), _) if argument.form == Form::Pointer => {
                    (self.buffer(slot, argument)?, slot.cleared_bytes > 0)
                }
                (Some(slot), _) => (
                    image(name, picture(slot, context.usage.takes_floats(variable), is_input)?),
                    slot.cleared_bytes > 0,
                ),
                (_, Some(scratch)) => (scratch_memory(name, scratch, &context.names)?, scratch.cleared),
                _ if is_counter => (Memory::buffer(name, Count::BYTES), true),
                _ => return Err(invalid!("`{variable}` is bound to `{name}`, but {}", unknown(name))),
            };
        if is_input && argument.form == Form::Image && argument.may_write {
            return Err(invalid!("`{name}` is an input, and `{variable}` is for writing"));
        }
        // An input is uploaded in each form that is asked for. What kernels write has only one.
        let is_same = |known: &Memory| if is_input { *known == memory } else { known.name == name };
        let plan = &mut self.plan;
        let index = plan.memory.iter().position(is_same).unwrap_or(plan.memory.len());
        if index == plan.memory.len() {
            plan.memory.push(memory);
            if is_cleared {
                plan.cleared.push(index);
            }
            if is_counter {
                plan.counter = Some(index);
            }
        }
        if is_input && argument.may_write {
            plan.exposed.push(index);
        }
        if plan.memory[index].picture.is_none() != (argument.form == Form::Pointer) {
            return Err(invalid!("`{name}` cannot be both a buffer and an image"));
        }
        Ok(index)
    }

    fn buffer(&self, slot: &Slot, Argument { name, type_name, number, .. }: &Argument) -> Result<Memory> {
        let is_misread = |float_bytes| !slot.dtype.is_float() || slot.dtype.size() != float_bytes;
        if number.is_some_and(|number| number.is_float && is_misread(number.bytes)) {
            let Slot { name: array, dtype, shape, .. } = slot;
            return Err(invalid!("`{name}` points to {type_name}, but `{array}` is {dtype} {shape:?}"));
        }
        let rows = if slot.is_list { self.plan.capacity } else { slot.shape[0] };
        Ok(Memory { padding: slot.padding, ..Memory::buffer(&slot.name, slot.rows(rows).len()) })
    }

    fn grid(
        &self,
        pass: &Pass,
        arguments: &[Bound],
        Context { signature, names, usage, aliases, .. }: &Context,
    ) -> Result<Grid> {
        let sizes = |terms: &[String]| {
            let mut sizes = [1; 3];
            for (size, term) in sizes.iter_mut().zip(terms) {
                *size = evaluate(term, names)? as usize;
            }
            Ok::<_, Error>((!terms.is_empty()).then_some(sizes))
        };
        let group = sizes(&pass.group)?.or(signature.required_group);
        if group.is_some_and(|group| group.contains(&0)) {
            return Err(invalid!("a group has at least one thread each way"));
        }
        let threads = match (sizes(&pass.groups)?, group) {
            (Some(groups), Some(group)) => [0, 1, 2].map(|axis| groups[axis] * group[axis]),
            (Some(_), None) => {
                return Err(invalid!(
                    "say how large a group is, in a line like `//! group 16, 16` or as a manifest's `group`"
                ));
            }
            (None, _) => {
                let is_written = |slot: &&Slot| {
                    !slot.is_list
                        && slot.shape.len() > 1
                        && arguments.iter().any(|bound| bound.target.as_ref() == Some(&slot.name))
                };
                let frame =
                    ["height", "width"].map(|side| names.get(side).map_or(1, |&length| length as usize));
                let image = self.layout.outputs.iter().find(is_written);
                let [height, width] = image.map_or(frame, |slot| [slot.shape[0], slot.shape[1]]);
                let pixels = if usage.is_flat(aliases) { [width * height, 1, 1] } else { [width, height, 1] };
                [0, 1, 2].map(|axis| pixels[axis].next_multiple_of(group.map_or(1, |group| group[axis])))
            }
        };
        Ok(Grid { threads, group })
    }
}

fn picture(
    Slot { name, dtype, shape, is_list, .. }: &Slot,
    wants_floats: bool,
    is_input: bool,
) -> Result<Picture> {
    let channels: usize = shape.iter().skip(2).product();
    if channels > 4 || *is_list {
        return Err(invalid!("`{name}` is {dtype} {shape:?}, which cannot be a 2-D image"));
    }
    let (height, width) = shape.get(1).map_or((1, shape[0]), |&width| (shape[0], width));
    Ok(Picture {
        width,
        height,
        texel: PixelKind { dtype: *dtype, channels: channels.next_power_of_two() },
        as_floats: dtype.is_float() || (wants_floats && dtype.size() < 4),
        is_input,
    })
}
