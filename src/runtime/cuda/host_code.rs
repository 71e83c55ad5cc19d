//! Takes the host's functions out of a `.cu` file, since NVRTC compiles only the device's.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use crate::runtime::launch::{COMMENT_OR_LITERAL, pattern};

static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t]*#(?:[^\n]*\\\n)*[^\n]*"));
static OPENS_A_SCOPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:(?:inline\s+)?namespace\b[^;]*|extern\s*)$"));
/// A type and a name, and then the brackets of the arguments.
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\s*(?:template\s*<[^()]*>)?[^=()]*[\w>][\s*&]+[\w:]+\s*\((?s:.*)\)\s*(?:const|noexcept)?\s*$")
});
/// What gives away a type, a variable or a `using` as the host's.
static HOST_ONLY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bcuda[A-Z]\w*\s*(?:<[^<>;]*>\s*)?\(|\b(?:cuda(?:Array|MipmappedArray|Stream|Event)(?:_t)?|cudaGraphicsResource|StopWatchInterface)\b|\bstd::(?:vector|string|chrono|cout|cerr|endl|mt19937)\b",
    )
});
const NOT_THE_HOSTS: [&str; 9] = [
    "__device__",
    "__global__",
    "__constant__",
    "constexpr",
    "typedef",
    "using",
    "alignas",
    "__align__",
    "__attribute__",
];

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// Spaces for each of its bytes, but for its line breaks.
fn blank(found: &Captures) -> String {
    found[0].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
}

/// As for nvcc, a function is the host's unless it says otherwise. Every line stays where it was.
/// `all_files` has the whole program, in which a macro may stand for `__device__`.
pub fn without_host_functions(text: &str, all_files: &str) -> String {
    let uncommented = COMMENT_OR_LITERAL.replace_all(text, blank);
    let program = COMMENT_OR_LITERAL.replace_all(all_files, blank);
    let mut marks = NOT_THE_HOSTS.to_vec();
    for directive in DIRECTIVE.find_iter(&program) {
        if let ["define", name, ref meaning @ ..] = words(directive.as_str()).collect::<Vec<_>>()[..]
            && meaning.iter().any(|word| marks.contains(word))
        {
            marks.push(name);
        }
    }
    let code = DIRECTIVE.replace_all(&uncommented, blank);
    let mut kept = text.as_bytes().to_vec();
    for (head, whole) in declarations(&code) {
        // A file may be included inside a function, and then has statements that look like declarations.
        let is_statement = matches!(words(head).next(), Some("return" | "else"));
        let is_function =
            FUNCTION.is_match(head) && !is_statement && !words(head).any(|word| marks.contains(&word));
        let has_device_code = words(&code[whole.clone()])
            .any(|word| marks.contains(&word) && !["using", "typedef"].contains(&word));
        if is_function || (HOST_ONLY.is_match(&code[whole.clone()]) && !has_device_code) {
            let is_directive = |at: usize| uncommented.as_bytes()[at] != code.as_bytes()[at];
            let mut is_in_directive = false;
            for at in whole {
                is_in_directive = kept[at] != b'\n' && (is_in_directive || is_directive(at));
                if !is_in_directive && kept[at] != b'\n' {
                    kept[at] = b' ';
                }
            }
        }
    }
    String::from_utf8_lossy(&kept).into_owned()
}

/// Each declaration outside any function or type: what comes before its body, and where all of it lies.
fn declarations(code: &str) -> Vec<(&str, Range<usize>)> {
    let mut all = Vec::new();
    let (mut start, mut body, mut depth) = (0, None, 0usize);
    for (at, letter) in code.match_indices(['{', '}', ';', '(', ')']) {
        match letter {
            "{" if depth == 0 && OPENS_A_SCOPE.is_match(&code[start..at]) => start = at + 1,
            "{" | "(" => {
                body = body.or((letter == "{" && depth == 0).then_some(at));
                depth += 1;
            }
            _ => {
                depth = depth.saturating_sub(usize::from(letter != ";"));
                if depth == 0 && letter != ")" {
                    let head = &code[start..body.take().unwrap_or(at)];
                    all.push((head, start + head.len() - head.trim_start().len()..at + 1));
                    start = at + 1;
                }
            }
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_hosts_functions_go_and_no_line_moves() {
        let device = [
            "#define HD __host__ \\\n __device__",
            "namespace detail { HD inline int twice(int x) { return 2 * x; }",
            "} struct Pair { int a, b; }; constexpr int n() { return 3; } const int N = twice(2);",
            "extern \"C\" { __global__ void k(float* out) { out[0] = '}'; } }",
            "#ifdef VERBOSE",
            "#endif",
        ];
        let text = format!(
            "{}\n{}\nvoid launch(float* out, cudaStream_t s);\n{}\n{}\nint main() {{ puts(\"é {{\"); // }}\n{}\n k<<<1, 1>>>(0);\n{}\n}}",
            device[0], device[1], device[2], device[3], device[4], device[5]
        );
        let kept = without_host_functions(&text, &text);
        assert_eq!(kept.lines().count(), text.lines().count());
        let lines: Vec<_> = kept.lines().filter(|line| !line.trim().is_empty()).collect();
        assert_eq!(lines.join("\n"), device.join("\n"));
    }
}
