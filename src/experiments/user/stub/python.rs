//! A stub in Python, with NumPy.

use super::{Outline, SUMMARY, Slot, indented};
use crate::data::DType;

pub fn script(job: &Outline) -> String {
    let arrays = job.inputs.iter().chain(job.outputs.iter().filter(|output| !output.is_list));
    let names =
        arrays.clone().map(|slot| &slot.variable[..]).chain(job.params.iter().map(|(name, _)| &name[..]));
    let about = indented(1, arrays.map(|slot| format!("# {}: {}", slot.variable, slot.about())));
    let body = indented(1, job.outputs.iter().flat_map(|output| lines(job.source_of(output), output)));
    format!(
        "\"\"\"{SUMMARY}\"\"\"\n\nimport numpy as np\n\n\ndef run({}):\n{about}{body}",
        names.collect::<Vec<_>>().join(", ")
    )
}

fn lines(source: Option<&Slot>, output: &Slot) -> Vec<String> {
    let to = &output.variable;
    if output.is_list {
        let dtype = if output.dtype == DType::U32 { "uint32" } else { "int32" };
        return vec![format!("return np.zeros({:?}, np.{dtype})", [&[0], &output.shape[1..]].concat())];
    }
    let Some(source @ Slot { variable: from, .. }) = source else { return vec![format!("{to}[...] = 0")] };
    let mut lines = vec![format!("pixels = {from}")];
    if source.shape[..2] != output.shape[..2] {
        let nearest = |axis: usize| {
            format!("np.arange({to}.shape[{axis}]) * {from}.shape[{axis}] // {to}.shape[{axis}]")
        };
        lines = vec![
            format!("rows = {}", nearest(0)),
            format!("columns = {}", nearest(1)),
            format!("pixels = {from}[rows][:, columns]"),
        ];
    }
    if let Some([white, own_white]) = output.scale_from(source) {
        let scaled = format!("pixels.astype(np.float32) * ({white} / {own_white})");
        lines.push(if white > 1 {
            format!("pixels = np.rint({scaled}).clip(0, {white})")
        } else {
            format!("pixels = {scaled}")
        });
    }
    let taken: Vec<_> = (0..output.channels()).filter_map(|channel| source.channel_for(channel)).collect();
    if source.channels() == output.channels() {
        lines.push(format!("{to}[...] = pixels"));
    } else {
        lines.push(format!(
            "np.atleast_3d({to})[..., :{}] = np.atleast_3d(pixels)[..., {taken:?}]",
            taken.len()
        ));
    }
    if taken.len() < output.channels() {
        lines.push(format!("{to}[..., 3] = {}", output.white()));
    }
    lines
}
