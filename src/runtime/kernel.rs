//! The phases of a loaded kernel. [`super::phases`] decides their order, and what is timed.

use std::sync::{Arc, Weak};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::worker::{Layout, SharedArrays};
use crate::cpu;
use crate::data::{Outputs, Task};
use crate::error::{Error, Result, failed};
use crate::measure::{Time, milliseconds};

/// Code on its device. It keeps its arrays at the same addresses while the task's shape stays the same.
pub trait LoadedKernel: Send {
    /// Compiles and allocates for the workspace's task, unless the last one had the same shape.
    fn prepare(&mut self, workspace: &mut Workspace) -> Result<()>;

    /// Fills its outputs, scratch memory and guard zones with the poison pattern.
    fn poison(&mut self, workspace: &mut Workspace) -> Result<()>;

    /// Fills its outputs and scratch memory with zeros, as a kernel that keeps state finds them at first.
    fn zero(&mut self, workspace: &mut Workspace) -> Result<()> {
        workspace.outputs.arrays.values_mut().for_each(|array| Arc::make_mut(array).bytes_mut().fill(0));
        Ok(())
    }

    /// Starts to move the workspace's inputs to where the kernel reads them.
    fn set_inputs(&mut self, workspace: &Workspace) -> Result<()>;

    /// Waits for whatever has been started.
    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes the calls, and waits for them.
    fn launch(&mut self, workspace: &mut Workspace, batch: Batch) -> Result<Launch>;

    /// Makes one call with a wait after each of its passes, if its conditions name several.
    fn launch_passes(&mut self, _workspace: &mut Workspace) -> Result<Vec<Launch>> {
        Ok(Vec::new())
    }

    /// Starts one call, as a program would that wants only its outputs.
    fn start(&mut self, workspace: &mut Workspace) -> Result<()> {
        self.launch(workspace, Batch::ONCE).map(drop)
    }

    /// Brings the last call's outputs into the workspace.
    fn fetch_outputs(&mut self, workspace: &mut Workspace) -> Result<()>;

    /// Whether it can take a frame while the last is still on its way back.
    fn can_overlap(&self) -> bool {
        false
    }

    /// Starts a frame's whole round trip, if it can overlap. Frames take the slots 0 and 1 in turn.
    fn send_frame(&mut self, _workspace: &Workspace, _slot: usize) -> Result<()> {
        Ok(())
    }

    /// Brings the outputs of the frame in this slot into the workspace.
    fn receive_frame(&mut self, _workspace: &mut Workspace, _slot: usize) -> Result<()> {
        Ok(())
    }

    /// Fails if it has written where it may not since it was last poisoned.
    fn inspect(&mut self, workspace: &Workspace) -> Result<()>;

    /// Says more about wrong outputs than that they are `seen` to be wrong, if it can. It may run again.
    fn explain(&mut self, _workspace: &Workspace, seen: String) -> Result<String> {
        Ok(seen)
    }

    /// Keeps its threads off the processor between its turns, so that they slow nobody else.
    fn rest(&mut self) {}

    /// Lets them run again. That comes well before a launch, so that they have spread over the cores by then.
    fn wake(&mut self) {}

    /// How much of the time in its phases has gone, so far, on reaching it in another process.
    fn overhead_ms(&self) -> f64 {
        0.0
    }

    /// How fast its device's cores are running, where that can be read.
    fn megahertz(&self) -> Option<f64> {
        None
    }

    /// How it runs.
    fn conditions(&self) -> Conditions;

    /// Whether its device is gone, so that it must be loaded again.
    fn is_lost(&self) -> bool {
        false
    }
}

/// What is said of a kernel whose outputs changed after its call had returned.
pub(super) fn still_writing() -> Error {
    failed!("it was still writing after it returned; wait for its threads")
}

/// A task's inputs and outputs in the host's memory. Kernels that are given the same workspace work
/// on the same memory, so that none is luckier than another in where its arrays lie.
pub struct Workspace {
    pub task: Task,
    pub outputs: Outputs,
    /// The copy that worker processes see. Once there is one, Rust kernels run on it too.
    pub(super) shared: Option<Arc<SharedArrays>>,
    /// The core to which a kernel on one thread moves before its calls. Cores differ in speed from moment to moment,
    /// so rivals take their turns of a round on the same one.
    pub core: Option<usize>,
}

impl Workspace {
    /// Its outputs start poisoned.
    pub fn new(task: &Task) -> Self {
        Self { task: task.clone(), outputs: task.poisoned_outputs(), shared: None, core: None }
    }

