//! `list`, `run`, `check`, `grab` and `probe`, and what each says to bad input.

use kernelscope::data::{Array, npy};

#[cfg(unix)]
use crate::support::expect;
use crate::support::{Sandbox, has_gpu};

#[test]
fn list_has_the_public_fields() {
    let listed: serde_json::Value =
        serde_json::from_str(&Sandbox::new().expect("list --json", 0, "")).unwrap();
    let experiments = listed["experiments"].as_array().unwrap();
    assert_eq!(
        experiments.iter().map(|experiment| experiment["name"].as_str().unwrap()).collect::<Vec<_>>(),
        ["stencil", "interpolate", "mask", "motion", "match"]
    );
    let flawed = experiments[0]["variants"]
        .as_array()
        .unwrap()
        .iter()
        .find(|variant| variant["name"] == "cpu-assumed-stride")
        .unwrap();
    assert_eq!(
        (&flawed["backend"], &flawed["fidelity"], flawed.get("unavailable")),
        (&"cpu".into(), &"flawed".into(), Some(&serde_json::Value::Null))
    );
}

#[test]
fn run_writes_every_array_and_takes_the_users_own() {
    let sandbox = Sandbox::new();
    sandbox.expect("run motion --variant cpu-pruned --size 70x40 --frame 2 --out m", 0, "");
    let shapes = ["current", "previous", "vectors", "sad"]
        .map(|name| format!("{:?}", npy::read(&sandbox.path(format!("m/{name}.npy"))).unwrap()));
    assert_eq!(shapes, ["u8 [40, 70]", "u8 [40, 70]", "i32 [2, 4, 2]", "u32 [2, 4]"]);
    assert_eq!(image::open(sandbox.path("m/view.png")).unwrap().width(), 70);

    sandbox.write("ones.npy", npy::encode(&Array::collect(&[3, 5], [1.0f32; 15])).unwrap());
    sandbox.expect("run stencil --variant cpu-simd --set radius=2 --input image=ones.npy --out s", 0, "");
    assert_eq!(npy::read(&sandbox.path("s/sum.npy")).unwrap().values::<f32>(), [25.0; 15]);
    sandbox.expect(
        "run motion --variant cpu-simd --input current=ones.npy --out s",
        2,
        "is f32 [3, 5], but must be u8",
    );
}

#[test]
fn every_experiment_runs_on_one_pixel() {
    for experiment in ["stencil", "interpolate", "mask", "motion", "match"] {
        Sandbox::new().expect(
            &format!("bench {experiment} --variants cpu-threads,reference --size 1x1 --seconds 0.01"),
            0,
            "cpu-threads",
        );
    }
}

#[test]
fn bad_input_names_its_cause() {
    let sandbox = Sandbox::new();
    for (line, words) in [
        ("run blur --variant a --out o", "choose from stencil"),
        ("run stencil --variant fast --out o", "choose from reference"),
        ("run stencil --variant cpu-simd --set radius=9 --out o", "from 1 to 8"),
        ("run stencil --variant cpu-simd --set sigma=1 --out o", "choose from radius"),
        ("run stencil --variant cpu-simd --size 0x5 --out o", "no pixels"),
        ("run stencil --variant cpu-simd --size 99999x99999 --out o", "over the limit"),
        ("run stencil --variant cpu-simd --threads 0 --out o", "thread count"),
        ("run stencil --variant cpu-simd --backend glide --out o", "choose from vulkan"),
        ("run stencil --variant cpu-simd --adapter voodoo --out o", "no adapter `voodoo`"),
        ("run mask --variant cpu-simd --set mask=model --out o", "--fetch-model"),
        ("grab missing.png --out a.png", "missing.png"),
        ("grab scene:moon --out a.png", "choose from subject"),
        ("grab camera:no-such-make --out a.png", "camera"),
        ("bench stencil --json nowhere/r.json", "no folder nowhere"),
        ("bench stencil --sweep radius=1..9", "from 1 to 8"),
        ("bench stencil --seconds nan", "seconds"),
        ("", "kernelscope bench"),
    ] {
        sandbox.expect(line, 2, words);
    }
    assert_eq!(
        std::fs::read_dir(sandbox.path(""))
            .unwrap()
            .flatten()
            .filter(|entry| entry.file_name() != "cache")
            .count(),
        0
    );
}

