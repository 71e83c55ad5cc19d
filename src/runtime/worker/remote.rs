//! The phases of a kernel that a worker has loaded, in any language.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::protocol::{Constants, Device, Reply, Request, Written};
use super::{Layout, SharedArrays, Worker};
use crate::data::Task;
use crate::error::{Result, failed};
use crate::measure::{Time, milliseconds};
use crate::runtime::machine_code::Place;
use crate::runtime::python::Function;
use crate::runtime::reads::Role;
use crate::runtime::{Batch, Conditions, Launch, LoadedKernel, Reads, Workspace, still_writing};

/// For anything but the kernel's own work.
pub const DEADLINE: Duration = Duration::from_secs(10);
/// For imports, compilers, a kernel's set-up, and its first call on a new shape, which may compile too.
pub const SET_UP_DEADLINE: Duration = Duration::from_secs(60);

/// For a signal to reach threads on other cores.
const TIME_TO_PAUSE: Time = Time::from_ms(0.2);

pub struct Remote {
    /// Those of its functions whose arguments are bound on this side, by name.
    pub(in crate::runtime) functions: Vec<Function>,
    worker: Worker,
    threads: usize,
    device: Option<Device>,
    /// What the worker has mapped, and the constants that it was last prepared for.
    arrays: Option<Arc<SharedArrays>>,
    constants: Option<Constants>,
    written: Written,
    used_one_thread: bool,
    passes: Vec<String>,
    overhead_ms: f64,
    reads: Option<Arc<Reads>>,
    /// It has not run since it was prepared.
    is_new: bool,
}

impl Remote {
    pub fn new(worker: Worker, threads: usize, device: Option<Device>) -> Self {
        Self {
            functions: Vec::new(),
            worker,
            threads,
            device,
            arrays: None,
            constants: None,
            written: Written::default(),
            used_one_thread: false,
            passes: Vec::new(),
            overhead_ms: 0.0,
            reads: None,
            is_new: true,
        }
    }

    /// Adds to `reads` whatever its worker reads as it runs.
    pub fn noting(self, reads: &Arc<Reads>) -> Self {
        Self { reads: Some(Arc::clone(reads)), ..self }
    }

    fn note_reads(&mut self) {
        let Some(reads) = &self.reads else { return };
        reads.catch_up();
        if self.is_new {
            self.worker.mapped_files().iter().for_each(|file| reads.add(file, Role::Other));
            reads.settle();
        }
    }

    /// Where in its machine code a library spends its time on `task`.
    pub fn locate(mut self, task: &Task) -> Result<Vec<Place>> {
        let workspace = &mut Workspace::new(task);
        self.prepare(workspace)?;
        self.set_inputs(workspace)?;
        self.worker.ask(&<Request>::Locate, SET_UP_DEADLINE)
    }

    /// Joins the workspace's arrays if it can, and otherwise keeps its own or makes new ones.
    fn map_arrays(&mut self, workspace: &mut Workspace) -> Result<()> {
        let layout = Layout::of(&workspace.task);
        let mut known = workspace.shared.iter().chain(&self.arrays);
        let arrays = match known.find(|arrays| arrays.layout == layout) {
            Some(arrays) => Arc::clone(arrays),
            None => Arc::new(SharedArrays::new(layout)?),
        };
        if !self.arrays.as_ref().is_some_and(|mapped| Arc::ptr_eq(mapped, &arrays)) {
            self.constants = None;
            self.ask(Request::Map(arrays.path().into(), arrays.layout.clone()), DEADLINE)?;
            self.arrays = Some(Arc::clone(&arrays));
        }
        workspace.shared = Some(arrays);
        Ok(())
    }

    fn arrays(&self) -> Result<&SharedArrays> {
        self.arrays.as_deref().ok_or_else(|| failed!("it has no arrays yet"))
    }

    fn ask(&mut self, request: Request, deadline: Duration) -> Result<Launch> {
        let reply: Reply = self.worker.ask(&request, deadline)?;
        match request {
            Request::Run(..) => {
                self.used_one_thread = reply.used_one_thread;
                self.note_reads();
                self.is_new = false;
            }
            Request::Prepare(_) => {
                self.passes = reply.pass_names;
                self.is_new = true;
            }
            _ => {}
        }
        if let Some(written) = reply.written {
            self.written = written;
        }
        Ok(reply.launch)
    }

    /// Does nothing for a kernel that works in the shared arrays.
    fn ask_device(&mut self, request: Request, task: &Task) -> Result<Launch> {
        if self.device.is_some() { self.ask(request, deadline_for(task)) } else { Ok(Launch::default()) }
    }

