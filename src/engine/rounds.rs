//! Times variants against each other on one task: warm up, then shuffled rounds until enough is known.

use super::batches::{SLOW_CALL_MS, calls_to_last, hot_batch};
use super::judge::{Call, Judge};
use super::load::Load;
use super::pausing::{self, Pausing};
use super::phases::{Split, Start};
use super::{Engine, LoadedVariant, Progress};
use crate::error::Result;
use crate::measure::{FasterCores, Goal, MIN_ROUNDS, Ratio, Sample, Stop, StopRule, kernel_times};
use crate::runtime::{Batch, Processor, Workspace};

/// A copy decides no verdict, and should leave the rounds' time to those who do.
const COPY_BATCH_MS: f64 = 0.1;
/// A kernel this many times slower than its copy hardly cares which cache its arrays are in.
const BEYOND_MEMORY: f64 = 5.0;
const STABLE: f64 = 0.05;
const WARM_UP_SHARE: f64 = 0.15;
/// After a round with transfers, so that the first look at the precision finds five of those.
const MOST_RESIDENT_ROUNDS: usize = 7;
/// Where the transfers are less of a round trip, frames in flight have nothing to gain.
const LEAST_TRANSFER_SHARE: f64 = 0.05;

/// Enough to tell two kinds of core apart, for which the default budget stretches so many times.
const TWO_SPEED_ROUNDS: usize = 24;
const TWO_SPEED_BUDGETS: f64 = 4.0;

/// Passes decide no verdict, and a slow kernel's should leave the time to the rounds.
const MOST_SPLITS: usize = 25;
const SLOW_SPLITS: usize = 3;

/// When the rounds end.
#[derive(Clone, Copy)]
pub struct Budget {
    pub seconds: f64,
    /// How long it may take in all to reach the rounds that a verdict needs.
    pub seconds_for_a_verdict: f64,
    pub goal: Goal,
    pub cold: bool,
}

/// The rounds in which something is timed.
#[derive(Clone, Copy)]
pub enum Turns {
    Every,
    First(usize),
    /// Those with transfers.
    Trips,
}

/// Where a race stands. The rounds with transfers take the judge's frames in turn.
#[derive(Clone, Copy, Default)]
struct Round {
    number: usize,
    trip: usize,
    /// Devices keep the last round's inputs, and only their kernels are timed.
    is_resident: bool,
}

/// A variant or a control that has run once, with the samples that the rounds take of it.
pub struct Timed<'a> {
    pub variant: &'a mut LoadedVariant,
    /// An index into the workspaces.
    pub(super) workspace: usize,
    /// A control has none.
    pub(super) judge: Option<Judge<'a>>,
    /// The rounds go on only while one of these runs. The others are there to be compared with.
    pub is_a_subject: bool,
    /// How it has broken its promise. Its outputs are then judged no more.
    pub violation: Option<String>,
    /// How long a copy of its arrays takes, or nothing for a gauge, which has none.
    pub copy_ms: Option<f64>,
    pub turns: Turns,
    pub batch: Batch,
    /// The caches are evicted before each of its samples, whatever the budget says.
    pub is_cold: bool,
    pub samples: Result<Vec<Sample>>,
    /// Nothing unless its passes are to be timed apart.
    pub splits: Option<Vec<Split>>,
    pub(super) estimate: Sample,
    pub(super) pausing: Pausing,
    /// Its time depends on the content, so it is timed on the user's frame alone and not on the twin.
    pub keeps_to_one_frame: bool,
    /// How long its last turn took in all.
    turn_ms: f64,
}

impl<'a> Timed<'a> {
    pub fn new(
        variant: &'a mut LoadedVariant,
        workspace: usize,
        judge: Option<Judge<'a>>,
        estimate: Sample,
    ) -> Self {
        Self {
            variant,
            workspace,
            is_a_subject: judge.is_some(),
            judge,
            violation: None,
            turns: Turns::Every,
            turn_ms: 0.0,
            copy_ms: Some(f64::INFINITY),
            batch: Batch::ONCE,
            is_cold: false,
            samples: Ok(Vec::new()),
            splits: None,
            estimate,
            pausing: Pausing::default(),
            keeps_to_one_frame: false,
        }
    }

    fn takes_part_in(&self, round: Round) -> bool {
        match self.turns {
            Turns::Every => true,
            Turns::First(rounds) => round.number < rounds,
            Turns::Trips => !round.is_resident,
        }
    }

