//! The method for one sample: which of a kernel's phases run, in what order, and which are timed.
//! Every call that is made of any kernel comes through here.

use std::time::Duration;

use super::Clock;
use crate::error::Result;
use crate::measure::{Sample, median};
use crate::runtime::{Batch, Launch, LoadedKernel, Workspace};

const EMPTY_LAUNCHES: usize = 5;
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
}

impl Phases<'_> {
    /// Times a batch, and leaves its last call's outputs in the workspace. `latency` is the cost of
    /// an empty launch, for a device whose transfers are timed.
    pub fn sample(&mut self, start: Start, batch: Batch, latency: Option<f64>) -> Result<Sample> {
        if start == Start::Poisoned {
            self.kernel.poison(self.workspace)?;
        }
        let sample = match latency {
            Some(latency) => self.with_transfers(batch, latency)?,
            None => self.in_place(batch)?,
        };
        self.kernel.inspect(self.workspace).map(|()| sample)
    }

    /// Times a batch on the inputs that the device already has, and leaves its outputs there.
    pub fn resident(&mut self, batch: Batch, latency: f64) -> Result<Sample> {
        let sample = self.time_kernel(batch, latency)?;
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
    pub fn pass_by_pass(&mut self, latency: f64) -> Result<Split> {
        *self.calls += 1;
        let sample = |launch: Launch| Sample {
            wall: launch.wall_ms,
            device: launch.device_ms,
            latency,
            ..Sample::default()
        };
        Ok(self.kernel.launch_passes(self.workspace)?.into_iter().map(sample).collect())
    }

    /// What a launch of no calls costs by the wall clock.
    pub fn latency(&mut self) -> Result<f64> {
        let empty = (0..EMPTY_LAUNCHES).map(|_| Ok(self.launch(Batch { calls: 0, ..Batch::ONCE })?.wall_ms));
        Ok(median(&empty.collect::<Result<Vec<_>>>()?))
    }

    fn in_place(&mut self, batch: Batch) -> Result<Sample> {
        self.kernel.set_inputs(self.workspace)?;
        let sample = self.time_kernel(batch, 0.0)?;
        self.kernel.fetch_outputs(self.workspace)?;
        Ok(Sample { total: sample.wall, ..sample })
    }

    fn with_transfers(&mut self, batch: Batch, latency: f64) -> Result<Sample> {
        let start = self.clock.now();
        let mut sample = self.phase_by_phase(latency)?;
        if batch == Batch::ONCE {
            return Ok(sample);
        }
        // Where a call is too slow for a warm-up, the waits between phases are too short to matter.
        if batch.warm_ups > 0 {
            sample.total = self.end_to_end()?;
            self.keep_busy(batch.calls, self.clock.now() - start - 2.0 * sample.kernel())?;
        }
        let resident = self.time_kernel(Batch { warm_ups: 0, ..batch }, latency)?;
        self.kernel.fetch_outputs(self.workspace)?;
        Ok(Sample { upload: sample.upload, readback: sample.readback, total: sample.total, ..resident })
    }

    /// One round trip that waits after each phase, so that each has its own time.
    fn phase_by_phase(&mut self, latency: f64) -> Result<Sample> {
        let start = self.now();
        self.kernel.set_inputs(self.workspace)?;
        self.kernel.wait()?;
        let upload = self.now() - start;
        let sample = self.time_kernel(Batch::ONCE, latency)?;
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

    /// A device that is mostly idle lowers its clock, so it works for as long as it has waited.
    fn keep_busy(&mut self, calls: usize, idle_ms: f64) -> Result<()> {
        let end = self.clock.now() + idle_ms;
        while self.clock.now() < end {
            self.launch(Batch { warm_ups: calls, calls: 0, cold: false })?;
        }
        Ok(())
    }

    fn time_kernel(&mut self, batch: Batch, latency: f64) -> Result<Sample> {
        let launch = self.launch(batch)?;
        // A coarse clock may not have moved at all, and a time of zero has no ratio.
        let per_call = |total: f64| total.max(1e-6) / batch.calls as f64;
        Ok(Sample {
            wall: per_call(launch.wall_ms),
            device: launch.device_ms.map(per_call),
            latency: latency / batch.calls as f64,
            megahertz: self.kernel.megahertz(),
            ..Sample::default()
        })
    }

    fn launch(&mut self, batch: Batch) -> Result<Launch> {
        *self.calls += batch.warm_ups + batch.calls;
        self.kernel.launch(self.workspace, batch)
    }
}
