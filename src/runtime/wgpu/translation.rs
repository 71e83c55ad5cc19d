//! Shows a shader as its back end gets it, and marks the lines that wgpu's safety checks add.
//!
//! wgpu does not hand out its translation, so this module has naga make one with the same checks. A second
//! translation without any checks is compared with it, and the lines that differ are marked.

use std::error::Error;
use std::sync::LazyLock;

use naga::Module;
use naga::back::pipeline_constants::process_overrides;
use naga::back::{glsl, hlsl, msl, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::ModuleInfo;
use regex_lite::Regex;
use rspirv::binary::Disassemble;
use similar::{Algorithm, DiffTag};

use super::program::Program;
use super::{ShaderOptions, Unchecked, pipeline};
use crate::data::Task;
use crate::error::{Result, unavailable};
use crate::runtime::Translation;
use crate::runtime::launch::pattern;

type Written = std::result::Result<String, Box<dyn Error>>;
type Writer = fn(&Module, &ModuleInfo, Unchecked) -> Written;

/// Each back end's name, its language, what starts a comment there, and its writer.
const BACKENDS: [(&str, &str, &str, Writer); 4] = [
    ("vulkan", "SPIR-V", ";", spirv),
    ("metal", "Metal Shading Language", "//", metal),
    ("dx12", "HLSL", "//", direct3d),
    ("gl", "GLSL", "//", opengl),
];

/// SPIR-V's ids. A check shifts all the ids after it, so the comparison ignores them.
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| pattern(r"%\d+|Bound: \d+"));

pub fn of(backend: &str, program: &Program, options: &ShaderOptions, task: &Task) -> Result<Translation> {
    let known = BACKENDS.into_iter().find(|(name, ..)| *name == backend);
    let (_, language, comment, write) = known.ok_or_else(|| unavailable!("{backend} has no translation"))?;
    let mut text = String::new();
    let mut added = 0;
    let stages = program.stages.iter().zip(pipeline::constants(program, options, task)?);
    for ((stage, names), name) in stages.zip(program.pass_names()) {
        let shader = &stage.shader;
        let constants = shader.pipeline_constants(&names).into_iter().collect();
        let entry = Some((stage.kind(), stage.entry_name()));
        let written = |unchecked| {
            let (module, info) = process_overrides(&shader.module, &shader.info, entry, &constants)?;
            write(&module, &info, unchecked)
        };
        let [checked, bare] = [options.unchecked, Unchecked::ALL].map(|unchecked| {
            written(unchecked).map_err(|cause| unavailable!("`{name}` has no {language}: {cause}"))
        });
        text += &format!("{comment} The pass `{name}`\n");
        added += mark_additions(&checked?, &bare?, comment, &mut text);
        text.push('\n');
    }
    let lines = text.lines().filter(|line| !line.trim().is_empty()).count();
    let mut findings = vec![match added {
        0 => format!("wgpu's checks are in none of its {lines} lines."),
        _ => format!("wgpu's checks add or change {added} of its {lines} lines, which are marked."),
    }];
    if backend == "vulkan" && !options.unchecked.bounds {
        findings.push("A driver with robust access does the checks on buffers and textures itself.".into());
    }
    Ok(Translation { language: language.into(), findings, text }.abridged())
}

/// Appends `checked` to `out`, and returns how many of its lines are not in `bare`.
fn mark_additions(checked: &str, bare: &str, comment: &str, out: &mut String) -> usize {
    let [old, new] = [bare, checked]
        .map(|text| text.lines().map(|line| NUMBERED.replace_all(line.trim(), "")).collect::<Vec<_>>());
    let lines: Vec<_> = checked.lines().collect();
    let mut added = 0;
    for change in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
        for line in &lines[change.new_range()] {
            *out += line;
            if change.tag() != DiffTag::Equal && !line.trim().is_empty() {
                *out += &format!("  {comment} check {}", Translation::MARK);
                added += 1;
            }
            out.push('\n');
        }
    }
    added
}

