//! Hands a text and its headers to a compiler.
//!
//! The compiler does the including, so guards, `#pragma once` and `#if` mean what they always do. It reads the
//! headers where they lie, unless one must differ from its file: a version stays the same while its files are edited,
//! and an option such as `@TILE=8` takes the place of a `#define` in any of them. It is then given copies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::{Captures, NoExpand, Regex};

use super::c_text::{INCLUDE, MAX_FILES};
use super::{CFile, CText, pattern};
use crate::error::Result;
use crate::{files, project};

static ANY_INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^\s*#\s*include\s*["<]([^">\n]+)[">]"#));

static DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^([ \t]*#[ \t]*(?:define|undef)[ \t]+)(\w+)"));

/// Renames these `macros` wherever the text defines or undefines them. Such a line may go on, so it is not removed.
pub fn without_definitions(text: &str, macros: &BTreeMap<String, String>) -> String {
    let renamed = |found: &Captures| {
        let prefix = if macros.contains_key(&found[2]) { "kernelscope_replaced_" } else { "" };
        format!("{}{prefix}{}", &found[1], &found[2])
    };
    DEFINITION.replace_all(text, renamed).into_owned()
}

/// As C has it in a directive.
pub fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', "/").replace(['"', '\n'], "?"))
}

/// Where a project usually keeps the headers that it includes in angle brackets.
const USUAL_FOLDERS: [&str; 4] = ["include", "inc", "Common", "common"];

/// The folders that hold what a file includes and does not have beside it. They are looked for around the
/// file's own folder and those above it, up to the top of its repository, or three levels without one.
pub fn likely_include_folders(path: &Path) -> Result<Vec<PathBuf>> {
    let own = project::folder_of(path);
    let levels =
        project::repository_of(&own).map_or(3, |top| own.components().count() - top.components().count());
    let mut near = Vec::new();
    for above in own.ancestors().take(levels + 1).filter(|folder| folder.parent().is_some()) {
        let mut inside: Vec<_> =
            above.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        inside.sort();
        near.extend([above.into()].into_iter().chain(inside).filter(|folder: &PathBuf| folder.is_dir()));
    }
    let is_usual = |folder: &PathBuf| USUAL_FOLDERS.contains(&&files::file_name(folder)[..]);
    let mut folders = Vec::new();
    loop {
        let text = CText::read_through(path, &folders, &[])?;
        let unfound = text.files.iter().flat_map(|file| {
            let lines = file.text.lines().enumerate();
            lines.filter(|(at, _)| file.includes.iter().all(|(line, _)| line != at))
        });
        let next = unfound.filter_map(|(_, line)| INCLUDE.captures(line)).find_map(|found| {
            let holders = near.iter().filter(|folder| folder.join(&found[2]).is_file());
            holders
                .filter(|folder| &found[1] == "\"" || is_usual(folder))
                .min_by_key(|folder| !is_usual(folder))
        });
        match next {
            Some(folder) if !folders.contains(folder) => folders.push(folder.clone()),
            _ => return Ok(folders),
        }
    }
}

impl CText {
    /// Writes any copies into `folder`, and returns the main file's text, which defines these
    /// `macros`. Each file goes through `adapt`. Every line keeps its number, and its file's name, in messages.
    pub fn write_out(
        &self,
        macros: &BTreeMap<String, String>,
        folder: &Path,
        adapt: &dyn Fn(&str) -> String,
    ) -> Result<String> {
        let rewritten = |file: &CFile| without_definitions(&adapt(&file.text), macros);
        let is_as_saved = |file: &CFile| Self::read_one(&file.absolute) == Ok(rewritten(file));
        let needs_copies = !self.files[1..].iter().all(is_as_saved);
        let path_of = |index: usize| {
            if needs_copies {
                folder.join(format!("included-{index}.h"))
            } else {
                self.files[index].absolute.clone()
            }
        };
        // A driver's cache may go by the main text alone, so that names the version of its headers.
        let mut main_text = format!("// {}\n", self.hash());
        main_text.extend(macros.iter().map(|(name, value)| format!("#define {name} {value}\n")));
        for (index, file) in self.files.iter().enumerate() {
            let mut text = format!("#line 1 {}\n", quoted(&file.path));
            for (at, line) in rewritten(file).lines().enumerate() {
                if let Some(&(_, other)) = file.includes.iter().find(|(including, _)| *including == at) {
                    let directive = format!("#include {}", quoted(&path_of(other).display().to_string()));
                    text += &INCLUDE.replace(line, NoExpand(&directive));
                } else {
                    text += line;
                }
                text.push('\n');
            }
            if needs_copies {
                files::write(&path_of(index), text.as_bytes())?;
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
        let read: Vec<_> = self.files.iter().map(|file| files::real_path(&file.absolute)).collect();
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
