//! C and C++ source, which the system's compiler makes into a library.

use std::collections::BTreeMap;
use std::env::consts::DLL_EXTENSION;
use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use super::compiler::{self, Preprocessed, default_compiler, for_cpp};
use super::library::Library;
use super::{HEADER, wrapper};
use crate::error::{Error, Result, failed, invalid};
use crate::files;
use crate::runtime::launch::{Build, CText, Header, split_flags};
use crate::runtime::reads::Role;
use crate::runtime::{
    Code, Declared, Host, LoadRequest, LoadedKernel, Reads, Runtime, Surroundings, Survey, WorkerProgram,
    hash_of,
};
use crate::scratch::Folder;

const COPY: &str = "kernel.txt";
const EXTENSIONS: [&str; 6] = ["c", "cpp", "cc", "cxx", "h", "hpp"];
const KEYS: [&str; 5] = ["summary", "fidelity", "bound", "tune", "flags"];
const FOR_THIS_PROCESSOR: &str = if cfg!(target_arch = "aarch64") { "-mcpu=native" } else { "-march=native" };

/// The runtime of source files that implement `kernelscope.h`.
pub struct CSource;

impl Runtime for CSource {
    fn name(&self) -> &'static str {
        "c"
    }

    fn file_kind(&self) -> Option<&'static str> {
        Some("C or C++ (.c, .cpp)")
    }

    fn text_extension(&self, path: &Path) -> Option<&'static str> {
        EXTENSIONS.into_iter().find(|known| *known == files::extension(path))
    }

    fn build_keys(&self) -> &'static [&'static str] {
        &["defines", "include", "sources", "call"]
    }

    fn open(&self, path: &Path, surroundings: &Surroundings) -> Result<Arc<dyn Code>> {
        let text = CText::read_alone(&files::absolute(path)?)?;
        let header = Header::with_keys(&KEYS, &text.main().path, &text.main().text)?;
        let is_cpp = !["c", "h"].contains(&&files::extension(path)[..]);
        let Build { defines, include, sources, call, .. } = &surroundings.build;
        let mut declared = Declared { threaded: true, ..text.declared(&header, self.text_extension(path)) };
        if !surroundings.build.keys().is_empty() {
            let call = call.as_ref().map(|call| &call.text);
            declared.hash = hash_of(format!("{} {defines:?} {call:?}", declared.hash).as_bytes());
            // A copy of the file alone would not run.
            declared.fork_extension = None;
        }
        let mut flags: Vec<_> = sources.iter().map(|file| file.display().to_string()).collect();
        flags.extend(include.iter().map(|folder| format!("-I{}", folder.display())));
        flags.extend(defines.iter().map(|(name, value)| format!("-D{name}={value}")));
        flags.extend(header.flags);
        Ok(Arc::new(Source {
            declared,
            text: Arc::new(text),
            compiler: default_compiler(is_cpp),
            is_cpp,
            flags,
            macros: BTreeMap::new(),
            surroundings: surroundings.clone(),
        }))
    }

    fn survey(&self, _: &WorkerProgram) -> Result<Survey> {
        let printed = compiler::run(compiler::command(&default_compiler(false))?.arg("--version"))?.stdout;
        let version = String::from_utf8_lossy(&printed).lines().next().unwrap_or_default().into();
        Ok(Survey { version, devices: Vec::new() })
    }
}

#[derive(Clone)]
struct Source {
    text: Arc<CText>,
    declared: Declared,
    is_cpp: bool,
    compiler: String,
    flags: Vec<String>,
    macros: BTreeMap<String, String>,
    surroundings: Surroundings,
}

impl Source {
    /// From a copy, so that what is built is this version whatever has become of its file.
    fn build(&self) -> Result<Library> {
        let origin = Path::new(&self.text.main().path);
        let folder = Folder::new()?;
        let library = folder.path().join("kernel").with_extension(DLL_EXTENSION);
        let mut text = self.text.write_out(&self.macros, folder.path(), &str::to_owned)?;
        text.extend(self.surroundings.build.call.as_ref().map(wrapper::around));
        files::write(&folder.path().join(COPY), text.as_bytes())?;
        files::write(&folder.path().join("kernelscope.h"), HEADER.as_bytes())?;

        let reads = Reads::of(origin, &self.surroundings);
        self.preprocess(&folder, &reads)?;
        let link = |extra: &[&str]| {
            let mut command = self.command(&folder)?;
            // A function that is missing would otherwise show only as a crash.
            command.args(cfg!(target_os = "linux").then_some("-Wl,-z,defs"));
            if cfg!(target_os = "linux") && self.surroundings.build.call.is_some() {
                // What the call does not reach is dropped, so a library's other files need not be listed.
                command.args([
                    "-fvisibility=hidden",
                    "-ffunction-sections",
                    "-fdata-sections",
                    "-Wl,--gc-sections",
                ]);
            }
            self.output_of(command.args(extra).arg("-o").arg(&library).arg("-lm"))
        };
        // With this flag a linker lists the objects and libraries that it reads. Not all of them know it.
        let may_be_a_library =
            |flag: &String| !flag.starts_with('-') || flag.starts_with("-l") || flag.starts_with("-Wl");
        let may_name_libraries = self.flags.iter().any(may_be_a_library);
        let linked = if may_name_libraries { link(&["-Wl,-t"]).or_else(|_| link(&[])) } else { link(&[]) }?;
        for line in linked.lines() {
            let archive = line.strip_suffix(')').and_then(|member| member.rsplit_once('('));
            reads.add(&self.text.folder().join(archive.map_or(line, |(file, _)| file)), Role::Other);
        }
        Library::at(library, origin, reads, &self.surroundings)?.built_in(folder, self.declared.clone())
    }

