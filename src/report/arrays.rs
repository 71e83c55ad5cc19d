//! A job's arrays as files.

use std::path::Path;
use std::sync::Arc;

use crate::data::{Array, npy};
use crate::error::Result;
use crate::files;

/// Writes each array as `.npy`, and the PNG as `view.png`. Nothing is written if that would change a file that
/// has been read.
pub fn save<'a>(
    folder: &Path,
    arrays: impl IntoIterator<Item = (&'a String, &'a Arc<Array>)>,
    view: Vec<u8>,
) -> Result<()> {
    let mut contents = vec![(folder.join("view.png"), view)];
    for (name, array) in arrays {
        let path = folder.join(format!("{name}.npy"));
        // An input that was read from this very path need not be written again.
        let is_saved = files::require_unread(&path).is_err()
            && npy::read(&path).is_ok_and(|stored| stored.is_same_as(array));
        if !is_saved {
            contents.push((path, npy::encode(array)?));
        }
    }
    contents.iter().try_for_each(|(path, _)| files::require_unread(path))?;
    files::create_folder(folder)?;
    contents.iter().try_for_each(|(path, bytes)| files::write(path, bytes))
}
