//! The built-in tour.

use egui::Key;
use egui_kittest::kittest::Queryable;
use kernelscope::service::Setup;
use kernelscope::source::Source;
use kernelscope::ui::Launch;

use crate::driver::Window;
use crate::support::{Sandbox, has_python, has_runtime, in_repository};

/// A part of each step's question, and what it must come to.
const SHORT: [(&str, &str); 8] = [
    ("look-up table", "Off by "),
    ("bound pointer", "both are within rounding"),
    ("rows are padded", "cpu-assumed-stride is flawed: it is off by up to"),
    ("16-bit", "cpu-fixed-point is off by up to"),
    ("mask is ragged", "Speed bars"),
    ("SIMD gain", "with the same output"),
    ("subtracted unsigned", "of vectors wrong"),
    ("120 pairs", "of pairs lost"),
];
const LONG: [(&str, &str); 3] = [("cheat", "Caught"), ("NumPy", "within rounding"), ("Why", "as it is: ")];

/// Steps that only a real GPU is asked come between these.
fn go_through(window: &mut Window, steps: &[(&str, &str)], source: &Source) {
    for (question, answer) in steps {
        while window.0.state().setup().variants.iter().any(|name| name.starts_with("gpu")) {
            window.press(Key::ArrowRight);
        }
        window.see(question);
        let app = window.0.state();
        assert!(app.setup().source == *source || *question == "16-bit");
        let is_shown = window.0.query_by_label("Pane 1").is_some();
        assert!(!is_shown || app.current_snapshot().is_some(), "{question} stands over the last step");
        assert!(window.snapshot(|_| true).variants.iter().all(|variant| variant.ran.is_ok()), "{question}");
        window.see(answer);
        window.until("an answer", |harness| harness.query_by_label("Measuring…").is_none());
        window.0.run_steps(2);
        window.press(Key::ArrowRight);
    }
}

#[test]
fn it_asks_its_questions_of_the_users_frames_and_exports_the_answers() {
    if !has_python("numpy") || !has_runtime("opencl") {
        return;
    }
    let source = Source::Path(in_repository("tests/fixtures/astronaut.jpg"));
    let setup = Setup { source: source.clone(), size: "192x128".parse().ok(), ..Setup::default() };
    let Some(mut window) = Window::open(Launch { setup: Some(setup), tour: true, ..Launch::default() })
    else {
        return;
    };
    window.see("which version should I ship?");
    assert!(window.0.query_by_label("Benchmark").is_none());
    window.press(Key::ArrowRight);
    go_through(&mut window, &SHORT, &source);

    let sandbox = Sandbox::new();
    window.click("Export the answers…");
    window.enter(&sandbox.path("answers.html"));
    window.see("Saved");
    let page = sandbox.read("answers.html");
    assert!(page.contains("cpu-fixed-slots is flawed") && page.contains("until someone loosens a tolerance"));
    assert_eq!(page.matches("<img").count(), SHORT.len());

    window.click("Take the longer tour");
    go_through(&mut window, &LONG, &source);
    window.press(Key::Escape);
    window.press(Key::Escape);
    window.see("cpu-indexed-inlined");
    assert!(window.0.query_by_label("cpu-cheat").is_none());
}

#[test]
fn a_tour_with_a_mistake_is_not_replaced_by_the_built_in_one() {
    let sandbox = Sandbox::new();
    let file = Some(sandbox.write("talk.toml", "format = 1\n[[step]]\ntitel = 'A'\n"));
    let Some(mut window) = Window::open(Launch { file, tour: true, ..Launch::default() }) else { return };
    window.see("titel");
    assert!(window.0.query_by_label("Benchmark").is_some());
}
