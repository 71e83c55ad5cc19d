//! A file in C or one of its dialects, with the files of the user's own that it includes.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::{Header, has_word};

use crate::error::{Error, Result, invalid};
use crate::files;
use crate::runtime::{Declared, hash_of};

const MAX_BYTES: u64 = 4 << 20;
pub(super) const MAX_FILES: usize = 256;
const MAX_LOG_LINES: usize = 30;

pub(super) static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^\s*#\s*include\s*(["<])([^">]+)[">]"#));
static DEFINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*#\s*define\s+(\w+)(?:\s+(.*?))?\s*$"));
pub static COMMENT_OR_LITERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"//[^\n]*|(?s:/\*.*?\*/)|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.[^'\n]*)'"#));

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the program's own patterns are valid")
}

/// A space, and as many line breaks as were matched.
pub fn line_breaks(found: &Captures) -> String {
    format!(" {}", "\n".repeat(found[0].matches('\n').count()))
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CFile {
    /// As messages name it.
    pub path: String,
    /// The same file from any working folder.
    pub(super) absolute: PathBuf,
    pub text: String,
    /// Which of the files each of its `#include` lines names, by the line's index.
    pub(super) includes: Vec<(usize, usize)>,
}

impl CFile {
    fn new(path: &Path, text: String, includes: Vec<(usize, usize)>) -> Self {
        let absolute = std::path::absolute(path).unwrap_or(path.into());
        Self { path: path.display().to_string(), absolute, text, includes }
    }

    /// Without comments and strings, and with every line where it was.
    pub fn code(&self) -> String {
        COMMENT_OR_LITERAL.replace_all(&self.text, line_breaks).into_owned()
    }

    pub(super) fn without_comments(&self) -> String {
        let kept =
            |found: &Captures| if found[0].starts_with('/') { line_breaks(found) } else { found[0].into() };
        COMMENT_OR_LITERAL.replace_all(&self.text, kept).into_owned()
    }
}

/// The file itself comes first.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CText {
    pub files: Vec<CFile>,
}

impl CText {
    pub fn of(path: &str, text: &str) -> Self {
        Self { files: vec![CFile::new(path.as_ref(), text.into(), Vec::new())] }
    }

    /// The file without those that it includes.
    pub fn read_alone(path: &Path) -> Result<Self> {
        Ok(Self::of(&path.display().to_string(), &Self::read_one(path)?))
    }

    /// A compiler takes any bytes in a comment, and old headers have their authors' names in Latin-1.
    pub(super) fn read_one(path: &Path) -> Result<String> {
        let bytes = files::read(path, MAX_BYTES)?;
        if bytes.contains(&0) {
            return Err(Error::reading(path, "it is not UTF-8 text; save it as UTF-8"));
        }
        Ok(files::tidied(&String::from_utf8_lossy(&bytes)).replace('\r', "\n"))
    }

    /// An include that does not lie beside its includer is left for the compiler to find.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_through(path, &[], &["kernelscope.h"])
    }

    /// The same with the includes that lie in these `folders`, but for the headers that are `provided`.
    pub fn read_through(path: &Path, folders: &[PathBuf], provided: &[&str]) -> Result<Self> {
        let mut all = Self { files: Vec::new() };
        let mut paths = vec![(path.to_owned(), path.canonicalize().ok())];
        while let Some((path, _)) = paths.get(all.files.len()).cloned() {
            let text = Self::read_one(&path)?;
            if paths.len() > MAX_FILES {
                return Err(Error::reading(&path, format!("source may have {MAX_FILES} files")));
            }
            let mut includes = Vec::new();
            for (line, found) in
                text.lines().enumerate().filter_map(|(at, line)| Some((at, INCLUDE.captures(line)?)))
            {
                let beside = (&found[1] == "\"").then(|| path.with_file_name(""));
                let mut places = beside.iter().chain(folders).map(|folder| folder.join(&found[2]));
                if let Some(included) = places.find(|file| file.is_file() && !provided.contains(&&found[2])) {
                    let real = included.canonicalize().ok();
                    let index = paths.iter().position(|(_, known)| *known == real).unwrap_or(paths.len());
                    if index == paths.len() {
                        paths.push((included, real));
                    }
                    includes.push((line, index));
                }
            }
            all.files.push(CFile::new(&path, text, includes));
        }
        Ok(all)
    }

    pub fn main(&self) -> &CFile {
        &self.files[0]
    }

    pub fn folder(&self) -> PathBuf {
        self.main().absolute.with_file_name("")
    }

    pub(super) fn hash(&self) -> String {
        hash_of(self.files.iter().map(|file| &file.text[..]).collect::<String>().as_bytes())
    }

    /// All of its files, without comments and strings.
    pub fn code(&self) -> String {
        self.files.iter().map(|file| file.code() + "\n").collect()
    }

    pub fn declared(&self, header: &Header, extension: Option<&'static str>) -> Declared {
        Declared {
            summary: header.summary.clone(),
            fidelity: header.fidelity,
            bound: header.bound.clone().unwrap_or_default(),
            source: self.main().text.clone().into(),
            fork_extension: extension,
            hash: self.hash(),
            tunables: header.tunables.clone(),
            dependencies: self.files[1..].iter().map(|file| file.absolute.clone()).collect(),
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
            name.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') && has_word(&code, name)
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

    /// The start of what a compiler said. The rest mostly follows from it.
    pub fn abridged(log: &str) -> String {
        let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        let first_error = lines.iter().position(|line| line.contains("error")).unwrap_or(0);
        let shown = &lines[first_error.saturating_sub(2)..];
        let more = (shown.len() > MAX_LOG_LINES).then_some("…");
        shown.iter().take(MAX_LOG_LINES).copied().chain(more).collect::<Vec<_>>().join("\n")
    }
}
