//! The Code tab as a bench to work at.

use egui::{Key, Modifiers};
use egui_kittest::kittest::Queryable;

use crate::driver::Window;
use crate::support::{Sandbox, in_repository};

/// The editor on a copy of a shader, saved as Windows would save it.
fn editing(sandbox: &Sandbox) -> Option<(Window, String)> {
    let text =
        std::fs::read_to_string(in_repository("shaders/mask/gpu-select.wgsl")).unwrap().replace('\r', "");
    let path = sandbox.write("mine.wgsl", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let mut window = Window::racing("mask", &["cpu-simd", &path.display().to_string()])?;
    window.click("Code");
    Some((window, text))
}

fn type_in(window: &mut Window, text: &str) {
    window.0.get_by_label("Editor").focus();
    window.0.run_steps(2);
    window.0.key_press_modifiers(Modifiers::COMMAND, Key::A);
    window.0.event(egui::Event::Paste(text.into()));
    window.0.run_steps(2);
}

fn shown(window: &Window, name: &str) -> String {
    window.0.get_by_label(name).value().unwrap()
}

#[test]
fn each_save_races_and_any_version_can_be_compared_raced_and_restored() {
    let sandbox = Sandbox::new();
    let Some((mut window, good)) = editing(&sandbox) else { return };
    let original = sandbox.read("mine.wgsl");
    type_in(&mut window, &good.replace("params.fill", "nothing"));
    window.0.key_press_modifiers(Modifiers::COMMAND, Key::S);
    window.see("does not load");
    assert_eq!(sandbox.read("mine.wgsl"), original.replace("params.fill", "nothing"));
    type_in(&mut window, &good.replace("params.fill", "0u"));
    window.click("Save and race");
    window.see("mine.wgsl is wrong");

    window.click("Race version 1");
    let snapshot = window.snapshot(|snapshot| snapshot.results.len() == 3);
    assert_eq!(
        snapshot.results.iter().map(|result| result.accuracy.passed).collect::<Vec<_>>(),
        [true, false, true]
    );
    window.click("Diff version 1");
    let diff = shown(&window, "Diff of the code");
    assert!(diff.lines().any(|line| line.starts_with('+') && line.contains("0u")), "{diff}");
    window.click("Edit");
    window.click("Restore version 1");
    window.see("Restore version 3");
    assert_eq!((sandbox.read("mine.wgsl"), shown(&window, "Editor")), (original, good));
    window.export("Set-up…", &sandbox.path("setup.toml"));
    assert!(!sandbox.read("setup.toml").contains("v1"));
}

#[test]
fn an_edit_made_outside_is_never_written_over() {
    let sandbox = Sandbox::new();
    let Some((mut window, good)) = editing(&sandbox) else { return };
    let [mine, theirs] = ["// mine", "// theirs"].map(|line| format!("{good}{line}\n"));
    type_in(&mut window, &mine);
    // Before the window can have seen it.
    sandbox.write("mine.wgsl", &theirs);
    window.0.key_press_modifiers(Modifiers::COMMAND, Key::S);
    window.click("Save mine as…");
    window.enter(&sandbox.path("kept.wgsl"));
    window.snapshot(|snapshot| snapshot.view(2).is_some());
    assert_eq!([sandbox.read("mine.wgsl"), sandbox.read("kept.wgsl")], [theirs, mine]);
}

#[test]
fn two_shaders_are_compared_as_their_back_end_gets_them() {
    let Some(mut window) = Window::racing("stencil", &["gpu-buffer@unchecked", "gpu-buffer"]) else { return };
    window.click("Code");
    window.click("Compiled");
    window.see("checks add or change");
    window.click("Compiled diff");
    window.see("Diff of the code");
    assert!(shown(&window, "Diff of the code").contains("check <<"));
}

#[test]
fn keys_that_come_in_the_same_frame_as_the_save_are_saved() {
    let sandbox = Sandbox::new();
    let Some((mut window, good)) = editing(&sandbox) else { return };
    type_in(&mut window, &good);
    let save = egui::Event::Key {
        key: Key::S,
        physical_key: None,
        pressed: true,
        repeat: false,
        modifiers: Modifiers::COMMAND,
    };
    window.0.input_mut().events.extend([egui::Event::Text("// quick".into()), save]);
    window.see("Restore version 1");
    assert!(sandbox.read("mine.wgsl").ends_with("// quick"));
}

#[test]
fn undo_takes_back_an_edit_wherever_the_cursor_has_been_since() {
    let sandbox = Sandbox::new();
    let Some((mut window, good)) = editing(&sandbox) else { return };
    type_in(&mut window, "// gone");
    // Each rest of a second makes an undo step.
    let rest = |window: &mut Window| window.0.run_steps(80);
    for _ in 0..2 {
        rest(&mut window);
        window.press(Key::ArrowLeft);
    }
    rest(&mut window);
    window.0.key_press_modifiers(Modifiers::COMMAND, Key::Z);
    window.0.run_steps(2);
    assert_eq!(shown(&window, "Editor"), good);

    window.0.key_press_modifiers(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z);
    window.0.run_steps(2);
    assert_eq!(shown(&window, "Editor"), "// gone");
}

#[test]
fn function_keys_work_while_typing() {
    let sandbox = Sandbox::new();
    let Some((mut window, good)) = editing(&sandbox) else { return };
    type_in(&mut window, &good);
    window.press(Key::F9);
    window.see("Record the window");
}
