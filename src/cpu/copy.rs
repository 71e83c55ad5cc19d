//! The copy that CPU results are measured against.

use super::{Cpu, Portable, finish_streaming, with_isa};

/// Two cache lines: the arrays advance together in steps this small, as a kernel's do.
type Step = [[f32; 8]; 4];
const STEP_BYTES: usize = size_of::<Step>();

/// Ways to move bytes. Which is fastest depends on the processor, and on whether they fit its cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyMethod {
    /// The C library's tuned routine.
    Library,
    Cached,
    /// Stores that pass the cache by.
    Streaming,
}

impl CopyMethod {
    pub const ALL: [Self; 3] = [Self::Library, Self::Cached, Self::Streaming];
}

/// A part of every array.
#[derive(Default)]
struct Band<'a> {
    inputs: Vec<&'a [Step]>,
    outputs: Vec<&'a mut [Step]>,
}

/// Reads all the inputs and writes all the outputs, which are aligned to cache lines. What is
/// written means nothing, and the last few bytes of each array are left out.
pub fn copy(cpu: &Cpu, method: CopyMethod, inputs: &[&[u8]], outputs: Vec<&mut [u8]>) {
    let count = cpu.band_count();
    let mut bands: Vec<Band> = (0..count).map(|_| Band::default()).collect();
    let band_bytes = |bytes: usize| (bytes / STEP_BYTES).div_ceil(count).max(1) * STEP_BYTES;
    let whole = |bytes: usize| bytes - bytes % STEP_BYTES;
    for input in inputs {
        let parts = input[..whole(input.len())].chunks(band_bytes(input.len()));
        bands.iter_mut().zip(parts).for_each(|(band, part)| band.inputs.push(bytemuck::cast_slice(part)));
    }
    for output in outputs {
        let bytes = output.len();
        let parts = output[..whole(bytes)].chunks_mut(band_bytes(bytes));
        bands
            .iter_mut()
            .zip(parts)
            .for_each(|(band, part)| band.outputs.push(bytemuck::cast_slice_mut(part)));
    }
    cpu.bands(&mut bands, 1, |_, bands| {
        for band in bands {
            with_isa!(cpu.isa, |simd| band.pass(simd, method));
        }
        finish_streaming();
    });
}

impl Band<'_> {
    /// Takes what is left of the two longest inputs and the longest output together, until nothing is.
    #[inline(always)]
    fn pass(&mut self, simd: impl Store, method: CopyMethod) {
        loop {
            self.inputs.retain(|input| !input.is_empty());
            self.outputs.retain(|output| !output.is_empty());
            self.inputs.sort_unstable_by_key(|input| std::cmp::Reverse(input.len()));
            let read = self.inputs.len().min(if method == CopyMethod::Library { 1 } else { 2 });
            let inputs = &mut self.inputs[..read];
            let output = self.outputs.first_mut();
            let lengths =
                inputs.iter().map(|input| input.len()).chain(output.as_ref().map(|output| output.len()));
            let Some(steps) = lengths.min() else { return };
            let mut taken = inputs.iter_mut().filter_map(|input| input.split_off(..steps));
            let first = taken.next();
            let second = taken.next().or(first);
            let output = output.and_then(|output| output.split_off_mut(..steps));
            move_steps(simd, method, first.zip(second), output);
        }
    }
}

#[inline(always)]
fn move_steps(
    simd: impl Store,
    method: CopyMethod,
    from: Option<(&[Step], &[Step])>,
    to: Option<&mut [Step]>,
) {
    let stream = method == CopyMethod::Streaming;
    match (from, to) {
        (Some((first, _)), Some(to)) if method == CopyMethod::Library => to.copy_from_slice(first),
        (Some((first, second)), Some(to)) => {
            for ((to, first), second) in to.iter_mut().zip(first).zip(second) {
                simd.store(merged(first, second), to, stream);
            }
        }
        (Some((first, second)), None) => {
            let mut all = Step::default();
            for (first, second) in first.iter().zip(second) {
                all = merged(&all, &merged(first, second));
            }
            std::hint::black_box(all);
        }
        (None, Some(to)) => to.iter_mut().for_each(|to| simd.store(Step::default(), to, stream)),
        (None, None) => {}
    }
}

#[inline(always)]
fn merged(first: &Step, second: &Step) -> Step {
    let mut words: [u32; 32] = bytemuck::cast(*first);
    for (word, other) in words.iter_mut().zip(bytemuck::cast::<_, [u32; 32]>(*second)) {
        *word |= other;
    }
    bytemuck::cast(words)
}

trait Store: Copy {
    #[inline(always)]
    fn store(self, step: Step, to: &mut Step, _stream: bool) {
        *to = step;
    }
}

impl Store for Portable {}

#[cfg(target_arch = "aarch64")]
impl Store for super::Neon {}

#[cfg(target_arch = "x86_64")]
impl Store for super::Avx2 {
    #[inline(always)]
    fn store(self, step: Step, to: &mut Step, stream: bool) {
        for (vector, to) in step.into_iter().zip(to) {
            self.store_floats(bytemuck::cast(vector), to, stream);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::Isa;
    use crate::data::Array;

    #[test]
    fn every_method_writes_all_of_every_output_from_the_inputs() {
        let steps = |count: usize, word| Array::of_words(&[count, STEP_BYTES], word);
        for (method, threads) in CopyMethod::ALL.into_iter().zip([1, 3, 2]) {
            let inputs = [steps(96, 1), steps(5, 1)];
            let mut outputs = [steps(24, 7), steps(200, 7), steps(0, 7)];
            let cpu = Cpu { isa: Isa::detect(), threads };
            let targets = outputs.iter_mut().map(Array::bytes_mut).collect();
            copy(&cpu, method, &inputs.each_ref().map(Array::bytes), targets);
            assert!(outputs[0].values::<u32>().iter().all(|&word| word == 1));
            assert!(outputs[1].values::<u32>().iter().all(|&word| word <= 1));
        }
    }
}
