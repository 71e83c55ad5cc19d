//! The machine code in which a CPU kernel spends its time, and whether it is vectorised.

mod binary;
mod decode;
mod function;
mod sampler;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use sampler::locate;

use self::binary::Binary;
use self::function::Function;
use super::Translation;
use crate::error::{Result, unavailable};
use crate::files;
use crate::measure::format;

/// The largest library or program that is read.
pub const MAX_BYTES: u64 = 2 << 30;
/// A function with less of the time is not shown.
const TELLING_SHARE: f64 = 0.1;
const ENTRY: &str = "kernelscope_run";

/// Where a kernel was found at work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    /// The library that it had called, if it was not in its own.
    library: Option<PathBuf>,
    /// From where that is loaded.
    offset: u64,
}

/// The functions that have most of the `places`. `own` is the kernel's library or program.
pub fn translation(own: &[u8], places: &[Place]) -> Result<Translation> {
    let mut by_library = BTreeMap::<_, Vec<_>>::new();
    places.iter().for_each(|place| by_library.entry(&place.library).or_default().push(place.offset));
    let share = |count: usize| count as f64 / places.len() as f64;
    let mut functions = Vec::new();
    for (library, offsets) in by_library.iter().filter(|(_, offsets)| share(offsets.len()) >= TELLING_SHARE) {
        let content = library.as_deref().map(|path| files::read(path, MAX_BYTES));
        let home =
            library.as_deref().map(|path| format!(" in {}", files::file_name(path))).unwrap_or_default();
        // A system's own libraries may be in no file.
        let binary = match &content {
            None => Some(Binary::parse(own)?),
            Some(content) => content.as_deref().ok().and_then(|content| Binary::parse(content).ok()),
        };
        let found = binary.iter().flat_map(|binary| binary.functions_at(offsets));
        functions.extend(found.map(|function| (function, home.clone())));
    }
    functions.sort_by_key(|(function, _)| std::cmp::Reverse(function.hits()));
    let telling = functions.iter().filter(|(function, _)| share(function.hits()) >= TELLING_SHARE).count();
    functions.truncate(telling.max(1));

    let mut translation =
        Translation { language: Binary::parse(own)?.instruction_set().into(), ..Translation::default() };
    for (index, (function, home)) in functions.iter().enumerate() {
        let subject = if index == 0 { "Its hot function" } else { "The next" };
        let time = format::percent(share(function.hits()));
        translation
            .add(function, &format!("{subject}, `{}`{home}, has {time} of the time, and", function.name));
    }
    if functions.is_empty() {
        let entry = Binary::parse(own)?.function_named(ENTRY);
        let entry =
            entry.ok_or_else(|| unavailable!("this system does not tell where it spends its time"))?;
        translation.add(&entry, &format!("Its hot function was not found. `{ENTRY}`"));
    }
    Ok(translation.abridged())
}

impl Translation {
    fn add(&mut self, function: &Function, subject: &str) {
        self.findings.push(format!("{subject} {}.", function.verdict()));
        self.text += &function.listing();
    }
}
