//! What a variant's passes are called in its results.

use std::path::Path;

/// From each pass's file and entry point. The file names a pass whose entry point does not set it
/// apart, and one that is repeated is numbered.
pub fn pass_names(passes: &[(&str, &str)]) -> Vec<String> {
    let name = |(index, &(file, entry)): (usize, &(&str, &str))| {
        let is_shared = passes.iter().any(|other| other.1 == entry && other.0 != file);
        let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
        let name = match passes.iter().any(|other| other.0 == file && other.1 != entry) {
            _ if !is_shared => entry.into(),
            true => format!("{stem}:{entry}"),
            false => stem.into(),
        };
        match passes[..index].iter().filter(|&&earlier| earlier == (file, entry)).count() {
            0 => name,
            earlier => format!("{name} #{}", earlier + 1),
        }
    };
    passes.iter().enumerate().map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_passes_have_one_name() {
        let passes =
            [("a/blur.wgsl", "main"), ("a/grade.wgsl", "main"), ("a/blur.wgsl", "main"), ("k.cl", "sum")];
        assert_eq!(pass_names(&passes), ["blur", "grade", "blur #2", "sum"]);
    }
}
