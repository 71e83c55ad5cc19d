//! Measures how often a verdict is wrong: `cargo run --release --example calibrate [-- WORD]`.
//! It prints a Markdown table, and exits 1 if a limit is passed. With a word, it runs only the
//! rows that have it. It needs a C compiler, and runs the commands as a user would.

use std::error::Error;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::{Child, Command, ExitCode};

use kernelscope::engine::results::Report;
use kernelscope::measure::Verdict;
use kernelscope::{Cpu, Fidelity, Job, Outputs, Registry, Variant};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Set for this program's children, which are then `kernelscope` itself or a load.
const ROLE: &str = "CALIBRATE_ROLE";
const INPUT: &str = "--size 400x300";

struct Row {
    what: &'static str,
    runs: usize,
    allowed: RangeInclusive<usize>,
    /// One run, and whether it counts.
    run: fn() -> Result<bool>,
}

#[rustfmt::skip]
const ROWS: [Row; 8] = [
    Row { what: "`bench` tells a built-in variant from itself, in 0.2 s", runs: 200, allowed: 0..=2, run: || told_apart("stencil --variants cpu-bound,cpu-bound") },
    Row { what: "`bench` tells two copies of a library apart, in 0.2 s", runs: 200, allowed: 0..=2, run: || told_apart("stencil --variants 0.so,copy.so") },
    Row { what: "`bench` finds 2% of added work in a Rust kernel, in 2 s", runs: 10, allowed: 9..=10, run: || is_slower("mask --variants rows,more-rows") },
    Row { what: "`bench` finds 2% of added work in a library, in 2 s", runs: 10, allowed: 9..=10, run: || is_slower("stencil --variants 0.so,2.so") },
    Row { what: "`gate --slower 5` fails 10% of added work", runs: 20, allowed: 19..=20, run: || Ok(gate("10.so")? == 1) },
    Row { what: "`gate --slower 5` fails unchanged code", runs: 20, allowed: 0..=0, run: || Ok(gate("copy.so")? == 1) },
    Row { what: "`compare` fails 30% of added work, in runs of 1 s", runs: 20, allowed: 18..=20, run: || regressed("30.so") },
    Row { what: "`compare` fails unchanged code", runs: 20, allowed: 0..=1, run: || regressed("copy.so") },
];

/// Returns the exit status.
fn kernelscope(line: &str) -> Result<i32> {
    let output =
        Command::new(std::env::current_exe()?).env(ROLE, "program").args(line.split(' ')).output()?;
    let status = output.status.code().filter(|&status| status != 2);
    status.ok_or_else(|| format!("{line}: {}", String::from_utf8_lossy(&output.stderr)).into())
}

fn bench(race: &str, seconds: f64, file: &str) -> Result<()> {
    match kernelscope(&format!("bench {race} {INPUT} --seconds {seconds} --json {file}"))? {
        0 => Ok(()),
        _ => Err(format!(
            "an honest kernel was called wrong: {:?}",
            Report::read(Path::new(file))?.races[0].answer
        )
        .into()),
    }
}

fn verdict(race: &str, seconds: f64) -> Result<Verdict> {
    bench(race, seconds, "race.json")?;
    Ok(Report::read(Path::new("race.json"))?.results[1].versus_baseline.ok_or("there is no ratio")?.verdict)
}

fn told_apart(race: &str) -> Result<bool> {
    Ok(matches!(verdict(race, 0.2)?, Verdict::Faster | Verdict::Slower))
}

fn is_slower(race: &str) -> Result<bool> {
    Ok(verdict(race, 2.0)? == Verdict::Slower)
}

fn gate(new: &str) -> Result<i32> {
    kernelscope(&format!("gate stencil {INPUT} --old 0.so --new {new} --slower 5"))
}

fn regressed(new: &str) -> Result<bool> {
    for (library, file) in [("0.so", "old.json"), (new, "new.json")] {
        std::fs::copy(library, "k.so")?;
        bench("stencil --variants k.so", 1.0, file)?;
    }
    Ok(kernelscope("compare old.json new.json")? == 1)
}

