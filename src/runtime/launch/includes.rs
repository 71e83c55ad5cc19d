//! Writes a text out for a compiler, with an option's macros in place of its own, and with the files
//! beside it written in where it includes them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::c_text::{DEFINE, MAX_FILES};
use super::{CFile, CText, pattern};

/// Files without guards may include each other so often that the text would never end.
const MAX_WRITTEN_BYTES: usize = 64 << 20;

static CONDITIONAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*#\s*(if|el|endif)"));
static GUARD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*#\s*(?:ifndef|if\s*!\s*defined)[\s(]*(\w+)[\s)]*#\s*define\s+(\w+)"));
static ONCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*#\s*pragma\s+once\b"));
static ANY_INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^\s*#\s*include\s*["<]([^">\n]+)[">]"#));

/// What keeps a file from being compiled twice.
#[derive(Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Protection {
    #[default]
    None,
    /// An `#ifndef` round all of it.
    Guard,
    PragmaOnce,
}

impl Protection {
    pub(super) fn of(file: &CFile) -> Self {
        let code = file.code();
        let mut depth = 0;
        let mut lines = code.trim_end().lines().skip_while(|line| line.trim().is_empty());
        lines.find(|line| {
            match conditional(line) {
                Some("if") => depth += 1,
                Some("endif") => depth -= 1,
                _ => {}
            }
            depth == 0
        });
        if lines.next().is_none() && GUARD.captures(&code).is_some_and(|found| found[1] == found[2]) {
            Self::Guard
        } else if ONCE.is_match(&code) {
            Self::PragmaOnce
        } else {
            Self::None
        }
    }
}

fn conditional(line: &str) -> Option<&str> {
    Some(CONDITIONAL.captures(line)?.get(1)?.as_str())
}

struct Writer<'a> {
    text: &'a CText,
    macros: &'a BTreeMap<String, String>,
    /// The files that are being written, one inside another.
    open: Vec<usize>,
    /// The protected files that the compiler has seen by now, whichever branches it took.
    seen: Vec<usize>,
    out: String,
}

impl Writer<'_> {
    fn write(&mut self, index: usize) {
        let file = &self.text.files[index];
        self.open.push(index);
        if file.protection != Protection::None {
            self.seen.push(index);
        }
        if file.protection == Protection::PragmaOnce {
            let _ = writeln!(self.out, "#ifndef KERNELSCOPE_ONCE_{index}\n#define KERNELSCOPE_ONCE_{index}");
        }
        self.out += &file.line_directive(1);
        let code = file.without_comments();
        // How many files had been seen where each open `#if` began.
        let mut branches = Vec::new();
        for (at, (line, code)) in file.text.lines().zip(code.lines().chain(std::iter::repeat(""))).enumerate()
        {
            let is_the_guard = file.protection == Protection::Guard && branches.len() == 1;
            match conditional(code) {
                Some("if") => branches.push(self.seen.len()),
                Some(_) if !is_the_guard => {
                    self.seen.truncate(branches.last().copied().unwrap_or(usize::MAX))
                }
                _ => {}
            }
            if conditional(code) == Some("endif") {
                branches.pop();
            }
            let is_replaced = DEFINE.captures(line).is_some_and(|found| self.macros.contains_key(&found[1]));
            match file.includes.iter().find(|(own, _)| *own == at) {
                Some(&(_, other)) if code.contains("include") => self.include(other, file, at),
                _ if is_replaced || ONCE.is_match(code) => self.out.push('\n'),
                _ => _ = writeln!(self.out, "{line}"),
            }
            // The compiler passes over the line numbers in a branch that it leaves out.
            if conditional(code).is_some_and(|word| word != "if")
                && !file.includes.is_empty()
                && !line.contains(['\\', '*'])
            {
                self.out += &file.line_directive(at + 2);
            }
        }
        if file.protection == Protection::PragmaOnce {
            self.out += "#endif\n";
        }
        self.open.pop();
    }

    fn include(&mut self, other: usize, into: &CFile, at: usize) {
        if self.out.len() > MAX_WRITTEN_BYTES {
            self.out += "#error its files include each other too often; give them include guards\n";
        } else if !self.open.contains(&other) && !self.seen.contains(&other) {
            self.write(other);
        }
        self.out += &into.line_directive(at + 2);
    }
}

