//! The fuzzers' inputs, and others that once brought the program down.

#[path = "../fuzz/targets.rs"]
mod targets;

use crate::support::{Sandbox, in_repository};

#[test]
fn the_fuzzers_seeds_are_accepted_and_their_finds_do_no_harm() {
    for (name, target) in targets::ALL {
        let inputs = std::fs::read_dir(in_repository("tests/fuzz/inputs").join(name)).unwrap();
        let mut seeds = 0;
        for path in inputs.map(|entry| entry.unwrap().path()) {
            let outcome = target(&std::fs::read(&path).unwrap(), &Sandbox::new().path(""));
            if path.file_name().unwrap().to_string_lossy().starts_with("seed") {
                assert_eq!(outcome, Ok(()), "{}", path.display());
                seeds += 1;
            }
        }
        assert!(seeds > 0, "{name} has no seed");
    }
}

#[test]
fn a_shader_of_any_depth_is_refused_without_a_crash() {
    let sandbox = Sandbox::new();
    for (text, words) in [
        (format!("fn f(a: i32) {{ let b = a{}+c; }}", "+a".repeat(100_000)), "deep.wgsl:1:"),
        (format!("fn f(a: bool) {{ if a {{}} {} }}", "else if a {}".repeat(50_000)), "`else` branches"),
        (
            format!("fn f(a: bool) {{ if a {{}} {} }}", "else if a {}".repeat(2_000)),
            "no @compute entry point",
        ),
        (format!("//! pass main: 1{}", "+1".repeat(100_000)), "too long"),
        (" ".repeat(2 << 20), "larger than 1 MiB"),
    ] {
        sandbox.write("deep.wgsl", text);
        sandbox.expect("run stencil --variant deep.wgsl --size 8x8 --out o", 2, words);
    }
}
