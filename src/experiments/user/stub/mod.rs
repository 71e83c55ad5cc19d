//! A first kernel for a job, in any of five languages. It declares all of the job's arrays and parameters, copies
//! the first picture into each output that is one, and zeroes the others.

mod native;
mod python;
mod shader;

use std::collections::BTreeMap;

use crate::data::{DType, ParamKind, Task};
use crate::error::{Result, invalid};
use crate::variant::Experiment;

const SUMMARY: &str = "A start: it runs, and does none of the job yet.";

/// Words that some language keeps for itself, or that a stub uses. An array of such a name gets a `_` after it, and
/// is then bound as the only one of its kind that is left.
const TAKEN: &str = "active at buffer class column columns common const constant default filter final flat float from \
    global half id in index input int is job kernel lambda layout local main match move out output params pass patch \
    pixel pixels ref row rows sample set shared short smooth static target texture to type uniform";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Wgsl,
    Glsl,
    Python,
    C,
    OpenCl,
}

impl Language {
    /// Each with its name and its files' extension.
    pub const ALL: [(Self, &str, &str); 5] = [
        (Self::Wgsl, "WGSL", "wgsl"),
        (Self::Glsl, "GLSL", "comp"),
        (Self::Python, "Python", "py"),
        (Self::C, "C", "c"),
        (Self::OpenCl, "OpenCL", "cl"),
    ];

    pub fn extension(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    pub fn of(extension: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|(.., known)| *known == extension);
        let all = Self::ALL.map(|(.., extension)| extension).join(", .");
        found.map(|(language, ..)| language).ok_or_else(|| invalid!("end the kernel's name in one of .{all}"))
    }
}

/// The text of a kernel that runs on this job as it is.
pub fn text(experiment: &Experiment, language: Language) -> Result<String> {
    let job = Outline::of(experiment, &experiment.small_task()?);
    Ok(match language {
        Language::Wgsl => shader::wgsl(&job),
        Language::Glsl => shader::glsl(&job),
        Language::Python => python::script(&job),
        Language::C => native::c(&job),
        Language::OpenCl => native::opencl(&job),
    })
}

/// One input or output.
struct Slot {
    name: String,
    /// What the code calls it.
    variable: String,
    dtype: DType,
    /// On a small frame.
    shape: Vec<usize>,
    is_list: bool,
}

impl Slot {
    fn new(name: &str, dtype: DType, shape: &[usize], is_list: bool) -> Self {
        let variable = format!("{name}{}", if is_taken(name) { "_" } else { "" });
        Self { name: name.into(), variable, dtype, shape: shape.into(), is_list }
    }

    fn is_picture(&self) -> bool {
        matches!(self.shape[..], [_, _] | [_, _, 2..=4])
            && !matches!(self.dtype, DType::U32 | DType::I32)
            && !self.is_list
    }

    fn channels(&self) -> usize {
        self.shape.get(2).copied().unwrap_or(1)
    }

    fn white(&self) -> u32 {
        match self.dtype {
            DType::U8 => 255,
            DType::U16 => 65_535,
            _ => 1,
        }
    }

    /// The channel of this picture that goes to an output's `channel`. There is none for an alpha that it lacks.
    fn channel_for(&self, channel: usize) -> Option<usize> {
        (channel < 3 || self.channels() == 4).then(|| channel.min(self.channels() - 1))
    }

    /// What a value of the `source` is multiplied by on its way here, as a quotient, unless both are on one scale.
    fn scale_from(&self, source: &Self) -> Option<[u32; 2]> {
        (self.white() != source.white()).then(|| [self.white(), source.white()])
    }

    /// For a comment.
    fn about(&self) -> String {
        let channels = if self.channels() > 1 { format!(", {}", self.channels()) } else { String::new() };
        match self.shape[..] {
            _ if self.is_list => format!("a list of {} rows of unknown length", self.dtype),
            _ if self.is_picture() => {
                format!("{} [rows, columns{channels}], where white is {}", self.dtype, self.white())
            }
            [_] => format!("a vector of {}", self.dtype),
            _ => format!("{} on {} axes", self.dtype, self.shape.len()),
        }
    }
}

fn is_taken(name: &str) -> bool {
    TAKEN.split_whitespace().any(|word| word == name)
}

#[derive(Clone, Copy, PartialEq)]
enum Number {
    Whole,
    Real,
    Colour,
}

/// What a kernel needs to know of its job.
struct Outline {
    inputs: Vec<Slot>,
    outputs: Vec<Slot>,
    params: Vec<(String, Number)>,
    constants: BTreeMap<String, f64>,
}

impl Outline {
    fn of(experiment: &Experiment, Task { job, outputs, constants }: &Task) -> Self {
        let input = |name: &String| {
            job.inputs.get(name).map(|array| Slot::new(name, array.dtype(), array.shape(), false))
        };
        let params = experiment.params.iter().filter(|spec| !is_taken(&spec.name)).map(|spec| {
            let number = match spec.kind {
                ParamKind::Colour => Number::Colour,
                _ if job.real_constants.contains(&spec.name) => Number::Real,
                _ => Number::Whole,
            };
            (spec.name.clone(), number)
        });
        Self {
            inputs: experiment.inputs.iter().filter_map(|spec| input(&spec.name)).collect(),
            outputs: (outputs.iter())
                .map(|spec| Slot::new(&spec.name, spec.dtype, &spec.shape, spec.most_rows.is_some()))
                .collect(),
            params: params.collect(),
            constants: constants.clone(),
        }
    }

    /// The picture that is copied to this output, if it is one.
    fn source_of(&self, output: &Slot) -> Option<&Slot> {
        self.inputs.iter().find(|input| input.is_picture() && output.is_picture())
    }

    /// The header's lines for a device's kernel.
    fn header(&self) -> String {
        let counter = if self.has_a_list() { "//! counter totals\n" } else { "" };
        format!("//! summary {SUMMARY}\n{counter}")
    }

    fn has_a_list(&self) -> bool {
        self.outputs.iter().any(|output| output.is_list)
    }
}

/// Each line after this many levels of indentation, with its end.
fn indented(levels: usize, lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| format!("{}{line}\n", "    ".repeat(levels))).collect()
}
