//! A time holds all the work, and an error is not flattered.

use kernelscope::data::{Array, npy};

use crate::support::{BYTES, Sandbox, has_gpu, has_python};

const BENCH: &str = "bench . --allow-native --seconds 0.2 --json r.json";

fn sandbox() -> Option<Sandbox> {
    has_python("numpy").then(Sandbox::new)
}

#[test]
fn a_conversion_is_made_inside_the_timed_call() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write_job(["'luma-f32'", "'f16'"], "image", "image / 2", "");
    // Its wait ends the timed part, so only a conversion made before that is still right.
    sandbox.write("k.py", "kept = []\ndef run(image):\n    kept[:] = [image / 2]\n    return kept[0]\ndef synchronize():\n    for array in kept: array.fill(0)");
    sandbox.expect("check . --allow-native --size 64x48 --variants k.py", 0, "ok, ");
}

#[test]
fn an_option_reaches_cached_code_and_can_add_a_device() {
    let Some(sandbox) = sandbox().filter(|_| has_python("numba")) else { return };
    sandbox.write_job(BYTES, "image", "image // 2", "");
    sandbox.write("k.py", "import numba\nBY = 2\nDEVICE = 0\n@numba.njit(cache=True)\ndef run(image): return image // BY\nif DEVICE:\n    upload = download = lambda a: a.copy()\n    synchronize = int");
    sandbox.expect(&format!("{BENCH} --size 64x48 --variants k.py,k.py@BY=3,k.py@DEVICE=1"), 1, "");
    let results = sandbox.report("r.json").results;
    let seen: Vec<_> =
        results.iter().map(|result| (result.accuracy.passed, result.detail.upload_ms.is_some())).collect();
    assert_eq!(seen, [(true, false), (false, false), (true, true)]);
    assert!(!sandbox.path("__pycache__").exists());
}

#[test]
fn a_macro_that_a_header_defines_is_set_or_refused() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write_job(BYTES, "image", "image // 2", "");
    sandbox.write("include/by.h", "#define BY 3");
    let body = "for (long i = 0; i < w * h; i++) out[i] = in[i] / BY;";
    sandbox.write_c("beside.c", "#include \"include/by.h\"", body);
    sandbox.write_c("far.c", "//! flags -Iinclude\n#include <by.h>", body);
    sandbox.expect("check . --allow-native --size 64x48 --variants beside.c@BY=2", 0, "ok, ");
    sandbox.expect("check . --allow-native --size 64x48 --variants far.c@BY=2", 2, "by.h defines it as 3");
}

#[cfg(target_os = "linux")]
#[test]
fn a_spinning_thread_does_not_run_in_a_rivals_turn() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write_job(BYTES, "image", "image", "");
    let head = "#include <pthread.h>\n#include <stdio.h>\n#include <unistd.h>
static void *spin(void *none) { for (;;); return none; }";
    let copies = "for (long i = 0; i < w * h; i++) out[i] = in[i];";
    let spins = "static pthread_t thread; if (!thread && w == 65) { pthread_create(&thread, 0, spin, 0);
FILE *file = fopen(\"pid\", \"w\"); fprintf(file, \"%d\", getpid()); fclose(file); }";
    sandbox.write_c("spins.c", head, &format!("{spins} {copies}"));
    // A signal takes a moment to arrive, so it looks until that has, and gives up after a while.
    sandbox.write(
        "looks.py",
        "import time\ndef run(image):\n    for _ in range(5000 * (image.shape[1] == 65)):
        if open(f'/proc/{open(\"pid\").read()}/stat').read().split()[2] == 'T': return image
        time.sleep(0.001)\n    return image * (image.shape[1] != 65)",
    );
    sandbox.expect(&format!("{BENCH} --size 65x48 --variants spins.c,looks.py"), 0, "");
}

#[cfg(target_os = "linux")]
#[test]
fn a_rust_kernel_runs_on_the_memory_of_the_workers_that_it_races() {
    use kernelscope::service::{Options, Setup};
    use kernelscope::{Cpu, Fidelity, Job, Outputs, Variant};

    static PLACES: std::sync::Mutex<[usize; 2]> = std::sync::Mutex::new([0; 2]);
    let kernel = |job: &Job, _: &Cpu, outputs: &mut Outputs| {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let is_shared = |address: usize| {
            let ranges = maps.lines().filter(|line| line.contains("memfd:kernelscope"));
            ranges
                .map(|line| {
                    line.split([' ', '-'])
                        .map(|end| usize::from_str_radix(end, 16).unwrap_or(0))
                        .collect::<Vec<_>>()
                })
                .any(|ends| (ends[0]..ends[1]).contains(&address))
        };
        let addresses = [
            job.plane::<f32>("image")?.data.as_ptr().addr(),
            outputs.values_mut::<f32>("sum")?.as_ptr().addr(),
        ];
        PLACES.lock().unwrap()[usize::from(addresses.into_iter().all(is_shared))] += 1;
        Ok(())
    };
    let mut registry = crate::support::registry();
    registry.add_variant("stencil", Variant::cpu("looks", Fidelity::Flawed, kernel)).unwrap();
    let worker = crate::support::in_repository("examples/native/stencil.c").display().to_string();
    let setup = Setup {
        experiment: "stencil".into(),
        variants: vec!["looks".into(), worker],
        size: "64x48".parse().ok(),
        ..Setup::default()
    };
    crate::support::bench(&registry, setup, Options { seconds: Some(0.05), ..Options::default() });
    assert!(matches!(*PLACES.lock().unwrap(), [0, (1..)]));
}

