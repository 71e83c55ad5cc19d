//! A manifest for kernels as they are, from what their files show. Each guess gets a comment.

mod call;
mod given;
mod upscaling;

use std::path::{Path, PathBuf};

use self::given::Given;
use super::arrays::is_name;
use super::{MANIFEST, gallery};
use crate::data::{Array, DType, PixelKind, npy};
use crate::error::{Error, Result, invalid};
use crate::files;
use crate::runtime::launch::interface::{Entry, Field, Form, Interface, Resource};
use crate::variant::REFERENCE;

const BYTES: PixelKind = PixelKind { dtype: DType::U8, channels: 4 };
const USUAL_BINS: u32 = 256;

/// A kernel's resources by what they seem to be for.
struct Roles<'a> {
    inputs: Vec<&'a Resource>,
    outputs: Vec<&'a Resource>,
    /// Each that an earlier pass writes, with the variable through which a later one reads it.
    between: Vec<(&'a Resource, Option<&'a Resource>)>,
}

impl<'a> Roles<'a> {
    fn of(interface: &'a Interface) -> Self {
        let arrays = interface
            .resources
            .iter()
            .filter(|resource| !resource.is_scratch && resource.form != Form::Sampler);
        let (written, mut inputs): (Vec<_>, Vec<_>) = arrays.partition(|resource| resource.is_written);
        let last = interface.entries.len().saturating_sub(1);
        let is_handed_on =
            |resource: &&Resource| written.len() > 1 && resource.users.iter().any(|&user| user < last);
        let (mut between, mut outputs): (Vec<_>, Vec<_>) = written.iter().copied().partition(is_handed_on);
        if outputs.is_empty() {
            outputs.extend(between.pop());
        }
        let between = between.into_iter().map(|written| {
            let is_read_later = |input: &&Resource| {
                written.users.len() == 1 && input.users.iter().all(|user| *user > written.users[0])
            };
            (written, inputs.iter().position(is_read_later).map(|index| inputs.remove(index)))
        });
        Self { between: between.collect(), inputs, outputs }
    }
}

#[derive(Default)]
struct Draft {
    /// The input that is the right answer, if no variant is.
    truth: Option<(String, String)>,
    inputs: Vec<(String, String)>,
    outputs: Vec<(String, String)>,
    params: Vec<(String, String)>,
    size: String,
    variants: Vec<(String, String)>,
    files: Vec<(String, Vec<u8>)>,
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn guess(value: &str, why: &str) -> String {
    format!("{value}  # guess: {why}")
}

/// `stem`, or else `stem` with the first number from 2 that makes it free.
fn first_free(stem: &str, separator: &str, is_free: impl Fn(&String) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{stem}{separator}{number}"));
    std::iter::once(stem.into()).chain(numbered).find(is_free).unwrap_or_default()
}

/// Three channels take the room of four.
fn padded(kind: PixelKind) -> PixelKind {
    PixelKind { channels: kind.channels.next_power_of_two(), ..kind }
}

/// Writes a manifest into `folder` that names the kernels where they lie. The first is the reference.
pub fn create_from(folder: &Path, named: &[PathBuf]) -> Result<()> {
    let (kernels, mut interfaces): (Vec<_>, Vec<_>) =
        named.iter().map(|kernel| Given::read(kernel)).collect::<Result<_>>()?;
    borrow_types(&mut interfaces);
    let mut draft = Draft::default();
    let shown =
        kernels.iter().zip(&interfaces).filter_map(|(kernel, interface)| Some((kernel, interface.as_ref()?)));
    match shown.min_by_key(|(_, interface)| interface.has_names_only) {
        _ if draft.take_upscalers(&interfaces) => {}
        _ if let Some(signature) = &kernels[0].signature => draft.take_parameters(signature),
        Some((kernel, interface)) => draft
            .take_arrays(interface)
            .map_err(|cause| kernel.with_advice(cause.about(&kernel.path.display().to_string())))?,
        None => {
            let why = "it does not show its arrays; use the name and type that it asks for";
            draft.inputs.push(("image".into(), guess("\"luma-f32\"", why)));
            draft.outputs.push(("result".into(), guess("{ type = \"f32\", tolerance = 1e-4 }", why)));
        }
    }
    files::create_folder(folder)?;
    let real = |path: &Path| path.canonicalize().map_err(|cause| Error::reading(path, cause));
    let relative = |path: &PathBuf| -> Result<_> {
        let file = real(path)?;
        Ok(pathdiff::diff_paths(&file, real(folder)?).unwrap_or(file))
    };
    for (mut kernel, interface) in kernels.into_iter().zip(interfaces) {
        for path in
            kernel.build.include.iter_mut().chain((!kernel.is_in_a_package).then_some(&mut kernel.path))
        {
            *path = relative(path)?;
        }
        draft.add_variant(&kernel, interface.as_ref());
    }
    let manifest = draft.text();
    draft.files.push((MANIFEST.into(), manifest.into()));
    gallery::write_all(folder, &draft.files)
}

/// A kernel that shows only its numbers' names gets their types from the others.
fn borrow_types(interfaces: &mut [Option<Interface>]) {
    let fields = interfaces.iter().flatten().flat_map(|interface| &interface.fields);
    let floats: Vec<String> = fields.filter(|field| field.is_float).map(|field| field.name.clone()).collect();
    for interface in interfaces.iter_mut().flatten().filter(|interface| interface.has_names_only) {
        interface.fields.iter_mut().for_each(|field| field.is_float = floats.contains(&field.name));
    }
}

impl Draft {
    /// `wanted`, or the nearest to it that an array or a parameter may be called.
    fn free_name(&self, wanted: &str, otherwise: &str) -> String {
        let is_free = |name: &String| {
            self.inputs.iter().chain(&self.outputs).chain(&self.params).all(|(taken, _)| taken != name)
        };
        first_free(if is_name(wanted) { wanted } else { otherwise }, "", is_free)
    }

