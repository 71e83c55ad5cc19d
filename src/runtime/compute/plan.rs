//! The memory and the launches of one call, worked out with no device.

use std::collections::BTreeMap;

use super::binding::{self, Bound};
use super::program::{Program, Stage};
use super::signature::{Aliases, Argument, Form, Signature, without_other_kernels};
use super::usage::Usage;
use super::{Dialect, Grid, Memory, Picture, Step, Value};
use crate::data::{DType, PixelKind};
use crate::error::{Error, Result, invalid};
use crate::runtime::launch::{Header, ScratchRecipe, Setting, evaluate};
use crate::runtime::worker::{Layout, Slot};

const MAX_SCRATCH_BYTES: usize = 4 << 30;
const COUNTER_BYTES: usize = 8;

pub struct Plan {
    pub memory: Vec<Memory>,
    pub steps: Vec<Step>,
    /// The memory that is zeroed as part of each call.
    pub cleared: Vec<usize>,
    /// The inputs that a kernel takes by a pointer that is not const.
    pub exposed: Vec<usize>,
    pub counter: Option<usize>,
    /// The rows that a list has room for.
    pub capacity: usize,
}

struct Scratch {
    place: String,
    shape: Vec<String>,
    element_bytes: usize,
    /// With whether it is taken as floats.
    texel: Option<(PixelKind, bool)>,
    cleared: bool,
}

impl Scratch {
    fn all(program: &Program, headers: &[Header]) -> Result<BTreeMap<String, Self>> {
        let mut all = BTreeMap::new();
        let float = Some((PixelKind { dtype: DType::F32, channels: 1 }, true));
        for (file, header) in headers.iter().enumerate().rev() {
            let buffers = header.scratch.iter().map(|line| (line, None));
            for (line, texel) in buffers.chain(header.textures.iter().map(|line| (line, float))) {
                let shape = line.sizes.iter().rev().cloned().collect();
                let place = program.place(file, line.line);
                all.insert(
                    line.name.clone(),
                    Self { place, shape, element_bytes: 4, texel, cleared: line.cleared },
                );
            }
        }
        for (name, wanted) in &program.recipe.scratch {
            let place = format!("{}: scratch `{name}`", program.recipe.origin);
            all.insert(
                name.clone(),
                Self::stated(wanted, &place).map_err(|cause| invalid!("{place}: {cause}"))?,
            );
        }
        Ok(all)
    }

    fn stated(wanted: &ScratchRecipe, place: &str) -> Result<Self> {
        if wanted.texture.is_some() && wanted.kind.is_some() {
            return Err(invalid!("give a `texture` format or a buffer's `type`, not both"));
        }
        let kind: PixelKind = wanted.kind.as_deref().unwrap_or("u32").parse()?;
        Ok(Self {
            place: place.into(),
            shape: wanted
                .shape
                .as_ref()
                .map_or_else(|| vec!["height".into(), "width".into()], Setting::terms),
            element_bytes: kind.dtype.size() * kind.channels,
            texel: wanted.texture.as_deref().map(texel_of).transpose()?,
            cleared: wanted.cleared,
        })
    }

    fn memory(&self, name: &str, names: &BTreeMap<String, f64>) -> Result<Memory> {
        let shape = self.shape.iter().map(|size| Ok(evaluate(size, names)?.max(1) as usize));
        let shape = shape.collect::<Result<Vec<_>>>().map_err(|cause| invalid!("{}: {cause}", self.place))?;
        let bytes = shape.iter().fold(self.element_bytes, |bytes, &length| bytes.saturating_mul(length));
        match (self.texel, &shape[..]) {
            _ if bytes > MAX_SCRATCH_BYTES => {
                Err(invalid!("{}: it is larger than {} GiB", self.place, MAX_SCRATCH_BYTES >> 30))
            }
            (None, _) => Ok(Memory::buffer(name, bytes)),
            (Some((texel, as_floats)), &[height, width]) => {
                Ok(image(name, Picture { width, height, texel, as_floats, is_input: false }))
            }
            _ => Err(invalid!("{}: a texture has two axes", self.place)),
        }
    }
}

