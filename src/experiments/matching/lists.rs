//! Three plain ways to collect the pairs.

use super::FIXED_SLOTS;
use super::sets::{Pair, Sets, list};
use crate::cpu::{Cpu, with_isa};
use crate::data::{Job, Outputs};
use crate::error::Result;

/// The flaw: a set's pairs beyond its slots are dropped.
pub fn fixed_slots(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let sets = Sets::of(job)?;
    let pairs = list(outputs, sets.len() * FIXED_SLOTS, 0)?;
    let mut kept = 0;
    let mut lost = 0;
    with_isa!(cpu.isa, {
        for set in 0..sets.len() {
            let slots = &mut pairs[kept..][..FIXED_SLOTS];
            let mut filled_slots = 0;
            sets.for_each_match(set, |pair| match slots.get_mut(filled_slots) {
                Some(slot) => (*slot, filled_slots) = (pair, filled_slots + 1),
                None => lost += 1,
            });
            kept += filled_slots;
        }
    });
    outputs.usage.get_or_insert_default().lost = lost;
    outputs.set_rows("pairs", kept)
}

pub fn push(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let sets = Sets::of(job)?;
    let mut pairs = Vec::new();
    with_isa!(cpu.isa, {
        for set in 0..sets.len() {
            sets.for_each_match(set, |pair| pairs.push(pair));
        }
    });
    let spare = (pairs.capacity() - pairs.len()) * size_of::<Pair>();
    list(outputs, pairs.len(), spare)?.copy_from_slice(&pairs);
    Ok(())
}

pub fn two_pass(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let sets = Sets::of(job)?;
    let mut starts = vec![0; sets.len() + 1];
    with_isa!(cpu.isa, {
        for set in 0..sets.len() {
            starts[set + 1] = starts[set] + sets.count_matches(set);
        }
    });
    let pairs = list(outputs, starts[sets.len()], size_of_val(&starts[..]))?;
    with_isa!(cpu.isa, {
        for (set, &(mut next)) in starts[..sets.len()].iter().enumerate() {
            sets.for_each_match(set, |pair| (pairs[next], next) = (pair, next + 1));
        }
    });
    Ok(())
}
