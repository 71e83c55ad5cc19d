//! Trials of each adapter and each language. Each is one of the program's own commands in a process of
//! its own, so that a driver that crashes or hangs costs only its trial.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::{Finding, State, Trial};
use crate::error::{Error, Result, failed, unavailable};
use crate::service::{Measurement, Report};

use crate::measure::format;
use crate::runtime::wgpu::{self, AdapterSummary};
use crate::runtime::{self, Survey, WorkerProgram};
use crate::{advice, files, scratch};

const POLL: Duration = Duration::from_millis(20);
/// Each language's name, with a box sum in it.
const KERNELS: [(&str, &str, &str); 5] = [
    ("GLSL", "stencil.comp", include_str!("../../assets/doctor/stencil.comp")),
    ("Python", "stencil.py", include_str!("../../examples/python/stencil.py")),
    ("C", "stencil.c", include_str!("../../examples/native/stencil.c")),
    ("OpenCL", "stencil.cl", include_str!("../../examples/opencl/stencil-buffer.cl")),
    ("CUDA", "stencil.cu", include_str!("../../assets/doctor/stencil.cu")),
];

/// The trials of each one's clock and transfers, and those of its shaders.
pub fn on_adapters() -> [Vec<Trial>; 2] {
    let adapters = wgpu::adapters();
    let has_only_gl = adapters.iter().all(|adapter| adapter.backend == "gl");
    let lack = has_only_gl.then(|| {
        Trial::new("Vulkan, Metal or DirectX 12", |_| {
            Err(unavailable!("there is no adapter; {}", advice::graphics_driver()))
        })
    });
    let timing =
        |adapter: AdapterSummary| Trial::new(adapter.to_string(), move |limit| time_on(&adapter, limit));
    let checking = |adapter: AdapterSummary| {
        Trial::new(format!("shaders on {adapter}"), move |limit| check_on(&adapter, limit))
    };
    [
        lack.into_iter().chain(adapters.iter().cloned().map(timing)).collect(),
        adapters.into_iter().map(checking).collect(),
    ]
}

/// One for each device of each language.
pub fn in_languages() -> Vec<Trial> {
    let mut trials = Vec::new();
    for (language, file, text) in KERNELS {
        let Survey { version, devices } = match runtime::for_file(file.as_ref())
            .and_then(|runtime| runtime.survey(&WorkerProgram(this_program()?)))
        {
            Ok(survey) => survey,
            Err(cause) => {
                trials.push(Trial::new(language, |_| Err(cause)));
                continue;
            }
        };
        let mut specs: Vec<_> =
            (0..).zip(devices).map(|(index, device)| (device, format!("{file}@device={index}"))).collect();
        specs.extend(specs.is_empty().then(|| (language.into(), file.into())));
        for (subject, spec) in specs {
            let version = version.clone();
            trials.push(Trial::new(subject, move |limit| {
                let folder = scratch::Folder::new()?;
                files::write_result(&folder.path().join(file), text.as_bytes())?;
                race(folder.path(), &["--variants", &spec, "--size", "320x180"], limit, |result| {
                    let clock = result.detail.own_device.then(|| format!("; {}", clock_of(result)));
                    format!("{version}; a kernel passes its check{}", clock.unwrap_or_default())
                })
            }));
        }
    }
    trials
}

fn flags_for(adapter: &AdapterSummary) -> [&str; 4] {
    ["--adapter", &adapter.name, "--backend", &adapter.backend]
}

fn time_on(adapter: &AdapterSummary, limit: Duration) -> Result<Finding> {
    let flags = [&["--variants", "gpu-buffer"], &flags_for(adapter)[..]].concat();
    race(scratch::Folder::new()?.path(), &flags, limit, |result| {
        let rate = |time: &Option<crate::measure::Summary>| {
            // Half of a box sum's bytes go each way.
            let bytes = result.detail.bytes_moved as f64 / 2.0;
            time.as_ref().map_or(0.0, |time| bytes / time.median / 1e6)
        };
        let [up, down] = [&result.detail.upload_ms, &result.detail.readback_ms].map(rate);
        let software =
            if adapter.software { "; it is software, so its times say nothing about GPUs" } else { "" };
        let time = format::time(result.kernel_ms.median);
        let speed = format!("a box sum at {}×{} takes {time}", result.width, result.height);
        let transfers = format!("{up:.1} GB/s up and {down:.1} GB/s down");
        format!("{}; {speed}, with {transfers}; {}{software}", adapter.driver, clock_of(result))
    })
}

