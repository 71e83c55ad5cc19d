//! Shows the machine code in which a CPU kernel spends its time, and whether that code is vectorised.
//!
//! `sampler` interrupts the running kernel and notes its addresses. `binary` finds the functions at those
//! addresses, `decode` turns them into instructions, and `function` finds and judges their loops.

mod binary;
mod decode;
mod function;
mod sampler;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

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
/// A function with a smaller share of the time is not shown, unless it is the hottest.
const TELLING_SHARE: f64 = 0.1;
const ENTRY: &str = "kernelscope_run";

/// An address at which the sampler interrupted a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    /// The library that holds the address, unless that is the kernel's library or program.
    library: Option<PathBuf>,
    /// The distance from the address at which that file is loaded.
    offset: u64,
}

/// Lists the functions that hold most of the `places`. `kernel_file` is the kernel's library or program.
pub fn translation(kernel_file: &[u8], places: &[Place]) -> Result<Translation> {
    let binary = Binary::parse(kernel_file)?;
    let mut by_library = BTreeMap::<_, Vec<_>>::new();
    for place in places {
        by_library.entry(&place.library).or_default().push(place.offset);
    }
    let share = |count: usize| count as f64 / places.len() as f64;
    let mut functions = Vec::new();
    for (library, offsets) in by_library.iter().filter(|(_, offsets)| share(offsets.len()) >= TELLING_SHARE) {
        let (found, home) = match library {
            None => (binary.functions_at(offsets), String::new()),
            Some(path) => (library_functions(path, offsets), format!(" in {}", files::file_name(path))),
        };
        functions.extend(found.into_iter().map(|function| (function, home.clone())));
    }
    functions.sort_by_key(|(function, _)| std::cmp::Reverse(function.hits));
    let telling = functions.iter().filter(|(function, _)| share(function.hits) >= TELLING_SHARE).count();
    functions.truncate(telling.max(1));

    let mut translation = Translation { language: binary.instruction_set().into(), ..Translation::default() };
    for (index, (function, home)) in functions.iter().enumerate() {
        let subject = if index == 0 { "Its hot function" } else { "The next" };
        let time = format::percent(share(function.hits));
        let subject = format!("{subject}, `{}`{home}, has {time} of the time, and", function.name);
        translation.add(function, &subject);
    }
    if functions.is_empty() {
        let not_found = || unavailable!("this system does not tell where it spends its time");
        let entry = binary.function_named(ENTRY).ok_or_else(not_found)?;
        translation.add(&entry, &format!("Its hot function was not found. `{ENTRY}`"));
    }
    Ok(translation.abridged())
}

/// A library that cannot be read gives no functions: some systems keep their libraries in no file.
fn library_functions(path: &Path, offsets: &[u64]) -> Vec<Function> {
    let found =
        files::read(path, MAX_BYTES).and_then(|bytes| Ok(Binary::parse(&bytes)?.functions_at(offsets)));
    found.inspect_err(|cause| log::debug!("{} is not listed: {cause}", path.display())).unwrap_or_default()
}

impl Translation {
    fn add(&mut self, function: &Function, subject: &str) {
        self.findings.push(format!("{subject} {}.", function.verdict()));
        self.text += &function.listing();
    }
}
