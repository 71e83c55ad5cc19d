//! A job from nothing but what goes in and what comes out.

use std::path::Path;

use super::stub::{self, Language};
use super::{MANIFEST, define, gallery};
use crate::compare::Fidelity;
use crate::cpu::Cpu;
use crate::data::{DType, Job, Outputs, PixelKind};
use crate::error::Result;
use crate::variant::Variant;

/// The name of its first kernel.
const FIRST: &str = "plain";

/// The output's size beside the input's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resizing {
    Same,
    Half,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blank {
    pub input: PixelKind,
    /// The frame before is an input too.
    pub has_previous: bool,
    pub output: PixelKind,
    pub resizing: Resizing,
    /// Of its first kernel, which is its reference.
    pub language: Language,
}

impl Default for Blank {
    fn default() -> Self {
        let colour = PixelKind { dtype: DType::U8, channels: 3 };
        Self {
            input: colour,
            has_previous: false,
            output: colour,
            resizing: Resizing::Same,
            language: Language::Wgsl,
        }
    }
}

impl Blank {
    /// Writes the manifest and a kernel that runs into `folder`.
    pub fn create(self, folder: &Path) -> Result<()> {
        let manifest = self.manifest();
        // The kernel is written for the job, so something must hold its place while the job is read.
        let stand_in =
            Variant::cpu(&self.file_name(), Fidelity::Exact, |_: &Job, _: &Cpu, _: &mut Outputs| Ok(()));
        let kernel = stub::text(&define(FIRST, &manifest, vec![stand_in])?, self.language)?;
        gallery::write_all(folder, &[(self.file_name(), kernel.into()), (MANIFEST.into(), manifest.into())])
    }

    /// Of its first kernel.
    pub fn file_name(self) -> String {
        format!("{FIRST}.{}", self.language.extension())
    }

    fn manifest(self) -> String {
        let Self { input, output, .. } = self;
        let frame = format!("{}{input}", if input.channels == 1 { "luma-" } else { "" });
        let previous =
            if self.has_previous { format!("before = \"previous-{frame}\"\n") } else { String::new() };
        let shape = match self.resizing {
            Resizing::Same => "",
            Resizing::Half => r#", shape = ["height / 2", "width / 2"]"#,
            Resizing::Double => r#", shape = ["2 * height", "2 * width"]"#,
        };
        let tolerance = if output.dtype.is_float() { "1e-4" } else { "1" };
        let file = self.file_name();
        format!(
            r#"format = 1
# The variant that the others must agree with.
reference = "{FIRST}"

[inputs]
image = "{frame}"
{previous}
[outputs]
# A variant may be this far from the reference at any value.
result = {{ type = "{output}"{shape}, tolerance = {tolerance} }}

# Each is a slider, and reaches the kernels by its name.
[params]
strength = {{ default = 1.0, min = 0.0, max = 2.0 }}

# To allow one a larger error, add a line such as: accept = {{ psnr = 40 }}
[variants.{FIRST}]
file = "{file}"
"#
        )
    }
}
