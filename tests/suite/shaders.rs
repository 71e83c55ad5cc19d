//! Shaders as people ship them, with not a line changed.

use kernelscope::data::{Array, npy};

use crate::support::{Sandbox, expect, has_gpu, in_repository};

/// A folder with these of the fixtures, and `card.png`, whose pixel (x, y) is (40 x, 60 y, 200).
fn with(names: &[&str]) -> Option<Sandbox> {
    let sandbox = has_gpu().then(Sandbox::new)?;
    for name in names {
        std::fs::copy(in_repository("tests/fixtures/shaders").join(name), sandbox.path(name)).unwrap();
    }
    image::RgbImage::from_fn(6, 4, |x, y| [40 * x as u8, 60 * y as u8, 200].into())
        .save(sandbox.path("card.png"))
        .unwrap();
    Some(sandbox)
}

/// The output `out` of the manifest's one variant, on the card.
fn run(sandbox: &Sandbox, arrays: &str, variant: &str) -> Array {
    sandbox.write(
        "experiment.toml",
        format!("format = 1\nreference = 'theirs'\n{arrays}\n[variants.theirs]\n{variant}"),
    );
    sandbox.expect("run . --variant theirs --source card.png --out o", 0, "");
    npy::read(&sandbox.path("o/out.npy")).unwrap()
}

fn pixel(array: &Array, x: usize, y: usize) -> Vec<f64> {
    array.numbers().skip((y * 6 + x) * 3).take(3).collect()
}

#[test]
fn any_group_storage_texture_padding_or_third_dimension_passes() {
    let names = [
        "group1",
        "storage-output",
        "z-pass",
        "padded-uniform",
        "enable-subgroups",
        "scratch-read-write",
        "scratch-rgba16",
        "doc-comment",
    ];
    let files = names.map(|name| format!("{name}.wgsl"));
    let Some(sandbox) = with(&files.each_ref().map(String::as_str)) else { return };
    let printed =
        sandbox.expect(&format!("check stencil --size 90x50 --variants {}", files.join(",")), 0, "");
    assert_eq!(printed.matches("ok, 56 cases\n").count(), names.len(), "{printed}");
}

#[test]
fn a_flat_index_and_scratch_that_is_read_too_soon_are_named() {
    let Some(sandbox) = with(&["one-d.wgsl", "accumulates.wgsl"]) else { return };
    sandbox.expect(
        "check stencil --variants one-d.wgsl",
        1,
        "never written, and a flat index needs a line like `//! pass main: width * height / 64`",
    );
    sandbox.expect(
        "check stencil --variants accumulates.wgsl",
        1,
        "the scratch `totals` is read before it is written",
    );
}

#[test]
fn two_runs_of_one_entry_point_hand_a_texture_on() {
    let Some(sandbox) = with(&["tiled-blur.wgsl"]) else { return };
    let out = run(
        &sandbox,
        "inputs.photo = 'rgb-u8'\noutputs.out = 'rgb-u8'\nparams.radius = { default = 1, min = 0, max = 3 }",
        r#"file = "tiled-blur.wgsl"
        scratch = { between = { texture = "rgba8unorm" } }
        bind = { "0.0" = "nearest" }
        set = { "settings.taps" = "2 * radius + 1", step = 1 }
        passes = [
          { entry = "main", groups = ["width / 32", "height"], bind = { src = "photo", dst = "between" }, set = { "axis.is_swapped" = 0 } },
          { entry = "main", groups = ["height / 32", "width"], bind = { src = "between", dst = "out" }, set = { axis.is_swapped = true } },
        ]"#,
    );
    assert_eq!([pixel(&out, 0, 0), pixel(&out, 3, 2)], [[13.0, 20.0, 200.0], [120.0, 120.0, 200.0]]);
    sandbox.expect("check . --size 70x40", 0, "ok, 38 cases");
}

