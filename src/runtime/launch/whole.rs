//! A text with its headers in the place of its `#include` lines, for where a compiler cannot be left to include them.

use std::path::{Path, PathBuf};

use super::c_text::INCLUDE;
use super::{CText, quoted};
use crate::error::Error;
use crate::files;
use crate::runtime::Surroundings;

/// Guards are not followed, so a header may come many times. Those past this size are left to the compiler.
const MOST_BYTES: usize = 4 << 20;
const MOST_LEVELS: usize = 32;

#[derive(Default)]
pub struct Whole {
    /// Every line keeps its number, and its file's name, in messages.
    pub text: String,
    /// Each once, with its text.
    pub headers: Vec<(PathBuf, String)>,
    /// Why a header that is there may not be read.
    pub refusal: Option<Error>,
}

impl Whole {
    /// A header that cannot be found or may not be read is left to the compiler, which may never come to it.
    pub fn of(path: &Path, text: &str, surroundings: &Surroundings) -> Self {
        let mut whole = Self::default();
        whole.add(path, text, surroundings, &mut vec![files::real_path(path)]);
        whole
    }

    /// `open` has the files that are being included.
    fn add(&mut self, path: &Path, text: &str, surroundings: &Surroundings, open: &mut Vec<PathBuf>) {
        let beside = path.with_file_name("");
        let code = CText::of("", text).main().without_comments();
        for (index, (line, bare)) in text.lines().zip(code.lines().chain(std::iter::repeat(""))).enumerate() {
            let has_room = self.text.len() < MOST_BYTES && open.len() < MOST_LEVELS;
            let header = INCLUDE.captures(bare).filter(|_| has_room).and_then(|found| {
                let mut places = [&beside].into_iter().chain(&surroundings.build.include);
                let file =
                    places.find_map(|folder| Some(folder.join(&found[2])).filter(|file| file.is_file()))?;
                surroundings.admit(&file).map_err(|why| self.refusal = Some(why)).ok()?;
                Some((CText::read_one(&file).ok()?, files::real_path(&file), file))
            });
            let Some((own, real, file)) = header else {
                self.text += &format!("{line}\n");
                continue;
            };
            let place =
                |line: usize, file: &Path| format!("#line {line} {}\n", quoted(&file.display().to_string()));
            self.text += "// #include\n";
            if !open.contains(&real) {
                self.text += &place(1, &file);
                open.push(real.clone());
                self.add(&file, &own, surroundings, open);
                open.pop();
                self.text += &place(index + 2, path);
            }
            if self.headers.iter().all(|(known, _)| *known != real) {
                self.headers.push((real, own));
            }
        }
    }
}