/// The mask over all rows, and then over this share of them again.
fn masking(percent: usize) -> impl Fn(&Job, &Cpu, &mut Outputs) -> kernelscope::Result<()> + Clone {
    move |job, _, outputs| {
        let image = job.plane::<u8>("image")?;
        let background = job.plane::<f32>("background")?;
        let threshold = job.params().number("threshold") as f32;
        let fill = job.params().colour("fill");
        let masked = outputs.values_mut::<u8>("masked")?;
        for y in (0..image.height).chain(0..image.height * percent / 100) {
            let pixels = image.row(y).as_chunks().0.iter().zip(background.row(y));
            let row = masked[y * image.width..].as_chunks_mut().0.iter_mut();
            for (out, (&pixel, &probability)) in row.zip(pixels) {
                *out = std::hint::black_box(if probability < threshold { pixel } else { fill });
            }
        }
        Ok(())
    }
}

fn registry() -> Result<Registry> {
    let mut registry = Registry::built_in();
    for (name, percent) in [("rows", 0), ("more-rows", 2)] {
        registry.add_variant("mask", Variant::cpu(name, Fidelity::Exact, masking(percent)))?;
    }
    Ok(registry)
}

/// The C example as `PERCENT.so`, which does that share of its rows twice.
fn build_libraries() -> Result<()> {
    let rows = "for (long turn = 0, y = 0; turn < height + height * percent / 100; y = ++turn % height) {";
    let source = include_str!("native/stencil.c").replace("for (long y = 0; y < height; y++) {", rows);
    std::fs::write("kernelscope.h", include_str!("../assets/kernelscope.h"))?;
    for percent in [0, 2, 10, 30] {
        // A variable, so that all have the very same machine code.
        std::fs::write("kernel.c", format!("static volatile long percent = {percent};\n{source}"))?;
        if !Command::new("cc")
            .args(["-O3", "-shared", "-fPIC", "kernel.c", "-o", &format!("{percent}.so")])
            .status()?
            .success()
        {
            return Err("cc failed".into());
        }
    }
    Ok(std::fs::copy("0.so", "copy.so").map(drop)?)
}

/// Other processes, which take every core and its caches in bursts until this is dropped.
struct Load(Vec<Child>);

impl Load {
    fn start() -> Result<Self> {
        let start = |_| Command::new(std::env::current_exe()?).env(ROLE, "load").spawn();
        Ok(Self((0..kernelscope::cpu::available_threads()).map(start).collect::<std::io::Result<_>>()?))
    }

    fn work() -> ! {
        let mut memory = vec![0u8; 16 << 20];
        loop {
            (0..fastrand::usize(1..60))
                .for_each(|_| std::hint::black_box(&mut memory).fill(fastrand::u8(..)));
            std::thread::sleep(std::time::Duration::from_millis(fastrand::u64(0..20)));
        }
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.kill().and_then(|()| child.wait()));
    }
}

fn main() -> Result<ExitCode> {
    match std::env::var(ROLE).as_deref() {
        Ok("load") => Load::work(),
        Ok(_) => return Ok(kernelscope::main(registry()?)),
        Err(_) => {}
    }
    let folder = tempfile::tempdir()?;
    std::env::set_current_dir(&folder)?;
    build_libraries()?;
    let word = std::env::args().nth(1).unwrap_or_default();
    let mut holds = true;
    println!("| How often | Runs | Idle | Every core loaded | Allowed |\n|---|--:|--:|--:|--:|");
    for Row { what, runs, allowed, run } in ROWS.into_iter().filter(|row| row.what.contains(&word)) {
        let count = || (0..runs).map(|_| run().map(usize::from)).sum::<Result<usize>>();
        let idle = count()?;
        let loaded = Load::start().and_then(|_load| count())?;
        holds &= allowed.contains(&idle) && allowed.contains(&loaded);
        println!("| {what} | {runs} | {idle} | {loaded} | {} to {} |", allowed.start(), allowed.end());
    }
    Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
