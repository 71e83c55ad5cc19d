//! The few lines of a variant's source that set it apart.

const MOST_LINES: usize = 3;

/// For each line of `wanted`, the next line of `source` that holds it.
pub fn quoted<'a>(source: &'a str, wanted: &str) -> Vec<&'a str> {
    let mut lines = source.lines();
    wanted.lines().filter_map(|part| lines.find(|line| line.contains(part))).map(str::trim).collect()
}

/// The lines of code in `source` that `other` lacks. The list is empty if there are too many to quote.
pub fn differing<'a>(source: &'a str, other: &str) -> Vec<&'a str> {
    let others: std::collections::HashSet<_> = other.lines().map(str::trim).collect();
    let is_code = |line: &&str| {
        *line != "*" && !["//", "/*", "* ", "*/", "# "].iter().any(|start| line.starts_with(start))
    };
    let unique: Vec<_> =
        source.lines().map(str::trim).filter(is_code).filter(|line| !others.contains(line)).collect();
    if unique.len() <= MOST_LINES { unique } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_small_difference_is_quoted() {
        assert_eq!(differing("/*\n * Adds.\n */\n*out = a + b;", ""), ["*out = a + b;"]);
        assert_eq!(differing("// new\nlet a = 1;\n  let b = 3;", "let a = 1;\nlet b = 2;"), ["let b = 3;"]);
        assert!(differing("a\nb\nc\nd", "e").is_empty());
        assert_eq!(quoted("x = 1\n  y = x\nx = 2", "y =\nx ="), ["y = x", "x = 2"]);
    }
}
