//! Stubs in WGSL and GLSL. Pictures are textures, whose values run from 0 to 1, and all else is a buffer.

use super::{Number, Outline, Slot, indented};
use crate::data::DType;

/// A storage format that every adapter has, as WGSL and GLSL write it. The host converts where it is not the array's.
fn format(picture: &Slot) -> [&'static str; 2] {
    match picture.dtype {
        DType::U8 => ["rgba8unorm", "rgba8"],
        DType::F16 => ["rgba16float", "rgba16f"],
        _ if picture.channels() == 1 => ["r32float", "r32f"],
        _ => ["rgba32float", "rgba32f"],
    }
}

/// The type of a buffer's words, likewise.
fn word(buffer: &Slot) -> [&'static str; 2] {
    match buffer.dtype {
        DType::F32 => ["f32", "float"],
        DType::I32 => ["i32", "int"],
        _ => ["u32", "uint"],
    }
}

fn number(kind: Number) -> [&'static str; 2] {
    match kind {
        Number::Whole => ["i32", "int"],
        Number::Real => ["f32", "float"],
        Number::Colour => ["u32", "uint"],
    }
}

/// Four channels from a `pixel` of this picture. Both languages write it alike.
fn colour(source: Option<&Slot>) -> &'static str {
    match source.map(Slot::channels) {
        None => "vec4(0.0)",
        Some(1) => "vec4(pixel.rrr, 1.0)",
        Some(2) => "vec4(pixel.rgg, 1.0)",
        Some(_) => "pixel",
    }
}

fn is_resized(source: &Slot, output: &Slot) -> bool {
    source.shape[..2] != output.shape[..2]
}

pub fn wgsl(job: &Outline) -> String {
    let mut text = job.header();
    let mut bindings = Vec::new();
    if !job.params.is_empty() {
        let fields = job.params.iter().map(|(name, kind)| format!("{name}: {},", number(*kind)[0]));
        text += &format!("\nstruct Params {{\n{}}}\n", indented(1, fields));
        bindings.push("var<uniform> params: Params;".to_owned());
    }
    bindings.extend(job.inputs.iter().map(|input @ Slot { variable, .. }| match input.is_picture() {
        true => format!("var {variable}: texture_2d<f32>;"),
        false => format!("var<storage, read> {variable}: array<{}>;", word(input)[0]),
    }));
    bindings.extend(job.outputs.iter().map(|output @ Slot { variable, .. }| match output.is_picture() {
        true => format!("var {variable}: texture_storage_2d<{}, write>;", format(output)[0]),
        false => format!("var<storage, read_write> {variable}: array<{}>;", word(output)[0]),
    }));
    if job.has_a_list() {
        bindings.push("var<storage, read_write> totals: array<atomic<u32>, 2>;".into());
    }
    let bindings = (0..).zip(bindings).map(|(number, rest)| format!("@group(0) @binding({number}) {rest}"));
    let has_buffers = job.outputs.iter().any(|output| !output.is_picture() && !output.is_list);
    let groups = if has_buffers { ", @builtin(num_workgroups) groups: vec3u" } else { "" };
    let body = indented(1, job.outputs.iter().flat_map(|output| wgsl_lines(job.source_of(output), output)));
    format!(
        "{text}\n{}\n@compute @workgroup_size(8, 8)\nfn main(@builtin(global_invocation_id) id: vec3u{groups}) {{\n{body}}}\n",
        indented(0, bindings)
    )
}

fn wgsl_lines(source: Option<&Slot>, output: &Slot) -> Vec<String> {
    let to = &output.variable;
    if output.is_list {
        return vec![
            format!("// To add a row to {to}, take its place from atomicAdd(&totals[0], 1u)."),
            format!("_ = {to}[0];"),
            "_ = atomicLoad(&totals[0]);".into(),
        ];
    }
    if !output.is_picture() {
        let each = "var index = id.y * groups.x * 8 + id.x";
        return vec![
            format!("for ({each}; index < arrayLength(&{to}); index += groups.x * groups.y * 64) {{"),
            format!("    {to}[index] = 0;"),
            "}".into(),
        ];
    }
    let read = source.map(|source @ Slot { variable, .. }| {
        let scale = format!(" * textureDimensions({variable}) / textureDimensions({to})");
        format!(
            "    let pixel = textureLoad({variable}, id.xy{}, 0);",
            if is_resized(source, output) { &scale } else { "" }
        )
    });
    let write = [format!("    textureStore({to}, id.xy, {});", colour(source)), "}".into()];
    [format!("if all(id.xy < textureDimensions({to})) {{")].into_iter().chain(read).chain(write).collect()
}

pub fn glsl(job: &Outline) -> String {
    let mut bindings = Vec::new();
    if !job.params.is_empty() {
        let fields = job.params.iter().map(|(name, kind)| format!("{} {name};", number(*kind)[1]));
        bindings.push(format!(") uniform Params {{\n{}}} params;", indented(1, fields)));
    }
    let inputs = job.inputs.iter().map(|input| (input, "readonly", "readonly "));
    let slots = inputs.chain(job.outputs.iter().map(|output| (output, "writeonly", "")));
    bindings.extend(slots.map(
        |(slot @ Slot { variable, .. }, of_image, of_buffer)| match slot.is_picture() {
            true => format!(", {}) uniform {of_image} image2D {variable};", format(slot)[1]),
            false => format!(") {of_buffer}buffer Of_{} {{ {} {variable}[]; }};", slot.name, word(slot)[1]),
        },
    ));
    if job.has_a_list() {
        bindings.push(") buffer Of_totals { uint totals[2]; };".into());
    }
    let bindings =
        indented(0, (0..).zip(bindings).map(|(number, rest)| format!("layout(binding = {number}{rest}")));
    let body = indented(1, job.outputs.iter().flat_map(|output| glsl_lines(job.source_of(output), output)));
    format!(
        "#version 450\n{}\nlayout(local_size_x = 8, local_size_y = 8) in;\n{bindings}\nvoid main() {{\n    ivec2 at = ivec2(gl_GlobalInvocationID.xy);\n{body}}}\n",
        job.header()
    )
}

fn glsl_lines(source: Option<&Slot>, output: &Slot) -> Vec<String> {
    let to = &output.variable;
    if output.is_list {
        return vec![
            format!("// To add a row to {to}, take its place from atomicAdd(totals[0], 1u)."),
            format!("if (totals[0] > 0u) {to}[0] = {}(0);", word(output)[1]),
        ];
    }
    if !output.is_picture() {
        let [across, down] = ["int(gl_NumWorkGroups.x) * 8", "int(gl_NumWorkGroups.y) * 8"];
        return vec![
            format!(
                "for (int index = at.y * {across} + at.x; index < {to}.length(); index += {across} * {down})"
            ),
            format!("    {to}[index] = {}(0);", word(output)[1]),
        ];
    }
    let read = source.map(|source @ Slot { variable, .. }| {
        let scale = format!(" * imageSize({variable}) / imageSize({to})");
        format!(
            "    vec4 pixel = imageLoad({variable}, at{});",
            if is_resized(source, output) { &scale } else { "" }
        )
    });
    let write = [format!("    imageStore({to}, at, {});", colour(source)), "}".into()];
    [format!("if (all(lessThan(at, imageSize({to})))) {{")].into_iter().chain(read).chain(write).collect()
}