    fn take_arrays(&mut self, interface: &Interface) -> Result<()> {
        let roles = Roles::of(interface);
        let Some(&first_output) = roles.outputs.first() else {
            return Err(invalid!("it writes to no buffer or texture, so there is nothing to compare"));
        };
        let is_packed = roles.inputs.iter().any(|input| {
            matches!(input.form, Form::Buffer { .. })
                && input.kind.is_some_and(|kind| kind.dtype == DType::U32)
        });
        for input in &roles.inputs {
            let name = self.free_name(&input.name, "image");
            let value = self.input(&name, input, first_output)?;
            self.inputs.push((name, value));
        }
        for resource in &roles.outputs {
            self.outputs.push((self.free_name(&resource.name, "result"), output(resource, is_packed)));
        }
        let writes_a_buffer = matches!(first_output.form, Form::Buffer { .. });
        let may_overrun = writes_a_buffer && !interface.has_branches;
        if may_overrun
            && let Some(Entry { group, .. }) = interface.entries.first()
            && *group != [1; 3]
        {
            let multiple = format!("multiple = [{}, {}]", group[0], group[1]);
            let multiple = guess(&multiple, "it seems not to test for the frame's edge");
            self.size = format!("\n[size]\n{multiple}\n");
        }
        Ok(())
    }

    fn input(&mut self, name: &str, input: &Resource, output: &Resource) -> Result<String> {
        if let (Form::Buffer { length: Some(length @ ..=65_536), .. }, Some(kind)) = (&input.form, input.kind)
        {
            let count = *length as usize * kind.channels;
            let array = match kind.dtype {
                DType::F32 => Array::collect(&[count], std::iter::repeat(1.0 / count as f32)),
                dtype => Array::zeroed(dtype, &[count]),
            };
            self.files.push((format!("{name}.npy"), npy::encode(&array)?));
            let why = "it has a fixed length; save your own values over this file";
            return Ok(guess(&format!("{{ file = \"{name}.npy\" }}"), why));
        }
        let (kind, why) = match (input.kind, output.kind) {
            (Some(PixelKind { dtype: DType::U32 | DType::I32, .. }), _) => {
                (BYTES, "a pixel is packed into each word")
            }
            (Some(declared), _) => (padded(declared), "it is the frame"),
            (None, Some(written)) if written.dtype.is_float() => {
                (PixelKind { dtype: DType::F32, ..written }, "the texture is like the output")
            }
            _ => (BYTES, "the texture is the frame in colour"),
        };
        let previous = if name.to_lowercase().contains("prev") { "previous-" } else { "" };
        Ok(guess(&format!("\"{previous}{}{kind}\"", if kind.channels == 1 { "luma-" } else { "" }), why))
    }

    fn is_constant(&self, name: &str) -> bool {
        self.inputs.iter().any(|(input, _)| name == format!("{input}_stride"))
            || ["width", "height"].contains(&name)
            || self.params.iter().any(|(known, _)| known == name)
    }

