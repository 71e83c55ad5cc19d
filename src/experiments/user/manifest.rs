//! `experiment.toml` as it is written, and where each of its keys stands.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use crate::compare::{Fidelity, Limits};
use crate::data::{LARGEST_WHOLE, ParamKind, ParamSpec, Value};
use crate::error::{Error, Result, invalid};
use crate::files;
use crate::project::Reach;
use crate::runtime::Surroundings;
use crate::runtime::launch::{PassRecipe, ScratchRecipe, Setting};

const FORMAT: u32 = 1;

/// As in `reference = "input:photo"`.
const TRUTH: &str = "input:";

pub type Key = Spanned<String>;
type Table<T> = BTreeMap<Key, T>;

/// A table, or a string that stands for its chief key.
pub struct Short<T>(pub T);

impl<'de, T: Deserialize<'de> + From<String>> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de> + From<String>> Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str("a string in quotes, or a table in braces")
            }

            fn visit_str<E>(self, text: &str) -> Result<T, E> {
                Ok(text.to_owned().into())
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }
        deserializer.deserialize_any(Either(PhantomData)).map(Self)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InputEntry {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub file: Option<PathBuf>,
    pub shape: Option<Setting>,
    pub made_by: Option<Short<VariantEntry>>,
    pub from_output: Option<String>,
    pub padding: Option<Setting>,
}

impl From<String> for InputEntry {
    fn from(kind: String) -> Self {
        Self { kind: Some(kind), ..Self::default() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutputEntry {
    #[serde(rename = "type")]
    pub kind: String,
    pub shape: Option<Setting>,
    pub peak: Option<f64>,
    pub cleared: bool,
    pub tolerance: Option<f64>,
    pub accept: Limits,
    pub margin: usize,
    pub judge: Judged,
}

/// What an output's errors are measured on.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Judged {
    /// Every channel.
    #[default]
    All,
    Luma,
}

impl From<String> for OutputEntry {
    fn from(kind: String) -> Self {
        Self { kind, ..Self::default() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VariantEntry {
    /// With any options.
    pub file: Option<String>,
    pub module: Option<String>,
    pub call: Option<String>,
    pub defines: BTreeMap<String, Setting>,
    pub include: Vec<PathBuf>,
    pub sources: Vec<PathBuf>,
    pub summary: Option<String>,
    pub fidelity: Option<Fidelity>,
    pub accept: Limits,
    pub oracle: bool,
    pub stateful: bool,
    pub tune: BTreeMap<String, Vec<f64>>,
    pub entry: Option<String>,
    pub groups: Option<Setting>,
    pub group: Option<Setting>,
    pub repeat: Option<usize>,
    pub vertices: Option<u32>,
    pub bind: BTreeMap<String, Setting>,
    pub set: BTreeMap<String, Setting>,
    pub scratch: BTreeMap<String, ScratchRecipe>,
    pub passes: Vec<PassRecipe>,
}

impl From<String> for VariantEntry {
    fn from(file: String) -> Self {
        Self { file: Some(file), ..Self::default() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Param {
    default: Value,
    min: Option<f64>,
    max: Option<f64>,
    choices: Option<Vec<String>>,
    #[serde(default)]
    help: String,
}

/// The largest absolute error that each fidelity allows.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tolerances {
    pub rounding: f64,
    pub approximate: Option<f64>,
}

/// One number for both sides, or a width and a height.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "write a whole number, or [width, height]")]
pub enum Sides {
    Both(usize),
    Each([usize; 2]),
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SizeEntry {
    pub least: Option<Sides>,
    pub multiple: Option<Sides>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    format: Spanned<u32>,
    pub name: Option<String>,
    pub title: Option<String>,
    pub about: Option<String>,
    pub reference: Key,
    pub operations: Option<Spanned<Setting>>,
    pub inputs: Table<Short<InputEntry>>,
    pub outputs: Spanned<Table<Short<OutputEntry>>>,
    #[serde(default)]
    pub params: Table<Param>,
    pub tolerance: Option<Spanned<Tolerances>>,
    pub size: Option<Spanned<SizeEntry>>,
    #[serde(default)]
    pub variants: Table<Short<VariantEntry>>,
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    pub text: String,
    /// Nothing for a manifest that is part of a program.
    #[serde(skip)]
    pub reach: Option<Reach>,
}

impl Manifest {
    /// With `is_trusted`, it may name files anywhere.
    pub fn read(path: &Path, is_trusted: bool) -> Result<Self> {
        let reach = Reach::of(path, is_trusted);
        // It may itself be a link to some other file.
        reach.admit(path)?;
        files::require_ordinary(path)?;
        Ok(Self { reach: Some(reach), ..Self::parse(path, &files::read_text(path)?)? })
    }

    pub fn surroundings(&self) -> Surroundings {
        Surroundings { reach: self.reach.clone(), ..Surroundings::default() }
    }

    /// `path` is for messages, and for the files that it names.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let manifest = Self { path: path.into(), text: text.into(), ..files::parse_toml(path, text)? };
        if *manifest.format.get_ref() != FORMAT {
            let why = format!("this version reads format {FORMAT}");
            return Err(manifest.mistake_at(&manifest.format, "format", why));
        }
        Ok(manifest)
    }

    /// The input that is the right answer, if no variant is.
    pub fn truth(&self) -> Option<&str> {
        self.reference.get_ref().strip_prefix(TRUTH)
    }

    /// A file that it names.
    pub fn beside(&self, file: impl AsRef<Path>) -> PathBuf {
        let path = self.path.with_file_name("").join(file);
        std::path::absolute(&path).unwrap_or(path)
    }

    pub fn place<T>(&self, value: &Spanned<T>, key: &str) -> String {
        let line = self.text.bytes().take(value.span().start).filter(|&byte| byte == b'\n').count() + 1;
        format!("{}, line {line}, key `{key}`", self.path.display())
    }

    pub fn mistake_at<T>(&self, value: &Spanned<T>, key: &str, cause: impl std::fmt::Display) -> Error {
        invalid!("{}: {cause}", self.place(value, key))
    }

    pub fn mistake(&self, key: &Key, cause: impl std::fmt::Display) -> Error {
        self.mistake_at(key, key.get_ref(), cause)
    }
}

pub fn in_file_order<T>(table: &Table<T>) -> impl Iterator<Item = (&Key, &T)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(name, _)| name.span().start);
    entries.into_iter()
}

impl Param {
    /// The default's type says whether it is a whole number, a real one or a choice.
    pub fn spec(&self, name: &str) -> Result<ParamSpec> {
        let range =
            self.min.zip(self.max).filter(|(min, max)| min.is_finite() && max.is_finite() && min <= max);
        let kind = match (&self.default, range, &self.choices) {
            (Value::Text(_), None, Some(choices)) if !choices.is_empty() => {
                ParamKind::Choice { choices: choices.clone() }
            }
            (Value::Integer(_), Some((min, max)), None) if min.fract() == 0.0 && max.fract() == 0.0 => {
                if max.max(-min) > LARGEST_WHOLE {
                    return Err(invalid!("a whole number may be at most {LARGEST_WHOLE}"));
                }
                ParamKind::Integer { min: min as i64, max: max as i64 }
            }
            (Value::Integer(_) | Value::Real(_), Some((min, max)), None) => ParamKind::Real { min, max },
            _ => {
                return Err(invalid!(
                    "its default is a number, with a finite `min` up to `max`, or text, with some `choices`"
                ));
            }
        };
        let spec = ParamSpec::new(name, kind, self.default.clone(), &self.help);
        Ok(ParamSpec { default: spec.parse(&self.default.to_string())?, ..spec })
    }
}
