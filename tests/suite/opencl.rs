//! OpenCL variants, on whichever device there is. In CI that is PoCL.

use crate::support::{Sandbox, has_runtime, in_repository};
use crate::wrong_kernels::assert_out;

/// A right stencil with no header, which runs `first` and `last` in each thread.
pub fn stencil(first: &str, last: &str) -> String {
    format!(
        "__kernel void box(__global float *image, __global float *sum, int width, int height, int image_stride, int radius) {{
            int x = get_global_id(0), y = get_global_id(1), at = y * width + x;
            {first}
            float total = 0;
            for (int j = -radius; j <= radius; j++) for (int i = -radius; i <= radius; i++)
                total += image[clamp(y + j, 0, height - 1) * image_stride + clamp(x + i, 0, width - 1)];
            sum[at] = total;
            {last}
        }}"
    )
}

fn example(name: &str) -> String {
    in_repository(&format!("examples/opencl/{name}.cl")).display().to_string()
}

#[test]
fn the_examples_pass_and_stand_against_their_own_devices_copy() {
    if !has_runtime("opencl") {
        return;
    }
    let sandbox = Sandbox::new();
    let variants = format!("cpu-simd,{},{}", example("stencil-buffer"), example("stencil-image"));
    let printed = sandbox.expect(
        &format!("bench stencil --variants '{variants}' --size 320x240 --seconds 1 --json r.json"),
        0,
        "",
    );
    let report = sandbox.report("r.json");
    for result in &report.results[1..] {
        let detail = &result.detail;
        assert!(result.accuracy.passed && detail.checked == Some(true) && detail.upload_ms.is_some());
        assert_eq!(detail.copy, format!("opencl-copy on {}", detail.device));
        assert!(report.races[0].controls.contains_key(&detail.copy));
        assert_eq!(detail.software_adapter, printed.contains("stencil-image.cl (on a CPU"));
        assert_eq!(detail.software_adapter, detail.device.contains("OpenCL on a CPU"));
    }
    let variants = format!("{},{}", example("motion-buffer"), example("motion-image"));
    sandbox.expect(
        &format!("check motion --variants '{variants}' --size 96x64"),
        0,
        "motion-image.cl   exact     ok",
    );
    let list = in_repository("tests/fixtures/languages/match.cl");
    sandbox.expect(&format!("check match --variants '{}' --size 128x128", list.display()), 0, "ok, ");
}

#[test]
fn a_launch_has_the_devices_own_time() {
    use kernelscope::engine::loaded::LoadedVariant;
    use kernelscope::runtime::phases::Start;
    use kernelscope::runtime::{Batch, Workspace};
    use kernelscope::service::Hardware;
    if has_runtime("opencl") {
        let experiment = crate::support::registry().find("stencil").unwrap();
        let engine = &mut crate::support::engine(&Hardware::default());
        let workspace = &mut Workspace::new(&experiment.small_task().unwrap());
        let mut variant = LoadedVariant::resolve(&experiment, &example("stencil-image")).unwrap();
        let sample = variant.sample(engine, workspace, Start::Poisoned, Batch::ONCE).unwrap();
        assert!(
            sample.claimed.is_some_and(|device| device <= sample.wall) && sample.upload.ms() > 0.0,
            "{sample:?}"
        );
    }
}

