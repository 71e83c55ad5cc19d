//! The method for one sample: which of a kernel's phases run, in what order, and which are timed.
//! Every call that is made of any kernel comes through here.

use std::time::Duration;

use super::Clock;
use super::batches::SLOW_CALL_MS;
use super::device::Timing;
use crate::error::Result;
use crate::measure::{LEAST_TIME_MS, Sample};
use crate::runtime::{Batch, Launch, LoadedKernel, Workspace};

/// Some drivers now and then give a launch no timestamps.
const TRIES_FOR_A_TIME: usize = 3;
/// The frames that are timed once a pipeline is full.
const PIPELINED_FRAMES: usize = 3;

/// A sample for each pass of one call.
pub type Split = Vec<Sample>;

/// What a kernel finds in its outputs and scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// The poison pattern, so that whatever it does not write shows.
    Poisoned,
    /// What the last call left, as in a program that works through a video.
    AsLeft,
}

/// A kernel with what it takes to time it.
pub(super) struct Phases<'a> {
    pub kernel: &'a mut dyn LoadedKernel,
    pub workspace: &'a mut Workspace,
    pub clock: &'a dyn Clock,
    /// Counts the kernel's calls.
    pub calls: &'a mut usize,
    pub timing: &'a mut Timing,
}

impl Phases<'_> {
    /// Times a batch, and leaves its last call's outputs in the workspace.
    pub fn sample(&mut self, start: Start, batch: Batch, has_transfers: bool) -> Result<Sample> {
        if start == Start::Poisoned {
            self.kernel.poison(self.workspace)?;
        }
        let sample = if has_transfers { self.with_transfers(batch)? } else { self.in_place(batch)? };
        self.kernel.inspect(self.workspace).map(|()| sample)
    }

    /// Times a batch on the inputs that the device already has, and leaves its outputs there.
    pub fn resident(&mut self, batch: Batch) -> Result<Sample> {
        let sample = self.time_kernel(batch)?;
        Ok(Sample { total: sample.wall, ..sample })
    }

    /// The time from one frame's outputs to the next's while another is always on its way, if the
    /// kernel can overlap them. Filling and emptying the pipeline are left out.
    pub fn pipelined(&mut self) -> Result<Option<f64>> {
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
        if batch.warm_ups > 0 && sample.kernel() < SLOW_CALL_MS {
            sample.total = self.end_to_end()?;
            // A device that is mostly idle lowers its clock, so it works for as long as it has waited.
            let idle_ms = self.clock.now() - start - 2.0 * sample.kernel();
            batch.warm_ups = batch.warm_ups.max(self.timing.calls_to_make_up_for(idle_ms));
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
    fn end_to_end(&mut self) -> Result<f64> {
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
    pub fn readback_after(&mut self, batch: Batch, rest: Duration) -> Result<f64> {
        self.launch(batch)?;
        self.clock.sleep(rest);
        let start = self.now();
        self.kernel.fetch_outputs(self.workspace)?;
        Ok(self.now() - start)
    }

    /// A clock that stands still while the kernel is only being reached in its worker.
    fn now(&self) -> f64 {
        self.clock.now() - self.kernel.overhead_ms()
    }

    pub fn time_kernel(&mut self, batch: Batch) -> Result<Sample> {
        let mut launch = self.launch(batch)?;
        for _ in 1..TRIES_FOR_A_TIME {
            if launch.device_ms.is_none() && self.timing.believes_the_clock() {
                launch = self.launch(batch)?;
            }
        }
        if launch.device_ms.is_none() {
            self.timing.give_up_on_the_clock();
        }
        let sample = Sample { megahertz: self.kernel.megahertz(), ..self.per_call(launch, batch.calls) };
        // A cold call cannot be one of a long batch.
        Ok(Sample { launch: if batch.cold { self.launch_cost(batch.warm_ups)? } else { 0.0 }, ..sample })
    }

    fn per_call(&self, launch: Launch, calls: usize) -> Sample {
        let share = |total: f64| total.max(LEAST_TIME_MS) / calls as f64;
        let claimed = launch.device_ms.map(share);
        let device = claimed.filter(|_| self.timing.believes_the_clock());
        Sample { wall: share(launch.wall_ms), device, claimed, ..Sample::default() }
    }

    pub fn launch(&mut self, batch: Batch) -> Result<Launch> {
        *self.calls += batch.warm_ups + batch.calls;
        let launch = self.kernel.launch(self.workspace, batch)?;
        self.timing.witness(launch, batch);
        Ok(launch)
    }
}
