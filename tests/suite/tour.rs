//! The built-in tour.

use egui::Key;
use egui_kittest::kittest::Queryable;
use kernelscope::service::Setup;
use kernelscope::source::Source;
use kernelscope::ui::Launch;

use crate::driver::Window;
use crate::support::{Sandbox, has_python, has_runtime, in_repository};

/// What a step must come to, by a part of its question.
const ANSWERS: [(&str, &str); 9] = [
    ("bound pointer", "cpu-bound is "),
    ("rows are padded", "cpu-assumed-stride is flawed: it is off by up to"),
    ("worth the trip", "on the round trip"),
    ("subtracted unsigned", "vectors are wrong"),
    ("120 pairs", "cpu-fixed-slots is flawed: it loses"),
    ("cheat", "cpu-cheat is "),
    ("NumPy", "cpu-simd is "),
    ("16-bit", "cpu-fixed-point is off by up to"),
    ("Why", "The trials' times"),
];

#[test]
fn it_asks_every_question_of_the_users_frames_and_exports_the_answers() {
    if !has_python("numpy") || !has_runtime("opencl") {
        return;
    }
    let source = Source::Path(in_repository("tests/fixtures/astronaut.jpg"));
    let setup = Setup { source: source.clone(), size: "192x128".parse().ok(), ..Setup::default() };
    let Some(mut window) = Window::open(Launch { setup: Some(setup), tour: true, ..Launch::default() })
    else {
        return;
    };
    assert!(window.0.query_by_label("Benchmark").is_none());
    let registry = crate::support::registry();
    let questions = registry.experiments().iter().flat_map(|experiment| &experiment.questions);
    let steps = questions.map(|question| (question.text, question.scene, !question.lines.is_empty()));
    let own_steps = [("cheat", None, true), ("NumPy", None, true), ("Why", None, false)];
    for (question, scene, is_about_speed) in steps.chain(own_steps) {
        window.see(question);
        let app = window.0.state();
        assert_eq!(app.setup().source, scene.map_or(source.clone(), |scene| Source::Scene(scene.into())));
        let is_shown = window.0.query_by_label("Pane 1").is_some();
        assert!(!is_shown || app.current_snapshot().is_some(), "{question} stands over the last step");
        let snapshot = window.snapshot(|_| true);
        assert!(snapshot.variants.iter().all(|variant| variant.ran.is_ok()), "{question}");
        if is_about_speed {
            window.see("Speed bars");
        }
        ANSWERS.iter().filter(|(part, _)| question.contains(part)).for_each(|(_, answer)| window.see(answer));
        window.0.step();
        window.press(Key::ArrowRight);
    }

    let sandbox = Sandbox::new();
    window.click("Export the answers…");
    window.enter(&sandbox.path("answers.html"));
    window.see("Saved");
    assert!(sandbox.read("answers.html").contains("cpu-fixed-slots is flawed"));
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
