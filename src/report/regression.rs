//! What got worse between two saved runs.
//!
//! Each result of the old run is paired with the same variant at the same setting in the new run. A machine
//! is never in quite the same state twice, so their medians cannot simply be divided. Other work only ever
//! slows a round, so the quickest rounds are compared instead. That ratio is then divided by the same ratio
//! for the controls, which are fixed jobs and so show how much the machine itself has changed.

use std::path::{Component, Path, PathBuf};

use super::change::{self, Change};
use super::row::rows;
use super::table::Table;
use crate::engine::results::{Measurement, Race, Report, Skipped};
use crate::error::{Result, invalid};
use crate::measure::{MIN_ROUNDS, Stop, Summary, format};
use crate::runtime::{Processor, rust};

/// The share by which a time may grow, unless the user says otherwise.
pub const DEFAULT_TOLERANCE: f64 = 0.15;

/// How far luck may have moved a ratio of best rounds. Within this factor, the means of the quicker half
/// of the rounds decide.
const LUCK: f64 = 1.12;
/// A slowdown by this factor is believed even from a single round.
const BEYOND_NOISE: f64 = 4.0;

/// Two runs, result by result.
pub struct Comparison {
    pub table: Table,
    /// Differences between the runs that make the comparison less sure.
    pub notes: Vec<String>,
    pub regressions: usize,
    /// Results that are missing from a run, or cancelled, or could not be judged.
    pub gaps: usize,
}

/// A result, with the race that it was measured in.
type Entry<'a> = (&'a Race, &'a Measurement);

fn entries(report: &Report) -> impl Iterator<Item = Entry<'_>> {
    report.results.iter().map(|result| (&report.races[result.detail.race], result))
}

/// Compares two runs. `tolerance` is the share by which a time may grow.
pub fn compare(old: &Report, new: &Report, tolerance: f64) -> Result<Comparison> {
    let mut comparison = Comparison {
        table: Table::new(&["race", "variant", "before", "after", "slowdown, allowing for drift", "finding"]),
        notes: Vec::from_iter(machine_note(old, new)),
        regressions: 0,
        gaps: 0,
    };
    let mut unmatched: Vec<Entry> = entries(new).collect();
    for before in entries(old) {
        let twin = unmatched.iter().position(|&(race, result)| is_same(before, race, &result.variant));
        match twin.map(|index| unmatched.remove(index)) {
            Some(after) => comparison.judge(before, after, tolerance),
            None => comparison.add_missing(before, new),
        }
    }
    for (race, result) in unmatched {
        comparison.add_gap(format!("{} in {} is only in the new run.", result.variant, race.heading()));
    }
    for race in &new.races {
        for Skipped { variant, why, .. } in &race.skipped {
            // The loop over the old results has dealt with a variant that ran before.
            if !entries(old).any(|before| is_same(before, race, variant)) {
                comparison.add_gap(format!("{variant} in {} did not run: {why}.", race.heading()));
            }
        }
    }
    for race in old.races.iter().chain(&new.races).filter(|race| race.stop == Some(Stop::Cancelled)) {
        comparison.add_gap(format!("A run of {} was cancelled.", race.heading()));
    }
    comparison.notes.dedup();
    if comparison.table.rows.is_empty() {
        return Err(invalid!(
            "the runs have no result in common: their experiments, variants, sizes or frames differ.\n{}",
            comparison.notes.join("\n")
        ));
    }
    Ok(comparison)
}

impl Comparison {
    /// The counts, in a sentence.
    pub fn summary(&self) -> String {
        let regressed = format!("{} of {} regressed", self.regressions, self.table.rows.len());
        match self.gaps {
            0 => format!("{regressed}."),
            gaps => format!("{regressed}; {gaps} missing, cancelled or not judged."),
        }
    }

    /// Adds the row for a result that both runs have.
    fn judge(&mut self, before @ (old_race, old): Entry, after @ (new_race, new): Entry, tolerance: f64) {
        let same_input = plain_path(&old_race.source) == plain_path(&new_race.source)
            && (old_race.frames, old_race.frame_count(), &old_race.params)
                == (new_race.frames, new_race.frame_count(), &new_race.params);
        let same_setup = (old.detail.threads, old.detail.shader_checks, old.detail.wall_clock)
            == (new.detail.threads, new.detail.shader_checks, new.detail.wall_clock)
            && (old.detail.device == new.detail.device || !(old.detail.own_device && new.detail.own_device));
        let mut change = change::in_promise(old, new);
        if same_input {
            change = change.or_worse(change::in_accuracy(old, new));
        }
        if !same_input || !same_setup {
            let [old, new] = [old_race, new_race].map(|race| match race.frame_count() {
                1 => race.conditions(),
                count => format!("{count} frames of {}", race.conditions()),
            });
            let heading = old_race.heading();
            self.notes.push(format!("The settings of {heading} differ. Old: {old}. New: {new}."));
            change = change.or_worse(Change::NotJudged("the settings differ".into()));
        }
        let slowdown = slowdown(before, after);
        let is_brief = |result: &Measurement| (1..MIN_ROUNDS).contains(&result.kernel_ms.samples.len());
        if (is_brief(old) || is_brief(new)) && slowdown < BEYOND_NOISE.max(1.0 + tolerance) {
            change = change.or_worse(Change::NotJudged(format!("it has under {MIN_ROUNDS} rounds")));
        } else if slowdown > 1.0 + tolerance && old.is_ranked() {
            change = change.or_worse(Change::Worse("it is slower".into()));
        }
        let figures = [format::time(new.kernel_ms.median), format!("{}×", format::number(slowdown))];
        self.add_row(before, figures, change);
    }

