//! The window's flows.

use egui::Key;
use egui_kittest::kittest::Queryable;
use kernelscope::live::Snapshot;
use kernelscope::source::Source;
use kernelscope::ui::Launch;

use crate::driver::Window;
use crate::support::{Sandbox, engine, has_python, has_runtime, in_repository};

#[test]
fn it_first_opens_on_a_moving_race_in_colour_with_a_difference_and_points_onward() {
    let Some(mut window) = Window::open(Launch::default()) else { return };
    let snapshot = window.snapshot(|snapshot| snapshot.frame.index > 1);
    assert_eq!(snapshot.view(0).unwrap().shown.kind, kernelscope::view::LayerKind::Colour);
    assert!(
        snapshot.results.iter().all(|result| result.is_ranked())
            && snapshot.results[2].accuracy.max_error > 3.0
    );
    ["levels of 255", "Take the tour", "Use your camera", "Open a file of your own…"]
        .into_iter()
        .for_each(|words| window.see(words));
    window.choose("Job", "Stencil");
    assert!(!window.says("Take the tour"));
    window.click("gpu-texture");
    window.snapshot(|snapshot| snapshot.view(2).is_some() && snapshot.results.len() == 3);
    let adapter = engine(&Default::default()).host.adapter().unwrap();
    window.see(&adapter.name);
    assert_eq!(window.0.query_all_by_label("software").next().is_some(), adapter.software);
}

#[test]
fn every_experiment_draws_every_task_and_chart() {
    let Some(mut window) = Window::racing("stencil", &[]) else { return };
    for experiment in ["Interpolate", "Mask", "Motion", "Match", "Stencil"] {
        window.choose("Job", experiment);
        window.snapshot(|snapshot| {
            snapshot.experiment.name == experiment.to_lowercase() && snapshot.view(1).is_some()
        });
        for (button, content) in [
            ("Profile", "Flame graph"),
            ("Roofline", "Press Benchmark"),
            ("Why", "Variant to explain"),
            ("Edit", "Right source"),
            ("Compare", "max error"),
        ] {
            window.click(button);
            window.see(content);
        }
        for (chart, content) in [
            ("Speed vs error", "Speed against error plot"),
            ("Sweep", "Run the sweep"),
            ("Inspect", "signed mean"),
        ] {
            window.choose("Chart", chart);
            window.see(content);
        }
    }
    window.choose("Chart", "Sampler");
    window.click("Probe the sampler");
    window.see("bits of fraction");
}

#[test]
fn a_channel_is_shown_alone() {
    let Some(mut window) = Window::racing("mask", &["cpu-simd"]) else { return };
    window.click("Display");
    window.click("G");
    window.press(Key::Escape);
    window.click("1:1");
    let screen = window.0.render().unwrap();
    let corner = window.0.get_by_label("Pane 1").rect().center() - egui::vec2(78.0, 46.0);
    // The mask fills with magenta, which has no green.
    assert_eq!(screen.get_pixel(corner.x as u32, corner.y as u32).0[..3], [0; 3]);
}

#[test]
fn the_panes_shader_agrees_with_the_renderer_on_the_cpu() {
    for (experiment, view) in [("stencil", ""), ("mask", ""), ("motion", "Flow"), ("motion", "Residual")] {
        let Some(mut window) = Window::racing(experiment, &["cpu-simd"]) else { return };
        if !view.is_empty() {
            window.choose("View", view);
        }
        window.click("1:1");
        // What is rendered is the last step's output, and so this very snapshot.
        window.snapshot(|_| true);
        let screen = window.0.render().unwrap();
        let centre = window.0.get_by_label("Pane 1").rect().center();
        let wanted = kernelscope::view::render(window.0.state().current_snapshot().unwrap().view(0).unwrap());
        let [left, top] = [centre.x - 80.0, centre.y - 48.0].map(|at| at.round() as u32);
        for (pixel, (x, y)) in wanted.pixels().values::<[u8; 4]>().iter().zip(wanted.size().positions()) {
            let shown = screen.get_pixel(left + x as u32, top + y as u32).0;
            assert!(
                shown.iter().zip(pixel).all(|(a, b)| a.abs_diff(*b) <= 2),
                "{experiment} {view} at ({x}, {y}): {shown:?} for {pixel:?}"
            );
        }
    }
}

