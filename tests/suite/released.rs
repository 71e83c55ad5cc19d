//! What each release wrote, and what was written for it. The fixtures are never edited.

use std::path::{Path, PathBuf};
use std::process::Command;

use kernelscope::service::Report;
use kernelscope::ui::Launch;
use serde_json::Value;

use crate::driver::Window;
use crate::support::{BINARY, Sandbox, expect, has_gpu, has_python, has_runtime, in_repository};

fn released(name: &str) -> PathBuf {
    in_repository("tests/fixtures/release-0.1").join(name)
}

fn of_c80f525(name: &str) -> PathBuf {
    in_repository("tests/fixtures/release-c80f525").join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(released(name)).unwrap()
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Every field of `old` is in `new` and holds the same kind of thing; with `whole`, the same value.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, whole: bool, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, old) in old {
                let new = new.get(name).unwrap_or_else(|| panic!("{place}.{name} is lost"));
                assert_kept(old, new, whole, &format!("{place}.{name}"));
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            assert!(!whole || old.len() == new.len(), "{place}");
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, whole, place));
        }
        _ if whole => assert_eq!(old, new, "{place}"),
        (Value::Null, _) | (_, Value::Null) => {}
        _ => assert_eq!(std::mem::discriminant(old), std::mem::discriminant(new), "{place}"),
    }
}

#[test]
fn results_open_whole_and_serve_compare_and_report() {
    let sandbox = Sandbox::new();
    let earliest = in_repository("tests/fixtures/result-schema-1.json");
    for path in [released("result.json"), released("sweep.json"), of_c80f525("result.json"), earliest] {
        let stored = json(&std::fs::read_to_string(&path).unwrap());
        assert_kept(&stored, &serde_json::to_value(Report::read(&path).unwrap()).unwrap(), true, "result");
        std::fs::copy(path, sandbox.path("old.json")).unwrap();
        sandbox.expect("compare old.json old.json", 0, "0 of");
        sandbox.expect("report old.json --out report.html", 0, "");
        assert!(sandbox.read("report.html").contains("class=\"bar "));
    }
}

#[test]
fn a_results_command_still_gives_every_field_and_column() {
    let sandbox = Sandbox::new();
    for name in ["sweep.json", "result.json"].into_iter().take(if has_gpu() { 2 } else { 1 }) {
        let old = json(&read(name));
        let command = old["races"][0]["command"].as_str().unwrap().strip_prefix("kernelscope").unwrap();
        sandbox.expect(&format!("{command} --json new.json"), 0, "");
        let new = sandbox.json("new.json");
        assert_eq!(old["results"].as_array().unwrap().len(), new["results"].as_array().unwrap().len());
        assert_kept(&old, &new, false, name);
    }
    sandbox.expect("report new.json --out new.csv", 0, "");
    assert!(sandbox.read("new.csv").starts_with(read("result.csv").lines().next().unwrap()));
}

#[test]
fn no_command_or_flag_is_lost() {
    for (command, flags) in read("flags.txt").lines().map(|line| line.split_once(':').unwrap()) {
        let help = Sandbox::new().expect(&format!("{command} --help"), 0, "");
        for flag in flags.split_whitespace() {
            assert!(help.split_whitespace().any(|word| word == flag), "{command} {flag}");
        }
    }
}

#[test]
fn no_experiment_variant_parameter_or_scene_is_lost() {
    fn assert_named(old: &Value, new: &Value, lists: &[&str]) {
        for (list, old) in lists.iter().filter_map(|&list| Some((list, old[list].as_array()?))) {
            for old in old {
                let twin = new[list].as_array().unwrap().iter().find(|new| new["name"] == old["name"]);
                let twin = twin.unwrap_or_else(|| panic!("{} is lost", old["name"]));
                for field in ["backend", "fidelity", "default", "kind", "inputs"] {
                    assert_eq!(old[field], twin[field], "{}", old["name"]);
                }
                assert_named(old, twin, lists);
            }
        }
    }
    let old = json(&read("list.json"));
    let new = json(&Sandbox::new().expect("list --json", 0, ""));
    assert_kept(&old, &new, false, "list");
    assert_named(&old, &new, &["experiments", "variants", "parameters", "scenes"]);
    if has_gpu() {
        assert_kept(
            &json(&read("probe.json")),
            &json(&Sandbox::new().expect("probe --json", 0, "")),
            false,
            "probe",
        );
    }
}

