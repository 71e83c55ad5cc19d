//! Two lists of pairs, in any order, set against each other.

use super::POINTS;
use super::definition::Tiles;
use crate::compare::Accuracy;
use crate::cpu::set_bits;
use crate::data::{Job, ListUsage, Outputs};
use crate::error::Result;
use crate::view::MarkKind;

/// For each probe, a bit for each candidate.
pub struct PairTally {
    got: Vec<u64>,
    want: Vec<u64>,
    /// Rows that repeat another, or name no set or point.
    void: usize,
}

impl PairTally {
    pub fn of(job: &Job, got: &Outputs, want: &Outputs) -> Result<Self> {
        let sets = job.input("probe")?.rows();
        let mark = |outputs: &Outputs| -> Result<(Vec<u64>, usize)> {
            let mut masks = vec![0u64; sets * POINTS];
            let mut void = 0;
            for pair in outputs.array("pairs")?.values::<[u32; 3]>() {
                let [set, probe, candidate] = pair.map(|index| index as usize);
                if set >= sets
                    || probe >= POINTS
                    || candidate >= POINTS
                    || (masks[set * POINTS + probe] >> candidate) & 1 == 1
                {
                    void += 1;
                } else {
                    masks[set * POINTS + probe] |= 1 << candidate;
                }
            }
            Ok((masks, void))
        };
        let (got, void) = mark(got)?;
        let (want, _) = mark(want)?;
        Ok(Self { got, want, void })
    }

    fn masks(&self, kind: MarkKind) -> impl Iterator<Item = u64> {
        self.got.iter().zip(&self.want).map(move |(got, want)| match kind {
            MarkKind::Agrees => got & want,
            MarkKind::Missing => !got & want,
            MarkKind::Extra => got & !want,
        })
    }

    pub fn count(&self, kind: MarkKind) -> usize {
        self.masks(kind).map(|mask| mask.count_ones() as usize).sum()
    }

    /// `[set, probe, candidate]`.
    pub fn pairs(&self, kind: MarkKind) -> impl Iterator<Item = [usize; 3]> {
        self.masks(kind).enumerate().flat_map(|(index, mask)| {
            set_bits(mask).map(move |candidate| [index / POINTS, index % POINTS, candidate])
        })
    }

    /// The pairs that the variant found in each set.
    pub fn counts(&self) -> impl Iterator<Item = u32> {
        self.got.chunks(POINTS).map(|set| set.iter().map(|mask| mask.count_ones()).sum())
    }

    /// The error is the number of pairs that are missing or extra.
    pub fn accuracy(&self, tiles: &Tiles, usage: Option<ListUsage>, judged: bool) -> Accuracy {
        let missing = self.count(MarkKind::Missing);
        let extra = self.count(MarkKind::Extra) + self.void;
        let sets = self.got.chunks(POINTS).zip(self.want.chunks(POINTS));
        let wrong: Vec<u32> = sets
            .map(|(got, want)| got.iter().zip(want).map(|(got, want)| (got ^ want).count_ones()).sum())
            .collect();
        let worst = (0..wrong.len()).filter(|&set| wrong[set] > 0).max_by_key(|&set| wrong[set]);
        let mut accuracy = Accuracy {
            passed: true,
            max_error: (missing + extra) as f64,
            rmse: (wrong.iter().map(|&count| f64::from(count).powi(2)).fold(0.0, |sum, square| sum + square)
                / wrong.len().max(1) as f64)
                .sqrt(),
            compared: self.count(MarkKind::Agrees) + missing,
            differing: missing + extra,
            worst: worst.map(|set| tiles.corner(set)),
            ..Accuracy::default()
        };
        accuracy.detail("missing_pairs", missing as f64);
        accuracy.detail("extra_pairs", extra as f64);
        if let Some(usage) = usage.filter(|usage| usage.lost > 0) {
            accuracy.detail("pairs_reported_lost", usage.lost as f64);
        }
        if judged && missing + extra > 0 {
            let all = accuracy.compared;
            accuracy.violate(|| format!("{missing} of {all} pairs are missing, and {extra} are extra"));
        }
        accuracy
    }
}
