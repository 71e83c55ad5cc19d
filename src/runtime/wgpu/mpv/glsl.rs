//! One pass as a whole shader: what a player puts before its text, and the `main` that calls it.

use super::{Hook, Parameter, UserShader};
use crate::runtime::wgpu::glslang::Unit;

/// What a bound texture brings with it. They are macros, since shaders test for them with `#ifdef`.
const FOR_A_TEXTURE: &str = "#define NAME_raw ks_BOUND
#define NAME_pos ks_position(ks_pixel)
#define NAME_map(pixel) ks_position(vec2(pixel) + 0.5)
#define NAME_size ks_size_BOUND
#define NAME_pt ks_step_BOUND
#define NAME_off vec2(0.0)
#define NAME_mul 1.0
#define NAME_rot mat2(1.0)
#define NAME_tex(at) textureLod(ks_BOUND, at, 0.0)
#define NAME_texOff(by) NAME_tex(NAME_pos + NAME_pt * vec2(by))
#define NAME_gather(at, channel) textureGather(ks_BOUND, at, channel)
";
const FOR_ALL: &str = "#define ks_position(pixel) ((pixel) * ks_step)
#define input_size ks_input
#define target_size ks_output
#define tex_offset vec2(0.0)
#define frame ks_frame
#define random ks_random
";

pub fn unit(shader: &UserShader, hook: &Hook) -> Unit {
    let mut fields =
        String::from("vec2 ks_step; vec2 ks_input; vec2 ks_output; int ks_frame; float ks_random;");
    let mut before = String::from(FOR_ALL);
    for bound in &hook.binds {
        if let Some(table) = shader.tables.iter().find(|table| table.name == *bound) {
            before += &format!("uniform sampler{}D {bound};\n", table.shape.len());
            continue;
        }
        fields += &format!(" vec2 ks_size_{bound}; vec2 ks_step_{bound};");
        before += &format!("uniform sampler2D ks_{bound};\n");
        // The hooked texture also goes by the name of its place.
        let places = hook.points.iter().filter(|point| bound == "HOOKED" && !hook.binds.contains(point));
        for name in places.chain([bound]) {
            before += &FOR_A_TEXTURE.replace("NAME", "\0").replace("BOUND", bound).replace('\0', name);
        }
    }
    for Parameter { name, kind, is_fixed, value, choices, .. } in &shader.parameters {
        before
            .extend(choices.iter().enumerate().map(|(index, choice)| format!("#define {choice} {index}\n")));
        let meaning = match kind {
            None => value.to_string(),
            Some(kind) if *is_fixed => format!("{kind}({value:?})"),
            Some(kind) => {
                fields += &format!(" {kind} ks_given_{name};");
                format!("ks_given_{name}")
            }
        };
        before += &format!("#define {name} {meaning}\n");
    }
    let (stage, main) = match hook.compute {
        Some([_, [across, down]]) => (
            format!(
                "layout(local_size_x = {across}, local_size_y = {down}) in;\nuniform writeonly image2D out_image;\n\
                #define ks_pixel (vec2(gl_GlobalInvocationID.xy) + 0.5)"
            ),
            "hook();",
        ),
        None => (
            "layout(location = 0) out vec4 ks_colour;\n#define ks_pixel gl_FragCoord.xy".into(),
            "ks_colour = hook();",
        ),
    };
    let (line, body) = &hook.body;
    let text = format!(
        "#version 450\n{stage}\nlayout(std140) uniform ks_values {{ {fields} }};\n{before}#line {line}\n{body}void main() {{ {main} }}\n"
    );
    Unit::glsl(text, hook.compute.is_none())
}
