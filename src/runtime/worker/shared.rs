//! A task's arrays in a file that the parent and its workers all map.
//!
//! The parent copies the inputs in and poisons the outputs. A worker runs its kernel on that same memory,
//! so no array crosses a pipe. The parent then copies the outputs out, and checks for stray writes.
#![allow(unsafe_code)]

use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memmap2::MmapMut;
use parking_lot::Mutex;

use super::mapping::{self, SharedFile};
use super::{Layout, Slot};
use crate::data::{Array, ListUsage, Outputs, POISON, Task};
use crate::error::{Result, failed};

/// The parent's view of the file.
pub struct SharedArrays {
    pub layout: Layout,
    memory: Mutex<MmapMut>,
    file: SharedFile,
}

impl SharedArrays {
    pub fn new(layout: Layout) -> Result<Self> {
        let created = SharedFile::new().and_then(|mut shared| {
            let file = &mut shared.file;
            // The file is written and not just mapped, so that a full disk is an error here, not a signal later.
            for slot in layout.slots() {
                for range in slot.guards().into_iter().chain([slot.readable(slot.usual_rows)]) {
                    file.seek(SeekFrom::Start(range.start as u64))?;
                    file.write_all(&vec![0; range.len()])?;
                }
            }
            Ok((mapping::map(file)?, shared))
        });
        let (memory, file) =
            created.map_err(|cause| failed!("cannot share arrays with the worker: {cause}"))?;
        let shared = Self { layout, memory: Mutex::new(memory), file };
        shared.poison();
        Ok(shared)
    }

    /// The path by which a worker opens the file.
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// Gives a kernel in this process the task and its outputs, with their arrays in this memory. A list may
    /// have to grow, so it is left out. Nothing else may use this memory until the arrays are dropped.
    pub fn lend(self: &Arc<Self>, task: &Task) -> (Task, Outputs) {
        let start = self.memory.lock().as_mut_ptr();
        let array = |slot: &Slot| {
            let owner = Arc::clone(self);
            // SAFETY: a slot is aligned, and has guard zones of a page inside the mapping, which `self` keeps
            // alive. Workers are paused, and no two slots overlap.
            unsafe { Array::lent(slot.dtype, &slot.shape, slot.stride, start.add(slot.offset), owner as _) }
        };
        let mut task = task.clone();
        task.job.inputs =
            self.layout.inputs.iter().map(|slot| (slot.name.clone(), array(slot).into())).collect();
        let outputs = self.layout.outputs.iter().filter(|slot| !slot.is_list);
        let arrays = outputs.map(|slot| (slot.name.clone(), array(slot).with_new_guards().into())).collect();
        (task, Outputs { arrays, usage: None })
    }

    /// Copies out the outputs that [`Self::lend`] gave.
    pub fn fetch_lent(&self, outputs: &mut Outputs) -> Result<()> {
        let memory = self.memory.lock();
        for slot in self.layout.outputs.iter().filter(|slot| !slot.is_list) {
            outputs.array_mut(&slot.name)?.bytes_mut().copy_from_slice(&memory[slot.rows(slot.shape[0])]);
        }
        Ok(())
    }

    /// Fills the outputs and all guard zones with poison.
    pub fn poison(&self) {
        let mut memory = self.memory.lock();
        let outputs = self.layout.outputs.iter().map(|slot| slot.rows(slot.usual_rows));
        for range in self.layout.slots().flat_map(Slot::guards).chain(outputs) {
            let word = poison_at(range.start);
            let (words, rest) = memory[range].as_chunks_mut();
            words.fill(word);
            rest.copy_from_slice(&word[..rest.len()]);
        }
    }

    /// Fills the outputs with zeros.
    pub fn zero(&self) {
        let mut memory = self.memory.lock();
        self.layout.outputs.iter().for_each(|slot| memory[slot.rows(slot.usual_rows)].fill(0));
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
                    let name = &slot.name;
                    return Err(failed!("it reports {rows} rows of `{name}`, which has room for {room}"));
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

    /// Takes a [`Layout::glance`] at the outputs as they are now.
    pub fn glance(&self, rows: &[usize]) -> u64 {
        self.layout.glance(&self.memory.lock(), rows)
    }

    /// Fails if a guard zone or an input has been written to.
    pub fn inspect(&self, task: &Task) -> Result<()> {
        let memory = self.memory.lock();
        let is_intact = |range: Range<usize>| {
            let poison = poison_at(range.start);
            memory[range].as_chunks().0.iter().all(|&word| word == poison)
        };
        if let Some(slot) = self.layout.slots().find(|slot| !slot.guards().into_iter().all(is_intact)) {
            return Err(failed!("it wrote outside `{}`", slot.name));
        }
        for (slot, array) in self.layout.inputs.iter().zip(task.job.inputs.values()) {
            if memory[slot.rows(slot.shape[0])] != *array.bytes() {
                return Err(failed!("it wrote to its input `{}`", slot.name));
            }
        }
        Ok(())
    }
}

/// The poison pattern as it lies from `offset` on, so that it is the same as a Rust kernel's arrays have.
fn poison_at(offset: usize) -> [u8; 4] {
    let mut word = POISON.to_ne_bytes();
    word.rotate_left(offset % 4);
    word
}
