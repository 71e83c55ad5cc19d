//! The method, on scripted kernels and a scripted clock: every time here is known beforehand.

use super::explain::{Explanation, Limit};
use super::loaded::LoadedVariant;
use super::options::Options;
use super::results::{Measurement, Report};
use super::scripted::{SHARE_OF_CORES, Scripts, engine};
use crate::measure::{Sample, Stop, Time, Verdict};
use crate::runtime::phases::Start;
use crate::runtime::scripted::{NOW, PHASES};
use crate::runtime::{Batch, Workspace, hash_of};

fn bench(scripts: &[(&str, &str)]) -> Report {
    Scripts::new(scripts).bench(&Options::default(), &mut |_, _| true)
}

fn shipped(report: &Report) -> Option<&str> {
    report.races[0].answer.resident.as_deref()?.rsplit(['/', '\\']).next()
}

fn violation(result: &Measurement) -> &str {
    assert!(
        !result.is_ranked() && result.versus_baseline.is_none_or(|ratio| ratio.verdict == Verdict::Unclear)
    );
    result.accuracy.violation.as_deref().unwrap()
}

#[test]
fn a_devices_sample_times_each_phase_and_nothing_else() {
    let scripts = Scripts::new(&[(
        "a.gpu",
        "ms = 2.0; upload_ms = 3.0; readback_ms = 1.0; latency_ms = 0.5; device_share = 1.0",
    )]);
    let mut variant = LoadedVariant::resolve(&scripts.experiment, &scripts.setup.variants[0]).unwrap();
    let workspace = &mut Workspace::new(&scripts.experiment.small_task().unwrap());
    let mut engine = engine();
    variant.sample(&mut engine, workspace, Start::AsLeft, Batch::ONCE).unwrap();
    variant.study(&mut engine, workspace).unwrap();
    let once = variant.sample(&mut engine, workspace, Start::AsLeft, Batch::ONCE).unwrap();
    let times =
        |sample: Sample| [sample.upload, sample.kernel(), sample.readback, sample.total].map(Time::ms);
    assert_eq!(times(once), [3.5, 2.0, 1.0, 7.0]);

    PHASES.take();
    let batch = Batch { warm_ups: 1, calls: 4, cold: false };
    let batched = variant.sample(&mut engine, workspace, Start::Poisoned, batch).unwrap();
    assert_eq!(times(batched), [3.5, 2.0, 1.0, 6.0]);
    let in_phases = ["poison", "set inputs", "wait", "launch 0+1", "fetch"];
    let end_to_end = ["set inputs", "start", "fetch"];
    let resident = ["launch 5+4", "fetch", "inspect"];
    assert_eq!(PHASES.take(), [&in_phases[..], &end_to_end, &resident].concat());
}

#[test]
fn a_race_finds_the_scripted_times_and_stops_on_precision() {
    let scripts = Scripts::new(&[
        ("slow.cpu", "ms = 3.0; upload_ms = 9.0"),
        ("quick.cpu", "ms = 0.25; start_ms = 900.0"),
    ]);
    let report = scripts.bench(&Options { seconds: Some(2.0), ..Options::default() }, &mut |_, _| true);
    let [slow, quick] = &report.results[..] else { panic!() };
    assert_eq!((slow.kernel_ms.median, slow.total_ms.median, quick.kernel_ms.p99), (3.0, 3.0, 0.25));
    assert_eq!((slow.detail.calls_per_sample, quick.detail.calls_per_sample), (5, 4));
    assert!((quick.versus_baseline.unwrap().speedup - 12.0).abs() < 1e-9);
    assert_eq!((report.races[0].stop, report.races[0].rounds), (Some(Stop::Precision), 40));
    assert_eq!(report.races[0].controls["copy"].median, 0.5, "the fastest way to copy is the ceiling");
    assert_eq!(shipped(&report), Some("quick.cpu"));
}

