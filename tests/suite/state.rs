//! Jobs with state between frames: fed back by the job, or kept inside a kernel of any language.

use kernelscope::data::npy;
use kernelscope::service::{Setup, Source};
use kernelscope::ui::Launch;

use crate::driver::Window;
use crate::support::{Sandbox, has_gpu, has_python, has_runtime};

const JOB: &str = "format = 1\nreference = 'ref'\ninputs.image = 'luma-f32'\n\
    outputs.sum = { type = 'f32', tolerance = 1e-5 }\n";
const RUNNING_MEAN: &str = "mean = 0
def run(image):
    global mean
    mean = 0.75 * mean + 0.25 * image
    return mean";
const SHADER: &str = "override width: u32;
override height: u32;
@group(0) @binding(0) var<storage> image: array<f32>;
@group(0) @binding(1) var<storage, read_write> kept: array<f32>;
@group(0) @binding(2) var<storage, read_write> sum: array<f32>;
@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= width || id.y >= height { return; }
    let at = id.y * width + id.x;
    kept[at] = 0.75 * kept[at] + 0.25 * image[at];
    sum[at] = kept[at];
}";

/// With `clip.y4m`, whose frames are white and then black for the rest.
fn with_a_flash(frames: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_y4m("clip.y4m", frames, |frame, plane, _| {
        [if frame == 0 { 235 } else { 16 }, 128, 128][plane]
    });
    sandbox
}

#[test]
fn state_inside_a_kernel_works_in_every_language_and_starts_at_zero() {
    if !has_python("numpy") || !has_gpu() || !has_runtime("opencl") {
        return;
    }
    let sandbox = with_a_flash(12);
    let variants = "[variants]\nref = { file = 'ref.py', stateful = true }\nc = 'in_place.c'\nforgets = 'forgets.py'\n\
        wgsl = { file = 'mean.wgsl', scratch = { kept = { type = 'f32' } } }\n\
        cl = { file = 'mean.cl', scratch = { kept = { type = 'f32' } } }";
    sandbox.write("experiment.toml", format!("{JOB}{variants}"));
    sandbox.write("ref.py", RUNNING_MEAN);
    sandbox.write("forgets.py", "def run(image): return 0.25 * image");
    sandbox.write("mean.wgsl", SHADER);
    sandbox.write_c("in_place.c", "", "for (long i = 0; i < w * h; i++) ((float *)out)[i] = 0.75f * ((float *)out)[i] + 0.25f * ((const float *)in)[i];");
    sandbox.write(
        "mean.cl",
        "kernel void mean(global const float *image, global float *kept, global float *sum, int width, int height) {
            int x = get_global_id(0), y = get_global_id(1), at = y * width + x;
            if (x < width && y < height) sum[at] = kept[at] = 0.75f * kept[at] + 0.25f * image[at];
        }",
    );
    let bench = "bench . --allow-native --source clip.y4m --seconds 0.3 --json r.json";
    sandbox.expect(bench, 1, "all 12 frames, played in order from frame 0, and timed in mid-clip");
    for result in sandbox.report("r.json").results {
        let timed = result
            .detail
            .frames
            .iter()
            .filter(|frame| frame.kernel_ms.is_some())
            .map(|frame| frame.label.frame);
        assert_eq!(Vec::from_iter(timed), [6]);
        match &result.accuracy.violation {
            Some(how) => assert!(
                result.variant == "forgets" && how.starts_with("on frame 1, the first of 11"),
                "{how}"
            ),
            None => assert!(
                result.variant != "forgets"
                    && result.accuracy.max_error < 2e-7
                    && result.detail.checked == Some(true)
            ),
        }
    }
    sandbox.expect(
        "check . --allow-native --variants forgets --source clip.y4m --frame 0",
        1,
        "as frame 1 of a clip",
    );
    sandbox.expect("run . --allow-native --variant wgsl --source clip.y4m --frame 2 --out out", 0, "");
    assert_eq!(npy::read(&sandbox.path("out/sum.npy")).unwrap().number(0), 0.25 * 0.75 * 0.75);

    sandbox.replace("experiment.toml", ", stateful = true", "");
    sandbox.expect("check . --allow-native --variants ref", 1, "give it `stateful = true`");
}

