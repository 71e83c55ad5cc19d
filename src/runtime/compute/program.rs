//! A variant's files, options and passes, from their headers and the manifest's recipe.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::signature::Signature;
use super::{Compilation, Dialect};
use crate::error::{Error, Result, invalid};
use crate::project::Relocation;
use crate::runtime::launch::{
    CText, Declaration, Header, PassRecipe, Recipe, Setting, evaluate_real, pattern,
};

const KEYS: [&str; 12] = [
    "summary", "fidelity", "bound", "scratch", "texture", "counter", "pass", "tune", "group", "flags",
    "define", "filter",
];

static NAMESPACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bnamespace\s+([\w:]+)\s*\{"));

/// All that a worker is told of a variant.
#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    /// The variant's own, then those of its passes.
    pub files: Vec<CText>,
    pub recipe: Recipe,
    pub macros: BTreeMap<String, String>,
    pub flags: Vec<String>,
    /// A number from `list`, or a part of a name.
    pub device: Option<String>,
    pub relocation: Option<Relocation>,
    /// Of the files that the compiler finds through `-I`.
    pub headers_hash: String,
}

/// One pass, before any size is known.
pub struct Stage {
    pub file: usize,
    /// With any template arguments.
    pub entry: String,
    pub signature: Signature,
    /// Without any, it runs once for each pixel that it writes.
    pub groups: Vec<String>,
    pub group: Vec<String>,
    pub place: String,
    pub bind: BTreeMap<String, String>,
    pub set: BTreeMap<String, Vec<String>>,
}

impl Program {
    pub fn of(text: CText) -> Self {
        Self {
            files: vec![text],
            recipe: Recipe::default(),
            macros: BTreeMap::new(),
            flags: Vec::new(),
            device: None,
            relocation: None,
            headers_hash: String::new(),
        }
    }

    pub fn header(&self, file: usize) -> Result<Header> {
        let own = self.files[file].own();
        Header::with_keys(&KEYS, &own.path, &own.text)
    }

