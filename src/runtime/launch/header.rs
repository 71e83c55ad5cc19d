//! Parses the `//!` lines at the top of a kernel's file, which say how to run it.
//!
//! Each line starts with a key, as in `//! pass main: width / 8`. People also write documentation after
//! `//!`, so `is_prose` decides which lines are meant as keys. Prose is skipped; a misspelt key is refused.

use std::ops::RangeInclusive;

use super::expression::MAX_BYTES;
use crate::compare::Fidelity;
use crate::error::{Error, Result, invalid};

const SHADER_KEYS: [&str; 9] =
    ["summary", "fidelity", "bound", "use", "scratch", "texture", "counter", "pass", "tune"];

/// A `key name: expression, expression` line.
#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub line: usize,
    pub name: String,
    pub sizes: Vec<String>,
    pub cleared: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    pub summary: String,
    pub fidelity: Option<Fidelity>,
    /// Which of the experiment's bounds an approximate variant is held to.
    pub bound: Option<String>,
    pub uses_common: bool,
    pub scratch: Vec<Declaration>,
    pub textures: Vec<Declaration>,
    /// The name of a buffer of two words, cleared before each run: the rows that the list needs, and
    /// the rows that were lost.
    pub counter: Option<String>,
    pub passes: Vec<Declaration>,
    pub tunables: Vec<(String, Vec<f64>)>,
    /// Each `group` line gives the size of a group for the passes below it. Its name has no meaning.
    pub groups: Vec<Declaration>,
    /// Flags for the compiler.
    pub flags: Vec<String>,
    /// Macros that are worked out from the job's constants.
    pub defines: Vec<Declaration>,
    pub filters: Vec<Declaration>,
}

impl Header {
    /// Parses a shader's header.
    pub fn parse(path: &str, text: &str) -> Result<Self> {
        Self::with_keys(&SHADER_KEYS, path, text)
    }

    /// Parses the header of a language that has these `keys`. A line that resembles none of them is a comment.
    pub fn with_keys(keys: &[&str], path: &str, text: &str) -> Result<Self> {
        let mut header = Self::default();
        for (number, line) in (1..).zip(text.lines()) {
            let entry = line.trim().strip_prefix("//!").unwrap_or_default().trim();
            if entry.is_empty() {
                continue;
            }
            let from_key = line.trim_start().trim_start_matches("//!").trim_start();
            let column = line.chars().count() - from_key.chars().count() + 1;
            let (key, value) = entry.split_once(char::is_whitespace).unwrap_or((entry, ""));
            let (key, value) = (key.trim_end_matches(':'), value.trim());
            if is_prose(keys, key, value) {
                continue;
            }
            let added = if keys.contains(&key) {
                header.add(number, key, value)
            } else {
                Err(Error::unknown("header key", key, keys))
            };
            added.map_err(|cause| invalid!("{path}:{number}:{column}: {cause}"))?;
        }
        Ok(header)
    }

    fn add(&mut self, line: usize, key: &str, value: &str) -> Result<()> {
        let declared = |counts, form| declaration(line, value, counts, form);
        match key {
            "summary" => self.summary = format!("{} {value}", self.summary).trim().into(),
            "fidelity" => self.fidelity = Some(value.parse()?),
            "bound" => self.bound = Some(value.into()),
            "use" if value == "common" => self.uses_common = true,
            "use" => return Err(Error::unknown("library", value, ["common"])),
            "counter" => self.counter = Some(value.into()),
            "scratch" => self.scratch.push(declared(1..=1, "scratch NAME: WORDS [cleared]")?),
            "texture" => self.textures.push(declared(2..=2, "texture NAME: WIDTH, HEIGHT")?),
            "pass" => self.passes.push(declared(1..=3, "pass ENTRY: GROUPS_X[, GROUPS_Y[, GROUPS_Z]]")?),
            "tune" => {
                let Declaration { name, sizes, .. } = declared(1..=32, "tune NAME: 8, 16, 32")?;
                let number = |text: &String| text.parse().ok().filter(|value: &f64| value.is_finite());
                let values =
                    sizes.iter().map(|text| number(text).ok_or_else(|| invalid!("`{text}` is no number")));
                self.tunables.push((name, values.collect::<Result<_>>()?));
            }
            "group" => {
                self.groups.push(declaration(line, &format!("group: {value}"), 1..=3, "group X[, Y[, Z]]")?)
            }
            "flags" => self.flags.extend(split_flags(value)?),
            "define" => self.defines.push(declared(1..=1, "define MACRO: EXPRESSION")?),
            "filter" => self.filters.push(declared(1..=1, "filter NAME: linear")?),
            _ => return Err(invalid!("`{key}` is no header key")),
        }
        Ok(())
    }
}

