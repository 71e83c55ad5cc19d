//! What a kernel's body shows of how it wants to be launched.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::constants::{self, Constant};
use super::signature::Aliases;
use crate::runtime::launch::pattern;

static AXIS: LazyLock<Regex> = LazyLock::new(|| pattern(r"get_(?:global|group)_id\s*\(\s*(\w*)"));
static SECOND_AXIS: LazyLock<Regex> = LazyLock::new(|| pattern(r"get_global_linear_id|blockIdx\s*\.\s*y"));
static TEXEL_ACCESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b((?:read|write)_image(?:f|h|i|ui)|tex2D\w*\s*<[^<>()]*>)\s*\(\s*(\w+)"));
static SHARED_ARRAY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bextern\s+__shared__\s[^;\[]*?\b(\w+)\s*\[\s*\]"));
static ATOMIC: LazyLock<Regex> = LazyLock::new(|| pattern(r"\batom(?:ic)?\w*\s*\(\s*&?\s*(\w+)"));

/// A kernel's code, with its comments removed.
pub struct Usage(pub String);

impl Usage {
    /// Whether the kernel takes its position as one index.
    pub fn is_flat(&self, aliases: &Aliases) -> bool {
        let is_first =
            |axis: &str| aliases.resolved(vec![axis.into()]).concat().trim_end_matches(['u', 'U']) == "0";
        !SECOND_AXIS.is_match(&self.0) && AXIS.captures_iter(&self.0).all(|found| is_first(&found[1]))
    }

    /// The `__constant__` variables that the kernel reads, and that the text gives no value.
    pub fn unset_constants(&self) -> impl Iterator<Item = Constant> {
        constants::unset_in(&self.0)
            .filter(|constant| self.words().filter(|word| *word == constant.name).count() > 1)
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.0.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
    }

    /// Whether the image of this name is read or written as floats. One that is only handed on to
    /// other functions goes the way of all the file's images, or as floats if those differ.
    pub fn takes_floats(&self, name: &str) -> bool {
        let accesses = TEXEL_ACCESS
            .captures_iter(&self.0)
            .map(|found| (&found[2] == name, found[1].ends_with(['f', 'h']) || found[1].contains("float")));
        let (named, others): (Vec<_>, Vec<_>) = accesses.partition(|&(is_named, _)| is_named);
        let telling = if named.is_empty() { others } else { named };
        telling.is_empty() || telling.iter().any(|&(_, is_float)| is_float)
    }

    /// The names of its `extern __shared__` arrays.
    pub fn shared_arrays(&self) -> impl Iterator<Item = &str> {
        SHARED_ARRAY.captures_iter(&self.0).filter_map(|found| Some(found.get(1)?.as_str()))
    }

    /// Whether the kernel does an atomic operation on the array of this name.
    pub fn counts_into(&self, name: &str) -> bool {
        ATOMIC.captures_iter(&self.0).any(|found| &found[1] == name)
    }

    pub fn has_branches(&self) -> bool {
        self.words().any(|word| word == "if")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_image_is_taken_as_the_calls_on_it_take_it() {
        let both =
            Usage("read_imageui(a, s, p); write_imagef( b, p, v); tex2Dgather<uchar4>(c, x, y)".into());
        assert_eq!(["a", "b", "c", "other"].map(|name| both.takes_floats(name)), [false, true, false, true]);
        assert!(!Usage("tex2D<unsigned short>(texture, x, y)".into()).takes_floats("image"));
    }
}
