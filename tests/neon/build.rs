//! The included modules look for their shaders and templates under the main crate's folder.

fn main() {
    // Checkouts share a target folder, and without this cargo would take one's build for another's.
    println!("cargo:rerun-if-env-changed=KERNELSCOPE_ROOT");
    let root = std::env::var("KERNELSCOPE_ROOT").expect("build this with scripts/test-neon");
    println!("cargo:rustc-env=CARGO_MANIFEST_DIR={root}");
}