    fn is_on_a_device(&self) -> bool {
        self.variant.is_on_a_device()
    }

    /// Takes its turn, and keeps the sample.
    fn take_turn(&mut self, engine: &mut Engine, workspaces: &mut [Workspace], round: Round) {
        let start = engine.clock.now();
        let Some(mut sample) = self.sample(engine, workspaces, round) else { return };
        sample.is_resident = round.is_resident;

        if self.is_on_a_device() && sample.upload + sample.readback > LEAST_TRANSFER_SHARE * sample.total {
            match self.variant.pipelined(engine, &mut workspaces[self.workspace]) {
                Ok(pipelined) => sample.pipelined = pipelined,
                Err(cause) => self.samples = Err(cause),
            }
        }
        let most = if sample.kernel() < SLOW_CALL_MS { MOST_SPLITS } else { SLOW_SPLITS };
        if let Some(splits) = self.splits.as_mut().filter(|splits| splits.len() < most) {
            match self.variant.split(engine, &mut workspaces[self.workspace]) {
                Ok(split) => splits.extend(split),
                Err(cause) => self.samples = Err(cause),
            }
        }
        self.samples.iter_mut().for_each(|samples| samples.push(sample));
        engine.clock.sleep(self.variant.afterglow());
        self.turn_ms = engine.clock.now() - start;
    }

    /// About how long its turn takes in a round without transfers.
    fn resident_turn_ms(&self) -> f64 {
        let last = self.samples.as_ref().ok().and_then(|samples| samples.last());
        let calls = (self.batch.warm_ups + self.batch.calls) as f64;
        last.map_or(0.0, |last| if self.is_on_a_device() { calls * last.wall } else { self.turn_ms })
    }

    /// Nothing once it has broken down.
    fn sample(&mut self, engine: &mut Engine, workspaces: &mut [Workspace], round: Round) -> Option<Sample> {
        self.samples.as_ref().ok()?;
        let workspace = &mut workspaces[self.workspace];
        let stays_resident = self.is_on_a_device() && (round.is_resident || self.judge.is_none());
        let turn = if self.keeps_to_one_frame { 0 } else { round.trip };
        let taken = match &mut self.judge {
            _ if stays_resident => self.variant.sample_resident(engine, workspace, self.batch),
            None => self.variant.sample(engine, workspace, Start::AsLeft, self.batch),
            Some(judge) if self.violation.is_some() => {
                workspace.overwrite_inputs(&judge.frames[turn % judge.frames.len()].task);
                self.variant.sample(engine, workspace, Start::Poisoned, self.batch)
            }
            Some(judge) => {
                let frame = turn % judge.frames.len();
                let call =
                    Call { frame, start: Start::Poisoned, batch: self.batch, occasion: "which was timed" };
                judge.sample(engine, self.variant, workspace, call).map(|(sample, violation)| {
                    self.violation = violation.map(|how| call.blame(self.variant, &how));
                    sample
                })
            }
        };
        taken.map_err(|cause| self.samples = Err(cause)).ok()
    }

    /// Gives it the calls that its device needs, and tells whether those are others than it had.
    fn lengthen(&mut self, engine: &Engine) -> bool {
        let batch = self.variant.lengthened(engine, self.batch);
        std::mem::replace(&mut self.batch, batch) != batch
    }

    fn study(&mut self, engine: &mut Engine, workspaces: &mut [Workspace]) {
        if self.samples.is_ok()
            && let Err(cause) = self.variant.study(engine, &mut workspaces[self.workspace])
        {
            self.samples = Err(cause);
        }
        self.estimate = self.variant.timing().call().unwrap_or(self.estimate);
    }

    fn warm_up(&mut self, engine: &mut Engine, workspaces: &mut [Workspace], milliseconds: f64) {
        let end = engine.clock.now() + milliseconds;
        while engine.clock.now() + self.estimate.total < end {
            let Some(sample) = self.sample(engine, workspaces, Round::default()) else { return };
            let change = (sample.kernel() / self.estimate.kernel() - 1.0).abs();
            self.estimate = sample;
            if change < STABLE {
                return;
            }
        }
    }
}

/// How the rounds went.
pub(super) struct Ending {
    /// Nothing if every subject broke down.
    pub stop: Option<Stop>,
    /// The share of the samples that ran on slower cores, and were left out.
    pub on_slower_cores: Option<f64>,
}

