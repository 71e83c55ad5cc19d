//! Feeds libFuzzer's inputs to the parser that `FUZZ_TARGET` names. Run it with `scripts/fuzz`.
#![no_main]

mod targets;

use std::sync::LazyLock;

static TARGET: LazyLock<targets::Target> = LazyLock::new(|| {
    // A library's panic is fine where the product turns it into an error. One of ours never is.
    std::panic::set_hook(Box::new(|panic| {
        if panic.location().is_some_and(|place| std::path::Path::new(place.file()).is_relative()) {
            eprintln!("{panic}");
            std::process::abort();
        }
    }));
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    targets::ALL.into_iter().find(|(known, _)| *known == name).expect("FUZZ_TARGET names a target").1
});
static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes, FOLDER.path()).unwrap_or(()));