#[test]
fn a_slow_reference_takes_over_on_pause_and_w_finds_the_worst_pixel() {
    let Some(mut window) = Window::racing("motion", &["cpu-threads", "cpu-wrapping"]) else { return };
    window.see("not measured");
    window.press(Key::Space);
    let [x, y] = window.snapshot(|snapshot| snapshot.reference.name == "reference").variants[1]
        .ran
        .as_ref()
        .unwrap()
        .accuracy
        .worst
        .unwrap();
    window.press(Key::W);
    window.see(&format!("({}, {})", x - 8, y - 8));
    window.press(Key::Num1);
    window.see("Bit-identical");
}

#[test]
fn a_benchmark_answers_exports_and_lapses_when_the_set_up_changes() {
    let (Some(mut window), sandbox) = (Window::racing("mask", &["cpu-original", "cpu-simd"]), Sandbox::new())
    else {
        return;
    };
    window.click("Benchmark");
    window.see("Ship cpu-simd");
    window.click("Profile");
    window.click("Explain");
    window.see("noise of 16 values");
    window.click("Roofline");
    window.see("Roofline plot");
    window.see("roof of one thread");
    window.export("Report…", &sandbox.path("report.html"));
    let page = sandbox.read("report.html");
    let parts =
        ["Ship cpu-simd", "<img", "class=\"bar ", "What limits cpu-original", "max error", "All figures"];
    assert!(parts.map(|part| page.find(part).expect(part)).is_sorted() && !page.contains("dashed line"));
    window.export("Outputs…", &sandbox.path("outputs"));
    assert!(sandbox.path("outputs/cpu-simd/masked.npy").exists());
    window.choose("puffin", "Save…");
    window.enter(&sandbox.path("frames.puffin"));
    window.until("the profile", |_| {
        std::fs::read(sandbox.path("frames.puffin")).is_ok_and(|bytes| bytes.starts_with(b"PUF0"))
    });
    window.click("cpu-branchy");
    assert!(window.0.state().current_benchmark().is_none());
}

#[test]
fn a_frame_of_the_profile_leads_to_its_picture_and_several_to_their_statistics() {
    let Some(mut window) = Window::racing("stencil", &["cpu-simd", "gpu-buffer"]) else { return };
    window.click("Profile");
    window.until("some frames", |harness| harness.state().rounds() > 30);
    let strip = window.0.get_by_label("Frame strip").rect();
    let first = strip.left_center() + egui::vec2(93.0, 0.0);
    window.drag(egui::PointerButton::Primary, first, first + egui::vec2(60.0, 0.0));
    ["the mean of", "gpu-buffer: upload", "gpu-buffer: readback", "cpu-simd: kernel"]
        .into_iter()
        .for_each(|words| window.see(words));
    assert!(window.0.query_by_label("Play").is_none());
    window.click("Slowest");
    assert!(window.0.query_by_label("Pause").is_none());
    window.until("that frame's picture", |harness| {
        let shown = harness.state().current_snapshot().unwrap().frame.index;
        harness.query_by_label_contains(&format!("frame {shown}: ")).is_some()
    });
    window.click("Latest");
    window.see("Pause");
}

#[test]
fn a_sweep_is_plotted() {
    let Some(mut window) = Window::racing("mask", &["cpu-branchy", "cpu-simd"]) else { return };
    window.choose("Chart", "Sweep");
    window.choose("Axis", "mask");
    window.click("Run the sweep");
    window.see("needs a model");
    window.choose("Axis", "coherence");
    window.click("Run the sweep");
    window.see("Sweep plot");
}

#[test]
fn a_broken_source_is_explained_and_a_good_one_follows() {
    let (Some(mut window), sandbox) = (Window::racing("stencil", &[]), Sandbox::new()) else { return };
    window.0.state_mut().open_path(&sandbox.write("photo.png", "no picture"));
    window.see("no image or video");
    std::fs::copy(in_repository("tests/fixtures/astronaut.jpg"), sandbox.path("photo.png")).unwrap();
    window.click("Retry");
    window.snapshot(|snapshot| snapshot.frame.true_background.is_none());
    window.choose("Job", "Mask");
    window.see("Fetch the model");
}