#[test]
fn a_settled_order_ends_a_race_unless_it_was_given_its_seconds() {
    let scripts = Scripts::new(&[
        ("a.cpu", "ms = 8.0; latency_spread_ms = 2.0"),
        ("b.cpu", "ms = 4.0; latency_spread_ms = 2.0"),
    ]);
    let race =
        |seconds| scripts.bench(&Options { seconds, ..Options::default() }, &mut |_, _| true).races.remove(0);
    let (by_default, given) = (race(None), race(Some(4.0)));
    assert_eq!([by_default.stop, given.stop], [Some(Stop::Precision), Some(Stop::Budget)]);
    assert!(2 * by_default.rounds < given.rounds, "{} and {}", by_default.rounds, given.rounds);
    assert!(given.controls["copy"].samples.len() < given.rounds);
}

#[test]
fn a_close_pair_among_three_keeps_the_race_going() {
    let script = |ms| format!("ms = {ms}; latency_spread_ms = 2.0");
    let report = bench(&[("a.cpu", &script("16.0")), ("b.cpu", &script("4.0")), ("c.cpu", &script("4.04"))]);
    assert_eq!(report.races[0].stop, Some(Stop::Budget));
}

#[test]
fn only_a_kernel_that_is_slower_without_its_warm_up_keeps_it() {
    for (script, launch) in [("ms = 4.0", "launch 0+1"), ("ms = 5.0; untold_ms = 4.0", "launch 1+2")] {
        let report = bench(&[("a.cpu", script)]);
        let launches = PHASES.take().into_iter().filter(|phase| phase == launch).count();
        assert!(launches >= report.races[0].rounds, "{script}: {launches}");
        assert_eq!(report.results[0].kernel_ms.median, 4.0);
    }
}

#[test]
fn mild_pauses_count_only_if_the_rival_has_none() {
    let now_and_then = "ms = 2.0; slower_core = [3.0, 0.07, 0.0]";
    for (rival, are_its_own) in [(now_and_then, false), ("ms = 2.0", true)] {
        let report = bench(&[("a.cpu", rival), ("b.cpu", now_and_then)]);
        let notes = &report.races[0].notes;
        assert_eq!(notes.iter().any(|note| note.starts_with("Now and then")), are_its_own, "{notes:?}");
    }
}

#[test]
fn a_quick_kernel_behind_slow_transfers_gets_rounds_without_them_and_three_answers() {
    let device = "ms = 0.25; upload_ms = 9.0; readback_ms = 6.0; device_share = 1.0";
    let scripts = Scripts::new(&[
        ("quickest.gpu", device),
        ("host.cpu", "ms = 1.0"),
        ("overlaps.gpu", &(device.replace("0.25", "0.5") + "; overlapped_ms = 0.5")),
    ]);
    let report = scripts.bench(&Options { seconds: Some(1.5), ..Options::default() }, &mut |_, _| true);
    let (race, results) = (&report.races[0], &report.results);
    let trips = race.round_trips.unwrap();
    assert!(trips >= 5 && race.rounds >= 4 * trips, "{trips} of {}", race.rounds);
    for result in results {
        assert_eq!([result.kernel_ms.samples.len(), result.total_ms.samples.len()], [race.rounds, trips]);
    }
    let figures: Vec<_> =
        results.iter().map(|result| [result.total_ms.min, result.per_frame().median]).collect();
    assert_eq!(figures, [[15.25, 15.25], [1.0, 1.0], [15.5, 0.5]]);
    let answers = [&race.answer.resident, &race.answer.round_trip, &race.answer.pipelined];
    assert_eq!(answers.map(|name| name.clone().unwrap()), scripts.setup.variants[..]);
    assert_eq!(results[2].detail.frames_per_second, Some(2000.0));
}

#[test]
fn two_cpu_variants_have_one_ratio_though_only_some_rounds_have_transfers() {
    let device = "ms = 0.25; upload_ms = 30.0; device_share = 1.0";
    let mut results = bench(&[("a.cpu", "ms = 1.0"), ("b.cpu", "ms = 0.5"), ("c.gpu", device)]).results;
    // As if noise had hit just the rounds with transfers.
    results[1].total_ms.samples.fill(0.8);
    super::results::rank(&mut results);
    assert_eq!(results[1].versus_baseline_total.unwrap().speedup, 2.0);
    assert!(results[2].versus_baseline_total.unwrap().speedup < 0.04);
}

