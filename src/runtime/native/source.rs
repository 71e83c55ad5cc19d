//! C and C++ source, which the system's compiler makes into a library.

use std::collections::BTreeMap;
use std::env::consts::DLL_EXTENSION;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use super::HEADER;
use super::library::Library;
use crate::error::{Result, failed, invalid, unavailable};
use crate::runtime::launch::{CText, Header, split_flags};
use crate::runtime::{Code, Declared, Host, LoadRequest, LoadedKernel, Processor, Runtime, Survey};
use crate::{advice, files};

const EXTENSIONS: [&str; 4] = ["c", "cpp", "cc", "cxx"];
const KEYS: [&str; 5] = ["summary", "fidelity", "bound", "tune", "flags"];
const FOR_THIS_PROCESSOR: &str = if cfg!(target_arch = "aarch64") { "-mcpu=native" } else { "-march=native" };

/// The runtime of source files that implement `kernelscope.h`.
pub struct CSource;

impl Runtime for CSource {
    fn name(&self) -> &'static str {
        "c"
    }

    fn processor(&self) -> Processor {
        Processor::Cpu
    }

    fn file_kind(&self) -> Option<&'static str> {
        Some("C or C++ (.c, .cpp)")
    }

    fn claims(&self, path: &Path) -> bool {
        self.text_extension(path).is_some()
    }

    fn text_extension(&self, path: &Path) -> Option<&'static str> {
        EXTENSIONS.into_iter().find(|known| *known == files::extension(path))
    }

    fn needs_permission(&self) -> bool {
        true
    }

    fn open(&self, path: &Path, _: &'static str) -> Result<Arc<dyn Code>> {
        let text = CText::read(path)?;
        let header = Header::with_keys(&KEYS, &text.own().path, &text.own().text)?;
        let is_cpp = files::extension(path) != "c";
        Ok(Arc::new(Source {
            declared: Declared { threaded: true, ..text.declared(&header, self.text_extension(path)) },
            text: Arc::new(text),
            compiler: default_compiler(is_cpp),
            is_cpp,
            flags: header.flags,
            macros: BTreeMap::new(),
        }))
    }

    fn survey(&self) -> Result<Survey> {
        let printed = run(compiler_command(&default_compiler(false))?.arg("--version"))?.stdout;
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
}

fn default_compiler(is_cpp: bool) -> String {
    let own = if cfg!(windows) { "gcc" } else { "cc" };
    let chosen = std::env::var(if is_cpp { "CXX" } else { "CC" }).ok().filter(|name| !name.is_empty());
    chosen.unwrap_or_else(|| if is_cpp { for_cpp(own) } else { own.into() })
}

/// The driver that also links the C++ library.
fn for_cpp(compiler: &str) -> String {
    let drivers = [("++", "++"), ("clang", "clang++"), ("gcc", "g++"), ("cc", "c++")];
    let name_at = compiler.rfind(['/', '\\', ' ']).map_or(0, |at| at + 1);
    let (before, name) = compiler.split_at(name_at);
    let driver = drivers.into_iter().find(|(c, _)| name.contains(c));
    driver.map_or_else(|| compiler.into(), |(c, cpp)| format!("{before}{}", name.replacen(c, cpp, 1)))
}

/// A compiler may have words after its name, as `zig cc` has.
fn compiler_command(compiler: &str) -> Result<Command> {
    let words = if Path::new(compiler).is_file() { vec![compiler.into()] } else { split_flags(compiler)? };
    let (program, arguments) =
        words.split_first().ok_or_else(|| invalid!("name a compiler, as in cc=clang"))?;
    let is_relative = Path::new(program).components().count() > 1;
    let absolute = std::path::absolute(program).ok().filter(|_| is_relative);
    let mut command = Command::new(absolute.unwrap_or(program.into()));
    command.args(arguments).stdin(Stdio::null());
    Ok(command)
}

fn run(command: &mut Command) -> Result<std::process::Output> {
    command.output().map_err(|cause| {
        let name = command.get_program().to_string_lossy();
        let is_usual = ["cc", "c++", "gcc", "g++"].contains(&&*name);
        let advice = if is_usual { advice::compiler() } else { "install it, or name another".into() };
        unavailable!("the compiler `{name}` cannot be run: {cause}; {advice}")
    })
}

impl Source {
    /// From a copy, so that what is built is this version whatever has become of its file.
    fn build(&self) -> Result<Library> {
        let origin = Path::new(&self.text.own().path);
        let folder = tempfile::Builder::new().prefix("kernelscope").tempdir();
        let folder = folder.map_err(|cause| failed!("cannot make a folder to build in: {cause}"))?;
        let copy = folder.path().join(if self.is_cpp { "kernel.cpp" } else { "kernel.c" });
        let library = copy.with_extension(DLL_EXTENSION);
        files::write(&copy, self.text.alone(&self.macros).as_bytes())?;
        files::write(&folder.path().join("kernelscope.h"), HEADER.as_bytes())?;

        let mut command = compiler_command(&self.compiler)?;
        command.current_dir(self.text.folder());
        command.args(["-O3", FOR_THIS_PROCESSOR, "-shared", "-fPIC", "-pthread", "-iquote", "."]);
        // A function that is missing would otherwise show only as a crash.
        command.args(cfg!(target_os = "linux").then_some("-Wl,-z,defs"));
        command.arg("-I").arg(folder.path()).arg(&copy).arg("-o").arg(&library);
        let output = run(command.args(&self.flags).arg("-lm"))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let said = said.replace(&copy.display().to_string(), &self.text.own().path);
            return Err(invalid!("{} does not compile:\n{}", origin.display(), CText::abridged(&said)));
        }
        Library::built(folder, library, origin, self.declared.clone())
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
            _ => source.macros.extend([self.text.macro_option(option, "cc=COMPILER, flags=FLAGS")?]),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_c_compiler_stands_for_its_cpp_driver() {
        let given = ["cc", "clang-15", "/opt/gcc/bin/gcc-12", "g++", "zig cc", "icpx"];
        assert_eq!(
            given.map(for_cpp),
            ["c++", "clang++-15", "/opt/gcc/bin/g++-12", "g++", "zig c++", "icpx"]
        );
    }
}