    /// Accounts for an old result that the new run lacks. It is a regression if the variant now breaks down.
    fn add_missing(&mut self, before @ (old_race, old): Entry, new: &Report) {
        let mut skipped =
            new.races.iter().flat_map(|race| race.skipped.iter().map(move |skipped| (race, skipped)));
        match skipped.find(|(race, skipped)| skipped.failed && is_same(before, race, &skipped.variant)) {
            Some((_, broken)) => {
                self.add_row(before, Default::default(), Change::Worse(format!("it fails: {}", broken.why)))
            }
            None => {
                self.add_gap(format!("{} in {} is only in the old run.", old.variant, old_race.heading()))
            }
        }
    }

    fn add_gap(&mut self, note: String) {
        self.gaps += 1;
        self.notes.push(note);
    }

    fn add_row(&mut self, (race, old): Entry, [after, slowdown]: [String; 2], change: Change) {
        self.regressions += usize::from(matches!(change, Change::Worse(_)));
        self.gaps += usize::from(matches!(change, Change::NotJudged(_)));
        let finding = match change {
            Change::NoWorse => "ok".into(),
            Change::NotJudged(why) => format!("not judged: {why}"),
            Change::Worse(how) => format!("REGRESSED: {how}"),
        };
        let row = rows([old])[0];
        self.table.rows.push(vec![race.heading(), row.name(), row.kernel(), after, slowdown, finding]);
    }
}

fn machine_note(old: &Report, new: &Report) -> Option<String> {
    let describe = |Report { machine, .. }: &Report| {
        format!("{machine}, {} threads, {}, {} build", machine.threads, machine.os, machine.build_profile)
    };
    let is_alike = old.machine.is_same(&new.machine)
        && (old.machine.threads, &old.machine.instruction_set, &old.machine.build_profile)
            == (new.machine.threads, &new.machine.instruction_set, &new.machine.build_profile);
    (!is_alike).then(|| format!("The machines differ. Old: {}. New: {}.", describe(old), describe(new)))
}

/// Whether `spec` in `race` is the old result's variant at the same setting, however its path is written.
fn is_same((old_race, old): Entry, race: &Race, spec: &str) -> bool {
    let full_path =
        |race: &Race, spec: &str| Path::new(race.directory.as_deref().unwrap_or("")).join(plain_path(spec));
    old_race.heading() == race.heading()
        && (plain_path(&old.variant) == plain_path(spec)
            || full_path(old_race, &old.variant) == full_path(race, spec))
}

/// Drops each `.` from a path, so that `./a.wgsl` equals `a.wgsl`.
fn plain_path(text: &str) -> PathBuf {
    Path::new(text).components().filter(|part| *part != Component::CurDir).collect()
}

/// How many times slower the variant has become, beyond what the machine accounts for.
fn slowdown(before: Entry, after: Entry) -> f64 {
    let at_best = slowdown_of(before, after, |_| 1);
    slowdown_of(before, after, |rounds| rounds.div_ceil(2)).max(at_best / LUCK).min(at_best * LUCK)
}

/// The slowdown by the mean of the quickest rounds. Given the number of rounds, `count` says how many to
/// take.
fn slowdown_of((old_race, old): Entry, (new_race, new): Entry, count: fn(usize) -> usize) -> f64 {
    let quickest = |summary: &Summary, other: &Summary| {
        let mut times: Vec<f64> = summary.samples.iter().copied().filter(|&time| time > 0.0).collect();
        times.sort_by(f64::total_cmp);
        // The best of many rounds is better than the best of few, so the longer race loses as many as that explains.
        if count(times.len()) == 1 {
            times.drain(..times.len() / (other.samples.len().max(1) + 1));
        }
        times.truncate(count(times.len()));
        (!times.is_empty()).then(|| times.iter().sum::<f64>() / times.len() as f64)
    };
    let growth = |old: &Summary, new: &Summary| {
        quickest(old, new).zip(quickest(new, old)).map_or(new.median / old.median, |(old, new)| new / old)
    };
    let control = |name: &str| Some(growth(old_race.controls.get(name)?, new_race.controls.get(name)?));
    let is_on_gpu = new.detail.processor == Processor::Gpu && !new.detail.software_adapter;
    let is_threaded = (new.detail.threads > 1 && !new.detail.used_one_thread) || new.detail.software_adapter;
    // Gauges time arithmetic on the CPU, so none applies to a real GPU, and the threaded one applies only to
    // a kernel that uses threads.
    let gauges = rust::GAUGES.into_iter().filter(|&(_, threaded)| !is_on_gpu && (is_threaded || !threaded));
    let arithmetic = gauges.filter_map(|(name, _)| control(name)).reduce(f64::max);
    // Slower memory excuses only the part of the kernel's time that a copy would take.
    let share = old.detail.share_of_copy.unwrap_or(1.0).clamp(0.0, 1.0);
    let drift = match (arithmetic, control(&new.detail.copy)) {
        (Some(arithmetic), Some(copy)) => arithmetic.max(share * copy + (1.0 - share) * arithmetic),
        (arithmetic, copy) => arithmetic.or(copy).unwrap_or(1.0),
    };
    growth(&old.kernel_ms, &new.kernel_ms) / drift
}
