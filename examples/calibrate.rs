//! Measures how often a verdict is wrong: `cargo run --release --example calibrate [-- WORD]`.
//! It prints a Markdown table, and exits 1 if a limit is passed. With a word, it runs only the
//! rows that have it. It needs a C compiler, and runs the commands as a user would.

use std::error::Error;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::{Child, Command, ExitCode};

use kernelscope::measure::Verdict;
use kernelscope::service::Report;
use kernelscope::{Cpu, Fidelity, Job, Outputs, Registry, Variant};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Set for this program's children, which are then `kernelscope` itself or a load.
const ROLE: &str = "CALIBRATE_ROLE";
const INPUT: &str = "--size 400x300";
const RACES_A_SWEEP: usize = 10;

struct Row {
    what: &'static str,
    runs: usize,
    /// Nothing for a row that only shows how far the method reaches.
    allowed: Option<RangeInclusive<usize>>,
    /// How many of so many runs count.
    count: fn(usize) -> Result<usize>,
}

#[rustfmt::skip]
const ROWS: [Row; 8] = [
    Row { what: "`bench` tells a built-in variant from itself, in 0.2 s", runs: 200, allowed: Some(0..=2), count: |runs| told_apart("stencil --variants cpu-bound,cpu-bound", runs) },
    Row { what: "`bench` tells two copies of a library apart, in 0.2 s", runs: 200, allowed: Some(0..=2), count: |runs| told_apart("stencil --variants 0.so,copy.so", runs) },
    Row { what: "`bench` finds 2% of added work in a quick Rust kernel, in 2 s", runs: 10, allowed: Some(9..=10), count: |runs| found_slower("mask --variants rows,more-rows", runs) },
    Row { what: "`bench` finds 2% of added work in the slower library, in 2 s", runs: 10, allowed: None, count: |runs| found_slower("stencil --variants 0.so,2.so", runs) },
    Row { what: "`gate --slower 5` fails 10% of added work", runs: 20, allowed: Some(19..=20), count: |runs| failed(gate, "10.so", runs) },
    Row { what: "`gate --slower 5` fails unchanged code", runs: 20, allowed: Some(0..=0), count: |runs| failed(gate, "copy.so", runs) },
    Row { what: "`compare` fails 30% of added work, in runs of 1 s", runs: 20, allowed: Some(18..=20), count: |runs| failed(compare, "30.so", runs) },
    Row { what: "`compare` fails unchanged code", runs: 20, allowed: Some(0..=1), count: |runs| failed(compare, "copy.so", runs) },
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

/// A sweep checks its variants once, and gives each of its races new processes and arrays.
fn count_verdicts(race: &str, seconds: f64, runs: usize, counted: &[Verdict]) -> Result<usize> {
    let frames: Vec<String> = (0..RACES_A_SWEEP).map(|frame| frame.to_string()).collect();
    let mut count = 0;
    for _ in 0..runs / RACES_A_SWEEP {
        bench(&format!("{race} --sweep frame={}", frames.join(",")), seconds, "races.json")?;
        let results = Report::read(Path::new("races.json"))?.results;
        let ratios: Vec<_> = results.iter().filter_map(|result| result.versus_baseline).collect();
        if ratios.len() != RACES_A_SWEEP {
            return Err("a race has no ratio".into());
        }
        count += ratios.iter().filter(|ratio| counted.contains(&ratio.verdict)).count();
    }
    Ok(count)
}

fn told_apart(race: &str, runs: usize) -> Result<usize> {
    count_verdicts(race, 0.2, runs, &[Verdict::Faster, Verdict::Slower])
}

fn found_slower(race: &str, runs: usize) -> Result<usize> {
    count_verdicts(race, 2.0, runs, &[Verdict::Slower])
}

fn failed(command: fn(&str) -> Result<i32>, new: &str, runs: usize) -> Result<usize> {
    (0..runs).map(|_| Ok(usize::from(command(new)? == 1))).sum()
}

fn gate(new: &str) -> Result<i32> {
    kernelscope(&format!("gate stencil {INPUT} --old 0.so --new {new} --slower 5"))
}

fn compare(new: &str) -> Result<i32> {
    for (library, file) in [("0.so", "old.json"), (new, "new.json")] {
        std::fs::copy(library, "k.so")?;
        bench("stencil --variants k.so", 1.0, file)?;
    }
    kernelscope("compare old.json new.json")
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
    for Row { what, runs, allowed, count } in ROWS.into_iter().filter(|row| row.what.contains(&word)) {
        let idle = count(runs)?;
        let loaded = Load::start().and_then(|_load| count(runs))?;
        holds &= allowed.as_ref().is_none_or(|allowed| allowed.contains(&idle) && allowed.contains(&loaded));
        let limit =
            allowed.map_or("any".into(), |allowed| format!("{} to {}", allowed.start(), allowed.end()));
        println!("| {what} | {runs} | {idle} | {loaded} | {limit} |");
    }
    Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
