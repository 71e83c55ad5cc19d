//! Reads the names and arguments of OpenCL and CUDA kernels from their text.
//!
//! This is no C parser. Regular expressions find the kernels in code whose comments and attributes have been
//! removed. An argument's type is then split into words, and macros and typedefs among them are expanded.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::data::DType;
use crate::runtime::launch::{CText, line_breaks, pattern};

static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:__attribute__|__launch_bounds__|__cluster_dims__)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)",
    )
});
static KERNEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:__kernel|kernel|__global__)\s+(?:\w+\s+)*?(\w+)\s*\(([^(){};]*)\)\s*\{"));
static TYPEDEF: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\btypedef\s+([\w\s*:]+?)\s*\b(\w+)\s*;|\busing\s+(\w+)\s*=\s*([\w\s*:]+);"));

const QUALIFIERS: [&str; 13] = [
    "const",
    "constant",
    "global",
    "local",
    "private",
    "restrict",
    "volatile",
    "read_only",
    "write_only",
    "read_write",
    "grid_constant",
    "struct",
    "std",
];

fn without_attributes(code: &str) -> String {
    ATTRIBUTE.replace_all(code, line_breaks).into_owned()
}

/// All of `code` but the kernels that are not called `name`.
pub fn without_other_kernels(code: &str, name: &str) -> String {
    let code = without_attributes(code);
    let mut kept = String::new();
    let mut from = 0;
    let others = KERNEL.captures_iter(&code).filter(|found| &found[1] != name);
    for other in others.filter_map(|found| found.get(0)) {
        let mut depth = 1;
        let is_last_brace = |letter| {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            depth == 0
        };
        kept += code.get(from..other.start()).unwrap_or_default();
        from = code[other.end()..].find(is_last_brace).map_or(code.len(), |at| other.end() + at);
    }
    kept + &code[from..]
}

/// One of C's numbers, or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub is_float: bool,
    pub is_signed: bool,
    pub bytes: usize,
    pub lanes: usize,
}

impl Number {
    fn parse(words: &[&str]) -> Option<Self> {
        let (unsigned, words): (Vec<&str>, Vec<&str>) = words.iter().partition(|word| **word == "unsigned");
        let name = match words[..] {
            [] if !unsigned.is_empty() => "int",
            ["long", "long"] | ["long", "long", "int"] => "longlong",
            [name] | [name, "int"] | ["signed", name] => name.trim_start_matches("atomic_"),
            _ => return None,
        };
        let (stem, lanes) = match name.strip_suffix("_t") {
            Some(stem) => (stem, 1),
            None => {
                let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
                (stem, name[stem.len()..].parse().unwrap_or(1))
            }
        };
        let bytes = match stem.strip_prefix('u').unwrap_or(stem) {
            "char" | "int8" | "bool" => 1,
            "short" | "int16" | "half" => 2,
            "int" | "int32" | "float" => 4,
            "long" | "longlong" | "int64" | "size" | "ptrdiff" | "double" => 8,
            _ => return None,
        };
        let is_signed = unsigned.is_empty() && !stem.starts_with('u') && stem != "size";
        let is_float = ["half", "float", "double"].contains(&stem);
        (lanes <= 16).then_some(Self { is_float, is_signed, bytes, lanes })
    }

