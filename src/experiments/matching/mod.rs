//! `match`: how to return a list of unknown length?

#[cfg(target_arch = "x86_64")]
mod avx2;
mod definition;
mod lists;
#[cfg(target_arch = "aarch64")]
mod neon;
mod overflow;
mod points;
mod reference;
mod sets;
mod simd;
mod tally;

use crate::data::{DType, Needs, ParamSpec};
use crate::variant::{Axis, Experiment, InputSpec, Question, REFERENCE, Variant};

/// The most points in a set.
const POINTS: usize = 60;
/// The pairs that the original question had room for in a set.
const FIXED_SLOTS: usize = 120;

pub fn experiment() -> Experiment {
    let points = |name| {
        InputSpec::new(name, &[DType::U32], &[Axis::Named("sets"), Axis::Fixed(POINTS), Axis::Fixed(2)])
    };
    let counts = |name| InputSpec::new(name, &[DType::U32], &[Axis::Named("sets")]);
    Experiment {
        title: "How to return a list of unknown length?".into(),
        about: "Lists the pairs of like points in each tile of two frames.".into(),
        inputs: vec![points("probe"), points("candidate"), counts("probe_count"), counts("candidate_count")],
        needs: Needs::WITH_PREVIOUS,
        params: vec![
            ParamSpec::integer(
                "angle_tolerance",
                0..=128,
                1,
                "How far two angles may differ, on a circle of 256.",
            ),
            ParamSpec::integer("magnitude_tolerance", 0..=65_535, 16, "How far two magnitudes may differ."),
            ParamSpec::integer("tile", 16..=256, 64, "The side of the tile that makes one set, in pixels."),
            ParamSpec::integer(
                "slots",
                1..=POINTS as i64,
                2,
                "For the overflow variants only: the matches that a probe holds before it overflows.",
            ),
            ParamSpec::integer("compare_cost", 0..=64, 0, "Rounds of extra arithmetic in each comparison."),
        ],
        views: ["Pairs", "Count"].map(String::from).into(),
        race: ["cpu-push", "cpu-two-pass", "cpu-overflow"].map(String::from).into(),
        questions: questions(),
        common: shader_text!("match", "common"),
        ..Experiment::new("match", variants(), definition::Matching::default())
    }
}

#[rustfmt::skip]
fn variants() -> Vec<Variant> {
    vec![
        cpu!(REFERENCE, Exact, reference::run, ["reference.rs"], "The definition, in wide integers."),
        cpu!("cpu-fixed-slots", Flawed, lists::fixed_slots, ["lists.rs", "sets.rs"], "120 slots a set and a count. What does not fit is lost."),
        cpu!("cpu-push", Exact, lists::push, ["lists.rs", "sets.rs"], "A vector that grows from nothing."),
        cpu!("cpu-two-pass", Exact, lists::two_pass, ["lists.rs", "sets.rs"], "Count, prefix sum, and compare again to write."),
        cpu!("cpu-overflow", Exact, overflow::Overflow::default(), ["overflow.rs", "sets.rs"], "A few slots a probe, an atomic overflow buffer, then a merge."),
        cpu!("cpu-simd", Exact, simd::Masks::default(), ["simd.rs", "avx2.rs", "neon.rs"], "Vector compares give a bit mask a probe; the masks are then expanded."),
        cpu!("cpu-threads", Exact, simd::Masks::default(), ["simd.rs", "avx2.rs", "neon.rs"], "cpu-simd on every core.").threaded(),
        gpu!("match", "gpu-fixed-slots"),
        gpu!("match", "gpu-two-pass"),
        gpu!("match", "gpu-overflow"),
        gpu!("match", "gpu-atomic"),
        gpu!("match", "gpu-workgroup"),
    ]
}

fn questions() -> Vec<Question> {
    vec![
        Question {
            text: "Count first and write after, or just use an atomic?",
            folklore: "An atomic add gives each pair its place at once, but atomics were slow on early GPUs. Counting first compares twice.",
            variants: &["gpu-two-pass", "gpu-atomic"],
            lines: &["found += u32(is_match\nput_pair(row", "put_pair(atomicAdd"],
            ..Question::BLANK
        },
        Question {
            text: "Is room for 120 pairs a tile enough?",
            folklore: "It is, until someone loosens a tolerance. Then pairs vanish without an error.",
            variants: &["cpu-push", "cpu-fixed-slots"],
            set: &[("angle_tolerance", "6"), ("magnitude_tolerance", "60")],
            is_highlight: true,
            is_side_by_side: true,
            ..Question::BLANK
        },
    ]
}
