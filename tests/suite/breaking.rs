//! What breaks real kernels: `check` finds each mistake, and condemns no honest kernel.

use crate::support::{BYTES, Sandbox, has_gpu, has_python, has_runtime};

const CHECK: &str = "check . --allow-native --size 96x64 --variants";
const COPIES: &str = "for (long i = 0; i < w * h; i++) out[i] = in[i];";
const BOX: &str = "import numpy as np
def box(image, r):
    padded = np.pad(image.astype(float), r, 'edge')
    rows = sum(padded[y : y + image.shape[0]] for y in range(2 * r + 1))
    return sum(rows[:, x : x + image.shape[1]] for x in range(2 * r + 1))\n";

fn sandbox() -> Option<Sandbox> {
    has_python("numpy").then(Sandbox::new)
}

#[test]
fn narrow_counters_and_sums_meet_flat_and_large_frames() {
    let Some(sandbox) = sandbox() else { return };
    let scalar = ["'luma-u8'", "{ type = 'f32', shape = [1], tolerance = 0.01 }"];
    for (expression, body, input) in [
        (
            "np.bincount(image.ravel()).max()",
            "uint16_t n[256] = {0}, most = 0; for (long i = 0; i < w * h; i++) if (++n[in[i]] > most) most = n[in[i]]; *(float *)out = most;",
            "320×240 white",
        ),
        (
            "image.mean()",
            "uint32_t sum = 0; for (long i = 0; i < w * h; i++) sum += in[i]; *(float *)out = (double)sum / (w * h);",
            "4352×3968 white",
        ),
        (
            "image.min()",
            "uint8_t least = 255; for (long i = 0; i < w * h; i++) if (in[i] < least) least = in[i]; *(float *)out = least % 255;",
            "37×64 white",
        ),
    ] {
        sandbox.write_job(scalar, "image", expression, "");
        sandbox.write_c("k.c", "", body);
        sandbox.expect(&format!("{CHECK} k.c"), 1, &format!("FAILED: on {input}"));
    }
}

#[test]
fn a_row_buffer_meets_a_wide_frame_and_the_errors_are_located() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write_job(BYTES, "image", "image", "");
    sandbox.write_c("k.c", "", "for (long i = 0; i < w * h; i++) out[i] = i % w < 4096 ? in[i] : 0;");
    assert!(
        sandbox.expect(&format!("{CHECK} k.c"), 1, "on 8190×18").contains("only columns 4096 to 8189 differ")
    );
    sandbox.write_c(
        "k.c",
        "",
        &format!("{COPIES} for (long i = 0; i < w * h; i++) out[i] ^= i < w || i % w == 0;"),
    );
    let race = "bench . --allow-native --size 96x64 --seconds 0.1 --variants k.c";
    assert!(sandbox.expect(race, 1, "only the outer pixel differs").contains(" dB"));
}

#[test]
fn values_inside_a_range_are_tried() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write_job(BYTES, "image, by", "image // by", "[params]\nby = { default = 3, min = 1, max = 9 }");
    sandbox.write("k.py", "def run(image, by): return image // (by | 1)");
    sandbox.expect(&format!("{CHECK} k.py"), 1, "by=2");
}

#[test]
fn a_read_outside_an_input_fails_unless_the_job_has_padding() {
    let Some(sandbox) = sandbox().filter(|_| has_runtime("opencl")) else { return };
    let peeks = |offset| {
        format!(
            "volatile int none = 0; for (long i = 0; i < w * h; i++) out[i] = in[i] + none * in[i + {offset}];"
        )
    };
    sandbox.write_c("after.c", "", &peeks("w"));
    sandbox.write_c("before.c", "", &peeks("-1"));
    sandbox.write(
        "after.cl",
        "__kernel void k(__global const uchar *image, __global uchar *out, int width) {
    int i = get_global_id(0); out[i] = image[i] + (width < 0) * ((volatile __global const uchar *)image)[i + width]; }",
    );
    sandbox.write_job(BYTES, "image", "image", "");
    for (file, side) in
        [("after.c", "past the end"), ("before.c", "before the start"), ("after.cl", "past the end")]
    {
        sandbox.expect(&format!("{CHECK} {file}"), 1, &format!("it reads {side} of `image`"));
    }
    sandbox.write_job(["{ type = 'luma-u8', padding = 'width' }", "'u8'"], "image", "image", "");
    sandbox.expect(&format!("{CHECK} after.c,before.c,after.cl"), 0, "ok, ");
}