#[test]
fn matrices_vectors_and_arrays_get_their_values_and_unread_fields_need_none() {
    let Some(sandbox) = with(&["colour-matrix.wgsl"]) else { return };
    sandbox.write(
        "lift.npy",
        npy::encode(&Array::collect(&[2, 4], [9f32, 9.0, 9.0, 9.0, 0.0, 0.0, -2.0, 0.0])).unwrap(),
    );
    let out = run(
        &sandbox,
        "inputs = { photo = 'rgb-u8', lift = { file = 'lift.npy' } }\noutputs.out = 'rgb-f32'",
        r#"file = "colour-matrix.wgsl"
        entry = "update"
        bind.screen = "photo"
        set = { mixer = [[0, 1, 0], [0, 0, 1], [1, 0, 0]], "tint.gain" = "255 / 4.0", "tint.gain.x" = 255, "globals.tint.offsets" = "lift" }"#,
    );
    // Each column says where a channel goes: red to green, green to blue, blue to red.
    assert_eq!(pixel(&out, 2, 3).iter().map(|value| value.round()).collect::<Vec<_>>(), [200.0, 20.0, 43.0]);
}

#[test]
fn glsl_and_its_spirv_give_the_same_with_and_without_glslang() {
    let Some(sandbox) = with(&["invert.comp"]) else { return };
    sandbox.tool("glslangValidator -V invert.comp -o invert.spv");
    let arrays = "inputs.photo = 'rgb-u8'\noutputs.out = 'rgb-u8'";
    for file in ["invert.spv", "invert.comp"] {
        let out = run(
            &sandbox,
            arrays,
            &format!("file = '{file}'\nset = {{ size = ['width', 'height'], 'push.strength' = 1 }}"),
        );
        assert_eq!(pixel(&out, 5, 1), [55.0, 195.0, 55.0], "{file}");
    }
    let with_glslang = std::fs::read(sandbox.path("o/out.npy")).unwrap();
    expect(sandbox.command("run . --variant theirs --source card.png --out bare").env("PATH", ""), 0, "");
    assert_eq!(std::fs::read(sandbox.path("bare/out.npy")).unwrap(), with_glslang);

    sandbox.write("invert.comp", sandbox.read("invert.comp").replace("1.0 - colour", "1.0 - color"));
    sandbox.expect("check .", 2, "invert.comp:13");
    expect(sandbox.command("check .").env("PATH", ""), 2, "invert.comp:13");
    sandbox.write("cut.spv", &std::fs::read(sandbox.path("invert.spv")).unwrap()[..102]);
    sandbox.expect("check stencil --variants cut.spv", 2, "is not SPIR-V, or is cut off");
}

#[test]
fn a_combined_sampler_atomics_and_a_specialisation_constant_run() {
    let Some(sandbox) = with(&["count.comp"]) else { return };
    let arrays = "inputs.photo = 'rgb-u8'\noutputs.out = { type = 'u32', shape = [4], cleared = true }";
    assert_eq!(run(&sandbox, arrays, "file = 'count.comp@SHIFT=6'").values::<u32>(), [8, 8, 4, 4]);
}

#[test]
fn all_binding_errors_come_at_once_with_their_lines() {
    let Some(sandbox) = with(&["tiled-blur.wgsl"]) else { return };
    let output = sandbox.command("check motion --variants tiled-blur.wgsl").output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    for (line, words) in [
        (7, "sampler `samp`"),
        (4, "`taps`"),
        (4, "`step`"),
        (9, "no array `src`"),
        (10, "no array `dst`"),
        (5, "`is_swapped`"),
    ] {
        assert!(
            said.lines()
                .any(|said| said.contains(&format!("tiled-blur.wgsl:{line}:")) && said.contains(words)),
            "{words} in {said}"
        );
    }
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn new_drafts_a_manifest_that_races_each_of_them() {
    let Some(sandbox) = with(&["invert.comp", "count.comp", "tiled-blur.wgsl", "one-d.wgsl", "group1.wgsl"])
    else {
        return;
    };
    for (folder, kernels) in
        [("a", "invert.comp"), ("b", "count.comp"), ("c", "tiled-blur.wgsl"), ("d", "group1.wgsl one-d.wgsl")]
    {
        sandbox.expect(&format!("new {folder} --from {kernels}"), 0, "guess");
        sandbox.expect(&format!("bench {folder} --size 70x40 --seconds 0.1"), 0, "the reference");
    }
    assert!(sandbox.read("b/experiment.toml").contains("shape = [256], cleared = true"));
    sandbox.expect("new a --from invert.comp", 2, "already exists");
    sandbox.expect("new e --from card.png", 2, "is no variant");
}
