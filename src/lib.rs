//! Races CPU and GPU variants of image kernels, and shows what each costs in time and accuracy.
//!
//! To race a kernel written in Rust, register it and hand over to [`main`]. Your program then has
//! the window and every command, with your variant among the others.
//!
//! ```no_run
//! use kernelscope::{Cpu, Fidelity, Job, Outputs, Registry, Result, Variant};
//!
//! fn zip_rows(job: &Job, _: &Cpu, outputs: &mut Outputs) -> Result<()> {
//!     let image = job.plane::<u8>("image")?;
//!     let background = job.plane::<f32>("background")?;
//!     let threshold: f32 = job.params().get("threshold")?;
//!     let fill: [u8; 4] = job.params().get("fill")?;
//!     for (y, row) in outputs.values_mut::<u8>("masked")?.chunks_mut(4 * job.width()).enumerate() {
//!         for ((out, pixel), &p) in row.chunks_mut(4).zip(image.row(y).chunks(4)).zip(background.row(y)) {
//!             out.copy_from_slice(if p < threshold { pixel } else { &fill });
//!         }
//!     }
//!     Ok(())
//! }
//!
//! fn main() -> Result<std::process::ExitCode> {
//!     let mut registry = Registry::built_in();
//!     registry.add_variant("mask", Variant::cpu("zip-rows", Fidelity::Exact, zip_rows))?;
//!     Ok(kernelscope::main(registry))
//! }
//! ```
//!
//! The default features are `window`, `camera` and `model`. Without them every command still runs on
//! files and scenes, and the crate builds much sooner.
//!
//! What this page lists stays compatible. The hidden modules serve the tests and do not.

mod advice;
mod cli;
mod doctor;
mod error;
mod files;
mod git;
mod memory;
mod probe;
mod process;
mod project;
mod scratch;
mod setup;

pub mod service;

#[doc(hidden)]
pub mod compare;
#[doc(hidden)]
pub mod cpu;
#[doc(hidden)]
pub mod data;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod experiments;
#[cfg(feature = "window")]
#[doc(hidden)]
pub mod live;
#[doc(hidden)]
pub mod mailbox;
#[doc(hidden)]
pub mod measure;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod scene;
#[doc(hidden)]
pub mod segment;
#[doc(hidden)]
pub mod source;
#[doc(hidden)]
pub mod threads;
#[cfg(feature = "window")]
#[doc(hidden)]
pub mod ui;
#[doc(hidden)]
pub mod variant;
#[doc(hidden)]
pub mod view;

#[doc(inline)]
pub use {
    cli::main,
    compare::Fidelity,
    cpu::Cpu,
    data::{DType, Element, FromParam, Job, OutputMut, Outputs, Params, Plane},
    error::{Error, Result},
    experiments::Registry,
    half::f16,
    runtime::rust::Kernel,
    variant::Variant,
};

/// Property tests that try the same inputs on every run.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
