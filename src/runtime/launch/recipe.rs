//! What a manifest says about launching a kernel that is to stay as it is.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A number, an expression, a list of them for a vector, matrix or array, or a table for a struct.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "write a number, an expression in quotes, or a list of them")]
pub enum Setting {
    Flag(bool),
    Number(f64),
    Expression(String),
    List(Vec<Self>),
    Table(BTreeMap<String, Self>),
}

impl Setting {
    /// Its numbers and expressions in order, as text.
    pub fn terms(&self) -> Vec<String> {
        match self {
            Self::Flag(flag) => vec![u8::from(*flag).to_string()],
            Self::Number(number) => vec![number.to_string()],
            Self::Expression(text) => vec![text.clone()],
            Self::List(items) => items.iter().flat_map(Self::terms).collect(),
            Self::Table(fields) => fields.values().flat_map(Self::terms).collect(),
        }
    }

    /// With a table's fields under dotted keys, since TOML makes a table of `a.b = 1` without quotes.
    pub fn flattened(settings: &BTreeMap<String, Self>) -> BTreeMap<String, Vec<String>> {
        let entry = |(key, setting): (&String, &Self)| match setting {
            Self::Table(fields) => Self::flattened(fields)
                .into_iter()
                .map(|(field, terms)| (format!("{key}.{field}"), terms))
                .collect(),
            _ => vec![(key.clone(), setting.terms())],
        };
        settings.iter().flat_map(entry).collect()
    }
}

/// Memory that passes hand on to each other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScratchRecipe {
    /// A texture of this format. Without one, it is a buffer.
    pub texture: Option<String>,
    /// A buffer's elements, such as `rgba-f32`; 32-bit words by default.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Rows first; the frame's by default.
    pub shape: Option<Setting>,
    pub cleared: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PassRecipe {
    /// Another file than the variant's own.
    pub file: Option<PathBuf>,
    pub entry: Option<String>,
    pub groups: Option<Setting>,
    /// Left out where it is not stated, so that a shader's hash does not depend on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Setting>,
    /// How often it runs in a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat: Option<usize>,
    /// How many vertices a shader's own vertex stage draws.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vertices: Option<u32>,
    pub bind: BTreeMap<String, Setting>,
    pub set: BTreeMap<String, Setting>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// The manifest's file, line and key, to begin a message with.
    pub origin: String,
    pub scratch: BTreeMap<String, ScratchRecipe>,
    /// What every pass has, unless it says otherwise.
    pub shared: PassRecipe,
    pub passes: Vec<PassRecipe>,
}

impl PassRecipe {
    /// The index of its file among a variant's `paths`, of which the main file's is the first.
    pub fn file_among<'a>(&self, mut paths: impl Iterator<Item = &'a str>) -> usize {
        let wanted = self.file.as_ref().map(|file| file.display().to_string());
        paths.position(|path| Some(path) == wanted.as_deref()).unwrap_or(0)
    }
}

impl Recipe {
    pub fn is_empty(&self) -> bool {
        *self == Self { origin: self.origin.clone(), ..Self::default() }
    }

    /// All of it but where its files lie, for a variant's hash.
    pub fn fingerprint(&self) -> Vec<u8> {
        let passes = self.passes.iter().map(|pass| PassRecipe { file: None, ..pass.clone() });
        serde_json::to_vec(&(&self.scratch, &self.shared, passes.collect::<Vec<_>>())).unwrap_or_default()
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.passes.iter().filter_map(|pass| pass.file.as_ref())
    }
}
