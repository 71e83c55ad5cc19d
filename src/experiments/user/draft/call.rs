//! A job and a `call` for a plain C or C++ function, from its signature.

use std::path::Path;

use super::{Draft, guess, quoted};
use crate::data::{DType, PixelKind};
use crate::error::{Error, Result, invalid};
use crate::files;
use crate::runtime::launch::interface::Field;
use crate::runtime::launch::{CText, has_word, pattern};

const ELEMENTS: [(&[&str], DType); 5] = [
    (&["uint8_t", "uint8", "u8", "uchar", "char"], DType::U8),
    (&["uint16_t", "uint16", "u16", "ushort", "short"], DType::U16),
    (&["uint32_t", "uint32", "u32", "unsigned"], DType::U32),
    (&["int32_t", "int"], DType::I32),
    (&["float"], DType::F32),
];

pub struct Signature {
    /// With its namespace.
    name: String,
    parameters: Vec<Parameter>,
    /// How many of the file's functions could have been meant.
    choices: usize,
    /// The macro without which a library in one header has only its declarations.
    pub switch: Option<String>,
}

struct Parameter {
    name: String,
    /// All that stands before the name.
    kind: String,
    /// For a pointer to numbers.
    element: Option<DType>,
    is_output: bool,
}

impl Parameter {
    fn parse(text: &str) -> Option<Self> {
        let text = text.split('=').next()?.trim().replace("[]", "*");
        let found = pattern(r"^(?s)(.*\W)(\w+)\s*(\*?)$").captures(&text)?;
        let kind = format!("{}{}", &found[1], &found[3]);
        let element = ELEMENTS.iter().find(|(words, _)| words.iter().any(|word| has_word(&kind, word)));
        let element = element.map(|(_, dtype)| *dtype).filter(|_| kind.matches('*').count() == 1);
        let is_output = !has_word(kind.split('*').next()?, "const");
        Some(Self { name: found[2].into(), kind, element, is_output })
    }

    /// Whether one of these stands in its name between underscores.
    fn says(&self, words: &[&str]) -> bool {
        self.name.to_lowercase().split('_').any(|part| words.contains(&part))
    }

    fn is_a_stride(&self) -> bool {
        ["stride", "pitch", "step", "linesize"].iter().any(|word| self.name.to_lowercase().contains(word))
    }

    /// Its type in a manifest, by its name, or else with so many `channels`.
    fn array_type(&self, dtype: DType, channels: usize, has_chroma: bool) -> String {
        let plane = ["y", "uv", "u", "v"].into_iter().find(|plane| self.says(&[plane]));
        let channels = match () {
            () if self.says(&["rgba", "argb", "bgra", "abgr"]) => 4,
            () if self.says(&["rgb", "bgr", "rgb24", "raw"]) => 3,
            () if self.says(&["y", "luma", "gray", "grey"]) => 1,
            () => channels,
        };
        match plane {
            Some(plane) if has_chroma && !self.is_output => format!("{plane}-{dtype}"),
            _ if channels == 1 && !self.is_output => format!("luma-{dtype}"),
            _ => PixelKind { dtype, channels }.to_string(),
        }
    }
}

impl Signature {
    /// Nothing unless the file is C or C++ that is not written for kernelscope. The function is the `wanted` one, or else its last.
    pub fn of(path: &Path, wanted: Option<&str>) -> Result<Option<Self>> {
        if !["c", "cpp", "cc", "cxx", "h", "hpp"].contains(&&files::extension(path)[..]) {
            return Ok(None);
        }
        let code = CText::read_alone(path)?.code();
        if code.contains("kernelscope") {
            return Ok(None);
        }
        let namespace =
            pattern(r"namespace\s+([\w:]+)\s*\{").captures(&code).map(|found| format!("{}::", &found[1]));
        let definition = pattern(r"([\w \t*]*?)\b(\w+)\s*\(([^(){};]*)\)\s*(?:noexcept\s*)?\{");
        let functions = definition.captures_iter(&code).filter_map(|found| {
            let mut parameters = found[3].split(',').map(Parameter::parse).collect::<Option<Vec<_>>>()?;
            let mut arrays: Vec<_> =
                parameters.iter_mut().filter(|parameter| parameter.element.is_some()).collect();
            if arrays.iter().all(|array| array.is_output) {
                // Nothing is `const`, so the names must tell, or else the order.
                let is_named = |array: &Parameter| array.says(&["dst", "dest", "out", "output", "result"]);
                let output =
                    arrays.iter().position(|array| is_named(array)).unwrap_or(arrays.len().checked_sub(1)?);
                arrays.iter_mut().enumerate().for_each(|(index, array)| array.is_output = index == output);
            }
            let has_both = [false, true].iter().all(|&way| arrays.iter().any(|array| array.is_output == way));
            let name = namespace.clone().unwrap_or_default() + &found[2];
            has_both.then(|| {
                (!has_word(&found[1], "static"), Self { name, parameters, choices: 0, switch: None })
            })
        });
        let mut functions: Vec<_> = functions.collect();
        if let Some(wanted) = wanted {
            let names: Vec<_> = functions.iter().map(|(_, function)| function.name.clone()).collect();
            functions.retain(|(_, function)| function.name.rsplit("::").next() == wanted.rsplit("::").next());
            if functions.is_empty() {
                return Err(Error::unknown("function", wanted, names).about(&path.display().to_string()));
            }
        }
        let choices = functions.len();
        let (_, last) = functions.into_iter().max_by_key(|(is_public, _)| *is_public).ok_or_else(|| {
            invalid!("{}: no function in it takes pointers to an input and an output; write its `call` in a manifest", path.display())
        })?;
        let switch = pattern(r"#\s*if(?:def|\s+defined)\W+(\w+_IMPLEMENTATION)\b").captures(&code);
        Ok(Some(Self { choices, switch: switch.map(|found| found[1].into()), ..last }))
    }

