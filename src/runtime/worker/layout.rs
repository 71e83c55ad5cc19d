//! Where a task's arrays lie in the memory that is shared with workers.
//!
//! The inputs come first, and then the outputs. Each array has a guard zone on both sides, whose poison
//! shows a stray write afterwards. If the job asks for a fence, each input also lies against pages that a
//! worker may not touch, so that a stray read crashes the worker at once.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use memmap2::MmapMut;
use serde::{Deserialize, Serialize};

use super::mapping::{self, PAGE_BYTES};
use crate::data::{DType, Fence, Task};
use crate::error::{Result, failed};

pub const GUARD_BYTES: usize = 4096;
/// How many words of each output a glance takes in.
const GLANCED_WORDS: usize = 256;

/// `kernelscope.h` promises kernels that every array has this alignment.
const ALIGNMENT: usize = 64;

/// Where one array lies in the file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub name: String,
    pub dtype: DType,
    /// For a list, the first side is the most rows that it can have.
    pub shape: Vec<usize>,
    pub stride: usize,
    pub offset: usize,
    /// The rows that are poisoned and paged in. A list's further rows cost nothing until they are touched.
    pub(super) usual_rows: usize,
    /// The bytes on each side that may be read. They are zeros.
    pub padding: usize,
    pub is_list: bool,
    /// How many of its bytes are zeroed as part of each call.
    pub cleared_bytes: usize,
}

impl Slot {
    /// The bytes of the file that hold the array's first `rows`.
    pub fn rows(&self, rows: usize) -> Range<usize> {
        self.offset..self.offset + rows * self.stride * self.dtype.size()
    }

    /// As [`Self::rows`], with the padding on each side.
    pub(super) fn readable(&self, rows: usize) -> Range<usize> {
        self.offset - self.padding..self.rows(rows).end + self.padding
    }

    pub(super) fn guards(&self) -> [Range<usize>; 2] {
        let readable = self.readable(self.shape[0]);
        [readable.start - GUARD_BYTES, readable.end].map(|start| start..start + GUARD_BYTES)
    }
}

/// Where all of a task's arrays lie.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    /// The side of each input that lies against memory which a worker may not touch.
    pub fence: Option<Fence>,
    /// The ranges of the file that a worker may not touch.
    fences: Vec<Range<usize>>,
}

impl Layout {
    pub fn of(task: &Task) -> Self {
        let (mut inputs, mut outputs, mut fences) = (Vec::new(), Vec::new(), Vec::new());
        let mut end = 0;
        for (name, array) in &task.job.inputs {
            let padding = task.job.padding.get(name).copied().unwrap_or(0);
            let offset = match task.job.fence {
                Some(fence) => {
                    let start = usize::next_multiple_of(end, PAGE_BYTES);
                    let fenced = mapping::Fenced::new(array.bytes().len(), padding, fence, ALIGNMENT);
                    fences.extend(fenced.fences.iter().map(|range| start + range.start..start + range.end));
                    end = start + fenced.length();
                    start + fenced.offset
                }
                None => {
                    let offset = after(end + padding);
                    end = offset + array.bytes().len() + padding;
                    offset
                }
            };
            inputs.push(Slot {
                name: name.clone(),
                dtype: array.dtype(),
                shape: array.shape().to_vec(),
                stride: array.stride(),
                offset,
                usual_rows: array.rows(),
                padding,
                is_list: false,
                cleared_bytes: 0,
            });
        }
        for spec in &task.outputs {
            let rows = spec.most_rows.unwrap_or(spec.shape[0]);
            let slot = Slot {
                name: spec.name.clone(),
                dtype: spec.dtype,
                shape: [&[rows], &spec.shape[1..]].concat(),
                stride: spec.row_bytes() / spec.dtype.size(),
                offset: after(end),
                usual_rows: spec.shape[0].min(rows),
                padding: 0,
                is_list: spec.most_rows.is_some(),
                cleared_bytes: if spec.cleared { spec.shape[0] * spec.row_bytes() } else { 0 },
            };
            end = slot.rows(rows).end;
            outputs.push(slot);
        }
        Self { inputs, outputs, fence: task.job.fence, fences }
    }

    /// Maps the file in a worker, and touches its pages so that their faults are not timed.
    pub fn map(&self, path: &Path) -> Result<MmapMut> {
        let file = File::options().read(true).write(true).open(path);
        let mapped = file.and_then(|file| mapping::map(&file));
        let mut memory = mapped.map_err(|cause| failed!("cannot map the shared arrays: {cause}"))?;
        for range in &self.fences {
            mapping::forbid(&mut memory, range);
        }
        let pages = self.slots().flat_map(|slot| slot.rows(slot.usual_rows).step_by(4096));
        std::hint::black_box(pages.fold(0, |any, page| any | memory[page]));
        Ok(memory)
    }

    /// The sum of a few words from all over the outputs, which have these numbers of `rows`. It
    /// takes microseconds, so it shows them as they were when a call returned.
    pub fn glance(&self, memory: &[u8], rows: &[usize]) -> u64 {
        let words = self.outputs.iter().zip(rows).flat_map(|(slot, &rows)| {
            let words = memory[slot.rows(rows.min(slot.shape[0]))].as_chunks::<4>().0;
            words.iter().rev().step_by(words.len() / GLANCED_WORDS + 1)
        });
        words.map(|&word| u64::from(u32::from_ne_bytes(word))).sum()
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.inputs.iter().chain(&self.outputs)
    }
}

/// The start of an array that follows `end`, with a guard zone for each between them.
fn after(end: usize) -> usize {
    end.next_multiple_of(GUARD_BYTES) + 2 * GUARD_BYTES
}
