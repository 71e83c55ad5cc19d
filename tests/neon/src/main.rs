//! Holds the NEON kernels to their promises on the conformance cases.
// Only the CPU side of the included modules is used.
#![allow(dead_code, unused_imports)]

#[path = "../../../src/compare/mod.rs"]
mod compare;
#[path = "../../../src/cpu/mod.rs"]
mod cpu;
#[path = "../../../src/data/mod.rs"]
mod data;
#[path = "../../../src/error.rs"]
mod error;
#[path = "../../../src/experiments/mod.rs"]
mod experiments;
#[path = "../../../src/files.rs"]
mod files;
#[path = "../../../src/gpu/mod.rs"]
mod gpu;
#[path = "../../../src/measure/mod.rs"]
mod measure;
#[path = "../../../src/variant/mod.rs"]
mod variant;
#[path = "../../../src/view/mod.rs"]
mod view;

use std::process::ExitCode;
use std::sync::Arc;

use cpu::{Cpu, Isa};
use error::{Error, Result, contain, failed};
use experiments::Registry;
use variant::{Case, CpuRunner, Experiment, Implementation, REFERENCE, Runner, Variant};

/// The variants that use intrinsics.
const TUNED: [&str; 4] = ["cpu-simd", "cpu-threads", "cpu-pruned", "cpu-diamond"];
const SEED: u64 = 0;
const THREADS: usize = 3;

fn runner(variant: &Variant, isa: Isa) -> Result<CpuRunner> {
    let Implementation::Rust(make) = &variant.implementation else {
        return Err(failed!("{} is not written in Rust", variant.name));
    };
    let threads = if variant.threaded { THREADS } else { 1 };
    Ok(CpuRunner { kernel: make(), cpu: Cpu { isa, threads }, pool: Arc::new(cpu::thread_pool(threads)?) })
}

/// Prints a line for each tuned variant, and returns whether all kept their promises.
fn check(experiment: &Experiment, isa: Isa) -> Result<bool> {
    let mut reference = runner(experiment.variant(REFERENCE)?, Isa::Portable)?;
    let tuned = experiment.variants.iter().filter(|variant| TUNED.contains(&variant.name()));
    let lanes = tuned.map(|variant| Ok((variant, runner(variant, isa)?, None)));
    let mut lanes = lanes.collect::<Result<Vec<_>>>()?;
    let cases = experiment.definition.cases(SEED);
    let count = cases.len();
    assert!(count > 0 && !lanes.is_empty(), "{} has nothing to check", experiment.name);

    for Case { label, job } in cases {
        let task = experiment.task(job)?;
        let (want, _) = reference.run(&task)?;
        for (variant, runner, failure) in lanes.iter_mut().filter(|(.., failure)| failure.is_none()) {
            *failure = contain("it", || runner.run(&task))
                .and_then(|(got, _)| experiment.compare(&task, &got, &want, experiment.promise(variant)))
                .map_or_else(|cause| Some(cause.to_string()), |accuracy| accuracy.violation)
                .map(|how| format!("FAILED: on {label}, {how}"));
        }
    }
    for (variant, _, failure) in &lanes {
        let finding = failure.clone().unwrap_or_else(|| format!("ok, {count} cases"));
        println!("{:12} {:12} {finding}", experiment.name, variant.name);
    }
    Ok(lanes.iter().all(|(.., failure)| failure.is_none()))
}

fn main() -> Result<ExitCode> {
    let isa = Isa::detect();
    assert_eq!(isa.name(), "NEON");
    let mut passed = true;
    for experiment in Registry::built_in().experiments() {
        passed &= check(experiment, isa)?;
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
