//! What a variant's passes are called in its results.

use std::path::Path;

/// Names the passes, which are given as a file and an entry point each. A pass is named after its entry
/// point, unless another file has one of that name: the file's name is then used. Repeats are numbered.
pub fn pass_names(passes: &[(&str, &str)]) -> Vec<String> {
    let name = |(index, &(file, entry)): (usize, &(&str, &str))| {
        let is_shared = passes.iter().any(|other| other.1 == entry && other.0 != file);
        let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
        let has_siblings = passes.iter().any(|other| other.0 == file && other.1 != entry);
        let name = match (is_shared, has_siblings) {
            (false, _) => entry.into(),
            (true, false) => stem.into(),
            (true, true) => format!("{stem}:{entry}"),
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
