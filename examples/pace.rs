//! Measures how the live pipeline keeps up: `cargo run --release --example pace [EXPERIMENT…]`.
//! With `--on=MACHINE…` in place of experiments, it measures a race at 720p on each of those.
//! It prints a Markdown table. The app is the real one, but nothing is drawn on a screen.

use std::error::Error;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use egui_kittest::Harness;
use kernelscope::Registry;
use kernelscope::data::Size;

use kernelscope::scene::{self, Scene};
use kernelscope::service::far::place::Place;
use kernelscope::service::{self, Options, Reply, Request, Setup};
use kernelscope::source::Source;
use kernelscope::ui::{App, Launch};
use yuv::{YuvChromaSubsampling, YuvConversionMode, YuvPlanarImageMut, YuvRange, YuvStandardMatrix};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const EXPERIMENTS: [&str; 5] = ["stencil", "interpolate", "mask", "motion", "match"];
/// Each size with its clip's frames a second.
const CLIPS: [(&str, usize); 2] = [("1920x1080", 60), ("3840x2160", 30)];
const CLIP_FRAMES: usize = 60;
const WARM_UP: Duration = Duration::from_secs(2);
const MEASURED: Duration = Duration::from_secs(5);
const REPAINT: Duration = Duration::from_millis(30);

/// The default scene, which is decoded like any other file when it plays.
fn write_clip(path: &Path, size: Size, rate: usize) -> Result<()> {
    let mut clip = std::io::BufWriter::new(std::fs::File::create(path)?);
    writeln!(clip, "YUV4MPEG2 W{} H{} F{rate}:1 C420jpeg", size.width, size.height)?;
    let mut scene = Scene::new(scene::DEFAULT, size)?;
    let mut planes =
        YuvPlanarImageMut::alloc(size.width as u32, size.height as u32, YuvChromaSubsampling::Yuv420);
    for index in 0..CLIP_FRAMES {
        let rgba = scene.frame(index).picture.rgba_u8();
        let (pitch, matrix) = (4 * size.width as u32, YuvStandardMatrix::Bt709);
        yuv::rgba_to_yuv420(
            &mut planes,
            rgba.bytes(),
            pitch,
            YuvRange::Limited,
            matrix,
            YuvConversionMode::default(),
        )?;
        writeln!(clip, "FRAME")?;
        for plane in [&planes.y_plane, &planes.u_plane, &planes.v_plane] {
            clip.write_all(plane.borrow())?;
        }
    }
    Ok(clip.flush()?)
}

/// Frames a second, each variant's live time, and the longest that the window took to lay itself out.
fn play(setup: &Setup, place: Place) -> (f64, Vec<f64>, Duration) {
    let launch = Launch { setup: Some(setup.clone()), machines: vec![place], ..Launch::default() };
    let mut harness = Harness::builder()
        .with_size([1920.0, 1080.0])
        .wgpu()
        .build_eframe(|creation| App::new(creation, launch, Registry::built_in()));
    let start = Instant::now();
    let (mut warm, mut longest) = (None, Duration::ZERO);
    while start.elapsed() < WARM_UP + MEASURED {
        let step = Instant::now();
        harness.step();
        let shapes = harness.output().shapes.clone();
        std::hint::black_box(harness.ctx.tessellate(shapes, 1.0));
        if start.elapsed() > WARM_UP {
            longest = longest.max(step.elapsed());
            warm.get_or_insert((harness.state().rounds(), Instant::now()));
        }
        std::thread::sleep(REPAINT);
    }
    let (first_round, since) = warm.unwrap_or((0, start));
    let rate = (harness.state().rounds() - first_round) as f64 / since.elapsed().as_secs_f64();
    let results =
        harness.state().current_snapshot().map(|snapshot| snapshot.results.to_vec()).unwrap_or_default();
    (rate, results.iter().map(|result| result.kernel_ms.median).collect(), longest)
}

/// Each variant's time in a benchmark.
fn benchmark(setup: &Setup) -> Result<Vec<f64>> {
    let options = Options { seconds: Some(1.5), ..Options::default() };
    let request =
        Request { setup: Setup { frame: CLIP_FRAMES / 2, ..setup.clone() }, options, ..Request::default() };
    let Reply::Bench(report) =
        service::run(&Registry::built_in(), &request, &mut |_| ControlFlow::Continue(()))?
    else {
        return Err("the reply is no benchmark".into());
    };
    Ok(report.results.iter().map(|result| result.kernel_ms.median).collect())
}

fn on_other_machines(places: &[&str]) -> Result<()> {
    println!("| Machine | Race | Frames a second | The window's longest frame, ms |\n|---|---|--:|--:|");
    for place in places {
        for experiment in ["stencil", "mask"] {
            let variants = ["cpu-simd", "cpu-threads"].map(String::from).into();
            let setup =
                Setup { experiment: experiment.into(), variants, size: Some(Size::HD), ..Setup::default() };
            let (rate, _, longest) = play(&setup, place.parse()?);
            println!("| `{place}` | {experiment} | {rate:.1} | {} |", longest.as_millis());
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let asked: Vec<String> = std::env::args().skip(1).collect();
    let places: Vec<_> = asked.iter().filter_map(|word| word.strip_prefix("--on=")).collect();
    if !places.is_empty() {
        return on_other_machines(&places);
    }
    let experiments = if asked.is_empty() { EXPERIMENTS.map(String::from).into() } else { asked };
    let folder = tempfile::tempdir()?;
    let clip = folder.path().join("clip.y4m");
    println!(
        "| Race | Source, frames a second | Live, frames a second | `cpu-simd`, live over benchmark | `cpu-threads` |"
    );
    println!("|---|--:|--:|--:|--:|");
    for (size, source_rate) in CLIPS {
        let size: Size = size.parse()?;
        write_clip(&clip, size, source_rate)?;
        for experiment in &experiments {
            let variants = ["cpu-simd", "cpu-threads"].map(String::from).into();
            let setup = Setup {
                experiment: experiment.clone(),
                variants,
                source: Source::parse(clip.as_os_str()),
                ..Setup::default()
            };
            let (rate, live, _) = play(&setup, Place::Local);
            let ratios = live
                .iter()
                .zip(benchmark(&setup)?)
                .map(|(live, benchmark)| format!(" {:.2} |", live / benchmark));
            println!("| {experiment}, {size} | {source_rate} | {rate:.1} |{}", ratios.collect::<String>());
        }
    }
    Ok(())
}
