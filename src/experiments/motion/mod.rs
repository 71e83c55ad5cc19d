//! `motion`: scatter or one thread per output, one pass or two?

#[cfg(target_arch = "x86_64")]
mod avx2;
mod block;
mod bounds;
#[cfg(target_arch = "x86_64")]
mod bounds_avx2;
mod definition;
mod diamond;
mod elimination;
#[cfg(target_arch = "x86_64")]
mod exhaustive_avx2;
#[cfg(target_arch = "x86_64")]
mod exhaustive_avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod places;
mod pruned;
mod reference;
mod scalar;
mod simd;
mod sums;
#[cfg(target_arch = "x86_64")]
mod tiles_avx512;
mod views;
mod window;

use crate::data::{DType, Needs, ParamSpec};
use crate::variant::{Experiment, InputSpec, Question, REFERENCE, Variant};

const MAX_RANGE: i32 = 32;

pub fn experiment() -> Experiment {
    Experiment {
        title: "Scatter or in place, one pass or two?".into(),
        about: "Finds where each block of the frame was in the one before.".into(),
        inputs: vec![
            InputSpec::image("current", &[DType::U8], 1),
            InputSpec::image("previous", &[DType::U8], 1),
        ],
        needs: Needs::WITH_PREVIOUS,
        params: vec![
            ParamSpec::choice("block", &["8", "16"], "16", "The side of a block, in pixels."),
            ParamSpec::integer(
                "range",
                1..=MAX_RANGE.into(),
                16,
                "How far a block is searched for, each way.",
            ),
        ],
        views: views::NAMES.map(String::from).into(),
        race: ["gpu-scatter", "gpu-in-place", "gpu-two-pass", "gpu-per-block"].map(String::from).into(),
        questions: questions(),
        common: shader_text!("motion", "common"),
        ..Experiment::new("motion", variants(), definition::Motion)
    }
}

#[rustfmt::skip]
fn variants() -> Vec<Variant> {
    vec![
        cpu!(REFERENCE, Exact, reference::run, ["reference.rs"], "The definition, in wide integers."),
        cpu!("cpu-scalar", Exact, scalar::integers, ["scalar.rs", "block.rs"], "Plain loops, kept scalar by an empty asm barrier."),
        cpu!("cpu-f64", Exact, scalar::doubles, ["scalar.rs", "block.rs"], "The same loops with the sum in f64."),
        cpu!("cpu-wrapping", Flawed, scalar::wrapping, ["scalar.rs", "block.rs"], "Subtracts bytes without widening, so one level darker counts as 255."),
        cpu!("cpu-simd", Exact, simd::run, ["simd.rs", "exhaustive_avx2.rs", "exhaustive_avx512.rs", "neon.rs"], "Exhaustive, with the SAD instructions."),
        cpu!("cpu-pruned", Exact, pruned::run, ["pruned.rs", "elimination.rs", "sums.rs", "bounds_avx2.rs", "avx2.rs", "exhaustive_avx2.rs", "exhaustive_avx512.rs", "tiles_avx512.rs", "neon.rs"], "Skips every vector that sums of 8×8 cells prove cannot win."),
        cpu!("cpu-threads", Exact, pruned::run, ["pruned.rs", "elimination.rs", "sums.rs", "bounds_avx2.rs", "avx2.rs", "exhaustive_avx2.rs", "exhaustive_avx512.rs", "tiles_avx512.rs", "neon.rs"], "cpu-pruned on every core.").threaded(),
        cpu!("cpu-diamond", Approximate, diamond::run, ["diamond.rs"], "Walks downhill from the zero vector. Its SAD is true, and no worse than that vector's."),
        gpu!("motion", "gpu-scatter"),
        gpu!("motion", "gpu-in-place"),
        gpu!("motion", "gpu-per-block"),
        gpu!("motion", "gpu-two-pass"),
        gpu!("motion", "gpu-cooperative"),
        gpu!("motion", "gpu-pruned"),
    ]
}

fn questions() -> Vec<Question> {
    vec![
        Question {
            text: "Is writing in place faster than scattering?",
            folklore: "In Brook+, AMD's early GPU language, a thread wrote fastest to its own position, and slowly anywhere else.",
            expected: Some(1.1),
            variants: &["gpu-scatter", "gpu-in-place"],
            lines: &["store(pixel / block", "frame[pixel.y * params.width"],
            ..Question::BLANK
        },
        Question {
            text: "Launch a thread per pixel, or per block?",
            folklore: "With a thread for each pixel of a 16×16 block, 255 of 256 have nothing to do.",
            expected: Some(1.1),
            variants: &["gpu-scatter", "gpu-per-block"],
            lines: &["if all(pixel % block\nstore(pixel / block", "store(at, search"],
            ..Question::BLANK
        },
        Question {
            text: "Two outputs: two passes or one?",
            folklore: "Each block gives a vector and a cost. One pass searches once for both, so it should be twice as fast.",
            expected: Some(2.0),
            variants: &["gpu-two-pass", "gpu-per-block"],
            lines: &["vectors[at.y\nsad[at.y", "store(at, search"],
            ..Question::BLANK
        },
        Question {
            text: "What if the bytes are subtracted unsigned?",
            folklore: "3 − 4 becomes 255, so the search flees from anything brighter. Red arrows differ from the reference's.",
            variants: &["cpu-simd", "cpu-wrapping"],
            is_highlight: true,
            ..Question::BLANK
        },
    ]
}