    /// The element type of an array that is nearest to this number.
    pub fn dtype(self) -> DType {
        match (self.is_float, self.bytes) {
            (true, 2) => DType::F16,
            (true, _) => DType::F32,
            (false, 1) => DType::U8,
            (false, 2) => DType::U16,
            _ if self.is_signed => DType::I32,
            _ => DType::U32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Pointer,
    /// OpenCL's pointer to the memory that a group's threads share.
    Local,
    /// An OpenCL image, or a CUDA surface.
    Image,
    /// CUDA's image and sampler in one.
    Texture,
    Sampler,
    Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub name: String,
    pub form: Form,
    /// Its type as it was written, without qualifiers.
    pub type_name: String,
    /// The type that the argument has or points to, if that is a number.
    pub number: Option<Number>,
    pub may_write: bool,
}

/// The other names that a text gives to types.
#[derive(Default)]
pub struct Aliases(BTreeMap<String, Option<String>>);

impl Aliases {
    /// A name with several meanings depends on the preprocessor, and stays unknown unless `set` has it.
    pub fn of(text: &CText, set: &BTreeMap<String, String>) -> Self {
        let code = text.code();
        let typedefs = TYPEDEF.captures_iter(&code).map(|found| {
            let part = |typedef, using| {
                found.get(typedef).or(found.get(using)).map_or("", |part| part.as_str()).into()
            };
            (part(2, 3), part(1, 4))
        });
        let mut aliases = BTreeMap::new();
        for (name, meaning) in text.macros().into_iter().chain(typedefs) {
            let known = aliases.entry(name).or_insert(Some(meaning.clone()));
            known.take_if(|known| *known != meaning);
        }
        aliases.extend(set.iter().map(|(name, meaning)| (name.clone(), Some(meaning.clone()))));
        Self(aliases)
    }

    /// Expands the aliases among `words`. Depth and length are limited, since a macro may refer to itself.
    pub fn resolved(&self, words: Vec<String>) -> Vec<String> {
        const DEPTH: usize = 4;
        (0..DEPTH).fold(words, |words, _| {
            let meaning = |word: String| self.0.get(&word).cloned().flatten().unwrap_or(word);
            words.into_iter().take(32).flat_map(|word| words_of(&meaning(word))).collect()
        })
    }
}

fn words_of(text: &str) -> Vec<String> {
    text.replace('*', " * ").replace("::", " ").split_whitespace().map(Into::into).collect()
}

impl Argument {
    pub fn parse(declaration: &str, aliases: &Aliases) -> Option<Self> {
        let declaration = declaration.split('=').next()?;
        let mut words = words_of(declaration.split('[').next()?);
        let name = words.pop()?;
        if words.is_empty() {
            return None;
        }
        // An array argument is a pointer.
        if declaration.contains('[') {
            words.push("*".into());
        }
        let words = aliases.resolved(words);
        let words: Vec<&str> = words.iter().map(|word| word.trim_matches('_')).collect();
        // What follows the star qualifies the pointer itself.
        let star = words.iter().position(|word| *word == "*");
        let (qualifiers, base): (Vec<&str>, Vec<&str>) =
            words[..star.unwrap_or(words.len())].iter().partition(|word| QUALIFIERS.contains(word));
        let is = |qualifier| qualifiers.contains(&qualifier);
        let (form, may_write) = match base[..] {
            _ if star.is_some() && is("local") => (Form::Local, false),
            _ if star.is_some() => (Form::Pointer, !is("const") && !is("constant")),
            ["image2d_t"] => (Form::Image, is("write_only") || is("read_write")),
            ["cudaSurfaceObject_t" | "CUsurfObject"] => (Form::Image, true),
            ["cudaTextureObject_t" | "CUtexObject"] => (Form::Texture, false),
            ["sampler_t"] => (Form::Sampler, false),
            _ => (Form::Value, false),
        };
        Some(Self { name, form, type_name: base.join(" "), number: Number::parse(&base), may_write })
    }

    pub fn is_array(&self) -> bool {
        matches!(self.form, Form::Pointer | Form::Image | Form::Texture)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub name: String,
    /// Its file and line, where those are known.
    pub place: Option<String>,
    /// The declaration of each argument, as it was written.
    pub declarations: Vec<String>,
    pub required_group: Option<[usize; 3]>,
}

impl Signature {
    /// Finds every kernel in the text. Of two kernels with one name, only the first is kept.
    pub fn all_in(text: &CText) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for file in &text.files {
            let code = without_attributes(&file.code());
            for found in KERNEL.captures_iter(&code) {
                if all.iter().any(|known| known.name == found[1]) {
                    continue;
                }
                let line = code[..found.get(1).map_or(0, |name| name.start())].matches('\n').count() + 1;
                let written = found[2].split(',').map(str::trim).filter(|text| !["", "void"].contains(text));
                let declarations = written.map(Into::into).collect();
                let place = Some(format!("{}:{line}", file.path));
                all.push(Self { name: found[1].into(), place, declarations, required_group: None });
            }
        }
        all
    }

    /// An argument without a name is called `_`.
    pub fn arguments(&self, aliases: &Aliases) -> Vec<Argument> {
        let parse = |text: &String| {
            Argument::parse(text, aliases).or_else(|| Argument::parse(&format!("{text} _"), aliases))
        };
        self.declarations.iter().filter_map(parse).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<(String, Vec<Argument>)> {
        let text = CText::of("k", text);
        let aliases = Aliases::of(&text, &BTreeMap::new());
        let all = Signature::all_in(&text).into_iter();
        all.map(|kernel| {
            (format!("{} {}", kernel.place.as_ref().unwrap(), kernel.name), kernel.arguments(&aliases))
        })
        .collect()
    }

    #[test]
    fn kernels_are_found_however_they_are_dressed() {
        let found = read(
            "/* __kernel void no(int a) {}\n */ __kernel __attribute__((reqd_work_group_size(8, 8, 1)))\nvoid a(void) {}
            extern \"C\" __global__ void __launch_bounds__(2 * (N), 1) b(int x);
            template <int N> void __global__ c(int x // the, last)\n) {}",
        );
        let names: Vec<_> = found.iter().map(|(name, arguments)| (&name[..], arguments.len())).collect();
        assert_eq!(names, [("k:3 a", 0), ("k:5 c", 1)]);
    }

    #[test]
    fn arguments_show_their_types_through_qualifiers_and_aliases() {
        let text = "#define IN const float* __restrict__\ntypedef unsigned short Texel;\nusing Index = std::uint32_t;
            #ifdef WIDE\ntypedef double real;\n#else\ntypedef float real;\n#endif
            __global__ void k(IN a, Texel *const b, Index c, unsigned long long d, uchar4 e[], real* f, __local int2*g) {}";
        let gist = |argument: &Argument| {
            let number = argument.number.map(|number| (number.bytes, number.lanes, number.is_signed));
            (argument.form, argument.may_write, number)
        };
        let seen: Vec<_> = read(text)[0].1.iter().map(gist).collect();
        assert_eq!(
            seen,
            [
                (Form::Pointer, false, Some((4, 1, true))),
                (Form::Pointer, true, Some((2, 1, false))),
                (Form::Value, false, Some((4, 1, false))),
                (Form::Value, false, Some((8, 1, false))),
                (Form::Pointer, true, Some((1, 4, false))),
                (Form::Pointer, true, None),
                (Form::Local, false, Some((4, 2, true))),
            ]
        );
    }
}
