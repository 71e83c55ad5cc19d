//! A kernel in a race, and what it does when its turn comes.

use super::judge::{Call, Judge, Judged};
use super::loaded::LoadedVariant;
use super::pause_record::PauseRecord;
use super::state::Engine;
use crate::error::{Error, Result};
use crate::measure::thresholds::batch::*;
use crate::measure::thresholds::rounds::*;
use crate::measure::{Sample, Time, kernel_times};
use crate::runtime::phases::{Split, Start};
use crate::runtime::{Batch, Workspace};

/// Why a kernel is in the rounds.
pub enum Role<'a> {
    /// One of the user's rivals. The outputs of its timed calls are judged.
    Variant(Box<Judge<'a>>),
    /// The kernel that `explain` is asked about. It has been checked beforehand.
    Explained,
    /// Something to compare those with, such as a copy.
    Control,
    /// Fixed arithmetic, whose time shows how fast the machine is just now. It has no arrays to warm.
    Gauge,
}

/// The rounds in which an entrant is timed.
#[derive(Clone, Copy, PartialEq)]
pub enum Turns {
    Every,
    First(usize),
    WithTransfers,
    /// The first few, and then only as many as take a small share of the time.
    Few,
}

/// Which round it is, and of what kind.
#[derive(Clone, Copy, Default)]
pub struct Round {
    /// Counted from 0.
    pub number: usize,
    /// The same count, of the rounds with transfers alone. Those take the judge's frames in turn.
    pub trip: usize,
    /// It has no transfers: devices keep the last round's inputs, and only their kernels are timed.
    pub is_resident: bool,
    /// The controls that take few turns have had their share of the time.
    pub skips_controls: bool,
}

/// A variant or a control with the samples that the rounds take of it. It can be made only from the times of a
/// call, so it is always known where it runs and about how long it takes.
pub struct Entrant<'a> {
    pub loaded: LoadedVariant,
    pub role: Role<'a>,
    /// An index into the race's workspaces.
    pub workspace: usize,
    /// Its latest times from before the rounds, which decide its batch.
    pub estimate: Sample,
    /// The control that copies its arrays, and how long that takes. Without one, it takes for ever.
    pub copy_name: String,
    pub copy_time: Time,
    /// The control that bounds its round trip, if it has one.
    pub transfer_name: &'static str,
    pub turns: Turns,
    /// The caches are evicted before each of its samples.
    pub is_cold: bool,
    /// Its time depends on the content, so it is timed on the user's frame alone and not on the twin.
    pub keeps_to_one_frame: bool,
    /// Some kernel of its race keeps state inside, so there is no right answer to hold its timed calls to.
    pub is_among_state: bool,
    pub batch: Batch,
    /// One for each round that it has taken part in.
    pub samples: Vec<Sample>,
    /// Its times pass by pass.
    pub splits: Vec<Split>,
    pub pauses: PauseRecord,
    /// How it has broken its promise. It is still timed, but its outputs are judged no more.
    pub violation: Option<String>,
    /// Why it has broken down. It then has no samples and gets no more turns.
    pub failure: Option<Error>,
    pub last_turn: Time,
}

impl<'a> Entrant<'a> {
    pub fn new(loaded: LoadedVariant, role: Role<'a>, workspace: usize, estimate: Sample) -> Self {
        Self {
            loaded,
            role,
            workspace,
            estimate,
            copy_name: String::new(),
            copy_time: Time::FOREVER,
            transfer_name: "",
            turns: Turns::Every,
            is_cold: false,
            keeps_to_one_frame: false,
            is_among_state: false,
            batch: Batch::ONCE,
            samples: Vec::new(),
            splits: Vec::new(),
            pauses: PauseRecord::default(),
            violation: None,
            failure: None,
            last_turn: Time::ZERO,
        }
    }

    /// Makes a control's first call.
    pub fn control(
        engine: &mut Engine,
        mut loaded: LoadedVariant,
        workspaces: &mut [Workspace],
        workspace: usize,
    ) -> Result<Self> {
        let first = loaded.sample(engine, &mut workspaces[workspace], Start::Poisoned, Batch::ONCE)?;
        Ok(Self::new(loaded, Role::Control, workspace, first))
    }

    pub fn is_a_variant(&self) -> bool {
        matches!(self.role, Role::Variant(_))
    }

    pub fn is_a_gauge(&self) -> bool {
        matches!(self.role, Role::Gauge)
    }

    /// Whether the race is about this kernel, and the others are only there to be compared with it.
    pub fn is_a_subject(&self) -> bool {
        matches!(self.role, Role::Variant(_) | Role::Explained)
    }