#[test]
fn a_budget_holds_on_the_frame_that_is_worst_by_its_own_measure() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.write_job(BYTES, "image", "image", "k = { file = 'k.py', accept = { psnr = 5 } }");
    sandbox.write("k.py", "def run(image): return image.clip(0, 200)");
    // The first frame has the largest error, and the second far more of them.
    let clip = (0..2 * 4096).map(|at| match at {
        2000 => 255,
        4096.. => 240,
        _ => 100u8,
    });
    sandbox.write("clip.npy", npy::encode(&Array::collect(&[2, 64, 64], clip)).unwrap());
    sandbox.expect(
        &format!("{BENCH} --source clip.npy --frames 0..1 --accept psnr=45"),
        0,
        "its PSNR of 16.1 dB on frame 1 is under",
    );
    assert_eq!(sandbox.report("r.json").results[1].accuracy.max_error, 55.0);
}

#[test]
fn deep_data_has_its_own_peak_in_integers_and_in_floats() {
    let Some(sandbox) = sandbox() else { return };
    for bits in [10, 12, 14, 16] {
        let white = (1u32 << bits) - 1;
        let counts = (0..64 * 48).map(|at| (at * white / (64 * 48 - 1)) as u16);
        sandbox.write("counts.npy", npy::encode(&Array::collect(&[48, 64], counts)).unwrap());
        for (types, level, peak) in [
            (["'luma-u16'", "'u16'"], 1.0, f64::from(white)),
            (["'luma-f32'", "'f32'"], 1.0 / 65_535.0, f64::from(white) / 65_535.0),
        ] {
            sandbox.write_job(types, "image", "image", "k = { file = 'k.py', accept = { psnr = 20 } }");
            sandbox.write("k.py", format!("def run(image): return abs(image - {level:e})"));
            sandbox.expect(&format!("{BENCH} --source counts.npy --variants k"), 0, "peak");
            let accuracy = &sandbox.report("r.json").results[0].accuracy;
            assert_eq!(accuracy.peak, Some(peak));
            assert!((accuracy.psnr.unwrap() - 20.0 * f64::from(white).log10()).abs() < 0.1, "{accuracy:?}");
        }
    }
}

#[test]
fn an_opaque_alpha_changes_no_score_and_a_wrong_one_escapes_none() {
    let Some(sandbox) = sandbox() else { return };
    let variant = "k = { file = 'k.py', accept = { max_error = 255 } }";
    let scores = |kind: &str, mask: &str| {
        sandbox.write_job([kind, kind], "image", "image", variant);
        sandbox.write("k.py", format!("import numpy as np\ndef run(image): return image & np.uint8({mask})"));
        sandbox.expect(&format!("{BENCH} --size 96x64 --variants k"), 0, "");
        let accuracy = sandbox.report("r.json").results.remove(0).accuracy;
        [accuracy.psnr, accuracy.ssim, accuracy.flip].map(Option::unwrap)
    };
    let [colours, opaque] = [scores("'rgb-u8'", "240"), scores("'rgba-u8'", "[240, 240, 240, 255]")];
    assert!(
        colours.iter().zip(opaque).all(|(own, other)| (own - other).abs() < 1e-9),
        "{colours:?} {opaque:?}"
    );
    let [psnr, ssim, flip] = scores("'rgba-u8'", "[255, 255, 255, 0]");
    assert!(psnr == 0.0 && ssim < 0.01 && flip > 0.5, "{psnr} {ssim} {flip}");
}

#[test]
fn a_manifests_number_arrives_as_written_or_is_refused() {
    if !has_gpu() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.wgsl",
        "struct P { width: u32, height: u32, word: u32 }\noverride OTHER: u32 = 0;
@group(0) @binding(0) var<uniform> p: P;\n@group(0) @binding(1) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { out[id.y * p.width + id.x] = p.word | OTHER; }",
    );
    let run = |set: &str, status, words| {
        let manifest = "format = 1\nreference = 'k'\ninputs.image = 'luma-f32'\noutputs.out = 'u32'";
        sandbox.write(
            "experiment.toml",
            format!("{manifest}\nvariants.k = {{ file = 'k.wgsl', set = {{ {set} }} }}"),
        );
        sandbox.expect("run . --variant k --size 4x4 --out o", status, words);
    };
    for set in ["word = '0xff000001'", "word = 0xff000001", "word = 0, OTHER = '0xff000001'"] {
        run(set, 0, "");
        assert_eq!(npy::read(&sandbox.path("o/out.npy")).unwrap().values::<u32>()[0], 0xff00_0001, "{set}");
    }
    for set in ["word = -1", "word = 2.5", "word = '0x1ffffffff'", "word = 0, OTHER = 0.5"] {
        run(set, 2, "cannot hold");
    }
}
