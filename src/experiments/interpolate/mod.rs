//! `interpolate`: texture unit or FMA?

#[cfg(target_arch = "x86_64")]
mod avx2;
mod bounds;
mod definition;
pub mod fixed_point;
mod fma;
#[cfg(target_arch = "aarch64")]
mod neon;
mod reference;
mod simd;
mod warp;
mod zones;

use crate::compare::Fidelity;
use crate::data::{DType, ParamSpec};
use crate::variant::{Experiment, InputSpec, Question, REFERENCE, Variant};

pub fn experiment() -> Experiment {
    let shift = |name, help| ParamSpec::real(name, -65_536.0..=65_536.0, 0.0, help).usually(-200.0..=200.0);
    Experiment {
        title: "Texture unit or FMA?".into(),
        about: "Rotates and zooms the frame, blending the four nearest pixels.".into(),
        inputs: vec![InputSpec::image("image", &[DType::U8, DType::U16], 1)],
        params: vec![
            ParamSpec::choice(
                "depth",
                &["auto", "8", "16"],
                "auto",
                "Bits a texel; auto takes the source's.",
            ),
            ParamSpec::real("zoom", 0.25..=4096.0, 1.7, "Magnification about the centre."),
            ParamSpec::real("angle", -36_000.0..=36_000.0, 12.0, "Rotation in degrees.")
                .usually(-180.0..=180.0),
            shift("shift_x", "Moves the sampled point right, in pixels."),
            shift("shift_y", "Moves the sampled point down, in pixels."),
        ],
        views: ["Warped"].map(String::from).into(),
        strictest: Fidelity::Rounding,
        race: ["gpu-sampler", "gpu-gather-fma"].map(String::from).into(),
        questions: questions(),
        common: shader_text!("interpolate", "common"),
        ..Experiment::new("interpolate", variants(), definition::Interpolate)
    }
}

#[rustfmt::skip]
fn variants() -> Vec<Variant> {
    vec![
        cpu!(REFERENCE, Exact, reference::run, ["reference.rs"], "The definition, in f64."),
        cpu!("cpu-fma", Rounding, fma::run, ["fma.rs", "warp.rs"], "One pixel at a time, in f32 with fused multiply-add."),
        cpu!("cpu-fixed-point", Approximate, fixed_point::run, ["fixed_point.rs"], "A model of NVIDIA's texture unit: 8-bit fractions and a 16-bit result.").bound("fixed-point"),
        cpu!("cpu-simd", Rounding, simd::run, ["simd.rs", "avx2.rs", "neon.rs"], "Eight pixels at a time, by byte shuffles where they read a small window."),
        cpu!("cpu-threads", Rounding, simd::run, ["simd.rs", "avx2.rs", "neon.rs"], "cpu-simd on every core.").threaded(),
        gpu!("interpolate", "gpu-sampler"),
        gpu!("interpolate", "gpu-sampler-float"),
        gpu!("interpolate", "gpu-gather-fma"),
        gpu!("interpolate", "gpu-buffer-fma"),
        gpu!("interpolate", "gpu-sampler-vec4"),
        gpu!("interpolate", "gpu-gather-vec4"),
    ]
}

fn questions() -> Vec<Question> {
    vec![
        Question {
            text: "Does exact interpolation cost more than the texture unit's?",
            folklore: "A GPU's sampler blends with few bits. Fetching the four pixels and blending them by multiply-add is said to cost no more.",
            expected: Some(1.0),
            variants: &["gpu-sampler", "gpu-gather-fma"],
            lines: &["return textureSampleLevel", "let texels = vec4f(textureGather\nreturn blend"],
            is_highlight: true,
            ..Question::BLANK
        },
        Question {
            text: "What does a texture unit do to a 16-bit image?",
            folklore: "An NVIDIA card gave nothing between two pixels one level apart, so a ramp became stairs. A model of it runs here, on a ramp.",
            variants: &["cpu-fixed-point", "cpu-fma"],
            set: &[("zoom", "64")],
            scene: Some("ramp"),
            normalise: true,
            is_highlight: true,
            ..Question::BLANK
        },
    ]
}