/// Fills in everyone's samples.
pub(super) fn run(
    engine: &mut Engine,
    all: &mut [Timed],
    workspaces: &mut [Workspace],
    budget: Budget,
    load: &mut Load,
    progress: Progress,
) -> Ending {
    let stop = take_rounds(engine, all, workspaces, budget, load, progress);
    let on_slower_cores = keep_to_the_faster_cores(all);
    let is_busy = load.remark().is_some();
    for timed in all {
        if is_busy && timed.batch.cold {
            timed.pausing.excuse_other_programs();
        }
        let has_transfers = timed.is_on_a_device();
        let samples = timed.samples.iter_mut().flatten();
        samples.for_each(|sample| timed.pausing.charge(sample, timed.batch, has_transfers));
    }
    Ending { stop, on_slower_cores }
}

fn take_rounds(
    engine: &mut Engine,
    all: &mut [Timed],
    workspaces: &mut [Workspace],
    budget: Budget,
    load: &mut Load,
    progress: Progress,
) -> Option<Stop> {
    all.iter_mut().for_each(|timed| timed.study(engine, workspaces));
    let start = engine.clock.now();
    let seconds = |engine: &Engine| (engine.clock.now() - start) / 1e3;
    for index in 0..all.len() {
        let share = WARM_UP_SHARE * budget.seconds * 1e3 / all.len() as f64;
        // A device has been warmed by its study.
        if !all[index].is_on_a_device() {
            all[index].warm_up(engine, workspaces, share);
        }
        all[index].batch = batch_for(&all[index], &all[..index], budget.cold);
    }
    all.iter_mut().for_each(|timed| _ = timed.lengthen(engine));

    pausing::look_for(engine, all, workspaces, budget.seconds, progress);
    pausing::span(all, budget.seconds);

    let mut rule = StopRule::new(budget.seconds, budget.goal);
    let mut seconds_for_a_verdict = budget.seconds_for_a_verdict;
    let mut round = Round::default();
    let mut resident_rounds = 0;
    loop {
        load.watch(engine);
        let counts: Vec<usize> = all.iter().map(|timed| timed.samples.as_ref().map_or(0, Vec::len)).collect();
        let began = engine.clock.now();
        // The closer in time two rivals run, the more of the noise they share.
        let mut order = shuffled(all.len());
        order.retain(|&index| all[index].takes_part_in(round));
        order.sort_by_key(|&index| all[index].judge.is_none());
        for index in order {
            all[index].take_turn(engine, workspaces, round);
            // The first round is always finished, so that there is something to show.
            if !progress((seconds(engine) / budget.seconds).min(1.0) as f32, "") && round.number > 0 {
                for (timed, count) in all.iter_mut().zip(counts) {
                    timed.samples.iter_mut().for_each(|samples| samples.truncate(count));
                }
                return Some(Stop::Cancelled);
            }
        }
        if !all.iter().any(|timed| timed.is_a_subject && timed.samples.is_ok()) {
            return None;
        }
        round.number += 1;
        let may_have_two_speeds = round.number < TWO_SPEED_ROUNDS
            && seconds(engine) < TWO_SPEED_BUDGETS * budget.seconds
            && all.iter().any(|timed| timed.pausing.may_be_slower_cores());
        let needs_more =
            (round.trip + 1 < MIN_ROUNDS || may_have_two_speeds) && seconds(engine) < seconds_for_a_verdict;
        let mut stop =
            if needs_more { None } else { rule.after(round.number, seconds(engine), || ratios(all)) };
        // A device's clock may have failed.
        let mut has_new_batches =
            all.iter_mut().map(|timed| timed.lengthen(engine)).filter(|&has| has).count() > 0;
        if stop.is_some() || round.number.is_power_of_two() {
            let is_in_doubt = pausing::watch(all);
            stop.take_if(|stop| is_in_doubt && *stop == Stop::Precision);
            has_new_batches |= pausing::span(all, budget.seconds);
        }
        if has_new_batches {
            all.iter_mut().flat_map(|timed| &mut timed.samples).for_each(Vec::clear);
            (rule, round) = (StopRule::new(budget.seconds, budget.goal), Round::default());
            seconds_for_a_verdict = budget.seconds_for_a_verdict + seconds(engine);
            continue;
        }
        if stop.is_some() {
            return stop;
        }
        resident_rounds = match round.is_resident {
            // A question of which side is asked of the round trip too.
            _ if budget.goal != Goal::Precision || seconds(engine) >= budget.seconds => 0,
            true => resident_rounds - 1,
            false => resident_rounds_after(all, round, engine.clock.now() - began),
        };
        round.is_resident = resident_rounds > 0;
        round.trip += usize::from(!round.is_resident);
    }
}

