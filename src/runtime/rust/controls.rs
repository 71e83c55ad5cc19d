//! Fixed jobs that run beside CPU variants: copies and multiply-adds as their ceilings, and a gauge
//! of how fast the processor was at the time.

use std::sync::Arc;

use super::code;
use crate::cpu::{self, CopyMethod, Cpu, Isa, with_isa};
use crate::data::{Job, Outputs};
use crate::runtime::{CHAINS, Ceiling, Code};

/// Each gauge's name, and whether it is threaded: another process may have taken just one of the cores.
pub const GAUGES: [(&str, bool); 2] = [("arithmetic", false), ("arithmetic-threads", true)];

/// Reads the job's own inputs and writes its own outputs, since a read costs less than a write.
pub fn ceiling(want: &Outputs, threaded: bool) -> Ceiling {
    let rows: Vec<usize> = want.arrays.values().map(|array| array.rows()).collect();
    let copy = |method: CopyMethod| {
        let rows = rows.clone();
        code(move |job: &Job, cpu: &Cpu, outputs: &mut Outputs| {
            let inputs: Vec<&[u8]> = job.inputs.values().map(|array| array.bytes()).collect();
            let outputs = outputs.arrays.values_mut().zip(&rows).map(|(array, &rows)| {
                let array = Arc::make_mut(array);
                array.set_rows(rows);
                array.bytes_mut()
            });
            cpu::copy(cpu, method, &inputs, outputs.collect());
            Ok(())
        })
    };
    // Waking other threads can cost a small job more than they save it.
    let threads = [false].into_iter().chain(threaded.then_some(true));
    Ceiling {
        name: if threaded { "copy-threads" } else { "copy" },
        candidates: threads
            .flat_map(|threaded| CopyMethod::ALL.map(|method| (copy(method), threaded)))
            .collect(),
        task: None,
    }
}

/// In the widest vectors that the processor has.
pub fn arithmetic() -> Arc<dyn Code> {
    code(|job: &Job, cpu: &Cpu, outputs: &mut Outputs| {
        let rounds = job.params.count("rounds");
        cpu.bands(outputs.values_mut("sums")?, 16, |_, sums| match cpu.isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(simd) if let Some(wider) = simd.wider() => wider.enable(
                #[inline(always)]
                || multiply_and_add::<16, true>(sums, rounds),
            ),
            Isa::Portable => multiply_and_add::<4, false>(sums, rounds),
            #[allow(unreachable_patterns, reason = "some processors have no other")]
            isa => with_isa!(isa, multiply_and_add::<8, true>(sums, rounds)),
        });
        Ok(())
    })
}

#[inline(always)]
fn multiply_and_add<const LANES: usize, const FUSED: bool>(sums: &mut [f32], rounds: usize) {
    for sums in sums.as_chunks_mut::<LANES>().0 {
        let mut chains = std::hint::black_box([[0.25f32; LANES]; CHAINS]);
        for _ in 0..rounds {
            for chain in &mut chains {
                for value in chain {
                    *value = if FUSED { value.mul_add(*value, -0.5) } else { *value * *value - 0.5 };
                }
            }
        }
        *sums = std::hint::black_box(chains)[0];
    }
}

/// Independent chains keep the core's ports busy, so a sibling thread slows this as it does a kernel.
pub fn gauge() -> Arc<dyn Code> {
    code(|_: &Job, cpu: &Cpu, _: &mut Outputs| {
        cpu.bands(&mut vec![[1u32, 2, 3, 4, 5, 6, 7, 8]; 4 * cpu.threads], 1, |_, band| {
            for chains in band {
                *chains = (0..12_500).fold(*chains, |chains, step| {
                    chains.map(|value| cpu::opaque((value ^ step).rotate_left(5).wrapping_add(value)))
                });
            }
        });
        Ok(())
    })
}
