//! One function's loops, how much of its time each has, and whether they work on vectors.

use std::collections::BTreeMap;
use std::fmt::Write;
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
    hits: usize,
    /// Each innermost loop with its weight, the hottest first. What is in no loop counts as all of the function.
    parts: Vec<(RangeInclusive<usize>, usize)>,
}

impl Function {
    /// Without `hits`, every innermost loop weighs the same.
    pub fn new(name: String, instructions: Vec<Instruction>, hits: &[u64]) -> Self {
        let index_of = |address| instructions.binary_search_by_key(&address, |own| own.address).ok();
        let jumps =
            instructions.iter().enumerate().filter_map(|(end, own)| Some(index_of(own.target?)?..=end));
        let loops: Vec<_> = jumps.filter(|body| !body.is_empty()).collect();
        let whole = 0..=instructions.len().saturating_sub(1);
        let innermost = |index: usize| {
            let around = loops.iter().filter(|body| body.contains(&index));
            around.min_by_key(|body| body.end() - body.start()).unwrap_or(&whole).clone().into_inner()
        };
        let mut indices: Vec<_> = hits.iter().filter_map(|&address| index_of(address)).collect();
        if indices.is_empty() {
            indices = loops.iter().map(|body| *body.end()).chain(loops.is_empty().then_some(0)).collect();
        }
        let mut weights = BTreeMap::<_, usize>::new();
        indices.into_iter().for_each(|index| *weights.entry(innermost(index)).or_default() += 1);
        let mut parts: Vec<_> =
            weights.into_iter().map(|((start, end), weight)| (start..=end, weight)).collect();
        parts.sort_by_key(|(_, weight)| std::cmp::Reverse(*weight));
        Self { name, instructions, hits: hits.len(), parts }
    }

    pub fn hits(&self) -> usize {
        self.hits
    }

    fn body(&self, part: &RangeInclusive<usize>) -> &[Instruction] {
        self.instructions.get(part.clone()).unwrap_or_default()
    }

    /// How many of a part's instructions work on vectors, and the widest's bits, if it is vectorised.
    fn vectors(&self, part: &RangeInclusive<usize>) -> Option<(usize, usize)> {
        let works = || self.body(part).iter().map(|own| own.work);
        let Work::Vector(bits) = works().max()? else { return None };
        let vectors = works().filter(|work| matches!(work, Work::Vector(_))).count();
        let scalars = works().filter(|work| *work == Work::Scalar).count();
        (vectors > scalars && vectors as f64 >= LEAST_VECTOR_SHARE * works().len() as f64)
            .then_some((vectors, bits))
    }

    /// The end of a sentence about it.
    pub fn verdict(&self) -> String {
        let vectorised: Vec<_> = self
            .parts
            .iter()
            .filter_map(|(part, weight)| Some((part, *weight, self.vectors(part)?)))
            .collect();
        let share = vectorised.iter().map(|(_, weight, _)| weight).sum::<usize>() as f64
            / self.parts.iter().map(|(_, weight)| weight).sum::<usize>() as f64;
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

    /// With labels in place of addresses, so that two builds can be compared.
    pub fn listing(&self) -> String {
        let hottest = self.parts.first().map_or(0..=0, |(part, _)| part.clone());
        let is_a_loop = self.hits > 0 && self.body(&hottest).len() < self.instructions.len();
        let end = self.instructions.len().min(hottest.end() + CONTEXT);
        let shown = hottest.start().saturating_sub(CONTEXT)..end;
        let mut labels: Vec<u64> =
            self.instructions[shown.clone()].iter().filter_map(|own| own.target).collect();
        labels.sort_unstable();
        labels.dedup();
        let mut text = format!("{}:\n{}", self.name, if shown.start > 0 { "    …\n" } else { "" });
        for (index, own) in shown.clone().zip(&self.instructions[shown]) {
            text.extend(labels.binary_search(&own.address).map(|label| format!(".L{label}:\n")));
            let target = own.target.and_then(|target| labels.binary_search(&target).ok());
            let line = target.map_or_else(|| own.text.clone(), |label| format!("{} .L{label}", own.text));
            let _ = match is_a_loop && hottest.contains(&index) {
                true => writeln!(text, "    {line:<44} ; hot {}", Translation::MARK),
                false => writeln!(text, "    {line}"),
            };
        }
        text + if end < self.instructions.len() { "    …\n\n" } else { "\n" }
    }
}