/// Whether a line is documentation. It is not if its first `word` is a key or a near misspelling of one,
/// and the `rest` has the form that this key takes. A misspelt key must fit that form more closely.
fn is_prose(keys: &[&str], word: &str, rest: &str) -> bool {
    let is_slip = |key: &str| strsim::damerau_levenshtein(&word.to_lowercase(), key) <= 1 + key.len() / 7;
    let words = rest.split_whitespace().count();
    let has_form = |key: &str| match key {
        "summary" => !word.starts_with(char::is_uppercase),
        "flags" => {
            rest.starts_with('-') || (word == key && rest.split_whitespace().next().is_some_and(is_a_file))
        }
        "group" if word != key => rest.starts_with(|first: char| first.is_ascii_digit()) && is_a_list(rest),
        "group" => is_a_list(rest),
        "define" | "filter" => is_name_first(rest) && !word.starts_with(char::is_uppercase),
        "use" if word != key => rest == "common",
        "bound" | "counter" if word != key => words == 1 && !word.starts_with(char::is_uppercase),
        "fidelity" | "use" | "bound" | "counter" => words <= 1 || (word == key && words == 2),
        _ if word != key => Header::default().add(0, key, rest).is_ok() && is_name_first(rest),
        _ => is_name_first(rest) || words <= 2 || rest.contains(['/', '*']),
    };
    !keys.iter().any(|key| is_slip(key) && has_form(key))
}

fn is_a_file(word: &str) -> bool {
    std::path::Path::new(word).extension().is_some_and(|extension| !extension.is_empty())
}

/// Whether the text could be a list of expressions. In those, one word never directly follows another.
fn is_a_list(text: &str) -> bool {
    let words: Vec<&str> = text.split_whitespace().collect();
    let are_words =
        |pair: &[&str]| pair[0].ends_with(char::is_alphabetic) && pair[1].starts_with(char::is_alphabetic);
    !words.windows(2).any(are_words)
}

/// Splits the text into words as a shell would.
pub fn split_flags(text: &str) -> Result<Vec<String>> {
    shlex::split(text).ok_or_else(|| invalid!("a quote is left open in `{text}`"))
}

fn is_name_first(text: &str) -> bool {
    let is_name = |name: &str| name.starts_with(char::is_alphabetic) && !name.contains(char::is_whitespace);
    text.split_once(':').is_some_and(|(name, _)| is_name(name.trim()))
}

/// Parses `name: size, size`. `counts` is how many sizes it may have, and `form` is shown if it is refused.
fn declaration(line: usize, text: &str, counts: RangeInclusive<usize>, form: &str) -> Result<Declaration> {
    if text.len() > MAX_BYTES {
        return Err(invalid!("this line is too long; it may have {MAX_BYTES} bytes"));
    }
    // A C++ name may have pairs of colons in it.
    let colon = text.replace("::", "__").find(':');
    let (name, rest) = colon.map_or((text, ""), |at| (&text[..at], &text[at + 1..]));
    let (rest, cleared) = rest.strip_suffix(" cleared").map_or((rest, false), |rest| (rest, true));
    let mut depth = 0;
    let outer_comma = |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    };
    let sizes: Vec<String> = rest.split(outer_comma).map(|size| size.trim().into()).collect();
    if name.trim().is_empty() || !counts.contains(&sizes.len()) || sizes.iter().any(String::is_empty) {
        return Err(invalid!("write this line as `//! {form}`"));
    }
    Ok(Declaration { line, name: name.trim().into(), sizes, cleared })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn commas_inside_calls_do_not_split_sizes() {
        let header = Header::parse("a", "//! pass main: min(width, 4), 2\n//! scratch s: 9 cleared").unwrap();
        assert_eq!(header.passes[0].sizes, ["min(width, 4)", "2"]);
        assert_eq!((header.scratch[0].cleared, &header.scratch[0].sizes[0][..]), (true, "9"));
    }

    #[test]
    fn prose_is_a_comment_and_a_misspelt_key_is_not() {
        let parse = |line: &str| Header::parse("a", &format!("//! {line}"));
        for prose in [
            "A box sum.",
            "Uses shared memory",
            "use the sampler for this",
            "Pass 1: rows",
            "pass over the image twice",
            "Summary: a blur",
            "Note: slow",
            "# Examples",
        ] {
            assert_eq!(parse(prose), Ok(Header::default()), "{prose}");
        }
        for slip in [
            "pas main: width / 8",
            "Pass main: 1",
            "fidelty exact",
            "scrach s: 4",
            "uze common",
            "sumary A blur",
            "pass main width / 8",
        ] {
            assert!(parse(slip).is_err(), "{slip}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(1024))]
        #[test]
        fn a_refusal_always_has_its_place(entry in "(pass|tune|scratch|texture|use|\\PC{0,3})[ :,()a1é]{0,12}") {
            if let Err(refusal) = Header::parse("a.wgsl", &format!("\n//! {entry}")) {
                prop_assert!(refusal.to_string().starts_with("a.wgsl:2:"));
            }
        }
    }
}