    pub fn kernel_times(&self) -> Vec<f64> {
        kernel_times(&self.samples)
    }

    pub fn takes_part_in(&self, round: Round) -> bool {
        match self.turns {
            Turns::Every => true,
            Turns::First(rounds) => round.number < rounds,
            Turns::WithTransfers => !round.is_resident,
            Turns::Few => !round.skips_controls,
        }
    }

    pub fn drop_out(&mut self, cause: Error) {
        log::debug!("{} has dropped out: {cause}", self.loaded.label);
        self.samples.clear();
        self.failure = Some(cause);
    }

    /// Does some `work` with its kernel, unless it has dropped out. An error makes it drop out.
    pub fn attempt(
        &mut self,
        workspaces: &mut [Workspace],
        work: impl FnOnce(&mut Self, &mut Workspace) -> Result<()>,
    ) {
        let workspace = &mut workspaces[self.workspace];
        if self.failure.is_none()
            && let Err(cause) = work(self, workspace)
        {
            self.drop_out(cause);
        }
    }

    /// Finds out how its device must be timed. That also warms the device up.
    pub fn study(&mut self, engine: &mut Engine, workspace: &mut Workspace) -> Result<()> {
        self.loaded.study(engine, workspace)?;
        if let Some(call) = self.loaded.timing().call {
            self.estimate = Sample { wall: call, total: call, ..Sample::default() };
        }
        Ok(())
    }

    /// Calls it until two calls in a row take about as long, or until the time is used up.
    pub fn warm_up(&mut self, engine: &mut Engine, workspace: &mut Workspace, length: Time) -> Result<()> {
        let end = engine.clock.now() + length;
        while engine.clock.now() + self.estimate.total < end {
            let sample = self.sample(engine, workspace, Round::default(), Batch::ONCE)?;
            let change = (sample.kernel() / self.estimate.kernel() - 1.0).abs();
            self.estimate = sample;
            if change < STABLE {
                break;
            }
        }
        Ok(())
    }

    /// Takes one sample and keeps it. The turn also times frames in flight and single passes, where those apply.
    pub fn take_turn(&mut self, engine: &mut Engine, workspace: &mut Workspace, round: Round) -> Result<()> {
        let start = engine.clock.now();
        let mut sample = self.sample(engine, workspace, round, self.batch)?;
        sample.is_resident = round.is_resident;
        sample.lacks_controls = round.skips_controls;
        if sample.upload + sample.readback > sample.total * LEAST_TRANSFER_SHARE {
            sample.pipelined = self.loaded.with_phases(engine, workspace, |phases| phases.pipelined())?;
        }
        let most_splits = if sample.kernel() < SLOW_CALL { MOST_SPLITS } else { SPLITS_OF_A_SLOW_CALL };
        if self.is_a_subject() && self.splits.len() < most_splits {
            self.splits.extend(self.loaded.split(engine, workspace)?);
        }
        self.samples.push(sample);
        // Its threads may spin for a moment after the call, and would slow the next kernel.
        if !self.loaded.conditions.used_one_thread {
            engine.clock.sleep(self.loaded.conditions.afterglow);
        }
        self.last_turn = engine.clock.now() - start;
        Ok(())
    }

    /// About how long its turn takes in a round without transfers.
    pub fn resident_turn(&self) -> Time {
        match self.samples.last() {
            Some(last) if self.loaded.is_on_a_device() => {
                last.wall * (self.batch.warm_ups + self.batch.calls) as f64
            }
            Some(_) => self.last_turn,
            None => Time::ZERO,
        }
    }

    /// Takes one sample as its turn in this round would, but does not keep it.
    pub fn sample(
        &mut self,
        engine: &mut Engine,
        workspace: &mut Workspace,
        round: Round,
        batch: Batch,
    ) -> Result<Sample> {
        if self.loaded.is_on_a_device() && (round.is_resident || !self.is_a_variant()) {
            return self.loaded.sample_resident(engine, workspace, batch);
        }
        let Role::Variant(judge) = &mut self.role else {
            return self.loaded.sample(engine, workspace, Start::AsLeft, batch);
        };
        let frame = if self.keeps_to_one_frame { 0 } else { round.trip % judge.frames.len() };
        if self.violation.is_some() || self.is_among_state {
            workspace.overwrite_inputs(&judge.frames[frame].task);
            return self.loaded.sample(engine, workspace, Start::Poisoned, batch);
        }
        let call = Call { frame, start: Start::Poisoned, batch, occasion: "which was timed" };
        let Judged { sample, violation } = judge.sample(engine, &mut self.loaded, workspace, call)?;
        self.violation = violation.map(|how| call.describe_fault(&self.loaded, &how));
        Ok(sample)
    }
}
