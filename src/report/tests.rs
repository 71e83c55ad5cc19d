//! What is said of a race agrees with itself, wherever it is said.

use proptest::prelude::*;

use super::row::{Row, full_bar, rows};
use crate::compare::Accuracy;
use crate::engine::results::rank;
use crate::engine::results::{Measurement, Pass};
use crate::engine::verdict;
use crate::measure::{Summary, Verdict};
use crate::report::{sentence, tables};

fn race(times: [f64; 2], change: impl Fn(&mut [Measurement; 2])) -> [Measurement; 2] {
    let mut results = [("a", times[0]), ("b", times[1])].map(|(name, time)| {
        let samples = Summary::of((0..8).map(|round| time + f64::from(round * round % 5) / 50.0).collect());
        let mut result =
            Measurement { kernel_ms: samples.clone(), total_ms: samples, ..Measurement::default() };
        result.accuracy.passed = true;
        result.detail.label = name.into();
        result
    });
    change(&mut results);
    rank(&mut results);
    results
}

/// The table, the live banner and the benchmark's answer.
fn printed(results: &[Measurement]) -> [String; 3] {
    let rows = rows(results);
    let answer = verdict::answer(results, Default::default());
    [tables::results(&rows).markdown(), sentence::live(&rows, 1, false).unwrap().text, format!("{answer:?}")]
}

#[test]
fn a_slower_variant_has_one_figure_and_one_interval_everywhere() {
    let results = race([1.0, 66.0], |_| ());
    let standing = rows(&results)[1].standing(false).text;
    let (figure, interval) = standing.split_once(" slower ").unwrap();
    assert_eq!(figure, "64.7×");
    for (text, side) in printed(&results).into_iter().zip(["slower", "faster", "faster"]) {
        assert!(text.contains(&format!("{figure} {side}")) && text.contains(interval), "{text}");
    }
}

#[test]
fn a_variant_that_fails_is_called_faster_nowhere() {
    for wrong in [0, 1] {
        let results = race([66.0, 1.0], |results| results[wrong].accuracy.violate(|| "it is off".into()));
        for text in printed(&results) {
            assert!(!text.contains("faster") && !text.contains("slower"), "{text}");
            assert!(text.contains("not ranked") || text.contains("it is off"), "{text}");
        }
    }
}

#[test]
fn a_bar_is_as_long_as_the_time_beside_it() {
    let time = |milliseconds| Summary::of(vec![milliseconds]);
    // Overlapped transfers make a round trip shorter than its phases, and a busy machine longer.
    for (round_trip, expected) in [(5.0, [0.5, 2.0, 2.5]), (14.0, [2.0, 2.0, 10.0])] {
        let mut result =
            Measurement { kernel_ms: time(2.0), total_ms: time(round_trip), ..Measurement::default() };
        [result.detail.upload_ms, result.detail.readback_ms] = [Some(time(1.0)), Some(time(5.0))];
        let lengths = |with_transfers| -> Vec<f64> {
            rows([&result])[0].segments(with_transfers).iter().map(|part| part.milliseconds).collect()
        };
        assert!(
            lengths(true).iter().zip(expected).all(|(length, expected)| (length - expected).abs() < 1e-9)
        );
        assert_eq!(lengths(false), [2.0]);
    }
}

#[test]
fn a_column_has_one_unit() {
    let kernels = |times: [f64; 2]| {
        let results = race(times, |_| ());
        rows(&results).iter().map(Row::kernel).collect::<Vec<_>>()
    };
    assert_eq!(kernels([0.01, 2000.0]), ["0.0300 ms", "2000 ms"]);
    assert_eq!(kernels([0.01, 0.02]), ["30.0 µs", "40.0 µs"]);
}

#[test]
fn a_wrong_variants_sentence_says_by_how_much() {
    let results = race([2.0, 1.0], |[_, wrong]| {
        wrong.accuracy = Accuracy { max_error: 0.5, differing: 30, compared: 100, ..Accuracy::default() };
        wrong.detail.tolerance = Some(1e-5);
    });
    assert_eq!(
        printed(&results)[1],
        "b is wrong, and not ranked: it is off by up to 0.500, and 30% of its values differ."
    );
}

