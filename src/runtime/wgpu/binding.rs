//! What each of a shader's variables gets. Its target says which array; its type, in what form.

use std::collections::BTreeMap;

use wgpu::naga::valid::GlobalUse;
use wgpu::naga::{AddressSpace, ImageClass, ImageDimension, ScalarKind, StorageAccess, TypeInner};
use wgpu::{ShaderStages, StorageTextureAccess, TextureDimension, TextureFormat};

use super::combined::SAMPLER_OFFSET;
use super::interface::elements;
use super::program::Program;
use super::targets::{self, Drawn, Used};
use super::texels;
use super::values::{self, Packed};
use crate::data::{DType, PixelKind, Task};
use crate::error::{Error, Result, invalid};
use crate::runtime::launch::binding::Sampling;
use crate::runtime::launch::outline::ScratchForm;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextureForm {
    pub format: TextureFormat,
    pub dimension: TextureDimension,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Uniform(Packed),
    /// Values in a storage buffer.
    Stored {
        packed: Packed,
        read_only: bool,
    },
    Pushed(Packed),
    Sampler(Sampling),
    Buffer {
        read_only: bool,
    },
    Texture {
        form: TextureForm,
        filters: bool,
    },
    StorageTexture {
        form: TextureForm,
        access: StorageTextureAccess,
    },
    /// What a fragment shader draws into.
    Target {
        form: TextureForm,
        location: u32,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    /// The array that it stands for, if it is one.
    pub name: String,
    /// Its group and number. Push constants and targets have none.
    pub place: Option<[u32; 2]>,
    pub role: Role,
    pub usage: GlobalUse,
    pub visibility: ShaderStages,
}

impl Binding {
    pub fn packed(&self) -> Option<&Packed> {
        match &self.role {
            Role::Uniform(packed) | Role::Stored { packed, .. } | Role::Pushed(packed) => Some(packed),
            _ => None,
        }
    }

    pub fn texture(&self) -> Option<TextureForm> {
        match self.role {
            Role::Texture { form, .. } | Role::StorageTexture { form, .. } | Role::Target { form, .. } => {
                Some(form)
            }
            _ => None,
        }
    }

    pub fn is_array(&self) -> bool {
        self.texture().is_some() || matches!(self.role, Role::Buffer { .. })
    }

    /// Whether its declaration lets it write.
    fn is_exclusive(&self) -> bool {
        matches!(self.role, Role::Buffer { read_only: false } | Role::Target { .. })
            || matches!(self.role, Role::StorageTexture { access, .. } if access != StorageTextureAccess::ReadOnly)
    }
}

/// Each pass's bindings, or all that is wrong with any of them. `names` has each pass's constants.
pub fn bind(program: &Program, task: &Task, names: &[BTreeMap<String, f64>]) -> Result<Vec<Vec<Binding>>> {
    let (used, drawn) = targets::used(program, task);
    let binder = Binder { program, task, used: &used, drawn: &drawn };
    let mut problems = Vec::new();
    let mut passes: Vec<Vec<Binding>> = Vec::new();
    for ((pass, drawn), names) in used.iter().zip(&drawn).zip(names) {
        let mut bindings = Vec::new();
        for used in pass {
            let placed = |cause: Error| vec![format!("{}: {cause}", used.stage.shader.place_of(used.handle))];
            let role = if used.holds_values() {
                binder.values(used, names)
            } else {
                binder.role(used, pass).map_err(placed)
            };
            let binding = role.and_then(|role| {
                let place = used.variable.binding.map(|place| [place.group, place.binding]);
                let name = used.target.clone().unwrap_or_default();
                let binding = Binding { name, place, role, usage: used.usage, visibility: used.visibility };
                binder.require_agreement(&binding, &bindings, &passes).map_err(placed).map(|()| binding)
            });
            match binding {
                Ok(binding) => bindings.push(binding),
                Err(mut found) => {
                    found.retain(|problem| !problems.contains(problem));
                    problems.extend(found);
                }
            }
        }
        for drawn in drawn {
            let agreed = |binding| binder.require_agreement(&binding, &bindings, &passes).map(|()| binding);
            match binder.render_target(drawn).and_then(agreed) {
                Ok(binding) => bindings.push(binding),
                Err(cause) => problems
                    .push(format!("{}: {cause}", drawn.stage.shader.place_of_word(drawn.stage.entry_name()))),
            }
        }
        passes.push(bindings);
    }
    let is_an_input = |binding: &Binding| task.job.inputs.contains_key(&binding.name);
    let is_read_in_place = |binding: &&Binding| {
        matches!(binding.role, Role::StorageTexture { .. })
            && binding.usage.contains(GlobalUse::READ | GlobalUse::WRITE)
            && task.outputs.iter().any(|output| output.name == binding.name && !output.cleared)
    };
    if let [only] = &passes[..]
        && let Some(Binding { name, .. }) = only.iter().find(is_read_in_place)
        && !only.iter().any(is_an_input)
    {
        problems.push(format!(
            "{}: it works on `{name}` in place, and reads no input; list a pass before it that copies the input to `{name}`",
            program.files[0].source.path
        ));
    }
    if problems.is_empty() { Ok(passes) } else { Err(invalid!("{}", problems.join("\n"))) }
}

struct Binder<'a> {
    program: &'a Program,
    task: &'a Task,
    used: &'a [Vec<Used<'a>>],
    drawn: &'a [Vec<Drawn<'a>>],
}