#[test]
fn shared_memory_is_not_zeroed_for_glsl_and_threads_do_not_run_in_order() {
    let Some(sandbox) = sandbox().filter(|_| has_gpu()) else { return };
    sandbox.write_job(
        ["'luma-f32'", "'f32'"],
        "image",
        "np.pad(image, ((0, 0), (1, 0)), 'edge')[:, :-1]",
        "",
    );
    let right = "#version 450\n//! pass main: width / 64, height\nlayout(local_size_x = 64) in;
layout(binding = 0) uniform P { uint width; };
layout(binding = 1) readonly buffer A { float image[]; };
layout(binding = 2) writeonly buffer B { float result[]; };
shared struct { vec2 pair; } tile[65];
void main() {
    uint i = gl_LocalInvocationIndex, x = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y * width;
    tile[i + 1].pair.y = image[row + min(x, width - 1)];
    if (i == 0) tile[0].pair.y = image[row + max(x, 1) - 1];
    barrier();
    if (x < width) result[row + x] = tile[i].pair.y;
}";
    sandbox.write("right.comp", right);
    sandbox.write("adds.comp", right.replace("y = image", "y += image"));
    sandbox.write("races.comp", right.replace("barrier();", ""));
    sandbox.expect(&format!("{CHECK} right.comp"), 0, "races between its threads are not ruled out");
    sandbox.expect(&format!("{CHECK} adds.comp"), 1, "only wgpu zeroes it");
    sandbox.expect(&format!("{CHECK} races.comp"), 1, "FAILED");
    let wgsl = "//! pass main: width / 64, height
struct Ids { @builtin(global_invocation_id) at: vec3u, @builtin(local_invocation_id) own: vec3u }
override SIZE: u32 = 64;
@group(0) @binding(0) var<uniform> width: u32;
@group(0) @binding(1) var<storage, read> image: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<workgroup> tile: array<f32, 65>;
@compute @workgroup_size(SIZE) fn main(id: Ids) {
    let row = id.at.y * width;
    tile[id.own.x + 1] += image[row + min(id.at.x, width - 1)];
    if id.own.x == 0 { tile[0] = image[row + max(id.at.x, 1) - 1]; }
    workgroupBarrier();
    if id.at.x < width { out[row + id.at.x] = tile[id.own.x]; }
}";
    sandbox.write("right.wgsl", wgsl);
    sandbox.write("races.wgsl", wgsl.replace("workgroupBarrier();", ""));
    sandbox.expect(&format!("{CHECK} right.wgsl"), 0, "ok, ");
    sandbox.expect(&format!("{CHECK} races.wgsl"), 1, "FAILED");
}

#[test]
fn a_kernel_with_limits_must_follow_its_input_its_size_and_its_parameters() {
    let Some(sandbox) = sandbox() else { return };
    let variant = "k = { file = 'k.py', accept = { psnr = 30 } }";
    let floats = ["'luma-f32'", "'f32'"];
    sandbox.write_job(floats, "image", "image / (image.mean() + 1e-3) / 4", variant);
    sandbox.write("k.py", "def setup(image):\n    global mean\n    mean = image.mean()\ndef run(image): return image / (mean + 1e-3) / 4");
    sandbox.expect(&format!("{CHECK} k"), 1, "it keeps something of an earlier frame");
    sandbox.write("k.py", "def run(image): return image / (image[::2].mean() + 1e-3) / 4");
    sandbox.expect(&format!("{CHECK} k"), 0, "ok, ");
    sandbox.write("k.py", "def run(image):\n    out = image / (image.mean() + 1e-3) / 4\n    out[:, out.shape[1] // 2 * 2 :] = 1\n    return out");
    sandbox.expect(&format!("{CHECK} k"), 1, "on 199×121 scene, it is far worse than at");
    sandbox.replace("k.py", "// 2 * 2", "// 16 * 16");
    sandbox.expect(&format!("{CHECK} k"), 1, "only columns 192 to 199 differ");

    sandbox.write_job(
        floats,
        "image, gamma",
        "image ** gamma",
        &format!("{variant}\n[params]\ngamma = {{ default = 2, min = 1, max = 6 }}"),
    );
    sandbox.write("k.py", "def run(image): return image * image");
    sandbox.expect(&format!("{CHECK} k"), 1, "it does not follow its parameters");
    sandbox.write("k.py", "def run(image, gamma): return (image ** gamma * 64).round() / 64");
    sandbox.expect(&format!("{CHECK} k"), 0, "ok, ");
}

#[test]
fn a_reference_that_is_constant_or_does_not_repeat_itself_is_named() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write("zero.py", "def run(image): return image * 0");
    for (expression, words) in [
        ("image // 255 // 2", "the reference is constant"),
        ("np.random.randint(0, 255, image.shape)", "the reference does not repeat itself"),
    ] {
        sandbox.write_job(BYTES, "image", expression, "");
        for command in ["check", "bench", "gate --old zero.py --new zero.py"] {
            let variants = if command.starts_with("gate") { "" } else { "--variants zero.py" };
            sandbox.expect(&format!("{command} . --allow-native --size 96x64 {variants}"), 1, words);
        }
    }
}