    /// Whatever `phase` takes beyond the time that it returns is the cost of having a worker.
    fn timed_by_the_worker(&mut self, phase: impl FnOnce(&mut Self) -> Result<Launch>) -> Result<Launch> {
        let start = Instant::now();
        let launch = phase(self)?;
        self.overhead_ms += milliseconds(start.elapsed()) - launch.wall_ms;
        Ok(launch)
    }
}

fn deadline_for(task: &Task) -> Duration {
    DEADLINE + Duration::from_secs(5 * task.job.size.pixels() as u64 / 1_000_000)
}

impl LoadedKernel for Remote {
    fn prepare(&mut self, workspace: &mut Workspace) -> Result<()> {
        self.map_arrays(workspace)?;
        let constants = Constants::of(&workspace.task, self.threads);
        if self.constants.as_ref() != Some(&constants) {
            self.constants = None;
            // Its set-up may read a fixed input.
            self.arrays()?.set_inputs(&workspace.task);
            let sources = self.functions.iter().map(|function| function.sources(&workspace.task));
            let sources = sources.collect::<Result<_>>()?;
            self.ask(Request::Prepare(Constants { sources, ..constants.clone() }), SET_UP_DEADLINE)?;
            self.constants = Some(constants);
        }
        Ok(())
    }

    fn poison(&mut self, workspace: &mut Workspace) -> Result<()> {
        self.arrays()?.poison();
        self.ask_device(Request::Poison, &workspace.task).map(drop)
    }

    fn zero(&mut self, workspace: &mut Workspace) -> Result<()> {
        self.arrays()?.zero();
        self.ask_device(Request::Zero, &workspace.task).map(drop)
    }

    fn set_inputs(&mut self, Workspace { task, .. }: &Workspace) -> Result<()> {
        let upload = |kernel: &mut Self| {
            kernel.arrays()?.set_inputs(task);
            kernel.ask_device(Request::Upload, task)
        };
        self.timed_by_the_worker(upload).map(drop)
    }

    fn launch(&mut self, workspace: &mut Workspace, batch: Batch) -> Result<Launch> {
        let deadline = deadline_for(&workspace.task)
            + if self.is_new { SET_UP_DEADLINE - DEADLINE } else { Duration::ZERO };
        let core = workspace.core.filter(|_| self.used_one_thread && self.device.is_none());
        self.timed_by_the_worker(|kernel| kernel.ask(Request::Run(batch, core), deadline))
    }

    fn launch_passes(&mut self, workspace: &mut Workspace) -> Result<Vec<Launch>> {
        let reply: Reply = self.worker.ask(&<Request>::RunPasses, deadline_for(&workspace.task))?;
        Ok(reply.passes)
    }

    fn fetch_outputs(&mut self, Workspace { task, outputs, .. }: &mut Workspace) -> Result<()> {
        let download = |kernel: &mut Self| {
            let launch = kernel.ask_device(Request::Download, task)?;
            kernel.arrays()?.fetch_outputs(task, &kernel.written.rows, outputs)?;
            outputs.usage = kernel.written.list.or(outputs.usage);
            Ok(launch)
        };
        self.timed_by_the_worker(download).map(drop)
    }

    fn inspect(&mut self, workspace: &Workspace) -> Result<()> {
        self.ask_device(Request::Inspect, &workspace.task)?;
        let arrays = self.arrays()?;
        arrays.inspect(&workspace.task)?;
        if arrays.glance(&self.written.rows) != self.written.glance {
            return Err(still_writing());
        }
        Ok(())
    }

    fn rest(&mut self) {
        self.worker.set_paused(true);
    }

    fn wake(&mut self) {
        self.worker.set_paused(false);
    }

    fn overhead_ms(&self) -> f64 {
        self.overhead_ms
    }

    fn conditions(&self) -> Conditions {
        Conditions {
            threads: if self.device.is_some() { 1 } else { self.threads },
            used_one_thread: self.used_one_thread && self.device.is_none(),
            device: self.device.as_ref().map(|device| device.name.clone()),
            has_own_device: self.device.is_some(),
            drives_its_device: self.device.as_ref().is_some_and(|device| device.is_users),
            software_adapter: self.device.as_ref().is_some_and(|device| device.is_cpu),
            afterglow: TIME_TO_PAUSE,
            passes: self.passes.clone(),
            ..Conditions::default()
        }
    }
}
