//! The experiments that `new` starts from. They are the folders of `examples/`.

use std::path::Path;

use crate::error::{Error, Result, invalid};
use crate::files;
use crate::runtime::native;

pub struct Template {
    pub name: &'static str,
    pub about: &'static str,
    files: &'static [(&'static str, &'static str)],
}

macro_rules! template {
    ($name:literal, $about:literal, [$($file:literal),+]) => {
        Template {
            name: $name,
            about: $about,
            files: &[$(($file, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/", $name, "/", $file)))),+],
        }
    };
}

pub const TEMPLATES: [Template; 10] = [
    template!(
        "blur",
        "A Gaussian blur: direct, separable or through the sampler",
        ["experiment.toml", "direct.wgsl", "separable.wgsl", "linear-sampling.wgsl"]
    ),
    template!(
        "downscale",
        "Colour at a fraction of its size: Lanczos, box or bilinear",
        ["experiment.toml", "lanczos.wgsl", "lanczos-pass.wgsl", "box.wgsl", "bilinear.wgsl"]
    ),
    template!(
        "histogram",
        "A histogram: global atomics, workgroups or subgroups",
        ["experiment.toml", "global.wgsl", "workgroup.wgsl", "subgroup.wgsl"]
    ),
    template!(
        "tonemap",
        "An HDR tone mapper: f32, f16 or a look-up table",
        ["experiment.toml", "f32.wgsl", "f16.wgsl", "table.wgsl"]
    ),
    template!(
        "demosaic",
        "A Bayer demosaic against ground truth",
        ["experiment.toml", "mosaic.wgsl", "demosaic.wgsl"]
    ),
    template!(
        "chain",
        "Three filters in a row against one fused shader",
        ["experiment.toml", "blur.wgsl", "sharpen.wgsl", "grade.wgsl", "fused.wgsl"]
    ),
    template!(
        "denoise",
        "A temporal denoiser: f32 or f16 history",
        ["experiment.toml", "f32.wgsl", "f16.wgsl"]
    ),
    template!("nv12", "NV12 to RGB on a clip's own planes", ["experiment.toml", "convert.wgsl"]),
    template!(
        "raster",
        "Fragment or compute: one filter, drawn or dispatched",
        ["experiment.toml", "sharpen.wgsl"]
    ),
    template!(
        "upscale",
        "Upscalers against ground truth",
        ["experiment.toml", "shrink.wgsl", "enlarge.wgsl"]
    ),
];

/// Writes a working experiment into `folder`.
pub fn create(folder: &Path, template: &str) -> Result<()> {
    let found = TEMPLATES.iter().find(|known| known.name == template);
    let found =
        found.ok_or_else(|| Error::unknown("template", template, TEMPLATES.map(|known| known.name)))?;
    let contents = found.files.iter().copied().chain([("kernelscope.h", native::HEADER)]);
    write_all(folder, &contents.map(|(name, text)| (name.into(), text.into())).collect::<Vec<_>>())
}

/// Overwrites nothing, and writes nothing if it would have to.
pub(super) fn write_all(folder: &Path, contents: &[(String, Vec<u8>)]) -> Result<()> {
    if let Some(taken) =
        contents.iter().map(|(name, _)| folder.join(name)).find(|path| path.symlink_metadata().is_ok())
    {
        return Err(invalid!("{} already exists; choose another folder", taken.display()));
    }
    files::create_folder(folder)?;
    contents.iter().try_for_each(|(name, bytes)| files::write_new(&folder.join(name), bytes))
}
