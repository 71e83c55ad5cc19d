//! The sets, and the comparison that the scalar variants share.

use std::hint::black_box;

use super::POINTS;
use crate::data::{Job, ListUsage, Outputs};
use crate::error::Result;

pub const ROUND_KEY: u32 = 0x5bd1_e995;
pub const MULTIPLIER: u32 = 0x9e37_79b1;
pub const MULTIPLIER_INVERSE: u32 = 0x0e8b_2f51;
const _: () = assert!(MULTIPLIER.wrapping_mul(MULTIPLIER_INVERSE) == 1);

/// Angle and magnitude.
pub type Point = [u32; 2];
/// Set, probe and candidate.
pub type Pair = [u32; 3];

#[derive(Clone, Copy)]
pub struct Sets<'a> {
    pub probes: (&'a [[Point; POINTS]], &'a [u32]),
    pub candidates: (&'a [[Point; POINTS]], &'a [u32]),
    pub angle_tolerance: u32,
    pub magnitude_tolerance: u32,
    pub rounds: usize,
    /// The key and the two multipliers, hidden from the compiler so that it cannot cancel rounds.
    pub keys: [u32; 3],
}

impl<'a> Sets<'a> {
    pub fn of(job: &'a Job) -> Result<Self> {
        Ok(Self {
            probes: (job.input("probe")?.values(), job.input("probe_count")?.values()),
            candidates: (job.input("candidate")?.values(), job.input("candidate_count")?.values()),
            angle_tolerance: job.params().count("angle_tolerance") as u32,
            magnitude_tolerance: job.params().count("magnitude_tolerance") as u32,
            rounds: job.params().count("compare_cost"),
            keys: black_box([ROUND_KEY, MULTIPLIER, MULTIPLIER_INVERSE]),
        })
    }

    pub fn len(&self) -> usize {
        self.probes.0.len()
    }

    /// The probes and the candidates of one set.
    #[inline(always)]
    pub fn points(&self, set: usize) -> [&'a [Point]; 2] {
        [
            &self.probes.0[set][..self.probes.1[set] as usize],
            &self.candidates.0[set][..self.candidates.1[set] as usize],
        ]
    }

    /// Leaves every value as it was, at the cost of `compare_cost` rounds there and as many back.
    #[inline(always)]
    pub fn there_and_back(&self, values: &mut [u32]) {
        let [key, multiplier, inverse] = self.keys;
        let fold = |value: u32| value ^ (value >> 16);
        for _ in 0..self.rounds {
            values.iter_mut().for_each(|value| *value = fold((*value ^ key).wrapping_mul(multiplier)));
        }
        for _ in 0..self.rounds {
            values.iter_mut().for_each(|value| *value = fold(*value).wrapping_mul(inverse) ^ key);
        }
    }

    /// `turn` is the candidate's angle less the probe's, wrapped.
    #[inline(always)]
    pub fn is_within(&self, turn: u32, magnitudes: [u32; 2]) -> bool {
        (turn.wrapping_add(self.angle_tolerance) & 255 <= 2 * self.angle_tolerance)
            & (magnitudes[0].abs_diff(magnitudes[1]) <= self.magnitude_tolerance)
    }

    #[inline(always)]
    pub fn for_each_match(&self, set: usize, found: impl FnMut(Pair)) {
        // Without rounds, the loop is compiled without any trace of them.
        match self.rounds {
            0 => Self { rounds: 0, ..*self }.compare_all(set, found),
            _ => { *self }.compare_all(set, found),
        }
    }

    #[inline(always)]
    fn compare_all(self, set: usize, mut found: impl FnMut(Pair)) {
        let [probes, candidates] = self.points(set);
        for (i, probe) in (0..).zip(probes) {
            for (j, candidate) in (0..).zip(candidates) {
                let mut turn = [candidate[0].wrapping_sub(probe[0])];
                self.there_and_back(&mut turn);
                if self.is_within(turn[0], [probe[1], candidate[1]]) {
                    found([set as u32, i, j]);
                }
            }
        }
    }

    #[inline(always)]
    pub fn count_matches(&self, set: usize) -> usize {
        let mut count = 0;
        self.for_each_match(set, |_| count += 1);
        count
    }
}

/// The output list, set to `rows` rows. `scratch_bytes` is what the variant reserved beside it.
pub fn list(outputs: &mut Outputs, rows: usize, scratch_bytes: usize) -> Result<&mut [Pair]> {
    outputs.usage =
        Some(ListUsage { reserved_bytes: rows * size_of::<Pair>() + scratch_bytes, ..ListUsage::default() });
    outputs.set_rows("pairs", rows)?;
    Ok(outputs.array_mut("pairs")?.values_mut())
}