fn clock_of(result: &Measurement) -> &'static str {
    if result.detail.wall_clock {
        "its clock is missing or wrong, so the wall clock times long batches"
    } else {
        "its clock is right"
    }
}

/// Holds each built-in shader to its promise on a small frame.
fn check_on(adapter: &AdapterSummary, limit: Duration) -> Result<Finding> {
    let words = [&["--size", "160x96", "--seconds", "0.01"], &flags_for(adapter)[..]].concat();
    let finding = bench(scratch::Folder::new()?.path(), &words, limit, |report| {
        let is_a_shader = |result: &&Measurement| result.detail.shader_checks.is_some();
        let right = format!(
            "{} built-in shaders do as they promise",
            report.results.iter().filter(is_a_shader).count()
        );
        let skipped = report.races.iter().flat_map(|race| &race.skipped);
        let skipped = skipped.map(|skipped| format!("{} cannot run here: {}", skipped.variant, skipped.why));
        Some([right].into_iter().chain(skipped).collect::<Vec<_>>().join("; "))
    })?;
    // Times of so small a frame say nothing.
    Ok(Finding { result: finding.result.filter(|_| finding.state == State::Broken), ..finding })
}

/// A short benchmark of a box sum, which `describe` puts into words.
fn race(
    folder: &Path,
    flags: &[&str],
    limit: Duration,
    describe: impl Fn(&Measurement) -> String,
) -> Result<Finding> {
    let words = [&["stencil", "--seconds", "0.3"], flags].concat();
    bench(folder, &words, limit, |report| report.results.first().map(&describe))
}

fn bench(
    folder: &Path,
    words: &[&str],
    limit: Duration,
    describe: impl Fn(&Report) -> Option<String>,
) -> Result<Finding> {
    let words = [&["bench", "--json", "result.json"], words].concat();
    let Some((status, said)) = command(folder, &words, Instant::now() + limit)? else {
        let advice = "run this again while nothing else is busy, and if it stays so, update the driver";
        return Ok(Finding::new(
            State::Unfinished,
            format!("it did not finish in {:.0} s; {advice}", limit.as_secs_f64()),
        ));
    };
    let mut report = Report::read(&folder.join("result.json")).ok();
    report
        .iter_mut()
        .flat_map(|report| &mut report.results)
        .for_each(|result| (result.detail.previews, result.detail.comparison) = (Vec::new(), None));
    let finding = match report.as_ref().filter(|_| status.success()).and_then(describe) {
        Some(words) => Finding::new(State::Works, words),
        None => Finding::of_error(&failure(status, &said)),
    };
    Ok(Finding { result: report, ..finding })
}

fn failure(status: ExitStatus, said: &str) -> Error {
    let is_telling = |line: &&str| ["error", "fail", "FAIL"].iter().any(|word| line.contains(word));
    let lines: Vec<_> = said.lines().filter(is_telling).map(str::trim).take(3).collect();
    failed!(
        "{}; the race ended with {status}; update its driver, or the compiler that `CC` names, and if that does not help, report it",
        lines.join(" ")
    )
}

fn this_program() -> Result<PathBuf> {
    std::env::current_exe().map_err(|cause| failed!("cannot find this program: {cause}"))
}

/// How it ended and what it printed. Nothing if it had to be stopped at `end`.
fn command(folder: &Path, words: &[&str], end: Instant) -> Result<Option<(ExitStatus, String)>> {
    let log = folder.join("printed");
    let run = || -> std::io::Result<_> {
        let printed = File::create(&log)?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(words).current_dir(folder);
        command.stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(printed);
        if let Some(python) = std::env::var_os("KERNELSCOPE_PYTHON").filter(|name| Path::new(name).is_file())
        {
            command.env("KERNELSCOPE_PYTHON", std::path::absolute(python)?);
        }
        let mut child = command.spawn()?;
        while Instant::now() < end {
            if let Some(status) = child.try_wait()? {
                return Ok(Some((status, String::from_utf8_lossy(&std::fs::read(&log)?).into_owned())));
            }
            std::thread::sleep(POLL);
        }
        child.kill().and_then(|()| child.wait()).map(|_| None)
    };
    run().map_err(|cause| failed!("cannot run a trial: {cause}"))
}