    /// The file's own, and then the options'.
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
        format!("{}:{line}", self.files[file].own().path)
    }

    /// What a file's expressions may use: its macros that are numbers, and the job's constants.
    pub fn names(&self, file: usize, constants: &BTreeMap<String, f64>) -> BTreeMap<String, f64> {
        let mut names = BTreeMap::new();
        let is_number = |value: &f64| value.is_finite();
        let macros = self.files[file].macros().into_iter().rev().chain(self.macros.clone());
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
        let mut macros = BTreeMap::new();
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
                let own = self.compilation(self, file, constants)?;
                let probe = probe.whole(&self.macros_for(file, constants)?);
                let probe = Compilation { text: probe, entries: Vec::new(), namespaces: Vec::new(), ..own };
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
        let mut entries: Vec<String> =
            passes.filter(|pass| self.file_of(pass) == file).filter_map(|pass| pass.entry.clone()).collect();
        entries.extend(self.recipe.shared.entry.clone());
        entries.extend(header.passes.iter().map(|pass| pass.name.clone()));
        let kernels = Signature::all_in(&taken.files[file]);
        entries.retain(|entry| kernels.iter().any(|kernel| kernel.name == plain_name(entry)));
        if let ([], [only]) = (&entries[..], &kernels[..]) {
            entries.push(only.name.clone());
        }
        entries.sort();
        entries.dedup();
        Ok(Compilation {
            path: text.own().path.clone(),
            folder: text.folder(),
            text: text.whole(&self.macros_for(file, constants)?) + &self.epilogue(),
            flags: self.flags_for(file)?,
            entries,
            namespaces: NAMESPACE
                .captures_iter(&taken.files[file].code())
                .map(|found| found[1].into())
                .collect(),
        })
    }

    fn file_of(&self, pass: &PassRecipe) -> usize {
        let path = pass.file.as_ref().map(|file| file.display().to_string());
        self.files.iter().position(|file| Some(&file.own().path) == path.as_ref()).unwrap_or(0)
    }

    /// `kernels` has those of each file.
    pub fn stages(&self, dialect: &Dialect, kernels: &[Vec<Signature>]) -> Result<Vec<Stage>> {
        let stage = |pass: &PassRecipe, line| self.stage(dialect, kernels, pass, line);
        let Recipe { shared, passes, .. } = &self.recipe;
        match (&passes[..], &self.header(0)?.passes[..]) {
            ([], lines @ [_, ..]) if shared.entry.is_none() && shared.groups.is_none() => {
                let named = |line: &Declaration| PassRecipe {
                    entry: Some(line.name.clone()),
                    ..PassRecipe::default()
                };
                lines.iter().map(|line| stage(&named(line), Some(line.clone()))).collect()
            }
            ([], _) => Ok(vec![stage(&PassRecipe::default(), None)?]),
            (passes, _) => passes.iter().map(|pass| stage(pass, None)).collect(),
        }
    }

    fn stage(
        &self,
        dialect: &Dialect,
        kernels: &[Vec<Signature>],
        pass: &PassRecipe,
        line: Option<Declaration>,
    ) -> Result<Stage> {
        let Recipe { shared, origin, .. } = &self.recipe;
        let file = self.file_of(pass);
        let header = self.header(file)?;
        let place = match &line {
            None if !origin.is_empty() => origin.clone(),
            line => self.place(file, line.as_ref().map_or(1, |line| line.line)),
        };
        let entry = match (pass.entry.as_ref().or(shared.entry.as_ref()), &kernels[file][..]) {
            (Some(entry), _) => entry,
            (None, [only]) => &only.name,
            (None, []) => {
                return Err(invalid!("{}: there is no {} function", self.place(file, 1), dialect.keyword));
            }
            (None, [first, ..]) => {
                return Err(invalid!(
                    "{}: it has several kernels; say what to launch, in a line like `//! pass {}: width / 16, height / 16` or in a manifest's `passes`",
                    self.place(file, 1),
                    first.name
                ));
            }
        };
        let known = kernels[file].iter().map(|kernel| &kernel.name);
        let signature = kernels[file].iter().find(|kernel| kernel.name == plain_name(entry));
        let signature =
            signature.ok_or_else(|| invalid!("{place}: {}", Error::unknown("kernel", entry, known)))?;

        let line = line.or_else(|| header.passes.into_iter().find(|line| line.name == *entry));
        let is_above = |group: &&Declaration| line.as_ref().is_some_and(|pass| group.line < pass.line);
        let group_line = header.groups.iter().rfind(is_above).or(header.groups.first());
        let sizes = |of: fn(&PassRecipe) -> &Option<Setting>, line: Option<&Declaration>| {
            let stated = of(pass).as_ref().or(of(shared).as_ref()).map(Setting::terms);
            match stated {
                Some(sizes) if !(1..=3).contains(&sizes.len()) => {
                    Err(invalid!("{place}: `group` and `groups` each have one to three numbers"))
                }
                _ => Ok(stated.or(line.map(|line| line.sizes.clone())).unwrap_or_default()),
            }
        };
        let merged = |of: fn(&PassRecipe) -> &BTreeMap<String, Setting>| {
            [shared, pass].into_iter().flat_map(move |pass| Setting::flattened(of(pass)))
        };
        Ok(Stage {
            file,
            entry: entry.clone(),
            signature: signature.clone(),
            groups: sizes(|pass| &pass.groups, line.as_ref())?,
            group: sizes(|pass| &pass.group, group_line)?,
            bind: merged(|pass| &pass.bind).map(|(key, target)| (key, target.concat())).collect(),
            set: merged(|pass| &pass.set).collect(),
            place,
        })
    }
}

/// Without its namespace and its template arguments.
fn plain_name(entry: &str) -> &str {
    entry.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(entry).trim()
}
