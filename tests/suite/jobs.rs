//! Users' jobs of any shape and type, and the gallery.

use kernelscope::data::{Array, npy};
use kernelscope::engine::loaded::LoadedVariant;
use kernelscope::service::Hardware;
use kernelscope::{Cpu, Fidelity, Job, Outputs, Variant};

use crate::own_kernels::compile;
use crate::support::{Sandbox, engine, has_gpu, in_repository};

fn from_template(name: &str) -> Option<Sandbox> {
    let sandbox = has_gpu().then(Sandbox::new)?;
    sandbox.expect(&format!("new job --template {name}"), 0, "");
    std::fs::copy(in_repository("tests/fixtures/astronaut.jpg"), sandbox.path("photo.jpg")).unwrap();
    Some(sandbox)
}

/// Each variant's result on the photo, having passed `check`.
fn raced(sandbox: &Sandbox, flags: &str) -> Vec<serde_json::Value> {
    sandbox.expect(
        &format!("bench job --source photo.jpg --size 96x60 --seconds 0.1 --json r.json {flags}"),
        0,
        "",
    );
    let results = sandbox.json("r.json")["results"].as_array().unwrap().clone();
    assert!(results.iter().all(|result| result["accuracy"]["passed"] == true && result["checked"] == true));
    results
}

fn figures(results: &[serde_json::Value], name: &str) -> Vec<f64> {
    results.iter().map(|result| result["accuracy"][name].as_f64().unwrap()).collect()
}

fn edit(sandbox: &Sandbox, from: &str, to: &str) {
    let manifest = sandbox.read("job/experiment.toml");
    assert!(manifest.contains(from), "{from}");
    sandbox.write("job/experiment.toml", manifest.replace(from, to));
}

#[test]
fn a_downscaler_is_counted_and_judged_at_its_own_size() {
    let Some(sandbox) = from_template("downscale") else { return };
    let results = raced(&sandbox, "");
    assert_eq!(
        (results[0]["bytes_moved"].as_u64(), results[0]["accuracy"]["compared"].as_u64()),
        (Some(3 * (96 * 60 + 32 * 20)), Some(3 * 32 * 20))
    );
    let flip = figures(&results, "flip");
    assert!(flip[0] == 0.0 && flip[3] < flip[1] && flip[1] < flip[2], "{flip:?}");
    edit(&sandbox, "psnr = 12", "ssim = 0.999");
    sandbox.expect("check job --variants bilinear --source photo.jpg", 1, "is under its limit of 0.9990");
}

#[test]
fn a_histogram_counts_every_pixel_and_says_when_nothing_clears_it() {
    let Some(sandbox) = from_template("histogram") else { return };
    assert_eq!(figures(&raced(&sandbox, ""), "max_error"), [0.0; 3]);
    sandbox.expect("run job --variant subgroup --source photo.jpg --size 101x33 --out o", 0, "");
    let mut want = [0u32; 256];
    npy::read(&sandbox.path("o/image.npy"))
        .unwrap()
        .bytes()
        .iter()
        .for_each(|&level| want[usize::from(level)] += 1);
    assert_eq!(npy::read(&sandbox.path("o/bins.npy")).unwrap().values::<u32>(), want);

    edit(&sandbox, ", cleared = true", "");
    sandbox.expect("check job", 1, "`cleared = true`");
}

#[test]
fn a_tone_mapper_in_half_floats_fails_on_highlights_without_its_clamp() {
    let Some(sandbox) = from_template("tonemap") else { return };
    assert!(figures(&raced(&sandbox, ""), "max_error").iter().all(|&error| error <= 2.0));
    std::fs::copy(in_repository("tests/fixtures/files/bright.exr"), sandbox.path("bright.exr")).unwrap();
    let check = "check job --variants f16 --source bright.exr --set exposure=6";
    sandbox.expect(check, 0, "ok, ");
    sandbox.write("job/f16.wgsl", sandbox.read("job/f16.wgsl").replace("vec3(8.0)", "vec3(6e4)"));
    sandbox.expect(check, 1, "on bright.exr");
}

