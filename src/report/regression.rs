//! What got worse between two runs.
//!
//! Two runs never see the same machine. Other work only ever slows a round, so the best rounds are
//! compared, after taking out what the controls' best rounds say of the machine itself.

use std::path::{Component, Path, PathBuf};

use super::change::{self, Change};
use super::row::rows;
use super::table::Table;
use crate::engine::results::{Measurement, Race, Report};
use crate::error::{Result, invalid};
use crate::measure::{MIN_ROUNDS, Stop, Summary, format};
use crate::runtime::{Processor, rust};

/// The share by which a time may grow, unless the user says otherwise.
pub const DEFAULT_TOLERANCE: f64 = 0.15;

/// How far luck may have moved a ratio of best rounds. Within this, the quicker half decides.
const LUCK: f64 = 1.12;
/// A slowdown that even a single round shows.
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

type Run<'a> = (&'a Race, &'a Measurement);

/// `tolerance` is the share by which a time may grow.
pub fn compare(old: &Report, new: &Report, tolerance: f64) -> Result<Comparison> {
    let mut comparison = Comparison {
        table: Table::new(&["race", "variant", "before", "after", "slowdown, allowing for drift", "finding"]),
        notes: Vec::from_iter(machine_note(old, new)),
        regressions: 0,
        gaps: 0,
    };
    let mut unmatched: Vec<Run> =
        new.results.iter().map(|result| (&new.races[result.detail.race], result)).collect();
    for before in old.results.iter().map(|result| (&old.races[result.detail.race], result)) {
        let twin = unmatched.iter().position(|&(race, result)| is_same(before, race, &result.variant));
        match twin.map(|index| unmatched.remove(index)) {
            Some(after) => comparison.judge(before, after, tolerance),
            None => comparison.miss(before, new),
        }
    }
    for (race, result) in unmatched {
        comparison.gap(format!("{} in {} is only in the new run.", result.variant, race.heading()));
    }
    for race in &new.races {
        let is_old = |spec: &str| {
            old.results.iter().any(|result| is_same((&old.races[result.detail.race], result), race, spec))
        };
        for skipped in race.skipped.iter().filter(|skipped| !is_old(&skipped.variant)) {
            comparison.gap(format!(
                "{} in {} did not run: {}.",
                skipped.variant,
                race.heading(),
                skipped.why
            ));
        }
    }
    for race in old.races.iter().chain(&new.races).filter(|race| race.stop == Some(Stop::Cancelled)) {
        comparison.gap(format!("A run of {} was cancelled.", race.heading()));
    }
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
    /// The counts, in a sentence.
    pub fn summary(&self) -> String {
        let gaps = if self.gaps > 0 {
            format!("; {} missing, cancelled or not judged", self.gaps)
        } else {
            String::new()
        };
        format!("{} of {} regressed{gaps}.", self.regressions, self.table.rows.len())
    }

    fn judge(&mut self, before @ (old_race, old): Run, after @ (new_race, new): Run, tolerance: f64) {
        let same_input = plain_path(&old_race.source) == plain_path(&new_race.source)
            && (old_race.frames, &old_race.params) == (new_race.frames, &new_race.params);
        let same_means = (old.detail.threads, old.detail.shader_checks, old.detail.wall_clock)
            == (new.detail.threads, new.detail.shader_checks, new.detail.wall_clock)
            && (old.detail.device == new.detail.device || !(old.detail.own_device && new.detail.own_device));
        let mut change = change::in_promise(old, new);
        if same_input {
            change = change.or_worse(change::in_accuracy(old, new));
        }
        if !same_input || !same_means {
            let [old, new] = [old_race, new_race].map(Race::conditions);
            self.notes
                .push(format!("The settings of {} differ. Old: {old}. New: {new}.", old_race.heading()));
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
        self.add(before, figures, change);
    }

    fn miss(&mut self, before @ (old_race, old): Run, new: &Report) {
        let mut skipped =
            new.races.iter().flat_map(|race| race.skipped.iter().map(move |skipped| (race, skipped)));
        match skipped.find(|(race, skipped)| skipped.failed && is_same(before, race, &skipped.variant)) {
            Some((_, broken)) => {
                self.add(before, Default::default(), Change::Worse(format!("it fails: {}", broken.why)))
            }
            None => self.gap(format!("{} in {} is only in the old run.", old.variant, old_race.heading())),
        }
    }

    fn gap(&mut self, note: String) {
        self.gaps += 1;
        self.notes.push(note);
    }

    fn add(&mut self, (race, old): Run, [after, slowdown]: [String; 2], change: Change) {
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

/// Whether `spec` in `race` is the same variant at the same setting, however its path is written.
fn is_same((own_race, own): Run, race: &Race, spec: &str) -> bool {
    let whole =
        |race: &Race, spec: &str| Path::new(race.directory.as_deref().unwrap_or("")).join(plain_path(spec));
    own_race.heading() == race.heading()
        && (plain_path(&own.variant) == plain_path(spec)
            || whole(own_race, &own.variant) == whole(race, spec))
}

fn plain_path(text: &str) -> PathBuf {
    Path::new(text).components().filter(|part| *part != Component::CurDir).collect()
}

/// How many times slower it has become, beyond what the machine accounts for.
fn slowdown(before: Run, after: Run) -> f64 {
    let at_best = slowdown_of(before, after, |_| 1);
    slowdown_of(before, after, |rounds| rounds.div_ceil(2)).max(at_best / LUCK).min(at_best * LUCK)
}

/// The same, by the mean of the quickest rounds. `count` says how many those are.
fn slowdown_of((old_race, old): Run, (new_race, new): Run, count: fn(usize) -> usize) -> f64 {
    let quickest = |summary: &Summary| {
        let mut times: Vec<f64> = summary.samples.iter().copied().filter(|&time| time > 0.0).collect();
        times.sort_by(f64::total_cmp);
        times.truncate(count(times.len()));
        (!times.is_empty()).then(|| times.iter().sum::<f64>() / times.len() as f64)
    };
    let growth = |old: &Summary, new: &Summary| {
        quickest(old).zip(quickest(new)).map_or(new.median / old.median, |(old, new)| new / old)
    };
    let control = |name: &str| Some(growth(old_race.controls.get(name)?, new_race.controls.get(name)?));
    let is_on_gpu = new.detail.processor == Processor::Gpu && !new.detail.software_adapter;
    let is_threaded = (new.detail.threads > 1 && !new.detail.used_one_thread) || new.detail.software_adapter;
    let gauges = rust::GAUGES.into_iter().filter(|&(_, threaded)| !is_on_gpu && (is_threaded || !threaded));
    let arithmetic = gauges.filter_map(|(name, _)| control(name)).reduce(f64::max);
    // Slower memory excuses only the part of its time that a copy would take.
    let share = old.detail.share_of_copy.unwrap_or(1.0).clamp(0.0, 1.0);
    let machine = match (arithmetic, control(&new.detail.copy)) {
        (Some(arithmetic), Some(copy)) => arithmetic.max(share * copy + (1.0 - share) * arithmetic),
        (arithmetic, copy) => arithmetic.or(copy).unwrap_or(1.0),
    };
    growth(&old.kernel_ms, &new.kernel_ms) / machine
}
