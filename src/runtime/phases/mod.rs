//! The method for one sample: which of a kernel's phases run, in what order, and which are timed.
//!
//! A runtime offers each phase of a kernel separately: upload, launch, readback and so on. Only this module
//! puts them together, so every language is timed in the same way. A kernel in the host's memory has one
//! time. A kernel on a device makes up to three trips for one sample: one with a wait after each phase,
//! which times the upload and the readback; one without those waits, which times the round trip; and a batch
//! of calls on the inputs that are already there, which times the kernel.

mod batches;
mod clock;
mod study;
mod timing;

pub use clock::{Clock, WallClock};
pub use timing::{Ramp, Timing};

use super::{Batch, Launch, LoadedKernel, Workspace, still_writing};
use crate::data::{Outputs, Task};
use crate::error::Result;
use crate::measure::thresholds::batch::*;
use crate::measure::thresholds::device::*;
use crate::measure::{Sample, Time};

/// A sample for each pass of one call.
pub type Split = Vec<Sample>;

/// What a kernel finds in its outputs and scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// The poison pattern, so that whatever it does not write shows.
    Poisoned,
    /// What the last call left, as in a program that works through a video.
    AsLeft,
    /// The same, straight after a sample on the same inputs. They are not sent again, and nothing is inspected.
    Again,
}

/// A kernel with what it takes to time it.
pub struct Phases<'a> {
    pub kernel: &'a mut dyn LoadedKernel,
    pub workspace: &'a mut Workspace,
    pub clock: &'a dyn Clock,
    /// Counts the kernel's calls.
    pub calls: &'a mut usize,
    pub timing: &'a mut Timing,
}

/// The outputs of one untimed call, for a kernel that is in no race: a maker, or a shader in its smoke test.
pub fn call_once(kernel: &mut dyn LoadedKernel, task: &Task) -> Result<Outputs> {
    let mut workspace = Workspace::new(task);
    kernel.prepare(&mut workspace)?;
    call_on(kernel, &mut workspace, Start::Poisoned)?;
    kernel.rest();
    Ok(workspace.outputs)
}

/// One untimed call of a kernel that has been prepared for the workspace.
pub(super) fn call_on(kernel: &mut dyn LoadedKernel, workspace: &mut Workspace, start: Start) -> Result<()> {
    let timing = &mut Timing::default();
    Phases { kernel, workspace, clock: &WallClock, calls: &mut 0, timing }
        .sample(start, Batch::ONCE, false)
        .map(drop)
}

