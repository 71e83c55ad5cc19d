//! libretro's `.slang` and `.glsl` shaders, which have both stages in one text, and what RetroArch gives them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use wgpu::naga::{ShaderStage, TypeInner};

use super::dialect::FOR_OLD_GLSL;
use super::glslang::Unit;
use super::program::{Program, Stage, sides_of};
use super::source::Language;
use super::{Shader, linking, values};
use crate::data::Task;
use crate::error::{Result, invalid};
use crate::runtime::launch::{has_word, pattern};

static STAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t]*#pragma stage[ \t]+(\w+).*$"));
static VERTEX_BRANCH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*#(?:el)?if(?:def)?[ \t]+(?:defined[ \t(]*)?VERTEX\b"));
static PARAMETER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^[ \t]*#pragma parameter[ \t]+(\w+)[ \t]+"[^"\n]*"[ \t]*([-+.\deE]+)"#));
/// Lines that the head takes the place of, or that are for RetroArch alone.
static NOT_FOR_GLSLANG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*#[ \t]*(?:version|pragma[ \t]+(?:parameter|name|format))\b.*$"));
/// In `.slang`, location 0 is the position and location 1 the texture coordinate, whatever their names.
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    let by_location = r"layout[ \t]*\([ \t]*location[ \t]*=[ \t]*[01][ \t]*\)[ \t]*in";
    pattern(&format!(
        r"(?m)^[ \t]*(?:{by_location}|in|IN|attribute|COMPAT_ATTRIBUTE)[ \t]+(?:\w+[ \t]+)?(vec[234])[ \t]+(\w+)[ \t]*;"
    ))
});
static OWN_COLOUR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bout[ \t]+(?:\w+[ \t]+)?vec4[ \t]+FragColor"));

/// The four vertices of a strip that covers the target.
pub const VERTICES: u32 = 4;
const CORNER: &str = "vec4(gl_VertexIndex & 1, gl_VertexIndex >> 1, 0.0, 1.0)";
/// From such a corner to Vulkan's clip space, column by column.
const PROJECTION: [f64; 16] = [2., 0., 0., 0., 0., 2., 0., 0., 0., 0., 1., 0., -1., -1., 0., 1.];
/// The textures that are the picture, unless the manifest binds them.
const PICTURES: [&str; 4] = ["Source", "Original", "Texture", "OrigTexture"];

pub fn is_libretro(text: &str) -> bool {
    STAGE.is_match(text) || has_a_branch_for_each_stage(text)
}

/// That is the `.glsl` form, even if it has been left with a `#pragma stage`.
fn has_a_branch_for_each_stage(text: &str) -> bool {
    VERTEX_BRANCH.is_match(text) && has_word(text, "VertexCoord")
}

/// Each `#pragma parameter` with its default, or with the option of its name, which is then no macro.
pub fn parameters(text: &str, macros: &mut BTreeMap<String, String>) -> Vec<(String, Vec<String>)> {
    let value = |found: Captures| {
        let default = found[2].parse().unwrap_or(f64::NAN).to_string();
        (found[1].into(), vec![macros.remove(&found[1]).unwrap_or(default)])
    };
    PARAMETER.captures_iter(text).map(value).collect()
}

/// `text` has its includes in it, since they may hold the stages.
pub fn compiled(
    path: &str,
    text: &str,
    mut compile: impl FnMut(&Unit) -> Result<Vec<u32>>,
) -> Result<Vec<u32>> {
    if !is_libretro(text) {
        return Err(invalid!(
            "{path}: it has no `#pragma stage`; only libretro's .slang is supported, and not the Slang language"
        ));
    }
    let fragment = compile(&unit(text, ShaderStage::Fragment))?;
    linking::linked(&compile(&unit(text, ShaderStage::Vertex))?, &fragment, has_a_branch_for_each_stage(text))
}

