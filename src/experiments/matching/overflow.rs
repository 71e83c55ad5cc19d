//! A few slots for each probe, a shared buffer for the rest, and a merge.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::POINTS;
use super::sets::{Pair, Sets, list};
use crate::cpu::{Cpu, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;
use crate::runtime::rust::Kernel;

#[derive(Clone, Default)]
pub struct Overflow {
    slots: Vec<u8>,
    filled: Vec<u8>,
    overflow: Vec<Pair>,
}

impl Kernel for Overflow {
    fn run(&mut self, job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
        let sets = Sets::of(job)?;
        let slots = job.params().count("slots");
        let mut room = sets.len() * POINTS;
        let overflowed = loop {
            match with_isa!(cpu.isa, self.search(&sets, slots, room)) {
                needed if needed > room => room = needed,
                needed => break needed,
            }
        };

        let in_slots: usize = self.filled.iter().map(|&filled| usize::from(filled)).sum();
        let scratch_bytes = self.slots.len() + self.filled.len() + room * size_of::<Pair>();
        let (merged, rest) = list(outputs, in_slots + overflowed, scratch_bytes)?.split_at_mut(in_slots);
        let mut next = 0;
        for (probe, (own, &filled)) in self.slots.chunks_exact(slots).zip(&self.filled).enumerate() {
            for &candidate in &own[..filled.into()] {
                merged[next] = [(probe / POINTS) as u32, (probe % POINTS) as u32, candidate.into()];
                next += 1;
            }
        }
        rest.copy_from_slice(&self.overflow[..overflowed]);
        Ok(())
    }
}

impl Overflow {
    /// Returns how many pairs overflowed their slots, whether or not there was room for them.
    #[inline(always)]
    fn search(&mut self, sets: &Sets, slots: usize, room: usize) -> usize {
        self.slots.resize(sets.len() * POINTS * slots, 0);
        self.filled.clear();
        self.filled.resize(sets.len() * POINTS, 0);
        if self.overflow.len() < room {
            self.overflow.resize(room, [0; 3]);
        }
        // Hidden from the compiler, which could otherwise see that no other thread shares it.
        let cursor = &AtomicUsize::new(0);
        let cursor = std::hint::black_box(cursor);
        for set in 0..sets.len() {
            sets.for_each_match(set, |pair| {
                let probe = set * POINTS + pair[1] as usize;
                let filled = usize::from(self.filled[probe]);
                if filled < slots {
                    self.slots[probe * slots + filled] = pair[2] as u8;
                    self.filled[probe] += 1;
                } else if let Some(slot) =
                    self.overflow[..room].get_mut(cursor.fetch_add(1, Ordering::Relaxed))
                {
                    *slot = pair;
                }
            });
        }
        cursor.load(Ordering::Relaxed)
    }
}
