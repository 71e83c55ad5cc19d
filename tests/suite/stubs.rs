//! New jobs and new kernels run as they are written.

use kernelscope::data::npy;
use kernelscope::experiments::user::stub::{self, Language};
use kernelscope::experiments::user::{self, Blank, Resizing};

use crate::driver::Window;
use crate::support::{Sandbox, has_gpu, has_python, has_runtime, registry};

fn has_every_language() -> bool {
    has_gpu() && has_python("numpy") && has_runtime("opencl")
}

/// Writes a stub in each language, and returns their names.
fn write_stubs(sandbox: &Sandbox, job: &str) -> [String; 5] {
    let experiment = registry().find(job).unwrap();
    Language::ALL.map(|(language, _, extension)| {
        let name = format!("stub.{extension}");
        sandbox.write(&name, stub::text(&experiment, language).unwrap());
        name
    })
}

#[test]
fn a_stub_in_each_language_runs_on_every_experiment_and_template() {
    if !has_every_language() {
        return;
    }
    let sandbox = Sandbox::new();
    let templates = user::TEMPLATES.iter().map(|template| {
        user::create(&sandbox.path(template.name), template.name).unwrap();
        sandbox.path(template.name).display().to_string()
    });
    for job in registry().experiments().iter().map(|experiment| experiment.name.clone()).chain(templates) {
        for stub in write_stubs(&sandbox, &job) {
            sandbox.expect(&format!("run '{job}' --variant {stub} --size 70x50 --out out"), 0, "");
        }
    }
}

#[test]
fn the_languages_stubs_agree_on_a_new_job_of_any_kind() {
    if !has_every_language() {
        return;
    }
    let kinds = [
        ("rgb-u8", "rgb-u8", Resizing::Same),
        ("u8", "rgba-f32", Resizing::Double),
        ("rgba-f32", "u16", Resizing::Half),
        ("rgb-u16", "rgba-u8", Resizing::Same),
    ];
    for (input, output, resizing) in kinds {
        let sandbox = Sandbox::new();
        let blank = Blank {
            input: input.parse().unwrap(),
            output: output.parse().unwrap(),
            resizing,
            has_previous: true,
            ..Blank::default()
        };
        blank.create(&sandbox.path("job")).unwrap();
        let results = write_stubs(&sandbox, &sandbox.path("job").display().to_string()).map(|stub| {
            sandbox.expect(&format!("run job --variant {stub} --size 71x45 --out out"), 0, "");
            (stub, npy::read(&sandbox.path("out/result.npy")).unwrap().numbers().collect::<Vec<_>>())
        });
        let (tolerance, first) = (if output.ends_with("f32") { 1e-4 } else { 1.0 }, &results[0].1);
        assert!(first.iter().any(|&value| value != first[0]));
        for (stub, values) in &results {
            assert!(
                values.iter().zip(first).all(|(a, b)| (a - b).abs() <= tolerance),
                "{stub} from {input} to {output}"
            );
        }
    }
}

#[test]
fn a_job_and_its_kernels_are_started_in_the_window() {
    let sandbox = Sandbox::new();
    let Some(mut window) = Window::racing("stencil", &["cpu-simd"]).filter(|_| has_every_language()) else {
        return;
    };
    window.choose("New job", "From scratch…");
    window.click("Half");
    window.click("Python");
    window.enter(&sandbox.path("job"));
    let snapshot =
        window.snapshot(|snapshot| snapshot.experiment.name == "job" && snapshot.view(0).is_some());
    assert_eq!(snapshot.reference.view.size.shape(), [48, 80]);
    window.see("in image: u8");
    for (count, file) in [(2, "fast.wgsl"), (3, "fast.c")] {
        window.click("New kernel…");
        window.enter(&sandbox.path("job").join(file));
        let snapshot = window.snapshot(|snapshot| snapshot.results.len() == count);
        assert!(snapshot.results.iter().all(|result| result.is_ranked()));
    }
    window.see("Code of fast-c");
    assert!(!window.says("This asks to run"));
    assert_eq!(sandbox.expect("check job --allow-native", 0, "").matches("ok, ").count(), 3);
}
