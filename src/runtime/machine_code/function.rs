//! Finds a function's loops, how much of its time each takes, and whether they work on vectors.
//!
//! A loop is the stretch from a backward jump's target to that jump. Each hit, which is an address where
//! the sampler found the thread, adds to the weight of the innermost loop around it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::decode::{Instruction, Work};
use crate::measure::format;
use crate::runtime::Translation;

/// A vector loop still counts, compares and jumps with ordinary instructions.
const LEAST_VECTOR_SHARE: f64 = 0.2;
/// The instructions that are listed on each side of the hottest loop.
const CONTEXT: usize = 600;

pub struct Function {
    pub name: String,
    instructions: Vec<Instruction>,
    pub hits: usize,
    /// The indices of each innermost loop, with its weight, the hottest first. Hits outside every loop
    /// go to a part that spans the whole function.
    parts: Vec<(RangeInclusive<usize>, usize)>,
}

impl Function {
    /// Without `hits`, every innermost loop weighs the same.
    pub fn new(name: String, instructions: Vec<Instruction>, hits: &[u64]) -> Self {
        let index_of = |address| instructions.binary_search_by_key(&address, |found| found.address).ok();
        let jumps =
            (0..instructions.len()).filter_map(|end| Some(index_of(instructions[end].target?)?..=end));
        // A forward jump gives an empty range.
        let loops: Vec<_> = jumps.filter(|body| !body.is_empty()).collect();
        let whole = 0..=instructions.len().saturating_sub(1);
        let innermost = |index: usize| {
            let around = loops.iter().filter(|body| body.contains(&index));
            around.min_by_key(|body| body.end() - body.start()).unwrap_or(&whole).clone().into_inner()
        };
        let mut indices: Vec<_> = hits.iter().filter_map(|&address| index_of(address)).collect();
        if indices.is_empty() {
            indices = if loops.is_empty() { vec![0] } else { loops.iter().map(|body| *body.end()).collect() };
        }
        let mut weights = BTreeMap::<_, usize>::new();
        for index in indices {
            *weights.entry(innermost(index)).or_default() += 1;
        }
        let mut parts: Vec<_> =
            weights.into_iter().map(|((start, end), weight)| (start..=end, weight)).collect();
        parts.sort_by_key(|(_, weight)| std::cmp::Reverse(*weight));
        Self { name, instructions, hits: hits.len(), parts }
    }

    fn body(&self, part: &RangeInclusive<usize>) -> &[Instruction] {
        self.instructions.get(part.clone()).unwrap_or_default()
    }

    /// If a part is vectorised, returns the number of its vector instructions and the bits of the widest.
    fn vectors(&self, part: &RangeInclusive<usize>) -> Option<(usize, usize)> {
        let works = || self.body(part).iter().map(|instruction| instruction.work);
        let Work::Vector(bits) = works().max()? else { return None };
        let vectors = works().filter(|work| matches!(work, Work::Vector(_))).count();
        let scalars = works().filter(|work| *work == Work::Scalar).count();
        let has_enough = vectors as f64 >= LEAST_VECTOR_SHARE * works().len() as f64;
        (vectors > scalars && has_enough).then_some((vectors, bits))
    }

    /// Says whether the function is vectorised, as the end of a sentence whose subject is the function.
    pub fn verdict(&self) -> String {
        let vectorised =
            self.parts.iter().filter_map(|(part, weight)| Some((part, *weight, self.vectors(part)?)));
        let vectorised: Vec<_> = vectorised.collect();
        let total: usize = self.parts.iter().map(|(_, weight)| weight).sum();
        let share = vectorised.iter().map(|(_, weight, _)| weight).sum::<usize>() as f64 / total as f64;
        match vectorised.first() {
            Some((_, _, (_, bits))) if self.hits == 0 => format!("has a loop on {bits}-bit vectors"),
            None if self.hits == 0 => "has no vectorised loop of its own".into(),
            Some((part, _, (vectors, bits))) if share >= 0.6 => format!(
                "is vectorised: {vectors} of the {} instructions of its hottest vector loop work on up to {bits} bits",
                self.body(part).len()
            ),
            Some(_) if share >= 0.15 => format!("is vectorised only for {} of that", format::percent(share)),
            _ => "is not vectorised".into(),
        }
    }

    /// Lists the code around the hottest loop. Labels replace addresses, so that builds can be compared.
    pub fn listing(&self) -> String {
        let hottest = self.parts.first().map_or(0..=0, |(part, _)| part.clone());
        let is_a_loop = self.hits > 0 && self.body(&hottest).len() < self.instructions.len();
        let end = self.instructions.len().min(hottest.end() + CONTEXT);
        let shown = hottest.start().saturating_sub(CONTEXT)..end;
        let listed = &self.instructions[shown.clone()];
        let mut labels: Vec<u64> = listed.iter().filter_map(|instruction| instruction.target).collect();
        labels.sort_unstable();
        labels.dedup();
        let mut text = format!("{}:\n{}", self.name, if shown.start > 0 { "    …\n" } else { "" });
        for (index, instruction) in shown.zip(listed) {
            if let Ok(label) = labels.binary_search(&instruction.address) {
                text += &format!(".L{label}:\n");
            }
            let mut line = instruction.text.clone();
            if let Some(label) = instruction.target.and_then(|target| labels.binary_search(&target).ok()) {
                line += &format!(" .L{label}");
            }
            if is_a_loop && hottest.contains(&index) {
                line = format!("{line:<44} ; hot {}", Translation::MARK);
            }
            text += &format!("    {line}\n");
        }
        text + if end < self.instructions.len() { "    …\n\n" } else { "\n" }
    }
}