#[test]
fn check_reports_a_flaw_as_caught() {
    Sandbox::new().expect("check mask --variants cpu-original,cpu-simd --seed 9", 0, "caught, as expected");
}

#[test]
#[cfg(target_os = "linux")]
fn without_an_adapter_the_cpu_variants_still_run() {
    let sandbox = Sandbox::new();
    let without = |line: &str, status, words| {
        let hidden = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"]
            .map(|name| (name, "/nonexistent"));
        expect(sandbox.command(line).envs(hidden), status, words);
    };
    without("bench mask --size 32x32 --seconds 0.05", 0, "gpu-vec4 is unavailable");
    without("check mask", 0, "unavailable: there is no compute adapter");
    without("check mask --variants gpu-vec4", 2, "mesa-vulkan-drivers");
    without("run mask --variant gpu-vec4 --size 8x8 --out o", 2, "mesa-vulkan-drivers");
}

#[test]
fn the_probe_sweeps_four_formats() {
    if has_gpu() {
        let probe: serde_json::Value =
            serde_json::from_str(&Sandbox::new().expect("probe --json", 0, "")).unwrap();
        let formats = probe["formats"].as_array().unwrap();
        assert_eq!(formats.len(), 4);
        assert!(formats.iter().all(|format| format["unavailable"].is_string()
            || (format["max_error"].as_f64().unwrap() < 0.07
                && format["distinct_results"].as_u64().unwrap() > 16)));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_closed_pipe_is_no_error_and_a_full_disk_is_named() {
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(sandbox.command("completions bash").stdout(writer).status().unwrap().success());
    sandbox.expect("grab scene:noise --size 8x8 --out /dev/full", 2, "No space left");
}

#[test]
#[cfg(target_os = "linux")]
fn a_read_only_folder_is_named_before_any_work_and_keeps_its_files() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    let sandbox = Sandbox::new();
    let is_root = sandbox.write("kept.json", "the old content").metadata().unwrap().uid() == 0;
    let set_mode =
        |mode| std::fs::set_permissions(sandbox.path(""), PermissionsExt::from_mode(mode)).unwrap();
    set_mode(0o555);
    for line in [
        "bench stencil --seconds 86400 --json kept.json",
        "grab scene:noise --size 8x8 --out new.png",
        "run stencil --variant cpu-simd --size 8x8 --out new",
        "fork mask --variant gpu-vec4 --out new.wgsl",
        "new blur",
    ] {
        // Root writes anywhere, unless it gives up that power.
        let mut command = std::process::Command::new("setpriv");
        command.args(["--bounding-set=-dac_override", "--inh-caps=-dac_override"].iter().filter(|_| is_root));
        expect(
            command.arg(crate::support::BINARY).args(line.split(' ')).current_dir(sandbox.path("")),
            2,
            "ermission denied",
        );
    }
    set_mode(0o755);
    assert_eq!(sandbox.read("kept.json"), "the old content");
}

#[test]
#[cfg(unix)]
fn a_save_that_is_killed_half_way_leaves_the_old_file() {
    let sandbox = Sandbox::new();
    sandbox.write("frame.png", "the old content");
    let limited = format!(
        "ulimit -f 1; exec '{}' grab scene:noise --size 200x200 --out frame.png",
        crate::support::BINARY
    );
    assert!(
        !std::process::Command::new("sh")
            .args(["-c", &limited])
            .current_dir(sandbox.path(""))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(sandbox.read("frame.png"), "the old content");
}
