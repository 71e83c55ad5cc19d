//! A job's arrays as files.

use std::path::Path;

use crate::data::{Job, Outputs, npy};
use crate::error::Result;
use crate::files;
use crate::view::{self, View};

/// Writes every input and output as `.npy`, and the view as `view.png`.
pub fn save(folder: &Path, job: &Job, outputs: &Outputs, view: &View) -> Result<()> {
    files::create_folder(folder)?;
    for (name, array) in job.all_inputs().chain(&outputs.arrays) {
        files::write(&folder.join(format!("{name}.npy")), &npy::encode(array)?)?;
    }
    files::write(&folder.join("view.png"), &view::render(view).to_png()?)
}