impl CText {
    /// All of its files as one text, with these `macros` in place of their own definitions of them.
    pub fn whole(&self, macros: &BTreeMap<String, String>) -> String {
        let out = macros
            .iter()
            .fold(String::new(), |text, (name, value)| text + &format!("#define {name} {value}\n"));
        let mut writer = Writer { text: self, macros, open: Vec::new(), seen: Vec::new(), out };
        writer.write(0);
        writer.out
    }

    /// Every other file that its `#include` lines could name, through the `-I` folders of `flags`.
    /// A device's compiler does not tell which it has read.
    pub fn on_the_include_path(&self, flags: &[String]) -> Vec<PathBuf> {
        let joined = flags.join("\0").replace("-I\0", "-I");
        let named = joined
            .split('\0')
            .filter_map(|flag| flag.strip_prefix("-I").or(flag.strip_prefix("--include-path=")));
        let folders: Vec<_> = named.map(|folder| self.folder().join(folder)).collect();
        let own: Vec<_> =
            self.files.iter().map(|file| crate::files::real_path(Path::new(&file.path))).collect();
        let mut found = own.clone();
        let mut next = 0;
        while next < found.len().min(16 * MAX_FILES) {
            let text = std::fs::read(&found[next]).unwrap_or_default();
            let beside = found[next].with_file_name("");
            for include in ANY_INCLUDE.captures_iter(&String::from_utf8_lossy(&text)) {
                let mut places = [&beside].into_iter().chain(&folders).map(|folder| folder.join(&include[1]));
                let file = places.find(|file| file.is_file()).map(|file| crate::files::real_path(&file));
                found.extend(file.filter(|file| !found.contains(file)));
            }
            next += 1;
        }
        found.split_off(own.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, &str)]) -> (tempfile::TempDir, CText) {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let text = CText::read(&folder.path().join(files[0].0)).unwrap();
        (folder, text)
    }

    #[test]
    fn a_protected_file_goes_in_once_and_every_line_keeps_its_number() {
        let (folder, text) = read(&[
            ("k.cl", "#include \"a.h\"\n#include \"a.h\"\n#include \"none.h\"\nN"),
            ("a.h", "#pragma once\n#include \"k.cl\"\n#define N 1 // tiles\n"),
        ]);
        let whole = text.whole(&BTreeMap::from([("N".into(), "2".into())]));
        assert_eq!(
            whole.replace(&format!("{}/", folder.path().display()).replace('\\', "/"), ""),
            "#define N 2\n#line 1 \"k.cl\"\n#ifndef KERNELSCOPE_ONCE_1\n#define KERNELSCOPE_ONCE_1\n#line 1 \"a.h\"\n\n\
             #line 3 \"a.h\"\n\n#endif\n#line 2 \"k.cl\"\n#line 3 \"k.cl\"\n#include \"none.h\"\nN\n"
        );
        assert_eq!(text.macros(), [("N".into(), "1".into())]);
        assert!(text.macro_option("tiles=2", "").is_err(), "a word of a comment is no macro");
    }

    #[test]
    fn a_file_goes_in_again_wherever_the_compiler_may_not_have_seen_it() {
        let guarded = "#ifndef A\n#define A\nbody\n#endif\n";
        let twice = "#include \"a.h\"\n#include \"a.h\"";
        let in_both_arms = "#if X\n#include \"a.h\"\n#else\n#include \"a.h\"\n#endif";
        for (own, header, count) in [(twice, guarded, 1), (twice, "body", 2), (in_both_arms, guarded, 2)] {
            let whole = read(&[("k.cl", own), ("a.h", header)]).1.whole(&BTreeMap::new());
            assert_eq!(whole.matches("body").count(), count, "{whole}");
        }
    }
}
