//! The live race, on scripted kernels.

use std::sync::Arc;

use super::{LiveRace, Snapshot, Wishes};
use crate::engine::options::Options;
use crate::engine::results::Report;
use crate::engine::scripted::{Scripts, engine, on_every_device, require_near};
use crate::engine::state::Engine;
use crate::runtime::scripted::NOW;
use crate::scene::{self, Scene};

const FRAME_MS: f64 = 1e3 / 30.0;

struct Race {
    scripts: Scripts,
    engine: Engine,
    live: LiveRace,
}

impl Race {
    fn new(scripts: &[(&str, &str)]) -> Self {
        Self::of(Scripts::new(scripts))
    }

    fn of(scripts: Scripts) -> Self {
        let mut engine = engine();
        let mut live = LiveRace::new(&mut engine, Arc::clone(&scripts.experiment));
        live.line_up(&mut engine, &scripts.setup.variants, true);
        Self { scripts, engine, live }
    }

    fn round(&mut self, index: usize, is_thorough: bool) -> Snapshot {
        let frame = Scene::new(scene::DEFAULT, self.scripts.setup.size.unwrap()).unwrap().frame(index);
        let task = self.scripts.experiment.task_for(&frame, &Default::default(), &[]).unwrap();
        self.live
            .round(&mut self.engine, &Arc::new(frame), task, Wishes { is_thorough, ..Wishes::default() })
            .unwrap()
    }

    /// The last of some rounds, after a look at the files.
    fn rounds(&mut self, count: usize) -> Snapshot {
        self.live.reload(&mut self.engine);
        (0..count).map(|index| self.round(index, false)).reduce(|_, later| later).unwrap()
    }

    /// The same, with the devices idle until each frame is due, and with figures that are up to date.
    fn at_30_frames_a_second(&mut self, count: usize) -> Snapshot {
        let rounds = (1..=count).map(|index| {
            let due = NOW.get() + FRAME_MS;
            let snapshot = self.round(index, index == count);
            NOW.set(NOW.get().max(due));
            snapshot
        });
        rounds.reduce(|_, later| later).unwrap()
    }

    fn benchmark(&self) -> Report {
        self.scripts.bench(&Options::default(), &mut |_, _| true)
    }
}

#[test]
fn live_figures_are_a_benchmarks() {
    let mut race = Race::new(&[
        ("a.cpu", "ms = 4.0; offset = 0.005"),
        ("b.gpu", "ms = 1.0; upload_ms = 2.0; device_share = 0.01"),
    ]);
    for (live, benchmarked) in race.rounds(6).results.iter().zip(race.benchmark().results) {
        assert_eq!(live.kernel_ms.median, benchmarked.kernel_ms.median);
        assert_eq!(live.total_ms.median, benchmarked.total_ms.median);
        assert_eq!(live.versus_baseline, benchmarked.versus_baseline);
        assert_eq!((live.accuracy.passed, live.detail.wall_clock), (true, benchmarked.detail.wall_clock));
    }
}

#[test]
fn a_pause_that_recurs_shows_in_the_live_figures() {
    // Quick kernels have untimed calls, among which a pause can hide. The last is too slow for any.
    for (ms, period, pause_ms) in [(1.0, 5, 20.0), (4.0, 6, 60.0), (25.0, 6, 300.0)] {
        let mut race = Race::new(&[("a.cpu", &format!("ms = {ms:?}; pause = [{period}, {pause_ms:?}]"))]);
        assert_eq!(
            race.at_30_frames_a_second(48).results[0].kernel_ms.median,
            ms + pause_ms / f64::from(period)
        );
    }
}

#[test]
fn pauses_are_looked_for_soon_beside_a_slow_rival_and_before_a_paused_frame_rests() {
    let pausing = ("a.cpu", "ms = 1.0; pause = [5, 20.0]");
    assert_eq!(Race::new(&[pausing, ("slow.cpu", "ms = 1000.0")]).rounds(4).results[0].kernel_ms.median, 5.0);
    assert!(Race::new(&[pausing]).rounds(8).is_unsettled);
}

#[test]
fn a_time_that_no_copy_could_match_is_not_ranked_live_either() {
    let results = Race::new(&[("honest.cpu", "ms = 0.4"), ("too-good.cpu", "ms = 0.01")]).rounds(3).results;
    assert!(results[0].is_ranked() && results[1].why_unranked().unwrap().contains("cannot be true"));
}

#[test]
fn nobody_is_judged_by_a_constant_reference() {
    let mut race = Race::new(&[("a.cpu", "ms = 1.0")]);
    race.scripts.save("truth.cpu", "ms = 1.0; wrong_from = 0");
    let result = race.rounds(2).results[0].clone();
    assert!(!result.fails() && result.why_unranked().unwrap().contains("the reference is constant"));
}

#[test]
fn a_benchmark_lapses_with_the_code_that_it_describes() {
    for (file, edit) in
        [("a.cpu", "ms = 1.0; offset = 0.5"), ("a.cpu", "typo"), ("truth.cpu", "offset = 0.5")]
    {
        let mut race = Race::new(&[("a.cpu", "ms = 1.0")]);
        let report = race.benchmark();
        assert!(race.rounds(1).is_described_by(&report));
        race.scripts.save(file, edit);
        assert!(!race.rounds(1).is_described_by(&report), "{file}: {edit}");
    }
}

