//! The loop that the bound and indexed variants share, so that only their access differs.

use super::MAX_TAPS;
use crate::cpu::{Cpu, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

/// `locate(y)` is called once per row of the window and row of the output; `read(row, x)` per tap.
#[inline(always)]
pub fn sum_taps<Row: Copy>(
    job: &Job,
    cpu: &Cpu,
    outputs: &mut Outputs,
    locate: impl Fn(usize) -> Row,
    read: impl Fn(Row, usize) -> f32,
) -> Result<()> {
    let width = job.size.width;
    let sums = outputs.values_mut("sum")?;
    // The original question was about a 3×3 written out by hand, so that size is unrolled.
    match job.params().count("radius") {
        1 => with_isa!(cpu.isa, sum_window(1, width, sums, locate, read)),
        radius => with_isa!(cpu.isa, sum_window(radius, width, sums, locate, read)),
    }
    Ok(())
}

#[inline(always)]
fn sum_window<Row: Copy>(
    radius: usize,
    width: usize,
    sums: &mut [f32],
    locate: impl Fn(usize) -> Row,
    read: impl Fn(Row, usize) -> f32,
) {
    let taps = 2 * radius + 1;
    let height = sums.len() / width;
    let clamp = |position: usize, length: usize| position.saturating_sub(radius).min(length - 1);
    let mut rows = [locate(0); MAX_TAPS];
    for (y, sums) in sums.chunks_exact_mut(width).enumerate() {
        for (dy, row) in rows[..taps].iter_mut().enumerate() {
            *row = locate(clamp(y + dy, height));
        }
        for (x, out) in sums.iter_mut().enumerate() {
            let mut sum = 0.0;
            for &row in &rows[..taps] {
                for dx in 0..taps {
                    sum += read(row, clamp(x + dx, width));
                }
            }
            *out = sum;
        }
    }
}
