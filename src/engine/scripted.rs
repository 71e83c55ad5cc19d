//! An experiment of scripted kernels, and an engine on their clock.

use std::sync::Arc;

use super::bench::Benchmark;
use super::explain::{Explanation, Inquiry};
use super::loaded::LoadedVariant;
use super::options::Options;
use super::results::Report;
use super::state::{Engine, Progress};
use super::tune::{self, Tuning};
use crate::experiments::user;
use crate::measure::{Goal, Time};
use crate::runtime::Hardware;
use crate::runtime::phases::Clock;
use crate::runtime::scripted::NOW;
use crate::service::Request;
use crate::service::footage::Footage;
use crate::setup::Setup;
use crate::variant::Experiment;

const MANIFEST: &str = "format = 1\nreference = 'truth'\ninputs.image = 'luma-f32'\noutputs.copy.type = 'f32'\n\
    params.size = { default = 1, min = 1, max = 9 }\ntolerance.rounding = 0.01\nvariants.truth = 'truth.cpu'";

thread_local! {
pub static SHARE_OF_CORES: std::cell::Cell<f64> = const { std::cell::Cell::new(1.0) };
}

struct ScriptedClock;

impl Clock for ScriptedClock {
    fn now(&self) -> Time {
        Time::from_ms(NOW.get())
    }

    fn sleep(&self, time: Time) {
        NOW.set(NOW.get() + time.ms());
    }

    fn share_of_cores(&self, _: usize) -> f64 {
        SHARE_OF_CORES.get()
    }
}

pub fn engine() -> Engine {
    // The order of the turns, so that a test gives the same every time.
    fastrand::seed(1);
    Engine { clock: Arc::new(ScriptedClock), ..Engine::new(&Hardware::default()).unwrap() }
}

/// A folder with the experiment, and a race of some scripts at 32×8.
pub struct Scripts {
    folder: tempfile::TempDir,
    pub experiment: Arc<Experiment>,
    pub setup: Setup,
}

impl Scripts {
    /// Each is a file's name and its text, with `;` for the end of a line.
    pub fn new(scripts: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(user::MANIFEST), MANIFEST).unwrap();
        std::fs::write(folder.path().join("truth.cpu"), "ms = 1.0").unwrap();
        let experiment = Arc::new(user::load(folder.path(), false).unwrap());
        let mut all =
            Self { folder, experiment, setup: Setup { size: "32x8".parse().ok(), ..Setup::default() } };
        all.setup.variants = scripts.iter().map(|(name, text)| all.save(name, text)).collect();
        all
    }

    /// Lends a benchmark of these scripts to `work`, with a new engine and the variants.
    pub fn with_benchmark<T>(
        &self,
        options: &Options,
        work: impl FnOnce(Benchmark, &mut Engine, Vec<LoadedVariant>) -> T,
    ) -> T {
        let request = Request { setup: self.setup.clone(), ..Request::default() };
        let footage = Footage::of(&self.experiment, &request, None).unwrap();
        let reference = &LoadedVariant::reference(&self.experiment).unwrap();
        let variants = LoadedVariant::resolve_all(&self.experiment, &self.setup.variants).unwrap();
        let benchmark =
            Benchmark { workload: &footage.workload(), reference, options, goal: Goal::Precision };
        work(benchmark, &mut engine(), variants)
    }

    pub fn bench(&self, options: &Options, progress: Progress) -> Report {
        let mut report = Report::default();
        self.with_benchmark(options, |benchmark, engine, variants| {
            benchmark.run(engine, variants, &mut report, progress).unwrap()
        });
        report
    }

    pub fn tune(&self, progress: Progress) -> Tuning {
        self.with_benchmark(&Options::default(), |benchmark, engine, _| {
            tune::tune(engine, benchmark, &self.setup.variants[0], progress).unwrap()
        })
    }

    pub fn explain(&self) -> Explanation {
        self.with_benchmark(&Options::default(), |Benchmark { workload, .. }, engine, _| {
            Inquiry { workload, spec: &self.setup.variants[0], may_drop_checks: false }
                .run(engine, &mut |_, _| true)
                .unwrap()
        })
    }

    /// Returns the file's path.
    pub fn save(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text.replace(';', "\n")).unwrap();
        path.display().to_string()
    }
}