#[test]
fn a_budget_is_kept_and_only_the_default_one_stretches() {
    let scripts = Scripts::new(&[("a.cpu", "ms = 1500.0")]);
    let rounds =
        |seconds| scripts.bench(&Options { seconds, ..Options::default() }, &mut |_, _| true).races[0].rounds;
    assert_eq!([rounds(Some(4.0)), rounds(None)], [3, 5]);
}

#[test]
fn a_cancelled_race_keeps_its_whole_rounds() {
    let scripts = Scripts::new(&[("a.cpu", "ms = 1.0"), ("b.cpu", "ms = 2.0")]);
    let mut turns = 0;
    // Two variants, their copy and two gauges make each of the first five rounds, and the variants each later one.
    let report = scripts.bench(&Options::default(), &mut |share, status| {
        turns += usize::from(share > 0.0 && !status.starts_with("checking"));
        turns < 5 * 5 + 2 * 2 + 1
    });
    assert_eq!((report.races[0].stop, report.races[0].rounds), (Some(Stop::Cancelled), 7));
    assert!(report.results.iter().all(|result| result.kernel_ms.samples.len() == 7));
    assert_eq!(shipped(&report), Some("a.cpu"));
}

#[test]
fn a_device_clock_that_the_wall_clock_belies_is_replaced_and_marked() {
    let device = |share| format!("ms = 8.0; latency_ms = 0.25; device_share = {share}");
    let report = bench(&[
        ("true.gpu", &device("1.0")),
        ("short.gpu", &device("0.001")),
        ("long.gpu", &device("40.0")),
    ]);
    let figures: Vec<_> =
        report.results.iter().map(|result| (result.kernel_ms.median, result.detail.wall_clock)).collect();
    assert_eq!(figures, [(8.0, false), (8.125, true), (8.125, true)]);
    assert!(report.races[0].notes[0].contains("short.gpu 8.00 µs where the wall clock gave 8.12 ms"));
}

#[test]
fn each_kind_of_wrong_kernel_is_named_and_not_shipped() {
    for (script, words) in [
        ("wrong_from = 2", "wrong on call 2, a repeat"),
        ("seen_ms = 0.3", "does less on a repeated frame: 0.300 ms, against 1.00 ms"),
        ("seen_ms = 0.3; room = 2", "does less on a repeated frame: 0.300 ms, against 1.00 ms"),
        ("seen_ms = 0.3; sightings = 4", "does less on a repeated frame: 0.300 ms, against 1.00 ms"),
        ("width_unit = 8", "right at 32×8, but fails on odd sizes"),
    ] {
        let report = bench(&[("honest.cpu", "ms = 2.0"), ("wrong.cpu", &format!("ms = 1.0; {script}"))]);
        assert!(violation(&report.results[1]).contains(words), "{:?}", report.results[1].accuracy);
        assert_eq!(shipped(&report), Some("honest.cpu"));
    }
}

#[test]
fn a_fault_that_waits_for_the_timed_calls_or_for_thousands_is_found() {
    let scripts = Scripts::new(&[
        ("soon.cpu", "ms = 1.0; wrong_from = 60"),
        ("late.cpu", "ms = 0.001; wrong_from = 65536"),
    ]);
    // So short a race leaves the late fault to the check.
    let report = scripts.bench(&Options { seconds: Some(0.1), ..Options::default() }, &mut |_, _| true);
    assert!(violation(&report.results[0]).contains("which was timed"));
    assert!(violation(&report.results[1]).contains("the last of a batch"));
    assert_eq!(shipped(&report), None);
}

#[test]
fn an_early_end_compares_no_fewer_calls_than_a_whole_race() {
    for call in [150, 151, 200, 230] {
        let report = bench(&[("a.cpu", "ms = 4.0"), ("b.cpu", &format!("ms = 1.0; wrong_once = {call}"))]);
        assert!(report.races[0].rounds < 50, "{}", report.races[0].rounds);
        assert!(
            violation(&report.results[1]).contains(&format!("wrong on call {call}, one of many in a row"))
        );
    }
}