/// As many rounds without transfers as take half as long as the one with them.
fn resident_rounds_after(all: &[Timed], round: Round, trip_ms: f64) -> usize {
    if !all.iter().any(|timed| timed.judge.is_some() && timed.is_on_a_device()) {
        return 0;
    }
    let taking_part = all.iter().filter(|timed| timed.takes_part_in(Round { is_resident: true, ..round }));
    let resident_ms: f64 = taking_part.map(Timed::resident_turn_ms).sum();
    ((trip_ms / 2.0 / resident_ms) as usize).min(MOST_RESIDENT_ROUNDS)
}

/// The order of one round's turns.
pub fn shuffled(count: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    fastrand::shuffle(&mut order);
    order
}

/// Variants of like speed get the same batch, since the first call of one is never quite like the rest.
fn batch_for(timed: &Timed, earlier: &[Timed], cold: bool) -> Batch {
    let Some(copy_ms) = timed.copy_ms else { return Batch { warm_ups: 1, ..Batch::ONCE } };
    let kernel = timed.estimate.kernel();
    let mut own = hot_batch(kernel);
    // Other threads can take longer to wake than so short a batch lasts.
    if timed.judge.is_none()
        && timed.variant.variant.processor() == Processor::Cpu
        && !timed.variant.is_threaded()
    {
        own.calls = calls_to_last(COPY_BATCH_MS, kernel);
    }

    if kernel > BEYOND_MEMORY * copy_ms {
        own.warm_ups = own.warm_ups.min(1);
    }
    if cold || timed.is_cold {
        own = Batch { calls: 1, cold: true, ..own };
    }
    let alike = |other: &&Timed| {
        other.copy_ms.is_some()
            && other.is_cold == timed.is_cold
            && other.variant.variant.processor() == timed.variant.variant.processor()
            && (0.6..1.6).contains(&(other.estimate.kernel() / kernel))
    };
    earlier.iter().find(alike).map_or(own, |other| other.batch)
}

/// Only kernels that run on the processor in every round can show its cores. Controls alone cost no variant its rounds.
fn faster_cores(all: &[Timed]) -> Option<FasterCores> {
    let times = |timed: &Timed| match (&timed.samples, timed.turns) {
        (Ok(samples), Turns::Every) if !timed.is_on_a_device() && timed.copy_ms.is_some() => {
            kernel_times(samples)
        }
        _ => Vec::new(),
    };
    let cores = FasterCores::among(&all.iter().map(times).collect::<Vec<_>>())?;
    (0..all.len()).any(|index| all[index].is_a_subject && cores.has_two_clusters(index)).then_some(cores)
}

/// Returns the share of the samples that were on slower ones, if there are two kinds.
fn keep_to_the_faster_cores(all: &mut [Timed]) -> Option<f64> {
    let cores = faster_cores(all)?;
    for (index, timed) in all.iter_mut().enumerate().filter(|(_, timed)| matches!(timed.turns, Turns::Every))
    {
        timed.pausing.excuse_slower_cores();
        let Ok(samples) = &mut timed.samples else { continue };
        let kept = cores.keep(index, samples).into_iter().zip(&cores.rounds);
        *samples = kept
            .map(|(sample, &round)| Sample { is_resident: samples[round].is_resident, ..sample })
            .collect();
    }
    Some(cores.slower_share)
}

fn ratios(all: &[Timed]) -> Vec<Ratio> {
    let cores = faster_cores(all);
    let variants = all.iter().enumerate().filter(|(_, timed)| timed.judge.is_some());
    let mut times = variants.map(|(index, timed)| {
        let times = kernel_times(timed.samples.as_deref().unwrap_or_default());
        cores.as_ref().map_or(times.clone(), |cores| cores.keep(index, &times))
    });
    let baseline = times.next().unwrap_or_default();
    times.filter_map(|times| Ratio::paired(&baseline, &times)).collect()
}
