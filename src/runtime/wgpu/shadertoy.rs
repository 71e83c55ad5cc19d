//! Shadertoy's `mainImage` as a fragment shader, and the values and pictures that it expects.

use super::glslang::Unit;
use super::program::{Program, sides_of};
use super::source::Language;
use crate::data::Task;
use crate::error::Result;

const BEFORE: &str = include_str!("../../../shaders/engine/shadertoy.glsl");
const AFTER: &str =
    "void main() { ks_colour = vec4(0.0, 0.0, 0.0, 1.0); mainImage(ks_colour, ks_FragCoord.xy); }";
const CHANNELS: usize = 4;
/// `iTime` goes by the frame's number, so that every variant sees the same time.
const FRAME_RATE: f64 = 30.0;

pub fn unit(text: &str) -> Unit {
    let text = format!("{BEFORE}{}\n{AFTER}\n", text.replace("gl_FragCoord", "ks_FragCoord"));
    Unit::glsl(text, true)
}

/// Gives each of its passes whatever the manifest has not.
pub fn provide(program: &mut Program, task: &Task) -> Result<()> {
    let images = task.job.inputs_in_order().into_iter().filter(|(_, array)| array.shape().len() > 1);
    let images: Vec<_> = images.map(|(name, _)| name).take(CHANNELS).collect();
    let Program { stages, scratch, .. } = program;
    let resolution = |name: Option<&String>| match name {
        Some(name) => sides_of(name, task, scratch).map(|[width, height]| [width, height, 1.0]),
        None => Ok([0.0; 3]),
    };
    for stage in stages.iter_mut().filter(|stage| stage.shader.source.language == Language::Shadertoy) {
        let pass = &mut stage.pass;
        let mut channels = Vec::new();
        for index in 0..CHANNELS {
            let channel = format!("iChannel{index}");
            if let Some(&image) = images.get(index) {
                pass.bind.entry(channel.clone()).or_insert(image.clone());
            }
            channels.extend(resolution(pass.bind.get(&channel))?);
        }
        let target = pass.bind.get("target").or(task.outputs.first().map(|output| &output.name));
        let (frame, time) = (task.job.frame as f64, task.job.frame as f64 / FRAME_RATE);
        let values: [(&str, &[f64]); 9] = [
            ("iResolution", &resolution(target)?),
            ("iChannelResolution", &channels),
            ("iFrame", &[frame]),
            ("iTime", &[time]),
            ("iChannelTime", &[time; CHANNELS]),
            ("iTimeDelta", &[1.0 / FRAME_RATE]),
            ("iFrameRate", &[FRAME_RATE]),
            ("iMouse", &[0.0]),
            ("iDate", &[0.0]),
        ];
        for (name, numbers) in values.into_iter().filter(|(name, _)| !task.constants.contains_key(*name)) {
            pass.set.entry(name.into()).or_insert(numbers.iter().map(ToString::to_string).collect());
        }
    }
    Ok(())
}
