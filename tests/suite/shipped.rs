//! Code as its own host runs it: fragment shaders, Shadertoy's and mpv's, HLSL, and plain functions.

use crate::support::{Sandbox, has_gpu, has_python, in_repository};

/// With the fixtures of these names.
fn with(names: &[&str]) -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    for name in names {
        let text = std::fs::read(in_repository(&format!("tests/fixtures/shipped/{name}"))).unwrap();
        sandbox.write(name.rsplit('/').next().unwrap(), text);
    }
    (has_gpu() && has_python("numpy")).then_some(sandbox)
}

/// A job from `src` to `dst`, whose right answer is an expression in NumPy. It may use `rows` and `columns`.
fn write_job(sandbox: &Sandbox, answer: &str, variants: &str) {
    let truth = format!(
        "import numpy as np\n\ndef run(src):\n    src = src / 255\n    rows, columns = np.indices(src.shape[:2])[..., None] + 0.5\n    return np.round(255 * np.clip({answer}, 0, 1))\n"
    );
    sandbox.write("truth.py", truth);
    let head = "format = 1\nreference = 'truth'\ninputs.src = 'rgb-u8'\noutputs.dst = { type = 'rgb-u8', tolerance = 1 }";
    sandbox.write("experiment.toml", format!("{head}\n[variants]\ntruth = 'truth.py'\n{variants}\n"));
}

/// Holds each variant to the reference on one frame of odd size.
#[track_caller]
fn require_right(sandbox: &Sandbox, variants: &str) {
    let output = |variant: &str| {
        sandbox.expect(
            &format!("run . --allow-native --size 45x27 --frame 3 --variant {variant} --out o"),
            0,
            "",
        );
        let file = std::fs::read(sandbox.path("o/dst.npy")).unwrap();
        file[file.len() - 45 * 27 * 3..].to_vec()
    };
    let want = output("truth");
    for variant in variants.split(' ') {
        let largest = output(variant).iter().zip(&want).map(|(got, want)| got.abs_diff(*want)).max();
        assert!(largest <= Some(1), "{variant} is off by {largest:?}");
    }
}

/// The picture, darker towards its first row and column, so that a flip shows.
const RAMP: &str = "src * rows / src.shape[0] * columns / src.shape[1]";