    /// Notes the files that the compiler reads, and fails if an option's macro would not be in force.
    fn preprocess(&self, folder: &Folder, reads: &Reads) -> Result<()> {
        let found = Preprocessed::read(&self.output_of(self.command(folder)?.args(["-E", "-dD", "-w"]))?);
        for (file, is_system) in found.files.iter().filter(|(file, _)| !file.starts_with(folder.path())) {
            reads.add(&self.text.folder().join(file), if *is_system { Role::Other } else { Role::Source });
        }
        if self.macros.is_empty() {
            return Ok(());
        }
        let mut used = self.text.as_ref().clone();
        used.files.extend(
            reads.users_files().iter().flat_map(|file| CText::read_alone(file)).flat_map(|text| text.files),
        );
        for (name, value) in &self.macros {
            used.macro_option(&format!("{name}={value}"), "cc=COMPILER, flags=FLAGS")?;
            let is_another = |meaning: &str| meaning.replace(' ', "") != value.replace(' ', "");
            if let Some((_, meaning, file)) =
                found.macros.iter().find(|(defined, meaning, _)| defined == name && is_another(meaning))
            {
                return Err(invalid!(
                    "@{name}={value} would do nothing, since {} defines it as {meaning}; put `#ifndef {name}` round that line",
                    file.display()
                ));
            }
        }
        Ok(())
    }

    /// The copy comes through standard input, so that its includes are found from the file's own folder.
    fn command(&self, folder: &Folder) -> Result<Command> {
        let mut command = compiler::command(&self.compiler)?;
        let mut flags = self.flags.clone();
        if let Some(relocation) = &self.surroundings.relocation {
            relocation.apply_to(&mut command);
            flags = flags.iter().map(|flag| relocation.in_flag(flag)).collect();
        }
        let copy = folder.path().join(COPY);
        command.stdin(File::open(&copy).map_err(|cause| Error::reading(&copy, cause))?);
        command.current_dir(self.text.folder()).env("TMPDIR", folder.path());
        command.args(["-O3", FOR_THIS_PROCESSOR, "-shared", "-fPIC", "-pthread", "-iquote", "."]);
        command.args(self.macros.iter().map(|(name, value)| format!("-D{name}={value}")));
        flags.retain(|flag| self.macros.keys().all(|name| !self.is_the_manifests_definition(flag, name)));
        let language = if self.is_cpp { "c++" } else { "c" };
        command.arg("-I").arg(folder.path()).args(["-x", language, "-", "-x", "none"]);
        command.args(flags);
        Ok(command)
    }

    /// An option takes the place of such a flag.
    fn is_the_manifests_definition(&self, flag: &str, name: &str) -> bool {
        self.surroundings.build.defines.get(name).is_some_and(|value| flag == format!("-D{name}={value}"))
    }

    fn output_of(&self, command: &mut Command) -> Result<String> {
        let output = compiler::run(command)?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let path = &self.text.main().path;
        if output.status.code().is_none() {
            return Err(failed!("the compiler was stopped while it built {path} ({})", output.status));
        }
        let said = String::from_utf8_lossy(&output.stderr).replace("<stdin>", path);
        let lacks_files = ["No such file", "not found", "undefined"].iter().any(|words| said.contains(words));
        let advice = match self.surroundings.build.call {
            Some(_) if lacks_files => {
                "\nIts manifest can add what it lacks, with `include`, `sources` and `defines`."
            }
            _ => "",
        };
        Err(invalid!("{path} does not compile:\n{}{advice}", CText::abridged(&said)))
    }
}

impl Code for Source {
    fn declared(&self) -> Declared {
        self.declared.clone()
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Code>> {
        let mut source = self.clone();
        match option.split_once('=') {
            Some(("cc", compiler)) if self.is_cpp => source.compiler = for_cpp(compiler),
            Some(("cc", compiler)) => source.compiler = compiler.into(),
            Some(("flags", flags)) => source.flags.extend(split_flags(flags)?),
            Some((name, value))
                if name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
                    && name.starts_with(|first: char| !first.is_numeric())
                    && !value.contains(char::is_control) =>
            {
                source.macros.insert(name.into(), value.into());
                // A header beside it may hold the definition that this takes the place of.
                let mut text = CText::read(Path::new(&self.text.main().path))?;
                if text.main().text != self.text.main().text
                    || text.macros().iter().all(|(defined, _)| !source.macros.contains_key(defined))
                {
                    text = self.text.as_ref().clone();
                }
                source.text = text.into();
            }
            _ => {
                return Err(invalid!(
                    "it has no option `{option}`; give cc=COMPILER, flags=FLAGS or MACRO=VALUE"
                ));
            }
        }
        Ok(Arc::new(source))
    }

    fn built(&self) -> Result<Option<Arc<dyn Code>>> {
        Ok(Some(Arc::new(self.build()?)))
    }

    fn load(&self, host: &mut Host, request: &LoadRequest) -> Result<Box<dyn LoadedKernel>> {
        self.build()?.load(host, request)
    }
}