#[test]
fn a_demosaic_is_held_to_ground_truth_that_it_cannot_see() {
    let Some(sandbox) = from_template("demosaic") else { return };
    let results = raced(&sandbox, "");
    let [psnr, ssim] = ["psnr", "ssim"].map(|name| figures(&results, name));
    assert!(psnr.is_sorted() && ssim.is_sorted() && psnr[2] > psnr[1] + 3.0, "{psnr:?} {ssim:?}");
    assert_eq!(results[0]["bytes_moved"], 4 * 96 * 60);

    sandbox.expect("run job --variant bilinear --source photo.jpg --size 9x7 --out o", 0, "the top left 8×6");
    let [photo, mosaic] =
        ["photo", "mosaic"].map(|name| npy::read(&sandbox.path(format!("o/{name}.npy"))).unwrap());
    assert_eq!([0, 1, 9].map(|at| mosaic.bytes()[at]), [0, 4, 29].map(|at| photo.bytes()[at]));
    sandbox.expect(
        "run job --variant bilinear --input mosaic=o/mosaic.npy --out p",
        2,
        "the ground truth must be too",
    );
    sandbox.expect(
        "check job --variants bilinear --input mosaic=o/mosaic.npy --input photo=o/photo.npy",
        0,
        "ok, ",
    );
    sandbox.expect("run job --variant bilinear --size 3x3 --out p", 2, "at least 4×4");
    sandbox.write("cheat.wgsl", sandbox.read("job/mosaic.wgsl").replace("mosaic", "colour"));
    edit(&sandbox, "[variants]", "[variants]\ncheat = { file = '../cheat.wgsl', bind.photo = 'photo' }");
    sandbox.expect("check job --variants cheat", 2, "there is no array `photo`");
}

#[test]
fn a_chain_equals_its_fused_form_and_the_gate_finds_a_change_in_any_of_its_files() {
    let Some(sandbox) = from_template("chain") else { return };
    assert!(figures(&raced(&sandbox, ""), "max_error").iter().all(|&error| error < 2e-6));
    edit(&sandbox, "reference = \"chain\"", "reference = \"fused\"");
    for line in ["git init -q", "git add job", "git -c user.name=t -c user.email=t@t commit -qm first"] {
        sandbox.tool(line);
    }
    sandbox.write("job/grade.wgsl", sandbox.read("job/grade.wgsl").replace("0.0, 1.0", "0.0, 0.9"));
    sandbox.expect(
        "gate job --old git:HEAD --new chain --size 64x40",
        1,
        "FAIL: chain is worse: it fails its check",
    );
}

const STATISTICS: &str = r#"
    format = 1
    reference = "slow"
    inputs = { image = "luma-f16", weights = { file = "weights.npy" } }
    outputs.total = { type = "f32", shape = [1], cleared = true, tolerance = 1e-2 }
    outputs.rows = { type = "i32", shape = ["height * weights_length"] }
    variants = { slow = { file = "sum.so", oracle = true }, rough = { file = "rough.so", accept = { max_error = 0.6 } } }
"#;

const SUM: &str = r#"
    #include "kernelscope.h"
    uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }
    int32_t kernelscope_run(ks_job *job) {
        const ks_array *image = ks_input(job, "image"), *weights = ks_input(job, "weights");
        ks_array *rows = ks_output(job, "rows");
        float *total = ks_output(job, "total")->data;
        for (uint64_t i = 0; i < weights->shape[0]; i++) *total += ((float *)weights->data)[i];
        *total += OFFSET;
        for (uint64_t i = 0; i < rows->shape[0]; i++) ((int32_t *)rows->data)[i] = -((uint16_t *)image->data)[0];
        return image->dtype != KS_F16;
    }
"#;

#[test]
fn a_library_gets_fixed_arrays_and_cleared_scalars_and_an_oracle_is_never_shipped() {
    let sandbox = Sandbox::new();
    sandbox.write("experiment.toml", STATISTICS);
    for (name, weights) in [("weights.npy", &[1f32, 2.0][..]), ("other.npy", &[1.0, 2.0, 4.0])] {
        sandbox.write(name, npy::encode(&Array::collect(&[weights.len()], weights.iter().copied())).unwrap());
    }
    compile(&sandbox, "sum.so", &SUM.replace("OFFSET", "0"));
    compile(&sandbox, "rough.so", &SUM.replace("OFFSET", "0.5f"));
    sandbox.expect("run . --allow-native --variant slow --size 8x5 --input weights=other.npy --out o", 0, "");
    let [total, rows] =
        ["total", "rows"].map(|name| npy::read(&sandbox.path(format!("o/{name}.npy"))).unwrap());
    assert_eq!((total.values::<f32>(), rows.shape()), (&[7.0][..], &[15][..]));

    let bench = "bench . --allow-native --size 32x32 --seconds 0.2";
    sandbox.expect(bench, 0, "Why not slow: it is the oracle");
    sandbox.expect(&format!("{bench} --accept max_error=0.5"), 0, "Ship rough");
    sandbox.expect(
        &format!("{bench} --accept psnr=30"),
        0,
        "its PSNR of 15.6 dB is under the budget of 30.0 dB",
    );
    sandbox.expect(&format!("{bench} --accept ssim=0.9"), 0, "it has no SSIM");
    sandbox.expect(&format!("{bench} --accept ssim=90"), 2, "0 to 1");
    let gate = "gate . --allow-native --size 32x32 --old slow --new rough --slower 1000 --seconds 5";
    sandbox.expect(gate, 1, "turned from rounding to approximate");
    sandbox.expect(&format!("{gate} --accept max_error=0.5"), 0, "within the error budget");
    sandbox.expect(&format!("{gate} --accept max_error=0.4"), 1, "over the budget");
}