#[test]
fn each_variant_is_fed_its_own_history_so_that_drift_shows() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = with_a_flash(40);
    let rest = "inputs.past.from_output = 'sum'\n[variants]\nref = 'ref.py'\nleaks = { file = 'leaks.py', accept = { max_error = 0.1 } }";
    sandbox.write("experiment.toml", format!("{JOB}{rest}"));
    sandbox.write("ref.py", "def run(image, past): return past + image / 2");
    sandbox.write("leaks.py", "def run(image, past): return past + image / 2 + 1 / 512");
    let bench = "bench . --allow-native --source clip.y4m --seconds 0.3 --json r.json";
    sandbox.expect(bench, 0, "leaks drifts: its RMSE grows");
    let leaks = &sandbox.report("r.json").results[1];
    assert!(
        leaks.detail.frames.iter().all(|frame| frame.max_error == (frame.label.frame + 1) as f64 / 512.0)
    );
    assert_eq!(leaks.accuracy.flicker, Some(1.0 / 512.0));
    // A frame that is judged alone has the same history.
    sandbox.expect(&format!("{bench} --frame 30"), 0, "Judged on frame 30, played in order from frame 0");
    assert_eq!(sandbox.report("r.json").results[1].accuracy.max_error, 31.0 / 512.0);
}

#[test]
fn state_that_is_not_declared_is_found_and_random_noise_is_not_taken_for_it() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("experiment.toml", JOB.replace("'ref'", "'input:image'").replace(", tolerance = 1e-5", ""));
    let restart = "global mean\n    if getattr(mean, 'shape', ()) != image.shape: mean = image.copy()";
    sandbox.write("mean.py", RUNNING_MEAN.replace("global mean", restart));
    sandbox.write(
        "grain.py",
        "import numpy as np\ndef run(image): return image + np.random.rand(*image.shape).astype('f') / 9",
    );
    sandbox.expect("check . --variants mean.py --size 64x32", 1, "give it `stateful = true`");
    sandbox.expect("check . --variants grain.py --size 64x32", 0, "ok");
}

#[test]
fn the_window_scans_a_clip_with_state_and_shows_the_worst_frame_as_the_scan_found_it() {
    let sandbox = Sandbox::new();
    sandbox.write_y4m("clip.y4m", 40, |frame, plane, at| {
        [if (frame, at) == (25, 70) { 235 } else { 60 }, 128, 128][plane]
    });
    let entry = "stateful = true, scratch = { kept = { type = 'f32' } }";
    let variants = format!(
        "[variants]\nref = {{ file = 'mean.wgsl', {entry} }}\nhasty = {{ file = 'hasty.wgsl', accept = {{ max_error = 1 }}, {entry} }}"
    );
    sandbox.write("experiment.toml", format!("{JOB}{variants}"));
    sandbox.write("mean.wgsl", SHADER);
    sandbox.write("hasty.wgsl", SHADER.replace("0.75", "0.5").replace("0.25", "0.5"));
    let experiment = sandbox.path("experiment.toml").display().to_string();
    let setup = Setup { experiment, source: Source::Path(sandbox.path("clip.y4m")), ..Setup::default() };
    let Some(mut window) = Window::open(Launch { setup: Some(setup), ..Launch::default() }) else { return };
    window.snapshot(|snapshot| snapshot.variants.len() == 2 && snapshot.frame.index > 2);
    window.press(egui::Key::Num2);
    window.click("Scan");
    window.see("worst: frame 25");
    window.press(egui::Key::W);
    let shown = window.snapshot(|snapshot| snapshot.frame.index == 25);
    let accuracy = &shown.variants[1].ran.as_ref().unwrap().accuracy;
    // Both have settled on the grey by then, and the flash adds a quarter of its height to one and half to the other.
    assert_eq!(accuracy.worst, Some([6, 2]));
    assert!((accuracy.max_error - 0.25 * 0.8).abs() < 1e-3, "{accuracy:?}");
}
