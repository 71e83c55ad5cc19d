//! Passes, `explain`, the roofline and what compilers make. Which limit a real kernel gets rests on
//! its times, so `scripts/calibrate_explain.py` holds that.

use serde_json::Value;

use crate::support::{Sandbox, has_gpu, has_runtime, in_repository};

fn explained(sandbox: &Sandbox, arguments: &str, status: i32) -> Value {
    serde_json::from_str(&sandbox.expect(&format!("explain {arguments} --json"), status, "")).unwrap()
}

fn trials(explanation: &Value) -> Vec<&str> {
    explanation["evidence"].as_array().unwrap().iter().map(|found| found["trial"].as_str().unwrap()).collect()
}

fn pass_names(sandbox: &Sandbox) -> Vec<Vec<String>> {
    let results = sandbox.report("result.json").results;
    assert!(results.iter().flat_map(|result| &result.detail.passes).all(|pass| pass.kernel_ms.median > 0.0));
    results.iter().map(|result| result.detail.passes.iter().map(|pass| pass.name.clone()).collect()).collect()
}

#[test]
fn each_pass_has_its_own_time_in_the_result_and_the_page() {
    if !has_gpu() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.expect("new job --template chain", 0, "");
    sandbox.expect("bench job --size 96x64 --seconds 0.3 --json result.json", 0, "The passes of");
    let names = pass_names(&sandbox);
    assert_eq!(names[0], ["blur", "sharpen", "grade"]);
    assert_eq!(names[names.len() - 1].len(), 1);
    sandbox.expect("report result.json --out page.html", 0, "");
    assert!(sandbox.read("page.html").contains("title=\"sharpen\""));
}

#[test]
fn an_opencl_variants_passes_are_timed_and_its_device_has_a_roof() {
    if !has_runtime("opencl") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "experiment.toml",
        "format = 1\nreference = 'twice'\noperations = '2 * width * height'\ninputs.image = 'luma-f32'\n\
         outputs.out = 'f32'\nvariants.twice = 'twice.cl'",
    );
    sandbox.write(
        "twice.cl",
        "//! group 1\n//! pass halve: width * height\n//! pass lift: width * height\n\
         kernel void halve(global const float *image, global float *out) { out[get_global_id(0)] = image[get_global_id(0)] / 2; }\n\
         kernel void lift(global float *out) { out[get_global_id(0)] += 1; }",
    );
    sandbox.expect(
        "bench . --allow-native --size 96x64 --seconds 0.3 --json result.json",
        0,
        "of arithmetic",
    );
    assert_eq!(pass_names(&sandbox), [["halve", "lift"]]);
    let detail = &sandbox.report("result.json").results[0].detail;
    assert_eq!(detail.operations, Some(2.0 * 96.0 * 64.0));
    assert!(detail.peak_operations_per_second.is_some());
    sandbox.write("experiment.toml", sandbox.read("experiment.toml").replace("2 * width", "2 * wide"));
    sandbox.expect("bench . --allow-native --size 96x64", 2, "line 3, key `operations`");
}

#[test]
fn a_page_has_a_roofline_with_a_roof_for_each_number_of_threads() {
    let sandbox = Sandbox::new();
    let race = "--variants cpu-bound,cpu-simd,cpu-threads --threads 2 --size 200x100 --seconds 0.2";
    sandbox.expect(&format!("bench stencil {race} --json result.json"), 0, "");
    assert_eq!(sandbox.report("result.json").results[0].detail.operations, Some(8.0 * 200.0 * 100.0));
    sandbox.expect("report result.json --out page.html", 0, "");
    let page = sandbox.read("page.html");
    assert_eq!([" one thread: ", " 2 threads: "].map(|roof| page.matches(roof).count()), [2, 2]);
}

#[test]
fn every_trial_that_applies_is_in_the_evidence() {
    let sandbox = Sandbox::new();
    let found = explained(&sandbox, "mask --variant cpu-threads --threads 2 --size 640x360", 0);
    for trial in ["copy", "cached-frame", "cold", "fixed-cost", "flat", "noise", "one-thread", "operations"] {
        assert!(trials(&found).contains(&trial), "no {trial} in {found:#}");
    }
    assert!(found["ceilings"]["memory_bytes_per_second"].as_f64().is_some(), "{found:#}");
    assert_eq!(found["limit"], found["limit_here"]);
    sandbox.expect("explain mask --variant cpu-nothing", 2, "choose from");
}

