//! CUDA variants. NVRTC really compiles them; a stand-in for the driver then runs the same source on the CPU.

use std::path::Path;
use std::process::Command;

use crate::support::{Sandbox, expect, has_python, in_repository, python};

fn has_nvrtc() -> bool {
    has_python("nvidia.cu13, nvidia.cuda_runtime")
}

/// A command that finds the stand-in, with `kernel` of `file` built into it.
fn on_the_stand_in(sandbox: &Sandbox, file: &Path, kernel: &str, line: &str) -> Command {
    let script = "import nvidia.cuda_runtime as package; print(package.__path__[0])";
    let package = expect(python().args(["-c", script]), 0, "");
    let mut compiler = Command::new("c++");
    compiler
        .args(["-std=c++17", "-O1", "-shared", "-fPIC", "-DBITS=16", "-o"])
        .arg(sandbox.path("libcuda.so"));
    compiler
        .arg(format!("-I{}/include", package.trim()))
        .arg(in_repository("tests/fixtures/cuda/driver.cpp"));
    expect(compiler.arg(format!("-DKERNEL_FILE={file:?}")).arg(format!("-DKERNEL={kernel}")), 0, "");
    let mut command = sandbox.command(line);
    command.env("LD_LIBRARY_PATH", sandbox.path(""));
    command
}

#[test]
fn the_examples_compile_and_pass_on_the_stand_in() {
    if !has_nvrtc() {
        return;
    }
    let sandbox = Sandbox::new();
    for name in ["tex2d", "gather"] {
        let file = in_repository(&format!("examples/cuda/interpolate-{name}.cu"));
        // Large enough for each transfer to go in several parts.
        let race = format!(
            "bench interpolate --variants '{}' --set depth=16 --size 1400x800 --seconds 0.1 --json r.json",
            file.display()
        );
        expect(&mut on_the_stand_in(&sandbox, &file, "interpolate", &race), 0, "ran on Stand-in (CUDA)");
        let result = &sandbox.report("r.json").results[0];
        assert!(
            result.accuracy.passed
                && result.detail.checked == Some(true)
                && result.detail.share_of_copy.is_some()
        );
        assert_eq!(result.detail.copy, "cuda-copy on Stand-in (CUDA)");
    }
}

#[test]
fn no_wrong_kernel_passes() {
    if !has_nvrtc() {
        return;
    }
    let sandbox = Sandbox::new();
    for (first, last, status, words) in [
        ("", "", 0, "ok, 56 cases"),
        ("if (sum[at] == sum[at]) return;", "", 1, "a new frame over the last one's outputs"),
        ("", "if (at == 0) sum[width * height] = 0;", 1, "wrote outside `sum`"),
    ] {
        let body = crate::opencl::stencil(&format!("if (x >= width || y >= height) return; {first}"), last)
            .replace("__global ", "")
            .replace("__kernel", "__global__")
            .replace("get_global_id(0)", "blockIdx.x * blockDim.x + threadIdx.x")
            .replace("get_global_id(1)", "blockIdx.y * blockDim.y + threadIdx.y");
        let clamp = "__device__ int clamp(int at, int least, int most) { return min(max(at, least), most); }";
        let file = sandbox.write("k.cu", format!("{clamp}\n{body}"));
        expect(
            &mut on_the_stand_in(&sandbox, &file, "box", "check stencil --variants k.cu --size 64x48"),
            status,
            words,
        );
    }
}

#[test]
fn a_whole_program_is_compiled_for_its_kernels_with_or_without_a_card() {
    if !has_nvrtc() {
        return;
    }
    let sandbox = Sandbox::new();
    let program = "//! group 16, 16\n//! pass box<float>: width / 16, height / 16
#include <cuda_runtime.h>\n#include <cstdint>\n#include <iostream>\n#include <vector>
template <typename T> __global__ void box(const T *image, T *sum, std::uint32_t wdth) { *sum = MISSING; }
void launch(cudaStream_t stream) { box<float><<<1, 1, 0, stream>>>(nullptr, nullptr, 0); }
int main() { std::vector<float> all(9); std::cout << all[0]; }";
    sandbox.write("k.cu", program);
    sandbox.expect("check stencil --variants k.cu", 2, "k.cu(7): error: identifier \"MISSING\"");
    sandbox.expect("check stencil --variants k.cu@MISSING=0", 2, "k.cu:7: there is no constant `wdth`");
}

#[test]
fn arguments_are_those_of_the_branch_and_the_kernel_that_are_compiled() {
    if !has_nvrtc() {
        return;
    }
    let sandbox = Sandbox::new();
    let program = "//! group 16\n//! pass img::detail::box: width / 16
#include <cmath>\n#include <sys/time.h>\n#include <vector>\nusing std::vector;
struct Timer { cudaEvent_t start; Timer() { cudaEventCreate(&start); } };
__constant__ float taps[9];
namespace img { namespace detail {
__global__ void other(float *sum) { extern __shared__ float tile[]; *sum = *tile * taps[0]; }
__global__ void box(const float *image,
#if defined(__CUDA_ARCH__) && !defined(OLD)
    int live,
#else
    int dead,
#endif
    float *sum) { *sum = std::sqrt(std::clamp(*image, 0.0f, 1.0f)); }
} }";
    sandbox.write("k.cu", program);
    sandbox.expect("check stencil --variants k.cu", 2, "k.cu:11: there is no constant `live`");
    sandbox.expect("check stencil --variants k.cu@OLD=1", 2, "k.cu:11: there is no constant `dead`");
    sandbox.write("k.cu", program.replace("detail::box", "detail::other"));
    sandbox.expect("check stencil --variants k.cu", 2, "nothing fills the __constant__ `taps`");
    sandbox.write("k.cu", "#include <no_such.h>\nnamespace a { __global__ void k(Unknown *sum) {} }");
    sandbox.expect("check stencil --variants k.cu", 2, "were left empty: no_such.h");
    sandbox.write(
        "marks.cuh",
        "#pragma once\n#include <sys/time.h>\n#define HD __device__\nint main() { return timeval().tv_sec; }",
    );
    sandbox.write("body.inc", "return abs(x);");
    let includes =
        "#include \"marks.cuh\"\n#include \"marks.cuh\"\nHD float f(float x) {\n#include \"body.inc\"\n}";
    sandbox
        .write("k.cu", format!("{includes}\n__global__ void k(float *sum, int unknown) {{ *sum = f(1); }}"));
    sandbox.expect("check stencil --variants k.cu", 2, "k.cu:6: there is no constant `unknown`");
}

