//! Edit as a bench to work at.

use egui::{Key, Modifiers};
use egui_kittest::kittest::Queryable;

use kernelscope::service::Setup;
use kernelscope::ui::Launch;

use crate::driver::Window;
use crate::support::{Sandbox, has_python, in_repository};

/// The editor on a copy of a shader, saved as Windows would save it.
fn editing(sandbox: &Sandbox) -> Option<(Window, String)> {
    let text =
        std::fs::read_to_string(in_repository("shaders/mask/gpu-select.wgsl")).unwrap().replace('\r', "");
    let path = sandbox.write("mine.wgsl", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let mut window = Window::racing("mask", &["cpu-simd", &path.display().to_string()])?;
    window.click("Edit");
    Some((window, text))
}

fn shown(window: &Window, name: &str) -> String {
    window.0.get_by_label(name).value().unwrap()
}

#[test]
fn each_save_races_and_any_version_can_be_compared_raced_and_restored() {
    let sandbox = Sandbox::new();
    let Some((mut window, good)) = editing(&sandbox) else { return };
    let original = sandbox.read("mine.wgsl");
    window.type_in(&good.replace("params.fill", "nothing"));
    window.0.key_press_modifiers(Modifiers::COMMAND, Key::S);
    window.see("does not load");
    assert_eq!(sandbox.read("mine.wgsl"), original.replace("params.fill", "nothing"));
    window.type_in(&good.replace("params.fill", "0u"));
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
    window.choose("Code view", "One file");
    assert_eq!(window.0.query_all_by_label_contains("Code of mine").count(), 1);
    window.click("Restore version 1");
    window.see("Version 4 of mine.wgsl is ");
    window.see(" version 1");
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
    window.type_in(&mine);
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
    window.click("Edit");
    window.choose("Code view", "Compiled");
    window.see("checks add or change");
    window.choose("Code view", "Compiled diff");
    window.see("Diff of the code");
    assert!(shown(&window, "Diff of the code").contains("check <<"));
}

#[test]
fn keys_that_come_in_the_same_frame_as_the_save_are_saved() {
    let sandbox = Sandbox::new();
    let Some((mut window, good)) = editing(&sandbox) else { return };
    window.type_in(&good);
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
    window.type_in("// gone");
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
    window.type_in(&good);
    window.press(Key::F9);
    window.see("Record the window");
}

/// Edit, on the blur template.
fn on_the_blur(sandbox: &Sandbox) -> Option<Window> {
    if !sandbox.path("blur").exists() {
        sandbox.expect("new blur", 0, "");
    }
    let experiment = sandbox.path("blur").display().to_string();
    let variants = vec!["direct".into(), "separable".into()];
    let setup = Some(Setup { experiment, variants, size: "160x96".parse().ok(), ..Setup::default() });
    let mut window =
        Window::open(Launch { setup, state_file: Some(sandbox.path("state.toml")), ..Launch::default() })?;
    window.snapshot(|snapshot| snapshot.results.len() == 2);
    window.click("Edit");
    Some(window)
}

#[test]
fn an_edit_of_the_reference_is_compared_with_its_last_version_and_blames_nobody() {
    let sandbox = Sandbox::new();
    let Some(mut window) = on_the_blur(&sandbox) else { return };
    window.click("Code of direct");
    window.see("This is the reference: its output");
    let blur = sandbox.read("blur/direct.wgsl");
    window.save(&blur.replace("sums.x / sums.y", "abs(textureLoad(image, at, 0).r - sums.x / sums.y)"));
    window.see("The reference, direct, has a new output: up to");
    window.see("separable matched that version");
    window.see("direct − its last version");
    window.click("Compare");
    window.see("unlike the edited reference");
    assert!(["Bit-identical", "faster", "is wrong", "FAILS"].iter().all(|words| !window.says(words)));
    window.click("Edit");
    window.click("Restore version 1");
    window.snapshot(|snapshot| snapshot.results.iter().all(|result| result.is_ranked()));
}

#[test]
fn versions_outlast_the_window() {
    let sandbox = Sandbox::new();
    let Some(mut window) = on_the_blur(&sandbox) else { return };
    let first = sandbox.read("blur/separable.wgsl");
    window.save(&format!("{first}// second\n"));
    window.see("Version 2 of separable is ");
    window.click("Restore version 1");
    window.see("Restore version 2");
    drop(window);

    let mut window = on_the_blur(&sandbox).unwrap();
    window.see("History plot");
    window.click("Restore version 2");
    window.see("Version 4 of separable");
    assert_eq!(sandbox.read("blur/separable.wgsl"), format!("{first}// second\n"));
}

#[test]
fn closing_offers_to_save_the_edits() {
    let sandbox = Sandbox::new();
    let Some((mut window, good)) = editing(&sandbox) else { return };
    window.type_in(&format!("{good}// kept"));
    window.click("Compare");
    window.ask_to_close();
    window.click("Cancel");
    window.ask_to_close();
    window.click("Save and close");
    window.until("the window to close", |harness| {
        let viewports = harness.output().viewport_output.values();
        viewports
            .flat_map(|viewport| &viewport.commands)
            .any(|command| *command == egui::ViewportCommand::Close)
    });
    assert!(sandbox.read("mine.wgsl").ends_with("// kept"));
}

#[test]
fn tab_types_spaces_and_enter_keeps_the_indent() {
    let sandbox = Sandbox::new();
    let Some((mut window, _)) = editing(&sandbox) else { return };
    window.type_in("fn f() {");
    [Key::Enter, Key::Enter, Key::Tab].into_iter().for_each(|key| window.press(key));
    assert_eq!(shown(&window, "Editor"), "fn f() {\n    \n        ");
}

#[test]
fn a_job_with_native_code_waits_for_the_users_word_and_shows_no_error() {
    let sandbox = Sandbox::new();
    if !has_python("numpy") {
        return;
    }
    sandbox.write("plain.py", "def run(image, result):\n    result[...] = image\n");
    let manifest = "format = 1\nreference = \"plain\"\n[inputs]\nimage = \"luma-u8\"\n[outputs]\nresult = { type = \"u8\" }\n[variants.plain]\nfile = \"plain.py\"\n";
    let job = sandbox.write("experiment.toml", manifest);
    let Some(mut window) = Window::open(Launch { file: Some(job), ..Launch::default() }) else { return };
    window.see("Press Allow below");
    assert!(!window.says("--allow-native"));
    window.click("Allow");
    window.snapshot(|snapshot| snapshot.results.iter().any(|result| result.detail.label == "plain"));
}

#[test]
fn find_counts_its_matches_and_steps_through_them() {
    let sandbox = Sandbox::new();
    let Some((mut window, good)) = editing(&sandbox) else { return };
    window.type_in(&good);
    window.0.key_press_modifiers(Modifiers::COMMAND, Key::F);
    window.see("Text to find");
    window.0.event(egui::Event::Text("index".into()));
    window.0.run_steps(2);
    window.press(Key::Enter);
    window.see(&format!("match 2 of {}", good.matches("index").count()));
    assert_eq!(shown(&window, "Editor"), good);
}

#[test]
fn the_manifest_is_edited_live_and_outlives_a_mistake() {
    let sandbox = Sandbox::new();
    let Some(mut window) = on_the_blur(&sandbox) else { return };
    window.click("Code of experiment.toml");
    let manifest = sandbox.read("blur/experiment.toml");
    window.save(&manifest.replace("luma-f32", "luma-f33"));
    window.see("The manifest has a mistake");
    let frame = window.snapshot(|_| true).frame.index;
    window.snapshot(|snapshot| snapshot.frame.index > frame + 1);
    window.save(&format!("{}again = 'separable.wgsl'\n", manifest.replace("default = 1.5", "default = 2.5")));
    let snapshot = window.snapshot(|snapshot| snapshot.results.len() == 3);
    assert_eq!((&snapshot.variants[2].spec[..], snapshot.job.params().number("sigma")), ("again", 2.5));
    assert!(!window.says("has a mistake"));

    // Native code that the user has not made still waits for their word.
    sandbox.write("blur/k.py", "def run(image): return image");
    window.save(&format!("{manifest}k = 'k.py'\n"));
    window.see("This asks to run code");
}