#[test]
fn a_forked_shader_reloads_and_outlives_a_mistake() {
    let (Some(mut window), sandbox) = (Window::racing("mask", &["gpu-select"]), Sandbox::new()) else {
        return;
    };
    window.click("Edit");
    window.click("Fork");
    window.enter(&sandbox.path("mine.wgsl"));
    window.snapshot(|snapshot| snapshot.view(1).is_some());
    let good = sandbox.read("mine.wgsl");
    let save_by_renaming =
        |text: String| std::fs::rename(sandbox.write("draft", text), sandbox.path("mine.wgsl")).unwrap();
    save_by_renaming(good.replace("params.fill", "nothing"));
    window.see("mine.wgsl is stale");
    assert!(window.snapshot(|_| true).view(1).is_some());
    save_by_renaming(good.replace("params.fill", "(params.fill)"));
    window.snapshot(|snapshot| {
        snapshot.variants[1].stale.is_none() && snapshot.variants[1].versus_previous.is_some()
    });
    std::fs::rename(sandbox.path("mine.wgsl"), sandbox.path("away")).unwrap();
    window.snapshot(|snapshot| {
        snapshot.variants[1].stale.as_ref().is_some_and(|why| why.contains("deleted or moved"))
    });
    std::fs::rename(sandbox.path("away"), sandbox.path("mine.wgsl")).unwrap();
    window.snapshot(|snapshot| snapshot.variants[1].stale.is_none());
    save_by_renaming(good.replace("params.fill", "0u"));
    window.see("mine.wgsl is wrong, and not ranked: it is off by up to 255");
    assert!(window.snapshot(|_| true).variants[1].versus_previous.is_none());
}

#[test]
fn a_dropped_file_of_each_language_reloads_with_what_it_includes_and_can_be_forked() {
    if !has_python("numpy") || !has_runtime("opencl") {
        return;
    }
    let (Some(mut window), sandbox) = (Window::racing("stencil", &["cpu-simd"]), Sandbox::new()) else {
        return;
    };
    sandbox.copy("examples/python/stencil.py");
    sandbox.copy("examples/native/stencil.c");
    sandbox.write("stencil.cl", crate::opencl::stencil("", ""));
    for (index, (extension, text, mistake)) in (1..).zip([
        ("py", "from stencil import run", "stencil.py\", line 1"),
        ("c", "#include \"stencil.c\"", "stencil.c:1:"),
        ("cl", "#include \"stencil.cl\"", "stencil.cl:1:"),
    ]) {
        window.0.state_mut().open_path(&sandbox.write(&format!("mine.{extension}"), text));
        window.snapshot(|snapshot| snapshot.view(index).is_some());
        let included = format!("stencil.{extension}");
        let good = sandbox.read(&included);
        sandbox.write(&included, format!("a mistake;\n{good}"));
        window.snapshot(|snapshot| {
            snapshot.variants[index].stale.as_ref().is_some_and(|why| why.contains(mistake))
        });
        sandbox.write(&included, format!("\n{good}"));
        window.snapshot(|snapshot| snapshot.variants[index].stale.is_none());

        // It is renamed, and saved with a mistake under its new name before it is mended.
        let stale_for = |words: String| {
            move |snapshot: &Snapshot| {
                snapshot.variants[index].stale.as_ref().is_some_and(|why| why.contains(&words))
            }
        };
        let text = text.replace("stencil", "renamed");
        std::fs::remove_file(sandbox.path(&included)).unwrap();
        sandbox.write(&format!("mine.{extension}"), &text);
        window.snapshot(stale_for("renamed".into()));
        sandbox.write(&format!("renamed.{extension}"), format!("a mistake;\n{good}"));
        window.snapshot(stale_for(mistake.replace("stencil", "renamed")));
        sandbox.write(&format!("renamed.{extension}"), good);
        window.snapshot(|snapshot| snapshot.variants[index].stale.is_none());
        assert_eq!(window.snapshot(|_| true).variants[index].declared.source, text);
    }
    window.click("Edit");
    window.click("Fork");
    window.enter(&sandbox.path("copy.cl"));
    window.snapshot(|snapshot| snapshot.view(4).is_some());
}

#[test]
fn a_saved_set_up_opens_again_but_its_library_waits_for_leave() {
    let (Some(mut window), sandbox) = (Window::racing("stencil", &["cpu-simd"]), Sandbox::new()) else {
        return;
    };
    crate::own_kernels::build_stencil(&sandbox, "mine.so", "");
    window.0.state_mut().open_path(&sandbox.path("mine.so"));
    window.snapshot(|snapshot| snapshot.view(1).is_some());
    window.export("Set-up…", &sandbox.path("setup.toml"));

    let mut again =
        Window::open(Launch { file: Some(sandbox.path("setup.toml")), ..Launch::default() }).unwrap();
    assert_eq!(again.0.state().setup(), window.0.state().setup());
    assert_eq!(again.snapshot(|_| true).variants.len(), 1);
    again.click("Allow");
    again.snapshot(|snapshot| snapshot.view(1).is_some());
}