#[test]
fn a_software_adapter_has_no_limit_and_a_manifests_shader_keeps_its_checks() {
    if !has_gpu() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.expect("new blur", 0, "");
    let found = explained(&sandbox, "blur --variant separable --size 128x96", 0);
    assert!(!trials(&found).contains(&"unchecked") && found["notes"].to_string().contains("--allow-native"));
    assert_eq!(found["passes"].as_array().unwrap().len(), 2);
    if found["software_adapter"] == true {
        assert_eq!(found["limit"], "unclear");
        assert!(found["sentence"].as_str().unwrap().starts_with("This adapter is software"));
    }
    assert!(
        trials(&explained(&sandbox, "stencil --variant gpu-buffer --size 128x96", 0)).contains(&"unchecked")
    );
}

#[test]
fn a_reference_that_cannot_run_is_named_as_why_a_kernel_went_unchecked() {
    if !has_gpu() || !has_runtime("python") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "mine.wgsl",
        "@group(0) @binding(0) var image: texture_2d<f32>;
         @group(0) @binding(1) var sum: texture_storage_2d<r32float, write>;
         @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
             textureStore(sum, id.xy, textureLoad(image, id.xy, 0));
         }",
    );
    sandbox.write("truth.py", "import a_missing_package\n\ndef run(image):\n    return image\n");
    sandbox.write(
        "experiment.toml",
        "format = 1\nreference = 'truth'\ninputs.image = 'luma-f32'\noutputs.sum = 'f32'\n\
         variants = { truth = 'truth.py', mine = 'mine.wgsl' }",
    );
    let notes = explained(&sandbox, ". --variant mine --allow-native --size 64x64", 0)["notes"].to_string();
    assert!(notes.contains("It was not checked") && notes.contains("a_missing_package"), "{notes}");
    assert!(notes.contains("must pass `check` first") && !notes.contains("--allow-native"), "{notes}");
}

#[test]
fn a_wrong_kernel_is_not_explained() {
    let kernel = in_repository("tests/fixtures/kernels/first-call-only.c");
    let found =
        explained(&Sandbox::new(), &format!("stencil --variant '{}' --size 64x64", kernel.display()), 1);
    assert_eq!((&found["limit"], &found["fails"]), (&"unclear".into(), &true.into()));
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
#[test]
fn the_hot_function_is_found_by_running_and_said_to_be_vectorised_or_not() {
    let sandbox = Sandbox::new();
    let source = r#"#include "kernelscope.h"
        __attribute__((noinline)) static void clear(float *out, long count) { for (long at = 0; at < count; at++) out[at] = at; }
        __attribute__((noinline)) static void heavy(const float *restrict in, float *restrict out, long count) {
            for (int round = 0; round < 50; round++) for (long at = 0; at < count; at++) out[at] = out[at] * 0.5f + in[at];
        }
        uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }
        int32_t kernelscope_run(ks_job *job) {
            ks_array *sum = ks_output(job, "sum");
            clear(sum->data, sum->shape[0] * sum->shape[1]);
            heavy(ks_input(job, "image")->data, sum->data, sum->shape[0] * sum->shape[1]);
            return 0;
        }"#;
    sandbox.write("k.c", source);
    for (options, verdict) in [("", "and is vectorised"), ("@flags=-O1", "and is not vectorised")] {
        let printed = sandbox.expect(
            &format!("explain stencil --compiled --size 256x64 --variant k.c{options}"),
            0,
            verdict,
        );
        assert!(printed.contains("Its hot function, `heavy") && printed.contains("; hot <<"), "{printed}");
    }
    sandbox.expect("explain stencil --compiled --size 256x64 --variant cpu-bound", 0, "Its hot function, `");
}

#[test]
fn a_shader_is_shown_with_its_checks_and_a_cuda_kernel_with_its_registers() {
    if !has_gpu() || !crate::support::has_python("nvidia") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.expect("explain stencil --compiled --variant gpu-buffer", 0, "check <<");
    sandbox.expect(
        "explain stencil --compiled --variant gpu-buffer@unchecked",
        0,
        "checks are in none of its",
    );
    let gather = in_repository("examples/cuda/interpolate-gather.cu");
    sandbox.expect(
        &format!("explain interpolate --compiled --variant '{}'", gather.display()),
        0,
        "and spills none.",
    );
    sandbox.write(
        "k.cu",
        "//! flags --maxrregcount=24\n__global__ void k(const float *image, float *sum, int width) {\n float kept[64];\n\
         #pragma unroll\n for (int i = 0; i < 64; i++) kept[i] = image[i * width + threadIdx.x];\n\
         for (int round = 0; round < width; round++) {\n#pragma unroll\n for (int i = 0; i < 64; i++) kept[i] *= kept[(i + 1) % 64]; }\n\
         #pragma unroll\n for (int i = 0; i < 64; i++) sum[i] = kept[i]; }",
    );
    sandbox.expect(
        "explain stencil --compiled --variant k.cu",
        0,
        "uses 24 registers a thread, and spills: ",
    );
}