#[test]
fn without_a_card_the_others_race_on() {
    let sandbox = Sandbox::new();
    sandbox.expect("new blur", 0, "");
    sandbox.write("blur/k.cu", "__global__ void k(const float *image, float *blurred) {}");
    sandbox.write(
        "blur/experiment.toml",
        sandbox.read("blur/experiment.toml").replace("[variants]", "[variants]\ncuda = 'k.cu'"),
    );
    if crate::support::has_gpu() {
        let mut race = sandbox.command("bench blur --allow-native --size 32x32 --seconds 0.1 --json r.json");
        expect(race.env("CUDA_VISIBLE_DEVICES", ""), 0, "NVIDIA");
        let report = sandbox.report("r.json");
        assert!(report.results.len() > 1 && matches!(&report.races[0].skipped[..], [only] if !only.failed));
    }
}

#[test]
fn an_nvrtc_that_does_not_know_the_card_is_passed_over_or_named() {
    if !has_nvrtc() {
        return;
    }
    let sandbox = Sandbox::new();
    let old = "int nvrtcVersion(int *major, int *minor) { *major = 11; *minor = 2; return 0; }
int nvrtcGetNumSupportedArchs(int *count) { *count = 1; return 0; }
int nvrtcGetSupportedArchs(int *known) { *known = 80; return 0; }";
    sandbox.write("old/lib/nvrtc.c", old);
    sandbox.tool("cc -shared -fPIC old/lib/nvrtc.c -o old/lib/libnvrtc.so.11.2");
    let file = sandbox.copy("assets/doctor/stencil.cu");
    let mut command =
        on_the_stand_in(&sandbox, &file, "box", "check stencil --size 64x48 --variants stencil.cu");
    expect(command.env("CUDA_PATH", sandbox.path("old")), 0, "ok, ");
    expect(command.env("KERNELSCOPE_PYTHON", "none"), 2, "NVRTC 11.2 does not know this card (sm_90)");
}

#[test]
fn a_constant_is_filled_by_name_and_headers_are_found_through_the_manifest() {
    if !has_nvrtc() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("Common/helper_cuda.h", "#include <fstream>\nstd::ifstream settings;");
    sandbox.write(
        "Common/helper_math.h",
        "inline __device__ float twice(float x) { return 2 * x; }\nint host() { return getchar(); }",
    );
    let kernel =
        "#ifdef __CUDACC__\n#include <helper_cuda.h>\n#include <helper_math.h>\ncudaArray *host_side;
#else\n#define twice(x) (2 * (x))\n#endif\n#define CONSTANT c_taps\n__constant__ float c_taps[3];
__global__ void weigh(const float *src, float *dst, int width, int height) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < width * height) dst[at] = twice(src[at]) * c_taps[0] + c_taps[1] + c_taps[2];
}";
    let file = sandbox.write("sample/weigh.cu", kernel);
    sandbox.expect("new job --from sample/weigh.cu", 0, "");
    let drafted = sandbox.read("job/experiment.toml");
    assert!(drafted.contains("include = [\"../Common\"]") && drafted.contains("c_taps.npy"), "{drafted}");

    sandbox.write("truth.py", "def run(src):\n    return 6 * src + 0.5");
    expect(
        python()
            .current_dir(sandbox.path(""))
            .args(["-c", "import numpy; numpy.save('taps', numpy.float32([3, 0.5]))"]),
        0,
        "",
    );
    for (keys, status, words) in [
        ("bind.c_taps = 'taps'", 0, "ok, "),
        ("bind.image = 'taps'", 2, "nothing fills the __constant__ `c_taps`"),
        ("set.c_taps = [3, 0.25, 0.25]", 0, "ok, "),
        ("set.c_taps = [3, 0.25]", 1, "weigh"),
        ("set.c_taps = [3, 0, 0, 0.5]", 2, "holds 12 bytes, and is given 16"),
    ] {
        let job =
            "format = 1\nreference = 'truth'\ninputs = { src = 'luma-f32', taps = { file = 'taps.npy' } }
            outputs.dst = { type = 'f32', tolerance = 1e-4 }\nvariants.truth = 'truth.py'
            [variants.weigh]\nfile = 'sample/weigh.cu'\ninclude = ['Common']";
        sandbox.write("experiment.toml", format!("{job}\n{keys}"));
        let line = "check . --allow-native --size 32x16 --variants weigh";
        expect(&mut on_the_stand_in(&sandbox, &file, "weigh", line), status, words);
    }
}