#[test]
fn the_last_set_up_returns_without_the_camera_and_a_damaged_one_is_left_alone() {
    let sandbox = Sandbox::new();
    let launch =
        Launch {
            state_file: Some(sandbox.write(
                "state.toml",
                "format = 1\n[[step]]\nrace = { experiment = 'match', source = 'camera' }",
            )),
            ..Launch::default()
        };
    let Some(mut window) = Window::open(launch.clone()) else { return };
    assert_eq!(
        (window.0.state().setup().experiment.as_str(), &window.0.state().setup().source),
        ("match", &Source::default())
    );
    window.choose("Job", "Mask");
    window.choose("Chart", "Sweep");
    eframe::App::on_exit(window.0.state_mut());
    for kept in ["experiment = \"mask\"", "window = [1500.0, 1000.0]"] {
        assert!(sandbox.read("state.toml").contains(kept));
    }
    Window::open(launch.clone()).unwrap().see("Run the sweep");

    sandbox.write("state.toml", "format = [");
    let mut window = Window::open(launch).unwrap();
    window.see("state.toml");
    eframe::App::on_exit(window.0.state_mut());
    assert_eq!(sandbox.read("state.toml"), "format = [");
}

#[test]
fn w_on_a_playing_clip_stays_on_the_frame_whose_worst_pixel_it_found() {
    let Some(mut window) = Window::racing("interpolate", &["cpu-fixed-point"]) else { return };
    window.snapshot(|snapshot| snapshot.frame.index > 3);
    // A later frame is waiting by the time that the key is seen.
    std::thread::sleep(std::time::Duration::from_millis(200));
    window.press(Key::W);
    window.see("off ");
    // Whatever frames were on their way get time to arrive.
    for _ in 0..20 {
        std::thread::sleep(std::time::Duration::from_millis(20));
        window.0.step();
    }
    window.until("the pin to be on the worst pixel", |harness| {
        let entry = &harness.state().current_snapshot().unwrap().variants[0];
        let [x, y] = entry.ran.as_ref().unwrap().accuracy.worst.unwrap();
        harness.query_by_label_contains(&format!("({x}, {y})")).is_some()
    });
}

#[test]
fn a_pixel_is_pinned_and_nudged_and_a_region_has_its_own_statistics() {
    let Some(mut window) = Window::racing("interpolate", &["cpu-fixed-point"]) else { return };
    window.click("1:1");
    let pixel = |window: &Window, x: f32, y: f32| {
        (window.0.get_by_label("Pane 1").rect().center() - egui::vec2(80.0, 48.0)).round()
            + egui::vec2(x + 0.5, y + 0.5)
    };
    let from = pixel(&window, 10.0, 20.0);
    let to = pixel(&window, 49.0, 39.0);
    window.drag(egui::PointerButton::Primary, from, from);
    window.0.key_press_modifiers(egui::Modifiers::ALT, Key::ArrowRight);
    window.see("(11, 20)");
    window.drag(egui::PointerButton::Secondary, from, to);
    window.choose("Chart", "Inspect");
    window.see("The region of 40×20 at (10, 20)");
    window.see("of 800 differ");
    window.press(Key::Escape);
    window.see("The whole frame");
}

#[test]
fn each_layout_has_its_panes_and_looking_reruns_nothing() {
    let Some(mut window) = Window::racing("stencil", &["cpu-bound", "cpu-simd"]) else { return };
    let generation = window.snapshot(|_| true).generation;
    for (layout, panes) in
        [("Speed", 2), ("Grid", 4), ("Flicker", 1), ("Difference", 1), ("Side by side", 2), ("Wipe", 1)]
    {
        window.choose("Layout", layout);
        assert_eq!(window.0.query_all_by_label_contains("Pane ").count(), panes, "{layout}");
    }
    window.see("Wipe position");
    window.choose("First of the pair", "cpu-bound");
    window.choose("Second of the pair", "reference");
    window.see("cpu-bound  |  reference");
    window.choose("Layout", "Grid");
    window.press(Key::Num2);
    window.see("Within rounding");
    ["Signed", "Relative", "Threshold"].into_iter().for_each(|mode| window.choose("Difference mode", mode));
    window.choose("Baseline pane", "vs cpu-bound");
    ["More gain", "Fit", "Display", "Normalise"].into_iter().for_each(|control| window.click(control));
    assert_eq!(window.snapshot(|_| true).generation, generation);
}

