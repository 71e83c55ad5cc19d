//! The fuzzers' inputs, and others that once brought the program down.

#[path = "../fuzz/targets.rs"]
mod targets;

use std::sync::Mutex;

use crate::support::{Sandbox, in_repository};

/// The product turns a panic into an error, which would pass for a refusal. The hook sees it first.
/// Other tests panic on purpose, but only in their own files.
fn watch_for_panics() -> &'static Mutex<Vec<String>> {
    static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if panic.location().is_some_and(|place| !place.file().starts_with("tests")) {
            PANICS.lock().unwrap().push(panic.to_string());
        }
        usual(panic);
    }));
    &PANICS
}

#[test]
fn the_fuzzers_seeds_are_accepted_and_their_finds_do_no_harm() {
    let panics = watch_for_panics();
    for (name, target) in targets::ALL {
        let inputs = std::fs::read_dir(in_repository("tests/fuzz/inputs").join(name)).unwrap();
        let mut seeds = 0;
        for path in inputs.map(|entry| entry.unwrap().path()) {
            let outcome = target(&std::fs::read(&path).unwrap(), &Sandbox::new().path(""));
            let panics = panics.lock().unwrap().clone();
            assert_eq!(panics, [""; 0], "{}", path.display());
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
            "no @compute or @fragment entry point",
        ),
        (format!("//! pass main: 1{}", "+1".repeat(100_000)), "too long"),
        (" ".repeat(2 << 20), "larger than 1 MiB"),
    ] {
        sandbox.write("deep.wgsl", text);
        sandbox.expect("run stencil --variant deep.wgsl --size 8x8 --out o", 2, words);
    }
}
