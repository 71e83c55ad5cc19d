//! Every command on devices that behave as real ones do: a true 2× reads as 2×, no honest kernel is
//! condemned, and one that keeps its results is still caught.

use super::bench::Benchmark;
use super::explain::Limit;
use super::options::Options;
use super::results::{Cache, Report};
use super::scripted::{Device, Scripts, devices, on_every_device, require_near};

use crate::measure::Goal;
use crate::report::change::Change;
use crate::report::gate::Gate;

/// From far under a launch's cost to beyond a ramp's length.
const KERNEL_MS: [f64; 4] = [0.03, 0.3, 4.0, 30.0];

/// Without `check`, whose large frames take most of a test's time.
fn race_to(goal: Goal, scripts: &Scripts, options: &Options) -> Report {
    let mut report = Report::default();
    scripts.with_benchmark(options, |benchmark, engine, variants| {
        let variants: Vec<_> = variants.into_iter().map(|loaded| (loaded, None)).collect();
        Benchmark { goal, ..benchmark }.race(engine, &variants, &mut report, &mut |_, _| true).unwrap();
    });
    report
}

fn race(scripts: &Scripts, options: &Options) -> Report {
    race_to(Goal::Precision, scripts, options)
}

fn pair(device: &Device, [first, second]: [f64; 2]) -> Scripts {
    device.scripts(&[("a", format!("ms = {first:?}")), ("b", format!("ms = {second:?}"))])
}

fn require_twice_as_fast(report: &Report, kernel_ms: f64) -> Result<(), String> {
    if let Some(how) = report.results.iter().find_map(|result| result.accuracy.violation.clone()) {
        return Err(how);
    }
    let [slow, quick] = [0, 1].map(|index| report.results[index].kernel_ms.median);
    require_near(&format!("the speed-up at {kernel_ms} ms"), slow / quick, 2.0)?;
    require_near("the time", quick, kernel_ms)
}

#[test]
fn a_true_2x_reads_as_2x() {
    on_every_device(|device| {
        KERNEL_MS.into_iter().try_for_each(|ms| {
            require_twice_as_fast(&race(&pair(device, [2.0 * ms, ms]), &Options::default()), ms)
        })
    });
}

#[test]
fn honest_kernels_pass_their_check_and_a_true_2x_reads_as_2x_with_cold_caches() {
    let options = Options { caches: vec![Cache::Cold], ..Options::default() };
    on_every_device(|device| {
        require_twice_as_fast(&pair(device, [0.6, 0.3]).bench(&options, &mut |_, _| true), 0.3)
    });
}

#[test]
fn a_kernel_that_keeps_its_results_is_caught() {
    on_every_device(|device| {
        let by_upload = device.name.ends_with("workers").then_some("untold_ms = 0.02");
        let cheats = ["seen_ms = 0.01", "seen_ms = 0.2; room = 2"].into_iter().chain(by_upload);
        cheats.map(|cheat| ("keeps", format!("ms = 0.9; {cheat}"))).try_for_each(|kernel| {
            let report = race(
                &device.scripts(std::slice::from_ref(&kernel)),
                &Options { seconds: Some(0.1), ..Options::default() },
            );
            match &report.results[0].accuracy.violation {
                Some(how) if how.contains("does less on a repeated frame") => Ok(()),
                other => Err(format!("{} gave {other:?}", kernel.1)),
            }
        })
    });
}

#[test]
fn the_gate_fails_a_slower_version_and_passes_one_as_quick() {
    let gate = Gate::new(0.1, Default::default());
    let goal = Goal::SideOf(gate.least_speed_up());
    on_every_device(|device| {
        let change = |new_ms| {
            let scripts = pair(device, [0.1, new_ms]);
            gate.judge(&race_to(goal, &scripts, &Options::default()), &scripts.setup.variants[1])
        };
        match [0.1, 0.12].map(change) {
            [Change::NoWorse, Change::Worse(why)] if why.contains("its kernel") => Ok(()),
            changes => Err(format!("{changes:?}")),
        }
    });
}

#[test]
fn tune_finds_the_quickest() {
    on_every_device(|device| {
        let scripts = device.scripts(&[("a", "ms = 0.6; tune = [0.36, 0.3, 0.9]".into())]);
        let tuning = scripts.tune(&mut |_, _| true);
        let winner = tuning.winner.as_deref().filter(|winner| winner.ends_with("MS=0.3"));
        let winner =
            winner.and_then(|winner| tuning.result(winner)).ok_or(format!("{:?} won", tuning.winner))?;
        require_near("its speed-up", winner.versus_baseline.unwrap().speedup, 2.0)
    });
}

#[test]
fn an_explanation_has_the_kernels_time_and_its_limit() {
    on_every_device(|device| {
        let mut scripts = device.scripts(&[("a", "pixel_ms = 1e-3".into())]);
        scripts.setup.size = "96x64".parse().ok();
        let found = scripts.explain();
        let time = found.kernel_ms.ok_or(found.sentence.clone())?.median;
        require_near("its time", time, 96.0 * 64.0 * 1e-3)?;
        let has_slow_transfers =
            ["slow transfers", "all at once"].iter().any(|name| device.name.starts_with(name));
        let limit = if has_slow_transfers { Limit::Transfer } else { Limit::Arithmetic };
        if found.limit == limit { Ok(()) } else { Err(found.sentence) }
    });
}

#[test]
fn passes_are_timed_at_full_speed_and_without_their_launches() {
    on_every_device(|device| {
        if device.is_a_processor() {
            return Ok(());
        }
        let report =
            race(&device.scripts(&[("a", "ms = 3.0; passes = [1.0, 2.0]".into())]), &Options::default());
        let [first, second] = &report.results[0].detail.passes[..] else {
            return Err("it has no passes".into());
        };
        require_near("the first pass", first.kernel_ms.median, 1.0)?;
        require_near("the second pass", second.kernel_ms.median, 2.0)
    });
}

#[test]
fn a_clock_that_fails_in_mid_race_is_replaced_by_long_batches() {
    let script = |ms| format!("ms = {ms:?}; latency_ms = 0.26; device_share = 1.0; clock_fails_from = 1200");
    let report =
        race(&Scripts::new(&[("a.gpu", &script(0.2)), ("b.gpu", &script(0.1))]), &Options::default());
    assert!(report.results.iter().all(|result| result.detail.wall_clock));
    assert_eq!(require_twice_as_fast(&report, 0.1), Ok(()));
}

#[test]
fn a_lazy_library_is_timed_one_call_at_a_time() {
    let report = race(&Scripts::new(&[("a.gpu", "ms = 5.0; is_lazy = true")]), &Options::default());
    assert_eq!(require_near("its time", report.results[0].kernel_ms.median, 5.0), Ok(()));
}

#[test]
fn slow_calls_on_slower_cores_are_not_taken_for_pauses() {
    let device =
        devices().into_iter().find(|device| device.name == "two kinds of core, at each launch").unwrap();
    let mut scripts = pair(&device, [60.0, 30.0]);
    scripts.setup.size = "8x20".parse().ok();
    for _ in 0..30 {
        assert_eq!(require_twice_as_fast(&race(&scripts, &Options::default()), 30.0), Ok(()));
    }
}
