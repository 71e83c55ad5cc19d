//! What surrounds a shader: its transfers, their ceiling, and wgpu's checks.

use crate::support::{Sandbox, has_gpu};

const MANIFEST: &str = "format = 1\nreference = 'copy'\ninputs.image = 'rgb-u8'\noutputs.out.type = 'rgb-u8'\n\
    variants.copy = 'copy.wgsl'\nvariants.texels = 'texels.wgsl'";
const COPY: &str = "//! pass main: out_length / 256
@group(0) @binding(0) var<storage, read> image: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&out) { out[id.x] = image[id.x]; }
}";
const TEXELS: &str = "@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var out: texture_storage_2d<rgba8unorm, write>;
@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
    textureStore(out, id.xy, textureLoad(image, id.xy, 0));
}";

#[test]
fn arrays_of_several_chunks_come_back_whole_by_every_route() {
    if !has_gpu() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("experiment.toml", MANIFEST);
    sandbox.write("copy.wgsl", COPY);
    sandbox.write("texels.wgsl", TEXELS);
    for variant in ["copy", "texels"] {
        for hardware in ["", "--baseline-gpu"] {
            let input = "--source scene:noise --size 1531x1201";
            sandbox.expect(&format!("run . --variant {variant} {input} {hardware} --out arrays"), 0, "");
            let [image, out] = ["image", "out"]
                .map(|name| std::fs::read(sandbox.path(format!("arrays/{name}.npy"))).unwrap());
            assert!(image.len() > 5 << 20 && image == out, "{variant} {hardware}");
            std::fs::remove_dir_all(sandbox.path("arrays")).unwrap();
        }
    }
}

#[test]
fn a_race_of_shaders_has_a_bare_transfer_and_their_times_without_checks() {
    if !has_gpu() {
        return;
    }
    let sandbox = Sandbox::new();
    let race = "bench mask --variants gpu-vec4,gpu-select,cpu-simd --size 96x64 --seconds 0.3 --json r.json";
    sandbox.expect(race, 0, "of bare transfer");
    let report = sandbox.report("r.json");
    let trips = report.races[0].round_trips.unwrap();
    assert_eq!(report.races[0].controls["gpu-transfer"].samples.len(), trips);
    for result in &report.results {
        let detail = &result.detail;
        let is_shader = result.variant.starts_with("gpu");
        assert_eq!([detail.share_of_transfer.is_some(), detail.unchecked_ms.is_some()], [is_shader; 2]);
        assert_eq!(result.total_ms.samples.len(), trips);
        if detail.upload_ms.is_none() {
            assert_eq!(result.total_ms.median, result.kernel_ms.median);
        }
        assert!(detail.frames_per_second.unwrap() >= 1e3 / result.total_ms.median);
    }
}

#[test]
fn a_users_shader_loses_its_checks_only_by_name_and_after_passing_with_them() {
    if !has_gpu() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.expect("fork stencil --variant gpu-buffer --out mine.wgsl", 0, "");
    let race = "bench stencil --size 64x48 --seconds 0.1 --unchecked --json r.json --variants";
    sandbox.expect(&format!("{race} mine.wgsl,mine.wgsl@unchecked-loops,mine.wgsl@unchecked"), 0, "");
    let results = sandbox.report("r.json").results;
    assert_eq!(
        results.iter().map(|result| result.detail.shader_checks.unwrap()).collect::<Vec<_>>(),
        [true, false, false]
    );

    // It is right at 64×48, so only `check` finds it out.
    sandbox.write(
        "mine.wgsl",
        sandbox.read("mine.wgsl").replace("= total;", "= total * f32(min(params.width - 1, 1));"),
    );
    for command in ["run stencil --size 64x48 --out arrays --variant", race] {
        sandbox.expect(
            &format!("{command} mine.wgsl@unchecked-bounds"),
            1,
            "keeps wgpu's checks until it passes",
        );
    }

    sandbox.write("experiment.toml", MANIFEST.replace("'texels.wgsl'", "'texels.wgsl@unchecked'"));
    sandbox.write("copy.wgsl", COPY);
    sandbox.write("texels.wgsl", TEXELS);
    sandbox.expect("check . --variants texels", 2, "as `texels@unchecked`");
}
