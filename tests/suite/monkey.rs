//! A seeded monkey at the real app. `MONKEY_SECONDS` and `MONKEY_SEED` set how long and which.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use egui::Key;
use egui_kittest::kittest::Queryable;

use crate::driver::Window;
use crate::support::{Sandbox, in_repository};

const NAMES: &str = "Job,Job,Grade,Stencil,Interpolate,Mask,Motion,Match,cpu-simd,cpu-threads,reference,gpu-tiled,gpu-sampler,gpu-vec4,gpu-cooperative,\
    gpu-atomic,cpu-wrapping,cpu-fixed-slots,Benchmark,Cancel,Cancel,Pause,Play,Play,Step back,Step forward,Frame,Compare,Profile,Chart,Inspect,Code view,\
    Speed vs error,No chart,Frame strip,Slowest,Latest,Find,Code of mine.wgsl,One file,Side by side,Display,Source,noise,ramp,zone-plate,subject,Size,320×180,640×360,Layout,Wipe,Grid,Flicker,View,Flow,Residual,Count,radius,\
    row_padding,zoom,coherence,range,tile,slots,threads,No shader checks,No SIMD intrinsics,Reset,Pane 1,Worst,1:1,Theme,Dismiss,\
    Why,Explain,Roofline,Edit,Compiled,Diff,Compiled diff,Save and race,Revert,Take the file's,Diff version 1,Race version 1,Restore version 1,\
    Speed,Errors,First of the pair,Second of the pair,Tour,Next,Next,Previous,End the tour,End the tour";
const KEYS: [Key; 10] = [
    Key::Space,
    Key::W,
    Key::F,
    Key::E,
    Key::N,
    Key::Num1,
    Key::Num3,
    Key::ArrowLeft,
    Key::ArrowRight,
    Key::Escape,
];

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn thread_files(name: &str) -> impl Iterator<Item = String> {
    entries("/proc/self/task").flat_map(move |thread| std::fs::read_to_string(thread.join(name)))
}

/// Threads, open files, child processes and megabytes.
fn resources() -> [usize; 4] {
    let children = thread_files("children").map(|ids| ids.split_whitespace().count()).sum();
    let pages = std::fs::read_to_string("/proc/self/statm")
        .ok()
        .and_then(|text| text.split(' ').nth(1)?.parse::<usize>().ok());
    [entries("/proc/self/task").count(), entries("/proc/self/fd").count(), children, pages.unwrap_or(0) / 256]
}

#[test]
#[ignore = "it counts the process's resources, so scripts/test runs it alone"]
fn nothing_panics_hangs_goes_stale_or_piles_up() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let length = Duration::from_secs(setting("MONKEY_SECONDS", 40));
    let mut random = fastrand::Rng::with_seed(setting("MONKEY_SEED", 1));
    let (Some(mut window), sandbox) = (Window::racing("stencil", &[]), Sandbox::new()) else { return };
    let shader = std::fs::read_to_string(in_repository("shaders/stencil/gpu-buffer.wgsl")).unwrap();
    let start = Instant::now();
    let mut peaks = [[0; 4]; 2];
    let mut actions = 0;
    while start.elapsed() < length {
        // An open menu would catch clicks and keys meant for others, and could start a real camera.
        let has_menu = egui::Popup::is_any_open(&window.0.ctx);
        match random.u32(..40) {
            0 => window.0.state_mut().open_path(&sandbox.write("mine.wgsl", &shader)),
            1 => _ = sandbox.write("mine.wgsl", &shader[..random.choice([shader.len(), 300]).unwrap()]),
            2 => window.0.state_mut().open_path(&in_repository("tests/fixtures/astronaut.jpg")),
            // Not stepping is what a hidden window does.
            3 if random.u32(..8) == 0 => std::thread::sleep(Duration::from_millis(2500)),
            4 if !has_menu => {
                window.0.query_by_label("Editor").inspect(|editor| editor.focus());
                window.0.step();
                window.0.event(egui::Event::Text(random.choice([" ", "\n", "é"]).unwrap().into()));
            }
            3..12 if has_menu => window.0.key_press(Key::Escape),
            3..12 => {
                window.0.ctx.memory_mut(egui::Memory::stop_text_input);
                window.0.key_press(random.choice(KEYS).unwrap());
            }
            _ => {
                let present: Vec<_> =
                    NAMES.split(',').filter_map(|name| window.0.query_all_by_label(name).next()).collect();
                random
                    .choice(present)
                    .inspect(|node| if has_menu { node.click_accesskit() } else { node.click() });
            }
        }
        window.0.run_steps(2);
        std::thread::sleep(Duration::from_millis(random.u64(..80)));
        actions += 1;
        if actions % 25 == 0 {
            window.0.query_all_by_label("Cancel").next().inspect(|cancel| cancel.click());
            window.until("the engine to follow", |harness| harness.state().current_snapshot().is_some());
            let app = window.0.state();
            let snapshot = window.0.state().current_snapshot().unwrap();
            assert!(snapshot.variants.iter().map(|entry| &entry.spec).eq(&app.setup().variants));
            assert!(app.setup().size.is_none_or(|size| size == snapshot.frame.size()));
            assert!(window.0.query_all_by_label_contains("broke down").next().is_none());
            window.0.render().unwrap();
        }
        let half = &mut peaks[usize::from(start.elapsed() > length / 2)];
        half.iter_mut().zip(resources()).for_each(|(peak, now)| *peak = now.max(*peak));
    }
    println!("{actions} actions; peak threads, files, children and MB in each half: {peaks:?}");
    for ((first, second), allowance) in peaks[0].into_iter().zip(peaks[1]).zip([12, 12, 2, 400]) {
        assert!(second <= first + allowance, "{peaks:?}");
    }

    // A thread that outlived the window would be inside the graphics driver when the process ends.
    let is_presenting = || thread_files("comm").any(|name| name.trim() == "presenter");
    assert_eq!(is_presenting(), cfg!(target_os = "linux"));
    drop(window);
    assert!(!is_presenting());
}
