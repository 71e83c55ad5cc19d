//! Hands a text and its headers to a compiler.
//!
//! The compiler does the including, so guards, `#pragma once` and `#if` mean what they always do. It is given
//! copies of the files, for two reasons: a version must stay the same whatever happens to its files, and an
//! option such as `@TILE=8` must take the place of a `#define` in any of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::{NoExpand, Regex};

use super::c_text::{DEFINE, INCLUDE, MAX_FILES};
use super::{CText, pattern};
use crate::error::Result;
use crate::files;

static ANY_INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^\s*#\s*include\s*["<]([^">\n]+)[">]"#));

/// As C has it in a directive.
fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', "/").replace(['"', '\n'], "?"))
}

impl CText {
    /// Writes the files that are included into `folder`, and returns the main file's text, which defines these
    /// `macros`. Each file goes through `adapt`. Every line keeps its number, and its file's name, in messages.
    pub fn write_out(
        &self,
        macros: &BTreeMap<String, String>,
        folder: &Path,
        adapt: &dyn Fn(&str) -> String,
    ) -> Result<String> {
        let copy_of = |index: usize| folder.join(format!("included-{index}.h"));
        let mut main_text: String =
            macros.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
        for (index, file) in self.files.iter().enumerate() {
            let mut text = format!("#line 1 {}\n", quoted(&file.path));
            for (at, line) in adapt(&file.text).lines().enumerate() {
                if let Some(&(_, other)) = file.includes.iter().find(|(including, _)| *including == at) {
                    let directive = format!("#include {}", quoted(&copy_of(other).display().to_string()));
                    text += &INCLUDE.replace(line, NoExpand(&directive));
                } else if !DEFINE.captures(line).is_some_and(|found| macros.contains_key(&found[1])) {
                    text += line;
                }
                text.push('\n');
            }
            if self.files.len() > 1 {
                files::write(&copy_of(index), text.as_bytes())?;
            }
            if index == 0 {
                main_text += &text;
            }
        }
        Ok(main_text)
    }

    /// Every other file that its `#include` lines could name, through the `-I` folders of `flags`.
    /// A device's compiler does not tell which it has read.
    pub fn on_the_include_path(&self, flags: &[String]) -> Vec<PathBuf> {
        let joined = flags.join("\0").replace("-I\0", "-I");
        let named = joined
            .split('\0')
            .filter_map(|flag| flag.strip_prefix("-I").or(flag.strip_prefix("--include-path=")));
        let folders: Vec<_> = named.map(|folder| self.folder().join(folder)).collect();
        let read: Vec<_> = self.files.iter().map(|file| files::real_path(Path::new(&file.path))).collect();
        let mut found = read.clone();
        let mut next = 0;
        while next < found.len().min(16 * MAX_FILES) {
            let text = std::fs::read(&found[next]).unwrap_or_default();
            let beside = found[next].with_file_name("");
            for include in ANY_INCLUDE.captures_iter(&String::from_utf8_lossy(&text)) {
                let mut places = [&beside].into_iter().chain(&folders).map(|folder| folder.join(&include[1]));
                let file = places.find(|file| file.is_file()).map(|file| files::real_path(&file));
                found.extend(file.filter(|file| !found.contains(file)));
            }
            next += 1;
        }
        found.split_off(read.len())
    }
}