/// What a script needs for its kernel to run on one of the [`devices`].
pub struct Device {
    pub name: String,
    extension: &'static str,
    habits: String,
}

impl Device {
    /// Each kernel is a file's stem and its own part of the script.
    pub fn scripts(&self, kernels: &[(&str, String)]) -> Scripts {
        let whole = |(stem, own): &(&str, String)| {
            (format!("{stem}.{}", self.extension), format!("{own};{}", self.habits))
        };
        let scripts: Vec<_> = kernels.iter().map(whole).collect();
        Scripts::new(&scripts.iter().map(|(name, text)| (&name[..], &text[..])).collect::<Vec<_>>())
    }

    pub fn is_a_processor(&self) -> bool {
        self.extension == "cpu"
    }
}

/// Devices that behave as real ones are reported to. Each card is there once for shaders, which share it,
/// and once for workers, which do not.
pub fn devices() -> Vec<Device> {
    const RIGHT: &str = "device_share = 1.0";
    const LOW: &str = "device_share = 0.024";
    const DEAR: &str = "latency_ms = 0.26";
    const CHEAP: &str = "latency_ms = 0.015";
    const BUS: &str = "upload_ms = 1.0; readback_ms = 1.0";
    const SLOW_BUS: &str = "upload_ms = 30.0; readback_ms = 20.0";
    const QUICK_RAMP: &str = "ramp = [3.6, 5.0]; cooling_ms = 1.0";
    const SLOW_RAMP: &str = "ramp = [3.6, 20.0]; cooling_ms = 10.0";
    const COMPILES: &str = "start_ms = 30000.0";
    let cards: [(&str, &[&str]); 12] = [
        ("a dear launch", &[RIGHT, DEAR, BUS]),
        ("a launch of uneven cost", &[RIGHT, "latency_ms = 0.12; latency_spread_ms = 0.14", BUS]),
        ("a clock that reads 42× low", &[LOW, DEAR, BUS]),
        ("a clock that misses the first call", &[RIGHT, "clock_is_late = true", DEAR, BUS]),
        ("no clock", &[DEAR, BUS]),
        ("a ramp of 5 ms", &[RIGHT, CHEAP, BUS, QUICK_RAMP]),
        ("a ramp of 20 ms", &[RIGHT, CHEAP, BUS, SLOW_RAMP]),
        ("a ramp and no clock", &[DEAR, BUS, SLOW_RAMP]),
        ("slow transfers", &[RIGHT, CHEAP, SLOW_BUS]),
        ("slow transfers and a ramp", &[RIGHT, CHEAP, SLOW_BUS, SLOW_RAMP]),
        ("a first call of half a minute", &[RIGHT, CHEAP, BUS, COMPILES]),
        ("all at once", &[LOW, DEAR, SLOW_BUS, SLOW_RAMP, COMPILES]),
    ];
    let processors = [
        ("a processor that compiles for half a minute", COMPILES),
        ("two kinds of core, at each launch", "slower_core = [2.5, 0.5, 0.0]"),
        ("two kinds of core, for 10 ms", "slower_core = [2.5, 0.5, 10.0]"),
        ("two kinds of core, for 50 ms", "slower_core = [1.8, 0.4, 50.0]"),
    ];
    let cards = cards.into_iter().flat_map(|(name, habits)| {
        [("shaders", false), ("workers", true)].map(|(users, is_a_worker)| Device {
            name: format!("{name}, for {users}"),
            extension: "gpu",
            habits: format!("{}; is_a_worker = {is_a_worker}", habits.join(";")),
        })
    });
    let processor =
        |(name, habits): (&str, &str)| Device { name: name.into(), extension: "cpu", habits: habits.into() };
    cards.chain(processors.map(processor)).collect()
}

/// Fails, and names each device on which `test` has found fault.
pub fn on_every_device(test: impl Fn(&Device) -> Result<(), String>) {
    let faults =
        devices().into_iter().filter_map(|device| Some(format!("{}: {}", device.name, test(&device).err()?)));
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Whether a figure is within 5% of the truth.
pub fn require_near(what: &str, seen: f64, truth: f64) -> Result<(), String> {
    if (seen / truth - 1.0).abs() <= 0.05 {
        Ok(())
    } else {
        Err(format!("{what} is {seen}, and should be {truth}"))
    }
}