    /// Returns the name that it got.
    fn add_parameter(&mut self, field: &Field) -> String {
        let name = self.free_name(&field.name, "value");
        let range = if field.is_float {
            "default = 1.0, min = 0.25, max = 4.0"
        } else {
            "default = 1, min = 1, max = 4"
        };
        self.params.push((name.clone(), guess(&format!("{{ {range} }}"), "its default and range")));
        name
    }

    /// What `set` must give a field, unless it becomes a parameter or is a constant already.
    fn setting(&mut self, field: &Field) -> Option<String> {
        let name = field.name.to_lowercase();
        let says = |words: &[&str]| {
            words.iter().any(|word| if word.len() > 2 { name.contains(word) } else { name == *word })
        };
        let inverse = if says(&["inv", "rcp", "texel"]) && field.is_float { "1 / " } else { "" };
        let side = |side: &str| quoted(&format!("{inverse}{side}"));
        Some(match (field.count, field.columns) {
            (1, _) if self.is_constant(&field.name) => return None,
            (1, _) if says(&["width", "cols", "stride", "pitch", "w", "nx"]) => side("width"),
            (1, _) if field.name.ends_with('W') => side("width"),
            (1, _) if field.name.ends_with('H') => side("height"),
            (1, _) if says(&["height", "rows", "h", "ny"]) => side("height"),
            (1, _) if says(&["count", "pixels", "len", "total", "n"]) && !says(&["bin", "tap", "sample"]) => {
                quoted("width * height")
            }
            (1, _) if says(&["flip", "swap", "is_", "use_", "enable", "offset", "seed"]) => "0".into(),
            (1, _) if says(&["bins"]) => USUAL_BINS.to_string(),
            (1, _) => {
                let parameter = self.add_parameter(field);
                return (parameter != field.name).then(|| quoted(&parameter));
            }
            (2, None) if says(&["size", "dim", "res", "extent"]) => {
                format!("[{}, {}]", side("width"), side("height"))
            }
            (count, columns) => {
                let is_one = |index: usize| {
                    columns.is_none_or(|columns| index / (count / columns) == index % (count / columns))
                };
                format!("{:?}", (0..count).map(|index| u8::from(is_one(index))).collect::<Vec<_>>())
            }
        })
    }

    fn add_variant(&mut self, kernel: &Given, interface: Option<&Interface>) {
        let (file, include, signature) = (&kernel.path, &kernel.build.include, kernel.signature.as_ref());
        let is_unfit = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
        let file_name = files::file_name(file);
        let stem = file_name
            .rsplit(':')
            .flat_map(|name| name.split('.'))
            .find(|part| part.contains(char::is_alphabetic))
            .unwrap_or_default()
            .replace(is_unfit, "-");
        let is_free = |name: &String| {
            !name.is_empty() && name != REFERENCE && self.variants.iter().all(|(taken, _)| taken != name)
        };
        let name = first_free(&stem, "-", is_free);
        let mut lines = vec![format!("file = {}", quoted(&file.display().to_string()))];
        if !include.is_empty() {
            let folders: Vec<_> =
                include.iter().map(|folder| quoted(&folder.display().to_string())).collect();
            lines.push(guess(&format!("include = [{}]", folders.join(", ")), "they hold what it includes"));
        }
        let mut defines = kernel.build.defines.clone();
        defines.extend(signature.and_then(|signature| Some((signature.switch.clone()?, "1".into()))));
        lines.extend(
            defines.iter().map(|(name, value)| format!("defines.{} = {}", quoted(name), quoted(value))),
        );
        match interface {
            // Each number that it asks for becomes a parameter of that name.
            Some(Interface { has_names_only: true, fields, .. }) => {
                for field in fields {
                    let is_new = self.free_name(&field.name, "") == field.name;
                    if is_new && !self.is_constant(&field.name) && field.name != "threads" {
                        self.add_parameter(field);
                    }
                }
            }
            Some(interface) => lines.extend(self.recipe(interface)),
            None => lines.extend(signature.map(|signature| self.call(signature))),
        }
        self.variants.push((name, lines.join("\n")));
    }

