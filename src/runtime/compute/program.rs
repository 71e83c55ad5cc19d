//! A variant's files, options and passes, from their headers and the manifest's recipe.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::signature::Signature;
use super::{Compilation, Dialect, constants};
use crate::error::{Result, invalid};
use crate::project::Relocation;
use crate::runtime::launch::outline::plain_name;
use crate::runtime::launch::{CText, Declaration, Header, Recipe, evaluate_real, pattern};

const KEYS: [&str; 12] = [
    "summary", "fidelity", "bound", "scratch", "texture", "counter", "pass", "tune", "group", "flags",
    "define", "filter",
];

static NAMESPACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bnamespace\s+([\w:]+)\s*\{"));

/// All that a worker is told of a variant.
#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    /// The variant's main file, then those of its passes.
    pub files: Vec<CText>,
    pub recipe: Recipe,
    /// The manifest's macros, and then the options'.
    pub defines: BTreeMap<String, String>,
    pub macros: BTreeMap<String, String>,
    /// The manifest's folders of headers.
    pub include: Vec<PathBuf>,
    pub flags: Vec<String>,
    /// A number from `list`, or a part of a name.
    pub device: Option<String>,
    pub relocation: Option<Relocation>,
    /// Of the files that the compiler finds through `-I`.
    pub headers_hash: String,
}

impl Program {
    pub fn of(text: CText) -> Self {
        Self {
            files: vec![text],
            recipe: Recipe::default(),
            defines: BTreeMap::new(),
            macros: BTreeMap::new(),
            include: Vec::new(),
            flags: Vec::new(),
            device: None,
            relocation: None,
            headers_hash: String::new(),
        }
    }

    /// The path of each of its files.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|text| &text.main().path[..])
    }

    pub fn header(&self, file: usize) -> Result<Header> {
        let main = self.files[file].main();
        Header::with_keys(&KEYS, &main.path, &main.text)
    }

    /// Those of the file's header, and then those of the options.
    pub fn flags_for(&self, file: usize) -> Result<Vec<String>> {
        let flags = [self.header(file)?.flags, self.flags.clone()].concat();
        let Some(relocation) = &self.relocation else { return Ok(flags) };
        Ok(flags.iter().map(|flag| relocation.in_flag(flag)).collect())
    }

    /// What follows a file's text. A driver's cache may go by the text alone, so that names the version of
    /// its headers. One of those may also define an option's macro again, which only a test at the end shows.
    fn epilogue(&self) -> String {
        if self.headers_hash.is_empty() {
            return String::new();
        }
        let whole_numbers = self.macros.iter().filter(|(_, value)| value.parse::<i64>().is_ok());
        whole_numbers.fold(format!("// {}\n", self.headers_hash), |text, (name, value)| {
        format!("{text}#if defined({name}) && {name} != {value}\n#error a header defines {name} again; give it an #ifndef\n#endif\n")
    })
    }

    pub fn place(&self, file: usize, line: usize) -> String {
        format!("{}:{line}", self.files[file].main().path)
    }

    /// What a file's expressions may use: its macros that are numbers, and the job's constants.
    pub fn names(&self, file: usize, constants: &BTreeMap<String, f64>) -> BTreeMap<String, f64> {
        let mut names = BTreeMap::new();
        let is_number = |value: &f64| value.is_finite();
        let macros = self.files[file]
            .macros()
            .into_iter()
            .rev()
            .chain(self.defines.clone())
            .chain(self.macros.clone());
        names.extend(macros.filter_map(|(name, text)| {
            Some((name, text.trim_end_matches(['u', 'U', 'f']).parse().ok().filter(is_number)?))
        }));
        names.extend(constants.clone());
        names
    }

    /// The options' macros, and those that the file's `define` lines work out.
    pub fn macros_for(
        &self,
        file: usize,
        constants: &BTreeMap<String, f64>,
    ) -> Result<BTreeMap<String, String>> {
        let names = self.names(file, constants);
        let mut macros = self.defines.clone();
        for Declaration { line, name, sizes, .. } in self.header(file)?.defines {
            let value = evaluate_real(&sizes[0], &names)
                .map_err(|cause| invalid!("{}: {cause}", self.place(file, line)))?;
            let text = if value.fract() == 0.0 { format!("{value}") } else { format!("{:?}f", value as f32) };
            macros.insert(name, if value < 0.0 { format!("({text})") } else { text });
        }
        macros.extend(self.macros.clone());
        Ok(macros)
    }

    /// The same without the branches that the preprocessor leaves out, for reading and not for compiling.
    /// `symbols` compiles a probe.
    pub fn taken(
        &self,
        dialect: &Dialect,
        constants: &BTreeMap<String, f64>,
        mut symbols: impl FnMut(Compilation) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let mut taken = self.clone();
        for (file, text) in self.files.iter().enumerate() {
            if let Some(probe) = text.probe(dialect.symbol) {
                let whole = self.compilation(self, file, constants)?;
                let probe = Compilation {
                    text: probe,
                    epilogue: String::new(),
                    entries: Vec::new(),
                    constants: Vec::new(),
                    namespaces: Vec::new(),
                    ..whole
                };
                taken.files[file] = text.taken(&symbols(probe)?);
            }
        }
        Ok(taken)
    }

    pub fn compilation(
        &self,
        taken: &Self,
        file: usize,
        constants: &BTreeMap<String, f64>,
    ) -> Result<Compilation> {
        let (text, header) = (&self.files[file], self.header(file)?);
        let passes = self.recipe.passes.iter().chain([&self.recipe.shared]);
        let in_this_file = passes.filter(|pass| pass.file_among(self.paths()) == file);
        let mut entries: Vec<String> = in_this_file.filter_map(|pass| pass.entry.clone()).collect();
        entries.extend(self.recipe.shared.entry.clone());
        entries.extend(header.passes.iter().map(|pass| pass.name.clone()));
        let kernels = Signature::all_in(&taken.files[file]);
        entries.retain(|entry| kernels.iter().any(|kernel| kernel.name == plain_name(entry)));
        if let ([], [only]) = (&entries[..], &kernels[..]) {
            entries.push(only.name.clone());
        }
        entries.sort();
        entries.dedup();
        let code = taken.files[file].code();
        Ok(Compilation {
            text: text.clone(),
            macros: self.macros_for(file, constants)?,
            epilogue: self.epilogue(),
            flags: self.flags_for(file)?,
            entries,
            constants: constants::unset_in(&code).map(|constant| constant.name).collect(),
            namespaces: NAMESPACE.captures_iter(&code).map(|found| found[1].into()).collect(),
        })
    }
}
