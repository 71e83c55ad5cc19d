//! Measures how often the verdict is wrong: `cargo run --release --example calibrate`.
//! It prints a Markdown table, and exits 1 if a limit is passed.

use std::process::{Command, ExitCode};

use kernelscope::engine::bench::{Options, bench};
use kernelscope::engine::results::Report;
use kernelscope::engine::{Engine, Setup};
use kernelscope::measure::Verdict;
use kernelscope::{Cpu, Fidelity, Job, Outputs, Registry, Result, Variant};

const SELF_RACE_SECONDS: f64 = 0.2;

/// The mask over all 300 rows, and then over the first `extra_rows` again.
fn masking(extra_rows: usize) -> impl Fn(&Job, &Cpu, &mut Outputs) -> Result<()> + Clone {
    move |job, _, outputs| {
        let (image, background) = (job.plane::<u8>("image")?, job.plane::<f32>("background")?);
        let (threshold, fill) = (job.params().number("threshold") as f32, job.params().colour("fill"));
        let masked = outputs.values_mut::<u8>("masked")?;
        for y in (0..image.height + extra_rows).map(|y| y % image.height) {
            let pixels = image.row(y).as_chunks().0.iter().zip(background.row(y));
            for (out, (&pixel, &probability)) in
                masked[y * image.width..].as_chunks_mut().0.iter_mut().zip(pixels)
            {
                *out = std::hint::black_box(if probability < threshold { pixel } else { fill });
            }
        }
        Ok(())
    }
}

/// How many of `races` end in one of the `counted` verdicts.
fn count(
    registry: &Registry,
    variants: [&str; 2],
    races: usize,
    seconds: f64,
    counted: &[Verdict],
) -> Result<usize> {
    let setup = Setup {
        variants: variants.map(String::from).into(),
        size: Some("400x300".parse()?),
        ..Setup::default()
    };
    let (experiment, options) =
        (registry.find("mask")?, Options { seconds: Some(seconds), ..Options::default() });
    let mut found = 0;
    for _ in 0..races {
        let mut report = Report::default();
        bench(
            &mut Engine::new(&setup.hardware)?,
            &experiment,
            &setup,
            &options,
            None,
            &mut report,
            &mut |_, _| true,
        )?;
        found += usize::from(
            report.results[1].versus_baseline.is_some_and(|ratio| counted.contains(&ratio.verdict)),
        );
    }
    Ok(found)
}

/// Takes a core and its caches in bursts of random length, until it is killed.
fn load() -> ! {
    let mut memory = vec![0u8; 16 << 20];
    loop {
        (0..fastrand::usize(1..60)).for_each(|_| std::hint::black_box(&mut memory).fill(fastrand::u8(..)));
        std::thread::sleep(std::time::Duration::from_millis(fastrand::u64(0..20)));
    }
}

fn main() -> std::result::Result<ExitCode, Box<dyn std::error::Error>> {
    if std::env::args().nth(1).as_deref() == Some("load") {
        load();
    }
    let mut registry = Registry::built_in();
    registry.add_variant("mask", Variant::cpu("plain", Fidelity::Exact, masking(0)))?;
    registry.add_variant("mask", Variant::cpu("padded", Fidelity::Exact, masking(9)))?;
    let self_races = || {
        count(&registry, ["cpu-branchless"; 2], 200, SELF_RACE_SECONDS, &[Verdict::Faster, Verdict::Slower])
    };

    let quiet = self_races()?;
    let program = std::env::current_exe()?;
    let loaders: Vec<_> = (0..kernelscope::cpu::available_threads())
        .map(|_| Command::new(&program).arg("load").spawn())
        .collect::<std::io::Result<_>>()?;
    let loaded = self_races();
    for mut loader in loaders {
        loader.kill().and_then(|()| loader.wait())?;
    }
    let (loaded, found) = (loaded?, count(&registry, ["plain", "padded"], 10, 2.0, &[Verdict::Slower])?);

    println!("| Races | Called faster or slower | Limit |\n|---|--:|--:|");
    println!("| 200 of a variant against itself, {SELF_RACE_SECONDS} s each | {quiet} | at most 4 |");
    println!("| The same, while other processes load every core | {loaded} | at most 4 |");
    println!("| 10 against a twin with 3% more rows, 2 s each | {found} | at least 9 |");
    Ok(if quiet <= 4 && loaded <= 4 && found >= 9 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