#[test]
fn a_pause_that_recurs_is_paid_for_wherever_it_falls() {
    for (period, pause_ms) in [(2, 4.0), (5, 20.0), (11, 40.0), (150, 400.0)] {
        let report = bench(&[
            ("steady.cpu", "ms = 2.0"),
            ("pauses.cpu", &format!("ms = 1.0; pause = [{period}, {pause_ms:?}]")),
        ]);
        let mean = 1.0 + pause_ms / f64::from(period);
        let times = &report.results[1].kernel_ms;
        assert!((times.median / mean - 1.0).abs() < 0.01, "{period}: {times:?}");
        assert_eq!(shipped(&report), Some("steady.cpu"));
    }
}

#[test]
fn a_pause_that_only_the_check_has_seen_keeps_the_race_going() {
    let report = bench(&[
        ("steady.cpu", "ms = 4.0; latency_spread_ms = 1.0"),
        ("pauses.cpu", "ms = 1.0; pause = [390, 600.0]"),
    ]);
    assert!(report.results[1].detail.doubt.as_ref().unwrap().contains("paused for 600 ms"));
}

#[test]
fn a_kernel_that_stops_early_on_the_users_frame_is_timed_on_that_frame() {
    let mut scripts = Scripts::new(&[("early.cpu", "ms = 0.5; search = [0.99, 5.0]")]);
    let star = crate::data::Array::collect(
        &[24, 32],
        (0..24 * 32).map(|at| if at == 0 { 1.0 } else { at as f32 / 1e3 }),
    );
    let path = scripts.save("star.npy", "");
    std::fs::write(&path, crate::data::npy::encode(&star).unwrap()).unwrap();
    (scripts.setup.size, scripts.setup.inputs) = (None, [("image".into(), path.into())].into());
    let report = scripts.bench(&Options::default(), &mut |_, _| true);
    assert_eq!((shipped(&report), report.results[0].kernel_ms.p99), (Some("early.cpu"), 0.5));
}

#[test]
fn a_busy_machine_cannot_tell_threaded_from_single_threaded() {
    let scripts = [("a.cpu", "ms = 4.0"), ("b.cpu", "ms = 2.0"), ("threaded.cpu", "ms = 1.0; threads = 4")];
    for (share, last) in [(1.0, Verdict::Faster), (0.5, Verdict::Unclear)] {
        SHARE_OF_CORES.set(share);
        let report = bench(&scripts);
        assert_eq!(
            [1, 2].map(|index| report.results[index].versus_baseline.unwrap().verdict),
            [Verdict::Faster, last]
        );
        assert_eq!(report.races[0].answer.sentence.starts_with("The machine is busy"), share < 1.0);
    }
}

#[test]
fn a_device_has_no_branch_predictor_to_excuse_it() {
    let script = "ms = 0.2; seen_ms = 0.13; device_share = 1.0";
    let report = bench(&[("a.cpu", script), ("a.gpu", script)]);
    assert!(report.results[0].is_ranked() && violation(&report.results[1]).contains("does less"));
}

#[test]
fn the_error_is_the_worst_of_all_calls() {
    let scripts = Scripts::new(&[("a.cpu", "ms = 1.0; later_offset = 0.005")]);
    let accept = crate::compare::Limits { max_error: Some(0.0), ..Default::default() };
    let report = scripts.bench(&Options { accept, ..Options::default() }, &mut |_, _| true);
    assert!((report.results[0].accuracy.max_error - 0.005).abs() < 1e-6);
    assert_eq!(shipped(&report), None);
}

#[test]
fn nobody_is_blamed_for_a_case_that_the_reference_fails() {
    let scripts = Scripts::new(&[("a.cpu", "ms = 1.0; least_width = 4")]);
    scripts.save("truth.cpu", "ms = 1.0; least_width = 4");
    let report = scripts.bench(&Options::default(), &mut |_, _| true);
    assert_eq!(shipped(&report), Some("a.cpu"));
    assert!(report.races[0].notes.iter().any(|note| note.contains("the reference itself fails on")));
}

