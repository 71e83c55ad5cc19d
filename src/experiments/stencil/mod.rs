//! `stencil`: bound buffer or indexed access?

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
pub mod bound;
mod definition;
mod indexed;
mod narrow;
#[cfg(target_arch = "aarch64")]
mod neon;
mod reference;
mod simd;
mod taps;
mod vectors;
mod wide;

use crate::compare::Fidelity;
use crate::data::{DType, ParamSpec};
use crate::variant::{Experiment, InputSpec, Question, REFERENCE, Variant};

const MAX_RADIUS: usize = 8;
const MAX_TAPS: usize = 2 * MAX_RADIUS + 1;

pub fn experiment() -> Experiment {
    Experiment {
        title: "Bound buffer or indexed access?".into(),
        about: "Sums the square of pixels round each one, as a box blur does.".into(),
        inputs: vec![InputSpec::image("image", &[DType::F32], 1)],
        params: vec![
            ParamSpec::integer(
                "radius",
                1..=MAX_RADIUS as i64,
                1,
                "The window is 2·radius + 1 pixels a side.",
            ),
            ParamSpec::integer("row_padding", 0..=64, 0, "Unused elements after each row of the input."),
        ],
        views: ["Sum"].map(String::from).into(),
        strictest: Fidelity::Rounding,
        race: ["cpu-indexed", "cpu-bound"].map(String::from).into(),
        questions: questions(),
        common: shader_text!("stencil", "common"),
        ..Experiment::new("stencil", variants(), definition::Stencil)
    }
}

#[rustfmt::skip]
fn variants() -> Vec<Variant> {
    vec![
        cpu!(REFERENCE, Exact, reference::run, ["reference.rs"], "The definition, summed in f64."),
        cpu!("cpu-bound", Rounding, bound::run, ["bound.rs", "taps.rs"], "A flat slice; the window's rows are located once per row."),
        cpu!("cpu-indexed", Rounding, indexed::typed, ["indexed.rs", "taps.rs"], "A typed accessor call per tap, through a pointer that the compiler cannot see into."),
        cpu!("cpu-indexed-untyped", Rounding, indexed::untyped, ["indexed.rs", "taps.rs"], "The same opaque call, which looks up the element size too."),
        cpu!("cpu-indexed-inlined", Rounding, indexed::inlined, ["indexed.rs", "taps.rs"], "The typed accessor, free to be inlined and hoisted."),
        cpu!("cpu-assumed-stride", Flawed, bound::assuming_stride, ["bound.rs", "taps.rs"], "Takes the width for the stride: right without padding, sheared with it."),
        cpu!("cpu-simd", Rounding, simd::run, ["narrow.rs", "wide.rs", "avx2.rs", "avx512.rs", "neon.rs"], "Column sums, then shifts between registers. Wide windows share partial sums."),
        cpu!("cpu-threads", Rounding, simd::run, ["narrow.rs", "wide.rs", "avx2.rs", "avx512.rs", "neon.rs"], "cpu-simd on every core.").threaded(),
        gpu!("stencil", "gpu-buffer"),
        gpu!("stencil", "gpu-texture"),
        gpu!("stencil", "gpu-tiled"),
        gpu!("stencil", "gpu-sliding"),
        gpu!("stencil", "gpu-vec4"),
    ]
}

fn questions() -> Vec<Question> {
    vec![
        Question {
            text: "Is a bound pointer faster than an accessor call?",
            folklore: "In RenderScript, Android's old kernel language, one programmer found a pointer 1.82× faster than a call for each pixel.",
            expected: Some(1.82),
            variants: &["cpu-indexed", "cpu-bound"],
            lines: &[
                "let accessor = black_box(element_f32\naccessor(&image, x, y)",
                "|y| &image.data[y * image.stride..]",
            ],
            is_highlight: true,
            ..Question::BLANK
        },
        Question {
            text: "What if the pointer forgets that rows are padded?",
            folklore: "It is right wherever rows follow each other without a gap. With two unused values after each row, the picture shears.",
            variants: &["cpu-bound", "cpu-assumed-stride"],
            set: &[("row_padding", "2")],
            is_highlight: true,
            ..Question::BLANK
        },
    ]
}
