//! `mask`: branch, select, SIMD or GPU?

#[cfg(target_arch = "x86_64")]
mod avx2;
mod definition;
#[cfg(target_arch = "aarch64")]
mod neon;
mod original;
mod reference;
mod scalar;
mod simd;

use crate::data::{DType, ParamKind, ParamSpec, Value};
use crate::variant::{Experiment, InputSpec, Question, REFERENCE, Variant};

pub fn experiment() -> Experiment {
    Experiment {
        title: "Branch, select, SIMD or GPU?".into(),
        about: "Keeps the subject, and fills the background with one colour.".into(),
        inputs: vec![
            InputSpec::image("image", &[DType::U8], 4),
            InputSpec::image("background", &[DType::F32], 1),
        ],
        params: vec![
            ParamSpec::real(
                "threshold",
                0.0..=1.0,
                0.1,
                "A pixel is kept where its background probability is below this.",
            ),
            ParamSpec::new(
                "fill",
                ParamKind::Colour,
                Value::Text("ff00ffff".into()),
                "The colour of the rest, as RRGGBBAA.",
            ),
            ParamSpec::choice(
                "mask",
                &["auto", "model", "scene", "random"],
                "auto",
                "Where the mask comes from; auto takes a scene's own, else the model's.",
            ),
            ParamSpec::real(
                "coherence",
                0.0..=1.0,
                1.0,
                "The share of the mask left in place; the rest is shuffled.",
            ),
        ],
        views: ["Masked", "Mask"].map(String::from).into(),
        race: ["cpu-branchy", "cpu-branchless", "cpu-simd", "gpu-vec4"].map(String::from).into(),
        questions: questions(),
        common: shader_text!("mask", "common"),
        ..Experiment::new("mask", variants(), definition::Masking)
    }
}

#[rustfmt::skip]
fn variants() -> Vec<Variant> {
    vec![
        cpu!(REFERENCE, Exact, reference::run, ["reference.rs"], "The definition."),
        cpu!("cpu-original", Flawed, original::run, ["original.rs"], "As first written: a fresh array, a byte cursor and an f64 test that is off by one float. A barrier keeps its branch."),
        cpu!("cpu-branchy", Exact, scalar::branchy, ["scalar.rs"], "An f32 compare and a real branch, kept by an empty asm barrier in one arm."),
        cpu!("cpu-branchless", Exact, scalar::branchless, ["scalar.rs"], "A conditional move, kept scalar by an empty asm barrier."),
        cpu!("cpu-autovec", Exact, scalar::autovec, ["scalar.rs"], "The select without the barrier, left to the vectoriser."),
        cpu!("cpu-simd", Exact, simd::run, ["simd.rs", "avx2.rs", "neon.rs"], "Compare and blend; the image is not read where all of a cache line is filled."),
        cpu!("cpu-threads", Exact, simd::run, ["simd.rs", "avx2.rs", "neon.rs"], "cpu-simd on every core.").threaded(),
        gpu!("mask", "gpu-branch"),
        gpu!("mask", "gpu-select"),
        gpu!("mask", "gpu-vec4"),
    ]
}

fn questions() -> Vec<Question> {
    vec![
        Question {
            text: "Does the branch matter once the mask is ragged?",
            folklore: "Choose without a branch, people say: the processor cannot guess a ragged mask, and each wrong guess stalls it.",
            expected: Some(1.1),
            variants: &["cpu-branchy", "cpu-branchless"],
            set: &[("coherence", "0.3")],
            lines: &["if keep { opaque(pixel) }", "select_unpredictable(keep, opaque(pixel)"],
            is_highlight: true,
            ..Question::BLANK
        },
        Question {
            text: "How much does SIMD gain over a scalar select?",
            folklore: "An AVX2 vector holds eight pixels, so the estimate was 8×.",
            expected: Some(8.0),
            variants: &["cpu-branchless", "cpu-simd"],
            lines: &[
                "select_unpredictable(keep, opaque(pixel)",
                "let keep = _mm256_cmp_ps\n_mm256_blendv_ps",
            ],
            is_highlight: true,
            ..Question::BLANK
        },
        Question {
            text: "Is the GPU worth the trip for a mask?",
            folklore: "For so light a job, sending the frame there and back is said to cost more than the kernel.",
            variants: &["cpu-threads", "gpu-vec4"],
            round_trip: true,
            lines: &["_mm256_blendv_ps", "blended = select("],
            is_highlight: true,
            ..Question::BLANK
        },
    ]
}