#[test]
fn a_time_that_no_copy_could_match_is_not_ranked() {
    let report = bench(&[("honest.cpu", "ms = 0.4"), ("too-good.cpu", "ms = 0.01")]);
    assert!(report.results[1].why_unranked().unwrap().contains("cannot be true"));
    assert_eq!((shipped(&report), report.results[1].detail.share_of_copy), (Some("honest.cpu"), None));
}

#[test]
fn a_crash_costs_that_variant_alone() {
    let report = bench(&[("crash.cpu", "ms = 1.0; crashes_on = 70"), ("fine.cpu", "ms = 1.0")]);
    assert_eq!((report.races[0].skipped[0].why.as_str(), report.results.len()), ("it crashed", 1));
    assert_eq!(shipped(&report), Some("fine.cpu"));
}

#[test]
fn a_race_ends_with_its_last_variant() {
    let scripts = Scripts::new(&[("crash.cpu", "ms = 1.0; crashes_on = 70")]);
    let start = NOW.get();
    let report = scripts.bench(&Options { seconds: Some(60.0), ..Options::default() }, &mut |_, _| true);
    assert_eq!((report.races[0].skipped[0].why.as_str(), report.races[0].stop), ("it crashed", None));
    assert!(NOW.get() - start < 1000.0, "its controls went on for {} ms", NOW.get() - start);
}

#[test]
fn a_sweep_keeps_to_the_version_that_it_began_with_and_may_be_over_a_parameter_called_size() {
    let scripts = Scripts::new(&[("a.cpu", "ms = 1.0")]);
    let sweeps = ["size=2,3", "run.size=16x8,8x8"].map(|sweep| sweep.parse().unwrap()).into();
    let report =
        scripts.bench(&Options { sweeps, seconds: Some(0.05), ..Options::default() }, &mut |_, _| {
            scripts.save("a.cpu", "ms = 5.0");
            true
        });
    let settings: Vec<_> = report.races.iter().map(|race| (race.params.count("size"), race.width)).collect();
    assert_eq!(settings, [(2, 16), (3, 16), (2, 8), (3, 8)]);
    assert_eq!(report.races[1].heading(), format!("{} at 16×8, size 3", scripts.experiment.name));
    for result in &report.results {
        assert_eq!((result.kernel_ms.median, &result.detail.hash), (1.0, &hash_of(b"ms = 1.0")));
    }
}

#[test]
fn tune_checks_its_winner_unless_it_is_cancelled() {
    let scripts = Scripts::new(&[("a.cpu", "ms = 3.0; tune = [2.0, 1.0, 4.0]")]);
    let tuning = scripts.tune(&mut |_, _| true);
    assert!(tuning.winner.unwrap().ends_with("a.cpu@MS=1"));
    assert_eq!(shipped(&tuning.report), Some("a.cpu@MS=1"));

    let mut cancelled_at = None;
    let tuning = scripts.tune(&mut |_, status| {
        cancelled_at = cancelled_at.or(status.starts_with("checking").then(|| NOW.get()));
        cancelled_at.is_none()
    });

    assert_eq!((tuning.is_cancelled, &tuning.winner, shipped(&tuning.report)), (true, &None, None));
    assert_eq!(cancelled_at, Some(NOW.get()), "no kernel ran after it");
}

#[test]
fn passes_have_their_own_times_and_leave_the_kernels_alone() {
    for clock in ["; device_share = 1.0", ""] {
        let [whole, split] = ["", "; passes = [1.5, 2.5, 0.5]"].map(|passes| {
            bench(&[("a.gpu", &format!("ms = 4.0; latency_ms = 0.25{clock}{passes}"))]).results.remove(0)
        });
        assert_eq!(whole.kernel_ms.median, split.kernel_ms.median);
        let times: Vec<_> = split.detail.passes.iter().map(|pass| pass.kernel_ms.median).collect();
        assert_eq!(times, [1.5, 2.5, 0.5]);
    }
}

