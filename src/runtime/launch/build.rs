//! What a manifest says about compiling a kernel that is to stay as it is, and about calling it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::data::DType;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Build {
    pub defines: BTreeMap<String, String>,
    /// Folders to include from.
    pub include: Vec<PathBuf>,
    /// Further files to compile with it.
    pub sources: Vec<PathBuf>,
    pub call: Option<Call>,
    /// The entry point, where the compiler must be told.
    pub entry: Option<String>,
    /// The options that it is about to be given. It may not compile without the macros among them.
    pub options: Vec<String>,
}

/// An expression in the kernel's language, which takes the place of a wrapper.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub text: String,
    /// A Python module that stands for the kernel's file.
    pub module: Option<String>,
    /// The text is a function of that module, to be bound as `run` is.
    pub is_a_function: bool,
    /// The job's names that the text uses.
    pub names: Vec<(String, Named)>,
    /// The manifest's file, line and key.
    pub place: String,
}

/// What a name in a call stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Named {
    Input(DType),
    Output(DType),
    /// The elements from one row to the next, of this output.
    StrideOf(String),
    Threads,
    Whole,
    Real,
}

impl Build {
    /// The manifest's keys that it has something for.
    pub fn keys(&self) -> Vec<&'static str> {
        let stated = [
            ("defines", !self.defines.is_empty()),
            ("include", !self.include.is_empty()),
            ("sources", !self.sources.is_empty()),
            ("call", self.call.is_some()),
        ];
        stated.into_iter().filter_map(|(key, is_stated)| is_stated.then_some(key)).collect()
    }
}

/// Whether `name` stands in the text as a whole word.
pub fn has_word(text: &str, name: &str) -> bool {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == name)
}