fn unit(text: &str, stage: ShaderStage) -> Unit {
    let is_vertex = stage == ShaderStage::Vertex;
    let (name, direction) = if is_vertex { ("vertex", "out") } else { ("fragment", "in") };
    let is_slang = !has_a_branch_for_each_stage(text);
    let mut text = NOT_FOR_GLSLANG.replace_all(text, "").into_owned();
    let mut head = format!(
        "#version {}\n#extension GL_GOOGLE_include_directive : enable\n",
        if is_slang { 450 } else { 330 }
    );
    if is_slang {
        let mut is_kept = true;
        let line_of_the_stage = |line: &str| match STAGE.captures(line) {
            Some(found) => {
                is_kept = &found[1] == name;
                "\n".into()
            }
            None if is_kept || line.starts_with("#line") => format!("{line}\n"),
            None => "\n".into(),
        };
        text = text.lines().map(line_of_the_stage).collect();
    } else {
        head += &format!("#define {}\n#define PARAMETER_UNIFORM\n", name.to_uppercase());
        head += &format!("{FOR_OLD_GLSL}\n#define varying {direction}\n#define texture2D texture\n");
        if !is_vertex && !OWN_COLOUR.is_match(&text) && text.contains("gl_FragColor") {
            head += "out vec4 ks_colour;\n";
            text = text.replace("gl_FragColor", "ks_colour");
        }
    }
    if is_vertex {
        let without_a_buffer = |found: &Captures| {
            let value = if found[2].to_lowercase().contains("color") { "1.0" } else { CORNER };
            format!("{0} {1} = {0}({value});", &found[1], &found[2])
        };
        // In `.glsl`, a fragment's inputs may look the same, but they lie in a branch that is not taken.
        text = ATTRIBUTE.replace_all(&text, without_a_buffer).into_owned();
        // naga takes one block of push constants. glslang would number this one only if a function used it.
        text = text.replace("push_constant", "std140, binding = 99");
    }
    Unit { text: format!("{head}#line 1\n{text}"), stage, hlsl_entry: None }
}

/// The fields that its code reads.
fn fields_of(shader: &Shader) -> impl Iterator<Item = values::Field> {
    shader.module.global_variables.iter().flat_map(move |(handle, variable)| {
        values::fields(shader, variable).into_iter().filter(move |field| field.is_read(shader, handle))
    })
}

pub fn follows_the_frame(shader: &Shader) -> bool {
    fields_of(shader).any(|field| field.name == "FrameCount")
}

/// Gives each of its passes whatever the manifest has not.
pub fn provide(Program { stages, scratch, .. }: &mut Program, task: &Task) -> Result<()> {
    let images = task.job.inputs_in_order().into_iter().filter(|(_, array)| array.shape().len() > 1);
    let picture = images.map(|(name, _)| name).next();
    // As in a preset, a pass may use a parameter that another declares.
    let sources = stages.iter().map(|stage| &stage.shader.source);
    let ours = sources.filter(|source| source.language == Language::Libretro);
    let parameters: BTreeMap<_, _> = ours.rev().flat_map(|source| source.initial_values.clone()).collect();
    for Stage { shader, pass, .. } in stages {
        if shader.source.language != Language::Libretro {
            continue;
        }
        for name in PICTURES {
            pass.bind.entry(name.into()).or_insert(picture.cloned().unwrap_or_default());
        }
        for (_, variable) in shader.module.global_variables.iter() {
            if let TypeInner::Sampler { .. } = shader.module.types[variable.ty].inner {
                pass.bind.entry(shader.names(variable).remove(0)).or_insert("nearest".into());
            }
        }
        let target = pass.bind.get("target").or(task.outputs.first().map(|output| &output.name));
        for field in fields_of(shader).filter(|field| !task.job.params.0.contains_key(&field.name)) {
            // Even one that is called `width` is not the frame's.
            if let Some(terms) =
                field.initial_terms(shader).or(parameters.get(&field.name).map(Vec::as_slice))
            {
                pass.set.entry(field.name).or_insert(terms.into());
                continue;
            }
            let array = match field.name.strip_suffix("Size") {
                Some("Output" | "FinalViewport") => target,
                Some("Input") => pass.bind.get("Texture"),
                Some("OrigInput") => pass.bind.get("OrigTexture"),
                texture => texture.and_then(|texture| pass.bind.get(texture)),
            };
            let numbers = match (array, &field.name[..]) {
                (Some(array), _) => {
                    let [width, height] = sides_of(array, task, scratch)?;
                    vec![width, height, 1.0 / width, 1.0 / height]
                }
                (_, "MVP" | "MVPMatrix") => PROJECTION.into(),
                (_, "FrameCount") => vec![task.job.frame as f64],
                (_, "FrameDirection" | "TotalSubFrames" | "CurrentSubFrame") => vec![1.0],
                (_, "Rotation") => vec![0.0],
                _ => continue,
            };
            let terms = numbers.iter().take(field.slots.len()).map(ToString::to_string);
            pass.set.entry(field.name).or_insert(terms.collect());
        }
    }
    Ok(())
}