#[test]
fn a_fragment_shader_of_any_dialect_gets_the_same_coordinates() {
    let Some(sandbox) = with(&[]) else { return };
    let glsl = "in vec2 uv; out vec3 colour; uniform sampler2D screen; uniform float gain;
        void main() { colour = gain * texture(screen, uv).rgb * uv.x * uv.y; }";
    let wgsl = "@group(0) @binding(0) var t: texture_2d<f32>;
        struct Corner { @builtin(position) at: vec4f, @location(0) uv: vec2f, @location(1) twice: vec2f }
        @vertex fn vs(@builtin(vertex_index) index: u32) -> Corner {
            var corners = array(vec2f(0, 0), vec2f(1, 0), vec2f(0, 1), vec2f(0, 1), vec2f(1, 0), vec2f(1, 1));
            let uv = corners[index];
            return Corner(vec4f(2 * uv.x - 1, 1 - 2 * uv.y, 0, 1), uv, 2 * uv);
        }
        @fragment fn fs(c: Corner) -> @location(0) vec4f { return textureLoad(t, vec2i(c.at.xy), 0) * c.uv.x * c.twice.y / 2; }";
    let files = [
        ("desktop.frag", format!("#version 330 core\n{glsl}")),
        ("phone.glsl", format!("#version 300 es\nprecision highp float;\n{}", glsl.replace("; ", ";\n"))),
        ("old.fs", "varying vec2 uv; uniform sampler2D texture; uniform float w[2] = float[](0.5, 2.0);
            void main() { gl_FragColor = texture2D(texture, uv) * uv.x * uv.y * w[0] * w[1]; }".into()),
        ("own.wgsl", wgsl.into()),
        ("toy.glsl", "void mainImage(out vec4 c, vec2 p) { vec2 uv = p / iResolution.xy; c = texture(iChannel0, uv) * uv.x * (1.0 - uv.y) * float(iFrame) / 3.0; }".into()),
        ("player.hook", "//!HOOK MAIN\n//!BIND HOOKED\nvec4 hook() { return MAIN_texOff(0) * HOOKED_pos.x * HOOKED_pos.y; }".into()),
        ("pixel.hlsl", "Texture2D t : register(t0); SamplerState linearOne : register(s0);
            float4 ps(float4 at : SV_Position, float2 uv : TEXCOORD0) : SV_Target { return t.Sample(linearOne, uv) * uv.x * uv.y; }".into()),
    ];
    for (name, text) in &files {
        sandbox.write(name, text);
    }
    write_job(
        &sandbox,
        RAMP,
        "a = { file = 'desktop.frag', set.gain = 1 }\nb = { file = 'phone.glsl', set.gain = 1 }",
    );
    require_right(&sandbox, &files.map(|(name, _)| name).join(" "));
}

#[test]
fn every_kind_of_offset_moves_what_is_read() {
    let Some(sandbox) = with(&[]) else { return };
    let moved = "src[np.minimum(rows[..., 0].astype(int) + 1, len(src) - 1), np.maximum(columns[..., 0].astype(int) - 2, 0)]";
    write_job(&sandbox, moved, "");
    let head = "#version 450\nuniform sampler2D src; in vec2 uv; out vec3 c; const ivec2 by = ivec2(-2, 1);
        void main() { ivec2 size = textureSize(src, 0), found = by * min(size.x, 1), at = ivec2(gl_FragCoord.xy);";
    let each_channel =
        |read: &str| format!("vec3({})", ["0", "1", "2"].map(|c| read.replace('#', c)).join(", "));
    let files = [
        ("fetch.frag", "texelFetchOffset(src, clamp(at, ivec2(2, 0), size - ivec2(1, 2)), 0, by).rgb".into()),
        ("sample.frag", "textureOffset(src, uv, by).rgb".into()),
        ("gather.frag", each_channel("textureGatherOffset(src, uv, found, #).w")),
        ("four.frag", each_channel("textureGatherOffsets(src, uv, ivec2[](by.yx, by.xx, by, by.yy), #).z")),
    ];
    for (name, colour) in &files {
        sandbox.write(name, format!("{head} c = {colour}; }}"));
    }
    sandbox.write(
        "pixel.hlsl",
        "Texture2D t; SamplerState nearest; float4 ps(float4 at : SV_Position, float2 uv : TEXCOORD0) : SV_Target {
            return t.SampleLevel(nearest, uv, 0, int2(-2, 1) * int(at.w)); }",
    );
    sandbox.write("toy.glsl", "void mainImage(out vec4 c, vec2 p) { c = textureOffset(iChannel0, p / iResolution.xy, ivec2(-2, -1)); }");
    require_right(&sandbox, "fetch.frag sample.frag gather.frag four.frag pixel.hlsl toy.glsl");
}

#[test]
fn an_image_keeps_its_own_sampler_in_a_function() {
    let Some(sandbox) = with(&[]) else { return };
    let variants = "plain = { file = 'a.frag', bind = { a = 'src', b = 'src', a_sampler = 'nearest', b_sampler = 'nearest-repeat' } }
        toy = { file = 'toy.glsl', bind = { iChannel1 = 'src', iChannel0_sampler = 'nearest', iChannel1_sampler = 'nearest-repeat' } }";
    write_job(&sandbox, "(src[:, -1:] + 2 * src) / 3", variants);
    let mean = "(past(A, uv) + 2. * past(B, uv)) / 3.";
    let past = "vec4 at(vec2 uv, sampler2D image) { return texture(image, uv); }
        vec4 past(sampler2D image, vec2 uv) { return at(uv + vec2(1, 0), image); }";
    sandbox.write(
        "a.frag",
        format!("#version 450\nuniform sampler2D a, b; in vec2 uv; out vec4 c;\n{past}\nvoid main() {{ c = {}; }}", mean.replace('A', "a").replace('B', "b")),
    );
    sandbox.write(
        "toy.glsl",
        format!(
            "{past}\nvoid mainImage(out vec4 c, vec2 p) {{ vec2 uv = p / iResolution.xy; c = {}; }}",
            mean.replace('A', "iChannel0").replace('B', "iChannel1")
        ),
    );
    require_right(&sandbox, "plain toy");
}

#[test]
fn old_glsl_runs_with_what_drivers_let_pass() {
    let Some(sandbox) = with(&[]) else { return };
    let helpers = "#define HALF \\\n 0.5
        vec4 halved(sampler2D sampler, vec2 at) { vec4 whole, part = modf(-1.0 - HALF * texture2D(sampler, at), whole); return part * whole; }";
    sandbox.write(
        "old.frag",
        format!("uniform sampler2D src; varying vec2 uv;\n{helpers}\nvoid main() {{ gl_FragColor = halved(src, uv); }}"),
    );
    let libretro = |head: &str, colour: &str| {
        format!(
            "{head}\n#pragma stage vertex\n#if defined(VERTEX)\nattribute vec4 VertexCoord;\nattribute vec4 TexCoord;
            varying vec2 uv; uniform mat4 MVPMatrix;
            void main() {{ gl_Position = MVPMatrix * VertexCoord; uv = TexCoord.xy; }}
            #pragma stage fragment\n#elif defined(FRAGMENT)
            varying vec2 uv, never_given; uniform sampler2D Texture; uniform float width;\n{helpers}
            void main() {{ gl_FragColor = {colour}; }}\n#endif"
        )
    };
    sandbox.write(
        "declares.glsl",
        libretro("#pragma parameter width \"Width\" 0.25 0 1 0.1", "halved(Texture, uv) * 4.0 * width"),
    );
    sandbox.write("borrows.glsl", libretro("", "texture2D(Texture, uv) * 4.0 * width"));
    let chain = "[variants.chain]\nscratch.half.texture = 'rgba16float'
        passes = [{ file = 'declares.glsl', bind.target = 'half' }, { file = 'borrows.glsl', bind.Texture = 'half' }]";
    write_job(&sandbox, "src / 2", chain);
    require_right(&sandbox, "old.frag declares.glsl chain");
    sandbox.write(
        "new.frag",
        "#version 450\nin vec2 uv; out vec4 c; void main() { c = interpolateAtOffset(uv, uv).xyxy; }",
    );
    sandbox.expect("run . --variant new.frag --out o", 2, "uses GLSL's `InterpolateAtOffset`");
}

#[test]
fn a_libretro_shader_has_its_own_vertices_its_sizes_and_its_parameters() {
    let Some(sandbox) = with(&[]) else { return };
    sandbox.write(
        "ramp.slang",
        "#version 450\n#pragma parameter GAIN \"How bright\" 0.5 0.0 1.0 0.1\n#include \"stages.inc\"",
    );
    sandbox.write(
        "stages.inc",
        "layout(push_constant) uniform Push { vec4 SourceSize; uint FrameCount; float GAIN; } params;
        layout(std140, set = 0, binding = 0) uniform UBO { mat4 MVP; } global; vec2 size = params.SourceSize.xy;
        #pragma stage vertex
        layout(location = 0) in vec4 Position;
        layout(location = 1) in vec2 TexCoord;
        layout(location = 0) out vec2 texel;
        void main() { gl_Position = global.MVP * Position; texel = TexCoord * size; }
        #pragma stage fragment
        layout(location = 0) in vec2 texel;
        layout(location = 0) out vec4 colour;
        layout(set = 0, binding = 2) uniform sampler2D Source;
        void main() {
            vec2 uv = texel * params.SourceSize.zw;
            colour = texture(Source, (texel + 0.3) * params.SourceSize.zw) * uv.x * uv.y * params.GAIN * params.FrameCount / 3;
        }",
    );
    sandbox.write(
        "ramp.glsl",
        "#pragma parameter GAIN \"How bright\" 0.5 0.0 1.0 0.1\n#if defined(VERTEX)
        attribute vec4 VertexCoord;\nattribute vec4 COLOR;\nattribute vec4 TexCoord;
        varying vec4 unused, tint, TEX0; uniform mat4 MVPMatrix; uniform vec2 InputSize, OutputSize;
        void main() { gl_Position = MVPMatrix * VertexCoord; tint = COLOR; TEX0.xy = TexCoord.xy * InputSize / OutputSize; }
        #elif defined(FRAGMENT)
        varying vec4 TEX0, tint; uniform sampler2D Texture; uniform float GAIN;
        void main() { gl_FragColor = texture2D(Texture, TEX0.xy) * TEX0.x * TEX0.y * tint * GAIN; }
        #endif",
    );
    write_job(&sandbox, &format!("{RAMP} / 2"), "");
    require_right(&sandbox, "ramp.slang ramp.glsl");
    write_job(&sandbox, RAMP, "set = { file = 'ramp.slang', set.GAIN = 1 }");
    require_right(&sandbox, "set ramp.slang@GAIN=1 ramp.glsl@GAIN=1");
    sandbox.expect("new job --from ramp.glsl", 0, "");
    sandbox.expect("check job --size 64x48", 0, "ok, ");
    sandbox.replace("stages.inc", "texel = TexCoord", "texel = nothing");
    sandbox.expect("run . --variant ramp.slang --out o", 2, "stages.inc:7: 'nothing'");
    sandbox.write("other.slang", "[shader(\"compute\")] void main() {}");
    sandbox.expect("run . --variant other.slang --out o", 2, "not the Slang language");
}

#[test]
fn a_header_may_hold_the_entry_point_or_a_macro_that_is_tuned() {
    let Some(sandbox) = with(&[]) else { return };
    sandbox.write("side.h", "#define SIDE 8\n#define WHITE 2");
    sandbox.write(
        "body.hlsli",
        "#include \"side.h\"\nTexture2D src; RWTexture2D<float4> dst;
        [numthreads(SIDE, SIDE, 1)] void cs(uint2 at : SV_DispatchThreadID) { dst[at] = WHITE - GAIN * src[at]; }",
    );
    sandbox.write("k.hlsl", "/*\n#include \"side.h\" */\n#include \"body.hlsli\"");
    sandbox.expect("new job --from k.hlsl", 2, "--from k.hlsl@NAME=VALUE");
    sandbox.expect("new job --from k.hlsl@GAIN=2", 0, "");
    sandbox.expect("check job --size 64x48", 0, "ok, ");
    write_job(
        &sandbox,
        "1 - src",
        "k = { file = 'k.hlsl', defines = { GAIN = 1, WHITE = 1 }, tune.SIDE = [4, 16] }",
    );
    require_right(&sandbox, "k");
    sandbox.expect("tune . --allow-native --variant k --size 64x48 --seconds 0.1", 0, "SIDE=");
}

#[test]
fn a_reference_with_too_few_groups_is_told_where_they_end() {
    let Some(sandbox) = with(&[]) else { return };
    sandbox.write(
        "k.comp",
        "#version 450\nlayout(local_size_x = 8, local_size_y = 8) in; uniform sampler2D src; uniform writeonly image2D dst;
        void main() { ivec2 at = ivec2(gl_GlobalInvocationID.xy); imageStore(dst, at, texelFetch(src, at, 0)); }",
    );
    let job = "format = 1\nreference = 'k'\ninputs.src = 'rgba-f32'\noutputs.dst = 'rgba-f32'";
    sandbox.write(
        "experiment.toml",
        format!("{job}\nvariants.k = {{ file = 'k.comp', groups = [2, 'height / 8'] }}"),
    );
    sandbox.expect("bench . --size 64x48", 1, "unwritten, first at (16, 0) on a frame of ");
    sandbox.expect("run . --variant k --size 64x48 --out o", 0, "`dst` unwritten, first at (16, 0)");
    sandbox.replace("experiment.toml", "[2,", "[8,");
    assert!(!sandbox.expect("run . --variant k --size 64x48 --out o", 0, "").contains("unwritten"));
}

#[test]
fn three_channels_are_given_an_alpha_of_one() {
    let Some(sandbox) = with(&[]) else { return };
    let store = "Texture2D<float3> src; RWTexture2D<float3> dst;
        void put(uint2 at, float3 colour) { dst[at] = colour; }
        [numthreads(8, 8, 1)] void cs(uint2 at : SV_DispatchThreadID) { put(at, 0 * src[at] + float3(0.2, 0.4, 0.6)); }";
    let draw = "in vec2 uv; uniform sampler2D src; out vec3 colour;
        void main() { colour = 0.0 * texture(src, uv).rgb + vec3(0.2, 0.4, 0.6); }";
    sandbox.write("store.hlsl", store);
    sandbox.write("draw.fsh", draw);
    sandbox.write("experiment.toml", "format = 1\nreference = 'store'\ninputs.src = 'rgba-u8'\noutputs.dst = 'rgba-u8'\nvariants.store = 'store.hlsl'");
    for variant in ["store", "draw.fsh"] {
        sandbox.expect(&format!("run . --variant {variant} --size 16x16 --out o"), 0, "");
        let saved = std::fs::read(sandbox.path("o/dst.npy")).unwrap();
        assert!(saved.ends_with(&[51, 102, 153, 255].repeat(256)), "{variant}");
    }
}

#[test]
fn a_refusal_names_its_cause_and_speaks_of_macros_only_where_they_could_help() {
    let Some(sandbox) = with(&[]) else { return };
    let several = "#version 450\nlayout(local_size_x = 1) in; layout(binding = 0) uniform sampler2D src[2]; layout(binding = 2) uniform writeonly image2D dst;
        void main() { imageStore(dst, ivec2(0), texelFetch(src[1], ivec2(0), 0)); }";
    for (name, text, status, cause) in [
        ("a.comp", several, 2, "an array of textures"),
        ("b.fsh", "varying vec2 a, b;\nvoid main() { gl_FragColor = vec4(a, b); }", 0, "several vec2 inputs"),
        ("c.wgsl", "@compute @workgroup_size(1) fn main() {}", 2, "writes to no buffer"),
    ] {
        sandbox.write(name, text);
        let said = sandbox.expect(&format!("new {name}-job --from {name}"), status, cause);
        assert!(!said.contains("macros"), "{said}");
    }
    sandbox.write(
        "d.hlsl",
        "float4 ps(float2 uv : TEXCOORD0) : SV_Target { return select(uv.x > 0.5, 1.0, 0.0); }",
    );
    sandbox.expect("new job --from d.hlsl", 2, "select(c,a,b)=");
    write_job(&sandbox, "src", "compiled = 'builtins:max'");
    sandbox.expect("run . --allow-native --variant compiled --out o", 2, "`max` hides its parameters; give");
}

#[test]
fn a_mistake_is_at_the_users_own_line_in_each_dialect() {
    let Some(sandbox) = with(&[]) else { return };
    write_job(&sandbox, "src", "");
    for (name, text) in [
        ("a.frag", "#version 300 es\nout highp vec4 c;\nvoid main() { c = nothing; }"),
        ("b.frag", "// Old.\n\nvoid main() { gl_FragColor = nothing; }"),
        ("c.glsl", "\nvoid mainImage(out vec4 c, vec2 p) {\nc = nothing; }"),
        ("d.glsl", "//!HOOK MAIN\n//!BIND HOOKED\nvec4 hook() { return nothing; }"),
        ("e.hlsl", "float4 ps() : SV_Target\n{\nreturn nothing; }"),
    ] {
        sandbox.write(name, text);
        sandbox.expect(&format!("run . --variant {name} --out o"), 2, &format!("{name}:3: 'nothing'"));
    }
}

#[test]
fn passes_of_both_kinds_mix_and_one_repeats_between_two_textures() {
    let Some(sandbox) = with(&["frag.wgsl", "glsl-define/noformat.comp"]) else { return };
    let half = "#version 450\nuniform sampler2D from; uniform float turn; out vec4 c;
        void main() { c = texelFetch(from, ivec2(gl_FragCoord.xy), 0) * (turn + 1.0) / (turn + 2.0); }";
    sandbox.write("less.frag", half);
    let variant = "[variants.mixed]
        scratch = { a.texture = 'rgba16float', b.texture = 'rgba16float' }
        passes = [
            { file = 'noformat.comp', bind = { src = 'src', dst = 'a' }, set.gain_bits = 'bitcast<u32>(1.0)' },
            { file = 'less.frag', repeat = 3, bind = { from = ['a', 'b'], target = ['b', 'a'] }, set.turn = 'iteration' },
            { file = 'frag.wgsl', bind.t = 'b' },
        ]";
    write_job(&sandbox, "1 - src / 4", variant);
    require_right(&sandbox, "mixed");
    let said =
        sandbox.expect("bench . --allow-native --variants mixed --size 48x32 --seconds 0.1", 0, "less #3");
    assert!(
        said.contains("The round trip of mixed includes converting `src` to rgba8unorm and `dst` from"),
        "{said}"
    );
}

#[test]
fn macros_and_include_folders_reach_glsl_and_hlsl() {
    let Some(sandbox) = with(&["glsl-define/k.comp"]) else { return };
    sandbox.write("headers/flip.h", "#define FLIPPED(c) (ONE - (c))\n");
    let godot = "#[compute]\n#version 450\n#VERSION_DEFINES\n#include \"flip.h\"\nlayout(local_size_x = SIDE, local_size_y = SIDE) in;
        uniform readonly layout(rgba8) image2D src; uniform writeonly image2D dst;
        void main() { ivec2 at = ivec2(gl_GlobalInvocationID.xy); imageStore(dst, at, FLIPPED(imageLoad(src, at))); }";
    sandbox.write("godot.glsl", godot);
    let hlsl = "#include \"flip.h\"\nTexture2D src : register(t0); RWTexture2D<float4> dst : register(u0);
        [numthreads(8, 8, 1)] void cs(uint3 id : SV_DispatchThreadID) { dst[id.xy] = FLIPPED(src[id.xy]); }";
    sandbox.write("cs.hlsl", hlsl);
    let variants = "k = { file = 'k.comp', set.gain_bits = 'bitcast<u32>(1.0f)' }
        godot = { file = 'godot.glsl', include = ['headers'], defines.ONE = 1 }
        hlsl = { file = 'cs.hlsl', include = ['headers'], defines.ONE = 2 }";
    write_job(&sandbox, "1 - src", variants);
    require_right(&sandbox, "k@INVERT=1 godot@SIDE=4 hlsl@ONE=1");
    let in_place = "#version 450\nlayout(local_size_x = 1) in; layout(r32f) uniform image2D dst;
        void main() { imageStore(dst, ivec2(0), imageLoad(dst, ivec2(0))); }";
    sandbox.write("in-place.comp", in_place);
    sandbox.expect("run . --variant in-place.comp --out o", 2, "in place");
    sandbox.expect("run . --variant k@INVRET=1 --out o", 2, "INVRET");
    sandbox.replace("experiment.toml", "include = ['headers'], defines.ONE = 2", "defines.ONE = 1");
    sandbox.expect("run . --variant hlsl --out o", 2, "include = [");
}

const TWO_PASSES: &str = "//!PARAM gain\n//!TYPE float\n//!MAXIMUM 2\n1.0\n
//!TEXTURE weights\n//!SIZE 2 1\n//!FORMAT r32f\n0000803e0000403f\n
//!HOOK MAIN\n//!BIND HOOKED\n//!SAVE wide\n//!WIDTH HOOKED.w 2 *\n//!COMPUTE 8 4
void hook() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    imageStore(out_image, at, texelFetch(HOOKED_raw, at / ivec2(2, 1), 0));
}
//!HOOK MAIN\n//!BIND HOOKED\n//!WHEN OUTPUT.w MAIN.w >\nvec4 hook() { return vec4(0); }
//!HOOK MAIN\n//!BIND wide\n//!BIND weights
vec4 hook() { return gain * wide_tex(wide_pos) * texelFetch(weights, ivec2(1, 0), 0).x; }
";

#[test]
fn an_mpv_shader_has_its_passes_tables_and_parameters() {
    let Some(sandbox) = with(&["hook.glsl"]) else { return };
    sandbox.write("two.glsl", TWO_PASSES);
    write_job(&sandbox, "0.375 * src", "set = { file = 'two.glsl', set.gain = 0.5 }\nplain = 'two.glsl'");
    require_right(&sandbox, "set plain@gain=0.5");
    sandbox.expect("run . --variant plain@gain=3 --out o", 2, "to 2, and not 3");
    write_job(&sandbox, "1 - 0.75 * src", "both.passes = [{ file = 'two.glsl' }, { file = 'hook.glsl' }]");
    require_right(&sandbox, "both");
    for (line, refusal) in [
        ("//!OFFSET 0.5 0", "`//!OFFSET` is not supported"),
        ("//!WIDTH MAIN.w 2 *", "it makes 166×51 of 83×51"),
        ("//!WHEN 0", "none of its passes"),
    ] {
        sandbox.write("bad.glsl", format!("//!HOOK MAIN\n{line}\nvec4 hook() {{ return vec4(1); }}"));
        sandbox.expect("run . --variant bad.glsl --size 83x51 --out o", 2, refusal);
    }
}

#[test]
fn upscalers_for_luma_and_for_colour_are_drafted_against_ground_truth() {
    let Some(sandbox) = with(&[]) else { return };
    let upscaler = |point: &str, value: &str| {
        format!(
            "//!HOOK {point}\n//!BIND HOOKED\n//!WIDTH HOOKED.w 2 *\n//!HEIGHT HOOKED.h 2 *\nvec4 hook() {{ return {value}; }}"
        )
    };
    sandbox.write("smooth.glsl", upscaler("LUMA", "HOOKED_tex(HOOKED_pos)"));
    sandbox.write(
        "blocks.glsl",
        upscaler("MAIN", "texelFetch(HOOKED_raw, ivec2(HOOKED_pos * HOOKED_size), 0).gbra"),
    );
    sandbox.expect("new up --from blocks.glsl smooth.glsl", 0, "guess");
    sandbox.expect("bench up --size 96x64 --seconds 0.1 --json r.json", 0, "");
    let results = sandbox.json("r.json")["results"].clone();
    let [blocks, smooth] = [0, 1].map(|index| results[index]["accuracy"]["psnr"].as_f64().unwrap());
    assert!(20.0 < blocks && blocks < 50.0 && blocks != smooth && 20.0 < smooth, "{results:#}");
}

#[test]
fn drafts_of_fragment_shaders_and_the_templates_with_them_pass_their_check() {
    let Some(sandbox) = with(&["frag.wgsl", "hook.glsl", "toy.glsl", "vignette.frag"]) else { return };
    for how in ["--from frag.wgsl hook.glsl", "--from toy.glsl vignette.frag", "--template raster"] {
        let folder = how.replace([' ', '-', '.'], "");
        sandbox.expect(&format!("new {folder} {how}"), 0, "");
        assert_eq!(sandbox.expect(&format!("check {folder} --size 64x48"), 0, "").matches("ok, ").count(), 2);
    }
}

#[test]
fn a_plain_c_function_is_drafted_and_its_call_is_checked_by_the_compiler() {
    let Some(sandbox) = with(&["plain.c"]) else { return };
    sandbox.expect("new job --from plain.c", 0, "--allow-native");
    let call = "nv12_to_rgb(y, y_stride, uv, uv_stride, rgb, rgb_stride, width, height)";
    assert!(sandbox.read("job/experiment.toml").contains(call));
    sandbox.expect("check job --allow-native --size 64x48", 0, "ok, ");
    sandbox.expect("run job --variant plain.c --out o", 2, "the manifest adds `call`");
    sandbox.replace("job/experiment.toml", "uv, uv_stride", "uv_stride, uv");
    sandbox.expect("run job --allow-native --variant plain --out o", 2, "int-conversion");
    sandbox.write("odd.c", "void f(const float *src, float *dst, struct options *how) {}");
    sandbox.expect("new odd --from odd.c", 0, "");
    assert!(sandbox.read("odd/experiment.toml").contains("nothing fits `how`"));
}

#[test]
fn functions_of_several_files_and_of_packages_need_no_wrapper() {
    let Some(sandbox) = with(&[]) else { return };
    sandbox.write("include/lib.h", "namespace lib { unsigned char flipped(unsigned char); }");
    sandbox.write(
        "other.cpp",
        "#include <lib.h>\nunsigned char lib::flipped(unsigned char value) { return TOP - value; }",
    );
    let main = "#include <lib.h>\nvoid flip(const unsigned char *a, unsigned char *b, int n) { while (n--) b[n] = lib::flipped(a[n]); }";
    sandbox.write("main.cpp", main);
    sandbox.write("theirs.py", "def run(a, top):\n    return top - a\n");
    sandbox.write("package/tools.py", "def flip(image):\n    return ~image\n");
    let variants = "cpp = { file = 'main.cpp', sources = ['other.cpp'], include = ['include'], defines.TOP = 255, call = 'flip(src, dst, src_length)' }
        named = 'package.tools:flip'
        returned = { module = 'numpy', call = 'numpy.invert(src)' }
        filled = { module = 'numpy', call = 'numpy.subtract(255, src, out=dst).size' }
        file = { file = 'theirs.py', call = 'run(src, 255)' }";
    write_job(&sandbox, "1 - src", variants);
    require_right(&sandbox, "cpp named returned filled file");
    sandbox.expect("run . --variant returned --out o", 2, "--allow-native");
    sandbox.expect("new drafted --from numpy.ma:ravel numpy.fft:fftshift", 0, "");
    assert!(
        sandbox
            .read("drafted/experiment.toml")
            .contains("[variants.fftshift]\nfile = \"numpy.fft:fftshift\"")
    );
    write_job(&sandbox, "src", "shader = { file = 'a.wgsl', call = 'f()' }");
    sandbox.expect("list .", 2, "`call` is not for a shader");
}

#[test]
fn one_hlsl_file_may_hold_several_passes() {
    let Some(sandbox) = with(&[]) else { return };
    sandbox.write(
        "two.hlsl",
        "Texture2D<float4> src; RWTexture2D<float4> half_way; Texture2D<float4> again; RWTexture2D<float4> dst;
        [numthreads(8, 8, 1)] void invert(uint2 at : SV_DispatchThreadID) { half_way[at] = 1 - src[at]; }
        [numthreads(4, 4, 1)] void halve(uint2 at : SV_DispatchThreadID) { dst[at] = again[at] / 2; }",
    );
    let passes = "passes = [{ entry = 'invert' }, { entry = 'halve', bind.again = 'half_way' }]";
    let scratch = "scratch.half_way.texture = 'rgba16float'";
    write_job(&sandbox, "(1 - src) / 2", &format!("two = {{ file = 'two.hlsl', {scratch}, {passes} }}"));
    require_right(&sandbox, "two");
}

#[test]
fn a_function_is_picked_from_a_library_in_one_header() {
    let sandbox = Sandbox::new();
    sandbox.write("include/lib/level.h", "#define WHITE 255");
    sandbox.write(
        "src/tiny.h",
        "#ifdef TINY_IMPLEMENTATION\n#include <stdbool.h>\n#include \"lib/level.h\"
        void invert(const unsigned char *in, unsigned char *out, int n, bool keep) { while (n--) out[n] = keep ? in[n] : WHITE - in[n]; }
        void last(const float *a, float *b, struct Unknown *c) {}\n#endif",
    );
    sandbox.expect("new job --from src/tiny.h:invret", 2, "invert");
    sandbox.expect("new job --from src/tiny.h:invert", 0, "");
    assert!(sandbox.read("job/experiment.toml").contains("keep = { default = 0, min = 0, max = 1 }"));
    sandbox.expect("check job --allow-native --size 32x16", 0, "ok, ");
}
