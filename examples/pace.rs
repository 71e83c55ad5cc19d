//! Measures how the live pipeline keeps up: `cargo run --release --example pace [CLIP…]`.
//! It prints a Markdown table. The app is the real one, but nothing is drawn on a screen.

use std::time::{Duration, Instant};

use egui_kittest::Harness;
use kernelscope::engine::Setup;
use kernelscope::measure::{median, milliseconds};
use kernelscope::source::Source;
use kernelscope::ui::{App, Launch};
use kernelscope::{Registry, Result};

const WARM_UP: Duration = Duration::from_secs(2);
const MEASURED: Duration = Duration::from_secs(5);

fn measure(name: &str, setup: Setup) {
    let launch = Launch { setup: Some(setup), ..Launch::default() };
    let mut harness = Harness::builder()
        .with_size([1920.0, 1080.0])
        .wgpu()
        .build_eframe(|creation| App::new(creation, launch, Registry::built_in()));
    let start = Instant::now();
    let mut window = Vec::new();
    let mut first_round = None;
    while start.elapsed() < WARM_UP + MEASURED {
        let step = Instant::now();
        harness.step();
        let shapes = harness.output().shapes.clone();
        std::hint::black_box(harness.ctx.tessellate(shapes, 1.0));
        if start.elapsed() > WARM_UP {
            window.push(milliseconds(step.elapsed()));
            first_round.get_or_insert(harness.state().rounds());
        }
        std::thread::sleep(Duration::from_millis(30));
    }
    let rate = (harness.state().rounds() - first_round.unwrap_or(0)) as f64 / MEASURED.as_secs_f64();
    println!("| {name} | {rate:.1} | {:.2} ms |", median(&window));
}

fn main() -> Result<()> {
    let race = |experiment: &str, variants: &[&str]| Setup {
        experiment: experiment.into(),
        variants: variants.iter().map(|&name| name.into()).collect(),
        ..Setup::default()
    };
    println!("| Race | Frames a second | The window's layout and tessellation |\n|---|--:|--:|");
    measure("stencil, two CPU variants, 1280×720", race("stencil", &["cpu-bound", "cpu-simd"]));
    let four = race("mask", &["cpu-branchy", "cpu-autovec", "cpu-simd", "cpu-threads"]);
    measure("mask, four panes, 1920×1080", Setup { size: Some("1920x1080".parse()?), ..four });
    for clip in std::env::args_os().skip(1) {
        let source = Source::parse(&clip);
        measure(
            &format!("stencil on {}", source.short_name()),
            Setup { source, ..race("stencil", &["cpu-simd"]) },
        );
    }
    Ok(())
}