#[test]
fn a_set_up_with_more_variants_keeps_its_view_while_the_old_race_is_on_show() {
    let (Some(mut window), sandbox) = (Window::racing("stencil", &["cpu-bound", "cpu-simd"]), Sandbox::new())
    else {
        return;
    };
    let race = "{ size = '160x96', variants = ['cpu-bound', 'cpu-simd', 'gpu-tiled', 'cpu-threads'] }";
    let text = format!(
        "format = 1\n[[step]]\nrace = {race}\nview = {{ layout = 'flicker', selected = 3, against = 2 }}"
    );
    window.0.state_mut().open_path(&sandbox.write("more.toml", text));
    window.see("C  gpu-tiled");
    window.see("D  cpu-threads");
}

#[test]
fn the_table_and_the_command_are_copied() {
    let Some(mut window) = Window::racing("motion", &["cpu-threads"]) else { return };
    window.see("not measured");
    let table = window.copied("Copy the table");
    assert!(table.contains("| cpu-threads") && table.contains("| not measured |"), "{table}");
    assert!(window.copied("Copy the command").contains("--experiment=motion"));
}

/// The window on a template, once it races.
fn from_the_gallery(name: &str, sandbox: &Sandbox) -> Option<Window> {
    let mut window = Window::racing("stencil", &["cpu-simd"])?;
    window.click("New job");
    window.click(&format!("{name}…"));
    window.enter(&sandbox.path("job"));
    window.snapshot(|snapshot| snapshot.experiment.name == "job" && snapshot.results.len() == 3);
    Some(window)
}

#[test]
fn a_smaller_output_has_its_own_size_a_flip_map_and_a_budget_in_flip() {
    let sandbox = Sandbox::new();
    let Some(mut window) = from_the_gallery("Downscale", &sandbox) else { return };
    let snapshot = window.snapshot(|_| true);
    assert_eq!(snapshot.reference.view.size.shape(), [32, 54]);
    assert!(snapshot.results.iter().all(|result| result.accuracy.flip.is_none()));
    window.choose("Difference mode", "FLIP");
    window.see("FLIP 0.0");
    window.click("Error budget");
    window.choose("Budget's measure", "FLIP");
    window.click("Benchmark");
    window.until("the benchmark", |harness| harness.state().current_benchmark().is_some());
    let report = window.0.state().current_benchmark().unwrap();
    assert!(report.races[0].answer.accept.flip.is_some() && report.results[1].accuracy.flip.unwrap() > 0.0);
    window.0.render().unwrap();
}

#[test]
fn a_template_that_is_opened_while_paused_gets_its_verdict_and_the_tone_mapper_is_not_blown_out() {
    let (Some(mut window), sandbox) = (Window::racing("stencil", &["cpu-simd"]), Sandbox::new()) else {
        return;
    };
    window.press(Key::Space);
    window.click("New job");
    window.click("Tonemap…");
    window.enter(&sandbox.path("job"));
    let snapshot = window.snapshot(|snapshot| snapshot.experiment.name == "job" && !snapshot.is_unsettled);
    assert!(snapshot.results[0].kernel_ms.samples.len() >= 5);
    let picture = kernelscope::view::render(&snapshot.reference.view);
    assert!(
        picture.pixels().values::<[u8; 4]>().iter().all(|pixel| pixel[..3].iter().all(|&level| level < 230))
    );
    assert!(!window.says("Measuring…"));
}

#[test]
fn a_vector_is_plotted_and_read_out_by_its_index() {
    let sandbox = Sandbox::new();
    let Some(mut window) = from_the_gallery("Histogram", &sandbox) else { return };
    let middle = window.0.get_by_label("Pane 1").rect().center();
    window.0.event(egui::Event::PointerMoved(middle + egui::vec2(0.2, 0.0)));
    window.see("[128]");
    window.0.render().unwrap();
}

#[test]
fn a_shader_that_fits_no_experiment_is_offered_one() {
    let (Some(mut window), sandbox) = (Window::racing("stencil", &["cpu-simd"]), Sandbox::new()) else {
        return;
    };
    window.0.state_mut().open_path(&crate::support::in_repository("tests/fixtures/shaders/invert.comp"));
    window.see("Make an experiment for this kernel");
    window.enter(&sandbox.path("mine"));
    let snapshot = window.snapshot(|snapshot| snapshot.experiment.name == "mine");
    assert!(snapshot.variants[0].spec == "invert" && snapshot.variants[0].ran.is_ok());
}

