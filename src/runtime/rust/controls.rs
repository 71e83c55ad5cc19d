//! Fixed jobs that run beside CPU variants: copies and multiply-adds as their ceilings, and a gauge
//! of how fast the processor was at the time.

use std::sync::Arc;

use super::code;
use crate::cpu::{self, CopyMethod, Cpu};
use crate::data::{Job, Outputs};
use crate::runtime::{CHAINS, Ceiling, Code};

/// Each gauge's name, and whether it is threaded. Only the threaded one notices when another process has
/// taken just one of the cores.
pub const GAUGES: [(&str, bool); 2] = [("arithmetic", false), ("arithmetic-threads", true)];

/// A copy that reads the job's inputs and writes its outputs. It moves as many bytes in each direction
/// as a kernel must, since a read costs less than a write.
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
    // One thread is always a candidate, since waking the others can cost a small job more than they save.
    let mut candidates = Vec::from(CopyMethod::ALL.map(|method| (copy(method), false)));
    if threaded {
        candidates.extend(CopyMethod::ALL.map(|method| (copy(method), true)));
    }
    Ceiling { name: if threaded { "copy-threads" } else { "copy" }, candidates, task: None }
}

pub fn arithmetic() -> Arc<dyn Code> {
    code(|job: &Job, cpu: &Cpu, outputs: &mut Outputs| {
        let rounds = job.params.count("rounds");
        cpu.bands(outputs.values_mut("sums")?, 16, |_, sums| {
            cpu::multiply_add::<CHAINS>(cpu.isa, sums, rounds)
        });
        Ok(())
    })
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