impl Phases<'_> {
    /// Times a batch, and leaves its last call's outputs in the workspace.
    pub fn sample(&mut self, start: Start, batch: Batch, has_transfers: bool) -> Result<Sample> {
        match start {
            Start::Poisoned => self.kernel.poison(self.workspace)?,
            Start::AsLeft => {}
            Start::Again => {
                let sample = self.resident(batch)?;
                return self.kernel.fetch_outputs(self.workspace).map(|()| sample);
            }
        }
        let sample = if has_transfers { self.with_transfers(batch)? } else { self.in_place(batch)? };
        self.kernel.inspect(self.workspace).map(|()| sample)
    }

    /// Makes exactly one call, whatever its device's clock does, since a kernel that keeps state would see another.
    pub fn step(&mut self) -> Result<Sample> {
        let start = self.now();
        self.kernel.set_inputs(self.workspace)?;
        self.kernel.wait()?;
        let uploaded = self.now();
        let launch = self.launch(Batch::ONCE)?;
        let computed = self.now();
        self.kernel.fetch_outputs(self.workspace)?;
        let (upload, readback, sample) = (uploaded - start, self.now() - computed, self.per_call(launch, 1));
        self.kernel.inspect(self.workspace)?;
        Ok(Sample { upload, readback, total: upload + sample.wall + readback, ..sample })
    }

    /// Times a batch on the inputs that the device already has, and leaves its outputs there.
    pub fn resident(&mut self, batch: Batch) -> Result<Sample> {
        let sample = self.time_kernel(batch)?;
        Ok(Sample { total: sample.wall, ..sample })
    }

    /// The time from one frame's outputs to the next's while another is always on its way, if the
    /// kernel can overlap them. Filling and emptying the pipeline are left out.
    pub fn pipelined(&mut self) -> Result<Option<Time>> {
        if !self.kernel.can_overlap() {
            return Ok(None);
        }
        *self.calls += PIPELINED_FRAMES + 2;
        self.kernel.send_frame(self.workspace, 0)?;
        let mut arrivals = Vec::new();
        for frame in 0..=PIPELINED_FRAMES {
            self.kernel.send_frame(self.workspace, (frame + 1) % 2)?;
            self.kernel.receive_frame(self.workspace, frame % 2)?;
            arrivals.push(self.now());
        }
        self.kernel.receive_frame(self.workspace, (PIPELINED_FRAMES + 1) % 2)?;
        Ok(Some((arrivals[PIPELINED_FRAMES] - arrivals[0]) / PIPELINED_FRAMES as f64))
    }

    /// One more call on the same inputs, with a time for each pass. A wait after each would add to the
    /// kernel's own time, so that is never taken from here.
    pub fn pass_by_pass(&mut self, warm_ups: usize) -> Result<Split> {
        let cost = self.launch_cost(warm_ups)?;
        if warm_ups > 0 {
            self.launch(Batch { warm_ups, ..Batch::ONCE })?;
        }
        *self.calls += 1;
        let passes = self.kernel.launch_passes(self.workspace)?;
        Ok(passes.into_iter().map(|launch| Sample { launch: cost, ..self.per_call(launch, 1) }).collect())
    }

    fn in_place(&mut self, batch: Batch) -> Result<Sample> {
        self.kernel.set_inputs(self.workspace)?;
        let sample = self.time_kernel(batch)?;
        self.kernel.fetch_outputs(self.workspace)?;
        Ok(Sample { total: sample.wall, ..sample })
    }

    fn with_transfers(&mut self, mut batch: Batch) -> Result<Sample> {
        let start = self.clock.now();
        let mut sample = self.phase_by_phase()?;
        if batch == Batch::ONCE {
            return Ok(sample);
        }
        // Where a call is too slow for a warm-up, the waits between phases are too short to matter.
        if batch.warm_ups > 0 && sample.kernel() < SLOW_CALL {
            sample.total = self.end_to_end()?;
            // A device that is mostly idle lowers its clock, so it works for as long as it has waited.
            let idle = self.clock.now() - start - sample.kernel() * 2.0;
            batch.warm_ups = batch.warm_ups.max(self.timing.calls_to_last(idle.min(LONGEST_WARMING)));
        }
        let resident = self.time_kernel(batch)?;
        self.kernel.fetch_outputs(self.workspace)?;
        Ok(Sample { upload: sample.upload, readback: sample.readback, total: sample.total, ..resident })
    }

    /// One round trip that waits after each phase, so that each has its own time.
    fn phase_by_phase(&mut self) -> Result<Sample> {
        let start = self.now();
        self.kernel.set_inputs(self.workspace)?;
        self.kernel.wait()?;
        let upload = self.now() - start;
        let sample = self.time_kernel(Batch::ONCE)?;
        let computed = self.now();
        self.kernel.fetch_outputs(self.workspace)?;
        let readback = self.now() - computed;
        Ok(Sample { upload, readback, total: upload + sample.wall + readback, ..sample })
    }

    /// One round trip as a program would make it, with no wait that it can avoid.
    fn end_to_end(&mut self) -> Result<Time> {
        *self.calls += 1;
        let start = self.now();
        self.kernel.set_inputs(self.workspace)?;
        self.kernel.start(self.workspace)?;
        self.kernel.fetch_outputs(self.workspace)?;
        Ok(self.now() - start)
    }

    /// Sends the inputs and fetches the outputs, with no call in between.
    pub fn transfer_alone(&mut self) -> Result<()> {
        self.kernel.set_inputs(self.workspace)?;
        self.kernel.wait()?;
        self.kernel.fetch_outputs(self.workspace)
    }

    /// How long the outputs take to fetch after a batch and this long a rest.
    pub fn readback_after(&mut self, batch: Batch, rest: Time) -> Result<Time> {
        self.launch(batch)?;
        self.clock.sleep(rest);
        let start = self.now();
        self.kernel.fetch_outputs(self.workspace)?;
        Ok(self.now() - start)
    }

    /// Fails if the last call's outputs change within `patience`.
    pub fn watch_outputs(&mut self, patience: Time) -> Result<()> {
        let before = self.workspace.outputs.digest();
        self.clock.sleep(patience);
        self.kernel.fetch_outputs(self.workspace)?;
        if self.workspace.outputs.digest() == before { Ok(()) } else { Err(still_writing()) }
    }

    /// A clock that stands still while the kernel is only being reached in its worker.
    fn now(&self) -> Time {
        self.clock.now() - Time::from_ms(self.kernel.overhead_ms())
    }

    fn time_kernel(&mut self, batch: Batch) -> Result<Sample> {
        let mut launch = self.launch(batch)?;
        for _ in 1..CLOCK_TRIES {
            if launch.device().is_none() && self.timing.believes_the_clock() {
                launch = self.launch(batch)?;
            }
        }
        self.timing.is_clock_wrong |= launch.device().is_none();
        let mut sample = Sample { megahertz: self.kernel.megahertz(), ..self.per_call(launch, batch.calls) };
        // Only the first call after an eviction is cold, so a long batch cannot hide the launch here.
        if batch.cold {
            sample.launch = self.launch_cost(batch.warm_ups)?;
        }
        Ok(sample)
    }

    /// What a launch costs just now, if it has to be taken off a single call's time. It is measured anew
    /// for each sample, so that its noise shows in the intervals.
    fn launch_cost(&mut self, warm_ups: usize) -> Result<Time> {
        let calls = self.timing.calls_to_hide_the_launch();
        if calls < 2 {
            return Ok(Time::ZERO);
        }
        let batch = Batch { warm_ups: warm_ups.max(1), calls, cold: false };
        let long = self.launch(batch)?;
        let lone = self.launch(Batch { calls: 1, ..batch })?;
        Ok(launch_within(lone, long, calls).max(Time::ZERO - DEAREST_LAUNCH).min(DEAREST_LAUNCH))
    }

    fn per_call(&self, launch: Launch, calls: usize) -> Sample {
        let share = |total: Time| total.max(LEAST_TIME) / calls as f64;
        let claimed = launch.device().map(share);
        let device = if self.timing.believes_the_clock() { claimed } else { None };
        Sample { wall: share(launch.wall()), device, claimed, ..Sample::default() }
    }

    fn launch(&mut self, batch: Batch) -> Result<Launch> {
        *self.calls += batch.warm_ups + batch.calls;
        let launch = self.kernel.launch(self.workspace, batch)?;
        self.timing.compare_clocks(launch, batch);
        Ok(launch)
    }
}

/// The cost of the launch: a lone call's time, less what each further call adds to a `long` batch.
fn launch_within(lone: Launch, long: Launch, calls: usize) -> Time {
    lone.wall() - (long.wall() - lone.wall()) / (calls - 1) as f64
}