#[test]
fn an_unticked_reference_is_watched_and_outlives_a_typo() {
    let mut race = Race::new(&[("a.cpu", "ms = 1.0; offset = 0.5")]);
    assert!(race.rounds(1).results[0].fails());
    race.scripts.save("truth.cpu", "offset = 0.5");
    assert!(!race.rounds(1).results[0].fails());
    race.scripts.save("truth.cpu", "ofset = 0.25 # a typo");
    let snapshot = race.rounds(2);
    assert!(snapshot.reference.stale.unwrap().contains("ofset"));
    assert_eq!((snapshot.frame.index, snapshot.results[0].accuracy.max_error), (1, 0.0));
}

fn gain(snapshot: &Snapshot) -> Option<f64> {
    snapshot.variants[0].versus_previous.as_ref().map(|versus| versus.ratio.speedup)
}

#[test]
fn a_mended_version_races_the_last_good_one_whatever_came_between() {
    let mut race = Race::new(&[("a.cpu", "ms = 8.0")]);
    race.rounds(3);
    for (bad, mended) in [("ms = 1.0; offset = 0.5", "ms = 4.00"), ("a typo", "ms = 2.000")] {
        race.scripts.save("a.cpu", bad);
        race.rounds(40);
        race.scripts.save("a.cpu", mended);
        assert!(race.rounds(2).is_unsettled);
        let snapshot = race.rounds(40);
        assert_eq!((gain(&snapshot), snapshot.is_unsettled), (Some(2.0), false), "after {bad}");
    }
}

#[test]
fn an_edit_of_the_reference_is_compared_with_its_last_version() {
    let mut race = Race::new(&[("a.cpu", "ms = 1.0"), ("wrong.cpu", "ms = 1.0; offset = 0.25")]);
    assert!(race.rounds(2).reference.edit.is_none());
    race.scripts.save("truth.cpu", "offset = 0.5");
    let Snapshot { reference, results, .. } = race.rounds(2);
    let change = reference.edit.unwrap().accuracy;
    assert!(!change.passed && (change.max_error - 0.5).abs() < 1e-6);
    let standing: Vec<_> =
        results.iter().map(|result| (result.fails(), result.detail.predates_the_reference)).collect();
    assert_eq!(standing, [(true, true), (true, false)]);
}

#[test]
fn a_new_version_is_timed_against_the_last_and_a_broken_one_is_stale() {
    let mut race = Race::new(&[("a.cpu", "ms = 4.0")]);
    race.rounds(3);
    race.scripts.save("a.cpu", "ms = 2.00");
    let snapshot = race.rounds(9);
    assert_eq!((snapshot.results[0].kernel_ms.p99, gain(&snapshot)), (2.0, Some(2.0)));
    race.scripts.save("a.cpu", "ms =");
    let result = &race.rounds(1).results[0];
    assert_eq!((result.detail.stale, result.kernel_ms.median), (true, 2.0));
}

#[test]
fn a_kernel_that_keeps_results_or_goes_wrong_later_is_not_ranked() {
    let mut race =
        Race::new(&[("keeps.cpu", "ms = 1.0; seen_ms = 0.1"), ("later.cpu", "ms = 5.0; wrong_from = 40")]);
    let ranked =
        |snapshot: Snapshot| snapshot.results.iter().map(|result| result.is_ranked()).collect::<Vec<_>>();
    assert_eq!(ranked(race.rounds(5)), [false, true]);
    assert_eq!(ranked(race.rounds(35)), [false, false]);
}

#[test]
fn on_every_device_a_true_2x_reads_as_2x_and_only_a_kernel_that_keeps_results_is_condemned() {
    on_every_device(|device| {
        let kernels = [("a", "ms = 0.6"), ("b", "ms = 0.3"), ("keeps", "ms = 0.9; seen_ms = 0.01")];
        let mut race = Race::of(device.scripts(&kernels.map(|(stem, script)| (stem, script.into()))));
        let results = race.at_30_frames_a_second(60).results;
        let ranked: Vec<_> = results.iter().map(|result| result.is_ranked()).collect();
        if ranked != [true, true, false] {
            return Err(format!("{ranked:?} are ranked"));
        }
        require_near("the speed-up", results[1].versus_baseline.unwrap().speedup, 2.0)?;
        require_near("the time", results[1].kernel_ms.median, 0.3)
    });
}

#[test]
fn a_device_that_is_slow_to_time_still_leaves_most_frames_their_pace() {
    let script = "ms = 0.3; latency_ms = 0.26; ramp = [3.6, 20.0]; cooling_ms = 10.0";
    let mut race = Race::new(&[("a.gpu", script), ("b.gpu", script)]);
    // The first rounds are all timed, and the search for pauses follows them.
    race.at_30_frames_a_second(30);
    let start = NOW.get();
    race.at_30_frames_a_second(100);
    let each_ms = (NOW.get() - start) / 100.0;
    assert!(each_ms < 1.4 * FRAME_MS, "{each_ms}");
}

#[test]
fn the_search_for_pauses_does_not_put_the_next_timed_rounds_off() {
    let mut race = Race::new(&[("a.cpu", "ms = 0.6"), ("b.cpu", "ms = 0.3")]);
    assert!(race.at_30_frames_a_second(40).results[0].kernel_ms.samples.len() > 30);
}

#[test]
fn a_race_that_drops_frames_spends_less_on_timing() {
    let timed_rounds = |step: usize| {
        let mut race = Race::new(&[("a.cpu", "ms = 5.0")]);
        race.rounds(20);
        (20..120)
            .filter(|index| {
                race.round(index * step, false).variants[0].ran.as_ref().unwrap().kernel_ms.is_some()
            })
            .count()
    };
    let [keeping_up, behind] = [1, 2].map(timed_rounds);
    assert!(behind >= 10 && keeping_up > 2 * behind, "{keeping_up} and {behind}");
}