/// With the seconds that it took.
fn explain(name: &str, script: &str) -> (Explanation, f64) {
    let mut scripts = Scripts::new(&[(name, script)]);
    scripts.setup.size = "640x480".parse().ok();
    let start = NOW.get();
    let found = scripts.explain();
    (found, (NOW.get() - start) / 1e3)
}

#[test]
fn an_explanations_time_is_that_of_its_size() {
    for pixel_ms in [1e-4, 2e-2] {
        let (found, _) = explain("a.cpu", &format!("pixel_ms = {pixel_ms}"));
        let wanted = pixel_ms * (found.width * found.height) as f64;
        assert!((found.kernel_ms.unwrap().median / wanted - 1.0).abs() < 0.01, "{pixel_ms}");
    }
}

#[test]
fn an_explanation_names_the_scripted_limit_within_twenty_seconds() {
    let scripts = [
        ("a.cpu", "ms = 30.0", Limit::Launch),
        ("a.cpu", "pixel_ms = 1e-4", Limit::Arithmetic),
        // Six seconds a call.
        ("a.cpu", "pixel_ms = 2e-2", Limit::Arithmetic),
        ("a.gpu", "pixel_ms = 1e-4; upload_ms = 200.0; device_share = 1.0", Limit::Transfer),
        ("a.cpu", "ms = 3000.0", Limit::Unclear),
    ];
    for (name, script, limit) in scripts {
        let (found, seconds) = explain(name, script);
        assert!(found.limit == limit && seconds < 20.0, "{script}: {seconds} s, {found:#?}");
    }
}

/// Saves a folder of flat pictures, each with its width and its level, and makes it the source.
fn on_a_folder(scripts: &mut Scripts, pictures: &[(u32, u8)]) {
    for (index, &(width, level)) in pictures.iter().enumerate() {
        let path = std::path::PathBuf::from(scripts.save(&format!("{index}.png"), ""));
        image::GrayImage::from_pixel(width, 8, [level].into()).save(&path).unwrap();
        scripts.setup.source = crate::source::Source::Path(path.with_file_name("%d.png"));
    }
    scripts.setup.size = None;
}

#[test]
fn the_time_of_a_data_set_is_its_mean_and_a_winner_that_changes_with_the_size_is_said() {
    let mut scripts = Scripts::new(&[("flat.cpu", "ms = 2.0"), ("grows.cpu", "ms = 0.5; pixel_ms = 0.002")]);
    let widths = (0..30).map(|index| (if index == 11 { 256 } else { 32 }, 9));
    on_a_folder(&mut scripts, &Vec::from_iter(widths));
    let report = scripts.bench(&Options::default(), &mut |_, _| true);
    let mean = 0.5 + 0.002 * (29.0 * 256.0 + 2048.0) / 30.0;
    assert!(
        (report.results[1].kernel_ms.median / mean - 1.0).abs() < 1e-6,
        "{:?}",
        report.results[1].kernel_ms
    );
    let sentence = &report.races[0].answer.sentence;
    assert_eq!(shipped(&report), Some("grows.cpu"));
    assert!(
        sentence.contains("the winner changes with the size: on 11.png (256×8), flat.cpu is 2.30× faster"),
        "{sentence}"
    );
}

#[test]
fn a_frame_whose_content_changes_the_winner_is_found_and_timed() {
    let mut scripts =
        Scripts::new(&[("flat.cpu", "ms = 2.0"), ("search.cpu", "ms = 1.0; search = [0.1, 6.0]")]);
    on_a_folder(&mut scripts, &Vec::from_iter((0..40).map(|index| (32, if index == 14 { 0 } else { 200 }))));
    let sentence = &scripts.bench(&Options::default(), &mut |_, _| true).races[0].answer.sentence;
    assert!(
        sentence.contains("the winner changes with the content: on 14.png, flat.cpu is 3.00× faster"),
        "{sentence}"
    );
}