#[test]
fn work_in_a_transfer_is_found_in_python_and_in_c() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write_job(BYTES, "image", "255 - image // 2", "");
    for (upload, run, status) in [
        ("255 - a // 2", "image.copy()", 1),
        ("a.copy()", "255 - image // 2", 0),
        ("a.T.astype(float)", "255 - image // 2", 0),
    ] {
        let download = if upload.contains(".T") { "a.T" } else { "a" };
        sandbox.write("k.py", format!("upload = lambda a: {upload}\nrun = lambda image: {run}\ndownload = lambda a: {download}\nsynchronize = int"));
        sandbox.expect(
            &format!("{CHECK} k.py"),
            status,
            if status == 0 { "ok, " } else { "work that belongs in `run`" },
        );
    }
    let hooks = "#include \"kernelscope.h\"\nstatic uint8_t kept[1 << 21];
#define ALL(job) for (uint64_t i = 0; i < job->inputs->shape[0] * job->inputs->shape[1]; i++)
int32_t kernelscope_upload(ks_job *job) { ALL(job) kept[i] = 255 - ((uint8_t *)job->inputs->data)[i] / 2; return 0; }
int32_t kernelscope_download(ks_job *job) { ALL(job) ((uint8_t *)job->outputs->data)[i] = kept[i]; return 0; }";
    sandbox.write_c("k.c", hooks, "");
    sandbox.expect(&format!("{CHECK} k.c"), 1, "its upload or its download does the work");
}

#[test]
fn a_kernel_may_decline_a_size_but_not_the_raced_one() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write_job(BYTES, "image", "image", "");
    sandbox.write_c("k.c", "", &format!("if (w * h == 1) return 1; {COPIES}"));
    sandbox.write(
        "k.py",
        "def run(image):\n    if image.size == 1: raise ValueError('too small')\n    return image",
    );
    for file in ["k.c", "k.py"] {
        sandbox.expect(
            &format!("bench . --allow-native --size 96x64 --seconds 0.1 --json r.json --variants {file}"),
            0,
            "it declines 1×1 noise",
        );
        assert_eq!(sandbox.report("r.json").results[0].detail.declined, ["1×1 noise"]);
        sandbox.expect(&format!("check . --allow-native --size 1x1 --variants {file}"), 1, "FAILED");
    }
    sandbox.expect(
        "gate . --allow-native --size 96x64 --slower 100000 --old ref --new k.c",
        1,
        "it declines 1×1 noise, which the old one takes",
    );
    sandbox.write("k.py", "def run(image): return image[1] * 0 + image");
    sandbox.expect(&format!("{CHECK} k.py"), 1, "IndexError");
}

#[test]
fn an_approximate_variant_of_a_built_in_experiment_is_held_to_the_budget() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write(
        "k.py",
        format!("{BOX}fidelity = 'approximate'\ndef run(image, radius): return box(image, radius).round(2)"),
    );
    let race = "stencil --variants k.py --size 96x64";
    sandbox.expect(&format!("bench {race} --accept psnr=60"), 0, "Ship k.py");
    sandbox.expect(&format!("check {race} --accept psnr=60"), 0, "ok, ");
    sandbox.expect(&format!("bench {race} --seconds 0.1 --accept psnr=90"), 1, "under the budget of 90.0 dB");
    assert!(
        sandbox
            .expect(&format!("bench {race} --seconds 0.1"), 1, "an error budget would take")
            .contains(" dB")
    );
}

#[test]
fn a_script_is_a_real_module_even_in_a_pool() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write("pkg/__init__.py", "");
    sandbox.write("pkg/helpers.py", BOX);
    sandbox
        .write("pkg/relative.py", "from .helpers import box\nrun = lambda image, radius: box(image, radius)");
    sandbox.write(
        "pkg/absolute.py",
        "from pkg.helpers import box\nrun = lambda image, radius: box(image, radius)",
    );
    sandbox.write(
        "pool.py",
        format!(
            "{BOX}import multiprocessing\nGAIN = 0\npool = None\ndef work(image, r): return box(image, r) * GAIN
def setup():\n    global pool\n    pool = pool or multiprocessing.get_context('spawn').Pool(1)
def run(image, radius): return pool.apply(work, (image, radius))"
        ),
    );
    sandbox.write(
        "context.py",
        format!("{BOX}def setup():\n    global context\n    context = np\nupload = lambda a: context.array(a)\ndownload = np.array\nsynchronize = int\nrun = lambda image, radius: box(image, radius)"),
    );
    let variants = "pkg/relative.py,pkg/absolute.py,pool.py@GAIN=1,context.py";
    sandbox.expect(&format!("check stencil --size 96x64 --variants {variants}"), 0, "ok, ");
}