/// A format by the name that shaders know it by.
fn texel_of(format: &str) -> Result<(PixelKind, bool)> {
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
struct Context {
    names: BTreeMap<String, f64>,
    aliases: Aliases,
    usage: Usage,
    filters: BTreeMap<String, String>,
}

struct Planner<'a> {
    dialect: &'a Dialect,
    layout: &'a Layout,
    scratch: BTreeMap<String, Scratch>,
    counter: Option<String>,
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
        let stages = program.stages(dialect, kernels)?;
        let context = |&Stage { file, ref signature, .. }: &Stage| {
            let filters = headers[file].filters.iter().map(|line| (line.name.clone(), line.sizes.concat()));
            Ok(Context {
                names: program.names(file, constants),
                aliases: Aliases::of(&program.files[file], &program.macros_for(file, constants)?),
                usage: Usage(without_other_kernels(&program.files[file].code(), &signature.name)),
                filters: filters.collect(),
            })
        };
        let contexts = stages.iter().map(context).collect::<Result<Vec<_>>>()?;
        let capacity = constants.get("capacity").map_or(0, |&rows| rows as usize);
        let plan = Self {
            memory: Vec::new(),
            steps: Vec::new(),
            cleared: Vec::new(),
            exposed: Vec::new(),
            counter: None,
            capacity,
        };
        let counter = headers[0].counter.clone();
        let mut planner =
            Planner { dialect, layout, scratch: Scratch::all(program, &headers)?, counter, plan };

        let arguments =
            stages.iter().zip(&contexts).map(|(stage, context)| stage.signature.arguments(&context.aliases));
        let passes = binding::targets(&stages, arguments.collect(), layout, &planner.own_names());
        let mut problems = binding::unknown_keys(&stages, &passes);
        for ((stage, pass), context) in stages.iter().zip(&passes).zip(&contexts) {
            problems.extend(planner.add_step(stage, pass, context));
        }
        if problems.is_empty() {
            problems.extend(planner.missing_output().map(|why| format!("{}: {why}", program.place(0, 1))));
        }
        problems.dedup();
        if problems.is_empty() { Ok(planner.plan) } else { Err(invalid!("{}", problems.join("\n"))) }
    }
}