#[test]
fn a_library_a_forked_shader_and_an_experiment_still_pass() {
    let sandbox = Sandbox::new();
    let folder = released("").display().to_string();
    sandbox.tool(&format!("cc -O2 -shared -fPIC '-I{folder}blur' '{folder}stencil.c' -o stencil.so"));
    sandbox.expect("check stencil --variants stencil.so", 0, "ok, ");
    if has_gpu() {
        sandbox.expect(&format!("check stencil --variants '{folder}forked.wgsl@TILE_Y=16'"), 0, "ok, ");
        assert_eq!(sandbox.expect(&format!("check '{folder}blur'"), 0, "").matches("ok, ").count(), 3);
    }
}

#[test]
fn a_program_on_the_library_still_runs() {
    let program = Path::new(BINARY)
        .with_file_name("examples")
        .join(format!("released-program{}", std::env::consts::EXE_SUFFIX));
    assert!(program.exists(), "a filtered run builds no examples; run `cargo build --examples` first");
    for (line, words) in [
        ("check stencil --variants columns", "ok, "),
        ("check match --variants nothing", "caught"),
        ("bench mask --variants zip-rows --size 64x48 --seconds 1", "Ship zip-rows"),
    ] {
        expect(Command::new(&program).args(line.split(' ')), 0, words);
    }
}

#[test]
fn a_set_up_and_the_windows_state_open_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("forked.wgsl", read("forked.wgsl"));
    let file = Some(sandbox.write("setup.toml", read("setup.toml")));
    let state_file = Some(sandbox.write("state.toml", read("state.toml")));
    for launch in [Launch { file, ..Launch::default() }, Launch { state_file, ..Launch::default() }] {
        let Some(mut window) = Window::open(launch) else { return };
        let snapshot = window.snapshot(|snapshot| snapshot.results.len() == 3);
        assert_eq!((snapshot.job.params().count("radius"), snapshot.frame.size().width), (2, 320));
        eframe::App::on_exit(window.0.state_mut());
    }
    let table =
        |text: String| text.parse::<toml::Table>().map(|table| serde_json::to_value(table).unwrap()).unwrap();
    assert_kept(&table(read("state.toml")), &table(sandbox.read("state.toml")), true, "state");
}

#[test]
fn an_explanation_still_has_every_field() {
    let sandbox = Sandbox::new();
    sandbox.expect("explain stencil --variant cpu-bound --size 320x180 --json new.json", 0, "");
    let old = json(&std::fs::read_to_string(of_c80f525("explanation.json")).unwrap());
    assert_kept(&old, &sandbox.json("new.json"), false, "explanation");
}

#[test]
fn a_script_and_an_opencl_kernel_still_race_as_their_result_says() {
    if !(has_gpu() && has_python("numpy") && has_runtime("opencl")) {
        return;
    }
    let sandbox = Sandbox::new();
    for name in ["stencil.py", "stencil-buffer.cl"] {
        std::fs::copy(of_c80f525(name), sandbox.path(name)).unwrap();
    }
    let old = json(&std::fs::read_to_string(of_c80f525("result.json")).unwrap());
    let command = old["races"][0]["command"].as_str().unwrap().strip_prefix("kernelscope").unwrap();
    sandbox.expect(&format!("{command} --json new.json"), 0, "");
    let new = sandbox.json("new.json");
    for index in [1, 2] {
        let [old, new] = [&old, &new].map(|report| &report["results"][index]);
        assert_kept(old, new, false, "result");
        assert_eq!(old["hash"], new["hash"]);
    }
}

#[test]
fn a_gallery_folder_passes_and_the_state_that_names_it_opens_whole() {
    let sandbox = Sandbox::new();
    let manifest = of_c80f525("downscale/experiment.toml").display().to_string();
    let stored = std::fs::read_to_string(of_c80f525("state.toml")).unwrap();
    let stored = stored.replace("\"/kernels/downscale/experiment.toml\"", &format!("'{manifest}'"));
    let state_file = Some(sandbox.write("state.toml", &stored));
    let Some(mut window) = Window::open(Launch { state_file, ..Launch::default() }) else { return };
    let snapshot = window.snapshot(|snapshot| snapshot.results.len() == 3);
    assert_eq!((snapshot.job.params().count("factor"), snapshot.frame.size().width), (2, 320));
    eframe::App::on_exit(window.0.state_mut());
    let steps = |text: &str| serde_json::to_value(&text.parse::<toml::Table>().unwrap()["step"]).unwrap();
    assert_kept(&steps(&stored), &steps(&sandbox.read("state.toml")), true, "state");
    assert_eq!(sandbox.expect(&format!("check '{manifest}'"), 0, "").matches("ok, ").count(), 4);
}
