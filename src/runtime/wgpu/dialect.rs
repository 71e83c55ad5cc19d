//! Tells what kind of shader a text in GLSL or HLSL is, and makes of it what glslang takes. Every line keeps its number.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::glslang::Unit;
use crate::files;
use crate::runtime::launch::{COMMENT_OR_LITERAL, has_word, line_breaks, pattern};

static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t]*#[ \t]*version[ \t]+(\d+).*$"));
static COLOUR_OUTPUT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\s*(layout\s*\([^)]*\)\s*)?out\s+[\w\s]+;"));
/// An HLSL function after `[numthreads]`, and one whose result is a render target.
static COMPUTE_ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[\s*numthreads[^{]*?void\s+(\w+)"));
static PIXEL_ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(\w+)\s*\([^()]*\)\s*:\s*SV_Target"));

/// Vulkan has made a type of this function's name.
static OLD_SAMPLING: LazyLock<Regex> = LazyLock::new(|| pattern(r"\btexture2D[ \t]*\("));
static SAMPLERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"sampler2D[^;]*;"));
static INITIALISED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\buniform\s[\w\s\[\]]*?(\w+)\s*(?:\[\w*\])?\s*=([^;]*);"));
static CONSTRUCTOR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:float|u?int|bool|[iub]?vec\d|mat\d(?:x\d)?)\s*(?:\[\w*\])?\s*\("));

/// Drivers continue a line after a backslash in any version, and only Vulkan has made `sampler` a type.
pub const FOR_OLD_GLSL: &str =
    "#extension GL_ARB_shading_language_420pack : enable\n#define sampler ks_sampler";

fn without_comments(text: &str) -> String {
    COMMENT_OR_LITERAL.replace_all(text, line_breaks).into_owned()
}

pub fn is_mpv(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("//!HOOK"))
}

pub fn is_shadertoy(text: &str) -> bool {
    let code = without_comments(text);
    has_word(&code, "mainImage") && !has_word(&code, "main")
}

pub fn is_fragment(path: &Path, text: &str) -> bool {
    let code = without_comments(text);
    match files::extension(path).as_str() {
        "comp" => false,
        "glsl" => {
            !code.contains("local_size_") && (COLOUR_OUTPUT.is_match(&code) || code.contains("gl_Frag"))
        }
        _ => true,
    }
}

pub fn glsl(path: &Path, text: &str) -> Unit {
    let is_fragment = is_fragment(path, text);
    // Godot names the stage on a line of its own, and marks where its macros go on another.
    let mut text = text.replacen("#[compute]", "", 1).replacen("#VERSION_DEFINES", "", 1);
    if is_fragment && OLD_SAMPLING.is_match(&text) {
        if has_word(&SAMPLERS.find_iter(&text).map(|found| found.as_str()).collect::<String>(), "texture") {
            text = pattern(r"\btexture\b").replace_all(&text, "ks_texture").into_owned();
        }
        text = OLD_SAMPLING.replace_all(&text, "texture(").into_owned();
    }
    let found =
        VERSION.captures(&text).and_then(|found| Some((found.get(0)?.range(), found[1].parse().ok()?)));
    let (place, version) = found.map_or((0..0, None), |(place, version): (_, u32)| (place, Some(version)));
    let is_old = is_fragment && version.is_none_or(|version| version < 130) && text.contains("gl_FragColor");
    let mut head = match version {
        _ if is_old => "#version 330",
        None => "#version 450",
        // Vulkan takes ES from 3.1, and the desktop's from 1.40.
        Some(300) => "#version 310 es",
        Some(130) => "#version 140",
        Some(_) => &text[place.clone()],
    }
    .to_owned();
    if is_old {
        head += &format!("\n{FOR_OLD_GLSL}\n#define varying in\nout vec4 ks_colour;");
    }
    if text.contains("#include") && !text.contains("GL_GOOGLE_include_directive") {
        head += "\n#extension GL_GOOGLE_include_directive : enable";
    }
    if head.contains('\n') || version.is_none() {
        let line = text[..place.start].matches('\n').count() + 1;
        // Before 3.30, `#line` numbers itself and not the line after it.
        let is_own_number = !is_old && version.is_some_and(|version| version < 300);
        head += &format!("\n#line {}\n", line - usize::from(is_own_number));
    }
    text.replace_range(place, &head);
    if is_old {
        text = text.replace("gl_FragColor", "ks_colour");
    }
    Unit::glsl(text, is_fragment)
}

/// The terms that each loose uniform starts with, by its name. glslang drops them, since Vulkan has no such thing.
pub fn initial_values(text: &str) -> Vec<(String, Vec<String>)> {
    if !text.contains("uniform ") {
        return Vec::new();
    }
    let values = |found: regex_lite::Captures| {
        let bare = CONSTRUCTOR.replace_all(&found[2], "").replace("true", "1").replace("false", "0");
        let bare = if bare.contains('(') { bare } else { bare.replace([')', '{', '}'], "") };
        (found[1].to_owned(), bare.split(',').map(|term| term.trim().to_owned()).collect())
    };
    INITIALISED.captures_iter(&without_comments(text)).map(values).collect()
}

/// The entry point is the one that is `named`, or else the first that is marked as one in the `whole` text,
/// which has its includes in it.
pub fn hlsl(text: &str, whole: &str, named: Option<&str>) -> Unit {
    let code = without_comments(whole);
    let names =
        |marked: &Regex| marked.captures_iter(&code).map(|found| found[1].to_owned()).collect::<Vec<_>>();
    let (compute, pixel) = (names(&COMPUTE_ENTRY), names(&PIXEL_ENTRY));
    let named = named.filter(|name| has_word(&code, name)).map(str::to_owned);
    let entry = named.or(compute.first().or(pixel.first()).cloned()).unwrap_or("main".into());
    let is_fragment = !compute.contains(&entry);
    Unit { hlsl_entry: Some(entry), ..Unit::glsl(text.into(), is_fragment) }
}

#[cfg(test)]
mod tests {
    use wgpu::naga::ShaderStage::{Compute, Fragment};

    use super::*;

    #[test]
    fn the_kind_of_a_file_is_told_from_its_code_and_not_its_comments() {
        let is_fragment = |text| is_fragment("a.glsl".as_ref(), text);
        assert!(is_fragment("layout(location = 0) out highp vec4 colour;\nvoid main() {}"));
        assert!(!is_fragment("// gl_FragCoord\nvoid f(\n  out vec4 a) {}\nvoid main() {}"));
        assert!(
            is_shadertoy("// no main\nvoid mainImage() {}")
                && !is_shadertoy("void mainImage(); void main() {}")
        );
        let both = "float4 ps(float2 uv : TEXCOORD0) : SV_TARGET {}\n[numthreads(8, 8, 1)]\nvoid cs() {}";
        let chosen =
            [None, Some("ps")].map(|named| hlsl(both, both, named)).map(|unit| (unit.hlsl_entry, unit.stage));
        assert_eq!(chosen, [(Some("cs".into()), Compute), (Some("ps".into()), Fragment)]);
    }
}