fn policies(unchecked: Unchecked) -> BoundsCheckPolicies {
    let policy = if unchecked.bounds { BoundsCheckPolicy::Unchecked } else { BoundsCheckPolicy::Restrict };
    BoundsCheckPolicies { index: policy, buffer: policy, image_load: policy, ..Default::default() }
}

fn spirv(module: &Module, info: &ModuleInfo, unchecked: Unchecked) -> Written {
    use spv::ZeroInitializeWorkgroupMemoryMode as Zeroing;
    let options = spv::Options {
        lang_version: (1, 5),
        flags: spv::WriterFlags::DEBUG,
        bounds_check_policies: policies(unchecked),
        zero_initialize_workgroup_memory: if unchecked.rest { Zeroing::None } else { Zeroing::Polyfill },
        force_loop_bounding: !unchecked.loops,
        emit_int_div_checks: !unchecked.rest,
        ..Default::default()
    };
    Ok(rspirv::dr::load_words(spv::write_vec(module, info, &options, None)?)?.disassemble())
}

fn metal(module: &Module, info: &ModuleInfo, unchecked: Unchecked) -> Written {
    let options = msl::Options {
        lang_version: (3, 1),
        bounds_check_policies: policies(unchecked),
        zero_initialize_workgroup_memory: !unchecked.rest,
        force_loop_bounding: !unchecked.loops,
        emit_int_div_checks: !unchecked.rest,
        ..Default::default()
    };
    Ok(msl::write_string(module, info, &options, &Default::default())?.0)
}

fn direct3d(module: &Module, info: &ModuleInfo, unchecked: Unchecked) -> Written {
    let options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_2,
        immediates_target: Some(Default::default()),
        restrict_indexing: !unchecked.bounds,
        zero_initialize_workgroup_memory: !unchecked.rest,
        force_loop_bounding: !unchecked.loops,
        ..Default::default()
    };
    let mut text = String::new();
    hlsl::Writer::new(&mut text, &options, &Default::default()).write(module, info, None)?;
    Ok(text)
}

/// On OpenGL, wgpu always checks the bounds of textures, and never any other bounds.
fn opengl(module: &Module, info: &ModuleInfo, unchecked: Unchecked) -> Written {
    let options = glsl::Options {
        version: glsl::Version::Desktop(450),
        zero_initialize_workgroup_memory: !unchecked.rest,
        ..Default::default()
    };
    let entry = module.entry_points.first().ok_or("it has no entry point")?;
    let pipeline =
        glsl::PipelineOptions { shader_stage: entry.stage, entry_point: entry.name.clone(), multiview: None };
    let policies =
        BoundsCheckPolicies { image_load: BoundsCheckPolicy::ReadZeroSkipWrite, ..Default::default() };
    let mut text = String::new();
    glsl::Writer::new(&mut text, module, info, &options, &pipeline, policies)?.write()?;
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::arithmetic_task;
    use crate::runtime::wgpu::{Shader, Source};

    #[test]
    fn every_back_end_shows_its_checks_and_none_when_they_are_off() {
        let text = "@group(0) @binding(0) var<storage, read_write> sums: array<f32>;
            var<workgroup> tile: array<f32, 64>;
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
                for (var at = 0u; at < id.x; at++) { sums[id.x] += tile[at]; }
            }";
        let shader = Shader::parse(Source::wgsl("a.wgsl", text), "").unwrap();
        let program = Program::new(vec![shader.into()], &Default::default()).unwrap();
        for (backend, ..) in BACKENDS {
            let marks = [Unchecked::default(), Unchecked::ALL].map(|unchecked| {
                let options = ShaderOptions { unchecked, ..Default::default() };
                let translation = of(backend, &program, &options, &arithmetic_task(1, 1).0).unwrap();
                translation.text.lines().filter(|line| line.ends_with(Translation::MARK)).count()
            });
            assert!(marks[0] > 2 && marks[1] == 0, "{backend}: {marks:?}");
        }
    }
}