#[test]
fn a_manifest_launches_kernels_as_they_are() {
    if !has_runtime("opencl") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "flat.cl",
        "#define KERNEL(name) __kernel void name
        #ifdef WIDE
        typedef long2 Size;
        #else
        typedef int2 Size;
        #endif
        #define X 0
        KERNEL(halve)(__global const uchar *src, __global uchar *dst, Size size) {
            int at = get_global_id(X), x = at % (size.x / 2), y = at / (size.x / 2);
            #pragma unroll
            for (int c = 0; c < 3; c++) {
                __global const uchar *p = src + 3 * (2 * y * size.x + 2 * x) + c;
                dst[3 * at + c] = (p[0] + p[3] + p[3 * size.x] + p[3 * size.x + 3] + 2) / 4;
            }
        }",
    );
    sandbox.write(
        "images.cl",
        "__kernel void blend(read_only image2d_t src, sampler_t s, write_only image2d_t dst, __local float4 *tile) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            tile[get_local_id(0)] = read_imagef(src, s, convert_float2(2 * at + 1));
            if (all(at < get_image_dim(dst))) write_imagef(dst, at, tile[get_local_id(0)]);
        }
        __kernel void store(read_only image2d_t src, write_only image2d_t dst) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            if (all(at < get_image_dim(dst))) write_imagef(dst, at, read_imagef(src, at));
        }",
    );
    sandbox.write(
        "experiment.toml",
        "format = 1\nreference = 'flat'\n[size]\nmultiple = 2\n[inputs]\nphoto = 'rgb-u8'
        [outputs]\nsmall = { type = 'rgb-u8', shape = ['height / 2', 'width / 2'], tolerance = 1 }
        [variants]\nflat = { file = 'flat.cl', set = { size = ['width', 'height'] } }
        [variants.images]\nfile = 'images.cl'\ngroup = [8]\ngroups = ['width / 16', 'height / 2']
        scratch = { between = { texture = 'rgba32float', shape = ['height / 2', 'width / 2'] }, tile = { type = 'rgba-f32', shape = [8] } }
        passes = [
          { entry = 'blend', bind = { src = 'photo', dst = 'between', s = 'linear' } },
          { entry = 'store', bind = { src = 'between', dst = 'small' } },
        ]",
    );
    sandbox.expect("check . --size 64x48", 2, "--allow-native");
    sandbox.expect("check . --allow-native --size 64x48", 0, "rounding  ok");
    sandbox.write("experiment.toml", sandbox.read("experiment.toml").replace("'linear'", "'nearest'"));
    sandbox.expect("check . --allow-native --size 64x48", 1, "FAILED");
}

#[test]
fn a_drafted_manifest_races_kernels_of_several_languages() {
    if !has_runtime("opencl") || !crate::support::has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("truth.py", "def run(picture, gain):\n    return picture * gain");
    sandbox.write(
        "scale.cl",
        "kernel void scale(global const float *in, global float *out, float gain, int n) {
            int at = get_global_id(0);
            if (at < n) out[at] = in[at] * gain;
        }",
    );
    sandbox.expect("new race --from truth.py scale.cl", 0, "--allow-native");
    sandbox.expect("bench race --allow-native --size 64x48 --set gain=2.5 --seconds 0.2", 0, "identical");
}

#[test]
fn each_mistake_in_a_file_comes_with_its_place() {
    if !has_runtime("opencl") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("mine.h", "\n\nconstant int n = nothing;");
    sandbox.write("k.cl", "#include \"mine.h\"\n\n\nkernel void k(global float *sum) { *sum = missing; }");
    for place in ["mine.h:3:", "k.cl:4:"] {
        sandbox.expect("check stencil --variants k.cl", 2, place);
    }
    sandbox.write(
        "k.cl",
        "\nkernel void k(global double *image, global float *sum, int wdth, sampler_t s, local int *tile) {}",
    );
    for words in [
        "`image` points to double",
        "there is no constant `wdth`",
        "`s` has no filter",
        "`tile` is a group's own memory",
    ] {
        sandbox.expect("check stencil --variants k.cl", 2, &format!("k.cl:2: {words}"));
    }
    sandbox.write("k.cl", stencil("", ""));
    sandbox.expect("check stencil --variants k.cl@device=no-such", 2, "there is no device `no-such`");
}

#[test]
fn no_wrong_kernel_is_shipped_and_each_costs_itself_alone() {
    if !has_runtime("opencl") {
        return;
    }
    let sandbox = Sandbox::new();
    for (first, last, words) in [
        ("if (!isnan(sum[at])) return;", "", "a new frame over the last one's outputs"),
        ("if (x >= width / 8 * 8) return;", "", "fails on odd sizes"),
        ("", "if (at == 0) sum[width * height] = 0;", "wrote outside `sum`"),
        ("", "if (at == 0) sum[-1] = 0;", "wrote outside `sum`"),
        ("", "if (at == 0) image[0] = -1;", "wrote to its input `image`"),
    ] {
        sandbox.write("k.cl", format!("//! group 1\n{}", stencil(first, last)));
        assert_out(&sandbox, "stencil --variants cpu-simd,k.cl --size 96x64", words);
    }
    // A GPU's driver might be reset by these two.
    if !sandbox.expect("list", 0, "").contains("@device=1")
        && sandbox.expect("list", 0, "").contains("OpenCL on a CPU")
    {
        for (first, words) in [
            ("sum[1L << 44] = 0;", "it crashed"),
            ("for (volatile int spin = !isnan(sum[at]); spin;) {}", "did not finish"),
        ] {
            sandbox.write("k.cl", stencil(first, ""));
            assert!(
                sandbox
                    .expect("check stencil --size 64x48 --variants k.cl,cpu-simd", 1, words)
                    .contains("ok, 56 cases")
            );
        }
    }
}