    fn arrays(&self) -> impl Iterator<Item = (&Parameter, DType)> {
        self.parameters.iter().filter_map(|parameter| Some((parameter, parameter.element?)))
    }
}

/// The channels of an array of this type in a manifest.
fn channels_of(value: &str) -> usize {
    ["rgba-", "rgb-", "uv-"]
        .iter()
        .zip([4, 3, 2])
        .find(|(kind, _)| value.contains(**kind))
        .map_or(1, |(_, count)| count)
}

impl Draft {
    /// Makes the job's arrays from a function's pointers.
    pub(super) fn take_parameters(&mut self, signature: &Signature) {
        let has_chroma = signature.arrays().any(|(array, _)| array.says(&["uv", "u"]) && !array.is_output);
        let counts_channels =
            signature.parameters.iter().any(|parameter| parameter.says(&["channels", "comp", "nc"]));
        let name = signature.name.to_lowercase();
        let is_about = |word: &str| name.contains(word) && !name.contains("to");
        let channels = if is_about("rgba") || counts_channels {
            4
        } else if is_about("rgb") {
            3
        } else {
            1
        };
        for (array, dtype) in signature.arrays() {
            let kind = array.array_type(dtype, channels, has_chroma);
            if array.is_output {
                let tolerance = if dtype.is_float() { "1e-4" } else { "1" };
                let value = format!("{{ type = \"{kind}\", tolerance = {tolerance} }}");
                self.outputs.push((
                    self.free_name(&array.name, "result"),
                    guess(&value, "its channels, and that it has the frame's size"),
                ));
            } else {
                self.inputs
                    .push((self.free_name(&array.name, "image"), guess(&quoted(&kind), "by its name")));
            }
        }
        if has_chroma {
            self.size = "\n[size]\nmultiple = 2\n".into();
        }
    }

    /// The manifest's line. Pointers get the job's arrays in their order.
    pub(super) fn call(&mut self, signature: &Signature) -> String {
        let [mut inputs, mut outputs] =
            [&self.inputs, &self.outputs].map(|arrays| arrays.clone().into_iter());
        let mut next_array = |array: &Parameter| if array.is_output { outputs.next() } else { inputs.next() };
        let arrays: Vec<_> = signature.arrays().map(|(array, _)| next_array(array)).collect();
        let count_before = |index: usize, fits: fn(&Parameter) -> bool| {
            signature.parameters[..index].iter().filter(|known| fits(known)).count()
        };
        let mut unsettled = Vec::new();
        let mut arguments = Vec::new();
        for (index, parameter) in signature.parameters.iter().enumerate() {
            let array = |place: usize| arrays.get(place).cloned().flatten();
            let pointers = count_before(index, |known| known.element.is_some());
            let is_float = has_word(&parameter.kind, "float") || has_word(&parameter.kind, "double");
            let argument = match () {
                () if parameter.element.is_some() => array(pointers).map(|(name, _)| name),
                () if parameter.kind.contains(['*', '&', '<']) => None,
                () if has_word(&parameter.kind, "bool") => Some(self.switch(&parameter.name)),
                () if is_float => Some(self.number(parameter, true)),
                () if parameter.is_a_stride() => {
                    array(count_before(index, Parameter::is_a_stride)).map(|(name, _)| {
                        match parameter.says(&["bytes"]) {
                            true => format!("sizeof *{name} * {name}_stride"),
                            false => format!("{name}_stride"),
                        }
                    })
                }
                () if parameter.says(&["width", "w", "cols", "nx"]) => Some("width".into()),
                () if parameter.says(&["height", "h", "rows", "ny"]) => Some("height".into()),
                () if parameter.says(&["channels", "comp", "nc"]) => {
                    array(0).map(|(_, kind)| channels_of(&kind).to_string())
                }
                () if parameter.says(&["n", "count", "pixels", "len", "length"]) => {
                    Some("width * height".into())
                }
                () => Some(self.number(parameter, false)),
            };
            arguments.push(argument.unwrap_or_else(|| {
                unsettled.push(format!("`{}`", parameter.name));
                format!("settle_{}", parameter.name)
            }));
        }
        let mut why = match &unsettled[..] {
            [] => "by the names of its parameters, with strides in elements".into(),
            _ => format!("nothing fits {}, which you must settle", unsettled.join(" or ")),
        };
        if signature.choices > 1 {
            why += &format!(
                "; it is the last of {} functions that could be meant, and `--from FILE:FUNCTION` picks another",
                signature.choices
            );
        }
        guess(&format!("call = {}", quoted(&format!("{}({})", signature.name, arguments.join(", ")))), &why)
    }

    /// A parameter that is 0 or 1.
    fn switch(&mut self, name: &str) -> String {
        if self.is_constant(name) {
            return name.into();
        }
        let name = self.free_name(name, "value");
        self.params.push((name.clone(), guess("{ default = 0, min = 0, max = 1 }", "its default")));
        name
    }

    /// The job's parameter of this name, which is added if it is new.
    fn number(&mut self, Parameter { name, .. }: &Parameter, is_float: bool) -> String {
        if self.is_constant(name) || name == "threads" {
            return name.clone();
        }
        self.add_parameter(&Field {
            key: name.clone(),
            name: name.clone(),
            is_float,
            count: 1,
            columns: None,
        })
    }
}
