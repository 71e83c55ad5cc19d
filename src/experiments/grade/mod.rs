//! The race that the window first opens on: a colour grade, worked out or looked up. It is a job like a user's,
//! whose kernels are part of the program.

mod formula;
mod table;

use self::table::Table;
use super::{built_in_shader, user};
use crate::error::Result;
use crate::variant::Experiment;

pub const NAME: &str = "grade";

const MANIFEST: &str = r#"
format = 1
title = "Formula or look-up table?"
about = "Grades the colours: cool shadows, warm highlights and a soft shoulder."
reference = "formula"
inputs.photo = "rgba-u8"
# Another processor's or a GPU's power function can tip a level.
outputs.graded = { type = "rgba-u8", tolerance = 1 }
params.saturation = { default = 1.3, min = 0.0, max = 2.0, help = "1 leaves it as it is." }
variants.formula = {}
variants.table-blended = { accept = { psnr = 30 } }
variants.table-nearest = { accept = { psnr = 20 } }
"#;

#[rustfmt::skip]
pub fn experiment() -> Result<Experiment> {
    let kernels = vec![
        cpu!("formula", Rounding, formula::run, ["formula.rs"], "Works out every pixel."),
        cpu!("table-blended", Approximate, Table::<true>::default(), ["table.rs"], "Blends four entries of a table."),
        cpu!("table-nearest", Approximate, Table::<false>::default(), ["table.rs"], "Takes a table's nearest entry."),
        built_in_shader("gpu-formula", shader_text!("grade", "gpu-formula"), ""),
    ];
    user::define(NAME, MANIFEST, kernels)
}
