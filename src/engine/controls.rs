//! Fixed jobs that run beside the variants: copies as their ceilings, and arithmetic as a gauge
//! of how fast the processor was at the time.

use std::collections::BTreeMap;

use super::Lane;
use crate::compare::Fidelity;
use crate::cpu::{self, Cpu};
use crate::data::{Array, DType, Job, OutputSpec, Outputs, Params, Size, Task};
use crate::error::Result;
use crate::gpu::Shader;
use crate::variant::{Backend, Entrant, Variant};

const ARITHMETIC: &str = "arithmetic";
const THREADED_ARITHMETIC: &str = "arithmetic-threads";
/// On one thread, and on all: another process may have taken just one of the cores.
pub const GAUGES: [&str; 2] = [ARITHMETIC, THREADED_ARITHMETIC];
pub const GPU_COPY: &str = "gpu-copy";
const COPY: &str = "copy";
const THREADED_COPY: &str = "copy-threads";

/// The copy on the same device and threads.
pub fn ceiling_for(variant: &Variant) -> &'static str {
    match variant.backend() {
        Backend::Gpu => GPU_COPY,
        Backend::Cpu if variant.threaded => THREADED_COPY,
        Backend::Cpu => COPY,
    }
}

/// A copy that moves as many bytes as the job: half of them in, and half out.
pub fn copy_task(bytes_moved: usize) -> Task {
    let quads = (bytes_moved / 32).max(1);
    let job = Job::new(Size { width: 1, height: 1 }, &Params::default())
        .with("original", Array::of_words(&[quads, 16], 0x0123_4567));
    Task {
        job,
        outputs: vec![OutputSpec::new("duplicate", DType::U8, &[quads, 16])],
        constants: BTreeMap::from([("quads".into(), quads as f64)]),
    }
}

pub fn lane(name: &str) -> Lane {
    let variant = match name {
        GPU_COPY => {
            let text = include_str!("../../shaders/engine/copy.wgsl");
            Variant::wgsl(name, text.into(), Shader::built_in(name, text, ""), Fidelity::Exact)
        }
        ARITHMETIC => Variant::cpu(name, Fidelity::Exact, arithmetic),
        THREADED_ARITHMETIC => Variant::cpu(name, Fidelity::Exact, arithmetic).threaded(),
        THREADED_COPY => Variant::cpu(name, Fidelity::Exact, copy).threaded(),
        _ => Variant::cpu(name, Fidelity::Exact, copy),
    };
    let mut entrant = Entrant::plain(variant);
    // The ceiling is the device's, not wgpu's.
    entrant.shader_options.unchecked = true;
    Lane::new(entrant)
}

fn copy(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    cpu::copy(cpu, job.input("original")?.bytes(), outputs.values_mut("duplicate")?);
    Ok(())
}

/// Independent chains keep the core's ports busy, so a sibling thread slows this as it does a kernel.
fn arithmetic(_: &Job, cpu: &Cpu, _: &mut Outputs) -> Result<()> {
    cpu.bands(&mut vec![[1u32, 2, 3, 4, 5, 6, 7, 8]; 4 * cpu.threads], 1, |_, band| {
        for chains in band {
            *chains = (0..12_500).fold(*chains, |chains, step| {
                chains.map(|value| cpu::opaque((value ^ step).rotate_left(5).wrapping_add(value)))
            });
        }
    });
    Ok(())
}
