//! Which branches of a text's `#if`s are taken. Only its compiler knows, so that is given the text's
//! directives alone, with a symbol defined in each branch.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{CFile, CText, pattern};

static CONDITIONAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*#\s*(?:if|el|endif)"));
static PRAGMA: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*#\s*pragma\s+(\w+)"));

/// Such as `#pragma unroll`, which does not compile without its loop.
fn is_a_pragma_about_code(line: &str) -> bool {
    PRAGMA.captures(line).is_some_and(|found| !["once", "push_macro", "pop_macro"].contains(&&found[1]))
}

#[derive(Clone, Copy, PartialEq)]
enum Line {
    Code,
    Directive,
    /// With whether the directive ends on this line.
    Conditional(bool),
}

/// Each line without its comments, and what it is a part of.
fn lines_of(file: &CFile) -> Vec<(Line, String)> {
    let mut continued = None;
    let classify = |text: &str| {
        let goes_on = text.ends_with('\\');
        let line = match continued {
            Some(Line::Conditional(_)) => Line::Conditional(!goes_on),
            Some(Line::Directive) => Line::Directive,
            _ if CONDITIONAL.is_match(text) => Line::Conditional(!goes_on),
            _ if is_a_pragma_about_code(text) => Line::Code,
            _ if text.trim_start().starts_with('#') => Line::Directive,
            _ => Line::Code,
        };
        continued = goes_on.then_some(line);
        (line, text.to_owned())
    };
    file.without_comments().lines().map(classify).collect()
}

/// The symbol of the branch that begins at this line.
fn symbol(file: usize, line: usize) -> String {
    format!("kernelscope_branch_{file}_{line}_")
}

impl CText {
    /// Its directives, with what `define` makes of each branch's symbol. Nothing if it has no branches.
    pub fn probe(&self, define: fn(&str) -> String) -> Option<Self> {
        let mut has_branches = false;
        let mut probe = self.clone();
        // A file may be included more than once.
        let define_once = |name: String| {
            [format!("#ifndef {name}seen"), format!("#define {name}seen"), define(&name), "#endif".into()]
        };
        for (index, file) in probe.files.iter_mut().enumerate() {
            let mut lines = Vec::from(define_once(symbol(index, 0)));
            lines.push("#line 1".into());
            let mut moved = Vec::new();
            for (at, (line, text)) in lines_of(file).into_iter().enumerate() {
                moved.push(lines.len());
                lines.push(if line == Line::Code { String::new() } else { text });
                if line == Line::Conditional(true) {
                    has_branches = true;
                    lines.extend(define_once(symbol(index, at + 1)));
                    lines.push(format!("#line {}", at + 2));
                }
            }
            file.includes.iter_mut().for_each(|(at, _)| *at = moved.get(*at).copied().unwrap_or(usize::MAX));
            file.text = lines.join("\n");
        }
        has_branches.then_some(probe)
    }

    /// With empty lines for its conditionals, and for the branches whose symbols the `compiled` probe lacks.
    pub fn taken(&self, compiled: &[u8]) -> Self {
        let symbols = String::from_utf8_lossy(compiled);
        let mut taken = self.clone();
        for (index, file) in taken.files.iter_mut().enumerate() {
            let mut is_taken = symbols.contains(&symbol(index, 0));
            let mut text = String::new();
            for (at, ((line, _), original)) in lines_of(file).into_iter().zip(file.text.lines()).enumerate() {
                match line {
                    Line::Conditional(_) => is_taken = symbols.contains(&symbol(index, at + 1)),
                    _ if is_taken => text += original,
                    _ => {}
                }
                text.push('\n');
            }
            file.text = text;
        }
        taken
    }
}
