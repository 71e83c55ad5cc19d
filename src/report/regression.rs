//! What got worse between two runs.
//!
//! Two runs never see the same machine, so a time is judged by its ratio to the controls that ran
//! in the same rounds. It has regressed only if it is slower against every one of them.

use super::table::Table;
use crate::compare::Fidelity;
use crate::engine::machine::Machine;
use crate::engine::results::{Measurement, Race, Report};
use crate::engine::{GAUGE_CONTROLS, GPU_COPY_CONTROL};
use crate::error::{Result, invalid};
use crate::measure::{MIN_ROUNDS, Ratio, Summary, format};

pub struct Comparison {
    pub table: Table,
    /// Differences between the runs that make the comparison less sure.
    pub notes: Vec<String>,
    pub regressions: usize,
}

/// `tolerance` is the share by which a time may grow.
pub fn compare(old: &Report, new: &Report, tolerance: f64) -> Result<Comparison> {
    let mut comparison = Comparison {
        table: Table::new(&["race", "variant", "old", "new", "against controls", "finding"]),
        notes: Vec::new(),
        regressions: 0,
    };
    // A run without GPU variants records no adapter, whichever the machine has.
    let adapter =
        old.machine.adapter.as_ref().and(new.machine.adapter.clone().or(old.machine.adapter.clone()));
    if old.machine != (Machine { version: old.machine.version.clone(), adapter, ..new.machine.clone() }) {
        let describe = |report: &Report| {
            format!(
                "{}, {} threads, {}, {} build",
                report.machine, report.machine.threads, report.machine.os, report.machine.build_profile
            )
        };
        comparison.notes.push(format!(
            "The machines differ. Old: {}. New: {}.",
            describe(old),
            describe(new)
        ));
    }
    let mut unmatched: Vec<&Measurement> = new.results.iter().collect();
    for before in &old.results {
        let old_race = &old.races[before.detail.race];
        let heading = old_race.heading();
        let twin = |after: &&Measurement| {
            after.variant == before.variant && new.races[after.detail.race].heading() == heading
        };
        let Some(after) = unmatched.iter().position(twin).map(|index| unmatched.remove(index)) else {
            let mut skipped =
                new.races.iter().filter(|race| race.heading() == heading).flat_map(|race| &race.skipped);
            match skipped.find(|skipped| skipped.failed && skipped.variant == before.variant) {
                Some(broken) => {
                    comparison.add(&heading, before, None, None, Some(format!("it fails: {}", broken.why)))
                }
                None => {
                    comparison.notes.push(format!("{} in {heading} is only in the old run.", before.variant))
                }
            }
            continue;
        };
        let new_race = &new.races[after.detail.race];
        let same_input = (&old_race.source, old_race.frames, &old_race.params)
            == (&new_race.source, new_race.frames, &new_race.params);
        if !same_input
            || (before.detail.threads, before.detail.shader_checks)
                != (after.detail.threads, after.detail.shader_checks)
        {
            comparison.notes.push(format!(
                "The settings of {heading} differ. Old: {}. New: {}.",
                old_race.conditions(),
                new_race.conditions()
            ));
        }
        let has_rounds = |result: &Measurement| !(1..MIN_ROUNDS).contains(&result.kernel_ms.samples.len());
        if !has_rounds(before) || !has_rounds(after) {
            comparison
                .notes
                .push(format!("{heading} has under {MIN_ROUNDS} rounds, too few to judge its times."));
        }
        let (change, noise) = slowdown((old_race, before), (new_race, after));
        let is_slower = has_rounds(before) && has_rounds(after) && change > (1.0 + tolerance) * noise;
        let problem =
            less_accurate(before, after, same_input).or_else(|| is_slower.then(|| "it is slower".into()));
        comparison.add(&heading, before, Some(after), Some(change), problem);
    }
    comparison.notes.extend(unmatched.iter().map(|after| {
        format!("{} in {} is only in the new run.", after.variant, new.races[after.detail.race].heading())
    }));
    comparison.notes.dedup();
    if comparison.table.rows.is_empty() {
        return Err(invalid!(
            "the runs have no result in common: their experiments, variants or sizes differ.\n{}",
            comparison.notes.join("\n")
        ));
    }
    Ok(comparison)
}

impl Comparison {
    fn add(
        &mut self,
        heading: &str,
        before: &Measurement,
        after: Option<&Measurement>,
        change: Option<f64>,
        problem: Option<String>,
    ) {
        self.regressions += usize::from(problem.is_some());
        self.table.rows.push(vec![
            heading.into(),
            super::tables::marked_name(before),
            format::time(before.kernel_ms.median),
            after.map(|after| format::time(after.kernel_ms.median)).unwrap_or_default(),
            change.map(|change| format!("{}×", format::number(change))).unwrap_or_default(),
            problem.map_or_else(|| "ok".into(), |problem| format!("REGRESSED: {problem}")),
        ]);
    }
}

/// How many times slower it has become against the control that flatters it most, and the factor
/// by which that figure may be too high.
fn slowdown(
    (old_race, before): (&Race, &Measurement),
    (new_race, after): (&Race, &Measurement),
) -> (f64, f64) {
    let raw = after.kernel_ms.median / before.kernel_ms.median;
    // A scheduler can spoil most rounds of a run, but a real regression slows the best ones too.
    let above_best = |result: &Measurement| {
        let own = Summary::of(result.kernel_ms.samples.clone());
        if own.min > 0.0 { own.median / own.min } else { 1.0 }
    };
    let unrest = (above_best(after) / above_best(before)).max(1.0);
    let on_real_gpu = after.detail.copy == GPU_COPY_CONTROL && !after.detail.software_adapter;
    let names = GAUGE_CONTROLS.into_iter().filter(|_| !on_real_gpu).chain([after.detail.copy.as_str()]);
    let ratio =
        |control: &Summary, result: &Measurement| Ratio::paired(&control.samples, &result.kernel_ms.samples);
    let against = names.filter_map(|name| {
        let (old_control, new_control) = (old_race.controls.get(name)?, new_race.controls.get(name)?);
        let noise = ratio(old_control, before)
            .zip(ratio(new_control, after))
            .map_or(1.0, |(old, new)| (old.speedup / old.low) * (new.high / new.speedup));
        Some((raw * old_control.median / new_control.median, noise * unrest))
    });
    against.min_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1))).unwrap_or((raw, 1.0))
}

fn less_accurate(before: &Measurement, after: &Measurement, same_input: bool) -> Option<String> {
    let (old, new) = (before.accuracy.largest(), after.accuracy.largest());
    if after.detail.fidelity == Fidelity::Flawed {
        return None;
    }
    if before.accuracy.passed && !after.accuracy.passed {
        return Some("it fails its check".into());
    }
    // Rounding errors move when sums are reordered; only a doubling says that something was lost.
    let allowed = if after.detail.fidelity == Fidelity::Rounding { 2.0 } else { 1.01 };
    (same_input && new > old * allowed)
        .then(|| format!("its largest error grew from {} to {}", format::number(old), format::number(new)))
}
