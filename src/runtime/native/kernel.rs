//! The phases of a library that a worker has loaded.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::library::{DEADLINE, Opened};
use super::{Reply, Request};
use crate::error::{Result, failed};
use crate::runtime::worker::{Layout, SharedArrays};
use crate::runtime::{Batch, Conditions, Launch, LoadedKernel, Workspace, still_writing};

pub struct Loaded {
    opened: Opened,
    threads: usize,
    /// What the worker has mapped, and the constants that it was last told.
    arrays: Option<Arc<SharedArrays>>,
    constants: Option<BTreeMap<String, f64>>,
    last_call: Reply,
}

impl Loaded {
    pub fn new(opened: Opened, threads: usize) -> Self {
        Self { opened, threads, arrays: None, constants: None, last_call: Reply::default() }
    }

    /// Joins the workspace's arrays if it can, and otherwise keeps its own or makes new ones.
    fn map_arrays(&mut self, workspace: &mut Workspace) -> Result<()> {
        let layout = Layout::of(&workspace.task);
        let is_fitting = |own: &Arc<SharedArrays>| {
            workspace.shared.as_ref().is_some_and(|shared| Arc::ptr_eq(shared, own))
                || (own.layout == layout && Arc::strong_count(own) == 1)
        };
        if self.arrays.as_ref().is_some_and(is_fitting) {
            return Ok(());
        }
        let arrays = match workspace.shared.as_ref().filter(|shared| shared.path().is_some()) {
            Some(shared) => Arc::clone(shared),
            None => Arc::new(SharedArrays::new(layout)?),
        };
        let request = Request::Map(arrays.path().unwrap_or_default(), arrays.layout.clone());
        self.opened.worker.ask::<Reply>(&request, DEADLINE)?;
        workspace.shared.get_or_insert_with(|| Arc::clone(&arrays));
        self.arrays = Some(arrays);
        Ok(())
    }

    fn arrays(&self) -> Result<&SharedArrays> {
        self.arrays.as_deref().ok_or_else(|| failed!("it has no arrays yet"))
    }
}

impl LoadedKernel for Loaded {
    fn prepare(&mut self, workspace: &mut Workspace) -> Result<()> {
        self.map_arrays(workspace)?;
        let constants = &workspace.task.constants;
        if self.constants.as_ref() != Some(constants) {
            let job = Request::SetJob { constants: constants.clone(), threads: self.threads };
            self.opened.worker.ask::<Reply>(&job, DEADLINE)?;
            self.constants = Some(constants.clone());
        }
        Ok(())
    }

    fn poison(&mut self, _: &mut Workspace) -> Result<()> {
        self.arrays().map(SharedArrays::poison)
    }

    fn set_inputs(&mut self, workspace: &Workspace) -> Result<()> {
        self.arrays().map(|arrays| arrays.set_inputs(&workspace.task))
    }

    fn launch(&mut self, workspace: &mut Workspace, batch: Batch) -> Result<Launch> {
        self.arrays()?.forget_name();
        let deadline =
            DEADLINE + Duration::from_secs(5 * workspace.task.job.size.pixels() as u64 / 1_000_000);
        self.last_call = self.opened.worker.ask(&Request::Run(batch), deadline)?;
        Ok(self.last_call.launch)
    }

    fn fetch_outputs(&mut self, Workspace { task, outputs, .. }: &mut Workspace) -> Result<()> {
        self.arrays()?.fetch_outputs(task, &self.last_call.rows, outputs)
    }

    fn inspect(&mut self, workspace: &Workspace) -> Result<()> {
        let arrays = self.arrays()?;
        arrays.inspect(&workspace.task)?;
        if arrays.glance(&self.last_call.rows) != self.last_call.glance {
            return Err(still_writing());
        }
        Ok(())
    }

    fn conditions(&self) -> Conditions {
        Conditions {
            threads: self.threads,
            used_one_thread: self.last_call.used_one_thread,
            afterglow: Duration::from_millis(2),
            ..Conditions::default()
        }
    }
}
