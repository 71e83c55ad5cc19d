//! A file in C or one of its dialects, with the files of the user's own that it includes.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::Header;
use crate::error::{Error, Result, invalid};
use crate::files;
use crate::runtime::{Declared, hash_of};

const MAX_BYTES: usize = 4 << 20;
const MAX_FILES: usize = 256;
const MAX_LOG_LINES: usize = 30;

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\s*#\s*include\s*"([^"]+)""#));
static DEFINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*#\s*define\s+(\w+)(?:\s+(.*?))?\s*$"));
static COMMENT_OR_STRING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"//[^\n]*|(?s:/\*.*?\*/)|"(?:[^"\\\n]|\\.)*""#));

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the program's own patterns are valid")
}

/// A space, and as many line breaks as were matched.
pub fn line_breaks(found: &Captures) -> String {
    format!(" {}", "\n".repeat(found[0].matches('\n').count()))
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CFile {
    pub path: String,
    pub text: String,
    /// Which of the files each of its `#include` lines names, by the line's index.
    pub(super) includes: Vec<(usize, usize)>,
}

impl CFile {
    /// Without comments and strings, and with every line where it was.
    pub fn code(&self) -> String {
        COMMENT_OR_STRING.replace_all(&self.text, line_breaks).into_owned()
    }

    pub(super) fn without_comments(&self) -> String {
        let kept =
            |found: &Captures| if found[0].starts_with('"') { found[0].into() } else { line_breaks(found) };
        COMMENT_OR_STRING.replace_all(&self.text, kept).into_owned()
    }

    fn line_directive(&self, line: usize) -> String {
        format!("#line {line} \"{}\"\n", self.path.replace('\\', "/").replace(['"', '\n'], "?"))
    }
}

/// The file itself comes first.
#[derive(Clone, Serialize, Deserialize)]
pub struct CText {
    pub files: Vec<CFile>,
}

impl CText {
    pub fn of(path: &str, text: &str) -> Self {
        Self { files: vec![CFile { path: path.into(), text: text.into(), includes: Vec::new() }] }
    }

    /// An include that does not lie beside its includer is left for the compiler to find.
    pub fn read(path: &Path) -> Result<Self> {
        let mut all = Self { files: Vec::new() };
        let mut paths = vec![(path.to_owned(), path.canonicalize().ok())];
        while let Some((path, _)) = paths.get(all.files.len()).cloned() {
            let text = files::read_text(&path)?.replace('\r', "\n");
            if text.len() > MAX_BYTES || paths.len() > MAX_FILES {
                let limits = format!("source may have {} MiB a file, in {MAX_FILES} files", MAX_BYTES >> 20);
                return Err(Error::reading(&path, limits));
            }
            let mut includes = Vec::new();
            for (line, found) in
                text.lines().enumerate().filter_map(|(at, line)| Some((at, INCLUDE.captures(line)?)))
            {
                let included = path.with_file_name("").join(&found[1]);
                if included.is_file() && &found[1] != "kernelscope.h" {
                    let real = included.canonicalize().ok();
                    let index = paths.iter().position(|(_, known)| *known == real).unwrap_or(paths.len());
                    paths.extend((index == paths.len()).then_some((included, real)));
                    includes.push((line, index));
                }
            }
            all.files.push(CFile { path: path.display().to_string(), text, includes });
        }
        Ok(all)
    }

    pub fn own(&self) -> &CFile {
        &self.files[0]
    }

    pub fn folder(&self) -> PathBuf {
        let path = Path::new(&self.own().path);
        std::path::absolute(path).unwrap_or(path.into()).with_file_name("")
    }

    /// All of its files, without comments and strings.
    pub fn code(&self) -> String {
        self.files.iter().map(|file| file.code() + "\n").collect()
    }

    pub fn declared(&self, header: &Header, extension: Option<&'static str>) -> Declared {
        let content: String = self.files.iter().map(|file| &file.text[..]).collect();
        Declared {
            summary: header.summary.clone(),
            fidelity: header.fidelity,
            bound: header.bound.clone().unwrap_or_default(),
            source: self.own().text.clone().into(),
            fork_extension: extension,
            hash: hash_of(content.as_bytes()),
            tunables: header.tunables.clone(),
            dependencies: self.files[1..]
                .iter()
                .filter_map(|file| std::path::absolute(&file.path).ok())
                .collect(),
            ..Declared::default()
        }
    }

    /// Each macro without arguments, with what it stands for. One may be defined several times.
    pub fn macros(&self) -> Vec<(String, String)> {
        let code = self.code();
        let found = code.lines().filter_map(|line| DEFINE.captures(line));
        found.map(|found| (found[1].into(), found.get(2).map_or("", |value| value.as_str()).into())).collect()
    }

    /// `NAME=VALUE`, for a name that the code uses. `others` lists the options that it takes besides.
    pub fn macro_option(&self, option: &str, others: &str) -> Result<(String, String)> {
        let code = self.code();
        let is_used = |name: &str| {
            name.starts_with(|letter: char| letter.is_alphabetic() || letter == '_')
                && code
                    .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                    .any(|word| word == name)
        };
        match option.split_once('=') {
            Some((name, value)) if is_used(name) && !value.contains(char::is_control) => {
                Ok((name.into(), value.into()))
            }
            _ => Err(invalid!(
                "it has no option `{option}`; give {others} or MACRO=VALUE for a macro that it uses"
            )),
        }
    }

    /// The file with these `macros` in place of its own definitions of them.
    pub fn alone(&self, macros: &BTreeMap<String, String>) -> String {
        self.written(macros, false)
    }

    /// The same with its includes written out, for a compiler that has no folder to look in.
    pub fn whole(&self, macros: &BTreeMap<String, String>) -> String {
        self.written(macros, true)
    }

    fn written(&self, macros: &BTreeMap<String, String>, with_includes: bool) -> String {
        let mut text = macros
            .iter()
            .fold(String::new(), |text, (name, value)| text + &format!("#define {name} {value}\n"));
        self.write_file(0, macros, with_includes.then_some(&mut vec![0]), &mut text);
        text
    }

    /// Each file goes in once, as its include guard would have it.
    fn write_file(
        &self,
        index: usize,
        macros: &BTreeMap<String, String>,
        mut included: Option<&mut Vec<usize>>,
        out: &mut String,
    ) {
        let file = &self.files[index];
        *out += &file.line_directive(1);
        for (at, line) in file.text.lines().enumerate() {
            let include = file.includes.iter().find(|(own, _)| *own == at).zip(included.as_deref_mut());
            let is_replaced = DEFINE.captures(line).is_some_and(|found| macros.contains_key(&found[1]));
            match include {
                Some((&(_, other), seen)) if !seen.contains(&other) => {
                    seen.push(other);
                    self.write_file(other, macros, Some(seen), out);
                    *out += &file.line_directive(at + 2);
                }
                None if !is_replaced && line.trim() != "#pragma once" => _ = writeln!(out, "{line}"),
                _ => out.push('\n'),
            }
        }
    }

    /// The start of what a compiler said. The rest mostly follows from it.
    pub fn abridged(log: &str) -> String {
        let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        let first_error = lines.iter().position(|line| line.contains("error")).unwrap_or(0);
        let shown = &lines[first_error.saturating_sub(2)..];
        let more = (shown.len() > MAX_LOG_LINES).then_some("…");
        shown.iter().take(MAX_LOG_LINES).copied().chain(more).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_go_in_once_and_every_line_keeps_its_number() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::fs::write(path("k.cl"), "#include \"a.h\"\n#include \"a.h\"\n#include \"none.h\"\nN").unwrap();
        std::fs::write(path("a.h"), "#pragma once\n#include \"k.cl\"\n#define N 1 // tiles\n").unwrap();
        let text = CText::read(&path("k.cl")).unwrap();
        let whole = text.whole(&BTreeMap::from([("N".into(), "2".into())]));
        assert_eq!(
            whole.replace(&format!("{}/", folder.path().display()).replace('\\', "/"), ""),
            "#define N 2\n#line 1 \"k.cl\"\n#line 1 \"a.h\"\n\n\n\n#line 2 \"k.cl\"\n\n#include \"none.h\"\nN\n"
        );
        assert_eq!(text.macros(), [("N".into(), "1".into())]);
        assert!(text.macro_option("tiles=2", "").is_err(), "a word of a comment is no macro");
    }
}