#[test]
fn a_tuned_shader_joins_the_race() {
    let Some(mut window) = Window::racing("mask", &["gpu-vec4"]) else { return };
    for control in ["Edit", "Tune", "Race the winner"] {
        window.click(control);
    }
    window.snapshot(|snapshot| snapshot.view(1).is_some() && snapshot.variants[1].label.contains("@GROUP="));
}

#[test]
fn a_benchmark_lapses_when_its_shader_is_edited() {
    let sandbox = Sandbox::new();
    let good = std::fs::read_to_string(in_repository("shaders/mask/gpu-select.wgsl")).unwrap();
    let shader = sandbox.write("mine.wgsl", &good).display().to_string();
    let Some(mut window) = Window::racing("mask", &["cpu-simd", &shader]) else { return };
    window.click("Benchmark");
    window.see("BENCHMARK");
    sandbox.write("mine.wgsl", good.replace("params.fill", "0u"));
    window.see("mine.wgsl is wrong");
    assert!(window.0.state().current_benchmark().is_none());
    assert!(window.copied("Copy the table").contains("| not ranked |"));
}

#[test]
fn a_typo_in_an_unticked_reference_stops_nothing() {
    let sandbox = Sandbox::new();
    sandbox.expect("new blur", 0, "");
    let Some(mut window) = Window::racing(&sandbox.path("blur").display().to_string(), &["separable"]) else {
        return;
    };
    sandbox.write("blur/direct.wgsl", sandbox.read("blur/direct.wgsl").replace("fn main", "fun main"));
    window.see("The reference is stale");
    let frame = window.snapshot(|_| true).frame.index;
    window.snapshot(|snapshot| snapshot.frame.index > frame + 2 && snapshot.view(0).is_some());
    // With no good version to fall back on, the banner must not go on saying LIVE.
    window.0.state_mut().open_path(&sandbox.path("blur"));
    window.see("STOPPED");
}

#[test]
fn a_path_that_will_not_do_comes_back_to_be_mended() {
    let Some(mut window) = Window::racing("mask", &["gpu-select"]) else { return };
    let sandbox = Sandbox::new();
    window.click("Edit");
    window.click("Fork");
    window.enter(&sandbox.path("mine.txt"));
    window.see("must end in .wgsl");
    window.0.run_steps(3);
    window.enter(&sandbox.path("mine.wgsl"));
    window.see("Code of mine.wgsl");

    window.0.state_mut().open_path(&sandbox.path("absent.wgsl"));
    window.see("there is no file or folder");
    assert_eq!(window.0.state().setup().variants.len(), 2);
}

#[test]
fn a_notice_fades_and_moves_no_pane() {
    let Some(mut window) = Window::racing("stencil", &[]) else { return };
    let before = window.0.get_by_label("Pane 1").rect();
    window.copied("Copy the command");
    window.see("Copied.");
    assert_eq!(window.0.get_by_label("Pane 1").rect(), before);
    window.until("the notice to fade", |harness| harness.query_by_label("Copied.").is_none());
}

#[test]
fn the_errors_stay_in_sight_in_a_small_window() {
    let Some(mut window) =
        Window::racing("interpolate", &["gpu-sampler", "gpu-gather-fma", "cpu-fixed-point"])
    else {
        return;
    };
    window.0.set_size(egui::vec2(1280.0, 720.0));
    window.click("Benchmark");
    window.see("BENCHMARK");
    window.0.run_steps(4);
    for column in ["max error", "PSNR", "FLIP"] {
        assert!(window.0.get_by_label(column).rect().right() <= 1280.0, "{column}");
    }
}

#[test]
fn a_source_that_gives_nothing_asks_for_no_variant() {
    let setup =
        kernelscope::service::Setup { source: Source::Camera("no such camera".into()), ..Default::default() };
    let Some(mut window) = Window::open(Launch { setup: Some(setup), ..Launch::default() }) else { return };
    window.see("STOPPED");
    for tab in ["Compare", "Profile", "Edit"] {
        window.click(tab);
        assert!(
            ["Tick", "Starting"].iter().all(|words| window.0.query_by_label_contains(words).is_none()),
            "{tab}"
        );
    }
}

#[test]
fn why_answers_until_the_settings_change() {
    let Some(mut window) = Window::racing("mask", &["cpu-branchy"]) else { return };
    window.click("Profile");
    window.click("Explain");
    window.see("noise of 16 values");
    window.click("No SIMD intrinsics");
    window.see("Explain finds what limits");
}