impl Binder<'_> {
    fn values(&self, used: &Used, names: &BTreeMap<String, f64>) -> Result<Role, Vec<String>> {
        let packed = values::pack(used.stage, used.handle, used.target.as_ref(), self.task, names)?;
        Ok(match used.variable.space {
            AddressSpace::Uniform => Role::Uniform(packed),
            AddressSpace::Storage { access } => {
                Role::Stored { packed, read_only: !access.contains(StorageAccess::STORE) }
            }
            _ => Role::Pushed(packed),
        })
    }

    fn role(&self, used: &Used, pass: &[Used]) -> Result<Role> {
        match (used.variable.space, used.declared()) {
            (_, TypeInner::Sampler { comparison: false }) => sampling(used).map(Role::Sampler),
            (AddressSpace::Storage { access }, _) => {
                self.require_like_elements(used, self.target(used)?)?;
                Ok(Role::Buffer { read_only: !access.contains(StorageAccess::STORE) })
            }
            (_, &TypeInner::Image { dim, arrayed: false, class }) => {
                let dimension = match dim {
                    ImageDimension::D1 => TextureDimension::D1,
                    ImageDimension::D2 => TextureDimension::D2,
                    ImageDimension::D3 => TextureDimension::D3,
                    ImageDimension::Cube => {
                        return Err(invalid!("`{}` is a cube map, which no array can be", used.names[0]));
                    }
                };
                self.texture(used, pass, dimension, class)
            }
            _ => Err(invalid!(
                "`{}` must be a uniform of at most 64 KiB, a storage buffer, a plain texture or a sampler",
                used.names[0]
            )),
        }
    }

    fn render_target(&self, Drawn { slot, target, .. }: &Drawn) -> Result<Binding> {
        let name = self.known(&slot.names()[0], target, true)?;
        let format = self.stored_format(name).map_or_else(|| self.fitting_format(name, slot.kind), Ok)?;
        if texels::scalar(format) != slot.kind || usize::from(format.components()) > slot.components {
            return Err(invalid!(
                "its colour has too few channels, or the wrong type, for `{name}`, which is {}",
                texels::name(format)
            ));
        }
        let form = TextureForm { format, dimension: TextureDimension::D2 };
        let role = Role::Target { form, location: slot.location };
        Ok(Binding {
            name: name.into(),
            place: None,
            role,
            usage: GlobalUse::WRITE,
            visibility: ShaderStages::FRAGMENT,
        })
    }

    /// The format of a texture that a shader takes as numbers of this kind, where the shader states none.
    fn fitting_format(&self, name: &str, kind: ScalarKind) -> Result<TextureFormat> {
        if let Some((dtype, shape)) = self.array(name) {
            let array = pixel_kind(name, dtype, shape, TextureDimension::D2)?;
            let words = format!("{kind:?}").to_lowercase();
            return texels::holding(array, kind)
                .ok_or_else(|| invalid!("`{name}` is {array}, which holds no {words} values"));
        }
        Ok(match (self.program.scratch.get(name).map(|scratch| scratch.form), kind) {
            (Some(ScratchForm::Texture(Some(stated))), _) => stated,
            (_, ScalarKind::Uint) => TextureFormat::Rgba32Uint,
            (_, ScalarKind::Sint) => TextureFormat::Rgba32Sint,
            _ => TextureFormat::Rgba16Float,
        })
    }

    fn target<'u>(&self, used: &'u Used) -> Result<&'u str> {
        self.known(&used.names[0], &used.target, used.is_written())
    }

    fn known<'u>(&self, variable: &str, target: &'u Option<String>, is_written: bool) -> Result<&'u str> {
        let known = targets::array_names(self.program, self.task).concat();
        match target {
            None => Err(invalid!(
                "{}; or say which in a manifest, as in bind = {{ \"{variable}\" = … }}",
                Error::unknown("array", variable, known)
            )),
            Some(target) if !known.contains(&target) => Err(invalid!(
                "`{variable}` is bound to `{target}`, but {}",
                Error::unknown("array", target, known)
            )),
            Some(target) if is_written && self.task.job.inputs.contains_key(target) => {
                Err(invalid!("`{target}` is an input, and this shader writes to it"))
            }
            Some(target) => Ok(target),
        }
    }

    fn array(&self, name: &str) -> Option<(DType, &[usize])> {
        let input = self.task.job.inputs.get(name).map(|array| (array.dtype(), array.shape()));
        let output = self.task.outputs.iter().find(|output| output.name == name);
        input.or(output.map(|output| (output.dtype, &output.shape[..])))
    }

    /// A buffer that has an array's own name may take its bytes as it likes.
    fn require_like_elements(&self, used: &Used, target: &str) -> Result<()> {
        let has_its_name =
            used.bound().is_none() && used.names.iter().any(|name| name.trim_end_matches("_store") == target);
        let declared = elements(&used.stage.shader.module, used.variable.ty);
        let (false, Some((declared, ..)), Some((dtype, shape))) =
            (has_its_name, declared, self.array(target))
        else {
            return Ok(());
        };
        let variable = &used.names[0];
        if declared.dtype.is_float() && declared.dtype != dtype {
            return Err(invalid!(
                "`{variable}` holds {}, but `{target}` is {dtype} {shape:?}",
                declared.dtype
            ));
        }
        if declared.channels == 3 && shape.last() == Some(&3) {
            return Err(invalid!(
                "`{variable}` is an array of vec3, which has four numbers to an element; make `{target}` rgba-{dtype}"
            ));
        }
        Ok(())
    }

    fn texture(
        &self,
        used: &Used,
        pass: &[Used],
        dimension: TextureDimension,
        class: ImageClass,
    ) -> Result<Role> {
        let target = self.target(used)?;
        let variable = &used.names[0];
        let scratch = self.program.scratch.get(target).map(|scratch| scratch.form);
        let kind_of = |(dtype, shape)| pixel_kind(target, dtype, shape, dimension);
        let array = self.array(target).map(kind_of).transpose()?;
        match class {
            ImageClass::Storage { format, access } => {
                let is_open = used.stage.shader.leaves_open(format);
                let mut format = texels::of_storage(format)
                    .ok_or_else(|| invalid!("`{variable}` has a format that is not supported"))?;
                if is_open {
                    let fitting = || self.fitting_format(target, texels::scalar(format));
                    format = self.stored_format(target).map_or_else(fitting, Ok)?;
                }
                let is_convertible = |array: PixelKind| {
                    texels::kind(format).is_some()
                        && (texels::scalar(format) == ScalarKind::Float || !array.dtype.is_float())
                };
                match (array, scratch) {
                    (Some(array), _) if !is_convertible(array) => Err(invalid!(
                        "`{variable}` is {}, which cannot hold `{target}`, of {array}",
                        texels::name(format)
                    )),
                    (_, Some(ScratchForm::Texture(Some(stated)))) if stated != format => Err(invalid!(
                        "`{variable}` is {}, but the scratch `{target}` is {}",
                        texels::name(format),
                        texels::name(stated)
                    )),
                    _ => Ok(Role::StorageTexture {
                        form: TextureForm { format, dimension },
                        access: storage_access(access),
                    }),
                }
            }
            ImageClass::Sampled { kind, multi: false } => {
                let format = match (array, scratch) {
                    (Some(array), _) if self.task.job.inputs.contains_key(target) => {
                        let channels = if self.program.spreads_grey { 4 } else { array.channels };
                        texels::holding(PixelKind { channels, ..array }, kind)
                    }
                    (_, Some(ScratchForm::Texture(Some(stated)))) => Some(stated),
                    _ => self.stored_format(target).or_else(|| match self.is_written_in_any_format(target) {
                        true => self.fitting_format(target, kind).ok(),
                        false => Some(TextureFormat::R32Float),
                    }),
                };
                let format = format.filter(|&format| texels::scalar(format) == kind).ok_or_else(|| {
                    invalid!(
                        "`{variable}` reads {} values, which `{target}` does not hold",
                        format!("{kind:?}").to_lowercase()
                    )
                })?;
                let sampled = &used.stage.shader.info.get_entry_point(used.stage.entry).sampling_set;
                let is_filtered_by = |other: &Used| {
                    sampled.iter().any(|key| (key.image, key.sampler) == (used.handle, other.handle))
                };
                let filters = pass.iter().any(|other| {
                    is_filtered_by(other) && sampling(other).is_ok_and(|sampling| sampling.is_linear)
                });
                Ok(Role::Texture { form: TextureForm { format, dimension }, filters })
            }
            _ => Err(invalid!(
                "`{variable}` is a depth, multisampled or external texture, which no array can be"
            )),
        }
    }

    /// The format in which some pass declares this array as a storage texture.
    fn stored_format(&self, target: &str) -> Option<TextureFormat> {
        self.used.iter().flatten().filter(|used| used.target.as_deref() == Some(target)).find_map(|used| {
            match used.declared() {
                TypeInner::Image { class: ImageClass::Storage { format, .. }, .. } => {
                    texels::of_storage(*format).filter(|_| !used.stage.shader.leaves_open(*format))
                }
                _ => None,
            }
        })
    }

    /// Whether some pass draws it, or stores to it without having declared a format.
    fn is_written_in_any_format(&self, target: &str) -> bool {
        let drawn = self.drawn.iter().flatten().map(|drawn| &drawn.target);
        let stored = self.used.iter().flatten().filter(|used| used.is_written()).map(|used| &used.target);
        drawn.chain(stored).any(|written| written.as_deref() == Some(target))
    }

    /// An input is uploaded in each form that is asked for. What shaders write has only one.
    fn require_agreement(
        &self,
        binding: &Binding,
        beside: &[Binding],
        earlier: &[Vec<Binding>],
    ) -> Result<()> {
        let name = &binding.name;
        let is_same = |other: &&Binding| binding.is_array() && other.is_array() && other.name == *name;
        if beside.iter().any(|other| other.place.is_some() && other.place == binding.place) {
            return Err(invalid!("another variable of this pass has the same group and binding"));
        }
        if self.task.job.inputs.contains_key(name) {
            return Ok(());
        }
        let words = |form: Option<TextureForm>| {
            form.map_or("a buffer".into(), |form| format!("a texture of {}", texels::name(form.format)))
        };
        let is_scratch_texture =
            self.program.scratch.get(name).map(|scratch| matches!(scratch.form, ScratchForm::Texture(_)));
        if binding.is_array()
            && is_scratch_texture.is_some_and(|is_texture| is_texture != binding.texture().is_some())
        {
            return Err(invalid!(
                "the scratch `{name}` is not declared as {}",
                if binding.texture().is_some() { "a texture" } else { "a buffer" }
            ));
        }
        let mut other_uses = beside.iter().chain(earlier.iter().flatten()).filter(is_same);
        if let Some(other) = other_uses.find(|other| other.texture() != binding.texture()) {
            let [here, elsewhere] = [binding, other].map(|one| words(one.texture()));
            return Err(invalid!("`{name}` is {here} here, and {elsewhere} elsewhere"));
        }
        let clashes =
            |other: &Binding| other.role != binding.role && (other.is_exclusive() || binding.is_exclusive());
        if beside.iter().filter(is_same).any(clashes) {
            return Err(invalid!(
                "one pass cannot write `{name}` through one variable and read it through another"
            ));
        }
        Ok(())
    }
}

