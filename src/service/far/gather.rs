//! Finds the files that a job reads, so that they and no others are sent.
//!
//! A kernel may not even compile here, so its includes and imports are read from its text, in every branch.
//! A script or a library is also tried once, since only running it shows the data that it opens.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::engine::loaded::LoadedVariant;
use crate::engine::state::Engine;
use crate::files;
use crate::project::{self, Reach};
use crate::runtime::launch::pattern;
use crate::runtime::{self, Hardware, Reads};
use crate::variant::{Experiment, VariantSpec};

const MOST_TEXT_BYTES: u64 = 4 << 20;
/// The keys of a manifest whose values may be files, besides the entries of `variants`.
const PATH_KEYS: [&str; 4] = ["file", "made_by", "sources", "include"];

static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^\s*#\s*(?:include|define\s+\w+)\s*["<]([^">\n]+)[">]"#));
static FLAGS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*//!\s*flags\b(.*)"));
static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\s*(?:from\s+(\.*)([\w.]*)\s+)?import\s+(\([^)]*\)|.*)"));
/// A comment, a long string or a short one. Only the last has a group.
static LITERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"#.*|(?s:""".*?"""|\x27{3}.*?\x27{3})|"([^"\n]*)"|'([^'\n]*)'"#));

/// From the root, without `.` and `..`. Links are not resolved, since the far end has none.
pub fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or(path.into()).components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            Component::CurDir => {}
            _ => plain.push(part),
        }
    }
    plain
}

/// Calls `visit` with each text in a manifest that may name a file or a folder, and with its key.
pub fn each_path(table: &mut toml::Table, visit: &mut dyn FnMut(&str, &mut String)) {
    fn walk(key: &str, value: &mut toml::Value, visit: &mut dyn FnMut(&str, &mut String)) {
        match value {
            toml::Value::String(text) if PATH_KEYS.contains(&key) || key == "module" => visit(key, text),
            toml::Value::Array(items) => items.iter_mut().for_each(|item| walk(key, item, visit)),
            toml::Value::Table(table) if !["bind", "set", "defines"].contains(&key) => {
                for (name, value) in table.iter_mut() {
                    walk(if key == "variants" { "file" } else { name }, value, visit);
                }
            }
            _ => {}
        }
    }
    table.iter_mut().for_each(|(key, value)| walk(key, value, visit));
}

#[derive(Default)]
pub struct Gathered {
    /// Each is [`plain`].
    pub files: BTreeSet<PathBuf>,
    /// Present while a manifest that the user has not allowed is followed.
    reach: Option<Reach>,
}

impl Gathered {
    /// Returns whether it is a file that is new here.
    pub fn add(&mut self, path: &Path) -> bool {
        path.is_file()
            && self.reach.as_ref().is_none_or(|reach| reach.admit(path).is_ok())
            && self.files.insert(plain(path))
    }

    /// A file, or all that a folder holds but for what is hidden. Links to folders are not followed.
    pub fn add_all(&mut self, path: &Path) {
        self.add(path);
        for entry in path.read_dir().into_iter().flatten().flatten() {
            let is_a_linked_folder = entry.path().is_symlink() && entry.path().is_dir();
            if !entry.file_name().to_string_lossy().starts_with('.') && !is_a_linked_folder {
                self.add_all(&entry.path());
            }
        }
    }

    pub fn add_manifest(&mut self, manifest: &Path, is_trusted: bool) {
        self.add(manifest);
        let Some(mut table) = files::read_text(manifest).ok().and_then(|text| text.parse().ok()) else {
            return;
        };
        let folder = manifest.with_file_name("");
        let (mut named, mut include) = (Vec::new(), Vec::new());
        each_path(&mut table, &mut |key, text| match key {
            "include" => include.push(folder.join(text)),
            _ => named.push(text.clone()),
        });
        self.reach = (!is_trusted).then(|| Reach::of(manifest, false));
        for text in named {
            let spec = VariantSpec::parse(&text);
            self.add_kernel(&folder.join(spec.base), &spec.options, &include);
            if spec.file().is_none() {
                self.add_module(&folder, spec.base.split(':').next().unwrap_or_default());
            }
        }
        self.reach = None;
    }

    /// With all that it includes, imports or names in its flags.
    pub fn add_kernel(&mut self, path: &Path, options: &[&str], include: &[PathBuf]) {
        let is_new = self.add(path);
        if !self.files.contains(&plain(path)) || (!is_new && options.is_empty()) {
            return;
        }
        let (text, folder) = (text_of(path), path.with_file_name(""));
        if files::extension(path) == "py" {
            self.add_named_data(&folder, &text);
            return self.add_imports(&folder, &text);
        }
        let stated = FLAGS.captures_iter(&text).filter_map(|found| Some(found.get(1)?.as_str()));
        let lines = stated.chain(options.iter().filter_map(|option| option.strip_prefix("flags=")));
        let flags: Vec<String> =
            lines.flat_map(|line| shlex::split(&line.replace("-I ", "-I"))).flatten().collect();
        // An absolute path in a flag means the far end's own, as for a system's headers.
        let near = |name: &str| Path::new(name).is_relative().then(|| folder.join(name));
        let with = |option| flags.iter().filter_map(move |flag| flag.strip_prefix(option));
        let include: Vec<_> = include.iter().cloned().chain(with("-I").filter_map(near)).collect();
        for file in flags.iter().filter_map(|flag| near(flag)) {
            self.add_kernel(&file, &[], &include);
        }
        for libraries in with("-L").filter_map(near) {
            for file in libraries.read_dir().into_iter().flatten().flatten() {
                // A shared library is loaded by a longer name, with its version.
                if with("-l")
                    .any(|name| file.file_name().to_string_lossy().starts_with(&format!("lib{name}.")))
                {
                    self.add(&file.path());
                }
            }
        }
        for found in INCLUDE.captures_iter(&text).filter(|found| Path::new(&found[1]).is_relative()) {
            for place in [&folder].into_iter().chain(&include) {
                self.add_kernel(&place.join(&found[1]), &[], &include);
            }
        }
    }

    /// A library may open a file unseen, and a script may not run here at all. Only what lies beside the script or
    /// below it is taken on so little evidence.
    fn add_named_data(&mut self, folder: &Path, text: &str) {
        let is_below = |name: &&Path| {
            let is_plain =
                |part| matches!(part, Component::Normal(name) if !name.to_string_lossy().starts_with('.'));
            name.extension().is_some()
                && name.components().skip_while(|part| *part == Component::CurDir).all(is_plain)
        };
        let names = LITERAL
            .captures_iter(text)
            .filter_map(|found| Some(Path::new(found.get(1).or(found.get(2))?.as_str())));
        for name in names.filter(is_below) {
            self.add(&folder.join(name));
        }
    }

    fn add_imports(&mut self, folder: &Path, text: &str) {
        let mut top = plain(folder);
        while top.join("__init__.py").is_file() {
            self.add_kernel(&top.join("__init__.py"), &[], &[]);
            if !top.pop() {
                break;
            }
        }
        for found in IMPORT.captures_iter(text) {
            let [dots, module] = [1, 2].map(|part| found.get(part).map_or("", |part| part.as_str()));
            let roots = match dots.len() {
                0 => vec![folder.into(), top.clone()],
                dots => vec![folder.join("../".repeat(dots - 1))],
            };
            for name in found[3]
                .split(['(', ','])
                .filter_map(|name| name.split([' ', ')', '\n']).find(|word| !word.is_empty()))
            {
                roots.iter().for_each(|root| self.add_module(root, &format!("{module}.{name}")));
            }
        }
    }

    fn add_module(&mut self, root: &Path, dotted: &str) {
        let mut path = root.to_owned();
        let is_a_name = |part: &&str| part.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        for part in dotted.split('.').filter(|part| !part.is_empty()).take_while(is_a_name) {
            path.push(part);
            self.add_kernel(&path.with_extension("py"), &[], &[]);
            self.add_kernel(&path.join("__init__.py"), &[], &[]);
        }
    }

    /// One of a race's variants. A manifest's must have been added already.
    pub fn add_variant(&mut self, experiment: &Experiment, spec: &str) {
        let parsed = VariantSpec::parse(spec);
        let listed = experiment.variant(parsed.base).ok();
        let Some(file) = parsed.file().or(listed.and_then(|variant| variant.file.as_deref())) else { return };
        if listed.is_some() && !experiment.is_trusted {
            return;
        }
        self.add_kernel(file, &parsed.options, listed.map_or(&[], |variant| &variant.listing.build.include));
        let runtime = listed.map(|variant| variant.runtime).or(runtime::for_file(file).ok());
        if !runtime.is_some_and(|runtime| ["python", "native"].contains(&runtime.name())) {
            return;
        }
        let Ok(mut loaded) = LoadedVariant::resolve(experiment, spec) else { return };
        let mut call = || loaded.outputs(&mut Engine::new(&Hardware::default())?, &experiment.small_task()?);
        if let Err(cause) = call() {
            log::debug!("{spec} does not run here, so it may read more than is sent: {cause}");
        }
        let (folder, real) = (file.with_file_name(""), project::folder_of(file));
        for read in loaded
            .variant
            .files()
            .into_iter()
            .chain(loaded.variant.reads().into_iter().flat_map(Reads::links))
        {
            self.add(&read.strip_prefix(&real).map_or(read.clone(), |inside| folder.join(inside)));
        }
    }
}

/// Empty for a library or an array.
fn text_of(path: &Path) -> String {
    let bytes = files::read(path, MOST_TEXT_BYTES).ok().filter(|bytes| !bytes.contains(&0));
    files::tidied(&String::from_utf8_lossy(&bytes.unwrap_or_default()))
}