    fn recipe(&mut self, interface: &Interface) -> Vec<String> {
        let roles = Roles::of(interface);
        let mut lines = Vec::new();
        let mut bind = |resource: &Resource, target: &str, why| {
            lines.push(guess(&format!("bind.{} = {}", quoted(&resource.name), quoted(target)), why))
        };
        for (resources, arrays) in [(&roles.inputs, &self.inputs), (&roles.outputs, &self.outputs)] {
            let unnamed =
                resources.iter().filter(|resource| arrays.iter().all(|(name, _)| *name != resource.name));
            let left =
                arrays.iter().filter(|(name, _)| resources.iter().all(|resource| resource.name != *name));
            unnamed.zip(left).for_each(|(resource, (array, _))| bind(resource, array, "by their order"));
        }
        for sampler in interface.resources.iter().filter(|resource| resource.form == Form::Sampler) {
            if !["linear", "nearest"].iter().any(|filter| sampler.name.to_lowercase().contains(filter)) {
                match sampler.kind {
                    Some(_) => bind(sampler, "nearest", "it reads integers"),
                    None => bind(sampler, "linear", "or \"nearest\""),
                }
            }
        }
        for (written, read) in &roles.between {
            if let Some(read) = read {
                bind(read, &written.name, "it reads what the pass before wrote");
            }
        }
        for (written, _) in &roles.between {
            let form = match &written.form {
                Form::Texture { format } => {
                    format!("texture = {}", quoted(format.as_deref().unwrap_or("r32float")))
                }
                _ => match written.kind {
                    Some(kind) => format!("type = \"{}\"", padded(kind)),
                    None => "type = \"rgba-f32\"".into(),
                },
            };
            let scratch = format!("scratch.{} = {{ {form} }}", quoted(&written.name));
            lines.push(guess(&scratch, "it has the frame's size"));
        }
        for field in &interface.fields {
            if let Some(value) = self.setting(field) {
                lines.push(guess(&format!("set.{} = {value}", quoted(&field.key)), "by its name and type"));
            }
        }
        if !interface.has_passes
            && (interface.entries.len() > 1 || interface.entries.iter().any(|entry| entry.is_flat))
        {
            lines.push(guess("passes = [", "each runs once a pixel, in the file's order"));
            lines.extend(interface.entries.iter().map(|entry| {
                let groups = if entry.is_flat {
                    format!(", groups = [\"width * height / {}\"]", entry.group[0])
                } else {
                    String::new()
                };
                format!("  {{ entry = {}{groups} }},", quoted(&entry.name))
            }));
            lines.push("]".into());
        } else if let [Entry { group: group @ [x, y, _], .. }] = interface.entries[..]
            && !interface.has_passes
            && !group.contains(&0)
        {
            let usual = format!("groups = [\"width / {x}\", \"height / {y}\"]");
            lines.push(format!("# guess: it has a thread for each pixel; otherwise change and use {usual}"));
        }
        lines
    }

    fn text(&self) -> String {
        let table = |title: &str, entries: &[(String, String)]| {
            entries
                .iter()
                .fold(format!("\n[{title}]\n"), |text, (name, value)| format!("{text}{name} = {value}\n"))
        };
        let mut text = String::from(
            "# Drafted from the kernels' files, which stay where they are. Look over each guess.\nformat = 1\n",
        );
        text += &match &self.truth {
            Some((name, _)) => format!("reference = \"input:{name}\"\n"),
            None => {
                guess(&format!("reference = {}", quoted(&self.variants[0].0)), "the first one is right\n")
            }
        };
        let inputs: Vec<_> = self.truth.iter().chain(&self.inputs).cloned().collect();
        text += &(table("inputs", &inputs) + &table("outputs", &self.outputs));
        if !self.params.is_empty() {
            text += &table("params", &self.params);
        }
        text += &self.size;
        self.variants.iter().fold(text, |text, (name, lines)| format!("{text}\n[variants.{name}]\n{lines}\n"))
    }
}

fn output(resource: &Resource, is_packed: bool) -> String {
    let declared = resource.kind.unwrap_or(BYTES);
    let (kind, shape, why) = match resource.form {
        Form::Buffer { length, is_atomic: true } => (
            declared,
            format!(", shape = [{}], cleared = true", length.unwrap_or(USUAL_BINS)),
            "it counts from zero into this many",
        ),
        Form::Buffer { length: Some(length), .. } => {
            (declared, format!(", shape = [{length}]"), "its tolerance")
        }
        Form::Buffer { .. } if is_packed && declared.dtype == DType::U32 => {
            (BYTES, String::new(), "a pixel is packed into each word; its size and tolerance")
        }
        _ => (declared, String::new(), "it has the frame's size; its tolerance"),
    };
    let kind = padded(kind);
    let tolerance = match kind.dtype {
        DType::F32 => "1e-4",
        DType::F16 => "2e-3",
        DType::U8 | DType::U16 => "1",
        DType::U32 | DType::I32 => "0",
    };
    guess(&format!("{{ type = \"{kind}\"{shape}, tolerance = {tolerance} }}"), why)
}