/// An array's first axes are a texture's, and what is left of them its channels.
pub fn pixel_kind(
    name: &str,
    dtype: DType,
    shape: &[usize],
    dimension: TextureDimension,
) -> Result<PixelKind> {
    let channels = shape.iter().skip(axes(dimension)).product();
    if channels > 4 || (dimension == TextureDimension::D3 && shape.len() < 3) {
        return Err(invalid!(
            "`{name}` is {dtype} {shape:?}, which cannot be a {}-D texture",
            axes(dimension)
        ));
    }
    Ok(PixelKind { dtype, channels })
}

pub fn axes(dimension: TextureDimension) -> usize {
    match dimension {
        TextureDimension::D1 => 1,
        TextureDimension::D2 => 2,
        TextureDimension::D3 => 3,
    }
}

fn storage_access(access: StorageAccess) -> StorageTextureAccess {
    match [StorageAccess::ATOMIC, StorageAccess::LOAD, StorageAccess::STORE].map(|flag| access.contains(flag))
    {
        [true, ..] => StorageTextureAccess::Atomic,
        [_, true, true] => StorageTextureAccess::ReadWrite,
        [_, true, false] => StorageTextureAccess::ReadOnly,
        _ => StorageTextureAccess::WriteOnly,
    }
}

/// By what `bind` says, or else by the sampler's own name. That of a `sampler2D` filters.
fn sampling(used: &Used) -> Result<Sampling> {
    let variable = &used.names[0];
    let is_combined = used.stage.shader.source.spirv.is_some()
        && used.variable.binding.is_some_and(|place| place.binding >= SAMPLER_OFFSET);
    match Sampling::of(used.bound().map(String::as_str), variable)? {
        Some(sampling) => Ok(sampling),
        None if is_combined => Ok(Sampling { is_linear: true, ..Sampling::default() }),
        None => Err(invalid!(
            "the sampler `{variable}` has no filter; call it `linear` or `nearest`, or say which in a manifest, as in bind = {{ \"{variable}\" = \"linear\" }}"
        )),
    }
}