#[test]
fn an_error_that_was_not_measured_is_never_zero() {
    let results = race([2.0, 1.0], |results| results[1].accuracy = Accuracy::not_measured());
    let [table, banner, _] = printed(&results);
    assert!(table.lines().last().unwrap().ends_with("| not measured |"), "{table}");
    assert!(!banner.contains("same output"), "{banner}");
}

#[test]
fn an_error_has_its_unit() {
    let said = |max_error, peak| Accuracy { max_error, peak, ..Accuracy::default() }.largest_in_words();
    assert_eq!(said(1.0, Some(255.0)), "1 level of 255");
    assert_eq!(said(0.5, Some(1023.0)), "0.500 levels of 1023");
    assert_eq!(said(0.25, Some(1.0)), "0.250 on a scale of 1");
    assert_eq!(said(7.0, None), "7");
    let of_output = |max_error, peak, psnr| Accuracy {
        max_error,
        peak: Some(peak),
        psnr: Some(psnr),
        ..Accuracy::default()
    };
    assert_eq!(of_output(3.0, 255.0, 50.0).or_worse(Some(of_output(0.5, 1.0, 20.0))).largest_in_words(), "3");
}

#[test]
fn a_software_adapters_bar_leaves_the_others_their_length() {
    let results = race([2.0, 500.0], |results| results[1].detail.software_adapter = true);
    assert!(rows(&results)[0].time(true) / full_bar(&rows(&results), true) > 0.6);
}

/// A variant on a busy machine: its samples scatter, and only some rounds may have had transfers.
fn noisy_result() -> impl Strategy<Value = Measurement> {
    let samples = || prop::collection::vec(0.05..200.0, 5..14);
    let transfers = prop::option::of((0.01..50.0, 0.01..50.0, samples()));
    (samples(), transfers, prop::collection::vec(0.01..90.0, 0..4), 1..6usize).prop_map(
        |(kernel, transfers, passes, trips)| {
            let one = |time| Summary::of(vec![time]);
            let kernel_ms = Summary::of(kernel.clone());
            let total_ms = Summary { samples: kernel[..trips].into(), ..kernel_ms.clone() };
            let mut result = Measurement { kernel_ms, total_ms, ..Measurement::default() };
            if let Some((upload, readback, waits)) = transfers {
                (result.detail.upload_ms, result.detail.readback_ms) =
                    (Some(one(upload)), Some(one(readback)));
                result.total_ms =
                    Summary::of(waits.iter().map(|wait| result.kernel_ms.median + wait).collect());
            }
            result.detail.passes =
                passes.into_iter().map(|time| Pass { name: "pass".into(), kernel_ms: one(time) }).collect();
            result.accuracy.passed = true;
            result
        },
    )
}

fn is_near(one: f64, other: f64) -> bool {
    (one / other - 1.0).abs() < 1e-9
}

proptest! {
    #![proptest_config(crate::seeded_cases(96))]
    #[test]
    fn a_ratio_is_the_quotient_of_the_times_beside_it_and_parts_add_up(
        mut results in prop::collection::vec(noisy_result(), 2..4),
    ) {
        rank(&mut results);
        let rows = rows(&results);
        for (row, round_trip) in rows.iter().flat_map(|row| [(row, false), (row, true)]) {
            let segments = row.segments(round_trip);
            let length = |least_strength: f32| -> f64 {
                segments.iter().filter(|part| part.strength >= least_strength).map(|part| part.milliseconds).sum()
            };
            prop_assert!(is_near(length(0.0), row.time(round_trip)) && is_near(length(1.0), row.time(false)));
            for other in rows.iter().filter(|other| !std::ptr::eq(other.result, row.result)) {
                let ratio = row.versus(other, round_trip).unwrap();
                prop_assert!(is_near(ratio.speedup, other.time(round_trip) / row.time(round_trip)));
                prop_assert!(ratio.low <= ratio.speedup && ratio.speedup <= ratio.high);
                prop_assert_ne!(ratio.verdict, if ratio.speedup < 1.0 { Verdict::Faster } else { Verdict::Slower });
            }
        }
    }
}
