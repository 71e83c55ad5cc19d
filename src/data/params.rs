//! Parameters: one table per experiment drives the sliders, `--set`, sweeps and the help.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, invalid};

/// Constants are doubles, in which a larger whole number may stand for its neighbour.
pub const LARGEST_WHOLE: f64 = ((1u64 << 53) - 1) as f64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Integer(i64),
    Real(f64),
    Text(String),
}

impl std::fmt::Display for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(out),
            Self::Real(value) => value.fmt(out),
            Self::Text(value) => value.fmt(out),
        }
    }
}

impl Value {
    /// Zero for text that is no number.
    pub fn number(&self) -> f64 {
        match self {
            Self::Integer(value) => *value as f64,
            Self::Real(value) => *value,
            Self::Text(value) => value.parse().unwrap_or(0.0),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum ParamKind {
    Integer {
        min: i64,
        max: i64,
    },
    Real {
        min: f64,
        max: f64,
    },
    Choice {
        choices: Vec<String>,
    },
    /// RRGGBBAA in hex.
    Colour,
}

#[derive(Clone, Debug, Serialize)]
pub struct ParamSpec {
    pub name: String,
    pub help: String,
    #[serde(flatten)]
    pub kind: ParamKind,
    pub default: Value,
    /// The part of a wide range that a slider covers.
    #[serde(skip)]
    pub usual: Option<RangeInclusive<f64>>,
}

impl ParamSpec {
    pub fn new(name: &str, kind: ParamKind, default: Value, help: &str) -> Self {
        Self { name: name.into(), help: help.into(), kind, default, usual: None }
    }

    pub fn integer(name: &str, range: RangeInclusive<i64>, default: i64, help: &str) -> Self {
        let (min, max) = range.into_inner();
        Self::new(name, ParamKind::Integer { min, max }, Value::Integer(default), help)
    }

    pub fn real(name: &str, range: RangeInclusive<f64>, default: f64, help: &str) -> Self {
        let (min, max) = range.into_inner();
        Self::new(name, ParamKind::Real { min, max }, Value::Real(default), help)
    }

    pub fn choice(name: &str, choices: &[&str], default: &str, help: &str) -> Self {
        let choices = choices.iter().map(|&choice| choice.into()).collect();
        Self::new(name, ParamKind::Choice { choices }, Value::Text(default.into()), help)
    }

    pub fn usually(self, range: RangeInclusive<f64>) -> Self {
        Self { usual: Some(range), ..self }
    }

    pub fn allowed(&self) -> String {
        match &self.kind {
            ParamKind::Integer { min, max } => format!("a whole number from {min} to {max}"),
            ParamKind::Real { min, max } => format!("a number from {min} to {max}"),
            ParamKind::Choice { choices } => format!("one of {}", choices.join(", ")),
            ParamKind::Colour => "eight hex digits, RRGGBBAA".into(),
        }
    }

    pub fn parse(&self, text: &str) -> Result<Value> {
        let text = text.trim();
        let value = match &self.kind {
            ParamKind::Integer { min, max } => {
                text.parse().ok().filter(|value| (*min..=*max).contains(value)).map(Value::Integer)
            }
            ParamKind::Real { min, max } => {
                text.parse().ok().filter(|value| (*min..=*max).contains(value)).map(Value::Real)
            }
            ParamKind::Choice { choices } => {
                choices.iter().find(|choice| *choice == text).cloned().map(Value::Text)
            }
            ParamKind::Colour => Some(text.trim_start_matches('#'))
                .filter(|hex| hex.len() == 8 && hex.bytes().all(|digit| digit.is_ascii_hexdigit()))
                .map(|hex| Value::Text(hex.to_lowercase())),
        };
        value.ok_or_else(|| invalid!("{} cannot be `{text}`; it is {}", self.name, self.allowed()))
    }
}

/// A type that [`Params::get`] can give: a number, a `String` for a choice, or `[u8; 4]` for a colour.
pub trait FromParam: Sized {
    #[doc(hidden)]
    fn from_param(value: &Value) -> Option<Self>;
}

macro_rules! parsed_from_text {
    ($($type:ty),*) => {
        $(impl FromParam for $type {
            fn from_param(value: &Value) -> Option<Self> {
                value.to_string().parse().ok()
            }
        })*
    };
}
parsed_from_text!(f32, f64, i32, i64, isize, u8, u16, u32, u64, usize, String);

impl FromParam for [u8; 4] {
    fn from_param(value: &Value) -> Option<Self> {
        let hex = Some(value.to_string()).filter(|hex| hex.len() == 8)?;
        u32::from_str_radix(&hex, 16).ok().map(u32::to_be_bytes)
    }
}

/// Parameter values by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Params(pub(crate) BTreeMap<String, Value>);

impl Params {
    /// Every parameter of `specs`: at its checked value from `self`, or else at its default.
    pub(crate) fn resolve(&self, specs: &[ParamSpec]) -> Result<Self> {
        let mut all: BTreeMap<_, _> =
            specs.iter().map(|spec| (spec.name.clone(), spec.default.clone())).collect();
        for (name, value) in &self.0 {
            let spec = specs.iter().find(|spec| spec.name == *name);
            let spec =
                spec.ok_or_else(|| Error::unknown("parameter", name, specs.iter().map(|spec| &spec.name)))?;
            all.insert(name.clone(), spec.parse(&value.to_string())?);
        }
        Ok(Self(all))
    }

    /// Its own values only, checked and in their proper types.
    #[cfg(feature = "window")]
    pub(crate) fn typed(&self, specs: &[ParamSpec]) -> Result<Self> {
        let mut all = self.resolve(specs)?;
        all.0.retain(|name, _| self.0.contains_key(name));
        Ok(all)
    }

    #[doc(hidden)]
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.0.insert(name.into(), Value::Text(value.to_string()));
        self
    }

    /// A parameter as `T`. Fails if there is none of that name, or if it is no value of that type.
    ///
    /// ```
    /// # fn kernel(job: &kernelscope::Job) -> kernelscope::Result<()> {
    /// let radius: usize = job.params().get("radius")?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn get<T: FromParam>(&self, name: &str) -> Result<T> {
        let value = self.0.get(name).ok_or_else(|| Error::unknown("parameter", name, self.0.keys()))?;
        let kind = std::any::type_name::<T>();
        T::from_param(value).ok_or_else(|| invalid!("the parameter `{name}` is {value}, which is no {kind}"))
    }

    /// A numeric parameter; zero if there is none of that name.
    pub fn number(&self, name: &str) -> f64 {
        self.0.get(name).map_or(0.0, Value::number)
    }

    /// A parameter that counts something; zero if there is none of that name.
    pub fn count(&self, name: &str) -> usize {
        self.number(name) as usize
    }

    /// A choice; empty if there is none of that name.
    pub fn text(&self, name: &str) -> &str {
        match self.0.get(name) {
            Some(Value::Text(text)) => text,
            _ => "",
        }
    }

    /// A colour as R, G, B, A.
    pub fn colour(&self, name: &str) -> [u8; 4] {
        u32::from_str_radix(self.text(name), 16).unwrap_or(0).to_be_bytes()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_refusal_names_the_range() {
        let specs = [ParamSpec::integer("radius", 1..=8, 1, "")];
        let refusal = Params::default().with("radius", 9).resolve(&specs).unwrap_err();
        assert_eq!(refusal.to_string(), "radius cannot be `9`; it is a whole number from 1 to 8");
    }

    #[test]
    fn a_misspelt_name_or_a_wrong_type_is_refused() {
        let params = Params::default().with("zoom", 1.5).with("fill", "10203040");
        assert_eq!(params.get("zoom"), Ok(1.5f32));
        assert_eq!(params.get("fill"), Ok([0x10, 0x20, 0x30, 0x40]));
        let refusal = |name| params.get::<usize>(name).unwrap_err().to_string();
        assert_eq!(refusal("zom"), "there is no parameter `zom`; choose from fill, zoom");
        assert_eq!(refusal("zoom"), "the parameter `zoom` is 1.5, which is no usize");
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(512))]
        #[test]
        fn whatever_is_accepted_is_in_range_and_prints_back(text in "[-+0-9.eEinfa ]{0,6}|\\PC{0,4}") {
            let spec = ParamSpec::real("zoom", 0.25..=4096.0, 1.0, "");
            if let Ok(value) = spec.parse(&text) {
                prop_assert!((0.25..=4096.0).contains(&value.number()));
                prop_assert_eq!(spec.parse(&value.to_string()), Ok(value));
            }
        }
    }
}
