//! The copy that CPU results are measured against.

use super::Cpu;

/// Copies with the C library's tuned routine, in the same bands that kernels use.
pub fn copy(cpu: &Cpu, from: &[u8], to: &mut [u8]) {
    const ROW: usize = 4096;
    cpu.bands(to, ROW, |row, band| band.copy_from_slice(&from[row * ROW..][..band.len()]));
}
