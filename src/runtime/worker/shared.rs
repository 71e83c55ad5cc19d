//! A task's arrays in a file that the parent and its workers all map.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::MmapMut;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::data::{DType, ListUsage, Outputs, POISON, Task};
use crate::error::{Result, failed};

pub const GUARD_BYTES: usize = 4096;
/// How many words of each output a glance takes in.
const GLANCED_WORDS: usize = 256;

/// Where one array lies in the file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub name: String,
    pub dtype: DType,
    /// A list has room for its most rows.
    pub shape: Vec<usize>,
    pub stride: usize,
    pub offset: usize,
    /// The rows that are poisoned and paged in. A list's others cost nothing until they are touched.
    usual_rows: usize,
    pub is_list: bool,
    /// How many of its bytes are zeroed as part of each call.
    pub cleared_bytes: usize,
}

impl Slot {
    /// Where its first rows lie.
    pub fn rows(&self, rows: usize) -> Range<usize> {
        self.offset..self.offset + rows * self.stride * self.dtype.size()
    }

    fn guards(&self) -> [Range<usize>; 2] {
        [self.offset - GUARD_BYTES, self.rows(self.shape[0]).end].map(|start| start..start + GUARD_BYTES)
    }
}

/// Where all of a task's arrays lie.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
}

impl Layout {
    pub fn of(task: &Task) -> Self {
        let mut end = 0;
        let mut place = |name: &str, dtype, shape: Vec<usize>, stride, usual_rows: usize| {
            let offset = usize::next_multiple_of(end, GUARD_BYTES) + 2 * GUARD_BYTES;
            let usual_rows = usual_rows.min(shape[0]);
            let slot = Slot {
                name: name.into(),
                dtype,
                shape,
                stride,
                offset,
                usual_rows,
                is_list: false,
                cleared_bytes: 0,
            };
            end = slot.rows(slot.shape[0]).end;
            slot
        };
        let inputs = task.job.inputs.iter();
        let inputs = inputs
            .map(|(name, array)| {
                place(name, array.dtype(), array.shape().to_vec(), array.stride(), array.rows())
            })
            .collect();
        let outputs = task.outputs.iter().map(|spec| {
            let shape = [&[spec.most_rows.unwrap_or(spec.shape[0])], &spec.shape[1..]].concat();
            let cleared_bytes = if spec.cleared { spec.shape[0] * spec.row_bytes() } else { 0 };
            Slot {
                cleared_bytes,
                is_list: spec.most_rows.is_some(),
                ..place(&spec.name, spec.dtype, shape, spec.row_bytes() / spec.dtype.size(), spec.shape[0])
            }
        });
        Self { inputs, outputs: outputs.collect() }
    }

    /// Maps the file in a worker, and touches its pages so that their faults are not timed.
    pub fn map(&self, path: &Path) -> Result<MmapMut> {
        let file = File::options().read(true).write(true).open(path);
        let memory = file
            .and_then(|file| map(&file))
            .map_err(|cause| failed!("cannot map the shared arrays: {cause}"))?;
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

/// The parent's view of the file.
pub struct SharedArrays {
    pub layout: Layout,
    memory: Mutex<MmapMut>,
    name: Mutex<Option<tempfile::TempPath>>,
}

impl SharedArrays {
    pub fn new(layout: Layout) -> Result<Self> {
        let created = tempfile::Builder::new().prefix("kernelscope").tempfile().and_then(|mut file| {
            // Written and not just mapped, so that a full disk is an error here and not a signal later.
            for slot in layout.slots() {
                for range in slot.guards().into_iter().chain([slot.rows(slot.usual_rows)]) {
                    file.seek(SeekFrom::Start(range.start as u64))?;
                    file.write_all(&vec![0; range.len()])?;
                }
            }
            Ok((map(file.as_file())?, file))
        });
        let (memory, file) =
            created.map_err(|cause| failed!("cannot share arrays with the worker: {cause}"))?;
        let shared =
            Self { layout, memory: Mutex::new(memory), name: Mutex::new(Some(file.into_temp_path())) };
        shared.poison();
        Ok(shared)
    }

    /// What a worker opens, while the file has a name.
    pub fn path(&self) -> Option<PathBuf> {
        self.name.lock().as_deref().map(PathBuf::from)
    }

    /// The mappings outlive the name, so nothing is left behind if this process is killed.
    pub fn forget_name(&self) {
        self.name.lock().take();
    }

    /// Fills the outputs and all guard zones.
    pub fn poison(&self) {
        let mut memory = self.memory.lock();
        let outputs = self.layout.outputs.iter().map(|slot| slot.rows(slot.usual_rows));
        for range in self.layout.slots().flat_map(Slot::guards).chain(outputs) {
            let (words, rest) = memory[range].as_chunks_mut();
            words.fill(POISON.to_ne_bytes());
            rest.copy_from_slice(&POISON.to_ne_bytes()[..rest.len()]);
        }
    }

    pub fn set_inputs(&self, task: &Task) {
        let mut memory = self.memory.lock();
        for (slot, array) in self.layout.inputs.iter().zip(task.job.inputs.values()) {
            memory[slot.rows(slot.shape[0])].copy_from_slice(array.bytes());
        }
    }

    /// Copies out the outputs, which have these numbers of `rows` if they are lists.
    pub fn fetch_outputs(&self, task: &Task, rows: &[usize], outputs: &mut Outputs) -> Result<()> {
        let memory = self.memory.lock();
        for ((slot, spec), &rows) in self.layout.outputs.iter().zip(&task.outputs).zip(rows) {
            let room = slot.shape[0];
            if spec.most_rows.is_some() {
                if rows > room {
                    return Err(failed!(
                        "it reports {rows} rows of `{}`, which has room for {room}",
                        slot.name
                    ));
                }
                outputs.set_rows(&slot.name, rows)?;
                outputs.usage = Some(ListUsage {
                    reserved_bytes: slot.rows(room).len(),
                    used_bytes: slot.rows(rows).len(),
                    ..ListUsage::default()
                });
            }
            let array = outputs.array_mut(&slot.name)?;
            let range = slot.rows(array.rows());
            array.bytes_mut().copy_from_slice(&memory[range]);
        }
        Ok(())
    }

    /// As [`Layout::glance`], now.
    pub fn glance(&self, rows: &[usize]) -> u64 {
        self.layout.glance(&self.memory.lock(), rows)
    }

    /// Fails if a guard zone or an input has been written to.
    pub fn inspect(&self, task: &Task) -> Result<()> {
        let memory = self.memory.lock();
        let is_intact = |range: Range<usize>| {
            memory[range].as_chunks().0.iter().all(|&word| word == POISON.to_ne_bytes())
        };
        if let Some(slot) = self.layout.slots().find(|slot| !slot.guards().into_iter().all(is_intact)) {
            return Err(failed!("it wrote outside `{}`", slot.name));
        }
        let mut inputs = self.layout.inputs.iter().zip(task.job.inputs.values());
        let changed = inputs.find(|(slot, array)| memory[slot.rows(slot.shape[0])] != *array.bytes());
        changed.map_or(Ok(()), |(slot, _)| Err(failed!("it wrote to its input `{}`", slot.name)))
    }
}

fn map(file: &File) -> std::io::Result<MmapMut> {
    // SAFETY: the file is this program's own, and each side keeps to its turn. A kernel that writes
    // out of turn can spoil the values, which are plain bytes and are never used as lengths.
    unsafe { MmapMut::map_mut(file) }
}
