//! The system's C compiler: how it is started, and what it tells of the files that it reads.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::advice;
use crate::error::{Result, invalid, unavailable};
use crate::runtime::launch::{pattern, split_flags};

/// How the preprocessor says which file the next lines are from. The flag 3 marks a system header.
static LINE_MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^# \d+ "(.*)"((?: \d)*)\s*$"#));

pub fn default_compiler(is_cpp: bool) -> String {
    let usual = if cfg!(windows) { "gcc" } else { "cc" };
    let chosen = std::env::var(if is_cpp { "CXX" } else { "CC" }).ok().filter(|name| !name.is_empty());
    chosen.unwrap_or_else(|| if is_cpp { for_cpp(usual) } else { usual.into() })
}

/// The C++ driver that belongs to a C compiler. Unlike the C driver, it links the C++ library.
pub fn for_cpp(compiler: &str) -> String {
    let drivers = [("++", "++"), ("clang", "clang++"), ("gcc", "g++"), ("cc", "c++")];
    let name_at = compiler.rfind(['/', '\\', ' ']).map_or(0, |at| at + 1);
    let (before, name) = compiler.split_at(name_at);
    let driver = drivers.into_iter().find(|(c, _)| name.contains(c));
    driver.map_or_else(|| compiler.into(), |(c, cpp)| format!("{before}{}", name.replacen(c, cpp, 1)))
}

/// A compiler may have words after its name, as `zig cc` has.
pub fn command(compiler: &str) -> Result<Command> {
    let words = if Path::new(compiler).is_file() { vec![compiler.into()] } else { split_flags(compiler)? };
    let (program, arguments) =
        words.split_first().ok_or_else(|| invalid!("name a compiler, as in cc=clang"))?;
    // A path is made absolute, since the command may run in another folder. A bare name is left for `PATH`.
    let is_path = Path::new(program).components().count() > 1;
    let mut command = match std::path::absolute(program) {
        Ok(absolute) if is_path => Command::new(absolute),
        _ => Command::new(program),
    };
    command.args(arguments).stdin(Stdio::null());
    Ok(command)
}

pub fn run(command: &mut Command) -> Result<std::process::Output> {
    command.output().map_err(|cause| {
        let name = command.get_program().to_string_lossy();
        let is_usual = ["cc", "c++", "gcc", "g++"].contains(&&*name);
        let advice = if is_usual { advice::compiler() } else { "install it, or name another".into() };
        unavailable!("the compiler `{name}` cannot be run: {cause}; {advice}")
    })
}

/// What a compiler's `-E -dD` output tells.
#[derive(Default)]
pub struct Preprocessed {
    /// Each file that was read, and whether it is a system header.
    pub files: Vec<(PathBuf, bool)>,
    /// Each macro's name and meaning, with the file that defines it so. System headers are left out.
    pub macros: Vec<(String, String, PathBuf)>,
}

impl Preprocessed {
    pub fn read(output: &str) -> Self {
        let mut all = Self::default();
        let (mut file, mut is_system) = (PathBuf::new(), true);
        for line in output.lines() {
            if let Some(definition) = line.strip_prefix("#define ") {
                let (name, meaning) = definition.split_once(' ').unwrap_or((definition, ""));
                if !is_system {
                    all.macros.push((name.into(), meaning.into(), file.clone()));
                }
            } else if line.starts_with("# ")
                && let Some(marker) = LINE_MARKER.captures(line)
            {
                (file, is_system) = (unescaped(&marker[1]), marker[2].contains('3'));
                if all.files.iter().all(|(known, _)| *known != file) {
                    all.files.push((file.clone(), is_system));
                }
            }
        }
        all
    }
}

/// A name in a line marker is a C string, in which Clang writes each byte past ASCII in octal.
fn unescaped(name: &str) -> PathBuf {
    let mut bytes = Vec::new();
    let mut rest = name;
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let octal = escape.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.extend(octal.or(escape.bytes().next()));
        rest = escape.get(if octal.is_some() { 3 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned().into()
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

    #[test]
    fn line_markers_give_the_files_and_whose_each_macro_is() {
        let found = Preprocessed::read(
            "# 1 \"/usr/a.h\" 1 3 4\n#define A 1\n# 1 \"caf\\303\\251\\\\b.h\" 1\n#define B 2 + 2\n",
        );
        assert_eq!(found.files, [("/usr/a.h".into(), true), ("café\\b.h".into(), false)]);
        assert_eq!(found.macros, [("B".into(), "2 + 2".into(), "café\\b.h".into())]);
    }
}
