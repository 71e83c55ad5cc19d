//! `doctor`, on this machine and on one that lacks things or has them broken.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::{Sandbox, expect, has_gpu, has_python, has_runtime};

fn state_of<'a>(report: &'a Value, subject: &str) -> &'a str {
    let findings = report["findings"].as_array().unwrap();
    let found = findings.iter().find(|finding| finding["subject"].as_str().unwrap().contains(subject));
    found.unwrap()["state"].as_str().unwrap()
}

#[test]
fn what_is_installed_is_tried_and_the_file_names_nobody() {
    if !(has_gpu() && has_python("numpy") && has_runtime("opencl")) {
        return;
    }
    let sandbox = Sandbox::new();
    let python = std::env::var("KERNELSCOPE_PYTHON").unwrap_or("python3".into());
    let python =
        expect(std::process::Command::new(python).args(["-c", "import sys; print(sys.prefix)"]), 0, "");
    std::os::unix::fs::symlink(python.trim(), sandbox.path("quillon-env")).unwrap();
    let mut command = sandbox.command("doctor --out report.json");
    command.env("USER", "Quillon").env("KERNELSCOPE_PYTHON", "quillon-env/bin/python3");
    assert!(expect(&mut command, 0, "its clock is right").contains("quillon-env"));
    let report = sandbox.json("report.json");
    for subject in ["vulkan", "shaders on", "GLSL", "Python", "(OpenCL", "ffmpeg"] {
        assert_eq!(state_of(&report, subject), "works", "{subject}");
    }
    let text = sandbox.read("report.json").to_lowercase();
    assert!(text.contains("<user>-env") && !text.contains("quillon") && !text.contains("base64"));
}

#[test]
fn what_is_missing_gets_advice_and_what_is_broken_fails() {
    let sandbox = Sandbox::new();
    // The first is Windows' stub for Python, and the second an ffmpeg that cannot encode.
    for (name, text) in [("bin/python3", "exit 49"), ("bin/ffmpeg", "[ \"$1\" = -version ]")] {
        let script = sandbox.write(name, format!("#!/bin/sh\n{text}"));
        std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let bare = |line| {
        let mut command = sandbox.command(line);
        command.env("PATH", sandbox.path("bin")).env_remove("KERNELSCOPE_PYTHON").env_remove("CC");
        command.envs(
            ["VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_DIRS", "OCL_ICD_VENDORS"]
                .map(|name| (name, sandbox.path("bin"))),
        );
        command
    };
    expect(&mut bare("doctor --out report.json"), 1, "`python3` is no working Python");
    let report = sandbox.json("report.json");
    assert_eq!(
        ["Python", "OpenCL", "ffmpeg"].map(|subject| state_of(&report, subject)),
        ["missing", "missing", "broken"]
    );
    sandbox.write("k.py", "def run(image): return image");
    expect(&mut bare("check stencil --variants k.py"), 2, "is no working Python");
}