    /// With new memory for a worker, which would otherwise keep to the memory that it shares with its rivals.
    pub(crate) fn apart(task: &Task) -> Result<Self> {
        Ok(Self { shared: Some(SharedArrays::new(Layout::of(task))?.into()), ..Self::new(task) })
    }

    /// Its outputs start with any values.
    pub fn to_overwrite(task: &Task) -> Self {
        Self { task: task.clone(), outputs: task.outputs_to_overwrite(), shared: None, core: None }
    }

    /// Moves this thread to a core, and has a worker that uses one thread go there too.
    pub(crate) fn move_to(&mut self, core: Option<usize>) {
        cpu::move_to(core);
        self.core = core;
    }

    /// Takes the memory that another workspace shared with its workers, if that is still there and fits.
    pub fn join(&mut self, earlier: &Weak<SharedArrays>) {
        self.shared = earlier.upgrade().filter(|shared| shared.layout == Layout::of(&self.task));
    }

    /// What [`Self::join`] takes.
    pub fn shared_memory(&self) -> Option<Weak<SharedArrays>> {
        self.shared.as_ref().map(Arc::downgrade)
    }

    /// Writes the inputs of a task of the same shape over the ones that it has.
    pub fn overwrite_inputs(&mut self, task: &Task) {
        if self.shared.is_some() {
            // Kernels work on the shared memory, into which these are copied before each sample.
            self.task.job.inputs.clone_from(&task.job.inputs);
        } else {
            for (input, new) in self.task.job.inputs.values_mut().zip(task.job.inputs.values()) {
                Arc::make_mut(input).bytes_mut().copy_from_slice(new.bytes());
            }
        }
        self.task.job.withheld.clone_from(&task.job.withheld);
    }
}

/// Calls in a row, of which the last are timed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// Untimed calls that come first.
    pub warm_ups: usize,
    pub calls: usize,
    /// Evict the caches between the two.
    pub cold: bool,
}

impl Batch {
    pub const ONCE: Self = Self { warm_ups: 0, calls: 1, cold: false };

    /// Makes the calls on this thread.
    pub fn run(self, mut call: impl FnMut() -> Result<()>) -> Result<Launch> {
        (0..self.warm_ups).try_for_each(|_| call())?;
        if self.cold {
            cpu::evict_caches();
        }
        let start = Instant::now();
        (0..self.calls).try_for_each(|_| call())?;
        Ok(Launch { wall_ms: milliseconds(start.elapsed()), device_ms: None })
    }
}

/// How long all the timed calls of a batch took.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    /// By the host's clock, as near to the calls as it can be read.
    pub wall_ms: f64,
    /// By the device's own clock, if it has one.
    pub device_ms: Option<f64>,
}

impl Launch {
    pub(super) fn wall(self) -> Time {
        Time::from_ms(self.wall_ms)
    }

    pub(super) fn device(self) -> Option<Time> {
        self.device_ms.map(Time::from_ms)
    }

    /// Runs each pass of each attempt in turn, and sums each pass's times. A list that overflows takes two attempts.
    pub(super) fn of_passes(
        attempts: usize,
        passes: usize,
        mut run: impl FnMut(usize, usize) -> Result<Self>,
    ) -> Result<Vec<Self>> {
        let mut sums = vec![Self { wall_ms: 0.0, device_ms: Some(0.0) }; passes];
        for attempt in 0..attempts {
            for (pass, sum) in sums.iter_mut().enumerate() {
                let launch = run(attempt, pass)?;
                sum.wall_ms += launch.wall_ms;
                sum.device_ms = sum.device_ms.zip(launch.device_ms).map(|(sum, time)| sum + time);
            }
        }
        Ok(sums)
    }
}

/// What a result says of how a kernel ran.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    pub threads: usize,
    /// It was seen to leave its other threads idle.
    pub used_one_thread: bool,
    pub instruction_set: Option<String>,
    /// Whether a shader has its safety checks.
    pub shader_checks: Option<bool>,
    /// Nothing for the processor.
    pub device: Option<String>,
    /// That is not the adapter, but one that its own code or options chose.
    pub has_own_device: bool,
    /// Its own code makes the transfers, and nothing here can empty that device's caches.
    pub drives_its_device: bool,
    /// Its GPU is really a program on the CPU.
    pub software_adapter: bool,
    /// How long its threads may go on spinning after a call.
    pub afterglow: Time,
    /// The name of each pass, where the runtime launches them itself.
    pub passes: Vec<String>,
    /// Each change of an array's format that its transfers include, in words.
    pub conversions: Vec<String>,
}