#[test]
fn a_header_may_be_included_in_both_arms_of_an_if() {
    let Some(sandbox) = sandbox().filter(|_| has_runtime("opencl")) else { return };
    sandbox.write_job(BYTES, "image", "image", "");
    sandbox.write("zero.h", "#pragma once\n#define ZERO 0");
    sandbox.write(
        "k.cl",
        "#if 0\n#include \"zero.h\"\n#else\n#include \"zero.h\"\n#endif\n#include \"zero.h\"
__kernel void k(__global const uchar *image, __global uchar *out) { out[get_global_id(0)] = image[get_global_id(0)] + ZERO; }",
    );
    sandbox.expect(&format!("{CHECK} k.cl"), 0, "ok, ");
}

#[test]
fn a_header_may_include_itself_and_an_option_replaces_its_macro() {
    let Some(sandbox) = sandbox().filter(|_| has_runtime("opencl")) else { return };
    sandbox.write_job(BYTES, "image", "image", "");
    sandbox.write(
        "sub/two.h",
        "#ifndef ONCE\n#define ONCE\n#include \"two.h\"\n#else\n#define OFFSET 1\n#endif",
    );
    let kernel = "__kernel void k(__global const uchar *in, __global uchar *to) { to[get_global_id(0)] = in[get_global_id(0)] + OFFSET; }";
    sandbox.write("k.cl", format!("#include \"sub/two.h\"\n{kernel}"));
    sandbox.write_c(
        "k.c",
        "#include \"sub/two.h\"",
        "for (long i = 0; i < w * h; i++) out[i] = in[i] + OFFSET;",
    );
    for file in ["k.cl", "k.c"] {
        sandbox.expect(&format!("{CHECK} {file}"), 1, "FAILED");
        sandbox.expect(&format!("{CHECK} {file}@OFFSET=0"), 0, "ok, ");
    }
}

#[test]
fn headers_compile_however_they_are_written_and_reached() {
    let Some(sandbox) = sandbox().filter(|_| has_runtime("opencl")) else { return };
    sandbox.write_job(BYTES, "image", "image", "");
    let kernel = "__kernel void k(__global const uchar *in, __global uchar *to) { to[get_global_id(0)] = in[get_global_id(0)] + OFFSET; }";
    sandbox.write("sub/k.cl", format!("//! flags -I.\n#include \"a.h\"\n#include <b.h>\n{kernel}"));
    sandbox.write(
        "sub/a.h",
        b"// Jos\xe9\n#pragma once\nint helper(void) { return 0; }\n#define OFFSET helper()",
    );
    sandbox.write("sub/b.h", "#include \"a.h\"");
    sandbox.expect(&format!("{CHECK} sub/k.cl"), 0, "ok, ");

    sandbox.write("k.cl", format!("#include \"c.h\"\n{kernel}"));
    sandbox.write_c("k.c", "#include \"c.h\"", "for (long i = 0; i < w * h; i++) out[i] = in[i] + OFFSET;");
    sandbox.write("c.h", b"// Jos\xe9\n#undef OFFSET\n#define OFFSET \\\n 1 /* a long\n comment */\n");
    for file in ["k.cl", "k.c"] {
        sandbox.expect(&format!("{CHECK} {file}@OFFSET=0"), 0, "ok, ");
    }
}

#[test]
fn a_library_may_refuse_a_tiny_frame_and_half_floats_may_overflow_on_huge_values() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write_job(["'luma-f32'", "'f32'"], "image", "image", "k = 'k.py'");
    sandbox
        .write("k.py", "import numpy as np\ndef run(image): return image + 0 * np.gradient(image, axis=1)");
    sandbox.expect(&format!("{CHECK} k"), 0, "it declines 1×1 noise");
    sandbox.write("k.py", "import numpy as np\ndef run(image): return np.stack([image[:, 0::2], image[:, 1::2]], 2).reshape(image.shape)");
    sandbox.expect(&format!("{CHECK} k"), 1, "ValueError");

    sandbox.write(
        "half.py",
        "import numpy as np
fidelity = 'approximate'
def run(image, radius):
    side = 2 * radius + 1
    padded = np.pad(image.astype('f2'), radius, mode='edge')
    return np.lib.stride_tricks.sliding_window_view(padded, (side, side)).sum((2, 3), dtype='f4')",
    );
    sandbox.expect("check stencil --variants half.py --accept psnr=45 --size 64x48", 0, "ok, ");
}