impl Planner<'_> {
    fn own_names(&self) -> Vec<String> {
        self.scratch.keys().chain(&self.counter).cloned().collect()
    }

    fn missing_output(&self) -> Option<String> {
        let is_taken = |slot: &&Slot| self.plan.memory.iter().any(|memory| memory.name == slot.name);
        let untaken = self.layout.outputs.iter().find(|slot| !is_taken(slot));
        let uncounted = self.layout.outputs.iter().find(|slot| slot.is_list && self.plan.counter.is_none());
        untaken
            .map(|slot| format!("no argument takes the output `{}`", slot.name))
            .or(uncounted.map(|slot| {
            format!(
                "`{}` is a list, which needs a line like `//! counter totals` and an argument of that name",
                slot.name
            )
        }))
    }

    /// Returns what is wrong with it.
    fn add_step(&mut self, stage: &Stage, pass: &[Bound], context: &Context) -> Vec<String> {
        let place = stage.signature.place.as_ref().unwrap_or(&stage.place);
        let mut problems = Vec::new();
        let mut values = Vec::new();
        for bound in pass {
            match self.value(bound, stage, context) {
                Ok(value) => values.push(value),
                Err(cause) => problems.push(format!("{place}: {cause}")),
            }
        }
        problems.extend(context.usage.unset_constant().map(|name| {
            format!("{place}: no host fills the __constant__ `{name}`; give it its values in the file, or make it an argument")
        }));
        let shared = context.usage.shared_arrays().map(|name| self.local_bytes(name, context));
        match (self.grid(stage, pass, context), shared.collect::<Result<Vec<_>>>()) {
            (Ok(grid), Ok(shared)) => self.plan.steps.push(Step {
                file: stage.file,
                entry: stage.entry.clone(),
                place: place.clone(),
                values,
                grid,
                shared_bytes: shared.into_iter().max().unwrap_or(0),
            }),
            (Err(cause), _) | (_, Err(cause)) => problems.push(format!("{}: {cause}", stage.place)),
        }
        problems
    }

    fn value(
        &mut self,
        Bound { argument, target }: &Bound,
        stage: &Stage,
        context: &Context,
    ) -> Result<Value> {
        let sampling = || binding::sampling(argument, stage, &context.filters);
        let own = &argument.name;
        Ok(match argument.form {
            Form::Value => {
                Value::Bytes(binding::value(argument, stage, &context.names, self.dialect.pads_threes)?)
            }
            Form::Sampler => Value::Sampler(sampling()?),
            Form::Local => Value::LocalBytes(self.local_bytes(target.as_ref().unwrap_or(own), context)?),
            Form::Pointer | Form::Image => {
                Value::Memory(self.memory(argument, target.as_deref(), context)?)
            }
            Form::Texture => {
                let (index, sampling) = (self.memory(argument, target.as_deref(), context)?, sampling()?);
                if sampling.is_linear
                    && self.plan.memory[index].picture.is_some_and(|picture| !picture.as_floats)
                {
                    return Err(invalid!("`{own}` has a linear filter, so it must be read as floats"));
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
        Ok(scratch.memory(name, &context.names)?.bytes)
    }

    /// The index of the memory that an argument takes, which is added if it is new.
    fn memory(&mut self, argument: &Argument, target: Option<&str>, context: &Context) -> Result<usize> {
        let own = &argument.name;
        let unknown = |name| {
            Error::unknown("array", name, self.layout.slots().map(|slot| &slot.name).chain(&self.own_names()))
        };
        let name = target.ok_or_else(|| {
            invalid!("{}; or say which in a manifest, as in bind = {{ {own} = … }}", unknown(own))
        })?;
        let is_input = self.layout.inputs.iter().any(|slot| slot.name == name);
        let is_counter = self.counter.as_deref() == Some(name);
        let (memory, is_cleared) =
            match (self.layout.slots().find(|slot| slot.name == name), self.scratch.get(name)) {
                (Some(slot), _) if argument.form == Form::Pointer => {
                    (self.buffer(slot, argument)?, slot.cleared_bytes > 0)
                }
                (Some(slot), _) => (
                    image(name, picture(slot, context.usage.takes_floats(own), is_input)?),
                    slot.cleared_bytes > 0,
                ),
                (_, Some(scratch)) => (scratch.memory(name, &context.names)?, scratch.cleared),
                _ if is_counter => (Memory::buffer(name, COUNTER_BYTES), true),
                _ => return Err(invalid!("`{own}` is bound to `{name}`, but {}", unknown(name))),
            };
        if is_input && argument.form == Form::Image && argument.may_write {
            return Err(invalid!("`{name}` is an input, and `{own}` is for writing"));
        }
        // An input is uploaded in each form that is asked for. What kernels write has only one.
        let is_same = |known: &Memory| if is_input { *known == memory } else { known.name == name };
        let plan = &mut self.plan;
        let index = plan.memory.iter().position(is_same).unwrap_or(plan.memory.len());
        if index == plan.memory.len() {
            plan.memory.push(memory);
            plan.cleared.extend(is_cleared.then_some(index));
            plan.counter = plan.counter.or(is_counter.then_some(index));
        }
        plan.exposed.extend((is_input && argument.may_write).then_some(index));
        if plan.memory[index].picture.is_none() != (argument.form == Form::Pointer) {
            return Err(invalid!("`{name}` cannot be both a buffer and an image"));
        }
        Ok(index)
    }

    fn buffer(&self, slot: &Slot, Argument { name, type_name, number, .. }: &Argument) -> Result<Memory> {
        let is_misread = |float_bytes| !slot.dtype.is_float() || slot.dtype.size() != float_bytes;
        if number.is_some_and(|number| number.is_float && is_misread(number.bytes)) {
            return Err(invalid!(
                "`{name}` points to {type_name}, but `{}` is {} {:?}",
                slot.name,
                slot.dtype,
                slot.shape
            ));
        }
        let rows = if slot.is_list { self.plan.capacity } else { slot.shape[0] };
        Ok(Memory { padding: slot.padding, ..Memory::buffer(&slot.name, slot.rows(rows).len()) })
    }

    fn grid(
        &self,
        stage: &Stage,
        pass: &[Bound],
        Context { names, usage, aliases, .. }: &Context,
    ) -> Result<Grid> {
        let sizes = |terms: &[String]| {
            let mut sizes = [1; 3];
            for (size, term) in sizes.iter_mut().zip(terms) {
                *size = evaluate(term, names)? as usize;
            }
            Ok::<_, Error>((!terms.is_empty()).then_some(sizes))
        };
        let group = sizes(&stage.group)?.or(stage.signature.required_group);
        if group.is_some_and(|group| group.contains(&0)) {
            return Err(invalid!("a group has at least one thread each way"));
        }
        let threads = match (sizes(&stage.groups)?, group) {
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
                        && pass.iter().any(|bound| bound.target.as_ref() == Some(&slot.name))
                };
                let frame =
                    ["height", "width"].map(|side| names.get(side).map_or(1, |&length| length as usize));
                let [height, width] = self
                    .layout
                    .outputs
                    .iter()
                    .find(is_written)
                    .map_or(frame, |slot| [slot.shape[0], slot.shape[1]]);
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