#[test]
fn a_mistake_names_its_line_its_key_and_the_way_out() {
    let sandbox = Sandbox::new();
    sandbox.expect("new job --template demosaic", 0, "");
    let good = sandbox.read("job/experiment.toml");
    let shaped = |shape: &str| format!("colour = {{ type = 'rgb-u8', shape = {shape} }}");
    for (from, to, words) in [
        (
            "colour = \"rgb-u8\"",
            &*shaped("['height * 0', 'width']"),
            "line 11, key `colour`: `height * 0` is 0",
        ),
        (
            "colour = \"rgb-u8\"",
            &shaped("['height * 9999', 'width * 9999']"),
            "line 11, key `colour`: its shape is",
        ),
        (
            "colour = \"rgb-u8\"",
            &shaped("['colour_width', 'width']"),
            "line 11, key `colour`: cannot work out `colour_width`",
        ),
        ("colour = \"rgb-u8\"", &shaped("[1, 2, 3, 4]"), "one to three axes"),
        (
            "colour = \"rgb-u8\"",
            "colour = 'rgb-f64'",
            "line 11, key `colour`: there is no type `rgb-f64`; write u8",
        ),
        ("colour = \"rgb-u8\"", "colour = 'rgba-u8'", "line 4, key `reference`: `photo` is u8"),
        (
            "type = \"u8\",",
            "type = 'u8', shape = ['mosaic_height', 2],",
            "line 8, key `mosaic`: cannot work out",
        ),
        (
            "type = \"u8\", made_by = \"mosaic.wgsl\"",
            "type = 'u8', shape = [4]",
            "line 8, key `mosaic`: an input is",
        ),
        ("multiple = 2", "multiple = 0", "key `size`"),
        (
            "entry = \"nearest\"",
            "entry = 'nearest', accept = { mse = 1 }",
            "expected one of `max_error`, `psnr`",
        ),
        (
            "entry = \"nearest\"",
            "entry = 'nearest', bind.mosiac = 'mosaic'",
            "line 18, key `nearest`: there is no binding `mosiac`; choose from mosaic",
        ),
        (
            "entry = \"nearest\"",
            "entry = 'neerest'",
            "line 18, key `nearest`: there is no entry point `neerest`",
        ),
    ] {
        sandbox.write("job/experiment.toml", good.replace(from, to));
        if !words.contains("line 18") || has_gpu() {
            sandbox.expect("check job --variants nearest", 2, words);
        }
    }
    sandbox.expect("new other --template sobel", 2, "choose from blur, downscale");
}

#[test]
fn a_program_defines_an_experiment_with_a_derived_input() {
    fn halve(job: &Job, _: &Cpu, outputs: &mut Outputs) -> kernelscope::Result<()> {
        let image = job.plane::<u8>("image")?;
        outputs
            .values_mut::<u8>("half")?
            .iter_mut()
            .zip(image.data)
            .for_each(|(out, level)| *out = level / 2);
        Ok(())
    }
    fn double(job: &Job, _: &Cpu, outputs: &mut Outputs) -> kernelscope::Result<()> {
        let half = job.plane::<u8>("half")?;
        outputs.values_mut::<u8>("out")?.iter_mut().zip(half.data).for_each(|(out, level)| *out = level * 2);
        Ok(())
    }
    let manifest = "format = 1\nreference = 'input:image'\noutputs.out = 'u8'\n[inputs]\nimage = 'luma-u8'\nhalf = { type = 'u8', made_by = 'halve' }";
    let kernels = || {
        [Variant::cpu("halve", Fidelity::Exact, halve), Variant::cpu("double", Fidelity::Approximate, double)]
    };
    let mut registry = crate::support::registry();
    registry.add_experiment("halves", manifest, kernels()).unwrap();
    assert!(registry.add_experiment("halves", manifest, kernels()).is_err());

    let experiment = registry.find("halves").unwrap();
    let task = experiment.small_task().unwrap();
    let mut engine = engine(&Hardware::default());
    let [got, want] = ["double", "reference"]
        .map(|name| LoadedVariant::resolve(&experiment, name).unwrap().outputs(&mut engine, &task).unwrap());
    let accuracy =
        experiment.compare(&task, &got, &want, experiment.promise(&experiment.variants[1])).unwrap();
    assert_eq!((accuracy.passed, accuracy.max_error, experiment.variants.len()), (true, 1.0, 2));
}
