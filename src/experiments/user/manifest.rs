//! `experiment.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use crate::data::{DType, ParamKind, ParamSpec, Value};
use crate::error::{Error, Result, invalid};
use crate::files;
use crate::variant::{InputSpec, REFERENCE};

const FORMAT: u32 = 1;
const RESERVED: [&str; 4] = ["width", "height", "capacity", "first_group_y"];

type Table<T> = BTreeMap<Spanned<String>, T>;

/// What an input takes from the frame.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tap {
    LumaF32,
    LumaU8,
    LumaU16,
    RgbaU8,
    PreviousLumaU8,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OutputType {
    F32,
    U8,
    U16,
    U32,
    RgbaU8,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Output {
    #[serde(rename = "type")]
    pub kind: OutputType,
    /// The value that is drawn white, and that PSNR is relative to.
    pub peak: Option<f64>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Param {
    default: Value,
    min: Option<f64>,
    max: Option<f64>,
    choices: Option<Vec<String>>,
    #[serde(default)]
    help: String,
}

/// The largest absolute error that each fidelity allows.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tolerances {
    pub rounding: f64,
    pub approximate: f64,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    format: Spanned<u32>,
    pub name: Option<String>,
    pub title: Option<String>,
    pub reference: Spanned<String>,
    pub inputs: Table<Tap>,
    pub outputs: Spanned<Table<Output>>,
    #[serde(default)]
    params: Table<Param>,
    pub tolerance: Option<Spanned<Tolerances>>,
    variants: Table<PathBuf>,
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Self> {
        files::require_ordinary(path)?;
        let text = files::read_text(path)?;
        let manifest: Self = files::parse_toml(path, &text)?;
        manifest.vet().map_err(|(offset, key, cause)| {
            let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
            invalid!("{}, line {line}, key `{key}`: {cause}", path.display())
        })?;
        Ok(manifest)
    }

    /// A mistake is its offset in the file, its key and its cause.
    fn vet(&self) -> Result<(), (usize, String, String)> {
        fn refuse<T>(
            place: &Spanned<T>,
            key: &str,
            cause: impl ToString,
        ) -> Result<(), (usize, String, String)> {
            Err((place.span().start, key.into(), cause.to_string()))
        }
        if *self.format.get_ref() != FORMAT {
            refuse(&self.format, "format", format!("this version reads format {FORMAT}"))?;
        }
        if self.outputs.get_ref().is_empty() {
            refuse(&self.outputs, "outputs", "there must be at least one")?;
        }
        let mut seen = Vec::new();
        for name in self.inputs.keys().chain(self.outputs.get_ref().keys()).chain(self.params.keys()) {
            let text = name.get_ref().as_str();
            let is_identifier = text.starts_with(|first: char| first.is_ascii_alphabetic())
                && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            if !is_identifier || RESERVED.contains(&text) || seen.contains(&text) {
                refuse(
                    name,
                    text,
                    format!(
                        "a name is letters, digits and _, is used once, and is none of {}",
                        RESERVED.join(", ")
                    ),
                )?;
            }
            seen.push(text);
        }
        for (name, output) in self.outputs.get_ref() {
            if output.peak.is_some_and(|peak| !(peak > 0.0 && peak.is_finite())) {
                refuse(name, name.get_ref(), "its peak must be above zero")?;
            }
        }
        for (name, param) in &self.params {
            param.spec(name.get_ref()).map(drop).or_else(|cause| refuse(name, name.get_ref(), cause))?;
        }
        if let Some(tolerance) = &self.tolerance
            && ![tolerance.get_ref().rounding, tolerance.get_ref().approximate]
                .iter()
                .all(|value| (0.0..f64::INFINITY).contains(value))
        {
            refuse(tolerance, "tolerance", "a tolerance is a finite number, zero or more")?;
        }
        let reference = self.reference.get_ref();
        for name in self.variants.keys() {
            if name.get_ref().is_empty()
                || name.get_ref().contains([',', '@', '/', '\\', '.'])
                || (name.get_ref() == REFERENCE && reference != REFERENCE)
            {
                refuse(
                    name,
                    name.get_ref(),
                    "a variant's name has none of , @ / \\ . and only the reference may be called `reference`",
                )?;
            }
        }
        if !self.variants.contains_key(reference.as_str()) {
            refuse(
                &self.reference,
                "reference",
                Error::unknown("variant", reference, self.variants.keys().map(Spanned::get_ref)),
            )?;
        }
        Ok(())
    }

    pub fn input_specs(&self) -> Vec<InputSpec> {
        let spec = |(name, tap): (&Spanned<String>, &Tap)| match tap {
            Tap::LumaF32 => InputSpec::image(name.get_ref(), &[DType::F32], 1),
            Tap::LumaU16 => InputSpec::image(name.get_ref(), &[DType::U16], 1),
            Tap::LumaU8 | Tap::PreviousLumaU8 => InputSpec::image(name.get_ref(), &[DType::U8], 1),
            Tap::RgbaU8 => InputSpec::image(name.get_ref(), &[DType::U8], 4),
        };
        self.inputs.iter().map(spec).collect()
    }

    pub fn param_specs(&self) -> Vec<ParamSpec> {
        in_file_order(&self.params).filter_map(|(name, param)| param.spec(name).ok()).collect()
    }

    pub fn variants_in_order(&self) -> impl Iterator<Item = (&String, &PathBuf)> {
        in_file_order(&self.variants)
    }
}

fn in_file_order<T>(table: &Table<T>) -> impl Iterator<Item = (&String, &T)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(name, _)| name.span().start);
    entries.into_iter().map(|(name, value)| (name.get_ref(), value))
}

impl Param {
    /// The default's type says whether it is a whole number, a real one or a choice.
    fn spec(&self, name: &str) -> Result<ParamSpec> {
        let range =
            self.min.zip(self.max).filter(|(min, max)| min.is_finite() && max.is_finite() && min <= max);
        let kind = match (&self.default, range, &self.choices) {
            (Value::Text(_), None, Some(choices)) if !choices.is_empty() => {
                ParamKind::Choice { choices: choices.clone() }
            }
            (Value::Integer(_), Some((min, max)), None) if min.fract() == 0.0 && max.fract() == 0.0 => {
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
